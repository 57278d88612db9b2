"""Synthetic graphs and recordings, for the demo, the examples and the tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from heatwire._utils.memory import check_memory, check_node_count
from heatwire._utils.types import BoolArray, FloatArray, IntArray
from heatwire._utils.validation import check_count, check_positive
from heatwire.errors import InputError
from heatwire.graph import Graph, GraphLike, as_graph, require_nonnegative
from heatwire.timeseries._recording import Recording
from heatwire.timeseries._time_axis import Event

# An ellipsoid inside the cortex of the MNI template, in millimeters.
BRAIN_CENTER = np.array([0.0, -18.0, 12.0])
BRAIN_RADII = np.array([60.0, 78.0, 56.0])
# Positions on the unit sphere: the gap at the midline, and the lobe borders along the y axis.
MIDLINE_GAP = 0.06
FRONTAL_BORDER = 0.25
OCCIPITAL_BORDER = -0.65
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))

# The log-normal model of a connectome's weights, which resemble streamline counts.
WEIGHT_SCALE = 1e4  # the median weight at distance 0
DISTANCE_DECAY = 4  # of the log weight, per unit of distance on the unit sphere
REGION_LOG_SIZE_STD = 0.5
SUBJECT_LOG_WEIGHT_STD = 0.3  # around the template of a group
CONNECTOME_BYTES_PER_ENTRY = 5 * 8  # five float64 matrices at the peak

PLANTED_NODE_COUNT = 68  # as in the Desikan-Killiany atlas
INTERHEMISPHERIC_SCALE = 0.03  # leaves the planted edge and hub as the main connections
HUB_STRENGTH_QUANTILE = 0.75  # keeps the hub out of the strongest nodes
BOTTLENECK_STRENGTH_FRACTION = 1 / 8  # of the hub's strength; keeps the edge out of the heaviest
MIN_LARGEST_COUNT = 0.5  # otherwise every weight rounds to 0 streamlines
MAX_STREAMLINE_COUNT = 1e18  # fits in int64

SEIZURE_CONTACT_COUNT = 16
SEIZURE_MIN_SAMPLES = 20  # gives the shortest state four samples
BASE_AMPLITUDE_VOLTS = 50e-6
COMMON_MODE_REMOVAL = 0.5  # the fraction of their mean that sources lose; anti-correlates them
MAX_RHYTHM_FREQUENCY = 0.25  # in cycles per sample: half the Nyquist frequency
PLANTED_SFREQ = 256
PLANTED_MIN_STATE_SAMPLES = 2  # so that no state rounds to zero samples
OPPOSED_CORRELATION = -0.5  # between the sources of the first two planted communities
RECORDING_BYTES_PER_SAMPLE = 5 * 8  # five float64 copies of each channel at the peak


class _SeizurePhase(NamedTuple):
    """The parameters of one state of `seizure_recording`."""

    name: str
    start_fraction: float  # of the recording's duration
    communities: str  # one digit for each contact
    amplitude: float
    rhythm_hz: float


SEIZURE_PHASES = (
    _SeizurePhase("interictal", 0.0, "0000111122223333", 1.0, 10.0),
    _SeizurePhase("seizure onset", 0.3, "0000001111122222", 2.0, 24.0),
    _SeizurePhase("seizure spread", 0.5, "0000000001111111", 4.0, 7.0),
    _SeizurePhase("postictal", 0.75, "0001111222222000", 0.6, 4.0),
)


def barbell(n: int, k: int) -> FloatArray:
    """Build the barbell graph G(n, k) of Hammond et al. (2013), section 3.1.

    Parameters
    ----------
    n : int
        The size of each of the two cliques. They are the nodes 0 to n - 1 and n to 2n - 1.
    k : int
        The number of bridges. Bridge i joins the nodes i and n + i.

    Returns
    -------
    ndarray of shape (2n, 2n)
        The adjacency matrix.

    Examples
    --------
    >>> barbell(3, 1).sum(axis=0)
    array([3., 2., 2., 3., 2., 2.])
    """
    if not (isinstance(n, Integral) and isinstance(k, Integral) and n >= 1 and 0 <= k <= n):
        raise InputError(f"A barbell needs integers n >= 1 and 0 <= k <= n, not n={n} and k={k}.")
    check_node_count(2 * n)
    weights = np.kron(np.eye(2), 1 - np.eye(n))
    bridges = np.arange(k)
    weights[bridges, n + bridges] = 1
    weights[n + bridges, bridges] = 1
    return weights


def connectome(n: int = 150, *, density: float = 1.0, seed: int = 0, spread: float = 1.5) -> Graph:
    """Generate a connectome with region names and coordinates.

    Parameters
    ----------
    n : int, default 150
        The number of regions. They lie in mirrored pairs on a brain-sized ellipsoid, and are the
        same for every seed.
    density : float, default 1.0
        The fraction of node pairs that keep their edge. The heaviest edges are kept.
    seed : int, default 0
        The seed of the weights. Each seed gives a different subject.
    spread : float, default 1.5
        The standard deviation of the log weights around their decay with distance.

    Returns
    -------
    Graph
        The connectome, named ``synthetic-<seed>``.

    Examples
    --------
    >>> connectome(68, density=0.5)
    <Graph 'synthetic-0': 68 nodes, 1,139 edges>
    """
    if not (isinstance(n, Integral) and n >= 2 and 0 < density <= 1 and spread >= 0):
        raise InputError(
            "A connectome needs an integer n >= 2, 0 < density <= 1 and spread >= 0, "
            f"not n={n}, density={density} and spread={spread}."
        )
    check_node_count(n)
    check_memory(CONNECTOME_BYTES_PER_ENTRY * n * n, f"A connectome of {n:,} nodes")
    directions, labels = _make_regions(n)
    rng = np.random.default_rng(seed)
    distances = np.sqrt(np.maximum(2 - 2 * directions @ directions.T, 0))
    log_sizes = rng.normal(0, REGION_LOG_SIZE_STD, n)
    log_weights = rng.normal(log_sizes[:, None] + log_sizes - DISTANCE_DECAY * distances, spread)
    upper = np.triu(WEIGHT_SCALE * np.exp(log_weights), 1)
    upper[upper < np.quantile(upper[upper > 0], 1 - density)] = 0
    coordinates = BRAIN_CENTER + BRAIN_RADII * directions
    return as_graph(
        upper + upper.T, labels=labels, coordinates=coordinates, name=f"synthetic-{seed}"
    )


def _make_regions(n_regions: int) -> tuple[FloatArray, list[str]]:
    """Return unit vectors and names: a Fibonacci lattice on the left hemisphere, mirrored."""
    n_left = (n_regions + 1) // 2
    indices = np.arange(n_left)
    lateral = (indices + 0.5) / n_left * (1 - MIDLINE_GAP) + MIDLINE_GAP
    radii = np.sqrt(1 - lateral**2)
    anterior = radii * np.cos(GOLDEN_ANGLE * indices)
    superior = radii * np.sin(GOLDEN_ANGLE * indices)
    lobes = np.select(
        [anterior > FRONTAL_BORDER, anterior < OCCIPITAL_BORDER, superior > 0],
        ["frontal", "occipital", "parietal"],
        "temporal",
    )
    order = np.argsort(lobes, kind="stable")
    lobes = lobes[order]
    left_directions = np.column_stack([-lateral, anterior, superior])[order]
    directions = np.vstack([left_directions, left_directions * [-1, 1, 1]])
    numbers_in_lobe = indices - np.searchsorted(lobes, lobes) + 1
    names = [f"{lobe}_{number}" for lobe, number in zip(lobes, numbers_in_lobe, strict=True)]
    labels = [f"{side}_{name}" for side in "LR" for name in names]
    return directions[:n_regions], labels[:n_regions]


def _make_interhemispheric_mask(graph: Graph) -> BoolArray:
    """Return the mask of the node pairs that lie in different hemispheres."""
    is_left = np.char.startswith(graph.node_labels, "L")
    return np.not_equal.outer(is_left, is_left)


def planted_connectome(*, seed: int = 0) -> tuple[Graph, tuple[str, str], str]:
    """Generate a connectome of 68 regions whose hemispheres are joined by one edge and one hub.

    The other edges between the hemispheres are weak. The planted edge is not among the heaviest,
    and the hub is not among the strongest nodes, so weight alone does not identify them.

    Parameters
    ----------
    seed : int, default 0
        The seed of the weights.

    Returns
    -------
    graph : Graph
        The connectome, named ``planted-<seed>``.
    bottleneck : tuple of str
        The labels of the planted edge's nodes.
    hub : str
        The label of the node that is linked evenly to all others.

    Examples
    --------
    >>> graph, bottleneck, hub = planted_connectome()
    >>> bottleneck, hub
    (('L_frontal_3', 'R_frontal_3'), 'R_parietal_3')
    """
    template = connectome(PLANTED_NODE_COUNT, density=0.3, seed=seed, spread=1)
    bottleneck = ("L_frontal_3", "R_frontal_3")
    hub = "R_parietal_3"
    source, target, hub_index = map(template.node_labels.index, (*bottleneck, hub))
    scales = np.where(_make_interhemispheric_mask(template), INTERHEMISPHERIC_SCALE, 1)
    weights = template.weights * scales
    hub_strength = np.quantile(weights.sum(axis=1), HUB_STRENGTH_QUANTILE)
    weights[hub_index] = weights[:, hub_index] = hub_strength / PLANTED_NODE_COUNT
    weights[hub_index, hub_index] = 0
    weights[source, target] = weights[target, source] = hub_strength * BOTTLENECK_STRENGTH_FRACTION
    graph = Graph(weights, template.labels, template.coordinates, f"planted-{seed}")
    return graph, bottleneck, hub


def two_groups(
    size: int = 12, *, n: int = 68, loss: float = 0.5, seed: int = 0
) -> tuple[list[Graph], list[str]]:
    """Generate controls, and patients whose edges between the hemispheres are weaker.

    Parameters
    ----------
    size : int, default 12
        The number of subjects in each group.
    n : int, default 68
        The number of regions.
    loss : float, default 0.5
        The fraction of weight that the patients lose between the hemispheres.
    seed : int, default 0
        The seed of the template connectome and of each subject's deviation from it.

    Returns
    -------
    graphs : list of Graph
        Named ``sub-01`` and so on.
    groups : list of str
        ``"control"`` or ``"patient"`` for each.

    Examples
    --------
    >>> graphs, groups = two_groups(2, n=20)
    >>> graphs[-1].name, groups[-1]
    ('sub-04', 'patient')
    """
    check_count("size", size)
    if not 0 <= loss <= 1:
        raise InputError(f"`loss=` takes a fraction from 0 to 1, not {loss!r}.")
    template = connectome(n, seed=seed)
    is_interhemispheric = _make_interhemispheric_mask(template)
    rng = np.random.default_rng([seed, 1])
    groups = ["control"] * size + ["patient"] * size
    graphs = []
    for number, group in enumerate(groups, start=1):
        upper = np.triu(template.weights * rng.lognormal(0, SUBJECT_LOG_WEIGHT_STD, (n, n)))
        if group == "patient":
            upper[is_interhemispheric] *= 1 - loss
        name = f"sub-{number:02}"
        graphs.append(Graph(upper + upper.T, template.labels, template.coordinates, name))
    return graphs, groups


def thin_streamlines(graph: GraphLike, keep: float, *, seed: int = 0) -> Graph:
    """Simulate a shorter scan by keeping each streamline with probability `keep`.

    Parameters
    ----------
    graph : Graph, or anything that `as_graph` takes
        Its weights are rounded and taken as streamline counts.
    keep : float
        The probability, above 0 and at most 1.
    seed : int, default 0
        The seed of the sampling.

    Returns
    -------
    Graph
        The remaining counts divided by `keep`, which differ from `graph` by sampling noise alone.

    Examples
    --------
    >>> thin_streamlines(connectome(10), 0.2).name
    'synthetic-0 at 20%'
    """
    graph = as_graph(graph)
    require_nonnegative(graph)
    if not 0 < keep <= 1:
        raise InputError(f"`keep=` takes a fraction above 0 and at most 1, not {keep!r}.")
    max_weight = graph.weights.max()
    if not MIN_LARGEST_COUNT < max_weight < MAX_STREAMLINE_COUNT:
        raise InputError(
            f"The weights are not streamline counts: the largest is {max_weight:g}. "
            "Rescale them to counts first."
        )
    counts = np.triu(graph.weights).round().astype(np.int64)
    upper = np.random.default_rng(seed).binomial(counts, keep) / keep
    name = f"{graph.name} at {100 * keep:g}%".strip()
    return as_graph(upper + upper.T, labels=graph.labels, coordinates=graph.coordinates, name=name)


class State(NamedTuple):
    """An interval of a recording in which the planted communities are constant.

    Attributes
    ----------
    name : str
        The name of the state, which is also that of the event at its start.
    start, stop : float
        The limits of the interval, in seconds.
    labels : tuple of int
        The community of each channel.
    """

    name: str
    start: float
    stop: float
    labels: tuple[int, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeizureRecording(Recording):
    """A `Recording` with its planted communities.

    Attributes
    ----------
    states : tuple of State
        The consecutive states.
    """

    states: tuple[State, ...]

    def planted(self, times: ArrayLike) -> IntArray:
        """Look up the planted communities.

        Parameters
        ----------
        times : array of shape (times,)
            The times, in seconds.

        Returns
        -------
        ndarray of shape (times, channels)
            The community of each channel at each time.
        """
        change_times = [state.start for state in self.states[1:]]
        labels = np.array([state.labels for state in self.states])
        return labels[np.searchsorted(change_times, np.asarray(times, dtype=float), side="right")]


def seizure_recording(
    *,
    duration: float = 120.0,
    sfreq: float = 256.0,
    noise: float = 0.8,
    leak: float = 0.0,
    seed: int = 0,
) -> SeizureRecording:
    """Generate 16 contacts that pass through four states, each with its own communities.

    Parameters
    ----------
    duration : float, default 120.0
        The length in seconds. The states change at 30%, 50% and 75% of it, and each change is an
        event.
    sfreq : float, default 256.0
        The sampling rate, in Hz.
    noise : float, default 0.8
        The amplitude of each contact's noise, relative to the signal that its community shares.
    leak : float, default 0.0
        The fraction of its neighbors' signals that each contact receives, which links communities.
    seed : int, default 0
        The seed of the signals.

    Returns
    -------
    SeizureRecording
        A valid input for `track_communities`. `signals` has shape (16, samples), in volts.

    Examples
    --------
    >>> seizure_recording(duration=20).planted([1, 12]).max(axis=1) + 1
    array([4, 2])
    """
    n_samples = round(
        check_positive("duration", duration, "s") * check_positive("sfreq", sfreq, "Hz")
    )
    if n_samples < SEIZURE_MIN_SAMPLES:
        raise InputError(
            f"Four states need at least {SEIZURE_MIN_SAMPLES} samples, but there are {n_samples}. "
            "Raise `duration=` or `sfreq=`."
        )
    n_contacts = SEIZURE_CONTACT_COUNT
    check_memory(
        RECORDING_BYTES_PER_SAMPLE * n_contacts * n_samples, f"A recording of {duration:g} s"
    )
    rng = np.random.default_rng(seed)
    boundaries = [*(round(phase.start_fraction * n_samples) for phase in SEIZURE_PHASES), n_samples]
    mixing = np.eye(n_contacts) + leak * (np.eye(n_contacts, k=1) + np.eye(n_contacts, k=-1))
    signals = np.empty((n_contacts, n_samples))
    states = []
    for phase, (start, stop) in zip(SEIZURE_PHASES, pairwise(boundaries), strict=True):
        labels = [int(digit) for digit in phase.communities]
        frequency = phase.rhythm_hz / sfreq
        sources = _draw_rhythmic_noise(rng, max(labels) + 1, stop - start, frequency)
        sources -= COMMON_MODE_REMOVAL * sources.mean(axis=0)
        contact_noise = noise * _draw_rhythmic_noise(rng, n_contacts, stop - start, frequency)
        gains = BASE_AMPLITUDE_VOLTS * phase.amplitude * mixing
        signals[:, start:stop] = gains @ (sources[labels] + contact_noise)
        states.append(State(phase.name, start / sfreq, stop / sfreq, tuple(labels)))
    return _build_recording("synthetic seizure", signals, sfreq, states)


def planted_recording(
    n: int = 64,
    communities: int = 4,
    r: float = 0.3,
    *,
    changes: Sequence[float] = (),
    share: float = 0.25,
    duration: float = 120.0,
    exponent: float = 1.0,
    seed: int = 0,
) -> SeizureRecording:
    """Generate colored noise at 256 Hz with planted communities, the first two anti-correlated.

    Parameters
    ----------
    n : int, default 64
        The number of channels.
    communities : int, default 4
        The number of communities.
    r : float, default 0.3
        The correlation within a community. With 0, the channels are independent.
    changes : sequence of float, optional
        The times, in seconds, at which some channels move to other communities.
    share : float, default 0.25
        The fraction of the channels that moves at each change.
    duration : float, default 120.0
        The length in seconds.
    exponent : float, default 1.0
        The power spectrum is proportional to ``1 / f**exponent``.
    seed : int, default 0
        The seed of the signals and of the communities.

    Returns
    -------
    SeizureRecording
        A valid input for `track_communities`.

    Examples
    --------
    >>> before, after = planted_recording(16, changes=[5], duration=10).planted([4, 6])
    >>> int((before != after).sum())
    4
    """
    check_count("communities", communities, 2)
    check_count("n", n, communities)
    times = [0, *changes, check_positive("duration", duration, "s")]
    for name, value in (("r", r), ("share", share)):
        if not 0 <= value <= 1:
            raise InputError(f"`{name}=` takes a number from 0 to 1, not {value!r}.")
    min_interval = PLANTED_MIN_STATE_SAMPLES / PLANTED_SFREQ
    if not np.diff(times).min() >= min_interval:
        raise InputError(
            f"`changes=` takes increasing times that split the {duration:g} s into intervals of "
            f"at least {min_interval:g} s, not {changes!r}."
        )
    boundaries = [round(PLANTED_SFREQ * time) for time in times]
    n_samples = boundaries[-1]
    check_memory(RECORDING_BYTES_PER_SAMPLE * n * n_samples, f"A recording of {duration:g} s")

    def compute_gain(frequencies: FloatArray) -> FloatArray:
        clipped: FloatArray = frequencies.clip(frequencies[1])  # keeps the gain finite at 0 Hz
        return clipped ** (-exponent / 2)

    rng = np.random.default_rng(seed)
    noise = _draw_colored_noise(rng, n + communities, n_samples, compute_gain)
    signals = np.sqrt(1 - r) * noise[:n]
    sources = np.sqrt(r) * noise[n:]
    sources[1] = np.sqrt(1 - OPPOSED_CORRELATION**2) * sources[1] + OPPOSED_CORRELATION * sources[0]
    labels = rng.permutation(n) % communities
    states = []
    for index, (start, stop) in enumerate(pairwise(boundaries)):
        signals[:, start:stop] += sources[labels, start:stop]
        interval = (start / PLANTED_SFREQ, stop / PLANTED_SFREQ)
        states.append(State(f"state {index}", *interval, tuple(labels.tolist())))
        is_moving = rng.permutation(n) < share * n
        labels = (labels + is_moving * rng.integers(1, communities, n)) % communities
    return _build_recording("planted communities", signals, PLANTED_SFREQ, states)


def _build_recording(
    name: str, signals: FloatArray, sfreq: float, states: list[State]
) -> SeizureRecording:
    """Wrap `signals` as a recording with an event at each change of state."""
    return SeizureRecording(
        channel_names=tuple(f"HC{index + 1}" for index in range(len(signals))),
        sfreq=float(sfreq),
        n_samples=signals.shape[1],
        read=lambda start, stop: signals[:, start:stop].copy(),
        events=tuple(Event(state.start, 0.0, state.name) for state in states[1:]),
        name=name,
        states=tuple(states),
    )


def _draw_colored_noise(
    rng: np.random.Generator,
    n_channels: int,
    n_samples: int,
    compute_gain: Callable[[FloatArray], FloatArray],
) -> FloatArray:
    """Draw noise of unit variance, filtered by a gain at each frequency in cycles per sample."""
    frequencies = np.fft.rfftfreq(n_samples).astype(np.float64, copy=False)
    spectrum = np.fft.rfft(rng.normal(size=(n_channels, n_samples))) * compute_gain(frequencies)
    noise = np.fft.irfft(spectrum, n_samples)
    standardized: FloatArray = noise / noise.std(axis=1, keepdims=True)
    return standardized


def _draw_rhythmic_noise(
    rng: np.random.Generator, n_channels: int, n_samples: int, frequency: float
) -> FloatArray:
    """Draw noise of unit variance with a broad peak at `frequency` cycles per sample."""
    peak_frequency = min(frequency, MAX_RHYTHM_FREQUENCY)

    def compute_gain(frequencies: FloatArray) -> FloatArray:
        ratios = frequencies / peak_frequency
        background = (1 + ratios / 2) ** -0.5  # 1 / f in power at high frequencies
        return background + np.exp(-2 * (ratios - 1) ** 2)

    return _draw_colored_noise(rng, n_channels, n_samples, compute_gain)
