from ._read import read_cohort, read_edge_values, read_graph

__all__ = ["read_cohort", "read_edge_values", "read_graph"]
