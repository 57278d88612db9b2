//! The choice of the diffusion time.

use super::Spectrum;
use crate::{Error, Result};

/// The time at which two heat kernels are compared.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Time {
    /// The time at which they differ most, as in Hammond et al. (2013).
    #[default]
    Peak,
    /// This time, which may be zero or infinite.
    Fixed(f64),
    /// 1/λ, for the intact graph's smallest non-zero eigenvalue λ.
    Slow,
}

impl Time {
    /// Returns the time as a number, or `None` for the peak, given the `intact` graph's spectrum.
    pub(crate) fn resolve_for_spectrum(self, intact: &Spectrum) -> Result<Option<f64>> {
        match self {
            Self::Slow => Ok(Some(intact.min_nonzero_eigenvalue().recip())),
            Self::Peak | Self::Fixed(_) => self.resolve_without_spectrum(),
        }
    }

    /// Returns the time as a number, or `None` for the peak, where no graph is the intact one.
    pub(crate) fn resolve_without_spectrum(self) -> Result<Option<f64>> {
        match self {
            Self::Peak => Ok(None),
            Self::Fixed(time) => {
                validate_time(time)?;
                Ok(Some(time))
            }
            Self::Slow => Err(Error::NoIntactGraph),
        }
    }
}

/// Returns [`Error::InvalidTime`] if `time` is negative or NaN.
pub(crate) fn validate_time(time: f64) -> Result<()> {
    if time >= 0.0 { Ok(()) } else { Err(Error::InvalidTime(time)) }
}
