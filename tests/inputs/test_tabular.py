"""The columns and the numeric block of a text table."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heatwire._tabular.columns import read_columns
from heatwire._tabular.numeric_block import extract_numeric_block
from heatwire._tabular.parser import read_table
from inputs.samples import (
    write_rows,
    write_text,
)


def test_read_columns_skips_title_and_pads_short_rows(tmp_path):
    path = write_text(tmp_path / "a.csv", 'Our mice\n\nid;group;note\n007;"a;b"\n8;c;late\n')
    assert read_columns(path) == {"id": ["007", "8"], "group": ["a;b", "c"], "note": ["", "late"]}


def test_extract_numeric_block_finds_header_and_missing_values(tmp_path):
    path = write_text(tmp_path / "a.csv", "G1,G2\n1,2\n3,NA\n5,6\n")
    table = extract_numeric_block(read_table(path))
    assert table.header == ["G1", "G2"]
    assert table.row_labels is None
    assert_array_equal(table.values, [[1, 2], [3, np.nan], [5, 6]])


@pytest.mark.parametrize(("name", "delimiter"), [("p.tsv", "\t"), ("p.txt", "\t"), ("p.csv", ",")])
def test_read_columns_keeps_other_delimiters_within_cells(tmp_path, name, delimiter):
    rows = [["participant_id", "drugs"], *([f"s{index}", "LEV;LTG"] for index in range(5))]
    actual = read_columns(write_rows(tmp_path / name, rows, delimiter))
    assert actual["drugs"] == ["LEV;LTG"] * 5
