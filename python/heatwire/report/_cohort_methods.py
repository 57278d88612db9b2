"""The methods paragraph of a cohort study, a multiscale test or deviations."""

from collections.abc import Iterator, Mapping

from heatwire import __version__
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.types import FloatArray
from heatwire.cohort import CohortStudy, Deviations, MultiscaleTest
from heatwire.cohort._design import Design
from heatwire.graph import Graph
from heatwire.report._diffusion_methods import describe_distance
from heatwire.report._references import CitedText, join_cited_texts

# What each option did to the weights, in the order in which they act. {} stands for its value.
CLEANING_STEPS = {
    "repeated": "repeated edges were summed",
    "missing": "missing weights were handled by the rule '{}'",
    "symmetrize": "the two directions of each edge were combined by their {}",
    "negative": "negative weights were replaced by {}",
    "density": "the strongest edges were kept up to a density of {}",
    "transform": "each weight w was replaced by {}",
    "normalize": "each graph was divided by the {} of its weights",
}
VALUE_PHRASES = {"abs": "their magnitude", "log": "log(1 + w)", "binary": "1", "max": "maximum"}
MAX_LISTED_GROUPS = 20


def describe_methods(
    result: CohortStudy | MultiscaleTest | Deviations, cleaning: Mapping[str, object]
) -> CitedText:
    """Return the methods paragraph of `result`, for graphs that were read with `cleaning`."""
    parts = [CitedText(f"The analysis used heatwire {__version__}.")]
    if isinstance(result, CohortStudy):
        parts += _describe_study(result, cleaning)
    elif isinstance(result, MultiscaleTest):
        graph_count = len(result.names)
        parts.append(_describe_sample(graph_count, result.cluster_count, result.group_sizes))
        parts += _describe_cleaning(cleaning)
        parts.append(CitedText(f"The tested term was {result.term}."))
        parts.append(_describe_bootstrap(result.permutations))
        parts += _describe_multiscale_test(result)
    else:
        parts += _describe_cleaning(cleaning)
        parts.append(_describe_scales(result.times, result.template))
        parts.append(_describe_deviations(result))
    return join_cited_texts(parts)


def _describe_study(study: CohortStudy, cleaning: Mapping[str, object]) -> Iterator[CitedText]:
    group_sizes = study.design.group_sizes if study.design else {}
    yield _describe_sample(len(study.names), len(set(study.subjects)), group_sizes)
    if study.exclusions:
        counts = [f"{reason} (n = {count:,})" for reason, count in study.exclusions.items()]
        yield CitedText(f"We excluded {_join_phrases(counts)}.")
    yield from _describe_cleaning(cleaning)
    if study.design:
        yield from _describe_model(study.design)
        test = study.multiscale or study.group_test or study.design
        yield _describe_bootstrap(test.permutations, study.design.seed)
    if study.multiscale:
        yield from _describe_multiscale_test(study.multiscale)
    if study.networks:
        yield CitedText(
            f"Edge effects were averaged within and between {len(study.networks.nodes):,} "
            "networks, without a further test."
        )
    if study.deviations:
        if not study.multiscale:
            yield _describe_scales(study.deviations.times, study.deviations.template)
        yield _describe_deviations(study.deviations)
    if study.distances:
        yield from _describe_distances(study)


def _join_phrases(phrases: list[str]) -> str:
    *first_phrases, last_phrase = phrases
    return f"{', '.join(first_phrases)} and {last_phrase}" if first_phrases else last_phrase


def _describe_sample(
    graph_count: int, subject_count: int, group_sizes: dict[str, int]
) -> CitedText:
    sizes = [f"{group}: n = {size:,}" for group, size in group_sizes.items()]
    size_text = f" ({'; '.join(sizes)})" if 0 < len(sizes) <= MAX_LISTED_GROUPS else ""
    return CitedText(
        f"The sample comprised {format_count(graph_count, 'graph')} of "
        f"{format_count(subject_count, 'subject')}{size_text}."
    )


def _describe_cleaning(cleaning: Mapping[str, object]) -> Iterator[CitedText]:
    steps = [
        template.format(VALUE_PHRASES.get(str(cleaning[option]), cleaning[option]))
        for option, template in CLEANING_STEPS.items()
        if cleaning.get(option) is not None
    ]
    if steps:
        yield CitedText(f"Before the analysis, {_join_phrases(steps)}.")


