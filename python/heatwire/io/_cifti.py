"""CIFTI and GIFTI files, through nibabel."""

from pathlib import Path
from typing import Any

import numpy as np

from heatwire._tabular.streams import read_bytes, wrap_parse_errors
from heatwire._utils.memory import check_memory
from heatwire.errors import InputError, import_extra
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._convert import build_labeled_matrix, to_weight_matrix
from heatwire.graph._edge_list import choose_weight
from heatwire.io._arrays import LOAD_BYTES_PER_VALUE


def read_cifti(path: Path) -> tuple[np.ndarray, list[Any]]:
    """Read the array of a CIFTI-2 file, and nibabel's description of each of its axes."""
    nibabel = import_extra("nibabel", "cifti")
    with wrap_parse_errors("CIFTI"):
        image = nibabel.Cifti2Image.from_filename(path, mmap=False)
        value_count = np.prod(image.shape, dtype=float)
        check_memory(LOAD_BYTES_PER_VALUE * value_count, f"An array of shape {image.shape}")
        values = np.asarray(image.dataobj)
        return values, [image.header.get_axis(axis) for axis in range(image.ndim)]


def read_cifti_graph(path: Path) -> GraphBuilder:
    """Read the matrix of a ``.pconn.nii`` file, labeled with the names of its parcels."""
    weights, axes = read_cifti(path)
    if not all(hasattr(axis, "name") for axis in axes):
        raise InputError("This CIFTI file is not parcels x parcels. Parcellate it first.")
    return build_labeled_matrix(to_weight_matrix(weights), axes[0].name, axes[-1].name)


def read_gifti_graph(path: Path, weight: str | None) -> GraphBuilder:
    """Read a matrix from a GIFTI file. `weight` is the number of its data array, from 1."""
    nibabel = import_extra("nibabel", "cifti")
    with wrap_parse_errors("GIFTI"):
        arrays = nibabel.GiftiImage.from_bytes(read_bytes(path)).darrays
    array_by_number = {str(number): array.data for number, array in enumerate(arrays, 1)}
    number = choose_weight(array_by_number, weight, "array")
    return GraphBuilder(to_weight_matrix(array_by_number[number]))
