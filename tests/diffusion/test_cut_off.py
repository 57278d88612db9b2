"""The nodes that an edge or a lesion cuts off, and the rows that are listed apart for it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse.csgraph import connected_components

import heatwire as hw
from diffusion_reference import replace_weight
from ill_conditioned_graphs import mirror_upper


def count_cut_off(intact, damaged, removed=()):
    """Count the survivors outside the largest remaining part of each intact component."""
    survivors = np.setdiff1d(range(len(intact)), removed)
    components = connected_components(intact)[1][survivors]
    parts = connected_components(damaged[np.ix_(survivors, survivors)])[1]
    sizes = [np.bincount(parts[components == component]) for component in set(components)]
    return sum(size.sum() - size.max() for size in sizes)


def add_streamline(weights):
    """Attach a new last node to node 3 by one weak edge."""
    return replace_weight(np.pad(weights, (0, 1)), (3, len(weights)), 1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_cut_off_matches_reference(seed):
    rng = np.random.default_rng(seed)
    weights = mirror_upper(1.0 * (rng.random((24, 24)) < 0.1))
    edges = hw.edp(weights, time=1)
    expected = [count_cut_off(weights, replace_weight(weights, edge, 0)) for edge in edges.edges]
    assert_array_equal(edges.cut_off, expected)

    regions = [rng.choice(24, size, replace=False) for size in (1, 1, 2, 5, 20)]
    expected = [count_cut_off(weights, weights, region) for region in regions]
    assert_array_equal(hw.node_lesions(weights, dict(enumerate(regions))).cut_off, expected)

    fractions = mirror_upper(rng.choice([0, 0.9, 1], (24, 24)))
    expected = count_cut_off(weights, weights * (1 - fractions))
    assert hw.tract_lesions(weights, {"tract": fractions}).cut_off[0] == expected


@pytest.mark.parametrize("graph_count", [1, 3])
@pytest.mark.parametrize(("rank", "expected"), [(hw.rank_edges, "3 — 20"), (hw.rank_lesions, "3")])
def test_ranking_lists_minor_cut_last(rank, expected, graph_count):
    graphs = [hw.synthetic.connectome(20, seed=seed).weights for seed in range(graph_count)]
    ranking = rank([add_streamline(weights) for weights in graphs])
    for score in ranking.default_scores:
        (row,) = ranking.list_minor_cuts(score)
        assert ranking.format_row_label(row) == expected
        assert ranking.consensus[score].argmax() == row
        assert row not in ranking.top(score, 1000)
        assert row not in ranking.top(score)[:10]


def test_rank_edges_keeps_cut_between_large_parts():
    actual = hw.rank_edges(hw.barbell(5, 1)).table("bottleneck", 1)
    assert list(actual["source"]) == ["0"]
    assert list(actual["target"]) == ["5"]
    assert list(actual["cut_off"]) == [5]


def test_rank_edges_keeps_published_values():
    weights = add_streamline(hw.synthetic.connectome(20).weights)
    actual = hw.rank_edges(weights)
    assert_array_equal(actual.consensus["edp"], hw.edp(weights).edp)
    assert actual.nodes.list_minor_cuts("edp").tolist() == [20, 3]


def test_plots_omit_minor_cuts():
    ranking = hw.rank_edges(add_streamline(hw.synthetic.connectome(20).weights))
    edge_labels = [label.get_text() for label in hw.plot.top_edges(ranking).get_yticklabels()]
    node_labels = [label.get_text() for label in hw.plot.top_nodes(ranking).get_yticklabels()]
    assert "3 — 20" not in edge_labels
    assert not {"3", "20"} & set(node_labels)


def test_lesion_command_lists_minor_cut_apart(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", add_streamline(hw.synthetic.connectome(20).weights))
    result = run_cli("lesion", "a.npy", "-o", "l.tsv", "--top", 1, "--report", "r.html")
    blocks = result.stdout.split("\n\n")[1:]
    first_rows = [block.splitlines()[2].split()[0] for block in blocks]
    assert "3" not in first_rows[:2]
    assert blocks[2].startswith("Listed apart")
    assert first_rows[2] == "3"
    table = pd.read_csv("l.tsv", sep="\t")
    assert table.query("cut_off > 0").lesion.tolist() == [3]
    assert table.cut_off[:19].sum() == 0
    assert "Lesions that cut off a few nodes" in (tmp_path / "r.html").read_text("utf-8")
