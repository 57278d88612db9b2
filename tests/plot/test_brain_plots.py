"""The plots that draw nodes and edges at their coordinates, or on a surface."""

import numpy as np
import pytest
from matplotlib.transforms import Bbox

import heatwire as hw
from heatwire import plot
from heatwire.errors import InputError
from heatwire.plot import _glass_brain
from heatwire.plot._coordinates import fills_mni_brain, infer_hemispheres
from plot.figure_helpers import (
    draw_figure,
    get_legend_labels,
)


def test_infer_hemispheres_parses_common_labels():
    left = ["lh.insula", "Left-Caudate", "7Networks_LH_Vis_1", "PreCG.L", "lA1", "L_V1", "1L"]
    others = ["Brain-Stem", "lingual", "L2", "LOF", "rostral", "ctx-rh-cuneus"]
    graph = hw.as_graph(np.zeros((13, 13)), labels=left + others)
    assert infer_hemispheres(graph).tolist() == [-1] * 7 + [0] * 5 + [1]


@pytest.mark.parametrize(
    "transform", [lambda xyz: xyz * [-1, 1, 1], lambda xyz: 90 - xyz[:, [1, 0, 2]]]
)
def test_brain_nodes_draws_left_hemisphere_on_left(edge_scores, transform):
    graph = edge_scores.graph
    transformed = hw.as_graph(
        graph.weights, labels=graph.labels, coordinates=transform(graph.coordinates)
    )
    (ax,) = plot.brain_nodes(transformed, np.arange(1, 41), views="z")
    draw_figure(ax.figure)
    display_x = ax.transData.transform(ax.collections[1].get_offsets())[:, 0]
    assert display_x[:20].max() < display_x[20:].min()
    assert [text.get_text() for text in ax.texts[:2]] == ["L", "R"]


def test_brain_edges_draws_top_fraction_in_each_view(edge_scores):
    axes = plot.brain_edges(edge_scores, top=0.1)
    top_indices = np.argsort(edge_scores.edp)[-78:]
    for ax, plane in zip(axes, ([1, 2], [0, 2], [0, 1]), strict=True):
        expected = edge_scores.graph.coordinates[edge_scores.edges[top_indices]][:, :, plane]
        np.testing.assert_array_equal(ax.collections[1].get_segments(), expected)
    assert axes[0].figure.get_suptitle() == "The top 10% of 780 edges by EDP"


def test_brain_nodes_draws_values_at_coordinates(edge_scores):
    (ax,) = plot.brain_nodes(edge_scores, views="z")
    order = np.argsort(edge_scores.node_mean)
    np.testing.assert_array_equal(ax.collections[1].get_array(), edge_scores.node_mean[order])
    positions = edge_scores.graph.coordinates[order, :2]
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), positions)
    assert get_legend_labels(ax)[0] == f"a  {edge_scores.node_labels[order[-1]]}"


@pytest.mark.parametrize(
    "transform",
    [
        lambda xyz: xyz + np.array([90, 126, 72]),
        lambda xyz: xyz / 1000,
        lambda xyz: xyz / 12,
        lambda xyz: xyz * [-1, -1, 1],
        lambda xyz: xyz[:, [1, 0, 2]],
        lambda xyz: xyz - xyz.mean(axis=0),
    ],
    ids=["voxels", "meters", "mouse", "LPS", "swapped", "centered"],
)
def test_brain_nodes_omits_glass_brain_outside_mni(edge_scores, transform):
    graph = hw.as_graph(
        edge_scores.graph.weights, coordinates=transform(edge_scores.graph.coordinates)
    )
    (ax,) = plot.brain_nodes(graph, edge_scores.node_mean, views="z")
    assert not ax.patches
    assert ax.get_xlabel() == "x"
    assert ax.get_ylabel() == "y"
    assert not {"L", "R"} & {text.get_text() for text in ax.texts}


