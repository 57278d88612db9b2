"""The reports on the edges and the lesions of a graph or a cohort, and on the distance of two."""

from collections.abc import Sequence

import numpy as np

from heatwire import plot
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.validation import check_choice
from heatwire.diffusion import (
    EdgePerturbation,
    EdgeRanking,
    LesionRanking,
    NodeShares,
    edd,
    gdd_by_node,
)
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.diffusion._ranking_base import Ranking
from heatwire.errors import InputError
from heatwire.graph import (
    Graph,
    GraphLike,
    as_graphs,
    collect_component_notes,
    collect_reading_notes,
)
from heatwire.plot._brain import Space
from heatwire.plot._coordinates import has_coordinates, infer_hemispheres
from heatwire.plot._diffusion import draw_curve, draw_ranking
from heatwire.plot._inputs import SCORE_NAMES, EdgeScore, as_ranking
from heatwire.plot._style import escape_label
from heatwire.report._diffusion_methods import (
    get_distance_citations,
    write_edge_methods,
    write_lesion_methods,
    write_pair_methods,
)
from heatwire.report._section import Section

LESION_SCORE_LABELS = {"distance": "distance on removal", "bottleneck": "bottleneck score"}
NAMED_ROW_COUNT = 3  # the rows that one sentence names
TOP_EDGE_COUNT = 10  # the "top ten" of the summary
PLOTTED_LESION_COUNT = 20  # the rows whose labels fit in one figure


def edp_section(
    result: EdgePerturbation | EdgeRanking,
    *,
    by: EdgeScore | None = None,
    groups: Sequence[str] | None = None,
    space: Space = "auto",
) -> Section:
    """Report the rankings of edges and nodes, on the brain too if the graph has coordinates.

    Parameters
    ----------
    result : EdgePerturbation or EdgeRanking
        From `edp` or `rank_edges`.
    by : {"edp", "bottleneck", "distance", "adjusted"}, optional
        Show this ranking alone. By default, those by EDP and by bottleneck score.
    groups : sequence of str, optional
        A group for each node, such as its network. The nodes of a group are adjacent on the ring.
    space : {"auto", "mni", "native"}
        The space of the node coordinates. Only MNI coordinates are drawn on the glass brain.

    Returns
    -------
    Section

    Examples
    --------
    >>> from heatwire import barbell, edp
    >>> [picture.name for picture in edp_section(edp(barbell(5, 1)), by="bottleneck").pictures]
    ['edp-graph', 'edp-edges', 'edp-nodes']
    """
    ranking = as_ranking(result, by or "bottleneck")
    scores: list[EdgeScore] = [by or "edp"]
    if by is None and "bottleneck" in ranking.scores:
        scores.append("bottleneck")
    main_score = scores[0]
    methods = write_edge_methods(ranking, has_adjusted=by == "adjusted")
    section = _create_ranking_section("Edge deletion perturbation", ranking, methods)
    for score in scores:
        stem = "edp" if score == main_score else f"edp-{score}"
        label = SCORE_NAMES[score]
        findings = [_summarize_score(ranking, score, label), *_summarize_top_edges(ranking, score)]
        section.summary.append(" ".join(findings))
        section.tables[f"Edges by {label}"] = ranking.table(score)
        caption = f"The edges with the highest {label}"
        ring_axes = plot.edp_graph(ranking, by=score, groups=groups)
        section.add_figure(f"{stem}-graph", ring_axes, f"{caption}, with the nodes on a ring.")
        section.add_value_figures(stem, "edges", f"{caption}.", ranking, space, by=score)

    _add_minor_cuts(section, ranking, main_score)
    node_label = f"mean {SCORE_NAMES[main_score]}"
    section.tables[f"Nodes by {node_label}"] = ranking.nodes.table(main_score)
    caption = f"The {node_label} of each node's edges."
    if ranking.nodes.is_minor_cut.any():
        caption += " Both nodes of an edge that cuts off a few nodes are left out."
    section.add_value_figures("edp", "nodes", caption, ranking, space, by=main_score)
    return section


def _summarize_top_edges(ranking: EdgeRanking, score: str) -> list[str]:
    """Say whether most top edges share a node, and how many of them join the hemispheres."""
    edges = ranking.edges[ranking.top(score, TOP_EDGE_COUNT)]
    if len(edges) < TOP_EDGE_COUNT:
        return []
    sentences = []
    degrees = np.bincount(edges.ravel())
    if degrees.max() > TOP_EDGE_COUNT / 2:
        label = ranking.graph.node_labels[degrees.argmax()]
        sentences.append(f"Of the top ten, {degrees.max()} touch one node, {label}.")
    hemispheres = infer_hemispheres(ranking.graph)  # opposite signs, and 0 where unknown
    if hemispheres.any():
        crossing_count = np.count_nonzero(hemispheres[edges].prod(axis=1) < 0)
        sentences.append(
            f"The hemispheres are joined by {crossing_count or 'none'} of the top ten."
        )
    return sentences


