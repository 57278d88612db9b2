"""The report section on a cohort study, a multiscale test or deviations."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np

from heatwire import plot
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import FloatArray
from heatwire.cohort import CohortStudy, Deviations, Identification, MultiscaleTest
from heatwire.cohort._design import BINARY_LEVEL_COUNT
from heatwire.cohort._networks import Networks, find_networks
from heatwire.cohort._scales import format_scale
from heatwire.cohort._study_result import collect_test_tables
from heatwire.diffusion import PairwiseDistances
from heatwire.errors import InputError
from heatwire.graph import Graph
from heatwire.plot._brain import Space
from heatwire.plot._cohort_tests import describe_effect, draw_network_effects, make_title
from heatwire.plot._style import LARGE_FONT_SIZE, escape_label
from heatwire.report._cohort_methods import describe_methods
from heatwire.report._section import Section, format_table_title

# The first rows of these tables say little.
OMITTED_TABLES = ("distances", "embedding", "deviations_by_node", "pair_edges")
LISTED_NODE_COUNT = 5


def cohort_section(
    study: CohortStudy | MultiscaleTest | Deviations,
    *,
    space: Space = "auto",
    cleaning: Mapping[str, object] | None = None,
) -> Section:
    """Build the report section on whether and where groups differ, and on the rest of a study.

    Parameters
    ----------
    study : CohortStudy, MultiscaleTest or Deviations
        The result of `compare_cohort`, `multiscale_test` or `deviations`.
    space : {"auto", "mni", "native"}
        The space of the node coordinates. Only MNI coordinates are drawn on the glass brain.
    cleaning : mapping, optional
        The options that the graphs were read with, for the methods paragraph.

    Returns
    -------
    Section
        The findings, figures and tables of each analysis in the study.

    Examples
    --------
    >>> from heatwire import compare_cohort, synthetic
    >>> graphs, groups = synthetic.two_groups(n=20)
    >>> cohort_section(compare_cohort(graphs, groups=groups)).pictures[0].name
    'compare-scales'
    """
    if not isinstance(study, CohortStudy | MultiscaleTest | Deviations):
        raise InputError(
            "`study=` takes the result of compare_cohort, multiscale_test or deviations, not a "
            f"{type(study).__name__}."
        )
    methods = describe_methods(study, cleaning or {})
    section = Section(
        "Cohort comparison", [], study.notes, methods.text, citations=[*methods.citations]
    )
    tables: dict[str, Columns]
    if isinstance(study, CohortStudy):
        tables = study.tables()
        _add_study(section, study, space)
    elif isinstance(study, MultiscaleTest):
        networks = find_networks(study.template, None)
        tables = collect_test_tables(study, networks)
        section.notes = [*study.notes, *(networks.notes if networks else ())]
        _add_multiscale_test(section, study, study.term, networks, space)
    else:
        tables = {"deviations": study.columns()}
        _add_deviations(section, study, space)
    for file_name, table in tables.items():
        if file_name.removesuffix(".tsv") not in OMITTED_TABLES:
            section.tables[format_table_title(file_name)] = table
    return section


def _add_study(section: Section, study: CohortStudy, space: Space) -> None:
    if study.multiscale:
        _add_multiscale_test(section, study.multiscale, str(study.design), study.networks, space)
    if study.deviations:
        _add_deviations(section, study.deviations, space)
    if study.distances is None:
        section.summary.append(
            f"These results use the signed weights of {study.format_size()}. Diffusion needs "
            "nonnegative weights, so it was not run."
        )
    elif study.embedding:
        section.summary.append(_describe_distances(study, study.distances))
        _add_distance_figures(section, study)
    if study.identification:
        section.summary.append(_describe_identification(study, study.identification))
        caption = "A scan above the line is nearer to its retest than to any other subject."
        section.add_figure("compare-retests", plot.retest_distances(study.identification), caption)
    if study.reference:
        section.summary.append(f"The graphs lie at {study.reference.summary()}.")
        axes = plot.reference_distances(study.reference)
        section.add_figure("compare-reference", axes, "Both distances of each graph.")


def _add_multiscale_test(
    section: Section, test: MultiscaleTest, model: str, networks: Networks | None, space: Space
) -> None:
    section.summary.append(" ".join(_describe_effects(test, model)))
    caption = "The effect on the weights, on the heat kernel at each time, and on the total weight."
    if len(test.times) == 1:
        caption = "The effect on the weights and on their total."
    section.add_figure("compare-scales", plot.effect_by_scale(test), caption)
    caption = (
        "The data behind the nodes and edges of largest F, whether or not they are significant. "
        "Each point is a graph, not adjusted for covariates. A node's p-value is that of all its "
        "edges together, which can differ while its strength does not."
    )
    section.add_figure("compare-findings", plot.leading_findings(test), caption)

    is_significant = (test.node_p <= SIGNIFICANCE_LEVEL).any(axis=0)
    _add_map(
        section,
        "nodes",
        test.template,
        np.where(is_significant, test.node_mean_f, 0),
        title=make_title("Significant nodes", test),
        label="robust F",
        caption=f"Nodes with corrected p ≤ {SIGNIFICANCE_LEVEL}, by their mean F.",
        space=space,
    )
    direction = _describe_direction(test)
    _add_map(
        section,
        "edges",
        test.template,
        np.where(test.edge_p <= SIGNIFICANCE_LEVEL, test.edge_effect, 0),
        title=make_title("Significant edges", test),
        label=describe_effect(test),
        caption=f"Edges with corrected p ≤ {SIGNIFICANCE_LEVEL}.{direction}",
        space=space,
    )
    if networks:
        caption = (
            "The mean effect of the edges within and between networks. A number counts the edges "
            f"with corrected p ≤ {SIGNIFICANCE_LEVEL}.{direction}"
        )
        section.add_figure("compare-networks", draw_network_effects(test, networks), caption)


def _add_map(
    section: Section,
    kind: Literal["edges", "nodes"],
    graph: Graph,
    values: FloatArray,
    *,
    title: str,
    label: str,
    caption: str,
    space: Space,
    name: str | None = None,
) -> None:
    """Add the brain view and the ranking of `values` under one `title`, unless all are 0."""
    if not values.any():
        return
    first_new_index = len(section.pictures)
    section.add_value_figures(
        "compare", kind, caption, graph, space, values=values, label=label, name=name
    )
    *brain_views, ranking = section.pictures[first_new_index:]
    ranking.figure.axes[0].title.set_text("")
    for picture in (*brain_views, ranking):
        picture.figure.suptitle(title, fontsize=LARGE_FONT_SIZE)


def _describe_effects(test: MultiscaleTest, model: str) -> Iterator[str]:
    verdict = "an effect" if test.p_value <= SIGNIFICANCE_LEVEL else "no significant effect"
    yield (
        f"The multiscale test finds {verdict} of {model} (p = {test.p_value:.3g}, corrected "
        "over scales and nodes)."
    )
    best_scale = np.lexsort((-test.f, test.p_by_time))[0]  # the smallest p, then the largest F
    if test.p_by_time[best_scale] <= SIGNIFICANCE_LEVEL:
        yield (
            "For the whole graph the evidence is strongest at the scale of "
            f"{format_scale(test.times[best_scale])}: "
            f"partial R² = {test.r_squared[best_scale]:.3f}, p = {test.p_by_time[best_scale]:.3g}."
        )
    if test.total_p <= SIGNIFICANCE_LEVEL:
        yield (
            f"The total weight differs ({describe_effect(test)} = {test.total_effect:.2f}, "
            f"p = {test.total_p:.3g})."
        )
    nodes = test.significant_nodes()
    findings = "no node"
    if nodes:
        findings = f"{format_count(len(nodes), 'node')} ({format_list(nodes, LISTED_NODE_COUNT)})"
    if test.has_edge_p_values:
        edge_count = format_count(len(test.significant_edges()), "edge")
        findings += f" and, as a separate family, {edge_count}"
    yield f"Significant after correction: {findings}."
    if test.has_edge_p_values:
        discovery_count = int(np.triu(test.edge_q <= SIGNIFICANCE_LEVEL, 1).sum())
        yield (
            f"A false discovery rate of {SIGNIFICANCE_LEVEL} selects "
            f"{format_count(discovery_count, 'edge')}."
        )
    if nodes:
        yield (
            "A change at one node also shows at its neighbors, so read the first nodes as the "
            "center of the effect."
        )
    if test.pairs:
        yield _describe_pairs(test)


def _describe_pairs(test: MultiscaleTest) -> str:
    significant_pairs = [
        " and ".join(groups)
        for groups, pair_test in test.pairs.items()
        if pair_test.p_value <= SIGNIFICANCE_LEVEL
    ]
    text = f"{len(significant_pairs)} of {len(test.pairs)}"
    if 0 < len(significant_pairs) < len(test.pairs):
        text += f" ({'; '.join(significant_pairs)})"
    return f"Pairs of groups that differ: {text}."


def _describe_direction(test: MultiscaleTest) -> str:
    """Return the sentence on what a positive effect means, or "" if effects have no sign."""
    if test.df_between > 1:
        return ""
    groups = list(test.group_sizes)
    direction = f"has a positive coefficient for {test.term}"
    if not groups:
        direction = f"rises with {test.term}"
    elif len(groups) == BINARY_LEVEL_COUNT and test.predictor is None:
        direction = f"is larger in {groups[1]} than in {groups[0]}"
    quantity = "share of the total weight" if test.template.normalization == "sum" else "weight"
    return f" Positive means that an edge's {quantity} {direction}."


def _add_deviations(section: Section, deviations: Deviations, space: Space) -> None:
    section.summary.append(_describe_deviations(deviations))
    caption = "Each control is scored against the other controls."
    section.add_figure("compare-deviations", plot.among_controls(deviations), caption)

    furthest = deviations.rank_graphs()[0]
    name = deviations.names[furthest]
    significant_count = (deviations.node_p[furthest] <= SIGNIFICANCE_LEVEL).any(axis=0).sum()
    _add_map(
        section,
        "nodes",
        deviations.template,
        _replace_infinities(deviations.node_peak_z[furthest]).clip(0),
        title=f"Deviating nodes: {escape_label(name)} vs controls",
        label="deviation (z)",
        caption=(
            f"The largest z of each node of {name}. These rank the nodes; {significant_count:,} "
            f"have corrected p ≤ {SIGNIFICANCE_LEVEL}."
        ),
        space=space,
        name="deviating-nodes",
    )
    _add_map(
        section,
        "nodes",
        deviations.template,
        _replace_infinities(deviations.strength_z[furthest]),
        title=f"Node strength: {escape_label(name)} vs controls",
        label="strength (z)",
        caption=(
            f"A negative z means that a node of {name} is weaker than the controls predict. These "
            "scores are not corrected for the number of nodes."
        ),
        space=space,
        name="deviating-strengths",
    )


def _replace_infinities(z: FloatArray) -> FloatArray:
    """Give the nodes at which the controls do not vary the largest finite magnitude."""
    limit = np.abs(z[np.isfinite(z)]).max(initial=1)
    return z.clip(-limit, limit)


def _describe_deviations(deviations: Deviations) -> str:
    furthest = deviations.rank_graphs()[0]
    control_count = len(deviations.control_z)
    opening = deviations.names[furthest]
    if len(deviations.names) > 1:
        significant_count = (deviations.p_value <= SIGNIFICANCE_LEVEL).sum()
        opening = (
            f"Graphs that deviate with p ≤ {SIGNIFICANCE_LEVEL}: {significant_count:,} of "
            f"{len(deviations.names):,}, not corrected for their number. The furthest, {opening},"
        )
    z_by_scale = deviations.z[furthest]
    return (
        f"{opening} lies at z = {z_by_scale.max():.1f} from the {control_count:,} controls, "
        f"at the scale of {format_scale(deviations.times[z_by_scale.argmax()])} "
        f"(p = {deviations.p_value[furthest]:.2g}; "
        f"the least possible is {1 / (control_count + 1):.2g})."
    )


def _describe_distances(study: CohortStudy, distances: PairwiseDistances) -> str:
    distance_text = f"{study.measure} among {study.format_size()}"
    if study.group_test:
        statistics = study.group_test.format_headline().replace("R2", "R²")
        finding = f"PERMANOVA on the {distance_text} gives {statistics}"
        return ". ".join([finding, *study.group_test.format_details()]) + "."
    upper_triangle = ~np.tri(len(study.names), dtype=bool)
    return f"The median {distance_text} is {np.median(distances.distance[upper_triangle]):.3g}."


def _add_distance_figures(section: Section, study: CohortStudy) -> None:
    section.add_figure("compare-distances", plot.distance_matrix(study), "Darker is more alike.")
    caption = "Each point is a graph, and near points are similar graphs."
    if study.identification:
        caption += " A line joins the scans of one subject."
    section.add_figure("compare-embedding", plot.embedding(study), caption)


def _describe_identification(study: CohortStudy, identification: Identification) -> str:
    baseline_text = "".join(
        f"; by {name}, {baseline.matched.sum():,}" for name, baseline in study.baselines.items()
    )
    return (
        f"By {study.measure}, {identification.matched.sum():,} of {len(identification.names):,} "
        f"scans are nearest to their retest{baseline_text}."
    )
