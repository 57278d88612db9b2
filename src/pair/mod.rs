//! The graph diffusion distance of two graphs (Hammond et al. 2013):
//!
//! ```text
//! ξ(t) = ‖exp(−tL₁) − exp(−tL₂)‖²        d = sup √ξ(t)
//! ```
//!
//! With L₁ = VΛVᵀ, L₂ = UMUᵀ and the couplings C = Vᵀ(L₁ − L₂)U,
//!
//! ```text
//! ξ(t) = Σᵢⱼ (Cᵢⱼ Dᵢⱼ)²        Dᵢⱼ = (exp(−tλᵢ) − exp(−tμⱼ)) / (μⱼ − λᵢ)
//! ```
//!
//! No term is negative, so the sum has no cancellation. Each time costs O(n²).

mod amplitudes;
mod terms;

use std::ops::RangeInclusive;

use nalgebra::DMatrix;

use amplitudes::Amplitudes;
use terms::sum_squared_terms;

use crate::graph::require_same_size;
use crate::linalg::{as_view, multiply_matrices};
use crate::maximize::{Maximum, compute_octave_range, maximize_curve};
use crate::parallel::join;
use crate::simd::vectorized;
use crate::spectrum::{DECAY_CUTOFF, validate_time};
use crate::{Error, Graph, Job, Result, Spectrum, Time};

/// The documented relative accuracy is 1e-8 up to this condition number (the ratio of the largest
/// to the smallest non-zero eigenvalue), and 1e-6 beyond it.
const WELL_CONDITIONED_LIMIT: f64 = 1e6;
/// The strict tolerance applies with a margin of one decade around that limit.
const STRICT_RTOL_MAX_CONDITION: f64 = 10.0 * WELL_CONDITIONED_LIMIT;
/// The estimated rounding error may reach a twentieth of each documented accuracy.
const STRICT_RTOL: f64 = 5e-10;
const RELAXED_RTOL: f64 = 5e-8;
/// Above this condition number, a distance is refused if its estimated relative error exceeds
/// `UNRESOLVABLE_RTOL`, a fifth of the documented accuracy.
const UNRESOLVABLE_MIN_CONDITION: f64 = 100.0 * WELL_CONDITIONED_LIMIT;
const UNRESOLVABLE_RTOL: f64 = 2e-7;
/// A maximum that exceeds the limit at infinity by less than this is that limit plus rounding.
const LIMIT_RTOL: f64 = 1e-9;
/// The formula for ξ(∞) from the null spaces is a difference, which cancels below this value.
const MIN_DIRECT_LIMIT: f64 = 1e-3;
/// A default curve starts at this tλ of the largest eigenvalue, where ξ is still negligible.
const CURVE_START_EXPONENT: f64 = 0.01;
/// At this tλ every decay factor is exactly zero, so later times can be clamped to it.
const MAX_DECAY_EXPONENT: f64 = 400.0;

/// A distance between two heat kernels, and its time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DiffusionDistance {
    pub distance: f64,
    /// At the peak, this is infinite if the distance is the limit of √ξ, and zero for equal graphs.
    pub time: f64,
}

impl DiffusionDistance {
    /// Returns the supremum of √ξ, given the `maximum` of ξ / `scale`² and the `limit` of √ξ.
    pub(crate) fn from_maximum(maximum: Maximum, scale: f64, limit: f64) -> Self {
        let distance = scale * maximum.value.sqrt();
        if limit > 0.0 && distance <= limit * (1.0 + LIMIT_RTOL) {
            return Self { distance: limit, time: f64::INFINITY };
        }
        Self { distance, time: maximum.log2_time.exp2() }
    }

    /// Whether the rounding error of both heat kernels is negligible beside this distance.
    pub(crate) fn is_above_rounding_error(self, graphs: &[GraphWithSpectrum; 2]) -> bool {
        let range = EigenvalueRange::from_graphs(graphs);
        let is_well_conditioned = range.max <= STRICT_RTOL_MAX_CONDITION * range.min_nonzero;
        let rtol = if is_well_conditioned { STRICT_RTOL } else { RELAXED_RTOL };
        let tolerance = rtol * self.distance;
        graphs.iter().all(|member| member.spectrum.estimate_rounding_error(self.time) < tolerance)
    }
}

