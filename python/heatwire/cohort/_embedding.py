"""Classical multidimensional scaling."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from heatwire._results import Result
from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.columns import Columns
from heatwire._utils.memory import check_memory
from heatwire._utils.types import FloatArray
from heatwire._utils.validation import check_count
from heatwire.cohort._distance_matrix import (
    CACHE_STRIP_ENTRIES,
    DistanceMatrix,
    DistancesLike,
    as_distances,
)

# A full eigendecomposition costs no more than Lanczos iteration up to this many graphs, or up to
# this many graphs for each requested axis.
MAX_DENSE_SIZE = 64
MAX_DENSE_SIZE_PER_AXIS = 8
# The peak memory for each entry of the distance matrix: four float64 matrices, or one.
DENSE_BYTES_PER_ENTRY = 32
LANCZOS_BYTES_PER_ENTRY = 8


@dataclass(frozen=True, eq=False, repr=False)
class Embedding(Result):
    """Points whose Euclidean distances approximate the distances between graphs.

    Attributes
    ----------
    coordinates : ndarray of shape (graphs, dimensions)
        The position of each graph. An axis without positive variance is all zero.
    eigenvalues : ndarray of shape (dimensions,)
        The sum of squares along each axis, largest first.
    explained : ndarray of shape (dimensions,)
        Each eigenvalue as a fraction of the total sum of squares.
    names : tuple of str
        The name of each graph.
    has_generated_names : bool
        Whether those names are only indices.

    Examples
    --------
    >>> list(classical_scaling([3, 4, 5]).columns())
    ['name', 'axis_1', 'axis_2']
    """

    coordinates: FloatArray
    eigenvalues: FloatArray
    explained: FloatArray
    names: tuple[str, ...]
    has_generated_names: bool = False

    def columns(self) -> Columns:
        """Return the name of each graph, and its coordinate on each axis."""
        columns: Columns = {"name": self.names}
        for number, coordinates in enumerate(self.coordinates.T, start=1):
            columns[f"axis_{number}"] = coordinates
        return columns

    def summary(self) -> str:
        """Return the number of graphs and the fraction of variance that each axis explains."""
        fractions = ", ".join(f"{fraction:.1%}" for fraction in self.explained)
        return f"{len(self.names):,} graphs, on axes that explain {fractions}"


class GramSpectrum(NamedTuple):
    """Eigenpairs of the Gram matrix -½ J D² J in ascending order, and the trace of that matrix."""

    eigenvalues: FloatArray
    eigenvectors: FloatArray
    trace: float


def classical_scaling(distances: DistancesLike, *, dimensions: int = 2) -> Embedding:
    """Embed graphs as points, by classical multidimensional scaling (principal coordinates).

    With J = I - 11ᵀ/N and -½ J D² J = V Λ Vᵀ, the coordinates are V √Λ [1]_. The sign of each axis
    makes its coordinate of largest magnitude positive.

    Parameters
    ----------
    distances : array of shape (graphs, graphs)
        The distance matrix. It may also be a condensed vector, a pandas frame, or the result of
        `pairwise_gdd`.
    dimensions : int
        The number of axes. The result has at most one fewer than the number of graphs.

    Returns
    -------
    Embedding
        The coordinates of the graphs, and the variance along each axis.

    References
    ----------
    .. [1] Gower (1966). Some distance properties of latent root and vector methods used in
       multivariate analysis. Biometrika 53, 325-338.

    Examples
    --------
    >>> points = np.array([0, 1, 5])
    >>> classical_scaling(abs(points[:, None] - points), dimensions=1).coordinates.ravel()
    array([-2., -1.,  3.])
    """
    check_count("dimensions", dimensions)
    return compute_embedding(as_distances(distances), dimensions, MAX_DENSE_SIZE)


def compute_embedding(matrix: DistanceMatrix, dimensions: int, max_dense_size: int) -> Embedding:
    """Embed validated distances, by a full eigendecomposition up to `max_dense_size` graphs."""
    graph_count = len(matrix.values)
    dimensions = min(dimensions, graph_count - 1)
    is_dense = graph_count <= max(max_dense_size, MAX_DENSE_SIZE_PER_AXIS * dimensions)
    bytes_per_entry = DENSE_BYTES_PER_ENTRY if is_dense else LANCZOS_BYTES_PER_ENTRY
    check_memory(bytes_per_entry * graph_count**2, f"Embedding {graph_count:,} graphs")
    if is_dense:
        spectrum = _compute_full_spectrum(matrix)
    else:
        spectrum = _compute_leading_spectrum(matrix, dimensions)

    eigenvalues = spectrum.eigenvalues[::-1][:dimensions]
    eigenvectors = spectrum.eigenvectors[:, ::-1][:, :dimensions]
    # An eigenvalue that is negative or within rounding error of zero has no axis.
    rounding_error = graph_count * np.finfo(float).eps * eigenvalues[0]
    eigenvalues = np.where(eigenvalues > rounding_error, eigenvalues, 0.0)

    extreme_rows = np.abs(eigenvectors).argmax(axis=0)
    signs = np.sign(eigenvectors[extreme_rows, np.arange(dimensions)])
    coordinates = eigenvectors * (signs * np.sqrt(eigenvalues) * matrix.unit)
    coordinates += 0.0  # turns -0.0 into 0.0
    return Embedding(
        coordinates=coordinates,
        eigenvalues=eigenvalues * matrix.unit**2,
        explained=eigenvalues / (spectrum.trace or 1),
        names=matrix.names,
        has_generated_names=matrix.has_generated_names,
    )


def _compute_full_spectrum(matrix: DistanceMatrix) -> GramSpectrum:
    gram = -0.5 * matrix.compute_squares()
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    return GramSpectrum(eigenvalues, eigenvectors, float(gram.trace()))


def _compute_leading_spectrum(matrix: DistanceMatrix, count: int) -> GramSpectrum:
    """Compute the `count` largest eigenpairs by Lanczos iteration."""
    from scipy.linalg.blas import dsymv, dsyr2
    from scipy.sparse.linalg import LinearOperator, eigsh

    # The symmetric BLAS routines read only the lower triangle, so only that is filled. Fortran
    # order lets them work in place.
    size = len(matrix.values)
    squares = np.empty((size, size), order="F")
    for rows in make_batch_slices(size, CACHE_STRIP_ENTRIES // size):
        squares.T[rows, rows.start :] = matrix.compute_squares(np.s_[rows, rows.start :])

    row_means = dsymv(1 / size, squares, np.ones(size), lower=1)
    trace = float(row_means.sum() / 2)
    if trace == 0:  # all graphs are equal
        return GramSpectrum(np.zeros(count), np.zeros((size, count)), trace)
    # Double centering is a rank-2 update: J D² J = D² - u 1ᵀ - 1 uᵀ, with u as `offsets`.
    offsets = row_means - trace / size
    dsyr2(-1, offsets, np.ones(size), a=squares, lower=1, overwrite_a=1)

    gram = LinearOperator((size, size), partial(dsymv, -0.5, squares, lower=1), dtype=np.float64)
    start_vector = np.random.default_rng(0).standard_normal(size)  # fixed, for reproducibility
    # A looser tolerance than the default can miss the second of two equal eigenvalues.
    eigenvalues, eigenvectors = eigsh(gram, count, which="LA", v0=start_vector)
    return GramSpectrum(eigenvalues, eigenvectors, trace)
