//! The distance at a fixed time by which even the slowest mode has decayed.
//!
//! There ξ is far below the absolute error of its [`rational`](super::rational) approximation.
//! Outside the null space, exp(−tL) = exp(−tσ) exp(−t(L − σ)), and a change of L is the same
//! rank-one change of L − σ. With σ = λmin − 1/t, the slowest mode of L − σ is at tλ = 1, where the
//! approximation is accurate. The distance is therefore computed from the shifted eigenvalues, and
//! multiplied by exp(−tσ).
//!
//! That needs the changed L − σ to stay positive definite, which means that its ρ is below 1. The
//! few changes that lower the slowest eigenvalue further are left unsolved.

use pulp::Simd;

use super::bands::BandPartition;
use super::rational::{FIXED_TIME, FIXED_TIME_PAIRS};
use super::resolvent::{ResolventSums, ResolventTable, Rho};
use super::solver::{FIXED_TIME_BANDS, FIXED_TIME_RTOL, MIN_SCALED_XI};
use super::spectral_weights::{ResistanceEmbedding, WeightCalculator};
use super::task::{LaneGroups, LaneIndices, Task};
use crate::pair::GraphWithSpectrum;
use crate::simd::{Lanes, Mask, vectorized};
use crate::{Graph, Job, Result};

/// Below this tλ of the slowest mode, the approximation is as accurate without a shift.
const MIN_DECAY_EXPONENT: f64 = 2.0;
/// Up to this ρ, the subtraction 1 − ρ loses at most one digit.
const MAX_RHO: f64 = 0.9;
/// Down to this ρ, the cube of 1 − ρ is far from overflow.
const MIN_RHO: f64 = -1e50;

pub(super) struct LateTimeSolver<'a> {
    graph: &'a Graph,
    // These three describe L − σ.
    embedding: ResistanceEmbedding,
    partition: BandPartition,
    table: ResolventTable<FIXED_TIME_PAIRS>,
    /// exp(−tσ).
    decay: f64,
}

impl<'a> LateTimeSolver<'a> {
    /// Prepares for the distance at a finite `time`. Returns `None` if that needs no shift.
    pub fn new(intact: GraphWithSpectrum<'a>, time: f64, job: &Job) -> Result<Option<Self>> {
        let eigenvalues = intact.spectrum.nonzero_eigenvalues();
        let Some(&slowest) = eigenvalues.first() else { return Ok(None) };
        if time * slowest < MIN_DECAY_EXPONENT {
            return Ok(None);
        }
        let shifted: Vec<f64> =
            eigenvalues.iter().map(|eigenvalue| (eigenvalue - slowest) + time.recip()).collect();
        let partition = BandPartition::new(&shifted, FIXED_TIME_BANDS);
        Ok(Some(Self {
            graph: intact.graph,
            embedding: ResistanceEmbedding::with_eigenvalues(intact, &shifted, job)?,
            table: ResolventTable::new(&FIXED_TIME, &partition.points, time),
            partition,
            decay: (1.0 - time * slowest).exp(),
        }))
    }

    /// Writes the effect of each change that the shift solves accurately, and marks it as solved.
    pub fn solve_task(&self, task: &mut Task, job: &Job) -> Result<()> {
        vectorized!(job, |simd| self.solve_groups(simd, task, job))
    }

    #[inline(always)]
    fn solve_groups<S: Simd>(&self, simd: S, task: &mut Task, job: &Job) -> Result<()> {
        let one = Lanes::splat(simd, 1.0);
        let mut calculator = WeightCalculator::new(simd, &self.embedding, &self.partition);
        let weights = &mut vec![one; self.partition.points.len()][..];
        let mut sums = ResolventSums::new(simd);
        for indices in LaneGroups::new(task, self.graph.node_count(), Lanes::<S>::WIDTH).iter() {
            job.check_cancelled()?;
            let weight_sum = calculator.compute_for_group(simd, task.pairs, indices, weights);
            let inverse_sum = one / weight_sum;
            for weight in weights.iter_mut() {
                *weight = *weight * inverse_sum;
            }
            let resistance = weight_sum * self.embedding.weight_scale;
            let removed_weight = task.load_removed_weights(simd, indices);
            let value = removed_weight * resistance;
            let rho = Rho { value, complement: one - value };
            let (scaled_xi, error_bound) =
                self.table.evaluate_fixed_time(simd, weights, rho, &mut sums);

            // The ordinary solver overwrites the lanes that stay unsolved.
            let scaled_distance = scaled_xi.sqrt() * self.decay;
            indices.store(scaled_distance * value.abs(), task.distances);
            indices.store(scaled_distance * resistance, task.distances_per_weight);
            let is_solved = (scaled_xi * FIXED_TIME_RTOL).greater_than(error_bound.abs())
                & scaled_xi.greater_than(Lanes::splat(simd, MIN_SCALED_XI))
                & value.less_than(Lanes::splat(simd, MAX_RHO))
                & value.greater_than(Lanes::splat(simd, MIN_RHO));
            self.mark_solved(simd, is_solved, indices, task);
        }
        Ok(())
    }

    /// Sets the new weight to the old one in the `is_solved` lanes.
    #[inline(always)]
    fn mark_solved<S: Simd>(
        &self,
        simd: S,
        is_solved: Mask<S>,
        indices: LaneIndices,
        task: &mut Task,
    ) {
        let flags = is_solved.select(Lanes::splat(simd, 1.0), Lanes::splat(simd, 0.0));
        for (index, &flag) in indices.iter::<S>().zip(flags.as_slice()) {
            let pair = task.pairs[index];
            // The weights omit the null vectors, which differ across an edge between components.
            let is_supported =
                self.graph.are_connected(pair[0], pair[1]) && !self.embedding.has_weak_node(pair);
            if flag == 1.0 && is_supported {
                task.new_weights[index] = task.old_weights[index];
            }
        }
    }
}
