"""Whether and where graphs differ: the linear model at each scale, node and edge."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.memory import check_memory
from heatwire._utils.progress import split_progress
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import FloatArray, Progress
from heatwire.cohort._blocks import sum_by_cluster
from heatwire.cohort._bootstrap import Bootstrap
from heatwire.cohort._design import Design, build_design
from heatwire.cohort._model import (
    RANK_TOLERANCE,
    LinearModel,
    NothingToTestError,
    estimate_correlation,
)
from heatwire.cohort._multiscale_result import MAX_NODE_TIME, MultiscaleTest
from heatwire.cohort._options import CodesLike, ModelOptions, NamesLike
from heatwire.cohort._scale_statistics import EdgeNull, MaximumFamily, fit_entries, resample_nodes
from heatwire.cohort._scales import TIMES, Scales, check_times, compute_scales
from heatwire.cohort._variables import CovariatesLike, LabelsLike, TableLike, emit_warnings
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graphs

MIN_PAIRED_GROUPS = 3
MAX_PAIRED_GROUPS = 10  # with more, 999 resamples could show no pair to differ
# With fewer effective clusters, 10 to 25% of null studies have a significant edge.
MIN_EFFECTIVE_CLUSTERS = 6
LEADING_EDGE_COUNT = 10
RESAMPLE_BYTES_PER_NODE = 64  # the sums of a node and of one row's entries, and their F and z


def multiscale_test(
    graphs: GraphLike,
    groups: LabelsLike | None = None,
    *,
    predictor: LabelsLike | None = None,
    covariates: CovariatesLike | None = None,
    blocks: LabelsLike | None = None,
    subjects: LabelsLike | None = None,
    formula: str | None = None,
    term: str | None = None,
    data: TableLike | None = None,
    categorical: NamesLike = (),
    continuous: NamesLike = (),
    missing_codes: CodesLike = (),
    drop_incomplete: bool = False,
    decimal: str | None = None,
    times: Sequence[float] = TIMES,
    permutations: int = 999,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> MultiscaleTest:
    """Test whether, at which scale, and at which nodes and edges graphs differ.

    A graph is described by its weights as given, by their total, and by the heat kernels exp(-tL)
    of its normalized Laplacian. Each matrix gives one cluster-robust F. So does each node's row of
    the weights, and of the kernels up to time 1.

    All share the resamples of a wild cluster bootstrap [1]_, which allows for unequal spread and
    for repeated scans. Each F is converted to a z score and compared with the largest z of every
    resample, which controls the family-wise error rate [2]_. The edges form a second family.

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (graphs, n, n)
        If any weight is negative, only the weights are tested, and a note says so.
    groups : sequence with a label for each graph, or mapping from their names, optional
        The categories to compare. A pandas series is matched to named graphs by its index, and to
        unnamed ones by position. With `data`, this and each other variable may be a column's name.
    predictor : sequence or mapping of numbers, optional
        A number for each graph, such as age, to test in place of groups.
    covariates : pandas frame, columns by name, or array of shape (graphs, covariates), optional
        A column of numbers has one slope. Words, and pandas categoricals, are categories.
    blocks : sequence or mapping of labels, optional
        Categories that each have their own mean, such as sites.
    subjects : sequence or mapping of labels, optional
        The subject or family of each graph. It is needed if graphs are not independent.
    formula : str, optional
        The model, in place of the four options from `groups` to `blocks`, such as
        ``"group * time + bs(age, df=4) + C(site)"``. It is evaluated as code, so never pass text
        from an untrusted source.
    term : str, optional
        The term of `formula` to test, such as ``"group:time"``, adjusted for every term that does
        not contain it (type II). It may be omitted if there is only one.
    data : pandas frame or mapping of columns, optional
        The variables, with a row for each graph.
    categorical, continuous : str or sequence of str
        The names of variables to read as categories, or as measurements, whatever they look like.
    missing_codes : number, str or sequence of them
        Values that stand for a missing value, such as -999.
    drop_incomplete : bool
        Leave out the graphs that have a missing value, and name them in a note.
    decimal : {".", ","}, optional
        The decimal mark of numbers that are given as text, if the text does not determine it.
    permutations : int
        The number of bootstrap resamples, at most 100,000. No corrected p-value is below
        1 / (permutations + 1). If the subjects allow fewer patterns of signs, each is used once.
    seed : int
        The seed of the resamples.
    times : sequence of float
        The times of the kernels, in steps of a random walk. With none, only the weights are tested.
    threads : int, optional
        The number of threads for the heat kernels; by default, one for each core.
    progress : callable, optional
        Called with the work done and its total.

    Returns
    -------
    MultiscaleTest

    Warns
    -----
    UserWarning
        For each of the result's notes.

    References
    ----------
    .. [1] Cameron, Gelbach and Miller (2008). Bootstrap-based improvements for inference with
       clustered errors. Review of Economics and Statistics 90, 414-427.
    .. [2] Nichols and Holmes (2002). Nonparametric permutation tests for functional neuroimaging:
       a primer with examples. Human Brain Mapping 15, 1-25.

    Examples
    --------
    Node 3 has weaker edges in the patients.

    >>> graphs = np.random.default_rng(0).uniform(1, 2, (20, 16, 16))
    >>> graphs[10:, 3] *= 0.5
    >>> test = multiscale_test(graphs + graphs.mT, ["control"] * 10 + ["patient"] * 10)
    >>> test.p_value, test.significant_nodes()[0]
    (0.001, '3')
    """
    options = ModelOptions(
        groups=groups,
        predictor=predictor,
        covariates=covariates,
        blocks=blocks,
        subjects=subjects,
        formula=formula,
        term=term,
        data=data,
        categorical=categorical,
        continuous=continuous,
        missing_codes=missing_codes,
        drop_incomplete=drop_incomplete,
        decimal=decimal,
        permutations=permutations,
        seed=seed,
    )
    graphs = as_graphs(graphs)
    names = [graph.name for graph in graphs]
    has_generated_names = all(graph.has_generated_name for graph in graphs)
    design = build_design(names, options, has_generated_names=has_generated_names)
    result = run_multiscale_test(graphs, design, check_times(times), threads, progress)
    emit_warnings(result.notes)
    return result


def run_multiscale_test(
    graphs: Sequence[Graph],
    design: Design,
    times: FloatArray,
    threads: int | None,
    progress: Progress | None,
) -> MultiscaleTest:
    """Test the aligned `graphs` that `design` keeps, and then each pair of groups."""
    graphs = [graphs[index] for index in design.graph_indices]
    notes = list(design.notes)
    signed_count = sum(bool(graph.weights.min() < 0) for graph in graphs)
    if signed_count and len(times) > 1:
        times = times[:1]
        notes.append(
            f"only the signed weights were tested, and no diffusion time, as there are negative "
            f"weights in {format_count(signed_count, 'graph')}. For diffusion, read the graphs "
            'with `negative="zero"` or `negative="abs"`'
        )
    resample_bytes = RESAMPLE_BYTES_PER_NODE * len(graphs[0].weights) * design.permutations
    check_memory(resample_bytes, f"Testing {design.permutations:,} `permutations=`")

    group_count = len(design.levels) if design.is_factor else 0
    pair_codes = []
    if group_count > MAX_PAIRED_GROUPS:
        notes.append(f"no test of each pair, as there are more than {MAX_PAIRED_GROUPS} groups")
    elif group_count >= MIN_PAIRED_GROUPS:
        pair_codes = list(combinations(range(group_count), 2))
    get_stage_progress = split_progress(progress, 2 + len(pair_codes))
    scales = compute_scales(graphs, times, threads, get_stage_progress(0))
    result = compute_test(scales, design, get_stage_progress(1))
    if not result.has_edge_p_values:
        notes.append(
            f"no p-values for edges: the term rests on {result.effective_cluster_count:.1f} "
            f"effective subjects, and they are reliable only from {MIN_EFFECTIVE_CLUSTERS}"
        )

    pairs = {}
    for stage, codes in enumerate(pair_codes, 2):
        pair_design = design.select_pair(*codes)
        first, second = pair_design.levels
        pair_scales = replace(scales, values=scales.values[:, pair_design.graph_indices])
        stage_progress = get_stage_progress(stage)
        try:
            pairs[first, second] = compute_test(
                pair_scales, pair_design, stage_progress, family_count=len(pair_codes)
            )
        except InputError as error:
            notes.append(f"no test of {first} against {second}. {error}".rstrip("."))
            stage_progress(1, 1)
    notes += _describe_pair_limits(pairs, len(pair_codes))
    return replace(result, notes=tuple(notes), pairs=pairs)


def _describe_pair_limits(
    pairs: dict[tuple[str, str], MultiscaleTest], family_count: int
) -> list[str]:
    underpowered_names = []
    names_without_edges = []
    for groups, pair in pairs.items():
        if family_count / (pair.permutations + 1) > SIGNIFICANCE_LEVEL:
            underpowered_names.append(" against ".join(groups))
        elif not pair.has_edge_p_values:
            names_without_edges.append(" against ".join(groups))
    names_by_limit = {
        "too few subjects or permutations to be significant": underpowered_names,
        "too few subjects for p-values of edges": names_without_edges,
    }
    return [f"{limit}: {format_list(names)}" for limit, names in names_by_limit.items() if names]


def compute_test(
    scales: Scales, design: Design, progress: Progress, *, family_count: int = 1
) -> MultiscaleTest:
    """Test one design. Corrected p-values are multiplied by `family_count` (Bonferroni)."""
    weights = scales.values[0]
    entry_indices = scales.entry_indices
    model = _fit_model(design, weights)
    bootstrap = Bootstrap(model, design.permutations, design.seed)
    weight_fit = fit_entries(model, weights)
    if not weight_fit.sums.find_varying().any():
        raise NothingToTestError
    edge_null = None
    if model.effective_cluster_count + RANK_TOLERANCE >= MIN_EFFECTIVE_CLUSTERS:
        edge_null = EdgeNull(weight_fit.sums, bootstrap)

    # Each scale has a column for every node, and a last one for the whole graph.
    family = MaximumFamily(bootstrap)
    f_values, r_squared, z_scores = np.empty((3, len(scales.times), len(entry_indices) + 1))
    for scale, time in enumerate(scales.times):
        fit = fit_entries(model, scales.values[scale]) if scale else weight_fit
        sums = fit.sums.sum_by_node(scales)
        f_values[scale] = sums.compute_f()
        r_squared[scale] = sums.compute_r_squared()
        if time <= MAX_NODE_TIME:
            node_sums = resample_nodes(bootstrap, fit, entry_indices, None if scale else edge_null)
            z_scores[scale] = family.add_nodes(fit, sums, entry_indices, node_sums)
        else:
            z_scores[scale] = family.add_matrix(fit, sums, entry_indices)
        progress(scale + 1, len(scales.times))
    total_weights = weights.sum(axis=1)
    total_fit = fit_entries(model, total_weights[:, None])
    total_z = family.add_entry(total_fit)

    p_values = np.minimum(family_count * family.compute_p_values(z_scores), 1)
    total_p = min(family_count * family.compute_p_values(total_z).item(), 1.0)
    edge_p_values = np.full((3, weights.shape[1]), np.nan)
    if edge_null is not None:
        edge_p_values = edge_null.compute_p_values()
    edge_p, edge_p_uncorrected, edge_q = edge_p_values[:, entry_indices]
    edge_f = weight_fit.sums.compute_f()
    leading_entries = np.argsort(-edge_f, kind="stable")[:LEADING_EDGE_COUNT]
    leading_entries = leading_entries[edge_f[leading_entries] > 0]
    strengths = np.stack([row[entry_indices].sum(axis=1) for row in weights])
    return MultiscaleTest(
        p_value=min(float(p_values.min()), total_p),
        term=design.term,
        times=scales.times,
        f=f_values[:, -1],
        p_by_time=p_values[:, -1],
        r_squared=r_squared[:, -1],
        total_f=total_fit.sums.compute_f().item(),
        total_p=total_p,
        total_r_squared=total_fit.sums.compute_r_squared().item(),
        total_effect=total_fit.effects.item(),
        node_f=f_values[:, :-1],
        node_p=p_values[:, :-1],
        node_r_squared=r_squared[:, :-1],
        node_effect=fit_entries(model, strengths).effects,
        edge_f=edge_f[entry_indices],
        edge_effect=weight_fit.effects[entry_indices],
        edge_p=np.minimum(family_count * edge_p, 1),
        edge_p_uncorrected=edge_p_uncorrected,
        edge_q=np.minimum(family_count * edge_q, 1),
        edge_means={
            level: weights[design.group_codes == code].mean(axis=0)[entry_indices]
            for code, level in enumerate(design.levels)
        },
        names=design.names,
        groups=design.groups,
        predictor=design.predictor,
        total_weights=total_weights,
        strengths=strengths,
        leading_edges=np.column_stack(np.triu_indices(len(entry_indices)))[leading_entries],
        leading_edge_weights=weights[:, leading_entries],
        df_between=model.df_between,
        df_within=model.df_within,
        permutations=bootstrap.resample_count,
        cluster_count=design.cluster_count,
        effective_cluster_count=model.effective_cluster_count,
        group_sizes=design.group_sizes,
        template=scales.template,
    )


def _fit_model(design: Design, weights: FloatArray) -> LinearModel:
    """Return the model, whitened for the correlation of `weights` within clusters."""
    model = LinearModel(design.tested_columns, design.nuisance_columns, design.clusters)
    if not model.has_repeats:
        return model
    errors = weights - model.basis @ (model.basis.T @ weights)
    cluster_sums = sum_by_cluster(errors, design.clusters, model.members)
    cluster_squares = float(np.vdot(cluster_sums, cluster_sums))
    correlation = estimate_correlation(design.clusters, np.vecdot(errors, errors), cluster_squares)
    return LinearModel(design.tested_columns, design.nuisance_columns, design.clusters, correlation)
