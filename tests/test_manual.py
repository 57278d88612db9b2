"""Every example in the manual runs and prints what it shows, and every link works."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import heatwire
from heatwire.synthetic import connectome, seizure_recording
from manual_examples import EXAMPLE_PATTERN, run_example

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))  # `make docs` runs their examples


def write_readme_inputs():
    """Write the input files that the examples in the README assume."""
    mne = pytest.importorskip("mne")
    np.savetxt("connectome.csv", connectome(40).weights, delimiter=",")
    Path("scans").mkdir()
    for seed in range(4):
        np.savetxt(f"scans/{seed}.csv", connectome(40, seed=seed).weights, delimiter=",")
    signals = seizure_recording().signals[:, :5000]
    info = mne.create_info(len(signals), 250, "seeg")
    mne.io.RawArray(1e-4 * signals / abs(signals).max(), info).export("seizure.edf")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if EXAMPLE_PATTERN.search(page.read_text(encoding="utf-8"))],
    ids=lambda page: page.name,
)
def test_manual_examples_print_shown_output(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "README.md":
        write_readme_inputs()
    namespace = {"__name__": "manual"}
    for language, code, expected in EXAMPLE_PATTERN.findall(page.read_text(encoding="utf-8")):
        if language == "sh" and shutil.which("sh") is None:
            pytest.skip("the remaining examples need a POSIX shell")
        run_example(language, code, expected, namespace)


@pytest.mark.parametrize("page", PAGES + TUTORIALS, ids=lambda page: page.name)
def test_manual_links_resolve(page):
    text = re.sub(r"<!--.*-->", "", page.read_text(encoding="utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / (target or page.name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_api_page_lists_every_public_name():
    text = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in heatwire.__all__ if f"`{name}" not in text] == ["__version__"]


def list_dotted_names():
    """List each name of the form heatwire.X.Y in the manual, which also imports heatwire as hw."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
    suffixes = set(re.findall(r"\b(?:heatwire|hw)((?:\.\w+){2,})", text))
    return sorted(f"heatwire{suffix}" for suffix in suffixes)


@pytest.mark.parametrize("name", list_dotted_names())
def test_manual_name_resolves_after_import_heatwire(name):
    # Each name needs a new process, because any import can set an attribute on a package.
    command = [sys.executable, "-c", f"import heatwire; {name}"]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
