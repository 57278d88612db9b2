"""Figures, axes and legends, each styled directly so that `rcParams` is never modified."""

import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from heatwire._utils.types import FloatArray
from heatwire.errors import InputError

POINTS_PER_INCH = 72
# Font sizes are in points.
SMALL_FONT_SIZE = 7
MEDIUM_FONT_SIZE = 8.5
LARGE_FONT_SIZE = 10
TEXT_COLOR = "#333333"
MUTED_COLOR = "#c8c8c8"

MAX_LEGEND_ENTRIES = 12  # a longer legend is taller than most axes
# In characters. Longer text is shortened so that it leaves most of the figure to the data.
MAX_LABEL_LENGTH = 36
MAX_LEGEND_LABEL_LENGTH = 28
MAX_GROUP_NAME_LENGTH = 24
# Before a separator, or inside camelCase.
WORD_BOUNDARY = re.compile(r"(?<=[^\W_])(?=[\W_])|(?<=[a-z])(?=[A-Z])")


class NotebookFigure(Figure):
    """A figure that displays itself in a notebook without pyplot."""

    @rc_context({"pdf.fonttype": 42, "ps.fonttype": 42})  # journals reject the default, Type 3
    def savefig(self, *args: Any, **kwargs: Any) -> None:
        """Save the figure as `matplotlib.figure.Figure.savefig` does, with TrueType fonts."""
        super().savefig(*args, **kwargs)

    def _repr_png_(self) -> bytes:
        buffer = BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new_figure(width: float = 6.4, height: float = 4.4) -> Figure:
    """Create a figure that has constrained layout, needs no display and embeds TrueType fonts.

    Parameters
    ----------
    width, height : float
        The size of the figure in inches.

    Returns
    -------
    matplotlib.figure.Figure
        An empty figure that is not registered with pyplot.

    Examples
    --------
    >>> left, right = new_figure(7, 3).subplots(1, 2)
    """
    return NotebookFigure(figsize=(width, height), layout="constrained")


def prepare_axes(
    ax: Axes | None, figure_size: Iterable[float], title: str, xlabel: str = "", ylabel: str = ""
) -> Axes:
    """Style and return `ax`, or the axes of a new figure of `figure_size` inches if it is None."""
    if ax is None:
        ax = new_figure(*figure_size).subplots()
    style_axes(ax, title, xlabel, ylabel)
    return ax


def style_axes(ax: Axes, title: str, xlabel: str, ylabel: str) -> None:
    """Set the title, axis labels, font sizes and spines that all plots share."""
    # A fixed y disables automatic title placement, which takes a tenth of the drawing time.
    ax.set_title(title, fontsize=LARGE_FONT_SIZE, y=1)
    for axis, label in ((ax.xaxis, xlabel), (ax.yaxis, ylabel)):
        axis.set_label_text(label, fontsize=MEDIUM_FONT_SIZE)
        axis.get_offset_text().set_fontsize(SMALL_FONT_SIZE)
    ax.tick_params(which="both", labelsize=SMALL_FONT_SIZE)
    ax.spines[["top", "right"]].set_visible(False)


def validate_axes(axes: Iterable[Axes], panel_count: int) -> list[Axes]:
    """Flatten `axes` to a list, and check that it has `panel_count` elements."""
    panels = list(np.ravel(np.asarray(axes, dtype=object)))
    if len(panels) != panel_count:
        raise InputError(
            f"This plot has {panel_count} panels, but `axes=` has length {len(panels)}. "
            "Pass one Axes for each panel."
        )
    return panels


def escape_label(text: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return `text` on one line, shortened in the middle, with mathtext disabled."""
    line = "".join(character if character.isprintable() else " " for character in str(text))
    if len(line) > max_length:
        line = _shorten_between_words(line, max_length)
    return line.replace("$", r"\$")


def _shorten_between_words(line: str, max_length: int) -> str:
    """Replace the middle of `line` by an ellipsis. Only a word that is too long is divided."""
    boundaries = [match.start() for match in WORD_BOUNDARY.finditer(line)]
    min_tail_start = len(line) - (max_length - 1) // 2
    tail_start = min((index for index in boundaries if index >= min_tail_start), default=None)
    tail = line[tail_start or min_tail_start :]
    max_head_length = max_length - len(tail) - 1
    head_length = max((index for index in boundaries if index <= max_head_length), default=None)
    return f"{line[: head_length or max_head_length]}…{tail}"


def estimate_text_width(texts: Iterable[str]) -> float:
    """Estimate the width in inches of the widest text in the small font, without a renderer."""
    widths = (sum(map(_estimate_character_width, text)) for text in texts)
    return max(widths, default=0) * SMALL_FONT_SIZE / POINTS_PER_INCH


def _estimate_character_width(character: str) -> float:
    """Estimate the width of a character in ems."""
    if character in "MWmw" or not character.isascii():
        return 1
    return 0.7 if character.isupper() else 0.58


def draw_points(
    ax: Axes, points: FloatArray, area: float | FloatArray, lw: float = 0, **scatter_kwargs: Any
) -> PathCollection:
    """Scatter `points` of shape (n, 2), with markers of `area` square points."""
    return ax.scatter(points[:, 0], points[:, 1], area, lw=lw, **scatter_kwargs)


def add_legend(
    ax: Axes, title: str = "", handles: Sequence[Artist] = (), **legend_kwargs: Any
) -> None:
    """Add a legend to the right of `ax`, for `handles` or else for every labeled artist."""
    handles = handles or ax.get_legend_handles_labels()[0]
    if not handles:
        return
    if len(handles) > MAX_LEGEND_ENTRIES:
        title += f"\n({MAX_LEGEND_ENTRIES} of {len(handles):,})"
    defaults: dict[str, Any] = {
        "loc": "upper left",
        "bbox_to_anchor": (1.01, 1),
        "borderaxespad": 0,
        "frameon": False,
        "fontsize": SMALL_FONT_SIZE,
        "title_fontsize": SMALL_FONT_SIZE,
        "alignment": "left",
    }
    ax.legend(handles=handles[:MAX_LEGEND_ENTRIES], title=title, **(defaults | legend_kwargs))
