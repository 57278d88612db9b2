"""Recordings that MNE reads."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from heatwire._utils.formatting import format_list
from heatwire._utils.types import FloatArray
from heatwire.errors import InputError, import_extra
from heatwire.graph._labels import make_unique_labels
from heatwire.io.recordings._headers import EdfHeader, is_edf_or_bdf, iter_persyst_gaps
from heatwire.timeseries._channels import MAX_LISTED_CHANNELS, ChannelSource, ChannelStatus
from heatwire.timeseries._recording import Recording
from heatwire.timeseries._time_axis import Event

if TYPE_CHECKING:
    from mne.io import BaseRaw  # type: ignore[import-untyped]

NEURAL_TYPES = {"eeg", "ecog", "seeg", "dbs", "csd", "mag", "grad", "hbo", "hbr"}
DEFAULT_TYPES = {"eeg", "misc"}  # MNE assigns these when the file states no type

# BrainVision prefixes a description with the type of its marker.
BAD_SPAN_ANNOTATION = re.compile(r"(comment/)?bad", re.IGNORECASE)
# Joins made by MNE, EEGLAB and BrainVision. EEGLAB's duration is that of data already removed.
BREAK_ANNOTATION = re.compile(
    r"(comment/)?(edge( boundary)?|boundary)$|new segment/", re.IGNORECASE
)

# All of MNE's warnings are RuntimeWarnings, so only their text distinguishes them.
# The first two do not concern the signals, and one would quote patient details in a report.
IGNORED_WARNING = re.compile("patient information|naming conventions")
TRUNCATION_WARNING = "does not match the file size"
RESAMPLING_WARNING = "mixed sampling"
RESAMPLING_PROBE_SECONDS = 4  # a short read that still has samples of a slow channel


def open_raw_file(path: Path) -> ChannelSource:
    """Open a file with MNE. Its samples stay on disk."""
    if path.suffix.lower() in (".eeg", ".vmrk") and path.with_suffix(".vhdr").exists():
        path = path.with_suffix(".vhdr")  # BrainVision is opened by its header file
    raw, warning_notes = _read_raw(path)

    def open_channels(indices: list[int]) -> Recording:
        names = [raw.ch_names[index] for index in indices]
        selected_raw = raw
        irregular_events = None
        if is_edf_or_bdf(path):
            header = EdfHeader(path)
            irregular_events = header.read_irregular_events()
            _check_single_rate(names, [header.sampling_rates[index] for index in indices])
            if header.has_mixed_rates:
                # MNE resamples to the highest rate among the channels that it opens.
                selected_raw, _ = _read_raw(path, exclude=sorted(set(raw.ch_names) - set(names)))
        recording = _make_recording(selected_raw, names)
        if irregular_events is not None:  # they replace MNE's
            recording = add_annotations(
                replace(recording, events=(), bad_spans=()), irregular_events
            )
        files = tuple(dict.fromkeys([path, *recording.files]))
        return replace(recording, notes=warning_notes + recording.notes, files=files)

    return replace(wrap_raw(raw), open_channels=open_channels)


def wrap_raw(raw: "BaseRaw") -> ChannelSource:
    """Return the channels of an `mne.io.Raw`."""
    if not raw.ch_names:
        raise InputError(
            "No signals are in this recording, only annotations. Give the file with the signals."
        )

    def open_channels(indices: list[int]) -> Recording:
        # Reading a header also rejects a file with gaps, so it is done for a preloaded Raw too.
        headers = [
            EdfHeader(path) for path in _get_files(raw) if is_edf_or_bdf(path) and path.is_file()
        ]
        if not raw.preload and any(header.has_mixed_rates for header in headers):
            _check_not_resampled(raw, indices)
        return _make_recording(raw, [raw.ch_names[index] for index in indices])

    statuses = _get_channel_statuses(raw)
    coordinates = np.array([channel["loc"][:3] for channel in raw.info["chs"]])
    coordinates[~coordinates.any(axis=1)] = np.nan  # MNE writes zeros or NaN for an unknown one
    names = make_unique_labels(raw.ch_names)
    return ChannelSource(names, statuses, open_channels, coordinates=coordinates)


def _get_channel_statuses(raw: "BaseRaw") -> list[ChannelStatus | None]:
    """Derive each channel's status from its type. "misc" is used if no type is neural."""
    channel_types = raw.get_channel_types()
    usable_types = NEURAL_TYPES.intersection(channel_types) or {"misc"}
    statuses: list[ChannelStatus | None] = []
    for name, channel_type in zip(raw.ch_names, channel_types, strict=True):
        if channel_type not in usable_types:
            statuses.append(ChannelStatus.NON_NEURAL)
        elif name in raw.info["bads"]:
            statuses.append(ChannelStatus.BAD)
        elif channel_type in DEFAULT_TYPES:
            statuses.append(None)
        else:
            statuses.append(ChannelStatus.NEURAL)
    return statuses


def add_annotations(recording: Recording, events: list[Event]) -> Recording:
    """Add events from a file, and the bad spans and breaks that their descriptions mark."""
    bad_spans = [
        (event.onset, event.onset + event.duration)
        for event in events
        if BAD_SPAN_ANNOTATION.match(event.description)
    ]
    breaks = [
        (event.onset, event.onset) for event in events if BREAK_ANNOTATION.match(event.description)
    ]
    return replace(
        recording,
        events=tuple(sorted([*recording.events, *events])),
        bad_spans=tuple(dict.fromkeys([*recording.bad_spans, *bad_spans, *breaks])),
    )


