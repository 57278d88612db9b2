//! Maximizes ξ/ρ² over time for a stream of changed edges, by branch and bound.
//!
//! A coarse scan bounds each edge's curve in every bracket, as in [`maximize`](crate::maximize).
//! The edge is then queued at the bracket that most likely contains its peak. When a queue holds
//! enough edges to fill the SIMD lanes, that bracket is refined for all of them. An edge then moves
//! to the bracket with its highest remaining bound, until no bound exceeds its best value.

use std::f64::consts::LN_2;
use std::ops::Range;
use std::sync::OnceLock;

use pulp::Simd;

use super::bands::{BandOptions, BandPartition};
use super::rational::{
    POLYNOMIAL_TERMS, REFINEMENT, REFINEMENT_PAIRS, SCAN, SCAN_PAIRS, SCAN_STEP, SCAN_WINDOW_LENGTH,
};
use super::resolvent::{ResolventSums, ResolventTable, Rho};
use crate::maximize::{BracketBound, Polynomial};
use crate::simd::{Lanes, MAX_WIDTH, run_vectorized};
use crate::spectrum::DECAY_CUTOFF;

/// The scan needs little accuracy, so it compresses the spectral weights a second time.
const COARSE_BANDS: BandOptions = BandOptions { tolerance: 4e-3, cost_per_point: 20 };
/// The total error of the scan, relative to the peak: that of `SCAN` plus that of `COARSE_BANDS`.
pub(crate) const SCAN_ERROR: f64 = 0.03;
/// ξ falls faster than it rises, so the end of a bracket has less weight in predicting the peak.
const BRACKET_END_WEIGHT: f64 = 0.8;
/// Bounds the memory for a wide spectrum, whose many queues fill slowly.
const MAX_PENDING_GROUPS: usize = 256;
/// The number of pending groups in a typical connectome, which is allocated in advance.
const INITIAL_GROUP_CAPACITY: usize = 64;
/// The Taylor polynomial of this degree gives exp(x) to 1e-10 over half a bracket.
const EXP_TAYLOR_DEGREE: i32 = 7;

/// The resolvent tables that all edges of a graph share. Each is built on first use.
pub(crate) struct SearchTables {
    /// The points at which the spectral weights are given.
    points: Vec<f64>,
    pub coarse_partition: BandPartition,
    min_eigenvalue: f64,
    /// Bracket k is the interval from `scan_times[k]` to `scan_times[k + 1]`.
    pub scan_times: Vec<f64>,
    pub bracket_bound: BracketBound,
    /// One table for each window of scan times.
    scan_tables: Vec<OnceLock<ResolventTable<SCAN_PAIRS>>>,
    /// One table for each bracket.
    refinement_tables: Vec<OnceLock<ResolventTable<REFINEMENT_PAIRS>>>,
}

impl SearchTables {
    /// `min_eigenvalue` is the smallest non-zero eigenvalue of the intact graph, and
    /// `max_eigenvalue` is an upper bound on the eigenvalues of every changed graph.
    pub fn new(points: &[f64], min_eigenvalue: f64, max_eigenvalue: f64) -> Self {
        let first_step = (-max_eigenvalue.log2() / SCAN_STEP).floor();
        let last_step = (DECAY_CUTOFF / min_eigenvalue).log2() / SCAN_STEP;
        // One extra time rounds the number of steps up, and one closes the last bracket.
        let time_count =
            ((last_step - first_step) as usize + 2).next_multiple_of(SCAN_WINDOW_LENGTH);
        let compute_time = |step: usize| (SCAN_STEP * (first_step + step as f64)).exp2();
        Self {
            points: points.to_vec(),
            coarse_partition: BandPartition::new(points, COARSE_BANDS),
            min_eigenvalue,
            scan_times: (0..time_count).map(compute_time).collect(),
            bracket_bound: BracketBound::new(SCAN_STEP),
            scan_tables: (0..time_count / SCAN_WINDOW_LENGTH).map(|_| OnceLock::new()).collect(),
            refinement_tables: (0..time_count).map(|_| OnceLock::new()).collect(),
        }
    }

