//! The eigenpairs of a graph's Laplacian, with an exact null space.
//!
//! Each eigenpair is a *mode* of diffusion, which decays at the rate of its eigenvalue. A slow mode
//! is one with a small eigenvalue.

mod component;
mod heat;
mod kron;
mod time;

use nalgebra::DMatrix;

pub(crate) use heat::STRIP_WIDTH;
pub use time::Time;
pub(crate) use time::validate_time;

use component::{ComponentModes, SLOW_MODE_RATIO, solve_component};

use crate::buffer_pool::{PooledMatrix, release_matrix};
use crate::linalg::{allocate_zeros, argsort};
use crate::{Graph, Job, Result};

/// Where λt exceeds this, exp(−λt) is below the machine epsilon.
pub(crate) const DECAY_CUTOFF: f64 = 40.0;
/// Where λt exceeds this, exp(−λt) is flushed to zero, so that its products are never subnormal.
/// Arithmetic on subnormal numbers is slow.
const FLUSH_TO_ZERO_EXPONENT: f64 = 300.0;
/// The rounding error of a heat kernel at time zero, in machine epsilons.
const BASE_ERROR_IN_EPSILONS: f64 = 10.0;
const NODES_PER_TASK: usize = 64;

/// The eigenpairs of a Laplacian, by ascending eigenvalue.
#[derive(Debug, Clone)]
pub struct Spectrum {
    eigenvalues: Vec<f64>,
    /// One row for each mode, and one column for each node.
    eigenvectors: PooledMatrix,
    /// The number of zero eigenvalues.
    nullity: usize,
    /// An estimate of the largest error of any mode, in machine epsilons.
    error_amplification: f64,
    /// The largest eigenvalue that entered the computation. Rounding errors are proportional to it.
    rounding_scale: f64,
}

/// Where a node's entries lie among the solutions of the components.
#[derive(Clone, Copy, Default)]
struct NodeLocation {
    component: usize,
    index_in_component: usize,
    /// The index of the component's first non-trivial mode, before sorting.
    first_mode: usize,
}

impl Spectrum {
    /// Computes the spectrum of `graph`'s Laplacian.
    ///
    /// Each component is solved separately, so no threshold decides which eigenvalues are zero.
    pub fn new(graph: &Graph, job: &Job) -> Result<Self> {
        let components = graph.list_components();
        let solutions = solve_components(graph, &components, job)?;

        // Each component has one trivial mode, known in closed form: its null vector or, for an
        // isolated node whose normalizer is zero, a unit vector with the eigenvalue 1.
        let mut trivial_entries = graph.compute_null_vector_entries();
        let mut unsorted_values = vec![0.0; components.len()];
        let mut nullity = components.len();
        for (component, nodes) in components.iter().enumerate() {
            if graph.normalizers()[nodes[0]] == 0.0 {
                trivial_entries[nodes[0]] = 1.0;
                unsorted_values[component] = 1.0;
                nullity -= 1;
            }
        }

        // The non-trivial modes follow, component by component.
        let mut locations = vec![NodeLocation::default(); graph.node_count()];
        let mut error_amplification = 1.0;
        for (component, (nodes, solution)) in components.iter().zip(&solutions).enumerate() {
            let first_mode = unsorted_values.len();
            for (index_in_component, &node) in nodes.iter().enumerate() {
                locations[node] = NodeLocation { component, index_in_component, first_mode };
            }
            if let Some(modes) = solution {
                unsorted_values.extend(&modes.eigenpairs.values);
                error_amplification = modes.error_amplification.max(error_amplification);
            }
        }

        let order = argsort(&unsorted_values);
        let eigenvalues: Vec<f64> = order.iter().map(|&mode| unsorted_values[mode]).collect();
        let eigenvectors =
            assemble_eigenvectors(&solutions, &locations, &trivial_entries, &order, job)?.into();
        for modes in solutions.into_iter().flatten() {
            release_matrix(modes.eigenpairs.vectors);
        }
        let rounding_scale = eigenvalues[eigenvalues.len() - 1];
        Ok(Self { eigenvalues, eigenvectors, nullity, error_amplification, rounding_scale })
    }

    /// Returns the eigenvalues in ascending order, starting with the exact zeros.
    pub fn eigenvalues(&self) -> &[f64] {
        &self.eigenvalues
    }

    /// Returns the unit eigenvectors as rows, so that each node's entries are contiguous.
    pub fn eigenvectors(&self) -> &DMatrix<f64> {
        &self.eigenvectors
    }

    pub(crate) fn nonzero_eigenvalues(&self) -> &[f64] {
        &self.eigenvalues[self.nullity..]
    }

    /// Returns the entries at `node` of the eigenvectors with non-zero eigenvalues.
    pub(crate) fn nonzero_eigenvectors_at(&self, node: usize) -> &[f64] {
        let mode_count = self.eigenvalues.len();
        &self.eigenvectors.as_slice()[node * mode_count..][self.nullity..mode_count]
    }

    /// Returns the smallest non-zero eigenvalue, or infinity if all are zero.
    pub(crate) fn min_nonzero_eigenvalue(&self) -> f64 {
        self.nonzero_eigenvalues().first().copied().unwrap_or(f64::INFINITY)
    }

    pub(crate) fn max_eigenvalue(&self) -> f64 {
        self.nonzero_eigenvalues().last().copied().unwrap_or(0.0)
    }

