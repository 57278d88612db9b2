"""Matrices and edge lists in text files, in every layout and dialect."""

import itertools
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heatwire import read_graph
from heatwire._utils.notes import NoteKind
from heatwire.errors import InputError
from inputs.samples import (
    NAMES,
    add_labels,
    format_cells,
    join_rows,
    make_edge_rows,
    make_weights,
    write_rows,
    write_text,
)

MAX_AMBIGUOUS_NODES = 4  # a table this small may fit several layouts


def make_names(node_count):
    return [f"Área_{index}" for index in range(node_count)]


def make_ids(node_count, first_id):
    return [str(first_id + index) for index in range(node_count)]


def clear_cells(matrix, is_blank):
    """Format `matrix`, with empty cells where `is_blank(row, column)` holds."""
    return [
        ["" if is_blank(row, column) else cell for column, cell in enumerate(row_cells)]
        for row, row_cells in enumerate(format_cells(matrix))
    ]


def add_names(rows, corner=""):
    return add_labels(rows, make_names(len(rows)), corner)


def add_ids(rows, first_id, corner=""):
    return add_labels(rows, make_ids(len(rows), first_id), corner)


def list_both_directions(matrix):
    rows = []
    for source, target, weight in make_edge_rows(matrix):
        rows += [[source, target, weight], [target, source, weight]]
    return rows


# Each converts a matrix to rows of cells.
LAYOUTS = {
    "plain": format_cells,
    "upper triangle": lambda matrix: format_cells(np.triu(matrix) + np.diag(matrix[0] + 1)),
    "names on both sides": lambda matrix: add_names(format_cells(matrix), "Node"),
    "names, empty corner": lambda matrix: add_names(format_cells(matrix)),
    "names, no corner": lambda matrix: [
        make_names(len(matrix)),
        *add_names(format_cells(matrix))[1:],
    ],
    "names on top": lambda matrix: [make_names(len(matrix)), *format_cells(matrix)],
    "names on the left": lambda matrix: add_names(format_cells(matrix))[1:],
    "numbers from 0": lambda matrix: add_ids(format_cells(matrix), 0),
    "numbers from 1": lambda matrix: add_ids(format_cells(matrix), 1, "ROI"),
    "codes": lambda matrix: add_ids(format_cells(matrix), 1001),
    "numbers on top": lambda matrix: [make_ids(len(matrix), 0), *format_cells(matrix)],
    "numbers on the left": lambda matrix: add_ids(format_cells(matrix), 1)[1:],
    "index and names": lambda matrix: [
        ["", *make_names(len(matrix))],
        *add_ids(format_cells(matrix), 0)[1:],
    ],
    "edges": make_edge_rows,
    "edges from 1": lambda matrix: [
        ["Source", "Target", "Weight"],
        *make_edge_rows(matrix, make_ids(len(matrix), 1)),
    ],
    "edges under i j w": lambda matrix: [["i", "j", "w"], *make_edge_rows(matrix)],
    "edges both ways": list_both_directions,
    "named edges": lambda matrix: make_edge_rows(matrix, make_names(len(matrix))),
}
LAYOUTS_WITH_BLANKS = {
    "blank diagonal": lambda matrix: clear_cells(matrix, operator.eq),
    "blank above": lambda matrix: clear_cells(matrix, operator.lt),
    "blank on and above": lambda matrix: clear_cells(matrix, operator.le),
    "blank on and below": lambda matrix: clear_cells(matrix, operator.ge),
    "names, blank on and above": lambda matrix: add_names(clear_cells(matrix, operator.le)),
    "names, blank on and below": lambda matrix: add_names(clear_cells(matrix, operator.ge)),
}
ALL_LAYOUTS = LAYOUTS | LAYOUTS_WITH_BLANKS
# Each converts rows of cells to text.
DIALECTS = {
    "commas": join_rows,
    "tabs": lambda rows: join_rows(rows, "\t"),
    "spaces": lambda rows: join_rows(rows, "  ", " \n"),
    "padded": lambda rows: join_rows(rows, ", "),
    "Windows": lambda rows: "\ufeff" + join_rows(rows, ",", "\r\n"),
    "old Mac": lambda rows: join_rows(rows, ",", "\r"),
    "no last newline": lambda rows: join_rows(rows)[:-1],
    "semicolons": lambda rows: join_rows(rows, ";").replace(".", ","),
    "quoted": lambda rows: join_rows(
        [f'"{cell}"'.replace(".", ",") for cell in row] for row in rows
    ),
    "trailing tab": lambda rows: join_rows(rows, "\t", "\t\n"),
    "blank lines": lambda rows: "\n" + join_rows(rows, ",", "\n\n"),
    "title": lambda rows: "Connectome of subject 7\n\n" + join_rows(rows),
    "footer": lambda rows: join_rows(rows) + "\nExported by the lab in 2024\n",
    "comment": lambda rows: "# made by x, y, z\n" + join_rows(rows),
}