    /// The range of a slot in [`PeakSearch::weights`].
    #[inline(always)]
    fn weight_range(&self, slot: usize) -> Range<usize> {
        let length = self.points.len();
        slot * length..(slot + 1) * length
    }

    /// The range of a slot in [`PeakSearch::bounds`].
    #[inline(always)]
    fn bound_range(&self, slot: usize) -> Range<usize> {
        let length = self.scan_times.len() + 1;
        slot * length..(slot + 1) * length
    }

    /// Returns the geometric mean of the scan times `start` and `start + step_count`.
    fn compute_center_time(&self, start: usize, step_count: usize) -> f64 {
        self.scan_times[start] * (0.5 * SCAN_STEP * step_count as f64).exp2()
    }

    #[inline(always)]
    pub fn get_scan_table(&self, window: usize) -> &ResolventTable<SCAN_PAIRS> {
        self.scan_tables[window].get_or_init(|| {
            let time =
                self.compute_center_time(window * SCAN_WINDOW_LENGTH, SCAN_WINDOW_LENGTH - 1);
            ResolventTable::new(&SCAN, &self.coarse_partition.points, time)
        })
    }

    #[inline(always)]
    pub fn get_refinement_table(&self, bracket: usize) -> &ResolventTable<REFINEMENT_PAIRS> {
        self.refinement_tables[bracket].get_or_init(|| {
            ResolventTable::new(&REFINEMENT, &self.points, self.compute_center_time(bracket, 1))
        })
    }

    /// Compresses `weights` onto the points of the scan tables.
    #[inline(always)]
    pub fn compress_for_scan<S: Simd>(
        &self,
        simd: S,
        weights: &[Lanes<S>],
        coarse_weights: &mut [Lanes<S>],
    ) {
        for band in &self.coarse_partition.bands {
            let band_weights = &weights[band.eigenvalue_range.clone()];
            band.compress_weights(
                simd,
                #[inline(always)]
                move |i, _| band_weights[i],
                coarse_weights,
            );
        }
    }

    /// Maximizes the `polynomial` of `bracket`, and updates the `state` of the search with it.
    #[inline(always)]
    pub fn maximize_polynomial<S: Simd>(
        &self,
        simd: S,
        bracket: usize,
        polynomial: &Polynomial<S, POLYNOMIAL_TERMS>,
        state: SearchState<S>,
    ) -> Refinement<S> {
        let SearchState { best_value, previous_bound, next_bound, distant_bound } = state;
        let zero = Lanes::splat(simd, 0.0);
        let maximum = polynomial.find_maximum(simd);
        // The position runs from −1 to 1 across the bracket, linearly in log t.
        let log_offset = maximum.position * (0.5 * SCAN_STEP * LN_2);
        let time = approximate_exp(log_offset) * self.compute_center_time(bracket, 1);
        let is_improved = maximum.value.greater_than(best_value);
        let peak = is_improved.select(maximum.value, best_value);

        let previous_bound =
            polynomial.is_decreasing_beyond(-1.0, peak).select(zero, previous_bound);
        let next_bound = polynomial.is_decreasing_beyond(1.0, peak).select(zero, next_bound);
        Refinement {
            peak,
            time: is_improved.select(time, zero),
            previous_bound,
            next_bound,
            remaining_bound: distant_bound.max(previous_bound).max(next_bound),
            // The bounds come from the scan, and can be too low by its error.
            threshold: peak * (1.0 - self.bracket_bound.max_overshoot * SCAN_ERROR),
        }
    }
}

/// The maximum of ξ/ρ² for each edge, and its time.
pub(super) struct EdgePeaks {
    pub values: Vec<f64>,
    pub times: Vec<f64>,
}

/// A group of edges as it was submitted. It occupies a slot while any of its edges is queued.
struct PendingGroup<S: Simd> {
    rho: Rho<S>,
    /// An upper bound over all brackets except an edge's current one and its two neighbors.
    distant_bound: Lanes<S>,
    scanned_time_count: usize,
    /// The index in [`EdgePeaks`] of the edge in the first lane.
    first_edge: usize,
    queued_count: usize,
}

