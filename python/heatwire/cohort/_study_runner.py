"""Run each analysis of a study on a cohort that is already validated."""

from dataclasses import dataclass

from heatwire._utils.memory import check_memory
from heatwire._utils.progress import split_progress
from heatwire._utils.types import Progress
from heatwire._utils.validation import check_count
from heatwire.cohort._cohort import Cohort
from heatwire.cohort._deviations import compute_deviations
from heatwire.cohort._distance_analysis import DistanceAnalysis, analyze_distances, choose_baselines
from heatwire.cohort._metric import Metric
from heatwire.cohort._model import NothingToTestError
from heatwire.cohort._multiscale import run_multiscale_test
from heatwire.cohort._multiscale_result import MultiscaleTest
from heatwire.cohort._networks import find_networks
from heatwire.cohort._reference import compute_reference_distances
from heatwire.cohort._scales import TIMES, check_times
from heatwire.cohort._study_result import CohortStudy
from heatwire.cohort._tiles import Tiling
from heatwire.errors import InputError
from heatwire.graph import Graph, require_nonnegative

BYTES_PER_PAIR = 16  # a distance, and its square in the group test
TEST_STAGE_COUNT = 2  # of the progress: the multiscale test and the deviations
SIGNED_WEIGHTS_NOTE = (
    "the distances between graphs, and with them the embedding, PERMANOVA and identification, were "
    'not run, as they need `negative="zero"` or `negative="abs"` for signed weights'
)


@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """The options of `compare_cohort` that choose the analyses, and where they run."""

    measure: Metric
    tiling: Tiling
    multiscale: bool
    networks: str | None
    dimensions: int

    def __post_init__(self) -> None:
        check_count("dimensions", self.dimensions)


def run_study(
    cohort: Cohort, reference: Graph | None, settings: StudySettings, progress: Progress | None
) -> CohortStudy:
    """Run the tests, and then the distances, which take longer and need more memory."""
    measure = settings.measure
    tiling = settings.tiling
    has_multiscale = settings.multiscale and cohort.design is not None
    if settings.networks is not None and not has_multiscale:
        raise InputError(
            "`networks=` summarizes the multiscale test, which needs `groups=`, `predictor=` or "
            "`formula=`, and no `multiscale=False`."
        )
    has_distances = _check_distances(cohort, tiling, reference, has_multiscale=has_multiscale)
    baselines = choose_baselines(cohort, measure) if has_distances else {}
    stage_count = TEST_STAGE_COUNT + len(baselines) + int(has_distances)
    get_stage = split_progress(progress, stage_count)

    networks = None
    test = None
    if has_multiscale:
        networks = find_networks(cohort.graphs[0], settings.networks)
        test = _test_scales(cohort, tiling.threads, get_stage(0), is_optional=has_distances)
    scores = None
    if cohort.deviation_plan:
        scores = compute_deviations(
            cohort.graphs, cohort.deviation_plan, check_times(TIMES), tiling.threads, get_stage(1)
        )
    analysis = DistanceAnalysis(notes=[SIGNED_WEIGHTS_NOTE])
    if has_distances:
        stages = list(map(get_stage, range(TEST_STAGE_COUNT, stage_count)))
        analysis = analyze_distances(
            cohort, measure, baselines, tiling, settings.dimensions, stages
        )
    reference_distances = None
    if reference:
        reference_distances = compute_reference_distances(
            reference, cohort.graphs, measure, tiling.threads
        )

    parts = (cohort, test, networks, scores, analysis)
    notes = [note for part in parts if part for note in part.notes]
    return CohortStudy(
        names=tuple(graph.name for graph in cohort.graphs),
        subjects=cohort.subjects,
        groups=cohort.design.groups if cohort.design else None,
        metric=measure.name,
        laplacian=measure.laplacian,
        time=measure.time,
        design=cohort.design,
        multiscale=test,
        networks=networks,
        deviations=scores,
        distances=analysis.distances,
        embedding=analysis.embedding,
        group_test=analysis.group_test,
        identification=analysis.identification,
        baselines=analysis.baselines,
        reference=reference_distances,
        exclusions=cohort.exclusions,
        notes=tuple(dict.fromkeys(notes)),
    )


def _check_distances(
    cohort: Cohort, tiling: Tiling, reference: Graph | None, *, has_multiscale: bool
) -> bool:
    """Return whether distances can be computed. Raise `InputError` if they must be, but cannot."""
    graph_count = len(cohort.graphs)
    if graph_count == 1 and not reference:
        raise InputError("There is only one graph. Give two or more, or a `reference=`.")
    signed_graph = next((graph for graph in cohort.graphs if graph.weights.min() < 0), None)
    if signed_graph:
        if not reference and (has_multiscale or cohort.deviation_plan):
            return False
        require_nonnegative(signed_graph)
    check_memory(BYTES_PER_PAIR * graph_count**2, f"A study of {graph_count:,} graphs")
    tiling.split_into_blocks(cohort.graphs)  # validates the tile size
    return True


def _test_scales(
    cohort: Cohort, threads: int | None, progress: Progress, *, is_optional: bool
) -> MultiscaleTest:
    """Run the multiscale test. An error offers to skip it if the rest of the study could run."""
    assert cohort.design is not None
    try:
        return run_multiscale_test(
            cohort.graphs, cohort.design, check_times(TIMES), threads, progress
        )
    except InputError as error:
        if not is_optional or isinstance(error, NothingToTestError):
            raise
        raise InputError(f"{error} To skip this test, use `multiscale=False`.") from error
