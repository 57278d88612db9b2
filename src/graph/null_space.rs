//! The Laplacian's null space, in closed form.
//!
//! Each component has one null vector: √S on its nodes, scaled to unit length. The exception is an
//! isolated node whose normalizer is zero, which has the eigenvalue 1.

use super::Graph;
use crate::linalg::compute_norm;

impl Graph {
    /// Returns each node's entry in the null vector of its component, or zero if that has none.
    pub(crate) fn compute_null_vector_entries(&self) -> Vec<f64> {
        let mut entries: Vec<f64> = self.normalizers.iter().copied().map(f64::sqrt).collect();
        for nodes in self.list_components() {
            let component_entries: Vec<f64> = nodes.iter().map(|&node| entries[node]).collect();
            let norm = compute_norm(&component_entries).max(f64::MIN_POSITIVE);
            for node in nodes {
                entries[node] /= norm;
            }
        }
        entries
    }

    /// Returns whether both Laplacians are known to have exactly the same null space.
    pub(crate) fn has_null_space_of(&self, other: &Self) -> bool {
        self.component_labels == other.component_labels && self.has_normalizers_of(other)
    }

    /// Returns whether both graphs are known to have exactly the same normalizers.
    ///
    /// Two self-normalized graphs never do: their strengths can differ and still round to the same
    /// values.
    pub(crate) fn has_normalizers_of(&self, other: &Self) -> bool {
        let are_both_self_normalized = self.is_self_normalized && other.is_self_normalized;
        !are_both_self_normalized && self.normalizers == other.normalizers
    }

    /// Computes ξ(∞) = ‖P − P′‖², where P and P′ project on the two null spaces.
    ///
    /// This is rank P + rank P′ − 2 Σ cos², over all pairs of null vectors. The terms cancel, so a
    /// non-zero result has an absolute error of about the machine epsilon.
    pub(crate) fn compute_limit_distance_squared(&self, other: &Self) -> f64 {
        if self.has_null_space_of(other) {
            return 0.0;
        }
        let components = self.list_components();
        let other_components = other.list_components();
        let other_volumes: Vec<f64> =
            other_components.iter().map(|nodes| other.sum_normalizers(nodes)).collect();
        let other_rank = other_volumes.iter().filter(|&&volume| volume > 0.0).count();
        let mut rank: usize = 0;
        let mut distance_squared = other_rank as f64;
        // Σ √(ss′) over the nodes that the current component shares with each one of `other`.
        let mut overlaps = vec![0.0; other_components.len()];
        for nodes in &components {
            let volume = self.sum_normalizers(nodes);
            if volume == 0.0 {
                continue;
            }
            for &node in nodes {
                overlaps[other.component_labels[node]] +=
                    compute_geometric_mean(self.normalizers[node], other.normalizers[node]);
            }
            // The squared cosine between two null vectors is (Σ √(ss′))² / (Σ s · Σ s′).
            let mut squared_cosine_sum = 0.0;
            for &node in nodes {
                let label = other.component_labels[node];
                // Resetting the overlap counts it once, and clears it for the next component.
                let overlap = std::mem::take(&mut overlaps[label]);
                if overlap > 0.0 {
                    squared_cosine_sum += overlap / volume * (overlap / other_volumes[label]);
                }
            }
            rank += 1;
            distance_squared += 1.0 - 2.0 * squared_cosine_sum;
        }
        // The difference of the ranks is an exact lower bound.
        distance_squared.max(rank.abs_diff(other_rank) as f64)
    }

    fn sum_normalizers(&self, nodes: &[usize]) -> f64 {
        nodes.iter().map(|&node| self.normalizers[node]).sum()
    }
}

/// Returns √(`first` · `second`) without overflow, and exactly if the two are equal.
fn compute_geometric_mean(first: f64, second: f64) -> f64 {
    if first == second { first } else { first.sqrt() * second.sqrt() }
}

#[cfg(test)]
mod tests {
    use crate::tests::{LAPLACIANS, assert_close, build_random_graph, compute_reference_kernel};

    #[test]
    fn compute_limit_distance_squared_matches_heat_kernels_at_large_time() {
        for kind in LAPLACIANS {
            for seed in 0..10 {
                let first = build_random_graph(9, seed, 0.2).with_laplacian(kind);
                let second = build_random_graph(9, seed + 10, 0.2).with_laplacian(kind);
                let difference =
                    compute_reference_kernel(&first, 1e5) - compute_reference_kernel(&second, 1e5);
                let actual = first.compute_limit_distance_squared(&second);
                assert_close(1.0 + actual, 1.0 + difference.norm_squared(), 1e-6);
            }
        }
    }
}
