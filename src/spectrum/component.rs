//! The eigenpairs of one connected component, each eigenvalue with a small relative error.
//!
//! An ordinary eigensolver's error is proportional to the largest eigenvalue, and can exceed the
//! small ones. The ratio of the smallest non-zero eigenvalue to the largest selects the method:
//!
//! | Ratio | Method |
//! |---|---|
//! | At least [`SLOW_MODE_RATIO`] | The ordinary eigensolver |
//! | At least [`MIN_REFINABLE_RATIO`] | The same, then Rayleigh–Ritz refinement of the slow modes |
//! | Smaller | Jacobi rotations on a Cholesky factor that is computed without subtraction |

use std::ops::RangeInclusive;

use nalgebra::{DMatrix, DVector};

use crate::laplacian_product::multiply_laplacian;
use crate::linalg::{
    Eigenpairs, argsort, compute_eigenpairs, compute_eigenpairs_from_columns,
    compute_eigenpairs_from_factor, compute_norm, floor_power_of_two, multiply_matrices,
};
use crate::{Error, Graph, Job, Result};

/// An eigenvalue below this fraction of the largest has lost five digits, and is refined.
pub(super) const SLOW_MODE_RATIO: f64 = 1e-5;
/// Below this fraction of the largest eigenvalue, one refinement leaves too large an error.
const MIN_REFINABLE_RATIO: f64 = 1e-12;
/// The error of the Jacobi method's modes, in machine epsilons, at any ratio of eigenvalues.
const JACOBI_ERROR_AMPLIFICATION: f64 = 100.0;
/// The range of `f64`, with a margin for the times and the sums that are derived from a rate.
const SUPPORTED_RATES: RangeInclusive<f64> = 1e-304..=1e304;

/// The modes of a component, without its null vector.
pub(super) struct ComponentModes {
    pub eigenpairs: Eigenpairs,
    /// An estimate of the largest error of any mode, in machine epsilons.
    pub error_amplification: f64,
}

/// Computes the modes of the component of `graph` on the ascending `nodes`, at least two of them.
pub(super) fn solve_component(graph: &Graph, nodes: &[usize], job: &Job) -> Result<ComponentModes> {
    // Starting from 1 tests the normalizers for overflow only.
    let max_normalizer = nodes.iter().map(|&node| graph.normalizers()[node]).fold(1.0, f64::max);
    validate_rate(max_normalizer)?;
    let max_diagonal = nodes.iter().map(|&node| graph.laplacian_diagonal(node)).fold(0.0, f64::max);
    validate_rate(max_diagonal)?;

    // The eigensolver needs entries of order one, so it is given L / `scale`.
    let scale = floor_power_of_two(max_diagonal);
    let write_column = graph.laplacian_column_writer(nodes, scale.recip());
    let mut eigenpairs = compute_eigenpairs_from_columns(nodes.len(), &write_column, job)?;
    // That solve has used all of the progress budget.
    let job = &job.with_progress_budget(0.0);

    let order = argsort(&eigenpairs.values);
    let max_eigenvalue = eigenpairs.values[order[nodes.len() - 1]];
    let eigenvalue_ratio = eigenpairs.values[order[1]] / max_eigenvalue;
    let node_scales: Vec<f64> = nodes.iter().map(|&node| graph.node_scales()[node]).collect();
    let modes = if eigenvalue_ratio < MIN_REFINABLE_RATIO {
        let weights = graph.extract_subgraph_weights(nodes);
        let factor = compute_laplacian_factor(weights, &node_scales, job)?;
        let mut eigenpairs = compute_eigenpairs_from_factor(factor.columns.clone(), job)?;
        // With equal scales, every entry already has the same small error.
        if node_scales.iter().any(|&node_scale| node_scale != node_scales[0]) {
            let vectors = eigenpairs.vectors.as_mut_slice().chunks_exact_mut(nodes.len());
            job.try_map(vectors.zip(&eigenpairs.values), |(vector, &eigenvalue)| {
                factor.refine_entries(vector, eigenvalue);
                Ok(())
            })?;
        }
        ComponentModes { eigenpairs, error_amplification: JACOBI_ERROR_AMPLIFICATION }
    } else {
        let slow_limit = SLOW_MODE_RATIO * max_eigenvalue;
        let slow_modes = &order[..order.partition_point(|&j| eigenpairs.values[j] < slow_limit)];
        // The null mode is always among them.
        if slow_modes.len() > 1 {
            let get_weight = |m: usize, n: usize| graph.weights_of(nodes[m])[nodes[n]] / scale;
            refine_slow_modes(&mut eigenpairs, slow_modes, get_weight, &node_scales, job)?;
        }
        remove_null_mode(&mut eigenpairs);
        for value in &mut eigenpairs.values {
            *value *= scale;
        }
        let unrefined_error = eigenvalue_ratio.max(SLOW_MODE_RATIO).recip();
        let refined_error = SLOW_MODE_RATIO / eigenvalue_ratio;
        ComponentModes { eigenpairs, error_amplification: unrefined_error.max(refined_error) }
    };
    for &eigenvalue in &modes.eigenpairs.values {
        validate_rate(eigenvalue)?;
    }
    Ok(modes)
}

