import signal
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import heatwire
from heatwire import report


@pytest.fixture
def input_files(tmp_path, monkeypatch):
    """Two small graphs and a recording in the working directory."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("a.csv", "b.csv")):
        np.savetxt(name, heatwire.synthetic.connectome(8, seed=seed).weights, delimiter=",")
    np.save("rec.npy", np.random.default_rng(0).normal(size=(5, 600)))


@pytest.fixture
def read_all_files():
    """Return a function that maps each file below the working directory to its content."""

    def read_files():
        return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    return read_files


@pytest.fixture
def assert_rejected(run_cli, read_all_files):
    """Assert that a command fails and changes no file, and return its output."""

    def run_rejected_command(*arguments):
        expected = read_all_files()
        result = run_cli(*arguments)
        assert result.exit_code != 0
        assert read_all_files() == expected
        return result.output

    return run_rejected_command


@pytest.fixture
def blank_figures(monkeypatch):
    """Replace each command's figures by tiny ones, whose color differs between runs."""
    rng = np.random.default_rng(0)

    def patch_section(function_name, figure_names):
        def build_section(*_arguments, **_options):
            figure = Figure(figsize=(0.1, 0.1), facecolor=tuple(rng.random(3)))
            figure.add_axes((0.2, 0.2, 0.5, 0.5)).set_axis_off()
            pictures = [report.Picture(name, figure, "") for name in figure_names]
            return report.Section(function_name, [], pictures=pictures)

        monkeypatch.setattr(report, function_name, build_section)

    patch_section("edp_section", ["edp-edges", "edp-nodes"])
    patch_section("lesion_section", ["lesion-distance"])
    patch_section("gdd_section", ["gdd-curve", "gdd-nodes"])
    patch_section("cohort_section", ["compare-distances", "compare-embedding"])
    patch_section("communities_section", ["communities-search-matrix"])


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """A test run in the background inherits an ignored SIGINT."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)
