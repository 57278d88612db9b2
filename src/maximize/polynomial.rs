//! The maximum on [−1, 1] of a polynomial that approximates ξ in a bracket, one in each lane.
//!
//! The interval is divided into cells. In each cell where the slope changes from positive to
//! negative, Newton's method finds the root of the slope.

use pulp::Simd;

use crate::simd::{Lanes, Mask, run_vectorized};

/// The search extends a little past ±1, so that both adjacent brackets find a peak on their border.
const SEARCH_RADIUS: f64 = 1.002;
/// The number of cells for the longest polynomial in use, which has 12 terms.
const MAX_CELL_COUNT: usize = 6;
/// Where one peak splits into two, a cell can hide one. The absolute slopes at its ends then add up
/// to less than this fraction of the maximum, and the search is repeated with finer cells.
const FLAT_SLOPE_THRESHOLD: f64 = 3e-3;
const FINE_CELL_COUNT: usize = 60;
/// Bisection alone would reach `STEP_TOLERANCE` in fewer iterations.
const MAX_ITERATIONS: usize = 40;
/// Newton's method squares the error, so the step after one this small is not needed.
const STEP_TOLERANCE: f64 = 1e-4;
// The margins of `is_decreasing_beyond`, relative to the peak. They cover the error of
// extrapolation, and the variation of ξ between the points that are tested.
const CURVATURE_MARGIN: f64 = 2e-3;
const FAR_SLOPE_MARGIN: f64 = 1e-2;

/// The coefficients of 1, x, x², …
pub(crate) struct Polynomial<S: Simd, const TERMS: usize>(pub [Lanes<S>; TERMS]);

/// The maximum of the polynomial in each lane, and the x at which it is attained.
pub(crate) struct PolynomialMaximum<S: Simd> {
    pub value: Lanes<S>,
    pub position: Lanes<S>,
}

/// A cell in which the slope changes sign from positive to negative.
///
/// In a lane without such a cell, `start_slope` is zero.
#[derive(Clone, Copy)]
struct PeakCell<S: Simd> {
    start: Lanes<S>,
    start_slope: Lanes<S>,
    end_slope: Lanes<S>,
}

impl<S: Simd, const TERMS: usize> Polynomial<S, TERMS> {
    /// Unless ξ is flat, it is too smooth to hide a peak within one of this many cells.
    const CELL_COUNT: usize = TERMS / 2;

    /// Finds the global maximum on [−1, 1].
    #[inline(always)]
    pub fn find_maximum(&self, simd: S) -> PolynomialMaximum<S> {
        let slopes = &mut [self.0[0]; MAX_CELL_COUNT + 1][..Self::CELL_COUNT + 1];
        let coarse = self.search_cells(slopes);
        let mut min_slope = slopes[0].abs() + slopes[1].abs();
        for cell in 1..Self::CELL_COUNT {
            min_slope = min_slope.min(slopes[cell].abs() + slopes[cell + 1].abs());
        }
        let is_flat = min_slope.less_than(coarse.value * FLAT_SLOPE_THRESHOLD);
        if !is_flat.any() {
            return coarse;
        }
        let fine = self.search_fine_cells(simd);
        PolynomialMaximum {
            value: is_flat.select(fine.value, coarse.value),
            position: is_flat.select(fine.position, coarse.position),
        }
    }

    #[cold]
    #[inline(never)]
    fn search_fine_cells(&self, simd: S) -> PolynomialMaximum<S> {
        run_vectorized(
            simd,
            #[inline(always)]
            || self.search_cells(&mut [self.0[0]; FINE_CELL_COUNT + 1]),
        )
    }

    /// Searches `slopes.len() - 1` equal cells, and fills `slopes` with the slope at their borders.
    #[inline(always)]
    fn search_cells(&self, slopes: &mut [Lanes<S>]) -> PolynomialMaximum<S> {
        let zero = self.0[0].splat_like(0.0);
        let one = zero.splat_like(1.0);
        let start_value = evaluate_polynomial(&self.0, -one);
        let end_value = evaluate_polynomial(&self.0, one);
        let is_end_higher = end_value.greater_than(start_value);
        let mut best = PolynomialMaximum {
            value: is_end_higher.select(end_value, start_value),
            position: is_end_higher.select(one, -one),
        };

        let derivative = &scale_by_powers(&self.0)[1..];
        let cell_width = 2.0 * SEARCH_RADIUS / (slopes.len() - 1) as f64;
        for border in 0..slopes.len() {
            let x = zero.splat_like(border as f64 * cell_width - SEARCH_RADIUS);
            slopes[border] = evaluate_polynomial(derivative, x);
        }
        // This visits the peaks from right to left. There is nearly always at most one.
        let mut limit = zero.splat_like(f64::INFINITY);
        while let Some(cell) = find_last_peak_cell(slopes, cell_width, limit) {
            let position = find_derivative_root(derivative, cell, cell_width);
            let value = evaluate_polynomial(&self.0, position);
            let is_better = cell.start_slope.greater_than(zero) & value.greater_than(best.value);
            best.value = is_better.select(value, best.value);
            best.position = is_better.select(position, best.position);
            limit = cell.start;
        }
        best
    }

