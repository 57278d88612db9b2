"""The error rates and the power of the group tests, in simulated studies: `make error-rates`.

Usage: error_rates.py [NULL_STUDY_COUNT [POWER_STUDY_COUNT]]. With HEATWIRE_DATA set, studies are
drawn from the real scans of SWU4 and KKI2009, and otherwise from synthetic ones. The exit status
is 1 if an error rate exceeds its limit.

Heat kernels are not linear in the weights, so noise on a graph would also move its mean kernel.
Null studies therefore add their spread and nuisance effects after the scales are computed, which
keeps the tested effect at zero on every scale.
"""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import heatwire
from heatwire.cohort._design import build_design
from heatwire.cohort._distance_matrix import as_distances
from heatwire.cohort._multiscale import compute_test
from heatwire.cohort._options import ModelOptions
from heatwire.cohort._permanova import run_permanova
from heatwire.cohort._scales import TIMES, check_times, compute_scales
from heatwire.synthetic import connectome

RESAMPLE_COUNT = 199
SIGNIFICANCE_LEVEL = 0.05
MAX_ERROR_RATES = np.array([0.065, 0.065, 0.075])  # PERMANOVA, scales and nodes, edges
NULL_NODES = np.r_[25:35, 60:70]  # ten nodes of each hemisphere keep the null studies cheap


def symmetrize_upper(values):
    upper = np.triu(values, 1)
    return upper + upper.mT


def describe_graphs(weights):
    return compute_scales(heatwire.as_graphs(weights), check_times(TIMES), threads=1)


def simulate_scans(subject_count, node_count):
    """Return two sparse, skewed scans of each subject. Many edges are in only a few subjects."""
    rng = np.random.default_rng(0)
    shape = (subject_count, 1, node_count, node_count)
    is_present = rng.random(shape) < np.where(rng.random(shape[2:]) < 0.7, 0.98, 0.05)
    logs = rng.normal(0, 0.4, shape) + rng.normal(0, 0.4, (subject_count, 2, *shape[2:]))
    weights = symmetrize_upper(connectome(node_count).weights * is_present * np.exp(logs))
    return weights.reshape(-1, node_count, node_count)


class ScanPool:
    """The scales of two consecutive scans of each subject, from which null studies are drawn."""

    def __init__(self, weights):
        self.scales = describe_graphs(weights)
        scale_count, _, entry_count = self.scales.values.shape
        self.values = self.scales.values.reshape(scale_count, -1, 2, entry_count)
        self.deviations = self.values[:, :, 0] - self.values[:, :, 0].mean(axis=1, keepdims=True)
        differences = self.values[:, :, 1] - self.values[:, :, 0]
        ratios = self.deviations.std(axis=(1, 2)) / differences.std(axis=(1, 2))
        self.noise = differences * ratios[:, None, None]

    def draw_scales(self, rng, subjects, visits=0, spread=1.0, nuisances=()):
        """Draw a scan for each of `subjects`, with `spread` times the pool's standard deviation.

        Each nuisance is a number for each scan, which multiplies a pattern of its own.
        """
        pool_size = self.values.shape[1]
        # A subject's two scans come in random order, so that the visit has no effect.
        sessions = visits ^ rng.integers(2, size=pool_size)[subjects]
        values = self.values[:, rng.permutation(pool_size)[subjects], sessions]
        factors = rng.choice([-1, 1], len(subjects)) * np.sqrt(np.square(spread) - 1)
        values += factors[:, None] * self.noise[:, rng.permutation(pool_size)[: len(subjects)]]
        for nuisance in nuisances:
            values += nuisance[:, None] * self.deviations[:, [rng.integers(pool_size)]]
        return replace(self.scales, values=values)


def draw_two_groups(pool, rng, sizes, spread):
    groups = np.repeat([0, 1], sizes)
    scales = pool.draw_scales(rng, np.arange(len(groups)), spread=np.where(groups, 1, spread))
    return scales, {"groups": groups}


def draw_noisy_site(pool, rng):
    site = np.repeat(["x", "y", "z"], 20)
    groups = np.arange(60) % 20 < np.where(site == "x", 10, 2)
    shifts = [0.7 * (site == "x"), 0.7 * (site == "y")]
    scales = pool.draw_scales(rng, np.arange(60), 0, np.where(site == "x", 2, 1), shifts)
    return scales, {"groups": groups, "covariates": {"site": site}}