/// Identifies an edge by its group's slot and its lane in that group.
#[derive(Clone, Copy, Default)]
struct QueuedEdge {
    slot: u16,
    lane: u16,
}

/// What is known about each lane's curve before a bracket is refined.
pub(crate) struct SearchState<S: Simd> {
    pub best_value: Lanes<S>,
    pub previous_bound: Lanes<S>,
    pub next_bound: Lanes<S>,
    /// An upper bound over all brackets except that one and its two neighbors.
    pub distant_bound: Lanes<S>,
}

/// The result of refining one bracket, with one edge in each lane.
pub(crate) struct Refinement<S: Simd> {
    /// The best value so far, including this bracket.
    pub peak: Lanes<S>,
    /// The time of `peak` if it is in this bracket, and zero otherwise.
    pub time: Lanes<S>,
    /// The bounds of the adjacent brackets; zero where the polynomial excludes a peak there.
    pub previous_bound: Lanes<S>,
    pub next_bound: Lanes<S>,
    /// An upper bound over all other brackets.
    remaining_bound: Lanes<S>,
    /// A bracket needs refinement if its bound exceeds this.
    pub threshold: Lanes<S>,
}

pub(super) struct PeakSearch<'a, S: Simd> {
    tables: &'a SearchTables,
    /// The group in each slot.
    groups: Vec<PendingGroup<S>>,
    /// The spectral weights of each slot.
    weights: Vec<Lanes<S>>,
    /// For each slot, the bound of bracket k at index k + 1, with a zero at each end. A bound is
    /// set to zero once its bracket is excluded or refined.
    bounds: Vec<Lanes<S>>,
    /// A stack, so that the next group reuses the slot that is most likely in cache.
    free_slots: Vec<usize>,
    /// The queue of each bracket.
    queues: Vec<Vec<QueuedEdge>>,
    /// The brackets whose queues can fill the lanes.
    ready_brackets: Vec<usize>,
    peaks: EdgePeaks,
    coarse_weights: Vec<Lanes<S>>,
    sums: ResolventSums<S>,
}

