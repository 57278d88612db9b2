//! Upper bounds on ξ between two samples, from the log-convexity of ξ(t)/t².

use pulp::Simd;

use crate::simd::Lanes;

/// Within a bracket of one octave, ξ exceeds the higher endpoint by at most this factor.
pub(super) const MAX_OCTAVE_OVERSHOOT: f64 = 1.23;

/// An upper bound on ξ in a bracket, from its values at the two endpoints.
///
/// Log-convexity gives ξ(τ) ≤ start · τ² · (end / r² start)^((τ − 1)/(r − 1)) on 1 ≤ τ ≤ r. That
/// exceeds the higher endpoint only if the ratio of the lower to the higher one is above a
/// threshold, and then by no more than a quadratic in that ratio.
#[derive(Clone, Copy)]
pub(crate) struct BracketBound {
    /// The quadratic for start > end.
    falling: QuadraticOvershoot,
    /// The quadratic for start ≤ end.
    rising: QuadraticOvershoot,
    /// The bound exceeds the higher endpoint by at most this factor.
    pub max_overshoot: f64,
    /// The slope of a chord that lies above both quadratics.
    chord_slope: f64,
}

/// The relative overshoot `curvature` · max(ratio − `threshold`, 0)².
#[derive(Clone, Copy)]
struct QuadraticOvershoot {
    threshold: f64,
    curvature: f64,
}

impl QuadraticOvershoot {
    /// Returns the overshoot at its largest, which is at a ratio of 1.
    fn compute_maximum(self) -> f64 {
        self.curvature * (1.0 - self.threshold).powi(2)
    }
}

impl BracketBound {
    /// Creates the bound for brackets with r = 2^`width_in_octaves`.
    pub fn new(width_in_octaves: f64) -> Self {
        let r = width_in_octaves.exp2();
        let build_quadratic = |threshold: f64, endpoint: f64| QuadraticOvershoot {
            threshold,
            curvature: (0.5 * (endpoint / threshold) / (r - 1.0)).powi(2),
        };
        // At each threshold, the envelope has zero slope at the higher endpoint, τ = 1 or τ = r.
        let falling = build_quadratic(r * r * (2.0 - 2.0 * r).exp(), 1.0);
        let rising = build_quadratic((2.0 - 2.0 / r).exp() / (r * r), r);
        let max_excess = falling.compute_maximum().max(rising.compute_maximum());
        Self {
            falling,
            rising,
            max_overshoot: 1.0 + max_excess,
            chord_slope: max_excess / (1.0 - falling.threshold),
        }
    }

    /// Bounds ξ in a bracket whose endpoints have the values `start` and `end`.
    #[inline(always)]
    pub(super) fn compute_quadratic_bound<S: Simd>(
        &self,
        start: Lanes<S>,
        end: Lanes<S>,
    ) -> Lanes<S> {
        let Self { falling, rising, .. } = self;
        let zero = start.splat_like(0.0);
        let low = start.min(end);
        let high = start.max(end);
        let is_falling = start.greater_than(end);
        let threshold = is_falling
            .select(zero.splat_like(falling.threshold), zero.splat_like(rising.threshold));
        let curvature = is_falling
            .select(zero.splat_like(falling.curvature), zero.splat_like(rising.curvature));
        let ratio = low / high.max(zero.splat_like(f64::MIN_POSITIVE));
        let excess = (ratio - threshold).max(zero);
        (curvature * excess * excess).mul_add(high, high)
    }

    /// Bounds ξ by the chord, which needs no division and is nearly as tight in a short bracket.
    #[inline(always)]
    pub fn compute_linear_bound<S: Simd>(&self, start: Lanes<S>, end: Lanes<S>) -> Lanes<S> {
        let low = start.min(end);
        let high = start.max(end);
        let intercept = high * (self.max_overshoot - self.chord_slope);
        high.max(low.mul_add(low.splat_like(self.chord_slope), intercept))
    }
}

/// Bounds ξ at `octave`, given its values `start` at octave 0 and `end` at octave `length`.
pub(super) fn compute_log_convex_bound(start: f64, end: f64, octave: usize, length: usize) -> f64 {
    let octave = octave as f64;
    let length = length as f64;
    // log(ξ/t²) is convex in t, so it is interpolated linearly in t. The times are divided by the
    // last one, which avoids overflow.
    let first_time = (-length).exp2();
    let fraction = ((octave - length).exp2() - first_time) / (1.0 - first_time);
    let log2_change = (end / start).log2() - 2.0 * length;
    start * (2.0 * octave + fraction * log2_change).exp2()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the maximum on a grid of the log-convex envelope between the values 1 and `end`.
    fn compute_envelope_maximum(width_in_octaves: f64, end: f64) -> f64 {
        let r = width_in_octaves.exp2();
        let envelope = |x: f64| (1.0 + x * (r - 1.0)).powi(2) * (end / (r * r)).powf(x);
        (0..=1000).map(|step| envelope(f64::from(step) / 1000.0)).fold(0.0, f64::max)
    }

    #[test]
    fn bracket_bound_covers_log_convex_envelope() {
        let splat = |value| Lanes::splat(pulp::Scalar::new(), value);
        for width_in_octaves in [0.5, 1.0] {
            let bound = BracketBound::new(width_in_octaves);
            assert!(bound.max_overshoot <= MAX_OCTAVE_OVERSHOOT);
            for end in (1..400).map(|step| f64::from(step) / 100.0) {
                let expected = compute_envelope_maximum(width_in_octaves, end);
                let quadratic = bound.compute_quadratic_bound(splat(1.0), splat(end)).as_slice()[0];
                let linear = bound.compute_linear_bound(splat(1.0), splat(end)).as_slice()[0];
                assert!(expected <= quadratic * (1.0 + 1e-15), "end = {end}");
                assert!(quadratic < 1.1 * expected, "end = {end}");
                assert!(quadratic <= linear * (1.0 + 1e-15), "end = {end}");
                assert!(quadratic <= bound.max_overshoot * end.max(1.0), "end = {end}");
            }
        }
    }
}