def draw_outlier(pool, rng):
    scales = pool.draw_scales(rng, np.arange(30), spread=np.where(np.arange(30), 1, 4))
    return scales, {"groups": np.arange(30) < 6}


def draw_numbered_sites(pool, rng):
    site = np.repeat([1, 2, 3], 20)
    data = {"site": site, "group": np.arange(60) % 20 < np.where(site == 2, 15, 5)}
    scales = pool.draw_scales(rng, np.arange(60), nuisances=[0.4 * (site == k) for k in (1, 2, 3)])
    return scales, {"formula": "group + C(site)", "term": "group", "data": data}


def draw_curved_age(pool, rng):
    is_patient = np.arange(60) < 30
    age = np.where(is_patient, rng.uniform(30, 60, 60), rng.uniform(10, 80, 60))
    scales = pool.draw_scales(rng, np.arange(60), nuisances=[((age - 45) / 32) ** 2])
    data = {"group": is_patient, "age": age}
    return scales, {"formula": "group + bs(age, df=4)", "term": "group", "data": data}


def draw_twins(pool, rng):
    """The two scans of a subject stand for a pair of twins."""
    families, twins = np.divmod(np.arange(60), 2)
    return pool.draw_scales(rng, families, twins), {"groups": families % 2, "subjects": families}


def draw_group_by_time(pool, rng):
    """Draw 12 patients with twice the spread and 28 controls. A quarter miss the second visit."""
    returning = np.flatnonzero(np.arange(40) % 4)
    subjects = np.r_[np.arange(40), returning]
    visits = np.repeat([0, 1], [40, len(returning)])
    is_patient = subjects < 12
    age = rng.normal(size=40)[subjects]
    nuisances = [0.7 * is_patient, 0.5 * visits, 0.3 * age]
    scales = pool.draw_scales(rng, subjects, visits, np.where(is_patient, 2, 1), nuisances)
    data = {"group": is_patient, "time": visits, "age": age}
    model = {"formula": "group * time + age", "term": "group:time"}
    return scales, model | {"data": data, "subjects": subjects}


def draw_confounded_predictor(pool, rng):
    age = rng.normal(size=30)
    scales = pool.draw_scales(rng, np.arange(30), nuisances=[0.5 * age])
    return scales, {"predictor": age + rng.normal(size=30), "covariates": age}


def draw_pairs(pool, rng):
    subjects, visits = np.divmod(np.arange(32), 2)
    motion = rng.normal(size=32) + visits
    scales = pool.draw_scales(rng, subjects, visits, nuisances=[0.3 * motion])
    return scales, {"groups": visits, "subjects": subjects, "covariates": motion}


def draw_unequal_scans(pool, rng):
    subjects = np.r_[np.arange(40), np.arange(10, 40)]
    scales = pool.draw_scales(rng, subjects, np.repeat([0, 1], [40, 30]))
    return scales, {"groups": subjects < 10, "subjects": subjects}


def draw_four_covariates(pool, rng):
    groups = np.arange(30) < 6
    covariates = rng.normal(size=(30, 4)) + np.outer(groups, [1, 0, 0, 0])
    scales = pool.draw_scales(rng, np.arange(30), nuisances=[0.5 * covariates[:, 0]])
    return scales, {"groups": groups, "covariates": covariates}


NULL_DESIGNS = {
    "15 against 45, with 1.2 times the spread": partial(
        draw_two_groups, sizes=(15, 45), spread=1.2
    ),
    "15 against 45, with 1.5 times the spread": partial(
        draw_two_groups, sizes=(15, 45), spread=1.5
    ),
    "15 against 45, with twice the spread": partial(draw_two_groups, sizes=(15, 45), spread=2),
    "6 against 24, with twice the spread": partial(draw_two_groups, sizes=(6, 24), spread=2),
    "A noisy site as a covariate": draw_noisy_site,
    "6 against 24, with one outlying scan": draw_outlier,
    "Sites coded 1, 2, 3, as `C(site)`": draw_numbered_sites,
    "A curved effect of age, as `bs(age, df=4)`": draw_curved_age,
    "Twins, with the family as the subject": draw_twins,
    "Group by time, with dropout and unequal spread": draw_group_by_time,
    "12 against 12": partial(draw_two_groups, sizes=(12, 12), spread=1),
    "A predictor confounded with a covariate": draw_confounded_predictor,
    "Paired, with a covariate that varies within subjects": draw_pairs,
    "10 subjects with one scan against 30 with two": draw_unequal_scans,
    "6 against 24, with four covariates": draw_four_covariates,
}


