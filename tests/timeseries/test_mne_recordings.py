"""Recordings that MNE reads."""

import numpy as np
import pytest

from edf_files import SAMPLES, write_edf
from heatwire import read_recording, track_communities
from heatwire.errors import InputError

mne = pytest.importorskip("mne")

MIXED_CHANNEL_NAMES = ["T3", "EKGL", "POL DC01", "TEMPO1", "EEG EOG2", "Status", "SpO2", "ECoG1"]


def make_raw(names="abcd", channel_types="seeg"):
    info = mne.create_info(list(names), 100, channel_types)
    return mne.io.RawArray(SAMPLES[: len(names)] * 1e-6, info, verbose="error")


def assert_has_samples(recording, rows, n_samples=1000):
    """Assert that `recording` holds these `rows` of `SAMPLES`, converted to volts."""
    np.testing.assert_allclose(recording.signals * 1e6, SAMPLES[rows, :n_samples], atol=1e-3)


@pytest.mark.parametrize("file_name", ["a.edf", "A.EDF", "a.bdf"])
def test_read_recording_reads_fractional_rate_and_annotation(tmp_path, file_name):
    annotations = "+2.5\x150.5\x14début\x14\0".encode()
    path = write_edf(tmp_path / file_name, "abc", record_seconds=1.0006, annotations=annotations)
    recording = read_recording(path)
    assert recording.sfreq == pytest.approx(100 / 1.0006)
    assert recording.events == ((2.5, 0.5, "début"),)
    assert_has_samples(recording, [0, 1, 2])


def test_read_recording_keeps_onset_of_non_utf8_annotation(tmp_path):
    path = write_edf(tmp_path / "a.edf", "abc", annotations=b"+2\x14d\xe9but\x14\0")
    assert read_recording(path).events == ((2, 0, "d\ufffdbut"),)


def test_read_recording_excludes_non_neural_channels_unless_named(tmp_path):
    path = write_edf(tmp_path / "a.edf", MIXED_CHANNEL_NAMES)
    recording = read_recording(path)
    assert recording.channel_names == ("T3", "TEMPO1", "ECoG1")
    assert "EKGL, POL DC01" in recording.notes[0]
    assert_has_samples(recording, [0, 3, 7])
    assert_has_samples(read_recording(path, channels=["EKGL", "T*"]), [1, 0, 3])
    assert_has_samples(read_recording(path, channels="*", exclude="T3"), [3, 7])


def test_read_recording_rejects_unknown_or_single_channel(tmp_path):
    path = write_edf(tmp_path / "a.edf", MIXED_CHANNEL_NAMES)
    with pytest.raises(InputError, match="'t3', but the channels are T3, EKGL"):
        read_recording(path, exclude=["t3"])
    with pytest.raises(InputError, match="at least 2 channels"):
        read_recording(path, channels="T3")


def test_read_recording_makes_duplicate_names_unique(tmp_path):
    recording = read_recording(write_edf(tmp_path / "a.edf", "aba"))
    assert recording.channel_names == ("a-0", "b", "a-1")
    assert_has_samples(recording, [0, 1, 2])


def test_read_recording_never_resamples_mixed_rates(tmp_path):
    path = write_edf(
        tmp_path / "a.edf", ["a", "ECG", "a", "b"], samples_per_record=[100, 200, 100, 50]
    )
    with pytest.raises(InputError, match=r"50 Hz for b; 100 Hz for a-0, a-1.*`exclude=`"):
        read_recording(path)
    recording = read_recording(path, exclude="b")
    assert recording.sfreq == 100
    assert_has_samples(recording, [0, 2])
    raw = mne.io.read_raw(path, verbose="error")
    with pytest.raises(InputError, match="below 200 Hz for a-0, a-1, b"):
        read_recording(raw)
    assert read_recording(raw.load_data(verbose="error")).n_samples == 2000


