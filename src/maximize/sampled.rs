//! The maxima of many curves that share their sample times, from as few samples as possible.
//!
//! ξ is analytic in log t, and within θ of the real axis it is at most its maximum over cos²θ. So a
//! rational interpolant through samples at any times tₖ has an error of at most that bound times
//! the Blaschke product
//!
//! ```text
//! |B| = Πₖ |x − xₖ| / (x + xₖ)        x = t^(π/2θ)
//! ```
//!
//! Each new sample is taken where |B| is largest, among the times at which some curve may still
//! have its maximum. The peaks of a cohort are close to each other, so those times soon span less
//! than an octave.

use std::f64::consts::PI;
use std::ops::{Range, RangeInclusive};

use pulp::Simd;

use super::bound::MAX_OCTAVE_OVERSHOOT;
use super::scan::Scan;
use super::{Maximum, Polynomial};
use crate::simd::{Lanes, MAX_WIDTH, vectorized};
use crate::small_matrix::SmallMatrix;
use crate::{Job, Result, chebyshev};

/// A polynomial with this many terms approximates any ξ across one octave to about 1e-10.
const POLYNOMIAL_TERMS: usize = 12;
/// The largest error of ξ, relative to its maximum. The distance √ξ has half of this error.
const TOLERANCE: f64 = 1.6e-8;
/// The θ that approximately minimizes the error bound at that tolerance.
const THETA: f64 = 1.3;
/// Up to this many consecutive brackets form a *run*, and share their samples.
const MAX_BRACKETS_PER_RUN: usize = 5;
/// A run also uses the samples of the scan up to this many octaves outside it.
const SCAN_MARGIN_OCTAVES: usize = 4;
/// The approximate upper limit on the samples of a run, for estimates of memory use.
pub(crate) const MAX_SAMPLES_PER_RUN: usize = 36;
/// Times are ruled out in cells, of which each bracket has this many.
const CELLS_PER_BRACKET: usize = 32;
/// Cell c has the grid points 2c, 2c + 1 and 2c + 2: its start, its midpoint and its end.
const GRID_STEPS_PER_OCTAVE: usize = 2 * CELLS_PER_BRACKET;
/// A peak exceeds the value at the midpoint of its cell by at most this fraction.
const MAX_CELL_OVERSHOOT: f64 = 1.2e-4;

/// Finds the global maximum of each of `curve_count` curves, whose peaks lie within the `octaves`.
///
/// `sample_curves(time, curves)` returns the values of the curves with those indices. With
/// `is_adaptive`, cells are ruled out before each sample, which pays off if samples are expensive.
pub(crate) fn maximize_sampled_curves(
    curve_count: usize,
    octaves: RangeInclusive<i32>,
    is_adaptive: bool,
    job: &Job,
    mut sample_curves: impl FnMut(f64, &[usize]) -> Result<Vec<f64>>,
) -> Result<Vec<Maximum>> {
    let all_curves: Vec<usize> = (0..curve_count).collect();
    let scan = Scan::new(curve_count, octaves, job, &mut |time| sample_curves(time, &all_curves))?;
    let mut maxima = scan.best_samples.clone();
    for brackets in scan.list_candidate_runs(MAX_BRACKETS_PER_RUN) {
        let mut interpolant = RunInterpolant::new(&scan, brackets.clone());
        let best_values: Vec<f64> =
            interpolant.curves.iter().map(|&curve| maxima[curve].value).collect();
        let mut cells = CandidateCells {
            possible: (0..brackets.len() * CELLS_PER_BRACKET).collect(),
            likely: Vec::new(),
        };
        while !cells.possible.is_empty() {
            if is_adaptive {
                cells = vectorized!(job, |simd| {
                    interpolant.prune_cells(simd, &cells.possible, &best_values)
                });
            }
            // Samples in the likely cells come first, because they also rule out most other cells.
            let next_point = interpolant
                .find_max_error_point(&cells.likely)
                .or_else(|| interpolant.find_max_error_point(&cells.possible));
            let Some(grid_index) = next_point else {
                break;
            };
            let log2_time = scan.log2_time_at(brackets.start) + grid_index_to_octaves(grid_index);
            let values = sample_curves(log2_time.exp2(), &interpolant.curves)?;
            interpolant.add_sample(interpolant.grid_points[grid_index], values);
        }
        for bracket in brackets {
            vectorized!(job, |simd| interpolant.update_maxima(simd, &scan, bracket, &mut maxima));
        }
    }
    Ok(maxima)
}

