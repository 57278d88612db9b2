"""Build a graph from a table of edges, and choose the attribute that holds the weights."""

import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from heatwire._utils.arrays import factorize_labels
from heatwire._utils.formatting import format_count, format_list
from heatwire._utils.memory import check_node_count
from heatwire._utils.missing import is_missing
from heatwire._utils.notes import Note, NoteKind
from heatwire._utils.types import FloatArray, IntArray
from heatwire.errors import InputError
from heatwire.graph._builder import EdgeList, GraphBuilder
from heatwire.graph._labels import (
    SUBJECT_ALIASES,
    Labels,
    format_label,
    normalize_name,
    parse_integer_labels,
)

# The values of each edge attribute, by name. In a list, None marks an edge without the attribute.
EdgeAttributes = Mapping[str, Collection[object]]

WEIGHT_NAMES = ("weight", "weights", "connectivity")
# The headings of columns that number the rows, and so are never weights.
ROW_INDEX_NAMES = ("", "id", "unnamed: 0")
# Spellings of a missing value that are also names of nodes: NA is the nucleus accumbens.
VALID_NODE_NAMES = ("na",)

# The words for the source and the target of an edge. If a header also has the third word, the
# columns are a series, such as roi1, roi2, roi3, and not endpoints.
ENDPOINT_WORDS = (
    ("source", "target", None),
    ("from", "to", None),
    ("pre", "post", None),
    ("src", "dst", None),
    ("seed", "target", None),
    ("row", "col", None),
    ("row", "column", None),
    ("i", "j", "k"),
    ("u", "v", "t"),
)
# These name endpoints only when they are joined to a word for a node, as in node1, node2.
ENDPOINT_ORDINALS = (("a", "b", "c"), ("0", "1", "2"), ("1", "2", "3"))
NODE_WORDS = (
    *("node", "roi", "region", "parcel", "area", "vertex", "channel", "neuron"),
    *("id", "index", "label", "name", "n", "v"),
    *("bodyid", "rootid"),  # neuPrint and FlyWire
    *("level", "var"),  # pandas' stack and R's melt
)
# Headings as short as i, v1 or pre have other uses, so they must be the first two columns.
MAX_AMBIGUOUS_HEADING_LENGTH = 3
UNAMBIGUOUS_SHORT_HEADINGS = ("src", "row")

# Larger ids may have been rounded as floats, or have more digits than an integer label.
MAX_FLOAT_ID = 2**53
MAX_INTEGER_ID = 10**18
# Up to this ratio of the largest id to the number of endpoints, counting is faster than sorting.
COUNTING_MAX_ID_RATIO = 4


def _list_endpoint_headings() -> list[tuple[str, str, str | None]]:
    """List the normalized headings of source, target and series columns, in order of priority."""
    headings: list[tuple[str, str, str | None]] = []
    for words in (*ENDPOINT_WORDS, *ENDPOINT_ORDINALS):
        source, target, third = words
        if words in ENDPOINT_WORDS:
            headings.append(words)
        for node in NODE_WORDS:
            headings.append((node + source, node + target, third and node + third))
            headings.append((source + node, target + node, third and third + node))
    return headings


ENDPOINT_HEADINGS = _list_endpoint_headings()


def find_endpoint_columns(header: Sequence[str]) -> tuple[int, int] | None:
    """Return the indices of the source and target columns, or None if `header` names none."""
    column_by_heading = {normalize_name(name): index for index, name in enumerate(header) if name}
    first_headings = list(column_by_heading)[:2]
    for source, target, third in ENDPOINT_HEADINGS:
        if source not in column_by_heading or target not in column_by_heading:
            continue
        if third in column_by_heading:
            continue
        is_ambiguous = (
            len(source) <= MAX_AMBIGUOUS_HEADING_LENGTH and source not in UNAMBIGUOUS_SHORT_HEADINGS
        )
        if not is_ambiguous or first_headings == [source, target]:
            return column_by_heading[source], column_by_heading[target]
    return None


