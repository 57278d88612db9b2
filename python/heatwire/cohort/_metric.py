"""The choice of distance between graphs."""

from dataclasses import dataclass
from typing import Literal, get_args

from heatwire._utils.types import Progress
from heatwire._utils.validation import check_choice
from heatwire.diffusion._arguments import Laplacian, check_laplacian, check_time
from heatwire.diffusion._pairwise import PairwiseDistances, compute_aligned_distances
from heatwire.errors import InputError
from heatwire.graph import Graph

MetricName = Literal["gdd", "edd"]


@dataclass(frozen=True)
class Metric:
    """GDD on either Laplacian, at its peak or at a fixed time, or the edge difference.

    The repr is part of the key of a checkpoint file, so renaming the class or a field makes
    existing checkpoints unusable.
    """

    name: MetricName = "gdd"
    laplacian: Laplacian = "combinatorial"
    time: float | None = None

    def __post_init__(self) -> None:
        check_choice("metric", str(self.name), get_args(MetricName))
        # Canonical types give equal options the same repr: `time=4` is `time=4.0`.
        object.__setattr__(self, "laplacian", str(check_laplacian(self.laplacian)))
        object.__setattr__(self, "time", check_time(self.time, allow_slow=False))
        if self.name == "edd" and (self.time or self.laplacian != "combinatorial"):
            raise InputError(
                "The edge difference has no time and no Laplacian. Remove `time=` and "
                '`laplacian=`, or remove `metric="edd"`.'
            )

    def __str__(self) -> str:
        name = "normalised GDD" if self.laplacian == "normalized" else self.name.upper()
        return f"{name} at time {self.time:g}" if self.time else name

    def compute_distances(
        self,
        graphs: list[Graph],
        others: list[Graph] | None,
        threads: int | None,
        progress: Progress | None = None,
    ) -> PairwiseDistances:
        """Compute the distances from aligned `graphs` to `others`, or among `graphs` if None."""
        diffusion_options = (self.laplacian, self.time) if self.name == "gdd" else None
        return compute_aligned_distances(graphs, others, diffusion_options, threads, progress)
