"""The result of a cohort study, with its summary and tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from textwrap import indent
from typing import ClassVar

from heatwire._results import MultiTableResult
from heatwire._utils.columns import Columns
from heatwire._utils.formatting import format_count, format_list
from heatwire.cohort._design import Design
from heatwire.cohort._deviations import Deviations
from heatwire.cohort._embedding import Embedding
from heatwire.cohort._identification import Identification
from heatwire.cohort._metric import Metric, MetricName
from heatwire.cohort._multiscale_result import MultiscaleTest
from heatwire.cohort._networks import Networks, summarize_networks
from heatwire.cohort._permanova import GroupTest
from heatwire.cohort._reference import ReferenceDistances
from heatwire.diffusion import PairwiseDistances
from heatwire.diffusion._arguments import Laplacian


@dataclass(frozen=True, eq=False, repr=False)
class CohortStudy(MultiTableResult):
    """The result of `compare_cohort`. A part that does not apply is None.

    Attributes
    ----------
    names, subjects, groups : tuple of str
        One for each graph that was used. With a formula, a group is a combination of the
        categories in the tested term.
    metric : {"gdd", "edd"}
        The distance between graphs.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian of GDD.
    time : float
        The fixed diffusion time of GDD.
    distances : PairwiseDistances
        Without the peak times, which `pairwise_gdd` gives. It is None for signed graphs.
    embedding : Embedding
        The classical scaling of `distances`.
    multiscale : MultiscaleTest
        The test of each scale, node and edge.
    networks : Networks
        The nodes of each network, by which the table ``networks.tsv`` summarizes the edges.
    group_test : GroupTest
        The PERMANOVA of `distances`.
    deviations : Deviations
        The scores of the other graphs against the controls.
    identification : Identification
        The matches of scans to their retests.
    baselines : dict from a name to Identification
        Those matches by GDD on the normalized Laplacian, and by the edge difference.
    reference : ReferenceDistances
        The distances from the reference graph.
    design : Design
        The tested term, the terms that it is adjusted for, and the group sizes.
    exclusions : dict of str to int
        The number of graphs or rows of the table that were left out, by the reason.
    notes : tuple of str
        What was left out by name, what was not run, and any limit on the conclusions.

    Examples
    --------
    >>> import numpy as np
    >>> from heatwire import compare_cohort
    >>> list(compare_cohort([k * (1 - np.eye(3)) for k in (1, 2, 3)]).tables())
    ['distances.tsv', 'embedding.tsv']
    """

    _command: ClassVar[str] = "compare"

    names: tuple[str, ...]
    subjects: tuple[str, ...]
    groups: tuple[str, ...] | None
    metric: MetricName
    laplacian: Laplacian
    time: float | None
    design: Design | None
    multiscale: MultiscaleTest | None
    networks: Networks | None
    deviations: Deviations | None
    distances: PairwiseDistances | None
    embedding: Embedding | None
    group_test: GroupTest | None
    identification: Identification | None
    baselines: dict[str, Identification]
    reference: ReferenceDistances | None
    exclusions: dict[str, int]

    @property
    def measure(self) -> str:
        """The name of the distance."""
        return str(Metric(self.metric, self.laplacian, self.time))

    def format_size(self) -> str:
        """Return the number of graphs in words, and that of the subjects if there are fewer."""
        text = format_count(len(self.names), "graph")
        subject_count = len(set(self.subjects))
        if subject_count < len(self.names):
            text += f" of {format_count(subject_count, 'subject')}"
        return text

    def summary(self) -> str:
        """Return a few lines on each part, the multiscale test first."""
        return "\n".join([*self._format_tests(), *self._format_distances()])

    def _format_tests(self) -> Iterator[str]:
        if self.multiscale:
            yield f"Multiscale test of {self.design}: {self.multiscale.format_headline()}"
            yield from (f"  {line}" for line in self.multiscale.format_details())
        if self.design and self.design.variable_descriptions:
            heading = "Variables" if self.design.formula else "Covariates"
            yield f"{heading}: {', '.join(self.design.variable_descriptions)}"
        if self.design and self.design.levels and not self.group_test:
            sizes = [f"{group} ({size:,})" for group, size in self.design.group_sizes.items()]
            yield f"Groups: {format_list(sizes)}"
        if self.deviations:
            yield f"Deviations: {indent(self.deviations.summary(), '  ').lstrip()}"

    def _format_distances(self) -> Iterator[str]:
        if self.distances is None:
            yield f"Signed weights of {self.format_size()}; {self.measure} was not run"
            return
        yield f"{self.measure[0].upper()}{self.measure[1:]} among {self.format_size()}"
        if self.embedding:
            fractions = format_list(f"{fraction:.1%}" for fraction in self.embedding.explained)
            yield f"Embedding: the axes explain {fractions}"
        if self.group_test:
            yield from self.group_test.format_details()
            yield f"PERMANOVA of {self.design}: {self.group_test.format_headline()}"
        if self.identification:
            yield f"Identification: {self.identification}"
            yield from (f"  by {name}: {baseline}" for name, baseline in self.baselines.items())
        if self.reference:
            yield f"Reference: {self.reference}"

    def columns(self) -> Columns:
        """Return a row for each graph, with its position in the embedding, subject and group."""
        columns: Columns = self.embedding.columns() if self.embedding else {"name": self.names}
        columns["subject"] = self.subjects
        if self.groups:
            columns["group"] = self.groups
        return columns

    def tables(self) -> dict[str, Columns]:
        """Return the tables of all parts, by the name of each file."""
        tables: dict[str, Columns] = {}
        if self.distances:
            tables["distances"] = self.distances.columns()
        if self.multiscale:
            tables |= collect_test_tables(self.multiscale, self.networks)
        if self.embedding:
            tables["embedding"] = self.columns()
        if self.group_test:
            tables["group_test"] = self.group_test.columns()
        if self.deviations:
            tables["deviations"] = self.deviations.columns()
            tables["deviations_by_node"] = self.deviations.node_columns()
        if self.identification:
            tables["identification"] = self.identification.columns()
            for name, baseline in self.baselines.items():
                heading = f"matched_by_{name.replace(' ', '_').lower()}"
                tables["identification"][heading] = baseline.matched
        if self.reference:
            tables["reference"] = self.reference.columns()
        return {f"{name}.tsv": table for name, table in tables.items()}

    def _get_settings(self) -> dict[str, object]:
        settings: dict[str, object] = {
            "metric": self.metric,
            "laplacian": self.laplacian,
            "time": self.time,
        }
        if self.design:
            settings["model"] = str(self.design)
            settings["formula"] = self.design.formula
            settings["permutations"] = self.design.permutations
            settings["seed"] = self.design.seed
        return settings


def collect_test_tables(test: MultiscaleTest, networks: Networks | None) -> dict[str, Columns]:
    """Return the tables of a multiscale test, of its networks and of its pairs of groups."""
    tables = test.tables()
    if networks:
        tables["networks"] = summarize_networks(test, networks)
    return tables | test.pair_tables()
