"""Tracking one time span of a recording on its own, for the flexibility of a part.

The automatic coupling follows the noise of all the windows that it is given. In the labels of a
whole track, a seizure therefore lowers the flexibility of the time before it.
"""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace

from heatwire._utils.types import FloatArray
from heatwire.communities._coupling import CouplingOptions
from heatwire.communities._results import Communities
from heatwire.communities._track_solver import TrackSolver
from heatwire.errors import InputError
from heatwire.timeseries._windows import Windows


@dataclass(frozen=True)
class SpanTracker:
    """The settings of a track. `open_windows` takes `start` and `stop`, in seconds."""

    solver: TrackSolver
    find_communities: Callable[[FloatArray], Communities]
    coupling_options: CouplingOptions
    open_windows: Callable[..., Windows]
    _: KW_ONLY
    start: float | None
    stop: float | None

    def compute_flexibility(self, lower: float, upper: float) -> FloatArray | None:
        """Track from `lower` to `upper` alone. Return None if that span holds no whole window."""
        start = lower if self.start is None else max(self.start, lower)
        stop = upper if self.stop is None else min(self.stop, upper)
        try:
            solver = replace(self.solver, windows=self.open_windows(start=start, stop=stop))
        except InputError:
            return None
        coupling, separation = solver.resolve_coupling(self.coupling_options)
        track = solver.solve_track(
            self.find_communities,
            report_progress=lambda _: None,
            coupling=coupling,
            separation=separation,
            consume_frames=None,
        )
        return track.flexibility
