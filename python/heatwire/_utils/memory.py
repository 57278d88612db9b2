"""Limits on size and memory, which are checked before anything is allocated."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from heatwire.errors import InputError

FLOAT64_BYTES = 8
# Graphs are dense matrices, and one of this many nodes takes 3.2 GB.
MAX_NODES = 20_000
# A smaller allocation takes less time than querying the operating system.
MEMORY_CHECK_MIN_BYTES = 1 << 24


def check_node_count(node_count: int) -> None:
    """Raise `InputError` if a graph of `node_count` nodes is past the limit or does not fit."""
    matrix_bytes = FLOAT64_BYTES * node_count * node_count
    if node_count > MAX_NODES:
        raise InputError(
            f"A graph of {node_count:,} nodes is past the limit of {MAX_NODES:,}: its matrix alone "
            f"needs {format_bytes(matrix_bytes)}. Use a coarser parcellation."
        )
    if matrix_bytes > MEMORY_CHECK_MIN_BYTES:  # saves formatting the text for a small graph
        check_memory(matrix_bytes, f"A graph of {node_count:,} nodes")


def check_memory(n_bytes: float, job: str) -> None:
    """Raise `InputError` if `n_bytes` more do not fit. `job` is the subject of the message."""
    if n_bytes <= MEMORY_CHECK_MIN_BYTES:
        return
    available_bytes = get_available_memory()
    if n_bytes > available_bytes:
        raise InputError(
            f"{job} needs {format_bytes(n_bytes)} of memory, but {format_bytes(available_bytes)} "
            "is available. Use a smaller input or a machine with more memory."
        )


def get_available_memory() -> int:
    """Return the bytes that this process can still allocate, under its rlimits and cgroups."""
    import psutil

    memory = psutil.virtual_memory()
    remaining_bytes = [memory.available]
    if sys.platform == "darwin":
        # macOS compresses or swaps all but wired pages on demand, which `available` ignores.
        remaining_bytes = [memory.total - memory.wired]
    if sys.platform == "linux":
        process = psutil.Process()
        usage = process.memory_info()
        for resource, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            soft_limit, _ = process.rlimit(resource)
            if soft_limit != psutil.RLIM_INFINITY:
                remaining_bytes.append(soft_limit - used)
        remaining_bytes += [limit - usage.rss for limit in _read_cgroup_limits()]
    return max(int(min(remaining_bytes)), 0)


def _read_cgroup_limits() -> list[int]:
    """Read the memory limits that a container or a scheduler set on any enclosing cgroup."""
    limits = []
    with suppress(OSError):
        for line in Path(f"/proc/{os.getpid()}/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            # Only cgroup v1 names a controller.
            file_name = "memory.limit_in_bytes" if controller else "memory.max"
            for ancestor in (Path(group), *Path(group).parents):
                limit_path = Path(f"/sys/fs/cgroup/{controller}{ancestor}/{file_name}")
                with suppress(OSError, ValueError):  # the file is absent, or holds "max"
                    limits.append(int(limit_path.read_text()))
    return limits


def format_bytes(n_bytes: float) -> str:
    """Format a size in decimal units, such as ``3.2 GB``."""
    for unit, unit_bytes in (("TB", 1e12), ("GB", 1e9), ("MB", 1e6)):
        if n_bytes >= unit_bytes:
            return f"{n_bytes / unit_bytes:,.1f} {unit}"
    return f"{n_bytes / 1e3:.1f} kB"
