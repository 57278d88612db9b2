"""Failures, signals and concurrent runs leave either the old files or the new ones."""

import errno
import hashlib
import itertools
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from heatwire import InputError
from heatwire.io import _atomic, _output
from heatwire.io._atomic import write_files
from heatwire.io._output import OutputWriter
from results.signal_helpers import SIGNALS, raise_signal_after_renames

pytestmark = pytest.mark.usefixtures("input_files")
THREAD_TIMEOUT_SECONDS = 60


def save_run(content, names=("x.tsv", "y.tsv"), directory="out"):
    writer = OutputWriter("test", [], Path(directory))
    writer.save({Path(directory, name): content for name in names})


def read_output_directory():
    """Return the files of `out` by name, and assert that its record lists exactly those."""
    files = {path.name: path.read_bytes() for path in Path("out").iterdir()}
    record = json.loads(files.pop("heatwire.json"))
    assert record["sha256"] == {
        name: hashlib.sha256(content).hexdigest() for name, content in files.items()
    }
    return files


@pytest.mark.parametrize("failing_call", range(5))
def test_write_files_restores_old_files_if_rename_fails(monkeypatch, read_all_files, failing_call):
    expected = read_all_files()
    call_indices = itertools.count()
    original_replace = Path.replace

    def replace_or_fail(path, target):
        if next(call_indices) == failing_call:
            raise OSError(errno.ENOSPC, "No space left on device")
        return original_replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    contents = {Path(name): [b"new"] for name in ("a.csv", "c.csv", "d.csv")}
    with pytest.raises(OSError, match="No space"):
        write_files(contents, [Path("b.csv")])
    assert read_all_files() == expected


@pytest.mark.parametrize("signal_number", SIGNALS)
@pytest.mark.parametrize("rename_index", range(6))
def test_save_defers_signal_until_renames_end(signal_number, rename_index):
    save_run(b"old")
    with (
        raise_signal_after_renames(signal_number, {rename_index}),
        pytest.raises(KeyboardInterrupt),
    ):
        save_run(b"new", names=("x.tsv", "z.tsv"))
    assert read_output_directory() == {"x.tsv": b"new", "z.tsv": b"new"}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("signal_number", SIGNALS)
def test_cli_signal_during_table_leaves_no_file(
    run_cli, assert_rejected, monkeypatch, signal_number
):
    def iter_interrupted_text(_path, _table):
        yield b"source"
        signal.raise_signal(signal_number)

    run_cli("edp", "a.csv", "-o", "e.tsv")
    monkeypatch.setattr(_output, "iter_table_text", iter_interrupted_text)
    assert "Aborted" in assert_rejected("edp", "b.csv", "-o", "e.tsv")


def test_cli_treats_sigterm_during_work_as_interrupt(assert_rejected, monkeypatch):
    monkeypatch.setattr("heatwire.rank_edges", lambda *_, **__: signal.raise_signal(signal.SIGTERM))
    assert "Aborted" in assert_rejected("edp", "a.csv", "-o", "e.tsv")


def test_save_keeps_file_that_is_edited_during_staging(monkeypatch):
    def iter_text_and_edit(_path, _table):
        Path("out/x.tsv").write_text("edited")
        yield b"new"

    save_run(b"old")
    monkeypatch.setattr(_output, "iter_table_text", iter_text_and_edit)
    with pytest.raises(InputError, match="was modified"):
        save_run({"column": [1]})
    assert Path("out/x.tsv").read_text("utf-8") == "edited"


def test_save_removes_files_of_killed_run():
    Path("out").mkdir()
    _atomic.make_temporary_path(Path("out")).write_text("partial")
    Path("out", _atomic.LOCK_FILE_NAME).touch()
    save_run(b"new")
    assert read_output_directory() == {"x.tsv": b"new", "y.tsv": b"new"}


def test_save_from_concurrent_threads_leaves_one_run():
    def save_numbered_run(index):
        save_run(b"run %d" % index, names=("x.tsv", f"only-{index}.tsv"))

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(save_numbered_run, range(12), timeout=THREAD_TIMEOUT_SECONDS))
    files = read_output_directory()
    assert len(files) == 2
    assert len(set(files.values())) == 1


def test_write_files_from_concurrent_threads_replaces_one_file():
    with ThreadPoolExecutor(4) as executor:
        contents = [{Path("tiles/tile.npz"): [b"values"]} for _ in range(12)]
        list(executor.map(write_files, contents, timeout=THREAD_TIMEOUT_SECONDS))
    assert [path.read_bytes() for path in Path("tiles").iterdir()] == [b"values"]


def test_save_locks_shared_directories_without_deadlock(read_all_files):
    def save_in_both(index):
        directories = ["p", "q"] if index % 2 else ["q", "p"]
        OutputWriter("test").save({Path(name, f"{index}.tsv"): b"new" for name in directories})

    with ThreadPoolExecutor(4) as executor:
        list(executor.map(save_in_both, range(8), timeout=THREAD_TIMEOUT_SECONDS))
    saved_names = [name for name in read_all_files() if name.startswith(("p/", "q/"))]
    assert len(saved_names) == 8 * 4  # each run saves a table and its record in both directories


def test_save_waits_for_run_that_is_staging(run_cli, monkeypatch):
    is_staging = threading.Event()
    may_finish = threading.Event()
    original_iter_table_text = _output.iter_table_text

    def iter_paused_text(_path, _table):
        is_staging.set()
        may_finish.wait(THREAD_TIMEOUT_SECONDS)
        yield b"edges"

    monkeypatch.setattr(_output, "iter_table_text", iter_paused_text)
    with ThreadPoolExecutor(1) as executor:
        first_run = executor.submit(OutputWriter("edp").save, {Path("R/e.tsv"): {"x": [1]}})
        is_staging.wait(THREAD_TIMEOUT_SECONDS)
        monkeypatch.setattr(_output, "iter_table_text", original_iter_table_text)
        monkeypatch.setattr(_atomic, "LOCK_NOTICE_SECONDS", 0)
        monkeypatch.setattr(_atomic, "LOCK_TIMEOUT_SECONDS", 0)
        output = run_cli("communities", "a.csv", "-o", "R").output
        may_finish.set()
        first_run.result()
    assert "Waiting for another run" in output
    assert "Stop that run" in output
    assert run_cli("communities", "a.csv", "-o", "R").exit_code == 0
    assert Path("R/e.tsv").read_bytes() == b"edges"
