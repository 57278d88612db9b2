//! The time-independent factor of each term of ξ, by a fast method or by an accurate one.

use nalgebra::DMatrix;

use super::{EigenvalueRange, GraphWithSpectrum};
use crate::buffer_pool::PooledMatrix;
use crate::laplacian_product::multiply_laplacian;
use crate::linalg::{compute_norm, multiply_by_transpose, multiply_matrices};
use crate::{Graph, Job, Result};

/// Two numbers within this factor of each other cancel when they are subtracted.
const CANCELLATION_RATIO: f64 = 2.0;

pub(super) struct Amplitudes {
    /// Cᵢⱼ / (μⱼ − λᵢ), or Cᵢⱼ where the eigenvalues are equal, divided by `scale`.
    pub values: PooledMatrix,
    /// Keeps the squares of very small differences from underflowing.
    pub scale: f64,
    /// An estimate of the rounding error in √ξ. It is `None` for the fast method, whose error is
    /// that of the heat kernels.
    pub rounding_error: Option<f64>,
}

impl Amplitudes {
    /// The fast method: Cᵢⱼ = (λᵢ − μⱼ)(VᵀU)ᵢⱼ takes one matrix product, but loses digits for
    /// nearly identical graphs.
    pub fn from_eigenvector_overlaps(graphs: [GraphWithSpectrum; 2], job: &Job) -> Result<Self> {
        let [first, second] = graphs.map(|member| member.spectrum);
        let mut values = multiply_by_transpose(first.eigenvectors(), second.eigenvectors(), job)?;
        let lambdas = first.eigenvalues();
        let columns = values.as_mut_slice().chunks_exact_mut(lambdas.len());
        for (column, &mu) in columns.zip(second.eigenvalues()) {
            let equal_start = lambdas.partition_point(|&lambda| lambda < mu);
            let equal_end = lambdas.partition_point(|&lambda| lambda <= mu);
            column[equal_start..equal_end].fill(0.0);
        }
        Ok(Self { values: values.into(), scale: 1.0, rounding_error: None })
    }

    /// The accurate method: C = Vᵀ(L₁ − L₂)U, from the exact differences of the weights.
    /// `weight_difference`, if given, replaces the subtraction of the two weight matrices.
    pub fn from_weight_differences(
        graphs: [GraphWithSpectrum; 2],
        weight_difference: Option<&DMatrix<f64>>,
        job: &Job,
    ) -> Result<Self> {
        let [first, second] = graphs.map(|member| member.spectrum);
        let (product, rounding_error) =
            multiply_laplacian_difference(graphs, weight_difference, job)?;
        let mut couplings = multiply_by_transpose(first.eigenvectors(), &product, job)?;
        let mut scale = f64::MIN_POSITIVE;
        for (mut column, &mu) in couplings.column_iter_mut().zip(second.eigenvalues()) {
            for (coupling, &lambda) in column.iter_mut().zip(first.eigenvalues()) {
                let larger_eigenvalue = lambda.max(mu);
                if larger_eigenvalue == 0.0 {
                    *coupling = 0.0;
                    continue;
                }
                scale = scale.max(coupling.abs() / larger_eigenvalue);
                if lambda != mu {
                    *coupling /= mu - lambda;
                }
            }
        }
        couplings /= scale;
        Ok(Self { values: couplings.into(), scale, rounding_error: Some(rounding_error) })
    }
}

