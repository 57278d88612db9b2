//! Frobenius distances between many symmetric matrices, from one Gram matrix.
//!
//! ‖a − b‖² = ‖a‖² + ‖b‖² − 2⟨a, b⟩ costs a small fraction of the explicit differences, but it
//! cancels when a and b are close. Callers check for that with [`CANCELLATION_RTOL`].

use std::f64::consts::FRAC_1_SQRT_2;

use nalgebra::DMatrix;

use crate::linalg::{MatrixView, WriteMode, compute_inner_products, dot_product};
use crate::simd::{AlignedBuffer, vectorized};
use crate::spectrum::STRIP_WIDTH;
use crate::{Job, Result};

/// A squared distance below this fraction of the squared norms has lost too many digits.
pub(super) const CANCELLATION_RTOL: f64 = 1e-6;
/// This many rows of a lower-triangular diagonal block fit in the zeros of its other rows.
const FOLDED_ROW_COUNT: usize = STRIP_WIDTH / 2 - 1;
/// A product with fewer columns than this has too few tasks for the threads, so the packed
/// matrices are split into chunks too, up to `MAX_CHUNK_COUNT`.
const TARGET_COLUMN_COUNT: usize = 1024;
const MAX_CHUNK_COUNT: usize = 8;

/// One row of a strip of columns.
pub(super) type StripRow = [f64; STRIP_WIDTH];

/// Computes the distance within each of a fixed list of matrix pairs. It reuses its buffer.
pub(super) struct GramDistances {
    /// The packed matrices, one after another.
    packed: AlignedBuffer,
    /// The caller's index of each packed matrix, in ascending order.
    members: Vec<usize>,
    /// The pairs, as indices into `members`.
    pairs: Vec<[usize; 2]>,
    /// An index that exceeds every pair's first entry and no pair's second, if there is one. Only
    /// an off-diagonal block of the Gram matrix is then needed.
    split: Option<usize>,
}

impl GramDistances {
    /// Each of the `pairs` must have its lower index first.
    pub fn new(node_count: usize, pairs: impl Iterator<Item = [usize; 2]> + Clone) -> Self {
        let members = list_members(pairs.clone());
        let mut index_by_member = vec![0; members.last().map_or(0, |last| last + 1)];
        for (index, &member) in members.iter().enumerate() {
            index_by_member[member] = index;
        }
        let pairs: Vec<_> = pairs.map(|pair| pair.map(|member| index_by_member[member])).collect();
        let min_second = pairs.iter().map(|&[_, second]| second).min();
        let split = min_second.filter(|&split| pairs.iter().all(|&[first, _]| first < split));
        let packed = AlignedBuffer::zeros(compute_packed_length(node_count) * members.len());
        Self { packed, members, pairs, split }
    }

    /// Returns `map_result(‖a − b‖², ‖a‖² + ‖b‖²)` for each pair.
    ///
    /// `write_matrix(index, buffer)` must call [`pack_symmetric_matrix`] on the buffer.
    pub fn compute_distances<T>(
        &mut self,
        write_matrix: impl Fn(usize, &mut [StripRow]) + Sync,
        map_result: impl Fn(f64, f64) -> T,
        job: &Job,
    ) -> Result<Vec<T>> {
        let packed_length = self.packed.len() / self.members.len();
        let buffers = self.packed.chunks_exact_mut(packed_length).zip(&self.members);
        let squared_norms = job.try_map(buffers, |(buffer, &member)| {
            write_matrix(member, buffer.as_chunks_mut().0);
            Ok(vectorized!(job, |simd| dot_product(simd, buffer, buffer)))
        })?;
        let gram = self.compute_gram_matrix(packed_length, job)?;
        let first_row = self.split.unwrap_or(0);
        let results = self.pairs.iter().map(|&[a, b]| {
            // Packing halves every inner product.
            let norm_sum = 2.0 * (squared_norms[a] + squared_norms[b]);
            let squared_distance = (norm_sum - 4.0 * gram[(b - first_row, a)]).max(0.0);
            map_result(squared_distance, norm_sum)
        });
        Ok(results.collect())
    }

    /// Returns the block of the Gram matrix below `split`, or else its lower triangle.
    fn compute_gram_matrix(&self, packed_length: usize, job: &Job) -> Result<DMatrix<f64>> {
        let count = self.members.len();
        let chunk_count = (TARGET_COLUMN_COUNT / count).clamp(1, MAX_CHUNK_COUNT);
        let chunk_length = packed_length.div_ceil(chunk_count).next_multiple_of(STRIP_WIDTH);
        let packed = MatrixView::new(&self.packed, packed_length, count);
        let partial_sums = job.try_map((0..packed_length).step_by(chunk_length), |start| {
            let end = packed_length.min(start + chunk_length);
            let (left, right, mode) = match self.split {
                Some(split) => (split..count, 0..split, WriteMode::Add),
                None => (0..count, 0..count, WriteMode::AddLower(0)),
            };
            let left = packed.submatrix(start..end, left);
            let right = packed.submatrix(start..end, right);
            compute_inner_products(left, right, mode, job)
        })?;
        Ok(partial_sums.into_iter().reduce(|sum, part| sum + part).unwrap_or_default())
    }
}

/// Returns the distinct indices in `pairs`, in ascending order.
pub(super) fn list_members(pairs: impl Iterator<Item = [usize; 2]> + Clone) -> Vec<usize> {
    let index_limit = pairs.clone().flatten().max().map_or(0, |last| last + 1);
    let mut is_member = vec![false; index_limit];
    for [first, second] in pairs {
        is_member[first] = true;
        is_member[second] = true;
    }
    (0..index_limit).filter(|&index| is_member[index]).collect()
}

fn compute_packed_length(node_count: usize) -> usize {
    let strip_starts = (0..node_count).step_by(STRIP_WIDTH);
    let row_count: usize = strip_starts.map(|start| node_count - start).sum();
    let folded_strip_count = (node_count / STRIP_WIDTH).saturating_sub(1);
    STRIP_WIDTH * (row_count - FOLDED_ROW_COUNT * folded_strip_count)
}

/// Packs the lower triangle of a symmetric matrix so that its squared norm is half the matrix's.
///
/// `write_strip(start, rows)` writes the `STRIP_WIDTH` columns from `start`, from row `start` down.
pub(super) fn pack_symmetric_matrix(
    node_count: usize,
    mut write_strip: impl FnMut(usize, &mut [StripRow]),
    packed: &mut [StripRow],
) {
    let mut end = packed.len();
    for first_column in (0..node_count).step_by(STRIP_WIDTH).rev() {
        let start = end - (node_count - first_column);
        let strip = &mut packed[start..end];
        write_strip(first_column, strip);
        // The diagonal block keeps its lower triangle, and half of each squared diagonal entry.
        for (i, row) in strip.iter_mut().take(STRIP_WIDTH).enumerate() {
            row[i] *= FRAC_1_SQRT_2;
            row[i + 1..].fill(0.0);
        }
        end = start;
        if strip.len() >= STRIP_WIDTH && first_column > 0 {
            // The block's first rows move into the zeros of its last rows, and the preceding strip
            // overwrites them.
            for i in 0..FOLDED_ROW_COUNT {
                let row = strip[i];
                strip[STRIP_WIDTH - 2 - i][STRIP_WIDTH - 1 - i..].copy_from_slice(&row[..=i]);
            }
            end += FOLDED_ROW_COUNT;
        }
    }
}
