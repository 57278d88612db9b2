//! Compresses the spectral weights of many close eigenvalues onto a few interpolation points.
//!
//! ξ depends on the weights νᵢ at the eigenvalues λᵢ only through functions that are analytic and
//! bounded for Re λ > 0. Lagrange interpolation can therefore redistribute the weights in a band of
//! eigenvalues to a few Chebyshev points, and the cost of every later step is independent of the
//! size of the graph. The interpolation is in u = (λ − c)/(λ + c), where c is the band's center,
//! because that maps the half-plane to the unit disk.

use std::ops::Range;

use pulp::Simd;

use crate::chebyshev;
use crate::simd::{Lanes, MAX_REGISTER_WIDTH};
use crate::small_matrix::SmallMatrix;

/// Bands start at multiples of this many eigenvalues, so that their loads are aligned.
const BLOCK_LENGTH: usize = MAX_REGISTER_WIDTH;
/// The weights of a band of this length still fit in the L1 cache.
pub(super) const MAX_BAND_LENGTH: usize = 16 * BLOCK_LENGTH;
/// The last point's weight is a remainder, so the interpolation matrix needs two points to have a row.
const MIN_POINTS_PER_BAND: usize = 2;
/// Limits the search for the cheapest partition.
const MAX_POINTS_PER_BAND: usize = 18;
/// The fixed cost of a band, in multiplications.
const BAND_OVERHEAD: usize = 30;
/// A product with fewer rows than this is limited by latency, and costs as much as this many.
const MIN_COST_PER_EIGENVALUE: usize = 4;
/// Keeps the points of a band of equal eigenvalues distinct. It is a width in u.
const MIN_HALF_WIDTH: f64 = 1e-9;
/// With k points, the interpolation error is below this factor over rᵏ, where r is the parameter of
/// the largest Bernstein ellipse in the unit disk. The factor is measured on single eigenvalues.
const INTERPOLATION_ERROR_FACTOR: f64 = 3.6;

/// The parameters that decide how a spectrum is partitioned.
#[derive(Clone, Copy)]
pub(crate) struct BandOptions {
    /// The interpolation error that is allowed in ξ, relative to its peak.
    pub tolerance: f64,
    /// The number of multiplications that each point costs in later steps.
    pub cost_per_point: usize,
}

pub(crate) struct Band {
    /// The indices of the band's eigenvalues. The start is a multiple of `BLOCK_LENGTH`.
    pub eigenvalue_range: Range<usize>,
    inverse_eigenvalues: Vec<f64>,
    point_range: Range<usize>,
    /// The Lagrange polynomials of all points but the last, evaluated at each eigenvalue. It is
    /// `None` if the points are the eigenvalues themselves.
    interpolation: Option<SmallMatrix>,
}

/// A partition of the spectrum into bands.
pub(crate) struct BandPartition {
    pub bands: Vec<Band>,
    /// The interpolation points of all bands, in ascending order up to rounding.
    pub points: Vec<f64>,
}

impl BandPartition {
    /// Returns the cheapest partition of the ascending `eigenvalues` that meets the tolerance.
    pub fn new(eigenvalues: &[f64], options: BandOptions) -> Self {
        let mut bands = Vec::new();
        let mut points = Vec::new();
        for (eigenvalue_range, point_count) in find_cheapest_partition(eigenvalues, options) {
            let band_eigenvalues = &eigenvalues[eigenvalue_range.clone()];
            let first_point = points.len();
            let interpolation = if point_count == band_eigenvalues.len() {
                points.extend(band_eigenvalues);
                None
            } else {
                let (band_points, matrix) = build_interpolation(band_eigenvalues, point_count);
                points.extend(band_points);
                Some(matrix)
            };
            bands.push(Band {
                eigenvalue_range,
                inverse_eigenvalues: band_eigenvalues.iter().map(|value| value.recip()).collect(),
                point_range: first_point..points.len(),
                interpolation,
            });
        }
        Self { bands, points }
    }
}

