"""Check many seeded ill-conditioned graphs against the reference implementations.

The test suite runs a few seeds. For a long sweep: python tests/accuracy_sweep.py FIRST_SEED COUNT
Seeds take the instruction sets in turn, unless HEATWIRE_SIMD names one.
"""

import os
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import block_diag

import heatwire
from diffusion_reference import (
    Diffusion,
    DoubleReference,
    Reference,
    compute_condition_number,
    replace_weight,
)
from heatwire import _core
from ill_conditioned_graphs import (
    FAMILIES,
    ILL_CONDITIONED_RTOL,
    MAX_WELL_CONDITIONED,
    get_tolerance,
    iter_comparison_graphs,
    mirror_upper,
)

LAPLACIANS = ("combinatorial", "normalized")
MAX_EXACT_NODES = 30  # larger graphs are too slow in arbitrary precision
MAX_DOUBLE_CONDITION = 1e7  # above this, `DoubleReference` is less accurate than the library
MIN_REJECTED_CONDITION = 1e7  # below this, the library may not reject a pair as unresolvable
MAX_WEIGHT = 1e290  # leaves room for the factors by which the cases multiply the weights
# Below this, two Laplacians differ only by the rounding of a common factor in their weights.
EQUAL_DISTANCE_ATOL = 1e-14
BATCHED_COPY_COUNT = 16  # enough that the pairs are solved together, as in a large cohort
# A lesion takes the low-rank method if its graph has this many times its nodes, plus this margin.
LOW_RANK_SIZE_FACTOR = 3
LOW_RANK_SIZE_MARGIN = 20


@dataclass
class Check:
    """The error of one call."""

    call: str
    error: float  # relative, in the distance and in the difference at the reported time
    tolerance: float


@dataclass
class Case:
    """Two Laplacians, and the calls that give their distance, each as a function of `time=`."""

    first: Diffusion
    second: Diffusion
    calls: dict
    intact: Diffusion | None = None  # for changes to one graph

    def compute_condition_number(self):
        return compute_condition_number(self.first, self.second)


def iter_edge_changes(rng, weights, deletion_count):
    """Yield pairs and their new weights: deletions, a small and a large change, an insertion."""
    edges = np.argwhere(np.triu(weights))
    for edge in rng.permutation(edges)[:deletion_count]:
        yield tuple(edge), 0.0
    edge = tuple(rng.choice(edges))
    yield edge, weights[edge] * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-12, -1))
    yield edge, weights[edge] * 10 ** rng.uniform(-6, 6)
    pair = tuple(rng.choice(len(weights), 2, replace=False))
    yield pair, weights[edge] * 10 ** rng.uniform(-6, 3)


