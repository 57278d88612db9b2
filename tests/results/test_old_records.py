"""A run recognizes the outputs that earlier releases recorded."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from heatwire.io._records import is_result

pytestmark = pytest.mark.usefixtures("input_files", "blank_figures")
COMPARE = ("compare", "a.csv", "b.csv")
EDP = ("edp", "a.csv")


def write_old_record(path, command, record_format, names, **settings):
    """Write a record as the release with that format did."""
    content = {"program": "heatwire", "version": "0.1.0", "command": command, "inputs": []}
    if record_format == 2 or path.name == "heatwire.json":
        settings["outputs"] = names
    content["settings"] = settings
    if record_format == 2:
        content["notes"] = []
        content["sha256"] = dict.fromkeys(names, hashlib.sha256(b"old").hexdigest())
    path.write_text(json.dumps(content, indent=2))


@pytest.fixture(params=[1, 2], ids=["format 1", "format 2"])
def old_outputs(request, input_files):
    """The outputs and records of `edp` and `compare`, as an earlier release wrote them."""
    Path("out").mkdir()
    names = ["distances.tsv", "group_test.tsv", "compare-distances.png", "r.html"]
    for name in ("e.tsv", "e_subjects.tsv", *(f"out/{name}" for name in names)):
        Path(name).write_text("old")
    for name in ("e.tsv", "e_subjects.tsv"):
        write_old_record(Path(f"{name}.json"), "edp", request.param, [name], by="edp")
    # A record that lists paths outside its directory must not cause their removal.
    names += ["../b.csv", str(Path("rec.npy").absolute())]
    write_old_record(Path("out/heatwire.json"), "compare", request.param, names)


@pytest.mark.usefixtures("old_outputs")
def test_rerun_replaces_outputs_of_old_record(run_cli, read_all_files):
    assert is_result(Path("e.tsv"))
    assert is_result(Path("out/distances.tsv"))
    assert run_cli(*EDP, "-o", "e.tsv").exit_code == 0
    result = run_cli(*COMPARE, "-o", "out", "--figures", "out", "--report", "out/r.html")
    assert result.exit_code == 0
    assert {"b.csv", "rec.npy"} < read_all_files().keys()
    assert b"old" not in read_all_files().values()


@pytest.mark.usefixtures("old_outputs")
def test_rerun_rejects_edited_or_unlisted_file_of_old_record(run_cli, assert_rejected):
    Path("e.tsv").write_text("edited")
    edit_time = Path("e.tsv.json").stat().st_mtime + 10
    os.utime("e.tsv", (edit_time, edit_time))
    Path("r.html").write_text("<tr><td>heatwire version</td><td>0.1.0</td></tr>")
    arguments = (*EDP, "-o", "e.tsv", "--report", "r.html")
    message = assert_rejected(*arguments)
    assert "e.tsv exists" in message
    assert "r.html exists" in message
    assert run_cli(*arguments, "--overwrite").exit_code == 0
