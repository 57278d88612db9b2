//! Borrowed submatrices of column-major matrices.

use std::ops::Range;

use nalgebra::DMatrix;

use super::allocate_scratch;
use crate::simd::VALUES_PER_CACHE_LINE;
use crate::small_matrix::ACCUMULATOR_COUNT;

/// The approximate upper limit on the columns of one parallel task.
const MAX_COLUMNS_PER_TASK: usize = 128;

/// A column-major matrix whose entry (i, j) is `entries[j * stride + i]`.
#[derive(Clone, Copy)]
pub(crate) struct StridedMatrix<Entries> {
    entries: Entries,
    pub row_count: usize,
    pub column_count: usize,
    stride: usize,
}

pub(crate) type MatrixView<'a> = StridedMatrix<&'a [f64]>;
pub(crate) type MatrixViewMut<'a> = StridedMatrix<&'a mut [f64]>;

pub(crate) fn as_view(matrix: &DMatrix<f64>) -> MatrixView<'_> {
    StridedMatrix::new(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

pub(crate) fn as_view_mut(matrix: &mut DMatrix<f64>) -> MatrixViewMut<'_> {
    let (row_count, column_count) = matrix.shape();
    StridedMatrix::new(matrix.as_mut_slice(), row_count, column_count)
}

impl<Entries> StridedMatrix<Entries> {
    /// Wraps contiguous, column-major `entries`.
    pub fn new(entries: Entries, row_count: usize, column_count: usize) -> Self {
        Self { entries, row_count, column_count, stride: row_count }
    }
}

impl<'a> MatrixView<'a> {
    #[inline(always)]
    pub fn column(self, j: usize) -> &'a [f64] {
        &self.entries[j * self.stride..][..self.row_count]
    }

    pub fn submatrix(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        // An empty submatrix may start past the last entry.
        let start = self.entries.len().min(columns.start * self.stride + rows.start);
        Self {
            entries: &self.entries[start..],
            row_count: rows.len(),
            column_count: columns.len(),
            stride: self.stride,
        }
    }

    /// Copies the transpose into a new matrix.
    pub fn to_transposed(self) -> DMatrix<f64> {
        let mut transposed = allocate_scratch(self.column_count, self.row_count);
        // Reading several columns at a time writes complete cache lines.
        for first_column in (0..self.column_count).step_by(VALUES_PER_CACHE_LINE) {
            let sources: [_; VALUES_PER_CACHE_LINE] =
                std::array::from_fn(|j| self.column((first_column + j).min(self.column_count - 1)));
            let targets = transposed.as_mut_slice().chunks_exact_mut(self.column_count);
            for (i, target) in targets.enumerate() {
                for (entry, source) in target[first_column..].iter_mut().zip(&sources) {
                    *entry = source[i];
                }
            }
        }
        transposed
    }
}

impl MatrixViewMut<'_> {
    pub fn as_view(&self) -> MatrixView<'_> {
        StridedMatrix {
            entries: self.entries,
            row_count: self.row_count,
            column_count: self.column_count,
            stride: self.stride,
        }
    }

    #[inline(always)]
    pub fn column_mut(&mut self, j: usize) -> &mut [f64] {
        &mut self.entries[j * self.stride..][..self.row_count]
    }

    /// Borrows the columns `i` and `j`, which must differ.
    pub fn column_pair_mut(&mut self, i: usize, j: usize) -> [&mut [f64]; 2] {
        let ranges = [i, j].map(|k| k * self.stride..k * self.stride + self.row_count);
        self.entries.get_disjoint_mut(ranges).expect("the column indices differ")
    }

    #[inline(always)]
    pub fn submatrix_mut(
        &mut self,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> MatrixViewMut<'_> {
        let start = self.entries.len().min(columns.start * self.stride + rows.start);
        StridedMatrix {
            entries: &mut self.entries[start..],
            row_count: rows.len(),
            column_count: columns.len(),
            stride: self.stride,
        }
    }

    /// Splits the view into the columns before `column` and the remaining ones.
    pub fn split_at_column(self, column: usize) -> (Self, Self) {
        let Self { entries, row_count, column_count, stride } = self;
        let (left, right) = entries.split_at_mut(entries.len().min(column * stride));
        (
            Self { entries: left, row_count, column_count: column, stride },
            Self { entries: right, row_count, column_count: column_count - column, stride },
        )
    }

    /// Splits the columns into blocks for parallel tasks, each with the index of its first column.
    ///
    /// The split depends on the shape alone, and not on the number of threads.
    pub fn split_into_tasks(self) -> Vec<(usize, Self)> {
        let column_count = self.column_count;
        // A power of two divides evenly among the common numbers of threads.
        let task_count = column_count.div_ceil(MAX_COLUMNS_PER_TASK).next_power_of_two();
        let width = column_count.div_ceil(task_count).max(1).next_multiple_of(ACCUMULATOR_COUNT);
        let mut tasks = Vec::with_capacity(task_count);
        let mut remainder = self;
        for first_column in (0..column_count).step_by(width) {
            let (block, rest) = remainder.split_at_column(width.min(column_count - first_column));
            tasks.push((first_column, block));
            remainder = rest;
        }
        tasks
    }
}
