"""Figure 1 of Hammond, Gur and Johnson (2013), on its own barbell graphs."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from script import make_example_command

import heatwire as hw
from heatwire import plot

BRIDGE = (0, 5)
CLIQUE_EDGE = (2, 3)
RED = "#d55e00"
BLUE = "#0072b2"


def compute_distance_ratio(clique_size: int) -> float:
    """Return the GDD of deleting a bridge of G(N, 2), divided by that of deleting a clique edge."""
    result = hw.edp(hw.barbell(clique_size, 2), edges=[(0, clique_size), CLIQUE_EDGE])
    bridge_distance, clique_distance = result.distance
    return float(bridge_distance / clique_distance)


def draw_barbell(ax: Axes, edges: np.ndarray, positions: np.ndarray) -> None:
    """Draw the graph, with the two edges that are deleted highlighted."""
    kept_edges = [edge for edge in map(tuple, edges) if edge not in (BRIDGE, CLIQUE_EDGE)]
    ax.add_collection(LineCollection(positions[np.array(kept_edges)], colors="0.6"))
    ax.plot(*positions[list(BRIDGE)].T, "--", color=RED, label="deleted in $G_{br}$")
    ax.plot(*positions[list(CLIQUE_EDGE)].T, "-.", color=BLUE, label="deleted in $G_{cc}$")
    ax.plot(*positions.T, "o", color="0.2")
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=9)
    ax.set_aspect("equal")
    ax.set_axis_off()


def draw_distance_ratios(ax: Axes) -> None:
    """Draw the ratio of the two distances against the size of the cliques."""
    clique_sizes = range(4, 51)
    ratios = [compute_distance_ratio(size) for size in clique_sizes]
    ax.plot(clique_sizes, ratios, "o-", color=BLUE, markersize=3)
    ax.set_xlabel("N", fontsize=8.5)
    ax.set_ylabel("GDD to $G_{br}$ over GDD to $G_{cc}$", fontsize=8.5)
    ax.tick_params(labelsize=7)
    ax.spines[["top", "right"]].set_visible(False)


@make_example_command("paper_figure_1.png")
def main() -> Figure:
    """Redraw figure 1 of Hammond et al. (2013): the barbell, its ratio, its curve and its EDP."""
    barbell = hw.barbell(5, 2)
    result = hw.edp(barbell)
    damaged = barbell.copy()
    damaged[CLIQUE_EDGE] = damaged[CLIQUE_EDGE[::-1]] = 0
    angles = np.radians([36, -36, -108, 180, 108])
    left_clique = np.column_stack([np.cos(angles) - 1.7, np.sin(angles)])
    positions = np.vstack([left_clique, left_clique * [-1, 1]])

    figure = plot.new_figure(10, 6.4)
    barbell_ax, ratio_ax, curve_ax, edp_ax = figure.subplots(2, 2).ravel()
    draw_barbell(barbell_ax, result.edges, positions)
    draw_distance_ratios(ratio_ax)
    plot.gdd_curve(barbell, damaged, squared=True, ax=curve_ax)
    plot.edp_graph(result, positions=positions, ax=edp_ax)

    barbell_ax.set_title("(a) The barbell G(5, 2)", fontsize=10)
    ratio_ax.set_title("(b) Bridges matter more as G(N, 2) grows", fontsize=10)
    curve_ax.set_title("(c) G(5, 2) against $G_{cc}$", fontsize=10)
    edp_ax.set_title("(d) EDP of each edge", fontsize=10)
    return figure


if __name__ == "__main__":
    main()
