//! Distances between all pairs of many graphs, with one eigendecomposition for each graph.
//!
//! Most distances come from a [`gram`] matrix. A pair that is too close for that is recomputed by
//! itself.

mod gram;
mod tiles;

pub use tiles::PairwiseDistances;

use gram::{CANCELLATION_RTOL, GramDistances, StripRow, list_members, pack_symmetric_matrix};
use tiles::Cohort;

use crate::linalg::floor_power_of_two;
use crate::maximize::{MAX_SAMPLES_PER_RUN, maximize_sampled_curves};
use crate::pair::{GraphWithSpectrum, compute_peak_octaves};
use crate::{DiffusionDistance, Graph, Job, Pair, Result, Spectrum, Time, edd};

/// The limits on the rows and columns of a tile, and on the memory for its samples of ξ.
const MAX_TILE_SIDE: usize = 1024;
const MAX_TILE_BYTES: usize = 400 << 20;
/// From this many pairs for each graph, sampling the heat kernels is faster than separate searches.
const BATCH_MIN_PAIRS_PER_GRAPH: usize = 8;
/// From this size, a sample costs more than the search for the times at which it is needed.
const ADAPTIVE_SAMPLING_MIN_NODES: usize = 64;
/// Progress counts an eigendecomposition as this many pairs.
const PAIRS_PER_SPECTRUM: usize = 30;
/// The number of samples is not known in advance, so each reports 1 / this of the remaining work.
const SAMPLE_PROGRESS_DIVISOR: usize = 12;
/// A smaller squared edge difference, in scaled weights, may have lost terms to underflow.
const MIN_SQUARED_EDD: f64 = 1e-250;

/// Returns the diffusion distance from each of `rows` to each of `columns`, or else within `rows`.
pub fn pairwise_gdd(
    rows: &[Graph],
    columns: Option<&[Graph]>,
    time: Time,
    job: &Job,
) -> Result<PairwiseDistances> {
    let fixed_time = time.resolve_without_spectrum()?;
    let cohort = Cohort::new(rows, columns)?;
    job.add_total_work(cohort.count_pairs() + PAIRS_PER_SPECTRUM * cohort.graphs.len());
    let spectrum_job = job.with_progress_budget(PAIRS_PER_SPECTRUM as f64);
    let spectra = job.try_map(&cohort.graphs, |graph| Spectrum::new(graph, &spectrum_job))?;
    let graphs: Vec<_> = (cohort.graphs.iter().zip(&spectra))
        .map(|(graph, spectrum)| GraphWithSpectrum { graph, spectrum })
        .collect();

    let samples_per_pair = compute_peak_octaves(&graphs).count() + MAX_SAMPLES_PER_RUN;
    let max_tile_pairs = MAX_TILE_BYTES / (size_of::<f64>() * samples_per_pair);
    let max_side = MAX_TILE_SIDE.min(max_tile_pairs.isqrt());
    let mut matrix = cohort.fill_matrix(max_side, job, |pairs| {
        GddTile { graphs: &graphs, pairs, fixed_time, job }.compute_distances()
    })?;
    if let Some(time) = fixed_time {
        matrix.time.fill(time);
    }
    Ok(matrix)
}

/// Returns the edge difference distance from each of `rows` to each of `columns`, or else within
/// `rows`, in row-major order.
pub fn pairwise_edd(rows: &[Graph], columns: Option<&[Graph]>, job: &Job) -> Result<Vec<f64>> {
    let cohort = Cohort::new(rows, columns)?;
    let graphs = &cohort.graphs;
    // Dividing the weights by a power of two keeps their squares in range, without rounding.
    let strengths = graphs.iter().flat_map(|graph| graph.strengths()).copied();
    let max_strength = strengths.fold(f64::MIN_POSITIVE, f64::max);
    let weight_unit = floor_power_of_two(max_strength.min(f64::MAX));

    let write_matrix = |index: usize, buffer: &mut [StripRow]| {
        pack_scaled_weights(graphs[index], weight_unit.recip(), buffer);
    };
    let accept_if_accurate = |squared_distance: f64, norm_sum: f64| {
        let is_accurate =
            squared_distance > CANCELLATION_RTOL * norm_sum && squared_distance > MIN_SQUARED_EDD;
        is_accurate.then(|| weight_unit * squared_distance.sqrt())
    };
    job.add_total_work(cohort.count_pairs());
    let matrix = cohort.fill_matrix(MAX_TILE_SIDE, job, |pairs| {
        let estimates = GramDistances::new(graphs[0].node_count(), pairs.iter().copied())
            .compute_distances(write_matrix, accept_if_accurate, job)?;
        let compute_directly = |index: usize| {
            let [first, second] = pairs[index];
            edd(graphs[first], graphs[second])
        };
        let distances = fill_missing(estimates, compute_directly, job)?;
        job.add_completed_work(pairs.len());
        Ok(distances
            .into_iter()
            .map(|distance| DiffusionDistance { distance, time: 0.0 })
            .collect())
    })?;
    Ok(matrix.distance)
}

fn pack_scaled_weights(graph: &Graph, scale: f64, buffer: &mut [StripRow]) {
    let write_strip = |start: usize, strip: &mut [StripRow]| {
        for (node, row) in (start..).zip(strip) {
            for (entry, weight) in row.iter_mut().zip(&graph.weights_of(node)[start..]) {
                *entry = scale * weight;
            }
        }
    };
    pack_symmetric_matrix(graph.node_count(), write_strip, buffer);
}

