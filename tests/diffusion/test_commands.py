"""`heatwire edp`, `gdd` and `lesion`, on small files and on real ones."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.linalg import expm

import heatwire as hw
from diffusion_reference import replace_weight


@pytest.fixture
def barbell_path(tmp_path):
    path = tmp_path / "barbell.csv"
    np.savetxt(path, hw.barbell(5, 2), delimiter=",")
    return path


def parse_printed_values(result):
    assert result.exit_code == 0, result.output
    return {name: float(value) for name, value in map(str.split, result.stdout.splitlines())}


def test_edp_command_prints_and_writes_ranking(run_cli, barbell_path, tmp_path):
    result = run_cli(
        "edp", barbell_path, "-o", tmp_path / "edges.tsv", "--nodes", tmp_path / "n.csv", "--top", 2
    )
    table = pd.read_csv(tmp_path / "edges.tsv", sep="\t")
    assert " ".join(table) == "source target weight distance time edp adjusted bottleneck cut_off"
    assert len(table) == 22
    assert table.edp.is_monotonic_decreasing
    assert {*zip(table.source[:2], table.target[:2], strict=True)} == {(0, 5), (1, 6)}
    assert result.stdout.count("0.276786055") == 8
    assert list(pd.read_csv(tmp_path / "n.csv").edp) == approx(hw.edp(hw.barbell(5, 2)).node_mean)
    assert json.loads((tmp_path / "edges.tsv.json").read_text("utf-8"))["version"] == hw.__version__


def test_gdd_command_prints_distance_time_and_edd(run_cli, barbell_path, tmp_path):
    other = tmp_path / "other.npy"
    np.save(other, replace_weight(hw.barbell(5, 2), (0, 5), 0))
    expected = {"distance": 0.276786055, "time": 2.08046, "edd": 1.41421356}
    assert parse_printed_values(run_cli("gdd", barbell_path, other)) == expected


def test_command_errors_name_flag_or_file(run_cli, barbell_path, tmp_path):
    signed = tmp_path / "signed.npy"
    np.save(signed, -hw.barbell(5, 2))
    original_content = barbell_path.read_bytes()
    for arguments, message in [
        (["edp", signed], "--negative"),
        (["gdd", barbell_path, signed], "--negative"),
        (["edp", tmp_path / "absent.csv"], "absent.csv"),
        (["edp", barbell_path, "-o", barbell_path], "also an input"),
    ]:
        result = run_cli(*arguments)
        assert result.exit_code == 1
        assert message in result.stderr.splitlines()[-1]
    assert barbell_path.read_bytes() == original_content


def read_table(path):
    return pd.read_csv(path, sep="\t")


def compute_bottleneck_score(intact, damaged):
    """The bottleneck score from its definition."""
    scale = intact.sum(axis=1) ** -0.5

    def compute_laplacian(weights):
        return scale[:, None] * (np.diag(weights.sum(axis=1)) - weights) * scale

    time = 1 / np.linalg.eigvalsh(compute_laplacian(intact))[1]
    intact_kernel = expm(-time * compute_laplacian(intact))
    damaged_kernel = expm(-time * compute_laplacian(damaged))
    return np.linalg.norm(intact_kernel - damaged_kernel)


@pytest.fixture
def connectome_files(tmp_path, monkeypatch):
    """Write a.csv, and atlas.csv with names, coordinates and sides, and return their graph."""
    monkeypatch.chdir(tmp_path)
    graph = hw.synthetic.connectome(12, density=0.7)
    np.savetxt("a.csv", graph.weights, delimiter=",")
    atlas = pd.DataFrame(graph.coordinates, columns=[*"xyz"])
    atlas.insert(0, "name", graph.labels)
    atlas["side"] = ["n/a"] + ["left"] * 5 + ["right"] * 6
    atlas.to_csv("atlas.csv", index=False)
    return graph


def test_edp_command_ranks_by_edp_and_bottleneck(run_cli, connectome_files):
    result = run_cli("edp", "a.csv", "-o", "e.tsv", "--top", 1)
    table = read_table("e.tsv")
    for row in table.itertuples():
        damaged = replace_weight(connectome_files.weights, (row.source, row.target), 0)
        expected = compute_bottleneck_score(connectome_files.weights, damaged)
        assert row.bottleneck == approx(expected, abs=1e-8)
    blocks = [block.splitlines() for block in result.stdout.split("\n\n")[1:]]
    for (question, _, row), by in zip(blocks, ["edp", "bottleneck"], strict=True):
        assert question.startswith(f"By {by}: ")
        assert question.endswith("?")
        top_row = table.loc[table[by].idxmax()]
        assert [float(cell) for cell in row.split()[:2]] == [top_row.source, top_row.target]
    slow_flags = ["--laplacian", "normalized", "--time", "slow", "--by", "distance"]
    assert run_cli("edp", "a.csv", "-o", "s.tsv", *slow_flags).stdout.count("By ") == 1
    assert list(read_table("s.tsv").distance) == approx(sorted(table.bottleneck, reverse=True))


@pytest.mark.parametrize("files", [["a.csv"], ["a.csv", "b.npy"]])
def test_edp_command_no_bottleneck_omits_only_that_score(run_cli, connectome_files, files):
    np.save("b.npy", connectome_files.weights**2)
    run_cli("edp", *files, "-o", "both.tsv")
    result = run_cli("edp", *files, "-o", "one.tsv", "--no-bottleneck", "--report", "one.html")
    assert read_table("one.tsv").equals(read_table("both.tsv").drop(columns="bottleneck"))
    assert result.stdout.count("By ") == 1
    assert "bottleneck score" not in Path("one.html").read_text("utf-8")


def test_gdd_command_uses_laplacian_and_time(run_cli, connectome_files):
    other = hw.synthetic.connectome(12, seed=1).weights
    np.save("b.npy", other)
    walk_matrices = [
        weights / np.sqrt(np.outer(weights.sum(0), weights.sum(0)))
        for weights in (connectome_files.weights, other)
    ]
    kernels = [expm(2 * (walk_matrix - np.eye(12))) for walk_matrix in walk_matrices]
    for extra in ([], ["--report", "r.html"]):
        actual = parse_printed_values(
            run_cli("gdd", "a.csv", "b.npy", "--laplacian", "normalized", "--time", 2, *extra)
        )
        assert actual["distance"] == approx(np.linalg.norm(kernels[0] - kernels[1]))
    assert "normalized Laplacians (Chung, 1997), at time 2" in Path("r.html").read_text("utf-8")


@pytest.fixture
def stack(tmp_path, monkeypatch):
    """Write stack.npy: node 11 is isolated in graph 0, and only graph 3 has the edge 0-1."""
    monkeypatch.chdir(tmp_path)
    graphs = np.array([hw.synthetic.connectome(12, seed=seed).weights for seed in range(4)])
    graphs[0, 11] = 0
    graphs[0, :, 11] = 0
    graphs[:3, [0, 1], [1, 0]] = 0
    np.save("stack.npy", graphs)
    return graphs


def test_edp_command_consensus_ignores_absent_edges(run_cli, stack):
    result = run_cli("edp", "stack.npy", "-o", "e.tsv", "--nodes", "n.tsv")
    subjects = read_table("e_subjects.tsv")
    table = read_table("e.tsv").set_index(["source", "target"])
    assert len(subjects) == np.count_nonzero(stack) / 2
    assert list(subjects[subjects.graph == "stack[0]"].edp) == approx(hw.edp(stack[0]).edp)
    medians = subjects.drop(columns="graph").groupby(["source", "target"]).median()
    pd.testing.assert_frame_equal(table[:-1].sort_index()[medians.columns], medians.drop((0, 1)))
    assert table.index[-1] == (0, 1)
    assert table.present.iloc[-1] == 1
    assert table.edp.isna().sum() == 1
    expected = np.median([hw.edp(weights).node_mean[11] for weights in stack[1:]])
    assert read_table("n.tsv").edp[11] == approx(expected)
    for note in ("No consensus for 1 edge", "stack[0] has 2 components"):
        assert note in result.stderr
        assert note in Path("e.tsv.json").read_text("utf-8")


def test_lesion_command_consensus_ignores_isolated_node(run_cli, stack):
    run_cli("lesion", "stack.npy", "-o", "l.tsv", "--nulls", 9)
    lesion = read_table("l.tsv").set_index("lesion").loc[11]
    expected = np.median([hw.node_lesions(weights).distance[11] for weights in stack[1:]])
    assert lesion.present == 3
    assert lesion.distance == approx(expected)
    assert "distance_p" not in lesion
    assert "distance_p" in read_table("l_subjects.tsv")


def test_lesion_command_scores_regions_and_networks(run_cli, connectome_files):
    first, second = connectome_files.labels[:2]
    regions = ["--region", f"pair={first}, {second}", "--region", "R_*", "--networks", "side"]
    result = run_cli(
        "lesion", "a.csv", "--labels", "atlas.csv", *regions, "-o", "l.tsv", "--report", "r.html"
    )
    table = read_table("l.tsv").set_index("lesion")
    assert " ".join(table) == "size distance time bottleneck cut_off"
    assert table.distance.is_monotonic_decreasing
    nodes_by_name = {
        "pair": [0, 1],
        "R_*": range(6, 12),
        "left": range(1, 6),
        "right": range(6, 12),
    }
    for column, options in (
        ("distance", {}),
        ("bottleneck", {"laplacian": "normalized", "time": "slow"}),
    ):
        expected = hw.node_lesions(connectome_files, nodes_by_name, **options).distance
        assert list(table[column][list(nodes_by_name)]) == approx(expected)
    for text in (
        result.stderr,
        Path("l.tsv.json").read_text("utf-8"),
        Path("r.html").read_text("utf-8"),
    ):
        assert f"left out: {first}," in text
    assert 'alt="lesion-brain-bottleneck"' in Path("r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "name"), [("=c,x", "=c,x"), ("x,d=e", "x,d=e"), ("both=d=e,x", "both")]
)
def test_lesion_command_accepts_labels_with_equals_sign(run_cli, connectome_files, arguments, name):
    Path("odd.csv").write_text("source,target,weight\n=c,x,1\nx,d=e,2\nd=e,y,1\ny,=c,3\n")
    run_cli("lesion", "odd.csv", "--region", arguments, "-o", "l.tsv")
    table = read_table("l.tsv")
    assert table.lesion[0].lstrip("'") == name
    assert table["size"][0] == 2


@pytest.mark.parametrize("tract_values", ["removed", "spared", "percent-removed", "percent-spared"])
def test_lesion_command_converts_tract_values(run_cli, connectome_files, tract_values):
    fractions = np.zeros((12, 12))
    fractions[:6, 6:] = 0.75
    fractions[6:, :6] = 0.75
    matrices = {
        "removed": fractions,
        "spared": 1 - fractions,
        "percent-removed": 100 * fractions,
        "percent-spared": 100 * (1 - fractions),
    }
    np.savetxt("t.edge", matrices[tract_values], delimiter="\t")

    run_cli("lesion", "a.csv", "--tract", "t.edge", "--tract-values", tract_values, "-o", "l.tsv")

    actual = read_table("l.tsv").iloc[0]
    intact = connectome_files.weights
    damaged = intact * (1 - fractions)
    assert actual["distance"] == approx(hw.gdd(intact, damaged).distance)
    assert actual["bottleneck"] == approx(compute_bottleneck_score(intact, damaged))


@pytest.mark.parametrize(("tract_values", "value"), [("removed", 0.75), ("percent-spared", 25)])
def test_lesion_command_reads_tract_from_edge_list(run_cli, connectome_files, tract_values, value):
    Path("e.csv").write_text("source,target,weight\nA,B,4\nB,C,2\nC,D,1\nA,D,3\n")
    Path("t.csv").write_text(f"source,target,weight\nB,A,{value}\n")
    result = run_cli(
        "lesion", "e.csv", "--tract", "t.csv", "--tract-values", tract_values, "-o", "l.tsv"
    )
    assert "removes 30.0% of the weight, from 1 edge" in result.stderr
    expected = hw.reweight_edges(hw.read_graph("e.csv"), [("A", "B")], 1).distance
    assert list(read_table("l.tsv").distance) == approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lesion --labels atlas.csv --region L_frontal_9", "nearest labels are L_frontal_"),
        ("lesion --region 1,", "no node is called ''"),
        ("lesion --region *", "every node"),
        ("lesion --region x=1 --region x=2", "Two lesions are called x"),
        ("lesion --labels atlas.csv --networks lobe", "side"),
        ("lesion --tract atlas.csv --top 1", "--tract-values"),
        ("lesion --tract a.csv --tract-values removed", "both as a tract and"),
        ("lesion --tract-weight removed", "describes --tract"),
        ("lesion --per-subject", "Add --tract"),
        ("lesion --tract a.csv --tract-values spared --region 1", "two runs"),
        ("lesion --time 0", "--time takes one positive number"),
        ("edp --time=-1", "--time takes one positive number"),
        ("edp --time fast", "--time takes one positive number"),
        ("gdd a.csv --time slow", "changes to one graph"),
        ("edp --by bottleneck --no-bottleneck", "Leave out --no-bottleneck"),
        ("edp --min-present 50", "fraction from 0 to 1"),
        ("edp --brainnet b", "--coordinates"),
    ],
)
def test_commands_reject_invalid_options(run_cli, connectome_files, arguments, message):
    result = run_cli(*arguments.split(), "a.csv")
    assert result.exit_code > 0
    assert result.stdout == ""
    assert message in result.stderr


def test_edp_command_notes_only_minor_cuts(run_cli, connectome_files):
    np.save("leaf.npy", replace_weight(np.pad(hw.barbell(4, 2), (0, 1)), (0, 8), 1))
    np.save("halves.npy", hw.barbell(4, 1))
    assert "1 edge whose loss cuts off at most 1 node" in run_cli("edp", "leaf.npy").stderr
    assert not run_cli("edp", "halves.npy").stderr
    assert not run_cli("edp", "a.csv").stderr


def test_edp_command_writes_brainnet_files(run_cli, connectome_files):
    Path("names.txt").write_text("".join(f"area #{index}\n" for index in range(12)))
    np.savetxt("xyz.txt", connectome_files.coordinates)
    run_cli("edp", "a.csv", "--labels", "names.txt", "--coordinates", "xyz.txt", "--brainnet", "b")
    actual = hw.edp(connectome_files)
    np.testing.assert_array_equal(np.loadtxt("b.edge"), actual.matrix)
    nodes = np.loadtxt("b.node", dtype=str)
    assert nodes.shape == (12, 6)
    assert nodes[3, 5] == "area__3"
    expected = np.column_stack([connectome_files.coordinates, actual.node_mean, actual.node_mean])
    np.testing.assert_allclose(nodes[:, :5].astype(float), expected)


@pytest.mark.parametrize("command", ["edp", "lesion"])
def test_commands_report_graph_without_edges(run_cli, connectome_files, command):
    np.save("none.npy", np.zeros((3, 3)))
    assert run_cli(command, "none.npy", "-o", "t.tsv", "--report", "r.html").exit_code == 0


@pytest.mark.parametrize("seed", range(5))
def test_rankings_find_planted_bottleneck_and_hub(seed):
    graph, bottleneck, hub = hw.synthetic.planted_connectome(seed=seed)
    edges = hw.rank_edges([graph])
    assert edges.min_present == 0.5
    top_row = edges.table("bottleneck", 1)
    assert (*top_row["source"], *top_row["target"]) == bottleneck
    assert edges.top("bottleneck")[0] not in [*edges.top("weight", 10), *edges.top("edp", 10)]
    assert hub in hw.rank_lesions([graph]).table("bottleneck", 3)["lesion"]


def test_edp_command_imports_no_slow_package(barbell_path, tmp_path):
    arguments = ["edp", barbell_path, "-o", tmp_path / "edges.tsv"]
    command = [sys.executable, "-X", "importtime", "-m", "heatwire", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    imported_modules = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert "numpy" in imported_modules
    assert not imported_modules & {"scipy", "pandas", "matplotlib"}


def test_edp_command_matches_reference_on_real_connectome(run_cli, data_directory, tmp_path):
    run_cli("edp", data_directory / "braingraph/scale60/master-n.csv", "-o", tmp_path / "edges.tsv")
    top = pd.read_csv(tmp_path / "edges.tsv", sep="\t").iloc[0]
    assert top.source == 3
    assert top.target == 4
    assert [top.edp, top.distance] == approx([0.240479039, 0.164298918], abs=1e-9)
    assert top.time == approx(0.663288, abs=1e-6)


@pytest.mark.parametrize(
    ("pattern", "subjects", "distance", "time"),
    [
        ("kki2009/KKI2009_113_{}_desikan.graphml", (1, 2), 0.188703830, 2.95847e-5),
        ("mice/sub-{}_ses-1_dti.edgelist", (54776, 54777), 1.704023077, 1.14835e-5),
        ("hcp_schaefer200/{}_new_atlas_Yeo.nii.csv", (100206, 100307), 1.613896761, 4.34309e-5),
    ],
)
def test_gdd_command_matches_reference_on_real_pairs(
    run_cli, data_directory, pattern, subjects, distance, time
):
    actual = parse_printed_values(
        run_cli("gdd", *(data_directory / pattern.format(subject) for subject in subjects))
    )
    assert actual["distance"] == approx(distance, rel=1e-8)
    assert actual["time"] == time
