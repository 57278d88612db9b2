//! Eigenpairs of diag(d) + ρzzᵀ, for distinct ascending d, non-zero zᵢ with ‖z‖ ≤ 1, and ρ > 0.
//!
//! The eigenvalues are the roots of the secular function 1/ρ + Σ zᵢ²/(dᵢ − x). One root lies above
//! each pole dᵢ. Each lane finds one root by Li's "middle way" iteration (1994), safeguarded by
//! bisection.

use std::ops::Range;

use nalgebra::DMatrix;
use pulp::Simd;

use super::allocate_scratch;
use crate::simd::{Lanes, vectorized};
use crate::{Error, Job, Result};

const ROOTS_PER_TASK: usize = 64;
/// This leaves enough iterations for bisection to reach a root that is very close to its pole.
const MAX_ITERATIONS: usize = 300;
/// A bracket of this width, relative to the root's offset, holds only a few floating-point numbers.
const MIN_RELATIVE_BRACKET_WIDTH: f64 = 4.0 * f64::EPSILON;
/// A bound on the function's rounding error, relative to the sum of its terms' absolute values.
const RELATIVE_ROUNDING_ERROR: f64 = 8.0 * f64::EPSILON;
/// The last bracket's width, in units of ρ. Its root is within ρ of the last pole, and so in the
/// lower half of the bracket, where that pole is chosen as the origin.
const LAST_BRACKET_WIDTH: f64 = 4.0;

/// The roots of a secular equation, and the data from which the eigenvectors follow.
pub(super) struct SecularSolution {
    pub poles: Vec<f64>,
    pub z: Vec<f64>,
    /// Each root is its nearer pole, the origin, plus an offset. In this form its distances to the
    /// poles can be computed without cancellation.
    pub origins: Vec<f64>,
    pub offsets: Vec<f64>,
}

impl SecularSolution {
    pub fn new(poles: Vec<f64>, z: &[f64], rho: f64, job: &Job) -> Result<Self> {
        let mut origins = vec![0.0; poles.len()];
        let mut offsets = vec![0.0; poles.len()];
        let function = SecularFunction { poles: &poles, z, rho };
        let tasks = origins.chunks_mut(ROOTS_PER_TASK).zip(offsets.chunks_mut(ROOTS_PER_TASK));
        job.try_map(tasks.enumerate(), |(task_index, (origins, offsets))| {
            let first_root = task_index * ROOTS_PER_TASK;
            vectorized!(job, |simd| function.find_roots(simd, first_root, origins, offsets))
        })?;
        let mut solution = Self { poles, z: Vec::new(), origins, offsets };
        let mut corrected_z = z.to_vec();
        job.try_map(corrected_z.chunks_mut(ROOTS_PER_TASK).enumerate(), |(task_index, z)| {
            vectorized!(job, |simd| solution.correct_z(simd, task_index * ROOTS_PER_TASK, z));
            Ok(())
        })?;
        solution.z = corrected_z;
        Ok(solution)
    }

    /// Yields the eigenvalues in ascending order.
    pub fn iter_eigenvalues(&self) -> impl Iterator<Item = f64> {
        self.origins.iter().zip(&self.offsets).map(|(origin, offset)| origin + offset)
    }

    /// Permutes the rows of the eigenvectors: the new row i is the old row `order[i]`.
    pub fn permute_rows(&mut self, order: &[usize]) {
        self.poles = order.iter().map(|&i| self.poles[i]).collect();
        self.z = order.iter().map(|&i| self.z[i]).collect();
    }

    /// Computes the unit eigenvectors of these `roots` as columns, and their normalization factors.
    pub fn compute_eigenvectors(&self, roots: Range<usize>, job: &Job) -> (DMatrix<f64>, Vec<f64>) {
        let mut vectors = allocate_scratch(self.poles.len(), roots.len());
        let mut scales = Vec::with_capacity(roots.len());
        for (root, vector) in roots.zip(vectors.as_mut_slice().chunks_exact_mut(self.poles.len())) {
            scales.push(vectorized!(job, |simd| self.write_eigenvector(simd, root, vector)));
        }
        (vectors, scales)
    }

