//! Dense linear algebra on nalgebra's matrices.
//!
//! The symmetric eigensolver is implemented here with SIMD and threads, because nalgebra's and
//! faer's spend most of their time in scalar, serial code (see `benches/core.rs`). It has three
//! stages:
//!
//! 1. [`householder`] reduces the matrix to tridiagonal form.
//! 2. [`tridiagonal`] solves that by divide and conquer. Each merge is a rank-one [`update`], whose
//!    eigenvalues are the roots of the [`secular`] equation, and whose eigenvectors are
//!    applied as a [`rotation`].
//! 3. [`back_transform`] turns the eigenvectors into those of the original matrix.
//!
//! [`jacobi`] is a slower solver for matrices whose eigenvalues span many orders of magnitude.

mod back_transform;
mod householder;
mod jacobi;
mod product;
mod rotation;
mod secular;
mod tiled_triangle;
mod tridiagonal;
mod update;
mod view;

use nalgebra::DMatrix;
use pulp::Simd;

pub(crate) use jacobi::compute_eigenpairs_from_factor;
pub(crate) use product::{
    WriteMode, compute_inner_products, multiply_by_transpose, multiply_matrices,
};
pub(crate) use update::RankOneUpdate;
pub(crate) use view::{MatrixView, as_view, as_view_mut};

use householder::TridiagonalReduction;

use crate::buffer_pool::{acquire_scratch, acquire_zeroed};
use crate::simd::Lanes;
use crate::{Job, Result};

// The approximate fraction of an eigensolve's time that each stage takes, for progress reports.
const REDUCTION_TIME_FRACTION: f64 = 0.45;
const TRIDIAGONAL_TIME_FRACTION: f64 = 0.2;
const BACK_TRANSFORM_TIME_FRACTION: f64 = 0.35;

/// Eigenvalues, in no particular order, and their unit eigenvectors as columns.
#[derive(Debug, Clone)]
pub struct Eigenpairs {
    pub values: Vec<f64>,
    pub vectors: DMatrix<f64>,
}

/// Computes the eigenpairs of a symmetric `matrix` whose largest entries are of order one.
pub fn compute_eigenpairs(matrix: DMatrix<f64>, job: &Job) -> Result<Eigenpairs> {
    if matrix.nrows() <= 1 {
        return Ok(Eigenpairs { values: matrix.as_slice().to_vec(), vectors: matrix.map(|_| 1.0) });
    }
    let write_column = |j, first_row, column: &mut [f64]| {
        column.copy_from_slice(&as_view(&matrix).column(j)[first_row..]);
    };
    compute_eigenpairs_from_columns(matrix.nrows(), &write_column, job)
}

/// Computes the eigenpairs of a symmetric matrix of `size` ≥ 2 rows that the caller does not store.
///
/// `write_column(j, first_row, column)` must write column j from `first_row` ≤ j to the last row.
/// The largest entries must be of order one.
pub(crate) fn compute_eigenpairs_from_columns(
    size: usize,
    write_column: &dyn Fn(usize, usize, &mut [f64]),
    job: &Job,
) -> Result<Eigenpairs> {
    let reduction_job = job.with_budget_fraction(REDUCTION_TIME_FRACTION);
    let TridiagonalReduction { diagonal, off_diagonal, reflections } =
        TridiagonalReduction::new(size, write_column, &reduction_job)?;
    let tridiagonal_job = job.with_budget_fraction(TRIDIAGONAL_TIME_FRACTION);
    let mut eigenpairs = tridiagonal::solve_tridiagonal(diagonal, &off_diagonal, &tridiagonal_job)?;
    let back_transform_job = job.with_budget_fraction(BACK_TRANSFORM_TIME_FRACTION);
    reflections.back_transform(eigenpairs.vectors.as_mut_slice(), &back_transform_job)?;
    Ok(eigenpairs)
}

/// Returns a zero matrix, in memory from the buffer pool if possible.
pub(crate) fn allocate_zeros(row_count: usize, column_count: usize) -> DMatrix<f64> {
    DMatrix::from_vec(row_count, column_count, acquire_zeroed(row_count * column_count))
}

/// Returns a matrix of arbitrary values, which the caller must overwrite.
fn allocate_scratch(row_count: usize, column_count: usize) -> DMatrix<f64> {
    DMatrix::from_vec(row_count, column_count, acquire_scratch(row_count * column_count))
}

