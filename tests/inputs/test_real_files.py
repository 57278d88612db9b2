"""Reading of published connectomes."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

from heatwire import read_cohort, read_graph
from heatwire.errors import InputError
from heatwire.graph._components import find_components


def find_isolated_nodes(graph):
    return find_components(graph.weights, graph.node_labels)[1]


def test_read_graph_braingraph_graphml_equals_csv(data_directory):
    path = data_directory / "braingraph/scale60/master.graphml"
    with pytest.raises(InputError, match=r"`weight=`.*number_of_fibers"):
        read_graph(path)
    graph = read_graph(path, weight="number_of_fibers")
    assert_allclose(graph.weights, read_graph(path.with_name("master-n.csv")).weights, rtol=1e-10)
    assert graph.labels[0] == "rh.lateralorbitofrontal_1"
    assert_allclose(graph.coordinates[0], [31.8990256864, 73.9379982285, 28.0894596988])


@pytest.mark.parametrize(
    ("directory", "shape", "read_reference"),
    [
        ("kki2009", (42, 70, 70), nx.read_graphml),
        ("mice", (32, 332, 332), nx.read_weighted_edgelist),
    ],
)
def test_read_cohort_matches_networkx(data_directory, directory, shape, read_reference):
    cohort = read_cohort(data_directory / directory)
    assert np.shape(cohort) == shape
    for graph in cohort[::20]:
        network = read_reference(next((data_directory / directory).glob(f"{graph.name}.*")))
        assert_array_equal(graph.weights, nx.to_numpy_array(network, graph.labels))


def test_read_cohort_mirrors_hcp_triangles(data_directory):
    cohort = read_cohort(data_directory / "hcp_schaefer200")
    upper = np.triu(np.loadtxt(data_directory / "hcp_schaefer200" / f"{cohort[0].name}.csv"), 1)
    assert_array_equal(cohort[0].weights, upper + upper.T)
    assert [graph.name[:6] for graph in cohort if find_isolated_nodes(graph)] == ["101006"]


def test_read_cohort_neurolib_requires_symmetrize(data_directory):
    with pytest.raises(InputError, match="`symmetrize="):
        read_cohort(data_directory / "neurolib/*/DTI_CM.mat")
    first = read_cohort(data_directory / "neurolib/*/DTI_CM.mat", symmetrize="mean")[0]
    counts = loadmat(data_directory / "neurolib" / f"{first.name}.mat")["sc"]
    assert_array_equal(first.weights, (counts + counts.T) / 2)


def test_read_graph_reads_enigma_with_label_file(data_directory):
    paths = list((data_directory / "enigma").glob("*Matrix*"))
    assert len(paths) == 4
    for path in paths:
        graph = read_graph(path, labels=path.with_name(path.name.replace("Matrix", "Labels")))
        assert_array_equal(graph.weights, np.loadtxt(path, delimiter=","))
        assert graph.labels[0] == "7Networks_LH_Vis_1"


@pytest.mark.parametrize(("node_count", "symmetrize"), [(68, None), (192, "max"), (998, "mean")])
def test_read_graph_reads_virtual_brain_archives(data_directory, node_count, symmetrize):
    graph = read_graph(data_directory / f"tvb/connectivity_{node_count}.zip", symmetrize=symmetrize)
    assert len(set(graph.labels)) == node_count
    assert graph.coordinates.shape == (node_count, 3)
    if node_count == 998:
        assert len(find_isolated_nodes(graph)) == 9


def test_read_cohort_bctpy_formats_agree(data_directory):
    pair = read_cohort(data_directory / "bctpy/sample_data.*")
    assert_array_equal(pair[0].weights, pair[1].weights)


def test_read_graph_keeps_negative_weights_of_bctpy_sample(data_directory):
    assert read_graph(data_directory / "bctpy/sample_signed.npy").weights.min() < 0
