"""The Rust extension, whose source is in src/python/. Callers validate every argument first."""

from collections.abc import Sequence
from typing import Final, TypedDict, type_check_only

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.types import FloatArray, IntArray, Progress

__all__ = [
    "MISSING_VALUES",
    "__version__",
    "cohort_edp",
    "edd",
    "edp",
    "format_rows",
    "gdd",
    "gdd_by_node",
    "gdd_curve",
    "heat_kernel",
    "instruction_sets",
    "laplacian",
    "node_lesions",
    "pairwise_edd",
    "pairwise_gdd",
    "parse_cells",
    "reweight",
    "tract_lesions",
]

__version__: str

# The lower-case spellings that `parse_cells` treats as a missing value.
MISSING_VALUES: Final[tuple[str, ...]]

# The number of threads, and a callback for progress.
_RunOptions = tuple[int, Progress | None]
# A fixed time, "slow", or None for the peak.
_Time = float | str | None

@type_check_only
class DistanceResult(TypedDict):
    distance: float
    time: float

@type_check_only
class NodeContributionResult(TypedDict):
    distance: float
    time: float
    contributions: FloatArray  # (nodes,)
    curve_times: FloatArray  # (point_count,)
    curve: FloatArray  # (point_count,)

@type_check_only
class PairwiseResult(TypedDict):
    distance: FloatArray  # (rows, columns)
    time: FloatArray  # (rows, columns)

@type_check_only
class LesionResult(TypedDict):
    distance: FloatArray  # (lesions,)
    time: FloatArray  # (lesions,)

@type_check_only
class ReweightResult(TypedDict):
    weight: FloatArray  # (pairs,), before the change
    distance: FloatArray  # (pairs,)
    time: FloatArray  # (pairs,)
    distance_per_weight: FloatArray  # (pairs,)

@type_check_only
class EdpResult(TypedDict):
    edges: IntArray  # (edges, 2)
    weight: FloatArray  # (edges,)
    distance: FloatArray  # (edges,)
    time: FloatArray  # (edges,)
    edp: FloatArray  # (edges,)
    adjusted: FloatArray  # (edges,)
    node_mean: FloatArray  # (nodes,)

@type_check_only
class CohortEdpResult(TypedDict):
    edges: IntArray  # (edges, 2)
    weight: FloatArray  # (graphs, edges)
    distance: FloatArray  # (graphs, edges)
    edp: FloatArray  # (graphs, edges)
    adjusted: FloatArray  # (graphs, edges)
    node_mean: FloatArray  # (graphs, nodes)

def instruction_sets() -> list[str]: ...
def parse_cells(
    lines: Sequence[str], separator: int
) -> tuple[FloatArray, NDArray[np.uint8], list[int]]: ...
def format_rows(
    parts: Sequence[FloatArray | tuple[bytes, IntArray, IntArray]], count: int, delimiter: int
) -> bytes: ...
def laplacian(weights: FloatArray, kind: str) -> FloatArray: ...
def heat_kernel(
    weights: FloatArray, kind: str, times: FloatArray, run: _RunOptions
) -> FloatArray: ...
def edd(first: FloatArray, second: FloatArray) -> float: ...
def gdd(
    first: FloatArray, second: FloatArray, kind: str, time: _Time, run: _RunOptions
) -> DistanceResult: ...
def gdd_curve(
    first: FloatArray, second: FloatArray, kind: str, times: FloatArray, run: _RunOptions
) -> FloatArray: ...
def gdd_by_node(
    first: FloatArray,
    second: FloatArray,
    kind: str,
    time: _Time,
    point_count: int,
    run: _RunOptions,
) -> NodeContributionResult: ...
def node_lesions(
    weights: FloatArray, regions: Sequence[Sequence[int]], kind: str, time: _Time, run: _RunOptions
) -> LesionResult: ...
def tract_lesions(
    weights: FloatArray,
    tracts: Sequence[tuple[IntArray, FloatArray]],
    kind: str,
    time: _Time,
    run: _RunOptions,
) -> LesionResult: ...
def edp(
    weights: FloatArray, pairs: IntArray | None, kind: str, time: _Time, run: _RunOptions
) -> EdpResult: ...
def reweight(
    weights: FloatArray,
    pairs: IntArray,
    new_weights: FloatArray,
    kind: str,
    time: _Time,
    run: _RunOptions,
) -> ReweightResult: ...
def cohort_edp(
    cohort: Sequence[FloatArray], kind: str, time: _Time, run: _RunOptions
) -> CohortEdpResult: ...
def pairwise_gdd(
    cohort: Sequence[FloatArray], row_count: int, kind: str, time: _Time, run: _RunOptions
) -> PairwiseResult: ...
def pairwise_edd(cohort: Sequence[FloatArray], row_count: int, run: _RunOptions) -> FloatArray: ...
