"""Each tool's output, in the layout that the tool writes."""

import bz2
import gzip
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import mmwrite, savemat

from heatwire import read_cohort, read_graph
from heatwire.errors import InputError
from inputs.samples import (
    NAMES,
    add_labels,
    format_cells,
    join_rows,
    make_edge_rows,
    make_weights,
    write_cifti,
    write_gifti,
    write_hdf5,
    write_matlab_7,
    write_matlab_73,
    write_rows,
    write_text,
)

WEIGHTS = make_weights(kind="counts")
COORDINATES = np.arange(18.0).reshape(6, 3) - 4.5
NODE_IDS = tuple("123456")
STACK = np.array([make_weights(seed=seed) for seed in range(6)])

parametrize_matlab_writers = pytest.mark.parametrize(
    "write_matlab", [write_matlab_7, write_matlab_73]
)


def assert_graph_equal(graph, labels=None, coordinates=None):
    assert_array_equal(graph.weights, WEIGHTS)
    assert graph.labels == labels
    assert_array_equal(graph.coordinates, coordinates)


def read_with_required_weight(path, weight):
    """Assert that the file is rejected without `weight=`, and read it with that option."""
    with pytest.raises(InputError, match=f"`weight=`.*{weight}"):
        read_graph(path)
    return read_graph(path, weight=weight)


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("comment", ["", "# command_history: mrcalc a,b,c,d,e,f (version=3.0.4)\n"])
def test_read_graph_reads_mrtrix_triangle(tmp_path, delimiter, comment):
    diagonal = np.diag(np.arange(6.0) + 9)
    text = comment + join_rows(format_cells(np.triu(WEIGHTS) + diagonal), delimiter)
    actual = read_graph(write_text(tmp_path / "connectome.csv", text))
    assert_graph_equal(actual)


def test_read_graph_requires_symmetrize_for_fsl_matrix(tmp_path):
    rows = format_cells(WEIGHTS + np.triu(WEIGHTS))
    path = write_rows(tmp_path / "fdt_network_matrix", rows, "  ", "  \n")
    with pytest.raises(InputError, match="`symmetrize="):
        read_graph(path)
    assert_graph_equal(read_graph(path, symmetrize="min"))


DSI_STUDIO_NAMES = np.frombuffer("".join(f"{name}\n" for name in NAMES).encode(), np.uint8)


@pytest.mark.parametrize("version", ["4", "5"])
def test_read_graph_selects_connectivity_of_dsi_studio_matlab(tmp_path, version):
    variables = {
        "connectivity": WEIGHTS,
        "tract_mean_length": WEIGHTS / 2,
        "name": DSI_STUDIO_NAMES,
    }
    savemat(tmp_path / "a.mat", variables, format=version)
    assert_graph_equal(read_graph(tmp_path / "a.mat"), NAMES)


@pytest.mark.parametrize("version", ["4", "5"])
def test_read_graph_requires_weight_among_dsi_studio_metrics(tmp_path, version):
    variables = {
        "number of tracts r2r": WEIGHTS,
        "qa r2r": WEIGHTS / 2,
        "number of tracts t2r": WEIGHTS[:1],
        "name": DSI_STUDIO_NAMES,
    }
    savemat(tmp_path / "a.mat", variables, format=version)
    actual = read_with_required_weight(tmp_path / "a.mat", "number of tracts r2r")
    assert_graph_equal(actual, NAMES)


def test_read_graph_reads_dsi_studio_text(tmp_path):
    path = write_rows(tmp_path / "a.txt", format_cells(WEIGHTS), "\t", "\t\n")
    assert_graph_equal(read_graph(path))


def test_read_graph_reads_dsi_studio_connectogram(tmp_path):
    rows = [["data", "data", *NODE_IDS], ["data", "data", *NAMES]]
    for node_id, name, cells in zip(NODE_IDS, NAMES, format_cells(WEIGHTS), strict=True):
        rows.append([node_id, name, *cells])
    path = write_rows(tmp_path / "connectogram.txt", rows, "\t", "\t\n")
    assert_graph_equal(read_graph(path), NAMES)


