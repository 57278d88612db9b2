//! Reduction of a symmetric matrix A to tridiagonal form by Householder reflections.
//!
//! The reflection I − xxᵀ/τ needs the product Ax, and then changes A to A − vwᵀ − wvᵀ, with v = x
//! and w = (Ax − (xᵀAx/2τ) x)/τ. That update is deferred until the next reflection's product, so
//! that both take a single pass over the lower triangle.
//!
//! The matrix is padded to a multiple of `MAX_WIDTH` rows. The padding is at the top and the left,
//! which the reduction leaves first. All indices here include it.

use pulp::Simd;

use super::back_transform::Reflections;
use super::dot_product;
use super::tiled_triangle::{COLUMNS_PER_GROUP, ColumnGroups, Tile, TiledTriangle};
use crate::simd::{AlignedBuffer, MAX_WIDTH, vectorized};
use crate::{Job, Result};

/// A pass over fewer columns is too short to gain from threads.
const MIN_PARALLEL_COLUMNS: usize = 512;
const GROUPS_PER_TASK: usize = 16;
/// A floor on a column's norm, whose square does not underflow. The reflection of a smaller column
/// only changes a sign.
const MIN_COLUMN_NORM: f64 = 1e-140;

/// The factorization A = Q T Qᵀ, with T tridiagonal and Q a product of reflections.
pub(super) struct TridiagonalReduction {
    pub diagonal: Vec<f64>,
    pub off_diagonal: Vec<f64>,
    pub reflections: Reflections,
}

/// The deferred update A − vwᵀ − wvᵀ, and the next reflection x. All are zero in reduced rows.
struct UpdateVectors {
    v: AlignedBuffer,
    w: AlignedBuffer,
    x: AlignedBuffer,
}

/// The entries of −v, −w and x at each column of a group, broadcast to registers.
struct ColumnFactors<S: Simd> {
    minus_v: [S::f64s; COLUMNS_PER_GROUP],
    minus_w: [S::f64s; COLUMNS_PER_GROUP],
    x: [S::f64s; COLUMNS_PER_GROUP],
}

/// The scalars that the reduction of one column yields.
struct ReducedColumn {
    diagonal: f64,
    off_diagonal: f64,
    tau: f64,
}

impl TridiagonalReduction {
    /// Reduces a matrix of `size` ≥ 2 rows.
    ///
    /// `write_column(j, first_row, column)` must write column j from `first_row` to the last row.
    pub fn new(
        size: usize,
        write_column: &dyn Fn(usize, usize, &mut [f64]),
        job: &Job,
    ) -> Result<Self> {
        let padded_size = size.next_multiple_of(MAX_WIDTH);
        let padding = padded_size - size;
        let mut matrix = TiledTriangle::new(padded_size);
        let mut column = AlignedBuffer::zeros(padded_size);
        for j in 0..padding {
            matrix.write_column(j, &column);
        }
        for j in padding..padded_size {
            let first_row = padding.max(j - j % MAX_WIDTH);
            write_column(j - padding, first_row - padding, &mut column[first_row..]);
            matrix.write_column(j, &column);
        }
        let mut vectors = UpdateVectors {
            v: AlignedBuffer::zeros(padded_size),
            w: AlignedBuffer::zeros(padded_size),
            x: AlignedBuffer::zeros(padded_size),
        };
        let mut product = AlignedBuffer::zeros(padded_size);
        let mut diagonal = Vec::with_capacity(size);
        let mut off_diagonal = Vec::with_capacity(size);
        let mut reflections = Reflections::new(size);
        let last = padded_size - 1;
        for k in padding..last {
            matrix.read_column(k, &mut column);
            let reduced = vectorized!(job, |simd| vectors.reduce_column(simd, k, &mut column));
            diagonal.push(reduced.diagonal);
            off_diagonal.push(reduced.off_diagonal);
            reflections.push_reflection(&vectors.x[padding..], reduced.tau);
            vectors.update_and_multiply(&mut matrix, k + 1, &mut product, job)?;
            vectorized!(job, |simd| vectors.defer_update(simd, k + 1, reduced.tau, &product));
            // A step with m remaining columns costs m², and all steps add up to size³/3.
            job.report_fraction(3.0 * ((last - k) as f64).powi(2) / (size as f64).powi(3));
        }
        let deferred_update = 2.0 * vectors.v[last] * vectors.w[last];
        matrix.read_column(last, &mut column);
        diagonal.push(column[last] - deferred_update);
        Ok(Self { diagonal, off_diagonal, reflections })
    }
}