impl<'a, S: Simd> PeakSearch<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, tables: &'a SearchTables, edge_count: usize) -> Self {
        let time_count = tables.scan_times.len();
        Self {
            tables,
            groups: Vec::with_capacity(MAX_PENDING_GROUPS),
            weights: Vec::with_capacity(INITIAL_GROUP_CAPACITY * tables.points.len()),
            bounds: Vec::with_capacity(INITIAL_GROUP_CAPACITY * (time_count + 1)),
            free_slots: Vec::new(),
            queues: (0..time_count).map(|_| Vec::with_capacity(2 * MAX_WIDTH)).collect(),
            ready_brackets: Vec::new(),
            peaks: EdgePeaks { values: vec![0.0; edge_count], times: vec![0.0; edge_count] },
            coarse_weights: vec![Lanes::splat(simd, 0.0); tables.coarse_partition.points.len()],
            sums: ResolventSums::new(simd),
        }
    }

    /// Returns the buffer to which the caller writes the spectral weights of the next group.
    #[inline(always)]
    pub fn reserve_group_buffer(&mut self, simd: S) -> &mut [Lanes<S>] {
        if self.free_slots.is_empty() {
            if self.groups.len() == MAX_PENDING_GROUPS {
                self.drain_queues(simd);
            } else {
                self.add_slot(simd);
            }
        }
        let slot = self.free_slots[self.free_slots.len() - 1];
        &mut self.weights[self.tables.weight_range(slot)]
    }

    #[inline(always)]
    fn add_slot(&mut self, simd: S) {
        let zero = Lanes::splat(simd, 0.0);
        let slot = self.groups.len();
        self.groups.push(PendingGroup {
            rho: Rho { value: zero, complement: zero },
            distant_bound: zero,
            scanned_time_count: 0,
            first_edge: 0,
            queued_count: 0,
        });
        self.weights.resize(self.tables.weight_range(slot).end, zero);
        self.bounds.resize(self.tables.bound_range(slot).end, zero);
        self.free_slots.push(slot);
    }

    /// Scans and queues the group whose weights are in the reserved buffer. Its results will be
    /// stored from the index `first_edge`.
    #[inline(always)]
    pub fn submit_group(&mut self, simd: S, first_edge: usize, rho: Rho<S>) {
        let slot = self.free_slots.pop().expect("reserve_group_buffer provides a free slot");
        let scanned_time_count = self.scan_group(simd, slot, rho);
        let bounds = &mut self.bounds[self.tables.bound_range(slot)][..=scanned_time_count];
        let first_bracket = convert_samples_to_bounds(simd, self.tables.bracket_bound, bounds);
        let distant_bound = compute_distant_bound(&bounds[1..scanned_time_count], first_bracket);

        let queued_count = Lanes::<S>::WIDTH.min(self.peaks.values.len() - first_edge);
        self.groups[slot] =
            PendingGroup { rho, distant_bound, scanned_time_count, first_edge, queued_count };
        for lane in 0..queued_count {
            // The conversion through `u32` takes fewer instructions.
            let bracket = first_bracket.as_slice()[lane] as u32 as usize;
            self.enqueue_edge(bracket, QueuedEdge { slot: slot as u16, lane: lane as u16 });
        }
        while let Some(bracket) = self.ready_brackets.pop() {
            self.refine_bracket(simd, bracket);
        }
    }

    /// Completes the search for every submitted edge.
    #[inline(always)]
    pub fn into_peaks(mut self, simd: S) -> EdgePeaks {
        self.drain_queues(simd);
        self.peaks
    }

    /// Refines the bracket with the longest queue until all queues are empty.
    fn drain_queues(&mut self, simd: S) {
        while let Some(bracket) = (0..self.queues.len()).max_by_key(|&k| self.queues[k].len())
            && !self.queues[bracket].is_empty()
        {
            self.refine_bracket(simd, bracket);
        }
        self.ready_brackets.clear();
    }

    /// Writes ξ/ρ² at scan time k to index k + 1 of the slot's bounds, up to each edge's latest
    /// possible peak. Returns the number of times written.
    #[inline(always)]
    fn scan_group(&mut self, simd: S, slot: usize, rho: Rho<S>) -> usize {
        let tables = self.tables;
        let weights = &self.weights[tables.weight_range(slot)];
        tables.compress_for_scan(simd, weights, &mut self.coarse_weights);
        let zero = Lanes::splat(simd, 0.0);
        let one = Lanes::splat(simd, 1.0);
        // The change multiplies the smallest eigenvalue by at least 1 − ρ.
        let min_factor = rho.complement.min(one).max(Lanes::splat(simd, DECAY_CUTOFF.recip()));
        let end_time = Lanes::splat(simd, SCAN_STEP.exp2()) / (min_factor * tables.min_eigenvalue);

        let samples = &mut self.bounds[tables.bound_range(slot)][1..];
        for window in 0..tables.scan_tables.len() {
            let start = window * SCAN_WINDOW_LENGTH;
            let samples = &mut samples[start..];
            let times = &tables.scan_times[start..][..SCAN_WINDOW_LENGTH];
            if window > 0 && !end_time.greater_than(Lanes::splat(simd, times[0])).any() {
                return start;
            }
            let table = tables.get_scan_table(window);
            table.evaluate_window(simd, &self.coarse_weights, rho, &mut self.sums, samples);
            for step in 0..SCAN_WINDOW_LENGTH {
                // Zeros after `end_time` make an edge's result independent of the other lanes.
                let is_needed = end_time.greater_than(Lanes::splat(simd, times[step]));
                samples[step] = is_needed.select(samples[step].max(zero), zero);
            }
        }
        tables.scan_times.len()
    }

    #[inline(always)]
    fn enqueue_edge(&mut self, bracket: usize, edge: QueuedEdge) {
        let queue = &mut self.queues[bracket];
        queue.push(edge);
        if queue.len().is_multiple_of(Lanes::<S>::WIDTH) {
            self.ready_brackets.push(bracket);
        }
    }

    /// Refines `bracket` for the last edges in its non-empty queue, at most one for each lane.
    #[inline(never)]
    fn refine_bracket(&mut self, simd: S, bracket: usize) {
        run_vectorized(
            simd,
            #[inline(always)]
            || {
                let queue = &mut self.queues[bracket];
                let edge_count = queue.len().min(Lanes::<S>::WIDTH);
                let remaining_count = queue.len() - edge_count;
                let mut edges = [QueuedEdge::default(); MAX_WIDTH];
                for lane in 0..Lanes::<S>::WIDTH {
                    // Unused lanes repeat the last edge.
                    edges[lane] = queue[remaining_count + lane.min(edge_count - 1)];
                }
                queue.truncate(remaining_count);

                let refinement = self.maximize_in_bracket(simd, bracket, &edges);
                for (lane, &edge) in edges[..edge_count].iter().enumerate() {
                    self.advance_edge(edge, bracket, &refinement, lane);
                }
            },
        );
    }

    /// Gathers the state of `edges` into lanes, and maximizes their polynomials in `bracket`.
    #[inline(always)]
    fn maximize_in_bracket(
        &mut self,
        simd: S,
        bracket: usize,
        edges: &[QueuedEdge; MAX_WIDTH],
    ) -> Refinement<S> {
        let tables = self.tables;
        let zero = Lanes::splat(simd, 0.0);
        let mut weights = [(&[][..], 0); MAX_WIDTH];
        let mut rho = Rho { value: zero, complement: zero };
        let mut distant_bound = zero;
        let mut previous_bound = zero;
        let mut next_bound = zero;
        let mut best_value = zero;
        for lane in 0..Lanes::<S>::WIDTH {
            let slot = usize::from(edges[lane].slot);
            // The remainder changes no value. It lets the compiler drop the bounds checks.
            let group_lane = usize::from(edges[lane].lane) % Lanes::<S>::WIDTH;
            let group = &self.groups[slot];
            let adjacent_bounds = &self.bounds[tables.bound_range(slot).start + bracket..][..3];
            weights[lane] = (&self.weights[tables.weight_range(slot)], group_lane);
            rho.value.as_mut_slice()[lane] = group.rho.value.as_slice()[group_lane];
            rho.complement.as_mut_slice()[lane] = group.rho.complement.as_slice()[group_lane];
            distant_bound.as_mut_slice()[lane] = group.distant_bound.as_slice()[group_lane];
            previous_bound.as_mut_slice()[lane] = adjacent_bounds[0].as_slice()[group_lane];
            next_bound.as_mut_slice()[lane] = adjacent_bounds[2].as_slice()[group_lane];
            best_value.as_mut_slice()[lane] = self.peaks.values[group.first_edge + group_lane];
        }

        let mut polynomial = Polynomial([zero; POLYNOMIAL_TERMS]);
        let table = tables.get_refinement_table(bracket);
        table.evaluate_gathered_window(simd, &weights, rho, &mut self.sums, &mut polynomial.0);
        let state = SearchState { best_value, previous_bound, next_bound, distant_bound };
        tables.maximize_polynomial(simd, bracket, &polynomial, state)
    }

    /// Stores the result in `lane` of `refinement`, and then requeues or retires `edge`.
    #[inline(always)]
    fn advance_edge(
        &mut self,
        edge: QueuedEdge,
        bracket: usize,
        refinement: &Refinement<S>,
        lane: usize,
    ) {
        let slot = usize::from(edge.slot);
        let group_lane = usize::from(edge.lane);
        let group = &mut self.groups[slot];
        let time = refinement.time.as_slice()[lane];
        if time > 0.0 {
            self.peaks.values[group.first_edge + group_lane] = refinement.peak.as_slice()[lane];
            self.peaks.times[group.first_edge + group_lane] = time;
        }

        let threshold = refinement.threshold.as_slice()[lane];
        if refinement.remaining_bound.as_slice()[lane] > threshold {
            let bounds =
                &mut self.bounds[self.tables.bound_range(slot)][..=group.scanned_time_count];
            let previous_bound = refinement.previous_bound.as_slice()[lane];
            let next_bound = refinement.next_bound.as_slice()[lane];
            for (bound, value) in
                bounds[bracket..].iter_mut().zip([previous_bound, 0.0, next_bound])
            {
                bound.as_mut_slice()[group_lane] = value;
            }
            // The distant bound refers to the first bracket, so later steps check every bound.
            group.distant_bound.as_mut_slice()[group_lane] = f64::INFINITY;
            if let Some(next_bracket) = select_next_bracket(&bounds[1..], group_lane, threshold) {
                self.enqueue_edge(next_bracket, edge);
                return;
            }
        }
        group.queued_count -= 1;
        if group.queued_count == 0 {
            self.free_slots.push(slot);
        }
    }
}