def test_read_graph_qsirecon_uses_labels_of_chosen_atlas(tmp_path):
    variables = {
        "atlas_AAL_region_labels": np.array(list("uvwxyz")),
        "atlas_AAL_count_connectivity": 2 * WEIGHTS,
        "atlas_AAL_v2_region_ids": np.arange(6),
        "atlas_AAL_v2_region_labels": np.array(NAMES),
        "atlas_AAL_v2_count_connectivity": WEIGHTS,
    }
    savemat(tmp_path / "a.mat", variables, long_field_names=True)
    actual = read_with_required_weight(tmp_path / "a.mat", "atlas_AAL_v2_count_connectivity")
    assert_graph_equal(actual, NAMES)


@pytest.mark.parametrize("missing_index", [0, 3, 6])
def test_read_graph_drops_missing_parcel_of_xcp_d(tmp_path, missing_index):
    rows = format_cells(WEIGHTS + np.eye(6))
    for row in rows:
        row.insert(missing_index, "n/a")
    rows.insert(missing_index, ["n/a"] * 7)
    names = [*NAMES[:missing_index], "Pons", *NAMES[missing_index:]]
    path = write_rows(tmp_path / "a_relmat.tsv", add_labels(rows, names, "Node"), "\t")
    with pytest.raises(InputError, match=r'Pons.*`missing="drop"`'):
        read_graph(path)
    assert_graph_equal(read_graph(path, missing="drop"), NAMES)


def test_read_graph_reads_connectome_mapper_table(tmp_path):
    header = "source\ttarget\tfiber_length_mean\tnumber_of_fibers\r\n"
    rows = [
        [source, target, "nan", count]
        for source, target, count in make_edge_rows(WEIGHTS, NODE_IDS)
    ]
    path = write_text(tmp_path / "a.tsv", header + join_rows([["1", "1", "2.5", "9"], *rows], "\t"))
    assert_graph_equal(read_with_required_weight(path, "number_of_fibers"), NODE_IDS)


def test_read_graph_reads_connectome_mapper_graphml(tmp_path):
    network = nx.Graph()
    for source, target, count in make_edge_rows(WEIGHTS, NODE_IDS)[::-1]:
        network.add_edge(source, target, number_of_fibers=float(count), FA_mean=0.5)
    for node, name, point in zip(NODE_IDS, NAMES, COORDINATES.tolist(), strict=True):
        position = {f"dn_position_{axis}": value for axis, value in zip("xyz", point, strict=True)}
        network.add_node(node, dn_name=name, **position)
    text = "\n".join(nx.generate_graphml(network)).replace('"double"', '"int"')
    path = write_text(tmp_path / "a.graphml", text)
    assert_graph_equal(read_with_required_weight(path, "number_of_fibers"), NAMES, COORDINATES)


def test_read_graph_reads_connectome_mapper_matlab(tmp_path):
    nodes = {"dn_name": np.array(NAMES, dtype=object), "dn_position": COORDINATES}
    matrices = {"number_of_fibers": WEIGHTS, "FA_mean": WEIGHTS / 9}
    savemat(tmp_path / "a.mat", {"sc": matrices, "nodes": nodes})
    actual = read_with_required_weight(tmp_path / "a.mat", "number_of_fibers")
    assert_graph_equal(actual, NAMES, COORDINATES)


