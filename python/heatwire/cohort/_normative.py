"""The normative model behind `deviations`: a regression on the controls, and scores against it.

Each patient is fitted together with the controls, so that all are exchangeable. That fit is a
rank-one update of the fit to the controls alone. With e the patient's prediction error, h its
leverage, and c its cross-leverage with a control whose residual is r and whose leverage is l::

    patient:  d² = ‖e‖² / (1 + h)
    control:  d² = ‖r - c e / (1 + h)‖² / (1 - l + c² / (1 + h))
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heatwire._utils.types import FloatArray, IntArray
from heatwire.cohort._bootstrap import compute_exceedance
from heatwire.cohort._scales import ROUNDING, Scales

# The model's columns are scaled to at most 1, so smaller singular values and gaps are rounding.
RANK_TOLERANCE = 1e-8


@dataclass(frozen=True)
class NormativeModel:
    """The graphs that a regression on the controls can score, in an orthonormal basis of it."""

    patients: IntArray
    controls: IntArray
    patient_basis: FloatArray
    control_basis: FloatArray

    @property
    def residual_df(self) -> int:
        return len(self.controls) - len(self.control_basis.T)

    @property
    def error_variances(self) -> FloatArray:
        """The variance of each patient's prediction error, 1 + h, relative to the noise."""
        return np.asarray(1 + np.vecdot(self.patient_basis, self.patient_basis))

    @property
    def residual_variances(self) -> FloatArray:
        """The variance of each control's residual, 1 - l, relative to the noise."""
        return np.asarray(1 - np.vecdot(self.control_basis, self.control_basis))

    def compute_residuals(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the patients' prediction errors and the controls' residuals."""
        residuals = values[self.controls]
        coefficients = self.control_basis.T @ residuals
        residuals -= self.control_basis @ coefficients
        return values[self.patients] - self.patient_basis @ coefficients, residuals


class Scores(NamedTuple):
    """Arrays with a row for each patient, or for each control. `Deviations` describes them."""

    z: FloatArray
    node_z: FloatArray
    p_value: FloatArray
    node_p: FloatArray
    strength_z: FloatArray


def fit_normative_model(
    covariates: FloatArray, patients: Sequence[int], controls: Sequence[int]
) -> NormativeModel:
    """Fit `covariates`, which have a row for each graph, and an intercept to the controls.

    A control with leverage 1, such as the only one at its site, has no residual and is omitted.
    So is a patient whose covariates the remaining controls do not span.
    """
    centered = covariates - covariates.mean(axis=0)
    magnitudes = np.abs(centered).max(axis=0)
    varies = np.ptp(covariates, axis=0) > 0
    columns = np.column_stack([np.ones(len(centered)), centered[:, varies] / magnitudes[varies]])

    control_rows = np.array(controls, dtype=np.int64)
    basis, _, _ = _decompose_columns(columns[control_rows])
    control_rows = control_rows[np.vecdot(basis, basis) < 1 - RANK_TOLERANCE]
    basis, singular_values, directions = _decompose_columns(columns[control_rows])

    patient_rows = np.array(patients, dtype=np.int64)
    coordinates = columns[patient_rows] @ directions.T
    remainders = columns[patient_rows] - coordinates @ directions
    is_spanned = np.abs(remainders).max(axis=1) < RANK_TOLERANCE
    patient_basis = coordinates[is_spanned] / singular_values
    return NormativeModel(patient_rows[is_spanned], control_rows, patient_basis, basis)


def _decompose_columns(columns: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the singular value decomposition, truncated to the rank of `columns`."""
    left, singular_values, right = np.linalg.svd(columns, full_matrices=False)
    rank = np.count_nonzero(singular_values > RANK_TOLERANCE)
    return left[:, :rank], singular_values[:rank], right[:rank]


def score_graphs(model: NormativeModel, scales: Scales) -> tuple[Scores, FloatArray]:
    """Return the scores of the model's patients, and each control's z at each time."""
    node_count = len(scales.entry_indices)
    shape = (len(model.patients), len(scales.times), node_count + 1)  # the whole graph is last
    z = np.zeros(shape)
    statistics = np.zeros(shape)
    control_z = np.zeros((len(model.controls), len(scales.times)))
    # The largest statistic of each member of each patient's fit, the patient first.
    node_maxima = np.full((len(model.patients), len(model.controls) + 1), -np.inf)
    graph_maxima = node_maxima.copy()

    cross_leverages = model.patient_basis @ model.control_basis.T
    for time_index, values in enumerate(scales.values):
        tolerance = ROUNDING * np.abs(values).max()
        inner_products = _iter_inner_products(model, values, scales.entry_indices)
        for node, products in enumerate(inner_products):
            distances = _compute_pooled_distances(model, cross_leverages, products)
            standardized = _standardize_rows(distances, tolerance)
            statistics[:, time_index, node] = standardized[:, 0]
            if products.control_squares.max() > tolerance**2:
                z[:, time_index, node] = _score_first_column(distances, tolerance)
            else:  # the controls do not vary
                z[distances[:, 0] > tolerance, time_index, node] = np.inf
            if node == node_count:
                np.maximum(graph_maxima, standardized, out=graph_maxima)
                control_z[:, time_index] = _score_controls(model, products, tolerance)
            else:
                np.maximum(node_maxima, standardized, out=node_maxima)

    node_p = np.ones_like(z[..., :-1])
    p_value = np.ones(len(model.patients))
    for patient, patient_statistics in enumerate(statistics):
        node_p[patient] = compute_exceedance(patient_statistics[:, :-1], node_maxima[patient])
        p_value[patient] = compute_exceedance(
            patient_statistics[:, -1], graph_maxima[patient]
        ).min()
    strength_z = _score_strengths(model, scales)
    return Scores(z[..., -1], z[..., :-1], p_value, node_p, strength_z), control_z


class InnerProducts(NamedTuple):
    """Of the patients' prediction errors and the controls' residuals, over some entries."""

    patient_squares: FloatArray
    control_squares: FloatArray
    cross_products: FloatArray  # of shape (patients, controls)


def _iter_inner_products(
    model: NormativeModel, values: FloatArray, entry_indices: IntArray
) -> Iterator[InnerProducts]:
    """Yield the inner products over each node's row, and last over the whole matrix."""
    errors, residuals = (part.T.copy() for part in model.compute_residuals(values))
    totals = InnerProducts(
        np.zeros(len(model.patients)),
        np.zeros(len(model.controls)),
        np.zeros((len(model.patients), len(model.controls))),
    )
    for entries in entry_indices:
        node_errors = errors[entries].T
        node_residuals = residuals[entries].T
        products = InnerProducts(
            np.vecdot(node_errors, node_errors),
            np.vecdot(node_residuals, node_residuals),
            node_errors @ node_residuals.T,
        )
        totals = InnerProducts(*map(np.add, totals, products))
        yield products
    yield totals


def _compute_pooled_distances(
    model: NormativeModel, cross_leverages: FloatArray, products: InnerProducts
) -> FloatArray:
    """Return d in each patient's fit, with a row for each: the patient first, then the controls."""
    error_variances = model.error_variances[:, None]
    patient_squares = products.patient_squares[:, None]
    shifts = cross_leverages / error_variances
    control_squares = (
        products.control_squares
        - 2 * shifts * products.cross_products
        + shifts**2 * patient_squares
    )
    control_variances = model.residual_variances + shifts * cross_leverages
    squares = np.hstack([patient_squares / error_variances, control_squares / control_variances])
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def _standardize_rows(values: FloatArray, tolerance: float) -> FloatArray:
    deviations = values - values.mean(axis=1, keepdims=True)
    spreads = values.std(axis=1, ddof=1, keepdims=True)
    # An infinite spread gives the score 0 to a row that does not vary.
    return np.asarray(deviations / np.where(spreads > tolerance, spreads, np.inf))


def _score_first_column(distances: FloatArray, tolerance: float) -> FloatArray:
    """Return the normal score of Crawford and Howell's t, for column 0 against the others.

    The t is that of -1/d, because d itself has a long upper tail among healthy subjects.
    """
    transformed = -tolerance / np.maximum(distances, tolerance)
    controls = transformed[:, 1:]
    control_count = controls.shape[1]
    differences = transformed[:, 0] - controls.mean(axis=1)
    standard_errors = controls.std(axis=1, ddof=1) * np.sqrt(1 + 1 / control_count)
    is_different = np.ptp(distances, axis=1) > tolerance
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(is_different, differences / standard_errors, 0)
    return _convert_to_normal_scores(t, control_count - 1)


def _score_controls(model: NormativeModel, products: InnerProducts, tolerance: float) -> FloatArray:
    """Return the z of each control against the other controls."""
    distances = np.sqrt(products.control_squares / model.residual_variances)
    if distances.max() <= tolerance:
        return np.zeros_like(distances)
    # Row k starts with control k, and continues with all others.
    indices = np.arange(len(distances))
    rotations = (indices[:, None] + indices) % len(distances)
    return _score_first_column(distances[rotations], tolerance)


def _score_strengths(model: NormativeModel, scales: Scales) -> FloatArray:
    """Return the signed normal score of each node's strength (Crawford and Garthwaite, 2006)."""
    strengths = np.array([scales.sum_by_node(weights)[:-1] for weights in scales.values[0]])
    errors, residuals = model.compute_residuals(strengths)
    tolerance = ROUNDING * np.abs(strengths).max()
    spreads = np.sqrt(np.square(residuals).sum(axis=0) / model.residual_df)
    spreads[spreads <= tolerance] = 0
    standard_errors = np.sqrt(model.error_variances)[:, None] * spreads
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(np.abs(errors) > tolerance, errors / standard_errors, 0)
    return _convert_to_normal_scores(t, model.residual_df)


def _convert_to_normal_scores(t: FloatArray, df: int) -> FloatArray:
    """Return the normal quantiles with the tail probabilities of Student's `t`."""
    from scipy.special import ndtri, stdtr

    # The lower tail keeps its precision. The bound keeps the score of a finite t finite.
    tails = np.maximum(stdtr(df, -np.abs(t)), np.finfo(np.float64).tiny)
    return np.where(np.isinf(t), t, np.copysign(ndtri(tails), t))
