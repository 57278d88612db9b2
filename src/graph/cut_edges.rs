//! Cut edges (bridges), by Tarjan's depth-first search with low links.

use super::Graph;

/// The discovery time of an unvisited node. It exceeds all others, so a minimum ignores it.
const UNVISITED: u32 = u32::MAX;

/// The set of edges whose deletion splits a component.
pub(crate) struct CutEdges {
    /// Each node's parent in the search forest, if the edge between them is a cut edge.
    cut_parents: Vec<Option<usize>>,
}

impl CutEdges {
    pub fn is_empty(&self) -> bool {
        self.cut_parents.iter().all(Option::is_none)
    }

    /// Returns whether the edge between the nodes `m` and `n` is a cut edge.
    pub fn contains(&self, m: usize, n: usize) -> bool {
        self.cut_parents[m] == Some(n) || self.cut_parents[n] == Some(m)
    }
}

impl Graph {
    /// Finds the edges whose deletion splits a component.
    pub(crate) fn find_cut_edges(&self) -> CutEdges {
        let mut search = DepthFirstSearch::new(self);
        for root in 0..self.node_count() {
            if search.discovery_times[root] == UNVISITED {
                search.traverse_component(root);
            }
        }
        CutEdges { cut_parents: search.cut_parents }
    }
}

struct DepthFirstSearch<'a> {
    graph: &'a Graph,
    discovery_times: Vec<u32>,
    /// The earliest discovery time in each node's subtree or at the end of a back edge from it.
    low_links: Vec<u32>,
    cut_parents: Vec<Option<usize>>,
    visited_count: u32,
    /// The path from the root to the current node.
    stack: Vec<StackFrame>,
}

struct StackFrame {
    node: usize,
    /// The node at which the search for a child resumes.
    next_candidate: usize,
}

impl<'a> DepthFirstSearch<'a> {
    fn new(graph: &'a Graph) -> Self {
        Self {
            graph,
            discovery_times: vec![UNVISITED; graph.node_count()],
            low_links: vec![UNVISITED; graph.node_count()],
            cut_parents: vec![None; graph.node_count()],
            visited_count: 0,
            stack: Vec::new(),
        }
    }

    fn traverse_component(&mut self, root: usize) {
        self.discover_node(root);
        while let Some(frame) = self.stack.pop() {
            if let Some(child) = self.find_next_child(&frame) {
                self.stack.push(StackFrame { node: frame.node, next_candidate: child + 1 });
                self.discover_node(child);
            } else {
                self.finish_node(frame.node);
            }
        }
    }

    fn find_next_child(&self, frame: &StackFrame) -> Option<usize> {
        let node_count = self.graph.node_count();
        if self.visited_count as usize == node_count {
            return None;
        }
        let weights = self.graph.weights_of(frame.node);
        (frame.next_candidate..node_count)
            .find(|&node| self.discovery_times[node] == UNVISITED && weights[node] > 0.0)
    }

    /// Pushes `node`, which is a root or a child of the top of the stack.
    fn discover_node(&mut self, node: usize) {
        self.low_links[node] = self.compute_initial_low_link(node);
        self.discovery_times[node] = self.visited_count;
        self.visited_count += 1;
        self.stack.push(StackFrame { node, next_candidate: 0 });
    }

    /// Returns the earliest discovery time among `node` and its neighbors other than its parent.
    fn compute_initial_low_link(&self, node: usize) -> u32 {
        let weights = self.graph.weights_of(node);
        // In a dense graph most nodes have a back edge to the root, and no time is earlier.
        if let [root, _, ..] = &self.stack[..]
            && weights[root.node] > 0.0
        {
            return self.discovery_times[root.node];
        }
        let parent = self.stack.last();
        let parent_time = parent.map_or(UNVISITED, |frame| self.discovery_times[frame.node]);
        let mut low_link = self.visited_count;
        // The loop has no short-circuit, so that it vectorizes.
        for (&weight, &time) in weights.iter().zip(&self.discovery_times) {
            let is_back_edge = (weight > 0.0) & (time != parent_time);
            let candidate = if is_back_edge { time } else { UNVISITED };
            low_link = low_link.min(candidate);
        }
        low_link
    }

    /// Classifies the edge from `node`, whose subtree is complete, to the top of the stack.
    fn finish_node(&mut self, node: usize) {
        let Some(&StackFrame { node: parent, .. }) = self.stack.last() else {
            return;
        };
        if self.low_links[node] == self.discovery_times[node] {
            self.cut_parents[node] = Some(parent);
        }
        self.low_links[parent] = self.low_links[parent].min(self.low_links[node]);
    }
}

#[cfg(test)]
mod tests {
    use crate::tests::{build_random_graph, delete_edge};

    #[test]
    fn find_cut_edges_matches_component_counts() {
        for seed in 0..20 {
            let intact = build_random_graph(25, seed, 0.09);
            let cut_edges = intact.find_cut_edges();
            let component_count = intact.list_components().len();
            for [m, n] in intact.list_edges() {
                let expected =
                    delete_edge(&intact, [m, n]).list_components().len() > component_count;
                assert_eq!(cut_edges.contains(m, n), expected);
                assert_eq!(cut_edges.contains(n, m), expected);
            }
        }
    }
}
