"""Signed communities, from one matrix to a whole recording.

One matrix, or each matrix of a stack:
    _stack, _labels                validation of the matrices and of partitions
    _modularity                    the scores Q and Q_s
    _fiedler, _spectral, _search   the three methods, which `_registry` selects by name
    _candidates, _results          their common loop over a stack, and their results
    _k_means                       the clustering step of the spectral method
    _annealing, _kernighan_lin     the steps of the search, which maximize `_objectives`
    _exact                         the proven optimum for small graphs
Through time:
    _tracking                      `track_communities`, which reads the windows in blocks
    _precomputed                   a user's stack as a source of windows
    _coupling, _multilayer         the choice of the coupling, and the coupled search
    _held_out, _structure          the held-out scores, and their test against chance
    _track_results                 `CommunityTrack`, with its measures and tables
Changes of community:
    _crossover                     the split-sample test of two sides
    _change_scan, _changes         the search for changes in a track, and its result
    _epochs, _compare_epochs       the test of two epochs or adjacent stretches, and its public call
"""

from heatwire.communities._changes import Changes
from heatwire.communities._compare_epochs import compare_epochs
from heatwire.communities._epochs import EpochComparison
from heatwire.communities._fiedler import FiedlerCommunities, hierarchical_fiedler
from heatwire.communities._method_track import MethodTrack
from heatwire.communities._modularity import modularity, signed_modularity
from heatwire.communities._results import Communities
from heatwire.communities._search import maximize_modularity
from heatwire.communities._spectral import SpectralCommunities, spectral_coordinates
from heatwire.communities._structure import Structure
from heatwire.communities._track_results import CommunityTrack
from heatwire.communities._tracking import track_communities

__all__ = [
    "Changes",
    "Communities",
    "CommunityTrack",
    "EpochComparison",
    "FiedlerCommunities",
    "MethodTrack",
    "SpectralCommunities",
    "Structure",
    "compare_epochs",
    "hierarchical_fiedler",
    "maximize_modularity",
    "modularity",
    "signed_modularity",
    "spectral_coordinates",
    "track_communities",
]
