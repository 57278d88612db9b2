"""scikit-learn transformers that turn graphs into rows of features."""

from numbers import Real
from typing import TYPE_CHECKING, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from heatwire._utils.arrays import make_batch_slices
from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import check_choice, check_count
from heatwire.cohort._metric import Metric, MetricName
from heatwire.diffusion import cohort_edp
from heatwire.diffusion._arguments import Laplacian, Time, check_laplacian, check_time
from heatwire.diffusion._pairwise import check_pairs_above_floor
from heatwire.errors import InputError, import_extra
from heatwire.graph import Graph, GraphLike, as_graphs, require_nonnegative
from heatwire.graph._builder import Normalize
from heatwire.graph._labels import make_unique_labels

if not TYPE_CHECKING:
    import_extra("sklearn", "sklearn")  # raises an error that names the extra to install

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

FeatureKind = Literal["edges", "adjusted", "nodes"]

# The graphs of one call of `cohort_edp` have at most this many matrix entries, which bounds the
# memory of its result.
EDP_BATCH_VALUES = 1 << 24


class GraphTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of transformers whose samples are graphs, which must have the nodes seen in fit."""

    normalize: Normalize | None
    template_: Graph  # a graph with the fitted nodes
    feature_names_: list[str]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def get_feature_names_out(self, input_features: object = None) -> NDArray[np.object_]:
        """Return the name of each column that `transform` returns.

        Parameters
        ----------
        input_features : ignored
            It is present for compatibility with scikit-learn.

        Returns
        -------
        ndarray of str objects
            The column names.
        """
        check_is_fitted(self)
        return np.array(self.feature_names_, dtype=object)

    def _align_to_fitted_nodes(self, graphs: GraphLike) -> list[Graph]:
        check_is_fitted(self)
        fitted = self.template_
        realigned, *aligned = as_graphs([fitted, *as_graphs(graphs, normalize=self.normalize)])
        # If the alignment changed the template, the columns would no longer match those of fit.
        has_other_size = len(realigned.weights) != len(fitted.weights)
        has_other_labels = bool(fitted.labels) and realigned.labels != fitted.labels
        if has_other_size or has_other_labels:
            differing_labels = sorted(set(realigned.node_labels) ^ set(fitted.node_labels))
            raise InputError(
                "These graphs and those given to fit differ in the nodes "
                f"{format_list(differing_labels)}. "
                "Read the whole cohort together, before splitting it."
            )
        return aligned


class PrototypeDistances(GraphTransformer):
    """Describe each graph by its distances to prototype graphs (dissimilarity embedding).

    Parameters
    ----------
    prototypes : int or sequence of graphs, optional
        How many training graphs to draw at random, or fixed graphs such as atlases. By default
        every training graph is a prototype, as estimators with ``metric="precomputed"`` expect.
    metric : {"gdd", "edd"}
        The graph diffusion distance or the edge difference distance.
    laplacian : {"combinatorial", "normalized"}
        For GDD, the Laplacian: D - A, or that matrix normalized by the node strengths.
    time : float, optional
        For GDD, a fixed diffusion time. By default each distance is taken at its peak.
    normalize : {"sum", "max"}, optional
        Divide each graph by the sum or the maximum of its weights.
    seed : int
        The seed for drawing the prototypes.
    threads : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    prototypes_ : list of Graph
        The prototype of each column.

    Examples
    --------
    >>> from heatwire.synthetic import connectome
    >>> graphs = [connectome(10, seed=seed) for seed in range(5)]
    >>> PrototypeDistances(2, laplacian="normalized").fit_transform(graphs).shape
    (5, 2)
    """

    def __init__(
        self,
        prototypes: GraphLike = None,
        *,
        metric: MetricName = "gdd",
        laplacian: Laplacian = "combinatorial",
        time: float | None = None,
        normalize: Normalize | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.prototypes = prototypes
        self.metric = metric
        self.laplacian = laplacian
        self.time = time
        self.normalize = normalize
        self.seed = seed
        self.threads = threads

    def fit(self, X: GraphLike, y: object = None) -> Self:
        """Select the prototypes.

        Parameters
        ----------
        X : sequence of graphs, or array of shape (graphs, n, n)
            The training graphs.
        y : ignored
            It is present for compatibility with scikit-learn.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._fit_prototypes(X)
        return self

    def transform(self, X: GraphLike) -> FloatArray:
        """Compute the distance of each graph to each prototype.

        Parameters
        ----------
        X : sequence of graphs, or array of shape (graphs, n, n)
            Graphs with the nodes of the training graphs.

        Returns
        -------
        ndarray of shape (graphs, prototypes)
            The distances.
        """
        graphs = self._align_to_fitted_nodes(X)
        return self._compute_distances(graphs, self.prototypes_)

    def fit_transform(self, X: GraphLike, y: object = None) -> FloatArray:
        """Fit and transform. If every graph is a prototype, each pair is computed only once.

        Parameters
        ----------
        X : sequence of graphs, or array of shape (graphs, n, n)
            The training graphs.
        y : ignored
            It is present for compatibility with scikit-learn.

        Returns
        -------
        ndarray of shape (graphs, prototypes)
            The distances.
        """
        graphs = self._fit_prototypes(X)
        others = None if self.prototypes is None else self.prototypes_
        return self._compute_distances(graphs, others)

    def _compute_distances(self, graphs: list[Graph], others: list[Graph] | None) -> FloatArray:
        """Compute the distances, and reject a time at which all are below the error floor."""
        distances = self.metric_.compute_distances(graphs, others, self.threads).distance
        diffusion = (self.metric_.laplacian, self.metric_.time)
        check_pairs_above_floor(distances, graphs + (others or []), diffusion, self.threads)
        return distances

    def _fit_prototypes(self, training_graphs: GraphLike) -> list[Graph]:
        """Set the fitted attributes, and return the training graphs aligned to the prototypes."""
        self.metric_ = Metric(self.metric, self.laplacian, self.time)
        graphs = as_graphs(training_graphs, normalize=self.normalize)
        if self.prototypes is None:
            prototypes = graphs
        elif isinstance(self.prototypes, Real):
            prototypes = self._draw_prototypes(graphs, self.prototypes)
        else:
            aligned = as_graphs([*graphs, *as_graphs(self.prototypes, normalize=self.normalize)])
            prototypes = aligned[len(graphs) :]
            graphs = aligned[: len(graphs)]
        self.prototypes_ = [require_nonnegative(prototype) for prototype in prototypes]
        self.template_ = prototypes[0]
        names = [f"{self.metric} to {prototype.name}" for prototype in prototypes]
        self.feature_names_ = list(make_unique_labels(names, len(names)))
        return graphs

    def _draw_prototypes(self, graphs: list[Graph], requested_count: Real) -> list[Graph]:
        """Draw `requested_count` of the graphs without replacement, and keep their order."""
        check_count("prototypes", requested_count)
        count = int(float(requested_count))
        check_count("seed", self.seed, 0)
        if count > len(graphs):
            raise InputError(
                f"`prototypes=` is {count}, but there are {len(graphs)} training graphs. "
                f"Give at most {len(graphs)}."
            )
        indices = np.random.default_rng(self.seed).permutation(len(graphs))[:count]
        return [graphs[index] for index in sorted(indices)]


