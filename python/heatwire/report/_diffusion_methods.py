"""The methods paragraphs of the reports on edges, on lesions and on the distance of two graphs."""

from collections.abc import Sequence

from heatwire import __version__
from heatwire._utils.formatting import format_count
from heatwire._utils.notes import NoteKind
from heatwire.diffusion import EdgeRanking, LesionRanking
from heatwire.diffusion._arguments import Laplacian, Time
from heatwire.diffusion._cut_off import get_minor_cut_limit
from heatwire.diffusion._ranking_base import Ranking
from heatwire.graph import Graph

BOTTLENECK_METHODS = (
    "The bottleneck score is the same distance for the normalized Laplacian (Chung, 1997), with "
    "the node strengths of the intact graph, at the reciprocal of that graph's smallest non-zero "
    "eigenvalue."
)


def write_edge_methods(ranking: EdgeRanking, *, has_adjusted: bool) -> str:
    """Write the methods of a ranking of edges."""
    sentences = [
        "Each edge was deleted in turn, and the intact and the changed graph were compared by "
        f"{describe_distance(ranking.laplacian, ranking.time)}.",
        "The edge deletion perturbation (EDP) is that distance divided by the edge's weight.",
    ]
    extensions = []
    if has_adjusted:
        sentences.append(
            "Adjusted EDP is EDP divided by the value that the strengths of the edge's nodes "
            "predict."
        )
        extensions.append("adjusted EDP")
    if "bottleneck" in ranking.scores:
        sentences.append(BOTTLENECK_METHODS)
        extensions.append("the bottleneck score")
    sentences += _describe_ranking(ranking, presence_condition="had the edge")
    return _join_methods(ranking.graphs, sentences, extensions, ranking.laplacian, ranking.time)


def write_lesion_methods(ranking: LesionRanking) -> str:
    """Write the methods of a ranking of lesions."""
    distance = describe_distance(ranking.laplacian, ranking.time)
    if ranking.are_tracts:
        sentences = [
            "For each lesion, the weight of every edge was reduced by the fraction that the lesion "
            f"removed. The intact and the damaged graph were compared by {distance}."
        ]
    else:
        sentences = [
            "For each lesion, two graphs were formed on the surviving nodes: the Kron reduction "
            "(Dörfler and Bullo, 2013), which keeps the paths through the removed nodes, and the "
            f"subgraph, which loses them. They were compared by {distance}."
        ]
    if ranking.per_subject:
        sentences.insert(0, "Each subject's own lesion was applied to that subject's graph.")
    sentences.append(BOTTLENECK_METHODS)
    extensions = ["the application of the distance to lesions", "the bottleneck score"]
    if ranking.n_null:
        sentences += _describe_null_model(ranking)
        extensions.append("the null model")
    sentences += _describe_ranking(ranking, presence_condition="lost an edge to the lesion")
    return _join_methods(ranking.graphs, sentences, extensions, ranking.laplacian, ranking.time)


def write_pair_methods(graphs: Sequence[Graph], laplacian: Laplacian, time: Time) -> str:
    """Write the methods of the comparison of two graphs."""
    sentences = [
        f"The graphs were compared by {describe_distance(laplacian, time)}.",
        "The edge difference distance is the Frobenius norm of the difference between their "
        "weight matrices.",
    ]
    return _join_methods(graphs, sentences, [], laplacian, time)


def describe_distance(laplacian: Laplacian, time: Time) -> str:
    """Describe the distance for the methods. Any setting but the published ones is a variant."""
    operators = "normalized Laplacians (Chung, 1997)" if laplacian == "normalized" else "Laplacians"
    if time is None:
        time_clause = "at the time when it is largest"
    elif time == "slow":
        time_clause = "at the reciprocal of the intact graph's smallest non-zero eigenvalue"
    else:
        time_clause = f"at time {time}"
    is_published = laplacian == "combinatorial" and time is None
    prefix = "" if is_published else "a variant of "
    return (
        f"{prefix}the graph diffusion distance (Hammond et al., 2013): the Frobenius norm of the "
        f"difference between the heat kernels of their {operators}, {time_clause}"
    )


def get_distance_citations(laplacian: Laplacian) -> list[str]:
    """Return the keys of the works that `describe_distance` cites."""
    return ["hammond2013", "chung1997"] if laplacian == "normalized" else ["hammond2013"]


def _describe_null_model(ranking: LesionRanking) -> list[str]:
    """Return the sentences on the random lesions and the statistics that they give."""
    if ranking.are_tracts:
        shape = "the same fractions on a similarly compact set of edges"
    else:
        shape = "the same number of similarly connected nodes"
    sentences = []
    has_single_nodes = not ranking.are_tracts and (ranking.scores["size"] == 1).any()
    if ranking.are_tracts or (ranking.scores["size"] > 1).any():
        sentences += [
            f"Each lesion was compared with {ranking.n_null:,} random lesions (seed "
            f"{ranking.seed}), which had {shape} at a random position in the graph.",
            "This gave a z score, a percentile and a one-sided p-value, which was corrected over "
            "the lesions by Holm's step-down method.",
        ]
    if ranking.are_tracts:
        sentences.append(
            "No p-value was given where too few random lesions were as compact as the real "
            "one, or for a compact lesion at a fixed time, as in the bottleneck score."
        )
    if has_single_nodes:
        sentences.append(
            "A lesion of one node was described by its z score and percentile among single "
            "nodes, and was not tested."
        )
    return sentences


def _describe_ranking(ranking: Ranking, *, presence_condition: str) -> list[str]:
    """Return the sentences on the consensus, the rows listed apart and the error floor.

    `presence_condition` completes "the graphs that ...", for those that count in the consensus.
    """
    sentences = []
    if ranking.is_cohort:
        sentences.append(
            f"Each graph was scored separately. The consensus is the median over the graphs that "
            f"{presence_condition}, where at least {ranking.min_present:.0%} of them did."
        )
    if ranking.is_minor_cut.any():
        limit = format_count(get_minor_cut_limit(len(ranking.graph.weights)), "node")
        sentences.append(
            f"{ranking.row_type.capitalize()}s that disconnected at most {limit} were excluded "
            "from the ranking and reported separately."
        )
    if ranking.time is not None:
        sentences.append("Distances below the numerical error floor were set to 0 and not ranked.")
    return sentences


def _join_methods(
    graphs: Sequence[Graph],
    sentences: list[str],
    extensions: list[str],
    laplacian: Laplacian,
    time: Time,
) -> str:
    """Put the data before `sentences`, and the methods that are heatwire's own after them."""
    nodes = format_count(len(graphs[0].weights), "node")
    opening = [
        f"We analyzed {format_count(len(graphs), 'undirected graph')} of {nodes} with heatwire "
        f"{__version__}."
    ]
    steps = [
        note
        for note in graphs[0].notes
        if note.kind is not NoteKind.EXCLUSION and all(note in graph.notes for graph in graphs)
    ]
    if steps:
        opening.append(f"The input was prepared as follows: {'; '.join(steps)}.")

    if laplacian != "combinatorial" or time is not None:
        extensions = ["this variant of the distance", *extensions]
    if not extensions:
        return " ".join([*opening, *sentences])
    *others, last = extensions
    subject = f"{', '.join(others)} and {last} are" if others else f"{last} is"
    closing = f"Of these methods, {subject} heatwire's own and not peer-reviewed."
    return " ".join([*opening, *sentences, closing])