def compute_p_values(scales, options, seed):
    """Return p for PERMANOVA on the edge difference, for scales and nodes, and for any edge."""
    matrix = as_distances(pdist(scales.values[0]))
    model_options = ModelOptions(**options, permutations=RESAMPLE_COUNT, seed=seed)
    design = build_design(matrix.names, model_options)
    test = compute_test(scales, design, progress=lambda done, total: None)
    return run_permanova(matrix, design).p_value, test.p_value, test.edge_p.min()


def measure_rejection_rates(draw_study, study_count):
    """Return the share of studies with p <= 0.05. Edges without p-values count as not rejected."""
    p_values = [
        compute_p_values(*draw_study(np.random.default_rng([1, seed])), seed)
        for seed in range(study_count)
    ]
    return np.mean(np.array(p_values) <= SIGNIFICANCE_LEVEL, axis=0)


def weaken_hemispheres(rng, node_count):
    is_left = np.arange(node_count) < node_count // 2
    return np.where(is_left[:, None] == is_left, 1, 0.7)


def weaken_node(rng, node_count, factors=0.6):
    matrix = np.ones((node_count, node_count))
    node = rng.integers(node_count)
    matrix[node] = matrix[:, node] = factors
    return matrix


def rewire_node(rng, node_count):
    return weaken_node(rng, node_count, rng.lognormal(0, 0.6, node_count))


EFFECTS = {
    "Edges between the hemispheres times 0.7": weaken_hemispheres,
    "One node's edges times 0.6": weaken_node,
    "One node's edges times lognormal(0, 0.6)": rewire_node,
}


def plant_effect(cohort, group_size, draw_factors, rng):
    weights = cohort[rng.permutation(len(cohort))[: 2 * group_size]]
    weights[group_size:] *= draw_factors(rng, cohort.shape[1])
    return describe_graphs(weights), {"groups": np.repeat([0, 1], group_size)}


def load_scans():
    """Return the scans for null studies, and by name the first scans and group size for power."""
    directory = os.environ.get("HEATWIRE_DATA")
    if not directory:
        return simulate_scans(200, 20), {"synthetic": (simulate_scans(200, 40)[::2], 10)}
    swu4 = np.load(Path(directory, "swu4/swu4_converted.npz"))["weights"].astype(float)
    kki2009 = np.array(heatwire.read_cohort(Path(directory, "kki2009")))
    cohorts = {"KKI2009": (kki2009[::2], 10), "SWU4": (swu4[::2], 20)}
    return swu4[:, NULL_NODES][:, :, NULL_NODES], cohorts


def print_heading(title):
    print(f"\n| {title} | PERMANOVA | Scales and nodes | Edges |\n|---|--:|--:|--:|")


def print_row(name, rates):
    print(f"| {name} |", *(f"{rate:.3f} |" for rate in rates), flush=True)


def main(null_study_count=1000, power_study_count=200):
    null_scans, cohorts = load_scans()
    pool = ScanPool(null_scans)
    exit_status = 0
    print_heading(f"{null_study_count:,} null studies")
    for name, draw_study in NULL_DESIGNS.items():
        rates = measure_rejection_rates(partial(draw_study, pool), null_study_count)
        print_row(name, rates)
        exit_status |= int((rates > MAX_ERROR_RATES).any())

    print_heading(f"{power_study_count:,} studies with an effect")
    for name, draw_factors in EFFECTS.items():
        for cohort_name, (cohort, group_size) in cohorts.items():
            draw_study = partial(plant_effect, cohort, group_size, draw_factors)
            rates = measure_rejection_rates(draw_study, power_study_count)
            print_row(f"{name}, {cohort_name}", rates)
    return exit_status


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
