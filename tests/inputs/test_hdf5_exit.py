"""The exit status of a process that rejects an open HDF5 file."""

import subprocess
import sys

import numpy as np
import pytest

from inputs.samples import write_hdf5, write_matlab_73

h5py = pytest.importorskip("h5py")


def write_hdf5_variables(path, **variables):
    write_hdf5(path, variables)


def run_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("name", "write_file"), [("a.mat", write_matlab_73), ("a.h5", write_hdf5_variables)]
)
@pytest.mark.parametrize(
    ("command", "shape", "expected_flag"),
    [(["edp"], (4, 4), "--weight"), (["communities", "--sfreq", 100], (4, 300), "--variable")],
)
def test_cli_exits_with_status_1_on_ambiguous_hdf5(
    tmp_path, name, write_file, command, shape, expected_flag
):
    write_file(tmp_path / name, first=np.ones(shape), second=np.ones(shape))
    result = run_python("-m", "heatwire", *command, tmp_path / name)
    assert result.returncode == 1
    assert expected_flag in result.stderr


def test_read_graph_closes_hdf5_file_when_listing_variables_fails(tmp_path):
    path = tmp_path / "a.h5"
    with h5py.File(path, "w") as file:
        file["weights"] = np.ones((4, 4))
        file.create_group("without_column_offsets").attrs["MATLAB_sparse"] = 4
    result = run_python("-c", "import sys, heatwire; heatwire.read_graph(sys.argv[1])", path)
    assert result.returncode == 1
    assert "InputError" in result.stderr
