"""Fixtures that several files of plot tests use."""

import pytest

import heatwire as hw
from heatwire import synthetic


@pytest.fixture(scope="module")
def edge_scores():
    """The EDP of a synthetic connectome of 40 nodes, with MNI coordinates."""
    return hw.edp(synthetic.connectome(40))
