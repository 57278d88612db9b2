//! The bindings of the functions that change one edge at a time.

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::convert::{
    PairArray, WeightArray, build_graph, build_graphs, copy_cohort_weights, copy_node_pairs,
    copy_weights,
};
use super::results::{CohortEdpResult, EdpResult, ReweightResult, into_matrix, into_pair_matrix};
use super::run::{RunOptions, Workload};
use crate::{Edp, Laplacian, Time};

/// Returns the edge deletion perturbation of `pairs`, or of every edge if that is `None`.
#[pyfunction]
pub(super) fn edp<'py>(
    py: Python<'py>,
    weights: WeightArray,
    pairs: Option<PairArray>,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<EdpResult<'py>> {
    let weights = copy_weights(&weights)?;
    let pairs = pairs.as_ref().map(copy_node_pairs).transpose()?;
    let workload = estimate_workload(weights.nrows(), pairs.as_ref().map_or(0, Vec::len));
    let Edp { edges, effects, adjusted, node_mean } = run.execute(py, workload, move |job| {
        crate::edp(&build_graph(weights, kind), pairs, time, job)
    })?;
    Ok(EdpResult {
        edges: into_pair_matrix(py, edges)?,
        weight: effects.weight.into_pyarray(py),
        distance: effects.distance.into_pyarray(py),
        time: effects.time.into_pyarray(py),
        edp: effects.distance_per_weight.into_pyarray(py),
        adjusted: adjusted.into_pyarray(py),
        node_mean: node_mean.into_pyarray(py),
    })
}

/// Returns the effect of giving each of the `pairs` its new weight, one pair at a time.
#[pyfunction]
pub(super) fn reweight<'py>(
    py: Python<'py>,
    weights: WeightArray,
    pairs: PairArray,
    new_weights: PyReadonlyArray1<f64>,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<ReweightResult<'py>> {
    let weights = copy_weights(&weights)?;
    let pairs = copy_node_pairs(&pairs)?;
    let new_weights = new_weights.to_vec()?;
    let workload = estimate_workload(weights.nrows(), pairs.len());
    let effects = run.execute(py, workload, move |job| {
        crate::reweight_edges(&build_graph(weights, kind), &pairs, &new_weights, time, job)
    })?;
    Ok(ReweightResult {
        weight: effects.weight.into_pyarray(py),
        distance: effects.distance.into_pyarray(py),
        time: effects.time.into_pyarray(py),
        distance_per_weight: effects.distance_per_weight.into_pyarray(py),
    })
}

/// Returns the edge deletion perturbation of every graph, on the union of their edges.
#[pyfunction]
pub(super) fn cohort_edp<'py>(
    py: Python<'py>,
    cohort: Vec<WeightArray>,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<CohortEdpResult<'py>> {
    let cohort = copy_cohort_weights(&cohort)?;
    let graph_count = cohort.len();
    let node_count = cohort.first().map_or(0, |weights| weights.nrows());
    let result = run.execute(py, Workload::Batch, move |job| {
        crate::cohort_edp(&build_graphs(cohort, kind, job)?, time, job)
    })?;
    let edge_shape = [graph_count, result.edges.len()];
    Ok(CohortEdpResult {
        edges: into_pair_matrix(py, result.edges)?,
        weight: into_matrix(py, result.weight, edge_shape)?,
        distance: into_matrix(py, result.distance, edge_shape)?,
        edp: into_matrix(py, result.edp, edge_shape)?,
        adjusted: into_matrix(py, result.adjusted, edge_shape)?,
        node_mean: into_matrix(py, result.node_mean, [graph_count, node_count])?,
    })
}

/// A graph of n nodes has about n² pairs, so a longer list counts as a larger graph.
fn estimate_workload(node_count: usize, pair_count: usize) -> Workload {
    Workload::Nodes(node_count.max(pair_count.isqrt()))
}