/// Returns the graph diffusion distance: √ξ at its supremum, or at a fixed time.
pub fn gdd(first: &Graph, second: &Graph, time: Time, job: &Job) -> Result<DiffusionDistance> {
    let fixed_time = time.resolve_without_spectrum()?;
    Pair::with_graphs(first, second, job, |pair| pair.compute_distance(fixed_time))
}

#[derive(Clone, Copy)]
pub(crate) struct GraphWithSpectrum<'a> {
    pub graph: &'a Graph,
    pub spectrum: &'a Spectrum,
}

/// The extreme eigenvalues of several graphs.
struct EigenvalueRange {
    /// Infinite if no graph has a non-zero eigenvalue.
    min_nonzero: f64,
    max: f64,
}

impl EigenvalueRange {
    fn from_graphs(graphs: &[GraphWithSpectrum]) -> Self {
        let mut range = Self { min_nonzero: f64::INFINITY, max: 0.0 };
        for member in graphs {
            range.min_nonzero = range.min_nonzero.min(member.spectrum.min_nonzero_eigenvalue());
            range.max = range.max.max(member.spectrum.max_eigenvalue());
        }
        range
    }
}

/// Returns a range of log₂ t that contains the peak of ξ for any two of the `graphs`.
pub(crate) fn compute_peak_octaves(graphs: &[GraphWithSpectrum]) -> RangeInclusive<i32> {
    let range = EigenvalueRange::from_graphs(graphs);
    if range.max == 0.0 {
        return 0..=1;
    }
    // With a common null space, every term of ξ decreases after t = 1/λ. Otherwise ξ can increase
    // until every mode has decayed.
    let share_null_space =
        graphs.iter().all(|member| member.graph.has_null_space_of(graphs[0].graph));
    let last_exponent = if share_null_space { 1.0 } else { DECAY_CUTOFF };
    compute_octave_range(range.max.recip(), last_exponent / range.min_nonzero)
}

/// Two graphs with their spectra, which evaluates the difference of their heat kernels.
///
/// It starts with the fast amplitudes, and replaces them with the accurate ones when a distance is
/// close to their rounding error.
pub struct Pair<'a> {
    graphs: [GraphWithSpectrum<'a>; 2],
    /// The first graph's weights minus the second's, if known more accurately than by subtraction.
    weight_difference: Option<&'a DMatrix<f64>>,
    /// `None` for equal graphs.
    amplitudes: Option<Amplitudes>,
    job: &'a Job,
}

impl<'a> Pair<'a> {
    /// Computes the spectra of both graphs, and calls `callback` with the pair that borrows them.
    pub fn with_graphs<T>(
        first: &Graph,
        second: &Graph,
        job: &Job,
        callback: impl FnOnce(&mut Pair) -> Result<T>,
    ) -> Result<T> {
        require_same_size(first, second)?;
        let (first_spectrum, second_spectrum) =
            join(|| Spectrum::new(first, job), || Spectrum::new(second, job));
        let graphs = [
            GraphWithSpectrum { graph: first, spectrum: &first_spectrum? },
            GraphWithSpectrum { graph: second, spectrum: &second_spectrum? },
        ];
        callback(&mut Pair::new(graphs, job)?)
    }

