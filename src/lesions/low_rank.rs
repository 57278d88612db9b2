//! The distance of a lesion of low rank r, from the spectrum of the intact graph.
//!
//! It takes O(nr² + r³) operations, and shares its scan and its refinement with
//! [`edges::search`](crate::edges::search). A result whose estimated error is too large is
//! discarded, so that the caller falls back to an eigensolve.

use std::f64::consts::E;

use nalgebra::DMatrix;
use pulp::Simd;

use super::Lesion;
use super::factor::{LesionFactor, Support};
use super::trace::{ResolventPair, SpectralWeights};
use crate::edges::bands::{BandOptions, BandPartition};
use crate::edges::rational::{FIXED_TIME, FIXED_TIME_PAIRS, POLYNOMIAL_TERMS, SCAN_WINDOW_LENGTH};
use crate::edges::resolvent::ResolventTable;
use crate::edges::search::{
    SCAN_ERROR, SearchState, SearchTables, convert_samples_to_bounds, select_next_bracket,
};
use crate::linalg::multiply_matrices;
use crate::maximize::Polynomial;
use crate::pair::GraphWithSpectrum;
use crate::simd::{Lanes, vectorized};
use crate::{DiffusionDistance, Job, Result};

/// The tolerances are below those of an edge, because Kron reduction can amplify the error.
const PEAK_BANDS: BandOptions = BandOptions { tolerance: 2e-10, cost_per_point: 32 };
const FIXED_TIME_BANDS: BandOptions = BandOptions { tolerance: 3e-14, cost_per_point: 26 };
/// The rounding errors of the spectrum and of 1 − gₖₖ change ξ by a few ε · tλ of itself, for the
/// largest eigenvalue λ. Up to this tλ, that is below a tenth of the documented accuracy.
const MAX_SCALED_RATE: f64 = 1e5;
/// Up to this condition number, the same errors are negligible at every time of the scan.
const MAX_SCAN_CONDITION: f64 = 1e9;
/// The fraction of ξ that the estimated errors may reach. The documented accuracy is 2e-8 of ξ, and
/// the rational approximations take up to 8e-9.
const XI_RTOL: f64 = 8e-9;
/// A smaller ξ may have lost terms to underflow.
const MIN_XI: f64 = 1e-200;
/// A curve that ends above this fraction of its highest sample may have its supremum at infinity.
const MIN_PLATEAU_FRACTION: f64 = 0.8;
/// The spectral weights may take the memory of this many n × n matrices. With the resolvents, a
/// thread then needs about as much as for an eigensolve.
const MAX_WEIGHT_MATRICES: usize = 8;

// The times of both methods in nanoseconds, as measured with AVX2. Only their ratios matter. The
// low-rank method has r² entries, and an eigensolve has n².
const SETUP_COST: f64 = 15e3;
const ENTRY_COST: f64 = 100.0;
const ENTRY_COST_PER_NODE: f64 = 0.7;
const ENTRY_COST_PER_COLUMN: f64 = 2.3;
const EIGENSOLVE_ENTRY_COST: f64 = 45.0;
const EIGENSOLVE_ENTRY_COST_PER_NODE: f64 = 0.2;

enum TimeMode {
    Peak(SearchTables),
    Fixed { time: f64, table: ResolventTable<FIXED_TIME_PAIRS> },
}

/// The tables that all lesions of a graph share.
pub(super) struct LowRankSolver<'a> {
    intact: GraphWithSpectrum<'a>,
    partition: BandPartition,
    time_mode: TimeMode,
}

impl<'a> LowRankSolver<'a> {
    /// Prepares for the distance at `fixed_time`, or at the peak if that is `None`.
    ///
    /// Returns `None` if no result could be accurate for that time and spectrum.
    pub fn new(intact: GraphWithSpectrum<'a>, fixed_time: Option<f64>) -> Option<Self> {
        let eigenvalues = intact.spectrum.nonzero_eigenvalues();
        let min_eigenvalue = *eigenvalues.first()?;
        let max_eigenvalue = *eigenvalues.last()?;
        let is_in_range = match fixed_time {
            Some(time) => time * max_eigenvalue <= MAX_SCALED_RATE,
            None => max_eigenvalue / min_eigenvalue <= MAX_SCAN_CONDITION,
        };
        if !is_in_range {
            return None;
        }
        let band_options = if fixed_time.is_some() { FIXED_TIME_BANDS } else { PEAK_BANDS };
        let partition = BandPartition::new(eigenvalues, band_options);
        let points = &partition.points;
        let time_mode = match fixed_time {
            Some(time) => {
                TimeMode::Fixed { time, table: ResolventTable::new(&FIXED_TIME, points, time) }
            }
            None => TimeMode::Peak(SearchTables::new(points, min_eigenvalue, max_eigenvalue)),
        };
        Some(Self { intact, partition, time_mode })
    }

