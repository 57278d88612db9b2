"""The input rules: from raw weights to a finite, symmetric matrix with a zero diagonal."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

import numpy as np

from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.memory import check_memory
from heatwire._utils.notes import NoteKind, make_exclusion_note
from heatwire._utils.types import BoolArray, FloatArray
from heatwire._utils.validation import check_choice
from heatwire.errors import InputError
from heatwire.graph._builder import EdgeList, GraphBuilder, Normalize
from heatwire.graph._labels import DUPLICATE_SUFFIX, SUBJECT_ALIASES, Labels, normalize_name
from heatwire.graph._symmetry import Symmetrize, mirror_triangle, symmetrize_weights

Repeated = Literal["sum"]
Missing = Literal["drop", "zero"]
Negative = Literal["zero", "abs"]
Transform = Literal["log", "binary"]

CLEANING_CHOICES: dict[str, tuple[str, ...]] = {
    "repeated": get_args(Repeated),
    "missing": get_args(Missing),
    "symmetrize": get_args(Symmetrize),
    "negative": get_args(Negative),
    "transform": get_args(Transform),
    "normalize": get_args(Normalize),
}
# Symmetrizing holds the transpose, the differences and the magnitudes at the same time.
SYMMETRIZE_MATRIX_COPIES = 3
# Ties may add this fraction to the edges that `density` asks for. Streamline counts tie by less;
# with more, graphs that are meant to have one density are not comparable.
MAX_TIE_SURPLUS = 0.25


@dataclass(frozen=True, kw_only=True)
class CleaningOptions:
    """The validated options of `as_graph` that change weights, in the order in which they act."""

    repeated: Repeated | None = None
    missing: Missing | None = None
    symmetrize: Symmetrize | None = None
    negative: Negative | None = None
    density: float | None = None
    transform: Transform | None = None
    normalize: Normalize | None = None

    def __post_init__(self) -> None:
        for name, choices in CLEANING_CHOICES.items():
            value = getattr(self, name)
            if value is not None:
                check_choice(name, value, choices)
        if self.density is None:
            return
        if not isinstance(self.density, int | float | np.number) or not 0 < self.density <= 1:
            raise InputError(
                "`density=` takes a fraction above 0 and up to 1, such as 0.1, "
                f"not {self.density!r}."
            )

    @classmethod
    def from_flags(cls, flags: Mapping[str, Any]) -> "CleaningOptions":
        """Select the cleaning options from the flags of a command, which include others."""
        return cls(**{field.name: flags.get(field.name) for field in fields(cls)})


DEFAULT_CLEANING = CleaningOptions()


def clean_weights(
    builder: GraphBuilder, options: CleaningOptions, *, can_drop_nodes: bool = True
) -> None:
    """Make the weights finite and undirected. An edge list that already is stays a list.

    Without `can_drop_nodes`, the NaN of a missing node are treated like any others.
    """
    # The substring test is much faster than the regular expression.
    repeated_labels = [
        label for label in builder.labels or () if "#" in label and DUPLICATE_SUFFIX.search(label)
    ]
    if repeated_labels:
        examples = format_list(repeated_labels, 3)
        builder.add_note(f"repeated labels numbered: {examples}", topic="repeated labels")
    if isinstance(builder.weights, EdgeList):
        edges = _remove_self_loops(builder, builder.weights)
        edges = _deduplicate_edges(builder, edges, options.repeated)
        builder.weights = edges
        if not edges.directed and np.isfinite(edges.values).all():
            return

    weights = builder.densify_weights()
    if np.count_nonzero(weights.diagonal()):
        np.fill_diagonal(weights, 0)
        builder.add_note("diagonal ignored", NoteKind.DETAIL)
    if _is_finite_and_symmetric(weights):
        return
    check_memory(SYMMETRIZE_MATRIX_COPIES * weights.nbytes, "Making this matrix symmetric")
    mirror_note = mirror_triangle(weights)
    if mirror_note is not None:
        builder.notes.append(mirror_note)
    if not np.isfinite(weights).all():
        _resolve_missing_weights(builder, options.missing, can_drop_nodes=can_drop_nodes)
        weights = builder.densify_weights()  # a new matrix, if nodes were dropped
    if not _is_finite_and_symmetric(weights):
        builder.notes.append(symmetrize_weights(weights, builder.node_labels, options.symmetrize))


def _is_finite_and_symmetric(weights: FloatArray) -> bool:
    if weights[0, -1] != weights[-1, 0]:  # often saves a pass over the matrix
        return False
    return bool(np.array_equal(weights, weights.T) and np.isfinite(weights).all())


def _remove_self_loops(builder: GraphBuilder, edges: EdgeList) -> EdgeList:
    is_loop = edges.ends[:, 0] == edges.ends[:, 1]
    if not is_loop.any():
        return edges
    if edges.values[is_loop].any():
        builder.add_note("diagonal ignored", NoteKind.DETAIL)
    return edges.select_edges(~is_loop)


def _deduplicate_edges(
    builder: GraphBuilder, edges: EdgeList, repeated: Repeated | None
) -> EdgeList:
    """Return one entry per edge, as an undirected list if both directions have equal weights.

    An entry is identified by its key, which is its index in the flattened matrix.
    """
    node_count = edges.node_count
    sources, targets = edges.ends.T
    is_directed = np.full(len(sources), edges.directed, dtype=bool)
    if not is_directed.any():  # the common case: undirected edges, each listed once
        pair_keys = np.minimum(sources, targets) * node_count + np.maximum(sources, targets)
        if np.diff(np.sort(pair_keys)).all():
            return replace(edges, directed=False)

    forward_keys = sources * node_count + targets
    reverse_keys = targets * node_count + sources
    has_reverse = np.isin(reverse_keys, forward_keys)
    if edges.directed is None:
        lists_each_direction = bool(has_reverse.any())
    else:
        # Some programs write every undirected edge in both directions. Those are not repeats.
        lists_each_direction = bool(has_reverse.all()) and not repeated
    if lists_each_direction:
        is_directed[:] = True

    # An undirected edge contributes an entry in each direction.
    entry_keys = np.concatenate([forward_keys, reverse_keys[~is_directed]])
    entry_values = np.concatenate([edges.values, edges.values[~is_directed]])
    keys, key_indices = np.unique(entry_keys, return_inverse=True)
    if len(keys) < len(entry_keys):
        if not repeated:
            source, target = divmod(keys[np.bincount(key_indices).argmax()], node_count)
            labels = builder.node_labels
            raise _make_repeated_edge_error(labels[source], labels[target], edges.group_column)
        scope = f" over the column {edges.group_column!r}" if edges.group_column else ""
        builder.add_note(f"repeated edges summed{scope}")
    values = np.asarray(np.bincount(key_indices, entry_values), dtype=np.float64)

    sources, targets = np.divmod(keys, node_count)
    transposed_keys = targets * node_count + sources
    order = np.argsort(transposed_keys)
    has_symmetric_keys = np.array_equal(transposed_keys[order], keys)
    is_symmetric = has_symmetric_keys and np.array_equal(values[order], values)
    ends = np.column_stack([sources, targets])
    edges = replace(edges, ends=ends, values=values, directed=not is_symmetric)
    return edges.select_edges(sources < targets) if is_symmetric else edges


def _make_repeated_edge_error(source: str, target: str, group_column: str | None) -> InputError:
    problem = f"The edge from {source} to {target} is listed more than once"
    sum_remedy = 'add them up with `repeated="sum"`'
    if group_column is None:
        return InputError(f"{problem}. Keep one entry per edge, or {sum_remedy}.")
    message = (
        f"{problem}, with different values in the column {group_column!r}, so the table holds "
        f"several graphs. Save the rows of each value of {group_column!r} as a separate file."
    )
    if normalize_name(group_column) not in SUBJECT_ALIASES:
        message += f" If they are parts of one graph, {sum_remedy}."
    return InputError(message)


def _resolve_missing_weights(
    builder: GraphBuilder, missing: Missing | None, *, can_drop_nodes: bool
) -> None:
    """Apply `missing`. A node is missing if its row or column is NaN apart from the diagonal."""
    weights = builder.densify_weights()
    is_nan = np.isnan(weights)
    neighbor_count = len(weights) - 1
    has_nan_column = is_nan.sum(axis=0) == neighbor_count
    has_nan_row = is_nan.sum(axis=1) == neighbor_count
    is_missing_node = has_nan_column | has_nan_row
    if is_missing_node.all():
        raise InputError("Every weight is missing (NaN). Check the step that made this matrix.")
    if missing == "zero" or not can_drop_nodes:
        is_missing_node[:] = False
    if missing == "zero" and is_nan.any():
        weights[is_nan] = 0
        missing_values = format_count(int(is_nan.sum()), "missing value")
        builder.add_note(f"{missing_values} read as no edge", topic="missing values")
    _check_finite_weights(weights, is_missing_node, builder.node_labels)
    if is_missing_node.any():
        _drop_missing_nodes(builder, is_missing_node, missing)


def _check_finite_weights(weights: FloatArray, is_missing_node: BoolArray, labels: Labels) -> None:
    """Raise `InputError` if a weight between two nodes that are not missing is not finite."""
    is_invalid = ~np.isfinite(weights)
    is_invalid[is_missing_node] = False
    is_invalid[:, is_missing_node] = False
    if not is_invalid.any():
        return
    row, column = divmod(int(is_invalid.argmax()), len(weights))
    value = weights[row, column]
    nodes = format_list(labels[node] for node in np.flatnonzero(is_invalid.any(axis=1)))
    alternative = ', or use `missing="zero"` if NaN means no edge' if np.isnan(value) else ""
    raise InputError(
        f"The matrix has {format_count(int(is_invalid.sum()), 'weight')} that cannot be used "
        f"(blank, NaN or infinite), at nodes {nodes}. The first, from {labels[row]} to "
        f"{labels[column]}, is {value}. Put a number in each{alternative}."
    )


def _drop_missing_nodes(
    builder: GraphBuilder, is_missing_node: BoolArray, missing: Missing | None
) -> None:
    """Remove the missing nodes, or raise `InputError` if `missing` does not allow it."""
    labels = builder.node_labels
    dropped = tuple((node, labels[node]) for node in np.flatnonzero(is_missing_node).tolist())
    names = [label for _, label in dropped]
    if missing is None:
        raise InputError(
            f"All weights are missing (NaN or n/a) for {format_count(len(names), 'node')} "
            f'({format_list(names, 20)}). Use `missing="drop"` to drop such nodes from every graph '
            'compared, or `missing="zero"` if they have no edges.'
        )
    kept_nodes = np.flatnonzero(~is_missing_node).tolist()
    builder.reindex_nodes(kept_nodes, [labels[node] for node in kept_nodes])
    builder.dropped = dropped
    description = f"{format_count(len(names), 'missing node')} ({', '.join(names)})"
    builder.notes.append(make_exclusion_note(description, topic="missing nodes"))


def apply_weight_options(builder: GraphBuilder, options: CleaningOptions) -> None:
    """Apply `negative`, `density`, `transform` and `normalize`. A cohort is aligned first."""
    if not (options.negative or options.density or options.transform or options.normalize):
        return
    # This copies only read-only weights, which are shared with a `Graph`.
    builder.weights = np.require(builder.densify_weights(), requirements="W")
    if options.negative:
        _replace_negative_weights(builder, options.negative)
    if options.density and len(builder.weights) > 1:
        _threshold_weights(builder, options.density)
    if options.transform:
        _transform_weights(builder, options.transform)
    if options.normalize:
        _normalize_weights(builder, options.normalize)


def _replace_negative_weights(builder: GraphBuilder, negative: Negative) -> None:
    weights = builder.densify_weights()
    negative_count = int(np.count_nonzero(weights < 0)) // 2
    if not negative_count:
        return
    if negative == "zero":
        np.maximum(weights, 0, out=weights)
        action = "set to zero"
    else:
        np.abs(weights, out=weights)
        action = "made positive"
    negative_weights = format_count(negative_count, "negative weight")
    builder.add_note(f"{negative_weights} {action}", topic="negative weights")


def _threshold_weights(builder: GraphBuilder, density: float) -> None:
    """Keep the edges of largest magnitude in a fraction `density` of node pairs, and any ties."""
    weights = builder.densify_weights()
    magnitudes = np.abs(weights[np.tri(len(weights), k=-1, dtype=bool)])
    target_count = max(int(density * len(magnitudes) + 0.5), 1)
    threshold = np.partition(magnitudes, -target_count)[-target_count]
    edge_count = int(np.count_nonzero(magnitudes[magnitudes >= threshold]))
    # One surplus edge is allowed in any case, for graphs of a few nodes.
    if edge_count - target_count > max(MAX_TIE_SURPLUS * target_count, 1):
        raise _make_tie_error(builder.name, density, magnitudes, threshold)
    weights[np.abs(weights) < threshold] = 0

    note = f"thresholded to a density of {density:g}"
    if edge_count != target_count:
        has_ties = edge_count > target_count
        reason = "edges of equal weight stay together" if has_ties else "there are no more"
        actual_density = edge_count / len(magnitudes)
        note += f" ({format_count(edge_count, 'edge')}, or {actual_density:.3g}, as {reason})"
    builder.add_note(note, topic="density")


def _make_tie_error(
    name: str, density: float, magnitudes: FloatArray, threshold: float
) -> InputError:
    """Return the error for ties at `threshold`, with the nearest densities that split no tie."""
    pair_count = len(magnitudes)
    kept_count = int(np.count_nonzero(magnitudes >= threshold))
    stronger_count = int(np.count_nonzero(magnitudes > threshold))
    digit_count = len(str(pair_count)) + 1  # enough to give back the number of edges
    choices = [
        f"`density={count / pair_count:.{digit_count}g}`"
        for count in (stronger_count, kept_count)
        if count
    ]
    return InputError(
        f"`density={density:g}` would keep {kept_count / pair_count:.1%} of the node pairs of "
        f"{name or 'this graph'}, because {kept_count - stronger_count:,} edges tie at the weight "
        f"{threshold:g}. Give {' or '.join(choices)}, or omit the option."
    )


def _transform_weights(builder: GraphBuilder, transform: Transform) -> None:
    """Transform the magnitude of each weight, and keep its sign."""
    weights = builder.densify_weights()
    if transform == "log":
        np.copysign(np.log1p(np.abs(weights)), weights, out=weights)
        builder.add_note("weights replaced by log(1 + w)")
    else:
        np.copysign(weights != 0, weights, out=weights)
        builder.add_note("made binary")


def _normalize_weights(builder: GraphBuilder, normalize: Normalize) -> None:
    weights = builder.densify_weights()
    builder.normalization = normalize
    max_magnitude = max(weights.max(), -weights.min())
    if not max_magnitude:
        return
    weights /= max_magnitude  # first, so that the sum cannot overflow
    if normalize == "sum":
        # This is the sum of the magnitudes, without a temporary float matrix.
        weights /= weights.sum() - 2 * weights.sum(where=weights < 0)
    builder.add_note(f"divided by the {normalize} of the weights")
