"""A run replaces or removes only its own unchanged files, and lists every other conflict."""

import errno
import json
import os
import runpy
import shutil
import stat
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import heatwire
from heatwire import report
from heatwire.cli import _demo
from heatwire.io._records import is_result

pytestmark = pytest.mark.usefixtures("input_files", "blank_figures")
COMPARE = ("compare", "a.csv", "b.csv")
EDP = ("edp", "a.csv")
USER_TEXT = "written by the user"
# An input with this content gives a different error if the command reads it before the check.
INVALID_INPUT_TEXT = "not a graph or a recording"


def list_file_names(directory):
    return {path.name for path in Path(directory).rglob("*") if path.is_file()}


def append_text(path, text="edited"):
    with Path(path).open("a") as file:
        file.write(text)


def deny_writing(monkeypatch, is_denied):
    """Make opening a path for writing fail. File modes would not stop the superuser."""
    original_open = Path.open

    def open_or_fail(path, mode="r", *arguments, **options):
        if set(mode) & set("wxa+") and is_denied(path):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return original_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_or_fail)


@pytest.mark.parametrize(
    ("user_file", "arguments"),
    [
        ("events.tsv", ("communities", "rec.npy", "--sfreq", 100, "-o", ".")),
        ("distances.tsv", (*COMPARE, "-o", ".")),
        ("heatwire.json", (*COMPARE, "-o", ".")),
        ("e.tsv", (*EDP, "-o", "e.tsv")),
        ("e.tsv.json", (*EDP, "-o", "e.tsv")),
        ("r.html", (*EDP, "--report", "r.html")),
        ("r.html.json", (*EDP, "--report", "r.html")),
        ("l.tsv", ("lesion", "a.csv", "-o", "l.tsv")),
        ("gdd-curve.png", ("gdd", "a.csv", "b.csv", "--figures", ".")),
        ("heatwire-gdd.json", ("gdd", "a.csv", "b.csv", "--figures", ".")),
        ("report.html", ("demo", "-o", ".")),
    ],
)
def test_output_check_rejects_user_file_before_reading_inputs(
    assert_rejected, user_file, arguments
):
    Path(user_file).write_text(USER_TEXT)
    for name in ("a.csv", "rec.npy"):
        Path(name).write_text(INVALID_INPUT_TEXT)
    assert f"{user_file} exists" in assert_rejected(*arguments)


@pytest.mark.parametrize(
    ("user_file", "arguments"),
    [
        ("e.tsv", (*EDP, "-o", "e.tsv")),
        ("e.tsv", ("lesion", "a.csv", "-o", "e.tsv")),
        ("gdd-curve.png", ("gdd", "a.csv", "b.csv", "--figures", ".")),
        ("heatwire.json", (*COMPARE, "-o", ".")),
        ("scores.tsv", ("communities", "a.csv", "-o", ".")),
    ],
)
def test_overwrite_replaces_user_file(run_cli, user_file, arguments):
    Path(user_file).write_text(USER_TEXT)
    assert run_cli(*arguments, "--overwrite").exit_code == 0
    assert Path(user_file).read_bytes() != USER_TEXT.encode()
    assert run_cli(*arguments).exit_code == 0


def test_demo_overwrite_replaces_report_without_record(run_cli, monkeypatch):
    for name in ("ranking", "cohort", "tracking"):
        monkeypatch.setattr(_demo, f"_run_{name}_demo", lambda: ([], [report.Section("Demo", [])]))
    Path("report.html").write_text("old")
    assert run_cli("demo", "-o", ".", "--overwrite").exit_code == 0
    assert "Demo" in Path("report.html").read_text("utf-8")
    assert run_cli("demo", "-o", ".").exit_code == 0


def test_example_replaces_user_file_only_with_overwrite():
    script = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "script.py"))
    command = script["make_example_command"]("x.png")(lambda: Figure(figsize=(0.1, 0.1)))
    Path("x.png").write_text(USER_TEXT)
    assert "--overwrite" in CliRunner().invoke(command).output
    assert Path("x.png").read_text("utf-8") == USER_TEXT
    for arguments in (["--overwrite"], []):
        assert CliRunner().invoke(command, arguments).output == "Wrote x.png\n"


def test_output_check_replaces_result_only_if_unmodified(run_cli, assert_rejected):
    Path("e.tsv").touch()  # as mktemp leaves it
    for name in ("a.csv", "b.csv"):
        assert run_cli("edp", name, "-o", "e.tsv").exit_code == 0
    append_text("e.tsv")
    assert "e.tsv exists, and was modified" in assert_rejected(*EDP, "-o", "e.tsv")
    assert run_cli(*EDP, "-o", "other.tsv").exit_code == 0
    Path("e.tsv").rename("moved.tsv")
    assert run_cli(*EDP, "-o", "e.tsv").exit_code == 0


