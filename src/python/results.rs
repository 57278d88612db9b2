//! The results that have several fields. Each becomes a `dict`, which `_core.pyi` declares as a
//! `TypedDict` of the same name.

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;

pub(super) type FloatVector<'py> = Bound<'py, PyArray1<f64>>;
pub(super) type FloatMatrix<'py> = Bound<'py, PyArray2<f64>>;
/// Node pairs, with the shape (n, 2).
type PairMatrix<'py> = Bound<'py, PyArray2<i64>>;

#[derive(IntoPyObject)]
pub(super) struct DistanceResult {
    pub distance: f64,
    pub time: f64,
}

#[derive(IntoPyObject)]
pub(super) struct NodeContributionResult<'py> {
    pub distance: f64,
    pub time: f64,
    pub contributions: FloatVector<'py>,
    pub curve_times: FloatVector<'py>,
    pub curve: FloatVector<'py>,
}

#[derive(IntoPyObject)]
pub(super) struct PairwiseResult<'py> {
    pub distance: FloatMatrix<'py>,
    pub time: FloatMatrix<'py>,
}

#[derive(IntoPyObject)]
pub(super) struct LesionResult<'py> {
    pub distance: FloatVector<'py>,
    pub time: FloatVector<'py>,
}

#[derive(IntoPyObject)]
pub(super) struct ReweightResult<'py> {
    pub weight: FloatVector<'py>,
    pub distance: FloatVector<'py>,
    pub time: FloatVector<'py>,
    pub distance_per_weight: FloatVector<'py>,
}

#[derive(IntoPyObject)]
pub(super) struct EdpResult<'py> {
    pub edges: PairMatrix<'py>,
    pub weight: FloatVector<'py>,
    pub distance: FloatVector<'py>,
    pub time: FloatVector<'py>,
    pub edp: FloatVector<'py>,
    pub adjusted: FloatVector<'py>,
    pub node_mean: FloatVector<'py>,
}

#[derive(IntoPyObject)]
pub(super) struct CohortEdpResult<'py> {
    pub edges: PairMatrix<'py>,
    pub weight: FloatMatrix<'py>,
    pub distance: FloatMatrix<'py>,
    pub edp: FloatMatrix<'py>,
    pub adjusted: FloatMatrix<'py>,
    pub node_mean: FloatMatrix<'py>,
}

/// Converts row-major `values` to a NumPy matrix, without a copy.
pub(super) fn into_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: [usize; 2],
) -> PyResult<Bound<'_, PyArray2<T>>> {
    values.into_pyarray(py).reshape(shape)
}

pub(super) fn into_pair_matrix(py: Python<'_>, pairs: Vec<[usize; 2]>) -> PyResult<PairMatrix<'_>> {
    let shape = [pairs.len(), 2];
    let nodes = pairs.into_flattened().into_iter().map(|node| node as i64).collect();
    into_matrix(py, nodes, shape)
}
