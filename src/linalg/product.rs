//! Cache-blocked matrix products, after Goto and van de Geijn (2008).
//!
//! The left factor is packed once into panels of rows. The right factor is read without a copy.

use std::ops::Range;

use nalgebra::DMatrix;
use pulp::Simd;

use super::view::{MatrixView, MatrixViewMut, as_view, as_view_mut};
use super::{allocate_scratch, allocate_zeros};
use crate::simd::{AlignedBuffer, Lanes, MAX_WIDTH, transpose_rows, vectorized};
use crate::small_matrix::{ACCUMULATOR_COUNT, compute_linear_combinations};
use crate::{Job, Result};

/// This many terms of `ACCUMULATOR_COUNT` columns of the right factor fit in the L1 cache.
const BLOCK_DEPTH: usize = 256;
/// `BLOCK_DEPTH` terms of this many panels of the left factor fit in the L2 cache, which is larger
/// on processors with wider vectors.
const PANELS_PER_BLOCK: usize = 10;
/// Up to this many columns, packing a transposed factor takes longer than multiplying it.
const MAX_UNPACKED_COLUMNS: usize = 48;

/// How a product is written to its output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum WriteMode {
    Replace,
    Add,
    /// Adds to the entries (i, j) with i ≥ j + this offset, and possibly to others.
    AddLower(usize),
}

/// Computes AB.
pub(crate) fn multiply_matrices(
    left: &DMatrix<f64>,
    right: &DMatrix<f64>,
    job: &Job,
) -> Result<DMatrix<f64>> {
    let left = as_view(left);
    let right = as_view(right);
    let packed =
        PackedMatrix::from_columns(left.row_count, left.column_count, |k| left.column(k), job);
    let mut product = allocate_scratch(left.row_count, right.column_count);
    job.try_map(as_view_mut(&mut product).split_into_tasks(), |(first_column, output)| {
        let columns = first_column..first_column + output.column_count;
        let right_block = right.submatrix(0..right.row_count, columns);
        packed.multiply_into(right_block, output, WriteMode::Replace, job);
        Ok(())
    })?;
    Ok(product)
}

/// Computes ABᵀ.
pub(crate) fn multiply_by_transpose(
    left: &DMatrix<f64>,
    right: &DMatrix<f64>,
    job: &Job,
) -> Result<DMatrix<f64>> {
    multiply_matrices(left, &as_view(right).to_transposed(), job)
}

/// Computes AᵀB for matrices with long columns.
///
/// `mode` is [`WriteMode::Add`] for the full result, or [`WriteMode::AddLower`] if only the lower
/// triangle is needed.
pub(crate) fn compute_inner_products(
    left: MatrixView,
    right: MatrixView,
    mode: WriteMode,
    job: &Job,
) -> Result<DMatrix<f64>> {
    let mut product = allocate_zeros(left.column_count, right.column_count);
    if left.column_count <= MAX_UNPACKED_COLUMNS {
        vectorized!(job, |simd| write_dot_products(simd, left, right, mode, &mut product));
        return Ok(product);
    }
    let mut packed = PackedMatrix::allocate_panels(left.column_count, BLOCK_DEPTH);
    for first_term in (0..left.row_count).step_by(BLOCK_DEPTH) {
        let terms = first_term..left.row_count.min(first_term + BLOCK_DEPTH);
        packed.repack_transposed(left.submatrix(terms.clone(), 0..left.column_count), job);
        job.try_map(as_view_mut(&mut product).split_into_tasks(), |(first_column, output)| {
            let task_mode = match mode {
                WriteMode::AddLower(_) => WriteMode::AddLower(first_column),
                _ => mode,
            };
            let columns = first_column..first_column + output.column_count;
            packed.multiply_into(right.submatrix(terms.clone(), columns), output, task_mode, job);
            Ok(())
        })?;
    }
    Ok(product)
}

/// Writes AᵀB to `output` without packing, in tiles of 2 × 3 dot products that share their loads.
#[inline(always)]
fn write_dot_products<S: Simd>(
    simd: S,
    left: MatrixView,
    right: MatrixView,
    mode: WriteMode,
    output: &mut DMatrix<f64>,
) {
    let zero = Lanes::splat(simd, 0.0);
    for j in (0..right.column_count).step_by(3) {
        // A tile at the border repeats the last column.
        let right_indices = [j, j + 1, j + 2].map(|j| j.min(right.column_count - 1));
        let first_row = if matches!(mode, WriteMode::AddLower(_)) { j } else { 0 };
        for i in (first_row..left.column_count).step_by(2) {
            let left_indices = [i, i + 1].map(|i| i.min(left.column_count - 1));
            let left_columns = left_indices.map(|i| left.column(i));
            let right_columns = right_indices.map(|j| right.column(j));
            let mut tile = [[zero; 2]; 3];
            for k in (0..left.row_count).step_by(Lanes::<S>::WIDTH) {
                let first_left = Lanes::load(simd, &left_columns[0][k..]);
                let second_left = Lanes::load(simd, &left_columns[1][k..]);
                for (sums, right_column) in tile.iter_mut().zip(right_columns) {
                    let right_entries = Lanes::load(simd, &right_column[k..]);
                    sums[0] = first_left.mul_add(right_entries, sums[0]);
                    sums[1] = second_left.mul_add(right_entries, sums[1]);
                }
            }
            for (sums, j) in tile.iter().zip(right_indices) {
                output[(left_indices[0], j)] = sums[0].reduce_sum();
                output[(left_indices[1], j)] = sums[1].reduce_sum();
            }
        }
    }
}