    pub(crate) fn new(graphs: [GraphWithSpectrum<'a>; 2], job: &'a Job) -> Result<Self> {
        Self::with_weight_difference(graphs, None, job)
    }

    pub(crate) fn with_weight_difference(
        graphs: [GraphWithSpectrum<'a>; 2],
        weight_difference: Option<&'a DMatrix<f64>>,
        job: &'a Job,
    ) -> Result<Self> {
        let [first, second] = graphs.map(|member| member.graph);
        let has_equal_weights = match weight_difference {
            Some(difference) => difference.iter().all(|&weight| weight == 0.0),
            None => first.weights() == second.weights(),
        };
        let amplitudes = if has_equal_weights && first.normalizers() == second.normalizers() {
            None
        } else {
            Some(Amplitudes::from_eigenvector_overlaps(graphs, job)?)
        };
        Ok(Self { graphs, weight_difference, amplitudes, job })
    }

    /// Returns √ξ at `fixed_time`, which may be infinite, or at its supremum if that is `None`.
    pub fn compute_distance(&mut self, fixed_time: Option<f64>) -> Result<DiffusionDistance> {
        let Some(time) = fixed_time else { return self.find_peak() };
        let estimate = DiffusionDistance { distance: self.evaluate_distance(time)?, time };
        if estimate.is_above_rounding_error(&self.graphs) {
            return Ok(estimate);
        }
        self.find_peak()?;
        // The fast amplitudes can be accurate enough at the peak, but not at a time far from it.
        if let Some(Amplitudes { rounding_error: None, .. }) = self.amplitudes {
            let accurate = self.compute_accurate_amplitudes()?;
            let fast_error = self.graphs[0].spectrum.estimate_rounding_error(time);
            if accurate.rounding_error.is_some_and(|error| error < fast_error) {
                self.amplitudes = Some(accurate);
            }
        }
        Ok(DiffusionDistance { distance: self.evaluate_distance(time)?, time })
    }

    /// Returns ξ at each time.
    pub fn compute_curve(&mut self, times: &[f64]) -> Result<Vec<f64>> {
        self.find_peak()?; // selects amplitudes that are accurate enough
        self.job.try_map(times, |&time| Ok(self.evaluate_distance(time)?.powi(2)))
    }

    /// Returns `count` times, evenly spaced in log t, from before ξ rises until it has converged.
    pub fn choose_curve_times(&self, count: usize) -> Vec<f64> {
        let mut range = EigenvalueRange::from_graphs(&self.graphs);
        if range.max == 0.0 {
            range = EigenvalueRange { min_nonzero: 1.0, max: 1.0 };
        }
        let log_start = (CURVE_START_EXPONENT / range.max).ln();
        let log_span = (DECAY_CUTOFF / range.min_nonzero).ln() - log_start;
        (0..count).map(|k| (log_start + log_span * k as f64 / (count - 1) as f64).exp()).collect()
    }

    /// Returns each node's contribution to ξ, and the distance. The contribution is the squared
    /// norm of the node's column in the difference of the heat kernels.
    pub fn compute_node_contributions(
        &mut self,
        fixed_time: Option<f64>,
    ) -> Result<(Vec<f64>, DiffusionDistance)> {
        let result = self.compute_distance(fixed_time)?;
        let node_count = self.graphs[0].graph.node_count();
        let Some(amplitudes) = &self.amplitudes else { return Ok((vec![0.0; node_count], result)) };
        let mut terms = DMatrix::zeros(node_count, node_count);
        self.evaluate_scaled_xi(amplitudes, result.time, Some(&mut terms));
        let eigenvectors = self.graphs[0].spectrum.eigenvectors();
        let by_node = multiply_matrices(&as_view(&terms).to_transposed(), eigenvectors, self.job)?;
        let contributions =
            by_node.column_iter().map(|column| (amplitudes.scale * column.norm()).powi(2));
        Ok((contributions.collect(), result))
    }

    fn compute_accurate_amplitudes(&self) -> Result<Amplitudes> {
        Amplitudes::from_weight_differences(self.graphs, self.weight_difference, self.job)
    }

    /// Returns the supremum of √ξ, after switching to the accurate amplitudes if it needs them.
    fn find_peak(&mut self) -> Result<DiffusionDistance> {
        let Some(amplitudes) = &self.amplitudes else { return Ok(DiffusionDistance::default()) };
        let evaluate = |time| self.evaluate_scaled_xi(amplitudes, time, None);
        let maximum = maximize_curve(compute_peak_octaves(&self.graphs), self.job, evaluate)?;
        let limit = self.evaluate_distance(f64::INFINITY)?;
        let peak = DiffusionDistance::from_maximum(maximum, amplitudes.scale, limit);

        let Some(rounding_error) = amplitudes.rounding_error else {
            if peak.is_above_rounding_error(&self.graphs) {
                return Ok(peak);
            }
            self.amplitudes = Some(self.compute_accurate_amplitudes()?);
            return self.find_peak();
        };
        // In a very wide spectrum, changes that cancel each other can leave only rounding error.
        let range = EigenvalueRange::from_graphs(&self.graphs);
        let condition = range.max / range.min_nonzero;
        if condition > UNRESOLVABLE_MIN_CONDITION
            && rounding_error > UNRESOLVABLE_RTOL * peak.distance
        {
            return Err(Error::Unresolvable { distance: peak.distance, condition });
        }
        Ok(peak)
    }

    /// Returns √ξ at `time`, from the current amplitudes.
    fn evaluate_distance(&self, time: f64) -> Result<f64> {
        validate_time(time)?;
        let Some(amplitudes) = &self.amplitudes else { return Ok(0.0) };
        if time == f64::INFINITY {
            let [first, second] = self.graphs.map(|member| member.graph);
            let limit = first.compute_limit_distance_squared(second);
            if limit > MIN_DIRECT_LIMIT || first.has_null_space_of(second) {
                return Ok(limit.sqrt());
            }
        }
        Ok(amplitudes.scale * self.evaluate_scaled_xi(amplitudes, time, None).sqrt())
    }

    /// Returns ξ(t) / scale², and writes each Cᵢⱼ Dᵢⱼ / scale to `terms` if that is given.
    fn evaluate_scaled_xi(
        &self,
        amplitudes: &Amplitudes,
        time: f64,
        terms: Option<&mut DMatrix<f64>>,
    ) -> f64 {
        let min_eigenvalue = EigenvalueRange::from_graphs(&self.graphs).min_nonzero;
        let time = time.min(MAX_DECAY_EXPONENT / min_eigenvalue);
        let spectra = self.graphs.map(|member| member.spectrum);
        let amplitudes = &amplitudes.values;
        vectorized!(self.job, |simd| sum_squared_terms(simd, spectra, amplitudes, time, terms))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Laplacian;
    use crate::tests::{
        LAPLACIANS, assert_close, build_graph, build_random_graph, compute_reference_kernel,
        list_simd_jobs,
    };

    fn build_graph_pair(laplacian: Laplacian) -> [Graph; 2] {
        [0.1, 0.4].map(|density| build_random_graph(19, 2, density).with_laplacian(laplacian))
    }

    #[test]
    fn node_contributions_match_reference_kernels() {
        let time = 0.02;
        for [first, second] in LAPLACIANS.map(build_graph_pair) {
            let difference =
                compute_reference_kernel(&first, time) - compute_reference_kernel(&second, time);
            for job in list_simd_jobs() {
                let compute = |pair: &mut Pair| pair.compute_node_contributions(Some(time));
                let (contributions, result) =
                    Pair::with_graphs(&first, &second, &job, compute).unwrap();
                assert_close(result.distance, difference.norm(), 1e-10);
                for (&actual, column) in contributions.iter().zip(difference.column_iter()) {
                    assert_close(actual, column.norm_squared(), 1e-8);
                }
            }
        }
    }

    #[test]
    fn curve_maximum_matches_gdd() {
        for [first, second] in LAPLACIANS.map(build_graph_pair) {
            for job in list_simd_jobs() {
                let compute = |pair: &mut Pair| pair.compute_curve(&pair.choose_curve_times(2000));
                let curve = Pair::with_graphs(&first, &second, &job, compute).unwrap();
                let distance = gdd(&first, &second, Time::Peak, &job).unwrap().distance;
                assert_close(curve.into_iter().fold(0.0, f64::max), distance * distance, 1e-4);
            }
        }
    }

    /// The change of 1e-11 is near the rounding error of the kernels, and that of 1e-30 is below
    /// the rounding error of the strengths too.
    #[test]
    fn gdd_is_linear_in_small_change() {
        for laplacian in LAPLACIANS {
            let build_ring = |chord_weight: f64| {
                let weight = |m: usize, n: usize| match [m, n] {
                    [1, 4] => chord_weight,
                    _ if n == m + 1 || n == m + 6 => (1 + n) as f64,
                    _ => 0.0,
                };
                build_graph(7, weight).with_laplacian(laplacian)
            };
            let compute_slope = |weight: f64| {
                let result =
                    gdd(&build_ring(0.0), &build_ring(weight), Time::Peak, &Job::default());
                result.unwrap().distance / weight
            };
            assert_close(compute_slope(1e-4), compute_slope(1e-11), 1e-4);
            assert_close(compute_slope(1e-30), compute_slope(1e-11), 1e-9);
        }
    }

    #[test]
    fn gdd_normalized_is_scale_invariant() {
        let graph = build_random_graph(12, 3, 0.5).with_laplacian(Laplacian::Normalized);
        let scaled =
            Graph::new(graph.weights() * 3e9).unwrap().with_laplacian(Laplacian::Normalized);
        assert!(gdd(&graph, &scaled, Time::Peak, &Job::default()).unwrap().distance < 1e-15);
    }
}