fn grid_index_to_octaves(grid_index: usize) -> f64 {
    grid_index as f64 / GRID_STEPS_PER_OCTAVE as f64
}

/// Returns x for the time that is this many `octaves` after the start of a run, where x is 1.
fn octaves_to_point(octaves: f64) -> f64 {
    (octaves * PI / (2.0 * THETA)).exp2()
}

/// The cells of a run that still need accurate values.
struct CandidateCells {
    /// The cells in which the error bound allows some curve to have its maximum.
    possible: Vec<usize>,
    /// The cells in which some curve's interpolant is highest.
    likely: Vec<usize>,
}

/// The rational interpolants of several curves over a run of brackets. A *point* is a value of x.
struct RunInterpolant {
    first_bracket: usize,
    /// The ascending curves that are candidates in any of the brackets.
    curves: Vec<usize>,
    /// The inverse of `curves`.
    index_by_curve: Vec<usize>,
    sample_points: Vec<f64>,
    /// For each sample, the value of each of the `curves`.
    sample_values: Vec<Vec<f64>>,
    grid_points: Vec<f64>,
    /// The bound on the interpolation error at each grid point, relative to a curve's maximum.
    error_bounds: Vec<f64>,
}

impl RunInterpolant {
    /// Creates the interpolants through the samples of the `scan` in and near the `brackets`.
    fn new(scan: &Scan, brackets: Range<usize>) -> Self {
        let mut curves = scan.candidate_curves[brackets.clone()].concat();
        curves.sort();
        curves.dedup();
        let mut index_by_curve = vec![0; scan.best_samples.len()];
        for (index, &curve) in curves.iter().enumerate() {
            index_by_curve[curve] = index;
        }
        let grid_points: Vec<f64> = (0..=GRID_STEPS_PER_OCTAVE * brackets.len())
            .map(|grid_index| octaves_to_point(grid_index_to_octaves(grid_index)))
            .collect();
        let mut interpolant = Self {
            first_bracket: brackets.start,
            curves,
            index_by_curve,
            sample_points: Vec::new(),
            sample_values: Vec::new(),
            error_bounds: vec![THETA.cos().powi(-2); grid_points.len()],
            grid_points,
        };
        let first_index = brackets.start.saturating_sub(SCAN_MARGIN_OCTAVES);
        let last_index = (brackets.end + SCAN_MARGIN_OCTAVES).min(scan.samples.len() - 1);
        for index in first_index..=last_index {
            let scan_values = &scan.samples[index];
            if !scan_values.is_empty() {
                let point = octaves_to_point(index as f64 - brackets.start as f64);
                let values = interpolant.curves.iter().map(|&curve| scan_values[curve]).collect();
                interpolant.add_sample(point, values);
            }
        }
        interpolant
    }

    /// Adds the `values` of the curves at `point`, and multiplies |B| by the new factor.
    fn add_sample(&mut self, point: f64, values: Vec<f64>) {
        for (error_bound, x) in self.error_bounds.iter_mut().zip(&self.grid_points) {
            *error_bound *= (x - point).abs() / (x + point);
        }
        self.sample_points.push(point);
        self.sample_values.push(values);
    }

    /// Returns, for each sample, its weight in the interpolant at each of the `target_points`.
    ///
    /// Sample k has the weight 4xxₖ/(x + xₖ)² · Bₖ(x)/Bₖ(xₖ), where Bₖ is B without factor k.
    fn compute_weights(&self, target_points: &[f64]) -> Vec<Vec<f64>> {
        let compute_sample_weights = |&point: &f64| {
            let mut weights: Vec<f64> =
                target_points.iter().map(|x| 4.0 * x * point / (x + point).powi(2)).collect();
            for other in self.sample_points.iter().filter(|&&other| other != point) {
                let scale = (point + other) / (point - other);
                for (weight, x) in weights.iter_mut().zip(target_points) {
                    *weight *= scale * (x - other) / (x + other);
                }
            }
            weights
        };
        self.sample_points.iter().map(compute_sample_weights).collect()
    }

