//! The spectral weights of an edge: the decomposition of its effective resistance by eigenvalue.
//!
//! Let zᵢ be the difference of eigenvector i across the edge. The weight at λᵢ is νᵢ = zᵢ²/λᵢ, and
//! the effective resistance is R = Σ νᵢ. For the normalized Laplacian, each node's entries are
//! first divided by √strength. ξ depends on an edge only through these weights.

use pulp::Simd;

use super::bands::{BandPartition, MAX_BAND_LENGTH};
use super::task::LaneIndices;
use crate::laplacian_product::EIGENVECTOR_NOISE_FLOOR;
use crate::pair::GraphWithSpectrum;
use crate::simd::{
    AlignedBuffer, Lanes, MAX_REGISTER_WIDTH, MAX_WIDTH, run_vectorized, transpose_differences,
    transpose_rows,
};
use crate::{Job, Result};

const NODES_PER_TASK: usize = 64;
/// Up to this ratio of the largest eigenvalue to the smallest, the rounding error of the
/// eigenvectors adds less than 1e-20 of R to any weight, and is not suppressed.
const MAX_NOISELESS_CONDITION: f64 = 1e5;
/// The noise floor grows with a node's scale. Up to this scale, it changes the weights by less than
/// 1e-9 √n of R. A node with a larger scale is weak: its strength is below 1e-8 of the largest.
const MAX_UNIFORM_FLOOR_SCALE: f64 = 1e4;

/// For each lane, the embedding row of the source and then of the target.
type EndpointRows<'a> = [[&'a [f64]; MAX_WIDTH]; 2];

/// The nodes as points whose squared distances are the effective resistances. The coordinates of a
/// node are its entries in the non-null eigenvectors, divided by √λ.
pub(super) struct ResistanceEmbedding {
    /// One zero-padded row of `row_length` coordinates for each node.
    coordinates: AlignedBuffer,
    row_length: usize,
    inverse_sqrt_eigenvalues: Vec<f64>,
    /// The factor on each node's entries, rescaled to a minimum of one to prevent underflow.
    pub node_scales: Vec<f64>,
    /// The factor on an edge weight that compensates for that rescaling.
    pub weight_scale: f64,
    /// The largest difference z that counts as rounding error between nodes of scale one.
    noise_floor: f64,
}

impl ResistanceEmbedding {
    pub fn new(intact: GraphWithSpectrum, job: &Job) -> Result<Self> {
        Self::with_eigenvalues(intact, intact.spectrum.nonzero_eigenvalues(), job)
    }

    /// Builds the embedding with these positive, ascending values in place of the non-zero λ.
    pub fn with_eigenvalues(
        GraphWithSpectrum { graph, spectrum }: GraphWithSpectrum,
        eigenvalues: &[f64],
        job: &Job,
    ) -> Result<Self> {
        let positive_scales = graph.node_scales().iter().copied().filter(|&scale| scale > 0.0);
        let min_scale = positive_scales.reduce(f64::min).unwrap_or(1.0);
        let node_scales: Vec<f64> =
            graph.node_scales().iter().map(|scale| scale / min_scale).collect();
        let inverse_sqrt_eigenvalues: Vec<f64> =
            eigenvalues.iter().map(|value| value.sqrt().recip()).collect();

        let row_length = eigenvalues.len().max(1).next_multiple_of(MAX_REGISTER_WIDTH);
        let mut coordinates = AlignedBuffer::zeros(row_length * graph.node_count());
        let tasks = coordinates.chunks_mut(NODES_PER_TASK * row_length).enumerate();
        job.try_map(tasks, |(task_index, rows)| {
            let first_node = task_index * NODES_PER_TASK;
            for (node, row) in (first_node..).zip(rows.chunks_exact_mut(row_length)) {
                let scale = node_scales[node];
                let entries = spectrum.nonzero_eigenvectors_at(node);
                let factors = entries.iter().zip(&inverse_sqrt_eigenvalues);
                for (coordinate, (entry, inverse_sqrt)) in row.iter_mut().zip(factors) {
                    *coordinate = entry * scale * inverse_sqrt;
                }
            }
            Ok(())
        })?;
        let weight_scale = min_scale * min_scale;
        let min_eigenvalue = eigenvalues.first().unwrap_or(&f64::INFINITY);
        let is_noiseless = spectrum.max_eigenvalue() / min_eigenvalue <= MAX_NOISELESS_CONDITION;
        let noise_floor = if is_noiseless { 0.0 } else { EIGENVECTOR_NOISE_FLOOR };
        Ok(Self {
            coordinates,
            row_length,
            inverse_sqrt_eigenvalues,
            node_scales,
            weight_scale,
            noise_floor,
        })
    }

