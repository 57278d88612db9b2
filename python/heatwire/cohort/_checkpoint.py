"""Finished tiles of a distance matrix on disk, from which an interrupted run resumes."""

import hashlib
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import numpy as np

from heatwire import _core
from heatwire._utils.types import FloatArray, PathLike
from heatwire.cohort._metric import Metric
from heatwire.graph import Graph
from heatwire.io._atomic import write_files

Tile = tuple[int, int]  # the indices of the row block and of the column block

CHECKSUM_BYTES = hashlib.sha256().digest_size


class Checkpoint:
    """A directory of tiles, each named by a hash of everything that determines its values.

    A file is an ``.npz`` archive followed by the SHA-256 of the file's name and that archive, so
    a damaged or renamed file is detected.
    """

    def __init__(
        self, directory: PathLike, blocks: Sequence[Sequence[Graph]], metric: Metric
    ) -> None:
        self._directory = Path(directory)
        self._directory.mkdir(parents=True, exist_ok=True)
        self._settings = (_core.__version__, metric)
        self._block_digests = [_hash_weights(block) for block in blocks]

    def save(self, tile: Tile, values: FloatArray) -> None:
        """Write the values of a tile atomically."""
        buffer = BytesIO()
        np.savez(buffer, values=values)
        archive = buffer.getvalue()
        path = self._get_path(tile)
        write_files({path: [archive, _compute_checksum(path, archive)]})

    def load(self, tile: Tile) -> FloatArray | None:
        """Read the values of a tile, or return None if its file is absent or damaged."""
        path = self._get_path(tile)
        try:
            content = path.read_bytes()
        except OSError:
            return None
        archive = content[:-CHECKSUM_BYTES]
        if content[-CHECKSUM_BYTES:] != _compute_checksum(path, archive):
            return None
        return np.asarray(np.load(BytesIO(archive))["values"])

    def _get_path(self, tile: Tile) -> Path:
        row, column = tile
        digests = self._block_digests
        key = repr((self._settings, digests[row], digests[column], row == column))
        return self._directory / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"


def _hash_weights(graphs: Sequence[Graph]) -> str:
    digest = hashlib.sha256(repr((len(graphs), graphs[0].weights.shape)).encode())
    for graph in graphs:
        digest.update(graph.weights.data)
    return digest.hexdigest()


def _compute_checksum(path: Path, archive: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + archive).digest()
