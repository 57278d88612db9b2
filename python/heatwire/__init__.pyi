# The public names. Each is imported when it is first used.
from . import cohort, io, plot, report, synthetic
from ._core import __version__
from .cohort import (
    classical_scaling,
    compare_cohort,
    deviations,
    identify,
    multiscale_test,
    permanova,
    tiled_distances,
)
from .communities import (
    compare_epochs,
    hierarchical_fiedler,
    maximize_modularity,
    modularity,
    signed_modularity,
    spectral_coordinates,
    track_communities,
)
from .diffusion import (
    cohort_edp,
    edd,
    edp,
    gdd,
    gdd_by_node,
    gdd_curve,
    heat_kernel,
    laplacian,
    node_lesions,
    pairwise_edd,
    pairwise_gdd,
    rank_edges,
    rank_lesions,
    reweight_edges,
    tract_lesions,
)
from .errors import InputError
from .graph import Graph, as_graph, as_graphs
from .io import read_cohort, read_graph
from .io.recordings import read_recording
from .synthetic import barbell
from .timeseries._connectivity import sliding_coherence, sliding_correlation

__all__ = [
    "Graph",
    "InputError",
    "__version__",
    "as_graph",
    "as_graphs",
    "barbell",
    "classical_scaling",
    "cohort",
    "cohort_edp",
    "compare_cohort",
    "compare_epochs",
    "deviations",
    "edd",
    "edp",
    "gdd",
    "gdd_by_node",
    "gdd_curve",
    "heat_kernel",
    "hierarchical_fiedler",
    "identify",
    "io",
    "laplacian",
    "maximize_modularity",
    "modularity",
    "multiscale_test",
    "node_lesions",
    "pairwise_edd",
    "pairwise_gdd",
    "permanova",
    "plot",
    "rank_edges",
    "rank_lesions",
    "read_cohort",
    "read_graph",
    "read_recording",
    "report",
    "reweight_edges",
    "signed_modularity",
    "sliding_coherence",
    "sliding_correlation",
    "spectral_coordinates",
    "synthetic",
    "tiled_distances",
    "track_communities",
    "tract_lesions",
]
