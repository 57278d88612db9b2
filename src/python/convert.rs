//! Converts Python arguments to the crate's types, and its errors to Python exceptions.

use nalgebra::DMatrix;
use numpy::{PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::buffer_pool::acquire_empty;
use crate::{Error, Graph, Job, Laplacian, Time};

pyo3::import_exception!(heatwire.errors, InputError);

/// A validated, symmetric adjacency matrix.
pub(super) type WeightArray<'py> = PyReadonlyArray2<'py, f64>;
/// Node pairs, with the shape (n, 2).
pub(super) type PairArray<'py> = PyReadonlyArray2<'py, i64>;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Internal(_) | Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
            _ => InputError::new_err(error.to_string()),
        }
    }
}

impl FromPyObject<'_, '_> for Laplacian {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        Ok(if name.eq("normalized")? { Self::Normalized } else { Self::Combinatorial })
    }
}

impl FromPyObject<'_, '_> for Time {
    type Error = PyErr;

    fn extract(time: Borrowed<PyAny>) -> PyResult<Self> {
        if time.eq("slow")? {
            return Ok(Self::Slow);
        }
        Ok(time.extract::<Option<f64>>()?.map_or(Self::Peak, Self::Fixed))
    }
}

/// Copies `array`, so that it can be read without the GIL. Symmetry makes its memory order irrelevant.
pub(super) fn copy_weights(array: &WeightArray) -> PyResult<DMatrix<f64>> {
    let mut entries = acquire_empty(array.len());
    entries.extend_from_slice(array.as_slice()?);
    Ok(DMatrix::from_vec(array.shape()[0], array.shape()[1], entries))
}

pub(super) fn copy_cohort_weights(arrays: &[WeightArray]) -> PyResult<Vec<DMatrix<f64>>> {
    arrays.iter().map(copy_weights).collect()
}

pub(super) fn copy_node_pairs(array: &PairArray) -> PyResult<Vec<[usize; 2]>> {
    let (pairs, _) = array.as_slice()?.as_chunks();
    Ok(pairs.iter().map(|&[m, n]| [m as usize, n as usize]).collect())
}

pub(super) fn build_graph(weights: DMatrix<f64>, laplacian: Laplacian) -> Graph {
    Graph::from_validated(weights).with_laplacian(laplacian)
}

pub(super) fn build_graphs(
    cohort: Vec<DMatrix<f64>>,
    laplacian: Laplacian,
    job: &Job,
) -> crate::Result<Vec<Graph>> {
    job.try_map(cohort, |weights| Ok(build_graph(weights, laplacian)))
}