def lesion_section(
    ranking: LesionRanking, *, by: str | None = None, space: Space = "auto"
) -> Section:
    """Report the rankings of lesions, on the brain too if the graph has coordinates.

    Parameters
    ----------
    ranking : LesionRanking
        From `rank_lesions`.
    by : {"distance", "bottleneck"}, optional
        Show this ranking alone. By default, both.
    space : {"auto", "mni", "native"}
        The space of the node coordinates. Only MNI coordinates are drawn on the glass brain.

    Returns
    -------
    Section

    Examples
    --------
    >>> from heatwire import barbell, rank_lesions
    >>> lesion_section(rank_lesions([barbell(3, 1)], {"end": [0]})).summary[0]
    'graph 0: 6 nodes, 1 lesion.'
    """
    if not isinstance(ranking, LesionRanking):
        raise InputError(
            f"A report needs both scores of each lesion, but `ranking` is of type "
            f"{type(ranking).__name__}. Give the result of rank_lesions."
        )
    check_choice("by", by, tuple(LESION_SCORE_LABELS))
    scores = [by] if by else ranking.default_scores
    section = _create_ranking_section("Lesions", ranking, write_lesion_methods(ranking))
    if not ranking.are_tracts:
        section.citations.append("dorfler2013")
    for score in scores:
        _add_lesion_score(section, ranking, score, space)
    _add_minor_cuts(section, ranking, scores[0])
    sizes = ranking.consensus["size"]
    if not ranking.n_null and np.unique(sizes[sizes > 0]).size > 1:
        section.summary.append("The lesions differ in size, and larger ones tend to score more.")
    if ranking.are_tracts:
        _add_top_tract_figures(section, ranking, scores[0], space)
    return section


def _add_lesion_score(section: Section, ranking: LesionRanking, score: str, space: Space) -> None:
    """Add the findings, the table and the figures of one score."""
    label = LESION_SCORE_LABELS[score]
    findings = [_summarize_score(ranking, score, label)]
    if ranking.n_null:
        findings.append(_summarize_significance(ranking, score))
    section.summary.append(" ".join(findings))
    section.tables[f"Lesions by {label}"] = ranking.table(score)

    if has_coordinates(ranking.graph) and not ranking.are_tracts:
        node_scores = ranking.compute_node_scores(score)
        brain_axes = plot.brain_nodes(ranking.graph, node_scores, label=label, space=space)
        caption = f"Each node has the {label} of the highest lesion that removes it."
        section.add_figure(f"lesion-brain-{score}", brain_axes, caption)
    rows = ranking.top(score, PLOTTED_LESION_COUNT)
    if len(rows) > 1:
        names = [escape_label(ranking.format_row_label(row)) for row in rows]
        values = ranking.consensus[score][rows]
        axes = draw_ranking(names, values, "lesions", label, None, None)
        section.add_figure(f"lesion-{score}", axes, f"The lesions with the highest {label}.")


def _add_top_tract_figures(
    section: Section, ranking: LesionRanking, score: str, space: Space
) -> None:
    """Add the figures of the weights that the tract with the highest `score` removes."""
    graph = ranking.graph
    lost_weights = ranking.compute_lost_weights(score)
    label = "weight removed"
    name = ranking.format_row_label(ranking.top(score)[0])
    caption = f"The edges that lose most to {name}."
    if has_coordinates(graph):
        brain_axes = plot.brain_edges(graph, lost_weights, label=label, space=space)
        section.add_figure("lesion-brain-tract", brain_axes, caption)
    section.add_figure("lesion-tract", plot.edp_graph(graph, lost_weights, label=label), caption)


def _summarize_significance(ranking: LesionRanking, score: str) -> str:
    """Name the lesions that score above random lesions in most of the graphs that have them."""
    p_values = ranking.scores[f"{score}_p_corrected"]
    test_count = int(np.count_nonzero(~np.isnan(p_values), axis=1).max())
    if not test_count:
        return "No lesion has a p-value. The percentiles are descriptive."
    if test_count / (1 + ranking.n_null) > SIGNIFICANCE_LEVEL:
        return (
            f"With {format_count(ranking.n_null, 'random lesion')} and "
            f"{format_count(test_count, 'test')}, no p-value can reach {SIGNIFICANCE_LEVEL} "
            "after correction."
        )
    graph_counts = np.count_nonzero(p_values <= SIGNIFICANCE_LEVEL, axis=0)
    is_significant = graph_counts > ranking.present / 2
    names = [ranking.format_row_label(row) for row in ranking.top(score) if is_significant[row]]
    subject = format_list(names) or "No lesion"
    verb = "score" if len(names) > 1 else "scores"
    scope = " in most graphs" if ranking.is_cohort else ""
    return (
        f"{subject} {verb} above random lesions of the same shape{scope} "
        f"(p ≤ {SIGNIFICANCE_LEVEL}, corrected over the lesions)."
    )


