"""The modularity Q and the signed modularity Q_s of Hassani Monfared et al. (2019)."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from heatwire._utils.arrays import invert_nonzero, make_batch_slices
from heatwire._utils.types import FloatArray, IntArray
from heatwire._utils.validation import check_choice
from heatwire.communities._labels import encode_partition
from heatwire.communities._stack import BATCH_ENTRIES, Stack
from heatwire.errors import InputError
from heatwire.graph import GraphLike

Variant: TypeAlias = Literal["standard", "monfared"]

MAX_RESOLUTION = 1e6  # far above any useful value, and far below overflow


def signed_modularity(
    a: GraphLike, labels: ArrayLike, *, variant: Variant = "standard", resolution: float = 1.0
) -> float | FloatArray:
    """Compute the signed modularity Q_s of a partition.

    Q_s is high when positive weights lie within communities and negative weights between them.
    With Q+ and Q- the `modularity` of the positive and of the negative weights, and m+ and m-
    their totals (Hassani Monfared et al. 2019, "Clustering problem")::

        Q_s = (m+ Q+ - m- Q-) / (m+ + m-)

    Parameters
    ----------
    a : matrix of shape (n, n), or stack of shape (windows, n, n)
        Anything that `as_graph` takes, or a list of such inputs. The diagonal is ignored.
    labels : array of shape (n,) or (windows, n)
        Numbers or names, in the order of the nodes. Equal labels form a community. A mapping or
        a pandas series is matched to the nodes by name, and so is a list of sets of nodes.
    variant : {"standard", "monfared"}, default "standard"
        The form of the modularity: that of Newman and Girvan, or the one that the program of
        Hassani Monfared et al. (2019) computes.
    resolution : float, default 1.0
        The weight of the null model, for the standard variant only. Values above 1 favor
        smaller communities.

    Returns
    -------
    float, or ndarray of shape (windows,)
        0 for a graph without edges.

    References
    ----------
    Hassani Monfared, Vasudevan, Cavers, Farrell and Teskey (2019). Graph partitioning problems
    in neuroscience. CanaDAM 2019.

    Examples
    --------
    >>> opposed_pairs = [[0, 1, -1, -1], [1, 0, -1, -1], [-1, -1, 0, 1], [-1, -1, 1, 0]]
    >>> signed_modularity(opposed_pairs, ["left", "left", "right", "right"])
    0.5
    """
    stack = Stack(a)
    return stack.unwrap_scores(_score_partition(stack, labels, variant, resolution).signed)


def modularity(
    a: GraphLike, labels: ArrayLike, *, variant: Variant = "standard", resolution: float = 1.0
) -> float | FloatArray:
    """Compute the modularity Q of a partition on the positive weights alone.

    With e_c the fraction of the total weight m that lies inside community c, and x_c the fraction
    that leaves it::

        Q = sum_c e_c - resolution * (e_c + x_c / 2)**2     "standard"
        Q = sum_c e_c - (e_c + x_c)**2                      "monfared"

    The first is Newman and Girvan's modularity. The second is what the program of
    Hassani Monfared et al. (2019) computes.

    Parameters
    ----------
    a : matrix of shape (n, n), or stack of shape (windows, n, n)
        Anything that `as_graph` takes, or a list of such inputs. The diagonal is ignored.
    labels : array of shape (n,) or (windows, n)
        Numbers or names, in the order of the nodes. Equal labels form a community. A mapping or
        a pandas series is matched to the nodes by name, and so is a list of sets of nodes.
    variant : {"standard", "monfared"}, default "standard"
        The form of the modularity: that of Newman and Girvan, or the one that the program of
        Hassani Monfared et al. (2019) computes.
    resolution : float, default 1.0
        The weight of the null model, for the standard variant only. Values above 1 favor
        smaller communities.

    Returns
    -------
    float, or ndarray of shape (windows,)
        0 for a graph without positive weights.

    References
    ----------
    Newman and Girvan (2004). Finding and evaluating community structure in networks. Physical
    Review E 69, 026113.

    Examples
    --------
    >>> two_edges = [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]
    >>> modularity(two_edges, [{0, 1}, {2, 3}])
    0.5
    """
    stack = Stack(a)
    return stack.unwrap_scores(_score_partition(stack, labels, variant, resolution).positive)


class Scores(NamedTuple):
    """The scores of partitions, each of shape (..., windows)."""

    signed: FloatArray  # Q_s
    positive: FloatArray  # Q of the positive weights


class Scorer:
    """The signed modularity on a batch of validated matrices.

    Attributes
    ----------
    weights : ndarray of shape (windows, n, n)
        The signed matrices A.
    weights_by_sign : ndarray of shape (windows, 2, n, n)
        The positive part A+ and the negative part A-, both nonnegative: A = A+ - A-.
    strengths : ndarray of shape (windows, 2, n)
        The node strengths k+ and k-.
    total_weights : ndarray of shape (windows, 2)
        The total edge weights m+ and m-.
    """

    def __init__(
        self, weights: FloatArray, variant: Variant = "standard", resolution: float = 1.0
    ) -> None:
        self.weights = weights
        self.variant = variant
        self.resolution = resolution
        n_windows, n_nodes, _ = weights.shape
        self.weights_by_sign = np.empty((n_windows, 2, n_nodes, n_nodes))
        positive_part = np.maximum(weights, 0, out=self.weights_by_sign[:, 0])
        np.subtract(positive_part, weights, out=self.weights_by_sign[:, 1])
        self.strengths = self.weights_by_sign @ np.ones(n_nodes)  # faster than `sum`
        self.total_weights = self.strengths.sum(axis=-1) / 2

    def __call__(self, labels: IntArray) -> Scores:
        """Score `labels` of shape (..., windows, n)."""
        same_community = (labels[..., None] == labels[..., None, :]).astype(np.float64)
        # In the notation of `modularity`, a community's sum of `internal_weights` is m e, and its
        # sum of `degree_terms` is m (e + x / 2) or m (e + x), depending on the variant.
        internal_weights = np.vecdot(self.weights_by_sign, same_community[..., None, :, :]) / 2
        if self.variant == "standard":
            degree_terms = self.strengths / 2
        else:
            degree_terms = self.strengths - internal_weights
        inverse_totals = invert_nonzero(self.total_weights)
        null_model_weight = np.vecdot(
            degree_terms * inverse_totals[..., None], degree_terms @ same_community
        )
        excess_weight = internal_weights.sum(axis=-1) - self.resolution * null_model_weight  # m Q
        signed_excess = excess_weight[..., 0] - excess_weight[..., 1]
        return Scores(
            signed=signed_excess * invert_nonzero(self.total_weights.sum(axis=-1)),
            positive=excess_weight[..., 0] * inverse_totals[:, 0],
        )

    def score_single_community(self) -> FloatArray:
        """Return Q_s of the partition with all nodes in one community, where e = 1 and x = 0."""
        net_weight = self.total_weights[:, 0] - self.total_weights[:, 1]
        inverse_total = invert_nonzero(self.total_weights.sum(axis=-1))
        scores: FloatArray = (1 - self.resolution) * net_weight * inverse_total
        return scores + 0.0  # turns -0.0 into 0.0

    def compute_modularity_matrix(self) -> FloatArray:
        """Compute the modularity matrix B = A - resolution * (k+ k+' / 2m+ - k- k-' / 2m-).

        Its sum within communities, diagonal included, is 2 (m+ + m-) times the standard Q_s.
        """
        scale = np.sqrt(self.resolution * invert_nonzero(2 * self.total_weights))
        scaled_strengths = self.strengths * scale[..., None]
        # One product of rank 2 gives the null models of both signs.
        modularity_matrix: FloatArray = scaled_strengths.mT @ (scaled_strengths * [[-1], [1]])
        modularity_matrix += self.weights
        return modularity_matrix


def iter_scorers(
    weights: FloatArray, variant: Variant = "standard", resolution: float = 1.0
) -> Iterator[tuple[slice, Scorer]]:
    """Yield a slice and a `Scorer` for each batch of windows that fits in cache."""
    for batch in make_batch_slices(len(weights), BATCH_ENTRIES // weights[0].size):
        yield batch, Scorer(weights[batch], variant, resolution)


def check_scoring(variant: Variant, resolution: float) -> None:
    """Raise `InputError` unless `variant` and `resolution` are valid and compatible."""
    check_choice("variant", str(variant), get_args(Variant))
    if not isinstance(resolution, int | float | np.number) or not 0 <= resolution <= MAX_RESOLUTION:
        raise InputError(
            f"`resolution=` takes a number from 0 to {MAX_RESOLUTION:,.0f}, not {resolution!r}."
        )
    if variant != "standard" and resolution != 1:
        raise InputError(
            f'`resolution={resolution}` applies only to `variant="standard"`, '
            f'not to `variant="{variant}"`.'
        )


def _score_partition(
    stack: Stack, labels: ArrayLike, variant: Variant, resolution: float
) -> Scores:
    """Validate a user's partition and score it on every matrix of `stack`."""
    check_scoring(variant, resolution)
    codes = encode_partition(labels, stack)
    batch_scores = [
        Scorer(weights, variant, resolution)(codes[batch])
        for batch, weights in stack.iter_batches()
    ]
    return Scores(*np.hstack(batch_scores))
