"""The name of every figure that a command can draw.

Which figures a run draws depends on its results. Conflicts are found before the work by checking
all of these names.
"""

from itertools import product


def _join_parts(*alternatives: list[str]) -> list[str]:
    """Return every name that has one of the alternatives for each part. An empty one is omitted."""
    return ["-".join(filter(None, parts)) for parts in product(*alternatives)]


_VIEWS = ["", "brain"]

# A file is named COMMAND-NAME.FORMAT.
FIGURE_NAMES = {
    "edp": [
        *_join_parts(
            ["", "edp", "bottleneck", "distance", "adjusted"], ["graph", "edges", "brain-edges"]
        ),
        *_join_parts(_VIEWS, ["nodes"]),
    ],
    "lesion": _join_parts(_VIEWS, ["distance", "bottleneck", "tract"]),
    "gdd": ["curve", *_join_parts(_VIEWS, ["nodes"])],
    "compare": [
        *["distances", "embedding", "scales", "deviations", "retests", "reference"],
        *["findings", "networks"],
        *_join_parts(_VIEWS, ["nodes", "edges", "deviating-nodes", "deviating-strengths"]),
    ],
    "communities": [
        *["over-time", "coassignment", "spectral-coordinates", "epochs"],
        *_join_parts(["stretches"], ["1", "2", "3"]),
        *_join_parts(["search", "fiedler", "spectral"], ["matrix", "graph"]),
    ],
}