def sort_weights_by_name(graph):
    if not graph.labels or not graph.labels[0].startswith("Área"):
        return graph.weights
    order = np.argsort([int(label.partition("_")[2]) for label in graph.labels])
    return graph.weights[np.ix_(order, order)]


@pytest.mark.parametrize("layout", ALL_LAYOUTS)
def test_read_graph_round_trips_every_layout_and_dialect(tmp_path, layout):
    weight_kinds = itertools.cycle(["floats", "counts", "small counts", "signed"])
    cases = itertools.product(DIALECTS, (2, 3, 4, 5, 7, 12, 40))
    for seed, (dialect, node_count) in enumerate(cases):
        if layout in LAYOUTS_WITH_BLANKS and dialect == "spaces":
            continue
        expected = make_weights(node_count, seed, next(weight_kinds))
        text = DIALECTS[dialect](ALL_LAYOUTS[layout](expected))
        try:
            graph = read_graph(write_text(tmp_path / "a.csv", text))
        except InputError as error:
            # An ambiguous table may be rejected, but never misread.
            if node_count > MAX_AMBIGUOUS_NODES:
                pytest.fail(f"{dialect}: {error}\n{text}")
        else:
            assert_array_equal(sort_weights_by_name(graph), expected, f"{dialect}\n{text}")


@pytest.fixture
def read_inline_graph(tmp_path):
    """Return a function that reads a graph from text in which " / " separates the lines."""

    def write_and_read(text, name="a.csv", **options):
        path = write_text(tmp_path / name, text.replace(" / ", "\n") + "\n")
        return read_graph(path, **options)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "5,2,1 / 0,0,3 / 0,0,0",
        "0,2,1 / 2,0,3 / 1,3,0",
        "9,2,1 / 2,7,3 / 1,3,5",
        "nan,2,1 / 2,inf,3 / 1,3,5",
        "-,2,1 / 2,-,3 / 1,3,-",
        "0 / 2 0 / 1 3 0",
        "0,1,2 / 0,2,1 / 2,0,3 / 1,3,0",
        "0 1 2 / 0 0 2 1 / 1 2 0 3 / 2 1 3 0",
        "0\t2 1 / 2 0\t\t3 / 1 3\t0",
        "0 2,0 1,0 / 2,0 0 3,0 / 1,0 3,0 0",
        "sep=; / 0;2;1 / 2;0;3 / 1;3;0",
        "Title,,, / ,,, / ,a,b,c / a,0,2,1 / ,,, / b,2,0,3 / c,1,3,0 / ,,,",
        ",a,b,c,Total / a,0,2,1,3 / b,2,0,3,5 / c,1,3,0,4 / Total,3,5,4,12",
        ",c,a,b / a,1,0,2 / b,3,2,0 / c,0,1,3",
        '"L.a" "X2b" "c" / "L a" 0 2 1 / "2b" 2 0 3 / "c" 1 3 0',
        ",from,to,x / from,0,2,1 / to,2,0,3 / x,1,3,0",
        "source,target,weight / 0,1,2 / 0,2,1 / 1,2,3",
        "# source target weight / 0 1 2 / 0 2 1 / 1 2 3",
        ",weight,target,source,type / 0,2,1,0,u / 1,1,2,0,u / 2,3,2,1,u",
        "1.0e+00 2.0e+00 2.0e+00 / 1 3 1 / 2 3 3 / 3 3 9",
    ],
)
def test_read_graph_parses_small_tables(read_inline_graph, text):
    assert_array_equal(read_inline_graph(text).weights, [[0, 2, 1], [2, 0, 3], [1, 3, 0]])


