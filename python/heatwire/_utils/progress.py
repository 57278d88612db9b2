"""The progress of a job that has several stages."""

from collections.abc import Callable

from heatwire._utils.types import Progress

# Progress is reported in integers, so each stage is scaled to the same number of units.
UNITS_PER_STAGE = 1000


def split_progress(progress: Progress | None, count: int) -> Callable[[int], Progress]:
    """Split `progress` into `count` equal stages; the result maps an index to its callback."""

    def make_stage_callback(stage_index: int) -> Progress:
        def report_stage_progress(done: int, total: int) -> None:
            if progress is not None:
                stage_units = UNITS_PER_STAGE * done // max(total, 1)
                progress(UNITS_PER_STAGE * stage_index + stage_units, UNITS_PER_STAGE * count)

        return report_stage_progress

    return make_stage_callback
