"""Recordings held as arrays and tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from heatwire import read_recording
from heatwire.errors import InputError
from heatwire.io.recordings import _arrays
from inputs.samples import write_hdf5

SIGNALS = np.random.default_rng(0).normal(size=(3, 40)).round(4)
NAMES = ("Fp1", "Fp2", "Cz")
DEFAULT_NAMES = ("0", "1", "2")
FRAME = pd.DataFrame(SIGNALS.T, columns=NAMES)
TIMES = 5 + np.arange(40) / 256


def assert_reads_signals(source, expected_names, **options):
    """Assert that `source` holds `SIGNALS` under `expected_names`, and return the recording."""
    recording = read_recording(source, sfreq=256, **options)
    assert recording.channel_names == expected_names
    assert np.array_equal(recording.signals, SIGNALS)
    assert np.array_equal(recording.read(7, 19), SIGNALS[:, 7:19])
    return recording


def test_read_recording_accepts_arrays_and_frames():
    assert_reads_signals(SIGNALS.tolist(), DEFAULT_NAMES)
    assert_reads_signals(FRAME, NAMES)
    assert_reads_signals(SIGNALS, ("a#1", "b", "a#2"), labels=["a", "b", "a"])


def test_read_recording_converts_masked_samples_to_nan():
    masked = read_recording(np.ma.masked_less(SIGNALS, 0), sfreq=1)
    assert np.array_equal(np.isnan(masked.signals), SIGNALS < 0)


def test_read_recording_requires_time_axis_for_more_channels_than_samples():
    with pytest.raises(InputError, match="`time_axis=0`"):
        read_recording(SIGNALS.T, sfreq=1)
    assert_reads_signals(SIGNALS.T, DEFAULT_NAMES, time_axis=0)
    assert_reads_signals(SIGNALS.T, NAMES, labels=NAMES)


def test_read_recording_requires_time_axis_for_unnamed_fmri_array(tmp_path):
    series = np.random.default_rng(0).normal(size=(150, 200))
    np.save(tmp_path / "bold.npy", series)
    for source in (series, tmp_path / "bold.npy"):
        with pytest.raises(InputError, match="`time_axis=0`"):
            read_recording(source, sfreq=0.5)
        assert read_recording(source, sfreq=0.5, time_axis=0).n_samples == 150
        assert read_recording(source, sfreq=0.5, time_axis=1).n_samples == 200
    names = [f"parcel {number}" for number in range(200)]
    assert read_recording(series, sfreq=0.5, labels=names).n_samples == 150
    assert read_recording(series, sfreq=256).n_samples == 200
    assert read_recording(series[:20], sfreq=0.5).n_samples == 200
    assert read_recording(np.tile(series, 6), sfreq=0.5).n_samples == 1200


@pytest.fixture(params=[0, 1000], ids=["on disk", "in memory"])
def array_storage(request, monkeypatch):
    """Run the test with the array read on demand, and with the array loaded whole."""
    monkeypatch.setattr(_arrays, "MAX_IN_MEMORY_VALUES", request.param)


@pytest.mark.usefixtures("array_storage")
def test_read_recording_reads_npy_with_label_file(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(SIGNALS))
    (tmp_path / "names.tsv").write_text("name\tsoz\nFp1\tTrue\nFp2\tFalse\nCz\tFalse\n")
    assert_reads_signals(tmp_path / "a.npy", NAMES, labels=tmp_path / "names.tsv")


@pytest.mark.usefixtures("array_storage")
def test_read_recording_reads_npz_with_names(tmp_path):
    np.savez(tmp_path / "a.npz", data=SIGNALS, names=NAMES, rate=256)
    assert_reads_signals(tmp_path / "a.npz", NAMES)


@pytest.mark.usefixtures("array_storage")
def test_read_recording_reads_matlab_struct(tmp_path):
    struct = {"x": SIGNALS, "names": np.array(NAMES, object), "fs": 256}
    savemat(tmp_path / "a.mat", {"EEG": struct})
    assert_reads_signals(tmp_path / "a.mat", NAMES)


@pytest.mark.usefixtures("array_storage")
def test_read_recording_reads_matlab_73(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "v73.mat", "w", userblock_size=512) as file:
        file["x"] = SIGNALS.T
    assert_reads_signals(tmp_path / "v73.mat", DEFAULT_NAMES)


@pytest.mark.usefixtures("array_storage")
def test_read_recording_reads_hdf5(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", {"run/x": SIGNALS})
    assert_reads_signals(path, DEFAULT_NAMES)


def test_read_recording_requires_variable_among_several_arrays(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"raw": SIGNALS * 2, "clean": SIGNALS})
    with pytest.raises(InputError, match=r"`variable=`.*'raw'.*'clean'"):
        read_recording(path, sfreq=1)
    assert_reads_signals(path, DEFAULT_NAMES, variable="clean")


def test_read_recording_rejects_pickled_objects(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, SIGNALS.astype(object))
    with pytest.raises(InputError, match="objects"):
        read_recording(path, sfreq=1)


TIMESTAMPS = pd.date_range("2020-01-01", periods=40, freq="s")
CSV_TEXT = FRAME.to_csv(index=False, lineterminator="\n")
TABLES = {
    "header": (FRAME.to_csv(index=False), NAMES),
    "quoted": (FRAME.to_csv(index=False, quoting=2), NAMES),
    "index": (FRAME.to_csv(), NAMES),
    "R": (FRAME.set_index(FRAME.index + 1).to_csv(sep=" ", index_label=False), NAMES),
    "European": (FRAME.to_csv(sep=";", decimal=",", index=False), NAMES),
    "title": ("Patient 3, rest\n\n" + FRAME.to_csv(sep="\t", index=False), NAMES),
    "units": (CSV_TEXT.replace("\n", "\nuV,uV,uV\n", 1), NAMES),
    "dashes": (CSV_TEXT.replace("\n", "\n-,-,-\n", 1), NAMES),
    "text column": (FRAME.assign(note=[""] * 9 + ["spike"] + [""] * 30).to_csv(index=False), NAMES),
    "empty column": (FRAME.assign(note="").to_csv(index=False), NAMES),
    "bare": (FRAME.to_csv(sep=" ", header=False, index=False), DEFAULT_NAMES),
    "numbered columns": (pd.DataFrame(SIGNALS.T).to_csv(index=False), DEFAULT_NAMES),
    "numbered both ways": (pd.DataFrame(SIGNALS.T).to_csv(), DEFAULT_NAMES),
    "unnamed time column": (FRAME.set_index(TIMES).to_csv(header=False), ("1", "2", "3")),
    "time stamps": (FRAME.set_index(TIMESTAMPS).to_csv(), NAMES),
    "AFNI": ("#7\t#9\t#21\n" + FRAME.to_csv(sep="\t", header=False, index=False), ("7", "9", "21")),
    "savetxt": ("# " + FRAME.to_csv(sep=" ", index=False), NAMES),
    "channels in rows": (FRAME.T.to_csv(header=False), NAMES),
    "channels in rows, numbered": (FRAME.T.to_csv(), NAMES),
    "channels in rows, timed": (FRAME.set_index(TIMES).T.to_csv(index_label="channel"), NAMES),
}


@pytest.mark.parametrize("layout", TABLES)
def test_read_recording_parses_table_layouts(tmp_path, layout):
    text, names = TABLES[layout]
    path = tmp_path / "a.csv"
    path.write_text(text, newline="")  # pandas has already written the platform's line ends
    assert_reads_signals(path, names)


def test_read_recording_takes_start_from_time_column_and_rejects_gaps(tmp_path):
    timed = FRAME.set_index(pd.Index(TIMES.round(3), name="Time (s)"))
    path = tmp_path / "a.csv"
    timed.to_csv(path)
    assert assert_reads_signals(path, NAMES).start_time == 5
    timed.drop(timed.index[20:23]).to_csv(path)
    with pytest.raises(InputError, match=r"jump from 5\.074 to 5\.09"):
        read_recording(path, sfreq=256)


def test_read_recording_keeps_missing_cells_and_rejects_empty_rows(tmp_path):
    frame = FRAME.copy()
    frame.iloc[5, 1] = np.nan
    path = tmp_path / "a.csv"
    frame.to_csv(path, index=False)
    assert np.argwhere(np.isnan(read_recording(path, sfreq=1).signals)).tolist() == [[1, 5]]
    frame.iloc[5] = np.nan
    frame.to_csv(path, index=False)
    with pytest.raises(InputError, match="Line 7 has only empty cells"):
        read_recording(path, sfreq=1)


@pytest.mark.parametrize(
    ("file", "shape"),
    [
        ("ecog_pt01/pt01_sz1_converted.npy", (84, 3001)),
        ("nitime/fmri_timeseries.csv", (31, 250)),
        ("neurolib/NAP_001/BOLD_rsfMRI.mat", (94, 355)),
    ],
)
def test_read_recording_reads_real_files(data_directory, file, shape):
    actual = read_recording(data_directory / file, sfreq=1)
    assert actual.signals.shape == shape


def test_read_recording_excludes_trailing_time_column():
    values = np.random.default_rng(0).normal(size=(50, 3))
    frame = pd.DataFrame(values, columns=list("abc")).assign(onset=np.arange(50) / 10)
    assert read_recording(frame, sfreq=10).channel_names == ("a", "b", "c")


def test_read_recording_names_channels_from_lookup_table(tmp_path):
    table = tmp_path / "atlas.tsv"
    table.write_text("index\tname\n21\tCz\n0\tnone\n7\tFp1\n9\tFp2\n")
    path = tmp_path / "a.1D"
    np.savetxt(path, SIGNALS.T, header="#7 #9 #21", comments="")
    assert_reads_signals(path, NAMES, labels=table)
    table.write_text("index\tname\tlobe\n3\tCz\tc\n1\tFp1\ta\n2\tFp2\tb\n")
    assert_reads_signals(SIGNALS, NAMES, labels=table)
    assert_reads_signals(SIGNALS, ("a", "b", "c"), labels=table, label_column="lobe")


def test_read_recording_rejects_time_axis_that_contradicts_names(tmp_path):
    """The arrays have 40 parcels and 3 volumes, so the longer axis is not time."""
    names = tuple(f"parcel{index}" for index in range(40))
    frame = pd.DataFrame(SIGNALS, index=TIMESTAMPS[:3], columns=names)
    frame.to_csv(tmp_path / "stamped.csv")
    frame.T.to_csv(tmp_path / "rows.csv", header=False)
    np.savez(tmp_path / "listed.npz", series=SIGNALS, names=names)
    for file_name, axis in [("stamped.csv", 0), ("rows.csv", 1), ("listed.npz", 0)]:
        with pytest.raises(InputError, match="which way time runs"):
            read_recording(tmp_path / file_name, sfreq=1)
        recording = read_recording(tmp_path / file_name, sfreq=1, time_axis=axis)
        assert recording.channel_names == names
        assert np.array_equal(recording.signals, SIGNALS.T)


def test_read_recording_takes_timing_from_cifti_series(tmp_path, run_cli):
    cifti = pytest.importorskip("nibabel").cifti2
    surface = cifti.BrainModelAxis.from_surface(np.arange(40), 40, "CortexLeft")
    parcels = cifti.ParcelsAxis.from_brain_models(
        [(f"p{index}", surface[index : index + 1]) for index in range(40)]
    )
    path = tmp_path / "a.ptseries.nii"
    cifti.Cifti2Image(SIGNALS, (cifti.SeriesAxis(4, 0.8, 3), parcels)).to_filename(path)
    recording = read_recording(path)
    assert recording.sfreq == 1.25
    assert recording.start_time == 4
    assert recording.channel_names[-1] == "p39"
    assert np.array_equal(recording.signals, SIGNALS.T)
    assert "1.25 Hz" in run_cli("inspect", path).output
    with pytest.raises(InputError, match=r"states 1\.25 Hz"):
        read_recording(path, sfreq=2)
    cifti.Cifti2Image(SIGNALS, (cifti.ScalarAxis(NAMES), parcels)).to_filename(path)
    with pytest.raises(InputError, match="not seconds x parcels"):
        read_recording(path)


def test_communities_command_requires_sfreq_for_signals_beside_scalar(tmp_path, run_cli):
    path = tmp_path / "bold.mat"
    savemat(path, {"ts": SIGNALS, "TR": 2.0})
    result = run_cli("communities", path)
    assert result.exit_code == 1
    assert "--sfreq" in result.output
    assert run_cli("communities", path, "--sfreq", "0.5").exit_code == 0
