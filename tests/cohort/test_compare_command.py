"""`heatwire compare`."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from heatwire import as_graph, multiscale_test, pairwise_edd, pairwise_gdd
from heatwire.cohort._metric import Metric
from heatwire.synthetic import two_groups

# Runs the command line, and sends a signal to its own process on one call of one method.
INTERRUPTING_SCRIPT = """
import os, pathlib, signal, sys
from heatwire.cli import main
from heatwire.cohort._checkpoint import Checkpoint

_, method, call_number, signal_number, *command_line = sys.argv
owner = {"save": Checkpoint, "replace": pathlib.Path}[method]
calls = []
original = getattr(owner, method)

def interrupt_call(*arguments):
    calls.append(None)
    if len(calls) == int(call_number):
        os.kill(os.getpid(), int(signal_number))
    return original(*arguments)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
setattr(owner, method, interrupt_call)
main(command_line)
"""


@pytest.fixture(autouse=True)
def write_study(scans, participants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scans").mkdir()
    for name, weights in scans.items():
        np.savetxt(f"scans/{name}.csv", weights, delimiter=",")
    pd.DataFrame(participants).to_csv("scans/participants.tsv", sep="\t", index=False)


GROUP_FLAGS = ("--participants", "scans/participants.tsv", "--groups", "group")


def read_table(path):
    return pd.read_csv(path, sep="\t", index_col=0)


def read_directory(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


def test_compare_writes_all_tables(run_cli, scans, tmp_path):
    result = run_cli("compare", "scans", "-o", "new/out", *GROUP_FLAGS)
    assert "12 of 12 scans matched" in result.output
    distances = read_table("new/out/distances.tsv").loc[list(scans), list(scans)]
    np.testing.assert_allclose(distances, pairwise_gdd(scans).distance, rtol=1e-8)
    assert read_table("new/out/embedding.tsv").loc["sub-10_ses-2", "group"] == "patient"
    assert read_table("new/out/group_test.tsv")["cluster_count"].item() == 6
    record = json.loads((tmp_path / "new/out/heatwire.json").read_text("utf-8"))
    assert record["settings"]["groups"] == "group"
    assert len(record["inputs"]) == 13
    expected_names = {*record["settings"]["outputs"], "heatwire.json"}
    assert set(read_directory(tmp_path / "new/out")) == expected_names


def test_compare_reads_covariates_and_blocks_from_the_table(run_cli, tmp_path):
    graphs, groups = two_groups(8, n=12)
    frame = pd.DataFrame(
        {
            "id": [graph.name for graph in graphs],
            "dx": groups,
            "age": 20 + 3 * (np.arange(16) * 5 % 16),
        }
    )
    frame = frame.assign(sex=["F", "M"] * 8, site=["a", "a", "b", "b"] * 4)
    frame[::-1].to_csv("p.csv", index=False)
    np.savez("study.npz", weights=np.array(graphs), subjects=frame["id"].to_numpy(str))
    arguments = ("compare", "study.npz", "-o", "out", "--participants", "p.csv")
    result = run_cli(*arguments, "--groups", "dx", "--covariates", "age,sex", "--blocks", "site")
    assert result.stdout.startswith("Multiscale test of dx given age, sex, within site")
    assert "Covariates: site (a, b), age (one slope, from 20 to 65), sex (F, M)" in result.stdout
    expected = multiscale_test(
        graphs, groups, covariates=frame[["age", "sex"]], blocks=frame["site"]
    )
    for name, columns in expected.tables().items():
        np.testing.assert_allclose(
            read_table(f"out/{name}.tsv")[["f", "p"]], pd.DataFrame(columns)[["f", "p"]]
        )
    run_cli(
        *arguments,
        "--predictor",
        "age",
        "--covariates",
        "sex",
        "--covariates",
        "dx",
        "--no-multiscale",
    )
    assert read_table("out/group_test.tsv")["df_within"].item() == 12
    assert not (tmp_path / "out/scales.tsv").exists()


def test_compare_groups_by_file_or_stack(run_cli):
    graphs, groups = two_groups(8, n=12)
    control = np.array(graphs[:8])
    patient = np.array(graphs[8:])
    np.savez("both.npz", patient=patient, control=control)
    np.save("control.npy", control)
    np.save("patient.npy", patient)
    normalized = [as_graph(graph, normalize="sum") for graph in graphs]
    expected = multiscale_test(normalized, groups).tables()["edges"]["effect"]
    options = ("-o", "out", "--group-by-file", "--controls", "control", "--normalize", "sum")
    for arguments in (("patient.npy", "control.npy"), ("both.npz", "--weight", "control,patient")):
        assert "Groups: control (8), patient (8)" in run_cli("compare", *arguments, *options).stdout
        np.testing.assert_allclose(
            np.sort(read_table("out/edges.tsv")["effect"]), np.sort(expected)
        )
        assert all(name.startswith("patient") for name in read_table("out/deviations.tsv").index)
    assert "for each group" in run_cli("compare", "patient.npy", *options).output
    assert "not both" in run_cli("compare", "scans", *options, *GROUP_FLAGS).output


@pytest.mark.parametrize(
    ("files", "controls", "expected_subjects"),
    [
        ("scans/sub-1_*", "scans", {"sub-1"}),
        ("scans/sub-1_*", "scans/sub-1?_*", {"sub-1"}),
        ("scans", "scans/sub-1?_*", {"sub-1", "sub-2", "sub-3"}),
    ],
)
def test_compare_accepts_control_files_that_overlap_the_cohort(
    run_cli, files, controls, expected_subjects
):
    result = run_cli("compare", files, "-o", "out", "--controls", controls)
    assert "too few controls" in result.output
    assert {
        name.split("_")[0] for name in read_table("out/deviations.tsv").index
    } == expected_subjects


def test_compare_writes_notes_to_the_output_the_record_and_the_report(run_cli, tmp_path):
    for name in ("sub-2_ses-2", "sub-3_ses-1", "sub-3_ses-2"):
        (tmp_path / f"scans/{name}.csv").unlink()
    weights = np.loadtxt("scans/sub-1_ses-1.csv", delimiter=",")
    np.savetxt("scans/sub-1_ses-1.csv", weights + np.eye(12))
    (tmp_path / "scans/sub-9.pdf").write_text("a scanned form")
    result = run_cli(
        "compare", "scans", "-o", "out", *GROUP_FLAGS, "--subset", "--report", "out/r.html"
    )
    saved_texts = [Path("out", name).read_text("utf-8") for name in ("r.html", "heatwire.json")]
    for text in (result.output, *saved_texts):
        assert "have no graph: sub-3" in text
        assert "sub-9.pdf" in text
    for text in saved_texts:
        assert "sub-1_ses-1: diagonal ignored" in text


def test_compare_passes_laplacian_and_time(run_cli, scans):
    run_cli("compare", "scans", "-o", "out", "--laplacian", "normalized", "--time", 4)
    expected = pairwise_gdd(scans, laplacian="normalized", time=4).distance
    np.testing.assert_allclose(
        read_table("out/distances.tsv").loc[list(scans), list(scans)], expected
    )


def test_compare_skips_the_table_among_the_files(run_cli, tmp_path):
    run_cli("compare", "scans", "-o", "a", *GROUP_FLAGS)
    run_cli("compare", *sorted(tmp_path.glob("scans/*")), "-o", "b", *GROUP_FLAGS)
    assert read_table("a/distances.tsv").equals(read_table("b/distances.tsv"))


@pytest.fixture
def stack(scans):
    """The scans as one array, which is also saved as all.npy."""
    array = np.stack(list(scans.values()))
    np.save("all.npy", array)
    return array


def test_compare_measures_stack_against_reference(run_cli, stack):
    flags = ("--metric", "edd", "--reference", "scans/sub-1_ses-1.csv")
    run_cli("compare", "all.npy", "-o", "out", *flags)
    expected_edd = pairwise_edd(stack).distance
    np.testing.assert_allclose(read_table("out/distances.tsv"), expected_edd)
    actual = read_table("out/reference.tsv")
    np.testing.assert_allclose(actual["edd"], expected_edd[0])
    np.testing.assert_allclose(actual["gdd"], pairwise_gdd(stack).distance[0])


def test_compare_measures_stack_at_fixed_time(run_cli, stack):
    run_cli("compare", "all.npy", "-o", "out", "--time", 1e-3)
    expected = pairwise_gdd(stack, time=1e-3).distance
    np.testing.assert_allclose(read_table("out/distances.tsv"), expected)


def test_compare_removes_only_its_earlier_results(run_cli, tmp_path):
    run_cli("compare", "scans", "-o", "out", *GROUP_FLAGS)
    (tmp_path / "out/reference.tsv").write_text("written by the user")
    original_files = read_directory(tmp_path / "out")
    assert run_cli("compare", "scans", "-o", "out", *GROUP_FLAGS[:3], "sex").exit_code == 1
    assert read_directory(tmp_path / "out") == original_files
    run_cli("compare", "scans", "-o", "out")
    removed_names = set(original_files) - set(read_directory(tmp_path / "out"))
    assert removed_names == {"group_test.tsv", "scales.tsv", "nodes.tsv", "edges.tsv"}
    assert (tmp_path / "out/reference.tsv").read_text("utf-8") == "written by the user"


def test_compare_never_overwrites_an_input(run_cli, tmp_path):
    (tmp_path / "reference.tsv").write_bytes((tmp_path / "scans/sub-1_ses-1.csv").read_bytes())
    for arguments in (("-o", ".", "--reference", "reference.tsv"), ("-o", "scans")):
        result = run_cli("compare", "scans", *arguments)
        assert result.exit_code == 1
        assert "is also" in result.output


@pytest.mark.requires_posix("SIGKILL and SIGINT from os.kill")
@pytest.mark.parametrize(
    ("method", "call_number", "signal_name", "remaining_tile_count"),
    [
        ("save", 3, "SIGKILL", 16),
        ("save", 3, "SIGINT", 16),
        ("replace", 2, "SIGKILL", 17),  # while a tile is half saved
        ("replace", 21, "SIGKILL", 0),  # while the results move into place
    ],
)
def test_compare_resumes_a_killed_run(
    run_cli, tmp_path, monkeypatch, method, call_number, signal_name, remaining_tile_count
):
    arguments = ["compare", "scans", *GROUP_FLAGS, "--tile-size", "4", "-o"]
    run_cli(*arguments, "complete")
    fault = [method, str(call_number), str(getattr(signal, signal_name).value)]
    killed = subprocess.run(
        [sys.executable, "-c", INTERRUPTING_SCRIPT, *fault, *arguments, "resumed"],
        capture_output=True,
    )
    assert killed.returncode != 0
    assert b"Traceback" not in killed.stderr
    calls = []
    compute_distances = Metric.compute_distances

    def record_call(*call_arguments):
        calls.append(call_arguments)
        return compute_distances(*call_arguments)

    monkeypatch.setattr(Metric, "compute_distances", record_call)
    run_cli(*arguments, "resumed")
    assert len(calls) == remaining_tile_count
    assert read_directory(tmp_path / "resumed") == read_directory(tmp_path / "complete")


def test_compare_reuses_a_checkpoint(run_cli, monkeypatch):
    run_cli("compare", "scans", "-o", "out", "--checkpoint", "tiles")
    monkeypatch.delattr(Metric, "compute_distances")
    result = run_cli("compare", "scans", "-o", "out", "--checkpoint", "tiles", *GROUP_FLAGS)
    assert "PERMANOVA" in result.output


def test_compare_writes_the_same_files_on_dask(run_cli, client, tmp_path):
    arguments = ["compare", "scans", *GROUP_FLAGS, "--tile-size", 4, "-o"]
    run_cli(*arguments, "serial")
    run_cli(*arguments, "cluster", "--scheduler", client.scheduler.address)
    run_cli(*arguments, "workers", "--workers", 1)
    assert read_directory(tmp_path / "cluster") == read_directory(tmp_path / "serial")
    assert read_directory(tmp_path / "workers") == read_directory(tmp_path / "serial")


def test_compare_names_an_absent_scheduler(run_cli, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("heatwire.cohort._executors.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        result = run_cli("compare", "scans", "-o", "out", "--scheduler", address)
    assert f"No Dask scheduler answers at {address}" in result.output


def test_compare_matches_every_kki_retest(run_cli, data_directory):
    result = run_cli(
        "compare", data_directory / "kki2009", "-o", "out", "--subject-pattern", r"KKI2009_(\d+)"
    )
    assert "42 of 42 scans matched" in result.output
    assert read_table("out/identification.tsv")["matched"].all()


def test_compare_finds_that_mouse_genotypes_differ(run_cli, data_directory):
    groups = ("--participants", data_directory / "mice/participants.csv", "--groups", "genotype")
    run_cli("compare", data_directory / "mice", "-o", "out", *groups)
    actual = read_table("out/group_test.tsv").iloc[0]
    assert actual["p_value"] == 0.001
    assert actual["df_between"] == 3
    assert actual["df_within"] == 28
    distance = read_table("out/distances.tsv").loc["sub-54776_ses-1_dti", "sub-54777_ses-1_dti"]
    assert distance == pytest.approx(1.704023077, rel=1e-8)


def test_compare_tests_sex_by_session_on_all_vole_scans(run_cli, data_directory):
    directory = data_directory / "voles"
    result = run_cli(
        *("compare", directory / "voles_converted.npz", "-o", "out"),
        *("--participants", directory / "participants_converted.tsv"),
        *("--formula", "sex * session_id", "--term", "sex:session_id"),
    )
    assert "Signed weights of 92 graphs of 32 subjects; GDD was not run" in result.stdout
    assert "--negative zero" in result.stderr
    assert set(read_directory(Path("out"))) == {
        "scales.tsv",
        "nodes.tsv",
        "edges.tsv",
        "heatwire.json",
    }


def write_groups(scans, name_template):
    """Write the first scan of each subject to pre/ and the second to post/."""
    for index, weights in enumerate(scans.values()):
        group = ("pre", "post")[index % 2]
        Path(group).mkdir(exist_ok=True)
        name = name_template.format(number=index // 2, group=group)
        np.savetxt(f"{group}/{name}.csv", weights, delimiter=",")


@pytest.mark.parametrize("name_template", ["P{number}", "sub-{number}_dwi", "P{number}_{group}"])
def test_compare_asks_whether_equal_names_are_paired(run_cli, scans, name_template):
    write_groups(scans, name_template)
    arguments = ("compare", "pre", "post", "-o", "out", "--group-by-file", "--no-multiscale")
    assert "Give --paired if equal names" in run_cli(*arguments).output
    assert "among 12 graphs of 6 subjects" in run_cli(*arguments, "--paired").output
    assert "among 12 graphs\n" in run_cli(*arguments, "--no-paired").output


@pytest.mark.parametrize(
    ("name_template", "expected"),
    [("sub-{number}_ses-{group}", "12 graphs of 6 subjects"), ("{group}_{number}", "12 graphs\n")],
)
def test_compare_takes_the_pairing_from_unambiguous_names(run_cli, scans, name_template, expected):
    write_groups(scans, name_template)
    result = run_cli("compare", "pre", "post", "-o", "out", "--group-by-file", "--no-multiscale")
    assert expected in result.output


def test_compare_pairs_stacks_in_order(run_cli, scans):
    stack = np.stack(list(scans.values()))
    np.savez("study.npz", pre=stack[::2], post=stack[1::2], short=stack[:3])
    arguments = ("compare", "study.npz", "-o", "out", "--group-by-file", "--paired", "--weight")
    assert "12 of 12 scans matched" in run_cli(*arguments, "pre,post").output
    assert "equal length" in run_cli(*arguments, "pre,short").output
    assert "need --group-by-file" in run_cli("compare", "scans", "-o", "out", "--paired").output


def test_compare_passes_the_options_of_the_table(run_cli):
    graphs, groups = two_groups(8, n=8)
    names = [graph.name for graph in graphs]
    np.savez("study.npz", weights=np.array(graphs), subjects=names)
    frame = pd.DataFrame({"id": names, "dx": groups, "site": [1, 2, 3, 1] * 4, "town": "Tübingen"})
    frame["volume"] = [-999, *(1.2 + np.arange(15) * 7 % 15 / 1000)]
    frame["qc"] = ["pass"] * 15 + ["fail"]
    frame.to_csv("p.csv", sep=";", decimal=",", float_format="%.3f", encoding="cp1252", index=False)
    result = run_cli(
        *("compare", "study.npz", "-o", "out", "--participants", "p.csv", "--encoding", "cp1252"),
        *("--formula", "dx + site + volume", "--term", "dx", "--categorical", "site"),
        *("--decimal", ",", "--missing-codes", "-999", "--drop-incomplete", "--select", "qc=pass"),
    )
    assert "GDD among 14 graphs" in result.stdout
    assert "site (2, 3, 1), volume (one slope, from 1.2 to 1.214)" in result.stdout
    assert f"qc=pass: {names[-1]}." in result.stderr
    assert f"volume: {names[0]}." in result.stderr