    #[inline(always)]
    fn node_row(&self, node: usize) -> &[f64] {
        &self.coordinates[node * self.row_length..][..self.row_length]
    }

    /// Returns minus the largest z² that counts as rounding error between nodes of this `scale`.
    #[inline(always)]
    fn compute_noise_offset<S: Simd>(&self, scale: Lanes<S>) -> Lanes<S> {
        (scale * self.noise_floor) * (scale * -self.noise_floor)
    }

    /// Whether the vectorized noise floor could hide a true difference across `pair`.
    #[inline(always)]
    pub fn has_weak_node(&self, pair: [usize; 2]) -> bool {
        self.noise_floor > 0.0 && self.pair_scale(pair) > MAX_UNIFORM_FLOOR_SCALE
    }

    /// Whether any pair [`has_weak_node`](Self::has_weak_node).
    pub fn has_any_weak_node(&self) -> bool {
        (0..self.node_scales.len()).any(|node| self.has_weak_node([node, node]))
    }

    /// The larger scale of two nodes, which determines the rounding error of their differences.
    #[inline(always)]
    pub fn pair_scale(&self, [m, n]: [usize; 2]) -> f64 {
        let scales = &self.node_scales;
        if scales[m] > scales[n] { scales[m] } else { scales[n] }
    }
}

/// Computes the compressed spectral weights of one group of edges at a time, one edge in each lane.
///
/// Each method writes `weights`, which has one entry for each point of the band partition, and
/// returns their sum: the effective resistance.
pub(super) struct WeightCalculator<'a, S: Simd> {
    embedding: &'a ResistanceEmbedding,
    partition: &'a BandPartition,
    /// Scratch space for the coordinate differences of one band.
    differences: Vec<Lanes<S>>,
    /// The transposed rows of the most recent panel of targets, and its first node.
    panel: Vec<Lanes<S>>,
    panel_start: Option<usize>,
}