def test_read_graph_uses_graphml_defaults_and_text_positions(tmp_path):
    text = """<graphml><key id="w" for="edge" attr.name="weight"><default>4</default></key>
    <key id="c" for="node" attr.name="centroid"/><graph edgedefault="undirected">
    <node id="n0"><data key="c">[1, 2, 3]</data></node><node id="n1"/><node id="n2"/>
    <edge source="n1" target="n0"/><edge source="n1" target="n2"><data key="w">2</data></edge>
    </graph></graphml>"""
    path = tmp_path / "a.graphml.gz"
    path.write_bytes(gzip.compress(text.encode()))
    graph = read_graph(path)
    assert_array_equal(graph.weights, [[0, 4, 0], [4, 0, 2], [0, 2, 0]])
    assert graph.name == "a"
    assert graph.coordinates[0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("data", [True, ["weight"]])
def test_read_graph_reads_networkx_edge_list(tmp_path, data):
    nx.write_edgelist(nx.from_numpy_array(WEIGHTS), tmp_path / "a.txt", data=data)
    assert_graph_equal(read_graph(tmp_path / "a.txt"), tuple("012345"))


@pytest.mark.parametrize(("directory", "suffix"), [("", ""), ("connectivity/", ""), ("", ".bz2")])
def test_read_graph_reads_virtual_brain_archive(tmp_path, directory, suffix):
    center_rows = [
        [name, *point] for name, point in zip("uvwxyz", format_cells(COORDINATES), strict=True)
    ]
    members = {
        "tract_lengths": format_cells(2 * WEIGHTS),
        "weights": format_cells(WEIGHTS),
        "centres": center_rows,
    }
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, rows in members.items():
            data = join_rows(rows, "  ", " \n").encode()
            if suffix == ".bz2":
                data = bz2.compress(data)
            archive.writestr(f"{directory}{name}.txt{suffix}", data)
    assert_graph_equal(read_graph(tmp_path / "a.zip"), tuple("uvwxyz"), COORDINATES)


@parametrize_matlab_writers
@pytest.mark.parametrize(
    "matrix", [WEIGHTS, sparse.csc_array(np.triu(WEIGHTS))], ids=["dense", "sparse"]
)
def test_read_graph_reads_matlab_variable_and_struct_field(tmp_path, write_matlab, matrix):
    path = write_matlab(tmp_path / "variable.mat", SC=matrix)
    assert_graph_equal(read_graph(path))

    other_variables = {"labels": list(NAMES), "coords": COORDINATES, "n": np.ones((1, 1))}
    path = write_matlab(tmp_path / "struct.mat", subject={"SC": matrix}, **other_variables)
    assert_graph_equal(read_graph(path), NAMES, COORDINATES)


@parametrize_matlab_writers
def test_read_graph_keeps_orientation_of_matlab_matrix(tmp_path, write_matlab):
    path = write_matlab(tmp_path / "a.mat", SC=np.tril(WEIGHTS))
    assert "lower triangle mirrored" in read_graph(path).notes


@parametrize_matlab_writers
@pytest.mark.parametrize("subject_count", [3, 6])
def test_read_cohort_reads_matlab_stack_and_cell_array(tmp_path, write_matlab, subject_count):
    expected = STACK[:subject_count]
    for cohort in (np.moveaxis(expected, 0, 2), list(expected)):
        actual = read_cohort(write_matlab(tmp_path / "a.mat", all=cohort))
        assert_array_equal([graph.weights for graph in actual], expected)


def test_read_graph_reads_integer_npy_in_fortran_order(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(WEIGHTS, np.int32))
    assert_graph_equal(read_graph(tmp_path / "a.npy"))


def test_read_graph_reads_npz_with_labels_and_coordinates(tmp_path):
    path = tmp_path / "a.npz"
    np.savez_compressed(path, sc=WEIGHTS, length=WEIGHTS / 2, labels=NAMES, xyz=COORDINATES)
    assert_graph_equal(read_with_required_weight(path, "sc"), NAMES, COORDINATES)


def test_read_graph_reads_sparse_npz(tmp_path):
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(WEIGHTS))
    assert_graph_equal(read_graph(tmp_path / "sparse.npz"))


def test_read_cohort_reads_npy_stack_that_read_graph_rejects(tmp_path):
    np.save(tmp_path / "all.npy", STACK[:2])
    cohort = read_cohort(tmp_path / "all.npy")
    assert [graph.name for graph in cohort] == ["all[0]", "all[1]"]
    assert_array_equal([graph.weights for graph in cohort], STACK[:2])
    with pytest.raises(InputError, match=r"2 graphs.*read_cohort"):
        read_graph(tmp_path / "all.npy")


def test_read_graph_rejects_pickled_array(tmp_path):
    np.save(tmp_path / "a.npy", WEIGHTS.astype(object))
    with pytest.raises(InputError, match="unpickling"):
        read_graph(tmp_path / "a.npy")


@pytest.mark.parametrize("names", [NAMES, (1, 2, 3, 4, 5, 6)])
def test_read_graph_selects_excel_worksheet(tmp_path, names):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Notes on the scan"])
    sheet = workbook.create_sheet("counts")
    for row in [["Subject 7, left"], [], *add_labels(WEIGHTS.tolist(), names, None)]:
        sheet.append([None, *row])
    path = tmp_path / "a.xlsx"
    workbook.save(path)
    assert_graph_equal(read_graph(path), tuple(map(str, names)))
    workbook.copy_worksheet(sheet)
    workbook.save(path)
    assert_graph_equal(read_with_required_weight(path, "counts"), tuple(map(str, names)))