    /// Tests whether ξ decreases outward through all of the adjacent bracket on the `side` −1 or 1.
    ///
    /// No value of ξ may lie far above `peak`. In the adjacent bracket, from `side` to 3 · `side`,
    /// the polynomial still approximates ξ, with a larger error.
    #[inline(always)]
    pub fn is_decreasing_beyond(&self, side: f64, peak: Lanes<S>) -> Mask<S> {
        let scaled_once = scale_by_powers(&self.0);
        let mut scaled_twice = scaled_once;
        for power in 2..TERMS {
            scaled_twice[power] = scaled_once[power] * (power - 1) as f64;
        }
        let derivative = &scaled_once[1..];
        let second_derivative = &scaled_twice[2..];

        let border = peak.splat_like(side);
        let border_slope = evaluate_polynomial(derivative, border * SEARCH_RADIUS) * side;
        let border_curvature = evaluate_polynomial(second_derivative, border);
        let center_curvature = evaluate_polynomial(second_derivative, border * 2.0);
        let far_slope = evaluate_polynomial(derivative, border * 3.0) * side;
        border_slope.less_than(peak.splat_like(0.0))
            & border_curvature.max(center_curvature).less_than(peak * -CURVATURE_MARGIN)
            & far_slope.less_than(peak * -FAR_SLOPE_MARGIN)
    }
}

/// Multiplies each coefficient from index 1 on by its power. Those entries are the derivative.
#[inline(always)]
fn scale_by_powers<S: Simd, const TERMS: usize>(
    coefficients: &[Lanes<S>; TERMS],
) -> [Lanes<S>; TERMS] {
    let mut scaled = *coefficients;
    for power in 2..TERMS {
        scaled[power] = coefficients[power] * power as f64;
    }
    scaled
}

/// Evaluates the polynomial with these `coefficients` of 1, x, x², … by Horner's rule.
#[inline(always)]
fn evaluate_polynomial<S: Simd>(coefficients: &[Lanes<S>], x: Lanes<S>) -> Lanes<S> {
    let mut sum = coefficients[coefficients.len() - 1];
    for power in (0..coefficients.len() - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// Returns each lane's last peak cell that starts below `limit`, or `None` if no lane has one.
#[inline(always)]
fn find_last_peak_cell<S: Simd>(
    slopes: &[Lanes<S>],
    cell_width: f64,
    limit: Lanes<S>,
) -> Option<PeakCell<S>> {
    let zero = limit.splat_like(0.0);
    // A non-zero `end_slope` avoids 0/0 in the lanes without a peak.
    let mut cell = PeakCell {
        start: zero.splat_like(-SEARCH_RADIUS),
        start_slope: zero,
        end_slope: zero.splat_like(-1.0),
    };
    for index in 0..slopes.len() - 1 {
        let start = zero.splat_like(index as f64 * cell_width - SEARCH_RADIUS);
        let has_peak = slopes[index].greater_than(zero) & !slopes[index + 1].greater_than(zero);
        let is_match = has_peak & start.less_than(limit);
        cell.start = is_match.select(start, cell.start);
        cell.start_slope = is_match.select(slopes[index], cell.start_slope);
        cell.end_slope = is_match.select(slopes[index + 1], cell.end_slope);
    }
    cell.start_slope.greater_than(zero).any().then_some(cell)
}

/// Finds the root of `derivative` in `cell` by Newton's method, safeguarded by bisection.
#[inline(always)]
fn find_derivative_root<S: Simd>(
    derivative: &[Lanes<S>],
    cell: PeakCell<S>,
    cell_width: f64,
) -> Lanes<S> {
    let zero = cell.start.splat_like(0.0);
    let mut low = cell.start;
    let mut high = cell.start + zero.splat_like(cell_width);
    // The first estimate is the root of the secant.
    let mut x = low + cell.start_slope / (cell.start_slope - cell.end_slope) * cell_width;
    let mut is_active = cell.start_slope.greater_than(zero);
    for _ in 0..MAX_ITERATIONS {
        // Horner's rule gives the slope and its derivative in one pass.
        let mut slope = derivative[derivative.len() - 1];
        let mut curvature = zero;
        for power in (0..derivative.len() - 1).rev() {
            curvature = curvature.mul_add(x, slope);
            slope = slope.mul_add(x, derivative[power]);
        }
        let is_below_root = slope.greater_than(zero);
        low = is_below_root.select(x, low);
        high = is_below_root.select(high, x);
        let newton_x = x - slope / curvature;
        let is_in_bracket = !newton_x.less_than(low) & !newton_x.greater_than(high);
        let is_newton_valid = is_in_bracket & curvature.less_than(zero);
        let safeguarded_x = is_newton_valid.select(newton_x, (low + high) * 0.5);
        let next_x = is_active.select(safeguarded_x, x);
        is_active = (next_x - x).abs().greater_than(zero.splat_like(STEP_TOLERANCE));
        x = next_x;
        if !is_active.any() {
            break;
        }
    }
    x
}
