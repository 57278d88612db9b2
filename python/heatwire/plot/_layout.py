"""Labels for matrices, scatter plots and rings that never overlap.

Which labels fit is decided at draw time, when the size of the axes is known.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise, product
from math import ceil, floor

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.colorizer import Colorizer
from matplotlib.text import Annotation
from matplotlib.ticker import Locator
from matplotlib.transforms import Bbox

from heatwire._utils.types import FloatArray, IntArray
from heatwire.plot._style import (
    POINTS_PER_INCH,
    SMALL_FONT_SIZE,
    TEXT_COLOR,
    escape_label,
    estimate_text_width,
)

LINE_SPACING = 1.1  # the minimum distance between adjacent labels, in font sizes
MATRIX_MARGIN = 0.7  # inches for the title and the padding
COLORBAR_WIDTH = 0.9  # inches, with its tick labels
RING_LABEL_GAP = 6  # points between a ring and its labels
SMALL_RING_MAX_NODES = 40  # larger rings get a smaller font and thinner edges
MAX_RING_LABELS = 400  # more never fit, and each one takes time to create
MEASURED_LABEL_COUNT = 8  # measuring is slow, so only the labels with most characters are measured
MIN_RING_FRACTION = 0.2  # of the width of the axes, however long the labels are
INVERSE_GOLDEN_RATIO = 0.618
CHORD_POINT_COUNT = 17


def find_runs(codes: IntArray) -> list[tuple[int, int]]:
    """Return the start and stop index of each run of equal values."""
    boundaries = np.flatnonzero(np.diff(codes)) + 1
    return list(pairwise([0, *boundaries.tolist(), len(codes)]))


class NameLocator(Locator):
    """A locator of every row or column, or of every k-th if their labels would overlap."""

    axis: Axis

    def __init__(self, name_count: int) -> None:
        self.name_count = name_count

    def __call__(self) -> Sequence[float]:
        ax = self.axis.axes
        length_in_pixels = ax.bbox.width if self.axis is ax.xaxis else ax.bbox.height
        low, high = sorted(self.axis.get_view_interval())
        required_points = (high - low) * LINE_SPACING * SMALL_FONT_SIZE
        required_pixels = required_points * ax.figure.dpi / POINTS_PER_INCH
        stride = ceil(required_pixels / max(length_in_pixels, 1))
        return list(range(max(0, ceil(low)), min(self.name_count, floor(high) + 1), stride))


class NameFormatter:
    """A tick formatter that maps a row or column index to its name."""

    def __init__(self, names: Iterable[str]) -> None:
        self.name_by_index = dict(enumerate(map(escape_label, names)))

    def __call__(self, value: float, _tick_index: float) -> str:
        return self.name_by_index.get(round(value), "")


def set_tick_names(axis: Axis, names: Sequence[str], order: IntArray) -> None:
    """Label position i of `axis` with `names[order[i]]`, as far as the labels fit."""
    axis.set_major_locator(NameLocator(len(order)))
    axis.set_major_formatter(NameFormatter(names[index] for index in order))
    rotation = 90 if axis is axis.axes.xaxis else 0
    axis.set_tick_params(length=1.5, pad=1.5, labelrotation=rotation)


def compute_matrix_side(node_count: int) -> float:
    """Compute the side in inches of a matrix without its labels."""
    return float(np.clip(0.125 * node_count, 3, 5.6))


def compute_matrix_figure_size(names: Sequence[str]) -> FloatArray:
    """Compute the width and height in inches of a matrix with its labels and colorbar."""
    label_width = estimate_text_width(map(escape_label, names))
    height = compute_matrix_side(len(names)) + label_width + MATRIX_MARGIN
    return np.array([height + COLORBAR_WIDTH, height])


def draw_matrix(
    ax: Axes,
    matrix: FloatArray,
    order: IntArray,
    names: Sequence[str],
    *,
    cmap: str,
    vmin: float | None = None,
    vmax: float | None = None,
) -> Colorizer:
    """Draw `matrix` with rows and columns in `order` and a blank diagonal; return its scale."""
    reordered = matrix[np.ix_(order, order)]
    np.fill_diagonal(reordered, np.nan)
    set_tick_names(ax.xaxis, names, order)
    set_tick_names(ax.yaxis, names, order)
    ax.spines[:].set_visible(True)
    image = ax.imshow(
        reordered,
        origin="upper",
        interpolation="nearest",
        interpolation_stage="data",
        cmap=cmap,
        vmin=vmin,
        vmax=vmax,
    )
    return image.colorizer


def add_point_labels(
    ax: Axes,
    points: FloatArray,
    names: Sequence[str],
    indices: Iterable[int],
    gap: float = 4,
) -> None:
    """Label the points at `indices`, in order of priority, at a distance of `gap` points."""
    annotations = [
        ax.annotate(
            escape_label(names[index]),
            points[index],
            (0, 0),
            textcoords="offset points",
            size=SMALL_FONT_SIZE,
            color=TEXT_COLOR,
            in_layout=False,
            zorder=5,
            bbox={"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.6},
        )
        for index in indices
    ]
    ax.add_artist(PointLabelLayout(ax, points, annotations, gap))


class PointLabelLayout(Artist):
    """Greedy label placement: each label takes the first offset that covers no point or label."""

    zorder = -1  # `draw` must run before the labels are drawn

    def __init__(
        self, ax: Axes, points: FloatArray, annotations: list[Annotation], gap: float
    ) -> None:
        super().__init__()
        self.ax = ax
        self.points = points
        self.annotations = annotations
        self.gap = gap

    def draw(self, renderer: RendererBase) -> None:
        """Position each label, or hide it if no offset is free."""
        pixels_per_point = self.ax.figure.dpi / POINTS_PER_INCH
        clearance = 0.8 * self.gap * pixels_per_point
        obstacles = self.ax.transData.transform(self.points)
        occupied_boxes: list[Bbox] = []
        for annotation in self.annotations:
            annotation.set(visible=True, ha="left", va="bottom", position=(0, 0))
            extent = annotation.get_window_extent(renderer)
            width = extent.width / pixels_per_point
            height = extent.height / pixels_per_point
            for x, y in self._list_offsets(width, height):
                box = extent.translated(x * pixels_per_point, y * pixels_per_point)
                covers_point = box.padded(clearance).count_contains(obstacles) > 0
                corners = box.get_points()
                is_inside = self.ax.bbox.count_contains(corners) == len(corners)
                if is_inside and not covers_point and not box.count_overlaps(occupied_boxes):
                    annotation.set_position((x, y))
                    occupied_boxes.append(box.padded(pixels_per_point))
                    break
            else:
                annotation.set_visible(False)

    def _list_offsets(self, width: float, height: float) -> list[tuple[float, float]]:
        """List the offsets in points of a label's lower left corner, the preferred one first."""
        right = (self.gap + 1, -height / 2)
        left = (-self.gap - 1 - width, -height / 2)
        above_and_below = product((-width / 2, 0, -width), (self.gap, -self.gap - height))
        return [right, left, *above_and_below]


