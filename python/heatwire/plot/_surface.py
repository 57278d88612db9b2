"""A plot of node values on a cortical mesh."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol
from xml.parsers.expat import ExpatError

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from numpy.typing import ArrayLike

from heatwire._utils.types import FloatArray, IntArray, PathLike
from heatwire._utils.validation import check_choice
from heatwire.errors import InputError, import_extra
from heatwire.graph import Graph
from heatwire.plot._colors import ColormapLike, add_colorbar, make_color_scale
from heatwire.plot._coordinates import get_node_coordinates
from heatwire.plot._inputs import EdgeScore, PlotInput, resolve_node_values
from heatwire.plot._style import MUTED_COLOR, prepare_axes

View = Literal["left", "right", "above", "below", "front", "behind"]


class Mesh(Protocol):
    """A triangle mesh, such as nilearn's."""

    coordinates: ArrayLike
    faces: ArrayLike


class Camera(NamedTuple):
    """The directions of the picture's right and top, in RAS coordinates."""

    title: str
    right: tuple[int, int, int]
    up: tuple[int, int, int]


SurfaceLike = PathLike | Mesh | Sequence[ArrayLike]

CAMERAS = {
    "left": Camera("From the left", right=(0, -1, 0), up=(0, 0, 1)),
    "right": Camera("From the right", right=(0, 1, 0), up=(0, 0, 1)),
    "above": Camera("From above", right=(1, 0, 0), up=(0, 1, 0)),
    "below": Camera("From below", right=(-1, 0, 0), up=(0, 1, 0)),
    "front": Camera("From the front", right=(-1, 0, 0), up=(0, 0, 1)),
    "behind": Camera("From behind", right=(1, 0, 0), up=(0, 0, 1)),
}
NO_NODE = -1
MAX_NODE_DISTANCE = 0.2  # of the mesh's length; a vertex farther from every node stays gray
MIN_COVERED_FRACTION = 0.75  # if fewer vertices are near a node, the spaces presumably differ
MIN_NORMAL_LENGTH = 1e-300  # avoids 0 / 0 for a degenerate face


