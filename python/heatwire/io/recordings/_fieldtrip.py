"""FieldTrip's raw data structure in a MATLAB file: the fields trial, label, time and fsample."""

from pathlib import Path

import numpy as np

from heatwire._utils.formatting import add_error_context
from heatwire.errors import InputError
from heatwire.graph._convert import MATRIX_NDIM
from heatwire.io._variables import Variables, get_sibling, open_variables


def find_trial_variables(variables: Variables) -> list[str]:
    """Return the name of the field ``trial`` of each FieldTrip structure among `variables`."""
    return [
        name
        for name, variable in variables.items()
        if name.rpartition(".")[2] == "trial"
        and (variable.cell_count or len(variable.shape) == MATRIX_NDIM)
        and get_sibling(variables, name, "label")
        and (get_sibling(variables, name, "time") or get_sibling(variables, name, "fsample"))
    ]


def is_fieldtrip_file(path: Path) -> bool:
    """Return whether `path` is a MATLAB file with a FieldTrip recording, which states its rate."""
    if path.suffix.lower() != ".mat" or not path.is_file():
        return False
    with add_error_context(path), open_variables(path) as variables:
        return bool(find_trial_variables(variables))


def check_single_trial(variables: Variables, name: str) -> None:
    """Reject the field `name` if it holds several trials, which are no continuous recording."""
    trial_count = variables[name].cell_count
    if trial_count > 1:
        raise InputError(
            f"{name!r} holds {trial_count:,} trials, but a recording must be continuous. Save one "
            "trial, which ft_selectdata selects, or the recording before it was cut into trials."
        )


def read_sample_times(variables: Variables, name: str) -> np.ndarray | None:
    """Read the time in seconds of each sample of the trial `name`, if the structure has them."""
    variable = get_sibling(variables, name, "time")
    if variable is None or variable.shape != (1, variables[name].shape[1]):
        return None
    if variable.is_text or variable.is_sparse:
        return None
    times = variable.load().ravel()
    if times.dtype.kind not in "iuf" or not np.isfinite(times).all() or times[-1] <= times[0]:
        return None
    return times
