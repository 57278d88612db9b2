//! The bindings of [`crate::text`].

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyBytes;

use super::results::FloatVector;
use crate::text::{self, ColumnBlock, ParsedCells};

/// Returns the value and the kind of every cell, and the number of cells in each line. A space as
/// the `separator` stands for any run of spaces and tabs.
#[pyfunction]
pub(super) fn parse_cells(
    py: Python<'_>,
    lines: Vec<PyBackedStr>,
    separator: u8,
) -> (FloatVector<'_>, Bound<'_, PyArray1<u8>>, Vec<usize>) {
    let ParsedCells { values, kinds, row_lengths } = text::parse_cells(&lines, separator);
    (values.into_pyarray(py), kinds.into_pyarray(py), row_lengths)
}

/// A [`ColumnBlock`] in Python: an array, or the tuple `(bytes, starts, ends)`.
#[derive(FromPyObject)]
pub(super) enum PyColumnBlock<'py> {
    Numbers(PyReadonlyArrayDyn<'py, f64>),
    Text(Bound<'py, PyBytes>, PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>),
}

impl PyColumnBlock<'_> {
    fn as_block(&self) -> PyResult<ColumnBlock<'_>> {
        Ok(match self {
            Self::Numbers(numbers) => ColumnBlock::Numbers(numbers.as_slice()?),
            Self::Text(bytes, starts, ends) => ColumnBlock::Text {
                bytes: bytes.as_bytes(),
                starts: starts.as_slice()?,
                ends: ends.as_slice()?,
            },
        })
    }
}

/// Returns the `count` rows of `parts`, side by side, as delimited text.
#[pyfunction]
pub(super) fn format_rows<'py>(
    py: Python<'py>,
    parts: Vec<PyColumnBlock<'py>>,
    count: usize,
    delimiter: u8,
) -> PyResult<Bound<'py, PyBytes>> {
    let blocks = parts.iter().map(PyColumnBlock::as_block).collect::<PyResult<Vec<_>>>()?;
    Ok(text::format_rows(&blocks, count, delimiter, |text| PyBytes::new(py, text)))
}
