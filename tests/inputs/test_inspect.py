"""`heatwire inspect`."""

import subprocess
import sys
import tracemalloc

import numpy as np

from inputs.samples import NAMES, fill_nodes, make_weights, write_matrix, write_text


def test_inspect_describes_one_matrix(tmp_path, run_cli):
    matrix = np.diag([9.0, 9, 9, 9, 9])
    matrix[0, 1] = 4
    matrix[2, 3] = -2
    result = run_cli("inspect", write_matrix(tmp_path / "one.csv", matrix))
    assert result.exit_code == 0
    fields = dict(line.split(maxsplit=1) for line in result.output.splitlines()[1:])
    assert fields["read"] == "diagonal ignored; upper triangle mirrored"
    assert fields["nodes"] == "5"
    assert fields["edges"] == "2 (20.0% of node pairs)"
    assert fields["weights"] == "-2 to 4"
    assert fields["components"] == "3 (nodes in each: 2, 2, 1)"
    assert fields["isolated"] == "4"


def test_inspect_reports_missing_parcels_and_alignment(tmp_path, run_cli):
    matrix = make_weights()
    write_matrix(tmp_path / "a.csv", fill_nodes(matrix, [1], np.nan), NAMES)
    write_matrix(tmp_path / "b.csv", matrix[::-1, ::-1], NAMES[::-1])
    result = run_cli("inspect", tmp_path)
    assert result.exit_code == 1
    for expected in (
        "missing      Insula",
        "--missing drop",
        "compared, on 5 nodes",
        "b: nodes reord",
    ):
        assert expected in result.output
    assert run_cli("inspect", tmp_path, "--missing", "drop").exit_code == 0


def test_inspect_reports_each_error_with_its_flag(tmp_path, run_cli):
    paths = [write_matrix(tmp_path / f"{size}.csv", make_weights(size)) for size in (5, 6)]
    directed = write_text(tmp_path / "directed.csv", "0,120\n80,0\n")
    result = run_cli("inspect", directed, tmp_path / "absent.csv", *paths)
    assert result.exit_code == 1
    for expected in ("--symmetrize mean", "absent.csv", "cannot be compared", "nodes        6"):
        assert expected in result.output
    assert "120 to 120" in run_cli("inspect", directed, "--symmetrize", "max").output


def test_read_graph_and_output_writer_import_no_slow_package(tmp_path):
    write_matrix(tmp_path / "a.csv", make_weights(), NAMES)
    script = """
import sys
from pathlib import Path

import heatwire.cli._inspect
from heatwire.io._output import OutputWriter

first_row = heatwire.read_graph("a.csv").weights[0]
OutputWriter("edp").save({Path("b.tsv"): {"x": first_row}})
print({"scipy", "pandas", "h5py", "psutil"} & set(sys.modules))
"""
    actual = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert actual == "set()\n"


def test_cli_reports_missing_file(tmp_path, run_cli):
    result = run_cli("edp", tmp_path / "absent.csv")
    assert result.output == f"Error: {tmp_path / 'absent.csv'}: No such file or directory.\n"


def test_inspect_builds_no_weight_matrix_for_edge_list(tmp_path, run_cli):
    lines = [f"{node} {node + 1} {node + 1}\n" for node in range(2999)]
    path = write_text(tmp_path / "a.txt", "".join(lines))
    tracemalloc.start()
    result = run_cli("inspect", path)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    dense_matrix_bytes = 8 * 3000**2
    assert peak_bytes < dense_matrix_bytes / 2
    for expected in ("nodes        3,000", "edges        2,999", "1 to 2999", "components   1"):
        assert expected in result.output
