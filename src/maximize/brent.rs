//! The maximum of one curve that can be evaluated at any time, by Brent's method.
//!
//! See Brent (1973), Algorithms for Minimization without Derivatives, chapter 5. The method finds
//! one local maximum, so the candidate brackets are first sampled on a grid that separates peaks.

use std::ops::{Range, RangeInclusive};

use super::Maximum;
use super::scan::Scan;
use crate::{Error, Job, Result};

const CELLS_PER_BRACKET: isize = 4;
/// A grid maximum with a smaller relative second difference cannot rise by enough to matter.
const MIN_SECOND_DIFFERENCE: f64 = 1e-11;
/// If a grid with a step of h octaves shows two peaks as one, its relative second difference is
/// below this constant times h⁴.
const MERGED_PEAKS_COEFFICIENT: f64 = 2.5;
/// Such a grid is refined by this many half steps on each side of its maximum.
const REFINED_GRID_RADIUS: i32 = 4;
/// In octaves. Within about a fifth of this from its peak, ξ is constant up to rounding error.
const TOLERANCE: f64 = 2e-7;
/// Golden-section steps alone would reach `TOLERANCE` in about a third of this number.
const MAX_ITERATIONS: usize = 100;
/// (3 − √5)/2.
const GOLDEN_SECTION: f64 = 0.381_966_011_250_105;

/// Finds the global maximum of `curve(time)`, which has all its peaks within the `octaves`.
pub(crate) fn maximize_curve(
    octaves: RangeInclusive<i32>,
    job: &Job,
    curve: impl Fn(f64) -> f64 + Sync,
) -> Result<Maximum> {
    let evaluate = |log2_time: f64| Maximum { value: curve(log2_time.exp2()), log2_time };
    let scan = Scan::new(1, octaves, job, &mut |time| Ok(vec![curve(time)]))?;
    let mut best = scan.best_samples[0];
    for brackets in scan.list_candidate_runs(usize::MAX) {
        let grid = sample_grid(&evaluate, &scan, brackets, job)?;
        best = best.max_by_value(refine_grid_peaks(&evaluate, &grid)?);
    }
    Ok(best)
}

/// Samples a uniform grid over the `brackets`, and reuses the samples of the `scan`.
fn sample_grid(
    evaluate: &(dyn Fn(f64) -> Maximum + Sync),
    scan: &Scan,
    brackets: Range<usize>,
    job: &Job,
) -> Result<Vec<Maximum>> {
    let cell_count = brackets.len() as isize * CELLS_PER_BRACKET;
    // One more point beyond each end reveals a peak that lies next to that end.
    job.try_map(-1..=cell_count + 1, |step| {
        let log2_time = scan.log2_time_at(brackets.start) + step as f64 / CELLS_PER_BRACKET as f64;
        if step % CELLS_PER_BRACKET != 0 {
            return Ok(evaluate(log2_time));
        }
        let scan_index = brackets.start + (step / CELLS_PER_BRACKET) as usize;
        Ok(Maximum { value: scan.samples[scan_index][0], log2_time })
    })
}

/// Refines each local maximum of a uniform `grid`, and returns the highest result.
fn refine_grid_peaks(evaluate: &dyn Fn(f64) -> Maximum, grid: &[Maximum]) -> Result<Maximum> {
    let step = grid[1].log2_time - grid[0].log2_time;
    let mut best = grid.iter().copied().fold(Maximum::default(), Maximum::max_by_value);
    for index in 1..grid.len() - 1 {
        let before = grid[index - 1];
        let center = grid[index];
        let after = grid[index + 1];
        let is_local_maximum = center.value > before.value && center.value >= after.value;
        let second_difference = 2.0 - (before.value + after.value) / center.value;
        if is_local_maximum && second_difference > MIN_SECOND_DIFFERENCE {
            let is_single_peak = second_difference > MERGED_PEAKS_COEFFICIENT * step.powi(4);
            let peak = if is_single_peak {
                BrentSearch::new(before, center, after).find_maximum(evaluate)?
            } else {
                let finer_grid: Vec<_> = (-REFINED_GRID_RADIUS..=REFINED_GRID_RADIUS)
                    .map(|k| evaluate(center.log2_time + f64::from(k) * step / 2.0))
                    .collect();
                refine_grid_peaks(evaluate, &finer_grid)?
            };
            best = best.max_by_value(peak);
        }
    }
    Ok(best)
}

/// The state of Brent's method. Positions and steps are in octaves.
struct BrentSearch {
    /// The interval that contains the maximum.
    low: f64,
    high: f64,
    /// The three highest points so far.
    best: Maximum,
    second_best: Maximum,
    third_best: Maximum,
    step: f64,
    previous_step: f64,
}

impl BrentSearch {
    /// Starts from three consecutive points, of which `center` is the highest.
    fn new(before: Maximum, center: Maximum, after: Maximum) -> Self {
        let (second_best, third_best) =
            if before.value > after.value { (before, after) } else { (after, before) };
        let width = after.log2_time - before.log2_time;
        Self {
            low: before.log2_time,
            high: after.log2_time,
            best: center,
            second_best,
            third_best,
            step: width,
            previous_step: width,
        }
    }