/// Computes the Euclidean norm, scaled so that the squares neither overflow nor underflow.
pub(crate) fn compute_norm(values: &[f64]) -> f64 {
    let max_magnitude = values.iter().fold(f64::MIN_POSITIVE, |max, value| value.abs().max(max));
    let scale = floor_power_of_two(max_magnitude);
    let inverse_scale = scale.recip();
    let sum_of_squares: f64 = values.iter().map(|value| (value * inverse_scale).powi(2)).sum();
    scale * sum_of_squares.sqrt()
}

/// Rounds `value` down to a power of two. Scaling by the result causes no rounding error.
pub(crate) fn floor_power_of_two(value: f64) -> f64 {
    value.log2().floor().exp2()
}

/// Returns the indices that sort `values` in ascending order. The sort is stable.
pub(crate) fn argsort(values: &[f64]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&i, &j| values[i].total_cmp(&values[j]));
    order
}

#[inline(always)]
pub(crate) fn dot_product<S: Simd>(simd: S, left: &[f64], right: &[f64]) -> f64 {
    let mut sums = Lanes::splat(simd, 0.0);
    for i in (0..left.len()).step_by(Lanes::<S>::WIDTH) {
        sums = Lanes::load(simd, &left[i..]).mul_add(Lanes::load(simd, &right[i..]), sums);
    }
    sums.reduce_sum()
}

/// Applies a Givens rotation to a pair of columns: (x, y) becomes (cx − sy, sx + cy).
#[inline(always)]
fn rotate_columns([first, second]: [&mut [f64]; 2], cos: f64, sin: f64) {
    for (x, y) in first.iter_mut().zip(second) {
        let rotated_x = cos * *x - sin * *y;
        let rotated_y = sin * *x + cos * *y;
        *x = rotated_x;
        *y = rotated_y;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimdLevel;

    fn make_tridiagonal(
        size: usize,
        diagonal: impl Fn(usize) -> f64,
        off_diagonal: impl Fn(usize) -> f64,
    ) -> DMatrix<f64> {
        DMatrix::from_fn(size, size, |i, j| match i.abs_diff(j) {
            0 => diagonal(i),
            1 => off_diagonal(i.max(j)),
            _ => 0.0,
        })
    }

    /// Returns matrices that exercise deflation and the secular equation.
    fn make_test_matrices(size: usize) -> [DMatrix<f64>; 8] {
        let noise = |i: usize, j: usize| ((i * j + i + j) as f64).powf(1.3).sin();
        let random = DMatrix::from_fn(size, size, noise);
        let rank_one = DMatrix::from_element(size, size, 1.0);
        let identity = DMatrix::identity(size, size);
        let graded = DMatrix::from_fn(size, size, |i, j| noise(i, j) * 0.1f64.powi((i + j) as i32));
        let clustered = &identity + 1e-14 * &random;
        let second_difference = make_tridiagonal(size, |_| 2.0, |_| -1.0);
        let glued_wilkinson = make_tridiagonal(
            size,
            |i| (i % 21).abs_diff(10) as f64 / 10.0,
            |i| if i % 21 == 0 { 1e-11 } else { 0.1 },
        );
        let underflowing = make_tridiagonal(
            size,
            |i| f64::from(i == 0),
            |i| if i % 3 == 0 { 0.0 } else { 1e-160 },
        );
        [
            random,
            rank_one,
            identity,
            graded,
            clustered,
            second_difference,
            glued_wilkinson,
            underflowing,
        ]
    }

    fn assert_eigenpairs_reconstruct(matrix: &DMatrix<f64>, job: &Job) {
        let size = matrix.nrows();
        let Eigenpairs { values, vectors } = compute_eigenpairs(matrix.clone(), job).unwrap();
        let tolerance = 1e-15 * (size as f64 + 10.0);
        let actual = &vectors * DMatrix::from_diagonal(&values.into()) * vectors.transpose();
        assert!((actual - matrix).norm() <= tolerance * matrix.norm(), "residual, size {size}");
        let gram_error = vectors.transpose() * &vectors - DMatrix::identity(size, size);
        assert!(gram_error.amax() <= tolerance, "orthogonality, size {size}");
    }

    #[test]
    fn compute_eigenpairs_reconstructs_matrices_of_every_size() {
        for job in SimdLevel::list_available().map(Job::with_simd_level) {
            for matrix in (1..70).chain([129, 130, 257]).flat_map(make_test_matrices) {
                assert_eigenpairs_reconstruct(&matrix, &job);
            }
        }
    }

    #[test]
    fn compute_eigenpairs_reconstructs_matrices_that_span_several_tasks() {
        for matrix in make_test_matrices(643) {
            assert_eigenpairs_reconstruct(&matrix, &Job::default());
        }
    }
}
