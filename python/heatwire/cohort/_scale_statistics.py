"""The observed and resampled statistics of one scale: by entry, by row and as a whole."""

from dataclasses import dataclass

import numpy as np

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.types import BoolArray, FloatArray, IntArray, SingleArray
from heatwire.cohort._bootstrap import Bootstrap, count_exceedances
from heatwire.cohort._model import MIN_SCORE_SHARE, SUM_COUNT, LinearModel, compute_robust_f
from heatwire.cohort._scales import ROUNDING, Scales

# The largest value is scaled to 1. Smaller sums of squares underflow in single precision.
MIN_RESIDUAL_SQUARES = 1e-24
MAX_DEGREES_OF_FREEDOM = 1e4
# The degrees of freedom are a mean over pairs of clusters. Pairing them only within batches of this
# size keeps the cost linear in the subjects.
PAIRED_CLUSTER_COUNT = 256
BATCH_VALUES = 1 << 18  # of a temporary array that is to stay in the CPU cache
POOLED_BATCH_VALUES = 1 << 21  # resampled F values that are sorted together


@dataclass(frozen=True)
class SumsOfSquares:
    """Observed sums, for entries or for sets of entries along the last axis."""

    robust: FloatArray  # the three sums of F
    scores: FloatArray  # Σ ‖Q₁gᵀ R_g‖², which no change of signs alters
    residual: FloatArray
    total: FloatArray
    graph_count: int

    def sum_by_node(self, scales: Scales) -> "SumsOfSquares":
        """Sum the entries over each node's row, and then over the whole matrix."""
        parts = (self.robust, self.scores, self.residual, self.total)
        robust, scores, residual, total = map(scales.sum_by_node, parts)
        return SumsOfSquares(robust, scores, residual, total, self.graph_count)

    def find_varying(self) -> BoolArray:
        """Return the mask of the tests whose F is more than rounding error."""
        variance_floor = MIN_SCORE_SHARE * self.residual / self.graph_count
        floor = np.maximum(variance_floor, ROUNDING**2 * self.total)
        return (self.scores > floor) & (self.residual > MIN_RESIDUAL_SQUARES)

    def compute_f(self) -> FloatArray:
        return np.where(self.find_varying(), compute_robust_f(self.robust), 0)

    def compute_r_squared(self) -> FloatArray:
        """Return the partial R², which is 0 where nothing varies."""
        residual = np.where(self.find_varying(), self.residual, np.inf)
        return np.asarray(np.minimum(self.robust[0] / residual, 1))


@dataclass(frozen=True)
class Fit:
    """The model fitted to each column of an array of shape (graphs, entries)."""

    sums: SumsOfSquares
    effects: FloatArray  # partial correlations, signed if the term has one column
    residuals: SingleArray  # R, of shape (entries, graphs)
    adjusted: SingleArray  # D R, of the same shape


