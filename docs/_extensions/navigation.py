"""Build the sidebar from the headings and the links of index.md, which stays plain Markdown."""

import re

HEADING_PATTERN = re.compile(r"^## (.+)$", re.MULTILINE)
# A link to a page in the first cell of a table's row.
PAGE_PATTERN = re.compile(r"^\| \[[^]]+\]\(([\w/-]+)\.md\)", re.MULTILINE)


def format_toctree(caption, pages):
    entries = "\n".join(f"/{page}" for page in pages)
    return f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```\n"


def append_toctrees(app, docname, source):
    """Append a toctree for each section of index.md, and one for the pages that it omits."""
    if docname != app.config.root_doc:
        return
    _, *parts = HEADING_PATTERN.split(source[0])
    sections = dict(zip(parts[::2], map(PAGE_PATTERN.findall, parts[1::2]), strict=True))
    manual_pages = {page for page in app.env.found_docs if "/" not in page}
    sections["More"] = sorted(manual_pages - {docname, *PAGE_PATTERN.findall(source[0])})
    for caption, pages in sections.items():
        if pages:
            source[0] += format_toctree(caption, pages)


def setup(app):
    app.connect("source-read", append_toctrees)