@contextmanager
def _wrap_mne_errors() -> Iterator[None]:
    """Convert to `InputError` the exceptions of any type that MNE raises for a damaged file."""
    try:
        yield
    except (MemoryError, InputError):
        raise
    except Exception as error:
        cause = str(error).strip() or type(error).__name__
        raise InputError(
            f"MNE cannot read this recording ({cause}). Check that the file is complete, or "
            "export it again."
        ) from error


def _read_raw(path: Path, exclude: Sequence[str] = ()) -> tuple["BaseRaw", tuple[str, ...]]:
    """Return an `mne.io.Raw`, and MNE's warnings as notes. `exclude` applies to EDF and BDF."""
    mne = import_extra("mne", "mne")
    reader_options = {}
    if is_edf_or_bdf(path):
        # Clinical systems write annotations in many encodings, and every byte is valid Latin-1.
        reader_options = {"encoding": "latin-1", "exclude": exclude, "exclude_after_unique": True}
    with _wrap_mne_errors(), warnings.catch_warnings(record=True, action="always") as caught:
        raw = mne.io.read_raw(path, verbose="warning", **reader_options)
    if is_edf_or_bdf(path):
        utf8_by_latin1 = {
            text: text.encode("latin-1").decode(errors="replace")
            for text in set(raw.annotations.description)
        }
        raw.annotations.rename(utf8_by_latin1)
    return raw, _convert_warnings_to_notes(caught)


def _convert_warnings_to_notes(caught: list[warnings.WarningMessage]) -> tuple[str, ...]:
    messages = dict.fromkeys(
        " ".join(str(warning.message).split())
        for warning in caught
        if warning.category is RuntimeWarning
    )
    notes = []
    for message in messages:
        if IGNORED_WARNING.search(message):
            continue
        if TRUNCATION_WARNING in message:
            notes.append("the file's length differs from its header's; it may be truncated")
        else:
            notes.append(f"MNE warns: {message.rstrip('.')}")
    return tuple(notes)


def _get_files(raw: "BaseRaw") -> tuple[Path, ...]:
    return tuple(Path(name) for name in raw.filenames if name)


def _make_recording(raw: "BaseRaw", channel_names: list[str]) -> Recording:
    """Make a recording that reads the named channels of `raw` on demand."""
    picks = [raw.ch_names.index(name) for name in channel_names]

    def read_samples(start: int, stop: int) -> FloatArray:
        with _wrap_mne_errors():
            samples: FloatArray = raw.get_data(picks, start, stop, verbose="error")
        return samples

    sfreq = float(raw.info["sfreq"])
    files = _get_files(raw)
    layout_paths = [path.with_suffix(".lay") for path in files if path.suffix == ".dat"]
    gaps = [
        gap for path in layout_paths if path.is_file() for gap in iter_persyst_gaps(path, sfreq)
    ]
    if gaps and len(files) > 1:
        raise InputError("These joined Persyst files have gaps. Give them one at a time.")
    recording = Recording(
        channel_names=tuple(channel_names),
        sfreq=sfreq,
        n_samples=int(raw.n_times),
        read=read_samples,
        start_time=float(raw.first_time),
        bad_spans=tuple((gap.time, gap.time) for gap in gaps),
        line_frequency=raw.info["line_freq"],
        notes=tuple(
            f"a break at {gap.time:g} s, whose {gap.duration:g} s later times do not count"
            for gap in gaps
        ),
        files=files,
    )
    onsets = raw.annotations.onset.tolist()
    durations = raw.annotations.duration.tolist()
    descriptions = raw.annotations.description.tolist()
    return add_annotations(recording, list(map(Event, onsets, durations, descriptions)))


def _check_single_rate(names: Sequence[str], rates: Sequence[float]) -> None:
    """Reject channels that differ in sampling rate."""
    names_by_rate: dict[float, list[str]] = {}
    for name, rate in zip(names, rates, strict=True):
        names_by_rate.setdefault(rate, []).append(name)
    if len(names_by_rate) > 1:
        groups = "; ".join(
            f"{rate:g} Hz for {format_list(group, 20)}"
            for rate, group in sorted(names_by_rate.items())
        )
        raise InputError(
            f"The channels have different sampling rates: {groups}. Resampling would "
            "change their correlations, so keep one rate with `channels=` or `exclude=`."
        )


def _check_not_resampled(raw: "BaseRaw", indices: list[int]) -> None:
    """Reject channels that MNE resamples on each read, which distorts both ends of every chunk.

    They are identified by MNE's warning and not by the header, because they may have been renamed.
    """
    sfreq = raw.info["sfreq"]
    stop = min(raw.n_times - 1, int(RESAMPLING_PROBE_SECONDS * sfreq))

    def is_resampled(index: int) -> bool:
        with _wrap_mne_errors(), warnings.catch_warnings(record=True, action="always") as caught:
            raw.get_data([index], 0, stop, verbose="warning")
        return any(RESAMPLING_WARNING in str(warning.message) for warning in caught)

    resampled = [raw.ch_names[index] for index in indices if is_resampled(index)]
    if resampled:
        raise InputError(
            f"In the file, the rate is below {sfreq:g} Hz for "
            f"{format_list(resampled, MAX_LISTED_CHANNELS)}. Leave them out with `exclude=`, or "
            "call load_data() to let MNE resample them."
        )