def test_fills_mni_brain_rejects_real_voxel_coordinates(data_directory):
    braingraph = hw.read_graph(
        data_directory / "braingraph/scale60/master.graphml", weight="number_of_fibers"
    )
    kki = hw.read_graph(data_directory / "kki2009/KKI2009_113_1_desikan.graphml")
    tvb = [
        hw.read_graph(data_directory / f"tvb/connectivity_{node_count}.zip", symmetrize="mean")
        for node_count in (68, 192)
    ]
    assert not any(fills_mni_brain(graph.coordinates) for graph in (braingraph, kki, *tvb))


def test_brain_edges_draws_glass_brain_unless_native(edge_scores):
    pytest.importorskip("nilearn")
    outline = plot.brain_edges(edge_scores, views="z")[0].patches
    box = Bbox.union([patch.get_path().get_extents() for patch in outline])
    np.testing.assert_allclose(box.get_points(), [[-70, -105], [70, 72]], atol=4)
    assert not plot.brain_edges(edge_scores, views="z", space="native")[0].patches


@pytest.mark.parametrize("view", "xyz")
def test_load_glass_brain_matches_nilearn(view):
    nilearn = pytest.importorskip("nilearn.plotting.glass_brain")
    ax = plot.new_figure().subplots()
    nilearn.plot_brain_schematics(ax, view)
    expected = [
        (patch.get_transform() - ax.transData).transform_path(patch.get_path())
        for patch in ax.patches
    ]

    def hash_vertices(paths):
        rows = np.vstack([np.column_stack([path.codes, path.vertices]) for path in paths])
        return np.sort(rows @ [1000, 1, np.pi])

    actual = [stroke.path for stroke in _glass_brain.load_glass_brain(view)]
    np.testing.assert_allclose(hash_vertices(actual), hash_vertices(expected))


def test_brain_edges_uses_millimeter_axes_without_nilearn(edge_scores, monkeypatch):
    monkeypatch.setattr(_glass_brain, "load_glass_brain", lambda view: [])
    (ax,) = plot.brain_edges(edge_scores, views="x")
    assert not ax.patches
    assert ax.get_xlabel() == "MNI y (mm)"
    assert ax.get_ylabel() == "MNI z (mm)"


def test_surface_nodes_colors_by_nearest_node_or_parcel():
    graph = hw.as_graph([[0, 1], [1, 0]], labels=["l", "r"], coordinates=[[-10, 0, 0], [10, 0, 0]])
    left = np.array([[-10, 0, 0], [-9, 0, 0], [-10, 1, 0]])
    vertices = np.vstack([left, left + np.array([20, 0, 1])])
    faces = [[0, 1, 2], [3, 4, 5]]

    def get_brightness(view="above", **options):
        ax = plot.surface_nodes(graph, [1, 2], surface=(vertices, faces), view=view, **options)
        return ax.collections[0].get_facecolors()[:, :3].sum(axis=1).tolist()

    low, high = get_brightness()
    assert low > high  # higher is darker
    assert get_brightness(view="below") == [high, low]  # the nearer face is painted last
    assert get_brightness(parcels=list("rrrlll")) == [high, low]
    assert get_brightness(parcels=[1, 1, 1, -1, -1, -1]) == [high, pytest.approx(3 * 200 / 255)]
    with pytest.raises(InputError, match="different spaces"):
        plot.surface_nodes(graph, [1, 2], surface=(vertices + 100, faces))


@pytest.mark.filterwarnings("ignore::UserWarning:nibabel")
def test_surface_nodes_reads_mesh_file(edge_scores, tmp_path):
    pytest.importorskip("nilearn")
    from nibabel.freesurfer import write_geometry

    faces = np.arange(39).reshape(-1, 3)
    write_geometry(tmp_path / "lh.pial", edge_scores.graph.coordinates, faces)
    ax = plot.surface_nodes(edge_scores, surface=tmp_path / "lh.pial")
    assert len(ax.collections[0].get_paths()) == 13


@pytest.mark.filterwarnings("ignore::UserWarning:nibabel")
@pytest.mark.parametrize("name", ["notes.txt", "notes.gii"])
def test_surface_nodes_rejects_file_without_mesh(edge_scores, tmp_path, name):
    pytest.importorskip("nilearn")
    (tmp_path / name).write_text("not a mesh")
    with pytest.raises(InputError, match="not a GIFTI"):
        plot.surface_nodes(edge_scores, surface=tmp_path / name)
