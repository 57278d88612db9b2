//! A bounded pool of large `f64` buffers, which are reused within and between calls.
//!
//! Allocators return large freed blocks to the operating system, and the next computation then
//! takes a page fault for each page of its matrices. That adds 10 to 25% to the time for a graph
//! of a few hundred nodes.
//!
//! All threads share the pool, because a buffer is often allocated by one and freed by another.
//! No thread waits for the lock: it uses the allocator instead. A forked child process therefore
//! cannot deadlock on a lock that another thread of its parent held.

use std::collections::VecDeque;
use std::ops::Deref;
use std::sync::Mutex;

use nalgebra::DMatrix;

/// The most values that the pool retains: 32 MiB, the working set of a graph of about 700 nodes.
const MAX_RETAINED_LENGTH: usize = (32 << 20) / size_of::<f64>();
/// Allocators reuse blocks of less than 32 KiB well by themselves.
const MIN_POOLED_LENGTH: usize = (32 << 10) / size_of::<f64>();
/// A buffer serves a request if its excess capacity is at most 1 / this of the requested length.
const MAX_EXCESS_DIVISOR: usize = 4;

static POOL: Mutex<BufferPool> = Mutex::new(BufferPool::new());

struct BufferPool {
    /// The most recently released vector is last. Each still holds its old values.
    buffers: VecDeque<Vec<f64>>,
    total_capacity: usize,
}

impl BufferPool {
    const fn new() -> Self {
        Self { buffers: VecDeque::new(), total_capacity: 0 }
    }

    /// Removes the most recent buffer that fits `length`, which is the most likely to be in cache.
    fn take_buffer(&mut self, length: usize) -> Option<Vec<f64>> {
        let capacities = length..=length + length / MAX_EXCESS_DIVISOR;
        let index =
            self.buffers.iter().rposition(|buffer| capacities.contains(&buffer.capacity()))?;
        let buffer = self.buffers.remove(index)?;
        self.total_capacity -= buffer.capacity();
        Some(buffer)
    }

    /// Adds `buffer`, and frees the oldest buffers while the pool exceeds its limit.
    fn insert_buffer(&mut self, buffer: Vec<f64>) {
        self.total_capacity += buffer.capacity();
        self.buffers.push_back(buffer);
        while self.total_capacity > MAX_RETAINED_LENGTH
            && let Some(oldest) = self.buffers.pop_front()
        {
            self.total_capacity -= oldest.capacity();
        }
    }
}

fn is_poolable(length: usize) -> bool {
    (MIN_POOLED_LENGTH..=MAX_RETAINED_LENGTH).contains(&length)
}

fn try_take_buffer(length: usize) -> Option<Vec<f64>> {
    if !is_poolable(length) {
        return None;
    }
    POOL.try_lock().ok()?.take_buffer(length)
}

/// Returns an empty vector with a capacity of at least `capacity`.
pub(crate) fn acquire_empty(capacity: usize) -> Vec<f64> {
    let mut buffer = try_take_buffer(capacity).unwrap_or_else(|| Vec::with_capacity(capacity));
    buffer.clear();
    buffer
}

/// Returns a vector of `length` zeros.
pub(crate) fn acquire_zeroed(length: usize) -> Vec<f64> {
    let Some(mut buffer) = try_take_buffer(length) else {
        // This writes to no new page, so the threads that fill the vector share the page faults.
        return vec![0.0; length];
    };
    buffer.clear();
    buffer.resize(length, 0.0);
    buffer
}

/// Returns a vector of `length` arbitrary values, which the caller must overwrite.
pub(crate) fn acquire_scratch(length: usize) -> Vec<f64> {
    let mut buffer = try_take_buffer(length).unwrap_or_else(|| vec![0.0; length]);
    buffer.resize(length, 0.0);
    if cfg!(test) {
        // This exposes any read of a value that was not written.
        buffer.fill(f64::NAN);
    }
    buffer
}

/// Keeps the memory of `buffer` for reuse, or frees it.
pub(crate) fn release_buffer(buffer: Vec<f64>) {
    if is_poolable(buffer.capacity())
        && let Ok(mut pool) = POOL.try_lock()
    {
        pool.insert_buffer(buffer);
    }
}

/// Keeps the memory of `matrix` for reuse, or frees it.
pub(crate) fn release_matrix(matrix: DMatrix<f64>) {
    release_buffer(matrix.data.into());
}

/// A read-only matrix that releases its memory to the pool when it is dropped.
#[derive(Debug, Clone)]
pub(crate) struct PooledMatrix(DMatrix<f64>);

impl From<DMatrix<f64>> for PooledMatrix {
    fn from(matrix: DMatrix<f64>) -> Self {
        Self(matrix)
    }
}

impl Deref for PooledMatrix {
    type Target = DMatrix<f64>;

    #[inline(always)]
    fn deref(&self) -> &DMatrix<f64> {
        &self.0
    }
}

impl Drop for PooledMatrix {
    fn drop(&mut self) {
        release_matrix(std::mem::take(&mut self.0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn take_buffer_reuses_only_close_capacity() {
        let mut pool = BufferPool::new();
        let buffer = vec![1.0; 1000];
        let expected_address = buffer.as_ptr();
        pool.insert_buffer(buffer);
        assert_eq!(pool.take_buffer(1001), None);
        assert_eq!(pool.take_buffer(700), None);

        let actual = pool.take_buffer(900).unwrap();
        assert_eq!(actual.as_ptr(), expected_address);
        assert_eq!(pool.total_capacity, 0);
    }

    #[test]
    fn insert_buffer_evicts_oldest_beyond_limit() {
        let mut pool = BufferPool::new();
        let capacities = [2, 3, 4].map(|divisor| MAX_RETAINED_LENGTH / divisor);
        for capacity in capacities {
            pool.insert_buffer(Vec::with_capacity(capacity));
        }
        let actual: Vec<_> = pool.buffers.iter().map(Vec::capacity).collect();
        assert_eq!(actual, capacities[1..]);
    }

    #[test]
    fn acquire_zeroed_overwrites_released_values() {
        release_buffer(vec![1.0; MIN_POOLED_LENGTH]);
        assert_eq!(acquire_zeroed(MIN_POOLED_LENGTH), vec![0.0; MIN_POOLED_LENGTH]);
    }

    #[test]
    fn acquire_zeroed_does_not_wait_for_lock() {
        let _guard = POOL.lock().unwrap();
        assert_eq!(acquire_zeroed(MIN_POOLED_LENGTH).len(), MIN_POOLED_LENGTH);
    }
}
