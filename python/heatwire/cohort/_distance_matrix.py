"""Conversion and validation of distance matrices."""

from dataclasses import dataclass
from math import isqrt
from types import EllipsisType
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import is_instance
from heatwire.diffusion._pairwise import PairwiseDistances
from heatwire.errors import InputError
from heatwire.graph._labels import format_label, make_default_labels

if TYPE_CHECKING:
    import pandas as pd

# The tolerance for asymmetry and for the diagonal, relative to the largest distance. It covers
# single precision and matrices that were saved as text.
DISTANCE_RTOL = 1e-6
CACHE_STRIP_ENTRIES = 1 << 16  # a strip of the matrix with this many entries stays in the CPU cache
MIN_STRIP_ROWS = 64  # so that reading a strip's transpose uses whole cache lines
MIN_GRAPH_COUNT = 2

MatrixIndex = EllipsisType | slice | tuple[slice | IntArray, ...]


@dataclass(frozen=True)
class DistanceMatrix:
    """A square matrix that is finite, non-negative, symmetric and zero on the diagonal."""

    values: FloatArray
    names: tuple[str, ...]
    unit: float  # the largest distance, or 1 if all are 0; dividing by it keeps squares in range
    has_generated_names: bool  # whether `names` only number the graphs

    def compute_squares(self, index: MatrixIndex = ...) -> FloatArray:
        """Return ``(values[index] / unit) ** 2`` as a new array."""
        scaled = self.values[index] * (1 / self.unit)
        return np.asarray(np.square(scaled, out=scaled))


# The array is square or condensed, and may be a pandas frame. None raises `InputError`.
DistancesLike: TypeAlias = ArrayLike | PairwiseDistances | DistanceMatrix | None


def as_distances(distances: DistancesLike) -> DistanceMatrix:
    """Validate a distance matrix. A square float64 array is not copied."""
    if isinstance(distances, DistanceMatrix):
        return distances
    names: tuple[str, ...] = ()
    has_generated_names = True
    if isinstance(distances, PairwiseDistances):
        names = tuple(distances.row_names)
        if names != tuple(distances.column_names):
            raise InputError(
                "The rows and the columns of these distances are two sets of graphs. "
                "Compare one set with itself."
            )
        has_generated_names = distances.has_generated_names
        distances = distances.distance
    elif _is_data_frame(distances):
        names = tuple(map(format_label, distances.index))
        has_generated_names = is_instance(distances.index, "pandas", "RangeIndex")
        distances = _order_columns(distances, names)

    values = _convert_to_square(distances)
    names = names or make_default_labels(len(values))
    largest = float(values.max())
    if not (values.min() >= 0 and largest < np.inf):  # NaN fails both comparisons
        row, column = np.argwhere(~(np.isfinite(values) & (values >= 0)))[0]
        raise InputError(
            f"The distance between {names[row]} and {names[column]} is "
            f"{values[row, column]:g}. Distances must be finite and not negative."
        )
    _check_symmetry_and_diagonal(values, tolerance=DISTANCE_RTOL * largest)
    return DistanceMatrix(values, names, largest or 1.0, has_generated_names=has_generated_names)


def _is_data_frame(value: object) -> "TypeGuard[pd.DataFrame]":
    return is_instance(value, "pandas", "DataFrame")


def _order_columns(frame: "pd.DataFrame", row_names: tuple[str, ...]) -> "pd.DataFrame":
    """Put the columns in the order of the rows, if their names are a permutation of `row_names`."""
    column_names = tuple(map(format_label, frame.columns))
    are_unique = len(set(row_names)) == len(row_names)
    if column_names != row_names and are_unique and set(column_names) == set(row_names):
        return frame.set_axis(column_names, axis=1)[list(row_names)]
    return frame


def _is_condensed(values: FloatArray) -> bool:
    """Return whether `values` is a vector whose length is n (n - 1) / 2 for some integer n."""
    discriminant = 8 * values.size + 1
    return values.ndim == 1 and isqrt(discriminant) ** 2 == discriminant


def _convert_to_square(distances: object) -> FloatArray:
    try:
        values = np.asarray(distances, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The distances must be a matrix of numbers: {error}. "
            "If the first column holds names, make it the index."
        ) from error
    if _is_condensed(values):
        from scipy.spatial.distance import squareform

        values = squareform(values)
    if values.ndim != 2 or values.shape[0] != values.shape[1] or len(values) < MIN_GRAPH_COUNT:
        raise InputError(
            f"Expected the distances among two or more graphs, but the shape is {values.shape}. "
            "Give a square matrix, such as pairwise_gdd returns."
        )
    # pandas stores a frame by columns. Its transpose is the same matrix, with contiguous rows.
    return values.T if values.flags.f_contiguous else values


def _check_symmetry_and_diagonal(values: FloatArray, tolerance: float) -> None:
    asymmetry = 0.0
    strip_rows = max(CACHE_STRIP_ENTRIES // len(values), MIN_STRIP_ROWS)
    for rows in make_batch_slices(len(values), strip_rows):
        upper = values[rows, rows.start :].T
        lower = values[rows.start :, rows]
        if (upper != lower).any():  # cheaper than the difference, and usually false
            asymmetry = max(asymmetry, np.abs(upper - lower).max())
    if asymmetry > tolerance:
        raise InputError(
            "The distance matrix is not symmetric: its two triangles differ by up to "
            f"{asymmetry:.3g}. Give the distances of one set with itself, in both triangles."
        )
    largest_diagonal = values.diagonal().max()
    if largest_diagonal > tolerance:
        raise InputError(
            f"The diagonal of the distance matrix is not zero: it reaches {largest_diagonal:.3g}. "
            "If these are similarities, convert them to distances first."
        )
