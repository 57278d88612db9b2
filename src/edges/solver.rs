//! The rank-one solver: the effect of changing one edge, from the spectrum of the intact graph.
//!
//! The vectorized path handles almost every edge. A lane whose result is unreliable is recomputed
//! by [`tail`](super::tail) at a fixed time, or else by an eigendecomposition of the changed graph.

use pulp::Simd;

use super::bands::{BandOptions, BandPartition};
use super::late_time::LateTimeSolver;
use super::near_bridge::{NearBridge, subtract_scaled_entries};
use super::rational::{FIXED_TIME, FIXED_TIME_PAIRS};
use super::resolvent::{ResolventSums, ResolventTable, Rho};
use super::search::{PeakSearch, SearchTables};
use super::spectral_weights::{ResistanceEmbedding, WeightCalculator};
use super::tail::{MAX_SCALED_RATE, RankOneChange};
use super::task::{LaneGroups, LaneIndices, Task};
use crate::graph::CutEdges;
use crate::laplacian_product::EIGENVECTOR_NOISE_FLOOR;
use crate::pair::GraphWithSpectrum;
use crate::simd::{Lanes, Mask, vectorized};
use crate::{Job, Pair, Result, Spectrum};

/// The range to which 1 − ρ is clamped, so that its cube neither overflows nor underflows.
const MAX_RHO_COMPLEMENT: f64 = 1e100;
const MIN_RHO_COMPLEMENT: f64 = MAX_RHO_COMPLEMENT.recip();
/// Above this ρ, the subtraction 1 − ρ amplifies the relative error of ρ.
const CANCELLATION_MIN_RHO: f64 = 0.5;
/// Below this |ρ|, the distance per weight is computed without dividing by the weight, because
/// the distance of a very weak edge underflows.
const WEAK_CHANGE_MAX_RHO: f64 = 0.5;
/// The relative error that rounding may cause in a spectrum wider than six decades.
const ROUNDING_RTOL: f64 = 1e-7;
/// A peak this close to the upper bound of 1 is accurate, whatever the error of 1 − ρ.
const SATURATED_DISTANCE: f64 = 1.0 - ROUNDING_RTOL / 20.0;
/// At a fixed time, the tail method takes over if the error bound exceeds this fraction of ξ.
pub(super) const FIXED_TIME_RTOL: f64 = 8e-9;
/// A smaller ξ/ρ² may have lost terms to underflow.
pub(super) const MIN_SCALED_XI: f64 = 1e-290;
/// A smaller product (1 − ρ)R is close to the subnormal range, where it loses digits.
const MIN_BYPASS_PRODUCT: f64 = 1e-304;
/// Keeps the bound on the eigenvalues finite, and the first scan time above zero.
const MAX_EIGENVALUE_BOUND: f64 = 1e307;
/// At a fixed time, ξ can be far below its peak, so the bands need a smaller tolerance.
const PEAK_BANDS: BandOptions = BandOptions { tolerance: 2e-9, cost_per_point: 32 };
pub(super) const FIXED_TIME_BANDS: BandOptions =
    BandOptions { tolerance: 3e-14, cost_per_point: 26 };

/// A new weight for one node pair.
#[derive(Clone, Copy)]
struct EdgeChange {
    pair: [usize; 2],
    old_weight: f64,
    new_weight: f64,
}

impl EdgeChange {
    fn from_task(task: &Task, index: usize) -> Self {
        Self {
            pair: task.pairs[index],
            old_weight: task.old_weights[index],
            new_weight: task.new_weights[index],
        }
    }

    fn removed_weight(self) -> f64 {
        self.old_weight - self.new_weight
    }
}

/// The effect of one change.
struct EdgeEffect {
    distance: f64,
    time: f64,
    distance_per_weight: f64,
}

/// A group of changes, with one in each lane.
#[derive(Clone, Copy)]
struct ChangeGroup<'a, S: Simd> {
    indices: LaneIndices<'a>,
    /// The effective resistance R, divided by the embedding's `weight_scale`.
    resistance: Lanes<S>,
    rho: Rho<S>,
}

enum TimeMode {
    Peak(SearchTables),
    Fixed { time: f64, table: ResolventTable<FIXED_TIME_PAIRS> },
}