@pytest.mark.parametrize("file_name", ["a.edf", "a.bdf"])
def test_read_recording_rejects_discontinuous_edf_only_with_gaps(tmp_path, file_name):
    assert_has_samples(
        read_recording(write_edf(tmp_path / file_name, "ab", continuity="D")), [0, 1]
    )
    path = write_edf(tmp_path / file_name, "ab", continuity="D", record_onsets=[0, 1, 2, 63, 64])
    for source in (path, mne.io.read_raw(path, verbose="error")):
        with pytest.raises(InputError, match="gap of 60 s after 3 s"):
            read_recording(source)


def test_read_recording_reports_truncated_file(tmp_path):
    path = write_edf(tmp_path / "a.edf", "ab")
    content = path.read_bytes()
    path.write_bytes(content[:-100])
    recording = read_recording(path)
    assert "truncated" in recording.notes[0]
    assert_has_samples(recording, [0, 1], n_samples=900)
    for length in (0, 100, 300, 1024, 1100):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match=r"a\.edf"):
            track_communities(path)


def test_read_recording_rejects_conflicting_sfreq(tmp_path):
    with pytest.raises(InputError, match="states 100 Hz"):
        read_recording(write_edf(tmp_path / "a.edf", "ab"), sfreq=256)


@pytest.mark.parametrize("suffix", [".vhdr", ".eeg"])
def test_read_recording_reads_brainvision_breaks_and_bad_intervals(tmp_path, suffix):
    (tmp_path / "a.eeg").write_bytes(SAMPLES[:2, :1000].T.astype("<i2").tobytes())
    (tmp_path / "a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "MarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=2\n"
        "SamplingInterval=10000\n[Binary Infos]\nBinaryFormat=INT_16\n[Channel Infos]\n"
        "Ch1=a,,1,uV\nCh2=b,,1,uV\n"
    )
    (tmp_path / "a.vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "[Marker Infos]\nMk1=New Segment,,1,1,0\nMk2=New Segment,,251,1,0\n"
        "Mk3=Bad Interval,Userdefined,601,200,0\n"
    )
    recording = read_recording(tmp_path / f"a{suffix}")
    assert_has_samples(recording, [0, 1])
    assert recording.find_good_ranges() == [(0, 250), (250, 600), (800, 1000)]
    assert {file.suffix for file in recording.files} == {".vhdr", ".eeg"}


@pytest.mark.parametrize("from_file", [False, True])
def test_track_communities_uses_types_bad_marks_and_clock_of_cropped_raw(tmp_path, from_file):
    raw = make_raw("abcde", ["seeg", "ecg", "ecog", "seeg", "stim"])
    raw.info["bads"] = ["d"]
    raw.set_annotations(mne.Annotations([7, 9.5], [0, 1], ["onset", "BAD_movement"]))
    source = raw.crop(5, 13)
    if from_file:
        source = tmp_path / "a_raw.fif"
        raw.save(source, verbose="error")
    actual = track_communities(source, window=1, step=1, events={"drug": 6})
    assert actual.node_labels == ("a", "c")
    assert actual.notes[:2] == ("left out as not brain signals: b, e", "left out as marked bad: d")
    assert [event.onset for event in actual.events] == [6, 7, 9.5]
    assert actual.times.tolist() == [5.5, 6.5, 7.5, 8.5, 11.5, 12.5]


def test_track_communities_skips_joins_and_does_not_modify_raw():
    raw = mne.concatenate_raws([make_raw(), make_raw()], verbose="error")
    original_signals = raw.get_data()
    actual = track_communities(raw, window=3, step=3, band=(1, 20), reference="average")
    window_across_join = 6
    assert actual.times.tolist() == [
        3 * index + 1.5 for index in range(13) if index != window_across_join
    ]
    assert np.array_equal(raw.get_data(), original_signals)


def test_read_recording_reads_real_ecog(data_directory):
    recording = read_recording(data_directory / "ecog_mne/sample_ecog.edf")
    assert len(recording.channel_names) == 76
    assert recording.sfreq == pytest.approx(999.412, abs=1e-3)
    assert recording.events == ((10.22874, 0, "eeg sz start"),)