/// Replaces each `None` in `values` with `compute_value(index)`, in parallel.
fn fill_missing<T: Send>(
    mut values: Vec<Option<T>>,
    compute_value: impl Fn(usize) -> Result<T> + Sync,
    job: &Job,
) -> Result<Vec<T>> {
    let missing = values.iter_mut().enumerate().filter(|(_, value)| value.is_none());
    job.try_map(missing, |(index, value)| {
        *value = Some(compute_value(index)?);
        Ok(())
    })?;
    Ok(values.into_iter().flatten().collect())
}

/// The pairs of one tile of a matrix of diffusion distances.
struct GddTile<'a> {
    graphs: &'a [GraphWithSpectrum<'a>],
    pairs: &'a [[usize; 2]],
    fixed_time: Option<f64>,
    job: &'a Job,
}

impl<'a> GddTile<'a> {
    fn get_graphs(&self, pair_index: usize) -> [GraphWithSpectrum<'a>; 2] {
        self.pairs[pair_index].map(|index| self.graphs[index])
    }

    fn compute_distances(&self) -> Result<Vec<DiffusionDistance>> {
        let members = list_members(self.pairs.iter().copied());
        let use_batch = self.fixed_time.is_some()
            || self.pairs.len() >= BATCH_MIN_PAIRS_PER_GRAPH * members.len();
        let estimates =
            if use_batch { self.sample_in_batch(&members)? } else { vec![None; self.pairs.len()] };
        let compute_separately = |pair_index: usize| {
            if !use_batch {
                self.job.add_completed_work(1);
            }
            Pair::new(self.get_graphs(pair_index), self.job)?.compute_distance(self.fixed_time)
        };
        fill_missing(estimates, compute_separately, self.job)
    }

    /// Samples ξ for all pairs at shared times. Returns `None` for a pair that this cannot resolve.
    fn sample_in_batch(&self, members: &[usize]) -> Result<Vec<Option<DiffusionDistance>>> {
        let mut sampler = XiSampler { tile: self, cache: None, unreported_work: self.pairs.len() };
        let estimates = match self.fixed_time {
            Some(time) => {
                let all_pairs: Vec<usize> = (0..self.pairs.len()).collect();
                let samples = sampler.sample_at(time, &all_pairs)?;
                samples.iter().map(|xi| DiffusionDistance { distance: xi.sqrt(), time }).collect()
            }
            None => self.find_peaks(members, &mut sampler)?,
        };
        self.job.add_completed_work(sampler.unreported_work);

        // The squared norm of a heat kernel is at most the number of nodes.
        let min_xi = CANCELLATION_RTOL * self.node_count() as f64;
        let accepted = estimates.into_iter().enumerate().map(|(pair_index, estimate)| {
            let is_accurate = estimate.distance.powi(2) > min_xi
                && estimate.is_above_rounding_error(&self.get_graphs(pair_index));
            is_accurate.then_some(estimate)
        });
        Ok(accepted.collect())
    }

    fn find_peaks(
        &self,
        members: &[usize],
        sampler: &mut XiSampler,
    ) -> Result<Vec<DiffusionDistance>> {
        let member_graphs: Vec<_> = members.iter().map(|&index| self.graphs[index]).collect();
        let sampling_is_expensive = self.node_count() >= ADAPTIVE_SAMPLING_MIN_NODES;
        let maxima = maximize_sampled_curves(
            self.pairs.len(),
            compute_peak_octaves(&member_graphs),
            sampling_is_expensive,
            self.job,
            |time, pair_indices| sampler.sample_at(time, pair_indices),
        )?;
        let peaks = maxima.iter().enumerate().map(|(pair_index, &maximum)| {
            let [first, second] = self.get_graphs(pair_index);
            let limit = first.graph.compute_limit_distance_squared(second.graph).sqrt();
            DiffusionDistance::from_maximum(maximum, 1.0, limit)
        });
        Ok(peaks.collect())
    }

    fn node_count(&self) -> usize {
        self.graphs[0].graph.node_count()
    }
}

/// Evaluates ξ for many pairs of a tile at once, from the Gram matrix of their heat kernels.
struct XiSampler<'a> {
    tile: &'a GddTile<'a>,
    /// The pair indices of the previous call, and the buffers that were set up for them.
    cache: Option<(Vec<usize>, GramDistances)>,
    unreported_work: usize,
}

impl XiSampler<'_> {
    fn sample_at(&mut self, time: f64, pair_indices: &[usize]) -> Result<Vec<f64>> {
        let GddTile { graphs, pairs, job, .. } = *self.tile;
        let node_count = self.tile.node_count();
        let work = self.unreported_work / SAMPLE_PROGRESS_DIVISOR;
        job.add_completed_work(work);
        self.unreported_work -= work;

        // The old buffer is freed before the new one is allocated.
        self.cache.take_if(|(cached_indices, _)| cached_indices != pair_indices);
        let (_, gram) = self.cache.get_or_insert_with(|| {
            let selected_pairs = pair_indices.iter().map(|&index| pairs[index]);
            (pair_indices.to_vec(), GramDistances::new(node_count, selected_pairs))
        });
        let write_kernel = |index: usize, buffer: &mut [StripRow]| {
            let kernel = graphs[index].spectrum.heat_kernel_at(time);
            pack_symmetric_matrix(node_count, kernel.strip_writer(job), buffer);
        };
        gram.compute_distances(write_kernel, |xi, _| xi, job)
    }
}
