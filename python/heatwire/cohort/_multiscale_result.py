"""The result of the multiscale test, and its tables."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import FloatArray, IntArray
from heatwire.cohort._scales import format_scale
from heatwire.graph import Graph

# Later, a row of the kernel depends on every node's strength, so it no longer locates a change.
MAX_NODE_TIME = 1.0
TOTAL_WEIGHT = "total weight"
SUMMARY_NODE_COUNT = 3


@dataclass(frozen=True, eq=False, repr=False)
class MultiscaleTest(Result):
    """The result of `multiscale_test`. What does not vary has F = 0 and p = 1.

    Every effect is a partial correlation. It is positive if the value is larger in the second of
    two groups, or rises with the tested column. If `df_between` is above 1, it has no sign.

    Attributes
    ----------
    p_value : float
        The study's p-value: the smallest of `p_by_time`, `node_p` and `total_p`, which are
        corrected together.
    term : str
        The tested term.
    times : ndarray of shape (times,)
        The diffusion times. 0 stands for the weights themselves.
    f, p_by_time, r_squared : ndarray of shape (times,)
        For the whole graph: the robust F, its corrected p-value, and the partial R².
    total_f, total_p, total_r_squared, total_effect : float
        The same for the sum of all weights, and its effect.
    node_f, node_p, node_r_squared : ndarray of shape (times, n)
        The same for each node's row. Nodes are tested only at `node_times`; elsewhere p is 1.
    node_effect : ndarray of shape (n,)
        The effect on each node's strength.
    edge_f, edge_effect : ndarray of shape (n, n)
        The robust F and the effect of each edge's weight.
    edge_p, edge_p_uncorrected, edge_q : ndarray of shape (n, n)
        Each edge's p-value, corrected over the edges and uncorrected, and its false discovery
        rate. They are NaN with fewer than 6 effective clusters.
    edge_means : dict from a group to ndarray of shape (n, n)
        The mean weights of each group's graphs, not adjusted for covariates.
    names : tuple of str
        The graphs that were tested.
    groups : tuple of str, or None
        Each graph's group, or its combination of the categories in the tested term.
    predictor : ndarray of shape (graphs,), or None
        The numeric variable in the tested term, if there is exactly one.
    total_weights, strengths : ndarray of shape (graphs,) and (graphs, n)
        Each graph's sum of weights, and that of each of its nodes.
    leading_edges, leading_edge_weights : ndarray of shape (k, 2) and (graphs, k)
        The nodes of up to ten edges with the largest F, and each graph's weights there.
    df_between, df_within : int
        The number of columns of the tested term, and of graphs less columns of the model.
    permutations : int
        The number of bootstrap resamples.
    cluster_count : int
        The number of independent subjects or families.
    effective_cluster_count : float
        The number of equally influential clusters that would carry the same information.
    group_sizes : dict from a group to int
        The number of subjects or families in each group.
    template : Graph
        The first graph, for the labels and coordinates of the nodes.
    pairs : dict from two groups to MultiscaleTest
        With three to ten groups, the test of each pair on its own graphs. Its corrected p-values
        and q-values are multiplied by the number of pairs.
    notes : tuple of str
        What was left out or not run, and any limit on the conclusions.

    Examples
    --------
    >>> from heatwire import multiscale_test
    >>> graphs = np.random.default_rng(0).uniform(1, 2, (12, 5, 5))
    >>> test = multiscale_test(graphs + graphs.mT, predictor=range(12))
    >>> list(test.tables()["nodes"])
    ['node', 'time', 'f', 'r_squared', 'p', 'strength_effect']
    """

    p_value: float
    term: str
    times: FloatArray
    f: FloatArray
    p_by_time: FloatArray
    r_squared: FloatArray
    total_f: float
    total_p: float
    total_r_squared: float
    total_effect: float
    node_f: FloatArray
    node_p: FloatArray
    node_r_squared: FloatArray
    node_effect: FloatArray
    edge_f: FloatArray
    edge_effect: FloatArray
    edge_p: FloatArray
    edge_p_uncorrected: FloatArray
    edge_q: FloatArray
    edge_means: dict[str, FloatArray]
    names: tuple[str, ...]
    groups: tuple[str, ...] | None
    predictor: FloatArray | None
    total_weights: FloatArray
    strengths: FloatArray
    leading_edges: IntArray
    leading_edge_weights: FloatArray
    df_between: int
    df_within: int
    permutations: int
    cluster_count: int
    effective_cluster_count: float
    group_sizes: dict[str, int]
    template: Graph
    pairs: dict[tuple[str, str], "MultiscaleTest"] = field(default_factory=dict)

    @property
    def node_times(self) -> FloatArray:
        """The times at which nodes are tested: 0 for the weights, and those up to 1."""
        return self.times[self.times <= MAX_NODE_TIME]

    @property
    def node_mean_f(self) -> FloatArray:
        """Each node's mean F over `node_times`, by which nodes are ranked."""
        return np.asarray(self.node_f[: len(self.node_times)].mean(axis=0))

    @property
    def has_edge_p_values(self) -> bool:
        """Whether there are enough effective clusters for p-values of edges."""
        return not np.isnan(self.edge_p).any()

    def rank_nodes(self) -> IntArray:
        """Return the indices of all nodes, by descending `node_mean_f`."""
        return np.argsort(-self.node_mean_f, kind="stable")

    def columns(self) -> Columns:
        """Return a row for each scale and for the total weight, with its significant node count."""
        return {
            "scale": [*map(format_scale, self.times), TOTAL_WEIGHT],
            "time": np.append(self.times, np.nan),
            "f": np.append(self.f, self.total_f),
            "r_squared": np.append(self.r_squared, self.total_r_squared),
            "p": np.append(self.p_by_time, self.total_p),
            "significant_nodes": np.append((self.node_p <= SIGNIFICANCE_LEVEL).sum(axis=1), 0),
        }

    def tables(self, *, significant: bool = False) -> dict[str, Columns]:
        """Return the tables of the scales, the nodes and the edges that vary.

        Parameters
        ----------
        significant : bool
            Keep only the nodes and edges with corrected p ≤ 0.05.

        Returns
        -------
        dict
            The columns of ``scales``, ``nodes`` and ``edges``. Nodes are by descending
            `node_mean_f`, and edges by descending F.
        """
        max_p = SIGNIFICANCE_LEVEL if significant else np.inf
        nodes = self._build_node_table(max_p, self.edge_means)
        edges = self._build_edge_table(max_p, self.edge_means)
        return {"scales": self.columns(), "nodes": nodes, "edges": edges}

    def pair_tables(self) -> dict[str, Columns]:
        """Return the tables of all pairs of groups, with only significant nodes and edges."""
        parts: dict[str, list[Columns]] = defaultdict(list)
        for (first, second), pair in self.pairs.items():
            means = dict(zip(("1", "2"), pair.edge_means.values(), strict=True))
            pair_tables = {
                "pair_scales": pair.columns(),
                "pair_nodes": pair._build_node_table(SIGNIFICANCE_LEVEL, means),
                "pair_edges": pair._build_edge_table(SIGNIFICANCE_LEVEL, means),
            }
            for name, table in pair_tables.items():
                row_count = len(table["p"])
                groups: Columns = {"group_1": [first] * row_count, "group_2": [second] * row_count}
                parts[name].append(groups | table)
        return {
            name: {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
            for name, tables in parts.items()
        }

    def _build_node_table(self, max_p: float, means: dict[str, FloatArray]) -> Columns:
        scales, nodes = np.nonzero(self.node_p[: len(self.node_times)] <= max_p)
        order = np.lexsort((scales, nodes, -self.node_mean_f[nodes]))
        scales = scales[order]
        nodes = nodes[order]
        return {
            "node": np.array(self.template.node_labels, dtype=object)[nodes],
            "time": self.times[scales],
            "f": self.node_f[scales, nodes],
            "r_squared": self.node_r_squared[scales, nodes],
            "p": self.node_p[scales, nodes],
            "strength_effect": self.node_effect[nodes],
            **{f"mean_strength_{group}": mean.sum(axis=1)[nodes] for group, mean in means.items()},
        }

    def _build_edge_table(self, max_p: float, means: dict[str, FloatArray]) -> Columns:
        is_listed = (self.edge_f > 0) & (np.nan_to_num(self.edge_p, nan=1) <= max_p)
        rows, columns = np.nonzero(np.triu(is_listed))
        order = np.argsort(-self.edge_f[rows, columns], kind="stable")
        cells = (rows[order], columns[order])
        labels = np.array(self.template.node_labels, dtype=object)
        return {
            "node_1": labels[cells[0]],
            "node_2": labels[cells[1]],
            "f": self.edge_f[cells],
            "effect": self.edge_effect[cells],
            "p": self.edge_p[cells],
            "p_uncorrected": self.edge_p_uncorrected[cells],
            "q": self.edge_q[cells],
            **{f"mean_{group}": mean[cells] for group, mean in means.items()},
        }

    def significant_nodes(self, time: float | None = None) -> list[str]:
        """Return the labels of the nodes with corrected p ≤ 0.05, by descending mean F.

        Parameters
        ----------
        time : float, optional
            One of `node_times`. By default, a node counts if it is significant at any of them.

        Returns
        -------
        list of str
        """
        if time is not None and time not in self.node_times:
            tested_times = format_list(f"{node_time:g}" for node_time in self.node_times)
            message = f"nodes are not tested at time={time}, only at {tested_times}"
            warnings.warn(message, stacklevel=2)
            return []
        scales = self.times <= MAX_NODE_TIME if time is None else self.times == time
        ranking = np.argsort(-self.node_f[scales].mean(axis=0), kind="stable")
        is_significant = self.node_p[scales].min(axis=0) <= SIGNIFICANCE_LEVEL
        return [self.template.node_labels[node] for node in ranking[is_significant[ranking]]]

    def significant_edges(self) -> list[tuple[str, str]]:
        """Return the two node labels of each edge with corrected p ≤ 0.05, by descending F."""
        edges = self._build_edge_table(SIGNIFICANCE_LEVEL, {})
        return list(zip(map(str, edges["node_1"]), map(str, edges["node_2"]), strict=True))

    def format_headline(self) -> str:
        """Return the study's p-value and the counts of significant nodes and edges, on one line."""
        counts = format_count(len(self.significant_nodes()), "node")
        if self.has_edge_p_values:
            counts += f" and {format_count(len(self.significant_edges()), 'edge')}"
        return (
            f"p = {self.p_value:.3g} over all scales and nodes; {counts} with corrected "
            f"p <= {SIGNIFICANCE_LEVEL}"
        )

    def format_details(self) -> Iterator[str]:
        """Yield the lines of a table of the scales, and a line on each pair of groups."""
        node_texts = [
            format_list(self.significant_nodes(time), SUMMARY_NODE_COUNT) or "none"
            for time in self.node_times
        ]
        table = self.columns()
        yield f"{'scale':<12}{'F':>10}{'R2':>8}{'corrected p':>13}  significant nodes"
        for row, scale in enumerate(table["scale"]):
            f_value, r_squared, p_value = (table[name][row] for name in ("f", "r_squared", "p"))
            node_text = f"  {node_texts[row]}" if row < len(node_texts) else ""
            yield f"{scale:<12}{f_value:10.4g}{r_squared:8.3f}{p_value:13.3g}{node_text}"
        for (first, second), pair in self.pairs.items():
            yield f"{second} against {first}: {pair.format_headline()}"

    def summary(self) -> str:
        """Return the headline and the table of the scales as text."""
        return "\n".join([self.format_headline(), *self.format_details()])