def test_read_recording_uses_misc_channels_only_without_neural_types():
    def read_channel_names(channel_types):
        info = mne.create_info(list("abc"), 100.0, channel_types)
        return read_recording(mne.io.RawArray(SAMPLES[:3], info, verbose="error")).channel_names

    assert read_channel_names("misc") == ("a", "b", "c")
    assert read_channel_names(["misc", "seeg", "seeg"]) == ("b", "c")


def test_inspect_command_describes_recording(tmp_path, run_cli):
    write_edf(tmp_path / "a.edf", ["G1", "G2", "EKG"])
    result = run_cli("inspect", tmp_path / "a.edf")
    fields = {line[:14].strip(): line[15:] for line in result.output.splitlines()[1:]}
    assert result.exit_code == 0
    assert fields["read"] == "left out as not brain signals: EKG"
    assert fields["channels"] == "2 (G1, G2)"
    assert fields["rate"] == "100 Hz"
    assert fields["duration"] == "10 s"


def test_read_recording_prefers_declared_type_to_name():
    names = ["DC9", "DC10", "DC11", "LA1", "LA2"]
    assert read_recording(make_raw(names, "seeg")).channel_names == tuple(names)
    assert read_recording(make_raw(names, "eeg")).channel_names == ("LA1", "LA2")


def test_read_recording_classifies_untyped_channels_by_name():
    non_neural_names = [
        "DC1",
        "POL $A1",
        "Erg1",
        "Plet",
        "Temp",
        "HR",
        "Patient Event",
        "EXG3",
        *(f"DC{number}" for number in range(2, 32)),
    ]
    neural_names = ["Temporal_Sup_L", "TEMP1", "PR1", "ADC1", "THAL2", "x"]
    actual = read_recording(
        np.eye(44, 50), sfreq=1, labels=non_neural_names + neural_names, exclude="x"
    )
    assert actual.channel_names == tuple(neural_names[:-1])
    assert actual.notes == (
        f"left out as not brain signals: {', '.join(non_neural_names)}",
        "left out as asked: x",
    )


def test_read_recording_treats_persyst_gap_as_break(tmp_path):
    (tmp_path / "a.dat").write_bytes(SAMPLES[:2, :1000].T.astype("<i2").tobytes())
    (tmp_path / "a.lay").write_text(
        "[FileInfo]\nFile=a.dat\nFileType=Interleaved\nSamplingRate=100\nHeaderLength=0\n"
        "Calibration=1\nWaveformCount=2\nDataType=0\n[Patient]\nSex=m\nHand=r\nBirthDate=//\n"
        "TestDate=01/02/2020\nTestTime=23:59:58\n[ChannelMap]\nA=1\nB=2\n"
        "[SampleTimes]\n0=86398\n300=1.001\n450=62.501\n[Comments]\n1,0,0,0,start\n"
    )
    for source in (tmp_path / "a.lay", mne.io.read_raw(tmp_path / "a.lay", verbose="error")):
        recording = read_recording(source)
        assert recording.find_good_ranges() == [(0, 450), (450, 1000)]
        assert "a break at 4.5 s, whose 60 s" in recording.notes[-1]


@pytest.mark.parametrize("file_name", ["a.edf", "a.bdf"])
def test_read_recording_keeps_multiline_annotations(tmp_path, file_name):
    annotations = b"+1.25\x14one\x14\0+3.25\x152\x14bad\r\nlead\x14two\x14\0"
    onsets = np.arange(10) + 0.25
    path = write_edf(tmp_path / file_name, "ab", annotations=annotations, record_onsets=onsets)
    recording = read_recording(path)
    assert recording.events == ((1, 0, "one"), (3, 2, "bad lead"), (3, 2, "two"))
    assert recording.bad_spans == ((3, 5),)


def test_inspect_command_shows_mne_warnings(tmp_path, run_cli):
    result = run_cli("inspect", write_edf(tmp_path / "a.edf", "ab", record_seconds=0))
    assert "MNE warns: Header information is incorrect for record length" in result.output


def test_read_recording_rejects_file_without_signals(tmp_path):
    with pytest.raises(InputError, match="No signals"):
        read_recording(write_edf(tmp_path / "a.edf", ""))