/// A left factor, stored in contiguous panels with one row for each SIMD lane.
///
/// For a panel of h rows, entry (i, k) is at index ((i / h) · `depth` + k) · h + i % h.
pub(super) struct PackedMatrix {
    entries: AlignedBuffer,
    row_count: usize,
    /// The number of columns, which is the number of terms in each entry of a product.
    depth: usize,
}

impl PackedMatrix {
    fn allocate_panels(row_count: usize, depth: usize) -> Self {
        let entries = AlignedBuffer::scratch(row_count.next_multiple_of(MAX_WIDTH) * depth);
        Self { entries, row_count, depth }
    }

    /// Packs the matrix whose column k < `depth` is `get_column(k)`.
    pub fn from_columns<'a>(
        row_count: usize,
        depth: usize,
        get_column: impl Fn(usize) -> &'a [f64],
        job: &Job,
    ) -> Self {
        let mut packed = Self::allocate_panels(row_count, depth);
        vectorized!(job, |simd| pack_columns(simd, depth, get_column, &mut packed.entries));
        packed
    }

    /// Reuses the buffer for the transpose of `matrix`, which must have `self.row_count` columns
    /// and no more rows than the allocated depth.
    fn repack_transposed(&mut self, matrix: MatrixView, job: &Job) {
        self.depth = matrix.row_count;
        vectorized!(job, |simd| pack_transposed(simd, matrix, &mut self.entries));
    }

    /// Writes this matrix times `right` to `output`, on the current thread.
    pub fn multiply_into(
        &self,
        right: MatrixView,
        output: MatrixViewMut,
        mode: WriteMode,
        job: &Job,
    ) {
        self.multiply_terms_into(0..self.depth, right, output, mode, job);
    }

    /// Writes the columns `terms` of this matrix times the same rows of `right` to `output`.
    pub fn multiply_terms_into(
        &self,
        terms: Range<usize>,
        right: MatrixView,
        mut output: MatrixViewMut,
        mode: WriteMode,
        job: &Job,
    ) {
        assert_eq!(self.depth, right.row_count);
        assert_eq!(self.row_count, output.row_count);
        assert_eq!(right.column_count, output.column_count);
        vectorized!(job, |simd| self.multiply_blocks(simd, terms, right, &mut output, mode));
    }

    /// Loops over the cache blocks of this matrix.
    #[inline(always)]
    fn multiply_blocks<S: Simd>(
        &self,
        simd: S,
        all_terms: Range<usize>,
        right: MatrixView,
        output: &mut MatrixViewMut,
        mode: WriteMode,
    ) {
        // An empty range still takes one pass, so that `Replace` writes zeros.
        let pass_count = all_terms.len().div_ceil(BLOCK_DEPTH).max(1);
        let terms_per_pass = all_terms.len().div_ceil(pass_count);
        let block_height = PANELS_PER_BLOCK * Lanes::<S>::WIDTH;
        for pass in 0..pass_count {
            let first_term = all_terms.start + pass * terms_per_pass;
            let terms = first_term..all_terms.end.min(first_term + terms_per_pass);
            let pass_mode = match mode {
                WriteMode::Replace if pass > 0 => WriteMode::Add,
                _ => mode,
            };
            for first_row in (0..self.row_count).step_by(block_height) {
                let rows = first_row..self.row_count.min(first_row + block_height);
                self.multiply_block(simd, rows, terms.clone(), right, output, pass_mode);
            }
        }
    }

    /// Multiplies the block on these `rows` and `terms`, in tiles that stay in registers.
    #[inline(always)]
    fn multiply_block<S: Simd>(
        &self,
        simd: S,
        rows: Range<usize>,
        terms: Range<usize>,
        right: MatrixView,
        output: &mut MatrixViewMut,
        mode: WriteMode,
    ) {
        let width = Lanes::<S>::WIDTH;
        let (panel_columns, _) = S::as_simd_f64s(&self.entries).0.as_chunks();
        let term_count = terms.len();
        for first_column in (0..right.column_count).step_by(ACCUMULATOR_COUNT) {
            let mut right_columns = [&[][..]; ACCUMULATOR_COUNT];
            if term_count > 0 {
                for j in 0..ACCUMULATOR_COUNT {
                    // A tile at the border repeats the last column.
                    let column = (first_column + j).min(right.column_count - 1);
                    right_columns[j] = &right.column(column)[terms.start..];
                }
            }
            let first_needed_row = match mode {
                WriteMode::AddLower(offset) => first_column + offset,
                _ => 0,
            };
            let mut row = rows.start.max(first_needed_row - first_needed_row % width);
            while row < rows.end {
                let panel = &panel_columns[row / width * self.depth + terms.start..][..term_count];
                let sums = compute_linear_combinations(
                    simd,
                    right_columns,
                    term_count,
                    #[inline(always)]
                    |k| Lanes::from_registers(simd, panel[k]),
                );
                store_tile(simd, sums, output, [row, first_column], mode);
                row += width;
            }
        }
    }
}

