"""The command `heatwire communities`."""

import json
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import heatwire as hw
from heatwire.synthetic import seizure_recording


@pytest.fixture
def recording():
    return seizure_recording(duration=20, sfreq=100)


@pytest.fixture
def signals_path(tmp_path, recording):
    frame = pd.DataFrame(recording.signals.T, columns=recording.channel_names)
    frame.to_csv(tmp_path / "signals.csv", index=False)
    return tmp_path / "signals.csv"


def read_output(directory, name):
    return pd.read_csv(directory / f"{name}.tsv", sep="\t")


def test_communities_command_writes_tables_of_python_call(
    run_cli, tmp_path, signals_path, recording
):
    output_directory = tmp_path / "new" / "results"
    flags = ["--sfreq", 100, "--method", "all", "--exclude", "HC1,HC16", "--events", 6, "onset"]
    flags += ["--bad-spans", 3, 4, "-o", output_directory]
    assert run_cli("communities", signals_path, *flags).exit_code == 0
    track = hw.track_communities(
        recording, method="all", exclude=["HC1", "HC16"], bad_spans=[(3, 4)]
    )
    pd.testing.assert_frame_equal(read_output(output_directory, "communities"), track.to_frame())
    fiedler = track.methods["fiedler"]
    fiedler_query = "method == 'fiedler'"
    windows = read_output(output_directory, "windows").query(fiedler_query)
    channels = read_output(output_directory, "channels").query(fiedler_query)
    pairs = read_output(output_directory, "pairs").query(fiedler_query)
    np.testing.assert_allclose(windows.modularity, fiedler.modularity)
    np.testing.assert_allclose(windows.held_out, fiedler.held_out)
    assert windows.moved.tolist() == fiedler.moved.tolist()
    assert "gdd" not in windows
    after_onset = "method == 'search' and stretch == 'from onset at 6 s'"
    for name, column in [
        ("channels", "flexibility"),
        ("channels", "consensus"),
        ("pairs", "coassignment"),
    ]:
        actual = read_output(output_directory, f"stretch_{name}").query(after_onset)[column]
        np.testing.assert_allclose(actual, track.between(6).table(name)[column][: len(actual)])
        assert len(actual) >= 14
    np.testing.assert_allclose(channels.flexibility, fiedler.flexibility)
    np.testing.assert_allclose(pairs.coassignment[:13], fiedler.coassignment[0, 1:])
    assert read_output(output_directory, "events").to_numpy().tolist() == [[6, 0, "onset"]]
    record = json.loads((output_directory / "heatwire.json").read_text("utf-8"))
    assert record["inputs"][0]["path"] == str(signals_path)
    assert record["settings"]["window"] == 1
    assert record["settings"]["sfreq"] == 100
    assert record["settings"]["coupling"] == track.coupling
    assert record["settings"]["n_starts"] == {"search": 8, "spectral": 10}


def test_communities_command_computes_each_distance_once(
    run_cli, tmp_path, signals_path, monkeypatch
):
    gdd_spy = Mock(wraps=hw.gdd)
    monkeypatch.setattr("heatwire.diffusion.gdd", gdd_spy)
    result = run_cli("communities", signals_path, "--sfreq", 100, "--gdd", "-o", tmp_path)
    assert result.exit_code == 0
    assert read_output(tmp_path, "windows").gdd.count() == gdd_spy.call_count == 38


def test_communities_command_reads_stack_with_times(run_cli, tmp_path, recording):
    stack = hw.sliding_correlation(recording.signals, window=100)
    np.save(tmp_path / "stack.npy", stack)
    times = 100.5 + np.arange(len(stack)) / 2
    np.savetxt(tmp_path / "times.txt", times)
    flags = "--times", tmp_path / "times.txt", "--window", 1, "--report", tmp_path / "report.html"
    result = run_cli("communities", tmp_path / "stack.npy", *flags, "-o", tmp_path)
    assert "Structure beyond chance" in result.output
    np.testing.assert_allclose(read_output(tmp_path, "windows").time, times)
    expected = hw.track_communities(recording).labels
    assert read_output(tmp_path, "communities").community.tolist() == expected.ravel().tolist()


def test_communities_command_applies_cleaning_flags_to_matrix(run_cli, tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(",a,b,c,d\na,1,2,-1,-1\nb,0,1,-1,-1\nc,-1,-1,1,1\nd,-1,-1,1,1\n")
    assert "--symmetrize" in run_cli("communities", path).output
    result = run_cli("communities", path, "--symmetrize", "mean", "--method", "all", "-o", tmp_path)
    assert "signed modularity 0.500000\n  0: a, b\n  1: c, d" in result.output
    assert read_output(tmp_path, "communities").community.tolist() == [0, 0, 1, 1] * 3
    chosen = read_output(tmp_path, "scores").query("chosen")
    assert chosen.modularity.tolist() == [0.5] * 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--sfreq"),
        (["--window", 2], "--sfreq"),
        (["--sfreq", 100, "--negative", "zero"], "--negative applies to a matrix"),
        (["--sfreq", 100, "--n-clusters", 2], "--method fiedler"),
        (["--sfreq", 100, "--coupling", "high"], "--coupling takes"),
        (["--sfreq", 100, "--mark", "HC1"], "--mark applies to the figures"),
        (["--sfreq", 100, "--window", 500], "--window is 500 s"),
    ],
)
def test_communities_command_names_flag_in_errors(run_cli, tmp_path, signals_path, flags, message):
    result = run_cli("communities", signals_path, *flags, "-o", tmp_path / "out")
    assert result.exit_code == 1
    assert message in result.output
    assert not (tmp_path / "out").exists()


def test_communities_command_never_overwrites_input(run_cli, tmp_path, signals_path, recording):
    names = "name\n" + "\n".join(recording.channel_names)
    labels = tmp_path / "channels.tsv"
    labels.write_text(names)
    result = run_cli(
        "communities", signals_path, "--sfreq", 100, "--labels", labels, "-o", tmp_path
    )
    assert "is also an input" in result.output
    assert labels.read_text("utf-8") == names
    assert not (tmp_path / "communities.tsv").exists()


def test_communities_command_finds_real_seizure_onset(run_cli, tmp_path, data_directory):
    pytest.importorskip("mne")
    path = data_directory / "ecog_mne/sample_ecog.edf"
    assert run_cli("communities", path, "-o", tmp_path).exit_code == 0
    assert read_output(tmp_path, "events").to_numpy().tolist() == [[10.22874, 0, "eeg sz start"]]
    assert len(read_output(tmp_path, "communities")) == 42 * 76
    assert read_output(tmp_path, "summary").structure.tolist() == ["yes"]
    time, moved = read_output(tmp_path, "windows")[["time", "moved"]].to_numpy().T
    assert 7.4 < time[moved.argmax()] < 8.6
    assert moved[abs(time - 8) < 0.6].sum() >= 20


def test_communities_command_writes_same_files_as_save(run_cli, tmp_path, signals_path):
    flags = ["--sfreq", 100, "--events", 6, "onset", "--gdd", "-o", tmp_path / "command"]
    assert run_cli("communities", signals_path, *flags).exit_code == 0
    track = hw.track_communities(signals_path, sfreq=100, events={"onset": 6}, gdd=True)
    track.save(tmp_path / "python")
    actual = {path.name: path.read_bytes() for path in (tmp_path / "command").glob("*.tsv")}
    expected = {path.name: path.read_bytes() for path in (tmp_path / "python").glob("*.tsv")}
    assert actual == expected
    assert actual.keys() == track.tables().keys()
