"""The layouts that particular programs give MATLAB, HDF5, NumPy and Matrix Market files."""

import bz2
import gzip
import sys

import numpy as np
import pytest
from scipy import io, sparse

import heatwire
from heatwire.errors import InputError, MissingExtraError
from heatwire.io.recordings import _arrays
from heatwire.io.recordings._fieldtrip import is_fieldtrip_file
from inputs.samples import (
    NAMES,
    fill_nodes,
    make_weights,
    write_hdf5,
    write_matlab_7,
    write_matlab_73,
)

SIGNALS = np.random.default_rng(0).normal(size=(len(NAMES), 400))


def make_fieldtrip_structure(trials):
    return {
        "label": list(NAMES),
        "trial": trials,
        "time": [np.arange(trial.shape[1])[None] / 200 - 0.5 for trial in trials],
        "fsample": np.array([[200.0]]),
        "sampleinfo": np.ones((len(trials), 2)),
        "hdr": {"label": [f"raw {name}" for name in NAMES]},
        "cfg": {"trl": np.ones((3, 3))},
    }


@pytest.fixture(params=[write_matlab_7, write_matlab_73])
def write_matlab(request):
    return request.param


@pytest.mark.parametrize("omitted_field", [None, "fsample"])
@pytest.mark.parametrize("max_in_memory_values", [10, 10**6])
def test_read_recording_reads_fieldtrip_trial(
    tmp_path, monkeypatch, write_matlab, omitted_field, max_in_memory_values
):
    monkeypatch.setattr(_arrays, "MAX_IN_MEMORY_VALUES", max_in_memory_values)
    structure = make_fieldtrip_structure([SIGNALS])
    structure.pop(omitted_field, None)
    path = write_matlab(tmp_path / "data.mat", data=structure)
    actual = heatwire.read_recording(path)
    assert is_fieldtrip_file(path)
    assert actual.channel_names == NAMES
    assert actual.sfreq == pytest.approx(200)
    assert actual.start_time == -0.5
    np.testing.assert_array_equal(actual.read(0, 400), SIGNALS)


@pytest.mark.parametrize("lengths", [(400, 400, 400), (400, 300, 200)])
def test_track_communities_rejects_several_fieldtrip_trials(tmp_path, write_matlab, lengths):
    structure = make_fieldtrip_structure([SIGNALS[:, :length] for length in lengths])
    path = write_matlab(tmp_path / "data.mat", data=structure)
    with pytest.raises(InputError, match="holds 3 trials"):
        heatwire.track_communities(path)


@pytest.mark.parametrize(
    "variables",
    [
        {"data": make_fieldtrip_structure([SIGNALS])},
        {"EEG": {"data": SIGNALS, "srate": np.array([[200.0]])}},
        {"signals": SIGNALS, "Fs": np.array([[200]])},
    ],
)
def test_read_recording_rejects_sfreq_that_file_contradicts(tmp_path, write_matlab, variables):
    path = write_matlab(tmp_path / "data.mat", **variables)
    with pytest.raises(InputError, match="the recording states 200 Hz"):
        heatwire.read_recording(path, sfreq=250)
    assert heatwire.read_recording(path, sfreq=200).duration == 2


@pytest.mark.parametrize("subject_count", [1, 3, 6])
def test_read_cohort_selects_conn_columns_by_name(tmp_path, write_matlab, subject_count):
    expected = np.stack([make_weights(seed=seed) for seed in range(subject_count)], axis=-1)
    extended = np.concatenate([expected, np.ones_like(expected[:, :1])], axis=1)
    path = write_matlab(
        tmp_path / "results.mat",
        Z=extended[:, ::-1].squeeze(),
        names=list(NAMES),
        names2=["Grey Matter", *NAMES[::-1]],
    )
    actual = heatwire.read_cohort(path)
    np.testing.assert_array_equal(np.stack(actual, axis=-1), expected)
    assert actual[0].labels == NAMES
    assert actual[0].notes == (
        "left out: the columns of 'names2' that are not in 'names' (Grey Matter)",
        "weights from the variable 'Z'",
    )


