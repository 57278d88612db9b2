"""The parts of a cohort study that use the distances between all pairs of graphs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from heatwire._utils.types import Progress
from heatwire.cohort._cohort import Cohort
from heatwire.cohort._distance_matrix import as_distances
from heatwire.cohort._embedding import Embedding, compute_embedding
from heatwire.cohort._identification import Identification, identify
from heatwire.cohort._metric import Metric
from heatwire.cohort._permanova import GroupTest, run_permanova
from heatwire.cohort._tiles import Tiling
from heatwire.diffusion import PairwiseDistances

# The retest matches of GDD are compared with the matches by these distances.
BASELINES = {"normalised GDD": Metric("gdd", "normalized"), "edge difference": Metric("edd")}
# Up to this many graphs, all axes of the embedding take less time than importing SciPy.
DENSE_EMBEDDING_MAX_SIZE = 800


def choose_baselines(cohort: Cohort, measure: Metric) -> dict[str, Metric]:
    if not cohort.has_retests or measure.name != "gdd":
        return {}
    return {name: baseline for name, baseline in BASELINES.items() if baseline != measure}


@dataclass(frozen=True)
class DistanceAnalysis:
    """The fields of `CohortStudy` that need distances, and the notes on them."""

    notes: list[str]
    distances: PairwiseDistances | None = None
    embedding: Embedding | None = None
    group_test: GroupTest | None = None
    identification: Identification | None = None
    baselines: dict[str, Identification] = field(default_factory=dict)


def analyze_distances(
    cohort: Cohort,
    measure: Metric,
    baselines: dict[str, Metric],
    tiling: Tiling,
    dimensions: int,
    stages: Sequence[Progress],
) -> DistanceAnalysis:
    """Analyze the distances. `stages` reports on each of `baselines`, and last on `measure`."""
    baseline_matches = {}
    for (name, baseline), stage in zip(baselines.items(), stages[:-1], strict=True):
        distances, _ = tiling.compute_distances(cohort.graphs, baseline, stage)
        baseline_matches[name] = identify(distances, cohort.subjects)
        del distances  # the next matrix needs its memory
    distances, infinite_time_count = tiling.compute_distances(cohort.graphs, measure, stages[-1])
    if len(cohort.graphs) == 1:
        return DistanceAnalysis([], distances)

    notes = []
    if infinite_time_count:
        notes.append(_describe_infinite_times(infinite_time_count, len(cohort.graphs), measure))
    matrix = as_distances(distances)
    group_test = run_permanova(matrix, cohort.design) if cohort.design else None
    if group_test:
        notes += group_test.notes
    return DistanceAnalysis(
        notes=notes,
        distances=distances,
        embedding=compute_embedding(matrix, dimensions, DENSE_EMBEDDING_MAX_SIZE),
        group_test=group_test,
        identification=identify(matrix, cohort.subjects) if cohort.has_retests else None,
        baselines=baseline_matches,
    )


def _describe_infinite_times(pair_count: int, graph_count: int, measure: Metric) -> str:
    total = graph_count * (graph_count - 1) // 2
    finding = f"{pair_count:,} of {total:,} pairs peak at infinite time"
    if measure.laplacian == "normalized":
        return (
            f"{finding}: their GDD compares only the nodes' shares of strength, and the components"
        )
    return (
        f"{finding}, because their isolated nodes or components differ. Their GDD reflects that "
        'alone, not their weights; `laplacian="normalized"` does not trap heat in isolated nodes'
    )