fn validate_rate(rate: f64) -> Result<()> {
    if SUPPORTED_RATES.contains(&rate) { Ok(()) } else { Err(Error::RateOutOfRange(rate)) }
}

/// Replaces the `slow_modes` by the Rayleigh–Ritz approximations in their span.
///
/// The Laplacian is applied edge by edge, so the new errors scale with the largest slow eigenvalue.
fn refine_slow_modes(
    eigenpairs: &mut Eigenpairs,
    slow_modes: &[usize],
    get_weight: impl Fn(usize, usize) -> f64,
    node_scales: &[f64],
    job: &Job,
) -> Result<()> {
    let basis = eigenpairs.vectors.select_columns(slow_modes);
    let product = multiply_laplacian(get_weight, node_scales, &basis.transpose(), job)?;
    let projected = multiply_matrices(&product.values, &basis, job)?;
    let scale = projected.amax();
    let symmetrized = (&projected + projected.transpose()) * (0.5 / scale);
    let ritz_pairs = compute_eigenpairs(symmetrized, job)?;
    let ritz_vectors = multiply_matrices(&basis, &ritz_pairs.vectors, job)?;

    let null_entries = node_scales.iter().map(|node_scale| node_scale.recip());
    let null_vector = DVector::from_iterator(node_scales.len(), null_entries);
    let null_vector = &null_vector / compute_norm(null_vector.as_slice());
    for (index, &mode) in slow_modes.iter().enumerate() {
        eigenpairs.values[mode] = ritz_pairs.values[index] * scale;
        // Make the mode orthogonal to the exact null vector.
        let vector = ritz_vectors.column(index);
        eigenpairs.vectors.set_column(mode, &(vector - &null_vector * vector.dot(&null_vector)));
    }
    Ok(())
}

/// Removes the eigenpair with the smallest eigenvalue. The last eigenpair takes its index.
fn remove_null_mode(eigenpairs: &mut Eigenpairs) {
    let null_index = argsort(&eigenpairs.values)[0];
    let last_index = eigenpairs.values.len() - 1;
    eigenpairs.values.swap_remove(null_index);
    eigenpairs.vectors.swap_columns(null_index, last_index);
    // Unlike `remove_column`, truncation keeps the capacity, so the buffer pool can reuse the matrix.
    let row_count = eigenpairs.vectors.nrows();
    let mut entries: Vec<f64> = std::mem::take(&mut eigenpairs.vectors).data.into();
    entries.truncate(row_count * last_index);
    eigenpairs.vectors = DMatrix::from_vec(row_count, last_index, entries);
}