    /// Selects from `cells` by the interpolants at their midpoints.
    ///
    /// `best_values` holds a lower bound on the maximum of each of the curves.
    #[inline(always)]
    fn prune_cells<S: Simd>(
        &self,
        simd: S,
        cells: &[usize],
        best_values: &[f64],
    ) -> CandidateCells {
        let midpoints: Vec<f64> = cells.iter().map(|cell| self.grid_points[2 * cell + 1]).collect();
        let errors: Vec<f64> = cells.iter().map(|cell| self.error_bounds[2 * cell + 1]).collect();
        let weights = SmallMatrix::from_columns(&self.compute_weights(&midpoints));
        let zero = Lanes::splat(simd, 0.0);
        // This floor keeps the padding lanes, and curves that are zero, from selecting every cell.
        let min_positive = zero.splat_like(f64::MIN_POSITIVE);
        let mut samples = vec![zero; self.sample_points.len()];
        let mut estimates = vec![zero; cells.len()];
        // A cell is selected if its margin is non-negative for any curve.
        let mut possible_margins = vec![zero.splat_like(-1.0); cells.len()];
        let mut likely_margins = possible_margins.clone();
        for first_curve in (0..best_values.len()).step_by(Lanes::<S>::WIDTH) {
            for (lanes, values) in samples.iter_mut().zip(&self.sample_values) {
                *lanes = Lanes::load(simd, &values[first_curve..]);
            }
            weights.multiply_vector(simd, &samples, &mut estimates);

            // Bound each curve's maximum from both sides.
            let best_value = Lanes::load(simd, &best_values[first_curve..]);
            let upper_bound = best_value * MAX_OCTAVE_OVERSHOOT;
            let mut lower_bound = best_value;
            let mut max_estimate = best_value.max(min_positive);
            for (&estimate, &error) in estimates.iter().zip(&errors) {
                lower_bound = lower_bound.max(estimate - upper_bound * error);
                max_estimate = max_estimate.max(estimate);
            }
            let lower_bound = lower_bound.max(min_positive);

            let margins = possible_margins.iter_mut().zip(&mut likely_margins);
            for (((possible, likely), &estimate), error) in margins.zip(&estimates).zip(&errors) {
                let cell_bound = estimate + upper_bound * (error + MAX_CELL_OVERSHOOT);
                *possible = possible.max(cell_bound - lower_bound);
                *likely = likely.max(estimate - max_estimate);
            }
        }
        CandidateCells {
            possible: select_cells(cells, &possible_margins),
            likely: select_cells(cells, &likely_margins),
        }
    }

    /// Returns the grid index in `cells` with the largest error bound, if that exceeds `TOLERANCE`.
    fn find_max_error_point(&self, cells: &[usize]) -> Option<usize> {
        // Each cell is extended by one grid point on each side. Otherwise samples at the three
        // points of an isolated cell would hide the error between them.
        let last_index = self.grid_points.len() - 1;
        cells
            .iter()
            .flat_map(|cell| (2 * cell).saturating_sub(1)..=last_index.min(2 * cell + 3))
            .filter(|&index| self.error_bounds[index] > TOLERANCE)
            .max_by(|&left, &right| self.error_bounds[left].total_cmp(&self.error_bounds[right]))
    }

    /// Raises the `maxima` of the candidate curves to their interpolants' maxima in `bracket`.
    #[inline(always)]
    fn update_maxima<S: Simd>(&self, simd: S, scan: &Scan, bracket: usize, maxima: &mut [Maximum]) {
        // This matrix maps a curve's samples to a polynomial, on which [−1, 1] is the bracket.
        let center = (bracket - self.first_bracket) as f64 + 0.5;
        let chebyshev_points: [f64; POLYNOMIAL_TERMS] = std::array::from_fn(|index| {
            octaves_to_point(center + 0.5 * chebyshev::compute_point(index, POLYNOMIAL_TERMS))
        });
        let weights = self.compute_weights(&chebyshev_points);
        let columns: Vec<_> =
            weights.iter().map(|values| chebyshev::fit_monomial_coefficients(values)).collect();
        let to_coefficients = SmallMatrix::from_columns(&columns);

        let zero = Lanes::splat(simd, 0.0);
        let mut samples = vec![zero; columns.len()];
        let mut polynomial = Polynomial([zero; POLYNOMIAL_TERMS]);
        let center_log2_time = scan.log2_time_at(bracket) + 0.5;
        for batch in scan.candidate_curves[bracket].chunks(Lanes::<S>::WIDTH) {
            let mut indices = [self.index_by_curve[batch[0]]; MAX_WIDTH];
            for (index, &curve) in indices.iter_mut().zip(batch) {
                *index = self.index_by_curve[curve];
            }
            for (lanes, values) in samples.iter_mut().zip(&self.sample_values) {
                *lanes = Lanes::gather(simd, values, &indices);
            }
            to_coefficients.multiply_vector(simd, &samples, &mut polynomial.0);
            let maximum = polynomial.find_maximum(simd);
            for (lane, &curve) in batch.iter().enumerate() {
                let value = maximum.value.as_slice()[lane];
                let log2_time = center_log2_time + 0.5 * maximum.position.as_slice()[lane];
                maxima[curve] = maxima[curve].max_by_value(Maximum { value, log2_time });
            }
        }
    }
}

