//! Validates a list of edge changes, splits it into tasks and collects their effects.

use super::solver::RankOneSolver;
use super::task::Task;
use crate::graph::CutEdges;
use crate::pair::GraphWithSpectrum;
use crate::parallel::{current_thread_count, join};
use crate::{Error, Graph, Job, Result, Spectrum, Time};

/// Progress counts edges. An eigendecomposition of n nodes takes as long as n³ / this many edges.
const CUBED_NODES_PER_EDGE: usize = 2500;
/// A task covers about this many source nodes. Their embedding rows stay in cache, and each
/// target's row is read once for all of them.
const SOURCES_PER_TASK: usize = 96;
/// The range of the task length: long enough to fill the lanes of the peak search, and short
/// enough to bound its memory.
const MIN_PREFERRED_TASK_LENGTH: usize = 12_000;
const MAX_TASK_LENGTH: usize = 1 << 17;
/// Tasks are shortened until each thread has this many, for load balancing.
const TASKS_PER_THREAD: usize = 4;
/// A shorter task does not amortize its setup.
const MIN_TASK_LENGTH: usize = 512;

/// The effect of each change by itself.
#[derive(Debug, Clone, PartialEq)]
pub struct EdgeEffects {
    /// The weight before the change.
    pub weight: Vec<f64>,
    pub distance: Vec<f64>,
    pub time: Vec<f64>,
    /// The distance divided by the absolute change of weight; zero where nothing changes.
    pub distance_per_weight: Vec<f64>,
}

/// The weight that each node pair receives.
#[derive(Clone, Copy)]
pub(super) enum NewWeights<'a> {
    AllZero,
    PerPair(&'a [f64]),
}

/// Returns the distance caused by giving each node pair its new weight, one pair at a time.
pub fn reweight_edges(
    graph: &Graph,
    pairs: &[[usize; 2]],
    new_weights: &[f64],
    time: Time,
    job: &Job,
) -> Result<EdgeEffects> {
    let is_valid = |weight: &f64| (0.0..=f64::MAX).contains(weight);
    if new_weights.len() != pairs.len() || !new_weights.iter().all(is_valid) {
        return Err(Error::InvalidNewWeights);
    }
    validate_pairs(graph, pairs)?;
    compute_edge_effects(graph, pairs, NewWeights::PerPair(new_weights), time, job)
}

pub(super) fn validate_pairs(graph: &Graph, pairs: &[[usize; 2]]) -> Result<()> {
    for &[m, n] in pairs {
        if m == n || m.max(n) >= graph.node_count() {
            return Err(Error::InvalidPair(m, n));
        }
    }
    Ok(())
}

/// Returns the effect of each change. `pairs` and `new_weights` must have been validated.
pub(super) fn compute_edge_effects(
    graph: &Graph,
    pairs: &[[usize; 2]],
    new_weights: NewWeights,
    time: Time,
    job: &Job,
) -> Result<EdgeEffects> {
    let max_eigenvalue_increase = match new_weights {
        NewWeights::AllZero => 0.0,
        NewWeights::PerPair(weights) => bound_eigenvalue_increase(graph, pairs, weights)?,
    };
    let only_deletes = max_eigenvalue_increase == 0.0;
    let spectrum_work = graph.node_count().pow(3) / CUBED_NODES_PER_EDGE;
    job.add_total_work(spectrum_work + pairs.len());

    let compute_spectrum = || {
        // Every edge of a forest is a cut edge, whose peak is known without the spectrum.
        if time == Time::Peak && only_deletes && graph.is_forest() {
            return Ok(None);
        }
        Spectrum::new(graph, &job.with_progress_budget(spectrum_work as f64)).map(Some)
    };
    let (spectrum, cut_edges) = join(compute_spectrum, || graph.find_cut_edges());
    let spectrum = spectrum?;

    let mut fixed_time = None;
    let mut solver = None;
    if let Some(spectrum) = &spectrum {
        fixed_time = time.resolve_for_spectrum(spectrum)?;
        // At the times zero and infinity, only a change of the components has an effect.
        if fixed_time.is_none_or(|time| time > 0.0 && time.is_finite()) {
            let intact = GraphWithSpectrum { graph, spectrum };
            let increase = max_eigenvalue_increase;
            solver = Some(RankOneSolver::new(intact, &cut_edges, fixed_time, increase, job)?);
        }
    }
    let includes_infinite_time = fixed_time.is_none_or(f64::is_infinite);
    let may_change_components = !only_deletes || !cut_edges.is_empty();

    let mut effects = EdgeEffects::new(pairs.len(), fixed_time.unwrap_or(0.0));
    let task_length = choose_task_length(pairs.len(), graph.node_count());
    job.try_map(effects.split_into_tasks(pairs, task_length).enumerate(), |(index, mut task)| {
        let task_start = index * task_length;
        task.new_weights = match new_weights {
            NewWeights::AllZero => vec![0.0; task.pairs.len()],
            NewWeights::PerPair(weights) => weights[task_start..][..task.pairs.len()].to_vec(),
        };
        for (old_weight, &[m, n]) in task.old_weights.iter_mut().zip(task.pairs) {
            *old_weight = graph.weights_of(m)[n];
        }
        if includes_infinite_time && may_change_components {
            resolve_component_changes(graph, &cut_edges, &mut task);
        }
        if let Some(solver) = &solver {
            solver.solve_task(&mut task, job)?;
        }
        job.add_completed_work(task.pairs.len());
        Ok(())
    })?;
    Ok(effects)
}

