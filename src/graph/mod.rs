//! A weighted, undirected graph and its Laplacian.
//!
//! A is the matrix of weights, and D the diagonal matrix of node strengths. Both kinds of Laplacian
//! are S^−½ (D − A) S^−½ for a diagonal matrix S of *normalizers*.

mod components;
mod cut_edges;
mod null_space;

use nalgebra::DMatrix;

pub(crate) use cut_edges::CutEdges;

use crate::buffer_pool::{PooledMatrix, acquire_empty};
use crate::linalg::{allocate_zeros, compute_norm};
use crate::{Error, Result};

/// The kind of Laplacian. A holds the weights, and D the strengths of the nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Laplacian {
    /// L = D − A, as in Hammond et al. (2013).
    #[default]
    Combinatorial,
    /// L = S^−½ (D − A) S^−½, where S is the intact graph's D. Where S is 0, L's diagonal is 1.
    Normalized,
}

/// An undirected graph with non-negative weights and no self-loops, and its kind of Laplacian.
#[derive(Debug, Clone)]
pub struct Graph {
    weights: PooledMatrix,
    strengths: Vec<f64>,
    /// The connected component of each node. Components are numbered by their first nodes.
    component_labels: Vec<usize>,
    laplacian_kind: Laplacian,
    /// The diagonal of S.
    normalizers: Vec<f64>,
    /// The diagonal of S^−½.
    node_scales: Vec<f64>,
    /// Whether S is this graph's D, and not the identity or the D of an intact graph.
    is_self_normalized: bool,
}

impl Graph {
    /// Creates a graph with the combinatorial Laplacian. The diagonal of `weights` is ignored.
    ///
    /// `weights` must be square, symmetric, finite and non-negative.
    pub fn new(mut weights: DMatrix<f64>) -> Result<Self> {
        weights.fill_diagonal(0.0);
        // Unlike `all`, a fold does not short-circuit, so the compiler vectorizes it.
        let is_in_range = weights
            .as_slice()
            .iter()
            .fold(true, |is_in_range, weight| is_in_range & (0.0..=f64::MAX).contains(weight));
        if weights.is_empty() || !weights.is_square() || !is_in_range || !is_symmetric(&weights) {
            return Err(Error::InvalidWeights);
        }
        Ok(Self::from_validated(weights))
    }

    /// Creates a graph from `weights` that [`new`](Self::new) would accept, with a zero diagonal.
    pub(crate) fn from_validated(weights: DMatrix<f64>) -> Self {
        let node_count = weights.nrows();
        // Adding the columns to each other vectorizes. Summing each column would not.
        let mut strengths = vec![0.0; node_count];
        for column in weights.as_slice().chunks_exact(node_count) {
            for (strength, weight) in strengths.iter_mut().zip(column) {
                *strength += weight;
            }
        }
        Self {
            component_labels: components::label_components(&weights),
            weights: weights.into(),
            strengths,
            laplacian_kind: Laplacian::Combinatorial,
            normalizers: vec![1.0; node_count],
            node_scales: vec![1.0; node_count],
            is_self_normalized: false,
        }
    }

    /// Returns the same graph with a Laplacian of this kind.
    pub fn with_laplacian(self, laplacian_kind: Laplacian) -> Self {
        let normalizers = match laplacian_kind {
            Laplacian::Combinatorial => vec![1.0; self.node_count()],
            Laplacian::Normalized => self.strengths.clone(),
        };
        let node_scales = normalizers.iter().copied().map(compute_node_scale).collect();
        let is_self_normalized = laplacian_kind == Laplacian::Normalized;
        Self { laplacian_kind, normalizers, node_scales, is_self_normalized, ..self }
    }

    /// Returns this graph with new `weights`. A normalized Laplacian keeps the intact strengths.
    pub fn with_weights(&self, weights: DMatrix<f64>) -> Result<Self> {
        let changed = Self::new(weights)?;
        require_same_size(self, &changed)?;
        let all_nodes: Vec<usize> = (0..self.node_count()).collect();
        for &node in &all_nodes {
            if self.normalizers[node] == 0.0 && changed.strengths[node] > 0.0 {
                return Err(Error::IsolatedNode(node));
            }
        }
        Ok(changed.with_normalizers_of(self, &all_nodes))
    }

