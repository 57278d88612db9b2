"""Timing and the rows of the benchmark table."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

TURN_SECONDS = 0.02  # a shorter call is repeated within its turn, so that caches are warm
MIN_ROUNDS = 3  # the median then ignores the first round, which pays for imports
BUDGET_SECONDS = 0.5  # further rounds run until a comparison has taken this long

Call = Callable[[], object]
Clock = Callable[[], float]


@dataclass(frozen=True)
class Row:
    """One comparison, with both sides timed in the same run."""

    work: str
    baseline: str
    baseline_seconds: float
    seconds: float
    note: str = ""

    @property
    def ratio(self) -> float:
        """How many times faster heatwire is than the baseline."""
        return self.baseline_seconds / self.seconds


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and its finished children, page faults included."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure_seconds(call: Call, clock: Clock = get_cpu_seconds) -> float:
    """Return the shortest time of `call`, repeated until `TURN_SECONDS` have passed."""
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def compare_calls(
    work: str,
    baseline: str,
    baseline_call: Call,
    call: Call,
    note: str = "",
    *,
    baseline_scale: float = 1,
    scale: float = 1,
    clock: Clock = get_cpu_seconds,
) -> Row:
    """Time two calls in turns, and return the round with the median ratio.

    The speed of a shared machine drifts, but little between adjacent calls. The scales multiply
    the two times, for a call that does a sample of the work, or does it several times.
    """
    rounds: list[Row] = []
    deadline = clock() + BUDGET_SECONDS
    while len(rounds) < MIN_ROUNDS or clock() < deadline:
        baseline_seconds = baseline_scale * measure_seconds(baseline_call, clock)
        seconds = scale * measure_seconds(call, clock)
        rounds.append(Row(work, baseline, baseline_seconds, seconds, note))
    return sorted(rounds, key=lambda row: row.ratio)[(len(rounds) - 1) // 2]


def compare_with_fastest(
    work: str, call: Call, baselines: dict[str, Call], baseline_scale: float = 1
) -> Row:
    """Compare `call` with each of `baselines`, and return the row with the lowest ratio."""
    rows = [
        compare_calls(work, name, baseline_call, call, baseline_scale=baseline_scale)
        for name, baseline_call in baselines.items()
    ]
    return min(rows, key=lambda row: row.ratio)
