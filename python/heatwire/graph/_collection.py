"""Distinguish one graph from a collection of graphs."""

from collections.abc import Iterable, Mapping
from numbers import Number
from typing import TypeGuard

import numpy as np

from heatwire._utils.validation import is_instance
from heatwire.graph._convert import MATRIX_NDIM


def is_graph_collection(x: object) -> TypeGuard[Iterable[object]]:
    """Return whether `x` is an input for `as_graphs`, as opposed to one for `as_graph`.

    A collection is a mapping, a stack of matrices, or any other iterable of graphs. Only the
    type, the shape and the first item of a list or tuple are inspected, so an iterator is not
    consumed and nothing is validated.

    >>> is_graph_collection([[0, 1], [1, 0]]), is_graph_collection([np.ones((2, 2))])
    (False, True)
    """
    if isinstance(x, Mapping):
        return True
    if isinstance(x, list | tuple):
        return not x or not _is_matrix_row(x[0])
    if isinstance(x, str) or is_instance(x, "networkx", "Graph"):
        return False
    ndim: int | None = getattr(x, "ndim", None)
    if ndim is None:
        return isinstance(x, Iterable)
    if ndim == 1:
        return getattr(x, "dtype", None) == np.dtype(object)
    return ndim > MATRIX_NDIM


def _is_matrix_row(item: object) -> bool:
    """Return whether a list that starts with `item` holds weights and not graphs."""
    if isinstance(item, list | tuple):
        return not item or not np.iterable(item[0])
    return isinstance(item, Number | range) or getattr(item, "ndim", MATRIX_NDIM) < MATRIX_NDIM
