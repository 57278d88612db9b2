"""Test-retest identification."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from heatwire.cohort import identify
from heatwire.errors import InputError


@pytest.mark.parametrize("scan_count", [12, 400])
def test_identify_matches_reference_loop(scan_count):
    rng = np.random.default_rng(scan_count)
    subjects = rng.integers(scan_count // 2, size=scan_count)
    subject_centers = rng.integers(9, size=(scan_count, 3))
    points = subject_centers[subjects] + rng.integers(3, size=(scan_count, 3))
    distances = squareform(pdist(points, "cityblock"))  # integers, so there are ties
    original_distances = distances.copy()

    actual = identify(distances, subjects)

    expected_names = []
    expected_matched = []
    pair_scores = []
    for scan, row in enumerate(distances):
        is_same_subject = subjects == subjects[scan]
        retests = row[is_same_subject & (np.arange(scan_count) != scan)]
        others = row[~is_same_subject]
        if len(retests) == 0:
            continue
        expected_names.append(str(scan))
        expected_matched.append(retests.min() < others.min())
        for retest in retests:
            pair_scores.append(np.mean(others > retest) + np.mean(others == retest) / 2)
    assert list(actual.names) == expected_names
    assert list(actual.matched) == expected_matched
    assert actual.accuracy == pytest.approx(np.mean(expected_matched))
    assert actual.discriminability == pytest.approx(np.mean(pair_scores))
    for scan, nearest, is_matched in zip(
        map(int, actual.names), map(int, actual.nearest), expected_matched, strict=True
    ):
        assert distances[scan, nearest] == np.delete(distances[scan], scan).min()
        assert (subjects[scan] == subjects[nearest]) == is_matched
    assert np.array_equal(distances, original_distances)


def test_identify_matches_no_scan_if_all_distances_tie():
    actual = identify(np.zeros((4, 4)), ["a", "a", "b", "b"])
    assert actual.accuracy == 0
    assert actual.discriminability == 0.5
    assert actual.summary() == "0 of 4 scans matched to their retest, discriminability 0.500"


@pytest.mark.parametrize("subjects", [[1, 2, 3], [1, 1, 1]])
def test_identify_requires_two_subjects_and_retest(subjects):
    with pytest.raises(InputError, match="two or more subjects and a repeated scan"):
        identify(1 - np.eye(3), subjects)
