"""Held-out modularity, which distinguishes communities from noise.

Modularity alone cannot: any method finds a partition with a high score in independent signals.
The partition of an earlier window with no shared samples scores well only if structure persists.
"""

import numpy as np

from heatwire._utils.arrays import get_diagonal_view, invert_nonzero
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.communities._modularity import Scorer

WINDOW_LENGTH_RTOL = 1e-6  # windows that abut up to rounding do not overlap


def find_earlier_windows(times: FloatArray, lag: float, follows: BoolArray) -> IntArray:
    """Find each window's nearest one that is at least `lag` earlier; -1 if a break is between."""
    indices = times.searchsorted(times - lag * (1 - WINDOW_LENGTH_RTOL), "right") - 1
    segment_ids = np.cumsum(~follows)
    return np.where(segment_ids[indices] == segment_ids, indices, -1)


def build_independent_pair_mask(n_channels: int, contacts: IntArray | None) -> BoolArray:
    """Build the mask of the channel pairs that share no contact.

    `contacts` has the two contacts of each bipolar channel. Without it, each channel is a contact.
    """
    if contacts is None:
        contacts = np.arange(n_channels)[:, None]
    is_independent: BoolArray = (contacts[:, None, :, None] != contacts[:, None]).all(axis=(2, 3))
    return is_independent


def compute_held_out_scores(
    scorer: Scorer,
    modularity_matrices: FloatArray,
    labels: IntArray,
    is_independent_pair: BoolArray,
    variances: FloatArray | None,
) -> FloatArray:
    """Compute each window's standard Q_s for another window's `labels`, and its chance level.

    The chance level is the mean over shuffles, in which all independent pairs of usable channels
    share a community equally often. Any other pair correlates because of the reference, so its
    contribution counts as chance. So do the correlations that an average reference induces, if
    the `variances` of such channels are given. Return an array of shape (2, windows).
    """
    n_channels = labels.shape[1]
    is_usable = (labels >= 0) & scorer.strengths.any(axis=1)
    # Each unusable channel becomes a community of its own. int16 makes the n^2 operations faster.
    labels = np.where(is_usable, labels, -1 - np.arange(n_channels)).astype(np.int16)
    same_community = labels[:, :, None] == labels[:, None]
    held_out = _sum_masked(modularity_matrices, same_community)

    if variances is not None:
        corrected_weights = scorer.weights - _fit_reference_correlations(scorer.weights, variances)
        modularity_matrices = Scorer(
            corrected_weights, resolution=scorer.resolution
        ).compute_modularity_matrix()
    is_shuffled = is_independent_pair & is_usable[:, :, None] & is_usable[:, None]
    is_internal = same_community & is_shuffled
    internal_sum = _sum_masked(modularity_matrices, is_internal)
    shuffled_sum = _sum_masked(modularity_matrices, is_shuffled)
    with np.errstate(all="ignore"):  # a window without usable pairs gives NaN
        internal_fraction = _count_pairs(is_internal) / _count_pairs(is_shuffled)
        chance = held_out - internal_sum + internal_fraction * shuffled_sum
        scores = np.array([held_out, chance]) / (2 * scorer.total_weights.sum(axis=1))
    return np.where(np.isnan(internal_fraction), np.nan, scores)


def _sum_masked(matrices: FloatArray, masks: BoolArray) -> FloatArray:
    """Sum each matrix where its mask is true."""
    sums: FloatArray = np.einsum("wij,wij->w", matrices, masks)
    return sums


def _count_pairs(masks: BoolArray) -> IntArray:
    """Count the true entries of each mask. Summing the rows in int16 is faster than in int64."""
    counts: IntArray = masks.sum(axis=2, dtype=np.int16).sum(axis=1)
    return counts


def _fit_reference_correlations(weights: FloatArray, variances: FloatArray) -> FloatArray:
    """Return the part of the correlations `weights` that a common reference explains.

    Subtracting one signal from independent channels gives them the covariances a_i + a_j. The
    least-squares terms a follow from the row sums. Channels with a variance of 0 are excluded.
    """
    stds = np.sqrt(variances)
    n_channels = np.count_nonzero(stds, axis=1, keepdims=True)
    row_sums = stds * np.vecdot(weights, stds[:, None])
    term_sum = row_sums.sum(axis=1, keepdims=True) / (2 * (n_channels - 1).clip(1))
    terms = (row_sums - term_sum) / (n_channels - 2).clip(1)
    inverse_stds = invert_nonzero(stds)
    correlations: FloatArray = terms[:, :, None] + terms[:, None]
    correlations *= inverse_stds[:, :, None]
    correlations *= inverse_stds[:, None]
    get_diagonal_view(correlations)[:] = 0
    return correlations