pub(super) struct RankOneSolver<'a> {
    intact: GraphWithSpectrum<'a>,
    cut_edges: &'a CutEdges,
    embedding: ResistanceEmbedding,
    has_weak_nodes: bool,
    partition: BandPartition,
    time_mode: TimeMode,
    /// At a late fixed time, this solves most changes first.
    late_time_solver: Option<LateTimeSolver<'a>>,
}

impl<'a> RankOneSolver<'a> {
    /// Prepares for the distance at a positive, finite `fixed_time`, or at the peak if that is
    /// `None`. At the peak, no change may split or join components. No change may raise an
    /// eigenvalue by more than `max_eigenvalue_increase`.
    pub fn new(
        intact: GraphWithSpectrum<'a>,
        cut_edges: &'a CutEdges,
        fixed_time: Option<f64>,
        max_eigenvalue_increase: f64,
        job: &Job,
    ) -> Result<Self> {
        let spectrum = intact.spectrum;
        let band_options = if fixed_time.is_some() { FIXED_TIME_BANDS } else { PEAK_BANDS };
        let partition = BandPartition::new(spectrum.nonzero_eigenvalues(), band_options);
        let time_mode = match fixed_time {
            Some(time) => {
                let table = ResolventTable::new(&FIXED_TIME, &partition.points, time);
                TimeMode::Fixed { time, table }
            }
            None => {
                let min_eigenvalue = spectrum.min_nonzero_eigenvalue();
                let max_eigenvalue =
                    (spectrum.max_eigenvalue() + max_eigenvalue_increase).min(MAX_EIGENVALUE_BOUND);
                TimeMode::Peak(SearchTables::new(&partition.points, min_eigenvalue, max_eigenvalue))
            }
        };
        let embedding = ResistanceEmbedding::new(intact, job)?;
        let late_time_solver = match fixed_time {
            Some(time) => LateTimeSolver::new(intact, time, job)?,
            None => None,
        };
        let has_weak_nodes = embedding.has_any_weak_node();
        Ok(Self {
            intact,
            cut_edges,
            embedding,
            has_weak_nodes,
            partition,
            time_mode,
            late_time_solver,
        })
    }

    /// Writes the effect of each unsolved change to the outputs of `task`.
    pub fn solve_task(&self, task: &mut Task, job: &Job) -> Result<()> {
        if let Some(solver) = &self.late_time_solver {
            solver.solve_task(task, job)?;
        }
        match &self.time_mode {
            TimeMode::Peak(tables) => {
                vectorized!(job, |simd| self.solve_at_peaks(simd, tables, task, job))
            }
            TimeMode::Fixed { time, table } => {
                vectorized!(job, |simd| self.solve_at_fixed_time(simd, *time, table, task, job))
            }
        }
    }