/// Returns Chebyshev points in u that span `eigenvalues`, and their interpolation matrix.
fn build_interpolation(eigenvalues: &[f64], point_count: usize) -> (Vec<f64>, SmallMatrix) {
    let smallest = eigenvalues[0];
    let largest = eigenvalues[eigenvalues.len() - 1];
    let center = smallest.sqrt() * largest.sqrt();
    let map_to_disk = |eigenvalue: f64| (eigenvalue - center) / (eigenvalue + center);
    let map_from_disk = |u: f64| center * ((1.0 + u) / (1.0 - u));
    let half_width = map_to_disk(largest).max(MIN_HALF_WIDTH);
    let abscissas: Vec<f64> =
        (0..point_count).map(|index| -chebyshev::compute_point(index, point_count)).collect();
    let points = abscissas.iter().map(|abscissa| map_from_disk(half_width * abscissa)).collect();

    let evaluate_basis = chebyshev::build_lagrange_basis(&abscissas);
    let mut basis_values = vec![0.0; point_count];
    let matrix = SmallMatrix::from_fn(point_count - 1, eigenvalues.len(), |index, column| {
        evaluate_basis(map_to_disk(eigenvalues[index]) / half_width, &mut basis_values);
        column.copy_from_slice(&basis_values[..point_count - 1]);
    });
    (points, matrix)
}

impl Band {
    /// Writes the band's range of `point_weights`, and returns the sum of its weights.
    ///
    /// `compute_weight(i, inverse)` returns the weight of the band's eigenvalue i, where `inverse`
    /// is a close upper bound on its 1/λ.
    #[inline(always)]
    pub fn compress_weights<S: Simd>(
        &self,
        simd: S,
        compute_weight: impl Fn(usize, f64) -> Lanes<S> + Copy,
        point_weights: &mut [Lanes<S>],
    ) -> Lanes<S> {
        let point_weights = &mut point_weights[self.point_range.clone()];
        let mut sum = Lanes::splat(simd, 0.0);
        let Some(interpolation) = &self.interpolation else {
            for i in 0..point_weights.len() {
                point_weights[i] = compute_weight(i, self.inverse_eigenvalues[i]);
                sum += point_weights[i];
            }
            return sum;
        };
        const APPEND_INPUT_SUM: bool = true;
        let max_inverse = self.inverse_eigenvalues[0];
        interpolation.multiply_lazy_vector::<S, APPEND_INPUT_SUM>(
            simd,
            #[inline(always)]
            move |i| compute_weight(i, max_inverse),
            point_weights,
        );
        // The Lagrange polynomials sum to one, so the last point receives the remainder.
        let last = point_weights.len() - 1;
        let total = point_weights[last];
        for &weight in &point_weights[..last] {
            sum += weight;
        }
        point_weights[last] = total - sum;
        total
    }
}

/// The cheapest partition of a prefix of the spectrum, identified by its last band. The derived
/// order compares the cost first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct PrefixSolution {
    cost: usize,
    start_block: usize,
    point_count: usize,
}

