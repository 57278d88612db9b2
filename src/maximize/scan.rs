//! The coarse scan of curves at the times 2ᵏ, by branch and bound.

use std::ops::{Range, RangeInclusive};

use pulp::Simd;

use super::Maximum;
use super::bound::{BracketBound, MAX_OCTAVE_OVERSHOOT, compute_log_convex_bound};
use crate::simd::{Lanes, vectorized};
use crate::{Job, Result};

/// A smaller fraction of a curve's maximum may be mostly rounding error, so bounds use this instead.
const MIN_RELATIVE_VALUE: f64 = 1e-9;
/// ξ/t² never increases, so ξ grows by at most this factor in one octave.
const MAX_GROWTH_PER_OCTAVE: f64 = 4.0;

/// Samples of several curves, at those times 2ᵏ next to which one of them could have its maximum.
///
/// Bracket i lies between the times with the indices i and i + 1.
pub(super) struct Scan {
    first_octave: f64,
    /// For each time, the value of each curve. The vector is empty if the time was skipped.
    pub samples: Vec<Vec<f64>>,
    /// The highest sample of each curve.
    pub best_samples: Vec<Maximum>,
    /// For each bracket, the curves whose bound in it exceeds their highest sample.
    pub candidate_curves: Vec<Vec<usize>>,
}

impl Scan {
    /// Scans the `octaves`. `sample_curves(time)` returns the values of all `curve_count` curves.
    pub fn new(
        curve_count: usize,
        octaves: RangeInclusive<i32>,
        job: &Job,
        sample_curves: &mut dyn FnMut(f64) -> Result<Vec<f64>>,
    ) -> Result<Self> {
        let first_octave = f64::from(*octaves.start());
        let last_index = octaves.count() - 1;
        let mut scan = Self {
            first_octave,
            samples: vec![Vec::new(); last_index + 1],
            best_samples: vec![Maximum::default(); curve_count],
            candidate_curves: Vec::new(),
        };
        // The last time is left until the end, when the growth limit may rule it out.
        scan.add_sample(0, job, sample_curves)?;
        if last_index > 1 {
            scan.add_sample(last_index - 1, job, sample_curves)?;
        }
        let mut gaps = vec![(0, last_index - 1)];
        while let Some((before, after)) = gaps.pop() {
            if let Some(index) = scan.select_next_sample(before, after) {
                scan.add_sample(index, job, sample_curves)?;
                gaps.push((index, after));
                gaps.push((before, index));
            }
        }
        if MAX_GROWTH_PER_OCTAVE * scan.compute_max_relative_value(last_index - 1) > 1.0 {
            scan.add_sample(last_index, job, sample_curves)?;
        }
        scan.candidate_curves = vectorized!(job, |simd| scan.find_candidate_curves(simd));
        Ok(scan)
    }

    /// Returns log₂ of the time with this `index`.
    pub fn log2_time_at(&self, index: usize) -> f64 {
        self.first_octave + index as f64
    }

    /// Lists the runs of consecutive brackets with candidates, split to at most `max_length`.
    pub fn list_candidate_runs(&self, max_length: usize) -> Vec<Range<usize>> {
        let brackets: Vec<usize> = (0..self.candidate_curves.len())
            .filter(|&bracket| !self.candidate_curves[bracket].is_empty())
            .collect();
        brackets
            .chunk_by(|bracket, next| bracket + 1 == *next)
            .flat_map(|run| run.chunks(max_length))
            .map(|run| run[0]..run[0] + run.len())
            .collect()
    }

    fn add_sample(
        &mut self,
        index: usize,
        job: &Job,
        sample_curves: &mut dyn FnMut(f64) -> Result<Vec<f64>>,
    ) -> Result<()> {
        job.check_cancelled()?;
        let log2_time = self.log2_time_at(index);
        self.samples[index] = sample_curves(log2_time.exp2())?;
        for (best, &value) in self.best_samples.iter_mut().zip(&self.samples[index]) {
            *best = best.max_by_value(Maximum { value, log2_time });
        }
        Ok(())
    }

    /// Returns the largest ratio of a curve's sample at `index` to its highest sample.
    fn compute_max_relative_value(&self, index: usize) -> f64 {
        let mut max_ratio = MIN_RELATIVE_VALUE;
        for (value, best) in self.samples[index].iter().zip(&self.best_samples) {
            let ratio = if best.value > 0.0 { value / best.value } else { 1.0 };
            max_ratio = max_ratio.max(ratio);
        }
        max_ratio
    }

    /// Returns the index between the sampled `before` and `after` whose two brackets have the
    /// highest bound, or `None` if no bracket between them could hold a maximum.
    fn select_next_sample(&self, before: usize, after: usize) -> Option<usize> {
        let start = self.compute_max_relative_value(before);
        let end = self.compute_max_relative_value(after);
        let bound_endpoints = |index: usize| {
            let mut bound = compute_log_convex_bound(start, end, index - before, after - before);
            // A bracket next to a sampled time has that sample as its other endpoint.
            if index == before + 1 {
                bound = bound.max(start);
            }
            if index == after - 1 {
                bound = bound.max(end);
            }
            bound
        };
        let (index, bound) = (before + 1..after)
            .map(|index| (index, bound_endpoints(index)))
            .max_by(|(_, left), (_, right)| left.total_cmp(right))?;
        (MAX_OCTAVE_OVERSHOOT * bound > 1.0).then_some(index)
    }

    #[inline(always)]
    fn find_candidate_curves<S: Simd>(&self, simd: S) -> Vec<Vec<usize>> {
        let bound = BracketBound::new(1.0);
        let best_values: Vec<f64> = self.best_samples.iter().map(|best| best.value).collect();
        let mut candidates = vec![Vec::new(); self.samples.len() - 1];
        for (curves, endpoints) in candidates.iter_mut().zip(self.samples.windows(2)) {
            if endpoints[0].is_empty() || endpoints[1].is_empty() {
                continue;
            }
            for first_curve in (0..best_values.len()).step_by(Lanes::<S>::WIDTH) {
                let start = Lanes::load(simd, &endpoints[0][first_curve..]);
                let end = Lanes::load(simd, &endpoints[1][first_curve..]);
                let best = Lanes::load(simd, &best_values[first_curve..]);
                let margins = bound.compute_quadratic_bound(start, end) - best;
                for (curve, &margin) in (first_curve..best_values.len()).zip(margins.as_slice()) {
                    if margin > 0.0 {
                        curves.push(curve);
                    }
                }
            }
        }
        candidates
    }
}
