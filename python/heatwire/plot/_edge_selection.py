"""The selection and drawing of the highest edges, shared by the ring and the brain views."""

from dataclasses import dataclass
from math import ceil
from numbers import Real

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colorizer import Colorizer

from heatwire._utils.formatting import format_count
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.plot._colors import ColormapLike, make_color_scale, normalize_magnitudes
from heatwire.plot._inputs import EdgeValues, find_largest
from heatwire.plot._layout import compute_chords
from heatwire.plot._style import MUTED_COLOR

# More lines than this hide each other.
MAX_COLORED_EDGES = 5000
MAX_BACKGROUND_EDGES = 1000
THIN_LINES_MIN_EDGES = 100  # from this count on, the lowest edges are drawn thinner
COUNT_DECIMALS = 6  # rounding keeps 0.07 * 100 = 7.000000000000001 from selecting 8 edges


@dataclass(frozen=True)
class EdgeSelection:
    """The colored `edges`, by increasing magnitude of `values`, and the gray edges behind them."""

    graph: Graph
    edges: IntArray
    values: FloatArray
    background_edges: IntArray
    scale: Colorizer
    label: str
    title: str

    def draw(self, ax: Axes, points: FloatArray, *, on_ring: bool = False) -> None:
        """Draw the edges between `points`, as chords if `on_ring` and otherwise straight."""

        def compute_lines(edges: IntArray) -> list[FloatArray]:
            return list(compute_chords(points, edges) if on_ring else points[edges])

        base_width = np.clip(20 / np.sqrt(len(self.edges) + 1), 1.2, 2.6)
        min_factor = 0.35 if len(self.edges) < THIN_LINES_MIN_EDGES else 0.15
        magnitudes = normalize_magnitudes(self.scale, self.values)
        width_factors = min_factor + (1.2 - min_factor) * magnitudes**1.5

        background = LineCollection(
            compute_lines(self.background_edges), colors=MUTED_COLOR, lw=base_width / 5, alpha=0.5
        )
        background.set_zorder(1)
        ax.add_collection(background, autolim=False)
        colored = LineCollection(compute_lines(self.edges), array=self.values, colorizer=self.scale)
        colored.set(linewidth=base_width * width_factors, capstyle="round")
        ax.add_collection(colored, autolim=False)


def select_edges(
    edge_values: EdgeValues, count: int, top: float | None, cmap: ColormapLike
) -> EdgeSelection:
    """Select the `count` highest edges, or the fraction `top` and the heaviest of the others."""
    graph, values, label, edges = edge_values
    if not (top is None or (isinstance(top, Real) and 0 < top <= 1)):
        raise InputError(f"`top=` is a fraction of the edges, above 0 and at most 1, not {top!r}.")
    total_count = int(np.count_nonzero(values))
    if top is not None:
        count = max(ceil(round(top * total_count, COUNT_DECIMALS)), 1)
    selected = find_largest(values, count)[:MAX_COLORED_EDGES][::-1]  # the largest is drawn last

    background_edges = edges[:0]
    if top is not None:
        remaining_edges = np.delete(edges, selected, axis=0)
        weights = graph.weights[tuple(remaining_edges.T)]
        background_edges = remaining_edges[find_largest(weights, MAX_BACKGROUND_EDGES)]

    title = f"{format_count(total_count, 'edge')} by {label}"
    if total_count == 0:
        title = "No edges"
    elif len(selected) < total_count:
        amount = f"{100 * top:g}%" if top and len(selected) == count else f"{len(selected):,}"
        title = f"The top {amount} of {title}"
    return EdgeSelection(
        graph=graph,
        edges=edges[selected],
        values=values[selected],
        background_edges=background_edges,
        scale=make_color_scale(values[selected], cmap, allow_log=True),
        label=label,
        title=title,
    )
