//! The resolvents of a Laplacian, projected on the columns of a lesion's factor H.
//!
//! These are the sums of [`edges::resolvent`](crate::edges::resolvent), as symmetric matrices:
//!
//! ```text
//! g(p) = Hᵀ (L − p/t)⁻¹ H        h = g(−σ)        e = g(p) − h
//! ```
//!
//! Subtracting the outer product of column k of H from L is a rank-one change. The Sherman–Morrison
//! formula then adds gₖgₖᵀ / (1 − gₖₖ) to g, where gₖ is its column k. At a late time e is far
//! smaller than h, so it has its own update, which does not cancel:
//!
//! ```text
//! e += eₖ uᵀ + hₖ vᵀ        u = gₖ / (1 − gₖₖ)        v = (eₖ + hₖ eₖₖ / (1 − hₖₖ)) / (1 − gₖₖ)
//! ```

use std::ops::Range;

use pulp::Simd;

use crate::simd::{Lanes, run_vectorized};
use crate::{Job, Result};

/// The layout of a symmetric matrix in *segments*, each of which is one [`Lanes`] of a row.
///
/// A *panel* is `Lanes::WIDTH` adjacent columns. Its segments are consecutive, and run from the
/// first row of its diagonal block to the last row. Columns beyond the matrix hold zeros.
#[derive(Clone)]
pub(super) struct Layout {
    pub size: usize,
    pub panels: Vec<Panel>,
}

#[derive(Clone)]
pub(super) struct Panel {
    pub columns: Range<usize>,
    pub segments: Range<usize>,
}

impl Layout {
    pub fn new(size: usize, width: usize) -> Self {
        let mut panels = Vec::new();
        let mut segment_count = 0;
        for first_column in (0..size).step_by(width) {
            let segments = segment_count..segment_count + size - first_column;
            segment_count = segments.end;
            panels.push(Panel { columns: first_column..first_column + width, segments });
        }
        Self { size, panels }
    }

    pub fn segment_count(&self) -> usize {
        self.panels.last().map_or(0, |panel| panel.segments.end)
    }

    /// Yields how often each segment occurs in the full matrix: once in a diagonal block, or twice.
    pub fn iter_multiplicities(&self) -> impl Iterator<Item = f64> {
        self.panels.iter().flat_map(|panel| {
            let rows = panel.columns.start..self.size;
            rows.map(|row| if panel.columns.contains(&row) { 1.0 } else { 2.0 })
        })
    }

    /// Returns the length of a column, including its padding.
    fn padded_size(&self) -> usize {
        self.panels.last().map_or(0, |panel| panel.columns.end)
    }

    /// Copies column `index` of `matrix` to `column`.
    #[inline(always)]
    fn copy_column<S: Simd>(&self, matrix: &[Lanes<S>], index: usize, column: &mut [f64]) {
        let column_panel = &self.panels[index / Lanes::<S>::WIDTH];
        // The entries above the diagonal block are stored in row `index` of the earlier panels.
        for panel in &self.panels[..index / Lanes::<S>::WIDTH] {
            matrix[panel.get_segment(index)].store(&mut column[panel.columns.clone()]);
        }
        let lower_entries = &mut column[column_panel.columns.start..];
        for (entry, segment) in lower_entries.iter_mut().zip(&matrix[column_panel.segments.clone()])
        {
            *entry = segment.as_slice()[index % Lanes::<S>::WIDTH];
        }
    }

    /// Sets the first `count` rows and columns of `matrix` to zero.
    #[inline(always)]
    fn clear_leading<S: Simd>(&self, matrix: &mut [Lanes<S>], count: usize) {
        for panel in self.panels.iter().take_while(|panel| panel.columns.start < count) {
            for row in panel.columns.start..self.size {
                let end =
                    if row < count { panel.columns.end } else { panel.columns.end.min(count) };
                let segment = &mut matrix[panel.get_segment(row)];
                segment.as_mut_slice()[..end - panel.columns.start].fill(0.0);
            }
        }
    }
}

impl Panel {
    #[inline(always)]
    fn get_segment(&self, row: usize) -> usize {
        self.segments.start + row - self.columns.start
    }
}