    /// Returns the distance of a valid `lesion`, or `None` if an eigensolve is needed for its
    /// speed, its memory or its accuracy.
    pub fn measure_if_faster(
        &self,
        lesion: &Lesion,
        job: &Job,
    ) -> Result<Option<DiffusionDistance>> {
        let graph = self.intact.graph;
        let support = Support::new(graph, lesion);
        let weight_count = support.max_rank.pow(2) / 2 * self.partition.points.len();
        let max_weight_count = MAX_WEIGHT_MATRICES * graph.node_count().pow(2);
        if weight_count > max_weight_count
            || !is_faster_than_eigensolve(support.max_rank, graph.node_count())
        {
            return Ok(None);
        }
        self.measure_lesion(&LesionFactor::new(graph, lesion, support, job)?, job)
    }

    /// Returns the distance of the lesion with this `factor`, unless it could be inaccurate.
    fn measure_lesion(
        &self,
        factor: &LesionFactor,
        job: &Job,
    ) -> Result<Option<DiffusionDistance>> {
        if factor.rank() == factor.kron_rank {
            let time = if let TimeMode::Fixed { time, .. } = self.time_mode { time } else { 0.0 };
            return Ok(Some(DiffusionDistance { distance: 0.0, time }));
        }
        let projections = self.project_factor(factor, job)?;
        vectorized!(job, |simd| {
            let weights =
                SpectralWeights::new(simd, &self.partition, &projections, factor.kron_rank, job)?;
            match &self.time_mode {
                TimeMode::Peak(tables) => self.find_peak(simd, tables, &weights, job),
                TimeMode::Fixed { time, table } => {
                    let pair = ResolventPair::new(simd, table, &weights, job)?;
                    let (xi, form_error) = pair.evaluate_fixed_time(simd, table);
                    Ok(accept_estimate(xi, form_error + pair.rounding_error, *time))
                }
            }
        })
    }

    /// Returns z/√λ, with a row for each non-zero eigenvalue and a column for each of `factor`.
    fn project_factor(&self, factor: &LesionFactor, job: &Job) -> Result<DMatrix<f64>> {
        let spectrum = self.intact.spectrum;
        let eigenvalues = spectrum.nonzero_eigenvalues();
        let mut entries = Vec::with_capacity(eigenvalues.len() * factor.nodes.len());
        for &node in &factor.nodes {
            entries.extend_from_slice(spectrum.nonzero_eigenvectors_at(node));
        }
        let eigenvectors = DMatrix::from_vec(eigenvalues.len(), factor.nodes.len(), entries);
        let mut projections = multiply_matrices(&eigenvectors, &factor.columns, job)?;
        let scales: Vec<f64> = eigenvalues.iter().map(|value| value.sqrt().recip()).collect();
        for column in projections.as_mut_slice().chunks_exact_mut(scales.len()) {
            for (entry, scale) in column.iter_mut().zip(&scales) {
                *entry *= scale;
            }
        }
        Ok(projections)
    }

