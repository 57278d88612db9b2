"""What the rankings of edges, nodes and lesions share: the consensus, its order and its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from heatwire._results import MultiTableResult
from heatwire._utils.columns import Columns, Selection
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire._utils.validation import check_choice, check_count
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.diffusion._cut_off import get_minor_cut_limit
from heatwire.diffusion._summaries import describe_maximum
from heatwire.graph import Graph

ArrayColumns = dict[str, NDArray[np.generic]]
LazyColumns = dict[str, NDArray[np.generic] | Selection]

# These have no consensus, because the median of p-values is not a p-value.
P_VALUE_SCORES = ("distance_p", "distance_p_corrected", "bottleneck_p", "bottleneck_p_corrected")
TIMED_SCORES = ("distance", "edp", "adjusted")  # those that the option `time` defines


@dataclass(frozen=True, eq=False, repr=False)
class Ranking(MultiTableResult):
    """Scores of edges, nodes or lesions in each graph, and their consensus.

    The score ``cut_off`` counts the nodes that a row's loss separates from the rest. A row that
    cuts off at most a tenth of the nodes, rounded up, scores high for that alone. It is a minor
    cut, and is listed after the others. In a cohort, the median of ``cut_off`` decides.

    Attributes
    ----------
    graphs : list of Graph
        The intact graphs.
    label_columns : dict
        The unevaluated form of `names`.
    scores : dict of arrays of shape (graphs, m)
        Each score by its name. It is NaN where a graph lacks the edge, or has no edge at the node
        or lesion.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian that was used.
    time : float, "slow" or None
        With `laplacian`, the setting of every score but the bottleneck score.
    min_present : float
        The fraction of the graphs that must have a row for it to get a consensus.
    notes : tuple of str
        What was left out, and any limit on the conclusions.
    """

    graphs: Sequence[Graph]
    label_columns: LazyColumns
    scores: Mapping[str, FloatArray]
    laplacian: Laplacian
    time: Time
    min_present: float

    row_type: ClassVar[str]  # "edge", "node" or "lesion"
    score_descriptions: ClassVar[dict[str, str]] = {}  # the question that each score answers
    _default_scores: ClassVar[tuple[str, ...]] = ("edp", "bottleneck")

    def __post_init__(self) -> None:
        # The dataclass is frozen. A copy made by `dataclasses.replace` has these notes already.
        notes = dict.fromkeys([*self._describe_limitations(), *self.notes])
        object.__setattr__(self, "notes", tuple(notes))

    @property
    def graph(self) -> Graph:
        """The first graph, for the labels and coordinates of the nodes."""
        return self.graphs[0]

    @property
    def is_cohort(self) -> bool:
        """Whether each row has a score in each of several graphs."""
        return len(self.scores["distance"]) > 1

    @property
    def default_scores(self) -> list[str]:
        """The names of the scores that are printed and drawn by default."""
        return [name for name in self._default_scores if name in self.scores]

    @cached_property
    def names(self) -> ArrayColumns:
        """The columns that identify each row, such as ``source`` and ``target``."""
        return _materialize_columns(self.label_columns)

    @cached_property
    def present(self) -> IntArray:
        """The number of graphs that have each row."""
        return _count_values(self.scores["distance"])

    @cached_property
    def consensus(self) -> dict[str, FloatArray]:
        """Each score's median over the graphs that have the row, or NaN if too few do."""
        if not self.is_cohort:
            return {name: values[0] for name, values in self.scores.items()}
        return {
            name: np.where(self._has_consensus, compute_column_medians(values), np.nan)
            for name, values in self.scores.items()
            if name not in P_VALUE_SCORES
        }

    @cached_property
    def is_minor_cut(self) -> BoolArray:
        """Whether each row cuts off some nodes, but at most a tenth of them, rounded up."""
        counts = self.scores["cut_off"]
        is_minor = np.zeros(counts.shape[1], bool)
        # Few rows cut off any node, so this avoids the medians of every score and row.
        rows = np.flatnonzero((counts > 0).any(axis=0))
        medians = compute_column_medians(counts[:, rows])
        is_minor[rows] = (medians > 0) & (medians <= get_minor_cut_limit(len(self.graph.weights)))
        return is_minor & self._has_consensus if rows.size else is_minor

    @cached_property
    def _has_consensus(self) -> BoolArray:
        graph_count = len(self.scores["distance"])
        return (self.present > 0) & (self.present / graph_count >= self.min_present)

    def get_ranked_scores(self, by: str) -> FloatArray:
        """Return the consensus of a score, with NaN in the rows that have no rank.

        Parameters
        ----------
        by : str
            The name of the score.

        Returns
        -------
        ndarray of shape (m,)
            NaN for a minor cut, and for a score at a fixed time that is below the error floor.
        """
        check_choice("by", str(by), tuple(self.consensus))
        values = self.consensus[by]
        is_unranked = self.is_minor_cut
        if by == "bottleneck" or (by in TIMED_SCORES and self.time is not None):
            is_unranked = is_unranked | (values == 0)
        return np.where(is_unranked, np.nan, values)

    def list_minor_cuts(self, by: str) -> IntArray:
        """Return the indices of the rows that cut off a few nodes, from the highest to the lowest.

        Parameters
        ----------
        by : str
            The name of the score.

        Returns
        -------
        ndarray of int
            Tied rows keep their order.
        """
        check_choice("by", str(by), tuple(self.consensus))
        rows = np.flatnonzero(self.is_minor_cut)
        return rows[np.argsort(-self.consensus[by][rows], kind="stable")]

    def columns(self) -> Columns:
        """Return the table of the consensus, which for one graph is its own scores."""
        return {**_materialize_columns(self._get_lazy_columns())}

    def get_subject_columns(self) -> Columns:
        """Return a table with one row for each graph and each row that it has."""
        if len(self.scores["distance"]) < len(self.graphs):  # each row is one subject already
            return self.columns()
        graph_indices, rows = np.nonzero(~np.isnan(self.scores["distance"]))
        graph_names = np.array([graph.name for graph in self.graphs], dtype=object)
        return {
            "graph": graph_names[graph_indices],
            **{name: labels[rows] for name, labels in self.label_columns.items()},
            **{name: values[graph_indices, rows] for name, values in self.scores.items()},
        }

    def top(self, by: str, count: int | None = None) -> IntArray:
        """Return the indices of the rows, from the highest consensus to the lowest.

        Parameters
        ----------
        by : str
            The name of the score.
        count : int, optional
            Return at most this many rows, and only rows that have a rank. By default every row is
            returned: those with a rank, then the minor cuts, then the rest.

        Returns
        -------
        ndarray of int
            Tied rows keep their order.
        """
        keys = -self.get_ranked_scores(by)
        if count is not None:
            check_count("count", count, minimum=0)
            return _argsort_smallest(keys, count)
        is_unranked = np.isnan(keys)
        if not is_unranked.any():
            return _argsort_stable(keys)
        ranked = np.flatnonzero(~is_unranked)
        others = np.flatnonzero(is_unranked & ~self.is_minor_cut)
        return np.concatenate(
            [
                ranked[_argsort_stable(keys[ranked])],
                self.list_minor_cuts(by),
                others[np.argsort(-self.consensus[by][others], kind="stable")],
            ]
        )

    def table(self, by: str, count: int | None = None) -> ArrayColumns:
        """Return the table of the consensus, from the highest row to the lowest.

        Parameters
        ----------
        by : str
            The name of the score.
        count : int, optional
            Return at most this many rows, and only rows that have a rank. By default every row is
            returned: those with a rank, then the minor cuts, then the rest.

        Returns
        -------
        dict of arrays
            The columns by name.
        """
        return _materialize_columns(self.select_rows(self.top(by, count)))

    def select_rows(self, rows: IntArray) -> LazyColumns:
        """Return the consensus at the indices `rows`, as columns that are gathered when read.

        Parameters
        ----------
        rows : ndarray of int
            The indices of the rows, as `top` returns them.
        """
        return {name: Selection(values, rows) for name, values in self._get_lazy_columns().items()}

    def tables(self) -> dict[str, Columns]:
        """Return the consensus and, for a cohort, each graph's scores, by the name of the file."""
        tables = {f"{self.row_type}s.tsv": self._get_saved_columns()}
        if self.is_cohort:
            tables[f"{self.row_type}s_subjects.tsv"] = self.get_subject_columns()
        return tables

    def format_heading(self) -> str:
        """Return one line that says what was ranked."""
        size = format_count(len(self.graph.weights), "node")
        if self.row_type != "node":
            size += f", {format_count(len(self.present), self.row_type)}"
        if self.is_cohort:
            return f"The consensus (median) of {len(self.graphs):,} graphs: {size}"
        return f"{self.graph.name or 'The graph'}: {size}"

    def format_row_label(self, row: int) -> str:
        """Return the name of the edge, node or lesion at index `row`.

        Parameters
        ----------
        row : int
            The index of the row.
        """
        return " — ".join(str(labels[row : row + 1][0]) for labels in self.label_columns.values())

    def summary(self) -> str:
        """Return what was ranked, and the highest row by each default score, as text."""
        findings = [
            describe_maximum(f"{name} score", self.get_ranked_scores(name), self.format_row_label)
            for name in self.default_scores
        ]
        minor_cuts = self.list_minor_cuts(self.default_scores[0])
        if minor_cuts.size:
            labels = format_list(map(self.format_row_label, minor_cuts))
            findings.insert(0, f"Listed apart, for cutting off a few nodes: {labels}.")
        return "\n".join([self.format_heading(), *findings])

    def _get_lazy_columns(self) -> LazyColumns:
        columns = dict(self.label_columns)
        if self.is_cohort:
            columns["present"] = self.present
        return columns | self.consensus

    def _get_saved_columns(self) -> Columns:
        """Return the consensus in the order in which the command writes it."""
        return {**self.table(self.default_scores[0])}

    def _get_settings(self) -> dict[str, object]:
        return {
            "by": self.default_scores[0],
            "laplacian": self.laplacian,
            "min_present": self.min_present,
            "time": self.time,
        }

    def _describe_limitations(self) -> list[str]:
        """Return the notes that follow from the scores."""
        notes = []
        if self.is_cohort and not self._has_consensus.all():
            notes.append(
                f"No consensus for {self._count_rows(~self._has_consensus)} that under "
                f"{self.min_present:.0%} of the graphs have. The table lists them last, and "
                "`min_present=` sets the share"
            )
        if self.is_minor_cut.any():
            limit = format_count(get_minor_cut_limit(len(self.graph.weights)), "node")
            notes.append(
                f"Listed apart, after the ranking: {self._count_rows(self.is_minor_cut)} whose "
                f"loss cuts off at most {limit}. Any such cut scores high"
            )
        if self.time is not None and (self.consensus["distance"] == 0).any():
            notes.append(
                f"Not ranked: {self._count_rows(self.consensus['distance'] == 0)} whose distance "
                f"at time {self.time} is 0 or below the error floor"
            )
        return notes

    def _count_rows(self, mask: BoolArray) -> str:
        return format_count(int(np.count_nonzero(mask)), self.row_type)