    fn find_maximum(mut self, evaluate: &dyn Fn(f64) -> Maximum) -> Result<Maximum> {
        for _ in 0..MAX_ITERATIONS {
            let position = self.best.log2_time;
            let is_low_farther = position - self.low > self.high - position;
            let far_end = if is_low_farther { self.low } else { self.high };
            let to_far_end = far_end - position;
            if to_far_end.abs() <= 2.0 * TOLERANCE {
                return Ok(self.best);
            }
            self.update_step(to_far_end);
            let step = self.step.abs().max(TOLERANCE).copysign(self.step);
            self.insert_point(evaluate(position + step));
        }
        Err(Error::Internal("Brent's method"))
    }

    /// Chooses a parabolic step while those converge fast, and otherwise a golden-section step.
    fn update_step(&mut self, to_far_end: f64) {
        let position = self.best.log2_time;
        let to_vertex = self.compute_parabolic_step();
        let vertex = position + to_vertex;
        let is_converging = self.previous_step.abs() > TOLERANCE
            && to_vertex.abs() < 0.5 * self.previous_step.abs();
        if is_converging && (self.low..self.high).contains(&vertex) {
            let distance_to_end = (vertex - self.low).min(self.high - position - to_vertex);
            let is_near_end = distance_to_end < 2.0 * TOLERANCE;
            self.previous_step = self.step;
            self.step = if is_near_end { TOLERANCE.copysign(to_far_end) } else { to_vertex };
        } else {
            self.previous_step = to_far_end;
            self.step = GOLDEN_SECTION * to_far_end;
        }
    }

    /// Returns the step from `best` to the vertex of the parabola through the three highest points.
    fn compute_parabolic_step(&self) -> f64 {
        let to_second = self.second_best.log2_time - self.best.log2_time;
        let to_third = self.third_best.log2_time - self.best.log2_time;
        let second_weight = to_second * (self.best.value - self.third_best.value);
        let third_weight = to_third * (self.best.value - self.second_best.value);
        0.5 * (to_second * second_weight - to_third * third_weight) / (second_weight - third_weight)
    }

    /// Narrows the interval by the `point` that the last step reached, and ranks that point.
    fn insert_point(&mut self, point: Maximum) {
        let is_after_best = self.step > 0.0;
        if point.value > self.best.value {
            if is_after_best {
                self.low = self.best.log2_time;
            } else {
                self.high = self.best.log2_time;
            }
            self.third_best = self.second_best;
            self.second_best = self.best;
            self.best = point;
            return;
        }
        if is_after_best {
            self.high = point.log2_time;
        } else {
            self.low = point.log2_time;
        }
        if point.value >= self.second_best.value {
            self.third_best = self.second_best;
            self.second_best = point;
        } else if point.value >= self.third_best.value {
            self.third_best = point;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use super::*;
    use crate::maximize::maximize_sampled_curves;

    /// Evaluates a curve with one peak, at x = 2.
    fn evaluate_peak(x: f64) -> f64 {
        x * x * (-x).exp()
    }

    /// Returns a sum of two peaks of about equal height, from merged to well separated.
    fn make_two_peak_curve(case: i32) -> impl Fn(f64) -> f64 + Sync {
        let draw_uniform = |prime: f64| (f64::from(case) * prime.sqrt()).fract();
        let rate = draw_uniform(3.0).exp2();
        let imbalance = (2.0 * draw_uniform(5.0) - 1.0).powi(3);
        let (separation, height) = if case % 4 < 2 {
            (1.0 + 1.5 * draw_uniform(2.0), 1.0 + 0.3 * imbalance)
        } else {
            // At a separation of 1.317 and a height of 1.627, one peak splits into two.
            let excess = 0.03 * draw_uniform(2.0).powi(2);
            let balanced_height = 1.627056 - (1.615 - 1.9 * excess) * excess;
            (1.316958 + excess, balanced_height + 0.01 * excess * imbalance)
        };
        move |time| {
            evaluate_peak(rate * time) + height * evaluate_peak(rate * time * (-separation).exp())
        }
    }

    #[test]
    fn maximize_curve_finds_single_peak_in_few_evaluations() {
        for rate in (0..200).map(|step| (f64::from(step) / 100.0).exp2()) {
            let call_count = AtomicUsize::new(0);
            let curve = |time: f64| {
                call_count.fetch_add(1, Relaxed);
                evaluate_peak(rate * time)
            };
            let actual = maximize_curve(-3..=3, &Job::default(), curve).unwrap();
            assert!((actual.value / evaluate_peak(2.0) - 1.0).abs() < 1e-12);
            assert!((actual.log2_time.exp2() * rate / 2.0 - 1.0).abs() < 1e-6);
            assert!(call_count.into_inner() <= 26, "rate = {rate}");
        }
    }

    #[test]
    fn maximize_curve_matches_maximize_sampled_curves() {
        let job = Job::default();
        for case in 0..6000 {
            let curve = make_two_peak_curve(case);
            let sample = |time, _: &[usize]| Ok(vec![curve(time)]);
            let is_adaptive = case % 2 == 0;
            let expected =
                maximize_sampled_curves(1, -2..=7, is_adaptive, &job, sample).unwrap()[0];
            let actual = maximize_curve(-2..=7, &job, &curve).unwrap();
            assert!((actual.value / expected.value - 1.0).abs() < 1e-8, "case {case}");
            let lower_bound = curve(expected.log2_time.exp2());
            assert!(actual.value > lower_bound * (1.0 - 1e-10), "case {case}");
        }
    }
}
