"""Edge rankings, lesions, pairs and cohorts, through Python."""

import itertools
import math
import os
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.linalg import expm
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

import heatwire as hw
import numpy_baseline as baseline
from harness import compare_calls, get_cpu_seconds
from heatwire import _core

BOTTLENECK = {"laplacian": "normalized", "time": "slow"}
# The NumPy loops are timed on a sample: this budget over the node count, as larger graphs are slow.
SAMPLE_BUDGET = 2000
SAMPLED_GRAPH_COUNT = 12  # the NumPy search is timed on the pairs of this many graphs
COHORT_SIZES = (20, 200, 2000)


def make_connectome(node_count, density=1.0, seed=0):
    """Return a plain array, so that heatwire's time includes checking it."""
    return np.array(hw.synthetic.connectome(node_count, density=density, seed=seed).weights)


def make_lattice(side_length):
    path = np.eye(side_length, k=1) + np.eye(side_length, k=-1)
    identity = np.eye(side_length)
    return np.kron(path, identity) + np.kron(identity, path)


def compare_with_loop(title, function, make_loop, weights, *, bottleneck=False):
    """Time `function` on `weights` against the sampled NumPy loop that `make_loop` returns."""
    sample_size = max(1, SAMPLE_BUDGET // len(weights))
    run_loop, loop_scale = make_loop(weights, sample_size, bottleneck=bottleneck)
    call = partial(function, weights, threads=1, **(BOTTLENECK if bottleneck else {}))
    return compare_calls(title, "NumPy loop", run_loop, call, baseline_scale=loop_scale)


def iter_edge_rows():
    graphs = {f"dense, {n:,} nodes": make_connectome(n) for n in (16, 150, 400, 1000)}
    graphs["150 nodes, 10% of edges"] = make_connectome(150, density=0.1)
    graphs["4,000 nodes, 5% of edges"] = make_connectome(4000, density=0.05)
    graphs["20 by 20 lattice"] = make_lattice(20)
    data_directory = os.environ.get("HEATWIRE_DATA")
    if data_directory:
        for scale in (60, 250):
            graph = hw.read_graph(Path(data_directory, f"braingraph/scale{scale}/master-n.csv"))
            graphs[f"braingraph, {len(graph.weights)} nodes"] = np.array(graph.weights)
    for name, weights in graphs.items():
        yield compare_with_loop(f"edp, {name}", hw.edp, baseline.make_edge_loop, weights)


def iter_edge_option_rows():
    run_edp = partial(hw.edp, make_connectome(400), threads=1)
    yield compare_calls(
        "edp, 400 nodes, two threads",
        "one thread",
        run_edp,
        partial(run_edp, threads=2),
        clock=time.perf_counter,
    )
    run_late = partial(run_edp, laplacian="normalized", time=64)
    yield compare_calls("edp, 400 nodes, normalized, at time 64", "edp", run_edp, run_late)

    weights = make_connectome(150)
    widest_set, *narrower_sets = _core.instruction_sets()

    def run_with(instruction_set):
        with mock.patch.dict(os.environ, HEATWIRE_SIMD=instruction_set):
            hw.edp(weights, threads=1)

    for name in narrower_sets:
        yield compare_calls(
            f"edp, 150 nodes, {name}",
            "the widest instruction set",
            partial(run_with, widest_set),
            partial(run_with, name),
        )


def iter_bottleneck_rows():
    for node_count in (150, 1000):
        title = f"bottlenecks, dense, {node_count:,} nodes"
        weights = make_connectome(node_count)
        yield compare_with_loop(title, hw.edp, baseline.make_edge_loop, weights, bottleneck=True)


def time_node_lesions(node_count, *, density=1.0, bottleneck=False):
    title = f"node_lesions, {node_count:,} nodes"
    if density < 1:
        title += f", density {density:.0%}"
    if bottleneck:
        title += ", bottleneck scores"
    weights = make_connectome(node_count, density)
    return compare_with_loop(
        title, hw.node_lesions, baseline.make_node_loop, weights, bottleneck=bottleneck
    )


def time_tract_lesions(title, weights, masks):
    def score_tracts():
        intact_spectrum = baseline.compute_spectrum(weights)
        for mask in masks:
            baseline.compute_distance(intact_spectrum, baseline.compute_spectrum(weights * ~mask))

    tracts = dict(enumerate(masks))
    call = partial(hw.tract_lesions, weights, tracts, threads=1)
    return compare_calls(f"tract_lesions, {title}", "NumPy loop", score_tracts, call)


def iter_lesion_rows():
    # The densities of published structural connectomes of these sizes.
    yield time_node_lesions(400, density=0.06)
    yield time_node_lesions(400, density=0.06, bottleneck=True)
    yield time_node_lesions(1000, density=0.04)
    for node_count in (68, 150, 400):
        yield time_node_lesions(node_count)
    yield time_node_lesions(150, bottleneck=True)

    rng = np.random.default_rng(0)
    weights = make_connectome(150)
    triangles = [np.triu(rng.random(weights.shape) < 0.02, 1) for _ in range(50)]
    masks = [triangle | triangle.T for triangle in triangles]
    yield time_tract_lesions("50 tracts of 150 nodes", weights, masks)

    weights = make_connectome(400, density=0.06)
    strongest_neighbors = np.argsort(-weights[::8], axis=1)[:, :20]
    memberships = [np.isin(np.arange(400), nodes) for nodes in strongest_neighbors]
    masks = [np.outer(is_member, is_member) for is_member in memberships]
    yield time_tract_lesions("50 tracts on 20 of 400 nodes each", weights, masks)


def iter_pair_rows():
    for node_count, threads in itertools.product((16, 150, 1000), (1, 2)):
        first = make_connectome(node_count)
        second = make_connectome(node_count, seed=1)
        title = f"gdd, {node_count:,} nodes, {'one thread' if threads == 1 else 'two threads each'}"
        with threadpool_limits(threads):
            row = compare_calls(
                title,
                "two eigh and a NumPy search",
                partial(baseline.compute_gdd, first, second),
                partial(hw.gdd, first, second, threads=threads),
                clock=get_cpu_seconds if threads == 1 else time.perf_counter,
            )
        yield row

    first = make_connectome(150)
    second = make_connectome(150, seed=1)
    run_gdd = partial(hw.gdd, first, second, threads=1)
    peak = run_gdd()
    for name, call in iter_peer_calls(first, second):
        remark = f"gives {call():.4f} for {peak.distance:.4f}"
        yield compare_calls("gdd, 150 nodes", name, call, run_gdd, remark)

    laplacian = hw.laplacian(first)
    yield compare_calls(
        "heat_kernel, 150 nodes",
        "scipy expm",
        lambda: expm(-peak.time * laplacian),
        partial(hw.heat_kernel, first, peak.time, threads=1),
    )


def iter_peer_calls(first, second):
    """Yield the name of each other installed implementation, and a call for its distance."""
    if find_spec("netrd"):
        import networkx as nx
        from netrd.distance import GraphDiffusion

        yield "netrd", partial(GraphDiffusion().dist, nx.Graph(first), nx.Graph(second))
    if find_spec("dyconnmap"):
        from dyconnmap.graphs import graph_diffusion_distance

        yield "dyconnmap", lambda: graph_diffusion_distance(first, second)[0]


def iter_cohort_rows():
    graphs = [make_connectome(150, seed=seed) for seed in range(max(COHORT_SIZES))]
    spectra = map(baseline.compute_spectrum, graphs[:SAMPLED_GRAPH_COUNT])
    pairs = list(itertools.combinations(spectra, 2))
    for graph_count in COHORT_SIZES:
        yield compare_calls(
            f"pairwise_gdd, {graph_count:,} graphs of 150 nodes",
            "NumPy search on cached spectra",
            lambda: [baseline.compute_distance(*pair) for pair in pairs],
            partial(hw.pairwise_gdd, graphs[:graph_count], threads=1),
            "heatwire's time includes the eigensolves",
            baseline_scale=math.comb(graph_count, 2) / len(pairs),
        )
    stack = np.array(graphs[:200])
    source, target = np.triu_indices(150, 1)
    yield compare_calls(
        "pairwise_edd, 200 graphs of 150 nodes",
        "scipy pdist",
        lambda: pdist(np.ascontiguousarray(stack[:, source, target])),
        partial(hw.pairwise_edd, stack, threads=1),
    )


def iter_rows():
    yield from iter_edge_rows()
    yield from iter_edge_option_rows()
    yield from iter_bottleneck_rows()
    yield from iter_lesion_rows()
    yield from iter_pair_rows()
    yield from iter_cohort_rows()