@pytest.mark.parametrize("change", ["line ends", "no record"])
def test_output_check_lists_all_conflicts(run_cli, assert_rejected, change):
    arguments = (*COMPARE, "-o", "out", "--figures", "out", "--figure-format", "svg")
    run_cli(*arguments)
    expected = list_file_names("out")
    if change == "no record":
        Path("out/heatwire.json").unlink()
    else:
        for path in Path("out").iterdir():
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    message = assert_rejected(*arguments)

    assert all(f"{name} exists" in message for name in expected - {"heatwire.json"})
    assert "--overwrite" in message
    assert run_cli(*arguments, "--overwrite").exit_code == 0
    assert list_file_names("out") == expected


@pytest.mark.usefixtures("require_symlinks")
@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_output_check_rejects_input_and_its_links(assert_rejected, flags):
    Path("soft").symlink_to("a.csv")
    Path("hard").hardlink_to("a.csv")
    for name in ("a.csv", "soft", "hard"):
        assert "also an input" in assert_rejected(*EDP, "-o", name, *flags)


def test_rerun_keeps_recorded_file_that_is_now_an_input():
    study = heatwire.compare_cohort(heatwire.read_cohort(["a.csv", "b.csv"]))
    study.save("out")
    ranking = heatwire.rank_edges(heatwire.read_cohort(["a.csv"]))
    ranking.save("out", inputs=["out/distances.tsv"], overwrite=True)
    assert Path("out/distances.tsv").exists()
    assert not Path("out/embedding.tsv").exists()


def test_output_check_saves_nothing_if_one_path_is_invalid(run_cli, assert_rejected, monkeypatch):
    run_cli(*EDP, "-o", "e.tsv")
    Path("locked").mkdir()
    arguments = ("edp", "b.csv", "-o", "e.tsv")
    with monkeypatch.context() as patch:
        deny_writing(patch, lambda path: path.parent.name == "locked")
        assert "read-only" in assert_rejected(*arguments, "--nodes", "locked/n.tsv")
        assert "read-only" in assert_rejected(*arguments, "--figures", "locked/new")
    assert "does not exist" in assert_rejected(*arguments, "--nodes", "absent/n.tsv")
    assert ".tsv or .csv" in assert_rejected(*arguments, "--nodes", "e.tsv.json")
    for name in ("e.tsv", "E.tsv"):
        assert "another output" in assert_rejected(*arguments, "--nodes", name)
    Path("absent").mkdir()
    assert run_cli(*arguments, "--nodes", "absent/n.tsv", "--figures", "locked/new").exit_code == 0


def test_output_check_finds_open_file_before_reading_inputs(run_cli, assert_rejected, monkeypatch):
    run_cli(*EDP, "-o", "e.csv")
    Path("bad.csv").write_text(INVALID_INPUT_TEXT)
    with monkeypatch.context() as patch:
        deny_writing(patch, lambda path: path.name == "e.csv")
        message = assert_rejected("edp", "bad.csv", "-o", "e.csv", "--overwrite")
    assert "Excel, close it" in message
    assert "read-only" in message
    assert run_cli(*EDP, "-o", "e.csv").exit_code == 0


def patch_file_status(monkeypatch, field_index, convert):
    """Make `Path.stat` apply `convert` to one field of its result."""
    original_stat = Path.stat

    def get_patched_status(path, **options):
        fields, named_fields = original_stat(path, **options).__reduce__()[1]
        fields = list(fields)
        fields[field_index] = convert(fields[field_index])
        return os.stat_result(fields, named_fields)

    monkeypatch.setattr(Path, "stat", get_patched_status)


def test_output_check_ignores_read_only_attribute_of_directory(run_cli, monkeypatch):
    patch_file_status(monkeypatch, stat.ST_MODE, lambda mode: mode & ~0o222)
    monkeypatch.setattr(os, "access", lambda _path, mode: mode != os.W_OK)
    assert run_cli(*EDP, "-o", "e.tsv").exit_code == 0


@pytest.mark.parametrize("inode_number", [0, 7])
def test_output_check_works_without_inode_numbers(
    run_cli, assert_rejected, monkeypatch, inode_number
):
    patch_file_status(monkeypatch, stat.ST_INO, lambda _: inode_number)
    for _ in range(2):
        assert run_cli(*EDP, "-o", "e.tsv").exit_code == 0
    assert "also an input" in assert_rejected(*EDP, "-o", Path("a.csv").absolute(), "--overwrite")


