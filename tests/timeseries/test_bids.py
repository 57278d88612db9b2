"""The sidecar files of BIDS recordings."""

import csv
import shutil

import numpy as np
import pytest

from edf_files import SAMPLES, write_edf
from heatwire import read_recording
from heatwire.errors import InputError

mne = pytest.importorskip("mne")
NAMES = ["POL A1", "EEG A2-Ref", "A03", "DC10", "Aux"]
CHANNELS_TSV = (
    "name\ttype\tstatus\nDC10\tSEEG\tn/a\nA3\tMISC\tgood\na2\tSEEG\tbad\nA1\tECOG\tgood\n"
)
RUN_PREFIX = "sub-1/ses-a/ieeg/sub-1_ses-a_task-x_run-01"


@pytest.fixture
def write_dataset(tmp_path):
    """Return a function that writes sidecars by relative path, and returns the recording's path."""

    def write_files(files, **options):
        required_files = {"dataset_description.json": "{}", f"{RUN_PREFIX}_ieeg.edf": ""}
        for name, text in (required_files | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return write_edf(tmp_path / f"{RUN_PREFIX}_ieeg.edf", NAMES, **options)

    return write_files


@pytest.mark.parametrize(
    "prefix",
    [f"{RUN_PREFIX}_", "sub-1/ses-a/ieeg/sub-1_ses-a_task-x_", "sub-1/sub-1_run-1_", "task-x_", ""],
)
def test_read_recording_inherits_channels_sidecar_and_matches_names(
    write_dataset, tmp_path, prefix
):
    recording = read_recording(write_dataset({f"{prefix}channels.tsv": CHANNELS_TSV}))
    assert recording.channel_names == ("POL A1", "DC10")
    assert recording.notes[:2] == (
        "left out as marked bad: EEG A2-Ref",
        "left out as not brain signals: A03, Aux",
    )
    assert tmp_path / f"{prefix}channels.tsv" in recording.files


def test_read_recording_uses_only_most_specific_sidecar(write_dataset):
    other_prefixes = [
        "task-x",
        "sub-1/ses-a/ieeg/sub-1",
        RUN_PREFIX.replace("run-01", "run-10"),
        f"{RUN_PREFIX}_acq-b",
    ]
    files = {f"{prefix}_channels.tsv": "invalid" for prefix in other_prefixes}
    path = write_dataset(files | {f"{RUN_PREFIX}_channels.tsv": CHANNELS_TSV})
    assert len(read_recording(path).channel_names) == 2


def test_read_recording_rejects_equally_specific_sidecars(write_dataset):
    equally_specific = {
        "sub-1/ses-a/ieeg/sub-1_task-x_events.tsv": "",
        "sub-1/ses-a/ieeg/sub-1_run-1_events.tsv": "",
    }
    with pytest.raises(InputError, match="Several sidecar files"):
        read_recording(write_dataset(equally_specific))


def test_read_recording_ignores_unrelated_tables_outside_dataset(tmp_path):
    for name in ("events.tsv", "channels.tsv", "night_events.tsv"):
        (tmp_path / name).write_text("invalid")
    (tmp_path / "night_channels.tsv").write_text(CHANNELS_TSV)
    assert len(read_recording(write_edf(tmp_path / "sub-1_ieeg.edf", NAMES)).channel_names) == 3
    assert len(read_recording(write_edf(tmp_path / "night_2.edf", NAMES)).channel_names) == 2


def test_read_recording_matches_sidecar_by_names_or_labels(write_dataset, tmp_path):
    path = write_dataset({f"{RUN_PREFIX}_channels.tsv": CHANNELS_TSV})
    assert read_recording(path, labels=[*"abcd", "EKG"]).channel_names == ("a", "d")
    write_edf(path, "vwxyz")
    with pytest.raises(InputError, match=r"names do not match.*`labels=`"):
        read_recording(path)
    assert read_recording(path, labels=NAMES).channel_names == ("POL A1", "DC10")
    table = tmp_path / f"{RUN_PREFIX}_channels.tsv"
    assert read_recording(SAMPLES[:4], sfreq=1, labels=table).channel_names == ("DC10", "A1")


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("channels.tsv", "", "channels.tsv"),
        ("channels.tsv", "/annex/objects/MD5E-s68--0f.tsv\n", "no column 'name'"),
        ("channels.tsv", CHANNELS_TSV.replace("a2", "B2"), "names do not match"),
        ("channels.tsv", CHANNELS_TSV.replace("bad", "noisy"), "not 'noisy'"),
        ("channels.tsv", CHANNELS_TSV + "A1\tECOG\tbad\n", "2 times"),
        ("events.tsv", "time\tname\n1\tx\n", "no column 'onset'"),
        ("events.tsv", "onset\tduration\n0:04\t0\n", "must hold numbers"),
        ("events.tsv", "onset\tduration\n4\tinf\n", "infinite"),
        ("events.tsv", "onset\tduration\n4\t-1\n", "negative"),
        ("electrodes.tsv", "name\tsize\nA1\t3\n", "no column 'x'"),
        ("ieeg.json", '{"PowerLineFrequency": 50,', "JSON"),
    ],
)
def test_read_recording_rejects_malformed_sidecar(write_dataset, suffix, text, message):
    path = write_dataset({f"{RUN_PREFIX}_{suffix}": text})
    with pytest.raises(InputError, match=message) as error:
        read_recording(path)
    assert f"run-01_{suffix}" in str(error.value)


