//! The distance of a lesion from the spectra of both graphs that it compares.
//!
//! This method takes O(n³) operations, and handles every lesion and every spectrum.

use nalgebra::DMatrix;

use super::factor::eliminate_nodes;
use super::{COMPARISON_WORK, Lesion, SPECTRUM_WORK};
use crate::buffer_pool::PooledMatrix;
use crate::linalg::{allocate_zeros, multiply_by_transpose};
use crate::pair::GraphWithSpectrum;
use crate::{DiffusionDistance, Graph, Job, Pair, Result, Spectrum};

/// Returns the distance of a valid `lesion` at `fixed_time`, or at the peak if that is `None`.
pub(super) fn measure_by_eigensolve(
    intact: GraphWithSpectrum,
    lesion: &Lesion,
    fixed_time: Option<f64>,
    job: &Job,
) -> Result<DiffusionDistance> {
    match lesion {
        Lesion::Nodes(nodes) => measure_node_lesion(intact, nodes, fixed_time, job),
        Lesion::Edges(edges) => measure_edge_lesion(intact, edges, fixed_time, job),
    }
}

fn measure_node_lesion(
    intact: GraphWithSpectrum,
    removed: &[usize],
    fixed_time: Option<f64>,
    job: &Job,
) -> Result<DiffusionDistance> {
    let graph = intact.graph;
    let kept: Vec<usize> = (0..graph.node_count()).filter(|node| !removed.contains(node)).collect();
    let direct_weights = graph.extract_subgraph_weights(&kept);
    let fill_in = PooledMatrix::from(compute_kron_fill_in(graph, removed, &kept, job)?);
    let build_subgraph = |weights| Graph::from_validated(weights).with_normalizers_of(graph, &kept);
    let mut reduced_weights = allocate_zeros(kept.len(), kept.len());
    direct_weights.add_to(&fill_in, &mut reduced_weights);
    let reduced = build_subgraph(reduced_weights);
    let lesioned = build_subgraph(direct_weights);
    let reduced_spectrum = match removed {
        &[node] => intact.spectrum.eliminate_node(graph, node, &reduced, job)?,
        _ => Spectrum::new(&reduced, job)?,
    };
    let reference = GraphWithSpectrum { graph: &reduced, spectrum: &reduced_spectrum };
    compare_with_lesioned(reference, &lesioned, &fill_in, fixed_time, job)
}

/// Returns the weights that Kron reduction of the `removed` nodes adds between the `kept` ones.
fn compute_kron_fill_in(
    graph: &Graph,
    removed: &[usize],
    kept: &[usize],
    job: &Job,
) -> Result<DMatrix<f64>> {
    let rows = removed.iter().map(|&node| graph.weights_of(node).to_vec()).collect();
    let vectors = eliminate_nodes(rows, removed, job)?;
    let factor = DMatrix::from_fn(kept.len(), removed.len(), |i, j| vectors[j][kept[i]]);
    let mut fill_in = multiply_by_transpose(&factor, &factor, job)?;
    fill_in.fill_diagonal(0.0);
    Ok(fill_in)
}

fn measure_edge_lesion(
    intact: GraphWithSpectrum,
    edges: &[([usize; 2], f64)],
    fixed_time: Option<f64>,
    job: &Job,
) -> Result<DiffusionDistance> {
    let weights = intact.graph.weights();
    let node_count = intact.graph.node_count();
    let mut remaining_weights = allocate_zeros(node_count, node_count);
    remaining_weights.copy_from(weights);
    let mut removed_weights = allocate_zeros(node_count, node_count);
    for &([m, n], fraction) in edges {
        for index in [(m, n), (n, m)] {
            remaining_weights[index] = weights[index] * (1.0 - fraction);
            removed_weights[index] = weights[index] * fraction;
        }
    }
    let removed_weights = PooledMatrix::from(removed_weights);
    // The reference is the intact graph, whose spectrum is already known.
    job.add_completed_work(SPECTRUM_WORK);
    let lesioned = intact.graph.with_weights(remaining_weights)?;
    compare_with_lesioned(intact, &lesioned, &removed_weights, fixed_time, job)
}

/// Returns the distance from `reference` to `lesioned`, whose weights are lower by exactly
/// `removed_weights`.
fn compare_with_lesioned(
    reference: GraphWithSpectrum,
    lesioned: &Graph,
    removed_weights: &DMatrix<f64>,
    fixed_time: Option<f64>,
    job: &Job,
) -> Result<DiffusionDistance> {
    let spectrum = &Spectrum::new(lesioned, job)?;
    let graphs = [reference, GraphWithSpectrum { graph: lesioned, spectrum }];
    let mut pair = Pair::with_weight_difference(graphs, Some(removed_weights), job)?;
    let result = pair.compute_distance(fixed_time)?;
    job.add_completed_work(COMPARISON_WORK);
    Ok(result)
}
