"""Test-retest identification: whether each scan is nearest to another scan of its subject."""

from dataclasses import dataclass

import numpy as np

from heatwire._results import Result
from heatwire._utils.arrays import factorize_labels, make_batch_slices
from heatwire._utils.columns import Columns
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire.cohort._distance_matrix import CACHE_STRIP_ENTRIES, DistancesLike, as_distances
from heatwire.cohort._variables import LabelsLike, get_labels_per_graph, group_by_size
from heatwire.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Identification(Result):
    """The result of `identify`, for each scan that has a retest.

    Attributes
    ----------
    names : tuple of str
        The name of each scan.
    subjects : tuple of str
        The subject of each scan.
    nearest : tuple of str
        The name of the nearest scan. A tie goes to the other subject.
    retest_distance : ndarray of shape (scans,)
        The distance to the nearest scan of the same subject.
    other_distance : ndarray of shape (scans,)
        The distance to the nearest scan of any other subject.
    discriminability : float
        How often a retest is nearer than another subject's scan; ties count half. Chance is 0.5.

    Examples
    --------
    >>> points = np.array([0, 1, 5, 9, 10, 20])
    >>> identify(abs(points[:, None] - points), list("aabbcc")).matched
    array([ True,  True, False, False, False,  True])
    """

    names: tuple[str, ...]
    subjects: tuple[str, ...]
    nearest: tuple[str, ...]
    retest_distance: FloatArray
    other_distance: FloatArray
    discriminability: float

    @property
    def matched(self) -> BoolArray:
        """Whether each scan is nearer to a retest than to every other subject."""
        return self.retest_distance < self.other_distance

    @property
    def accuracy(self) -> float:
        """The fraction of scans that are matched."""
        return float(self.matched.mean())

    def columns(self) -> Columns:
        """Return a table with one row for each scan."""
        return {
            "name": self.names,
            "subject": self.subjects,
            "nearest": self.nearest,
            "matched": self.matched,
            "retest_distance": self.retest_distance,
            "other_distance": self.other_distance,
        }

    def summary(self) -> str:
        """Return the number of matched scans and the discriminability."""
        return (
            f"{self.matched.sum():,} of {len(self.names):,} scans matched to their retest, "
            f"discriminability {self.discriminability:.3f}"
        )


def identify(distances: DistancesLike, subjects: LabelsLike) -> Identification:
    """Find the nearest neighbor of each scan, and test whether it is of the same subject.

    A subject with one scan is not scored, but its scan can be the nearest neighbor of another.
    Discriminability [1]_ is P(d(scan, its retest) < d(scan, another subject's scan)).

    Parameters
    ----------
    distances : array of shape (scans, scans)
        The distance matrix. It may also be a condensed vector, a pandas frame, or the result of
        `pairwise_gdd`.
    subjects : sequence of length scans, or mapping from their names
        The subject of each scan.

    Returns
    -------
    Identification
        The nearest neighbors, the accuracy and the discriminability.

    References
    ----------
    .. [1] Bridgeford et al. (2021). Eliminating accidental deviations to minimize generalization
       error and maximize replicability. PLoS Computational Biology 17, e1009279.

    Examples
    --------
    >>> points = np.array([0, 1, 5, 6])
    >>> identify(abs(points[:, None] - points), ["a", "a", "b", "b"])
    <Identification: 4 of 4 scans matched to their retest, discriminability 1.000>
    """
    matrix = as_distances(distances)
    labels = get_labels_per_graph(
        subjects, matrix.names, "`subjects=`", has_generated_names=matrix.has_generated_names
    )
    _, subject_codes = factorize_labels(labels)
    scans_per_subject = np.bincount(subject_codes)
    if not 1 < len(scans_per_subject) < len(labels):
        raise InputError(
            "Identification needs two or more subjects and a repeated scan, but the "
            f"{len(labels):,} scans have {len(scans_per_subject):,} distinct `subjects=`. "
            "Give the scans of a subject the same label."
        )

    nearest_retest, nearest_other, error_sum = _compare_retests(matrix.values, subject_codes)
    scored = np.flatnonzero(scans_per_subject[subject_codes] > 1)
    retest_distance = matrix.values[scored, nearest_retest[scored]]
    other_distance = matrix.values[scored, nearest_other[scored]]
    is_matched = retest_distance < other_distance
    nearest = np.where(is_matched, nearest_retest[scored], nearest_other[scored])
    retest_pair_count = int(scans_per_subject @ (scans_per_subject - 1))
    return Identification(
        names=tuple(matrix.names[index] for index in scored.tolist()),
        subjects=tuple(labels[index] for index in scored.tolist()),
        nearest=tuple(matrix.names[index] for index in nearest.tolist()),
        retest_distance=retest_distance,
        other_distance=other_distance,
        discriminability=1 - error_sum / retest_pair_count,
    )


def _compare_retests(
    distances: FloatArray, subject_codes: IntArray
) -> tuple[IntArray, IntArray, float]:
    """Return the index of each scan's nearest retest and nearest other scan, and the error sum.

    The error of an ordered pair (scan, retest) is the fraction of other subjects' scans that are
    nearer to the scan than the retest is. Both indices are 0 for a scan without a retest.
    """
    scan_count = len(distances)
    nearest_retest = np.zeros(scan_count, np.int64)
    nearest_other = np.zeros(scan_count, np.int64)
    error_sum = 0.0
    # Subjects with equally many scans form one array (subjects, scans), and are vectorized.
    for scans_by_subject in group_by_size(subject_codes):
        session_count = scans_by_subject.shape[1]
        if session_count == 1:
            continue
        scans = scans_by_subject.ravel()
        same_subject_scans = scans_by_subject.repeat(session_count, axis=0)
        is_retest = same_subject_scans != scans[:, None]
        retests = same_subject_scans[is_retest].reshape(-1, session_count - 1)
        retest_distances = distances[scans[:, None], retests]
        nearest_retest[scans] = retests[np.arange(len(scans)), retest_distances.argmin(axis=1)]

        for batch in make_batch_slices(len(scans), CACHE_STRIP_ENTRIES // scan_count):
            other_distances = distances[scans[batch]]  # a copy, in which the subject is masked
            batch_rows = np.arange(len(other_distances))[:, None]
            other_distances[batch_rows, same_subject_scans[batch]] = np.inf
            nearest_other[scans[batch]] = other_distances.argmin(axis=1)
            for retest_distance in retest_distances[batch].T[:, :, None]:
                # The mean of these two counts gives a tie half the weight.
                nearer_count = np.count_nonzero(other_distances < retest_distance)
                nearer_or_tied_count = np.count_nonzero(other_distances <= retest_distance)
                error_count = int(nearer_count + nearer_or_tied_count) / 2
                error_sum += error_count / (scan_count - session_count)
    return nearest_retest, nearest_other, error_sum
