//! The bindings of [`crate::lesions`].

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::convert::{PairArray, WeightArray, build_graph, copy_node_pairs, copy_weights};
use super::results::LesionResult;
use super::run::{RunOptions, Workload};
use crate::{Laplacian, Lesion, Time, compute_lesion_distances};

/// Returns the distance caused by removing each region, and its time.
#[pyfunction]
pub(super) fn node_lesions(
    weights: WeightArray<'_>,
    regions: Vec<Vec<usize>>,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<LesionResult<'_>> {
    let lesions = regions.into_iter().map(Lesion::Nodes).collect();
    run_lesions(weights, lesions, kind, time, run)
}

/// Returns the distance caused by removing each tract, and its time.
///
/// A tract is a tuple of its edges and the removed fraction of each.
#[pyfunction]
pub(super) fn tract_lesions<'py>(
    weights: WeightArray<'py>,
    tracts: Vec<(PairArray, PyReadonlyArray1<f64>)>,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<LesionResult<'py>> {
    let mut lesions = Vec::new();
    for (pairs, fractions) in tracts {
        let edges = copy_node_pairs(&pairs)?.into_iter().zip(fractions.to_vec()?);
        lesions.push(Lesion::Edges(edges.collect()));
    }
    run_lesions(weights, lesions, kind, time, run)
}

fn run_lesions(
    weights: WeightArray<'_>,
    lesions: Vec<Lesion>,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<LesionResult<'_>> {
    let py = weights.py();
    let weights = copy_weights(&weights)?;
    let results = run.execute(py, Workload::Batch, move |job| {
        compute_lesion_distances(&build_graph(weights, kind), &lesions, time, job)
    })?;
    let distances: Vec<f64> = results.iter().map(|result| result.distance).collect();
    let times: Vec<f64> = results.iter().map(|result| result.time).collect();
    Ok(LesionResult { distance: distances.into_pyarray(py), time: times.into_pyarray(py) })
}