@pytest.mark.usefixtures("require_symlinks")
@pytest.mark.parametrize("suffix", ["channels.tsv", "events.tsv", "electrodes.tsv", "ieeg.json"])
def test_read_recording_rejects_unfetched_sidecar(write_dataset, tmp_path, suffix):
    path = write_dataset({})
    (tmp_path / f"{RUN_PREFIX}_{suffix}").symlink_to(tmp_path / "not fetched")
    with pytest.raises(InputError, match="datalad get"):
        read_recording(path)


@pytest.mark.parametrize("is_annexed", [False, True])
def test_read_recording_reads_sidecar_events_and_bad_spans(
    write_dataset, tmp_path, request, is_annexed
):
    rows = [
        "4.001\t0\tonset\t1",
        "6\t2\tBAD_lead\t2",
        "9\tn/a\tn/a\t7",
        "n/a\t0\tx\t1",
        "99\t0\tx\t1",
    ]
    events = "\n".join(["onset\tduration\ttrial_type\tvalue", *rows])
    path = write_dataset(
        {f"{RUN_PREFIX}_events.tsv": events}, annotations=b"+4\x14onset\x14\0+5\x14own\x14\0"
    )
    if is_annexed:  # git-annex replaces each large file by a symbolic link
        request.getfixturevalue("require_symlinks")
        target = path.rename(tmp_path / "annexed.edf")
        path.symlink_to(target)
    recording = read_recording(path)
    assert recording.events == ((4.001, 0, "onset"), (5, 0, "own"), (6, 2, "BAD_lead"), (9, 0, "7"))
    assert recording.bad_spans == ((6, 8),)
    assert recording.notes[0].startswith("2 events of sub-1")


def test_read_recording_accepts_empty_events_sidecar(write_dataset):
    path = write_dataset({f"{RUN_PREFIX}_events.tsv": "onset\tduration\ttrial_type\n"})
    assert read_recording(path).events == ()


def test_read_recording_reads_electrodes_and_line_frequency(write_dataset):
    electrodes = "name\tx\ty\tz\nA3\t7\t8\t9\nA1\t1\t2\t3\nA2\tn/a\tn/a\tn/a\n"
    files = {
        "sub-1/ses-a/ieeg/sub-1_ses-a_space-ACPC_electrodes.tsv": electrodes,
        "task-x_ieeg.json": '{"PowerLineFrequency": 60}',
        f"{RUN_PREFIX}_ieeg.json": '{"SamplingFrequency": 100}',
    }
    recording = read_recording(write_dataset(files))
    np.testing.assert_array_equal(recording.coordinates, [[1, 2, 3], [np.nan] * 3, [7, 8, 9]])
    assert recording.line_frequency == 60