impl EdgeEffects {
    fn new(count: usize, time: f64) -> Self {
        Self {
            weight: vec![0.0; count],
            distance: vec![0.0; count],
            time: vec![time; count],
            distance_per_weight: vec![0.0; count],
        }
    }

    /// Returns tasks that write to disjoint chunks of `self`. Their `new_weights` are still empty.
    fn split_into_tasks<'a>(
        &'a mut self,
        pairs: &'a [[usize; 2]],
        task_length: usize,
    ) -> impl Iterator<Item = Task<'a>> {
        let mut old_weights = self.weight.chunks_mut(task_length);
        let mut distances = self.distance.chunks_mut(task_length);
        let mut times = self.time.chunks_mut(task_length);
        let mut distances_per_weight = self.distance_per_weight.chunks_mut(task_length);
        pairs.chunks(task_length).map_while(move |pairs| {
            Some(Task {
                pairs,
                old_weights: old_weights.next()?,
                new_weights: Vec::new(),
                distances: distances.next()?,
                times: times.next()?,
                distances_per_weight: distances_per_weight.next()?,
            })
        })
    }
}

/// Returns an upper bound on how much one change raises an eigenvalue, by Weyl's inequality.
/// The bound is zero only if every change is a deletion.
fn bound_eigenvalue_increase(
    graph: &Graph,
    pairs: &[[usize; 2]],
    new_weights: &[f64],
) -> Result<f64> {
    let normalizers = graph.normalizers();
    let mut bound = 0.0;
    for (&[m, n], &weight) in pairs.iter().zip(new_weights) {
        if weight == 0.0 {
            continue;
        }
        for node in [m, n] {
            if normalizers[node] == 0.0 {
                return Err(Error::IsolatedNode(node));
            }
        }
        let increase = weight / normalizers[m] + weight / normalizers[n];
        bound = increase.max(bound).max(f64::MIN_POSITIVE);
    }
    Ok(bound)
}

/// No result depends on the other edges of its task, so the length may depend on the thread count.
fn choose_task_length(pair_count: usize, node_count: usize) -> usize {
    let mut length = (SOURCES_PER_TASK * pair_count / node_count)
        .clamp(MIN_PREFERRED_TASK_LENGTH, MAX_TASK_LENGTH)
        .min(pair_count);
    let thread_count = current_thread_count();
    if thread_count > 1 {
        length = length.min(pair_count / (TASKS_PER_THREAD * thread_count));
    }
    length.max(MIN_TASK_LENGTH)
}

/// Stores the effect of each change that splits or joins components, and marks it as solved.
///
/// The null space changes by one dimension, so √ξ tends to 1, which is also its upper bound.
fn resolve_component_changes(graph: &Graph, cut_edges: &CutEdges, task: &mut Task) {
    for (index, &[m, n]) in task.pairs.iter().enumerate() {
        let old_weight = task.old_weights[index];
        let new_weight = task.new_weights[index];
        let changes_components =
            if new_weight == 0.0 { cut_edges.contains(m, n) } else { !graph.are_connected(m, n) };
        if changes_components {
            task.distances[index] = 1.0;
            task.times[index] = f64::INFINITY;
            // One of the two weights is zero, so their sum is the size of the change.
            task.distances_per_weight[index] = (old_weight + new_weight).recip();
            task.new_weights[index] = old_weight;
        }
    }
}
