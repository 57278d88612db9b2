"""The result protocol, the inputs of the rankings, and the citations of their reports."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import heatwire as hw
from heatwire._results import Result

BARBELL = hw.barbell(3, 1)
COHORT = {"one": BARBELL, "two": hw.barbell(3, 2), "scaled": 4 * BARBELL}
PATH = [[0, 1, 0], [1, 0, 2], [0, 2, 0]]
EMPTY = np.zeros((3, 3))


@pytest.mark.parametrize(
    ("compute_result", "expected"),
    [
        (lambda: hw.gdd([[0, 1], [1, 0]], [[0, 2], [2, 0]]), "distance 0.25 at time 0.346574"),
        (lambda: hw.gdd_by_node(PATH, [[0, 1, 0], [1, 0, 0], [0, 0, 0]]), "is 0.666667, for 2."),
        (lambda: hw.edp(PATH), "highest EDP is 1, for 0 — 1."),
        (lambda: hw.edp(EMPTY), "No EDP is above 0."),
        (lambda: hw.reweight_edges(PATH, [(0, 2), (1, 2)], 0), "distance is 1, for 1 — 2."),
        (lambda: hw.cohort_edp([PATH, EMPTY]), "is 1, for 0 — 1."),
        (lambda: hw.cohort_edp([EMPTY, EMPTY]), "2 graphs by 0 edges"),
        (lambda: hw.node_lesions(PATH), "highest distance is 1, for 1."),
        (lambda: hw.tract_lesions(PATH, {"cut": [(0, 1)]}), "highest distance is 1, for cut."),
        (lambda: hw.pairwise_edd(COHORT), "is 11.3137, for two and scaled."),
        (lambda: hw.rank_edges(BARBELL), "highest edp score is 1, for 0 — 3."),
        (lambda: hw.rank_edges(PATH), "for cutting off a few nodes: 0 — 1, 1 — 2."),
        (lambda: hw.rank_edges(BARBELL).nodes, "highest edp score is 0.5"),
        (lambda: hw.rank_edges([EMPTY, EMPTY]), "No edp score is above 0."),
        (lambda: hw.rank_lesions([BARBELL, BARBELL]), "highest distance score is 1, for"),
    ],
)
def test_result_summary_states_finding(compute_result, expected):
    result = compute_result()
    assert isinstance(result, Result)
    assert expected in result.summary()
    assert isinstance(result.notes, tuple)
    assert isinstance(result.to_frame(), pd.DataFrame)
    assert "<table" in result._repr_html_()
    assert pickle.loads(pickle.dumps(result)).summary() == result.summary()


def test_result_notebook_view_counts_omitted_rows():
    assert "the first 10 of 22 rows" in hw.edp(hw.barbell(5, 2))._repr_html_()
    assert "rows" not in hw.edp(PATH)._repr_html_()


def test_cohort_edp_columns_list_present_edges():
    actual = pd.DataFrame(hw.cohort_edp(COHORT).columns()).query("graph == 'two'")
    expected = hw.edp(COHORT["two"]).to_frame()
    names = ["source", "target", "weight", "distance", "edp", "adjusted"]
    assert_array_equal(actual[names], expected[names])


@pytest.mark.parametrize("rank", [hw.rank_edges, hw.rank_lesions])
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, pd.DataFrame, hw.as_graph])
def test_ranking_accepts_one_matrix(rank, convert):
    assert rank(convert(BARBELL)).to_frame().equals(rank([BARBELL]).to_frame())


def test_ranking_notes_name_rare_and_cut_edges():
    padded_path = np.pad(PATH, (0, 1))
    rare_note, cut_note = hw.rank_edges([padded_path, padded_path, 1 - np.eye(4)]).notes
    assert rare_note.startswith("No consensus for 4 edges")
    assert cut_note.startswith("Listed apart, after the ranking: 2 edges")


@pytest.mark.parametrize(
    ("rank", "command_line", "table_count"),
    [
        (hw.rank_edges, "edp -o edges.tsv --nodes nodes.tsv", 4),
        (hw.rank_lesions, "lesion -o lesions.tsv", 2),
    ],
)
def test_ranking_save_matches_command(
    rank, command_line, table_count, run_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    np.save("stack.npy", list(COHORT.values()))
    run_cli(*command_line.split(), "stack.npy")
    ranking = rank(hw.read_cohort("stack.npy"))
    directory = tmp_path / "saved"
    ranking.save(directory)
    assert len(ranking.tables()) == table_count
    for name in ranking.tables():
        assert (directory / name).read_bytes() == (tmp_path / name).read_bytes()
    record = json.loads((directory / "heatwire.json").read_text("utf-8"))
    assert record["command"] == command_line.split()[0]
    assert tuple(record["notes"]) == ranking.notes


@pytest.mark.parametrize("missing", ["n/a", "None", "NA", "nan", "-", ""])
def test_node_lesions_and_command_exclude_same_missing_networks(
    missing, run_cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", BARBELL)
    networks = ["left", missing, "left", "right", missing, "right"]
    pd.DataFrame({"name": [*"uvwxyz"], "network": networks}).to_csv("atlas.csv", index=False)
    graph = hw.read_graph("a.npy", labels="atlas.csv")
    lesions = hw.node_lesions(graph, graph.attribute("network"))
    assert lesions.names == ("left", "right")
    assert lesions.notes[0].startswith("left out: v, y,")
    assert lesions.notes[0] in hw.rank_lesions(graph, graph.attribute("network")).notes

    output = run_cli(
        "lesion", "a.npy", "--labels", "atlas.csv", "--networks", "network", "-o", "l.tsv"
    )
    table = pd.read_csv("l.tsv", sep="\t").sort_values("lesion")
    assert list(table.distance) == pytest.approx(lesions.distance)
    assert "left out: v, y," in output.stderr


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_node_lesions_excludes_nodes_with_null_network(missing):
    result = hw.node_lesions(BARBELL, [*"aabbb", missing])
    assert result.size.tolist() == [2, 3]
    assert result.notes[0].startswith("left out: 5,")


def test_node_lesions_keeps_node_whose_label_spells_missing_value():
    graph = hw.as_graph(PATH, labels=["NA", "None", "x"])
    assert hw.node_lesions(graph).names == graph.labels


def test_gdd_docstring_cites_its_source():
    assert "Hammond, Gur and Johnson (2013)" in hw.gdd.__doc__.partition("References")[2]


@pytest.mark.parametrize(
    ("build_section", "extra_citations"),
    [
        (lambda: hw.report.gdd_section(PATH, EMPTY), set()),
        (lambda: hw.report.gdd_section(PATH, EMPTY, laplacian="normalized"), {"chung1997"}),
        (lambda: hw.report.edp_section(hw.rank_edges(PATH, bottleneck=False)), set()),
        (lambda: hw.report.edp_section(hw.rank_edges(PATH), by="edp"), {"chung1997"}),
        (lambda: hw.report.lesion_section(hw.rank_lesions(PATH)), {"chung1997", "dorfler2013"}),
        (
            lambda: hw.report.lesion_section(hw.rank_lesions(PATH, tracts={"cut": [(0, 1)]})),
            {"chung1997"},
        ),
    ],
)
def test_section_citations_match_methods(build_section, extra_citations):
    assert set(build_section().citations) == {"hammond2013", *extra_citations}
