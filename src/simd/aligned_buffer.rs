//! A heap buffer that is aligned for SIMD loads.

use std::ops::{Deref, DerefMut};

use super::VALUES_PER_CACHE_LINE;
use crate::buffer_pool::{acquire_scratch, acquire_zeroed, release_buffer};

/// A slice of `f64` that starts on a cache line, so that no load of a register spans two lines.
pub(crate) struct AlignedBuffer {
    storage: Vec<f64>,
    /// The index in `storage` of the first aligned value.
    start: usize,
}

impl AlignedBuffer {
    /// Allocates `length` zeros.
    pub fn zeros(length: usize) -> Self {
        Self::align_storage(length, acquire_zeroed)
    }

    /// Allocates `length` arbitrary values, which the caller must overwrite.
    pub fn scratch(length: usize) -> Self {
        Self::align_storage(length, acquire_scratch)
    }

    fn align_storage(length: usize, acquire_storage: fn(usize) -> Vec<f64>) -> Self {
        const ALIGNMENT_BYTES: usize = VALUES_PER_CACHE_LINE * size_of::<f64>();
        const MAX_PADDING: usize = VALUES_PER_CACHE_LINE - 1;
        let mut storage = acquire_storage(length + MAX_PADDING);
        // `align_offset` is allowed to return `usize::MAX`.
        let start = storage.as_ptr().align_offset(ALIGNMENT_BYTES).min(MAX_PADDING);
        storage.truncate(start + length);
        Self { storage, start }
    }
}

impl Drop for AlignedBuffer {
    fn drop(&mut self) {
        release_buffer(std::mem::take(&mut self.storage));
    }
}

impl Deref for AlignedBuffer {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for AlignedBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}