    /// Replaces the entries `z`, which start at `first_index`, by those for which the computed
    /// roots λ are exact. This keeps the eigenvectors orthogonal (Gu and Eisenstat, 1994).
    ///
    /// Up to a common factor, zᵢ² = Πⱼ (λⱼ − dᵢ) / Πⱼ≠ᵢ (dⱼ − dᵢ), which is Löwner's formula.
    #[inline(always)]
    fn correct_z<S: Simd>(&self, simd: S, first_index: usize, z: &mut [f64]) {
        let zero = Lanes::splat(simd, 0.0);
        let one = Lanes::splat(simd, 1.0);
        for (batch_index, batch) in z.chunks_mut(Lanes::<S>::WIDTH).enumerate() {
            let batch_start = first_index + batch_index * Lanes::<S>::WIDTH;
            let pole = Lanes::load(simd, &self.poles[batch_start..]);
            let mut z_squared = one;
            for j in 0..self.poles.len() {
                let origin = zero.splat_like(self.origins[j]);
                let root_gap = (origin - pole) + zero.splat_like(self.offsets[j]);
                let pole_gap = zero.splat_like(self.poles[j]) - pole;
                let denominator = pole_gap.equal_to(zero).select(one, pole_gap);
                z_squared = z_squared * (root_gap / denominator);
            }
            let magnitude = z_squared.abs().sqrt();
            let is_negative = Lanes::load(simd, batch).less_than(zero);
            is_negative.select(-magnitude, magnitude).store(batch);
        }
    }

    /// Writes the entries zᵢ/(dᵢ − λ) for the eigenvalue λ with index `root`, times the factor
    /// that normalizes them. Returns that factor.
    #[inline(always)]
    fn write_eigenvector<S: Simd>(&self, simd: S, root: usize, vector: &mut [f64]) -> f64 {
        let zero = Lanes::splat(simd, 0.0);
        let origin = zero.splat_like(self.origins[root]);
        let offset = zero.splat_like(self.offsets[root]);
        let mut sum_of_squares = zero;
        for i in (0..vector.len()).step_by(Lanes::<S>::WIDTH) {
            let z = Lanes::load(simd, &self.z[i..]);
            let gap = (Lanes::load(simd, &self.poles[i..]) - origin) - offset;
            // In the padding lanes z is zero, and the gap may be too.
            let entries = z.equal_to(zero).select(zero, z / gap);
            sum_of_squares = entries.mul_add(entries, sum_of_squares);
            entries.store(&mut vector[i..]);
        }
        let scale = sum_of_squares.reduce_sum().sqrt().recip();
        for entry in vector {
            *entry *= scale;
        }
        scale
    }
}

struct SecularFunction<'a> {
    poles: &'a [f64],
    z: &'a [f64],
    rho: f64,
}

/// The secular function at one point in each lane.
struct Evaluation<S: Simd> {
    value: Lanes<S>,
    rounding_error: Lanes<S>,
    /// The derivative of the terms whose poles lie below the point.
    slope_below: Lanes<S>,
    /// The derivative of the terms whose poles lie above the point.
    slope_above: Lanes<S>,
}