def pad_with_components(weights):
    """Return `weights` among enough other components that every lesion has a low rank.

    Each is one edge whose eigenvalue is at least the largest of `weights`, so it changes neither
    the distance of a lesion nor the slow time.
    """
    added_count = (LOW_RANK_SIZE_FACTOR - 1) * len(weights) + LOW_RANK_SIZE_MARGIN
    edge = weights.sum(0).max() * (1 - np.eye(2))
    return block_diag(weights, *[edge] * (added_count // 2))


def iter_cases(rng, weights, laplacian, deletion_count):
    """Yield changes of one edge, then pairs of graphs, node lesions and tract lesions."""
    node_count = len(weights)
    is_normalized = laplacian == "normalized"
    # A change to the intact graph keeps its strengths.
    make_changed = partial(Diffusion, normalized_by=weights if is_normalized else None)

    def bind_call(function, *arguments, **options):
        call = partial(function, *arguments, laplacian=laplacian, threads=1, **options)
        return {function.__name__: call}

    def bind_lesion_calls(function, lesion, padded_lesion):
        calls = bind_call(function, weights, {"": lesion})
        for name, call in bind_call(function, padded_weights, {"": padded_lesion}).items():
            calls[f"{name}, low rank"] = call
        return calls

    padded_weights = pad_with_components(weights)
    intact = make_changed(weights)
    others = list(iter_comparison_graphs(rng, weights))
    for pair, new_weight in iter_edge_changes(rng, weights, deletion_count):
        changed = replace_weight(weights, pair, new_weight)
        others.append(changed)
        if not new_weight:
            calls = bind_call(heatwire.edp, weights, edges=[pair])
        elif not is_normalized or weights[list(pair)].any(1).all():
            calls = bind_call(heatwire.reweight_edges, weights, [pair], new_weight)
        else:
            continue  # an isolated node has no strength to normalize a new edge by
        yield Case(intact, make_changed(changed), calls, intact)

    for other in others:
        rows = [heatwire.as_graph(weights, name="copy")] * BATCHED_COPY_COUNT
        columns = [heatwire.as_graph(other, name="copy")] * BATCHED_COPY_COUNT
        calls = bind_call(heatwire.gdd, weights, other)
        calls |= bind_call(heatwire.pairwise_gdd, rows, columns)
        yield Case(intact, Diffusion(other, other if is_normalized else None), calls)

    for size in (1, 1, rng.integers(1, min(node_count, 8))):
        nodes = rng.choice(node_count, size, replace=False)
        with_routes = make_changed(weights, removed=tuple(nodes), rerouted=True)
        without_routes = make_changed(weights, removed=tuple(nodes), rerouted=False)
        calls = bind_lesion_calls(heatwire.node_lesions, nodes, nodes)
        yield Case(with_routes, without_routes, calls, intact)

    for severity in (1, rng.random(weights.shape) * 10 ** rng.uniform(-20, 0)):
        fractions = mirror_upper(severity * (rng.random(weights.shape) < 0.3))
        padded_fractions = np.pad(fractions, (0, len(padded_weights) - node_count))
        calls = bind_lesion_calls(heatwire.tract_lesions, fractions, padded_fractions)
        yield Case(intact, make_changed(weights, fractions=fractions), calls, intact)


def run_call(call, time):
    """Return the first distance of `call`, and its time."""
    try:
        result = call(time=time)
    except heatwire.InputError as error:
        if "below the error floor" in str(error):
            return 0.0, time
        raise
    return float(np.ravel(result.distance)[0]), float(np.ravel(result.time)[0])


def compute_relative_floor(case, time):
    """Return an upper bound on the documented error floor at `time`, as a fraction of the peak."""
    max_eigenvalue = 2 * (case.first.weights + case.second.weights).sum(axis=1).max()
    if case.first.normalized_by is not None:
        max_eigenvalue = 2
    # The components that pad a graph for the low-rank method are no stronger than its nodes.
    return min(ILL_CONDITIONED_RTOL, 1e-15 * (1000 + float(time) * float(max_eigenvalue)))


def check_rejection(case, error):
    """Accept only the rejection that the manual allows: an unresolvable ill-conditioned pair."""
    is_ill_conditioned = case.compute_condition_number() > MIN_REJECTED_CONDITION
    is_allowed = "too small to resolve" in str(error) and is_ill_conditioned
    return Check("refused", 0 if is_allowed else np.inf, ILL_CONDITIONED_RTOL)


def check_case(rng, case, reference):
    """Yield the checks of each call, at its peak and at a fixed time."""
    tolerance = get_tolerance(case.first, case.second)
    expected_peak = reference.compute_distance(case.second)
    min_scale = 1e-300  # the smallest denominator of a relative error
    has_own_strengths = case.first.normalized_by is not case.second.normalized_by
    if has_own_strengths and expected_peak < EQUAL_DISTANCE_ATOL:
        min_scale = EQUAL_DISTANCE_ATOL / tolerance
    # Far out in the tail, the absolute error stays at the rounding level of the peak.
    rounding_error = 1e-15 * (1000 + case.compute_condition_number())
    tail_scale = expected_peak * min(1, rounding_error / tolerance)
    fixed_time = "slow" if case.intact and rng.random() < 0.5 else None

    try:
        for name, call in case.calls.items():
            actual, time = run_call(call, None)
            at_reported_time = reference.compute_difference(case.second, time)
            error = max(abs(actual - expected_peak), abs(at_reported_time - expected_peak))
            yield Check(name, error / max(expected_peak, min_scale), tolerance)

            if fixed_time is None:
                fixed_time = (time if 0 < time < np.inf else 1) * 10 ** rng.uniform(-3, 2)
            actual, time = run_call(call, fixed_time)
            expected = reference.compute_difference(case.second, time)
            error = abs(actual - expected) / max(expected, tail_scale, min_scale)
            # A value that is computed below the floor can be above it by its error.
            if actual == 0 and expected <= 2 * expected_peak * compute_relative_floor(case, time):
                error = 0
            if (
                fixed_time == "slow"
                and compute_condition_number(case.intact) < MAX_WELL_CONDITIONED
            ):
                error = max(error, abs(time * case.intact.eigenvalues[0] - 1))
            yield Check(f"{name}, fixed time", error, tolerance)
    except heatwire.InputError as rejection:  # any other exception is a bug, and propagates
        yield check_rejection(case, rejection)


def iter_checks(family, seed, node_count, laplacian="combinatorial", deletion_count=4):
    """Yield the checks of one seeded graph of `family`."""
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    with np.errstate(over="ignore"):
        weights = family(rng, node_count)
    if not 0 < weights.max() < MAX_WEIGHT:
        return
    cases = list(iter_cases(rng, weights, laplacian, deletion_count))
    reference_type = Reference
    if node_count > MAX_EXACT_NODES:
        reference_type = DoubleReference
        # Half of the sample are changes of one edge, which have their own method on large graphs.
        edge_case_count = deletion_count + 2
        sample = [
            *rng.choice(cases[:edge_case_count], 2, replace=False),
            *rng.choice(cases[edge_case_count:], 2, replace=False),
        ]
        cases = [case for case in sample if case.compute_condition_number() < MAX_DOUBLE_CONDITION]

    references = {}  # by first graph, whose kernels are computed once
    for case in cases:
        if case.first not in references:
            others = [other.second for other in cases if other.first is case.first]
            references[case.first] = reference_type([case.first, *others])
        yield from check_case(rng, case, references[case.first])


def plan_graphs(seed):
    """Return the family, the node count and the Laplacian of each graph that `seed` checks."""
    rng = np.random.default_rng(seed)
    small_node_count = 20 if seed % 100 == 99 else 3 + seed % 7
    graphs = [(family, small_node_count, LAPLACIANS[rng.integers(2)]) for family in FAMILIES]
    for laplacian in 2 * LAPLACIANS:
        family = rng.choice(FAMILIES)
        node_count = int(40 * 7.5 ** rng.random() ** 2)  # from 40 to 300, most near 40
        graphs.append((family, node_count, laplacian))
    return graphs


def main(first_seed, seed_count):
    check_counts = Counter()
    max_errors = Counter()
    failure_count = 0
    instruction_sets = _core.instruction_sets()
    if "HEATWIRE_SIMD" in os.environ:
        instruction_sets = [os.environ["HEATWIRE_SIMD"]]
    for seed in range(first_seed, first_seed + seed_count):
        os.environ["HEATWIRE_SIMD"] = instruction_sets[seed % len(instruction_sets)]
        for family, node_count, laplacian in plan_graphs(seed):
            size = "small" if node_count <= MAX_EXACT_NODES else "large"
            for check in iter_checks(family, seed, node_count, laplacian):
                key = (check.call, laplacian, size, check.tolerance)
                check_counts[key] += 1
                max_errors[key] = max(max_errors[key], check.error)
                if not check.error <= check.tolerance:  # true for NaN too
                    failure_count += 1
                    print(
                        f"{family.__name__}, seed {seed}, {node_count} nodes, {laplacian}: {check}"
                    )

    for key, count in sorted(check_counts.items()):
        call, laplacian, size, tolerance = key
        print(
            f"{call:35} {laplacian:14} {size}, held to {tolerance:.0e} "
            f"{count:7,} worst {max_errors[key]:.1e}"
        )
    print(
        f"{check_counts.total():,} checks on {', '.join(instruction_sets)}: "
        f"{failure_count} beyond the accuracy"
    )
    return failure_count > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