def build_from_edge_list(
    ends: np.ndarray,
    attributes: EdgeAttributes,
    weight: str | None,
    line_numbers: Sequence[int] | None = None,
) -> GraphBuilder:
    """Build a graph on the nodes that occur in `ends`, an (m, 2) array of ids or names.

    `line_numbers` locates each edge in its file, for error messages.
    """
    values, weight_note = extract_edge_weights(attributes, weight, len(ends))
    if ends.dtype.kind in "iuf":
        return _build_from_ids(ends, values, weight_note)

    # Each distinct value is formatted once, since there are far more edges than nodes.
    distinct_ends, codes = factorize_labels(ends.ravel().tolist())
    names = [format_label(end) for end in distinct_ends]
    ids = parse_integer_labels(names)
    if ids is not None:
        id_pairs = np.array(ids, dtype=np.int64)[codes].reshape(-1, 2)
        return _build_from_ids(id_pairs, values, weight_note)
    for code, name in enumerate(names):
        if is_missing(name, valid_names=VALID_NODE_NAMES):
            row = int(np.argmax(codes == code)) // 2
            location = f"in row {row}" if line_numbers is None else f"on line {line_numbers[row]}"
            raise InputError(
                f"The edge {location} has no node at one end: {name!r} is a missing value. "
                "If it is a node, give it another name. Otherwise delete the row."
            )
    labels, node_indices = factorize_labels(names)
    check_node_count(len(labels))
    _check_consistent_spelling(labels)
    edges = EdgeList(len(labels), node_indices[codes].reshape(-1, 2), values)
    notes = [Note("edge list", NoteKind.DETAIL), weight_note]
    return GraphBuilder(edges, labels, identity="edge name", notes=notes)


def _build_from_ids(ends: np.ndarray, values: FloatArray, weight_note: Note) -> GraphBuilder:
    """Build a graph whose nodes are the distinct ids in `ends`, in increasing order."""
    if not ends.size or not are_ids(ends):
        raise InputError("An edge list needs a name or a whole number from 0 at each edge's ends.")
    ids, node_indices = _factorize_ids(ends.astype(np.int64))
    check_node_count(len(ids))
    layout_note = Note(f"edge list with ids {ids[0]} to {ids[-1]}", NoteKind.DETAIL, topic="ids")
    builder = GraphBuilder(
        EdgeList(len(ids), node_indices, values),
        labels=tuple(map(str, ids.tolist())),
        identity="edge id",
        notes=[layout_note, weight_note],
    )
    unused_count = ids[-1] - ids[0] + 1 - len(ids)
    if unused_count:
        verb = "occurs" if unused_count == 1 else "occur"
        unused_ids = format_count(unused_count, "id")
        builder.add_note(f"{unused_ids} in between never {verb}", topic="unused ids")
    return builder


