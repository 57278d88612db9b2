//! Near-bridges: edges that are almost cut edges, in a graph with a wide spectrum.
//!
//! For such an edge, ξ depends on 1 − ρ and on the differences of the slow eigenvectors across it,
//! and both are far below the rounding error of a subtraction. Conservation of flow gives them
//! without one: the flow out of one side of a cut passes through the edge or through the other,
//! weak edges of the cut.

use nalgebra::DVector;

use super::spectral_weights::ResistanceEmbedding;
use crate::laplacian_product::EIGENVECTOR_NOISE_FLOOR;
use crate::pair::GraphWithSpectrum;
use crate::{Graph, Spectrum};

pub(super) struct NearBridge {
    /// The difference across the edge of each eigenvector with a non-zero eigenvalue.
    pub differences: Vec<f64>,
    /// 1 − wR: the fraction of a current between the endpoints that does not use the edge.
    pub bypass_fraction: f64,
}

impl NearBridge {
    pub fn new(
        GraphWithSpectrum { graph, spectrum }: GraphWithSpectrum,
        embedding: &ResistanceEmbedding,
        [source, target]: [usize; 2],
    ) -> Self {
        let scales = &embedding.node_scales;
        let max_scale = embedding.pair_scale([source, target]);
        let weight = graph.weights_of(source)[target] * embedding.weight_scale;
        let cut = CutVectors::new(graph, embedding, [source, target]);
        // Below this eigenvalue, the flow has a smaller rounding error than the subtraction.
        let crossover_eigenvalue = weight * max_scale / cut.side.max();

        let eigenvalues = spectrum.nonzero_eigenvalues();
        let nullity = graph.node_count() - eigenvalues.len();
        let eigenvectors = spectrum.eigenvectors().rows(nullity, eigenvalues.len());
        let side_sums = eigenvectors * &cut.side;
        let bypass_flows = eigenvectors * &cut.bypass;
        let flow_noises = cut.estimate_flow_noises(spectrum, scales);

        let mut differences = Vec::with_capacity(eigenvalues.len());
        for (i, &eigenvalue) in eigenvalues.iter().enumerate() {
            let difference = if eigenvalue < crossover_eigenvalue {
                let edge_flow = eigenvalue * side_sums[i] - bypass_flows[i];
                suppress_noise(edge_flow / weight, flow_noises[i] / weight)
            } else {
                let source_entry = eigenvectors[(i, source)] * scales[source];
                let target_entry = eigenvectors[(i, target)] * scales[target];
                subtract_scaled_entries(source_entry, target_entry)
            };
            differences.push(difference);
        }
        let bypass_terms =
            (0..eigenvalues.len()).map(|i| differences[i] * (bypass_flows[i] / eigenvalues[i]));
        Self { bypass_fraction: bypass_terms.sum::<f64>().max(0.0), differences }
    }
}

/// Returns the difference of an eigenvector's scaled entries at two nodes, or zero if it is within
/// their rounding error.
pub(super) fn subtract_scaled_entries(source_entry: f64, target_entry: f64) -> f64 {
    let noise = estimate_entry_noise(source_entry).max(estimate_entry_noise(target_entry));
    suppress_noise(source_entry - target_entry, noise)
}

/// Returns the noise floor of an eigenvector's entry after multiplication by its node's scale.
///
/// A slow mode's entry at a weak node is an average over stronger nodes, and is as accurate as
/// theirs. Its error therefore does not grow with the node's scale.
fn estimate_entry_noise(scaled_entry: f64) -> f64 {
    EIGENVECTOR_NOISE_FLOOR * scaled_entry.abs().max(1.0)
}

/// Returns `value`, or zero if its magnitude does not exceed `noise`.
fn suppress_noise(value: f64, noise: f64) -> f64 {
    if value.abs() > noise { value } else { 0.0 }
}

/// The linear functionals that give the flows of an eigenpair (λ, v) across the bottleneck cut.
struct CutVectors {
    /// λ vᵀ`side` is the total flow out of the source's side.
    side: DVector<f64>,
    /// vᵀ`bypass` is the flow through the edges of the cut other than the near-bridge.
    bypass: DVector<f64>,
}