/// The projected resolvents at the poles of one rational approximation.
#[derive(Clone)]
pub(super) struct Resolvents<'a, S: Simd> {
    layout: &'a Layout,
    /// The real and the imaginary part of e for each pole, in the order of the basis functions.
    pub differences: Vec<[Vec<Lanes<S>>; 2]>,
    /// The matrix h.
    pub real_resolvent: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Resolvents<'a, S> {
    #[inline(always)]
    pub fn zeros(simd: S, layout: &'a Layout, pole_count: usize) -> Self {
        let zeros = vec![Lanes::splat(simd, 0.0); layout.segment_count()];
        let differences = vec![[zeros.clone(), zeros.clone()]; pole_count];
        Self { layout, differences, real_resolvent: zeros }
    }

    /// Sets the first `count` rows and columns of every matrix to zero.
    #[inline(always)]
    pub fn clear_leading(&mut self, count: usize) {
        for matrix in self.differences.as_flattened_mut() {
            self.layout.clear_leading(matrix, count);
        }
        self.layout.clear_leading(&mut self.real_resolvent, count);
    }

    /// Returns the Frobenius norm of e₁ without its first `count` rows and columns.
    ///
    /// e₁ is the imaginary part at the first pole. It is positive semidefinite, so the eigenvalues
    /// cannot cancel in it.
    #[inline(always)]
    pub fn compute_norm(&self, simd: S, count: usize) -> f64 {
        let [_, imaginary_part] = &self.differences[0];
        let mut trailing = imaginary_part.clone();
        self.layout.clear_leading(&mut trailing, count);
        let mut sum = Lanes::splat(simd, 0.0);
        for (&segment, multiplicity) in trailing.iter().zip(self.layout.iter_multiplicities()) {
            sum = segment.mul_add(segment * multiplicity, sum);
        }
        sum.reduce_sum().sqrt()
    }

    /// Subtracts the outer products of these `columns` of H from the Laplacian.
    #[inline(never)]
    pub fn subtract_columns(&mut self, simd: S, columns: Range<usize>, job: &Job) -> Result<()> {
        run_vectorized(
            simd,
            #[inline(always)]
            || {
                let layout = self.layout;
                let length = layout.padded_size();
                // Completing one pole at a time keeps its matrices in cache, so each hₖ is stored.
                let mut real_columns = vec![0.0; columns.len() * length];
                for (index, column) in columns.clone().zip(real_columns.chunks_mut(length)) {
                    layout.copy_column(&self.real_resolvent, index, column);
                    update_real_resolvent(simd, layout, &mut self.real_resolvent, index, column);
                }
                let mut pivot_column = [vec![0.0; length], vec![0.0; length]];
                for difference in &mut self.differences {
                    for (index, real) in columns.clone().zip(real_columns.chunks(length)) {
                        job.check_cancelled()?;
                        for part in 0..2 {
                            layout.copy_column(&difference[part], index, &mut pivot_column[part]);
                        }
                        let [e_re, e_im] = &pivot_column;
                        let pivot = PivotColumn { index, h: real, e_re, e_im };
                        update_difference(simd, layout, difference, pivot);
                    }
                }
                Ok(())
            },
        )
    }
}

/// The columns hₖ and eₖ, for k = `index`.
struct PivotColumn<'a> {
    index: usize,
    h: &'a [f64],
    e_re: &'a [f64],
    e_im: &'a [f64],
}

/// Applies the Sherman–Morrison formula to h, whose column `index` is `column`.
#[inline(always)]
fn update_real_resolvent<S: Simd>(
    simd: S,
    layout: &Layout,
    matrix: &mut [Lanes<S>],
    index: usize,
    column: &[f64],
) {
    let scale = (1.0 - column[index]).recip();
    for panel in &layout.panels {
        let entries = &column[panel.columns.start..];
        let u = Lanes::load(simd, entries) * scale;
        for (segment, &entry) in matrix[panel.segments.clone()].iter_mut().zip(entries) {
            *segment = u.mul_add(u.splat_like(entry), *segment);
        }
    }
}

/// Applies the Sherman–Morrison formula to the real and the imaginary part of one e.
#[inline(always)]
fn update_difference<S: Simd>(
    simd: S,
    layout: &Layout,
    [real_part, imaginary_part]: &mut [Vec<Lanes<S>>; 2],
    PivotColumn { index, h, e_re, e_im }: PivotColumn,
) {
    let real_denominator = 1.0 - h[index];
    let ratio_re = e_re[index] / real_denominator;
    let ratio_im = e_im[index] / real_denominator;
    // The reciprocal of 1 − gₖₖ.
    let denominator_re = real_denominator - e_re[index];
    let squared_modulus = denominator_re * denominator_re + e_im[index] * e_im[index];
    let scale = [denominator_re / squared_modulus, e_im[index] / squared_modulus];
    for panel in &layout.panels {
        let rows = panel.columns.start..layout.size;
        let h_lanes = Lanes::load(simd, &h[rows.start..]);
        let re_lanes = Lanes::load(simd, &e_re[rows.start..]);
        let im_lanes = Lanes::load(simd, &e_im[rows.start..]);
        let [u_re, u_im] = multiply_complex([h_lanes + re_lanes, im_lanes], scale);
        let [v_re, v_im] =
            multiply_complex([re_lanes + h_lanes * ratio_re, im_lanes + h_lanes * ratio_im], scale);

        let columns = [&e_re[rows.clone()], &e_im[rows.clone()], &h[rows]];
        add_outer_products(&mut real_part[panel.segments.clone()], columns, [u_re, -u_im, v_re]);
        add_outer_products(
            &mut imaginary_part[panel.segments.clone()],
            columns,
            [u_im, u_re, v_im],
        );
    }
}

#[inline(always)]
fn multiply_complex<S: Simd>([re, im]: [Lanes<S>; 2], factor: [f64; 2]) -> [Lanes<S>; 2] {
    let [factor_re, factor_im] = factor;
    [re * factor_re - im * factor_im, re * factor_im + im * factor_re]
}

/// Adds the outer product of each of the `columns` with its entry of `rows` to a `panel`.
#[inline(always)]
fn add_outer_products<S: Simd>(panel: &mut [Lanes<S>], columns: [&[f64]; 3], rows: [Lanes<S>; 3]) {
    // Slicing first removes the bounds checks from the loop.
    let [first, second, third] = columns;
    let columns = [&first[..panel.len()], &second[..panel.len()], &third[..panel.len()]];
    for i in 0..panel.len() {
        let mut sum = panel[i];
        for term in 0..3 {
            sum = rows[term].mul_add(sum.splat_like(columns[term][i]), sum);
        }
        panel[i] = sum;
    }
}