impl<'a, S: Simd> WeightCalculator<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, embedding: &'a ResistanceEmbedding, partition: &'a BandPartition) -> Self {
        let differences = vec![Lanes::splat(simd, 0.0); MAX_BAND_LENGTH.min(embedding.row_length)];
        Self { embedding, partition, differences, panel: Vec::new(), panel_start: None }
    }

    /// Computes the weights of the `pairs` at `indices`.
    #[inline(always)]
    pub fn compute_for_group(
        &mut self,
        simd: S,
        pairs: &[[usize; 2]],
        indices: LaneIndices,
        weights: &mut [Lanes<S>],
    ) -> Lanes<S> {
        let indices = match indices {
            LaneIndices::Contiguous(start) => {
                return self.compute_for_contiguous_edges(simd, pairs[start], weights);
            }
            LaneIndices::Scattered(indices) => indices,
        };
        let embedding = self.embedding;
        let mut rows: EndpointRows = [[&[]; MAX_WIDTH]; 2];
        let mut scales = [0.0; MAX_WIDTH];
        for lane in 0..Lanes::<S>::WIDTH {
            // Unused lanes repeat the last edge.
            let pair = pairs[indices[lane.min(indices.len() - 1)]];
            rows[0][lane] = embedding.node_row(pair[0]);
            rows[1][lane] = embedding.node_row(pair[1]);
            scales[lane] = embedding.pair_scale(pair);
        }
        let noise_offset = embedding.compute_noise_offset(Lanes::load(simd, &scales));
        self.compute_for_rows(simd, &rows, noise_offset, weights)
    }

    /// Recomputes the weights of one `lane` from the eigenvector differences z across its edge.
    #[cold]
    pub fn recompute_lane(
        &mut self,
        simd: S,
        lane: usize,
        differences: &[f64],
        weights: &mut [Lanes<S>],
    ) -> f64 {
        let origin = vec![0.0; self.embedding.row_length];
        let mut row = origin.clone();
        let factors = differences.iter().zip(&self.embedding.inverse_sqrt_eigenvalues);
        for (coordinate, (difference, inverse_sqrt)) in row.iter_mut().zip(factors) {
            *coordinate = difference * inverse_sqrt;
        }
        let rows = [[&row[..]; MAX_WIDTH], [&origin[..]; MAX_WIDTH]];
        let mut recomputed = weights.to_vec();
        let sum = self.compute_for_rows(simd, &rows, Lanes::splat(simd, 0.0), &mut recomputed);
        for (weight, recomputed) in weights.iter_mut().zip(&recomputed) {
            weight.as_mut_slice()[lane] = recomputed.as_slice()[lane];
        }
        sum.as_slice()[lane]
    }

    #[inline(always)]
    fn load_panel(&mut self, simd: S, first_target: usize) {
        let embedding = self.embedding;
        let mut rows = [&[][..]; MAX_WIDTH];
        for lane in 0..Lanes::<S>::WIDTH {
            rows[lane] = embedding.node_row(first_target + lane);
        }
        self.panel.resize(embedding.row_length, Lanes::splat(simd, 0.0));
        transpose_rows(simd, &rows, &mut self.panel);
        self.panel_start = Some(first_target);
    }

    /// Computes the weights of the edges from `source` to the panel that starts at `first_target`.
    #[inline(always)]
    fn compute_for_contiguous_edges(
        &mut self,
        simd: S,
        [source, first_target]: [usize; 2],
        weights: &mut [Lanes<S>],
    ) -> Lanes<S> {
        if self.panel_start != Some(first_target) {
            self.load_panel(simd, first_target);
        }
        let target_scales = Lanes::load(simd, &self.embedding.node_scales[first_target..]);
        let source_scale = Lanes::splat(simd, self.embedding.node_scales[source]);
        let noise_offset = self.embedding.compute_noise_offset(target_scales.max(source_scale));
        let source_row = self.embedding.node_row(source);
        let mut sum = Lanes::splat(simd, 0.0);
        for band in &self.partition.bands {
            let source_coordinates = &source_row[band.eigenvalue_range.clone()];
            let target_coordinates = &self.panel[band.eigenvalue_range.clone()];
            // Both branches give the same bits for a noise floor of zero. The first is faster.
            sum += if self.embedding.noise_floor == 0.0 {
                band.compress_weights(
                    simd,
                    #[inline(always)]
                    move |i, _| {
                        let z = Lanes::splat(simd, source_coordinates[i]) - target_coordinates[i];
                        z * z
                    },
                    weights,
                )
            } else {
                band.compress_weights(
                    simd,
                    #[inline(always)]
                    move |i, inverse_eigenvalue| {
                        let z = Lanes::splat(simd, source_coordinates[i]) - target_coordinates[i];
                        square_above_noise(z, noise_offset * inverse_eigenvalue)
                    },
                    weights,
                )
            };
        }
        sum
    }

    /// Computes the weights of arbitrary edges, which needs a transposition for each group.
    #[inline(never)]
    fn compute_for_rows(
        &mut self,
        simd: S,
        rows: &EndpointRows,
        noise_offset: Lanes<S>,
        weights: &mut [Lanes<S>],
    ) -> Lanes<S> {
        run_vectorized(
            simd,
            #[inline(always)]
            || {
                let mut sum = Lanes::splat(simd, 0.0);
                for band in &self.partition.bands {
                    let range = &band.eigenvalue_range;
                    let padded_length = range.len().next_multiple_of(MAX_REGISTER_WIDTH);
                    let differences = &mut self.differences[..padded_length];
                    transpose_differences(simd, rows, range.start, differences);
                    let differences = &*differences;
                    sum += band.compress_weights(
                        simd,
                        #[inline(always)]
                        move |i, inverse_eigenvalue| {
                            square_above_noise(differences[i], noise_offset * inverse_eigenvalue)
                        },
                        weights,
                    );
                }
                sum
            },
        )
    }
}

/// Returns max(`difference`² + `noise_offset`, 0), which is zero for pure rounding error.
#[inline(always)]
fn square_above_noise<S: Simd>(difference: Lanes<S>, noise_offset: Lanes<S>) -> Lanes<S> {
    difference.mul_add(difference, noise_offset).max(difference.splat_like(0.0))
}
