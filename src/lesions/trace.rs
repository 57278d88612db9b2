//! Evaluates ξ around one time, for a lesion of rank r.
//!
//! This generalizes [`edges`](crate::edges), which is the case r = 1. Let z be the products of an
//! eigenvector with the columns of the lesion's factor. The spectral weights are then the r × r
//! matrices zzᵀ/λ, the sums e and e′ are matrices too, and
//!
//! ```text
//! ξ ≈ Σᵢⱼ Cᵢⱼ tr(eᵢ e′ⱼ)
//! ```
//!
//! The trace is a sum over the entries, so each entry takes the steps of one edge: the same bands,
//! poles and bilinear forms. Only the Sherman–Morrison step, in [`resolvents`](super::resolvents),
//! couples the entries.

use nalgebra::DMatrix;
use pulp::Simd;

use super::resolvents::{Layout, Resolvents};
use crate::edges::bands::BandPartition;
use crate::edges::rational::{FIXED_TIME_PAIRS, PoleSet};
use crate::edges::resolvent::{ResolventSums, ResolventTable};
use crate::edges::search::SearchTables;
use crate::simd::Lanes;
use crate::{Job, Result};

/// The bilinear forms amplify the rounding errors of e and e′ to at most this times ‖e₁‖ ‖e′₁‖.
const ROUNDING_ERROR_FACTOR: f64 = 1e-12;

/// The spectral weights of one lesion.
pub(super) struct SpectralWeights<S: Simd> {
    layout: Layout,
    kron_rank: usize,
    /// For each segment of the layout, its weights at all points.
    values: Vec<Lanes<S>>,
}

/// The resolvents of the two graphs that a lesion compares.
pub(super) struct ResolventPair<'a, S: Simd> {
    layout: &'a Layout,
    reference: Resolvents<'a, S>,
    lesioned: Resolvents<'a, S>,
    /// An estimate of the error that rounding causes in ξ.
    pub rounding_error: f64,
}

impl<S: Simd> SpectralWeights<S> {
    /// Compresses the outer products of the rows of `projections` onto the points of `partition`.
    #[inline(always)]
    pub fn new(
        simd: S,
        partition: &BandPartition,
        projections: &DMatrix<f64>,
        kron_rank: usize,
        job: &Job,
    ) -> Result<Self> {
        let zero = Lanes::splat(simd, 0.0);
        let layout = Layout::new(projections.ncols(), Lanes::<S>::WIDTH);
        let columns: Vec<&[f64]> = projections.as_slice().chunks(projections.nrows()).collect();
        let point_count = partition.points.len();
        let mut values = vec![zero; layout.segment_count() * point_count];
        for panel in &layout.panels {
            job.check_cancelled()?;
            let columns = &columns[panel.columns.start..];
            let mut panel_rows = vec![zero; projections.nrows()];
            for (lane, column) in columns.iter().take(Lanes::<S>::WIDTH).enumerate() {
                for (row, &entry) in panel_rows.iter_mut().zip(*column) {
                    row.as_mut_slice()[lane] = entry;
                }
            }
            for band in &partition.bands {
                let band_rows = &panel_rows[band.eigenvalue_range.clone()];
                for (segment, column) in panel.segments.clone().zip(columns) {
                    let entries = &column[band.eigenvalue_range.clone()];
                    band.compress_weights(
                        simd,
                        #[inline(always)]
                        move |i, _| band_rows[i] * entries[i],
                        &mut values[segment * point_count..],
                    );
                }
            }
        }
        Ok(Self { layout, kron_rank, values })
    }

    /// Yields the weights of each segment.
    #[inline(always)]
    fn iter_segments(&self) -> impl Iterator<Item = &[Lanes<S>]> {
        self.values.chunks_exact(self.values.len() / self.layout.segment_count())
    }

    /// Returns the weights at the points of the scan tables.
    #[inline(always)]
    pub fn compress_for_scan(&self, simd: S, tables: &SearchTables) -> Self {
        let point_count = tables.coarse_partition.points.len();
        let mut values = vec![Lanes::splat(simd, 0.0); self.layout.segment_count() * point_count];
        for (fine, coarse) in self.iter_segments().zip(values.chunks_exact_mut(point_count)) {
            tables.compress_for_scan(simd, fine, coarse);
        }
        Self { layout: self.layout.clone(), kron_rank: self.kron_rank, values }
    }
}

