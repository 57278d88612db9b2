"""What a command saves: its record, its figures and its streams."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from base64 import b64encode
from pathlib import Path

import click
import numpy as np
import pytest
from matplotlib.image import imread

import heatwire
from heatwire import report
from heatwire._utils.notes import Note, NoteKind
from heatwire.cli._figure_names import FIGURE_NAMES
from heatwire.cli._output import CommandOutput
from heatwire.report._communities import MAX_COMPARISON_FIGURES

pytestmark = pytest.mark.usefixtures("input_files")
HEATWIRE_COMMAND = [sys.executable, "-m", "heatwire"]
COMPARE = ("compare", "a.csv", "b.csv")


def test_figure_names_include_every_stretch_comparison():
    expected = {f"stretches-{index + 1}" for index in range(MAX_COMPARISON_FIGURES)}
    assert expected <= set(FIGURE_NAMES["communities"])


def test_record_has_version_inputs_and_settings(run_cli):
    run_cli("communities", "a.csv", "-o", "out", "--seed", 3)
    record = json.loads(Path("out/heatwire.json").read_text("utf-8"))
    assert record["version"] == heatwire.__version__
    assert record["inputs"][0]["sha256"] == hashlib.sha256(Path("a.csv").read_bytes()).hexdigest()
    assert record["settings"]["seed"] == 3
    assert record["settings"]["normalize"] is None


@pytest.mark.usefixtures("blank_figures")
def test_save_records_every_note_and_prints_no_detail(capsys):
    notes = [Note("a detail", NoteKind.DETAIL), 'a caveat on `negative="zero"`']
    command_output = CommandOutput(report=Path("r.html"))
    with click.Context(click.Command("edp"), info_name="edp"):
        command_output.check_paths([])
        command_output.save({}, text="", sections=lambda: [report.edp_section()], notes=notes)
    expected = ["a detail", "a caveat on --negative zero"]
    assert json.loads(Path("r.html.json").read_text("utf-8"))["notes"] == expected
    assert all(note in Path("r.html").read_text("utf-8") for note in expected)
    assert capsys.readouterr().err == f"Note: {expected[1]}.\nWrote r.html\n"


@pytest.mark.parametrize("arguments", [("--top", 1, "--top", 2), ("-o", "x.tsv", "--output=y.tsv")])
def test_cli_rejects_repeated_single_valued_option(assert_rejected, arguments):
    assert "is repeated" in assert_rejected("edp", "a.csv", *arguments)


@pytest.mark.requires_posix("EPIPE from a closed pipe")
def test_cli_saves_results_if_stdout_is_closed():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [*HEATWIRE_COMMAND, *COMPARE, "-o", "out"]
    subprocess.run(command, stdout=write_end, stderr=write_end)
    os.close(write_end)
    assert Path("out/distances.tsv").exists()


def test_cli_escapes_label_outside_console_encoding():
    Path("g.csv").write_text("source,target,weight\nπ,b,1\nb,c,2\n", encoding="utf-8")
    command = [*HEATWIRE_COMMAND, "edp", "g.csv", "-o", "e.tsv"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(command, capture_output=True, env=environment)
    assert result.returncode == 0
    assert b"\\u03c0" in result.stdout
    assert "π" in Path("e.tsv").read_text(encoding="utf-8")


@pytest.mark.requires_posix("/dev/fd and a POSIX shell")
@pytest.mark.parametrize("target", ["-", "/dev/stdout", "/dev/fd/3 3>>log.txt"])
def test_output_stream_receives_only_table_and_is_appended(run_cli, target):
    run_cli("edp", "a.csv", "-o", "e.tsv")
    Path("log.txt").write_text("earlier\n")
    command_line = f"{shlex.join(HEATWIRE_COMMAND)} edp a.csv -o {target} >> log.txt"
    assert subprocess.run(command_line, shell=True, capture_output=True).returncode == 0
    assert Path("log.txt").read_text("utf-8") == "earlier\n" + Path("e.tsv").read_text("utf-8")


@pytest.mark.usefixtures("blank_figures")
def test_dpi_flag_sets_resolution_of_figures(run_cli):
    assert run_cli("edp", "a.csv", "--dpi", 300, "--figures", "f").exit_code == 0
    assert imread("f/edp-edges.png").shape[:2] == (30, 30)


def test_dpi_flag_requires_figures_or_report(assert_rejected):
    assert "--figures or --report" in assert_rejected("edp", "a.csv", "--dpi", 300)


def test_dpi_flag_rejects_value_above_maximum(assert_rejected):
    assert "1200" in assert_rejected("edp", "a.csv", "--dpi", 10**6, "--figures", "f")


@pytest.mark.usefixtures("blank_figures")
def test_write_figures_and_write_report_use_dpi():

    sections = [report.gdd_section()]
    path, _ = report.write_figures("g", sections, dpi=600)
    assert imread(path).shape[:2] == (60, 60)
    report.write_report("r.html", sections, dpi=600)
    assert b64encode(path.read_bytes()) in Path("r.html").read_bytes()


@pytest.mark.parametrize("dpi", [0, 5, 10**6, float("nan"), "300"])
def test_write_report_rejects_invalid_dpi(dpi):
    with pytest.raises(heatwire.InputError, match="`dpi=` takes"):
        report.write_report("r.html", [], dpi=dpi)


@pytest.mark.parametrize(
    "command_line",
    [
        "edp a.csv --coordinates xyz.txt",
        "lesion a.csv --coordinates xyz.txt",
        "lesion a.csv --tract tract.csv --tract-values removed --coordinates xyz.txt",
        "gdd a.csv b.csv --coordinates xyz.txt",
        "compare cohort.npy -o out --participants p.csv --groups group --controls control "
        "--reference a.csv --coordinates xyz.txt",
        "communities a.csv --method all",
        "communities rec.npy --sfreq 100",
    ],
)
def test_figure_names_include_every_drawn_figure(run_cli, monkeypatch, command_line):
    weights = [heatwire.synthetic.connectome(8, seed=seed).weights for seed in range(16)]
    np.save("cohort.npy", weights)
    np.savetxt("tract.csv", (weights[0] > 0) / 2, delimiter=",")
    np.savetxt("xyz.txt", heatwire.synthetic.connectome(8).coordinates)
    groups = ["patient"] * 4 + ["control"] * 12
    rows = [f"s{index},{group}" for index, group in enumerate(groups)]
    Path("p.csv").write_text("\n".join(["participant_id,group", *rows]))
    monkeypatch.setattr(report.Picture, "encode", lambda *_: b"image")
    command_name, *arguments = command_line.split()

    result = run_cli(command_name, *arguments, "--figures", "f")

    assert result.exit_code == 0, result.output
    actual = {path.stem.removeprefix(f"{command_name}-") for path in Path("f").glob("*.png")}
    assert actual
    assert actual <= set(FIGURE_NAMES[command_name])
