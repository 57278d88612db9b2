"""Operations on arrays that several packages need."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.types import FloatArray, IntArray

Label = TypeVar("Label", bound=Hashable)
Scalar = TypeVar("Scalar", bound=np.generic)


def invert_nonzero(totals: FloatArray) -> FloatArray:
    """Return 1 / totals for nonnegative `totals`, with 0 where one is zero or subnormal."""
    is_invertible = totals > np.finfo(np.float64).tiny
    return np.divide(1, totals, out=np.zeros_like(totals), where=is_invertible)


def get_diagonal_view(matrices: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a writable view of the diagonal of each matrix of a stack."""
    diagonals: NDArray[Scalar] = np.einsum("wii->wi", matrices)  # type: ignore[arg-type]
    return diagonals


def make_batch_slices(count: int, size: int) -> list[slice]:
    """Split `count` items into consecutive slices of at most `size`, which is raised to 1."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def factorize_labels(labels: Iterable[Label]) -> tuple[tuple[Label, ...], IntArray]:
    """Return the distinct labels in order of appearance, and each label's index among them."""
    # A new key takes the next integer, so the whole loop runs in C.
    code_by_label: dict[Label, int] = defaultdict(itertools.count().__next__)
    codes = np.fromiter(map(code_by_label.__getitem__, labels), np.int64)
    return tuple(code_by_label), codes


def group_indices(labels: Iterable[Label]) -> dict[Label, list[int]]:
    """Return the indices at which each distinct label occurs."""
    indices_by_label = defaultdict(list)
    for index, label in enumerate(labels):
        indices_by_label[label].append(index)
    return indices_by_label