def _factorize_ids(ends: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct ids, and the index among them of each entry of `ends`."""
    if ends.max() >= COUNTING_MAX_ID_RATIO * ends.size:
        return np.unique(ends, return_inverse=True)
    is_used = np.bincount(ends.ravel(order="K")) > 0
    index_by_id = np.cumsum(is_used) - 1
    return np.flatnonzero(is_used), index_by_id[ends]


def mark_group_column(
    builder: GraphBuilder, read_columns: Callable[[], Mapping[str, Collection[object]]]
) -> None:
    """Record the column, if any, that tells the repeated edges of a long table apart.

    `read_columns` returns the columns besides the endpoints. It is called only if edges repeat.
    """
    edges = builder.weights
    if not isinstance(edges, EdgeList):
        return
    edge_keys = edges.ends[:, 0] * edges.node_count + edges.ends[:, 1]
    distinct_edge_count = len(np.unique(edge_keys))
    if distinct_edge_count == len(edge_keys):
        return
    ranked_names = []
    for name, cells in read_columns().items():
        groups, codes = factorize_labels(list(map(str, cells)))
        distinct_row_count = len(np.unique(edge_keys * len(groups) + codes))
        is_subject = normalize_name(name) in SUBJECT_ALIASES
        # A graph has several edges, whereas a measurement has a value of its own in most rows.
        is_grouping = 2 * len(groups) <= len(codes) and distinct_row_count == len(codes)
        if distinct_row_count > distinct_edge_count and (is_subject or is_grouping):
            ranked_names.append((not is_subject, len(groups), name))
    if ranked_names:
        builder.weights = replace(edges, group_column=min(ranked_names)[-1])


def are_ids(values: np.ndarray) -> bool:
    """Return whether every value is a nonnegative integer that its type holds exactly."""
    limit = MAX_FLOAT_ID if values.dtype.kind == "f" else MAX_INTEGER_ID
    return bool(((values >= 0) & (values < limit) & (values == np.floor(values))).all())


def _check_consistent_spelling(labels: Labels) -> None:
    """Reject labels that differ only in case, Unicode form or a final period.

    In an edge list, such a typing error would split one node in two.
    """
    label_by_key: dict[str, str] = {}
    for label in labels:
        normalized = unicodedata.normalize("NFKC", label).rstrip(".")
        # Single letters, such as a and A, are commonly different nodes.
        key = normalized.casefold() if len(normalized) > 1 else label
        first_label = label_by_key.setdefault(key, label)
        if first_label != label:
            raise InputError(
                f"The nodes {first_label!r} and {label!r} look like one node spelt two ways. "
                "Use one spelling, or clearly different names."
            )


def choose_weight(names: Collection[str], weight: str | None, kind: str) -> str:
    """Choose which of `names` holds the weights. `kind`, such as "matrix", describes them.

    The choice is `weight` if that is given, and otherwise a conventional name or the only name.
    Letter case and the prefix of a struct (``sc.`` in ``sc.weights``) may be omitted.
    """
    if weight in names:
        return str(weight)
    aliases = WEIGHT_NAMES if weight is None else (str(weight).lower(),)
    matches = [
        name
        for name in names
        if name.lower() in aliases or name.rpartition(".")[2].lower() in aliases
    ]
    if len(matches) == 1:
        return matches[0]
    if weight is None and len(names) == 1:
        return next(iter(names))
    if weight:
        problem = f"{weight!r} is not a {kind} here"
    else:
        problem = f"It is not clear which {kind} holds the weights"
    choices = format_list(map(repr, names), 60) or "(there are none)"
    raise InputError(f"{problem}. Pick one with `weight=` from: {choices}.")


def extract_edge_weights(
    attributes: EdgeAttributes, weight: str | None, edge_count: int
) -> tuple[FloatArray, Note]:
    """Return the weight of each edge, and a note that names the attribute that was used."""
    if not edge_count or (not attributes and weight is None):
        return np.ones(edge_count), Note("no edge attribute, so every edge has weight 1")
    candidates = [name for name, column in attributes.items() if _can_hold_weights(name, column)]
    name = choose_weight(candidates or attributes, weight, "edge attribute")
    column = attributes[name]
    absent_count = column.count(None) if isinstance(column, list) else 0
    if absent_count:
        raise InputError(
            f"The attribute {name!r} is absent from {format_count(absent_count, 'edge')} of "
            f"{edge_count:,}. Give each edge a weight, or pick another attribute with `weight=`."
        )
    try:
        values = np.asarray(column, dtype=np.float64).reshape(edge_count)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The edge attribute {name!r} is not one number per edge ({error}). "
            "Correct it, or pick another with `weight=`."
        ) from error
    return values, make_choice_note(f"weights from the edge attribute {name!r}", len(candidates))


def make_choice_note(text: str, candidate_count: int) -> Note:
    """Return the note on where the weights come from, which is a detail if there was no choice."""
    if candidate_count > 1:
        return Note(text, topic="chosen weights")
    return Note(text, NoteKind.DETAIL, topic="only weights")


def _can_hold_weights(name: str, column: Collection[object]) -> bool:
    """Return whether a column starts with a number and is no row index, or is named as weights."""
    first_value = next((value for value in column if value is not None), None)
    try:
        float(first_value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return name.lower() in WEIGHT_NAMES
    return name.lower() not in ROW_INDEX_NAMES