def compute_column_medians(values: FloatArray) -> FloatArray:
    """Return ``np.nanmedian(values, axis=0)``, which itself loops in Python over long columns."""
    counts = _count_values(values)
    ordered = np.sort(values, axis=0)  # NaN sorts last
    middle_rows = np.array([(counts - 1) // 2, counts // 2])
    return np.asarray(np.take_along_axis(ordered, middle_rows, axis=0).mean(axis=0))


def _count_values(values: FloatArray) -> IntArray:
    """Count the values in each column that are not NaN."""
    return np.asarray(np.count_nonzero(~np.isnan(values), axis=0))


def _materialize_columns(columns: LazyColumns) -> ArrayColumns:
    return {name: values[:] for name, values in columns.items()}


def _argsort_stable(keys: FloatArray) -> IntArray:
    """Return the stable ascending order of `keys`."""
    # Quicksort takes a fifth of the time, but its order of ties depends on the processor.
    order = np.argsort(keys)
    is_strictly_ascending = (np.diff(keys.take(order)) > 0).all()
    return order if is_strictly_ascending else np.argsort(keys, kind="stable")


def _argsort_smallest(keys: FloatArray, count: int) -> IntArray:
    """Return the stable ascending order of the `count` smallest `keys` that are not NaN."""
    threshold = np.inf
    if count < len(keys):  # a partition takes linear time, and leaves few keys to sort
        threshold = np.fmin(np.partition(keys, count)[count], np.inf)  # fmin ignores NaN
    candidates = np.flatnonzero(keys <= threshold)
    return candidates[np.argsort(keys[candidates], kind="stable")[:count]]
