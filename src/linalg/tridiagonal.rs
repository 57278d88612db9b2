//! Eigenpairs of a symmetric tridiagonal matrix, by Cuppen's divide and conquer (1981).
//!
//! Removing one off-diagonal entry leaves two independent halves plus a rank-one term. In the
//! eigenvectors of the halves, the matrix is diag(d) + ρzzᵀ, which is a [`RankOneUpdate`]. Small
//! blocks are solved by implicit QR iteration.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::RangeInclusive;

use super::view::{MatrixViewMut, as_view_mut};
use super::{Eigenpairs, RankOneUpdate, allocate_zeros, rotate_columns};
use crate::parallel::join;
use crate::simd::vectorized;
use crate::{Error, Job, Result};

/// Up to this size, QR iteration is faster than a merge.
const MAX_LEAF_SIZE: usize = 16;
/// LAPACK's limit of 30 steps for each eigenvalue.
const MAX_QR_STEPS: usize = 30 * MAX_LEAF_SIZE;
/// A smaller change, relative to the largest entry, is within the matrix's rounding error.
const RELATIVE_DEFLATION_TOLERANCE: f64 = 4.0 * f64::EPSILON;
/// QR iteration deflates at this fraction of that tolerance: half a machine epsilon.
const QR_TOLERANCE_FRACTION: f64 = 0.125;
/// The squares in a smaller norm may have underflowed, so its rotation is skipped.
const MIN_ROTATION_NORM: f64 = 1e-150;
/// A merge of n rows costs n³, so the final merge is this fraction of the cost of all merges.
const FINAL_MERGE_TIME_FRACTION: f64 = 0.75;

/// Computes the eigenpairs of the matrix with this `diagonal` and `off_diagonal`.
pub(super) fn solve_tridiagonal(
    mut diagonal: Vec<f64>,
    off_diagonal: &[f64],
    job: &Job,
) -> Result<Eigenpairs> {
    let size = diagonal.len();
    let mut vectors = allocate_zeros(size, size);
    let max_magnitude =
        diagonal.iter().chain(off_diagonal).fold(0.0, |max, entry| entry.abs().max(max));
    let deflation_tolerance = RELATIVE_DEFLATION_TOLERANCE * max_magnitude;
    let solver = DivideAndConquer { deflation_tolerance, total_size: size, job };
    solver.solve_block(&mut diagonal, off_diagonal, as_view_mut(&mut vectors))?;
    Ok(Eigenpairs { values: diagonal, vectors })
}

struct DivideAndConquer<'a> {
    deflation_tolerance: f64,
    total_size: usize,
    job: &'a Job,
}