/// A Cholesky factor G of a Laplacian, with L = GGᵀ.
struct LaplacianFactor {
    /// The matrix G. Each column is zero at the pivots of the earlier ones.
    columns: DMatrix<f64>,
    /// The node that each column eliminates. Their entries in G are in descending order.
    pivots: Vec<usize>,
}

impl LaplacianFactor {
    /// Recomputes an eigenvector's entries at the pivots that are much faster than its `eigenvalue`.
    ///
    /// Every entry of v has an error of about ε, which the scale of a weak node would amplify. With
    /// Gu = v, back substitution in Gᵀv = λu instead gives the scaled entry of such a pivot as the
    /// weighted mean of its neighbors' scaled entries, plus a small term.
    fn refine_entries(&self, vector: &mut [f64], eigenvalue: f64) {
        let mut residual = DVector::from_column_slice(vector);
        let mut solution = Vec::new();
        for (column, &pivot) in self.columns.column_iter().zip(&self.pivots) {
            if eigenvalue > SLOW_MODE_RATIO * column[pivot].powi(2) {
                break;
            }
            let entry = residual[pivot] / column[pivot];
            residual.axpy(-entry, &column, 1.0);
            solution.push(entry);
        }
        for (k, entry) in solution.into_iter().enumerate().rev() {
            let column = self.columns.column(k);
            let pivot = self.pivots[k];
            vector[pivot] = 0.0;
            let neighbor_sum: f64 = column.iter().zip(&*vector).map(|(g, v)| g * v).sum();
            vector[pivot] = (eigenvalue * entry - neighbor_sum) / column[pivot];
        }
    }
}

/// Computes G with L = GGᵀ, with a small relative error in every entry.
///
/// Eliminating a node leaves the Laplacian of a smaller graph, so this Cholesky factorization works
/// on the weights alone and never subtracts (Grassmann, Taksar and Heyman, 1985).
fn compute_laplacian_factor(
    mut weights: DMatrix<f64>,
    node_scales: &[f64],
    job: &Job,
) -> Result<LaplacianFactor> {
    let node_count = weights.nrows();
    let mut pivots = Vec::with_capacity(node_count - 1);
    let mut factor = DMatrix::zeros(node_count, node_count - 1);
    let mut strengths = weights.column_sum();
    let mut remaining_nodes: Vec<usize> = (0..node_count).collect();
    for mut column in factor.column_iter_mut() {
        job.check_cancelled()?;
        // Pivoting on the largest diagonal entry grades the columns, which speeds up the rotations.
        let get_diagonal = |node: usize| strengths[node] * node_scales[node] * node_scales[node];
        let mut pivot = remaining_nodes[0];
        for &node in &remaining_nodes {
            if get_diagonal(node) > get_diagonal(pivot) {
                pivot = node;
            }
        }
        validate_rate(get_diagonal(pivot))?;
        pivots.push(pivot);
        remaining_nodes.retain(|&node| node != pivot);

        let pivot_strength = strengths[pivot];
        let pivot_weights = weights.column(pivot).into_owned();
        column.axpy(-pivot_strength.sqrt().recip(), &pivot_weights, 0.0);
        column[pivot] = pivot_strength.sqrt();
        for (entry, node_scale) in column.iter_mut().zip(node_scales) {
            *entry *= node_scale;
        }

        // Each two neighbors of the pivot gain the product of their weights over its strength.
        for &node in remaining_nodes.iter().filter(|&&node| pivot_weights[node] > 0.0) {
            let to_node = pivot_weights[node];
            let mut node_weights = weights.column_mut(node);
            // Dividing the larger weight first keeps the product from underflowing early.
            node_weights.zip_apply(&pivot_weights, |weight, to_other| {
                *weight += to_other.max(to_node) / pivot_strength * to_other.min(to_node);
            });
            node_weights[node] = 0.0;
            node_weights[pivot] = 0.0;
            strengths[node] = node_weights.sum();
        }
    }
    Ok(LaplacianFactor { columns: factor, pivots })
}