    /// Returns this graph with the Laplacian kind and the normalizers of `intact`.
    ///
    /// Node i of this graph is node `intact_nodes[i]` of `intact`.
    pub(crate) fn with_normalizers_of(self, intact: &Self, intact_nodes: &[usize]) -> Self {
        let select = |values: &[f64]| intact_nodes.iter().map(|&node| values[node]).collect();
        Self {
            laplacian_kind: intact.laplacian_kind,
            normalizers: select(&intact.normalizers),
            node_scales: select(&intact.node_scales),
            is_self_normalized: false,
            ..self
        }
    }

    pub fn laplacian_kind(&self) -> Laplacian {
        self.laplacian_kind
    }

    /// Returns the diagonal of S: the intact strengths if the Laplacian is normalized, or else ones.
    pub(crate) fn normalizers(&self) -> &[f64] {
        &self.normalizers
    }

    /// Returns the diagonal of S^−½, with zero where S is zero.
    pub(crate) fn node_scales(&self) -> &[f64] {
        &self.node_scales
    }

    pub fn node_count(&self) -> usize {
        self.weights.nrows()
    }

    /// Returns the adjacency matrix A.
    pub fn weights(&self) -> &DMatrix<f64> {
        &self.weights
    }

    /// Returns the sum of the weights at each node.
    pub fn strengths(&self) -> &[f64] {
        &self.strengths
    }

    /// Returns the weight from `node` to every node.
    pub(crate) fn weights_of(&self, node: usize) -> &[f64] {
        &self.weights.as_slice()[node * self.node_count()..][..self.node_count()]
    }

    /// Lists every edge `[m, n]` with m < n, in lexicographic order.
    pub fn list_edges(&self) -> Vec<[usize; 2]> {
        let nonzero_count = self.weights.as_slice().iter().filter(|&&weight| weight > 0.0).count();
        // A branch on the weight would be mispredicted. So every pair is written, and one that is
        // not an edge is overwritten by the next, which takes one extra entry.
        let mut edges = vec![[0; 2]; nonzero_count / 2 + 1];
        let mut edge_count = 0;
        for m in 0..self.node_count() {
            for (n, &weight) in self.weights_of(m).iter().enumerate().skip(m + 1) {
                edges[edge_count] = [m, n];
                edge_count += usize::from(weight > 0.0);
            }
        }
        edges.truncate(edge_count);
        edges
    }

    /// Builds the Laplacian L of the graph's [`laplacian_kind`](Self::laplacian_kind).
    pub fn laplacian(&self) -> DMatrix<f64> {
        let node_count = self.node_count();
        let mut matrix = allocate_zeros(node_count, node_count);
        let all_nodes: Vec<usize> = (0..node_count).collect();
        let write_column = self.laplacian_column_writer(&all_nodes, 1.0);
        for (j, column) in matrix.as_mut_slice().chunks_exact_mut(node_count).enumerate() {
            write_column(j, 0, column);
        }
        matrix
    }

    /// Returns a function that writes the submatrix of `factor` · L on the ascending `nodes`.
    ///
    /// `write_column(j, first_row, column)` writes column j from `first_row` ≤ j to the last row.
    pub(crate) fn laplacian_column_writer(
        &self,
        nodes: &[usize],
        factor: f64,
    ) -> impl Fn(usize, usize, &mut [f64]) {
        let scales: Vec<f64> = nodes.iter().map(|&node| self.node_scales[node]).collect();
        move |j, first_row, column| {
            let weights = self.weights_of(nodes[j]);
            if nodes.len() == weights.len() {
                column.copy_from_slice(&weights[first_row..]);
            } else {
                for (entry, &node) in column.iter_mut().zip(&nodes[first_row..]) {
                    *entry = weights[node];
                }
            }
            let column_scale = scales[j];
            for (entry, &row_scale) in column.iter_mut().zip(&scales[first_row..]) {
                // Multiplying by the larger scale first makes L exactly symmetric, and avoids
                // underflow. Subtracting from 0.0 avoids the −0.0 that negation would give.
                let (larger, smaller) = if column_scale > row_scale {
                    (column_scale, row_scale)
                } else {
                    (row_scale, column_scale)
                };
                *entry = 0.0 - *entry * larger * smaller * factor;
            }
            column[j - first_row] = factor * self.laplacian_diagonal(nodes[j]);
        }
    }

