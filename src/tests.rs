//! Tests of the crate's public interface, and the helpers that all unit tests share.

use nalgebra::DMatrix;

use crate::*;

pub const LAPLACIANS: [Laplacian; 2] = [Laplacian::Combinatorial, Laplacian::Normalized];

/// Returns one job for each SIMD level that this processor supports.
pub fn list_simd_jobs() -> impl Iterator<Item = Job> {
    SimdLevel::list_available().map(Job::with_simd_level)
}

/// Returns the graph with the weights `get_weight(m, n)`, which is called with m ≤ n.
pub fn build_graph(node_count: usize, get_weight: impl Fn(usize, usize) -> f64) -> Graph {
    let weights = DMatrix::from_fn(node_count, node_count, |m, n| get_weight(m.min(n), m.max(n)));
    Graph::new(weights).unwrap()
}

/// Returns a graph with reproducible, log-uniform weights on a fraction `density` of its pairs.
pub fn build_random_graph(node_count: usize, seed: usize, density: f64) -> Graph {
    let hash_to_uniform = |index: usize| ((index + 7919 * seed) as f64).powf(1.37).fract();
    build_graph(node_count, |m, n| {
        let has_edge = hash_to_uniform(n * node_count + m) < density;
        if has_edge { (8.0 * hash_to_uniform(m * node_count + n)).exp() } else { 0.0 }
    })
}

pub fn delete_edge(intact: &Graph, edge: [usize; 2]) -> Graph {
    let weights = intact.weights();
    build_graph(intact.node_count(), |m, n| if [m, n] == edge { 0.0 } else { weights[(m, n)] })
}

/// Returns exp(−tL) by a Taylor series with scaling and squaring.
pub fn compute_reference_kernel(graph: &Graph, time: f64) -> DMatrix<f64> {
    let exponent = graph.laplacian() * -time;
    let squaring_count = exponent.norm().log2().max(0.0) as i32 + 1;
    let scaled = exponent / 2f64.powi(squaring_count);
    let identity = DMatrix::identity(graph.node_count(), graph.node_count());
    let mut kernel = identity.clone();
    for order in (1..20).rev() {
        kernel = &identity + &scaled * kernel / f64::from(order);
    }
    for _ in 0..squaring_count {
        kernel = &kernel * &kernel;
    }
    kernel
}

#[track_caller]
pub fn assert_close(actual: f64, expected: f64, rtol: f64) {
    let is_close = actual == expected || (actual / expected - 1.0).abs() < rtol;
    assert!(is_close, "actual {actual}, expected {expected}, rtol {rtol:e}");
}

#[test]
fn edp_and_gdd_match_complete_graph_formula() {
    for node_count in [3, 4, 17, 60] {
        let complete = build_graph(node_count, |_, _| 1.0);
        let n = node_count as f64;
        let expected_distance = 2.0 / n * (1.0 - 2.0 / n).powf(n / 2.0 - 1.0);
        let expected_time = (n / (n - 2.0)).ln() / 2.0;
        for job in list_simd_jobs() {
            let actual = gdd(&complete, &delete_edge(&complete, [0, 1]), Time::Peak, &job).unwrap();
            assert_close(actual.distance, expected_distance, 1e-8);
            assert_close(actual.time, expected_time, 1e-6);
            let effects = edp(&complete, None, Time::Peak, &job).unwrap().effects;
            for (&distance, &time) in effects.distance.iter().zip(&effects.time) {
                assert_close(distance, expected_distance, 1e-8);
                assert_close(time, expected_time, 1e-6);
            }
        }
    }
}

#[test]
fn edp_matches_gdd_of_each_deletion() {
    for job in list_simd_jobs() {
        for intact in [build_random_graph(45, 1, 0.5), build_random_graph(40, 2, 0.06)] {
            let result = edp(&intact, None, Time::Peak, &job).unwrap();
            for (&edge, &actual) in result.edges.iter().zip(&result.effects.distance) {
                let expected = gdd(&intact, &delete_edge(&intact, edge), Time::Peak, &job).unwrap();
                assert_close(actual, expected.distance, 1e-8);
            }
        }
    }
}

#[test]
fn edp_is_independent_of_thread_count() {
    let run_edp = |thread_count| {
        let work = |job: &Job| edp(&build_random_graph(600, 3, 0.05), None, Time::Peak, job);
        run_cancellable(&Job::default(), thread_count, work, || true).unwrap()
    };
    assert_eq!(run_edp(1), run_edp(3));
}

#[test]
fn edp_stops_when_cancelled() {
    let job = Job::default();
    job.cancel();
    let actual = edp(&build_random_graph(20, 0, 1.0), None, Time::Peak, &job);
    assert_eq!(actual, Err(Error::Cancelled));
}

#[test]
fn edp_rejects_node_out_of_range() {
    let graph = build_random_graph(3, 0, 1.0);
    let actual = edp(&graph, Some(vec![[0, 3]]), Time::Peak, &Job::default());
    assert_eq!(actual, Err(Error::InvalidPair(0, 3)));
}

#[test]
fn pairwise_gdd_matches_gdd() {
    // The last two graphs repeat the first two.
    let cohort: Vec<_> = (0..30).map(|seed| build_random_graph(12, seed % 28, 0.3)).collect();
    for job in list_simd_jobs() {
        let matrix = pairwise_gdd(&cohort, None, Time::Peak, &job).unwrap();
        for (first, row) in cohort.iter().zip(matrix.distance.chunks(cohort.len())) {
            for (second, &actual) in cohort.iter().zip(row) {
                assert_close(actual, gdd(first, second, Time::Peak, &job).unwrap().distance, 1e-8);
            }
        }
    }
}

#[test]
fn graph_new_rejects_invalid_weights() {
    for entries in [[0.0, 1.0, 2.0, 0.0], [0.0, -1.0, -1.0, 0.0], [0.0, f64::NAN, f64::NAN, 0.0]] {
        let actual = Graph::new(DMatrix::from_row_slice(2, 2, &entries));
        assert_eq!(actual.err(), Some(Error::InvalidWeights));
    }
}

#[test]
fn gdd_rejects_size_mismatch_and_slow_time() {
    let small = build_random_graph(3, 0, 1.0);
    let large = build_random_graph(4, 0, 1.0);
    let job = Job::default();
    assert_eq!(gdd(&small, &large, Time::Peak, &job), Err(Error::SizeMismatch(3, 4)));
    assert_eq!(gdd(&small, &small, Time::Slow, &job), Err(Error::NoIntactGraph));
}

#[test]
fn lesion_distances_rejects_invalid_nodes() {
    let graph = build_random_graph(3, 0, 1.0);
    for nodes in [vec![0, 1, 2], vec![1, 1], vec![3]] {
        let lesions = [Lesion::Nodes(nodes)];
        let actual = compute_lesion_distances(&graph, &lesions, Time::Peak, &Job::default());
        assert_eq!(actual, Err(Error::InvalidLesion));
    }
}
