//! Detection of the processor's instruction sets, and dispatch of kernels to one of them.

use pulp::Simd;

use crate::{Error, Result};

/// A SIMD instruction set that this processor supports. The default is the fastest one.
#[derive(Debug, Clone, Copy)]
pub enum SimdLevel {
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    Scalar,
}

impl SimdLevel {
    /// Lists the levels that this processor supports, fastest first.
    pub fn list_available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Scalar),
        ]
        .into_iter()
        .flatten()
    }

    /// Returns the available level with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Result<Self> {
        Self::list_available().find(|level| level.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::list_available().map(Self::name).collect();
            Error::UnknownSimdLevel { requested: name.into(), available: names.join(", ") }
        })
    }

    /// Returns the value of `HEATWIRE_SIMD` that selects this level.
    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Scalar => "scalar",
        }
    }
}

impl Default for SimdLevel {
    fn default() -> Self {
        Self::list_available().next().unwrap_or(Self::Scalar)
    }
}

/// `vectorized!(job, |simd| body)` runs `body`, compiled for `job.simd_level`.
macro_rules! vectorized {
    ($job:expr, |$simd:ident| $body:expr) => {
        match $job.simd_level {
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx512(simd) => vectorized!(@with simd, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::SimdLevel::Avx2(simd) => vectorized!(@with simd, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::SimdLevel::Neon(simd) => vectorized!(@with simd, $simd, $body),
            $crate::SimdLevel::Scalar => vectorized!(@with pulp::Scalar::new(), $simd, $body),
        }
    };
    (@with $value:expr, $simd:ident, $body:expr) => {{
        let $simd = $value;
        $crate::simd::run_vectorized($simd, #[inline(always)] || $body)
    }};
}
pub(crate) use vectorized;

/// Runs `body` with the target features of `simd` enabled.
///
/// The bound makes `body` a plain `FnOnce`. Any other closure is called through a shim that is not
/// inlined, which turns every SIMD instruction into a function call.
#[inline(always)]
pub(crate) fn run_vectorized<S: Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}
