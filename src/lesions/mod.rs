//! The distance caused by removing regions or tracts, each by itself.
//!
//! The heat that stays in a disconnected node would dominate every other effect. A lesion X of
//! nodes is therefore measured on the remaining nodes R, with and without their paths through X:
//!
//! ```text
//! with:     L_RR − L_RX L_XX⁻¹ L_XR        (Kron reduction)
//! without:  the Laplacian of the subgraph on R
//! ```
//!
//! A lesion of edges removes a fraction f of each weight, which leaves A ∘ (1 − f).
//!
//! | Module | Step |
//! |---|---|
//! | [`factor`] | Writes the change of the Laplacian as a product of low rank |
//! | [`resolvents`] | Applies that change to small blocks of the intact graph's resolvents |
//! | [`trace`] | Evaluates ξ around one time from those blocks |
//! | [`low_rank`] | Maximizes ξ over time, and checks its cost and its error |
//! | [`eigensolve`] | Solves the lesions for which that is slower or not accurate enough |

mod eigensolve;
mod factor;
mod low_rank;
mod resolvents;
mod trace;

use eigensolve::measure_by_eigensolve;
use low_rank::LowRankSolver;

use crate::pair::GraphWithSpectrum;
use crate::{DiffusionDistance, Error, Graph, Job, Result, Spectrum, Time};

/// The units of progress for an eigendecomposition, and for comparing two spectra.
const SPECTRUM_WORK: usize = 4;
const COMPARISON_WORK: usize = 2;
const LESION_WORK: usize = 2 * SPECTRUM_WORK + COMPARISON_WORK;

/// The part of a graph that is removed.
#[derive(Debug, Clone, PartialEq)]
pub enum Lesion {
    Nodes(Vec<usize>),
    /// Node pairs, each with the fraction of its weight that is removed.
    Edges(Vec<([usize; 2], f64)>),
}

impl Lesion {
    /// Returns [`Error::InvalidLesion`] unless the lesion applies to a graph of `node_count` nodes.
    fn validate_entries(&self, node_count: usize) -> Result<()> {
        let mut is_kept = vec![true; node_count];
        for &node in self.removed_nodes() {
            if node >= node_count || !is_kept[node] {
                return Err(Error::InvalidLesion);
            }
            is_kept[node] = false;
        }
        let are_edges_valid = self
            .damaged_edges()
            .iter()
            .all(|&([m, n], fraction)| m.max(n) < node_count && (0.0..=1.0).contains(&fraction));
        if are_edges_valid && is_kept.contains(&true) { Ok(()) } else { Err(Error::InvalidLesion) }
    }

    fn removed_nodes(&self) -> &[usize] {
        if let Self::Nodes(nodes) = self { nodes } else { &[] }
    }

    fn damaged_edges(&self) -> &[([usize; 2], f64)] {
        if let Self::Edges(edges) = self { edges } else { &[] }
    }

    /// Yields each edge of `graph` that the lesion names or touches, and the weight that it loses.
    ///
    /// An edge can appear more than once, and then its last weight applies.
    fn iter_removed_weights(&self, graph: &Graph) -> impl Iterator<Item = ([usize; 2], f64)> {
        let incident_pairs = self
            .removed_nodes()
            .iter()
            .flat_map(|&m| (0..graph.node_count()).map(move |n| ([m, n], 1.0)));
        let pairs = incident_pairs.chain(self.damaged_edges().iter().copied());
        pairs.filter_map(|([m, n], fraction)| {
            let weight = graph.weights_of(m)[n];
            (weight > 0.0).then_some(([m, n], weight * fraction))
        })
    }
}

/// Returns the distance that each lesion causes. A normalized graph keeps its intact strengths.
pub fn compute_lesion_distances(
    graph: &Graph,
    lesions: &[Lesion],
    time: Time,
    job: &Job,
) -> Result<Vec<DiffusionDistance>> {
    job.add_total_work(SPECTRUM_WORK + LESION_WORK * lesions.len());
    let job = &job.with_progress_budget(SPECTRUM_WORK as f64);
    let spectrum = &Spectrum::new(graph, job)?;
    let fixed_time = time.resolve_for_spectrum(spectrum)?;
    let intact = GraphWithSpectrum { graph, spectrum };
    let solver = LowRankSolver::new(intact, fixed_time);
    job.try_map(lesions, |lesion| {
        lesion.validate_entries(graph.node_count())?;
        if let Some(solver) = &solver
            && let Some(result) = solver.measure_if_faster(lesion, job)?
        {
            job.add_completed_work(LESION_WORK);
            return Ok(result);
        }
        measure_by_eigensolve(intact, lesion, fixed_time, job)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{
        LAPLACIANS, assert_close, build_graph, build_random_graph, compute_reference_kernel,
    };

    /// Returns the distance of a one-node lesion from its definition.
    fn compute_reference_distance(intact: &Graph, node: usize, time: f64) -> f64 {
        let kept: Vec<usize> = (0..intact.node_count()).filter(|&m| m != node).collect();
        let weights = intact.weights();
        let strength = intact.strengths()[node].max(1e-9);
        let compute_kernel = |fill_in_factor: f64| {
            let subgraph = build_graph(kept.len(), |i, j| {
                let fill_in = weights[(kept[i], node)] * weights[(kept[j], node)] / strength;
                weights[(kept[i], kept[j])] + fill_in_factor * fill_in
            });
            compute_reference_kernel(&subgraph.with_normalizers_of(intact, &kept), time)
        };
        (compute_kernel(1.0) - compute_kernel(0.0)).norm()
    }

    #[test]
    fn lesion_distances_single_node_matches_definition() {
        let time = 0.01;
        let job = Job::default();
        let lesions: Vec<_> = (0..8).map(|node| Lesion::Nodes(vec![node])).collect();
        let complete = build_graph(20, |_, _| 1.0);
        for graph in [build_random_graph(40, 1, 0.5), build_random_graph(30, 2, 0.12), complete] {
            for laplacian in LAPLACIANS {
                let intact = graph.clone().with_laplacian(laplacian);
                let results = compute_lesion_distances(&intact, &lesions, Time::Fixed(time), &job);
                for (node, actual) in results.unwrap().into_iter().enumerate() {
                    let expected = compute_reference_distance(&intact, node, time);
                    assert_close(actual.distance, expected, 1e-8);
                }
            }
        }
    }
}
