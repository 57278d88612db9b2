"""Validation that converts the arguments of the public functions to those of the extension."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from heatwire._utils.formatting import format_list
from heatwire._utils.memory import FLOAT64_BYTES, MEMORY_CHECK_MIN_BYTES, check_memory
from heatwire._utils.types import FloatArray, IntArray, Progress
from heatwire._utils.validation import check_choice, check_count
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, require_nonnegative
from heatwire.graph._labels import parse_integer_labels

Graphs = Iterable[GraphLike] | Mapping[str, GraphLike]
Laplacian = Literal["combinatorial", "normalized"]
# None is the time of the peak. "slow" is 1/λ₂ of the intact graph, so it needs one.
Time = float | Literal["slow"] | None

# The address space that glibc reserves for a thread's heap and stack. Only `ulimit -v` counts it.
THREAD_BYTES = 70_000_000
# Threads may reserve one part in this many of a limited address space. Matrices need the rest.
THREAD_ADDRESS_SPACE_DIVISOR = 8
NODES_PER_EDGE = 2


def check_laplacian(kind: Laplacian, option: str = "laplacian") -> Laplacian:
    """Return `kind` if it names a Laplacian. `option` is the parameter's name in the error."""
    # check_choice accepts None as an omitted option, but this option is required.
    check_choice(option, "None" if kind is None else kind, get_args(Laplacian))
    return kind


def check_time(time: object, *, allow_slow: bool = False) -> Time:
    """Validate the option `time=`. The value "slow" is accepted only if `allow_slow` is true."""
    if time is None:
        return None
    is_slow = isinstance(time, str) and time == "slow"
    if is_slow and allow_slow:
        return "slow"
    array = _convert_to_array(time)
    if array.dtype.kind in "iuf" and array.ndim == 0 and float(array) > 0:
        return float(array)

    expected = "one positive number"
    if allow_slow:
        expected += ' or "slow"'
    elif is_slow:
        expected += ' ("slow" is for changes to one graph)'
    raise InputError(f"`time=` takes {expected}, not {time!r:.60}. Leave it out for the peak.")


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads`, capped by the available cores and by the address space."""
    if threads is not None:
        check_count("threads", threads)
    get_affinity = getattr(os, "sched_getaffinity", None)  # absent on macOS and Windows
    core_count = len(get_affinity(0)) if get_affinity else os.cpu_count() or 1
    return min(int(threads or core_count), core_count, _get_thread_limit() or core_count)


def resolve_run_options(
    threads: int | None, progress: Progress | None = None
) -> tuple[int, Progress | None]:
    """Return the `run` argument of the extension: the thread count and the progress callback."""
    return resolve_thread_count(threads), progress


def _get_thread_limit() -> int | None:
    """Return how many threads fit in the address space, or None if that is unlimited."""
    if sys.platform != "linux":
        return None
    import resource

    limit_bytes = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit_bytes == resource.RLIM_INFINITY:
        return None
    return max(limit_bytes // (THREAD_ADDRESS_SPACE_DIVISOR * THREAD_BYTES), 1)


def validate_weights(
    graphs: Sequence[Graph], *, matrix_count: float, extra_bytes: int = 0
) -> list[FloatArray]:
    """Return the weights of `graphs`, which must not be negative.

    The working memory of the caller must be available: `matrix_count` matrices of the size of a
    graph, and `extra_bytes`. A failed allocation in the extension would abort the process.
    """
    node_count = len(graphs[0].weights)
    required_bytes = FLOAT64_BYTES * node_count * node_count * matrix_count + extra_bytes
    if required_bytes > MEMORY_CHECK_MIN_BYTES and _get_thread_limit() is not None:
        required_bytes += THREAD_BYTES * resolve_thread_count(None)
    check_memory(required_bytes, f"Diffusion on {node_count:,} nodes")
    for graph in graphs:
        require_nonnegative(graph)
    return [graph.weights for graph in graphs]


def convert_to_floats(values: ArrayLike, parameter: str) -> FloatArray:
    """Return `values` as a float array. `parameter` is their name in the error."""
    array = _convert_to_array(values)
    if array.dtype.kind not in "biuf":
        raise InputError(f"`{parameter}=` takes real numbers, not {values!r:.60}.")
    check_memory(FLOAT64_BYTES * array.size, f"A copy of `{parameter}=`")
    return array.astype(np.float64)


def resolve_node_pairs(pairs: object, graph: Graph) -> IntArray:
    """Return the node indices, of shape (m, 2), of pairs of indices or of labels."""
    if isinstance(pairs, Iterable) and not hasattr(pairs, "shape"):
        pairs = list(pairs)  # NumPy does not iterate over a set or a generator
    array = _convert_to_array(pairs)
    if array.size == 0:
        return np.empty((0, NODES_PER_EDGE), np.int64)
    if array.shape[1:] != (NODES_PER_EDGE,):
        raise InputError(
            f"Edges must be a list of node pairs, such as [(3, 4)], but have shape {array.shape}."
        )
    # Only an array from the caller marks its integers as indices, so other input stays a list.
    return resolve_node_indices(pairs if isinstance(pairs, np.ndarray) else array.tolist(), graph)


def resolve_node_indices(nodes: object, graph: Graph) -> IntArray:
    """Return the index of each node in `nodes`, which holds indices or labels in any shape."""
    array = _convert_to_array(nodes)
    if array.size == 0:
        return array.astype(np.int64)
    if array.dtype.kind in "UO":
        return _look_up_labels(array, graph)
    if not isinstance(nodes, np.ndarray) and _has_ambiguous_integer_labels(graph):
        raise InputError(
            f"The node labels are {format_list(graph.node_labels, 3)}, so a number could be a "
            "label or a position. Give labels as strings, or indices from 0 as a NumPy array."
        )
    node_count = len(graph.weights)
    if array.dtype.kind in "iu":
        indices = np.ascontiguousarray(array, np.int64)
        if indices.min() >= 0 and indices.max() < node_count:
            return indices
    raise InputError(
        f"Each node must be a label or an integer from 0 to {node_count - 1}, "
        f"but the nodes are {array.tolist()!r:.60}."
    )


def _look_up_labels(labels: NDArray[np.generic], graph: Graph) -> IntArray:
    """Return the index of each of `labels` in `graph`, in the same shape."""
    index_by_label: dict[object, int] = {
        label: index for index, label in enumerate(graph.node_labels)
    }
    unknown = sorted({str(label) for label in labels.flat if label not in index_by_label})
    if unknown:
        raise InputError(
            f"The graph has no node called {format_list(unknown)}. "
            f"Its labels are {format_list(graph.node_labels, 3)}."
        )
    indices = np.array([index_by_label[label] for label in labels.flat], np.int64)
    return indices.reshape(labels.shape)


def _has_ambiguous_integer_labels(graph: Graph) -> bool:
    """Return whether the labels are integers that differ from the node indices."""
    integers = parse_integer_labels(graph.labels or ())
    return bool(integers) and integers != list(range(len(graph.weights)))


def _convert_to_array(values: object) -> NDArray[np.generic]:
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {values!r:.60} differ in length. Make them equal.") from None