def compute_ring_size(names: Sequence[str]) -> float:
    """Compute the side in inches of a square that holds a ring and its labels."""
    diameter = min(max(0.055 * len(names), 3.8), 5.4)
    return diameter + 2 * estimate_text_width(map(escape_label, names)) + 0.5


def add_ring(ax: Axes, names: Sequence[str], turns: FloatArray, priority: FloatArray) -> FloatArray:
    """Label nodes at `turns` (0 to 1, clockwise) on the unit circle, and return their positions.

    Of two overlapping labels, the one with higher `priority` stays. A negative priority hides one.
    """
    points = np.column_stack([np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])
    # A low-discrepancy sequence breaks ties, so that the visible labels spread around the ring.
    tie_breaker = np.arange(len(names)) * INVERSE_GOLDEN_RATIO % 1
    label_count = min(MAX_RING_LABELS, np.count_nonzero(priority >= 0))
    labeled_nodes = np.lexsort((tie_breaker, -priority))[:label_count]
    font_size = SMALL_FONT_SIZE if len(names) <= SMALL_RING_MAX_NODES else SMALL_FONT_SIZE - 1
    annotations = []
    for node in labeled_nodes:
        is_on_left = turns[node] > 1 / 2
        rotation = 90 - 360 * turns[node]
        annotation = ax.annotate(
            escape_label(names[node]),
            points[node],
            RING_LABEL_GAP * points[node],
            textcoords="offset points",
            rotation=rotation + 180 if is_on_left else rotation,
            rotation_mode="anchor",
            ha="right" if is_on_left else "left",
            va="center",
            size=font_size,
            in_layout=False,
        )
        annotations.append(annotation)
    ax.set_box_aspect(1)
    ax.set_axis_off()
    ax.add_artist(RingLabelLayout(ax, turns[labeled_nodes], annotations))
    return points


