import logging

import numpy as np
import pytest

from heatwire.synthetic import connectome

CONTROL_IDS = ["sub-1", "sub-2", "sub-3"]
PATIENT_IDS = ["sub-10", "sub-11", "sub-12"]


@pytest.fixture(scope="session")
def scans():
    """Six subjects scanned twice. The last three share a weakened half."""
    rng = np.random.default_rng(0)
    atlas = connectome(12).weights

    def add_noise(weights, sigma):
        upper = np.triu(weights * rng.lognormal(0, sigma, weights.shape), 1)
        return upper + upper.T

    graphs = {}
    for subject in CONTROL_IDS + PATIENT_IDS:
        weights = add_noise(atlas, 0.2)
        if subject in PATIENT_IDS:
            weights[:6, :6] *= 0.05
        graphs |= {f"{subject}_ses-{session}": add_noise(weights, 0.01) for session in (1, 2)}
    return graphs


@pytest.fixture(scope="session")
def participants():
    return {"participant_id": CONTROL_IDS + PATIENT_IDS, "group": ["control"] * 3 + ["patient"] * 3}


@pytest.fixture(scope="session")
def client():
    """A real Dask cluster of two processes, on loopback."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
