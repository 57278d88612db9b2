"""Make a matrix symmetric, and distinguish rounding error from real asymmetry."""

from typing import Literal

import numpy as np

from heatwire._utils.formatting import format_count
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError
from heatwire.graph._labels import Labels

Symmetrize = Literal["mean", "max", "min"]

# The relative error of sums in float32, or of six printed digits.
SYMMETRY_RTOL = 1e-5
# Real asymmetry nearly always shows in the first rows, which saves a pass over the matrix.
PREVIEW_ROW_COUNT = 8
# Enough entries to infer the precision of a matrix, at a cost that does not grow with it.
PRECISION_SAMPLE_SIZE = 50_000
# From here up every float64 is an integer, so being one does not show that it is a count.
MAX_EXACT_INTEGER = 2**53
# Nine significant digits reproduce any float32, and twice as many cover any float64.
FLOAT32_DIGITS = 9
MAX_DECIMALS = 2 * FLOAT32_DIGITS
# A scaled value this close to an integer is one: parsing and scaling each add rounding error.
INTEGER_RTOL = 1e-13
# Values count as printed in a fixed format if at least half of them use the last of at least two
# decimals. With fewer, such as 0.1 and 0.2, they were probably typed and are exact.
FIXED_FORMAT_MIN_DECIMALS = 2
FIXED_FORMAT_MIN_FRACTION = 0.5
# If the largest weight is under 50 units of the last decimal, one unit is over 2% of every weight,
# which is too much to ignore.
FIXED_FORMAT_MIN_UNITS = 50
# Two printed copies may differ by one unit of the last digit. The excess covers parsing error.
LAST_DIGIT_TOLERANCE = 1.001
# The error that a long sum accumulates, in machine epsilons of the median weight.
ACCUMULATED_ERROR_EPSILONS = 256
# Nonnegative weights show no sign of cancellation, so their error is also limited to this many
# float64 epsilons of the largest weight.
NONNEGATIVE_ERROR_EPSILONS = 4


def mirror_triangle(weights: FloatArray) -> Note | None:
    """If only one triangle is filled, copy it to the other in place and return a note."""
    if np.nan_to_num(weights[0]).any() and np.nan_to_num(weights[:, 0]).any():
        return None  # the first row and column settle most matrices without a full pass
    is_lower = np.tri(len(weights), k=-1, dtype=bool)
    is_number = ~np.isnan(weights)
    np.fill_diagonal(is_number, val=False)
    # The empty triangle holds either only NaN, or zeros and NaN.
    for is_filled in (is_number, is_number & (weights != 0)):
        has_lower = (is_filled & is_lower).any()
        has_upper = (is_filled & ~is_lower).any()
        if has_lower == has_upper:
            continue
        upper_view = weights if has_upper else weights.T
        for node in range(len(weights)):  # by row, to avoid a temporary matrix
            upper_view[node:, node] = upper_view[node, node:]
        return Note(f"{'upper' if has_upper else 'lower'} triangle mirrored", NoteKind.DETAIL)
    return None


@np.errstate(all="ignore")
def symmetrize_weights(weights: FloatArray, labels: Labels, method: Symmetrize | None) -> Note:
    """Combine the triangles of a finite matrix in place, and return a note.

    If `method` is None, average rounding error and raise `InputError` for real asymmetry.
    """
    transposed = weights.T.copy()
    if method is None:
        asymmetry = _find_asymmetry(weights, transposed, len(weights))
        if asymmetry is not None:
            raise InputError(_describe_asymmetry(weights, asymmetry, labels))
        is_asymmetric = False
    else:
        is_asymmetric = any(
            _find_asymmetry(weights, transposed, row_count) is not None
            for row_count in (PREVIEW_ROW_COUNT, len(weights))
        )

    if method == "max":
        np.maximum(weights, transposed, out=weights)
    elif method == "min":
        np.minimum(weights, transposed, out=weights)
    else:
        # Halve first, so that the sum cannot overflow.
        weights /= 2
        transposed /= 2
        weights += transposed
    action = f"combined by their {method or 'mean'}"
    if is_asymmetric:
        return Note(f"the two directions {action}")
    return Note(f"differences at the level of rounding {action}", NoteKind.DETAIL)