    #[inline(always)]
    fn solve_at_peaks<S: Simd>(
        &self,
        simd: S,
        tables: &SearchTables,
        task: &mut Task,
        job: &Job,
    ) -> Result<()> {
        let width = Lanes::<S>::WIDTH;
        let lane_groups = LaneGroups::new(task, self.intact.graph.node_count(), width);
        let mut calculator = WeightCalculator::new(simd, &self.embedding, &self.partition);
        let mut search = PeakSearch::new(simd, tables, lane_groups.edge_count());
        let mut groups = Vec::with_capacity(lane_groups.edge_count().div_ceil(width));
        for indices in lane_groups.iter() {
            let weights = search.reserve_group_buffer(simd);
            let group =
                self.compute_spectral_weights(simd, task, indices, &mut calculator, weights, job)?;
            search.submit_group(simd, groups.len() * width, group.rho);
            groups.push(group);
        }
        let peaks = search.into_peaks(simd);
        for (group_index, group) in groups.iter().enumerate() {
            let scaled_xi = Lanes::load(simd, &peaks.values[group_index * width..]);
            let time = Lanes::load(simd, &peaks.times[group_index * width..]);
            self.store_results(simd, group, scaled_xi, time, task, job)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn solve_at_fixed_time<S: Simd>(
        &self,
        simd: S,
        time: f64,
        table: &ResolventTable<FIXED_TIME_PAIRS>,
        task: &mut Task,
        job: &Job,
    ) -> Result<()> {
        let graph = self.intact.graph;
        let zero = Lanes::splat(simd, 0.0);
        let mut calculator = WeightCalculator::new(simd, &self.embedding, &self.partition);
        let weights = &mut vec![zero; self.partition.points.len()][..];
        let mut sums = ResolventSums::new(simd);
        for indices in LaneGroups::new(task, graph.node_count(), Lanes::<S>::WIDTH).iter() {
            let group =
                self.compute_spectral_weights(simd, task, indices, &mut calculator, weights, job)?;
            let (estimate, error_bound) =
                table.evaluate_fixed_time(simd, weights, group.rho, &mut sums);
            // A zero makes `store_results` recompute the lane.
            let is_accurate = (estimate * FIXED_TIME_RTOL).greater_than(error_bound.abs());
            let mut scaled_xi = is_accurate.select(estimate, zero);
            if indices.load(simd, task.old_weights).equal_to(zero).any() {
                // The weights omit the null vectors, which differ across an edge between components.
                for (lane, index) in indices.iter::<S>().enumerate() {
                    let [m, n] = task.pairs[index];
                    if !graph.are_connected(m, n) {
                        scaled_xi.as_mut_slice()[lane] = 0.0;
                    }
                }
            }
            self.store_results(simd, &group, scaled_xi, Lanes::splat(simd, time), task, job)?;
        }
        Ok(())
    }

    /// Writes the spectral `weights` of the changes at `indices`, normalized to a sum of one, and
    /// returns their R and ρ.
    #[inline(always)]
    fn compute_spectral_weights<'i, S: Simd>(
        &self,
        simd: S,
        task: &Task,
        indices: LaneIndices<'i>,
        calculator: &mut WeightCalculator<S>,
        weights: &mut [Lanes<S>],
        job: &Job,
    ) -> Result<ChangeGroup<'i, S>> {
        job.check_cancelled()?;
        let one = Lanes::splat(simd, 1.0);
        let weight_scale = self.embedding.weight_scale;
        let removed_weight = task.load_removed_weights(simd, indices);
        let mut resistance = calculator.compute_for_group(simd, task.pairs, indices, weights);
        if self.has_weak_nodes {
            for (lane, index) in indices.iter::<S>().enumerate() {
                let pair = task.pairs[index];
                if self.embedding.has_weak_node(pair) {
                    let mode_count = self.intact.spectrum.nonzero_eigenvalues().len();
                    let differences = self.subtract_eigenvector_entries(pair, mode_count);
                    resistance.as_mut_slice()[lane] =
                        calculator.recompute_lane(simd, lane, &differences, weights);
                }
            }
        }
        let unclamped_rho = removed_weight * (resistance * weight_scale);
        let rho = unclamped_rho.min(one).max(Lanes::splat(simd, -MAX_RHO_COMPLEMENT));
        let mut complement = one - rho;

        if rho.greater_than(Lanes::splat(simd, CANCELLATION_MIN_RHO)).any() {
            for (lane, index) in indices.iter::<S>().enumerate() {
                let change = EdgeChange::from_task(task, index);
                let lane_resistance = resistance.as_slice()[lane];
                // 1 − ρ is the fraction of the current that bypasses the edge, plus this term.
                let retained_fraction = change.new_weight * (lane_resistance * weight_scale);
                if let Some(bridge) = self.analyze_near_bridge(change, lane_resistance) {
                    job.check_cancelled()?;
                    resistance.as_mut_slice()[lane] =
                        calculator.recompute_lane(simd, lane, &bridge.differences, weights);
                    complement.as_mut_slice()[lane] = bridge.bypass_fraction + retained_fraction;
                } else if self.is_cut_edge(change.pair) {
                    complement.as_mut_slice()[lane] = retained_fraction;
                }
            }
        }
        let inverse_resistance = one / resistance;
        for weight in weights {
            *weight = *weight * inverse_resistance;
        }
        let complement = complement.max(Lanes::splat(simd, MIN_RHO_COMPLEMENT));
        Ok(ChangeGroup { indices, resistance, rho: Rho { value: rho, complement } })
    }

    fn is_cut_edge(&self, [m, n]: [usize; 2]) -> bool {
        self.cut_edges.contains(m, n)
    }

