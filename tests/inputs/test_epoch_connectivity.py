"""Results of mne-connectivity that hold a matrix for each epoch."""

import numpy as np
import pytest

import heatwire
from heatwire.communities._precomputed import load_stack
from heatwire.errors import InputError

mne_connectivity = pytest.importorskip("mne_connectivity")

EPOCHS = np.random.default_rng(0).normal(size=(4, 5, 200))


def compute_connectivity(method, indices=None):
    return mne_connectivity.spectral_connectivity_time(
        EPOCHS, [10.0], method, indices=indices, sfreq=100, n_cycles=3, verbose="error"
    )


@pytest.mark.parametrize("indices", [None, np.tril_indices(5, -1), np.triu_indices(5, 1)])
def test_load_stack_mirrors_triangle_of_every_epoch(indices):
    result = compute_connectivity("coh", indices)
    lower = compute_connectivity("coh").get_data("dense")[..., 0]
    actual = load_stack(result, None).matrices.read_batch(slice(0, len(EPOCHS)))
    np.testing.assert_allclose(actual, lower + lower.mT)
    assert (heatwire.track_communities(result).labels >= 0).all()


@pytest.mark.parametrize("fill_value", [0, np.nan])
@pytest.mark.parametrize("flat_channel", [0, 2, 4])
def test_load_stack_zeroes_only_flat_channel_of_triangle(fill_value, flat_channel):
    stack = np.ones((3, 5, 5))
    stack[1, flat_channel] = np.nan
    stack[1, :, flat_channel] = np.nan
    expected = np.nan_to_num(stack) * (1 - np.eye(5))
    triangles = np.where(np.tri(5, k=-1, dtype=bool), stack, fill_value)
    actual = load_stack(triangles, None).matrices.read_batch(slice(0, 3))
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("read", [heatwire.track_communities, heatwire.as_graph])
def test_readers_reject_multivariate_measure(read):
    with pytest.raises(InputError, match="Use a bivariate measure"):
        read(compute_connectivity("mic", ([[0, 1]], [[2, 3]])))
