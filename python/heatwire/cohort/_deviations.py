"""How far single graphs lie from controls, at each scale and node."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from heatwire._results import Result
from heatwire._utils.arrays import group_indices
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.statistics import SIGNIFICANCE_LEVEL
from heatwire._utils.types import BoolArray, FloatArray, IntArray, Progress
from heatwire.cohort._design import Covariates, build_covariates
from heatwire.cohort._normative import NormativeModel, Scores, fit_normative_model, score_graphs
from heatwire.cohort._options import CodesLike, ModelOptions, NamesLike
from heatwire.cohort._scales import TIMES, check_times, compute_scales, format_scale
from heatwire.cohort._variables import CovariatesLike, emit_warnings, format_exclusion_note
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graphs, is_graph_collection

MIN_CONTROL_COUNT = 3  # fewer have equal distances from their mean, and so no spread
MIN_RESIDUAL_DF = MIN_CONTROL_COUNT - 1
SUMMARY_GRAPH_COUNT = 5
SUMMARY_NODE_COUNT = 3


@dataclass(frozen=True, eq=False, repr=False)
class Deviations(Result):
    """The result of `deviations`.

    Attributes
    ----------
    names : tuple of str
        The graphs that were scored.
    times : ndarray of shape (times,)
        The diffusion times. 0 stands for the weights themselves.
    z : ndarray of shape (graphs, times)
        The normal score of the distance from what the controls predict. It is positive for a graph
        that is further away than a typical control.
    node_z : ndarray of shape (graphs, times, n)
        The same for each node's row. Where the controls do not vary it is 0, or infinite if the
        graph differs from them.
    strength_z : ndarray of shape (graphs, n)
        The signed normal score of each node's strength. It is negative if the node is weaker than
        the controls predict.
    p_value : ndarray of shape (graphs,)
        For each graph, corrected over the scales. It is never below 1 / (controls + 1).
    node_p : ndarray of shape (graphs, times, n)
        Corrected over the scales and nodes of one graph, as a family of their own.
    control_z : ndarray of shape (controls, times)
        The `z` of each control among the others.
    covariates : tuple of str
        Each covariate with its coding, such as ``sex (F, M)``.
    template : Graph
        The first graph, for the labels and coordinates of the nodes.
    notes : tuple of str
        What was left out, and any limit on the conclusions.

    Examples
    --------
    >>> graphs = np.random.default_rng(0).uniform(1, 2, (22, 6, 6))
    >>> graphs += graphs.mT
    >>> deviations(graphs[:2], graphs[2:]).node_z.shape
    (2, 5, 6)
    """

    names: tuple[str, ...]
    times: FloatArray
    z: FloatArray
    node_z: FloatArray
    strength_z: FloatArray
    p_value: FloatArray
    node_p: FloatArray
    control_z: FloatArray
    covariates: tuple[str, ...]
    template: Graph

    @property
    def node_peak_z(self) -> FloatArray:
        """The largest `node_z` over the scales, of shape (graphs, n). It ranks the nodes."""
        return np.asarray(self.node_z.max(axis=1))

    def columns(self) -> Columns:
        """Return a row for each graph, with its p-value and its z at each time."""
        columns: Columns = {"name": self.names, "p_value": self.p_value}
        for index, time in enumerate(self.times):
            columns[f"z_{time:g}"] = self.z[:, index]
        return columns

    def node_columns(self) -> Columns:
        """Return a row for each node of each graph, with its smallest p-value and its z scores."""
        labels = self.template.node_labels
        columns: Columns = {
            "name": np.repeat(self.names, len(labels)),
            "node": labels * len(self.names),
            "p": self.node_p.min(axis=1).ravel(),
        }
        for index, time in enumerate(self.times):
            columns[f"z_{time:g}"] = self.node_z[:, index].ravel()
        columns["strength_z"] = self.strength_z.ravel()
        return columns

    def rank_graphs(self) -> IntArray:
        """Return the indices of the graphs, by increasing p-value and then decreasing z."""
        return np.lexsort((-self.z.max(axis=1), self.p_value))

    def summary(self) -> str:
        """Return the number of graphs that deviate, and a line on each of the five furthest."""
        significant_count = (self.p_value <= SIGNIFICANCE_LEVEL).sum()
        headline = (
            f"{format_count(len(self.names), 'graph')} against {len(self.control_z):,} controls, "
            f"{significant_count:,} with p <= {SIGNIFICANCE_LEVEL}"
        )
        return "\n".join([headline, *self._format_details()])

    def _format_details(self) -> Iterator[str]:
        if self.covariates:
            yield f"given {', '.join(self.covariates)}"
        for index in self.rank_graphs()[:SUMMARY_GRAPH_COUNT]:
            nodes = np.argsort(-self.node_peak_z[index], kind="stable")[:SUMMARY_NODE_COUNT]
            scale = format_scale(self.times[self.z[index].argmax()])
            yield (
                f"{self.names[index]}: z = {self.z[index].max():.2f} at {scale}, "
                f"p = {self.p_value[index]:.3g}; "
                f"furthest nodes {format_list(self.template.node_labels[node] for node in nodes)}"
            )


def deviations(
    graphs: GraphLike,
    controls: GraphLike,
    *,
    covariates: "CovariatesLike | None" = None,
    categorical: NamesLike = (),
    continuous: NamesLike = (),
    missing_codes: CodesLike = (),
    drop_incomplete: bool = False,
    decimal: str | None = None,
    times: Sequence[float] = TIMES,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Deviations:
    """Score one patient, or each of several, against controls.

    The covariates are fitted to the controls and one patient together, on the weights and on each
    heat kernel of the normalized Laplacian. For the whole graph and for each node's row, the
    distance of every subject from that fit is::

        d = ‖residual‖ / √(1 - leverage)

    The p-value is the fraction of these subjects whose largest standardized d reaches the
    patient's. It is exact without covariates. The z score is the normal quantile of Crawford and
    Howell's t [1]_ on -1/d.

    Parameters
    ----------
    graphs : graph, sequence, mapping from names, or array of shape (graphs, n, n)
        The patients. If any weight is negative, only the weights are scored.
    controls : sequence, mapping from names, or array of shape (controls, n, n)
        One scan of each control. A graph that is among them is scored against the others.
    covariates : pandas frame, columns by name, or array, optional
        Variables such as age and sex, with a row for each of `graphs` followed by a row for each
        of `controls`, or indexed by their names. Numbers have one slope, and words are categories.
    categorical, continuous : str or sequence of str
        The covariates to treat as categories or as numbers, where the values leave that open.
    missing_codes : str, number or sequence of them
        Values of the covariates that stand for no value, such as -999.
    drop_incomplete : bool
        Leave out the graphs with a missing covariate, instead of raising an error.
    decimal : {".", ","}, optional
        The decimal mark of covariates that are given as text.
    times : sequence of float
        The times of the heat kernels, in steps of a random walk.
    threads : int, optional
        For the heat kernels. The default is every core.
    progress : callable, optional
        Called with the work done and its total.

    Returns
    -------
    Deviations
        The scores of each graph and of each of its nodes.

    Warns
    -----
    UserWarning
        For each of the result's notes.

    References
    ----------
    .. [1] Crawford and Howell (1998). Comparing an individual's test score against norms derived
       from small samples. The Clinical Neuropsychologist 12, 482-486.

    Examples
    --------
    >>> graphs = np.random.default_rng(0).uniform(1, 2, (40, 10, 10))
    >>> graphs[0, 7] *= 0.1
    >>> graphs += graphs.mT
    >>> result = deviations(graphs[0], graphs[1:], covariates={"age": range(20, 60)})
    >>> result.p_value, int(result.strength_z[0].argmin())
    (array([0.025]), 7)
    """
    patients = as_graphs(graphs if is_graph_collection(graphs) else [graphs])
    all_graphs = as_graphs([*patients, *as_graphs(controls)])
    options = ModelOptions(
        covariates=covariates,
        categorical=categorical,
        continuous=continuous,
        missing_codes=missing_codes,
        drop_incomplete=drop_incomplete,
        decimal=decimal,
    )
    coded_covariates = build_covariates(
        [graph.name for graph in all_graphs],
        options,
        has_generated_names=any(graph.has_generated_name for graph in all_graphs),
    )
    kept_indices = coded_covariates.graph_indices
    kept_graphs = [all_graphs[index] for index in kept_indices]
    plan = plan_deviations(
        kept_graphs, kept_indices >= len(patients), kept_indices.tolist(), coded_covariates
    )
    result = compute_deviations(kept_graphs, plan, check_times(times), threads, progress)
    emit_warnings(result.notes)
    return result


@dataclass(frozen=True)
class DeviationPlan:
    """The model of all controls, and then one without each control that is also a patient."""

    models: list[NormativeModel]
    covariates: tuple[str, ...]
    notes: list[str]


def plan_deviations(
    graphs: Sequence[Graph],
    is_control: BoolArray,
    subjects: Sequence[Hashable],
    covariates: Covariates,
) -> DeviationPlan:
    """Choose the controls of each patient, or raise `InputError` if none can be scored."""
    patients = np.flatnonzero(~is_control).tolist()
    control_scans = np.flatnonzero(is_control).tolist()
    if not patients:
        raise InputError("Every graph is among the `controls=`. Add the graphs to score.")
    first_scans = {subjects[scan]: scan for scan in reversed(control_scans)}
    controls = sorted(first_scans.values())
    # A patient is not scored against another scan of the same subject, or a copy of the same scan.
    control_by_hash = {hash_weights(graphs[control]): control for control in controls}
    overlapping_controls = [
        first_scans.get(subjects[patient], control_by_hash.get(hash_weights(graphs[patient])))
        for patient in patients
    ]
    rows_by_overlapping_control: dict[int | None, list[int]] = {None: []}
    rows_by_overlapping_control.update(group_indices(overlapping_controls))
    models = [
        _fit_model(
            covariates,
            [patients[row] for row in rows],
            [control for control in controls if control != overlapping_control],
        )
        for overlapping_control, rows in rows_by_overlapping_control.items()
    ]

    unscored = set(patients).difference(*(model.patients.tolist() for model in models))
    if len(unscored) == len(patients):
        raise InputError(
            f"The controls cannot predict {format_list(graphs[index].name for index in patients)}: "
            "fewer than two share their category of `covariates=` or `blocks=`. Add such "
            "controls, or leave out that variable."
        )
    exclusions = {
        "from the controls, which count with one scan each": set(control_scans) - set(controls),
        "from the controls, as the only one in a category of the covariates": (
            set(controls).difference(models[0].controls.tolist())
        ),
        "from the deviations, with fewer than two controls in their category": unscored,
    }
    notes = list(covariates.notes)
    for reason, indices in exclusions.items():
        if indices:
            names = [graphs[index].name for index in sorted(indices)]
            notes.append(format_exclusion_note(reason, names))
    notes += _describe_limits(graphs, models)
    return DeviationPlan(models, covariates.variable_descriptions, notes)


def hash_weights(graph: Graph) -> int:
    """Return a key that is equal for copies of one scan."""
    return hash(graph.weights.tobytes())


def _fit_model(covariates: Covariates, patients: list[int], controls: list[int]) -> NormativeModel:
    if len(controls) < MIN_CONTROL_COUNT:
        raise InputError(
            f"A spread needs {MIN_CONTROL_COUNT} or more `controls=`, not {len(controls)}."
        )
    model = fit_normative_model(covariates.columns, patients, controls)
    if model.residual_df < MIN_RESIDUAL_DF:
        raise InputError(
            f"The {len(controls):,} `controls=` are too few for the covariates "
            f"{format_list(covariates.variable_descriptions)}. Add controls, or use fewer "
            "`covariates=` or `blocks=`."
        )
    return model


def _describe_limits(graphs: Sequence[Graph], models: list[NormativeModel]) -> Iterator[str]:
    overlapping_names = [graphs[index].name for model in models[1:] for index in model.patients]
    if overlapping_names:
        name_list = format_list(overlapping_names)
        yield f"among the controls, and so scored against the others: {name_list}"
    control_count = min(len(model.controls) for model in models)
    min_p_value = 1 / (control_count + 1)
    if min_p_value >= SIGNIFICANCE_LEVEL:
        yield (
            f"too few controls for any p-value below {SIGNIFICANCE_LEVEL}: with {control_count}, "
            f"the least is {min_p_value:.3g}, so use the z scores"
        )


def compute_deviations(
    graphs: list[Graph],
    plan: DeviationPlan,
    times: FloatArray,
    threads: int | None,
    progress: Progress | None,
) -> Deviations:
    """Score the patients of `plan` among the aligned `graphs`."""
    notes = list(plan.notes)
    if len(times) > 1 and any(graph.weights.min() < 0 for graph in graphs):
        times = times[:1]
        notes.append(
            "the deviations use only the signed weights; the heat kernels were not run, as they "
            'need `negative="zero"` or `negative="abs"`'
        )
    scales = compute_scales(graphs, times, threads, progress)
    model_scores, control_z = zip(
        *(score_graphs(model, scales) for model in plan.models), strict=True
    )
    patients = np.concatenate([model.patients for model in plan.models])
    order = np.argsort(patients)
    scores = Scores(*(np.concatenate(parts)[order] for parts in zip(*model_scores, strict=True)))
    return Deviations(
        names=tuple(graphs[index].name for index in patients[order]),
        times=times,
        z=scores.z,
        node_z=scores.node_z,
        strength_z=scores.strength_z,
        p_value=scores.p_value,
        node_p=scores.node_p,
        control_z=control_z[0],
        covariates=plan.covariates,
        template=graphs[0],
        notes=tuple(notes),
    )