def fit_entries(model: LinearModel, values: FloatArray) -> Fit:
    """Fit every column of `values`, scaled by one factor so that single precision holds them."""
    graph_count, entry_count = values.shape
    unit = max(values.max(), -values.min()) or 1.0
    robust = np.empty((SUM_COUNT, entry_count))
    scores, squares, total, slopes = np.empty((4, entry_count))
    residuals, adjusted = np.empty((2, entry_count, graph_count), np.float32)
    for batch in make_batch_slices(entry_count, BATCH_VALUES // graph_count):
        scaled = values[:, batch] / unit
        batch_residuals = model.compute_residuals(scaled)
        robust[:, batch] = model.compute_sums(batch_residuals)
        scores[batch] = _sum_squares(model.residual_scores @ batch_residuals)
        squares[batch] = _sum_squares(batch_residuals)
        total[batch] = _sum_squares(scaled)
        slopes[batch] = model.tested_basis[:, 0] @ batch_residuals
        residuals[batch] = batch_residuals.T
        adjusted[batch] = (model.adjustment @ batch_residuals).T
    sums = SumsOfSquares(robust, scores, squares, total, graph_count)
    effects = np.sqrt(sums.compute_r_squared())
    if model.df_between == 1:
        effects = np.where(effects > 0, np.copysign(effects, slopes), 0)
    return Fit(sums, effects, residuals, adjusted)


def _sum_squares(values: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ge,ge->e", values, values))


class EdgeNull:
    """The null distribution of the edges: each resample's largest F, and all F values pooled."""

    def __init__(self, sums: SumsOfSquares, bootstrap: Bootstrap) -> None:
        self.is_tested = sums.find_varying()
        self._bootstrap = bootstrap
        self._observed = sums.compute_f()[self.is_tested]
        self._order = np.argsort(self._observed)  # sorted keys make the searches fast
        self._maxima = np.zeros(bootstrap.resample_count, np.float32)
        self._counts = np.zeros(len(self._observed))
        self._pending = [self._observed.astype(np.float32)]

    def add_resamples(self, entries: IntArray, sums: SingleArray) -> None:
        """Add the resampled sums, of shape (3, entries, resamples), of the indices `entries`."""
        f_values = compute_robust_f(sums)[self.is_tested[entries]]
        np.maximum(self._maxima, f_values.max(axis=0, initial=0), out=self._maxima)
        if sum(map(len, self._pending)) > POOLED_BATCH_VALUES:
            self._count_pending()
        self._pending.append(f_values.ravel())

    def _count_pending(self) -> None:
        pooled = np.concatenate(self._pending)
        self._counts[self._order] += count_exceedances(self._observed[self._order], pooled)
        self._pending.clear()

    def compute_p_values(self) -> FloatArray:
        """Return three rows: the family-wise p, the uncorrected p and the FDR q of each entry."""
        self._count_pending()
        edge_count = len(self._observed)
        uncorrected = self._counts / (edge_count * (self._bootstrap.resample_count + 1))
        # Benjamini and Hochberg's step-up rule, from the largest p-value down.
        step_up = uncorrected[self._order] * edge_count / np.arange(edge_count, 0, -1)
        q_values = np.empty(edge_count)
        q_values[self._order] = np.minimum.accumulate(step_up)
        family_wise = self._bootstrap.compute_p_values(self._observed, self._maxima)
        p_values = np.ones((3, len(self.is_tested)))
        p_values[:, self.is_tested] = [family_wise, uncorrected, q_values]
        return p_values


def resample_nodes(
    bootstrap: Bootstrap, fit: Fit, entry_indices: IntArray, edge_null: EdgeNull | None = None
) -> SingleArray:
    """Return the sums of each node's row, of shape (3, nodes, resamples), and fill `edge_null`."""
    node_count = len(entry_indices)
    sums = np.zeros((SUM_COUNT, node_count, bootstrap.resample_count), np.float32)
    is_nonzero = fit.sums.residual > MIN_RESIDUAL_SQUARES
    # By entries, one pass serves both nodes of an edge.
    if edge_null is None and bootstrap.is_gram_form_cheaper(is_nonzero.sum() / node_count):
        for node, entries in enumerate(entry_indices):
            row = fit.adjusted[entries]
            sums[:, node] = bootstrap.resample_gram(row.T @ row)
        return sums

    for node, entries in enumerate(entry_indices):
        neighbors = node + np.flatnonzero(is_nonzero[entries[node:]])
        entry_sums = bootstrap.resample_entries(fit.adjusted[entries[neighbors]])
        # The diagonal entry is in the row once.
        node_sums = sums[:, node] + entry_sums.sum(axis=1)
        sums[:, neighbors] += entry_sums
        sums[:, node] = node_sums
        if edge_null is not None:
            edge_null.add_resamples(entries[neighbors], entry_sums)
    return sums


def resample_matrix(bootstrap: Bootstrap, fit: Fit, entry_indices: IntArray) -> SingleArray:
    """Return the sums of the whole matrix, of shape (3, 1, resamples)."""
    if not bootstrap.is_gram_form_cheaper(len(fit.adjusted)):
        return np.asarray(resample_nodes(bootstrap, fit, entry_indices).sum(axis=1, keepdims=True))
    diagonal = fit.adjusted[entry_indices.diagonal()]
    gram = 2 * (fit.adjusted.T @ fit.adjusted) - diagonal.T @ diagonal
    return bootstrap.resample_gram(gram)[:, None].astype(np.float32)


def estimate_degrees_of_freedom(
    model: LinearModel, residuals: SingleArray, entry_sets: IntArray
) -> FloatArray:
    """Return the effective degrees of freedom of each row of `entry_sets`, which index entries.

    For the clusters' scores with covariance Σ, that is tr(Σ)² / tr(Σ²). Both traces are estimated
    from pairs of distinct clusters, so no change of signs alters them.
    """
    informative = np.flatnonzero(model.leverages)
    batch_count = -(-len(informative) // PAIRED_CLUSTER_COUNT)
    cross_products, norm_products = np.zeros((2, len(entry_sets)))
    for offset in range(batch_count):
        batch_clusters = informative[offset::batch_count]
        rows = np.flatnonzero(np.isin(model.clusters, batch_clusters))
        clusters = model.clusters[rows]
        directions = model.tested_basis[rows] / np.sqrt(model.leverages[clusters, None])
        kernel = directions @ directions.T
        membership = (batch_clusters[:, None] == clusters).astype(float)
        batch_residuals = residuals.take(rows, axis=1)
        set_values = len(rows) * max(len(rows), entry_sets.shape[1])
        for batch in make_batch_slices(len(entry_sets), BATCH_VALUES // set_values):
            members = batch_residuals[entry_sets[batch]]
            grams = kernel * (members.mT @ members)
            if model.has_repeats:
                grams = membership @ grams @ membership.T
            norms = np.einsum("sgg->sg", grams)
            diagonal_squares = np.vecdot(norms, norms)
            cross_products[batch] += np.einsum("sgh,sgh->s", grams, grams) - diagonal_squares
            norm_products[batch] += norms.sum(axis=1) ** 2 - diagonal_squares
    ratios = cross_products / np.where(norm_products > 0, norm_products, np.inf)
    return np.asarray(1 / np.clip(ratios, 1 / MAX_DEGREES_OF_FREEDOM, 1))


class MaximumFamily:
    """The tests of the scales, the nodes and the total weight, corrected by their largest z.

    Each ``add`` method returns the observed z scores, with -∞ for what is not tested.
    """

    def __init__(self, bootstrap: Bootstrap) -> None:
        self._bootstrap = bootstrap
        self._maxima = np.full(bootstrap.resample_count, -np.inf)

    def add_nodes(
        self, fit: Fit, sums: SumsOfSquares, entry_indices: IntArray, node_sums: SingleArray
    ) -> FloatArray:
        """Add each node, whose resampled sums are `node_sums`, and then the whole matrix."""
        model = self._bootstrap.model
        node_degrees = estimate_degrees_of_freedom(model, fit.residuals, entry_indices)
        degrees = np.append(node_degrees, self._estimate_matrix_degrees(fit, entry_indices))
        resampled = np.concatenate([node_sums, node_sums.sum(axis=1, keepdims=True)], axis=1)
        return self._add_tests(sums.compute_f(), sums.find_varying(), degrees, resampled)

    def add_matrix(self, fit: Fit, sums: SumsOfSquares, entry_indices: IntArray) -> FloatArray:
        """Add the whole matrix, which is last in `sums`, but none of its nodes."""
        degrees = self._estimate_matrix_degrees(fit, entry_indices)
        resampled = resample_matrix(self._bootstrap, fit, entry_indices)
        z_score = self._add_tests(
            sums.compute_f()[-1:], sums.find_varying()[-1:], degrees, resampled
        )
        return np.append(np.full(len(entry_indices), -np.inf), z_score)

    def add_entry(self, fit: Fit) -> FloatArray:
        """Add the only entry of `fit`."""
        entry_sets = np.zeros((1, 1), np.int64)
        degrees = estimate_degrees_of_freedom(self._bootstrap.model, fit.residuals, entry_sets)
        resampled = self._bootstrap.resample_entries(fit.adjusted)
        return self._add_tests(fit.sums.compute_f(), fit.sums.find_varying(), degrees, resampled)

    def compute_p_values(self, z_scores: FloatArray) -> FloatArray:
        """Return the corrected p-values, once every test has been added."""
        return self._bootstrap.compute_p_values(z_scores, self._maxima)

    def _estimate_matrix_degrees(self, fit: Fit, entry_indices: IntArray) -> FloatArray:
        # The matrix holds each entry twice, except its diagonal. A common factor cancels.
        residuals = fit.residuals.copy()
        residuals[entry_indices.diagonal()] /= np.sqrt(np.float32(2))
        entry_sets = np.arange(len(residuals))[None]
        return estimate_degrees_of_freedom(self._bootstrap.model, residuals, entry_sets)

    def _add_tests(
        self, f_values: FloatArray, is_varying: BoolArray, degrees: FloatArray, sums: SingleArray
    ) -> FloatArray:
        resampled_f = compute_robust_f(sums[:, is_varying]).astype(float)
        resampled_z = _convert_to_z(resampled_f, degrees[is_varying, None])
        np.maximum(self._maxima, resampled_z.max(axis=0, initial=-np.inf), out=self._maxima)
        return np.where(is_varying, _convert_to_z(f_values, degrees), -np.inf)


def _convert_to_z(f_values: FloatArray, degrees_of_freedom: FloatArray) -> FloatArray:
    """Convert F to a normal score by Wilson and Hilferty's (1931) cube root."""
    variance = 2 / (9 * degrees_of_freedom)
    return np.asarray((np.cbrt(f_values) - 1 + variance) / np.sqrt(variance))