@pytest.mark.parametrize("node", [0, 2, 5])
@pytest.mark.parametrize("layout", ["plain", "names on top", "names, empty corner", "codes"])
def test_read_graph_keeps_indices_around_blank_node(read_inline_graph, layout, node):
    rows = clear_cells(make_weights(), lambda row, column: node in (row, column))
    rows_by_layout = {
        "plain": rows,
        "names on top": [make_names(6), *rows],
        "names, empty corner": add_names(rows),
        "codes": add_ids(rows, 1001),
    }
    text = join_rows(rows_by_layout[layout])
    graph = read_inline_graph(text, missing="drop")
    assert [position for position, _ in graph.dropped] == [node]
    expected = np.delete(np.delete(make_weights(), node, axis=0), node, axis=1)
    assert_array_equal(graph.weights, expected)


def test_read_graph_rejects_ambiguous_three_edges(read_inline_graph):
    text = "0 1 5 / 1 2 3 / 0 2 1"
    with pytest.raises(InputError, match=r'`layout="matrix"`.*`layout="edges"`'):
        read_inline_graph(text, symmetrize="mean")
    assert read_inline_graph(text, layout="edges").weights[0, 1] == 5
    assert read_inline_graph(text, "a.edgelist").weights[0, 1] == 5
    assert read_inline_graph(text, layout="matrix", symmetrize="mean").weights[0, 2] == 2.5


def test_read_graph_requires_layout_for_numeric_corner(read_inline_graph):
    text = join_rows(add_labels(format_cells(make_weights()), make_ids(6, 1), "0"))
    with pytest.raises(InputError, match='`layout="labelled"`'):
        read_inline_graph(text)
    assert_array_equal(read_inline_graph(text, layout="labelled").weights, make_weights())
    assert len(read_inline_graph(text, layout="matrix").weights) == 7


