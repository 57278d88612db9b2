"""Type aliases shared by the whole package."""

import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
SingleArray = NDArray[np.float32]  # half the time and memory, where sampling noise dominates
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

# Called periodically with (work done, total work).
Progress = Callable[[int, int], None]

PathLike = str | os.PathLike[str]
