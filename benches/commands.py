"""Whole commands, start-up included, beside the import that any NumPy program pays."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import heatwire as hw
from harness import compare_calls

BASELINE = '`python -c "import numpy"`'


def run_python(directory, *arguments):
    """Run a Python process with `arguments` in `directory`, with one BLAS thread."""
    environment = os.environ | {
        "PYTHONPYCACHEPREFIX": str(directory),  # an installed package has its bytecode cached
        "PYTHONDONTWRITEBYTECODE": "",
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, env=environment, cwd=directory, capture_output=True)


def write_inputs(directory):
    """Write the files that the commands read."""
    for seed, name in enumerate(("a.csv", "b.csv")):
        np.savetxt(directory / name, hw.synthetic.connectome(seed=seed).weights, delimiter=",")
    np.savetxt(directory / "xyz.csv", hw.synthetic.connectome().coordinates, delimiter=",")
    large_graph = hw.synthetic.connectome(1500)
    np.savetxt(directory / "large.csv", large_graph.weights, fmt="%.6g", delimiter=",")
    graphs, groups = hw.synthetic.two_groups(20, n=100)
    np.save(directory / "study.npy", graphs)
    lines = ["id,group", *(f"s{index},{group}" for index, group in enumerate(groups))]
    (directory / "people.csv").write_text("\n".join(lines))


def iter_commands():
    """Yield the displayed arguments, the actual arguments and the input size of each command."""
    for command in ("edp a.csv -o edges.tsv", "gdd a.csv b.csv", "lesion a.csv"):
        yield command, command, "150 nodes"
        report_flags = "--coordinates xyz.csv --report report.html --overwrite"
        yield f"{command} --report", f"{command} {report_flags}", "150 nodes"
    for flags in ("", " --no-bottleneck"):
        command = f"edp large.csv -o large.tsv{flags}"
        yield command, command, "1,500 nodes"
    command = "compare study.npy -o out --participants people.csv --groups group"
    input_size = "40 graphs of 100 nodes"
    yield "compare --groups", command, input_size
    yield "compare --groups --report", f"{command} --report out/report.html", input_size


def iter_rows():
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory))
        import_numpy = partial(run_python, directory, "-c", "import numpy")
        run_heatwire = partial(run_python, directory, "-m", "heatwire")
        run_help = partial(run_heatwire, "--help")
        yield compare_calls("`heatwire --help`", BASELINE, import_numpy, run_help)
        for title, command, input_size in iter_commands():
            run_command = partial(run_heatwire, *command.split(), "--threads", "1")
            yield compare_calls(
                f"`heatwire {title}`", BASELINE, import_numpy, run_command, input_size
            )
