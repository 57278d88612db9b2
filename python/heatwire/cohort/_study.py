"""The whole cohort study in one call."""

from dataclasses import replace

from heatwire._utils.formatting import format_list
from heatwire._utils.types import PathLike, Progress
from heatwire.cohort._cohort import ControlsLike, build_cohort
from heatwire.cohort._executors import ExecutorLike
from heatwire.cohort._metric import Metric, MetricName
from heatwire.cohort._options import CodesLike, ModelOptions, NamesLike, convert_to_labels
from heatwire.cohort._participant_table import load_table
from heatwire.cohort._participants import find_participants, match_participants
from heatwire.cohort._study_result import CohortStudy
from heatwire.cohort._study_runner import StudySettings, run_study
from heatwire.cohort._tiles import Tiling
from heatwire.cohort._variables import CovariatesLike, LabelsLike, TableLike
from heatwire.diffusion._arguments import Laplacian
from heatwire.errors import InputError
from heatwire.graph import (
    Graph,
    GraphLike,
    as_graph,
    as_graphs,
    collect_reading_notes,
    require_nonnegative,
)


def compare_cohort(
    graphs: GraphLike,
    *,
    participants: "PathLike | TableLike | None" = None,
    groups: LabelsLike | None = None,
    predictor: LabelsLike | None = None,
    covariates: "CovariatesLike | None" = None,
    blocks: LabelsLike | None = None,
    formula: str | None = None,
    term: str | None = None,
    data: "TableLike | None" = None,
    controls: ControlsLike | None = None,
    subjects: LabelsLike | None = None,
    subject_pattern: str | None = None,
    id_column: str | None = None,
    subset: bool = False,
    select: NamesLike = (),
    categorical: NamesLike = (),
    continuous: NamesLike = (),
    missing_codes: CodesLike = (),
    drop_incomplete: bool = False,
    decimal: str | None = None,
    worksheet: str | None = None,
    encoding: str | None = None,
    networks: str | None = None,
    reference: GraphLike | None = None,
    metric: MetricName = "gdd",
    laplacian: Laplacian = "combinatorial",
    time: float | None = None,
    multiscale: bool = True,
    dimensions: int = 2,
    permutations: int = 999,
    seed: int = 0,
    executor: ExecutorLike | None = None,
    checkpoint: PathLike | None = None,
    tile_size: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> CohortStudy:
    """Compare all graphs, embed them, test their groups and identify their retests.

    The table and the options are checked before any distance is computed. Graphs with negative
    weights are tested on their signed weights, and a note says which parts were not run.

    Parameters
    ----------
    graphs : sequence, mapping from names, or array of shape (graphs, n, n)
        For files, pass ``read_cohort(paths, normalize="sum")``.
    participants : path, pandas frame or mapping of columns, optional
        A row belongs to the graphs that have its id as whole words of their name. The graphs of
        a stack without ids take the rows in order, and are named by their ids.
    groups, predictor : str, sequence or mapping from names, optional
        The categories or the numbers to test by `multiscale_test` and `permanova`: the name of a
        column, or a value for each graph.
    covariates : str, sequence of str, pandas frame or columns by name, optional
        The variables to adjust for: the names of columns, or their values.
    blocks : str, sequence or mapping from names, optional
        Categories, such as sites, that each have their own mean.
    formula : str, optional
        The whole model, such as ``"group * time + age + C(site)"``, in place of the four options
        above. It is evaluated as code, so never take it from a source that you do not trust.
    term : str, optional
        The term of `formula` to test, such as ``"group:time"``, if it has several.
    data : pandas frame or mapping of columns, optional
        In place of `participants`, a table that has one row for each graph and needs no ids.
    controls : str, or bools as a sequence or a mapping from names, optional
        One of the groups, or true for each control. All other graphs are scored by `deviations`,
        against the first scan of each control and given the covariates and blocks.
    subjects : str, sequence or mapping from names, optional
        The subject or family of each graph. The default is the table's id, or else a BIDS
        ``sub-...`` in the name. Repeated scans are scored by `identify`, and form one cluster in
        the tests.
    subject_pattern : str, optional
        In place of `subjects`, a regular expression that finds the subject in each name. If that
        is an id of the table, it also chooses the row.
    id_column : str, optional
        The default is ``participant_id``, or else the table's first column.
    subset : bool
        Allow rows of the table that match no graph.
    select : str or sequence of str
        Use only the rows of `participants` that satisfy all of these conditions, such as
        ``"site=A,B"``, ``"qc!=fail"`` or ``"age>=18"``.
    categorical, continuous : str or sequence of str
        The columns to treat as categories or as numbers, where the values leave that open.
    missing_codes : str, number or sequence of them
        Values that stand for no value, such as -999.
    drop_incomplete : bool
        Leave out the graphs that lack a value of the model, instead of raising an error.
    decimal : {".", ","}, optional
        The decimal mark of the table, if it is ambiguous.
    worksheet : str, optional
        The worksheet to read, if `participants` is a workbook with several.
    encoding : str, optional
        The text encoding of `participants`, such as ``"cp1252"``. The default is UTF-8.
    networks : str, optional
        The column of the label table by which to summarize the edges. The default is a column
        with "network" in its heading, if there is one.
    reference : graph, optional
        Also give each graph's GDD and edge difference from this one.
    metric : {"gdd", "edd"}
        The graph diffusion distance or the edge difference distance.
    laplacian : {"combinatorial", "normalized"}
        For GDD, the Laplacian: D - A, or that matrix normalized by the node strengths.
    time : float, optional
        For GDD, a fixed diffusion time. By default each distance is taken at its peak.
    multiscale : bool
        False leaves out the multiscale test.
    dimensions : int
        The number of axes of the embedding.
    permutations : int
        The number of bootstrap resamples. The smallest p-value is 1 / (permutations + 1).
    seed : int
        The seed of the resamples.
    executor : concurrent.futures.Executor or dask.distributed.Client, optional
        Where the tiles of the distance matrix run. By default they run in this process.
    checkpoint : path, optional
        A directory for finished tiles, from which an interrupted run resumes.
    tile_size : int, optional
        The maximum number of graphs on a side of a tile, at least 1/500 of all graphs.
    threads : int, optional
        Threads per tile. The default is one on an executor, and otherwise every core.
    progress : callable, optional
        Called with the work done and its total.

    Returns
    -------
    CohortStudy
        The result of each part, and notes that name every graph that was left out.

    Examples
    --------
    >>> import numpy as np
    >>> graphs = np.random.default_rng(0).uniform(1, 2, (20, 16, 16))
    >>> graphs[10:, 3] *= 0.5
    >>> table = {"id": range(20), "group": ["a"] * 10 + ["b"] * 10, "age": range(20, 80, 3)}
    >>> graphs += graphs.mT
    >>> study = compare_cohort(graphs, participants=table, groups="group", covariates="age")
    >>> study.multiscale.significant_nodes()[0]
    '3'
    """
    settings = StudySettings(
        measure=Metric(metric, laplacian, time),
        tiling=Tiling(executor, checkpoint, tile_size, threads),
        multiscale=multiscale,
        networks=networks,
        dimensions=dimensions,
    )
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
    if subjects is not None and subject_pattern is not None:
        raise InputError("Give `subjects=` or `subject_pattern=`, but not both.")
    if participants is not None and data is not None:
        raise InputError("Give `participants=` or `data=`, but not both.")
    all_graphs, reference_graph = _align_with_reference(graphs, reference)
    names = [graph.name for graph in all_graphs]
    has_generated_names = all(graph.has_generated_name for graph in all_graphs)
    conditions = convert_to_labels(select)
    if participants is not None:
        matched = match_participants(
            names,
            load_table(participants, worksheet=worksheet, encoding=encoding),
            has_generated_names=has_generated_names,
            subject_pattern=subject_pattern,
            id_column=id_column,
            subset=subset,
            select=conditions,
            decimal=decimal,
        )
    elif id_column or subset or conditions or worksheet:
        raise InputError(
            "`id_column=`, `subset=True`, `select=` and `worksheet=` need a table in "
            "`participants=`."
        )
    else:
        matched = find_participants(
            names, has_generated_names=has_generated_names, subject_pattern=subject_pattern
        )
    cohort = build_cohort(all_graphs, matched, options, controls)
    read_graphs = [*all_graphs, reference_graph] if reference_graph else all_graphs
    notes = [*collect_reading_notes(read_graphs), *cohort.notes]
    if (isinstance(subjects, str) or subject_pattern) and not cohort.has_retests:
        subject_list = format_list(dict.fromkeys(cohort.subjects), 3)
        notes.append(f"no identification, as the subjects are {subject_list}")
    return run_study(replace(cohort, notes=notes), reference_graph, settings, progress)


def _align_with_reference(
    graphs: GraphLike, reference: GraphLike | None
) -> tuple[list[Graph], Graph | None]:
    aligned_graphs = as_graphs(graphs)
    if reference is None:
        return aligned_graphs, None
    reference_graph = as_graph(reference)
    reference_graph = reference_graph.with_name(reference_graph.name or "the reference")
    *aligned_graphs, reference_graph = as_graphs([*aligned_graphs, reference_graph])
    return aligned_graphs, require_nonnegative(reference_graph)