    /// Returns the near-bridge analysis of an edge if the rounding error of its 1 − ρ would exceed
    /// the tolerance, and `None` otherwise.
    fn analyze_near_bridge(&self, change: EdgeChange, resistance: f64) -> Option<NearBridge> {
        let spectrum = self.intact.spectrum;
        let weight_scale = self.embedding.weight_scale;
        let rho = change.removed_weight() * (resistance * weight_scale);
        if rho <= CANCELLATION_MIN_RHO {
            return None;
        }
        // The rounding error acts as a spurious conductance across the edge. Its diffusion rate
        // must be negligible beside the slowest rate that affects the result.
        let squared_scale = self.embedding.pair_scale(change.pair).powi(2);
        let edge_rate = change.old_weight * weight_scale * squared_scale;
        let rho_error = spectrum.estimate_rounding_error(resistance / squared_scale);
        let spurious_rate = rho_error.max(EIGENVECTOR_NOISE_FLOOR) * edge_rate;
        let mut slowest_rate = spectrum.min_nonzero_eigenvalue();
        if let TimeMode::Fixed { time, .. } = self.time_mode
            && !self.is_cut_edge(change.pair)
        {
            slowest_rate = slowest_rate.min(time.recip());
        }
        let bypass_rate = (1.0 - rho) * edge_rate;
        let exceeds_tolerance = spurious_rate > ROUNDING_RTOL * slowest_rate.max(bypass_rate);
        exceeds_tolerance.then(|| NearBridge::new(self.intact, &self.embedding, change.pair))
    }

    /// Writes the effects of `group` from its ξ/ρ² at `time`, and recomputes the unreliable lanes.
    #[inline(always)]
    fn store_results<S: Simd>(
        &self,
        simd: S,
        group: &ChangeGroup<S>,
        scaled_xi: Lanes<S>,
        time: Lanes<S>,
        task: &mut Task,
        job: &Job,
    ) -> Result<()> {
        let indices = group.indices;
        let one = Lanes::splat(simd, 1.0);
        let rho_magnitude = group.rho.value.abs();
        // No rank-one change moves the heat kernel by more than 1.
        let distance = (scaled_xi.sqrt() * rho_magnitude).min(one);
        let mut distance_per_weight =
            scaled_xi.sqrt() * group.resistance * self.embedding.weight_scale;
        let is_strong = !rho_magnitude.less_than(Lanes::splat(simd, WEAK_CHANGE_MAX_RHO));
        if is_strong.any() {
            let ratio = distance / task.load_removed_weights(simd, indices).abs();
            distance_per_weight = is_strong.select(ratio, distance_per_weight);
        }
        indices.store(distance, task.distances);
        indices.store(time, task.times);
        indices.store(distance_per_weight, task.distances_per_weight);

        let is_reliable = self.find_reliable_lanes(simd, group, scaled_xi, distance, time);
        if !(!is_reliable).any() {
            return Ok(());
        }
        let reliable_flags = is_reliable.select(one, Lanes::splat(simd, 0.0));
        for (lane, index) in indices.iter::<S>().enumerate() {
            if reliable_flags.as_slice()[lane] == 1.0 {
                continue;
            }
            let change = EdgeChange::from_task(task, index);
            let effect = match self.time_mode {
                TimeMode::Peak(_) => self.solve_by_eigendecomposition(change, None, job)?,
                TimeMode::Fixed { time, .. } => {
                    let resistance = group.resistance.as_slice()[lane];
                    let rho_complement = group.rho.complement.as_slice()[lane];
                    self.solve_small_distance(change, resistance, rho_complement, time, job)?
                }
            };
            task.distances[index] = effect.distance;
            task.times[index] = effect.time;
            task.distances_per_weight[index] = effect.distance_per_weight;
        }
        Ok(())
    }

