"""Reference diffusion distances that share no method with the library.

Heat kernels come from a Taylor series and repeated squaring, with no eigensolve: in arbitrary
precision for small graphs, and in double precision for large ones. The maximum comes from a fine
scan in log t, with every high peak refined. An octave k stands for the times from 2**k to 2**(k+1).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from flint import arb, arb_mat, ctx
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

STEPS_PER_OCTAVE = 12
OCTAVE_MARGIN = 2  # scanned beyond each end of the range in which the kernels change
DECAY_CUTOFF = 40  # exp(-40) is below the rounding error of a double
PEAK_HALF_WIDTH = 5  # the samples on each side of a peak that the interpolating polynomial uses
PEAK_CANDIDATE_RATIO = 0.99  # a lower local maximum cannot become the highest by refinement
GUARD_BITS = 150  # of precision, beyond what the range of the weights and the squarings consume
LAPLACIAN_BITS = 200  # so that the difference of two Laplacians is exact when rounded to doubles
TAYLOR_ORDER = 16  # enough for double precision at the first octave, where ‖tL‖ is at most 1

convert_to_arb = np.frompyfunc(arb, 1, 1)


@dataclass(eq=False)
class Diffusion:
    """A Laplacian, by its definition. Where one is expected, plain weights stand for D - A.

    The methods take `convert`, which chooses the number type: floats, or `convert_to_arb`.
    """

    weights: np.ndarray
    normalized_by: np.ndarray | None = None  # the weights whose strengths divide it
    fractions: np.ndarray | float = 0.0  # of each weight that is lost
    removed: tuple[int, ...] = ()
    rerouted: bool = False  # whether the routes through the removed nodes remain

    @cached_property
    def kept_nodes(self):
        return np.setdiff1d(range(len(self.weights)), self.removed)

    @cached_property
    def is_isolated(self):
        """Whether each kept node has no edge in `normalized_by`."""
        return ~self.normalized_by.any(0)[self.kept_nodes]

    @cached_property
    def eigenvalues(self):
        """The non-zero eigenvalues, each to the precision of the largest."""
        nullity = connected_components(self.compute_remaining_weights() > 0)[0]
        if self.normalized_by is not None:
            nullity -= np.count_nonzero(self.is_isolated)  # their eigenvalue is 1
        return np.linalg.eigvalsh(self.build_laplacian())[nullity:]

    def compute_remaining_weights(self, convert=np.asarray):
        """Return the weights among the kept nodes."""
        weights = convert(self.weights) * (1 - convert(self.fractions))
        for node in self.removed:
            node_weights = weights[node].copy()
            weights[node] = convert(0.0)
            weights[:, node] = convert(0.0)
            if self.rerouted and node_weights.sum() > 0:  # the star-mesh transform
                weights += np.outer(node_weights / node_weights.sum(), node_weights)
                np.fill_diagonal(weights, convert(0.0))
        return weights[np.ix_(self.kept_nodes, self.kept_nodes)]

    def build_laplacian(self, convert=np.asarray):
        weights = self.compute_remaining_weights(convert)
        laplacian = np.diag(weights.sum(0)) - weights
        if self.normalized_by is None:
            return laplacian
        strengths = convert(self.normalized_by).sum(0)[self.kept_nodes]
        roots = (strengths + self.is_isolated) ** 0.5
        return laplacian / roots / roots[:, None] + np.diag(self.is_isolated * 1.0)

    def compute_null_vector(self):
        if self.normalized_by is None:
            return np.ones(len(self.kept_nodes))
        return self.normalized_by.sum(0)[self.kept_nodes] ** 0.5

    def compute_log_time_bounds(self):
        """Return log2 of a time before the kernel changes, and of one after it has converged."""
        # No eigenvalue is above twice the largest diagonal entry, or below w / n^2 for the smallest
        # weight w of a maximum spanning forest. If normalized, w is over the largest strength.
        max_eigenvalue = 2 * self.build_laplacian().max()
        if not max_eigenvalue:
            return ()
        forest = minimum_spanning_tree(csr_array(-self.compute_remaining_weights()))
        min_weight = (-forest.data).min(initial=np.inf)
        if self.normalized_by is not None:
            min_weight = min(min_weight / self.normalized_by.sum(0).max(initial=1e-300), 1)
        node_count = len(self.weights)
        return -np.log2(max_eigenvalue), np.log2(DECAY_CUTOFF * node_count**2 / min_weight)


def as_diffusion(graph):
    return graph if isinstance(graph, Diffusion) else Diffusion(graph)


def compute_condition_number(*graphs):
    """Return the largest eigenvalue over the smallest non-zero one, at most 1e16."""
    eigenvalues = np.concatenate([as_diffusion(graph).eigenvalues for graph in graphs])
    if not len(eigenvalues):
        return 1
    return 1 / max(eigenvalues.min() / eigenvalues.max(), 1e-16)


def make_octave_range(log_times):
    first = int(min(log_times, default=0))
    last = int(max(log_times, default=0))
    return range(first - OCTAVE_MARGIN, last + OCTAVE_MARGIN)


def compute_octave_range(*graphs):
    bounds = [as_diffusion(graph).compute_log_time_bounds() for graph in graphs]
    return make_octave_range([log_time for pair in bounds for log_time in pair])


def find_maximum(samples):
    """Return the maximum of equally spaced `samples`, interpolating around each high peak."""
    maximum = samples.max()
    threshold = PEAK_CANDIDATE_RATIO * maximum
    offsets = np.arange(-PEAK_HALF_WIDTH, PEAK_HALF_WIDTH + 1)
    for index in range(PEAK_HALF_WIDTH, len(samples) - PEAK_HALF_WIDTH):
        if samples[index - 1] < samples[index] >= max(samples[index + 1], threshold):
            window = samples[index + offsets] / maximum
            polynomial = np.polynomial.Chebyshev.fit(offsets, window, len(offsets) - 1)
            maximum = max(maximum, maximum * polynomial(np.linspace(-1, 1, 20001)).max())
    return float(maximum)


def build_exact_laplacian(graph):
    return arb_mat(as_diffusion(graph).build_laplacian(convert_to_arb).tolist()).mid()


def compute_kernel(laplacian, time):
    return (laplacian * -arb(time)).exp().mid()


def compute_kernel_series(graph, octaves):
    """Return the heat kernels at each step of `octaves`, squaring those of the octave before."""
    laplacian = build_exact_laplacian(graph)
    kernels = [
        compute_kernel(laplacian, 2 ** (octaves[0] + arb(step) / STEPS_PER_OCTAVE))
        for step in range(STEPS_PER_OCTAVE)
    ]
    for index in range((len(octaves) - 1) * STEPS_PER_OCTAVE):
        kernels.append((kernels[index] * kernels[index]).mid())
    return kernels


def compute_difference_norm(first, second):
    """Return the Frobenius norm of the difference of two symmetric matrices."""
    difference = first - second
    return abs((difference * difference).trace().mid()).sqrt()


class Reference:
    """Distances from the first of `graphs` to any whose eigenvalues lie in the range of all."""

    def __init__(self, graphs):
        self.graph = graphs[0]
        self.octaves = compute_octave_range(*graphs)
        weights = np.concatenate([as_diffusion(graph).weights.ravel() for graph in graphs])
        weight_range_bits = int(np.ptp(np.log2(weights[weights > 0])))
        # Deleting the weakest edge must still show beside the strongest, and so must its square.
        self.precision_bits = len(self.octaves) + 2 * weight_range_bits + GUARD_BITS
        with ctx.workprec(self.precision_bits):
            self.kernels = compute_kernel_series(self.graph, self.octaves)

    def compute_distance(self, other):
        """Return the maximum over time of the norm of the difference of the kernels."""
        pair_octaves = compute_octave_range(self.graph, other)
        octaves = [octave for octave in self.octaves if octave in pair_octaves]
        kernels = self.kernels[self.octaves.index(octaves[0]) * STEPS_PER_OCTAVE :]
        with ctx.workprec(self.precision_bits):
            if build_exact_laplacian(self.graph) == build_exact_laplacian(other):
                return 0.0
            other_kernels = compute_kernel_series(other, octaves)
            norms = list(map(compute_difference_norm, kernels, other_kernels))
        return find_maximum(np.array(norms, float))

    def compute_difference(self, other, time):
        """Return the norm of the difference of the kernels at `time`, which may be infinite."""
        last_octave = compute_octave_range(self.graph, other)[-1]
        time = min(float(time), 2.0 ** (last_octave + OCTAVE_MARGIN))
        with ctx.workprec(self.precision_bits):
            kernel = compute_kernel(build_exact_laplacian(self.graph), time)
            other_kernel = compute_kernel(build_exact_laplacian(other), time)
            return float(compute_difference_norm(kernel, other_kernel))


class DoubleReference:
    """A `Reference` for large graphs, with a relative error of 1e-15 times the condition number.

    The difference E of the kernels doubles its time as K₁E + EK₂, so nothing cancels.
    """

    def __init__(self, graphs):
        self.graph = as_diffusion(graphs[0])

    def compute_distance(self, other):
        octaves = self.compute_octaves(other)
        start_times = 2.0 ** (octaves[0] + np.arange(STEPS_PER_OCTAVE) / STEPS_PER_OCTAVE)
        norms = self.compute_doubling_norms(other, start_times, len(octaves))
        return find_maximum(norms.T.ravel())

    def compute_difference(self, other, time):
        octaves = self.compute_octaves(other)
        time = min(time, 2.0 ** octaves[-1])
        doubling_count = max(int(np.log2(time)) - octaves[0], 0) if time else 0
        start_time = time / 2**doubling_count
        return self.compute_doubling_norms(other, [start_time], doubling_count + 1)[0, -1]

    def compute_octaves(self, other):
        eigenvalues = np.concatenate([self.graph.eigenvalues, as_diffusion(other).eigenvalues])
        if not len(eigenvalues):
            return make_octave_range([])
        return make_octave_range(
            [-np.log2(eigenvalues.max()), np.log2(DECAY_CUTOFF / eigenvalues.min())]
        )

    def compute_doubling_norms(self, other, start_times, count):
        """Return the norm of the difference at 2**k times each start time, for k below `count`."""
        other = as_diffusion(other)
        with ctx.workprec(LAPLACIAN_BITS):
            exact = self.graph.build_laplacian(convert_to_arb)
            other_exact = other.build_laplacian(convert_to_arb)
            matrices = [
                matrix.astype(float) for matrix in (exact, other_exact, exact - other_exact)
            ]
        null_vector = self.graph.compute_null_vector()
        other_null_vector = other.compute_null_vector()
        norms = np.empty((len(start_times), count))
        for row, time in enumerate(start_times):
            kernel, other_kernel, difference = sum_taylor_series(*matrices, time)
            for column in range(count):
                norms[row, column] = np.linalg.norm(difference)
                difference = kernel @ difference + difference @ other_kernel
                kernel = square_kernel(kernel, null_vector)
                other_kernel = square_kernel(other_kernel, other_null_vector)
        return norms


def sum_taylor_series(laplacian, other_laplacian, laplacian_difference, time):
    """Return both kernels at a small `time`, and their difference, by Horner's rule."""
    identity = np.eye(len(laplacian))
    kernel = identity
    other_kernel = identity
    difference = np.zeros_like(identity)
    for order in range(TAYLOR_ORDER, 0, -1):
        factor = -time / order
        step = factor * laplacian
        difference = step @ difference + (factor * laplacian_difference) @ other_kernel
        kernel = identity + step @ kernel
        other_kernel = identity + (factor * other_laplacian) @ other_kernel
    return kernel, other_kernel, difference


def square_kernel(kernel, null_vector):
    """Square `kernel`, and correct its diagonal so that it still maps `null_vector` to itself.

    Each squaring would otherwise double the heat that rounding gains or loses.
    """
    squared = kernel @ kernel
    residual = null_vector - squared @ null_vector
    return squared + np.diag(residual / np.where(null_vector > 0, null_vector, 1))


def compute_limit_kernel(weights):
    """Return the heat kernel of D - A at infinite time, which averages over each component."""
    components = connected_components(weights != 0)[1]
    is_same_component = components[:, None] == components
    return is_same_component / is_same_component.sum(0)


def replace_weight(weights, pair, weight):
    """Return a copy of `weights` in which the nodes of `pair` are joined by `weight`."""
    source, target = pair
    changed = np.array(weights)
    changed[source, target] = weight
    changed[target, source] = weight
    return changed
