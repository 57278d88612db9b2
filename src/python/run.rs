//! Runs a computation without the GIL, with progress reports and cancellation by Ctrl-C.

use pyo3::prelude::*;

use crate::parallel::catch_panic;
use crate::{Job, SimdLevel, run_cancellable};

/// Work on fewer nodes finishes before a second thread has started.
const PARALLEL_MIN_NODES: usize = 48;
/// Work on fewer nodes is too short to need polling for Ctrl-C.
const CANCELLABLE_MIN_NODES: usize = 200;

/// An estimate of the duration of a computation.
#[derive(Clone, Copy)]
pub(super) enum Workload {
    /// About as long as the eigendecomposition of a graph with this many nodes.
    Nodes(usize),
    /// Potentially long, whatever the size of the graphs.
    Batch,
}

/// Extracted from the Python tuple `(thread_count, progress_callback)`.
#[derive(FromPyObject)]
pub(super) struct RunOptions(usize, Option<Py<PyAny>>);

impl RunOptions {
    /// Runs `work` on the calling thread if it is short, and otherwise on a thread pool.
    pub fn execute<T: Send + 'static>(
        self,
        py: Python,
        workload: Workload,
        work: impl FnOnce(&Job) -> crate::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let Self(thread_count, progress_callback) = self;
        let job = Job::with_simd_level(select_simd_level()?);
        let report_progress = |py: Python, completed: usize, total: usize| -> PyResult<()> {
            if let Some(callback) = &progress_callback {
                callback.call1(py, (completed, total.max(1)))?;
            }
            Ok(())
        };
        let poll_python = |py: Python| {
            py.check_signals()?;
            let (completed, total) = job.progress();
            report_progress(py, completed, total)
        };

        let mut python_error = None;
        let result = py.detach(|| {
            if !needs_thread_pool(workload, thread_count) {
                return catch_panic(|| work(&job));
            }
            let should_continue = || {
                python_error = Python::attach(poll_python).err();
                python_error.is_none()
            };
            run_cancellable(&job, thread_count, work, should_continue)
        });
        if let Some(error) = python_error {
            return Err(error);
        }
        let value = result?;
        let (_, total) = job.progress();
        report_progress(py, total.max(1), total)?;
        Ok(value)
    }
}

fn needs_thread_pool(workload: Workload, thread_count: usize) -> bool {
    match workload {
        Workload::Batch => true,
        Workload::Nodes(node_count) if thread_count == 1 => node_count >= CANCELLABLE_MIN_NODES,
        Workload::Nodes(node_count) => node_count >= PARALLEL_MIN_NODES,
    }
}

/// Returns the level that the environment variable `HEATWIRE_SIMD` names, or else the fastest.
fn select_simd_level() -> crate::Result<SimdLevel> {
    match std::env::var("HEATWIRE_SIMD") {
        Ok(name) if !name.is_empty() => SimdLevel::from_name(&name),
        _ => Ok(SimdLevel::default()),
    }
}

/// Returns the names of the SIMD levels that this processor supports, fastest first.
#[pyfunction]
pub(super) fn instruction_sets() -> Vec<&'static str> {
    SimdLevel::list_available().map(SimdLevel::name).collect()
}
