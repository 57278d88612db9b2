"""The Sphinx configuration of the documentation site, which `make docs` builds."""

import sys
from pathlib import Path

import heatwire

DOCS_DIRECTORY = Path(__file__).parent
# The site shares `manual_examples` and `public_api` with the tests.
sys.path += [str(DOCS_DIRECTORY / "_extensions"), str(DOCS_DIRECTORY.parent / "tests")]

project = "heatwire"
release = heatwire.__version__

extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx_copybutton",
    "api_pages",
    "mathml",
    "navigation",
    "tutorial_output",
]

# The pages use only the Markdown that GitHub renders too.
myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 4
smartquotes = False  # it would turn the "--" of a flag into a dash

default_role = "literal"
autodoc_typehints = "none"  # the docstrings state the types
autodoc_member_order = "groupwise"
python_maximum_signature_line_length = 88
autosummary_generate = False  # numpydoc loads that extension, but api_pages writes the pages
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"heatwire {release}"
html_math_renderer = "mathml"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
copybutton_exclude = ".gp, .go"  # the prompts and the output of a doctest