impl CutVectors {
    fn new(graph: &Graph, embedding: &ResistanceEmbedding, [source, target]: [usize; 2]) -> Self {
        let scales = &embedding.node_scales;
        let is_on_source_side = find_bottleneck_cut(graph, source, target);
        let mut side = DVector::zeros(graph.node_count());
        let mut bypass = DVector::zeros(graph.node_count());
        for node in (0..graph.node_count()).filter(|&node| is_on_source_side[node]) {
            side[node] = scales[node].recip();
            for (neighbor, &weight) in graph.weights_of(node).iter().enumerate() {
                if !is_on_source_side[neighbor] && [node, neighbor] != [source, target] {
                    bypass[node] += weight * embedding.weight_scale * scales[node];
                    bypass[neighbor] -= weight * embedding.weight_scale * scales[neighbor];
                }
            }
        }
        Self { side, bypass }
    }

    /// Returns the noise floor of vᵀ`bypass` for each eigenvector v with a non-zero eigenvalue.
    fn estimate_flow_noises(&self, spectrum: &Spectrum, scales: &[f64]) -> Vec<f64> {
        let mut noises = vec![0.0; spectrum.nonzero_eigenvalues().len()];
        for (node, &factor) in self.bypass.iter().enumerate().filter(|&(_, &factor)| factor != 0.0)
        {
            let weight = factor.abs() / scales[node];
            for (noise, entry) in noises.iter_mut().zip(spectrum.nonzero_eigenvectors_at(node)) {
                *noise += weight * estimate_entry_noise(entry * scales[node]);
            }
        }
        noises
    }
}

/// Returns, for each node, whether it is on the `source` side of the cut at the bottleneck of the
/// widest path from `source` to `target` that avoids their direct edge.
///
/// Prim's algorithm grows a maximum spanning tree until it reaches `target`. The side consists of
/// the nodes visited before the lightest tree edge, so no edge across the cut is heavier than that.
fn find_bottleneck_cut(graph: &Graph, source: usize, target: usize) -> Vec<bool> {
    /// Less than every weight, so that `argmax` skips the node.
    const VISITED: f64 = -1.0;
    let mut weight_to_tree = DVector::from_column_slice(graph.weights_of(source));
    weight_to_tree[target] = 0.0; // excludes the direct edge
    weight_to_tree[source] = VISITED;

    let mut visit_order = vec![source];
    let mut bottleneck_weight = f64::INFINITY;
    let mut side_size = 0;
    loop {
        let (node, tree_weight) = weight_to_tree.argmax();
        if tree_weight < bottleneck_weight {
            bottleneck_weight = tree_weight;
            side_size = visit_order.len();
        }
        // A weight of zero means that the direct edge is a cut edge.
        if node == target || tree_weight == 0.0 {
            break;
        }
        visit_order.push(node);
        weight_to_tree[node] = VISITED;
        for (best, &weight) in weight_to_tree.iter_mut().zip(graph.weights_of(node)) {
            // An unconditional store lets the loop be vectorized.
            *best = if *best == VISITED { VISITED } else { best.max(weight) };
        }
    }
    let mut is_on_source_side = vec![false; graph.node_count()];
    for &node in &visit_order[..side_size] {
        is_on_source_side[node] = true;
    }
    is_on_source_side
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Job;
    use crate::tests::{LAPLACIANS, assert_close, build_graph};

    /// In a ring of six nodes with one weak edge, the bypass has a resistance of 1/weak + 4.
    #[test]
    fn near_bridge_resolves_bypass_below_rounding_error() {
        let job = Job::default();
        for laplacian in LAPLACIANS {
            for weak in [1e-3, 1e-30] {
                let weight = |m, n| if [m, n] == [0, 5] { weak } else { f64::from(n == m + 1) };
                let graph = &build_graph(6, weight).with_laplacian(laplacian);
                let spectrum = &Spectrum::new(graph, &job).unwrap();
                let intact = GraphWithSpectrum { graph, spectrum };
                let embedding = ResistanceEmbedding::new(intact, &job).unwrap();
                let actual = NearBridge::new(intact, &embedding, [2, 3]).bypass_fraction;
                assert_close(actual, (weak.recip() + 5.0).recip(), 1e-12);
            }
        }
    }
}
