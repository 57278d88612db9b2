"""Palettes that stay distinct under color blindness, color scales and colorbars."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib import colormaps, colors, ticker
from matplotlib.axes import Axes
from matplotlib.colorizer import Colorizer, ColorizingArtist
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError
from heatwire.plot._style import (
    MEDIUM_FONT_SIZE,
    MUTED_COLOR,
    SMALL_FONT_SIZE,
    add_legend,
    draw_points,
)

ColormapLike = str | colors.Colormap | None
ColorbarExtension = Literal["neither", "max", "both"]

OKABE_ITO_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
TOL_MUTED_COLORS = ("#332288", "#882255", "#999933")
HUES = OKABE_ITO_COLORS + TOL_MUTED_COLORS
BLUE = HUES[0]
RED = HUES[5]
_HUES_RGB = colors.to_rgba_array(HUES)[:, :3]
PALETTE = np.vstack([_HUES_RGB, 0.55 + 0.45 * _HUES_RGB, 0.55 * _HUES_RGB])  # hues, tints, shades
MARKERS = "osD^vPX"  # 7 is coprime with the 30 colors, which gives 210 distinct combinations
# The ends of inferno are omitted because they resemble the background and the text.
HEAT_COLORMAP = colors.ListedColormap(colormaps["inferno_r"](np.linspace(0.14, 0.92, 256)), "heat")

CONSTANT_RTOL = 1e-6  # a smaller relative range is rounding error, which must not get colors
MIN_LOG_SCALE_RATIO = 10  # a logarithmic scale needs a range of at least one decade
DENSE_LOG_TICKS_MAX_RATIO = 100  # a shorter range may contain only one power of ten
LEGEND_MARKER_AREA = 30  # in square points


def get_category_colors(codes: ArrayLike) -> FloatArray:
    """Return the RGB color of each community or group code; gray for -1."""
    codes = np.asarray(codes)
    is_unassigned = codes[..., None] < 0
    return np.where(is_unassigned, colors.to_rgb(MUTED_COLOR), PALETTE[codes % len(PALETTE)])


def make_category_handle(code: int, name: str) -> Patch:
    """Make the legend handle of a category."""
    return Patch(color=tuple(get_category_colors(code)), label=name)


def scatter_categories(
    ax: Axes, points: FloatArray, codes: IntArray, names: Sequence[str], legend_title: str
) -> None:
    """Scatter `points` with a color and marker for each code. Code -1 takes the last name."""
    area = np.clip(4000 / max(len(points), 1), 10, 40)
    # Categories with equal color and marker share a collection, which bounds the drawing time.
    style_count = len(PALETTE) * len(MARKERS)
    style_ids = np.where(codes < 0, -1, codes % style_count)
    handle_by_style = {}
    for style_id in np.unique(style_ids):
        handle_by_style[style_id] = draw_points(
            ax,
            points[style_ids == style_id],
            area,
            lw=0.3,
            ec="white",
            zorder=3,
            color=get_category_colors(style_id),
            marker=MARKERS[style_id % len(MARKERS)],
            label=f"{names[style_id]} (n = {np.count_nonzero(codes == style_id):,})",
        )
    _, first_indices = np.unique(codes, return_index=True)
    handles = [handle_by_style[style_id] for style_id in style_ids[first_indices]]
    add_legend(ax, legend_title, handles, markerscale=(LEGEND_MARKER_AREA / area) ** 0.5)


def make_color_scale(
    values: FloatArray, cmap: ColormapLike = None, *, allow_log: bool = False
) -> Colorizer:
    """Make a scale that spans `values`, and diverges around 0 if any value is negative."""
    if not (cmap is None or isinstance(cmap, colors.Colormap) or str(cmap) in colormaps):
        raise InputError(f'`cmap=` takes a matplotlib colormap, such as "viridis", not {cmap!r}.')
    low = values.min() if values.size else 0.0
    high = values.max() if values.size else 1.0
    if low < 0:
        return Colorizer(cmap or "coolwarm", colors.CenteredNorm(0, max(-low, high)))
    if high - low <= CONSTANT_RTOL * high:
        low = 0.9 * low
        high = 1.1 * high
    if allow_log and 0 < MIN_LOG_SCALE_RATIO * low < high:
        return Colorizer(cmap or HEAT_COLORMAP, colors.LogNorm(low, high))
    return Colorizer(cmap or HEAT_COLORMAP, colors.Normalize(low, high))


def normalize_magnitudes(scale: Colorizer, values: FloatArray) -> FloatArray:
    """Map the magnitudes of `values` on `scale` to [0, 1], to size markers and lines."""
    normalized: FloatArray = np.asarray(scale.norm(values)).clip(0, 1)
    if isinstance(scale.norm, colors.CenteredNorm):
        return np.abs(2 * normalized - 1)
    return normalized


def add_colorbar(
    axes: list[Axes],
    scale: Colorizer,
    label: str,
    *,
    shrink: float = 0.7,
    extend: ColorbarExtension = "neither",
    cax: Axes | None = None,
) -> None:
    """Add a colorbar for `scale` to the right of `axes`, or in `cax`."""
    colorbar = axes[0].figure.colorbar(
        ColorizingArtist(scale), cax=cax, ax=axes, shrink=shrink, aspect=28, pad=0.02, extend=extend
    )
    colorbar.set_label(label, fontsize=MEDIUM_FONT_SIZE)
    colorbar.ax.tick_params(which="both", labelsize=SMALL_FONT_SIZE)
    colorbar.long_axis.get_offset_text().set_fontsize(SMALL_FONT_SIZE)
    if isinstance(scale.norm, colors.LogNorm):
        low, high = colorbar.long_axis.get_view_interval()
        if high < DENSE_LOG_TICKS_MAX_RATIO * low:
            colorbar.locator = ticker.LogLocator(subs=(1, 2, 5))
        colorbar.formatter = ticker.StrMethodFormatter("{x:g}")
        colorbar.minorformatter = ticker.NullFormatter()