impl SecularFunction<'_> {
    /// Writes the `origins` and `offsets` of consecutive roots, from `first_root` on.
    #[inline(always)]
    fn find_roots<S: Simd>(
        &self,
        simd: S,
        first_root: usize,
        origins: &mut [f64],
        offsets: &mut [f64],
    ) -> Result<()> {
        for start in (0..origins.len()).step_by(Lanes::<S>::WIDTH) {
            let (origin, offset) = self.find_root_batch(simd, first_root + start)?;
            origin.store(&mut origins[start..]);
            offset.store(&mut offsets[start..]);
        }
        Ok(())
    }

    /// Returns the origin and the offset of root `first_root` + k in lane k.
    #[inline(always)]
    fn find_root_batch<S: Simd>(&self, simd: S, first_root: usize) -> Result<(Lanes<S>, Lanes<S>)> {
        let zero = Lanes::splat(simd, 0.0);
        let (left_pole, right_pole) = self.load_brackets(simd, first_root);
        // The function increases between two poles, so its sign at the midpoint shows which pole is
        // nearer to the root.
        let half_width = (right_pole - left_pole) * 0.5;
        let mut evaluation = self.evaluate_at(simd, first_root, left_pole, half_width);
        let is_left_nearer = evaluation.value.greater_than(zero);
        let origin = is_left_nearer.select(left_pole, right_pole);

        // From here on, all positions are relative to the origin.
        let left_pole = left_pole - origin;
        let right_pole = right_pole - origin;
        let mut offset = is_left_nearer.select(half_width, -half_width);
        let mut low = left_pole;
        let mut high = right_pole;
        for _ in 0..MAX_ITERATIONS {
            let can_shrink = (high - low).greater_than(offset.abs() * MIN_RELATIVE_BRACKET_WIDTH);
            let is_nonzero = evaluation.value.abs().greater_than(evaluation.rounding_error);
            let is_active = is_nonzero & can_shrink;
            if !is_active.any() {
                return Ok((origin, offset));
            }
            let is_above_root = evaluation.value.greater_than(zero);
            low = is_above_root.select(low, offset);
            high = is_above_root.select(offset, high);
            let estimate = evaluation.solve_two_pole_model(left_pole, right_pole, offset);
            let is_in_bracket = estimate.greater_than(low) & estimate.less_than(high);
            let next_offset = is_in_bracket.select(estimate, (low + high) * 0.5);
            offset = is_active.select(next_offset, offset);
            evaluation = self.evaluate_at(simd, first_root, origin, offset);
        }
        Err(Error::Internal("The secular equation"))
    }

    /// Returns the interval around root `first_root` + k in lane k. Extra lanes repeat the last.
    #[inline(always)]
    fn load_brackets<S: Simd>(&self, simd: S, first_root: usize) -> (Lanes<S>, Lanes<S>) {
        let last_root = self.poles.len() - 1;
        let upper_limit = self.poles[last_root] + LAST_BRACKET_WIDTH * self.rho;
        let mut left = Lanes::splat(simd, 0.0);
        let mut right = Lanes::splat(simd, 0.0);
        for lane in 0..Lanes::<S>::WIDTH {
            let root = (first_root + lane).min(last_root);
            left.as_mut_slice()[lane] = self.poles[root];
            right.as_mut_slice()[lane] = self.poles.get(root + 1).copied().unwrap_or(upper_limit);
        }
        (left, right)
    }

    /// Evaluates the function at `origin + offset`, which in lane k lies in the bracket of root
    /// `first_root` + k.
    #[inline(always)]
    fn evaluate_at<S: Simd>(
        &self,
        simd: S,
        first_root: usize,
        origin: Lanes<S>,
        offset: Lanes<S>,
    ) -> Evaluation<S> {
        let zero = Lanes::splat(simd, 0.0);
        let pole_count = self.poles.len();
        // Only these poles lie below the point in some lanes and above it in others.
        let mixed = pole_count.min(first_root + 1)..pole_count.min(first_root + Lanes::<S>::WIDTH);
        let (mut sum_below, mut slope_below) = self.sum_terms(0..mixed.start, origin, offset);
        let (mut sum_above, mut slope_above) =
            self.sum_terms(mixed.end..pole_count, origin, offset);
        for (&pole, &z) in self.poles[mixed.clone()].iter().zip(&self.z[mixed]) {
            let z = zero.splat_like(z);
            let gap = (zero.splat_like(pole) - origin) - offset;
            let ratio = z / gap;
            let ratio_below = gap.less_than(zero).select(ratio, zero);
            let ratio_above = ratio - ratio_below;
            sum_below = ratio_below.mul_add(z, sum_below);
            slope_below = ratio_below.mul_add(ratio_below, slope_below);
            sum_above = ratio_above.mul_add(z, sum_above);
            slope_above = ratio_above.mul_add(ratio_above, slope_above);
        }
        let inverse_rho = zero.splat_like(self.rho.recip());
        Evaluation {
            value: inverse_rho + sum_below + sum_above,
            rounding_error: (inverse_rho + sum_above - sum_below) * RELATIVE_ROUNDING_ERROR,
            slope_below,
            slope_above,
        }
    }

    /// Returns Σ zᵢ²/(dᵢ − x) over these `indices`, and its derivative, at x = `origin + offset`.
    #[inline(always)]
    fn sum_terms<S: Simd>(
        &self,
        indices: Range<usize>,
        origin: Lanes<S>,
        offset: Lanes<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        let zero = origin.splat_like(0.0);
        let one = origin.splat_like(1.0);
        let (pole_pairs, unpaired_pole) = self.poles[indices.clone()].as_chunks::<2>();
        let (z_pairs, unpaired_z) = self.z[indices].as_chunks::<2>();
        let mut sum = zero;
        let mut slope = zero;
        if let (&[pole], &[z]) = (unpaired_pole, unpaired_z) {
            let ratio = zero.splat_like(z) / ((zero.splat_like(pole) - origin) - offset);
            sum = ratio * z;
            slope = ratio * ratio;
        }
        // Division is slow, so two terms share one.
        for (poles, z) in pole_pairs.iter().zip(z_pairs) {
            let first_z = zero.splat_like(z[0]);
            let second_z = zero.splat_like(z[1]);
            let first_gap = (zero.splat_like(poles[0]) - origin) - offset;
            let second_gap = (zero.splat_like(poles[1]) - origin) - offset;
            let reciprocal = one / (first_gap * second_gap);
            let first_ratio = first_z * second_gap * reciprocal;
            let second_ratio = second_z * first_gap * reciprocal;
            sum = first_ratio.mul_add(first_z, second_ratio.mul_add(second_z, sum));
            slope = first_ratio.mul_add(first_ratio, second_ratio.mul_add(second_ratio, slope));
        }
        (sum, slope)
    }
}

