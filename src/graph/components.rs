//! Connected components.

use nalgebra::DMatrix;

use super::Graph;

impl Graph {
    /// Lists the ascending nodes of each connected component, in the order of their first nodes.
    pub fn list_components(&self) -> Vec<Vec<usize>> {
        let component_count = self.component_labels.iter().max().map_or(0, |label| label + 1);
        let mut components = vec![Vec::new(); component_count];
        for (node, &label) in self.component_labels.iter().enumerate() {
            components[label].push(node);
        }
        components
    }

    /// Returns whether the nodes `m` and `n` are in the same component.
    pub(crate) fn are_connected(&self, m: usize, n: usize) -> bool {
        self.component_labels[m] == self.component_labels[n]
    }

    /// Returns whether the graph has no cycle, so that every edge is a cut edge.
    pub(crate) fn is_forest(&self) -> bool {
        let forest_edge_count = self.node_count() - self.list_components().len();
        // Each edge appears twice. `nth` stops at the first entry that a forest could not have.
        let mut nonzero_weights = self.weights.as_slice().iter().filter(|&&weight| weight > 0.0);
        nonzero_weights.nth(2 * forest_edge_count).is_none()
    }
}

/// Returns the component of each node, by flood fill.
///
/// Only unvisited nodes are tested for adjacency, so a dense graph takes about linear time.
pub(super) fn label_components(weights: &DMatrix<f64>) -> Vec<usize> {
    let mut labels = vec![0; weights.nrows()];
    // The order is descending, so that `pop` returns the lowest node.
    let mut unvisited: Vec<usize> = (0..weights.nrows()).rev().collect();
    let mut label = 0;
    while let Some(root) = unvisited.pop() {
        let mut stack = vec![root];
        while let Some(node) = stack.pop() {
            labels[node] = label;
            stack.extend(unvisited.extract_if(.., |other| weights[(*other, node)] > 0.0));
        }
        label += 1;
    }
    labels
}