/// Returns the eigenvalue range and the point count of each band, by dynamic programming.
fn find_cheapest_partition(
    eigenvalues: &[f64],
    BandOptions { tolerance, cost_per_point }: BandOptions,
) -> Vec<(Range<usize>, usize)> {
    // For k points, the tolerance limits the band's half-width in u, and so the ratio of its largest
    // to its smallest eigenvalue.
    let max_ratios: Vec<f64> = (1..=MAX_POINTS_PER_BAND)
        .map(|k| ((INTERPOLATION_ERROR_FACTOR / tolerance).ln() / k as f64).cosh().recip())
        .map(|half_width| ((1.0 + half_width) / (1.0 - half_width)).powi(2))
        .collect();
    let boundary = |block: usize| (block * BLOCK_LENGTH).min(eigenvalues.len());

    // `solutions[block]` covers the eigenvalues before `boundary(block)`.
    let mut solutions = vec![PrefixSolution::default()];
    for end_block in 1..=eigenvalues.len().div_ceil(BLOCK_LENGTH) {
        // The first candidate leaves the last block uncompressed.
        let block_length = boundary(end_block) - boundary(end_block - 1);
        let mut best = PrefixSolution {
            cost: solutions[end_block - 1].cost + block_length * (1 + cost_per_point),
            start_block: end_block - 1,
            point_count: block_length,
        };
        for start_block in end_block.saturating_sub(MAX_BAND_LENGTH / BLOCK_LENGTH)..end_block {
            let band = &eigenvalues[boundary(start_block)..boundary(end_block)];
            let ratio = band[band.len() - 1] / band[0];
            let required_count = 1 + max_ratios.partition_point(|&max_ratio| max_ratio < ratio);
            let point_count = required_count.max(MIN_POINTS_PER_BAND);
            if point_count < band.len() && point_count <= MAX_POINTS_PER_BAND {
                let product_cost = band.len() * (point_count - 1).max(MIN_COST_PER_EIGENVALUE);
                let band_cost = BAND_OVERHEAD + product_cost + point_count * cost_per_point;
                let cost = solutions[start_block].cost + band_cost;
                best = best.min(PrefixSolution { cost, start_block, point_count });
            }
        }
        solutions.push(best);
    }

    let mut bands = Vec::new();
    let mut end_block = solutions.len() - 1;
    while end_block > 0 {
        let PrefixSolution { start_block, point_count, .. } = solutions[end_block];
        bands.push((boundary(start_block)..boundary(end_block), point_count));
        end_block = start_block;
    }
    bands.reverse();
    bands
}

#[cfg(test)]
mod tests {
    use pulp::Scalar;

    use super::*;
    use crate::edges::rational::compute_interaction;

    /// Returns the weights at the points, if eigenvalue `index` has weight one and the others zero.
    fn compress_unit_weight(partition: &BandPartition, index: usize) -> Vec<f64> {
        let simd = Scalar::new();
        let mut weights = vec![Lanes::splat(simd, 0.0); partition.points.len()];
        for band in &partition.bands {
            let start = band.eigenvalue_range.start;
            let compute_weight = |i, _| Lanes::splat(simd, f64::from(start + i == index));
            band.compress_weights(simd, compute_weight, &mut weights);
        }
        weights.iter().map(|weight| weight.as_slice()[0]).collect()
    }

    /// A single eigenvalue is the worst case, because the errors of several partly cancel.
    fn assert_meets_tolerance(tolerance: f64, log_step: f64) {
        let eigenvalues: Vec<f64> = (0..150).map(|i| (log_step * f64::from(i)).exp()).collect();
        let partition =
            BandPartition::new(&eigenvalues, BandOptions { tolerance, cost_per_point: 30 });
        let point_count = partition.points.len();
        assert!(log_step > 0.01 || point_count < 75, "{point_count} points");
        for (index, &eigenvalue) in eigenvalues.iter().enumerate().step_by(7) {
            let weights = compress_unit_weight(&partition, index);
            for time in (-8..20).map(|k| (f64::from(k) / 4.0).exp2() / eigenvalue) {
                let evaluate = |point: f64| compute_interaction(time * point, 1.0);
                let terms = weights.iter().zip(&partition.points);
                let actual: f64 = terms.map(|(weight, &point)| weight * evaluate(point)).sum();
                let error = (actual - evaluate(eigenvalue)).abs() / compute_interaction(1.0, 1.0);
                assert!(error < tolerance, "{error:e} > {tolerance:e} for log_step {log_step}");
            }
        }
    }

    #[test]
    fn band_partition_meets_tolerance() {
        for tolerance in [4e-3, 2e-9, 3e-14] {
            for log_step in [0.0, 1e-5, 1e-3, 0.01, 0.03, 0.3] {
                assert_meets_tolerance(tolerance, log_step);
            }
        }
    }
}