impl UpdateVectors {
    /// Applies the deferred update to `column` k, and sets x to the reflection that zeroes it below
    /// the subdiagonal.
    #[inline(always)]
    fn reduce_column<S: Simd>(&mut self, simd: S, k: usize, column: &mut [f64]) -> ReducedColumn {
        let Self { v, w, x } = self;
        let v_k = v[k];
        let w_k = w[k];
        for ((entry, v_i), w_i) in column[k..].iter_mut().zip(&v[k..]).zip(&w[k..]) {
            *entry -= v_i * w_k + w_i * v_k;
        }
        v[k] = 0.0;
        w[k] = 0.0;

        let diagonal = column[k];
        let subdiagonal = column[k + 1];
        let tail = &column[k + 2..];
        let tail_norm_squared = dot_product(simd, tail, tail);
        let norm = (subdiagonal * subdiagonal + tail_norm_squared).sqrt().max(MIN_COLUMN_NORM);
        // With equal signs, the sum below does not cancel.
        let signed_norm = norm.copysign(subdiagonal);
        let scale = (subdiagonal + signed_norm).recip();
        for (x_i, entry) in x[k + 2..].iter_mut().zip(tail) {
            *x_i = entry * scale;
        }
        x[k] = 0.0;
        x[k + 1] = 1.0;
        let tau = 0.5 * (1.0 + tail_norm_squared * scale * scale);
        ReducedColumn { diagonal, off_diagonal: -signed_norm, tau }
    }

    /// Applies the deferred update to the columns from `first_unreduced` on, and sets `product` to
    /// Ax in the rows from `first_unreduced` on.
    fn update_and_multiply(
        &self,
        matrix: &mut TiledTriangle,
        first_unreduced: usize,
        product: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let size = product.len();
        let groups = matrix.borrow_groups_from(first_unreduced);
        product.fill(0.0);
        if size - first_unreduced < MIN_PARALLEL_COLUMNS {
            vectorized!(job, |simd| self.process_groups(simd, groups, product));
            return Ok(());
        }
        let mut tasks = groups.split_into_chunks(GROUPS_PER_TASK);
        // Alternating the direction starts each pass with the columns that are still in cache.
        if first_unreduced % 2 == 1 {
            tasks.reverse();
        }
        let partial_products = job.try_map(tasks, |groups| {
            let first_row = groups.first_column - groups.first_column % MAX_WIDTH;
            let mut partial = AlignedBuffer::zeros(size - first_row);
            vectorized!(job, |simd| self.process_groups(simd, groups, &mut partial));
            Ok(partial)
        })?;
        for partial in partial_products {
            for (sum, term) in product[size - partial.len()..].iter_mut().zip(partial.iter()) {
                *sum += term;
            }
        }
        Ok(())
    }

