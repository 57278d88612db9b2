"""Node coordinates, the space that they are in, and the hemisphere of each node."""

import re

import numpy as np

from heatwire._utils.types import FloatArray, IntArray
from heatwire.communities import CommunityTrack
from heatwire.errors import InputError
from heatwire.graph import Graph

# The lower and upper corner, in millimeters, of the bounding box of the MNI brain.
MNI_OUTER_BOX = np.array([[-78.0, -112.0, -74.0], [78.0, 78.0, 88.0]])
# Every whole-brain atlas in MNI space extends beyond this box on all sides.
MNI_INNER_BOX = np.array([[-45.0, -75.0, -10.0], [45.0, 40.0, 50.0]])
HEMISPHERE_PATTERN = re.compile(
    r"(?<![A-Za-z])(?i:[lr]h?|left|right)(?![A-Za-z0-9])"  # lh.insula, Left-Caudate, PreCG.L
    r"|^([lr]|Left|Right)(?=[A-Z])"  # rA1
)


def has_coordinates(nodes: Graph | CommunityTrack) -> bool:
    """Return whether any node of a graph, or channel of a track, has finite coordinates."""
    return nodes.coordinates is not None and bool(np.isfinite(nodes.coordinates).all(axis=1).any())


def get_node_coordinates(nodes: Graph | CommunityTrack) -> FloatArray:
    """Return coordinates of shape (n, 3), with a row of NaN for a node that lacks any of them."""
    if nodes.coordinates is None or not has_coordinates(nodes):
        raise InputError("The nodes have no positions. Pass `coordinates=` when reading the input.")
    is_located = np.isfinite(nodes.coordinates).all(axis=1, keepdims=True)
    return np.where(is_located, nodes.coordinates, np.nan)


def fills_mni_brain(coordinates: FloatArray) -> bool:
    """Return whether the bounding box of `coordinates` lies between the inner and outer MNI box.

    Voxel indices, meters, swapped axes and other species all fail this test.
    """
    low = np.nanmin(coordinates, axis=0)
    high = np.nanmax(coordinates, axis=0)
    is_within_outer = (MNI_OUTER_BOX[0] <= low) & (high <= MNI_OUTER_BOX[1])
    covers_inner = (low <= MNI_INNER_BOX[0]) & (MNI_INNER_BOX[1] <= high)
    return bool((is_within_outer & covers_inner).all())


def infer_hemispheres(graph: Graph) -> IntArray:
    """Return -1 for each node labeled as left, 1 as right, else 0; all 0 unless both occur."""
    hemispheres = np.array([_parse_hemisphere(label) for label in graph.node_labels])
    if hemispheres.min() < 0 < hemispheres.max():
        return hemispheres
    return np.zeros_like(hemispheres)


def _parse_hemisphere(label: str) -> int:
    match = HEMISPHERE_PATTERN.search(label)
    if match is None:
        return 0
    return -1 if match.group().lower().startswith("l") else 1


def infer_right_direction(graph: Graph, coordinates: FloatArray) -> IntArray:
    """Return the signed unit axis from the nodes labeled left to those labeled right, or zeros."""
    direction = np.zeros(3, np.int64)
    hemispheres = np.where(np.isnan(coordinates[:, 0]), 0, infer_hemispheres(graph))
    if hemispheres.min() < 0 < hemispheres.max():
        right_centroid = coordinates[hemispheres > 0].mean(axis=0)
        offset = right_centroid - coordinates[hemispheres < 0].mean(axis=0)
        dimension = np.abs(offset).argmax()
        direction[dimension] = np.sign(offset[dimension])
    return direction
