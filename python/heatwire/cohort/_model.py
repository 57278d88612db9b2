"""The linear model of every group test, and its cluster-robust F.

After whitening, Q₁ is an orthonormal basis of what the tested term adds to the nuisance terms, and
Q of the whole model. For a cluster g, D_g = (I - Q_g Q_gᵀ)^-½ is the CR2 adjustment (Bell and
McCaffrey 2002) and l_g = ‖Q₁g‖² is its leverage on the term. For data U and E = U - Q Qᵀ U::

    v_g = ‖Q₁gᵀ D_g E_g‖²        F = ‖Q₁ᵀ U‖² / max(Σ v_g, mean(l) Σ v_g / l_g)

The first variance is the sandwich estimate. The second pools the clusters, which keeps F bounded
on an edge that happens not to vary in a small group. These three sums are additive over the
columns of U, so the same F serves an edge, a node's row and a whole matrix.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.types import FloatArray, IntArray
from heatwire.cohort._blocks import BlockDiagonal, Float, list_block_cells
from heatwire.cohort._variables import group_by_size
from heatwire.errors import InputError

RANK_TOLERANCE = 1e-9  # singular values, eigenvalues and leverages below this count as zero
MAX_CORRELATION = 0.95  # whitening keeps some of each cluster's mean, so that it stays invertible
MAX_F = 1e6  # beyond this, the variance is rounding error in single precision
# Scores below this share of the variance are rounding error, as for an edge that varies only
# between subjects while the term varies within them.
MIN_SCORE_SHARE = 1e-5
SUM_COUNT = 3  # the explained sum of squares, the sandwich variance and the pooled variance


class NothingToTestError(InputError):
    """The graphs are equal, apart from the nuisance terms."""

    def __init__(self) -> None:
        super().__init__(
            "The graphs to compare are all the same, apart from any covariates and blocks, so "
            "there is nothing to test."
        )


def compute_basis(columns: FloatArray, basis: FloatArray | None = None) -> FloatArray:
    """Return an orthonormal basis of what `columns` add to the orthonormal columns `basis`."""
    norms = np.linalg.norm(columns, axis=0)
    remainder = columns[:, norms > 0] / norms[norms > 0]
    if basis is not None:
        for _ in range(2):  # the second pass restores orthogonality to rounding error
            remainder = remainder - basis @ (basis.T @ remainder)
    vectors, singular_values, _ = np.linalg.svd(remainder, full_matrices=False)
    return np.asarray(vectors[:, singular_values > RANK_TOLERANCE])


def compute_robust_f(sums: NDArray[Float]) -> NDArray[Float]:
    """Return F from the three sums along the first axis of `sums`."""
    explained, sandwich, pooled = sums
    variance: NDArray[Float] = np.abs(explained) / MAX_F + np.finfo(sums.dtype).tiny
    np.maximum(variance, sandwich, out=variance)
    np.maximum(variance, pooled, out=variance)
    return np.asarray(np.divide(explained, variance, out=variance))


def estimate_correlation(clusters: IntArray, squares: FloatArray, cluster_squares: float) -> float:
    """Estimate the exchangeable correlation within clusters, from the full model's errors.

    `squares` holds each graph's squared norm, and `cluster_squares` is the total squared norm of
    the clusters' sums.
    """
    variance = (np.bincount(clusters)[clusters] - 1) @ squares
    if variance <= 0:
        return 0.0
    return float(np.clip((cluster_squares - squares.sum()) / variance, 0, MAX_CORRELATION))


class LinearModel:
    """A tested term, given an intercept and nuisance columns, whitened for `correlation`.

    Attributes
    ----------
    basis : ndarray of shape (graphs, columns)
        Q. Its first `df_between` columns are `tested_basis`, and the rest are `nuisance_basis`.
    members : list of ndarray of shape (clusters, size)
        The graphs of each cluster, as one array for each cluster size.
    block_cells : tuple of ndarray
        The row and the column index of each pair of graphs that share a cluster.
    leverages : ndarray of shape (clusters,)
    variance_weights : ndarray of shape (2, graphs)
        The factor of v_g in the sandwich and in the pooled variance, for each graph's cluster.
    whitening, adjustment, error_scores, residual_scores : BlockDiagonal
        `adjustment` is D. For each cluster, ``error_scores @ E`` has the squared norm v_g, and
        ``residual_scores @ U`` has the squared norm of Q₁gᵀ U_g.
    """

    def __init__(
        self, tested: FloatArray, nuisance: FloatArray, clusters: IntArray, correlation: float = 0.0
    ) -> None:
        graph_count = len(clusters)
        self.clusters = clusters
        self.cluster_count = int(clusters.max()) + 1
        self.has_repeats = self.cluster_count < graph_count
        self.members = group_by_size(clusters)
        self.block_cells = list_block_cells(self.members)
        self.whitening = self._build_blocks(lambda rows: _compute_whitening(rows, correlation))

        tested = self.whitening @ (tested - tested.mean(axis=0))
        nuisance = np.column_stack([np.ones(graph_count), nuisance - nuisance.mean(axis=0)])
        self.nuisance_basis = compute_basis(self.whitening @ nuisance)
        self.tested_basis = compute_basis(tested, self.nuisance_basis)
        self.df_between = self.tested_basis.shape[1]
        if self.df_between == 1:  # a positive effect then rises with the tested column
            self.tested_basis *= np.sign(self.tested_basis[:, 0] @ tested[:, 0])
        self.basis = np.hstack([self.tested_basis, self.nuisance_basis])
        self.df_within = graph_count - self.basis.shape[1]
        if self.df_between == 0:
            raise InputError("The other terms of the model repeat the tested term. Leave one out.")
        if self.df_within < 1:
            raise InputError(
                f"There are too few graphs: the model fits any {graph_count:,} exactly. Add "
                "subjects, or use fewer terms."
            )

        leverages = np.bincount(clusters, np.vecdot(self.tested_basis, self.tested_basis))
        is_informative = leverages > RANK_TOLERANCE
        self.leverages = np.where(is_informative, leverages, 0)
        self.informative_count = int(is_informative.sum())
        self.effective_cluster_count = float(leverages.sum() ** 2 / (leverages @ leverages))
        pooling = leverages[is_informative].mean() / np.where(is_informative, leverages, np.inf)
        self.variance_weights = np.stack([is_informative, pooling])[:, clusters]

        self.adjustment = self._build_blocks(self._compute_adjustment)
        self.error_scores = self._build_score_matrix(self.adjustment @ self.tested_basis)
        self.residual_scores = self._build_score_matrix(self.tested_basis)

    def _build_blocks(self, compute_blocks: Callable[[IntArray], FloatArray]) -> BlockDiagonal:
        """Assemble a block-diagonal matrix, from one stack of blocks for each cluster size."""
        return BlockDiagonal(self.members, [compute_blocks(rows) for rows in self.members])

    def _compute_adjustment(self, rows: IntArray) -> FloatArray:
        blocks = self.basis[rows]
        eigenvalues, vectors = np.linalg.eigh(np.eye(rows.shape[1]) - blocks @ blocks.mT)
        # A zero eigenvalue belongs to a direction that one cluster alone determines, such as the
        # mean of a group of one. It has no error, so its factor does not affect F. A factor of 1
        # keeps that direction in the resamples; with 0, they would all fall below the observed F.
        factors = np.where(eigenvalues > RANK_TOLERANCE, eigenvalues, 1) ** -0.5
        return np.asarray(vectors * factors[:, None] @ vectors.mT)

    def _build_score_matrix(self, columns: FloatArray) -> BlockDiagonal:
        """Return the matrix whose block for each cluster is the square root of C_g C_gᵀ."""

        def compute_roots(rows: IntArray) -> FloatArray:
            vectors, singular_values, _ = np.linalg.svd(columns[rows], full_matrices=False)
            return np.asarray(vectors * singular_values[:, None] @ vectors.mT)

        return self._build_blocks(compute_roots)

    def compute_residuals(self, values: FloatArray) -> FloatArray:
        """Return the residuals of the whitened `values` from the model without the term."""
        if self.has_repeats:
            values = self.whitening @ values
        # With one column in the basis, `dot` calls BLAS, whereas `@` runs a slower loop.
        fitted = np.dot(self.nuisance_basis, self.nuisance_basis.T @ values)
        return np.subtract(values, fitted, out=fitted)

    def compute_sums(self, residuals: FloatArray) -> FloatArray:
        """Return the three sums of F for each column of `residuals`."""
        effects = self.tested_basis.T @ residuals
        scores = self.error_scores @ (residuals - np.dot(self.tested_basis, effects))
        variances = self.variance_weights @ np.square(scores, out=scores)
        return np.vstack([np.square(effects).sum(axis=0), variances])

    def compute_cross_terms(self) -> FloatArray:
        """Return P, of shape (2, graphs, columns), which gives each variance without forming E.

        With S = `error_scores` and w the variance's weights, it is ‖√w S U‖² + ⟨Qᵀ U, Pᵀ U⟩. No
        change of the clusters' signs alters the first term.
        """
        scores = self.error_scores @ self.basis
        cross_terms = []
        for weights in self.variance_weights:
            image = self.error_scores @ (weights[:, None] * scores)
            cross_terms.append(self.basis @ (self.basis.T @ image) - 2 * image)
        return np.stack(cross_terms)


def _compute_whitening(rows: IntArray, correlation: float) -> FloatArray:
    """Return blocks that subtract a fraction of the cluster's mean, as in random-effects GLS."""
    cluster_count, size = rows.shape
    fraction = 1 - np.sqrt((1 - correlation) / (1 - correlation + size * correlation))
    return np.broadcast_to(np.eye(size) - fraction / size, (cluster_count, size, size))