def test_read_recording_reads_real_sidecars(data_directory, tmp_path):
    edfio = pytest.importorskip("edfio")
    for dataset_id in ("ds003029", "ds004100"):
        shutil.copytree(data_directory / "files" / dataset_id, tmp_path, dirs_exist_ok=True)
    tmp_path.chmod(0o700)  # copytree also copies the mode of a read-only source
    tables = sorted(tmp_path.glob("*_channels.tsv"))
    assert len(tables) == 4
    for table in tables:
        rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines(), delimiter="\t"))
        path = table.with_name(table.name.replace("channels.tsv", "ieeg.edf"))
        signals = [edfio.EdfSignal(np.arange(320.0), 1, label=row["name"]) for row in rows]
        edfio.Edf(signals).write(path)
        recording = read_recording(path)
        expected = tuple(
            row["name"] for row in rows if row["type"] != "MISC" and row["status"] == "good"
        )
        assert recording.channel_names == expected
        assert (recording.coordinates is not None) == ("HUP" in path.name)
        expected_onsets = [120, 317.998] if "task-ictal_acq-seeg" in path.name else []
        assert [event.onset for event in recording.events] == expected_onsets


def test_read_recording_accepts_sidecars_from_spreadsheet(write_dataset, tmp_path):
    path = write_dataset(
        {f"{RUN_PREFIX}_events.tsv": "\nOnset\tDuration\tTrial Type\n4\t0\tonset\n\t\t\n"}
    )
    text = "Name\tType\tUnits\r\nA1\tseeg\t\xb5V\r\nA2\tecg\t\xb5V\r\nA3\tseeg\r\n"
    (tmp_path / f"{RUN_PREFIX}_channels.tsv").write_bytes(text.encode("cp1252"))
    recording = read_recording(path)
    assert recording.channel_names == ("POL A1", "A03")
    assert recording.events == ((4, 0, "onset"),)


def test_read_recording_parses_quoted_event_types(write_dataset):
    text = 'onset\tduration\teventType\n0.5\t0\t"funny" aura\n1\t0\tsz\n'
    recording = read_recording(write_dataset({f"{RUN_PREFIX}_events.tsv": text}))
    assert [event.description for event in recording.events] == ["funny aura", "sz"]
    with pytest.raises(InputError, match="runs over rows"):
        read_recording(write_dataset({f"{RUN_PREFIX}_events.tsv": text.replace('y"', "y")}))


@pytest.mark.parametrize("missing", ["n/a", "NA", "NaN", "-", ""])
def test_read_recording_accepts_missing_values_in_sidecars(write_dataset, missing):
    files = {
        f"{RUN_PREFIX}_channels.tsv": f"name\ttype\tstatus\nA1\t{missing}\t{missing}\n",
        f"{RUN_PREFIX}_events.tsv": (
            f"onset\tduration\ttrial_type\tvalue\n1\t{missing}\t{missing}\t7\n2\t0\tnull\t8\n"
        ),
        f"{RUN_PREFIX}_ieeg.json": f'{{"PowerLineFrequency": "{missing}"}}',
    }
    recording = read_recording(write_dataset(files))
    assert "POL A1" in recording.channel_names
    assert recording.events == ((1, 0, "7"), (2, 0, "null"))
    assert recording.line_frequency is None


def test_read_recording_uses_hemoglobin_channels(write_dataset):
    text = "name\ttype\nA1\tNIRSCWHBO\nA2\tNIRSCWHBR\nA3\tACCEL\nDC10\tGYRO\nAux\tMISC\n"
    recording = read_recording(write_dataset({f"{RUN_PREFIX}_channels.tsv": text}))
    assert recording.channel_names == ("POL A1", "EEG A2-Ref")