/// Writes `sums` to the tile of `output` that starts at `row` and `first_column`. The parts of the
/// tile that lie outside `output` are dropped.
#[inline(always)]
fn store_tile<S: Simd>(
    simd: S,
    sums: [Lanes<S>; ACCUMULATOR_COUNT],
    output: &mut MatrixViewMut,
    [row, first_column]: [usize; 2],
    mode: WriteMode,
) {
    let height = Lanes::<S>::WIDTH.min(output.row_count - row);
    let width = ACCUMULATOR_COUNT.min(output.column_count - first_column);
    let mut tile = output.submatrix_mut(row..row + height, first_column..first_column + width);
    // Constant bounds reduce a complete tile, the common case, to plain loads and stores.
    if height == Lanes::<S>::WIDTH && width == ACCUMULATOR_COUNT {
        for j in 0..ACCUMULATOR_COUNT {
            store_column(simd, sums[j], &mut tile.column_mut(j)[..Lanes::<S>::WIDTH], mode);
        }
    } else {
        for j in 0..width {
            store_column(simd, sums[j], tile.column_mut(j), mode);
        }
    }
}

#[inline(always)]
fn store_column<S: Simd>(simd: S, mut sum: Lanes<S>, target: &mut [f64], mode: WriteMode) {
    if mode != WriteMode::Replace {
        sum += Lanes::load(simd, target);
    }
    sum.store(target);
}

/// Copies `depth` columns into `panels`, in the layout of [`PackedMatrix`].
#[inline(always)]
fn pack_columns<'a, S: Simd>(
    simd: S,
    depth: usize,
    get_column: impl Fn(usize) -> &'a [f64],
    panels: &mut [f64],
) {
    let width = Lanes::<S>::WIDTH;
    for k in 0..depth {
        let column = get_column(k);
        for i in (0..column.len()).step_by(width) {
            Lanes::load(simd, &column[i..]).store(&mut panels[i * depth + k * width..][..width]);
        }
    }
}

/// Copies the transpose of `matrix` into `panels`, in the layout of [`PackedMatrix`].
#[inline(always)]
fn pack_transposed<S: Simd>(simd: S, matrix: MatrixView, panels: &mut [f64]) {
    let mut transposed = vec![Lanes::splat(simd, 0.0); matrix.row_count];
    for i in (0..matrix.column_count).step_by(Lanes::<S>::WIDTH) {
        // Lanes past the last column repeat it. Their sums are never stored.
        let sources =
            std::array::from_fn(|lane| matrix.column((i + lane).min(matrix.column_count - 1)));
        transpose_rows(simd, &sources, &mut transposed);
        let panel_columns = panels[i * matrix.row_count..].chunks_exact_mut(Lanes::<S>::WIDTH);
        for (panel_column, lanes) in panel_columns.zip(&transposed) {
            lanes.store(panel_column);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SimdLevel;

    /// Returns a matrix of small integers, whose products are exact.
    fn make_integer_matrix(row_count: usize, column_count: usize) -> DMatrix<f64> {
        DMatrix::from_fn(row_count, column_count, |i, j| {
            ((i * i + 3 * j + i * j) % 17) as f64 - 8.0
        })
    }

    #[test]
    fn matrix_products_match_nalgebra() {
        let shapes = [(1, 1, 1), (5, 0, 3), (17, 9, 7), (170, 300, 131)];
        for job in SimdLevel::list_available().map(Job::with_simd_level) {
            for (row_count, depth, column_count) in shapes {
                let left = make_integer_matrix(row_count, depth);
                let right = make_integer_matrix(depth, column_count);
                let expected = &left * &right;
                assert_eq!(multiply_matrices(&left, &right, &job).unwrap(), expected);
                let transposed = right.transpose();
                assert_eq!(multiply_by_transpose(&left, &transposed, &job).unwrap(), expected);
                let view = as_view(&right);
                let gram = compute_inner_products(view, view, WriteMode::AddLower(0), &job);
                assert_eq!(gram.unwrap().lower_triangle(), right.tr_mul(&right).lower_triangle());
            }
        }
    }
}
