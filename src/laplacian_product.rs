//! Products of a Laplacian with eigenvectors, summed edge by edge.
//!
//! A dense product Dv − Av cancels for a slow mode v. Taking the difference across each edge before
//! multiplying by its weight avoids that.

use nalgebra::DMatrix;
use pulp::Simd;

use crate::simd::{Lanes, MAX_WIDTH, vectorized};
use crate::{Job, Result};

/// A smaller difference between two entries of a unit eigenvector is treated as zero.
///
/// Across a very strong edge the slow modes differ by less than their rounding error, which the
/// edge's weight would otherwise amplify without bound.
pub(crate) const EIGENVECTOR_NOISE_FLOOR: f64 = 1e-13;

/// The product Lv, with one row for each mode v and one column for each node m.
pub(crate) struct LaplacianProduct {
    /// (Lv)ₘ = rₘ Σₙ wₘₙ (rₘvₘ − rₙvₙ), where r holds the node scales.
    pub values: DMatrix<f64>,
    /// The same sum over the terms' absolute values, which scales the rounding error of `values`.
    pub magnitudes: DMatrix<f64>,
}

/// Multiplies each row of `modes` by the Laplacian with these edge weights and `node_scales`.
///
/// `get_weight(m, n)` must be symmetric, and may be negative.
pub(crate) fn multiply_laplacian(
    get_weight: impl Fn(usize, usize) -> f64,
    node_scales: &[f64],
    modes: &DMatrix<f64>,
    job: &Job,
) -> Result<LaplacianProduct> {
    let (mode_count, node_count) = modes.shape();
    let list_neighbors = |m| {
        let candidates = (0..node_count).map(|n| (n, get_weight(m, n)));
        candidates.filter(|&(_, weight)| weight != 0.0).collect()
    };
    let adjacency: Vec<Vec<(usize, f64)>> = (0..node_count).map(list_neighbors).collect();
    let mut values = DMatrix::zeros(mode_count, node_count);
    let mut magnitudes = DMatrix::zeros(mode_count, node_count);
    let batches = job.try_map((0..mode_count).step_by(MAX_WIDTH), |first_mode| {
        let batch = modes.rows(first_mode, MAX_WIDTH.min(mode_count - first_mode)).into_owned();
        let product =
            vectorized!(job, |simd| multiply_batch(simd, &adjacency, node_scales, &batch));
        Ok((first_mode, product))
    })?;
    for (first_mode, product) in batches {
        let batch_size = product.values.nrows();
        values.rows_mut(first_mode, batch_size).copy_from(&product.values);
        magnitudes.rows_mut(first_mode, batch_size).copy_from(&product.magnitudes);
    }
    Ok(LaplacianProduct { values, magnitudes })
}

/// Computes the product with one mode in each lane. `adjacency[m]` lists (neighbor, weight) pairs.
#[inline(always)]
fn multiply_batch<S: Simd>(
    simd: S,
    adjacency: &[Vec<(usize, f64)>],
    node_scales: &[f64],
    modes: &DMatrix<f64>,
) -> LaplacianProduct {
    let (mode_count, node_count) = modes.shape();
    // The clones supply only the shape: every entry is overwritten.
    let mut product = LaplacianProduct { values: modes.clone(), magnitudes: modes.clone() };
    let zero = Lanes::splat(simd, 0.0);
    let mut scaled_entries = vec![zero; node_count];
    // A slow mode's scaled entry at a weak node is as accurate as that at the strongest node.
    let positive_scales = node_scales.iter().copied().filter(|&scale| scale > 0.0);
    let min_scale = zero.splat_like(positive_scales.fold(f64::MAX, f64::min));
    let mut noise_floors = vec![zero; node_count];
    for first_mode in (0..mode_count).step_by(Lanes::<S>::WIDTH) {
        let range_of = |node: usize| node * mode_count + first_mode..(node + 1) * mode_count;
        for node in 0..node_count {
            let entries = Lanes::load(simd, &modes.as_slice()[range_of(node)]);
            scaled_entries[node] = entries * node_scales[node];
            noise_floors[node] =
                scaled_entries[node].abs().max(min_scale) * EIGENVECTOR_NOISE_FLOOR;
        }
        for m in 0..node_count {
            let mut sum = zero;
            let mut magnitude = zero;
            for &(n, weight) in &adjacency[m] {
                let difference = scaled_entries[m] - scaled_entries[n];
                let noise_floor = noise_floors[m].max(noise_floors[n]);
                let is_significant = difference.abs().greater_than(noise_floor);
                let term = is_significant.select(difference * weight, zero);
                sum += term;
                magnitude += term.abs();
            }
            (sum * node_scales[m]).store(&mut product.values.as_mut_slice()[range_of(m)]);
            (magnitude * node_scales[m]).store(&mut product.magnitudes.as_mut_slice()[range_of(m)]);
        }
    }
    product
}
