"""Which files of a directory `read_cohort` reads, and how it names their graphs."""

from pathlib import PureWindowsPath

import numpy as np
import pytest

from heatwire import read_cohort
from heatwire.errors import InputError
from heatwire.io._discovery import sort_paths
from heatwire.io._output import OutputWriter
from inputs.samples import (
    NAMES,
    make_weights,
    write_matrix,
    write_rows,
    write_text,
)

WEIGHTS = make_weights()


def test_read_cohort_skips_tables_but_not_subjects(tmp_path):
    for index in (1, 2):
        write_matrix(tmp_path / f"sub-0{index}.csv", index * WEIGHTS)
    write_text(tmp_path / "participants.tsv", "participant_id\tage\nsub-01\t3\n")
    atlas_rows = [[str(index), name, "L"] for index, name in enumerate(NAMES)]
    write_rows(tmp_path / "atlas.csv", atlas_rows)
    OutputWriter("edp").save({tmp_path / "edges.tsv": {"source": [0], "target": [1]}})
    write_text(tmp_path / "._sub-01.csv", "\0")
    assert [graph.name for graph in read_cohort(tmp_path)] == ["sub-01", "sub-02"]
    write_text(tmp_path / "sub-03.csv", "Page not found\n")
    with pytest.raises(InputError, match="sub-03"):
        read_cohort(tmp_path)


def test_read_cohort_names_equal_file_names_by_directory(tmp_path):
    for subject in "ab":
        (tmp_path / subject).mkdir()
        np.save(tmp_path / subject / "sc.npy", WEIGHTS)
    assert [graph.name for graph in read_cohort(tmp_path / "*/sc.npy")] == ["a/sc", "b/sc"]
    with pytest.raises(InputError, match="subdirectories"):
        read_cohort(tmp_path)


@pytest.mark.parametrize(
    "text",
    ["Error: the job ran too long\n", "Traceback:\n  File matrix, line 1\nKeyError: 'x'\n", ""],
)
def test_read_cohort_rejects_subject_file_without_graph(tmp_path, text):
    write_text(tmp_path / "alice.csv", text)
    write_matrix(tmp_path / "bob.csv", WEIGHTS)
    write_matrix(tmp_path / "eve.csv", WEIGHTS)
    with pytest.raises(InputError, match="alice"):
        read_cohort(tmp_path)


def test_compare_reports_skipped_files(tmp_path, run_cli):
    scans = tmp_path / "scans"
    scans.mkdir()
    for index in range(3):
        write_matrix(scans / f"s{index}.csv", make_weights(seed=index))
    write_text(scans / "s3.xls", "")
    write_text(scans / "regions.csv", "\n".join(NAMES))
    assert run_cli("compare", scans / "s?.csv", "-o", scans).exit_code == 0
    result = run_cli("compare", scans, "-o", tmp_path / "out")
    assert result.exit_code == 0
    for name in ("s3.xls", "regions.csv", "distances.tsv"):
        assert name in result.output
        assert name in (tmp_path / "out/heatwire.json").read_text("utf-8")


@pytest.mark.parametrize("name", ["participants.csv", "people.csv"])
def test_read_cohort_skip_adds_no_note(tmp_path, name):
    for subject in ("s1", "s2"):
        np.savetxt(tmp_path / f"{subject}.csv", make_weights())
    (tmp_path / name).write_text("id,age,sex\ns1,30,F\ns2,40,M\n")
    graphs = read_cohort(tmp_path, skip=tmp_path / name)
    assert [(graph.name, graph.notes) for graph in graphs] == [("s1", ()), ("s2", ())]


def test_read_cohort_skips_name_list_with_multiword_names(tmp_path):
    np.savetxt(tmp_path / "subject.txt", WEIGHTS)
    names = [*"ABCD", "Left Frontal Pole", "Right Frontal Pole"]
    write_text(tmp_path / "regions.txt", "\n".join(names))
    (graph,) = read_cohort(tmp_path)
    assert graph.notes == ("left out: regions.txt (tables of words)",)


def test_read_cohort_marks_generated_names(tmp_path):
    np.save(tmp_path / "a.npy", [WEIGHTS, WEIGHTS])
    np.savez(tmp_path / "b.npz", weights=[WEIGHTS, WEIGHTS], subjects=["s1", "s2"])
    np.save(tmp_path / "c[0].npy", WEIGHTS)
    actual = {graph.name: graph.has_generated_name for graph in read_cohort(tmp_path)}
    assert actual == {"a[0]": True, "a[1]": True, "s1": False, "s2": False, "c[0]": False}


@pytest.mark.requires_posix("a carriage return in a file name")
def test_read_cohort_skips_and_names_macos_icon(tmp_path):
    write_matrix(tmp_path / "a.csv", WEIGHTS)
    (tmp_path / "Icon\r").touch()
    (graph,) = read_cohort(tmp_path)
    assert graph.notes == ("left out: 'Icon\\r' (not named like a graph's file)",)


def test_sort_paths_keeps_letter_case_on_windows():
    actual = sort_paths(map(PureWindowsPath, ["a.csv", "C.csv", "b.csv", "B2.csv"]))
    assert [path.name for path in actual] == ["B2.csv", "C.csv", "a.csv", "b.csv"]
