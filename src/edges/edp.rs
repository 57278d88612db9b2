//! The edge deletion perturbation χ, for one graph and for a cohort.

use std::f64::consts::E;
use std::slice::ChunksMut;

use nalgebra::Vector2;

use super::changes::{EdgeEffects, NewWeights, compute_edge_effects, validate_pairs};
use crate::graph::require_same_size;
use crate::{Graph, Job, Result, Time};

/// The effect of deleting each edge. A node pair without an edge has zero everywhere.
#[derive(Debug, Clone, PartialEq)]
pub struct Edp {
    pub edges: Vec<[usize; 2]>,
    /// The perturbation χ is `distance_per_weight`.
    pub effects: EdgeEffects,
    /// χ divided by (1/sₘ + 1/sₙ)/e, its prediction from the strengths s of the two endpoints.
    pub adjusted: Vec<f64>,
    /// The mean χ of each node's edges among `edges`; zero if it has none.
    pub node_mean: Vec<f64>,
}

/// The perturbations of a cohort. Each matrix is row-major, with one row for each graph.
#[derive(Debug, Clone, PartialEq)]
pub struct CohortEdp {
    /// The node pairs that have an edge in at least one graph.
    pub edges: Vec<[usize; 2]>,
    pub weight: Vec<f64>,
    pub distance: Vec<f64>,
    pub edp: Vec<f64>,
    /// NaN where a graph lacks the edge.
    pub adjusted: Vec<f64>,
    /// NaN for an isolated node.
    pub node_mean: Vec<f64>,
}

/// Returns the edge deletion perturbation of `edges`, or of every edge if that is `None`.
pub fn edp(graph: &Graph, edges: Option<Vec<[usize; 2]>>, time: Time, job: &Job) -> Result<Edp> {
    if let Some(edges) = &edges {
        validate_pairs(graph, edges)?;
    }
    let edges = edges.unwrap_or_else(|| graph.list_edges());
    let effects = compute_edge_effects(graph, &edges, NewWeights::AllZero, time, job)?;
    let adjusted = adjust_for_strengths(graph, &edges, &effects.distance_per_weight);
    let node_mean = average_by_node(graph.node_count(), &edges, &effects);
    Ok(Edp { edges, effects, adjusted, node_mean })
}

fn adjust_for_strengths(graph: &Graph, edges: &[[usize; 2]], perturbations: &[f64]) -> Vec<f64> {
    let node_terms: Vec<f64> =
        graph.strengths().iter().map(|strength| (E * strength).recip()).collect();
    let edges = edges.iter().zip(perturbations);
    edges.map(|(&[m, n], perturbation)| perturbation / (node_terms[m] + node_terms[n])).collect()
}

fn average_by_node(node_count: usize, edges: &[[usize; 2]], effects: &EdgeEffects) -> Vec<f64> {
    // Each total is a sum of χ and an edge count, so that one vector addition updates both.
    let mut totals = vec![Vector2::zeros(); node_count];
    // Consecutive edges usually share their source, whose subtotal stays in a register.
    let mut current_source = 0;
    let mut source_subtotal = Vector2::zeros();
    let values = effects.distance_per_weight.iter().zip(&effects.weight);
    for (&[source, target], (&perturbation, &weight)) in edges.iter().zip(values) {
        if source != current_source {
            totals[current_source] += source_subtotal;
            current_source = source;
            source_subtotal = Vector2::zeros();
        }
        let sum_and_count = Vector2::new(perturbation, f64::from(weight > 0.0));
        source_subtotal += sum_and_count;
        totals[target] += sum_and_count;
    }
    totals[current_source] += source_subtotal;
    totals.iter().map(|total| total[0] / total[1].max(1.0)).collect()
}

/// Returns the edge deletion perturbation of every graph, on the union of their edges.
pub fn cohort_edp(graphs: &[Graph], time: Time, job: &Job) -> Result<CohortEdp> {
    let node_count = graphs.first().map_or(0, Graph::node_count);
    let edges = list_edge_union(graphs, node_count)?;
    let mut weight = vec![0.0; graphs.len() * edges.len()];
    let mut distance = vec![0.0; graphs.len() * edges.len()];
    let mut perturbation = vec![0.0; graphs.len() * edges.len()];
    let mut adjusted = vec![0.0; graphs.len() * edges.len()];
    let mut node_mean = vec![0.0; graphs.len() * node_count];

    let mut row_iterators =
        [&mut weight, &mut distance, &mut perturbation, &mut adjusted, &mut node_mean]
            .map(|matrix| split_rows(matrix, graphs.len()));
    let tasks = graphs
        .iter()
        .map(|graph| (graph, row_iterators.each_mut().map(|rows| rows.next().unwrap_or_default())));
    job.add_total_work(graphs.len());
    job.try_map(tasks, |(graph, rows)| {
        let [weight, distance, perturbation, adjusted, node_mean] = rows;
        let result = edp(graph, Some(edges.clone()), time, &job.without_progress())?;
        weight.copy_from_slice(&result.effects.weight);
        distance.copy_from_slice(&result.effects.distance);
        perturbation.copy_from_slice(&result.effects.distance_per_weight);
        adjusted.copy_from_slice(&result.adjusted);
        node_mean.copy_from_slice(&result.node_mean);
        // With zeros, a test between groups would only detect whether the edge is present.
        set_nan_where_zero(adjusted, weight);
        set_nan_where_zero(node_mean, graph.strengths());
        job.add_completed_work(1);
        Ok(())
    })?;
    Ok(CohortEdp { edges, weight, distance, edp: perturbation, adjusted, node_mean })
}

fn list_edge_union(graphs: &[Graph], node_count: usize) -> Result<Vec<[usize; 2]>> {
    let mut has_edge = vec![false; node_count * node_count];
    for graph in graphs {
        require_same_size(&graphs[0], graph)?;
        for (has_edge, &weight) in has_edge.iter_mut().zip(graph.weights().as_slice()) {
            *has_edge |= weight > 0.0;
        }
    }
    let pairs = (0..node_count).flat_map(|m| (m + 1..node_count).map(move |n| [m, n]));
    Ok(pairs.filter(|&[m, n]| has_edge[m * node_count + n]).collect())
}

/// Iterates over the rows of a row-major `matrix`. An empty matrix yields none.
fn split_rows(matrix: &mut [f64], row_count: usize) -> ChunksMut<'_, f64> {
    let row_length = matrix.len() / row_count.max(1);
    matrix.chunks_mut(row_length.max(1))
}

fn set_nan_where_zero(values: &mut [f64], weights: &[f64]) {
    for (value, &weight) in values.iter_mut().zip(weights) {
        if weight == 0.0 {
            *value = f64::NAN;
        }
    }
}
