//! Multiplication by the orthogonal factor Q of a tridiagonal reduction A = Q T Qᵀ.
//!
//! The reflections are applied in blocks, in the compact WY form of Schreiber and Van Loan (1989).

use pulp::Simd;

use crate::simd::{AlignedBuffer, Lanes, MAX_WIDTH, has_32_registers, transpose_rows, vectorized};
use crate::{Job, Result};

/// The number of reflections in a block. One [`Lanes`] for each takes 12 registers.
const BLOCK_SIZE: usize = 6;

/// With 16 registers, this many blocks are applied to each batch of columns in turn, so that only
/// the first batch reads them from beyond the L2 cache.
const BLOCKS_PER_CHUNK: usize = 4;

/// The entries of a block's reflections in one row.
type BlockRow = [f64; BLOCK_SIZE];

/// The matrix Q, as the product of `size` − 1 Householder reflections I − xxᵀ/τ.
pub(super) struct Reflections {
    size: usize,
    /// The rows of each block in turn. Reflection k is zero in the rows up to k, so a block's rows
    /// start after the index of its first reflection.
    entries: AlignedBuffer,
    taus: Vec<f64>,
}

/// Consecutive reflections xⱼ. The last block is padded with zero vectors.
///
/// The block maps y to y + Σⱼ xⱼ Σₖ `triangular_factor[j][k]` xₖᵀy, over k ≥ j.
struct ReflectionBlock<'a> {
    /// The trailing rows, in which the reflections are not zero.
    rows: &'a [BlockRow],
    triangular_factor: [[f64; BLOCK_SIZE]; BLOCK_SIZE],
}

/// Counts the rows that the first `block_count` blocks store, for a matrix of `size` rows.
fn count_block_rows(size: usize, block_count: usize) -> usize {
    block_count * (size - 1) - BLOCK_SIZE * block_count * block_count.saturating_sub(1) / 2
}

impl Reflections {
    /// Allocates space for the reflections of a matrix of `size` ≥ 2 rows.
    pub fn new(size: usize) -> Self {
        let block_count = (size - 1).div_ceil(BLOCK_SIZE);
        let mut entries = AlignedBuffer::scratch(count_block_rows(size, block_count) * BLOCK_SIZE);
        entries[count_block_rows(size, block_count - 1) * BLOCK_SIZE..].fill(0.0);
        Self { size, entries, taus: Vec::with_capacity(size) }
    }

    /// Appends the next reflection. `x` has an entry for every row.
    pub fn push_reflection(&mut self, x: &[f64], tau: f64) {
        let block = self.taus.len() / BLOCK_SIZE;
        let index_in_block = self.taus.len() % BLOCK_SIZE;
        let (rows, _) = self.entries.as_chunks_mut::<BLOCK_SIZE>();
        let block_rows = &mut rows[count_block_rows(self.size, block)..];
        for (row, &entry) in block_rows.iter_mut().zip(&x[block * BLOCK_SIZE + 1..]) {
            row[index_in_block] = entry;
        }
        self.taus.push(tau);
    }

    /// Multiplies the column-major `eigenvectors` of T by Q, which makes them those of A.
    pub fn back_transform(&self, eigenvectors: &mut [f64], job: &Job) -> Result<()> {
        let blocks = vectorized!(job, |_simd| self.build_blocks());
        job.try_map(eigenvectors.chunks_mut(MAX_WIDTH * self.size), |columns| {
            vectorized!(job, |simd| self.transform_columns(simd, &blocks, columns));
            job.report_fraction(columns.len() as f64 / (self.size * self.size) as f64);
            Ok(())
        })?;
        Ok(())
    }

    /// Lists the blocks in the order in which they are applied, which is from the last to the first.
    #[inline(always)]
    fn build_blocks(&self) -> Vec<ReflectionBlock<'_>> {
        let (all_rows, _) = self.entries.as_chunks();
        let mut blocks = Vec::with_capacity(self.taus.len().div_ceil(BLOCK_SIZE));
        for (block, taus) in self.taus.chunks(BLOCK_SIZE).enumerate().rev() {
            let start = count_block_rows(self.size, block);
            let rows = &all_rows[start..count_block_rows(self.size, block + 1)];
            blocks.push(ReflectionBlock::new(rows, taus));
        }
        blocks
    }

    /// Transposes `columns` so that each lane holds one, applies `blocks`, and transposes back.
    #[inline(always)]
    fn transform_columns<S: Simd>(&self, simd: S, blocks: &[ReflectionBlock], columns: &mut [f64]) {
        let size = self.size;
        let width = Lanes::<S>::WIDTH;
        let zero = Lanes::splat(simd, 0.0);
        let batch_count = columns.len().div_ceil(width * size);
        let mut transposed = vec![zero; batch_count * size];
        for (batch, rows) in columns.chunks(width * size).zip(transposed.chunks_mut(size)) {
            let last_column = batch.len() / size - 1;
            let sources = std::array::from_fn(|lane| &batch[lane.min(last_column) * size..]);
            transpose_rows(simd, &sources, rows);
        }
        let chunk_length = if has_32_registers::<S>() { blocks.len() } else { BLOCKS_PER_CHUNK };
        for chunk in blocks.chunks(chunk_length) {
            for rows in transposed.chunks_mut(size) {
                apply_blocks(simd, chunk, rows);
            }
        }
        for (batch, rows) in columns.chunks_mut(width * size).zip(transposed.chunks(size)) {
            let mut tile = [zero; MAX_WIDTH];
            for first_row in (0..size).step_by(width) {
                let tile_rows =
                    std::array::from_fn(|i| rows[(first_row + i).min(size - 1)].as_slice());
                transpose_rows(simd, &tile_rows, &mut tile[..width]);
                for (column, entries) in batch.chunks_exact_mut(size).zip(&tile) {
                    entries.store(&mut column[first_row..]);
                }
            }
        }
    }
}

