"""Properties of the text reader, on seeded random tables."""

import csv
import io
import math
import re
import struct

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heatwire import read_graph
from heatwire._tabular.cells import CellKind
from heatwire._tabular.parser import parse_delimited_text
from heatwire.errors import InputError
from inputs.samples import add_labels, format_cells, make_edge_rows, make_weights, write_text

SEED = 0
TABLE_COUNT = 1500
MAX_AMBIGUOUS_NODES = 4  # a table this small may fit several layouts
LABEL_FORMATS = [
    "Área_{}".format,
    "Left Insula {}".format,
    "Insula, part {}".format,
    "R{0} ({0},55,-3)".format,
    "a;b{}".format,
    'the "{}" area'.format,
    "#n{}".format,
    "%n{}".format,
    "{}a".format,
    lambda index: ["#x", "y", "%z", "w"][index % 4] + str(index),
    lambda index: str(index + 1),
    lambda index: str(1001 + 3 * index),
]
LAYOUTS = {
    "plain": lambda matrix, names: format_cells(matrix),
    "upper": lambda matrix, names: format_cells(np.triu(matrix)),
    "labeled": lambda matrix, names: add_labels(format_cells(matrix), names),
    "corner": lambda matrix, names: add_labels(format_cells(matrix), names, "Region"),
    "no corner": lambda matrix, names: [names, *add_labels(format_cells(matrix), names)[1:]],
    "top": lambda matrix, names: [names, *format_cells(matrix)],
    "left": lambda matrix, names: add_labels(format_cells(matrix), names)[1:],
    "edges": make_edge_rows,
    "header": lambda matrix, names: [
        ["source", "target", "weight"],
        *make_edge_rows(matrix, names),
    ],
}
CORRUPTIONS = [*'\t\n ,;|"#%.-e0{}()', "NA", "x", "inf", "\xa0", ""]


def choose_option(rng, options):
    return options[rng.integers(len(options))]


def make_random_table(rng):
    """Return a matrix, its labels if the table has them, and the table's text."""
    node_count = choose_option(rng, [2, 3, 4, 5, 6, 9, 16, 25])
    layout = choose_option(rng, list(LAYOUTS))
    seed = rng.integers(1 << 30)
    weight_kind = choose_option(rng, ["floats", "counts", "small counts", "signed"])
    matrix = make_weights(node_count, seed, weight_kind)
    format_label = choose_option(rng, LABEL_FORMATS)
    names = [format_label(index) for index in range(node_count)]
    rows = LAYOUTS[layout](matrix, names)
    text = format_in_random_dialect(rng, rows, quote_all="," in names[0] or ";" in names[0])
    if layout in ("plain", "upper"):
        return matrix, None, text
    if layout == "top":  # a leading # may equally start a comment there
        names = [name.lstrip("#%") for name in names]
    return matrix, names, text


def format_in_random_dialect(rng, rows, *, quote_all):
    delimiter = choose_option(rng, ",;\t |")
    if delimiter == ";" and choose_option(rng, [True, False]):
        rows = [[re.sub(r"^(-?\d+)\.", r"\1,", cell) for cell in row] for row in rows]
    quote_all = quote_all or choose_option(rng, [False, False, True])
    prefix = choose_option(rng, ["", "", "\ufeff", "# comment: x\n", "\n"])
    line_terminator = choose_option(rng, ["\n", "\r\n"])
    if delimiter == " " and not rows[0][0]:  # spaces cannot delimit an empty corner
        rows = [rows[0][1:], *rows[1:]]
    stream = io.StringIO(newline="")
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.writer(
        stream, delimiter=delimiter, quoting=quoting, lineterminator=line_terminator
    )
    writer.writerows(rows)
    return prefix + stream.getvalue()


def test_read_graph_round_trips_random_tables(tmp_path):
    rng = np.random.default_rng(SEED)
    rejected_count = 0
    for _ in range(TABLE_COUNT):
        expected, names, text = make_random_table(rng)
        try:
            graph = read_graph(write_text(tmp_path / "a.txt", text))
        except InputError as error:
            rejected_count += 1
            if len(expected) > MAX_AMBIGUOUS_NODES:
                pytest.fail(f"{error}\n{text}")
            continue
        assert sorted(graph.labels or ()) == sorted(names or ()), text
        order = [graph.labels.index(name) for name in names] if names else range(len(expected))
        assert_array_equal(graph.weights[np.ix_(order, order)], expected, text)
    assert rejected_count < TABLE_COUNT / 10


def test_read_graph_returns_valid_graph_or_input_error_for_corrupted_text(tmp_path):
    rng = np.random.default_rng(SEED)
    matrix_path = tmp_path / "w.npy"
    np.save(matrix_path, make_weights(4))
    for _ in range(TABLE_COUNT // 2):
        _, _, text = make_random_table(rng)
        text = text[: rng.integers(300)]
        for start in rng.integers(len(text) + 1, size=rng.integers(6)):
            replacement = rng.choice(CORRUPTIONS)
            stop = start + rng.integers(4)
            text = text[:start] + replacement + text[stop:]
        path = write_text(tmp_path / "a.txt", text)
        for source, labels in ((path, None), (matrix_path, path)):
            try:
                actual = read_graph(source, labels=labels).weights
            except InputError:
                continue
            assert np.isfinite(actual).all(), text
            assert_array_equal(actual, actual.T, text)


def parse_row(texts):
    """Return the values and the kinds of `texts`, parsed as the cells of one row."""
    line = "\t".join(["0", *texts])
    grid = parse_delimited_text([line.encode()], prefer_tabs=True).grid
    return grid.values[0, 1:], grid.kinds[0, 1:].tolist()


@pytest.mark.parametrize(
    "number_format", ["%r", "%.18e", "%.4f", "%.1f", "%.7f", "%.3g", "%.0f", "%.40f", "%+.9E"]
)
def test_parse_delimited_text_rounds_numbers_correctly(number_format):
    rng = np.random.default_rng(1)
    random_bit_patterns = struct.unpack("2000d", rng.bytes(16_000))
    typical_numbers = (rng.normal(size=2000) * 10.0 ** rng.integers(-9, 20, 2000)).tolist()
    numbers = [*random_bit_patterns, *typical_numbers, 5e-324, 2.0**53]
    texts = [number_format % number for number in numbers if not math.isnan(number)]
    # Each lies halfway between two floats.
    texts += ["9007199254740993", "0.500000000000000166533453693773481063544750213623046875"]
    actual, _ = parse_row(texts)
    expected = np.array([float(text) for text in texts])
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["", " "], CellKind.EMPTY),
        (["NaN", "n/a", "-", "#DIV/0!", "\xa0-"], CellKind.MISSING),
        (["1_2", "7e.007", "1.2.3", "1,23,4", "0x10", "1 2", ".", "+", "3a"], CellKind.TEXT),
        (["007", "1 234"], CellKind.NUMBER),
        (["1.5"], CellKind.DECIMAL_POINT),
        (["1,5", "1.234.567"], CellKind.DECIMAL_COMMA),
        (["1.234"], CellKind.POINT_OR_THOUSANDS),
        (["1,234"], CellKind.COMMA_OR_THOUSANDS),
    ],
)
def test_cell_kind_matches_codes_of_extension(texts, expected):
    _, kinds = parse_row([*texts, "0"])
    assert kinds[:-1] == [expected] * len(texts)