/// Returns the `cells` whose entry of `margins` is non-negative in any lane.
#[inline(always)]
fn select_cells<S: Simd>(cells: &[usize], margins: &[Lanes<S>]) -> Vec<usize> {
    let mut selected = Vec::new();
    for (&cell, lanes) in cells.iter().zip(margins) {
        if lanes.as_slice().iter().any(|&margin| margin >= 0.0) {
            selected.push(cell);
        }
    }
    selected
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimdLevel;

    /// Evaluates the sharpest possible ξ, whose maximum is 1 at x = 1.
    fn evaluate_peak(x: f64) -> f64 {
        x * x * (2.0 - 2.0 * x).exp()
    }

    /// Evaluates two peaks of nearly equal height, whose separation grows with `curve`.
    fn evaluate_two_peaks(curve: usize, time: f64) -> f64 {
        let separation = 1.0 + 0.05 * (curve / 3) as f64;
        let height = 1.0 + 1e-6 * ((curve % 3) as f64 - 1.0);
        evaluate_peak(time * 0.68) + height * evaluate_peak(time * 0.68 * (-separation).exp())
    }

    #[test]
    fn maximize_sampled_curves_finds_higher_of_two_peaks() {
        let sample = |time, curves: &[usize]| {
            Ok(curves.iter().map(|&curve| evaluate_two_peaks(curve, time)).collect())
        };
        for job in SimdLevel::list_available().map(Job::with_simd_level) {
            let maxima = maximize_sampled_curves(150, -2..=9, true, &job, sample).unwrap();
            for (curve, actual) in maxima.iter().enumerate() {
                let expected = (0..100_000)
                    .map(|step| evaluate_two_peaks(curve, (f64::from(step) * 5e-5).exp()))
                    .fold(0.0, f64::max);
                assert!((actual.value / expected - 1.0).abs() < 2e-9, "curve {curve}");
                let value_at_time = evaluate_two_peaks(curve, actual.log2_time.exp2());
                assert!((value_at_time / expected - 1.0).abs() < 2e-9, "curve {curve}");
            }
        }
    }

    #[test]
    fn maximize_sampled_curves_needs_few_samples_for_sharpest_curves() {
        let job = Job::default();
        for (spread, max_sample_count) in [(0.0, 14), (0.7, 16), (7.0, 48)] {
            for shift in (0..20).map(|step| f64::from(step) / 10.0) {
                let get_peak_octave = |curve: usize| shift + spread * curve as f64 / 99.0;
                let mut sample_count = 0;
                let sample = |time: f64, curves: &[usize]| {
                    sample_count += 1;
                    let peak_times = curves.iter().map(|&curve| get_peak_octave(curve).exp2());
                    Ok(peak_times.map(|peak_time| evaluate_peak(time / peak_time)).collect())
                };
                let octaves = -3..=3 + spread as i32;
                let maxima = maximize_sampled_curves(100, octaves, true, &job, sample).unwrap();
                for (curve, actual) in maxima.iter().enumerate() {
                    assert!((actual.value - 1.0).abs() < TOLERANCE / 2.0, "{actual:?}");
                    assert!((actual.log2_time - get_peak_octave(curve)).abs() < 1e-6, "{actual:?}");
                }
                assert!(
                    sample_count <= max_sample_count,
                    "{sample_count} samples, spread {spread}"
                );
            }
        }
    }
}
