"""Windows shells pass patterns on unexpanded, and some drives have no inode numbers."""

import os
import sys

import click
import numpy as np
import pytest

from heatwire import read_cohort
from heatwire.cli import main


def test_main_passes_channel_pattern_as_typed_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    signals = np.random.default_rng(0).normal(size=(300, 4))
    np.savetxt("Signals.csv", signals, delimiter=",", header="S1,S2,S3,T1", comments="")
    arguments = ["communities", "Signals.csv", "--sfreq", "30", "--channels", "S*"]
    monkeypatch.setattr(sys, "argv", ["heatwire", *arguments])
    windows_os = type(os)("os")
    vars(windows_os).update(vars(os), name="nt")
    monkeypatch.setattr(click.core, "os", windows_os)
    main(standalone_mode=False)
    assert "3 channels" in capsys.readouterr().out


def test_inspect_expands_pattern_of_recordings(tmp_path, run_cli):
    mne = pytest.importorskip("mne")
    signals = np.random.default_rng(0).normal(size=(2, 100))
    raw = mne.io.RawArray(signals, mne.create_info(["A1", "A2"], 100, "seeg"), verbose=False)
    for name in ("first", "second"):
        raw.save(tmp_path / f"{name}_raw.fif", verbose=False)
    output = run_cli("inspect", tmp_path / "*.fif").output
    assert "first_raw" in output
    assert "second_raw" in output


def test_read_cohort_skips_only_label_table_without_inode_numbers(tmp_path, monkeypatch):
    for name in ("a", "b"):
        np.savetxt(tmp_path / f"{name}.csv", 1 - np.eye(3), delimiter=",")
    (tmp_path / "labels.txt").write_text("x\ny\nz\n")
    read_status = os.stat

    def read_status_without_inode(*arguments, **options):
        mode, _, *other_fields = read_status(*arguments, **options)
        return os.stat_result([mode, 0, *other_fields])

    monkeypatch.setattr(os, "stat", read_status_without_inode)
    graphs = read_cohort(tmp_path, labels=tmp_path / "labels.txt")
    assert [graph.name for graph in graphs] == ["a", "b"]
