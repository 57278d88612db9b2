"""A table with one row for each node: a label list, a lookup table or a table of coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from heatwire._utils.types import FloatArray
from heatwire.graph._labels import Labels, validate_coordinates

# What atlases call id 0 when it is not a region, in lower case.
BACKGROUND_NAMES = frozenset(
    [
        "background",
        "bg",
        "unknown",
        "unassigned",
        "unlabeled",
        "unlabelled",
        "none",
        "null",
        "empty",
        "???",
        "clear label",
        "background+freesurfer_defined_medial_wall",
    ]
)


@dataclass(frozen=True)
class NodeTable:
    """The names, atlas ids, coordinates and other columns of nodes, as far as they are given."""

    names: Labels | None = None
    ids: Sequence[int] | None = None
    coordinates: FloatArray | None = None  # shape (row_count, 3)
    columns: dict[str, Labels] = field(default_factory=dict)

    def __len__(self) -> int:
        if self.coordinates is not None:
            return len(self.coordinates)
        return len(self.names or self.ids or ())

    @cached_property
    def region_rows(self) -> list[int]:
        """The first row of each id, in the order of the ids, without the background."""
        row_by_id: dict[int, int] = {}
        for row, node_id in enumerate(self.ids or range(len(self))):
            row_by_id.setdefault(node_id, row)
        if self.names and 0 in row_by_id:
            name = self.names[row_by_id[0]].lower()
            if self.ids:  # id 0 is the background even if its name recurs, as "unknown#1"
                name = name.partition("#")[0]
            if name in BACKGROUND_NAMES:
                del row_by_id[0]
        return [row_by_id[node_id] for node_id in sorted(row_by_id)]

    @property
    def background_row(self) -> int | None:
        """The row of id 0, if that is not a region."""
        if not self.ids or 0 not in self.ids:
            return None
        row = self.ids.index(0)
        return None if row in self.region_rows else row

    def get_coordinates(self, rows: list[int]) -> FloatArray:
        """Return the coordinates in `rows`, with NaN for row -1."""
        padded_points = np.vstack([np.asarray(self.coordinates), np.full(3, np.nan)])
        return validate_coordinates(padded_points[rows])
