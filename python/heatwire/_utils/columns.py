"""Tables held as columns by name."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.types import IntArray

Column = NDArray[np.generic] | Sequence[object]
Columns = dict[str, Column]


@dataclass(frozen=True)
class Selection:
    """The column ``values[rows]``, indexed on demand so that a long column is never copied."""

    values: "NDArray[np.generic] | Selection"
    rows: IntArray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice | IntArray) -> NDArray[np.generic]:
        return self.values[self.rows[rows]]
