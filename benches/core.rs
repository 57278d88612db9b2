//! Benchmarks of the eigensolver against nalgebra's and faer's, and of the distance algorithms.
//!
//! `make bench-rust` runs them. They need the feature `bench`.

use divan::Bencher;
use heatwire::{
    Graph, Job, Lesion, SimdLevel, Spectrum, Time, compute_eigenpairs, compute_lesion_distances,
    edp, gdd,
};
use nalgebra::DMatrix;

const NODE_COUNTS: [usize; 4] = [16, 150, 400, 1000];

fn main() {
    divan::main();
}

/// Returns a complete graph whose weights and strengths vary about as much as a connectome's.
fn build_graph(node_count: usize) -> Graph {
    let hash_to_noise = |seed: usize| (seed as f64).powf(1.3).sin();
    let weights = DMatrix::from_fn(node_count, node_count, |m, n| {
        let edge_term = 5.0 * hash_to_noise(m * n + m + n);
        let node_term = hash_to_noise(m) + hash_to_noise(n);
        (edge_term + node_term).exp()
    });
    Graph::new(weights).expect("valid weights")
}

/// Each benchmark is named after the library that it measures.
#[divan::bench_group(max_time = 2)]
mod eigensolver {
    use super::*;

    fn build_laplacian(node_count: usize) -> DMatrix<f64> {
        build_graph(node_count).laplacian().normalize()
    }

    #[divan::bench(args = NODE_COUNTS)]
    fn heatwire(bencher: Bencher, node_count: usize) {
        let matrix = build_laplacian(node_count);
        bencher.bench(|| compute_eigenpairs(matrix.clone(), &Job::default()));
    }

    #[divan::bench(args = NODE_COUNTS)]
    fn nalgebra(bencher: Bencher, node_count: usize) {
        let matrix = build_laplacian(node_count);
        bencher.bench(|| matrix.clone().symmetric_eigen());
    }

    #[divan::bench(args = NODE_COUNTS)]
    fn faer(bencher: Bencher, node_count: usize) {
        let matrix = build_laplacian(node_count);
        let view = faer::MatRef::from_column_major_slice(matrix.as_slice(), node_count, node_count);
        bencher.bench(|| view.self_adjoint_eigen(faer::Side::Lower));
    }
}

#[divan::bench(args = NODE_COUNTS, max_time = 2)]
fn spectrum_new(bencher: Bencher, node_count: usize) {
    let graph = build_graph(node_count);
    bencher.bench(|| Spectrum::new(&graph, &Job::default()));
}

#[divan::bench(args = NODE_COUNTS, max_time = 2)]
fn gdd_at_peak(bencher: Bencher, node_count: usize) {
    let first = build_graph(node_count);
    let second = Graph::new(first.weights().map(f64::sqrt)).expect("valid weights");
    bencher.bench(|| gdd(&first, &second, Time::Peak, &Job::default()));
}

/// Ten lesions in a graph of 150 nodes. A lesion of one node saves one eigendecomposition.
#[divan::bench(args = [1, 2, 20], max_time = 2)]
fn node_lesions(bencher: Bencher, lesion_size: usize) {
    let graph = build_graph(150);
    let lesions: Vec<_> =
        (0..10).map(|start| Lesion::Nodes((start..start + lesion_size).collect())).collect();
    bencher.bench(|| compute_lesion_distances(&graph, &lesions, Time::Peak, &Job::default()));
}

#[divan::bench(
    consts = NODE_COUNTS,
    args = SimdLevel::list_available().map(SimdLevel::name),
    max_time = 2,
)]
fn edp_all_edges<const NODE_COUNT: usize>(bencher: Bencher, simd_name: &str) {
    let job = Job::with_simd_level(SimdLevel::from_name(simd_name).expect("an available level"));
    let graph = build_graph(NODE_COUNT);
    bencher.counter(graph.list_edges().len()).bench(|| edp(&graph, None, Time::Peak, &job));
}