    /// Returns the Laplacian's diagonal entry at `node`.
    pub(crate) fn laplacian_diagonal(&self, node: usize) -> f64 {
        if self.normalizers[node] > 0.0 {
            self.strengths[node] / self.normalizers[node]
        } else {
            1.0
        }
    }

    /// Copies the submatrix of A on the ascending `nodes`.
    pub(crate) fn extract_subgraph_weights(&self, nodes: &[usize]) -> DMatrix<f64> {
        let consecutive_runs: Vec<_> = nodes.chunk_by(|node, next| node + 1 == *next).collect();
        let mut entries = acquire_empty(nodes.len() * nodes.len());
        for &node in nodes {
            let weights = self.weights_of(node);
            for run in &consecutive_runs {
                entries.extend_from_slice(&weights[run[0]..][..run.len()]);
            }
        }
        DMatrix::from_vec(nodes.len(), nodes.len(), entries)
    }
}

/// Returns 1/√`normalizer`, or 0 if `normalizer` is 0.
fn compute_node_scale(normalizer: f64) -> f64 {
    if normalizer > 0.0 { normalizer.sqrt().recip() } else { 0.0 }
}

fn is_symmetric(matrix: &DMatrix<f64>) -> bool {
    let entries = matrix.as_slice();
    let size = matrix.nrows();
    (0..size).all(|j| {
        let column = &entries[j * size..][j..size];
        let row = entries[j * size + j..].iter().step_by(size);
        column.iter().zip(row).all(|(below, above)| below == above)
    })
}

/// Returns [`Error::SizeMismatch`] unless the graphs have equal node counts.
pub(crate) fn require_same_size(first: &Graph, second: &Graph) -> Result<()> {
    if first.node_count() != second.node_count() {
        return Err(Error::SizeMismatch(first.node_count(), second.node_count()));
    }
    Ok(())
}

/// Computes the edge difference distance ‖A₁ − A₂‖, in the Frobenius norm.
pub fn edd(first: &Graph, second: &Graph) -> Result<f64> {
    require_same_size(first, second)?;
    Ok(compute_norm((first.weights() - second.weights()).as_slice()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the path 0–1–2 with the weights `first_weight` and 3, and the isolated node 3.
    fn make_path_weights(first_weight: f64) -> DMatrix<f64> {
        DMatrix::from_fn(4, 4, |m, n| match (m.min(n), m.max(n)) {
            (0, 1) => first_weight,
            (1, 2) => 3.0,
            _ => 0.0,
        })
    }

    #[test]
    fn with_weights_keeps_intact_normalizers() {
        let intact = Graph::new(make_path_weights(1.0)).unwrap();
        let intact = intact.with_laplacian(Laplacian::Normalized);
        assert_eq!(intact.list_components(), [vec![0, 1, 2], vec![3]]);
        assert_eq!(intact.laplacian().diagonal().as_slice(), [1.0; 4]);
        assert_eq!(intact.laplacian()[(0, 1)], -0.5);
        let changed = intact.with_weights(make_path_weights(0.0)).unwrap();
        assert_eq!(changed.laplacian().diagonal().as_slice(), [0.0, 0.75, 1.0, 1.0]);
        let complete = intact.with_weights(DMatrix::from_element(4, 4, 1.0));
        assert_eq!(complete.err(), Some(Error::IsolatedNode(3)));
    }
}
