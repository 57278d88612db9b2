"""Fit and print the constants in src/edges/rational.rs and src/edges/tail.rs.

Each pole set approximates K(x, y) = xy ((exp(-x) - exp(-y)) / (x - y))**2 by a bilinear form in
the functions x / ((x - p)(x + sigma)), over a window of times in which only the matrix of the form
changes. The poles p are found by nonlinear least squares, starting from Talbot's contour.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hankel, solve_triangular
from scipy.optimize import least_squares

FloatArray = NDArray[np.float64]
ComplexArray = NDArray[np.complex128]

FIT_POINT_COUNT = 40  # must equal FIT_POINT_COUNT in rational.rs
# The values of x and y at which the error is measured.
VALIDATION_POINTS = np.concatenate(
    [[1e-7, 1e-3], np.geomspace(0.01, 100, 70), [200, 500, 2e3, 1e7]]
)
MIN_GAP = 1e-300  # avoids 0 / 0 at x = y
# Least squares on increasing powers of the error converges toward the minimax solution.
ERROR_POWERS = (1, 1, 3, 5, 9)

# The Caratheodory-Fejer parameters of Trefethen, Weideman and Schmelzer (2006).
EXPONENTIAL_PAIR_COUNT = 7
EXPONENTIAL_MAP_SCALE = 9  # of the Moebius map from [-1, 1] to x >= 0
EXPONENTIAL_SAMPLE_COUNT = 1024
EXPONENTIAL_SERIES_DEGREE = 75
LSTSQ_RCOND = 1e-17  # below the machine precision, so that no singular value is discarded


class PoleSet(NamedTuple):
    """The poles of one approximation, and the fitted parameters of its least-squares weight."""

    poles: ComplexArray
    sigma: float
    center: float
    offset: float


class FitTarget(NamedTuple):
    """The specification of one approximation in rational.rs."""

    name: str
    pair_count: int
    times: FloatArray
    error_scale: FloatArray  # divides the error at each pair of validation points
    damping: float  # lowers the least-squares weight at small x


def compute_interaction(x: FloatArray) -> FloatArray:
    """Return K for every pair of values in `x`."""
    gap = np.maximum(abs(x[:, None] - x), MIN_GAP)
    divided_difference = np.exp(-np.minimum.outer(x, x)) * np.expm1(-gap) / gap
    return np.outer(x, x) * divided_difference**2


def evaluate_basis(x: FloatArray, pole_set: PoleSet) -> FloatArray:
    """Return the real and imaginary parts of x / ((x - p)(x + sigma)), one row for each x."""
    fractions = (x / (x + pole_set.sigma))[:, None] / (x[:, None] - pole_set.poles)
    return np.hstack([fractions.real, fractions.imag])


def unpack_parameters(parameters: FloatArray) -> PoleSet:
    """Split the optimizer's vector into the complex poles and three log-transformed numbers."""
    poles = parameters[:-3].copy().view(np.complex128)
    sigma, center, offset = np.exp(parameters[-3:])
    return PoleSet(poles, sigma, center, offset)


def compute_scaled_errors(parameters: FloatArray, target: FitTarget) -> FloatArray:
    """Return the scaled error of the fitted form at each time and pair of validation points."""
    pole_set = unpack_parameters(parameters)
    center = pole_set.center
    x = center * np.tan(np.pi * (np.arange(FIT_POINT_COUNT) + 0.5) / FIT_POINT_COUNT / 2) ** 2
    weight = (x / center + pole_set.offset + center / x) / (1 + target.damping * np.exp(-2 * x))
    q, r = np.linalg.qr(evaluate_basis(x, pole_set) * weight[:, None])
    weighted_q = q * weight[:, None]
    validation_basis = evaluate_basis(VALIDATION_POINTS, pole_set)

    errors = []
    for time in target.times:
        projected = weighted_q.T @ compute_interaction(time * x) @ weighted_q
        form = solve_triangular(r, solve_triangular(r, projected).T)
        approximation = validation_basis @ form @ validation_basis.T
        errors.append(approximation - compute_interaction(time * VALIDATION_POINTS))
    return (np.array(errors) / target.error_scale).ravel()


def make_initial_parameters(pair_count: int) -> FloatArray:
    """Place the poles on the optimized Talbot contour of Weideman (2006)."""
    angle = np.pi * (np.arange(pair_count) + 0.5) / pair_count
    contour = 0.5017 * angle / np.tan(0.6407 * angle) - 0.6122 + 0.2645j * angle
    poles = -1.3 * pair_count * contour.conj()
    return np.append(poles.view(float), np.log([pair_count / 3, 4, 2]))


