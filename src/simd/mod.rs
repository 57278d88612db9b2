//! Portable SIMD arithmetic on `f64`, with the instruction set selected at run time.
//!
//! A kernel is generic over `S: Simd`, is marked `#[inline(always)]`, and is entered through
//! [`vectorized!`], which compiles one copy for each instruction set. Every function or closure
//! that a kernel calls with [`Lanes`] needs `#[inline(always)]` too. Otherwise it is compiled
//! without the kernel's target features, and each SIMD instruction becomes a function call.

mod aligned_buffer;
mod dispatch;
mod lanes;
mod transpose;

pub(crate) use aligned_buffer::AlignedBuffer;
pub use dispatch::SimdLevel;
pub(crate) use dispatch::{run_vectorized, vectorized};
pub(crate) use lanes::{Lanes, Mask};
pub(crate) use transpose::{transpose_differences, transpose_rows};

/// The largest [`Lanes::WIDTH`] of any instruction set: two AVX-512 registers.
pub(crate) const MAX_WIDTH: usize = 16;
/// The largest number of `f64` values in one register.
pub(crate) const MAX_REGISTER_WIDTH: usize = MAX_WIDTH / 2;
/// The number of `f64` values in a cache line of 64 bytes.
pub(crate) const VALUES_PER_CACHE_LINE: usize = 8;

/// Whether `S` has 32 vector registers, as AVX-512 and NEON do. AVX2 has 16.
pub(crate) const fn has_32_registers<S: pulp::Simd>() -> bool {
    S::REGISTER_COUNT >= 32
}
