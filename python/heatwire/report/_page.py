"""Writing a report as one HTML page, and its figures as files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from heatwire._utils.resolution import MAX_DPI, MIN_DPI
from heatwire._utils.types import PathLike
from heatwire._utils.validation import check_positive
from heatwire.errors import InputError
from heatwire.io._output import OutputWriter
from heatwire.report._html import render_page
from heatwire.report._section import Section


def write_report(
    path: PathLike,
    sections: Iterable[Section],
    *,
    title: str = "heatwire report",
    settings: Mapping[str, object] | None = None,
    inputs: Sequence[PathLike] = (),
    dpi: float | None = None,
    overwrite: bool = False,
) -> None:
    """Write a report as one self-contained HTML page.

    Each section shows its findings, the notes on its input, its figures and the first rows of its
    tables. The methods, the references and the settings follow, and then any long lists, collapsed.

    Parameters
    ----------
    path : path
        The output file. Its record is written beside it, as ``PATH.json``.
    sections : iterable of Section
        The sections, in the order in which they appear.
    title : str
        The title of the page.
    settings : mapping, optional
        The values to list under "Settings", by name.
    inputs : sequence of paths
        The input files. They are listed with the settings, and are never replaced.
    dpi : float, optional
        The resolution of the figures in pixels per inch, from 20 to 1200. The default is 150.
    overwrite : bool
        Whether to replace conflicting files, except for `inputs`. By default, only an unchanged
        file from an earlier call is replaced, and any other conflict raises `InputError`.

    Examples
    --------
    >>> write_report("notes.html", [Section("Retest", ["All scans match."])])
    >>> "All scans match." in Path("notes.html").read_text()
    True
    """
    input_paths = list(map(Path, inputs))
    page = render_page(title, set_resolution(sections, dpi), settings or {}, input_paths)
    OutputWriter("report", input_paths, overwrite=overwrite).save({Path(path): page})


def write_figures(
    folder: PathLike,
    sections: Iterable[Section],
    *,
    file_format: str = "png",
    inputs: Sequence[PathLike] = (),
    dpi: float | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write each picture of the sections to a file that is named after it.

    Parameters
    ----------
    folder : path
        The output directory, which is created if it does not exist. The record
        ``heatwire-figures.json`` in it lists the figures of this call and of earlier calls.
    sections : iterable of Section
        The sections whose pictures are written.
    file_format : {"png", "svg", "pdf"}
        The format and the suffix of the files.
    inputs : sequence of paths
        The input files, which are never replaced.
    dpi : float, optional
        The resolution of the figures in pixels per inch, from 20 to 1200. The default is 150.
    overwrite : bool
        Whether to replace conflicting files, except for `inputs`. By default, only an unchanged
        file from an earlier call is replaced, and any other conflict raises `InputError`.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> from heatwire import barbell, report
    >>> write_figures("figures", [report.gdd_section(barbell(5, 1), barbell(5, 2))])[0].name
    'gdd-curve.png'
    """
    images = encode_figures(folder, set_resolution(sections, dpi), file_format)
    input_paths = list(map(Path, inputs))
    writer = OutputWriter("figures", input_paths, overwrite=overwrite, keeps_earlier_files=True)
    writer.save({}, figures=images)
    return list(images)


def set_resolution(sections: Iterable[Section], dpi: float | None) -> list[Section]:
    """Return copies of the sections whose pictures have `dpi`, or the sections if it is None."""
    if dpi is None:
        return list(sections)
    if not MIN_DPI <= check_positive("dpi", dpi, "pixels per inch") <= MAX_DPI:
        raise InputError(f"`dpi=` takes a number from {MIN_DPI} to {MAX_DPI}, not {dpi!r}.")
    return [
        replace(section, pictures=[replace(picture, dpi=dpi) for picture in section.pictures])
        for section in sections
    ]


def encode_figures(
    directory: PathLike, sections: Iterable[Section], file_format: str
) -> dict[Path, bytes]:
    """Return the content of each figure file in `directory`, by its path."""
    return {
        Path(directory, f"{picture.name}.{file_format}"): picture.encode(file_format)
        for section in sections
        for picture in section.pictures
    }
