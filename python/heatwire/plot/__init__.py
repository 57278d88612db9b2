"""Plots of every result, drawn with matplotlib.

Each plot draws on the axes that it is given and returns them. Without axes, it creates a figure
that is not registered with pyplot and needs no display. Save it with ``ax.figure.savefig(path)``.
"""

from heatwire.plot._brain import brain_edges, brain_nodes
from heatwire.plot._changes import changes_over_time, epoch_coassignment
from heatwire.plot._cohort import (
    distance_matrix,
    embedding,
    reference_distances,
    retest_distances,
)
from heatwire.plot._cohort_tests import (
    among_controls,
    effect_by_scale,
    leading_findings,
    network_effects,
)
from heatwire.plot._communities import (
    community_matrix,
    dendrogram,
    level_scores,
    signed_graph,
    spectral_scatter,
    when_to_stop,
)
from heatwire.plot._diffusion import gdd_curve, top_edges, top_nodes
from heatwire.plot._edge_graph import edp_graph
from heatwire.plot._style import new_figure
from heatwire.plot._surface import surface_nodes
from heatwire.plot._track import (
    channel_trace,
    coassignment,
    community_raster,
    electrode_communities,
    gdd_over_time,
    modularity_over_time,
    moved_over_time,
    track_overview,
)

__all__ = [
    "among_controls",
    "brain_edges",
    "brain_nodes",
    "changes_over_time",
    "channel_trace",
    "coassignment",
    "community_matrix",
    "community_raster",
    "dendrogram",
    "distance_matrix",
    "edp_graph",
    "effect_by_scale",
    "electrode_communities",
    "embedding",
    "epoch_coassignment",
    "gdd_curve",
    "gdd_over_time",
    "leading_findings",
    "level_scores",
    "modularity_over_time",
    "moved_over_time",
    "network_effects",
    "new_figure",
    "reference_distances",
    "retest_distances",
    "signed_graph",
    "spectral_scatter",
    "surface_nodes",
    "top_edges",
    "top_nodes",
    "track_overview",
    "when_to_stop",
]