class EDPFeatures(GraphTransformer):
    """Describe each graph by the edge deletion perturbation (EDP) of its edges or nodes.

    Parameters
    ----------
    features : {"edges", "adjusted", "nodes"}
        The EDP of each edge, the same adjusted for node strength, or each node's mean EDP.
    min_presence : float
        The fraction of training graphs that must have an edge for it to become a column. By
        default one graph is enough.
    absent : float
        The value for an edge that a graph lacks, or a node without edges. The default, 0, suits
        any estimator, but the column then also encodes whether the edge is present. To avoid that,
        give NaN and follow with an imputer, or set ``min_presence=1``.
    laplacian : {"combinatorial", "normalized"}
        The Laplacian: D - A, or that matrix normalized by the node strengths.
    time : float or "slow", optional
        A fixed diffusion time, or "slow" for the reciprocal of each graph's smallest non-zero
        eigenvalue. By default each distance is taken at its peak.
    normalize : {"sum", "max"}, optional
        Divide each graph by the sum or the maximum of its weights. EDP varies inversely with the
        scale of the weights.
    threads : int, optional
        The number of threads. The default is every core.

    Attributes
    ----------
    edges_ : ndarray of shape (edges, 2)
        The node indices of each column's edge. It is empty for ``features="nodes"``.

    Examples
    --------
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> triangle = 1 - np.eye(3)
    >>> np.isnan(EDPFeatures(absent=np.nan).fit_transform([triangle, path]))
    array([[False, False, False],
           [False,  True, False]])
    """

    edges_: IntArray

    def __init__(
        self,
        features: FeatureKind = "edges",
        *,
        min_presence: float = 0.0,
        absent: float = 0.0,
        laplacian: Laplacian = "combinatorial",
        time: Time = None,
        normalize: Normalize | None = None,
        threads: int | None = None,
    ) -> None:
        self.features = features
        self.min_presence = min_presence
        self.absent = absent
        self.laplacian = laplacian
        self.time = time
        self.normalize = normalize
        self.threads = threads

    def fit(self, X: GraphLike, y: object = None) -> Self:
        """Select the edges or nodes that become columns.

        Parameters
        ----------
        X : sequence of graphs, or array of shape (graphs, n, n)
            The training graphs.
        y : ignored
            It is present for compatibility with scikit-learn.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._check_parameters()
        graphs = [require_nonnegative(graph) for graph in as_graphs(X, normalize=self.normalize)]
        labels = graphs[0].node_labels
        if self.features == "nodes":
            self.edges_ = np.empty((0, 2), np.int64)
            self.feature_names_ = list(labels)
        else:
            self.edges_ = self._select_edges(graphs)
            self.feature_names_ = [
                f"{labels[source]} -- {labels[target]}" for source, target in self.edges_.tolist()
            ]
        self.template_ = graphs[0]
        return self

    def transform(self, X: GraphLike) -> FloatArray:
        """Compute the features of each graph.

        Parameters
        ----------
        X : sequence of graphs, or array of shape (graphs, n, n)
            Graphs with the nodes of the training graphs.

        Returns
        -------
        ndarray of shape (graphs, edges) or (graphs, nodes)
            The features, with `absent` where a graph has no value.
        """
        graphs = self._align_to_fitted_nodes(X)
        features = np.empty((len(graphs), len(self.feature_names_)))
        for batch in make_batch_slices(len(graphs), EDP_BATCH_VALUES // graphs[0].weights.size):
            features[batch] = self._compute_features(graphs[batch])
        features[np.isnan(features)] = self.absent
        return features

    def _check_parameters(self) -> None:
        check_choice("features", str(self.features), get_args(FeatureKind))
        if not (isinstance(self.min_presence, Real) and 0 <= self.min_presence <= 1):
            raise InputError(
                f"`min_presence=` takes a fraction from 0 to 1, not {self.min_presence!r}."
            )
        if not isinstance(self.absent, Real):
            raise InputError(f"`absent=` takes a number or NaN, not {self.absent!r}.")
        check_laplacian(self.laplacian)
        check_time(self.time, allow_slow=True)

    def _select_edges(self, graphs: list[Graph]) -> IntArray:
        """Return the edges that occur in at least one graph, and in `min_presence` of them."""
        counts = np.zeros(graphs[0].weights.shape, np.int64)
        for graph in graphs:
            counts += graph.weights > 0
        is_selected = (counts > 0) & (counts / len(graphs) >= self.min_presence)
        edges = np.argwhere(np.triu(is_selected))
        if len(edges) == 0:
            raise InputError(
                f"No edge is in enough training graphs for `min_presence={self.min_presence}`. "
                "Lower it."
            )
        return edges

    def _compute_features(self, graphs: list[Graph]) -> FloatArray:
        """Compute the features of aligned graphs, with NaN where a graph has no value."""
        result = cohort_edp(graphs, laplacian=self.laplacian, time=self.time, threads=self.threads)
        if self.features == "nodes":
            return result.node_mean
        # Match the fitted edges with those of these graphs by their flat matrix indices.
        strides = np.array([len(graphs[0].weights), 1])
        _, fitted_columns, result_columns = np.intersect1d(
            self.edges_ @ strides, result.edges @ strides, assume_unique=True, return_indices=True
        )
        scores = result.edp if self.features == "edges" else result.adjusted
        features = np.full((len(graphs), len(self.edges_)), np.nan)
        features[:, fitted_columns] = np.where(result.present, scores, np.nan)[:, result_columns]
        return features
