//! Multiplication by the eigenvectors of a rank-one update, for a range of consecutive roots.
//!
//! Those eigenvectors form the Cauchy matrix zᵢcⱼ/(dᵢ − λⱼ). For a pole dᵢ far from the roots, the
//! entry is a smooth function of λⱼ, and equals its Chebyshev interpolant up to rounding error. The
//! rows of all distant poles therefore have a low rank, as in the fast multipole method (Gu and
//! Eisenstat, 1995). At 1,000 rows that saves about two fifths of the multiplications.

use std::ops::Range;

use nalgebra::DMatrix;

use super::product::{PackedMatrix, WriteMode};
use super::secular::SecularSolution;
use super::view::{MatrixViewMut, as_view, as_view_mut};
use super::{allocate_scratch, allocate_zeros};
use crate::buffer_pool::{PooledMatrix, release_matrix};
use crate::{Job, chebyshev};

/// A pole is distant if it is this many half-widths from the center of the roots.
const MIN_RELATIVE_DISTANCE: f64 = 2.0;
/// At that distance, each point divides the interpolation error by 2 + √3. This many reach 1e-17.
const POINT_COUNT: usize = 30;
/// The factors are used if they leave at most this fraction of the multiplications. Building them
/// takes up a smaller saving.
const MAX_COST_FRACTION: f64 = 0.8;

/// Some eigenvectors of diag(d) + ρzzᵀ, as columns.
pub(super) struct Rotation {
    matrix: PooledMatrix,
    /// `None` if the factors would not save time.
    distant_rows: Option<DistantRows>,
}

/// The rows of the distant poles, as the product of two thin factors.
struct DistantRows {
    is_distant: Vec<bool>,
    /// zᵢ/(dᵢ − xₚ) for the interpolation points xₚ. The rows of the other poles are never read.
    pole_factor: PooledMatrix,
    /// cⱼ ℓₚ(λⱼ) for the Lagrange polynomials ℓₚ.
    root_factor: DMatrix<f64>,
}

impl Rotation {
    /// Computes the eigenvectors of a non-empty range of `roots`.
    pub fn new(solution: &SecularSolution, roots: Range<usize>, job: &Job) -> Self {
        let (matrix, scales) = solution.compute_eigenvectors(roots.clone(), job);
        Self { matrix: matrix.into(), distant_rows: DistantRows::new(solution, roots, &scales) }
    }

    /// Writes `left` times these `rows` of the rotation to `output`.
    pub fn multiply_rows(
        &self,
        left: &PackedMatrix,
        rows: Range<usize>,
        mut output: MatrixViewMut,
        job: &Job,
    ) {
        let MatrixViewMut { row_count, column_count, .. } = output;
        let right = as_view(&self.matrix).submatrix(rows.clone(), 0..column_count);
        let Some(DistantRows { is_distant, pole_factor, root_factor }) = &self.distant_rows else {
            return left.multiply_into(right, output, WriteMode::Replace, job);
        };
        let is_distant = &is_distant[rows.clone()];
        let pole_factor = as_view(pole_factor).submatrix(rows, 0..POINT_COUNT);
        let mut at_points = allocate_zeros(row_count, POINT_COUNT);
        for terms in list_runs(is_distant).filter(|terms| is_distant[terms.start]) {
            let target = as_view_mut(&mut at_points);
            left.multiply_terms_into(terms, pole_factor, target, WriteMode::Add, job);
        }
        let get_column = |point| as_view(&at_points).column(point);
        let packed = PackedMatrix::from_columns(row_count, POINT_COUNT, get_column, job);
        release_matrix(at_points);
        let target = output.submatrix_mut(0..row_count, 0..column_count);
        packed.multiply_into(as_view(root_factor), target, WriteMode::Replace, job);
        for terms in list_runs(is_distant).filter(|terms| !is_distant[terms.start]) {
            let target = output.submatrix_mut(0..row_count, 0..column_count);
            left.multiply_terms_into(terms, right, target, WriteMode::Add, job);
        }
    }
}

impl DistantRows {
    /// Factors the rows for these `roots`, whose normalization factors c are the `scales`.
    fn new(solution: &SecularSolution, roots: Range<usize>, scales: &[f64]) -> Option<Self> {
        let SecularSolution { poles, z, origins, offsets } = solution;
        // Positions relative to a nearby pole stay accurate however close the roots are.
        let origin = origins[roots.start];
        let locate_root = |root: usize| (origins[root] - origin) + offsets[root];
        let half_width = 0.5 * (locate_root(roots.end - 1) - locate_root(roots.start));
        let center = locate_root(roots.start) + half_width;
        let locate_pole = |pole: f64| (pole - origin) - center;
        let min_distance = MIN_RELATIVE_DISTANCE * half_width;
        let is_distant: Vec<bool> =
            poles.iter().map(|&pole| locate_pole(pole).abs() >= min_distance).collect();

        let distant_count = is_distant.iter().filter(|&&is_distant| is_distant).count();
        // The product with the root factor is needed for each of two row blocks of half the depth.
        let factored_cost = (poles.len() - distant_count) * roots.len()
            + POINT_COUNT * (distant_count + 2 * roots.len());
        if factored_cost as f64 > MAX_COST_FRACTION * (poles.len() * roots.len()) as f64 {
            return None;
        }

        let points: Vec<f64> =
            (0..POINT_COUNT).map(|index| chebyshev::compute_point(index, POINT_COUNT)).collect();
        let mut pole_factor = allocate_scratch(poles.len(), POINT_COUNT);
        let columns = pole_factor.as_mut_slice().chunks_exact_mut(poles.len());
        for (column, point) in columns.zip(&points) {
            for (entry, (&pole, z)) in column.iter_mut().zip(poles.iter().zip(z)) {
                *entry = z / (locate_pole(pole) - half_width * point);
            }
        }
        let evaluate_basis = chebyshev::build_lagrange_basis(&points);
        let mut root_factor = DMatrix::zeros(POINT_COUNT, roots.len());
        for (mut column, (root, &scale)) in root_factor.column_iter_mut().zip(roots.zip(scales)) {
            evaluate_basis((locate_root(root) - center) / half_width, column.as_mut_slice());
            column *= scale;
        }
        Some(Self { is_distant, pole_factor: pole_factor.into(), root_factor })
    }
}

/// Iterates over the index ranges of the runs of equal `flags`.
fn list_runs(flags: &[bool]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    flags.chunk_by(|flag, next| flag == next).map(move |run| {
        end += run.len();
        end - run.len()..end
    })
}
