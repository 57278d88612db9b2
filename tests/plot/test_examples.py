"""The scripts in examples/ run, and draw the expected figures."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from heatwire import synthetic
from heatwire.report import Picture, _section
from plot.figure_helpers import get_legend_labels

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def run_script(name, *arguments):
        command = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]
        return CliRunner().invoke(command, arguments, catch_exceptions=False)

    return run_script


@pytest.fixture
def render_example(run_example, monkeypatch):
    """Run a script, and return the figure that it saved."""
    saved_figures = []
    encode = Picture.encode

    def record_figure(picture, file_format):
        saved_figures.append(picture.figure)
        return encode(picture, file_format)

    def render_script(name, *arguments):
        assert run_example(name, *arguments).output == f"Wrote {name}.png\n"
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return saved_figures[-1]

    monkeypatch.setattr(Picture, "encode", record_figure)
    monkeypatch.setattr(_section, "DEFAULT_DPI", 30)
    return render_script


def test_paper_figure_1_has_exact_values(render_example):
    _, ratio_ax, curve_ax, graph_ax, _ = render_example("paper_figure_1").axes
    ratio_by_size = dict(ratio_ax.lines[0].get_xydata().tolist())
    expected = [1.176100, 1.488872, 3.131302, 6.495803, 16.666417]
    assert [ratio_by_size[size] for size in (4, 5, 10, 20, 50)] == pytest.approx(expected, abs=1e-6)
    assert get_legend_labels(curve_ax) == ["GDD² = 0.03456 at t = 0.2554"]
    values = np.unique(graph_ax.collections[1].get_array().round(4))
    assert values.tolist() == [0.1515, 0.1686, 0.1859, 0.2768]


def test_paper_figure_2_reports_synthetic_data(render_example):
    figure = render_example("paper_figure_2")
    assert figure.get_suptitle() == "Synthetic data, not the published scan"
    assert len(figure.subfigs[0].axes[0].collections[1].get_segments()) == 336
    assert figure.subfigs[1].axes[-1].get_ylabel() == "mean EDP of a node's edges"


def test_paper_figure_2_requires_coordinates_for_file(render_example, run_example):
    graph = synthetic.connectome(20)
    np.save("a.npy", graph.weights)
    np.savetxt("xyz.txt", graph.coordinates)
    assert "--coordinates" in run_example("paper_figure_2", "a.npy").stderr
    figure = render_example("paper_figure_2", "a.npy", "--coordinates", "xyz.txt")
    assert len(figure.subfigs[1].axes[0].collections[1].get_offsets()) == 20


def test_paper_figure_3_distance_falls_to_zero(render_example):
    for ax in render_example("paper_figure_3").axes:
        distance = ax.lines[0].get_ydata()
        assert (np.diff(distance) < 0).all()
        assert distance[-1] == 0


def test_slides_when_to_stop_finds_planted_clusters(render_example):
    figure = render_example("slides_when_to_stop")
    assert [box.get_width() for box in figure.axes[0].patches] == [4] * 4
    assert figure.axes[2].get_title() == "Stopped at 4 clusters"


def test_slides_results_shows_both_methods(render_example):
    assert [ax.get_title() for ax in render_example("slides_results").axes] == [
        "Channel HC1",
        "Communities by hierarchical Fiedler",
        "Communities by spectral coordinates",
        "Modularity",
        "Significant changes of community",
    ]


def test_overview_has_three_titled_panels(render_example):
    titles = [ax.get_title() for ax in render_example("overview").axes[:3]]
    assert titles == ["Rank edges", "Compare a cohort", "Follow communities"]
