"""Print one table of ratios, each side timed in this run: python benches/run.py [AREA...]"""

import importlib
import platform
import sys

import numpy as np
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the threads are limited
from threadpoolctl import threadpool_limits

import heatwire
from heatwire import _core

AREAS = (
    "diffusion",
    "commands",
    "signals",
    "communities",
    "tracking",
    "cohort_statistics",
    "reading",
)
# The name, the length in seconds, and the smallest count that is shown in that unit.
TIME_UNITS = (("h", 3600, 2), ("min", 60, 2), ("s", 1, 1), ("ms", 1e-3, 1), ("µs", 1e-6, 1))


def format_duration(seconds):
    for unit, unit_seconds, min_count in TIME_UNITS:
        if seconds >= min_count * unit_seconds:
            return f"{format_number(seconds / unit_seconds)} {unit}"
    return "under 1 µs"


def format_number(number):
    """Format `number` with three significant digits and thousands separators."""
    rounded_number = float(f"{number:.3g}")
    return f"{rounded_number:,g}"


def format_row(row):
    cells = [
        row.work,
        row.baseline,
        format_duration(row.baseline_seconds),
        format_duration(row.seconds),
        f"{format_number(row.ratio)}x",
        row.note,
    ]
    return f"| {' | '.join(cells)} |"


def main(areas):
    print(
        f"heatwire {heatwire.__version__} ({_core.instruction_sets()[0]}), NumPy {np.__version__}, "
        f"Python {platform.python_version()}, {platform.system()} {platform.machine()}\n"
    )
    print("| Work | Baseline | Baseline's time | heatwire's | Ratio | Note |")
    print("|---|---|--:|--:|--:|---|")
    for area in areas:
        with threadpool_limits(1):
            for row in importlib.import_module(area).iter_rows():
                print(format_row(row), flush=True)


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(AREAS):
        sys.exit(f"The areas are {', '.join(AREAS)}.")
    main(sys.argv[1:] or AREAS)