@pytest.mark.parametrize(
    ("cell", "decimal", "expected"),
    [("1,234", ",", 1.234), ("1,234", ".", 1234), ("1.234", ",", 1234), ("1.234", ".", 1.234)],
)
def test_read_graph_rejects_ambiguous_thousands_separator(
    read_inline_graph, cell, decimal, expected
):
    text = f"0;{cell} / {cell};0"
    with pytest.raises(InputError, match=f"'{cell}' on line 1.*`decimal="):
        read_inline_graph(text)
    assert read_inline_graph(text, decimal=decimal).weights[0, 1] == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234.567", 1234567),
        ("1\u00a0234,5", 1234.5),
        ("0,125", 0.125),
        ("1,250E-03", 0.00125),
        ("\u22120,5", -0.5),
        ("TRUE", 1),
    ],
)
def test_read_graph_parses_spreadsheet_number_formats(read_inline_graph, cell, expected):
    assert read_inline_graph(f"0;{cell} / {cell};0").weights[0, 1] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("\x1c\t", "empty"),
        ("0,1,2,3 / 1,0,4,5 / 2,4,0,6", "cut short"),
        ("0,1,2 / 1,0,3", "cut short"),
        ("0,1,2 / 1,0 / 2,3,0", "Line 2 has 2 values"),
        ("0,1,2 / 1,0,3x / 2,3,0", "Line 2 has '3x'"),
        ("0;1,5;2 / 1.5;0;3 / 2;3;0", "decimal mark"),
        ("2 / 1 3 / 4 5 6", "diagonal"),
        ("0,,2 / ,, / 2,,0", 'missing="drop"'),
        ("source,target,w / a,b,1 / a,b,2", "more than once"),
        ("source,target,w / a,b,1 / b,a,2", "symmetrize"),
        ("source,target,w / a,b,1 / b,,2", "Line 3 lacks a node"),
        ("source,target,w / a,b,1 / b,c, / a,c,1", "blank"),
        ("0 1 2 / 0 2 2 / 1 2 2 / 1 3x 2 / 2 3 2", "Line 4"),
        ("source,target / 0.5,1 / 0.25,2 / 0.75,3", "Line 2 has '0.5'"),
        ("Insula,Pons,1 / Cuneus,PONS,2", "spelt two ways"),
        ("about 0,1.5,2 / 1.5,0,3 / 2,3,0", "Line 1 has 'about 0'"),
        (",a,b / a,0,1 / c,1,0", "labels differ"),
    ],
)
def test_read_graph_error_names_cause(read_inline_graph, text, cause):
    with pytest.raises(InputError, match=cause):
        read_inline_graph(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_read_graph_rejects_other_encodings(tmp_path, encoding):
    path = tmp_path / "a.csv"
    path.write_text(join_rows(add_labels(format_cells(make_weights()), NAMES)), encoding)
    with pytest.raises(InputError, match="UTF-8"):
        read_graph(path)


@pytest.mark.parametrize("dialect", ["Windows", "old Mac", "no last newline", "quoted", "comment"])
def test_read_graph_accepts_blocks_split_within_lines_and_characters(
    tmp_path, monkeypatch, dialect
):
    monkeypatch.setattr("heatwire._tabular.streams.BLOCK_BYTES", 0)
    monkeypatch.setattr("heatwire._tabular.streams.MEMORY_CHECK_MIN_BYTES", 1)
    text = DIALECTS[dialect](add_labels(format_cells(make_weights()), NAMES))
    graph = read_graph(write_text(tmp_path / "a.csv", text))
    assert graph.labels == NAMES
    assert_array_equal(graph.weights, make_weights())


@pytest.mark.parametrize(
    "header",
    [["level_0", "level_1", "0"], ["", "Var1", "Var2", "value"], ["ROI A", "ROI B", "100206"]],
)
def test_read_graph_parses_melted_tables(tmp_path, header):
    expected = make_weights()
    rows = [header]
    for index, (source, target) in enumerate(np.ndindex(expected.shape)):
        row = [str(index), NAMES[source], NAMES[target], str(expected[source, target])]
        rows.append(row[-len(header) :])  # only a header of four cells has the index column
    actual = read_graph(write_rows(tmp_path / "long.csv", rows))
    assert actual.labels == NAMES
    assert_array_equal(actual.weights, expected)


@pytest.mark.parametrize(
    "text", ["start,end\na,b\nb,c\nc,a\n", "one,other,0\na,b,2\nb,c,3\nc,a,4\n"]
)
def test_read_graph_rejects_unknown_edge_header(tmp_path, text):
    path = write_text(tmp_path / "edges.csv", text)
    with pytest.raises(InputError, match=r"Line 1 .* may be a header"):
        read_graph(path)
    assert len(read_graph(path, layout="edges").labels) == 5


@pytest.mark.parametrize("delimiter", [",", "\t", ", ", " "])
@pytest.mark.parametrize("node_count", [2, 3, 4, 15, 16])
def test_read_graph_takes_labels_from_savetxt_header(tmp_path, delimiter, node_count):
    path = tmp_path / "saved.txt"
    header = delimiter.join(make_names(node_count))
    np.savetxt(path, make_weights(node_count), delimiter=delimiter, header=header, encoding="utf-8")
    graph = read_graph(path)
    assert graph.labels == tuple(make_names(node_count))
    assert_array_equal(graph.weights, make_weights(node_count))


@pytest.mark.parametrize("comment", ["a test matrix", "left left right right", "args: a,b,c,d"])
def test_read_graph_ignores_comments_that_are_not_headers(tmp_path, comment):
    np.savetxt(tmp_path / "saved.txt", make_weights(4), header=comment)
    assert read_graph(tmp_path / "saved.txt").labels is None


@pytest.mark.parametrize("first_id", [0, 1, 11])
@pytest.mark.parametrize("node_count", [3, 4])
def test_read_graph_requires_layout_for_small_numbered_counts(tmp_path, node_count, first_id):
    expected = make_weights(node_count, kind="counts")
    cells = expected.astype(str).tolist()
    path = write_rows(tmp_path / "small.csv", add_ids(cells, first_id, corner="0"))
    with pytest.raises(InputError, match="layout="):
        read_graph(path)
    assert_array_equal(read_graph(path, layout="labelled").weights, expected)


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("a.adjlist", "networkx"),
        ("a.xls", "xlsx"),
        ("a.nii.gz", "image"),
        ("a.edf", "communities"),
        ("a.netcc", "not read"),
        ("a.nwb", "not read"),
    ],
)
def test_read_graph_rejects_unsupported_suffixes(tmp_path, name, remedy):
    with pytest.raises(InputError, match=remedy):
        read_graph(write_text(tmp_path / name, "0 1 2\n1 2 3\n2 3 4\n3 4 0\n4 0 1\n"))