def test_rerun_leaves_one_run_in_output_directory(run_cli, assert_rejected):
    run_cli(*COMPARE, "-o", "out", "--figures", "out/figures", "--report", "out/r.html")
    assert "results of 'heatwire compare'" in assert_rejected("communities", "a.csv", "-o", "out")
    Path("out/user.txt").write_text(USER_TEXT)

    output = run_cli(*COMPARE, "-o", "out", "--metric", "edd").output

    assert list_file_names("out") == {"distances.tsv", "embedding.tsv", "heatwire.json", "user.txt"}
    removal_line = next(line for line in output.splitlines() if line.startswith("Removed"))
    assert "r.html" in removal_line
    assert "compare-embedding.png" in removal_line
    assert is_result(Path("out/embedding.tsv"))
    assert not is_result(Path("out/user.txt"))
    assert run_cli("communities", "a.csv", "-o", "out", "--overwrite").exit_code == 0
    assert list_file_names("out") == {"communities.tsv", "scores.tsv", "heatwire.json", "user.txt"}


@pytest.mark.parametrize("rerun_format", ["svg", "pdf"])
def test_figures_rerun_keeps_copies_and_other_commands(run_cli, rerun_format):
    arguments = (*EDP, "--figures", "f", "--figure-format")
    run_cli(*arguments, "svg")
    run_cli("lesion", "a.csv", "--figures", "f")
    shutil.copy("f/edp-edges.svg", "f/edp-edges-final.svg")
    append_text("f/edp-edges-final.svg")
    Path("f/edp-nodes.svg").rename("f/edp-nodes-renamed.svg")

    assert run_cli(*arguments, rerun_format).exit_code == 0

    assert list_file_names("f") == {
        f"edp-edges.{rerun_format}",
        f"edp-nodes.{rerun_format}",
        "heatwire-edp.json",
        "edp-edges-final.svg",
        "edp-nodes-renamed.svg",
        "lesion-distance.png",
        "heatwire-lesion.json",
    }
    assert Path("f/edp-edges-final.svg").read_text("utf-8").endswith("edited")


@pytest.mark.parametrize("edited_file", ["f/edp-edges.png", "r.html"])
def test_rerun_rejects_edited_figure_or_report(run_cli, assert_rejected, edited_file):
    arguments = (*EDP, "-o", "e.tsv", "--figures", "f", "--report", "r.html")
    for _ in range(2):
        assert run_cli(*arguments).exit_code == 0
    append_text(edited_file)
    assert f"{Path(edited_file)} exists" in assert_rejected(*arguments)


@pytest.mark.parametrize("directory", ["out", "elsewhere"])
def test_output_check_rejects_report_of_another_command(run_cli, assert_rejected, directory):
    run_cli(*COMPARE, "-o", "out", "--report", f"{directory}/report.html")
    assert "report.html exists" in assert_rejected(*EDP, "--report", f"{directory}/report.html")


@pytest.mark.parametrize("command", ["edp", "lesion"])
def test_rerun_with_one_graph_removes_subjects_table(run_cli, command):
    for _ in range(2):
        assert run_cli(command, "a.csv", "b.csv", "-o", "e.tsv").exit_code == 0
    assert "e_subjects.tsv" in run_cli(command, "a.csv", "-o", "e.tsv").output
    assert list(Path().glob("e_*")) == []


def test_output_check_lists_subjects_table_with_other_conflicts(assert_rejected):
    for name in ("e.tsv", "e_subjects.tsv"):
        Path(name).write_text(USER_TEXT)
    message = assert_rejected(*EDP, "b.csv", "-o", "e.tsv")
    assert "e.tsv exists" in message
    assert "e_subjects.tsv exists" in message


def test_rerun_keeps_separate_output_named_like_subjects_table(run_cli, assert_rejected):
    run_cli("edp", "b.csv", "-o", "all_subjects.tsv")
    for _ in range(2):
        assert run_cli(*EDP, "-o", "all.tsv").exit_code == 0
    assert "all_subjects.tsv exists" in assert_rejected(*EDP, "b.csv", "-o", "all.tsv")


