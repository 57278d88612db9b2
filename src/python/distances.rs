//! The bindings for one graph's matrices, and for the distances of pairs and of cohorts.

use numpy::{IntoPyArray, PyArray3, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use super::convert::{WeightArray, build_graph, build_graphs, copy_cohort_weights, copy_weights};
use super::results::{
    DistanceResult, FloatMatrix, FloatVector, NodeContributionResult, PairwiseResult, into_matrix,
};
use super::run::{RunOptions, Workload};
use crate::{Graph, Job, Laplacian, Pair, Spectrum, Time};

/// Returns the Laplacian matrix.
#[pyfunction]
pub(super) fn laplacian(weights: WeightArray<'_>, kind: Laplacian) -> PyResult<FloatMatrix<'_>> {
    let matrix = build_graph(copy_weights(&weights)?, kind).laplacian();
    let shape = [matrix.nrows(), matrix.ncols()];
    into_matrix(weights.py(), matrix.data.into(), shape)
}

/// Returns exp(−tL) for each time, with the shape (times, nodes, nodes).
#[pyfunction]
pub(super) fn heat_kernel<'py>(
    py: Python<'py>,
    weights: WeightArray,
    kind: Laplacian,
    times: PyReadonlyArray1<f64>,
    run: RunOptions,
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let weights = copy_weights(&weights)?;
    let times = times.to_vec()?;
    let shape = [times.len(), weights.nrows(), weights.nrows()];
    let workload = Workload::Nodes(weights.nrows() + times.len());
    let kernels = run.execute(py, workload, move |job| {
        let spectrum = Spectrum::new(&build_graph(weights, kind), job)?;
        spectrum.compute_heat_kernels(&times, job)
    })?;
    Vec::from(kernels.data).into_pyarray(py).reshape(shape)
}

/// Returns the edge difference distance.
#[pyfunction]
pub(super) fn edd(py: Python, first: WeightArray, second: WeightArray) -> PyResult<f64> {
    let first = copy_weights(&first)?;
    let second = copy_weights(&second)?;
    Ok(py.detach(|| crate::edd(&Graph::from_validated(first), &Graph::from_validated(second)))?)
}

/// Returns the graph diffusion distance and its time.
#[pyfunction]
pub(super) fn gdd(
    first: WeightArray,
    second: WeightArray,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<DistanceResult> {
    let result = run_on_pair([first, second], kind, run, 0, move |pair| {
        pair.compute_distance(time.resolve_without_spectrum()?)
    })?;
    Ok(DistanceResult { distance: result.distance, time: result.time })
}

/// Returns ξ at each time.
#[pyfunction]
pub(super) fn gdd_curve<'py>(
    py: Python<'py>,
    first: WeightArray,
    second: WeightArray,
    kind: Laplacian,
    times: PyReadonlyArray1<f64>,
    run: RunOptions,
) -> PyResult<FloatVector<'py>> {
    let times = times.to_vec()?;
    let time_count = times.len();
    let compute_curve = move |pair: &mut Pair| pair.compute_curve(&times);
    let curve = run_on_pair([first, second], kind, run, time_count, compute_curve)?;
    Ok(curve.into_pyarray(py))
}

/// Returns the distance, each node's contribution to ξ, and ξ at `point_count` times.
#[pyfunction]
pub(super) fn gdd_by_node<'py>(
    py: Python<'py>,
    first: WeightArray,
    second: WeightArray,
    kind: Laplacian,
    time: Time,
    point_count: usize,
    run: RunOptions,
) -> PyResult<NodeContributionResult<'py>> {
    let compute_all = move |pair: &mut Pair| {
        let fixed_time = time.resolve_without_spectrum()?;
        let (contributions, result) = pair.compute_node_contributions(fixed_time)?;
        let curve_times = pair.choose_curve_times(point_count);
        let curve = if point_count > 0 { pair.compute_curve(&curve_times)? } else { Vec::new() };
        Ok((result, contributions, curve_times, curve))
    };
    let (result, contributions, curve_times, curve) =
        run_on_pair([first, second], kind, run, 0, compute_all)?;
    Ok(NodeContributionResult {
        distance: result.distance,
        time: result.time,
        contributions: contributions.into_pyarray(py),
        curve_times: curve_times.into_pyarray(py),
        curve: curve.into_pyarray(py),
    })
}

/// Compares the first `row_count` graphs with the rest, or with each other if there is no rest.
#[pyfunction]
pub(super) fn pairwise_gdd<'py>(
    py: Python<'py>,
    cohort: Vec<WeightArray>,
    row_count: usize,
    kind: Laplacian,
    time: Time,
    run: RunOptions,
) -> PyResult<PairwiseResult<'py>> {
    let result = run_on_cohort(py, &cohort, row_count, kind, run, move |rows, columns, job| {
        crate::pairwise_gdd(rows, columns, time, job)
    })?;
    let shape = compute_matrix_shape(cohort.len(), row_count);
    Ok(PairwiseResult {
        distance: into_matrix(py, result.distance, shape)?,
        time: into_matrix(py, result.time, shape)?,
    })
}

/// Compares the first `row_count` graphs with the rest, or with each other if there is no rest.
#[pyfunction]
pub(super) fn pairwise_edd<'py>(
    py: Python<'py>,
    cohort: Vec<WeightArray>,
    row_count: usize,
    run: RunOptions,
) -> PyResult<FloatMatrix<'py>> {
    let kind = Laplacian::default();
    let distances = run_on_cohort(py, &cohort, row_count, kind, run, crate::pairwise_edd)?;
    into_matrix(py, distances, compute_matrix_shape(cohort.len(), row_count))
}

fn compute_matrix_shape(graph_count: usize, row_count: usize) -> [usize; 2] {
    let column_count = if graph_count > row_count { graph_count - row_count } else { row_count };
    [row_count, column_count]
}

/// Runs `work` on the [`Pair`] of two graphs. `time_count` is the number of times at which the
/// caller asks for ξ, which adds to the estimated duration.
fn run_on_pair<T: Send + 'static>(
    [first, second]: [WeightArray; 2],
    kind: Laplacian,
    run: RunOptions,
    time_count: usize,
    work: impl FnOnce(&mut Pair) -> crate::Result<T> + Send + 'static,
) -> PyResult<T> {
    let py = first.py();
    let first = copy_weights(&first)?;
    let second = copy_weights(&second)?;
    let workload = Workload::Nodes(first.nrows() + time_count.isqrt());
    run.execute(py, workload, move |job| {
        Pair::with_graphs(&build_graph(first, kind), &build_graph(second, kind), job, work)
    })
}

/// Runs `work` on the first `row_count` graphs of `cohort` and on the rest, if there are any.
fn run_on_cohort<T: Send + 'static>(
    py: Python,
    cohort: &[WeightArray],
    row_count: usize,
    kind: Laplacian,
    run: RunOptions,
    work: impl FnOnce(&[Graph], Option<&[Graph]>, &Job) -> crate::Result<T> + Send + 'static,
) -> PyResult<T> {
    let cohort = copy_cohort_weights(cohort)?;
    run.execute(py, Workload::Batch, move |job| {
        let graphs = build_graphs(cohort, kind, job)?;
        let (rows, rest) = graphs.split_at(row_count);
        let columns = (!rest.is_empty()).then_some(rest);
        work(rows, columns, job)
    })
}