def fit_pole_set(target: FitTarget) -> tuple[PoleSet, float]:
    """Return the optimized pole set and its largest scaled error."""

    def compute_residuals(candidate: FloatArray, max_error: float, power: int) -> FloatArray:
        return (compute_scaled_errors(candidate, target) / max_error) ** power

    parameters = make_initial_parameters(target.pair_count)
    for power in ERROR_POWERS:
        max_error = abs(compute_scaled_errors(parameters, target)).max()
        parameters = least_squares(
            compute_residuals,
            parameters,
            jac="3-point",
            diff_step=1e-3,
            max_nfev=100,
            args=(max_error, power),
        ).x
    return unpack_parameters(parameters), abs(compute_scaled_errors(parameters, target)).max()


def fit_exponential() -> tuple[ComplexArray, ComplexArray, float]:
    """Return the poles, residues and largest error of a rational approximation of exp(-x), x >= 0.

    The Caratheodory-Fejer method gives the poles, and linear least squares the residues.
    """
    sample_indices = np.arange(EXPONENTIAL_SAMPLE_COUNT)
    cosines = np.cos(2 * np.pi * (sample_indices + 0.5) / EXPONENTIAL_SAMPLE_COUNT)
    values = np.exp(EXPONENTIAL_MAP_SCALE * (cosines - 1) / (cosines + 1))
    series = np.polynomial.chebyshev.chebfit(cosines, values, EXPONENTIAL_SERIES_DEGREE)
    right_singular_vectors = np.linalg.svd(hankel(series[1:]))[2]
    roots = np.roots(right_singular_vectors[2 * EXPONENTIAL_PAIR_COUNT])
    poles = -EXPONENTIAL_MAP_SCALE * ((roots - 1) / (roots + 1))[abs(roots) > 1] ** 2
    poles = np.sort(poles[poles.imag > 0])

    x = EXPONENTIAL_MAP_SCALE * (1 - cosines) / (1 + cosines)
    fractions = 2 / (x[:, None] - poles)
    design = np.column_stack([fractions.conj().view(float), np.ones(len(x))])
    coefficients = np.linalg.lstsq(design, values, rcond=LSTSQ_RCOND)[0]
    # One step of iterative refinement.
    coefficients += np.linalg.lstsq(design, values - design @ coefficients, rcond=LSTSQ_RCOND)[0]
    residues = coefficients[:-1].view(np.complex128)
    return poles, residues, abs(design @ coefficients - values).max()


def make_fit_targets() -> list[FitTarget]:
    """Specify the three approximations in rational.rs."""
    # The search for the peak needs an error that is small relative to the maximum over time.
    all_times = np.geomspace(1e-8, 1e8, 400)
    peak = np.max([compute_interaction(time * VALIDATION_POINTS) for time in all_times], axis=0)
    # A fixed time needs a relative error, plus an absolute term that can be evaluated cheaply.
    envelope = VALIDATION_POINTS / (2.5 + VALIDATION_POINTS) ** 2
    fixed_time_scale = np.outer(envelope, envelope) + 2e4 * compute_interaction(VALIDATION_POINTS)
    return [
        FitTarget("SCAN", 3, 2 ** np.linspace(-1.75, 1.75, 8), peak, damping=0),
        FitTarget("REFINEMENT", 7, 2 ** np.linspace(-0.25, 0.25, 5), peak, damping=0),
        FitTarget("FIXED_TIME", 11, np.ones(1), fixed_time_scale, damping=3e3),
    ]


def format_complex(numbers: Iterable[complex], decimals: int) -> str:
    """Format complex numbers as a Rust array of (real, imaginary) tuples."""
    return str([(round(float(z.real), decimals), round(float(z.imag), decimals)) for z in numbers])


def main() -> None:
    """Print every constant with its largest error."""
    for target in make_fit_targets():
        pole_set, max_error = fit_pole_set(target)
        print(f"{target.name}, largest error {max_error:.1e}: {format_complex(pole_set.poles, 5)}")
        print(
            f"sigma: {pole_set.sigma:.5f}, center: {pole_set.center:.5f}, "
            f"offset: {pole_set.offset:.5f}, damping: {target.damping}"
        )
    poles, residues, max_error = fit_exponential()
    print(f"EXPONENTIAL_POLES, largest error {max_error:.1e}: {format_complex(poles, 20)}")
    print(f"EXPONENTIAL_RESIDUES: {format_complex(residues, 20)}")


if __name__ == "__main__":
    main()