impl<S: Simd> Evaluation<S> {
    /// Returns the root of a + r/(`left_pole` − x) + s/(`right_pole` − x), where a, r and s match
    /// this evaluation's value and slopes at `point`. One of the two poles must be zero.
    #[inline(always)]
    fn solve_two_pole_model(
        &self,
        left_pole: Lanes<S>,
        right_pole: Lanes<S>,
        point: Lanes<S>,
    ) -> Lanes<S> {
        let left_gap = left_pole - point;
        let right_gap = right_pole - point;
        let left_term = self.slope_below * left_gap;
        let right_term = self.slope_above * right_gap;
        let left_residue = left_term * left_gap;
        let right_residue = right_term * right_gap;
        // Solve ax² − bx + c = 0 by the form of the quadratic formula that does not cancel.
        let a = self.value - left_term - right_term;
        let b = a.mul_add(left_pole + right_pole, left_residue + right_residue);
        let c = left_residue.mul_add(right_pole, right_residue * left_pole);
        let sqrt_discriminant = (b * b - a * c * 4.0).abs().sqrt();
        let is_b_positive = b.greater_than(b.splat_like(0.0));
        let numerator = is_b_positive.select(c * 2.0, b - sqrt_discriminant);
        let denominator = is_b_positive.select(b + sqrt_discriminant, a * 2.0);
        numerator / denominator
    }
}
