//! The extension module `heatwire._core`, which only converts arguments and results.
//!
//! The Python package validates every argument first. `python/heatwire/_core.pyi` declares the
//! signatures.

mod convert;
mod distances;
mod edges;
mod lesions;
mod results;
mod run;
mod text;

use pyo3::prelude::*;

#[pymodule(name = "_core")]
mod module {
    use pyo3::prelude::*;
    use pyo3::types::PyTuple;

    #[pymodule_export]
    use super::{
        distances::{
            edd, gdd, gdd_by_node, gdd_curve, heat_kernel, laplacian, pairwise_edd, pairwise_gdd,
        },
        edges::{cohort_edp, edp, reweight},
        lesions::{node_lesions, tract_lesions},
        run::instruction_sets,
        text::{format_rows, parse_cells},
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn add_constants(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("MISSING_VALUES", PyTuple::new(module.py(), crate::text::MISSING_VALUES)?)
    }
}