@pytest.mark.parametrize("header", ["subject,age,iq", "subject,pre,post", "x,y,z"])
def test_read_graph_rejects_integers_under_unknown_header(read_inline_graph, header):
    text = f"{header} / 1,34,100 / 2,45,79 / 3,22,110 / 4,50,99"
    with pytest.raises(InputError, match='`layout="edges"`'):
        read_inline_graph(text)
    assert len(read_inline_graph(text, layout="edges").labels) == 8


def test_read_graph_rejects_participants_table(read_inline_graph):
    with pytest.raises(InputError, match="table of words"):
        read_inline_graph("subject,sex,age / s1,M,34 / s2,F,45 / s3,M,22")


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight / #x,b,1 / b,c,1 / %y,c,1",
        'source,target,weight / "#x",b,1 / # b,x,1 / b,c,1 / "%y",c,1',
        "# a comment / #x b 1 / b c 1 / %y c 1",
        "#x b / b c / %y c / c #x",
    ],
)
def test_read_graph_accepts_names_with_comment_prefix(read_inline_graph, text):
    assert read_inline_graph(text).labels == ("#x", "b", "c", "%y")


def test_read_graph_notes_commented_rows(read_inline_graph):
    graph = read_inline_graph("0 1 1 / #1 2 2 / 1 3 4 / 2 3 8 / 0 3 16")
    assert graph.weights[1, 2] == 0
    assert graph.notes[0] == "left out: comments on the lines 2"
    assert graph.notes[0].kind is NoteKind.EXCLUSION


def test_read_graph_sums_repeated_edges_on_request(read_inline_graph):
    text = "pre,post,type,synapses / a,b,chemical,2 / a,b,electrical,1 / b,c,chemical,4"
    with pytest.raises(InputError, match=r'a to b.*`repeated="sum"`'):
        read_inline_graph(text)
    assert read_inline_graph(text, repeated="sum").weights[1].tolist() == [3, 0, 4]
    with_reverse_edge = text + " / b,a,chemical,5"
    actual = read_inline_graph(with_reverse_edge, repeated="sum", symmetrize="max")
    assert actual.weights[0, 1] == 5