@parametrize_matlab_writers
def test_read_cohort_names_stack_by_subject_ids(tmp_path, write_matlab):
    for ids in (["s4", "s1", "s2"], np.array([[104.0, 101, 102]])):
        path = write_matlab(tmp_path / "a.mat", data=list(STACK[:3]), subjects=ids)
        assert [graph.name[-1] for graph in read_cohort(path)] == ["4", "1", "2"]
    other = write_matlab(tmp_path / "b.mat", data=list(STACK[:3]), subjects=ids)
    assert [graph.name for graph in read_cohort([path, other])][::3] == ["a/104", "b/104"]


def test_read_graph_ignores_unrelated_matlab_variables(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"Z": np.ones((8, 10)), "TR": 2.0, "names": ["ab"] * 8})
    with pytest.raises(InputError, match=r"no square matrix.*Z is 8 x 10.*`sfreq=`"):
        read_graph(path)
    savemat(path, {"all": WEIGHTS, "ctx": WEIGHTS[:3, :3], "Names": ["ab", "cd", "ef"]})
    assert_graph_equal(read_graph(path, weight="all"))
    assert read_graph(path, weight="ctx").labels == ("ab", "cd", "ef")


def test_read_graph_reads_hdf5_with_labels_and_coordinates(tmp_path):
    datasets = {
        "sc/weights": np.triu(WEIGHTS),
        "sc/lengths": 2 * WEIGHTS,
        "region_labels": list(NAMES),
        "centres": COORDINATES,
    }
    graph = read_graph(write_hdf5(tmp_path / "a.h5", datasets))
    assert_graph_equal(graph, NAMES, COORDINATES)
    assert "upper triangle mirrored" in graph.notes


@pytest.mark.parametrize("convert", [np.asarray, sparse.coo_array])
def test_read_graph_reads_matrix_market(tmp_path, convert):
    mmwrite(tmp_path / "a.mtx", convert(WEIGHTS))
    assert_graph_equal(read_graph(tmp_path / "a.mtx"))


def test_read_graph_reads_cifti_and_gifti(tmp_path):
    write_cifti(tmp_path / "a.pconn.nii", WEIGHTS)
    write_gifti(tmp_path / "b.shape.gii", np.triu(WEIGHTS))
    assert_graph_equal(read_graph(tmp_path / "a.pconn.nii"), NAMES)
    assert_graph_equal(read_graph(tmp_path / "b.shape.gii"))
    assert read_cohort(tmp_path)[0].name == "a"


def test_read_graph_ignores_fifth_column_of_virtual_brain_centers(tmp_path):
    center_rows = [
        [name, *point, "None"]
        for name, point in zip("uvwxyz", format_cells(COORDINATES), strict=True)
    ]
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("weights.txt", join_rows(format_cells(WEIGHTS), " "))
        archive.writestr("centres.txt", join_rows(center_rows, " "))
    assert_graph_equal(read_graph(tmp_path / "a.zip"), tuple("uvwxyz"), COORDINATES)


def write_graphml(path, edges, directed_edges=()):
    """Write the nodes a, b and c, and edges of weight 4, from a key that has no name."""
    text = '<graphml><key id="w" for="edge"><default>4</default></key>'
    text += '<graph edgedefault="undirected"><node id="a"/><node id="b"/><node id="c"/>'
    for source, target in directed_edges:
        text += f'<edge source="{source}" target="{target}" directed="true"/>'
    for source, target in edges:
        text += f'<edge source="{source}" target="{target}"/>'
    return write_text(path, text + "</graph></graphml>")


@pytest.mark.parametrize("edges", [["ab", "bc"], ["ab", "ba", "bc", "cb"]])
def test_read_graph_accepts_graphml_edges_listed_once_or_both_ways(tmp_path, edges):
    path = write_graphml(tmp_path / "a.graphml", edges)
    assert read_graph(path).weights[1].tolist() == [4, 0, 4]


def test_read_graph_requires_symmetrize_for_directed_graphml_edge(tmp_path):
    path = write_graphml(tmp_path / "a.graphml", ["bc"], directed_edges=["ab"])
    with pytest.raises(InputError, match="`symmetrize="):
        read_graph(path)
    assert read_graph(path, symmetrize="mean").weights[1].tolist() == [2, 0, 4]


def test_read_graph_sums_parallel_graphml_edges_on_request(tmp_path):
    path = write_graphml(tmp_path / "a.graphml", ["ab", "ba", "bc"])
    with pytest.raises(InputError, match="more than once"):
        read_graph(path)
    assert read_graph(path, repeated="sum").weights[1].tolist() == [8, 0, 4]