/// Returns Uᵀ(L₁ − L₂), and the error in √ξ that the rounding error of U can cause through it.
fn multiply_laplacian_difference(
    graphs: [GraphWithSpectrum; 2],
    weight_difference: Option<&DMatrix<f64>>,
    job: &Job,
) -> Result<(DMatrix<f64>, f64)> {
    let [first, second] = graphs;
    let eigenvectors = second.spectrum.eigenvectors();
    let min_eigenvalue = EigenvalueRange::from_graphs(&graphs).min_nonzero;
    if !first.graph.has_normalizers_of(second.graph) {
        let difference = subtract_normalized_laplacians(first.graph, second.graph);
        let rounding_error = f64::EPSILON * compute_norm(difference.as_slice()) / min_eigenvalue;
        return Ok((multiply_matrices(eigenvectors, &difference, job)?, rounding_error));
    }

    // With equal normalizers, L₁ − L₂ is the Laplacian of the weight differences.
    let get_difference = |m: usize, n: usize| match weight_difference {
        Some(difference) => difference[(n, m)],
        None => first.graph.weights_of(m)[n] - second.graph.weights_of(m)[n],
    };
    let product = multiply_laplacian(get_difference, first.graph.node_scales(), eigenvectors, job)?;
    let mut amplification: f64 = 0.0;
    for (magnitudes, mu) in product.magnitudes.row_iter().zip(second.spectrum.eigenvalues()) {
        amplification = amplification.max(magnitudes.amax() / mu.max(min_eigenvalue));
    }
    let first_error = first.spectrum.estimate_rounding_error(f64::INFINITY);
    let second_error = second.spectrum.estimate_rounding_error(f64::INFINITY);
    Ok((product.values, first_error.max(second_error) * amplification))
}

/// Returns L₁ − L₂ without cancellation, for graphs that are each normalized by their own strengths.
///
/// Off the diagonal, −Lₘₙ = qₘₙqₙₘ, where qₘₙ² = wₘₙ/sₘ is the transition probability of a random
/// walk from m to n. The difference of the products follows from the differences of the q.
fn subtract_normalized_laplacians(first: &Graph, second: &Graph) -> DMatrix<f64> {
    let node_count = first.node_count();
    let mut q_differences = Vec::with_capacity(node_count * node_count);
    for m in 0..node_count {
        q_differences.extend(subtract_transition_roots(first, second, m));
    }
    let compute_mean_q =
        |m, n| 0.5 * (compute_transition_root(first, m, n) + compute_transition_root(second, m, n));
    DMatrix::from_fn(node_count, node_count, |n, m| {
        let forward_term = q_differences[m * node_count + n] * compute_mean_q(n, m);
        let backward_term = q_differences[n * node_count + m] * compute_mean_q(m, n);
        -(forward_term + backward_term)
    })
}

/// Returns qₘₙ.
fn compute_transition_root(graph: &Graph, m: usize, n: usize) -> f64 {
    graph.weights_of(m)[n].sqrt() * graph.node_scales()[m]
}

/// Iterates over qₘₙ of `first` minus qₘₙ of `second`, for every n.
fn subtract_transition_roots(first: &Graph, second: &Graph, m: usize) -> impl Iterator<Item = f64> {
    let node_count = first.node_count();
    let first_weights = first.weights_of(m);
    let second_weights = second.weights_of(m);
    // A common factor in a node's weights does not change its transition probabilities. The factor
    // of the heaviest edge is removed by a fused multiply-add, which rounds only once.
    let mut heaviest = 0;
    for n in 0..node_count {
        if second_weights[n] > second_weights[heaviest] {
            heaviest = n;
        }
    }
    let common_factor = first_weights[heaviest] / second_weights[heaviest];
    let compute_residual =
        move |n: usize| second_weights[n].mul_add(-common_factor, first_weights[n]);
    let strength_residual =
        (0..node_count).map(compute_residual).sum::<f64>() / second.normalizers()[m];
    let scale = first.node_scales()[m];

    (0..node_count).map(move |n| {
        let first_q = compute_transition_root(first, m, n);
        let second_q = compute_transition_root(second, m, n);
        let would_cancel =
            first_q < CANCELLATION_RATIO * second_q && second_q < CANCELLATION_RATIO * first_q;
        if would_cancel && strength_residual.is_finite() {
            // q₁ − q₂ = (q₁² − q₂²) / (q₁ + q₂)
            let weight_residual = compute_residual(n) - second_weights[n] * strength_residual;
            weight_residual * scale / (first_q + second_q) * scale
        } else {
            first_q - second_q
        }
    })
}