    /// Maximizes ξ over time, by the branch and bound of [`search`](crate::edges::search).
    ///
    /// Every lane holds the same curve.
    #[inline(always)]
    fn find_peak<S: Simd>(
        &self,
        simd: S,
        tables: &SearchTables,
        weights: &SpectralWeights<S>,
        job: &Job,
    ) -> Result<Option<DiffusionDistance>> {
        let Some(samples) = self.scan_curve(simd, tables, weights, job)? else { return Ok(None) };
        let zero = Lanes::splat(simd, 0.0);
        // The bound of bracket k is at index k + 1.
        let mut bounds = vec![zero];
        for sample in samples {
            bounds.push(Lanes::splat(simd, sample));
        }
        let first_bracket = convert_samples_to_bounds(simd, tables.bracket_bound, &mut bounds);
        let mut next_bracket = Some(first_bracket.as_slice()[0] as usize);
        let mut best_value = zero;
        let mut time = 0.0;
        let mut rounding_error = 0.0;
        while let Some(bracket) = next_bracket {
            let scaled_rate = tables.scan_times[bracket] * self.intact.spectrum.max_eigenvalue();
            if scaled_rate > MAX_SCALED_RATE {
                return Ok(None);
            }
            let table = tables.get_refinement_table(bracket);
            let pair = ResolventPair::new(simd, table, weights, job)?;
            rounding_error += pair.rounding_error;
            let mut polynomial = Polynomial([zero; POLYNOMIAL_TERMS]);
            let coefficients = pair.evaluate_window::<_, POLYNOMIAL_TERMS>(simd, table);
            for power in 0..POLYNOMIAL_TERMS {
                polynomial.0[power] = Lanes::splat(simd, coefficients[power]);
            }
            let state = SearchState {
                best_value,
                previous_bound: bounds[bracket],
                next_bound: bounds[bracket + 2],
                distant_bound: zero,
            };
            let refinement = tables.maximize_polynomial(simd, bracket, &polynomial, state);
            if refinement.peak.greater_than(best_value).any() {
                best_value = refinement.peak;
                time = refinement.time.as_slice()[0];
            }
            bounds[bracket] = refinement.previous_bound;
            bounds[bracket + 1] = zero;
            bounds[bracket + 2] = refinement.next_bound;
            next_bracket = select_next_bracket(&bounds[1..], 0, refinement.threshold.as_slice()[0]);
        }
        Ok(accept_estimate(best_value.as_slice()[0], rounding_error, time))
    }

    /// Returns ξ at the scan times up to its latest possible peak, or `None` if its supremum may be
    /// its limit, as for a lesion that splits a component.
    #[inline(always)]
    fn scan_curve<S: Simd>(
        &self,
        simd: S,
        tables: &SearchTables,
        weights: &SpectralWeights<S>,
        job: &Job,
    ) -> Result<Option<Vec<f64>>> {
        let coarse_weights = weights.compress_for_scan(simd, tables);
        let mut samples = Vec::new();
        let mut peak = 0.0;
        let mut last_sample = 0.0;
        for (window, times) in tables.scan_times.chunks(SCAN_WINDOW_LENGTH).enumerate() {
            let table = tables.get_scan_table(window);
            let pair = ResolventPair::new(simd, table, &coarse_weights, job)?;
            for sample in pair.evaluate_window::<_, SCAN_WINDOW_LENGTH>(simd, table) {
                last_sample = sample.max(0.0);
                peak = last_sample.max(peak);
                samples.push(last_sample);
            }
            // ξ decreases once tμ ≥ 1 for the lesioned graph's slowest rate μ. By Weyl's
            // inequality, exp(−tμ) exceeds the reference's slowest decay factor by at most √ξ.
            let exponent =
                times[SCAN_WINDOW_LENGTH - 1] * self.intact.spectrum.min_nonzero_eigenvalue();
            let max_distance = (last_sample + SCAN_ERROR * peak).sqrt();
            if (-exponent).exp() + max_distance <= E.recip() {
                return Ok(Some(samples));
            }
        }
        // The reference's heat kernel has converged, so ξ cannot increase any more.
        Ok((last_sample < MIN_PLATEAU_FRACTION * peak).then_some(samples))
    }
}

/// Compares the estimated costs of both methods for a lesion of this `rank`.
fn is_faster_than_eigensolve(rank: usize, node_count: usize) -> bool {
    let rank = rank as f64;
    let size = node_count as f64;
    let entry_cost = ENTRY_COST + ENTRY_COST_PER_NODE * size + ENTRY_COST_PER_COLUMN * rank;
    let eigensolve_entry_cost = EIGENSOLVE_ENTRY_COST + EIGENSOLVE_ENTRY_COST_PER_NODE * size;
    SETUP_COST + entry_cost * rank * rank < eigensolve_entry_cost * size * size
}