def test_inspect_command_accepts_channel_flags(tmp_path, run_cli):
    path = write_edf(tmp_path / "a.edf", "abc", samples_per_record=[100, 100, 50])
    assert "--channels or --exclude" in run_cli("inspect", path).output
    for flags in (["--exclude", "c"], ["--channels", "a,b"]):
        assert "2 (a, b)" in run_cli("inspect", path, *flags).output


def test_read_recording_detects_resampled_channel_after_renaming(tmp_path):
    path = write_edf(tmp_path / "a.edf", "abc", samples_per_record=[100, 100, 50])
    raw = mne.io.read_raw(path, verbose="error").rename_channels({"a": "c", "c": "a"})
    with pytest.raises(InputError, match=r"below 100 Hz for a\."):
        read_recording(raw)
    assert_has_samples(read_recording(raw, exclude="a"), [0, 1])


def test_read_recording_reads_montage_and_line_frequency_of_raw():
    raw = make_raw()
    assert read_recording(raw).coordinates is None
    positions = {"c": [0.01, 0.02, 0.03], "a": [0.04, 0.05, 0.06]}
    montage = mne.channels.make_dig_montage(positions, coord_frame="head")
    raw.set_montage(montage, on_missing="ignore")
    raw.info["line_freq"] = 50
    recording = read_recording(raw, exclude="b")
    expected = [positions["a"], positions["c"], [np.nan] * 3]
    np.testing.assert_allclose(recording.coordinates, expected)
    assert recording.line_frequency == 50


def test_read_recording_matches_coordinate_table_by_name(tmp_path):
    table = tmp_path / "coordinates.csv"
    table.write_text("name,x,y,z\nc,3,3,3\na,1,1,1\nb,2,2,2\n")
    path = write_edf(tmp_path / "a.edf", "abc")
    assert read_recording(path, coordinates=table).coordinates[:, 0].tolist() == [1, 2, 3]
    named = read_recording(path, labels=table)
    assert named.channel_names == ("a", "b", "c")
    assert named.coordinates[:, 0].tolist() == [1, 2, 3]
    with pytest.raises(InputError, match="lists a, b at other positions"):
        read_recording(write_edf(tmp_path / "b.edf", "abd"), labels=table)
    with pytest.raises(InputError, match="lists c, a, b, but the channels are x"):
        read_recording(path, labels=list("xyz"), coordinates=table)
    unnamed = read_recording(SAMPLES[:3], sfreq=1, labels=table, exclude="a")
    assert unnamed.coordinates[:, 0].tolist() == [3, 2]


def test_read_recording_ends_header_field_at_zero_byte(tmp_path):
    path = write_edf(tmp_path / "a.edf", "ab")
    content = bytearray(path.read_bytes())
    content[244:252] = b"1\0 junk "  # the record duration
    path.write_bytes(content)
    assert_has_samples(read_recording(path), [0, 1])


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        (b"+1\x14\x14+2.5\x14onset\x14\0", [(2.5, 0, "onset")]),
        (b"+1\x14bad\x14+2\x153\x14b\x14+7\x14c\x14\0", [(1, 0, "bad"), (2, 3, "b"), (7, 0, "c")]),
        (b"+1\x14\x14+4\x152\x14bad\x14\0", [(4, 2, "bad")]),
        (
            b"+1\x14-5\x14mA\x14\0+2\x14mA\x14+5\x14\0",
            [(1, 0, "-5"), (1, 0, "mA"), (2, 0, "+5"), (2, 0, "mA")],
        ),
    ],
)
def test_read_recording_separates_joined_annotation_lists(tmp_path, annotations, expected):
    recording = read_recording(write_edf(tmp_path / "a.edf", "abc", annotations=annotations))
    actual = [(event.onset, event.duration, event.description) for event in recording.events]
    assert actual == expected
    expected_spans = [(onset, onset + length) for onset, length, text in expected if text == "bad"]
    assert list(recording.bad_spans) == expected_spans
