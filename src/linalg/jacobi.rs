//! Eigenpairs of GGᵀ from its factor G, by one-sided Jacobi rotations.
//!
//! Pairs of columns are rotated until all are orthogonal. They are then the eigenvectors, and their
//! squared norms are the eigenvalues. If G is a well-conditioned matrix with scaled columns, every
//! eigenvalue has a small relative error, however widely the scales differ (Demmel and Veselić,
//! 1992).

use nalgebra::DMatrix;
use pulp::Simd;

use super::{Eigenpairs, dot_product, rotate_columns};
use crate::simd::vectorized;
use crate::{Error, Job, Result};

/// Convergence is quadratic, so reaching this limit indicates a bug.
const MAX_SWEEPS: usize = 60;
/// Two groups of this many columns stay in cache while all their pairs are rotated.
const COLUMNS_PER_GROUP: usize = 16;
/// The rounding error of a rotation, in machine epsilons. No lower tolerance could be met.
const MIN_TOLERANCE_IN_EPSILONS: f64 = 4.0;

struct Column<'a> {
    entries: &'a mut [f64],
    squared_norm: f64,
}

/// Computes one eigenpair of GGᵀ for each column of the `factor` G, which has full column rank.
pub(crate) fn compute_eigenpairs_from_factor(
    mut factor: DMatrix<f64>,
    job: &Job,
) -> Result<Eigenpairs> {
    orthogonalize_columns(&mut factor, job)?;
    let values = factor.column_iter().map(|column| column.norm_squared()).collect();
    for mut column in factor.column_iter_mut() {
        column.normalize_mut();
    }
    Ok(Eigenpairs { values, vectors: factor })
}

fn orthogonalize_columns(matrix: &mut DMatrix<f64>, job: &Job) -> Result<()> {
    let row_count = matrix.nrows();
    // The rounding error of a dot product grows with the square root of its length.
    let tolerance = f64::EPSILON * (row_count as f64).sqrt().max(MIN_TOLERANCE_IN_EPSILONS);
    let mut columns: Vec<_> = matrix
        .as_mut_slice()
        .chunks_exact_mut(row_count)
        .map(|entries| Column { entries, squared_norm: 0.0 })
        .collect();
    for _ in 0..MAX_SWEEPS {
        for column in &mut columns {
            column.squared_norm =
                vectorized!(job, |simd| dot_product(simd, column.entries, column.entries));
        }
        // Visiting the columns by descending norm speeds up convergence.
        columns.sort_by(|left, right| right.squared_norm.total_cmp(&left.squared_norm));
        let has_rotated = run_sweep(&mut columns, tolerance, job)?;
        if !has_rotated {
            return Ok(());
        }
    }
    Err(Error::Internal("The Jacobi iteration"))
}

/// Visits every pair of columns once, and returns whether any pair was rotated.
fn run_sweep(columns: &mut [Column], tolerance: f64, job: &Job) -> Result<bool> {
    let group_count = columns.len().div_ceil(COLUMNS_PER_GROUP);
    let mut has_rotated = false;
    // Pairs of groups with the same sum of indices are disjoint, so they can run in parallel.
    for index_sum in 0..2 * group_count - 1 {
        let first_group = (index_sum + 1).saturating_sub(group_count);
        let mut groups =
            columns.chunks_mut(COLUMNS_PER_GROUP).take(index_sum + 1).skip(first_group);
        // This pairs the groups from both ends. A group in the middle is paired with `None`.
        let pairs = std::iter::from_fn(|| Some((groups.next()?, groups.next_back())));
        let results = job.try_map(pairs, |(first, second)| {
            Ok(vectorized!(job, |simd| rotate_groups(simd, first, second, tolerance)))
        })?;
        has_rotated |= results.contains(&true);
    }
    Ok(has_rotated)
}

/// Rotates each column of `first` against each of `second`, or against the later ones of `first`
/// if `second` is `None`. Returns whether any pair was rotated.
#[inline(always)]
fn rotate_groups<'a, S: Simd>(
    simd: S,
    first: &mut [Column<'a>],
    mut second: Option<&mut [Column<'a>]>,
    tolerance: f64,
) -> bool {
    let mut has_rotated = false;
    for i in 0..first.len() {
        let (earlier, later) = first.split_at_mut(i + 1);
        for other in second.as_deref_mut().unwrap_or(later) {
            has_rotated |= orthogonalize_pair(simd, &mut earlier[i], other, tolerance);
        }
    }
    has_rotated
}

/// Rotates two columns unless their cosine is within `tolerance` of 0, and returns whether it did.
#[inline(always)]
fn orthogonalize_pair<S: Simd>(
    simd: S,
    first: &mut Column,
    second: &mut Column,
    tolerance: f64,
) -> bool {
    let overlap = dot_product(simd, first.entries, second.entries);
    if overlap.abs() <= tolerance * first.squared_norm.sqrt() * second.squared_norm.sqrt() {
        return false;
    }
    // This is the smaller of the two angles that diagonalize the pair's Gram matrix.
    let half_gap = 0.5 * (first.squared_norm - second.squared_norm);
    let tan = overlap / (half_gap + half_gap.hypot(overlap).copysign(half_gap));
    let cos = (1.0 + tan * tan).sqrt().recip();
    let sin = cos * tan;
    rotate_columns([second.entries, first.entries], cos, sin);
    first.squared_norm += tan * overlap;
    second.squared_norm -= tan * overlap;
    true
}