def _describe_model(design: Design) -> Iterator[CitedText]:
    text = f"We tested the effect of {design.term} in a linear model"
    if design.formula:
        text += f" with the formula {design.formula} (type II)"
    if design.nuisance_terms:
        text += f", adjusting for {_join_phrases(list(design.nuisance_terms))}"
    if design.blocks_name:
        text += f", with a separate mean for each level of {design.blocks_name}"
    yield CitedText(f"{text}.")
    if design.variable_descriptions:
        descriptions = _join_phrases(list(design.variable_descriptions))
        yield CitedText(f"Variables were coded as follows: {descriptions}.")
    if design.cluster_count < len(design.names):
        yield CitedText(
            "All scans were used, and those of one subject formed a cluster with a common "
            "correlation."
        )


def _describe_bootstrap(resample_count: int, seed: int | None = None) -> CitedText:
    seed_text = "" if seed is None else f", seed {seed}"
    return CitedText(
        f"P-values came from a wild cluster bootstrap (Cameron et al., 2008; {resample_count:,} "
        f"resamples{seed_text}) of an F ratio with a bias-reduced cluster-robust variance "
        "(Bell and McCaffrey, 2002), which does not assume equal variances. The extension of this "
        "ratio to many edges at once is heatwire's own.",
        ("cameron2008", "bell2002"),
    )


def _describe_scales(times: FloatArray, template: Graph) -> CitedText:
    weights = "weights as shares of their total" if template.normalization == "sum" else "weights"
    if len(times) == 1:
        return CitedText(f"Each graph was described by its {weights} alone, without diffusion.")
    return CitedText(
        f"Each graph was described at several scales: by its {weights}, and by the heat kernels "
        "of its normalized Laplacian (Chung, 1997) at times "
        f"{_join_phrases([f'{time:g}' for time in times[1:]])}.",
        ("chung1997",),
    )


def _describe_multiscale_test(test: MultiscaleTest) -> Iterator[CitedText]:
    yield _describe_scales(test.times, test.template)
    node_scales = "the weights"
    if len(test.node_times) > 1:
        node_scales += f" and at time {format_list(f'{time:g}' for time in test.node_times[1:])}"
    yield CitedText(
        "In heatwire's own multiscale test, the model was fitted to the total weight, to the whole "
        f"matrix at each scale, and to each node's row on {node_scales}. Each F was converted to "
        "a z score (Wilson and Hilferty, 1931), and the family-wise error rate over these tests "
        "was controlled by the maximum statistic (Nichols and Holmes, 2002).",
        ("wilson1931", "nichols2002"),
    )
    if test.has_edge_p_values:
        yield CitedText(
            "Edges formed a separate family, corrected by the maximum F and, separately, for the "
            "false discovery rate (Benjamini and Hochberg, 1995).",
            ("benjamini1995",),
        )
    if test.pairs:
        yield CitedText("Each pair of groups was then tested alone, with a Bonferroni correction.")


def _describe_deviations(deviations: Deviations) -> CitedText:
    prediction = "the mean"
    if deviations.covariates:
        prediction = f"a regression on {_join_phrases(list(deviations.covariates))}"
    return CitedText(
        f"By a method of heatwire's own, we scored {format_count(len(deviations.names), 'graph')} "
        f"against {len(deviations.control_z):,} controls, one at a time. The distance from "
        f"{prediction}, fitted to the controls "
        "and that graph together, was corrected for leverage. Its inverse was converted "
        "to a z score by the t test of Crawford and Howell (1998), as was each node's strength. "
        "The p-value is the rank of the graph's largest standardized distance over the scales "
        "among those of the controls.",
        ("crawford1998",),
    )


def _describe_distances(study: CohortStudy) -> Iterator[CitedText]:
    if study.metric == "edd":
        metric_text = "their edge difference distance (Hammond et al., 2013)"
    else:
        metric_text = describe_distance(study.laplacian, study.time)
    citations = ["hammond2013"]
    if study.laplacian == "normalized":
        citations.append("chung1997")
    yield CitedText(f"Graphs were compared by {metric_text}.", tuple(citations))
    if study.embedding:
        yield CitedText(
            "The distances were embedded by classical scaling (Gower, 1966).", ("gower1966",)
        )
    if study.group_test:
        yield CitedText(
            "The model was fitted to the distances by PERMANOVA (McArdle and Anderson, 2001), "
            "with the p-value from the bootstrap.",
            ("mcardle2001",),
        )
    if study.identification:
        yield CitedText(
            "A scan counted as matched if its nearest scan was of the same subject, and "
            "discriminability followed Bridgeford et al. (2021).",
            ("bridgeford2021",),
        )
