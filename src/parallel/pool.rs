//! Running a computation on a thread pool, while the calling thread polls for cancellation.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Job, Slot};
use crate::{Error, Result};

/// Short enough that a user sees no delay after Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(40);

type BoxedTask = Box<dyn FnOnce(&Job) -> Result<()> + Send>;

/// A pool that is reused by the next call from the same thread.
struct CachedPool {
    pool: ThreadPool,
    thread_count: usize,
    /// The process that created the pool. A different ID means that the process has forked.
    process_id: u32,
}

thread_local! {
    static CACHED_POOL: RefCell<Option<CachedPool>> = const { RefCell::new(None) };
}

/// Runs `task` on a pool of `thread_count` threads, while this thread polls `should_continue`.
///
/// When that returns false, `job` is cancelled and this function returns at once, without waiting
/// for a step that cannot be interrupted.
pub fn run_cancellable<T: Send + 'static>(
    job: &Job,
    thread_count: usize,
    task: impl FnOnce(&Job) -> Result<T> + Send + 'static,
    mut should_continue: impl FnMut() -> bool,
) -> Result<T> {
    let output = Arc::new(Slot::new(None));
    let worker_output = output.clone();
    let boxed_task = Box::new(move |job: &Job| {
        worker_output.set(task(job)?);
        Ok(())
    });
    spawn_and_poll(job, thread_count, boxed_task, &mut should_continue)?;
    output.take().ok_or(Error::Internal("A worker thread"))
}

/// Converts a panic in `task` into an error. Otherwise rayon would abort the process.
pub(crate) fn catch_panic<T>(task: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(task)).unwrap_or(Err(Error::Internal("The computation")))
}

/// Implements the part of [`run_cancellable`] that is not generic.
fn spawn_and_poll(
    job: &Job,
    thread_count: usize,
    task: BoxedTask,
    should_continue: &mut dyn FnMut() -> bool,
) -> Result<()> {
    let cached = take_or_create_pool(thread_count)?;
    let (sender, receiver) = channel();
    let worker_job = job.clone();
    cached.pool.spawn(move || {
        let result = catch_panic(|| task(&worker_job));
        // After a cancellation the receiver no longer exists.
        let _ = sender.send(result);
    });
    loop {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => {
                CACHED_POOL.set(Some(cached));
                return result;
            }
            Err(RecvTimeoutError::Disconnected) => return Err(Error::Internal("A worker thread")),
            Err(RecvTimeoutError::Timeout) => {
                if !should_continue() {
                    // The pool may still be busy, so it is not cached.
                    job.cancel();
                    return Err(Error::Cancelled);
                }
            }
        }
    }
}

/// Takes the cached pool if it has `thread_count` threads, and otherwise creates one.
fn take_or_create_pool(thread_count: usize) -> Result<CachedPool> {
    let process_id = std::process::id();
    if let Some(cached) = CACHED_POOL.take() {
        if cached.process_id != process_id {
            // Its threads exist only in the parent process, so it can be neither used nor dropped.
            std::mem::forget(cached);
        } else if cached.thread_count == thread_count {
            return Ok(cached);
        }
    }
    let pool = ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .build()
        .map_err(|error| Error::ThreadPool(error.to_string()))?;
    Ok(CachedPool { pool, thread_count, process_id })
}
