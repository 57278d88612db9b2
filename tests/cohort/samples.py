"""Synthetic cohorts, and effects to plant in them."""

import numpy as np

from heatwire.synthetic import connectome


def make_cohort(graph_count, node_count, seed=0):
    """Return a stack of copies of one connectome, each with its own lognormal noise."""
    noise = np.random.default_rng(seed).lognormal(0, 0.3, (graph_count, node_count, node_count))
    upper = np.triu(connectome(node_count).weights * noise)
    return upper + upper.mT


def scale_nodes(graphs, nodes, factor):
    """Multiply the rows and the columns of `nodes` by `factor`, in place."""
    graphs[..., nodes, :] *= factor
    graphs[..., nodes] *= factor