    /// Estimates the rounding error of the heat kernel at `time`.
    pub(crate) fn estimate_rounding_error(&self, time: f64) -> f64 {
        // An eigenvalue's error of ε · `rounding_scale` is multiplied by the time. The growth
        // pauses where only the slow modes remain, because their refinement reduced their errors.
        let unrefined_growth = self.rounding_scale * time;
        let refined_growth = unrefined_growth * SLOW_MODE_RATIO;
        let growth = unrefined_growth.min(SLOW_MODE_RATIO.recip()).max(refined_growth);
        f64::EPSILON * (BASE_ERROR_IN_EPSILONS + growth.min(self.error_amplification))
    }

    /// Computes exp(−λ · `time`) for each eigenvalue λ.
    pub(crate) fn compute_decay_factors(&self, time: f64) -> Vec<f64> {
        self.eigenvalues.iter().map(|&eigenvalue| compute_decay_factor(eigenvalue, time)).collect()
    }
}

fn compute_decay_factor(eigenvalue: f64, time: f64) -> f64 {
    if eigenvalue == 0.0 {
        return 1.0; // `time` may be infinite, and 0 · ∞ is NaN
    }
    let exponent = eigenvalue * time;
    if exponent > FLUSH_TO_ZERO_EXPONENT { 0.0 } else { (-exponent).exp() }
}

/// Solves each of the `components`. A single node has no non-trivial mode, and gives `None`.
fn solve_components(
    graph: &Graph,
    components: &[Vec<usize>],
    job: &Job,
) -> Result<Vec<Option<ComponentModes>>> {
    let estimate_cost = |nodes: &[usize]| (nodes.len() as f64).powi(3);
    let total_cost: f64 = components.iter().map(|nodes| estimate_cost(nodes)).sum();
    job.try_map(components, |nodes| {
        if nodes.len() == 1 {
            return Ok(None);
        }
        let component_job = job.with_budget_fraction(estimate_cost(nodes) / total_cost);
        solve_component(graph, nodes, &component_job).map(Some)
    })
}

/// Scatters the modes of all components into one matrix, whose row i is the mode `order[i]`.
///
/// Before sorting, mode c is the trivial mode of component c. `trivial_entries` holds each node's
/// entry in the trivial mode of its component.
fn assemble_eigenvectors(
    solutions: &[Option<ComponentModes>],
    locations: &[NodeLocation],
    trivial_entries: &[f64],
    order: &[usize],
    job: &Job,
) -> Result<DMatrix<f64>> {
    let node_count = locations.len();
    let mut row_by_mode = vec![0; order.len()];
    for (row, &mode) in order.iter().enumerate() {
        row_by_mode[mode] = row;
    }
    let mut eigenvectors = allocate_zeros(node_count, node_count);
    let tasks = eigenvectors.as_mut_slice().chunks_mut(NODES_PER_TASK * node_count);
    job.try_map(tasks.enumerate(), |(task_index, columns)| {
        let first_node = task_index * NODES_PER_TASK;
        for (node, column) in (first_node..).zip(columns.chunks_exact_mut(node_count)) {
            let NodeLocation { component, index_in_component, first_mode } = locations[node];
            column[row_by_mode[component]] = trivial_entries[node];
            if let Some(modes) = &solutions[component] {
                let matrix = &modes.eigenpairs.vectors;
                let vectors = matrix.as_slice().chunks_exact(matrix.nrows());
                for (vector, &row) in vectors.zip(&row_by_mode[first_mode..]) {
                    column[row] = vector[index_in_component];
                }
            }
        }
        Ok(())
    })?;
    Ok(eigenvectors)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Laplacian;
    use crate::tests::{
        LAPLACIANS, assert_close, build_graph, build_random_graph, compute_reference_kernel,
        list_simd_jobs,
    };

    #[test]
    fn compute_heat_kernels_matches_taylor_series() {
        for job in list_simd_jobs() {
            for kind in LAPLACIANS {
                // The sparse graph has several components and isolated nodes.
                for density in [0.03, 0.5] {
                    let input = build_random_graph(35, 1, density).with_laplacian(kind);
                    let spectrum = Spectrum::new(&input, &job).unwrap();
                    let actual = spectrum.compute_heat_kernels(&[0.1], &job).unwrap();
                    let expected = compute_reference_kernel(&input, 0.1);
                    assert!((actual - expected).amax() < 1e-11);
                }
            }
        }
    }

    /// The graph is two cliques of 10 nodes, joined by all 100 edges at one small weight. Each of
    /// the three weights selects a different method in `solve_component`.
    #[test]
    fn min_nonzero_eigenvalue_has_small_relative_error() {
        for kind in LAPLACIANS {
            for weight in [1e-3, 1e-10, 1e-40] {
                let cliques = build_graph(20, |m, n| if m / 10 == n / 10 { 1.0 } else { weight });
                let cliques = cliques.with_laplacian(kind);
                let spectrum = Spectrum::new(&cliques, &Job::default()).unwrap();
                let normalizer = match kind {
                    Laplacian::Combinatorial => 1.0,
                    Laplacian::Normalized => 9.0 + 10.0 * weight,
                };
                let expected = 20.0 * weight / normalizer;
                assert_eq!(spectrum.eigenvalues()[0], 0.0);
                assert_close(spectrum.min_nonzero_eigenvalue(), expected, 1e-10);
                let slow_time = Time::Slow.resolve_for_spectrum(&spectrum).unwrap().unwrap();
                assert_close(slow_time, expected.recip(), 1e-10);
            }
        }
    }

    #[test]
    fn spectrum_new_reports_most_of_its_progress_budget() {
        let job = Job::default();
        Spectrum::new(&build_random_graph(300, 0, 0.5), &job.with_progress_budget(1000.0)).unwrap();
        let (completed_units, _) = job.progress();
        assert!((850..=1000).contains(&completed_units), "completed_units = {completed_units}");
    }
}
