//! The global maximum over time of ξ(t), the squared distance between two heat kernels.
//!
//! ξ often has several peaks, so a local search is not enough. But ξ(t)/t² is log-convex, so two
//! samples bound ξ everywhere between them. Time is measured in *octaves*, that is, as log₂ t.
//!
//! 1. [`scan`] samples the curves at the times 2ᵏ.
//! 2. [`bound`] decides which *brackets* [2ᵏ, 2ᵏ⁺¹] could exceed a curve's best sample.
//! 3. Those brackets are refined: by [`brent`] for one curve, and by [`sampled`] for many curves
//!    that share their sample times. The latter maximizes a [`polynomial`] in log t for each curve.

mod bound;
mod brent;
mod polynomial;
mod sampled;
mod scan;

use std::ops::RangeInclusive;

pub(crate) use bound::BracketBound;
pub(crate) use brent::maximize_curve;
pub(crate) use polynomial::Polynomial;
pub(crate) use sampled::{MAX_SAMPLES_PER_RUN, maximize_sampled_curves};

/// Returns the exponents k whose times 2ᵏ enclose the times from `earliest` to `latest`.
pub(crate) fn compute_octave_range(earliest: f64, latest: f64) -> RangeInclusive<i32> {
    let first_octave = earliest.log2().floor() as i32;
    let last_octave = latest.log2().floor() as i32 + 1;
    first_octave..=last_octave
}

/// A point on a curve, such as its maximum or the best candidate so far.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Maximum {
    pub value: f64,
    pub log2_time: f64,
}

impl Maximum {
    /// Returns the point with the larger value, or `self` if they are equal.
    fn max_by_value(self, other: Self) -> Self {
        if other.value > self.value { other } else { self }
    }
}
