//! Rational approximations of the contribution of two eigenmodes to ξ.
//!
//! A mode of the intact graph at x = tλ and one of the changed graph at y = tμ add K(x, y) times
//! their spectral weights to ξ/ρ². For poles pₖ in conjugate pairs and a real pole at −σ, let the
//! basis functions eᵢ be the real and imaginary parts of x/(x − pₖ) − x/(x + σ). Then
//!
//! ```text
//! K(x, y) = xy ((exp(−x) − exp(−y)) / (x − y))² ≈ Σᵢⱼ Cᵢⱼ eᵢ(x) eⱼ(y)
//! ```
//!
//! One set of poles serves a window of times, in which only the matrix C changes.
//! `tools/fit_poles.py` computes the poles and the parameters of the fit.

use std::sync::LazyLock;

use nalgebra::{Complex, DMatrix};

use crate::chebyshev;
use crate::small_matrix::SmallMatrix;

/// The spacing of the scan times in log₂ t. The interval between two of them is a bracket.
pub(crate) const SCAN_STEP: f64 = 0.5;
/// The number of scan times that one evaluation of [`SCAN`] covers.
pub(crate) const SCAN_WINDOW_LENGTH: usize = 8;
/// The number of coefficients of the polynomial that approximates ξ in one bracket.
pub(crate) const POLYNOMIAL_TERMS: usize = 8;

/// The number of conjugate pole pairs in each approximation.
pub(super) const SCAN_PAIRS: usize = 3;
pub(super) const REFINEMENT_PAIRS: usize = 7;
pub(crate) const FIXED_TIME_PAIRS: usize = 11;

/// The number of sample points of the least-squares fit, as in `tools/fit_poles.py`.
const FIT_POINT_COUNT: usize = 40;
/// The basis functions have converged long before this x, whose square is still finite.
const MAX_BASIS_ARGUMENT: f64 = 1e150;
/// Avoids 0/0 in K(x, x).
const MIN_GAP: f64 = 1e-300;

/// Gives ξ, to 2% of its peak, at the scan times of a window that is centered on t = 1.
pub(super) static SCAN: LazyLock<RationalApproximation<SCAN_PAIRS>> = LazyLock::new(|| {
    let upper_poles = [(-0.42279, 0.36434), (-0.13614, 1.42694), (1.96959, 5.54692)];
    let poles = PoleSet::new(upper_poles, 1.33504);
    let center_index = 0.5 * (SCAN_WINDOW_LENGTH - 1) as f64;
    let log2_times = (0..SCAN_WINDOW_LENGTH).map(|k| SCAN_STEP * (k as f64 - center_index));
    let weight = FitWeight { center: 3.10109, offset: 1.23989, damping: 0.0 };
    let forms = poles.fit_bilinear_forms(log2_times, weight);
    RationalApproximation { poles, coefficients: build_product_matrix(&forms, <[f64]>::to_vec) }
});

/// Gives ξ, to 8e-9 of its peak, as a polynomial in log t over a bracket that is centered on t = 1.
pub(super) static REFINEMENT: LazyLock<RationalApproximation<REFINEMENT_PAIRS>> =
    LazyLock::new(|| {
        let upper_poles = [
            (-2.13312, 1.08132),
            (-1.71544, 2.18098),
            (-0.98525, 3.32472),
            (0.12094, 4.55683),
            (1.73236, 5.95914),
            (4.17165, 7.6886),
            (8.32327, 9.94468),
        ];
        let poles = PoleSet::new(upper_poles, 2.26917);
        let log2_times = (0..POLYNOMIAL_TERMS)
            .map(|k| 0.5 * SCAN_STEP * chebyshev::compute_point(k, POLYNOMIAL_TERMS));
        let weight = FitWeight { center: 8.75275, offset: 0.25543, damping: 0.0 };
        let forms = poles.fit_bilinear_forms(log2_times, weight);
        let coefficients = build_product_matrix(&forms, chebyshev::fit_monomial_coefficients);
        RationalApproximation { poles, coefficients }
    });

/// Gives ξ at t = 1, to a relative error of 6e-9 plus the absolute error that
/// [`FIXED_TIME_ERROR_FACTOR`] describes.
pub(crate) static FIXED_TIME: LazyLock<RationalApproximation<FIXED_TIME_PAIRS>> =
    LazyLock::new(|| {
        let upper_poles = [
            (-2.4137, 0.5514),
            (-2.14051, 1.61562),
            (-1.63229, 2.67117),
            (-0.86067, 3.74171),
            (0.207, 4.83665),
            (1.61518, 5.95514),
            (3.42758, 7.06723),
            (5.65665, 8.07542),
            (8.424, 9.16648),
            (12.02174, 10.22671),
            (16.68958, 11.3636),
        ];
        let poles = PoleSet::new(upper_poles, 3.70629);
        let weight = FitWeight { center: 4.02712, offset: 1.99739, damping: 3e3 };
        let form = &poles.fit_bilinear_forms([0.0], weight)[0];
        let coefficients = SmallMatrix::from_fn(form.nrows(), form.ncols(), |j, column| {
            column.copy_from_slice(form.column(j).as_slice());
        });
        RationalApproximation { poles, coefficients }
    });

/// The absolute error of [`FIXED_TIME`] is at most this factor times e₁(x) e₁(y).
pub(super) const FIXED_TIME_ERROR_FACTOR: f64 = 2e-12;

pub(crate) struct RationalApproximation<const PAIRS: usize> {
    pub poles: PoleSet<PAIRS>,
    /// For [`FIXED_TIME`], the matrix C. For a window of times, the linear map from the products
    /// (eᵢ(x) + eⱼ(x))(eᵢ(y) + eⱼ(y)) for j ≤ i, in row-major order, to the outputs. As in
    /// Karatsuba's method, one such product replaces two multiplications.
    pub coefficients: SmallMatrix,
}