def _find_asymmetry(
    weights: FloatArray, transposed: FloatArray, row_count: int
) -> FloatArray | None:
    """Return the differences beyond rounding in the first `row_count` rows, or None if none."""
    differences = np.abs(weights[:row_count] - transposed[:row_count])
    magnitudes = np.abs(weights[:row_count])
    if not (differences > SYMMETRY_RTOL * magnitudes).any():
        return None
    magnitudes = np.maximum(magnitudes, np.abs(transposed[:row_count]))
    differences[differences <= _estimate_symmetry_tolerance(weights, magnitudes)] = 0
    return differences if differences.any() else None


def _describe_asymmetry(weights: FloatArray, differences: FloatArray, labels: Labels) -> str:
    """Format the error message, which names the node pair with the largest difference."""
    row, column = divmod(int(differences.argmax()), len(differences))
    forward = weights[row, column]
    reverse = weights[column, row]
    largest = differences[row, column]
    pair_count = int(np.count_nonzero(differences)) // 2
    return (
        "The matrix is not symmetric: the two directions differ for "
        f"{format_count(pair_count, 'node pair')}, by up to {largest:.6g} "
        f"({largest / max(abs(forward), abs(reverse)):.1%}; {labels[row]} to {labels[column]} is "
        f"{forward:.6g}, the reverse is {reverse:.6g}). Choose how to combine the two directions "
        'with `symmetrize="mean"`, `symmetrize="max"` or `symmetrize="min"`.'
    )


def _estimate_symmetry_tolerance(weights: FloatArray, magnitudes: FloatArray) -> FloatArray:
    """Return how far two copies of a weight of each magnitude may differ by rounding alone.

    The precision with which the matrix was computed and printed is inferred from sampled rows.
    """
    tolerance = SYMMETRY_RTOL * magnitudes
    sampled_rows = weights[:: max(1, weights.size // PRECISION_SAMPLE_SIZE)]
    sample = np.abs(sampled_rows[sampled_rows != 0])
    if not sample.size or _are_exact_counts(sample):
        return tolerance

    mantissas = sample / 10 ** np.floor(np.log10(sample))
    mantissa_decimals, has_fixed_digits = _count_decimals(mantissas)
    if has_fixed_digits:  # printed as by %.4g or %.3e
        last_digit_units = 10 ** (np.floor(np.log10(magnitudes)) - mantissa_decimals)
        tolerance = np.maximum(tolerance, LAST_DIGIT_TOLERANCE * last_digit_units)

    # Cancellation leaves an error in proportion to the typical weight, not to the entry. The
    # median is used so that a few huge weights do not hide asymmetry among the others.
    error_scale = ACCUMULATED_ERROR_EPSILONS * float(np.median(sample))
    epsilon = float(np.finfo(np.float64).eps)
    if sampled_rows.min() >= 0:
        error_scale = min(error_scale, NONNEGATIVE_ERROR_EPSILONS * sample.max())
    elif mantissa_decimals < FLOAT32_DIGITS or (sample.astype(np.float32) == sample).all():
        epsilon = float(np.finfo(np.float32).eps)
    absolute_tolerance = error_scale * epsilon

    decimals, has_fixed_decimals = _count_decimals(sample)  # printed as by %.4f
    last_decimal_unit = 10.0**-decimals
    if has_fixed_decimals and sample.max() >= FIXED_FORMAT_MIN_UNITS * last_decimal_unit:
        absolute_tolerance = max(absolute_tolerance, LAST_DIGIT_TOLERANCE * last_decimal_unit)
    return np.maximum(tolerance, absolute_tolerance, out=tolerance)


def _are_exact_counts(values: FloatArray) -> bool:
    """Return whether `values` are integers that use the units digit, and so were not rounded."""
    if (values % 1).any():
        return False
    return bool(values.min() < MAX_EXACT_INTEGER and (values % 10).any())


def _count_decimals(values: FloatArray) -> tuple[int, bool]:
    """Return the decimals needed to write every value, and whether that is a fixed format."""
    fraction_using_last = 0.0
    for decimals in range(MAX_DECIMALS):
        scaled = values * 10.0**decimals
        needs_more = np.abs(scaled - np.rint(scaled)) > INTEGER_RTOL * scaled
        if not needs_more.any():
            is_fixed_format = (
                decimals >= FIXED_FORMAT_MIN_DECIMALS
                and fraction_using_last >= FIXED_FORMAT_MIN_FRACTION
            )
            return decimals, is_fixed_format
        fraction_using_last = float(needs_more.mean())
    return MAX_DECIMALS, False
