"""The wild cluster bootstrap of every group test (Cameron, Gelbach and Miller 2008).

A resample multiplies each cluster's adjusted residuals D_g R_g by a random sign, so it keeps that
cluster's own variance. The three sums of F are quadratic in the signs, and have two forms. By
entries, the cost is linear in the clusters and in the entries of the data. From a Gram matrix, it
is quadratic in the clusters, but the resamples cost the same for any number of entries or groups.

Resamples are computed in single precision, and observed statistics in double precision.
"""

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray, Progress, SingleArray
from heatwire.cohort._blocks import sum_by_cluster
from heatwire.cohort._model import SUM_COUNT, LinearModel

TIE_RTOL = 1e-5  # statistics this close count as equal, which covers single precision
# A Gram matrix is processed in panels of its upper triangle. Narrow panels skip more of the lower
# triangle, and wide ones make faster matrix products.
PANEL_COUNT = 8
MIN_PANEL_SIZE = 40
MAX_PANEL_SIZE = 128
MAX_PRODUCT_VALUES = 1 << 20  # of one product with the signs, which then stays in the CPU cache
SIGN_BYTES = 6  # a random byte, its conversion to a sign, and that in single precision


class Bootstrap:
    """The resamples of one model. All statistics of a test share its `signs`."""

    def __init__(self, model: LinearModel, resample_count: int, seed: int) -> None:
        self.model = model
        self.signs = _draw_signs(model.cluster_count, resample_count, seed)
        self.resample_count = self.signs.shape[1]

        self._has_trivial_clusters = np.array_equal(model.clusters, np.arange(len(model.clusters)))
        self._graphs_by_cluster = np.argsort(model.clusters, kind="stable")
        self._cluster_starts = np.append(0, np.bincount(model.clusters).cumsum())

        self._cross_terms = model.compute_cross_terms()
        factors = np.hstack([model.basis, *self._cross_terms])
        self._entry_factors = np.ascontiguousarray(factors.T[:, None], np.float32)
        # Sum k is the inner product of the Gram matrix with L_k R_kᵀ + R_k L_kᵀ, plus a constant.
        is_tested = np.arange(model.basis.shape[1]) < model.df_between
        left = np.concatenate([[model.basis * is_tested], self._cross_terms]) / 2
        right = np.broadcast_to(model.basis, left.shape)
        self._row_factors = np.concatenate([left, right], axis=2).astype(np.float32)
        self._column_factors = np.concatenate([right, left], axis=2).astype(np.float32)
        cell_rows, _ = model.block_cells
        score_squares = model.error_scores.compute_square_entries()
        self._block_weights = model.variance_weights[:, cell_rows] * score_squares

    def is_gram_form_cheaper(self, entry_count: float) -> bool:
        """Return whether a Gram matrix sums `entry_count` entries with fewer multiplications."""
        graph_count, column_count = self.model.basis.shape
        cluster_count = self.model.cluster_count
        product_cost = SUM_COUNT * self.resample_count * cluster_count
        setup_cost = graph_count**2 * (entry_count / 2 + SUM_COUNT * column_count)
        gram_cost = setup_cost + product_cost * (cluster_count + MIN_PANEL_SIZE) / 2
        return bool(gram_cost < product_cost * column_count * entry_count)

    def resample_entries(self, adjusted: SingleArray) -> SingleArray:
        """Return the sums, of shape (3, entries, resamples), of `adjusted` (entries, graphs)."""
        model = self.model
        graph_count, column_count = model.basis.shape
        sums = np.empty((SUM_COUNT, len(adjusted), self.resample_count), np.float32)
        batch_size = MAX_PRODUCT_VALUES // (SUM_COUNT * column_count * self.resample_count)
        for batch in make_batch_slices(len(adjusted), batch_size):
            terms = (self._entry_factors * adjusted[batch]).reshape(-1, graph_count)
            if not self._has_trivial_clusters:
                terms = sum_by_cluster(terms.T, model.clusters, model.members).T
            products = terms @ self.signs
            products = products.reshape(SUM_COUNT, column_count, -1, self.resample_count)
            effects = products[0, : model.df_between]
            np.einsum("ceb,ceb->eb", effects, effects, out=sums[0, batch])
            np.einsum("ceb,vceb->veb", products[0], products[1:], out=sums[1:, batch])
        constants = model.variance_weights @ np.square(model.error_scores @ adjusted.T)
        sums[1:] += constants[..., None].astype(np.float32)
        return sums

    def resample_gram(
        self, gram: SingleArray | FloatArray, progress: Progress | None = None
    ) -> FloatArray:
        """Return the sums, of shape (3, resamples), from the adjusted residuals' Gram matrix."""
        cluster_count = self.model.cluster_count
        sums = np.zeros((SUM_COUNT, self.resample_count))
        sums[1:] = (self._block_weights @ gram[self.model.block_cells])[:, None]
        panel_size = min(max(cluster_count // PANEL_COUNT, MIN_PANEL_SIZE), MAX_PANEL_SIZE)
        for panel in make_batch_slices(cluster_count, panel_size):
            forms = self._build_quadratic_forms(gram, panel)
            width = panel.stop - panel.start
            forms[..., width:] *= 2  # for the lower triangle
            products = forms.reshape(SUM_COUNT * width, -1) @ self.signs[panel.start :]
            products = products.reshape(SUM_COUNT, width, -1)
            sums += np.einsum("kgb,gb->kb", products, self.signs[panel])
            if progress:
                progress(self.resample_count * panel.stop // cluster_count, self.resample_count)
        return sums

    def _build_quadratic_forms(self, gram: SingleArray | FloatArray, panel: slice) -> SingleArray:
        """Return each form's rows for the clusters `panel`, from the diagonal to the right."""
        if self._has_trivial_clusters:
            forms = self._row_factors[:, panel] @ self._column_factors[:, panel.start :].mT
            forms *= gram[panel, panel.start :].astype(np.float32, copy=False)
            return forms
        starts = self._cluster_starts[panel.start :]
        width = panel.stop - panel.start
        columns = self._graphs_by_cluster[starts[0] :]
        rows = self._graphs_by_cluster[starts[0] : starts[width]]
        forms = self._row_factors[:, rows] @ self._column_factors[:, columns].mT
        forms *= gram[np.ix_(rows, columns)]
        offsets = starts[:-1] - starts[0]
        forms = np.add.reduceat(forms, offsets[:width], axis=1)
        return np.add.reduceat(forms, offsets, axis=2)

    def compute_gram_sums(self, gram: FloatArray) -> FloatArray:
        """Return the three observed sums from the Gram matrix of the residuals."""
        image = gram @ self.model.basis
        explained = np.vdot(image[:, : self.model.df_between], self.model.tested_basis)
        constants = self._block_weights @ gram[self.model.block_cells]
        return np.append(explained, constants + np.tensordot(self._cross_terms, image))

    def compute_p_values(self, observed: FloatArray, resampled: NDArray[np.floating]) -> FloatArray:
        """Return the share of the resamples, and the data themselves, that reach each statistic."""
        exceedance = compute_exceedance(observed, np.append(resampled, np.float64(np.inf)))
        # Sampling error must not claim more than the distinct sign patterns can show.
        return np.maximum(exceedance, 1 / count_sign_patterns(self.model.informative_count))


def count_sign_patterns(cluster_count: int) -> int:
    """Count the distinct resamples, the data included. Reversing every sign changes no F."""
    return 1 << (cluster_count - 1)


def _draw_signs(cluster_count: int, resample_count: int, seed: int) -> SingleArray:
    """Return random signs of shape (clusters, resamples), or every pattern if there are fewer."""
    pattern_count = count_sign_patterns(cluster_count)
    if pattern_count <= resample_count + 1:
        bits = np.arange(1, pattern_count) >> np.arange(cluster_count)[:, None] & 1
    else:
        job = f"Drawing {resample_count:,} `permutations=`"
        check_memory(SIGN_BYTES * cluster_count * resample_count, job)
        shape = (cluster_count, resample_count)
        bits = np.random.default_rng(seed).integers(2, size=shape, dtype=np.int8)
    return (2 * bits - 1).astype(np.float32)


def count_exceedances(observed: FloatArray, null: NDArray[np.floating]) -> NDArray[np.intp]:
    """Count the values of `null` that are at least as high as each `observed`, ties included."""
    thresholds = (observed * (1 - TIE_RTOL * np.sign(observed))).astype(null.dtype)
    return len(null) - np.searchsorted(np.sort(null), thresholds)


def compute_exceedance(observed: FloatArray, null: NDArray[np.floating]) -> FloatArray:
    """Return the share of `null` that is at least as high as each `observed`."""
    return np.asarray(count_exceedances(observed, null) / len(null))
