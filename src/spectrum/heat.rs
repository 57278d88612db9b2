//! The heat kernel exp(−tL) = V exp(−tΛ) Vᵀ.
//!
//! The kernel is symmetric, so it is computed in *strips*: [`STRIP_WIDTH`] adjacent columns, from
//! the diagonal entry of the first one down to the last row.

use nalgebra::{DMatrix, DMatrixViewMut};
use pulp::Simd;

use super::{DECAY_CUTOFF, Spectrum, validate_time};
use crate::linalg::allocate_zeros;
use crate::simd::{
    AlignedBuffer, Lanes, MAX_WIDTH, VALUES_PER_CACHE_LINE, transpose_rows, vectorized,
};
use crate::small_matrix::{ACCUMULATOR_COUNT, compute_linear_combinations};
use crate::{Job, Result};

/// The number of columns in a strip.
pub(crate) const STRIP_WIDTH: usize = MAX_WIDTH;
/// The number of modes that are transposed at a time, in a buffer on the stack.
const MODES_PER_TILE: usize = 32;

/// The heat kernel at one time, in factored form.
pub(crate) struct HeatKernel<'a> {
    /// One row for each mode, and one column for each node.
    eigenvectors: &'a DMatrix<f64>,
    /// exp(−λt) for the first modes, those with λt below [`DECAY_CUTOFF`].
    decay_factors: Vec<f64>,
}

impl Spectrum {
    /// Computes exp(−tL) for each of the `times`, concatenated horizontally. A time may be infinite.
    pub fn compute_heat_kernels(&self, times: &[f64], job: &Job) -> Result<DMatrix<f64>> {
        let node_count = self.eigenvalues.len();
        let mut kernels = allocate_zeros(node_count, node_count * times.len());
        let outputs = kernels.as_mut_slice().chunks_mut(node_count * node_count);
        job.try_map(outputs.zip(times), |(output, &time)| {
            validate_time(time)?;
            self.heat_kernel_at(time).write_matrix(output, job)
        })?;
        Ok(kernels)
    }

    /// Prepares the heat kernel at `time` for evaluation in strips.
    pub(crate) fn heat_kernel_at(&self, time: f64) -> HeatKernel<'_> {
        let mut decay_factors = self.compute_decay_factors(time);
        let min_factor = (-DECAY_CUTOFF).exp();
        decay_factors.truncate(decay_factors.partition_point(|&factor| factor > min_factor));
        // In a cohort the eigenvectors come from main memory, which is fastest to read in order.
        prefetch_values(self.eigenvectors.as_slice());
        HeatKernel { eigenvectors: &self.eigenvectors, decay_factors }
    }
}

/// Loads `values` into the cache by reading one value from each cache line.
fn prefetch_values(values: &[f64]) {
    let samples = values.iter().step_by(VALUES_PER_CACHE_LINE);
    std::hint::black_box(samples.fold(0, |checksum, value| checksum ^ value.to_bits()));
}

impl HeatKernel<'_> {
    /// Returns a function `write_strip(first_column, strip)` that reuses one buffer between calls.
    ///
    /// It sets `strip[i][j]` to the kernel's entry (`first_column` + i, `first_column` + j), or to
    /// zero where that column does not exist.
    pub fn strip_writer(&self, job: &Job) -> impl FnMut(usize, &mut [[f64; STRIP_WIDTH]]) {
        let mut buffer = AlignedBuffer::zeros(STRIP_WIDTH * self.decay_factors.len());
        move |first_column, strip| {
            vectorized!(job, |simd| self.write_strip(simd, first_column, strip, &mut buffer))
        }
    }

    /// Writes the complete kernel to `output`, in column-major order.
    fn write_matrix(&self, output: &mut [f64], job: &Job) -> Result<()> {
        let node_count = self.eigenvectors.ncols();
        let tasks = output.chunks_mut(STRIP_WIDTH * node_count).enumerate();
        job.try_map(tasks, |(strip_index, columns)| {
            let first_column = strip_index * STRIP_WIDTH;
            let mut strip = vec![[0.0; STRIP_WIDTH]; node_count - first_column];
            let mut write_strip = self.strip_writer(job);
            write_strip(first_column, &mut strip);
            for (j, column) in columns.chunks_exact_mut(node_count).enumerate() {
                for (entry, row) in column[first_column..].iter_mut().zip(&strip) {
                    *entry = row[j];
                }
            }
            Ok(())
        })?;
        DMatrixViewMut::from_slice(output, node_count, node_count)
            .fill_upper_triangle_with_lower_triangle();
        Ok(())
    }

    #[inline(always)]
    fn write_strip<S: Simd>(
        &self,
        simd: S,
        first_column: usize,
        strip: &mut [[f64; STRIP_WIDTH]],
        buffer: &mut [f64],
    ) {
        let node_count = self.eigenvectors.nrows();
        let mode_count = self.decay_factors.len();
        let width = Lanes::<S>::WIDTH;
        // An index past the last node repeats that node.
        let get_mode_entries = |node: usize| {
            &self.eigenvectors.as_slice()[node.min(node_count - 1) * node_count..][..mode_count]
        };
        let mut tile = [Lanes::splat(simd, 0.0); MODES_PER_TILE];
        for offset in (0..STRIP_WIDTH).step_by(width) {
            // Pack `width` columns of exp(−tΛ) Vᵀ into `buffer`, with one column in each lane.
            let first_node = first_column + offset;
            let valid_count = node_count.saturating_sub(first_node).min(STRIP_WIDTH);
            let one_if_valid = Lanes::load(simd, &[1.0; STRIP_WIDTH][..valid_count]);
            let factor_tiles = self.decay_factors.chunks(MODES_PER_TILE);
            for (first_mode, factors) in (0..).step_by(MODES_PER_TILE).zip(factor_tiles) {
                let sources =
                    std::array::from_fn(|lane| &get_mode_entries(first_node + lane)[first_mode..]);
                transpose_rows(simd, &sources, &mut tile[..factors.len()]);
                let targets = buffer[first_mode * width..].chunks_exact_mut(width);
                for ((&entries, &factor), target) in tile.iter().zip(factors).zip(targets) {
                    (entries * (one_if_valid * factor)).store(target);
                }
            }

            // Multiply the rows of V by the packed columns.
            let packed = &buffer[..mode_count * width];
            let blocks = strip.chunks_mut(ACCUMULATOR_COUNT);
            for (first_row, block) in (first_column..).step_by(ACCUMULATOR_COUNT).zip(blocks) {
                let sums = compute_linear_combinations(
                    simd,
                    std::array::from_fn(|row| get_mode_entries(first_row + row)),
                    mode_count,
                    #[inline(always)]
                    |mode| Lanes::load(simd, &packed[mode * width..][..width]),
                );
                // A constant trip count keeps the sums in registers.
                for row in 0..ACCUMULATOR_COUNT {
                    if let Some(entries) = block.get_mut(row) {
                        sums[row].store(&mut entries[offset..][..Lanes::<S>::WIDTH]);
                    }
                }
            }
        }
    }
}