    /// Returns the lanes whose result is unaffected by overflow, underflow and the clamping of ρ.
    #[inline(always)]
    fn find_reliable_lanes<S: Simd>(
        &self,
        simd: S,
        group: &ChangeGroup<S>,
        scaled_xi: Lanes<S>,
        distance: Lanes<S>,
        time: Lanes<S>,
    ) -> Mask<S> {
        let Rho { value: rho, complement } = group.rho;
        let is_xi_in_range = scaled_xi.greater_than(Lanes::splat(simd, MIN_SCALED_XI))
            & scaled_xi.less_than(Lanes::splat(simd, f64::MAX));
        let is_complement_in_range = complement
            .greater_than(Lanes::splat(simd, MIN_RHO_COMPLEMENT))
            & complement.less_than(Lanes::splat(simd, MAX_RHO_COMPLEMENT))
            & (complement * group.resistance).greater_than(Lanes::splat(simd, MIN_BYPASS_PRODUCT));
        let is_complement_irrelevant = match self.time_mode {
            TimeMode::Peak(_) => distance.greater_than(Lanes::splat(simd, SATURATED_DISTANCE)),
            TimeMode::Fixed { .. } => {
                // Up to this time, an edge with such a small 1 − ρ behaves as a cut edge.
                let scaled_rate = time * self.intact.spectrum.max_eigenvalue();
                rho.greater_than(Lanes::splat(simd, CANCELLATION_MIN_RHO))
                    & scaled_rate.less_than(Lanes::splat(simd, MAX_SCALED_RATE))
            }
        };
        is_xi_in_range & (is_complement_in_range | is_complement_irrelevant)
    }

    /// Returns the effect at `time` of a change that has a very small ξ or joins two components.
    #[inline(never)]
    fn solve_small_distance(
        &self,
        change: EdgeChange,
        resistance: f64,
        rho_complement: f64,
        time: f64,
        job: &Job,
    ) -> Result<EdgeEffect> {
        let GraphWithSpectrum { graph, spectrum } = self.intact;
        let [m, n] = change.pair;
        let eigenvalues = if graph.are_connected(m, n) {
            spectrum.nonzero_eigenvalues()
        } else {
            spectrum.eigenvalues()
        };
        let differences = match self.analyze_near_bridge(change, resistance) {
            Some(bridge) => bridge.differences,
            None => self.subtract_eigenvector_entries(change.pair, eigenvalues.len()),
        };
        let weight_scale = self.embedding.weight_scale;
        let rank_one_change = RankOneChange {
            eigenvalues,
            z: &differences,
            removed_weight: change.removed_weight() * weight_scale,
            // This undoes the clamping, so that a cut edge has an exact zero at any time.
            rho_complement: rho_complement - MIN_RHO_COMPLEMENT,
        };
        let ratio =
            vectorized!(job, |simd| rank_one_change.compute_distance_per_weight(simd, time));
        let Some(ratio) = ratio else {
            return self.solve_by_eigendecomposition(change, Some(time), job);
        };
        let distance_per_weight = ratio * weight_scale;
        let distance = (distance_per_weight * change.removed_weight().abs()).min(1.0);
        Ok(EdgeEffect { distance, time, distance_per_weight })
    }

    /// Returns the differences z across `pair` of the last `mode_count` eigenvectors.
    fn subtract_eigenvector_entries(&self, pair: [usize; 2], mode_count: usize) -> Vec<f64> {
        let GraphWithSpectrum { graph, spectrum } = self.intact;
        let [source_entries, target_entries] = pair.map(|node| {
            let column_end = (node + 1) * graph.node_count();
            let entries = &spectrum.eigenvectors().as_slice()[column_end - mode_count..column_end];
            let scale = self.embedding.node_scales[node];
            entries.iter().map(move |entry| entry * scale)
        });
        let entries = source_entries.zip(target_entries);
        entries.map(|(source, target)| subtract_scaled_entries(source, target)).collect()
    }

    /// Returns the effect of a change that is outside the numerical range of the rank-one methods.
    #[cold]
    fn solve_by_eigendecomposition(
        &self,
        change: EdgeChange,
        fixed_time: Option<f64>,
        job: &Job,
    ) -> Result<EdgeEffect> {
        let [m, n] = change.pair;
        let mut weights = self.intact.graph.weights().clone();
        weights[(m, n)] = change.new_weight;
        weights[(n, m)] = change.new_weight;
        let graph = &self.intact.graph.with_weights(weights)?;
        let changed = GraphWithSpectrum { graph, spectrum: &Spectrum::new(graph, job)? };
        let result = Pair::new([self.intact, changed], job)?.compute_distance(fixed_time)?;
        Ok(EdgeEffect {
            distance: result.distance,
            time: result.time,
            distance_per_weight: result.distance / change.removed_weight().abs(),
        })
    }
}