class RingLabelLayout(Artist):
    """Axis limits and label visibility of a ring. `annotations` are in order of priority."""

    zorder = -1  # `draw` must run before the labels are drawn

    def __init__(self, ax: Axes, turns: FloatArray, annotations: list[Annotation]) -> None:
        super().__init__()
        self.ax = ax
        self.turns = turns
        self.annotations = annotations

    def draw(self, renderer: RendererBase) -> None:
        """Fit the axis limits to the labels, and hide the labels that would overlap."""
        if self.ax.get_autoscale_on():  # otherwise the user has set the limits
            self._fit_limits(renderer)
        self._hide_overlapping_labels()

    def _fit_limits(self, renderer: RendererBase) -> None:
        font = self.annotations[0].get_fontproperties()
        texts = sorted((annotation.get_text() for annotation in self.annotations), key=len)
        label_width = max(
            renderer.get_text_width_height_descent(text, font, ismath=False)[0]
            for text in texts[-MEASURED_LABEL_COUNT:]
        )
        pixels_per_point = self.ax.figure.dpi / POINTS_PER_INCH
        margin = label_width + 1.5 * RING_LABEL_GAP * pixels_per_point
        limit = 1 / max(1 - 2 * margin / self.ax.bbox.width, MIN_RING_FRACTION)
        self.ax.set_xlim(-limit, limit, auto=None)
        self.ax.set_ylim(-limit, limit, auto=None)

    def _hide_overlapping_labels(self) -> None:
        pixels_per_point = self.ax.figure.dpi / POINTS_PER_INCH
        ring_radius = self.ax.bbox.width / np.ptp(self.ax.get_xlim()) / pixels_per_point
        circumference = 2 * np.pi * (ring_radius + RING_LABEL_GAP)
        font_size = self.annotations[0].get_fontproperties().get_size_in_points()
        min_separation = LINE_SPACING * font_size / circumference  # in turns
        is_free = np.ones(len(self.annotations), dtype=bool)
        for index, annotation in enumerate(self.annotations):
            annotation.set_visible(bool(is_free[index]))
            if is_free[index]:
                separation = np.abs((self.turns - self.turns[index] + 0.5) % 1 - 0.5)
                is_free &= separation >= min_separation


def compute_chords(points: FloatArray, edges: IntArray) -> FloatArray:
    """Compute a quadratic Bézier curve for each edge between `points` on the unit circle."""
    start = points[edges[:, 0], None]
    end = points[edges[:, 1], None]
    length = np.linalg.norm(end - start, axis=2, keepdims=True)
    # The control point lies toward the center, so that the ring does not hide short edges.
    control = (start + end) / 2 * np.clip(0.8 - 0.6 * length, 0, None)
    t = np.linspace(0, 1, CHORD_POINT_COUNT)[:, None]
    return np.asarray((1 - t) ** 2 * start + 2 * t * (1 - t) * control + t**2 * end)
