"""The public functions that read one connectome, a cohort, or values for a graph's edges."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from heatwire._tabular.table import DecimalSeparator
from heatwire._utils.formatting import add_error_context
from heatwire._utils.types import FloatArray, PathLike
from heatwire.errors import InputError
from heatwire.graph._align import align_graphs
from heatwire.graph._builder import EdgeList, GraphBuilder, Normalize
from heatwire.graph._cleaning import (
    CleaningOptions,
    Missing,
    Negative,
    Repeated,
    Transform,
    clean_weights,
)
from heatwire.graph._graph import Graph, finalize_graph, to_builder
from heatwire.graph._matching import match_ids
from heatwire.graph._symmetry import Symmetrize
from heatwire.io._discovery import Paths
from heatwire.io._loading import ReadOptions, load_clean_graphs, load_single_graph
from heatwire.io._text_layout import Layout


def read_graph(
    path: PathLike,
    *,
    weight: str | None = None,
    labels: PathLike | Iterable[object] | None = None,
    label_column: str | int | None = None,
    coordinates: PathLike | ArrayLike | None = None,
    layout: Layout | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    skip: PathLike | None = None,
    repeated: Repeated | None = None,
    missing: Missing | None = None,
    symmetrize: Symmetrize | None = None,
    negative: Negative | None = None,
    density: float | None = None,
    transform: Transform | None = None,
    normalize: Normalize | None = None,
) -> Graph:
    """Read and clean one graph. The file's suffix gives its format.

    The diagonal is ignored, a single triangle is mirrored, and asymmetry at the level of rounding
    is averaged. The options from `repeated` to `normalize` act in the order given here.

    Parameters
    ----------
    path : path
        A text matrix or edge list, or a ``.xlsx``, ``.mat``, ``.npy``, ``.npz``, ``.h5``,
        ``.mtx``, ``.graphml``, ``.pconn.nii``, ``.gii`` or Virtual Brain ``.zip`` file. Text and
        GraphML may also end in ``.gz`` or ``.bz2``.
    weight : str, optional
        The variable, worksheet, column or edge attribute that holds the weights.
    labels : sequence of length n, or path, optional
        The names of the nodes, or a file with a list or lookup table of them.
    label_column : str or int, optional
        The heading, or the number from 1, of the column of `labels` that holds the names.
    coordinates : array of shape (n, 3), or path, optional
        The positions of the nodes, or a file with a table of them.
    layout : {"matrix", "labelled", "edges"}, optional
        The layout of a table, where that is ambiguous.
    decimal : {".", ","}, optional
        The decimal separator, where that is ambiguous.
    encoding : str, optional
        The encoding of every text file, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    skip : path, optional
        A file to ignore when a directory or pattern is searched, such as the participants table.
    repeated : {"sum"}, optional
        Add up the weights of an edge that is listed more than once. By default that is an error.
    missing : {"drop", "zero"}, optional
        Drop nodes whose rows are NaN, from every graph that is compared, or read NaN as no edge.
        By default NaN is an error.
    symmetrize : {"mean", "max", "min"}, optional
        How to combine directions that differ by more than rounding. By default they are an error.
    negative : {"zero", "abs"}, optional
        Set negative weights to zero, or take their absolute value. By default they are kept,
        which the diffusion functions reject.
    density : float, optional
        Keep the edges of largest absolute weight, in this fraction of the node pairs. Edges that
        tie with the last are kept too. It is an error if they add more than a quarter.
    transform : {"log", "binary"}, optional
        Replace the magnitude m of each nonzero weight by log(1 + m), or by 1. Its sign is kept.
    normalize : {"sum", "max"}, optional
        Divide by the sum, or the largest, of the absolute entries of the matrix.

    Returns
    -------
    Graph
        Named after the file. Its ``notes`` say what was done on reading.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous or breaks a rule. The message names the remedy.

    Examples
    --------
    >>> np.savetxt("subject.csv", [[0, 2], [0, 0]], delimiter=",", header="Insula,Pons")
    >>> read_graph("subject.csv").labels
    ('Insula', 'Pons')
    """
    cleaning = CleaningOptions(
        repeated=repeated,
        missing=missing,
        symmetrize=symmetrize,
        negative=negative,
        density=density,
        transform=transform,
        normalize=normalize,
    )
    options = ReadOptions(
        weight=weight,
        labels=labels,
        label_column=label_column,
        coordinates=coordinates,
        layout=layout,
        decimal=decimal,
        encoding=encoding,
        skip=skip,
        cleaning=cleaning,
    )
    builder = load_single_graph(path, options)
    with add_error_context(path):
        clean_weights(builder, cleaning)
        return finalize_graph(builder, cleaning)


def read_cohort(
    paths: Paths,
    *,
    weight: str | None = None,
    labels: PathLike | Iterable[object] | None = None,
    label_column: str | int | None = None,
    coordinates: PathLike | ArrayLike | None = None,
    layout: Layout | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    skip: PathLike | None = None,
    repeated: Repeated | None = None,
    missing: Missing | None = None,
    symmetrize: Symmetrize | None = None,
    negative: Negative | None = None,
    density: float | None = None,
    transform: Transform | None = None,
    normalize: Normalize | None = None,
) -> list[Graph]:
    """Read several graphs and align them by label.

    Every option applies to each file. Those from `negative` to `normalize` act once the graphs
    are on the same nodes.

    Parameters
    ----------
    paths : path, or sequence of paths
        Files, directories, or patterns such as ``"sub-*/connectome.csv"``. A file may hold a
        stack: (subjects, n, n) or (n, n, subjects).
    weight : str, optional
        The variable, worksheet, column or edge attribute that holds the weights.
    labels : sequence of length n, or path, optional
        The names of the nodes, or a file with a list or lookup table of them.
    label_column : str or int, optional
        The heading, or the number from 1, of the column of `labels` that holds the names.
    coordinates : array of shape (n, 3), or path, optional
        The positions of the nodes, or a file with a table of them.
    layout : {"matrix", "labelled", "edges"}, optional
        The layout of a table, where that is ambiguous.
    decimal : {".", ","}, optional
        The decimal separator, where that is ambiguous.
    encoding : str, optional
        The encoding of every text file, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    skip : path, optional
        A file to ignore when a directory or pattern is searched, such as the participants table.
    repeated : {"sum"}, optional
        Add up the weights of an edge that is listed more than once. By default that is an error.
    missing : {"drop", "zero"}, optional
        Drop nodes whose rows are NaN, from every graph that is compared, or read NaN as no edge.
        By default NaN is an error.
    symmetrize : {"mean", "max", "min"}, optional
        How to combine directions that differ by more than rounding. By default they are an error.
    negative : {"zero", "abs"}, optional
        Set negative weights to zero, or take their absolute value. By default they are kept,
        which the diffusion functions reject.
    density : float, optional
        Keep the edges of largest absolute weight, in this fraction of the node pairs. Edges that
        tie with the last are kept too. It is an error if they add more than a quarter.
    transform : {"log", "binary"}, optional
        Replace the magnitude m of each nonzero weight by log(1 + m), or by 1. Its sign is kept.
    normalize : {"sum", "max"}, optional
        Divide by the sum, or the largest, of the absolute entries of the matrix.

    Returns
    -------
    list of Graph
        On the same nodes in the same order, each with a distinct name from its file. Those of a
        stack are named by the file's own ids, or else ``name[0]``, ``name[1]`` and so on. Their
        ``notes`` name the files that were skipped.

    Raises
    ------
    InputError
        If a file is damaged, ambiguous or breaks a rule, or the nodes cannot be matched. The
        message names the remedy.

    Examples
    --------
    >>> np.savez("study.npz", weights=np.ones((3, 2, 2)), subjects=["s7", "s2", "s5"])
    >>> [graph.name for graph in read_cohort("study.npz")]
    ['s7', 's2', 's5']
    """
    cleaning = CleaningOptions(
        repeated=repeated,
        missing=missing,
        symmetrize=symmetrize,
        negative=negative,
        density=density,
        transform=transform,
        normalize=normalize,
    )
    options = ReadOptions(
        weight=weight,
        labels=labels,
        label_column=label_column,
        coordinates=coordinates,
        layout=layout,
        decimal=decimal,
        encoding=encoding,
        skip=skip,
        cleaning=cleaning,
    )
    builders = load_clean_graphs(paths, options)
    align_graphs(builders)
    return [finalize_graph(builder, cleaning) for builder in builders]


def read_edge_values(
    path: PathLike,
    graph: Graph,
    *,
    unlisted: float = 0.0,
    weight: str | None = None,
    labels: PathLike | Iterable[object] | None = None,
    label_column: str | int | None = None,
    coordinates: PathLike | ArrayLike | None = None,
    layout: Layout | None = None,
    decimal: DecimalSeparator | None = None,
    encoding: str | None = None,
    skip: PathLike | None = None,
    repeated: Repeated | None = None,
    missing: Missing | None = None,
    symmetrize: Symmetrize | None = None,
    negative: Negative | None = None,
    density: float | None = None,
    transform: Transform | None = None,
    normalize: Normalize | None = None,
) -> FloatArray:
    """Read a value for each pair of a graph's nodes, such as the fraction that a lesion removes.

    The options apply to the file, whose values are cleaned as weights are. No node of `graph` is
    ever dropped, so ``missing="drop"`` has no effect.

    Parameters
    ----------
    path : path
        A matrix or an edge list. Nodes are matched by name or id, or else by position.
    graph : Graph
        The graph whose nodes the values are for.
    unlisted : float
        The value of the pairs that an edge list omits.
    weight : str, optional
        The variable, worksheet, column or edge attribute that holds the weights.
    labels : sequence of length n, or path, optional
        The names of the nodes, or a file with a list or lookup table of them.
    label_column : str or int, optional
        The heading, or the number from 1, of the column of `labels` that holds the names.
    coordinates : array of shape (n, 3), or path, optional
        The positions of the nodes, or a file with a table of them.
    layout : {"matrix", "labelled", "edges"}, optional
        The layout of a table, where that is ambiguous.
    decimal : {".", ","}, optional
        The decimal separator, where that is ambiguous.
    encoding : str, optional
        The encoding of every text file, such as ``"cp1252"`` or ``"utf-16"``. The default is UTF-8.
    skip : path, optional
        A file to ignore when a directory or pattern is searched, such as the participants table.
    repeated : {"sum"}, optional
        Add up the weights of an edge that is listed more than once. By default that is an error.
    missing : {"drop", "zero"}, optional
        Drop nodes whose rows are NaN, from every graph that is compared, or read NaN as no edge.
        By default NaN is an error.
    symmetrize : {"mean", "max", "min"}, optional
        How to combine directions that differ by more than rounding. By default they are an error.
    negative : {"zero", "abs"}, optional
        Set negative weights to zero, or take their absolute value. By default they are kept,
        which the diffusion functions reject.
    density : float, optional
        Keep the edges of largest absolute weight, in this fraction of the node pairs. Edges that
        tie with the last are kept too. It is an error if they add more than a quarter.
    transform : {"log", "binary"}, optional
        Replace the magnitude m of each nonzero weight by log(1 + m), or by 1. Its sign is kept.
    normalize : {"sum", "max"}, optional
        Divide by the sum, or the largest, of the absolute entries of the matrix.

    Returns
    -------
    ndarray of shape (n, n)
        Symmetric, in the order of the graph's nodes, with a zero diagonal.

    Raises
    ------
    InputError
        If the file is damaged, ambiguous or breaks a rule, or its nodes are not those of `graph`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("tract.csv").write_text("source,target,fraction\\nc,a,0.5\\n")
    >>> read_edge_values("tract.csv", Graph(np.ones((3, 3)), labels=["a", "b", "c"]))[0].tolist()
    [0.0, 0.0, 0.5]
    """
    cleaning = CleaningOptions(
        repeated=repeated,
        missing=missing,
        symmetrize=symmetrize,
        negative=negative,
        density=density,
        transform=transform,
        normalize=normalize,
    )
    options = ReadOptions(
        weight=weight,
        labels=labels,
        label_column=label_column,
        coordinates=coordinates,
        layout=layout,
        decimal=decimal,
        encoding=encoding,
        skip=skip,
        cleaning=cleaning,
    )
    builder = load_single_graph(path, options)
    with add_error_context(path):
        builder.reindex_nodes(_match_nodes(builder, graph), graph.node_labels)
        if isinstance(builder.weights, EdgeList):
            builder.weights = replace(builder.weights, fill_value=unlisted)
        clean_weights(builder, cleaning, can_drop_nodes=False)
        return np.array(finalize_graph(builder, cleaning))


def _match_nodes(values: GraphBuilder, graph: Graph) -> list[int]:
    """Return the index in `values` of each node of `graph`, or -1 if an edge list omits it."""
    # The file may include nodes that were dropped from the graph as missing.
    all_labels = to_builder(graph).get_original_labels()
    if values.labels and (values.is_from_edge_list or graph.identity != "position"):
        match_ids(values.labels, all_labels, graph.name or "the graph")  # rejects unknown nodes
        is_complete = not values.is_from_edge_list
        return match_ids(graph.node_labels, values.labels, "this file", required=is_complete)
    if len(values.weights) != len(all_labels):
        raise InputError(
            f"This has {len(values.weights):,} nodes, but the graph has {len(all_labels):,}. "
            "Use the same parcellation for both."
        )
    return match_ids(graph.node_labels, all_labels, "the graph")
