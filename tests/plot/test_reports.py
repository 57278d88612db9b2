"""Reports and figure files, from the command line and from Python."""

import subprocess
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import heatwire as hw
from heatwire import report, synthetic
from heatwire.errors import InputError
from heatwire.report import _section
from plot.figure_helpers import Page, contains_box, draw_figure

LABELS = ["<b>=x$", "$x$", *"cdef"]
COMMANDS = [
    ["edp", "a.csv"],
    ["gdd", "a.csv", "b.csv"],
    ["lesion", "a.csv"],
    ["compare", "a.csv", "b.csv", "-o", "out"],
    ["communities", "a.csv"],
]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_section, "DEFAULT_DPI", 30)
    for name, bridges in (("a.csv", 1), ("b.csv", 2)):
        pd.DataFrame(hw.barbell(3, bridges), LABELS, LABELS).to_csv(name)
    return tmp_path


def list_file_names(directory):
    return sorted(file.name for file in Path(directory).iterdir())


def list_first_authors(report_path):
    """List the first word of each reference. The settings follow the references."""
    texts = Page(Path(report_path)).get_texts_after("References", 20)
    return [reference.split()[0] for reference in texts[: texts.index("Settings")]]


def test_report_is_self_contained_and_escapes_labels(run_cli):
    result = run_cli(
        "edp", "a.csv", "--normalize", "max", "--report", "new/r.html", "--figures", "new"
    )
    assert result.exit_code == 0
    page = Page(Path("new/r.html"))
    assert list(page.images) == [
        f"edp-{name}"
        for name in ("graph", "edges", "bottleneck-graph", "bottleneck-edges", "nodes")
    ]
    assert all(Path(f"new/{name}.png").read_bytes() == png for name, png in page.images.items())
    assert all(png.startswith(b"\x89PNG") for png in page.images.values())
    assert all(link.startswith("data:") for link in page.links)
    assert not {"b", "script"} & set(page.tags)
    assert "url(" not in page.source
    assert page.get_texts_after("cut_off", 6) == ["<b>=x$", "d", "1", "1", "inf", "1"]
    assert page.get_texts_after("normalize") == ["max"]
    assert page.get_texts_after("inputs") == ["a.csv"]


def test_figures_include_brain_if_graph_has_coordinates(run_cli):
    np.savetxt("xyz.txt", synthetic.connectome(6).coordinates)
    flags = ["--coordinates", "xyz.txt", "--figures", "f", "--figure-format", "svg"]
    run_cli("gdd", "a.csv", "b.csv", *flags)
    expected = ["gdd-brain-nodes.svg", "gdd-curve.svg", "gdd-nodes.svg", "heatwire-gdd.json"]
    assert list_file_names("f") == expected
    assert "<svg" in Path("f/gdd-curve.svg").read_text("utf-8")


def test_compare_rerun_removes_recorded_figures(run_cli):
    arguments = ["compare", "a.csv", "b.csv", "-o", "out", "--figures", "out"]
    run_cli(*arguments, "--reference", "a.csv", "--report", "out/r.html")
    page = Page(Path("out/r.html"))
    assert list(page.images) == ["compare-distances", "compare-embedding", "compare-reference"]
    assert f"{hw.gdd(hw.barbell(3, 1), hw.barbell(3, 2)).distance:.6g}" in page.texts
    run_cli(*arguments)
    pictures = [name for name in list_file_names("out") if name.endswith(("png", "html"))]
    assert pictures == ["compare-distances.png", "compare-embedding.png"]


def test_communities_report_of_matrix_shows_every_method(run_cli):
    run_cli("communities", "a.csv", "--method", "all", "--report", "r.html")
    actual = [name.removeprefix("communities-") for name in Page(Path("r.html")).images]
    assert actual == [
        "search-matrix",
        "search-graph",
        "fiedler-matrix",
        "fiedler-graph",
        "spectral-matrix",
        "spectral-coordinates",
        "spectral-graph",
    ]


def test_communities_report_of_recording_shows_track_and_events(run_cli):
    np.save("x.npy", synthetic.seizure_recording(duration=10).signals)
    run_cli("communities", "x.npy", "--sfreq", 256, "--events", 3, "<b>=x$", "--report", "r.html")
    page = Page(Path("r.html"))
    expected = ["communities-over-time", "communities-coassignment", "communities-stretches-1"]
    assert list(page.images) == expected
    assert page.get_texts_after("description", 3) == ["3", "0", "<b>=x$"]
    assert any(text.startswith("Structure beyond chance") for text in page.texts)
    assert any(text.startswith("Mucha PJ") for text in page.texts)


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda arguments: arguments[0])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--report", "a.csv"], "End its name with .html"),
        (["--report", "link.html"], "also an input"),
        (["--report", "a.csv/r.html"], "not a directory"),
        (["--figures", "a.csv/f"], "not a directory"),
        (["--report", "r.html", "--figures", "r.html"], "also another output"),
        (["--figure-format", "pdf"], "applies to --figures"),
    ],
)
def test_result_options_reject_invalid_paths_before_work(
    run_cli, working_directory, arguments, flags, message
):
    Path("link.html").hardlink_to("a.csv")
    expected_files = {file: file.read_bytes() for file in working_directory.iterdir()}
    result = run_cli(*arguments, *flags)
    assert result.exit_code == 1
    assert result.stdout == ""
    assert message in result.stderr
    assert {file: file.read_bytes() for file in working_directory.iterdir()} == expected_files


def test_write_figures_writes_nothing_if_one_is_an_input():
    Path("gdd-nodes.png").write_text("an input")
    section = report.gdd_section(hw.barbell(3, 1), hw.barbell(3, 2))
    with pytest.raises(InputError, match="also an input"):
        report.write_figures(".", [section], inputs=["gdd-nodes.png"])
    assert list_file_names(".") == ["a.csv", "b.csv", "gdd-nodes.png"]


