"""The report sections on communities, in one matrix or through a recording."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from heatwire import __version__, plot
from heatwire._utils.formatting import format_count
from heatwire.communities import (
    Communities,
    CommunityTrack,
    EpochComparison,
    FiedlerCommunities,
    SpectralCommunities,
)
from heatwire.communities._epochs import describe_comparisons
from heatwire.communities._registry import METHOD_NAMES
from heatwire.communities._results import build_matrix_tables, format_partition
from heatwire.communities._structure import get_min_excess
from heatwire.communities._track_tables import build_comparison_table
from heatwire.graph import Graph, GraphLike, as_graph
from heatwire.graph._components import describe_components
from heatwire.report._references import CitedText, join_cited_texts
from heatwire.report._section import Section, format_table_title

COMPARISON_CAPTION = (
    "How often two channels are in the same community, in each epoch. If the epochs differ "
    "significantly, dots mark the channels that move between the partitions that were tested."
)
MONFARED_CITATION = "Hassani Monfared et al. (2019)"
METHOD_DESCRIPTIONS = {
    "search": CitedText("a local search"),
    "fiedler": CitedText(
        f"the hierarchical Fiedler method of {MONFARED_CITATION}", ("monfared2019",)
    ),
    "spectral": CitedText(f"the spectral coordinates of {MONFARED_CITATION}", ("monfared2019",)),
}
VARIANT_DESCRIPTIONS = {
    "standard": CitedText("signed modularity as in Gómez et al. (2009)", ("gomez2009",)),
    "monfared": CitedText(f"signed modularity as in {MONFARED_CITATION}", ("monfared2019",)),
}
# The methods paragraph states these options if they are set.
REPORTED_OPTIONS = ("resolution", "n_clusters", "normalized", "n_starts")
STRETCH_COLUMNS = (
    "stretch",
    "method",
    "windows",
    "flexibility",
    "held_out",
    "structure",
    "structure_parts",
)
MAX_COMPARISON_FIGURES = 3  # of adjacent stretches; each takes half a page


def communities_section(
    a: GraphLike,
    results: Mapping[str, Communities],
    *,
    settings: Mapping[str, object] | None = None,
) -> Section:
    """Build the report section on the communities of one matrix.

    Parameters
    ----------
    a : Graph, or anything that `as_graph` takes
        The graph that was partitioned.
    results : mapping from str to Communities
        The partition that each method found, by the name of the method.
    settings : mapping, optional
        The options of the methods, for the methods paragraph.

    Returns
    -------
    Section
        The scores and the figures of each partition.

    Examples
    --------
    >>> from heatwire import barbell, maximize_modularity
    >>> graph = barbell(3, 1)
    >>> communities_section(graph, {"search": maximize_modularity(graph)}).title
    'Signed communities'
    """
    graph = as_graph(a)
    summary = [_describe_graph(graph)]
    for method, partition in results.items():
        summary.append(f"By {METHOD_NAMES.get(method, method)}: {format_partition(partition)}.")
    summary.append(
        "Noise has a positive modularity too, so a score alone is no evidence of structure."
    )
    methods = _describe_partitioning({"method": list(results), **(settings or {})})
    section = Section(
        "Signed communities", summary, graph.notes, methods.text, citations=[*methods.citations]
    )
    for name, table in build_matrix_tables(results).items():
        section.tables[format_table_title(name)] = table
    for method, partition in results.items():
        _add_partition_figures(section, graph, method, partition)
    return section


def _describe_graph(graph: Graph) -> str:
    edge_count = int(np.count_nonzero(graph.weights)) // 2
    facts = [format_count(len(graph.weights), "node"), format_count(edge_count, "edge")]
    components = describe_components(graph)
    if components:
        facts.append(components)
    return f"{graph.name or 'The graph'}: {', '.join(facts)}."


def _add_partition_figures(
    section: Section, graph: Graph, method: str, partition: Communities
) -> None:
    stem = f"communities-{method}"
    prefix = f"Method: {method}."
    if isinstance(partition, FiedlerCommunities):
        caption = f"{prefix} The matrix with its clusters boxed, the splits, and when to stop."
        section.add_figure(f"{stem}-matrix", plot.when_to_stop(graph, partition), caption)
    else:
        caption = f"{prefix} Each box is a cluster."
        section.add_figure(f"{stem}-matrix", plot.community_matrix(graph, partition), caption)
    if isinstance(partition, SpectralCommunities):
        scatter_axes, score_axes = plot.new_figure(10.5, 4.6).subplots(1, 2, width_ratios=[2, 1])
        plot.level_scores(partition, ax=score_axes)
        plot.spectral_scatter(partition, ax=scatter_axes)
        caption = f"{prefix} Into k clusters it uses k coordinates, of which two are shown."
        section.add_figure(f"{stem}-coordinates", scatter_axes, caption)
    caption = f"{prefix} Stronger edges are thicker."
    section.add_figure(f"{stem}-graph", plot.signed_graph(graph, partition), caption)


def track_section(
    track: CommunityTrack,
    *,
    trace: str | None = None,
    mark: str | Sequence[str] | None = None,
    sort: bool = True,
) -> Section:
    """Build the report section on the communities of a recording over time.

    Parameters
    ----------
    track : CommunityTrack
        The result of `track_communities`.
    trace : str, optional
        The channel whose signal is drawn above the communities.
    mark : str or list of str, optional
        The names or patterns of the channels to highlight.
    sort : bool
        Whether to order the channels by community. False keeps the order of the recording.

    Returns
    -------
    Section
        The findings, the overview and coassignment figures, and the tables of changes, channels
        and events. If events split the track, it also has the tests of adjacent stretches.

    Examples
    --------
    >>> from heatwire import synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> track_section(track).summary[1][:23]
    'Structure beyond chance'
    """
    summary = track.summary().splitlines()
    methods = join_cited_texts([*_describe_tracking(track), *_describe_change_scan(track)])
    section = Section(
        "Communities over time", summary, track.notes, methods.text, citations=[*methods.citations]
    )
    caption = (
        "A community keeps its color through time. Held-out modularity scores each window with "
        "the partition of an earlier one: noise stays at its chance level, however high the others."
        " Noise and artifacts also change the colors, so rely on the significant changes."
    )
    if track.events:
        caption += " Black lines mark events."
    overview = plot.track_overview(track, channel=trace, mark=mark, sort=sort)
    section.add_figure("communities-over-time", overview, caption)
    caption = "How often two channels are in the same community."
    section.add_figure("communities-coassignment", plot.coassignment(track, sort=sort), caption)

    if len(track.changes.times):
        section.tables["Candidate changes"] = track.table("changes")
    if track._has_stretch_comparisons():
        _add_stretch_comparisons(section, track, mark=mark, sort=sort)
    if len(track.stretches()) > 1:
        stretch_table = track.table("stretch_summary")
        section.tables["Between events"] = {name: stretch_table[name] for name in STRETCH_COLUMNS}
    section.tables["Channels"] = track.table("channels")
    section.tables["Events"] = track.table("events")
    return section


def _add_stretch_comparisons(
    section: Section, track: CommunityTrack, *, mark: str | Sequence[str] | None, sort: bool
) -> None:
    """Add the tests of adjacent stretches, with a figure for those with the smallest p-values."""
    comparisons = track.stretch_comparisons
    section.summary += describe_comparisons(track).splitlines()
    section.tables["Adjacent stretches"] = build_comparison_table(comparisons)
    ranking = np.argsort([comparison.p_value for comparison in comparisons], kind="stable")
    for number, index in enumerate(np.sort(ranking[:MAX_COMPARISON_FIGURES]), 1):
        axes = plot.epoch_coassignment(comparisons[index], mark=mark, sort=sort)
        section.add_figure(f"communities-stretches-{number}", axes, COMPARISON_CAPTION)


def epochs_section(
    comparison: EpochComparison, *, mark: str | Sequence[str] | None = None, sort: bool = True
) -> Section:
    """Build the report section on the comparison of two epochs.

    Parameters
    ----------
    comparison : EpochComparison
        The result of `compare_epochs`.
    mark : str or list of str, optional
        The names or patterns of the channels to highlight.
    sort : bool
        Whether to order the channels by community. False keeps the order of the recording.

    Returns
    -------
    Section
        The finding, the coassignment of both epochs, and the table of their partitions.

    Examples
    --------
    >>> from heatwire import compare_epochs, synthetic, track_communities
    >>> track = track_communities(synthetic.seizure_recording(duration=20))
    >>> epochs_section(compare_epochs(track.between(0, 6), track.between(10, 15))).title
    'Communities of two epochs'
    """
    first_track, second_track = comparison.tracks
    methods = (
        f"The communities of {len(comparison.node_labels)} channels were compared with heatwire "
        f"{__version__} between two epochs, of {len(first_track.times):,} and "
        f"{len(second_track.times):,} windows. "
        f"{_describe_crossover_test(first_track)} The epochs were tested with both assignments of "
        "the frames to training, and the smaller p-value was doubled."
    )
    section = Section(
        "Communities of two epochs", [comparison.summary()], comparison.notes, methods
    )
    axes = plot.epoch_coassignment(comparison, mark=mark, sort=sort)
    section.add_figure("communities-epochs", axes, COMPARISON_CAPTION)
    section.tables["Partitions"] = comparison.columns()
    return section


def _describe_crossover_test(track: CommunityTrack) -> str:
    if track.settings.get("measure") == "correlation":
        frames = (
            "the correlations of short frames that share no samples, both at low frequencies and "
            "after prewhitening, with Bonferroni's correction for the two"
        )
    else:
        frames = "frames, which were the windows that share no samples"
    return (
        f"Changes of community were tested on {frames}. Each side of a comparison was partitioned "
        "on alternate frames, the training frames. The sides differed if the other frames of each "
        "correlated more with its own partition than with the other side's, by two one-sided "
        "t-tests. This test is heatwire's own, and has not been peer-reviewed."
    )


def _describe_change_scan(track: CommunityTrack) -> Iterator[CitedText]:
    """Yield the sentences on the tests of changes and of adjacent stretches."""
    yield CitedText(_describe_crossover_test(track))
    yield CitedText(
        "Candidate changes came from a penalized least-squares segmentation of the training "
        "frames, and their p-values were corrected over the recording (Holm, 1979).",
        ("holm1979",),
    )
    if track._has_stretch_comparisons():
        yield CitedText(
            "Adjacent stretches between events were tested with both assignments of the frames to "
            "training, doubling the smaller p-value, and corrected as a separate family."
        )


def _describe_partitioning(settings: Mapping[str, Any]) -> CitedText:
    """Describe the methods that partitioned a matrix, their options and the score."""
    descriptions = dict(METHOD_DESCRIPTIONS)
    if settings.get("exact"):
        descriptions["search"] = CitedText("exact optimization")
    methods = [descriptions.get(name, CitedText(name)) for name in settings["method"]]
    method_text = " and by ".join(method.text for method in methods)

    options = [f"{name} {settings[name]}" for name in REPORTED_OPTIONS if settings.get(name)]
    if "seed" in settings:  # a seed of 0 is stated too
        options.append(f"seed {settings['seed']}")
    if options:
        method_text += f" ({', '.join(options)})"

    score = VARIANT_DESCRIPTIONS.get(settings.get("variant", ""), CitedText("signed modularity"))
    return CitedText(
        f"Communities were found with heatwire {__version__}, by {method_text}, "
        f"and scored by {score.text}.",
        tuple(key for part in (*methods, score) for key in part.citations),
    )


def _describe_tracking(track: CommunityTrack) -> Iterator[CitedText]:
    """Yield the sentences on how the windows were computed, partitioned, coupled and tested."""
    settings = track.settings
    if settings.get("notch"):
        yield CitedText(f"Line noise at {settings['notch']:g} Hz and its harmonics were removed.")
    if settings.get("reference"):
        yield CitedText(f"The signals were re-referenced ({settings['reference']}).")
    yield CitedText(_describe_windows(track))
    yield _describe_partitioning(settings)
    if settings["coupling"]:
        yield CitedText(
            "The search maximized the multilayer modularity of Mucha et al. (2010), with a "
            f"coupling of {settings['coupling']:.3g} between successive windows, in units of the "
            "weights.",
            ("mucha2010",),
        )
    if settings["separation"]:
        yield CitedText(
            f"To keep uncorrelated communities apart, {settings['separation']:.3g} was subtracted "
            "from the modularity matrix until a last pass over single channels."
        )
    if not all(result.coupling for result in track.methods.values()):
        yield CitedText(
            "Partitions of single windows were numbered to agree most with recent ones."
        )
    held_out_rule = "that shares no samples with it"
    if track.gap:
        held_out_rule = (
            f"that ends at least {track.gap * track.step:.3g} s before it, as chance correlations "
            "persisted for that long"
        )
    yield CitedText(
        "Flexibility, after Bassett et al. (2011), is the share of steps at which a channel "
        "changes community; it is descriptive. "
        "To tell structure from noise, each window was scored with the uncoupled partition of the "
        f"nearest earlier window {held_out_rule}. The scores were segmented by "
        "penalized least squares. The recording, or a segment, counted as structure if its mean "
        "score exceeded that of shuffled channels in a two-sided t test at 0.05, allowing for the "
        f"overlap of the windows, and by one standard error plus {get_min_excess(track.gap)}.",
        ("bassett2011",),
    )


def _describe_windows(track: CommunityTrack) -> str:
    opening = (
        f"{_describe_connectivity(track)} between {len(track.node_labels)} channels "
        f"were taken in {len(track.times):,} windows"
    )
    if track.settings["window"]:
        return f"{opening} of {track.window:.3g} s, every {track.step:.3g} s."
    return (
        f"{opening}. A window was estimated to span {track.overlap:g} steps, and windows "
        "twice as far apart were taken to share no samples."
    )


def _describe_connectivity(track: CommunityTrack) -> str:
    measure = track.settings.get("measure")
    band = track.settings.get("band")
    frequencies = "" if band is None else f"{band[0]:g} to {band[1]:g} Hz"
    if measure == "coherence":
        return f"Magnitude-squared coherences from {frequencies}"
    if measure != "correlation":
        return "The given weights"
    if band is None:
        return "Pearson correlations"
    return f"Pearson correlations of the band from {frequencies}"