def _add_minor_cuts(section: Section, ranking: Ranking, score: str) -> None:
    """Add a sentence and a table on the rows that cut off a few nodes, if there are any."""
    rows = ranking.list_minor_cuts(score)
    if not rows.size:
        return
    labels = "; ".join(map(ranking.format_row_label, rows[:NAMED_ROW_COUNT]))
    if len(rows) > NAMED_ROW_COUNT:
        labels += f"; and {len(rows) - NAMED_ROW_COUNT:,} more"
    section.summary.append(
        f"Listed apart from the rankings and their figures, for cutting off a few nodes: {labels}."
    )
    title = f"{ranking.row_type.capitalize()}s that cut off a few nodes"
    section.tables[title] = ranking.select_rows(rows)


def _create_ranking_section(title: str, ranking: Ranking, methods: str) -> Section:
    """Return a section with the heading, notes and citations of `ranking`."""
    laplacian = "normalized" if "bottleneck" in ranking.scores else ranking.laplacian
    return Section(
        title,
        summary=[f"{ranking.format_heading()}."],
        notes=[*_collect_graph_notes(ranking.graphs), *ranking.notes],
        methods=methods,
        citations=get_distance_citations(laplacian),
    )


def _summarize_score(ranking: Ranking, score: str, label: str) -> str:
    """Return the question that `score` answers, and its highest rows above 0."""
    question = ranking.score_descriptions[score]
    values = ranking.consensus[score]
    top_rows = ranking.top(score, NAMED_ROW_COUNT)
    positive_rows = [row for row in top_rows if values[row] > 0]
    if not positive_rows:
        qualifier = "ranked " if ranking.is_minor_cut.any() else ""
        return f"{question} No {qualifier}{ranking.row_type} scores above 0."
    if len(top_rows) == 1:
        (row,) = top_rows
        return f"{question} For {ranking.format_row_label(row)} the {label} is {values[row]:.3g}."
    entries = [f"{ranking.format_row_label(row)} ({values[row]:.3g})" for row in positive_rows]
    return f"{question} The {label} is highest for {'; '.join(entries)}."


def gdd_section(
    a: GraphLike,
    b: GraphLike,
    *,
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    space: Space = "auto",
    threads: int | None = None,
) -> Section:
    """Report the distance between two graphs over time, and the nodes where they differ.

    Parameters
    ----------
    a, b : Graph, or anything that `as_graph` takes
        Graphs on the same nodes, with no negative weights. Labeled ones are aligned by label.
    laplacian : {"combinatorial", "normalized"}
        The first is D - A, as published. The second divides each graph by its own strengths, so it
        ignores the scale of the weights.
    time : float, optional
        Take the distance at this positive diffusion time, instead of at its peak.
    space : {"auto", "mni", "native"}
        The space of the node coordinates. Only MNI coordinates are drawn on the glass brain.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.

    Returns
    -------
    Section

    Examples
    --------
    >>> gdd_section([[0, 1], [1, 0]], [[0, 2], [2, 0]]).summary[0]
    'The graph diffusion distance is 0.25, at time 0.3466. The edge difference distance is 1.414.'
    """
    graphs = as_graphs([a, b])
    shares = gdd_by_node(*graphs, laplacian=laplacian, time=time, curve=True, threads=threads)
    return build_pair_section(graphs, shares, laplacian, time, space)


def build_pair_section(
    graphs: Sequence[Graph], shares: NodeShares, laplacian: Laplacian, time: Time, space: Space
) -> Section:
    """Return the section on two `graphs`, whose `shares` and curve are already computed."""
    order = np.argsort(-shares.share, kind="stable")
    edge_difference = edd(*graphs)
    summary = [
        f"The graph diffusion distance is {shares.distance:.4g}, at time {shares.time:.4g}. "
        f"The edge difference distance is {edge_difference:.4g}."
    ]
    if shares.distance:
        total = shares.share.sum()
        entries = "; ".join(
            f"{shares.node_labels[node]} ({shares.share[node] / total:.0%})"
            for node in order[:NAMED_ROW_COUNT]
        )
        summary.append(f"The largest shares of the squared distance lie at these nodes: {entries}.")
    if np.isinf(shares.time) and time is None:
        summary.append(
            "The difference is largest at infinite time, where it reflects which nodes are "
            "connected at all, and not how heat travels between them."
        )
    section = Section(
        "Graph diffusion distance",
        summary=summary,
        notes=_collect_graph_notes(graphs),
        methods=write_pair_methods(graphs, laplacian, time),
        citations=get_distance_citations(laplacian),
    )
    section.tables["Distances"] = {
        "distance": [shares.distance],
        "time": [shares.time],
        "edd": [edge_difference],
    }
    section.tables["Nodes by share"] = {
        name: np.asarray(values)[order] for name, values in shares.columns().items()
    }

    axes = draw_curve(shares, is_time_fixed=time is not None, squared=False)
    section.add_figure(
        "gdd-curve", axes, "The distance at each time, with the reported one marked."
    )
    graph = next(filter(has_coordinates, graphs), graphs[0])
    caption = "Where the graphs differ: the nodes' shares sum to the square of the distance."
    label = "share of the squared distance"
    section.add_value_figures(
        "gdd", "nodes", caption, graph, space, values=shares.share, label=label
    )
    return section


def _collect_graph_notes(graphs: Sequence[Graph]) -> list[str]:
    return [*collect_reading_notes(graphs), *collect_component_notes(graphs)]
