"""Reading connectomes and recordings, and writing results."""

from heatwire.io.graphs import read_cohort, read_graph

__all__ = ["read_cohort", "read_graph"]