def test_output_check_ignores_record_copied_under_other_name(run_cli, assert_rejected):
    run_cli(*EDP, "-o", "e.tsv")
    shutil.copy("e.tsv", "copy.tsv")
    shutil.copy("e.tsv.json", "copy.tsv.json")
    assert "copy.tsv exists" in assert_rejected(*EDP, "-o", "copy.tsv")
    assert run_cli(*EDP, "-o", "copy.tsv", "--overwrite").exit_code == 0
    assert Path("e.tsv").exists()


@pytest.mark.usefixtures("require_symlinks")
def test_rerun_replaces_links_and_not_their_targets(run_cli):
    run_cli(*COMPARE, "-o", "A", "--report", "A/r.html")
    expected = {path: path.read_bytes() for path in Path("A").iterdir()}
    Path("B").mkdir()
    for path in expected:
        Path("B", path.name).symlink_to(path.absolute())

    assert run_cli(*COMPARE, "-o", "B", "--metric", "edd").exit_code == 0

    assert {path: path.read_bytes() for path in Path("A").iterdir()} == expected
    assert not any(path.is_symlink() for path in Path("B").iterdir())


@pytest.mark.usefixtures("require_symlinks")
@pytest.mark.parametrize(
    "arguments",
    [
        (*EDP, "-o", "loop"),
        (*EDP, "--report", "loop.html"),
        (*EDP, "--figures", "loop/f"),
        ("communities", "a.csv", "-o", "loop"),
        (*COMPARE, "-o", "loop"),
    ],
)
def test_output_check_rejects_loop_of_links(run_cli, assert_rejected, arguments):
    for name in ("loop", "loop.html"):
        Path(name).symlink_to(name)
    assert "loop of" in assert_rejected(*arguments, "--overwrite")
    for name in ("loop", "loop.html"):
        Path(name).unlink()
    assert run_cli(*arguments).exit_code == 0


@pytest.mark.parametrize("arguments", [COMPARE, ("communities", "a.csv")])
def test_save_keeps_user_files_in_unfinished_directory(run_cli, read_all_files, arguments):
    Path("out/.unfinished/tiles").mkdir(parents=True)
    expected = {"out/.unfinished/draft.txt", "out/.unfinished/tiles/user.npz", "out/.heatwire-x"}
    for name in expected:
        Path(name).write_text(USER_TEXT)
    assert run_cli(*arguments, "-o", "out").exit_code == 0
    assert {name for name in read_all_files() if name.startswith("out/.")} == expected


@pytest.mark.parametrize("name", ["x.xlsx", "x.csv.gz", "x.npy", "X.MAT", "x.json", "x.parquet"])
def test_output_check_rejects_name_of_another_format(run_cli, assert_rejected, name):
    Path("bad.csv").write_text(INVALID_INPUT_TEXT)
    for flag in ("-o", "--nodes"):
        assert ".tsv or .csv" in assert_rejected("edp", "bad.csv", flag, name)
    assert run_cli(*EDP, "-o", "x.tsv", "--nodes", "x.csv").exit_code == 0


def save_study(**options):
    heatwire.compare_cohort(heatwire.read_cohort(["a.csv", "b.csv"])).save(".", **options)


def save_track(**options):
    heatwire.track_communities(np.load("rec.npy"), sfreq=100).save(".", **options)


def save_report(**options):
    report.write_report("r.html", [], **options)


def save_figures(**options):
    report.write_figures(".", [report.gdd_section()], **options)


@pytest.mark.parametrize(
    ("user_file", "save"),
    [
        ("distances.tsv", save_study),
        ("windows.tsv", save_track),
        ("r.html", save_report),
        ("gdd-curve.png", save_figures),
    ],
)
def test_python_writers_replace_user_file_only_with_overwrite(user_file, save):
    Path(user_file).write_text(USER_TEXT)
    with pytest.raises(heatwire.InputError, match=r"(?s)exists.*`overwrite=True`"):
        save()
    with pytest.raises(heatwire.InputError, match="also an input"):
        save(overwrite=True, inputs=[user_file])
    assert Path(user_file).read_text("utf-8") == USER_TEXT
    save(overwrite=True)
    assert Path(user_file).read_bytes() != USER_TEXT.encode()
    save()


def test_write_figures_keeps_figures_of_earlier_calls():
    for build_section in (report.gdd_section, report.lesion_section, report.gdd_section):
        report.write_figures("f", [build_section()])
    expected = {"gdd-curve.png", "gdd-nodes.png", "lesion-distance.png"}
    actual = json.loads(Path("f/heatwire-figures.json").read_text("utf-8"))["sha256"].keys()
    assert actual == expected
    assert list_file_names("f") == {*expected, "heatwire-figures.json"}
