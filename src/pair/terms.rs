//! The sum of the terms (Cᵢⱼ Dᵢⱼ)² of ξ at one time.

use std::ops::{Range, RangeInclusive};

use nalgebra::DMatrix;
use pulp::Simd;

use crate::Spectrum;
use crate::simd::Lanes;

/// Below this |h| = t|μ − λ|/2, two terms of the series of tanh(h)/h are more accurate than
/// the subtraction of the decay factors.
const SERIES_MAX_HALF_GAP: f64 = 1e-3;

/// Multiplies each amplitude by its time factor, and returns the sum of the squares. The products
/// are also written to `terms` if that is given.
#[inline(always)]
pub(super) fn sum_squared_terms<S: Simd>(
    simd: S,
    [first, second]: [&Spectrum; 2],
    amplitudes: &DMatrix<f64>,
    time: f64,
    mut terms: Option<&mut DMatrix<f64>>,
) -> f64 {
    let first_decays = first.compute_decay_factors(time);
    let second_decays = second.compute_decay_factors(time);
    let mode_count = first_decays.len();
    let width = Lanes::<S>::WIDTH;
    let series_max_gap = 2.0 * SERIES_MAX_HALF_GAP / time;
    // These rows include every λ that is close to the column's μ. They start and end on whole
    // vectors. Only the loop over them writes `terms`.
    let mut close_rows = if terms.is_some() { 0..mode_count } else { 0..0 };
    let mut sum = Lanes::splat(simd, 0.0);
    for (j, column) in amplitudes.as_slice().chunks_exact(mode_count).enumerate() {
        let mu = second.eigenvalues()[j];
        let second_decay = Lanes::splat(simd, second_decays[j]);
        if terms.is_none() {
            let interval = mu - series_max_gap..=mu + series_max_gap;
            close_rows = advance_rows(close_rows, first.eigenvalues(), interval, width);
        }
        for rows in [0..close_rows.start, close_rows.end..mode_count] {
            let decays = &first_decays[rows.clone()];
            sum += sum_distant_terms(simd, &column[rows], decays, second_decay);
        }
        for i in close_rows.clone().step_by(width) {
            let gap = Lanes::splat(simd, mu) - Lanes::load(simd, &first.eigenvalues()[i..]);
            let first_decay = Lanes::load(simd, &first_decays[i..]);
            let time_factor = compute_time_factor(first_decay, second_decay, gap, time);
            let term = Lanes::load(simd, &column[i..]) * time_factor;
            sum = term.mul_add(term, sum);
            if let Some(terms) = &mut terms {
                term.store(&mut terms.as_mut_slice()[j * mode_count + i..(j + 1) * mode_count]);
            }
        }
    }
    sum.reduce_sum()
}

/// Moves both ends of `rows` forward in steps of `step`, until it covers the ascending
/// `eigenvalues` that lie in `interval`.
#[inline(always)]
fn advance_rows(
    mut rows: Range<usize>,
    eigenvalues: &[f64],
    interval: RangeInclusive<f64>,
    step: usize,
) -> Range<usize> {
    while eigenvalues.get(rows.end).is_some_and(|first| first <= interval.end()) {
        rows.end = eigenvalues.len().min(rows.end + step);
    }
    while eigenvalues.get(rows.start + step - 1).is_some_and(|last| last < interval.start()) {
        rows.start += step;
    }
    rows
}

/// Returns the lane-wise sums of the squared terms of one μ, where no λ is close to it.
#[inline(always)]
fn sum_distant_terms<S: Simd>(
    simd: S,
    amplitudes: &[f64],
    first_decays: &[f64],
    second_decay: Lanes<S>,
) -> Lanes<S> {
    let amplitude_chunks = amplitudes.chunks_exact(Lanes::<S>::WIDTH);
    let decay_chunks = first_decays.chunks_exact(Lanes::<S>::WIDTH);
    let mut sum = Lanes::splat(simd, 0.0);
    if !amplitude_chunks.remainder().is_empty() {
        let difference = Lanes::load(simd, decay_chunks.remainder()) - second_decay;
        let term = Lanes::load(simd, amplitude_chunks.remainder()) * difference;
        sum = term * term;
    }
    for (amplitudes, decays) in amplitude_chunks.zip(decay_chunks) {
        let term = Lanes::load(simd, amplitudes) * (Lanes::load(simd, decays) - second_decay);
        sum = term.mul_add(term, sum);
    }
    sum
}

/// Returns the factor that multiplies an amplitude: exp(−tλ) − exp(−tμ) for a non-zero `gap` μ − λ,
/// and the limit of D, t exp(−tλ), for a zero one.
#[inline(always)]
fn compute_time_factor<S: Simd>(
    first_decay: Lanes<S>,
    second_decay: Lanes<S>,
    gap: Lanes<S>,
    time: f64,
) -> Lanes<S> {
    let difference = first_decay - second_decay;
    let h = gap * (0.5 * time);
    let is_close = h.abs().less_than(h.splat_like(SERIES_MAX_HALF_GAP));
    if !is_close.any() {
        return difference;
    }
    // The difference equals the sum of the decay factors times tanh(h), which does not cancel.
    let tanh_ratio = (h * h).mul_add(h.splat_like(-1.0 / 3.0), h.splat_like(1.0));
    let multiplier = gap.equal_to(h.splat_like(0.0)).select(h.splat_like(0.5 * time), h);
    is_close.select((first_decay + second_decay) * multiplier * tanh_ratio, difference)
}
