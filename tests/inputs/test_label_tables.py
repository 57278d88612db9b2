"""Label lists, lookup tables and tables of coordinates."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from heatwire import as_graph, as_graphs, read_graph
from heatwire.errors import InputError
from heatwire.graph import get_exclusion_notes
from inputs.samples import (
    NAMES,
    format_cells,
    join_rows,
    make_edge_rows,
    make_weights,
    write_matrix,
    write_rows,
    write_text,
)

WEIGHTS = make_weights()
COORDINATES = np.arange(18.0).reshape(6, 3) - 4.5
ROWS = [
    [str(index + 1), name, *format_cells(COORDINATES)[index]] for index, name in enumerate(NAMES)
]
NAME_TABLES = {
    "one per line": "\n".join(NAMES),
    "under a heading": "\n".join(["Region", *NAMES]),
    "one row": ",".join(NAMES),
    "BIDS": join_rows([["index", "name"], *(row[:2] for row in ROWS[::-1])], "\t"),
    "FreeSurfer": "#No. Name R G B A\n0 Unknown 0 0 0 0\n"
    + join_rows(([*row[:2], "25", "100", "40", "0"] for row in ROWS), "  "),
    "custom headings": join_rows(
        [["ROI", "Side", "Structure"], *([node_id, "L", name] for node_id, name, *_ in ROWS)]
    ),
}
COORDINATE_TABLES = {
    "Schaefer": join_rows([["ROI Label", "ROI Name", "R", "A", "S"], *ROWS]),
    "decimal commas": join_rows([["id", "label", "x", "y", "z"], *ROWS], ";").replace(".", ","),
    "BrainNet": join_rows(([*row[2:], "1", "1", row[1]] for row in ROWS), "\t"),
}
LABEL_TABLES = NAME_TABLES | COORDINATE_TABLES
GRAPH_TEXTS = {
    "matrix": join_rows(format_cells(WEIGHTS)),
    "edges from 0": join_rows(make_edge_rows(WEIGHTS)),
    "edges from 1": join_rows(make_edge_rows(WEIGHTS, list("123456"))),
    "named edges": join_rows(make_edge_rows(WEIGHTS, NAMES)[::-1]),
}


@pytest.mark.parametrize("table_name", LABEL_TABLES)
@pytest.mark.parametrize("layout", GRAPH_TEXTS)
def test_labels_file_names_nodes_of_every_graph_layout(tmp_path, table_name, layout):
    label_path = write_text(tmp_path / "atlas.txt", LABEL_TABLES[table_name])
    graph_path = write_text(tmp_path / "a.csv", GRAPH_TEXTS[layout])
    actual = read_graph(graph_path, labels=label_path)
    assert actual.labels == NAMES
    assert_array_equal(actual.weights, WEIGHTS)
    assert_array_equal(actual.coordinates, COORDINATES if table_name in COORDINATE_TABLES else None)


@pytest.mark.parametrize(
    "rows",
    [[row[1:] for row in ROWS[::-1]], [row[2:] for row in ROWS]],
    ids=["named and reversed", "unnamed"],
)
def test_coordinates_file_matches_by_name_before_position(tmp_path, rows):
    graph_path = write_matrix(tmp_path / "a.csv", WEIGHTS, NAMES)
    actual = read_graph(graph_path, coordinates=write_rows(tmp_path / "xyz.csv", rows))
    assert_array_equal(actual.coordinates, COORDINATES)


def test_read_graph_keeps_own_labels_if_given_in_other_order(tmp_path):
    path = write_matrix(tmp_path / "a.csv", WEIGHTS, NAMES)
    assert read_graph(path, labels=NAMES[::-1]).labels == NAMES


def test_labels_file_matches_ids_with_gaps(tmp_path):
    path = write_text(tmp_path / "a.edgelist", "1 2 5\n2 5 7\n")
    graph = read_graph(path, labels=write_text(tmp_path / "atlas.tsv", NAME_TABLES["BIDS"]))
    assert graph.weights[NAMES.index("Insula"), NAMES.index("Putamen")] == 7
    with pytest.raises(InputError, match="from 0 or from 1"):
        read_graph(path, labels=NAMES)


@pytest.mark.parametrize("layout", GRAPH_TEXTS)
def test_read_graph_rejects_too_few_labels(tmp_path, layout):
    path = write_text(tmp_path / "a.csv", GRAPH_TEXTS[layout])
    with pytest.raises(InputError, match=r"6 nodes|lacks"):
        read_graph(path, labels=NAMES[:4])


@pytest.fixture
def apply_labels(tmp_path):
    """Return a function that labels a matrix from text in which " / " separates the lines."""

    def write_and_apply(text, node_count=3, **options):
        path = write_text(tmp_path / "atlas.txt", text.replace(" / ", "\n") + "\n")
        return as_graph(make_weights(node_count), labels=path, **options)

    return write_and_apply


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 A_L 2001 / 2 B_L 2002 / 3 C_L 2101", "A_L; B_L; C_L"),
        ("1 Area 4 / 2 Area 6 / 3 Area 8", "Area 4; Area 6; Area 8"),
        ("1 Vis 1 9 9 9 0 / 2 Vis 2 9 9 9 0 / 3 Mot 1 9 9 9 0", "Vis 1; Vis 2; Mot 1"),
        ("1 Left Insula / 2 Top Cuneus / 3 Mid Pons", "Left Insula; Top Cuneus; Mid Pons"),
        ("1 A la 9 9 9 0 / 2 B lb 9 9 9 0 / 2 B old 9 9 9 0 / 3 C lc 9 9 9 0", "la; lb; lc"),
        ("A (0,5,-3) / B (1,5,-3) / C", "A (0,5,-3); B (1,5,-3); C"),
        ("1,A (0,5) / 2,B (1,5) / 3,C (2,5)", "A (0,5); B (1,5); C (2,5)"),
        ("Insula,Default / Cuneus,Visual / Pons,Limbic", "Insula; Cuneus; Pons"),
        ("1,1 / 2,2 / 3,3a", "1; 2; 3a"),
        ("name network / A Default / B Visual / C Default", "A; B; C"),
        ("Gebiet,Volumen / A,9.5 / B,3.5 / C,4.5", "A; B; C"),
        ("Region A / Region B / Region C", "Region A; Region B; Region C"),
        (",0 / 0,A / 1,B / 2,C", "A; B; C"),
        ("ParcelID,Centroid,Community / 1,-0.2 5.4 3.5,a / 2,1.2 5.4 3.5,a / 3,2 5 3,b", "1; 2; 3"),
        ("index,name,color / 1,A,#f00 / 2,A,#0f0 / 3,B,#00f", "A#1; A#2; B"),
        (
            '0 0 0 0 0 0 0 "Clear Label" / 30 9 0 0 1 1 1 "C c" / 7 0 9 0 1 1 1 "A" / '
            '9 0 0 9 1 1 1 "B"',
            "A; B; C c",
        ),
    ],
)
def test_labels_file_parses_formats_of_atlas_tools(apply_labels, text, expected):
    graph = apply_labels(text)
    assert "; ".join(graph.labels) == expected
    assert graph.coordinates is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Left Insula -2.5 1 2 Default / Pons 3.5 4 5 Stem", ("Left Insula", "Pons")),
        ("1 A -2.5 1 2 0.5 / 2 A 3.5 4 5 0.5", ("A#1", "A#2")),
    ],
)
def test_labels_file_separates_multiword_name_from_coordinates(apply_labels, text, expected):
    graph = apply_labels(text, 2)
    assert graph.labels == expected
    assert graph.coordinates.tolist() == [[-2.5, 1, 2], [3.5, 4, 5]]


def test_labels_file_accepts_numbers_in_name_column(apply_labels):
    graph = apply_labels("name\tx\ty\tz\ttype / 1\t1\t2\t3\tgrid / 2\t4\t5\t6\tstrip", 2)
    assert graph.labels == ("1", "2")
    assert graph.coordinates.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("node_count", "expected", "first_region"), [(4, "ABDE", 0), (5, "AB3DE", 0), (6, "AB3DE", 1)]
)
def test_labels_file_maps_matrix_rows_to_ids_without_background(
    apply_labels, node_count, expected, first_region
):
    graph = apply_labels("0 Unknown / 1 A / 2 B / 5 E / 4 D", node_count)
    assert graph.labels == tuple(expected)
    assert_array_equal(graph.weights, make_weights(node_count)[first_region:, first_region:])
    expected_notes = ["left out: the background, id 0 (Unknown)"] if first_region else []
    assert get_exclusion_notes([graph]) == expected_notes


def test_labels_file_removes_background_from_edge_list(tmp_path):
    atlas = write_text(tmp_path / "dseg.tsv", "index\tlabel\n0\tbackground\n1\tA\n2\tB\n")
    graph = read_graph(write_text(tmp_path / "a.edgelist", "0 1 9\n0 2 9\n1 2 4\n"), labels=atlas)
    assert graph.labels == ("A", "B")
    assert graph.weights.tolist() == [[0, 4], [4, 0]]


def test_labels_file_rejects_ambiguous_color_or_coordinates(apply_labels, tmp_path):
    text = "1 A 10 20 30 / 2 B 11 21 31 / 3 C 12 22 32"
    with pytest.raises(InputError, match=r"`coordinates=`.*`label_column=2`"):
        apply_labels(text)
    assert apply_labels(text, label_column=2).coordinates is None
    actual = apply_labels(text, coordinates=tmp_path / "atlas.txt")
    assert actual.coordinates[2].tolist() == [12, 22, 32]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,label / 1001,A / 10,B / 11,C", "not in order"),
        ('<?xml version="1.0"?> / <atlas> / </atlas>', "XML"),
        ("name,x,y,z / A,(1),2,3 / B,(2),2,3 / C,(3),2,3", "Line 2"),
        ("name,lobe,x,y,z / A,1,2,3 / B,4,5,6 / C,7,8,9", "column 5, but the rows have only 4"),
    ],
)
def test_labels_file_rejects_ambiguous_or_malformed_tables(apply_labels, text, cause):
    with pytest.raises(InputError, match=cause):
        apply_labels(text)


ATTRIBUTE_TABLE = "id,name,short,Network / 3,Pons,P,stem / 1,Insula,I,salience / 2,Cuneus,C,visual"


def test_label_column_selects_column_by_name(apply_labels):
    assert apply_labels(ATTRIBUTE_TABLE, label_column="short").labels == tuple("ICP")
    with pytest.raises(InputError, match=r"`label_column=` one of id, name"):
        apply_labels(ATTRIBUTE_TABLE, label_column="long")


def test_labels_file_attributes_survive_dropping_and_alignment(apply_labels):
    with_missing_node = as_graph([[0, np.nan, 1], [np.nan] * 3, [1, np.nan, 0]], missing="drop")
    actual, _ = as_graphs([apply_labels(ATTRIBUTE_TABLE), with_missing_node])
    assert actual.attribute("network") == ("salience", "stem")
    with pytest.raises(InputError, match="only id, name, short, Network"):
        actual.attribute("lobe")


def test_labels_file_matches_existing_labels_in_any_column(tmp_path):
    path = write_text(tmp_path / "atlas.txt", ATTRIBUTE_TABLE.replace(" / ", "\n") + "\n")
    with_short_names = as_graph(make_weights(3), labels=list("PIC"))
    assert as_graph(with_short_names, labels=path).labels == ("Pons", "Insula", "Cuneus")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Cingulate, front\nCingulate, back\n", ("Cingulate, front", "Cingulate, back")),
        ("2 Cingulate, front\n1 Insula, left\n", ("Insula, left", "Cingulate, front")),
        ("1,[1.5 2.5 3.5]\n2,[4.5 5.5 6.5]\n", ("1", "2")),
        ("0 Unlabeled\n1 A\n2 B\n", ("A", "B")),
    ],
)
def test_labels_file_excludes_coordinates_and_background_from_names(tmp_path, text, expected):
    path = write_text(tmp_path / "names.txt", text)
    assert as_graph(make_weights(2), labels=path).labels == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 Pons 10\n2 Spare\n3 Insula 30\n", ["Pons", "Spare", "Insula"]),
        ("1 Spare L\n2 Left pons 7\n3 Insula 9\n", ["Spare L", "Left pons", "Insula"]),
        ("1 Pons 9 0 0 255\n2 Insula 0 9 0 255\n3 Spare\n", ["Pons", "Insula", "Spare"]),
        ("1 Area 4\n2 Area 6\n3 Insula\n", ["Area 4", "Area 6", "Insula"]),
        ("1 Area 4\n2 Pons\n3 Insula\n", ["Area 4", "Pons", "Insula"]),
        ("4 (L) Motor\n4 (R) Motor\n6 Premotor\n", ["4 (L) Motor", "4 (R) Motor", "6 Premotor"]),
        ("4 L\n4 R\n6 L\n6 R\n", ["4 L", "4 R", "6 L", "6 R"]),
        ("4 L 1.5 2 3\n4 R -1.5 2 3\n6 L 7.5 2 3\n6 R -7.5 2 3\n", ["4 L", "4 R", "6 L", "6 R"]),
        ("1 Pons\n2 Thalamus\n2 Thalamus-Proper\n3 Insula\n", ["Pons", "Thalamus", "Insula"]),
    ],
)
def test_as_graph_separates_names_from_ids_and_codes(tmp_path, text, expected):
    path = write_text(tmp_path / "labels.txt", text)
    assert list(as_graph(make_weights(len(expected)), labels=path).labels) == expected


def test_as_graph_normalizes_white_space_in_label_table(tmp_path):
    text = "name,network\na,Default Mode\nb,Default  Mode\nc, Default\u00a0Mode\n"
    graph = as_graph(make_weights(3), labels=write_text(tmp_path / "labels.csv", text))
    assert graph.attribute("network") == ("Default Mode",) * 3