impl<'a, S: Simd> ResolventPair<'a, S> {
    /// Computes both resolvents at the poles and the time of `table`.
    #[inline(always)]
    pub fn new<const PAIRS: usize>(
        simd: S,
        table: &ResolventTable<PAIRS>,
        weights: &'a SpectralWeights<S>,
        job: &Job,
    ) -> Result<Self> {
        let layout = &weights.layout;
        let kron_rank = weights.kron_rank;
        let mut reference = Resolvents::zeros(simd, layout, PAIRS);
        let mut sums = vec![Lanes::splat(simd, 0.0); PoleSet::<PAIRS>::VALUE_COUNT];
        for (segment, segment_weights) in weights.iter_segments().enumerate() {
            table.basis.multiply_vector(simd, segment_weights, &mut sums);
            for (matrix, &sum) in reference.differences.as_flattened_mut().iter_mut().zip(&sums) {
                matrix[segment] = sum;
            }
            reference.real_resolvent[segment] = sums[2 * PAIRS];
        }
        // Kron reduction can cancel most of e, so its rounding error is that of the intact graph.
        let intact_norm = reference.compute_norm(simd, kron_rank);
        reference.subtract_columns(simd, 0..kron_rank, job)?;
        reference.clear_leading(kron_rank);
        let reference_norm = reference.compute_norm(simd, kron_rank).max(intact_norm);

        let mut lesioned = reference.clone();
        lesioned.subtract_columns(simd, kron_rank..layout.size, job)?;
        let rounding_error =
            ROUNDING_ERROR_FACTOR * reference_norm * lesioned.compute_norm(simd, kron_rank);
        Ok(Self { layout, reference, lesioned, rounding_error })
    }

    /// Copies one `segment` of each e and e′ to `sums`.
    #[inline(always)]
    fn load_sums(&self, segment: usize, sums: &mut ResolventSums<S>) {
        let lesioned = self.lesioned.differences.as_flattened();
        for (i, matrix) in self.reference.differences.as_flattened().iter().enumerate() {
            sums.intact[i] = matrix[segment];
            sums.changed[i] = lesioned[i][segment];
        }
    }

    /// Returns the outputs of `table`: samples of ξ, or the coefficients of its polynomial.
    #[inline(always)]
    pub fn evaluate_window<const PAIRS: usize, const OUTPUTS: usize>(
        &self,
        simd: S,
        table: &ResolventTable<PAIRS>,
    ) -> [f64; OUTPUTS] {
        let mut sums = ResolventSums::new(simd);
        let mut terms = [Lanes::splat(simd, 0.0); OUTPUTS];
        let mut totals = terms;
        for (segment, multiplicity) in self.layout.iter_multiplicities().enumerate() {
            self.load_sums(segment, &mut sums);
            table.apply_window_forms(simd, &sums, &mut terms);
            for k in 0..OUTPUTS {
                totals[k] += terms[k] * multiplicity;
            }
        }
        let mut outputs = [0.0; OUTPUTS];
        for k in 0..OUTPUTS {
            outputs[k] = totals[k].reduce_sum();
        }
        outputs
    }

    /// Returns ξ at the time of `table`, and a bound on the absolute part of the form's error.
    #[inline(always)]
    pub fn evaluate_fixed_time(
        &self,
        simd: S,
        table: &ResolventTable<FIXED_TIME_PAIRS>,
    ) -> (f64, f64) {
        let mut sums = ResolventSums::new(simd);
        let mut xi = Lanes::splat(simd, 0.0);
        let mut error_bound = xi;
        for (segment, multiplicity) in self.layout.iter_multiplicities().enumerate() {
            self.load_sums(segment, &mut sums);
            let (term, term_error) = table.apply_fixed_time_form(simd, &sums);
            xi += term * multiplicity;
            error_bound += term_error * multiplicity;
        }
        (xi.reduce_sum(), error_bound.reduce_sum().abs())
    }
}
