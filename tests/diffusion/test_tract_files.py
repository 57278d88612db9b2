"""`heatwire lesion --tract`: many files, their reading options, and each subject's own lesion."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

import heatwire as hw
from heatwire.diffusion._subject_lesions import find_subject_lesions
from ill_conditioned_graphs import mirror_upper

GRAPHS = [hw.synthetic.connectome(10, density=0.7, seed=seed).weights for seed in range(3)]
FRACTIONS = [mirror_upper(0.9 * np.random.default_rng(seed).random((10, 10))) for seed in range(3)]


@pytest.fixture(autouse=True)
def study_directory(tmp_path, monkeypatch):
    """Write graphs/p1_sc.csv and lesions/p1_lesion.csv, and the same for p2 and p3."""
    monkeypatch.chdir(tmp_path)
    for directory, suffix, matrices in (("graphs", "sc", GRAPHS), ("lesions", "lesion", FRACTIONS)):
        Path(directory).mkdir()
        for number, matrix in enumerate(matrices, 1):
            np.savetxt(f"{directory}/p{number}_{suffix}.csv", matrix, delimiter=",")


@pytest.fixture
def run_lesion(run_cli):
    def run_command(arguments, values="removed"):
        return run_cli("lesion", *arguments.split(), "--tract-values", values, "-o", "out.tsv")

    return run_command


def read_output():
    return pd.read_csv("out.tsv", sep="\t").sort_values("lesion")


def compute_distance(weights, fractions):
    return hw.gdd(weights, weights * (1 - fractions)).distance


@pytest.mark.parametrize("tract", ["lesions", "lesions/*.csv"])
def test_lesion_command_reads_directory_or_pattern(run_lesion, tract):
    assert run_lesion(f"graphs/p1_sc.csv --tract {tract}").exit_code == 0
    expected = [compute_distance(GRAPHS[0], fractions) for fractions in FRACTIONS]
    assert_allclose(read_output().distance, expected)
    assert "p3_lesion.csv" in Path("out.tsv.json").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("graphs/p1_sc.csv --tract lesions/p1_lesion.csv lesions/p2_lesion.csv", "double quotes"),
        ("*/*.csv --tract lesions", "both as a tract and"),
        ("graphs --tract lesions", "--per-subject to give each graph its own"),
        ("graphs --tract lesions/p[12]* --per-subject", "no lesion matches p3_sc"),
        ("graphs/p1_sc.csv --tract graphs/p2_sc.csv", "from 0 to 1"),
        ("graphs/p1_sc.csv --tract absent.csv", "absent.csv"),
    ],
)
def test_lesion_command_rejects_ambiguous_tracts(run_lesion, arguments, message):
    result = run_lesion(arguments)
    assert result.exit_code > 0
    assert message in result.stderr


def test_lesion_command_per_subject_gives_one_row_for_each(run_lesion):
    np.savetxt("lesions/p4_lesion.csv", FRACTIONS[0], delimiter=",")
    result = run_lesion("graphs --tract lesions --per-subject --nulls 9 --report r.html")
    actual = read_output()
    assert actual.graph.tolist() == ["p1_sc", "p2_sc", "p3_sc"]
    assert_allclose(actual.distance, list(map(compute_distance, GRAPHS, FRACTIONS)))
    assert actual.distance_p_corrected.min() == pytest.approx(min(1, 3 * actual.distance_p.min()))
    assert "lesions that match no graph (p4_lesion)" in result.stderr
    assert json.loads(Path("out.tsv.json").read_text("utf-8"))["settings"]["per_subject"]
    assert not Path("out_subjects.tsv").exists()


def test_lesion_command_no_per_subject_applies_every_tract(run_lesion):
    run_lesion("graphs --tract lesions --no-per-subject")
    assert len(pd.read_csv("out_subjects.tsv", sep="\t")) == 9


def test_rank_lesions_per_subject_matches_regions_by_id():
    graphs = {"sub-01": GRAPHS[0], "sub-02": GRAPHS[1]}
    actual = hw.rank_lesions(graphs, {2: [4, 5], 1: [0]}, per_subject=True).to_frame()
    expected = [
        hw.node_lesions(GRAPHS[0], {"": [0]}).distance[0],
        hw.node_lesions(GRAPHS[1], {"": [4, 5]}).distance[0],
    ]
    assert actual.graph.tolist() == ["sub-01", "sub-02"]
    assert_allclose(actual.distance, expected)
    with pytest.raises(hw.InputError, match="mapping from subject ids"):
        hw.rank_lesions(graphs, per_subject=True)


@pytest.mark.parametrize(
    ("lesions", "graphs", "expected"),
    [
        (["p10_les", "p1_les"], ["p1_sc", "p10_sc"], [[1], [0]]),
        (["sub-2/mask", "sub-01/mask"], ["sub-1_ses-a", "sub-1_ses-b"], [[1], [1]]),
        (["sub-1_ses-b", "sub-1_ses-a"], ["sub-1_ses-a", "sub-1_ses-c"], [[1], []]),
        (["sub-2_ses-a", "sub-2_ses-b"], ["sub-1_ses-a", "sub-1_ses-b"], [[], []]),
        (["sub-1_left", "sub-1_right"], ["sub-1"], [[0, 1]]),
    ],
)
def test_find_subject_lesions_matches_ids(lesions, graphs, expected):
    assert find_subject_lesions(lesions, graphs) == expected


def test_lesion_command_errors_name_tract_flags_that_work(run_lesion):
    with_nan = np.where(GRAPHS[0] > 0, FRACTIONS[0], np.nan)
    np.savetxt("nan.csv", with_nan, delimiter=",")
    savemat("two.mat", {"removed": FRACTIONS[0], "spared": 1 - FRACTIONS[0]})
    np.save("directed.npy", np.triu(FRACTIONS[0]) + np.tril(FRACTIONS[0]) / 2)
    for path, flag, value in [
        ("nan.csv", "--tract-missing", "zero"),
        ("two.mat", "--tract-weight", "removed"),
        ("directed.npy", "--tract-symmetrize", "max"),
    ]:
        arguments = f"graphs/p1_sc.csv --tract {path}"
        assert flag in run_lesion(arguments).stderr
        assert run_lesion(f"{arguments} {flag} {value}").exit_code == 0
        assert_allclose(read_output().distance, compute_distance(GRAPHS[0], FRACTIONS[0]))


@pytest.mark.parametrize(("meaning", "fraction"), [("intact", 0), ("lost", 1)])
def test_lesion_command_asks_what_zero_spared_means(run_lesion, meaning, fraction):
    is_in_atlas = np.median(GRAPHS[0]) < GRAPHS[0]
    np.save("spared.npy", 100 * (1 - FRACTIONS[0]) * is_in_atlas)
    arguments = "graphs/p1_sc.csv --tract spared.npy"
    assert f"--tract-zeros {meaning}" in run_lesion(arguments, "percent-spared").stderr
    run_lesion(f"{arguments} --tract-zeros {meaning}", "percent-spared")
    expected = compute_distance(GRAPHS[0], np.where(is_in_atlas, FRACTIONS[0], fraction))
    assert_allclose(read_output().distance, expected)


def test_lesion_command_accepts_zero_spared_if_absent_pairs_are_spared(run_lesion):
    is_lost = GRAPHS[0].max() == GRAPHS[0]
    np.save("spared.npy", 1.0 - is_lost)
    run_lesion("graphs/p1_sc.csv --tract spared.npy", "spared")
    assert_allclose(read_output().distance, compute_distance(GRAPHS[0], is_lost))


def test_lesion_command_joins_networks_that_differ_in_white_space(run_cli):
    networks = ["Default Mode", "Default  Mode", " Default Mode"] + 7 * ["Visual"]
    atlas = pd.DataFrame({"name": [*"abcdefghij"], "network": networks})
    atlas.to_csv("atlas.csv", index=False)
    run_cli("lesion", "graphs", "--labels", "atlas.csv", "--networks", "network", "-o", "out.tsv")
    assert read_output()["size"].tolist() == [3, 7]


def test_tract_lesions_stores_only_damaged_edges():
    (actual,) = hw.tract_lesions(GRAPHS[0], {"one": [(5, 2)]}).removed
    assert actual.edges.tolist() == [[2, 5]]
    assert actual.fractions.tolist() == [1]
    assert np.argwhere(np.asarray(actual)).tolist() == [[2, 5], [5, 2]]
