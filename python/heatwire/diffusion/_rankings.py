"""Edges and lesions ranked by both the distance and the bottleneck score, in a graph or a cohort.

The bottleneck score is the distance ‖exp(-tL) - exp(-tL')‖ between the intact and the damaged
graph, with the normalized Laplacian at t = 1/λ, where λ is the least non-zero eigenvalue of the
intact one. By then heat has equilibrated within each part of the network, but not between parts.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import repeat
from numbers import Real
from typing import TypedDict, TypeVar

import numpy as np

from heatwire._utils.formatting import add_error_context
from heatwire._utils.memory import FLOAT64_BYTES, check_memory
from heatwire._utils.progress import split_progress
from heatwire._utils.statistics import correct_by_holm
from heatwire._utils.types import BoolArray, FloatArray, Progress
from heatwire.diffusion._arguments import Graphs, Laplacian, Time
from heatwire.diffusion._edges import edp
from heatwire.diffusion._lesion_inputs import Regions, Tract, resolve_tracts
from heatwire.diffusion._lesions import Lesions, node_lesions, tract_lesions
from heatwire.diffusion._ranking_results import (
    EdgeRanking,
    LesionRanking,
    get_edge_scores,
    make_edge_label_columns,
)
from heatwire.diffusion._subject_lesions import match_lesions
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graphs, is_graph_collection

ResultType = TypeVar("ResultType")


class DiffusionOptions(TypedDict):
    """The options that define a score."""

    laplacian: Laplacian
    time: Time


BOTTLENECK: DiffusionOptions = {"laplacian": "normalized", "time": "slow"}
# For each graph and edge: seven scores, and the copies that sorting and saving make.
RANKING_FLOATS_PER_EDGE = 28


def rank_edges(
    graphs: GraphLike | Graphs,
    *,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    bottleneck: bool = True,
    min_present: float = 0.5,
    threads: int | None = None,
    progress: Progress | None = None,
) -> EdgeRanking:
    """Compute the scores of `edp` and the bottleneck score of every edge, and their consensus.

    The bottleneck score always uses ``laplacian="normalized", time="slow"``.

    Parameters
    ----------
    graphs : graph, sequence, mapping from names, or array of shape (subjects, n, n)
        One graph, or a cohort on the same nodes, with no negative weights.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    bottleneck : bool
        False omits the bottleneck score, which nearly halves the run time.
    min_present : float
        The consensus is the median over the graphs that have an edge, if this fraction of them do.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    EdgeRanking

    Examples
    --------
    >>> from heatwire import barbell
    >>> ranking = rank_edges([barbell(5, 1), barbell(5, 2), barbell(5, 3)])
    >>> ranking.edges[ranking.top("bottleneck", 2)].tolist()
    [[0, 5], [1, 6]]
    """
    cohort = _validate_cohort(graphs, min_present)
    results = _iter_score_passes(
        repeat(partial(edp, threads=threads)),
        cohort,
        DiffusionOptions(laplacian=laplacian, time=time),
        progress,
        with_bottleneck=bottleneck,
    )
    if len(cohort) == 1:
        result, bottleneck_result = next(results)
        return EdgeRanking.from_perturbation(result, bottleneck_result, min_present=min_present)

    is_edge_in_any_graph = np.triu(sum(graph.weights != 0 for graph in cohort)) > 0
    edges = np.argwhere(is_edge_in_any_graph)
    required_bytes = RANKING_FLOATS_PER_EDGE * FLOAT64_BYTES * len(cohort) * len(edges)
    check_memory(required_bytes, f"Ranking {len(cohort):,} graphs")
    scores: dict[str, FloatArray] = {}
    for graph_index, (result, bottleneck_result) in enumerate(results):
        is_present = result.graph.weights[is_edge_in_any_graph] != 0
        for name, values in get_edge_scores(result, bottleneck_result).items():
            if name not in scores:
                scores[name] = np.full((len(cohort), len(edges)), np.nan)
            scores[name][graph_index, is_present] = values
    return EdgeRanking(
        graphs=cohort,
        label_columns=make_edge_label_columns(cohort[0], edges),
        scores=scores,
        laplacian=laplacian,
        time=time,
        min_present=min_present,
        edges=edges,
    )


def rank_lesions(
    graphs: GraphLike | Graphs,
    regions: Regions | None = None,
    *,
    tracts: Mapping[str, object] | None = None,
    per_subject: bool = False,
    laplacian: Laplacian = "combinatorial",
    time: Time = None,
    n_null: int = 0,
    seed: int = 0,
    min_present: float = 0.5,
    threads: int | None = None,
    progress: Progress | None = None,
) -> LesionRanking:
    """Compute the distance and the bottleneck score of each lesion, and their consensus.

    The bottleneck score always uses ``laplacian="normalized", time="slow"``.

    Parameters
    ----------
    graphs : graph, sequence, mapping from names, or array of shape (subjects, n, n)
        One graph, or a cohort on the same nodes, with no negative weights.
    regions : mapping or sequence, optional
        A mapping from names to nodes (labels, indices or a boolean mask), or one network label for
        each node. A node whose network is a missing value, such as None or "n/a", is in no lesion,
        and a note names it. By default each node is removed in turn.
    tracts : mapping, optional
        From names to the fraction of each weight that is lost, as a symmetric (n, n) array, mask,
        frame or Graph; or to a list of edges that are lost whole, as pairs of labels or indices.
        It cannot be combined with `regions`.
    per_subject : bool
        Apply to each graph only its own lesion, whose name in the mapping `tracts` or `regions`
        has the same subject id as the graph's name. The result has one row for each graph.
    laplacian : {"combinatorial", "normalized"}
        D - A, as published, or S^(-1/2) (D - A) S^(-1/2) with the intact graph's strengths S.
    time : float or "slow", optional
        Take the distance at this diffusion time, instead of at its peak. "slow" is 1/λ for the
        smallest non-zero eigenvalue λ of the intact graph's Laplacian.
    n_null : int
        How many random lesions of the same shape give each score a z score, a percentile and a
        p-value. The limit is 100,000, and 10 million over the lesions of one graph.
    seed : int
        The seed of the random lesions.
    min_present : float
        The consensus is the median over the graphs in which a lesion removes any edge, if it does
        in this fraction of them.
    threads : int, optional
        The number of threads; by default, one for each core. The result does not depend on it.
    progress : callable, optional
        Called periodically as ``progress(done, total)``.

    Returns
    -------
    LesionRanking

    Examples
    --------
    >>> from heatwire import synthetic
    >>> graph, _, hub = synthetic.planted_connectome()
    >>> rank_lesions(graph).table("bottleneck", 1)["lesion"].tolist() == [hub]
    True
    """
    if regions is not None and tracts is not None:
        raise InputError(
            "`regions=` and `tracts=` cannot be combined, because the size of a region is a node "
            "count and that of a tract is a weight. Lesion them in two runs."
        )
    cohort = _validate_cohort(graphs, min_present)
    lesions = regions if tracts is None else resolve_tracts(tracts, cohort[0])
    lesions_by_graph: Iterable[Regions | None] = repeat(lesions)
    notes: list[str] = []
    if per_subject:
        lesions_by_graph, notes = match_lesions(lesions, cohort)
    score_lesions: Callable[..., Lesions] = node_lesions if tracts is None else tract_lesions
    option_name = "regions" if tracts is None else "tracts"
    score_lesions = partial(score_lesions, n_null=n_null, seed=seed, threads=threads)
    results = _iter_score_passes(
        (partial(score_lesions, **{option_name: selected}) for selected in lesions_by_graph),
        cohort,
        DiffusionOptions(laplacian=laplacian, time=time),
        progress,
        with_bottleneck=True,
    )
    listed_results, scores = _collect_lesion_scores(
        results, per_subject=per_subject, marks_absent=len(cohort) > 1 and not per_subject
    )
    label_columns = {}
    if per_subject:
        scores = _list_subjects_as_rows(scores)
        label_columns["graph"] = [graph.name for graph in cohort]
    label_columns["lesion"] = [name for result in listed_results for name in result.names]
    return LesionRanking(
        graphs=cohort,
        label_columns={name: np.array(labels, object) for name, labels in label_columns.items()},
        scores=scores,
        laplacian=laplacian,
        time=time,
        min_present=min_present,
        removed=[removed for result in listed_results for removed in result.removed],
        per_subject=per_subject,
        n_null=n_null,
        seed=seed,
        notes=(*notes, *listed_results[0].notes),
    )


def _collect_lesion_scores(
    results: Iterable[tuple[Lesions, Lesions | None]], *, per_subject: bool, marks_absent: bool
) -> tuple[list[Lesions], dict[str, FloatArray]]:
    """Return the results that name the rows, and each score in the shape (graphs, lesions).

    With `marks_absent`, a lesion that removes no edge from a graph is NaN there, not 0.
    """
    listed_results: list[Lesions] = []
    rows = []
    for result, bottleneck_result in results:
        assert bottleneck_result is not None
        row = _get_lesion_scores(result, bottleneck_result)
        if marks_absent:
            is_present = _removes_any_edge(result)
            row = {name: np.where(is_present, values, np.nan) for name, values in row.items()}
        rows.append(row)
        # The graphs are aligned, so the names, nodes and notes of shared lesions hold for all.
        if per_subject or not listed_results:
            listed_results.append(result)
    return listed_results, {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _list_subjects_as_rows(scores: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
    """Transpose scores of shape (graphs, 1), and correct their p-values over the graphs."""
    transposed = {name: values.T for name, values in scores.items()}
    for name in ("distance_p", "bottleneck_p"):
        if name in scores:
            transposed[f"{name}_corrected"] = correct_by_holm(scores[name].ravel())[None]
    return transposed


def _validate_cohort(graphs: GraphLike | Graphs, min_present: float) -> list[Graph]:
    """Check `min_present`, and return one graph or several as a list of aligned graphs."""
    if not (isinstance(min_present, Real) and 0 <= min_present <= 1):
        raise InputError(f"`min_present=` takes a fraction from 0 to 1, not {min_present!r}.")
    return as_graphs(graphs if is_graph_collection(graphs) else [graphs])


def _iter_score_passes(
    score_functions: Iterable[Callable[..., ResultType]],
    cohort: Sequence[Graph],
    options: DiffusionOptions,
    progress: Progress | None,
    *,
    with_bottleneck: bool,
) -> Iterator[tuple[ResultType, ResultType | None]]:
    """Yield each graph's result with `options`, and with those of the bottleneck score.

    `score_functions` has a function for each graph. The results are computed as they are consumed,
    so that a cohort's are never all in memory.
    """
    pass_count = 2 if with_bottleneck else 1
    get_stage_progress = split_progress(progress, pass_count * len(cohort))
    for graph_index, (graph, compute_scores) in enumerate(
        zip(cohort, score_functions, strict=False)
    ):
        stage = pass_count * graph_index
        bottleneck_result = None
        with add_error_context(graph.name if len(cohort) > 1 else ""):
            result = compute_scores(graph, **options, progress=get_stage_progress(stage))
            if with_bottleneck:
                bottleneck_result = compute_scores(
                    graph, **BOTTLENECK, progress=get_stage_progress(stage + 1)
                )
        yield result, bottleneck_result


def _removes_any_edge(lesions: Lesions) -> BoolArray:
    """Return, for each lesion, whether the graph loses any weight to it."""
    if isinstance(lesions.removed[0], Tract):
        return lesions.size > 0
    strengths = lesions.graph.weights.sum(axis=1)
    return np.array([strengths[np.asarray(nodes, np.int64)].any() for nodes in lesions.removed])


def _get_lesion_scores(result: Lesions, bottleneck: Lesions) -> dict[str, FloatArray]:
    """Return the scores of one graph's lesions by name."""
    scores = {
        "size": np.asarray(result.size, np.float64),
        "distance": result.distance,
        "time": result.time,
        "bottleneck": bottleneck.distance,
        "distance_z": result.z,
        "distance_p": result.p,
        "bottleneck_z": bottleneck.z,
        "bottleneck_p": bottleneck.p,
        "distance_p_corrected": result.p_corrected,
        "bottleneck_p_corrected": bottleneck.p_corrected,
        "distance_percentile": result.percentile,
        "bottleneck_percentile": bottleneck.percentile,
        "cut_off": result.cut_off.astype(np.float64),
    }
    return {name: values for name, values in scores.items() if values is not None}