def test_section_figures_fit_their_default_size():
    graphs, groups = synthetic.two_groups(2, n=16)
    study = hw.compare_cohort(graphs, groups=groups, subjects=list("abab"), reference=graphs[0])
    for section in (report.edp_section(hw.edp(graphs[0])), report.cohort_section(study)):
        for picture in section.pictures:
            figure = draw_figure(picture.figure)
            assert contains_box(figure.bbox_inches, figure.get_tightbbox()), picture.name


def test_picture_png_grows_only_if_artist_exceeds_figure():
    def measure_width_inches(text_position):
        figure = hw.plot.new_figure(4, 2)
        figure.text(text_position, 0.5, "text")
        figure.text(0.01, 0.5, "text")
        image = imread(BytesIO(report.Picture("", figure, "").png))
        return image.shape[1] / _section.DEFAULT_DPI

    assert measure_width_inches(0.5) == 4
    assert measure_width_inches(2) > 8


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda arguments: arguments[0])
def test_report_references_match_methods(run_cli, arguments):
    first_authors_by_command = {
        "edp": ["Chung", "Hammond"],
        "gdd": ["Hammond"],
        "lesion": ["Chung", "Dörfler", "Hammond"],
        "compare": ["Gower", "Hammond"],
        "communities": ["Gómez"],
    }
    run_cli(*arguments, "--report", "r.html")
    assert list_first_authors("r.html") == first_authors_by_command[arguments[0]]


def test_write_report_lists_references_by_key_and_not_by_text():
    citations = ["mucha2010", "chung1997", "mucha2010"]
    section = report.Section("Title", [], methods="Patients of Dr Hammond.", citations=citations)
    report.write_report("r.html", [section])
    assert list_first_authors("r.html") == ["Chung", "Mucha"]


def test_write_report_rejects_unknown_citation_key():
    with pytest.raises(InputError, match="unknown key 'chung'"):
        report.write_report("r.html", [report.Section("Title", [], citations=["chung"])])


def test_write_report_escapes_every_field():
    markup = '"><script>{{ 1 + 1 }}&amp;'
    section = report.Section(markup, [markup], [markup] * 25, markup, {markup: {markup: [markup]}})
    section.pictures.append(report.Picture(markup, hw.plot.new_figure(1, 1), markup))
    report.write_report("r.html", [section], title=markup, settings={markup: markup})
    page = Page(Path("r.html"))
    assert "script" not in page.tags
    assert list(page.images) == [markup]
    assert page.texts.count(markup) == 25 + 11  # the notes, and every other field
    assert "5 more" in page.texts


def test_cli_imports_no_report_library_without_report_flags():
    script = f"""
import sys
from heatwire.cli import main
for arguments in {[["--help"], *COMMANDS]}:
    main(arguments, standalone_mode=False)
    assert "matplotlib" not in sys.modules, arguments
    assert "jinja2" not in sys.modules, arguments
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_demo_runs_without_extras(working_directory):
    script = """
import sys
sys.modules.update(dict.fromkeys(["nilearn", "mne", "sklearn", "dask"]))
from heatwire.cli import main
main(["demo"])
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    path = working_directory.resolve() / "heatwire-demo" / "report.html"
    assert process.returncode == 0, process.stderr
    assert process.stderr == "Wrote report.html to heatwire-demo\n"
    for text in (
        "R_frontal_3, ranks 1 by bottleneck",
        "R_parietal_3, ranks 1 by bottleneck",
        "p = 0.001",
        "60 to  90 s: 2 communities",
        str(path),
    ):
        assert text in process.stdout
    expected_images = {"edp-brain-edges", "compare-embedding", "communities-over-time"}
    assert expected_images <= set(Page(path).images)


def assert_summary_states(section, expected):
    """Assert that the summary has the `expected` text, and that no caption is a question."""
    assert expected in section.summary[1]
    assert not any("?" in picture.caption for picture in section.pictures)


def test_edp_section_summary_names_top_edge():
    graph, _, _ = synthetic.planted_connectome()
    section = report.edp_section(hw.rank_edges([graph]), by="bottleneck")
    assert_summary_states(section, "highest for L_frontal_3 — R_frontal_3")


def test_lesion_section_summary_reports_too_few_null_lesions():
    graph, _, hub = synthetic.planted_connectome()
    ranking = hw.rank_lesions([graph], {"hub": [hub, graph.labels[0]]}, n_null=5)
    section = report.lesion_section(ranking, by="distance")
    assert_summary_states(section, "no p-value can reach 0.05")


def test_lesion_section_summary_reports_zero_scores():
    ranking = hw.rank_lesions([[[0, 1], [1, 0]]], n_null=19)
    section = report.lesion_section(ranking, by="distance")
    assert_summary_states(section, "No lesion scores above 0. No lesion has a p-value")


def test_edge_ranking_and_edp_section_reject_unknown_score():
    ranking = hw.rank_edges([hw.barbell(3, 1)])
    with pytest.raises(InputError, match="bottleneck"):
        ranking.table("EDP")
    with pytest.raises(InputError, match="bottleneck"):
        report.edp_section(ranking, by="EDP")


def test_edge_ranking_top_rejects_negative_count():
    with pytest.raises(InputError, match="count"):
        hw.rank_edges([hw.barbell(3, 1)]).top("edp", -1)


def test_lesion_section_rejects_unranked_lesions():
    with pytest.raises(InputError, match="rank_lesions"):
        report.lesion_section(hw.node_lesions(hw.barbell(3, 1)))
