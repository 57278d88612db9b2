"""PERMANOVA: the linear model on any distance matrix."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from heatwire._results import Result
from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_list
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray, Progress
from heatwire.cohort._bootstrap import Bootstrap
from heatwire.cohort._design import Design, build_design
from heatwire.cohort._distance_matrix import DistanceMatrix, DistancesLike, as_distances
from heatwire.cohort._model import (
    MIN_SCORE_SHARE,
    LinearModel,
    NothingToTestError,
    compute_robust_f,
    estimate_correlation,
)
from heatwire.cohort._options import CodesLike, ModelOptions, NamesLike
from heatwire.cohort._variables import CovariatesLike, LabelsLike, TableLike, emit_warnings

STRIP_SIZE = 64  # rows or columns of the Gram matrix that are transformed at once
# With the largest distance scaled to 1, a smaller sum of squares per graph is rounding error.
MIN_MEAN_SQUARE = 1e-15
PERFECT_FIT_TOLERANCE = 1e-13  # of 1 - R²


@dataclass(frozen=True, eq=False, repr=False)
class GroupTest(Result):
    """The result of `permanova`.

    Attributes
    ----------
    statistic : float
        The pseudo-F ratio. For independent subjects it is the one that vegan's adonis2 reports.
    robust_f : float
        The ratio to a variance that allows for unequal spread and for repeated scans.
    p_value : float
        The share of the bootstrap resamples, and the data themselves, that reach `robust_f`.
    r_squared : float
        The effect size: the tested term's share of the sum of squares that the other terms leave.
    adjusted_r_squared : float
        The same, corrected so that it averages zero when there is no effect.
    df_between, df_within : int
        The number of columns of the tested term, and of graphs less columns of the model.
    permutations : int
        The number of bootstrap resamples.
    cluster_count : int
        The number of independent subjects or families.
    group_sizes : dict
        The number of subjects or families in each group. It is empty for a predictor.
    spread : dict
        The standard deviation of each group's graphs about their center, in units of the distance.
    notes : tuple of str
        What was left out, and any limit on the conclusions.

    Examples
    --------
    >>> points = np.array([0, 1, 2, 3, 6, 8, 10, 12])
    >>> test = permanova(abs(points[:, None] - points), ["a"] * 4 + ["b"] * 4)
    >>> {group: round(spread, 2) for group, spread in test.spread.items()}
    {'a': 1.29, 'b': 2.58}
    """

    statistic: float
    robust_f: float
    p_value: float
    r_squared: float
    adjusted_r_squared: float
    df_between: int
    df_within: int
    permutations: int
    cluster_count: int
    group_sizes: dict[str, int]
    spread: dict[str, float]

    def columns(self) -> Columns:
        """Return one row, with a column for each attribute but the notes."""
        row = {name: value for name, value in vars(self).items() if name != "notes"}
        for name in ("group_sizes", "spread"):
            row[name] = ", ".join(f"{group}: {value:.7g}" for group, value in row[name].items())
        return {name: [value] for name, value in row.items()}

    def format_headline(self) -> str:
        """Return both F ratios, R² and the p-value on one line."""
        return (
            f"F({self.df_between}, {self.df_within}) = {self.statistic:.4g}, "
            f"R2 = {self.r_squared:.3f}; robust F = {self.robust_f:.4g}, p = {self.p_value:.3g}"
        )

    def format_details(self) -> Iterator[str]:
        """Yield a line on the size of each group, and one on its spread."""
        if self.group_sizes:
            sizes = [f"{group} ({size:,})" for group, size in self.group_sizes.items()]
            spreads = [f"{group} {value:.3g}" for group, value in self.spread.items() if value >= 0]
            yield f"Groups: {format_list(sizes)}"
            yield f"Spread: {format_list(spreads)}"

    def summary(self) -> str:
        """Return the headline and the lines on the groups as text."""
        return "\n".join([self.format_headline(), *self.format_details()])


def permanova(
    distances: DistancesLike,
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
    permutations: int = 999,
    seed: int = 0,
    progress: Progress | None = None,
) -> GroupTest:
    """Test whether distances depend on a term of a linear model (PERMANOVA).

    With G = -½ J D² J, and H and H₀ the hat matrices with and without the tested term, of q
    columns, and p columns in all, the pseudo-F is [1]_::

        F = [tr((H - H₀) G) / q] / [tr((I - H) G) / (N - p)]

    The p-value comes from a wild cluster bootstrap [2]_ of a robust form of that ratio, so that
    unequal spread and repeated scans are not mistaken for an effect.

    Parameters
    ----------
    distances : array of shape (graphs, graphs)
        Also a condensed vector, a pandas frame, or the result of `pairwise_gdd`.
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
    progress : callable, optional
        Called with the work done and its total.

    Returns
    -------
    GroupTest

    Warns
    -----
    UserWarning
        For each of the result's notes.

    References
    ----------
    .. [1] McArdle and Anderson (2001). Fitting multivariate models to community data: a comment
       on distance-based redundancy analysis. Ecology 82, 290-297.
    .. [2] Cameron, Gelbach and Miller (2008). Bootstrap-based improvements for inference with
       clustered errors. Review of Economics and Statistics 90, 414-427.

    Examples
    --------
    >>> people = {"age": np.arange(20, 80, 5), "sex": ["F", "M"] * 6}
    >>> size = people["age"] + 20 * (np.arange(12) % 2) + np.tile([1, 0, -1], 4)
    >>> distances = abs(size[:, None] - size)
    >>> permanova(distances, formula="sex + age", term="sex", data=people).p_value < 0.01
    True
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
    matrix = as_distances(distances)
    design = build_design(matrix.names, options, has_generated_names=matrix.has_generated_names)
    result = run_permanova(matrix, design, progress)
    emit_warnings(result.notes)
    return result


