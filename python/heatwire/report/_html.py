"""Rendering a report with the template in ``templates/``, which escapes every value."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from heatwire import __version__
from heatwire._utils.columns import Column, Selection
from heatwire._utils.formatting import convert_options_to_flags, format_count
from heatwire.report._references import get_references
from heatwire.report._section import Picture, Section

if TYPE_CHECKING:
    from jinja2 import Template

MAX_TABLE_ROWS = 10  # the page is an overview; the output files hold the whole tables
MAX_INLINE_LENGTH = 300  # characters; a longer note or setting lists many files or ids
CSS_PIXELS_PER_INCH = 110  # a figure 10 inches wide then fills the page


class TableCell(NamedTuple):
    """The text of a cell. Cells of numeric columns are aligned to the right."""

    text: str
    is_numeric: bool


class TablePreview(NamedTuple):
    """The header row and the first rows of a table. An empty table has no rows at all."""

    title: str
    size: str
    rows: list[tuple[TableCell, ...]]


def render_page(
    title: str, sections: Sequence[Section], settings: Mapping[str, object], inputs: Sequence[Path]
) -> bytes:
    """Render the report as a self-contained HTML page in UTF-8."""
    all_settings = {**settings, "inputs": inputs}
    setting_texts = {name: _format_setting(value) for name, value in all_settings.items()}
    notes = [convert_options_to_flags(note) for section in sections for note in section.notes]
    full_texts = list(filter(_is_long, dict.fromkeys(notes)))
    full_texts += [f"{name}: {text}" for name, text in setting_texts.items() if _is_long(text)]
    distinct_methods = dict.fromkeys(section.methods for section in sections if section.methods)
    page = _load_template().render(
        title=title,
        sections=sections,
        version=__version__,
        settings=setting_texts,
        full_texts=full_texts,
        methods=list(distinct_methods),
        references=get_references(key for section in sections for key in section.citations),
    )
    # A file name that is not valid UTF-8 contains surrogates.
    return page.encode(errors="backslashreplace")


@cache
def _load_template() -> "Template":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("heatwire.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        abridge_text=_abridge_text,
        build_table_preview=_build_table_preview,
        convert_options_to_flags=convert_options_to_flags,
        encode_data_url=_encode_data_url,
        get_pixel_width=_get_pixel_width,
    )
    return environment.get_template("report.html")


def _is_long(text: str) -> bool:
    return len(text) > MAX_INLINE_LENGTH


def _abridge_text(text: str) -> str:
    """Cut a long text between words, and refer to its full form at the end of the page."""
    if not _is_long(text):
        return text
    start, _, _ = text[:MAX_INLINE_LENGTH].rpartition(" ")
    return f"{start} … (continued under Full lists)"


def _get_pixel_width(picture: Picture) -> int:
    return round(CSS_PIXELS_PER_INCH * picture.figure.get_figwidth())


def _encode_data_url(picture: Picture) -> str:
    return "data:image/png;base64," + b64encode(picture.png).decode()


def _build_table_preview(columns: Mapping[str, Column | Selection], title: str) -> TablePreview:
    row_count = max(map(len, columns.values()), default=0)
    size = format_count(row_count, "row")
    if row_count == 0:
        return TablePreview(title, size, rows=[])
    if row_count > MAX_TABLE_ROWS:
        size = f"the first {MAX_TABLE_ROWS} of {size}"

    cells_by_column = []
    for name, column in columns.items():
        values = list(column[:MAX_TABLE_ROWS])
        is_numeric = isinstance(values[0], Real)
        cells = [TableCell(_format_cell(value), is_numeric) for value in (name, *values)]
        cells_by_column.append(cells)
    return TablePreview(title, size, rows=list(zip(*cells_by_column, strict=True)))


def _format_cell(value: object) -> str:
    is_float = isinstance(value, Real) and not isinstance(value, Integral)
    return f"{value:.6g}" if is_float else str(value)


def _format_setting(value: object) -> str:
    """Format the value of a setting. The page omits a setting whose text is empty."""
    if value is None:
        return ""
    if not isinstance(value, list | tuple):
        return str(value)
    return ", ".join(map(str, value))  # format_list would truncate a long path
