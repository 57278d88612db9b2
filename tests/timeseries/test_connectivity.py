"""`sliding_correlation` and `sliding_coherence`, against NumPy and SciPy."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.signal import coherence

from heatwire import maximize_modularity, sliding_coherence, sliding_correlation
from heatwire.errors import InputError


@pytest.fixture
def signals():
    rng = np.random.default_rng(0)
    return rng.normal(size=(6, 3)) @ rng.normal(size=(3, 1000)) + rng.normal(size=(6, 1000))


def compute_reference_correlations(signals, window, step):
    starts = range(0, signals.shape[1] - window + 1, step)
    windows = [signals[:, start : start + window].astype(float) for start in starts]
    return np.array([np.corrcoef(samples) for samples in windows])


@pytest.mark.parametrize(
    "convert", [np.array, np.asfortranarray, np.float32, lambda signals: np.int16(signals * 3000)]
)
@pytest.mark.parametrize(
    ("window", "step"), [(100, 33), (200, 100), (256, 64), (70, 70), (9, 2000)]
)
def test_sliding_correlation_matches_numpy(signals, convert, window, step):
    actual = sliding_correlation(convert(signals), window=window, step=step)
    expected = compute_reference_correlations(convert(signals), window, step)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-13)
    assert np.array_equal(actual, actual.mT)


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e-5, 1e200])
def test_sliding_correlation_is_scale_invariant(signals, scale):
    actual = sliding_correlation(signals * scale, window=200)
    expected = compute_reference_correlations(signals, window=200, step=100)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("window", "step"), [(100, 20), (200, 100)])
def test_sliding_correlation_is_accurate_with_offsets_and_outliers(signals, window, step):
    signals[0] += 1e8
    signals[1, 200] = 1e12
    actual = sliding_correlation(signals, window=window, step=step)
    expected = compute_reference_correlations(signals, window, step)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("fill_value", [0.1, np.nan, np.inf])
@pytest.mark.parametrize(
    "measure",
    [sliding_correlation, partial(sliding_coherence, sfreq=100, band=(5, 30))],
)
def test_sliding_measures_give_zero_rows_for_flat_channels(signals, fill_value, measure):
    expected = measure(signals, window=100, step=100)
    expected[3, :2] = 0
    expected[3, :, :2] = 0
    signals[:2, 300:400] = fill_value
    actual = measure(signals, window=100, step=100)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-13)
    assert np.argwhere(maximize_modularity(actual).labels < 0).tolist() == [[3, 0], [3, 1]]


@pytest.mark.parametrize("segment", [None, 33])
def test_sliding_coherence_matches_scipy(signals, segment):
    actual = sliding_coherence(signals, window=200, sfreq=99.5, band=(0, 30), segment=segment)
    for index, matrix in enumerate(actual):
        samples = signals[:, 100 * index :][:, :200]
        frequencies, spectra = coherence(
            samples[:, None], samples[None], 99.5, nperseg=segment or 50
        )
        expected = spectra[..., frequencies <= 30].mean(axis=-1)
        np.testing.assert_allclose(matrix, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda signals: sliding_correlation(signals.T, window=100), "channels x samples"),
        (lambda signals: sliding_correlation(signals[0], window=100), "shape"),
        (lambda signals: sliding_correlation(signals * 1j, window=100), "real"),
        (lambda signals: sliding_correlation(signals, window=0.5), "whole number"),
        (lambda signals: sliding_correlation(signals, window=10, step=0), "step"),
        (lambda signals: sliding_coherence(signals, window=100, sfreq=100, band=(10, 60)), "50 Hz"),
        (lambda signals: sliding_coherence(signals, window=100, sfreq=100, band=(9, 10)), "Widen"),
        (
            lambda signals: sliding_coherence(
                signals, window=99, sfreq=99, band=(1, 9), segment=99
            ),
            "two",
        ),
    ],
)
def test_sliding_measures_reject_invalid_input(signals, call, message):
    with pytest.raises(InputError, match=message):
        call(signals)


@pytest.mark.parametrize("shape", [(1000, 6), (150, 200)])
def test_sliding_correlation_reads_frame_columns_as_channels(shape):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=shape))
    np.testing.assert_allclose(sliding_correlation(frame, window=len(frame))[0], frame.corr())


@pytest.mark.parametrize("seed", range(12))
def test_sliding_correlation_is_accurate_and_symmetric_at_random_sizes(seed):
    rng = np.random.default_rng(seed)
    step = int(rng.integers(40, 120))
    steps_per_window = int(rng.integers(1, 12))
    window = step * steps_per_window
    channel_count = rng.integers(2, 150)
    signals = rng.normal(size=(channel_count, window + 14 * step)) + 50
    actual = sliding_correlation(signals, window=window, step=step)
    expected = compute_reference_correlations(signals, window, step)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-13)
    assert np.array_equal(actual, actual.mT)
