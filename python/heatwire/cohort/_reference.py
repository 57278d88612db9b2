"""The distance of each graph in a cohort from one reference graph."""

from dataclasses import dataclass, replace

import numpy as np

from heatwire._results import Result
from heatwire._utils.columns import Columns
from heatwire._utils.types import FloatArray
from heatwire.cohort._metric import Metric
from heatwire.graph import Graph


@dataclass(frozen=True, eq=False, repr=False)
class ReferenceDistances(Result):
    """The diffusion distance and the edge difference of each graph from a reference.

    Attributes
    ----------
    names : tuple of str
        The name of each graph.
    gdd : ndarray of shape (graphs,)
        The graph diffusion distance.
    time : ndarray of shape (graphs,)
        The diffusion time at which `gdd` is taken.
    edd : ndarray of shape (graphs,)
        The edge difference distance.
    reference : str
        The name of the reference.

    Examples
    --------
    >>> from heatwire import compare_cohort
    >>> triangle = 1 - np.eye(3)
    >>> compare_cohort([triangle, 2 * triangle], reference=triangle).reference.gdd.round(3)
    array([0.   , 0.354])
    """

    names: tuple[str, ...]
    gdd: FloatArray
    time: FloatArray
    edd: FloatArray
    reference: str

    def columns(self) -> Columns:
        """Return a table with one row for each graph."""
        return {"name": self.names, "gdd": self.gdd, "time": self.time, "edd": self.edd}

    def summary(self) -> str:
        """Return the range of each distance."""
        return (
            f"GDD {self.gdd.min():.4g} to {self.gdd.max():.4g} and edge difference "
            f"{self.edd.min():.4g} to {self.edd.max():.4g} from {self.reference}"
        )


def compute_reference_distances(
    reference: Graph, graphs: list[Graph], metric: Metric, threads: int | None
) -> ReferenceDistances:
    """Compute both distances of aligned graphs. GDD uses the Laplacian and the time of `metric`."""
    diffusion = replace(metric, name="gdd").compute_distances(graphs, [reference], threads)
    edge_difference = Metric("edd").compute_distances(graphs, [reference], threads)
    return ReferenceDistances(
        names=diffusion.row_names,
        gdd=diffusion.distance[:, 0],
        time=np.asarray(diffusion.time)[:, 0],
        edd=edge_difference.distance[:, 0],
        reference=reference.name,
    )
