"""Graph diffusion distance, edge deletion perturbation and signed communities."""

from heatwire.cohort import classical_scaling, compare_cohort, identify, permanova, tiled_distances
from heatwire.communities import (
    hierarchical_fiedler,
    maximize_modularity,
    modularity,
    signed_modularity,
    sliding_coherence,
    sliding_correlation,
    spectral_coordinates,
    track_communities,
)
from heatwire.diffusion import (
    cohort_edp,
    edd,
    edp,
    gdd,
    gdd_by_node,
    gdd_curve,
    heat_kernel,
    laplacian,
    pairwise_edd,
    pairwise_gdd,
    reweight_edges,
)
from heatwire.graph import Graph, as_graph, as_graphs
from heatwire.io import read_cohort, read_graph
from heatwire.io.recordings import read_recording
from heatwire.synthetic import barbell

__version__ = "0.1.0"

__all__ = [
    "Graph",
    "as_graph",
    "as_graphs",
    "barbell",
    "classical_scaling",
    "cohort_edp",
    "compare_cohort",
    "edd",
    "edp",
    "gdd",
    "gdd_by_node",
    "gdd_curve",
    "heat_kernel",
    "hierarchical_fiedler",
    "identify",
    "laplacian",
    "maximize_modularity",
    "modularity",
    "pairwise_edd",
    "pairwise_gdd",
    "permanova",
    "read_cohort",
    "read_graph",
    "read_recording",
    "reweight_edges",
    "signed_modularity",
    "sliding_coherence",
    "sliding_correlation",
    "spectral_coordinates",
    "tiled_distances",
    "track_communities",
]