/// Returns the distance √`xi` at `time`, unless the `error` of `xi` is too large or either is NaN.
fn accept_estimate(xi: f64, error: f64, time: f64) -> Option<DiffusionDistance> {
    let is_accurate = (MIN_XI..f64::MAX).contains(&xi) && error < XI_RTOL * xi;
    is_accurate.then(|| DiffusionDistance { distance: xi.sqrt(), time })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lesions::eigensolve::measure_by_eigensolve;
    use crate::tests::{LAPLACIANS, assert_close, build_graph, build_random_graph, list_simd_jobs};
    use crate::{Graph, Spectrum, Time};

    /// Returns the result of the low-rank method, whatever its cost, and that of an eigensolve.
    fn measure_by_both_methods(
        graph: &Graph,
        lesion: &Lesion,
        time: Time,
        job: &Job,
    ) -> (Option<DiffusionDistance>, DiffusionDistance) {
        let spectrum = &Spectrum::new(graph, job).unwrap();
        let intact = GraphWithSpectrum { graph, spectrum };
        let fixed_time = time.resolve_for_spectrum(spectrum).unwrap();
        let factor = LesionFactor::new(graph, lesion, Support::new(graph, lesion), job).unwrap();
        let solver = LowRankSolver::new(intact, fixed_time).unwrap();
        let expected = measure_by_eigensolve(intact, lesion, fixed_time, job).unwrap();
        (solver.measure_lesion(&factor, job).unwrap(), expected)
    }

    /// Returns a ring of 12 nodes with the leaf 12 at node 0, and the isolated node 13.
    fn build_ring_with_leaf() -> Graph {
        build_graph(14, |m, n| {
            f64::from((n == m + 1 && n < 12) || (m == 0 && matches!(n, 11 | 12)))
        })
    }

    /// The largest region has more Kron columns than a panel of any instruction set.
    #[test]
    fn measure_lesion_matches_eigensolve() {
        for laplacian in LAPLACIANS {
            let graph = build_random_graph(37, 1, 0.4).with_laplacian(laplacian);
            let damage_edges = |step: usize, fraction: f64| {
                let edges = graph.list_edges().into_iter().step_by(step);
                Lesion::Edges(edges.map(|pair| (pair, fraction)).collect())
            };
            let lesions = [
                Lesion::Nodes(vec![5]),
                Lesion::Nodes(vec![30, 2, 11]),
                Lesion::Nodes((0..17).collect()),
                damage_edges(9, 1.0),
                damage_edges(40, 1e-30),
            ];
            for job in list_simd_jobs() {
                for lesion in &lesions {
                    for time in [Time::Peak, Time::Slow, Time::Fixed(1e-4)] {
                        let (actual, expected) =
                            measure_by_both_methods(&graph, lesion, time, &job);
                        assert_close(actual.unwrap().distance, expected.distance, 1e-8);
                        assert_close(actual.unwrap().time, expected.time, 1e-5);
                    }
                }
            }
        }
    }

    #[test]
    fn measure_lesion_is_zero_for_leaf_and_isolated_node() {
        for node in [12, 13] {
            for time in [Time::Peak, Time::Slow] {
                let lesion = Lesion::Nodes(vec![node]);
                let (actual, expected) = measure_by_both_methods(
                    &build_ring_with_leaf(),
                    &lesion,
                    time,
                    &Job::default(),
                );
                assert_eq!(actual, Some(expected));
                assert_eq!(expected.distance, 0.0);
            }
        }
    }

    #[test]
    fn measure_lesion_solves_cut_vertex_only_at_fixed_time() {
        let graph = build_ring_with_leaf();
        let measure =
            |time| measure_by_both_methods(&graph, &Lesion::Nodes(vec![0]), time, &Job::default());
        let (actual, _) = measure(Time::Peak);
        assert_eq!(actual, None);
        let (actual, expected) = measure(Time::Slow);
        assert_close(actual.unwrap().distance, expected.distance, 1e-8);
    }

    #[test]
    fn measure_lesion_discards_result_at_late_time() {
        let graph = build_ring_with_leaf();
        let lesion = Lesion::Nodes(vec![4]);
        let (actual, _) =
            measure_by_both_methods(&graph, &lesion, Time::Fixed(1e3), &Job::default());
        assert_eq!(actual, None);
    }

    #[test]
    fn is_faster_than_eigensolve_only_for_low_rank() {
        assert!(is_faster_than_eigensolve(100, 400));
        assert!(!is_faster_than_eigensolve(250, 400));
    }
}
