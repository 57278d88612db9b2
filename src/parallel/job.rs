//! The context that is passed through a computation: SIMD level, cancellation and progress.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::{Slot, current_thread_count, try_for_each_index};
use crate::{Error, Result, SimdLevel};

/// Completed work is counted in fixed point, so that fractions of a unit add up atomically.
const TICKS_PER_UNIT: u64 = 1 << 16;

/// The settings and the shared state of one computation. Clones share that state.
///
/// Progress is counted in arbitrary units of work. A computation announces its units with
/// `add_total_work`, and counts them with `add_completed_work`. A long step, such as an eigensolve,
/// instead receives a budget of units, and reports the fractions of it that it completes.
#[derive(Debug, Clone, Default)]
pub struct Job {
    pub simd_level: SimdLevel,
    is_cancelled: Arc<AtomicBool>,
    counters: Arc<ProgressCounters>,
    /// The units of work that `report_fraction(1.0)` completes.
    progress_budget: f64,
}

#[derive(Debug, Default)]
struct ProgressCounters {
    completed_ticks: AtomicU64,
    total_units: AtomicUsize,
}

impl Job {
    /// Creates a job whose kernels use `simd_level`.
    pub fn with_simd_level(simd_level: SimdLevel) -> Self {
        Self { simd_level, ..Self::default() }
    }

    /// Makes the computation return [`Error::Cancelled`] at its next check.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, Relaxed);
    }

    /// Returns the completed and the total units of work.
    pub fn progress(&self) -> (usize, usize) {
        let completed_units = self.counters.completed_ticks.load(Relaxed) / TICKS_PER_UNIT;
        (completed_units as usize, self.counters.total_units.load(Relaxed))
    }

    /// Returns [`Error::Cancelled`] if the job has been cancelled.
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.is_cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        Ok(())
    }

    pub(crate) fn add_total_work(&self, units: usize) {
        self.counters.total_units.fetch_add(units, Relaxed);
    }

    pub(crate) fn add_completed_work(&self, units: usize) {
        self.counters.completed_ticks.fetch_add(units as u64 * TICKS_PER_UNIT, Relaxed);
    }

    /// Returns a clone for a step that accounts for `units` of the total work.
    pub(crate) fn with_progress_budget(&self, units: f64) -> Self {
        Self { progress_budget: units, ..self.clone() }
    }

    /// Returns a clone for a step that accounts for a `fraction` of this job's budget.
    pub(crate) fn with_budget_fraction(&self, fraction: f64) -> Self {
        self.with_progress_budget(fraction * self.progress_budget)
    }

    /// Adds a `fraction` of this job's budget to the completed work.
    pub(crate) fn report_fraction(&self, fraction: f64) {
        if self.progress_budget > 0.0 {
            let ticks = fraction * self.progress_budget * TICKS_PER_UNIT as f64;
            self.counters.completed_ticks.fetch_add(ticks as u64, Relaxed);
        }
    }

    /// Returns a clone that is cancelled with this job, but whose progress is not counted.
    pub(crate) fn without_progress(&self) -> Self {
        Self { counters: Arc::default(), ..self.clone() }
    }

    /// Applies `task` to `items`, in parallel if possible, and returns the results in order.
    ///
    /// It stops at an error, and checks for cancellation before each item.
    pub(crate) fn try_map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let run_task: &(dyn Fn(T) -> Result<R> + Sync) = &|item| {
            self.check_cancelled()?;
            task(item)
        };
        if current_thread_count() == 1 {
            return items.into_iter().map(run_task).collect();
        }
        let slots: Vec<_> =
            items.into_iter().map(|item| (Slot::new(Some(item)), Slot::new(None))).collect();
        try_for_each_index(slots.len(), &|index| {
            let (input, output) = &slots[index];
            if let Some(item) = input.take() {
                output.set(run_task(item)?);
            }
            Ok(())
        })?;
        Ok(slots.iter().filter_map(|(_, output)| output.take()).collect())
    }
}
