"""Partitions as integer labels: the canonical numbering, and conversion from a user's input."""

from collections.abc import Mapping, Set, Sized

import numpy as np

from heatwire._utils.types import IntArray
from heatwire._utils.validation import is_instance
from heatwire.communities._stack import Stack
from heatwire.errors import InputError
from heatwire.graph._labels import make_default_labels
from heatwire.graph._matching import align_values

NO_COMMUNITY = -1  # the label of a node without edges


def renumber_labels(labels: IntArray) -> IntArray:
    """Renumber the nonnegative labels of each row from 0, in order of first appearance."""
    n_nodes = labels.shape[-1]
    rows = labels.reshape(-1, n_nodes)
    n_labels = int(rows.max()) + 1
    # The offset makes cluster ids unique across rows, so that one pass handles all rows.
    cluster_ids = (rows + n_labels * np.arange(len(rows))[:, None]).ravel()
    indices = np.arange(rows.size)
    first_index_by_cluster = np.full(len(rows) * n_labels, rows.size)
    np.minimum.at(first_index_by_cluster, cluster_ids, indices)
    first_indices = first_index_by_cluster[cluster_ids]
    ranks = (first_indices == indices).reshape(-1, n_nodes).cumsum(axis=1) - 1
    renumbered: IntArray = ranks.ravel()[first_indices].reshape(labels.shape)
    return renumbered


def encode_partition(labels: object, stack: Stack) -> IntArray:
    """Convert a user's partition of `stack` to integer labels of shape (windows, nodes)."""
    labels = _align_partition(labels, stack.node_labels)
    try:
        values = np.asarray(labels)
    except ValueError as error:
        raise InputError(
            "`labels` has rows of different lengths. Give one label per node, or each community "
            "as a set of nodes."
        ) from error
    stack_shape = (len(stack), stack.n_nodes)
    if values.shape not in ((stack.n_nodes,), stack_shape):
        alternative = "" if stack.is_single else f", or {len(stack):,} rows of them"
        raise InputError(
            f"`labels` has shape {values.shape}, but there are {stack.n_nodes:,} nodes. "
            f"Give one label per node{alternative}."
        )
    if (values != values).any():  # unlike np.isnan, this accepts any dtype
        raise InputError("`labels` has missing values (NaN). Give every node a community.")
    if values.dtype == object:
        values = values.astype(str)  # objects of mixed types cannot be sorted
    _, codes = np.unique(values, return_inverse=True)
    return np.broadcast_to(codes.reshape(values.shape), stack_shape)


def _align_partition(labels: object, node_labels: tuple[str, ...]) -> object:
    """Put a partition that names its nodes in node order; return any other unchanged."""
    if isinstance(labels, list | tuple) and labels and all(isinstance(x, Set) for x in labels):
        label_by_node = {node: label for label, nodes in enumerate(labels) for node in nodes}
        if len(label_by_node) < sum(map(len, labels)):
            raise InputError("`labels` puts some nodes in several communities. Put each in one.")
        labels = label_by_node
    if not isinstance(labels, Mapping) and not is_instance(labels, "pandas", "Series"):
        return labels
    assert isinstance(labels, Sized)
    has_names = node_labels != make_default_labels(len(node_labels))
    aligned = align_values(labels, node_labels, "the partition", has_names=has_names)
    if len(labels) > len(node_labels):
        raise InputError(
            f"The partition names {len(labels):,} nodes, but the graph has {len(node_labels):,}. "
            "Name the same nodes in both."
        )
    return aligned