def run_permanova(
    matrix: DistanceMatrix, design: Design, progress: Progress | None = None
) -> GroupTest:
    """Test the distances among the graphs that `design` keeps."""
    graph_count = len(design.names)
    check_memory(matrix.values.itemsize * graph_count**2, f"Testing {graph_count:,} graphs")
    model = _fit_model(matrix, design)
    gram = _compute_gram(matrix, design)
    spread = matrix.unit * _compute_spread(gram, design)
    _transform_in_place(gram, model.compute_residuals)
    total = gram.trace()
    scores = model.residual_scores.compute_square_entries() @ gram[model.block_cells]
    if total <= MIN_MEAN_SQUARE * graph_count or scores <= MIN_SCORE_SHARE * total / graph_count:
        raise NothingToTestError

    bootstrap = Bootstrap(model, design.permutations, design.seed)
    sums = bootstrap.compute_gram_sums(gram)
    robust_f = compute_robust_f(sums[:, None])
    _transform_in_place(gram, model.adjustment.multiply)
    resampled_f = compute_robust_f(bootstrap.resample_gram(gram, progress))

    r_squared = float(sums[0] / total)
    pseudo_f = np.inf
    if abs(1 - r_squared) > PERFECT_FIT_TOLERANCE:
        pseudo_f = r_squared / (1 - r_squared) * model.df_within / model.df_between
    df_total = model.df_within + model.df_between
    return GroupTest(
        statistic=pseudo_f,
        robust_f=robust_f.item(),
        p_value=bootstrap.compute_p_values(robust_f, resampled_f).item(),
        r_squared=r_squared,
        adjusted_r_squared=1 - (1 - r_squared) * df_total / model.df_within,
        df_between=model.df_between,
        df_within=model.df_within,
        permutations=bootstrap.resample_count,
        cluster_count=design.cluster_count,
        group_sizes=design.group_sizes,
        spread=dict(zip(design.levels, spread.tolist(), strict=True)),
        notes=design.notes,
    )


def _compute_gram(matrix: DistanceMatrix, design: Design) -> FloatArray:
    """Return -D² / 2, which equals the Gram matrix on vectors that sum to zero."""
    kept = design.graph_indices
    gram = matrix.compute_squares(... if len(kept) == len(matrix.values) else np.ix_(kept, kept))
    gram *= -0.5
    return gram


def _transform_in_place(gram: FloatArray, transform: Callable[[FloatArray], FloatArray]) -> None:
    """Replace G by T G Tᵀ, where `transform` multiplies by T, without a second matrix."""
    for side in (gram, gram.T):
        for strip in make_batch_slices(len(gram), STRIP_SIZE):
            side[:, strip] = transform(side[:, strip])


def _fit_model(matrix: DistanceMatrix, design: Design) -> LinearModel:
    """Return the model, whitened for the correlation of the graphs within clusters."""
    model = LinearModel(design.tested_columns, design.nuisance_columns, design.clusters)
    if not model.has_repeats:
        return model
    gram = _compute_gram(matrix, design)
    _transform_in_place(gram, lambda strip: strip - model.basis @ (model.basis.T @ strip))
    cluster_squares = float(gram[model.block_cells].sum())
    correlation = estimate_correlation(design.clusters, gram.diagonal(), cluster_squares)
    return LinearModel(design.tested_columns, design.nuisance_columns, design.clusters, correlation)


def _compute_spread(gram: FloatArray, design: Design) -> FloatArray:
    """Return each group's standard deviation, from half its mean squared distance."""
    if not design.levels:
        return np.empty(0)
    sums_by_graph = np.empty(len(gram))
    for strip in make_batch_slices(len(gram), STRIP_SIZE):
        is_same_group = design.group_codes[strip, None] == design.group_codes
        sums_by_graph[strip] = np.vecdot(gram[strip], is_same_group)
    sizes = np.bincount(design.group_codes)
    pair_counts = np.where(sizes > 1, sizes * (sizes - 1), np.nan)
    return np.asarray(np.sqrt(np.bincount(design.group_codes, -sums_by_graph) / pair_counts))