/// Replaces the samples in `values[1..]` with the bounds of the brackets that start at them.
/// Returns the index of the bracket that most likely contains each lane's peak.
#[inline(always)]
pub(crate) fn convert_samples_to_bounds<S: Simd>(
    simd: S,
    bracket_bound: BracketBound,
    values: &mut [Lanes<S>],
) -> Lanes<S> {
    let zero = Lanes::splat(simd, 0.0);
    let last = values.len() - 1;
    let mut best_score = zero;
    let mut best_bracket = zero;
    let mut bracket = zero;
    for k in 1..last {
        let start = values[k];
        let end = values[k + 1];
        let score = end.mul_add(Lanes::splat(simd, BRACKET_END_WEIGHT), start);
        best_bracket = score.greater_than(best_score).select(bracket, best_bracket);
        best_score = best_score.max(score);
        bracket += Lanes::splat(simd, 1.0);
        // A zero sample is beyond the end of the edge's scan, where no peak is possible.
        let bound = bracket_bound.compute_linear_bound(start, end);
        values[k] = end.greater_than(zero).select(bound, zero);
    }
    values[last] = zero;
    best_bracket
}

/// Returns the highest of the `bounds` that are more than one bracket from `bracket`.
#[inline(always)]
fn compute_distant_bound<S: Simd>(bounds: &[Lanes<S>], bracket: Lanes<S>) -> Lanes<S> {
    let one = bracket.splat_like(1.0);
    let mut highest = bracket.splat_like(0.0);
    let mut offset = -bracket;
    for &bound in bounds {
        highest = offset.abs().greater_than(one).select(highest.max(bound), highest);
        offset += one;
    }
    highest
}

