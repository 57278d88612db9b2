"""Matching of ids and names."""

import pandas as pd
import pytest

from heatwire.errors import InputError
from heatwire.graph._matching import align_values, match_ids


def test_match_ids_ignores_zero_padding_but_prefers_exact_match():
    assert match_ids(["0050770", "sub-1", 7.0], ["7", "sub-001", 50770], "x") == [2, 1, 0]
    assert match_ids(["01", "1"], ["1", "01"], "x") == [1, 0]
    actual = match_ids(["01", "1", "1.05", "10"], ["1", "1.5"], "x", required=False)
    assert actual == [-1, 0, -1, -1]


@pytest.mark.parametrize(
    ("names", "ids", "message"),
    [
        (["a", "b"], ["a", "c"], "Nothing in the table matches b"),
        (["a"], ["a", "a"], "2 times"),
        (["1"], ["01", "001"], "2 times"),
        (["01", "001"], ["1"], "Both 01 and 001"),
    ],
)
def test_match_ids_rejects_missing_or_ambiguous_match(names, ids, message):
    with pytest.raises(InputError, match=message):
        match_ids(names, ids, "the table")


@pytest.mark.parametrize(
    "values", [[5, 6], pd.Series([5, 6]), {"b": 6, "a": 5}, pd.Series({"b": 6, "a": 5})]
)
def test_align_values_prefers_ids_to_position(values):
    assert align_values(values, ["a", "b"], "x") == [5, 6]


@pytest.mark.parametrize("values", [pd.Series({1: 6, 0: 5}), pd.Series({"b": 5, "a": 6})])
def test_align_values_matches_unnamed_items_by_index_or_position(values):
    assert align_values(values, ["0", "1"], "x", has_names=False) == [5, 6]


@pytest.mark.parametrize("values", [pd.Series({7: 5, 3: 6}), {"a": 5, "c": 6}, [5], "ab"])
def test_align_values_rejects_unmatched_values(values):
    with pytest.raises(InputError):
        align_values(values, ["a", "b"], "x")
