"""Classical scaling, the group tests and identification, against the fastest peer.

Both sides start from the same array. scikit-bio has a second, faster engine if numba is installed.
"""

import os
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy.spatial.distance import pdist, squareform

import heatwire
from harness import compare_with_fastest
from heatwire.synthetic import connectome

GRAPH_COUNTS = (200, 2_000, 10_000)
MAX_SLOW_PEER_COUNT = 2_000  # of graphs, for the peers that would take minutes beyond it


def make_distances(graph_count):
    """Return non-Euclidean distances with a slowly decaying spectrum, like those of connectomes."""
    rng = np.random.default_rng(graph_count)
    points = rng.normal(size=(graph_count, 40)) / np.sqrt(np.arange(1, 41))
    return squareform(pdist(points, "cityblock"))


def iter_scaling_rows(distances):
    graph_count = len(distances)
    peers = {}
    if find_spec("sklearn"):
        from sklearn.decomposition import KernelPCA

        model = KernelPCA(2, kernel="precomputed", eigen_solver="arpack")
        peers["scikit-learn KernelPCA"] = lambda: model.fit_transform(-0.5 * distances**2)
    if find_spec("skbio") and graph_count <= MAX_SLOW_PEER_COUNT:
        from skbio import DistanceMatrix
        from skbio.stats.ordination import pcoa

        peers["scikit-bio pcoa"] = lambda: pcoa(DistanceMatrix(distances), dimensions=2)
    call = partial(heatwire.classical_scaling, distances)
    if peers:
        yield compare_with_fastest(f"Classical scaling, {graph_count:,} graphs", call, peers)


def iter_permanova_rows(distances):
    if not find_spec("skbio"):
        return
    from skbio import DistanceMatrix
    from skbio.stats.distance import permanova

    graph_count = len(distances)
    is_small = graph_count <= MAX_SLOW_PEER_COUNT
    engine = "numba" if find_spec("numba") else "cython"
    permutations = 999 if is_small or engine == "numba" else 99

    def run_peer(groups):
        permanova(DistanceMatrix(distances), groups, permutations=permutations, engine=engine)

    for group_count in (2, 4, 25) if is_small else (2, 4):
        groups = np.random.default_rng(0).permutation(graph_count) % group_count
        yield compare_with_fastest(
            f"PERMANOVA, {graph_count:,} graphs, {group_count} groups, {permutations} resamples",
            partial(heatwire.permanova, distances, groups, permutations=permutations),
            {f"scikit-bio ({engine})": partial(run_peer, groups)},
        )


def iter_identification_rows(distances):
    scan_count = len(distances)
    if not find_spec("hyppo") or scan_count > MAX_SLOW_PEER_COUNT:
        return
    from hyppo.discrim import DiscrimOneSample

    subjects = np.arange(scan_count) // 2
    yield compare_with_fastest(
        f"Identification and discriminability, {scan_count:,} scans",
        partial(heatwire.identify, distances, subjects),
        {"hyppo": partial(DiscrimOneSample(is_dist=True).statistic, distances, subjects)},
    )


def iter_multiscale_rows():
    if not find_spec("nilearn"):
        return
    from nilearn.mass_univariate import permuted_ols

    for graph_count, node_count in ((40, 70), (200, 150)):
        rng = np.random.default_rng(graph_count)
        noise = rng.lognormal(0, 0.4, (graph_count, node_count, node_count))
        upper = np.triu(connectome(node_count).weights * noise)
        edges = upper[:, *np.triu_indices(node_count, 1)]
        groups = np.arange(graph_count) % 2
        covariates = rng.normal(size=(graph_count, 2))
        tested = groups[:, None].astype(float)
        peer = partial(permuted_ols, tested, edges, covariates, n_perm=999, verbose=0)
        graphs = upper + upper.mT
        yield compare_with_fastest(
            f"multiscale_test, {graph_count} graphs of {node_count} nodes, 2 covariates, "
            "999 resamples",
            partial(heatwire.multiscale_test, graphs, groups, covariates=covariates, threads=1),
            {"nilearn permuted_ols, edges only": peer},
        )


def iter_rows():
    os.environ["NUMBA_NUM_THREADS"] = "1"  # threadpoolctl does not limit numba
    yield from iter_multiscale_rows()
    for graph_count in GRAPH_COUNTS:
        distances = make_distances(graph_count)
        for iter_method_rows in (iter_scaling_rows, iter_permanova_rows, iter_identification_rows):
            yield from iter_method_rows(distances)