    /// Applies the deferred update to `groups`, and adds their terms of Ax to `product`, which
    /// holds the trailing rows, at least from the first diagonal tile on.
    #[inline(always)]
    fn process_groups<S: Simd>(&self, simd: S, mut groups: ColumnGroups, product: &mut [f64]) {
        let zero = simd.splat_f64s(0.0);
        let size = self.x.len();
        let omitted_rows = size - product.len();
        while let Some((j, tiles)) = groups.take_first_group() {
            let factors = self.broadcast_columns(simd, j);
            let rows = j - j % MAX_WIDTH..size;
            let v = &self.v[rows.clone()].as_chunks().0[..tiles.len()];
            let w = &self.w[rows.clone()].as_chunks().0[..tiles.len()];
            let x = &self.x[rows.clone()].as_chunks().0[..tiles.len()];
            let sums = &mut product[rows.start - omitted_rows..].as_chunks_mut().0[..tiles.len()];

            // The terms of the upper triangle, which is not stored.
            let mut upper_sums = [zero; COLUMNS_PER_GROUP];
            for i in 1..tiles.len() {
                let vectors = [&v[i], &w[i], &x[i]];
                upper_sums =
                    factors.process_tile(simd, &mut tiles[i], vectors, &mut sums[i], upper_sums);
            }
            // The tile on the diagonal stores both triangles, so its upper sums are discarded. It
            // comes last, or its loads would wait for the previous group's scalar stores below.
            let vectors = [&v[0], &w[0], &x[0]];
            factors.process_tile(simd, &mut tiles[0], vectors, &mut sums[0], upper_sums);
            for column in 0..COLUMNS_PER_GROUP {
                product[j + column - omitted_rows] += simd.reduce_sum_f64s(upper_sums[column]);
            }
        }
    }

    #[inline(always)]
    fn broadcast_columns<S: Simd>(&self, simd: S, first_column: usize) -> ColumnFactors<S> {
        let zeros = [simd.splat_f64s(0.0); COLUMNS_PER_GROUP];
        let mut factors = ColumnFactors { minus_v: zeros, minus_w: zeros, x: zeros };
        for column in 0..COLUMNS_PER_GROUP {
            factors.minus_v[column] = simd.splat_f64s(-self.v[first_column + column]);
            factors.minus_w[column] = simd.splat_f64s(-self.w[first_column + column]);
            factors.x[column] = simd.splat_f64s(self.x[first_column + column]);
        }
        factors
    }

    /// Sets v and w to the update for the reflection x, given `product` = Ax from `first_row` on.
    #[inline(always)]
    fn defer_update<S: Simd>(&mut self, simd: S, first_row: usize, tau: f64, product: &[f64]) {
        let x = &self.x[first_row..];
        let product = &product[first_row..];
        let shift = dot_product(simd, x, product) / (2.0 * tau);
        let scale = tau.recip();
        for ((w_i, product_i), x_i) in self.w[first_row..].iter_mut().zip(product).zip(x) {
            *w_i = scale * (product_i - shift * x_i);
        }
        self.v[first_row..].copy_from_slice(x);
    }
}

impl<S: Simd> ColumnFactors<S> {
    /// Updates `tile`, given v, w and x in its rows, and adds its product with x to `product`.
    /// Returns `upper_sums` plus the lane-wise product of each column with x.
    ///
    /// This works on single registers, because two at a time would need 30 of them.
    #[inline(always)]
    fn process_tile(
        &self,
        simd: S,
        tile: &mut Tile,
        [v, w, x]: [&[f64; MAX_WIDTH]; 3],
        product: &mut [f64; MAX_WIDTH],
        mut upper_sums: [S::f64s; COLUMNS_PER_GROUP],
    ) -> [S::f64s; COLUMNS_PER_GROUP] {
        let (product, _) = S::as_mut_simd_f64s(product);
        for i in 0..MAX_WIDTH / S::F64_LANES {
            let v_i = S::as_simd_f64s(v).0[i];
            let w_i = S::as_simd_f64s(w).0[i];
            let x_i = S::as_simd_f64s(x).0[i];
            let mut product_i = product[i];
            for column in 0..COLUMNS_PER_GROUP {
                let stored = &mut S::as_mut_simd_f64s(&mut tile[column]).0[i];
                let mut entries = simd.mul_add_e_f64s(w_i, self.minus_v[column], *stored);
                entries = simd.mul_add_e_f64s(v_i, self.minus_w[column], entries);
                *stored = entries;
                product_i = simd.mul_add_e_f64s(entries, self.x[column], product_i);
                upper_sums[column] = simd.mul_add_e_f64s(entries, x_i, upper_sums[column]);
            }
            product[i] = product_i;
        }
        upper_sums
    }
}