def surface_nodes(
    source: PlotInput,
    values: ArrayLike | None = None,
    *,
    surface: SurfaceLike,
    parcels: ArrayLike | None = None,
    view: View = "left",
    by: EdgeScore = "edp",
    label: str | None = None,
    cmap: ColormapLike = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot each node's value on a surface, as in figure 2(b) of Hammond et al. (2013).

    The color scale spans all nodes, so the plots of two hemispheres share one scale.

    Parameters
    ----------
    source : result of `edp`, `rank_edges`, `multiscale_test` or `deviations`, or graph
        A multiscale test shows each node's mean `node_f` over the scales. Deviations show the
        largest positive `node_z` of the patient that deviates most from the controls, who is named
        in the label. A graph provides only node labels and coordinates, and requires `values`.
    values : array of shape (n,), optional
        Values to show instead. Values of 0 or NaN get no color. Signed values are ranked by
        magnitude.
    by : {"edp", "bottleneck", "distance", "adjusted"}
        For a result of `edp` or `rank_edges`, the score to average over the edges of each node.
    surface : path, nilearn mesh, or (vertices, faces) of shapes (v, 3) and (f, 3)
        The mesh. A GIFTI or FreeSurfer file needs the nilearn extra.
    parcels : array of shape (v,), optional
        The node of each vertex, by label or by index; an unknown label or -1 is gray. By default
        it is the nearest node, which requires the nodes and the mesh to be in the same space.
    view : {"left", "right", "above", "below", "front", "behind"}
        The position of the camera.
    label : str, optional
        The name of the values, for the title and the axis or colorbar.
    cmap : str or Colormap, optional
        The colormap. The default is sequential, or diverging if any value is negative.
    colorbar : bool
        Whether to add a colorbar.
    ax : Axes, optional
        The axes to draw on. By default a new figure is created.

    Returns
    -------
    Axes
        The axes that contain the plot.

    Examples
    --------
    >>> mesh = np.eye(3), [[0, 1, 2]]
    >>> surface_nodes([[0, 1], [1, 0]], [2, -1], surface=mesh, parcels=[0, 0, 1]).get_title()
    'From the left'
    """
    check_choice("view", str(view), tuple(CAMERAS))
    graph, values, label = resolve_node_values(source, values, label, by)
    vertices, faces = _load_mesh(surface)
    if parcels is None:
        node_by_vertex = _find_nearest_nodes(graph, vertices)
    else:
        node_by_vertex = _resolve_parcels(graph, parcels, len(vertices))
    scale = make_color_scale(values[values != 0], cmap)
    values = np.append(values, 0)  # the index NO_NODE selects this last element
    node_colors = np.where(values[:, None] != 0, scale.to_rgba(values), to_rgba(MUTED_COLOR))
    # A face takes the node of the majority of its vertices, or else that of its first.
    first, second, third = node_by_vertex[faces].T
    face_colors = node_colors[np.where(second == third, second, first)]

    camera = CAMERAS[view]
    ax = prepare_axes(ax, (6.4, 4.4), camera.title)
    _draw_mesh(ax, vertices, faces, face_colors, camera)
    if colorbar:
        add_colorbar([ax], scale, label)
    return ax


def _draw_mesh(
    ax: Axes, vertices: FloatArray, faces: IntArray, face_colors: FloatArray, camera: Camera
) -> None:
    """Draw an orthographic projection with Lambert shading, by the painter's algorithm."""
    rotation = np.transpose([camera.right, camera.up, np.cross(camera.right, camera.up)])
    triangles = (vertices @ rotation)[faces]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    cosines = np.abs(normals[:, 2]) / np.maximum(np.linalg.norm(normals, axis=1), MIN_NORMAL_LENGTH)
    shaded_colors = face_colors.copy()
    shaded_colors[:, :3] *= 0.55 + 0.45 * cosines[:, None]
    far_to_near = np.argsort(triangles[:, :, 2].sum(axis=1))
    polygons = PolyCollection(triangles[far_to_near, :, :2], facecolors=shaded_colors[far_to_near])
    polygons.set(linewidth=0, antialiased=False, rasterized=True)
    ax.add_collection(polygons)
    ax.autoscale_view()
    ax.set_aspect("equal")
    ax.set_axis_off()


def _load_mesh(surface: SurfaceLike) -> tuple[FloatArray, IntArray]:
    """Return the validated vertices and faces of a file, a mesh or a pair of arrays."""
    mesh = _read_mesh(surface) if isinstance(surface, str | os.PathLike) else surface
    if hasattr(mesh, "coordinates") and hasattr(mesh, "faces"):
        mesh = (mesh.coordinates, mesh.faces)
    arrays = [np.asarray(part) for part in mesh]
    if [array.shape[1:] for array in arrays] == [(3,), (3,)]:
        vertices, faces = arrays
        has_indices = faces.dtype.kind in "iu" and faces.size > 0
        if has_indices and faces.min() >= 0 and faces.max() < len(vertices):
            return vertices.astype(np.float64), faces.astype(np.int64)
    raise InputError(
        "`surface=` takes a mesh file, or vertices of shape (v, 3) with faces of shape (f, 3) "
        f"that index the vertices from 0. Its arrays have shapes {[x.shape for x in arrays]}."
    )


def _read_mesh(path: PathLike) -> Mesh:
    load_surf_mesh = import_extra("nilearn.surface", "nilearn").load_surf_mesh
    try:
        mesh: Mesh = load_surf_mesh(path)
    except (ValueError, ExpatError) as error:
        raise InputError(f"{path} is not a GIFTI or FreeSurfer mesh: {error}") from error
    return mesh


def _find_nearest_nodes(graph: Graph, vertices: FloatArray) -> IntArray:
    """Return the index of the node nearest to each vertex, or NO_NODE if none is near."""
    from scipy.spatial import KDTree

    coordinates = get_node_coordinates(graph)
    located_nodes = np.flatnonzero(~np.isnan(coordinates[:, 0]))
    distances, nearest = KDTree(coordinates[located_nodes]).query(vertices)
    is_covered = distances < MAX_NODE_DISTANCE * np.ptp(vertices, axis=0).max()
    if is_covered.mean() < MIN_COVERED_FRACTION:
        raise InputError(
            f"Only {is_covered.mean():.0%} of the vertices of `surface=` are near a node, so the "
            "two seem to be in different spaces. Pass the node of each vertex as `parcels=`."
        )
    return np.where(is_covered, located_nodes[nearest], NO_NODE)


def _resolve_parcels(graph: Graph, parcels: ArrayLike, vertex_count: int) -> IntArray:
    """Convert the node label or index of each vertex to an index, or NO_NODE."""
    nodes = np.asarray(parcels)
    if nodes.shape != (vertex_count,):
        raise InputError(
            f"`parcels=` needs one node for each of the {vertex_count:,} vertices, "
            f"but has shape {nodes.shape}."
        )
    if nodes.dtype.kind in "SUO":
        index_by_label = {label: index for index, label in enumerate(graph.node_labels)}
        labels = nodes.astype(str).tolist()
        nodes = np.array([index_by_label.get(label, NO_NODE) for label in labels])
    node_count = len(graph.weights)
    if not (np.isin(nodes, np.arange(NO_NODE, node_count)).all() and nodes.max() >= 0):
        raise InputError(
            f"`parcels=` takes node labels, or node indices from 0 to {node_count - 1} with -1 "
            "for none, and must assign at least one vertex to a node."
        )
    return np.asarray(nodes, dtype=np.int64)