/// Returns the bracket with the highest bound in `lane`, if that exceeds `threshold`.
#[inline(always)]
pub(crate) fn select_next_bracket<S: Simd>(
    bounds: &[Lanes<S>],
    lane: usize,
    threshold: f64,
) -> Option<usize> {
    let lane_bounds = bounds.iter().map(|bound| bound.as_slice()[lane]).enumerate();
    let candidates = lane_bounds.filter(|&(_, bound)| bound > threshold);
    let (bracket, _) = candidates.max_by(|(_, first), (_, second)| first.total_cmp(second))?;
    Some(bracket)
}

/// Returns exp(x) for an |x| of at most half a bracket, by Horner's rule.
#[inline(always)]
fn approximate_exp<S: Simd>(x: Lanes<S>) -> Lanes<S> {
    let one = x.splat_like(1.0);
    let mut sum = one;
    for power in (1..EXP_TAYLOR_DEGREE + 1).rev() {
        sum = (x * f64::from(power).recip()).mul_add(sum, one);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edges::rational::compute_interaction;
    use crate::maximize::maximize_curve;
    use crate::simd::vectorized;
    use crate::tests::{assert_close, list_simd_jobs};

    fn make_zero_rho<S: Simd>(simd: S) -> Rho<S> {
        Rho { value: Lanes::splat(simd, 0.0), complement: Lanes::splat(simd, 1.0) }
    }

    /// Returns the peaks for ρ = 0, if each edge has its fraction of the weight at the first point.
    fn find_two_point_peaks<S: Simd>(simd: S, points: [f64; 2], fractions: &[f64]) -> EdgePeaks {
        let tables = SearchTables::new(&points, points[0], points[1]);
        let mut search = PeakSearch::new(simd, &tables, fractions.len());
        for first_edge in (0..fractions.len()).step_by(Lanes::<S>::WIDTH) {
            let fraction = Lanes::load(simd, &fractions[first_edge..]);
            let weights = [fraction, Lanes::splat(simd, 1.0) - fraction];
            search.reserve_group_buffer(simd).copy_from_slice(&weights);
            search.submit_group(simd, first_edge, make_zero_rho(simd));
        }
        search.into_peaks(simd)
    }

    /// Each group leaves one edge in a queue that fills slowly, so the slots run out.
    fn assert_slot_limit_loses_no_edge<S: Simd>(simd: S) {
        let width = Lanes::<S>::WIDTH;
        let points: Vec<_> = (0..40).map(|k| 2.1f64.powi(k)).collect();
        let select_point =
            |edge: usize| if edge.is_multiple_of(width) { 1 + edge / width % 39 } else { 0 };
        let tables = SearchTables::new(&points, points[0], points[39]);
        let edge_count = 2 * MAX_PENDING_GROUPS * width;
        let mut search = PeakSearch::new(simd, &tables, edge_count);
        for first_edge in (0..edge_count).step_by(width) {
            let weights = search.reserve_group_buffer(simd);
            weights.fill(Lanes::splat(simd, 0.0));
            for lane in 0..width {
                weights[select_point(first_edge + lane)].as_mut_slice()[lane] = 1.0;
            }
            search.submit_group(simd, first_edge, make_zero_rho(simd));
        }
        assert!(search.groups.len() <= MAX_PENDING_GROUPS);
        let peaks = search.into_peaks(simd);
        for edge in 0..edge_count {
            assert_close(peaks.values[edge], compute_interaction(1.0, 1.0), 8e-9);
            assert_close(peaks.times[edge], points[select_point(edge)].recip(), 1e-5);
        }
    }

    #[test]
    fn peak_search_drains_queues_at_slot_limit() {
        for job in list_simd_jobs() {
            vectorized!(job, |simd| assert_slot_limit_loses_no_edge(simd));
        }
    }

    /// The cases range from one broad peak, through a plateau, to two peaks of almost equal height.
    #[test]
    fn peak_search_matches_brent_method() {
        let edge_count = 10 * MAX_WIDTH;
        let fractions: Vec<f64> = (0..edge_count)
            .map(|edge| 0.5 + 0.4 * (2.0 * edge as f64 / edge_count as f64 - 1.0).powi(5))
            .collect();
        let jobs: Vec<_> = list_simd_jobs().collect();
        for (case, job) in (0..150).zip(jobs.iter().cycle()) {
            let slow = (f64::from(case) * 2f64.sqrt()).fract().exp2();
            let fast = slow * (1.5 + 6.0 * (f64::from(case) / 150.0).powi(2)).exp();
            let peaks =
                vectorized!(job, |simd| find_two_point_peaks(simd, [slow, fast], &fractions));
            for (edge, &fraction) in fractions.iter().enumerate() {
                let compute_xi = |time: f64| {
                    let x = time * slow;
                    let y = time * fast;
                    fraction * fraction * compute_interaction(x, x)
                        + 2.0 * fraction * (1.0 - fraction) * compute_interaction(x, y)
                        + (1.0 - fraction).powi(2) * compute_interaction(y, y)
                };
                let expected = maximize_curve(-13..=2, job, compute_xi).unwrap().value;
                assert_close(peaks.values[edge], expected, 8e-9);
                assert_close(compute_xi(peaks.times[edge]), expected, 8e-9);
            }
        }
    }
}
