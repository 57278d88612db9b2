//! Threads, progress and cancellation.
//!
//! Nothing here uses rayon's global pool, which deadlocks in a forked child. Work runs on the pool
//! that it is called from, or else on the calling thread. Callers split work by its size alone, so
//! results do not depend on the number of threads.
//!
//! rayon is called through trait objects only. Monomorphizing it for every caller would add a third
//! to the time that this crate takes to compile.

mod job;
mod pool;

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

pub use job::Job;
#[cfg(feature = "python")]
pub(crate) use pool::catch_panic;
pub use pool::run_cancellable;

use crate::Result;

/// Returns the size of the current thread's pool, or 1 outside a pool.
pub(crate) fn current_thread_count() -> usize {
    match rayon::current_thread_index() {
        Some(_) => rayon::current_num_threads(),
        None => 1,
    }
}

/// Runs both closures, in parallel if the current pool has several threads.
pub(crate) fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    // An `Option` lets an `FnOnce` be called through `dyn FnMut`.
    let mut first = Some(first);
    let mut second = Some(second);
    let mut first_result = None;
    let mut second_result = None;
    let mut run_first = || first_result = first.take().map(|task| task());
    let mut run_second = || second_result = second.take().map(|task| task());
    join_dyn(&mut run_first, &mut run_second);
    first_result.zip(second_result).expect("`join_dyn` runs both closures")
}

fn join_dyn(first: &mut (dyn FnMut() + Send), second: &mut (dyn FnMut() + Send)) {
    if current_thread_count() > 1 {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}

/// Runs `task` for each index below `count` as a separate rayon task, and stops at an error.
fn try_for_each_index(count: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..count).into_par_iter().with_max_len(1).try_for_each(task)
}

/// A cell that moves one value between threads, through a closure that does not name its type.
struct Slot<T>(Mutex<Option<T>>);

impl<T> Slot<T> {
    fn new(value: Option<T>) -> Self {
        Self(Mutex::new(value))
    }

    fn set(&self, value: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(value);
    }

    fn take(&self) -> Option<T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}
