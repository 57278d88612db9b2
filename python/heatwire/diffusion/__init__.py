"""Graph diffusion distance and edge deletion perturbation: thin wrappers of the Rust core."""

from heatwire.diffusion._distance import (
    DiffusionDistance,
    NodeShares,
    edd,
    gdd,
    gdd_by_node,
    gdd_curve,
    heat_kernel,
    laplacian,
)
from heatwire.diffusion._edge_results import CohortPerturbation, EdgeChanges, EdgePerturbation
from heatwire.diffusion._edges import cohort_edp, edp, reweight_edges
from heatwire.diffusion._lesions import Lesions, node_lesions, tract_lesions
from heatwire.diffusion._pairwise import (
    PairwiseDistances,
    pairwise_edd,
    pairwise_gdd,
)
from heatwire.diffusion._ranking_base import Ranking
from heatwire.diffusion._ranking_results import EdgeRanking, LesionRanking, NodeRanking
from heatwire.diffusion._rankings import rank_edges, rank_lesions

__all__ = [
    "CohortPerturbation",
    "DiffusionDistance",
    "EdgeChanges",
    "EdgePerturbation",
    "EdgeRanking",
    "LesionRanking",
    "Lesions",
    "NodeRanking",
    "NodeShares",
    "PairwiseDistances",
    "Ranking",
    "cohort_edp",
    "edd",
    "edp",
    "gdd",
    "gdd_by_node",
    "gdd_curve",
    "heat_kernel",
    "laplacian",
    "node_lesions",
    "pairwise_edd",
    "pairwise_gdd",
    "rank_edges",
    "rank_lesions",
    "reweight_edges",
    "tract_lesions",
]