def test_read_recording_reads_large_dataset_with_dots_in_name(tmp_path, monkeypatch):
    monkeypatch.setattr(_arrays, "MAX_IN_MEMORY_VALUES", 10)
    path = write_hdf5(tmp_path / "signals.h5", {"v1.2.3.4.5/filtered_0.5Hz": SIGNALS})
    actual = heatwire.read_recording(path, sfreq=200)
    np.testing.assert_array_equal(actual.read(0, 400), SIGNALS)


@pytest.mark.parametrize("table_name", ["nodes", "labels", "subjects"])
def test_read_cohort_ignores_compound_table(tmp_path, table_name):
    expected = [make_weights(seed=0), make_weights(seed=1)]
    table = np.zeros(len(NAMES), dtype=[("name", "S8"), ("volume", "f8")])
    path = write_hdf5(tmp_path / "study.h5", {"weights": expected, table_name: table})
    np.testing.assert_array_equal(heatwire.read_cohort(path), expected)


def test_read_graph_needs_h5py_only_for_hdf5(tmp_path, monkeypatch):
    version_73 = write_matlab_73(tmp_path / "new.mat", weights=make_weights())
    version_7 = write_matlab_7(tmp_path / "old.mat", weights=make_weights())
    monkeypatch.setitem(sys.modules, "h5py", None)
    monkeypatch.delitem(sys.modules, "heatwire.io._hdf5", raising=False)
    np.testing.assert_array_equal(heatwire.read_graph(version_7), make_weights())
    with pytest.raises(MissingExtraError, match=r"pip install h5py$"):
        heatwire.read_graph(version_73)


@pytest.mark.parametrize(("suffix", "compressor"), [(".gz", gzip), (".bz2", bz2)])
def test_read_graph_keeps_isolated_node_of_compressed_matrix_market(tmp_path, suffix, compressor):
    expected = fill_nodes(make_weights(), [2], 0)
    io.mmwrite(tmp_path / "graph.mtx", sparse.coo_array(expected))
    path = tmp_path / f"graph.mtx{suffix}"
    path.write_bytes(compressor.compress((tmp_path / "graph.mtx").read_bytes()))
    actual = heatwire.read_graph(path, labels=NAMES)
    assert actual.name == "graph"
    np.testing.assert_array_equal(actual.weights, expected)


def test_read_graph_rejects_matrix_market_under_other_suffix(tmp_path):
    io.mmwrite(tmp_path / "graph.mtx", sparse.coo_array(make_weights()))
    path = (tmp_path / "graph.mtx").rename(tmp_path / "graph.txt")
    with pytest.raises(InputError, match=r"End its name in \.mtx"):
        heatwire.read_graph(path)


def test_read_graph_rejects_compressed_binary_file(tmp_path):
    with gzip.open(tmp_path / "graph.npy.gz", "wb") as file:
        np.save(file, make_weights())
    with pytest.raises(InputError, match="Unpack it first"):
        heatwire.read_graph(tmp_path / "graph.npy.gz")


@pytest.mark.parametrize(("file_name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_readers_reject_pickled_dict(tmp_path, file_name, save):
    path = tmp_path / file_name
    save(path, {"weights": make_weights(), "labels": NAMES})
    with pytest.raises(InputError, match="pickled Python objects"):
        heatwire.read_graph(path)
    with pytest.raises(InputError, match="pickled Python objects"):
        heatwire.read_recording(path, sfreq=100)


def test_read_graph_reads_dict_saved_as_separate_arrays(tmp_path):
    np.savez(tmp_path / "arrays.npz", weights=make_weights(), labels=NAMES)
    assert heatwire.read_graph(tmp_path / "arrays.npz").labels == NAMES