impl<'a> ReflectionBlock<'a> {
    #[inline(always)]
    fn new(rows: &'a [BlockRow], taus: &[f64]) -> Self {
        let mut overlaps = [[0.0; BLOCK_SIZE]; BLOCK_SIZE];
        for row in rows {
            for j in 0..BLOCK_SIZE {
                for k in j + 1..BLOCK_SIZE {
                    overlaps[j][k] += row[j] * row[k];
                }
            }
        }
        let mut factor = [[0.0; BLOCK_SIZE]; BLOCK_SIZE];
        for (j, tau) in taus.iter().enumerate().rev() {
            let scale = -tau.recip();
            factor[j][j] = scale;
            for k in j + 1..BLOCK_SIZE {
                for i in k..BLOCK_SIZE {
                    factor[j][i] += scale * overlaps[j][k] * factor[k][i];
                }
            }
        }
        Self { rows, triangular_factor: factor }
    }

    /// Returns the coefficient of each xⱼ in the change of y, given the `products` xₖᵀy.
    #[inline(always)]
    fn compute_coefficients<S: Simd>(&self, products: BlockLanes<S>) -> BlockLanes<S> {
        let mut coefficients = [products[0].splat_like(0.0); BLOCK_SIZE];
        for j in 0..BLOCK_SIZE {
            for k in j..BLOCK_SIZE {
                let factor = products[k].splat_like(self.triangular_factor[j][k]);
                coefficients[j] = products[k].mul_add(factor, coefficients[j]);
            }
        }
        coefficients
    }
}

/// One value for each reflection of a block, in each lane.
type BlockLanes<S> = [Lanes<S>; BLOCK_SIZE];

/// Applies `blocks` to the vector y in each lane of `rows`.
///
/// With 32 registers, one pass over the rows applies a block and computes the products xᵀy for the
/// next. With 16 that takes two passes.
#[inline(always)]
fn apply_blocks<S: Simd>(simd: S, blocks: &[ReflectionBlock], rows: &mut [Lanes<S>]) {
    let size = rows.len();
    let zeros = [Lanes::splat(simd, 0.0); BLOCK_SIZE];
    let mut pending_rows: &[BlockRow] = &[];
    let mut coefficients = zeros;
    for block in blocks {
        if !has_32_registers::<S>() {
            apply_block(rows, std::mem::take(&mut pending_rows), coefficients);
        }
        let final_count = block.rows.len() - pending_rows.len();
        let (final_y, pending_y) = rows[size - block.rows.len()..].split_at_mut(final_count);
        let mut products = zeros;
        for (&y, block_row) in final_y.iter().zip(block.rows) {
            products = add_products(products, block_row, y);
        }
        let row_pairs = pending_rows.iter().zip(&block.rows[final_count..]);
        for (y, (pending_row, block_row)) in pending_y.iter_mut().zip(row_pairs) {
            *y = add_combination(*y, pending_row, coefficients);
            products = add_products(products, block_row, *y);
        }
        pending_rows = block.rows;
        coefficients = block.compute_coefficients(products);
    }
    apply_block(rows, pending_rows, coefficients);
}

/// Adds the combination of a block's reflections with these `coefficients` to the trailing `rows`.
#[inline(always)]
fn apply_block<S: Simd>(
    rows: &mut [Lanes<S>],
    block_rows: &[BlockRow],
    coefficients: BlockLanes<S>,
) {
    let first_row = rows.len() - block_rows.len();
    // The previous pass ended at the last rows, which are still in the L1 cache.
    for (y, block_row) in rows[first_row..].iter_mut().zip(block_rows).rev() {
        *y = add_combination(*y, block_row, coefficients);
    }
}

#[inline(always)]
fn add_combination<S: Simd>(
    mut y: Lanes<S>,
    block_row: &BlockRow,
    coefficients: BlockLanes<S>,
) -> Lanes<S> {
    for j in 0..BLOCK_SIZE {
        y = coefficients[j].mul_add(y.splat_like(block_row[j]), y);
    }
    y
}

#[inline(always)]
fn add_products<S: Simd>(
    mut products: BlockLanes<S>,
    block_row: &BlockRow,
    y: Lanes<S>,
) -> BlockLanes<S> {
    for j in 0..BLOCK_SIZE {
        products[j] = y.mul_add(y.splat_like(block_row[j]), products[j]);
    }
    products
}