pub(crate) struct PoleSet<const PAIRS: usize> {
    /// The pole of each conjugate pair that has a positive imaginary part.
    upper_poles: [Complex<f64>; PAIRS],
    sigma: f64,
}

/// The least-squares weight (x/center + offset + center/x) / (1 + damping · exp(−2x)).
#[derive(Clone, Copy)]
struct FitWeight {
    center: f64,
    offset: f64,
    damping: f64,
}

impl FitWeight {
    fn evaluate_at(self, x: f64) -> f64 {
        let Self { center, offset, damping } = self;
        (x / center + offset + center / x) / (1.0 + damping * (-2.0 * x).exp())
    }
}

impl<const PAIRS: usize> PoleSet<PAIRS> {
    /// The number of values that [`evaluate_basis`](Self::evaluate_basis) writes.
    pub const VALUE_COUNT: usize = 2 * PAIRS + 2;

    fn new(upper_poles: [(f64, f64); PAIRS], sigma: f64) -> Self {
        Self { upper_poles: upper_poles.map(|(re, im)| Complex::new(re, im)), sigma }
    }

    /// Writes each eᵢ(x), then x/(x + σ) and σ/(x + σ), all in forms without cancellation.
    pub fn evaluate_basis(&self, x: f64, values: &mut [f64]) {
        let x = x.min(MAX_BASIS_ARGUMENT);
        let high_pass = x / (x + self.sigma);
        let low_pass = self.sigma / (x + self.sigma);
        for (pole, parts) in self.upper_poles.iter().zip(values.as_chunks_mut().0) {
            let real_gap = x - pole.re;
            let shifted_re = pole.re + self.sigma;
            let scale = (real_gap * real_gap + pole.im * pole.im).recip();
            let real_part = (shifted_re * real_gap - pole.im * pole.im) * scale * high_pass;
            let imaginary_part = pole.im * x * scale;
            *parts = [real_part, imaginary_part];
        }
        values[2 * PAIRS..].copy_from_slice(&[high_pass, low_pass]);
    }

    /// Returns C for each of the `log2_times`, by weighted least squares in x and in y.
    fn fit_bilinear_forms(
        &self,
        log2_times: impl IntoIterator<Item = f64>,
        weight: FitWeight,
    ) -> Vec<DMatrix<f64>> {
        // A Möbius transformation maps the Chebyshev points to the positive real axis.
        let points: Vec<f64> = (0..FIT_POINT_COUNT)
            .map(|index| chebyshev::compute_point(index, FIT_POINT_COUNT))
            .map(|cosine| weight.center * (1.0 - cosine) / (1.0 + cosine))
            .collect();
        let mut basis = DMatrix::zeros(Self::VALUE_COUNT, FIT_POINT_COUNT);
        for (mut column, &x) in basis.column_iter_mut().zip(&points) {
            self.evaluate_basis(x, column.as_mut_slice());
        }
        let design = DMatrix::from_fn(FIT_POINT_COUNT, 2 * PAIRS, |row, i| {
            weight.evaluate_at(points[row]) * basis[(i, row)]
        });
        let (mut q, r) = design.qr().unpack();
        for (mut row, &x) in q.row_iter_mut().zip(&points) {
            row *= weight.evaluate_at(x);
        }
        let fit_form = |log2_time: f64| {
            let time = log2_time.exp2();
            let exact = DMatrix::from_fn(FIT_POINT_COUNT, FIT_POINT_COUNT, |i, j| {
                compute_interaction(time * points[i], time * points[j])
            });
            let projected = q.tr_mul(&exact.tr_mul(&q));
            let half_solved = r.solve_upper_triangular_unchecked(&projected);
            r.solve_upper_triangular_unchecked(&half_solved.transpose())
        };
        log2_times.into_iter().map(fit_form).collect()
    }
}

/// Returns K(x, y).
pub(super) fn compute_interaction(x: f64, y: f64) -> f64 {
    let gap = (x - y).abs().max(MIN_GAP);
    let divided_difference = (-x.min(y)).exp() * (-gap).exp_m1() / gap;
    x * y * divided_difference.powi(2)
}

/// Returns [`RationalApproximation::coefficients`] for a window. `map_outputs` is the linear map
/// from the values of the `forms` to the outputs.
fn build_product_matrix(
    forms: &[DMatrix<f64>],
    map_outputs: impl Fn(&[f64]) -> Vec<f64>,
) -> SmallMatrix {
    let mut columns = Vec::new();
    for i in 0..forms[0].nrows() {
        for j in 0..=i {
            let coefficients: Vec<f64> =
                forms.iter().map(|form| compute_product_coefficient(form, i, j)).collect();
            columns.push(map_outputs(&coefficients));
        }
    }
    SmallMatrix::from_columns(&columns)
}

/// Returns the coefficient of (eᵢ(x) + eⱼ(x))(eᵢ(y) + eⱼ(y)) in the symmetrized `form`.
fn compute_product_coefficient(form: &DMatrix<f64>, i: usize, j: usize) -> f64 {
    if i != j {
        return 0.5 * (form[(i, j)] + form[(j, i)]);
    }
    // Each off-diagonal product also contains eᵢ(x) eᵢ(y), and the diagonal one has it four times.
    let off_diagonal_sum = 0.5 * (form.row(i).sum() + form.column(i).sum()) - form[(i, i)];
    0.25 * (form[(i, i)] - off_diagonal_sum)
}
