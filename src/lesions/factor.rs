//! Gaussian elimination of graph nodes, and the factor of a lesion's Laplacian that it produces.
//!
//! Eliminating a node of strength s joins its neighbors m and n by wₘwₙ/s, so nothing is
//! subtracted. It lowers the Laplacian by ffᵀ, where f is √s at the node and −w/√s elsewhere.

use nalgebra::DMatrix;

use super::Lesion;
use crate::{Graph, Job, Result};

/// Eliminates the `pivots` in order. `rows[i]` must hold the weights of node `pivots[i]`.
///
/// Returns the vector f of each elimination, which is zero for the last node of a component.
pub(super) fn eliminate_nodes(
    mut rows: Vec<Vec<f64>>,
    pivots: &[usize],
    job: &Job,
) -> Result<Vec<Vec<f64>>> {
    for (step, &pivot) in pivots.iter().enumerate() {
        job.check_cancelled()?;
        let (pivot_row, pending_rows) = rows[step..].split_first_mut().expect("a row per pivot");
        let strength: f64 = pivot_row.iter().sum();
        if strength == 0.0 {
            continue;
        }
        for (row, &node) in pending_rows.iter_mut().zip(&pivots[step + 1..]) {
            let fraction = pivot_row[node] / strength;
            if fraction > 0.0 {
                for (weight, pivot_weight) in row.iter_mut().zip(&*pivot_row) {
                    *weight += fraction * pivot_weight;
                }
            }
            row[pivot] = 0.0;
            row[node] = 0.0;
        }
        let root = strength.sqrt();
        for entry in pivot_row.iter_mut() {
            *entry /= -root;
        }
        pivot_row[pivot] = root;
    }
    Ok(rows)
}

/// The nodes at which a lesion changes the Laplacian.
pub(super) struct Support {
    /// The removed nodes, followed by the other endpoints of the removed edges.
    nodes: Vec<usize>,
    /// An upper bound on the rank of the change.
    pub max_rank: usize,
}

impl Support {
    pub fn new(graph: &Graph, lesion: &Lesion) -> Self {
        let mut nodes = Vec::new();
        let mut is_endpoint = vec![false; graph.node_count()];
        let mut edge_count = 0;
        for ([m, n], _) in lesion.iter_removed_weights(graph) {
            is_endpoint[m] = true;
            is_endpoint[n] = true;
            edge_count += 1;
        }
        for &node in lesion.removed_nodes() {
            is_endpoint[node] = false;
            nodes.push(node);
        }
        nodes.extend((0..graph.node_count()).filter(|&node| is_endpoint[node]));
        let max_rank = nodes.len().saturating_sub(1).min(edge_count);
        Self { nodes, max_rank }
    }
}

/// The Laplacian of the edges that a lesion removes, as WWᵀ + FFᵀ.
///
/// L − WWᵀ is the Kron reduction by the removed nodes, with zero rows for them, and
/// L − WWᵀ − FFᵀ is the lesioned Laplacian. For a lesion of edges, W has no columns.
pub(super) struct LesionFactor {
    /// The node of each row.
    pub nodes: Vec<usize>,
    /// The columns of W, followed by those of F.
    pub columns: DMatrix<f64>,
    /// The number of columns of W.
    pub kron_rank: usize,
}

impl LesionFactor {
    pub fn new(graph: &Graph, lesion: &Lesion, support: Support, job: &Job) -> Result<Self> {
        let nodes = support.nodes;
        let mut row_by_node = vec![0; graph.node_count()];
        for (row, &node) in nodes.iter().enumerate() {
            row_by_node[node] = row;
        }
        let mut rows = vec![vec![0.0; nodes.len()]; nodes.len()];
        for (pair, weight) in lesion.iter_removed_weights(graph) {
            let [i, j] = pair.map(|node| row_by_node[node]);
            rows[i][j] = weight;
            rows[j][i] = weight;
        }

        let pivots: Vec<usize> = (0..nodes.len()).collect();
        let mut entries = Vec::new();
        let mut rank = 0;
        let mut kron_rank = 0;
        for (pivot, vector) in eliminate_nodes(rows, &pivots, job)?.into_iter().enumerate() {
            if vector[pivot] == 0.0 {
                continue;
            }
            let scales = nodes.iter().map(|&node| graph.node_scales()[node]);
            entries.extend(vector.iter().zip(scales).map(|(entry, scale)| entry * scale));
            rank += 1;
            kron_rank += usize::from(pivot < lesion.removed_nodes().len());
        }
        let columns = DMatrix::from_vec(nodes.len(), rank, entries);
        Ok(Self { nodes, columns, kron_rank })
    }

    /// Returns the number of columns of W and F together.
    pub fn rank(&self) -> usize {
        self.columns.ncols()
    }
}