impl DivideAndConquer<'_> {
    /// Replaces `diagonal` by the block's eigenvalues, and fills the zero matrix `vectors`.
    fn solve_block(
        &self,
        diagonal: &mut [f64],
        off_diagonal: &[f64],
        mut vectors: MatrixViewMut,
    ) -> Result<()> {
        let size = diagonal.len();
        if size <= MAX_LEAF_SIZE {
            return vectorized!(self.job, |_simd| self.solve_leaf(diagonal, off_diagonal, vectors));
        }
        // Subtract |β| uuᵀ, where β is the coupling and u is (1, sign β) on the rows that it joins.
        let half = size / 2;
        let coupling = off_diagonal[half - 1];
        diagonal[half - 1] -= coupling.abs();
        diagonal[half] -= coupling.abs();

        let (top_diagonal, bottom_diagonal) = diagonal.split_at_mut(half);
        let (mut left, mut right) = vectors.submatrix_mut(0..size, 0..size).split_at_column(half);
        let top_vectors = left.submatrix_mut(0..half, 0..half);
        let bottom_vectors = right.submatrix_mut(half..size, 0..size - half);
        let (top_result, bottom_result) = join(
            || self.solve_block(top_diagonal, &off_diagonal[..half - 1], top_vectors),
            || self.solve_block(bottom_diagonal, &off_diagonal[half..], bottom_vectors),
        );
        top_result?;
        bottom_result?;

        // z is u/√2 in the eigenvectors of the halves, so ρ is 2|β|.
        let compute_z_entry = |j: usize| {
            let vector = vectors.as_view().column(j);
            (vector[half - 1] + coupling.signum() * vector[half]) * FRAC_1_SQRT_2
        };
        let update = RankOneUpdate {
            z: (0..size).map(compute_z_entry).collect(),
            rho: 2.0 * coupling.abs(),
            deflation_tolerance: self.deflation_tolerance,
        };
        let relative_cost = (size as f64 / self.total_size as f64).powi(3);
        let merge_job = self.job.with_budget_fraction(FINAL_MERGE_TIME_FRACTION * relative_cost);
        update.update_eigenpairs(diagonal, vectors, Some(half), &merge_job)
    }

    /// Solves a block of at most `MAX_LEAF_SIZE` rows by QR iteration.
    #[inline(always)]
    fn solve_leaf(
        &self,
        diagonal: &mut [f64],
        off_diagonal: &[f64],
        mut vectors: MatrixViewMut,
    ) -> Result<()> {
        let size = diagonal.len();
        // Columns of a constant length let the rotations compile to a few SIMD instructions.
        let mut columns = [[0.0; MAX_LEAF_SIZE]; MAX_LEAF_SIZE];
        for j in 0..size {
            columns[j][j] = 1.0;
        }
        let mut couplings = [0.0; MAX_LEAF_SIZE];
        couplings[..size - 1].copy_from_slice(off_diagonal);
        let tolerance = QR_TOLERANCE_FRACTION * self.deflation_tolerance;
        for _ in 0..MAX_QR_STEPS {
            let Some(block) = find_unreduced_block(&couplings, tolerance) else {
                for j in 0..size {
                    vectors.column_mut(j).copy_from_slice(&columns[j][..size]);
                }
                return Ok(());
            };
            apply_qr_step(diagonal, &mut couplings, &mut columns, block);
        }
        Err(Error::Internal("The QR iteration"))
    }
}

/// Returns the indices of the last run of `couplings` whose magnitudes exceed `tolerance`.
#[inline(always)]
fn find_unreduced_block(couplings: &[f64], tolerance: f64) -> Option<RangeInclusive<usize>> {
    let is_significant = |coupling: &f64| coupling.abs() > tolerance;
    let last = couplings.iter().rposition(is_significant)?;
    let previous_split = couplings[..last].iter().rposition(|coupling| !is_significant(coupling));
    Some(previous_split.map_or(0, |index| index + 1)..=last)
}

/// Applies one implicit QR step with Wilkinson's shift to the rows that the couplings in `block`
/// join, and accumulates its rotations in `columns`.
#[inline(always)]
fn apply_qr_step(
    diagonal: &mut [f64],
    couplings: &mut [f64; MAX_LEAF_SIZE],
    columns: &mut [[f64; MAX_LEAF_SIZE]; MAX_LEAF_SIZE],
    block: RangeInclusive<usize>,
) {
    let (first, last) = block.into_inner();
    let half_gap = 0.5 * (diagonal[last] - diagonal[last + 1]);
    let coupling_squared = couplings[last].powi(2);
    let radius = (half_gap * half_gap + coupling_squared).sqrt();
    let shift = diagonal[last + 1] - coupling_squared / (half_gap + radius.copysign(half_gap));

    // Each Givens rotation zeroes the bulge that the previous one created.
    let mut pivot = diagonal[first] - shift;
    let mut bulge = couplings[first];
    for k in first..=last {
        let norm = (pivot * pivot + bulge * bulge).sqrt();
        let (cos, sin) =
            if norm > MIN_ROTATION_NORM { (pivot / norm, -bulge / norm) } else { (1.0, 0.0) };
        if k > first {
            couplings[k - 1] = norm;
        }
        let correction = sin * (diagonal[k] - diagonal[k + 1]) + 2.0 * cos * couplings[k];
        diagonal[k] -= sin * correction;
        diagonal[k + 1] += sin * correction;
        couplings[k] = cos * correction - couplings[k];
        pivot = couplings[k];
        bulge = -sin * couplings[k + 1];
        couplings[k + 1] *= cos;
        let (left, right) = columns.split_at_mut(k + 1);
        rotate_columns([&mut left[k], &mut right[0]], cos, sin);
    }
}
