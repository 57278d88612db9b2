"""The notes on how graphs were read."""

import pickle

import numpy as np
import pytest

import heatwire
from heatwire._utils.notes import select_printed_notes
from heatwire.graph import collect_component_notes, collect_reading_notes
from inputs.samples import NAMES, fill_nodes, make_weights, write_matrix


def test_collect_reading_notes_names_graphs_unless_all_have_note():
    matrices = {"a": make_weights(), "b": np.triu(make_weights()), "c": np.triu(make_weights())}
    actual = collect_reading_notes(heatwire.as_graphs(matrices, transform="binary"))
    assert actual == ["made binary", "b, c: upper triangle mirrored"]
    assert select_printed_notes(actual) == ["made binary"]


def test_collect_reading_notes_merges_large_cohort_and_keeps_every_note():
    matrices = [
        fill_nodes(make_weights(12, seed, "signed"), [seed % 5], np.nan) for seed in range(300)
    ]
    graphs = heatwire.as_graphs(matrices, negative="zero", missing="drop")
    actual = collect_reading_notes(graphs)

    printed = select_printed_notes(actual)
    assert len(printed) == 3
    assert max(map(len, printed)) < 500
    assert "1 missing node (0)" in printed[0]
    assert "missing from other graphs (1, 2, 3, 4)" in printed[1]
    assert len(actual) == 1 + 2 * len(printed)  # the diagonal, and each topic abridged and in full
    recorded_text = " ".join(actual)
    for graph in graphs:
        assert graph.name in recorded_text
        assert all(note in recorded_text for note in graph.notes)


def test_collect_component_notes_merges_large_cohort():
    graphs = heatwire.as_graphs(np.zeros((50, 2, 2)))
    printed, recorded = collect_component_notes(graphs)
    assert printed.endswith("and 47 more of this kind")
    assert "graph 49 has 2 components" in recorded


def test_as_graphs_notes_match_by_position():
    labeled = heatwire.as_graph(make_weights(), labels=NAMES)
    graphs = heatwire.as_graphs({"plain": make_weights(), "named": labeled})
    expected = ["plain: no labels, so matched by position to the nodes of named"]
    assert select_printed_notes(collect_reading_notes(graphs)) == expected
    assert collect_reading_notes(heatwire.as_graphs([make_weights(), make_weights()])) == []


def test_read_graph_prints_weight_variable_only_among_several(tmp_path):
    np.savez(tmp_path / "one.npz", weights=make_weights())
    np.savez(tmp_path / "two.npz", weights=make_weights(), lengths=make_weights())
    assert select_printed_notes(heatwire.read_graph(tmp_path / "one.npz").notes) == []
    actual = select_printed_notes(heatwire.read_graph(tmp_path / "two.npz").notes)
    assert actual == ["weights from the variable 'weights'"]


def test_note_keeps_kind_and_topic_when_pickled():
    (expected,) = heatwire.as_graph(-make_weights(), negative="abs").notes
    actual = pickle.loads(pickle.dumps(expected))
    assert actual == expected
    assert actual.kind == expected.kind
    assert actual.topic == expected.topic


@pytest.mark.parametrize(
    "arguments",
    [
        ["gdd", "named.csv", "plain.csv"],
        ["edp", "named.csv", "plain.csv"],
        ["lesion", "named.csv", "plain.csv"],
        ["compare", "named.csv", "plain.csv", "other.csv", "-o", "results"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_cli_records_every_note_and_prints_no_detail(tmp_path, monkeypatch, run_cli, arguments):
    monkeypatch.chdir(tmp_path)
    write_matrix(tmp_path / "named.csv", make_weights(), NAMES)
    np.savetxt("plain.csv", np.triu(make_weights(seed=1)), delimiter=",")
    np.savetxt("other.csv", make_weights(seed=2), delimiter=",")
    result = run_cli(*arguments, "--density", 0.6, "--report", "report.html")
    assert result.exit_code == 0, result.output

    printed_notes = ["matched by position to the nodes of named", "thresholded to a density of 0.6"]
    detail = "plain: upper triangle mirrored"
    assert all(note in result.stderr for note in printed_notes)
    assert detail not in result.output
    for path in [tmp_path / "report.html", *tmp_path.rglob("*.json")]:
        text = path.read_text("utf-8")
        assert all(note in text for note in [*printed_notes, detail]), path
