"""Write a page for each public function and class, and link to it wherever code names it."""

import inspect
import re
import shutil
from pathlib import Path

from docutils import nodes
from numpydoc.docscrape import NumpyDocString
from sphinx import addnodes

from public_api import find_public_members, find_public_objects, list_heatwire_bases

API_DIRECTORY = "api"
OVERVIEW_PAGE = "api"
# The title of each group of pages, and the packages whose objects it holds.
GROUPS = {
    "Graphs and files": ["graph", "io", "errors"],
    "Diffusion": ["diffusion"],
    "Cohort studies": ["cohort"],
    "Communities and recordings": ["communities", "timeseries"],
    "Plots": ["plot"],
    "Reports": ["report"],
    "Synthetic data": ["synthetic"],
}
PACKAGE_GROUPS = {package: title for title, packages in GROUPS.items() for package in packages}
CODE_PATTERN = re.compile(r"(?:heatwire\.|hw\.)?(?P<name>[\w.]+)(?:\(.*\))?")
# Sphinx calls handlers in ascending priority, and numpydoc's have the default of 500.
BEFORE_NUMPYDOC = 400
AFTER_NUMPYDOC = 600


def get_short_name(name):
    return name.rpartition(".")[2]


def format_heading(title, underline):
    return f"{title}\n{underline * len(title)}\n\n"


def format_object_page(name, value):
    heading = format_heading(get_short_name(name), "=")
    module, _, short_name = name.rpartition(".")
    page = f"{heading}.. currentmodule:: {module}\n\n"
    if not inspect.isclass(value):
        return f"{page}.. autofunction:: {short_name}\n"
    page += f".. autoclass:: {short_name}\n"
    members = sorted(find_public_members(value))
    return f"{page}   :members: {', '.join(members)}\n" if members else page


def format_summary_table(title, names):
    """Format a section that lists `names` with the first sentence of each docstring."""
    if not names:
        return ""
    table = format_heading(title, "-") + ".. list-table::\n\n"
    for name in names:
        summary = " ".join(NumpyDocString(find_public_objects()[name].__doc__)["Summary"])
        table += f"   * - :py:obj:`~{name}`\n     - {summary}\n"
    entries = "".join(f"   {name}\n" for name in names)
    return f"{table}\n.. toctree::\n   :hidden:\n\n{entries}\n"


def link_parameter_types(app, config):
    """Make numpydoc link each public class that the type of a parameter or a result names."""
    config.numpydoc_xref_param_type = True
    config.numpydoc_xref_ignore = "all"
    # `numpydoc_xref_aliases` would be merged with links to the manuals of Python and NumPy.
    config.numpydoc_xref_aliases_complete = {
        get_short_name(name): f":py:class:`~{name}`"
        for name, value in find_public_objects().items()
        if inspect.isclass(value)
    }


def write_api_pages(app):
    directory = Path(app.srcdir, API_DIRECTORY)
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    groups = {title: {"Functions": [], "Classes": []} for title in GROUPS}
    for name, value in sorted(find_public_objects().items()):
        (directory / f"{name}.rst").write_text(format_object_page(name, value), encoding="utf-8")
        title = PACKAGE_GROUPS[value.__module__.split(".")[1]]
        groups[title]["Classes" if inspect.isclass(value) else "Functions"].append(name)
    for title, sections in groups.items():
        tables = [format_summary_table(*section) for section in sections.items()]
        page = format_heading(title, "=") + "".join(tables)
        (directory / f"{GROUPS[title][0]}.rst").write_text(page, encoding="utf-8")


def append_group_toctree(app, docname, source):
    if docname == OVERVIEW_PAGE:
        entries = "".join(f"/{API_DIRECTORY}/{packages[0]}\n" for packages in GROUPS.values())
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{entries}```\n"


def merge_inherited_attributes(app, what, name, value, options, lines):
    """Add to a class's docstring the attributes that only its base classes describe."""
    if what != "class":
        return
    docstring = NumpyDocString("\n".join(lines))
    for base in list_heatwire_bases(value)[1:]:
        described = {key for entry in docstring["Attributes"] for key in entry.name.split(", ")}
        inherited = NumpyDocString(inspect.getdoc(base))["Attributes"]
        docstring["Attributes"] += [entry for entry in inherited if entry.name not in described]
    lines[:] = str(docstring).splitlines()


def hide_result_signature(app, what, name, value, options, signature, return_annotation):
    """Omit the signature of a class without documented parameters, which users never construct."""
    if what == "class" and signature and not NumpyDocString(inspect.getdoc(value))["Parameters"]:
        return "", None
    return None


def link_public_names(app, doctree):
    """Turn inline code that names a public object into a link to its page."""
    targets = {get_short_name(name): name for name in find_public_objects()}
    targets |= {name.removeprefix("heatwire."): name for name in find_public_objects()}
    for literal in list(doctree.findall(nodes.literal)):
        match = CODE_PATTERN.fullmatch(literal.astext())
        if not match or match["name"] not in targets:
            continue
        if isinstance(literal.parent, nodes.reference | addnodes.pending_xref | nodes.title):
            continue
        # A bare lowercase word, such as `edp`, may name a column or a command instead.
        if literal.astext().isalpha() and literal.astext().islower():
            continue
        target = targets[match["name"]]
        link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
        literal.replace_self(link)
        link += literal


def setup(app):
    app.connect("config-inited", link_parameter_types, AFTER_NUMPYDOC)
    app.connect("builder-inited", write_api_pages)
    app.connect("source-read", append_group_toctree)
    app.connect("autodoc-process-docstring", merge_inherited_attributes, BEFORE_NUMPYDOC)
    app.connect("autodoc-process-signature", hide_result_signature, BEFORE_NUMPYDOC)
    app.connect("doctree-read", link_public_names)
