"""Summarize the edges of a multiscale test by the pairs of networks that they join."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from heatwire._utils.columns import Columns
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import BoolArray, FloatArray
from heatwire.cohort._multiscale_result import MultiscaleTest
from heatwire.cohort._variables import format_exclusion_note
from heatwire.diffusion._lesion_inputs import group_nodes_by_network
from heatwire.graph import Graph

NETWORK_HEADING = re.compile(r"network|^(yeo|rsn|system)", re.IGNORECASE)


@dataclass(frozen=True)
class Networks:
    """The nodes of each network, and a note on any nodes that have none."""

    nodes: dict[str, tuple[int, ...]]
    notes: tuple[str, ...]


def find_networks(graph: Graph, column: str | None) -> Networks | None:
    """Read `column` of the label table, or by default a column whose heading suggests networks."""
    if column is None:
        headings = [
            heading
            for heading, cells in graph.attributes.items()
            if NETWORK_HEADING.search(heading) and 1 < len(set(cells)) < len(cells)
        ]
        if not headings:
            return None
        column = headings[0]
    nodes, _ = group_nodes_by_network(graph.attribute(column), graph, source="`networks=`")
    unassigned_nodes = sorted(set(range(len(graph.weights))).difference(*nodes.values()))
    if not unassigned_nodes:
        return Networks(nodes, ())
    labels = [graph.node_labels[node] for node in unassigned_nodes]
    reason = f"from the summary by network, with no value in {column}"
    return Networks(nodes, (format_exclusion_note(reason, labels),))


def summarize_networks(test: MultiscaleTest, networks: Networks) -> Columns:
    """Return a row for each pair of networks that has edges which vary."""
    columns: dict[str, list[object]] = defaultdict(list)
    for first, second in combinations_with_replacement(networks.nodes, 2):
        block = np.ix_(networks.nodes[first], networks.nodes[second])
        is_tested = test.edge_f[block] > 0
        if first == second:
            is_tested = np.triu(is_tested)
        if not is_tested.any():
            continue
        effects = test.edge_effect[block][is_tested]
        row = {
            "network_1": first,
            "network_2": second,
            "edges": len(effects),
            "mean_effect": effects.mean(),
        }
        if test.has_edge_p_values:
            is_significant = test.edge_p[block][is_tested] <= SIGNIFICANCE_LEVEL
            row |= _count_significant_edges(is_significant, effects, test.df_between)
            row["fdr_edges"] = (test.edge_q[block][is_tested] <= SIGNIFICANCE_LEVEL).sum()
        for group, means in test.edge_means.items():
            row[f"mean_{group}"] = means[block][is_tested].mean()
        for heading, value in row.items():
            columns[heading].append(value)
    return dict(columns)


def _count_significant_edges(
    is_significant: BoolArray, effects: FloatArray, df_between: int
) -> dict[str, int]:
    counts = {"significant_edges": int(is_significant.sum())}
    if df_between == 1:  # otherwise the effects have no sign
        counts["significant_positive"] = int((is_significant & (effects > 0)).sum())
        counts["significant_negative"] = int((is_significant & (effects < 0)).sum())
    return counts
