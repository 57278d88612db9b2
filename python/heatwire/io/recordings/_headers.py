"""What MNE does not report of EDF, BDF and Persyst files: rates, gaps and some annotations."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from heatwire.errors import InputError
from heatwire.timeseries._time_axis import Event

BYTES_PER_SAMPLE = {".edf": 2, ".bdf": 3}

# The EDF header is a fixed part of 256 bytes, and then 256 bytes per signal, stored field by field.
HEADER_BLOCK_BYTES = 256
CONTINUITY_FIELD = slice(195, 197)  # the end of "EDF+C" or "EDF+D"
RECORD_DURATION_FIELD = slice(244, 252)
SIGNAL_COUNT_FIELD = slice(252, 256)
LABEL_OFFSET = 0  # bytes per signal that precede the field
LABEL_WIDTH = 16
SAMPLE_COUNT_OFFSET = 216
SAMPLE_COUNT_WIDTH = 8

ANNOTATION_LABELS = (b"EDF Annotations", b"BDF Annotations")
TEXT_SEPARATOR = b"\x14"
# A time-stamped annotation list (TAL) of EDF+. The first in a record gives the record's start time.
ANNOTATION_LIST = re.compile(
    rb"(?P<onset>[+-]\d+\.?\d*)(?:\x15(?P<duration>\d+\.?\d*))?\x14(?P<texts>[^\0]*)"
)
# Among the texts of a list, the start of another: an onset after one text and before the next.
JOINED_LIST = re.compile(rb"(?<=\x14)[+-]\d+\.?\d*(?:\x15\d+\.?\d*)?\x14(?=.)", re.DOTALL)

CLOCK_RESOLUTION = 1.001e-3  # seconds; clocks are written to the millisecond, and then rounded
SECONDS_PER_DAY = 86400


def is_edf_or_bdf(path: Path) -> bool:
    return path.suffix.lower() in BYTES_PER_SAMPLE


class EdfHeader:
    """The header of an EDF or BDF file that MNE has already opened, and so validated.

    A file with gaps between its records is rejected. edfio could parse the header too, but it
    loads a whole BDF file and rejects annotations in Latin-1.

    Attributes
    ----------
    sampling_rates : list of float
        The rate of each signal other than annotations, in Hz.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            fixed_header = file.read(HEADER_BLOCK_BYTES)
            n_signals = int(_trim_field(fixed_header[SIGNAL_COUNT_FIELD]))
            signal_header = file.read(HEADER_BLOCK_BYTES * n_signals)

        def split_field(offset: int, width: int) -> list[bytes]:
            starts = range(offset * n_signals, (offset + width) * n_signals, width)
            return [_trim_field(signal_header[start : start + width]) for start in starts]

        labels = split_field(LABEL_OFFSET, LABEL_WIDTH)
        sample_counts = list(map(int, split_field(SAMPLE_COUNT_OFFSET, SAMPLE_COUNT_WIDTH)))
        sample_bytes = BYTES_PER_SAMPLE[path.suffix.lower()]
        offsets = [0, *accumulate(sample_bytes * count for count in sample_counts)]

        self._path = path
        self._header_bytes = HEADER_BLOCK_BYTES * (1 + n_signals)
        self._record_bytes = offsets[-1]
        # MNE also replaces a duration of 0 by 1 s.
        self._record_seconds = float(_trim_field(fixed_header[RECORD_DURATION_FIELD])) or 1.0
        self._annotation_ranges = []  # byte offsets within a record
        self.sampling_rates = []
        for index, label in enumerate(labels):
            if label in ANNOTATION_LABELS:
                self._annotation_ranges.append((offsets[index], offsets[index + 1]))
            else:
                self.sampling_rates.append(sample_counts[index] / self._record_seconds)
        if fixed_header[CONTINUITY_FIELD] == b"+D":
            self._check_continuous()

    @property
    def has_mixed_rates(self) -> bool:
        return len(set(self.sampling_rates)) > 1

    def _iter_record_annotations(self) -> Iterator[bytes]:
        """Yield the annotation bytes of each complete record, without reading its samples."""
        if not self._annotation_ranges:
            return
        last_start = self._path.stat().st_size - self._record_bytes
        with self._path.open("rb", buffering=0) as file:
            for record_start in range(self._header_bytes, last_start + 1, self._record_bytes):
                parts = []
                for start, stop in self._annotation_ranges:
                    file.seek(record_start + start)
                    parts.append(file.read(stop - start))
                yield b"\0".join(parts)

    def _check_continuous(self) -> None:
        """Reject a file with gaps, because MNE would join its records and shift its events."""
        onsets = []
        for record_number, annotations in enumerate(self._iter_record_annotations(), 1):
            timestamp = ANNOTATION_LIST.match(annotations)
            if not timestamp:
                raise InputError(
                    f"Record {record_number} of this EDF+D file has no start time, so gaps cannot "
                    "be ruled out. Export the recording again, as EDF+C."
                )
            onsets.append(float(timestamp["onset"]))
        for record_number, (onset, next_onset) in enumerate(pairwise(onsets), 1):
            gap = next_onset - onset - self._record_seconds
            if abs(gap) > _compute_gap_tolerance(max(self.sampling_rates)):
                raise InputError(
                    f"This is a discontinuous (EDF+D) file with a gap of {gap:g} s after "
                    f"{record_number * self._record_seconds:g} s. Read as continuous, it would "
                    "give wrong times. Split it into continuous (EDF+C) files, as EDFbrowser can."
                )

    def read_irregular_events(self) -> list[Event] | None:
        """Read all annotations if MNE misreads any of them, and otherwise return None.

        MNE skips a list that contains a line feed, and takes the onset of a list for text if the
        zero byte before it is missing.
        """
        if not any(map(_is_irregular, self._iter_record_annotations())):
            return None
        events = []
        start_time = 0.0
        for index, annotations in enumerate(self._iter_record_annotations()):
            timestamp = ANNOTATION_LIST.match(annotations)
            if index == 0 and timestamp and timestamp["texts"].startswith(TEXT_SEPARATOR):
                start_time = float(timestamp["onset"])
            for onset, duration, texts in _iter_annotation_lists(annotations):
                for text in filter(None, texts.split(TEXT_SEPARATOR)):
                    # MNE writes an annotation once for each of its channels, as "text@@channel".
                    words = text.partition(b"@@")[0].decode(errors="replace").split()
                    event = Event(float(onset) - start_time, float(duration or 0), " ".join(words))
                    events.append(event)
        return list(dict.fromkeys(events))


def _is_irregular(annotations: bytes) -> bool:
    if b"\n" in annotations:
        return True
    return any(JOINED_LIST.search(texts) for _, _, texts in ANNOTATION_LIST.findall(annotations))


def _iter_annotation_lists(annotations: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yield the onset, the duration and the texts of each list, also of those that are joined."""
    match = ANNOTATION_LIST.search(annotations)
    while match:
        joined_list = JOINED_LIST.search(match["texts"])
        stop = match.start("texts") + joined_list.start() if joined_list else match.end()
        yield match["onset"], match["duration"], annotations[match.start("texts") : stop]
        match = ANNOTATION_LIST.search(annotations, stop)


def _trim_field(field: bytes) -> bytes:
    """Remove the padding of a header field. As in MNE, a zero byte ends the field."""
    return field.partition(b"\0")[0].strip()


class ClockGap(NamedTuple):
    """A jump of `duration` seconds in a recording's clock, after `time` seconds of samples."""

    time: float
    duration: float


def iter_persyst_gaps(layout_path: Path, sfreq: float) -> Iterator[ClockGap]:
    """Yield the jumps in the ``[SampleTimes]`` section of a Persyst ``.lay`` file."""
    section = re.search(rb"(?i)\[SampleTimes]([^[]*)", layout_path.read_bytes())
    if not section:
        return
    entries = re.findall(rb"(\d+)\s*=\s*(\d+\.?\d*)", section[1])
    timestamps = sorted((int(sample), float(time)) for sample, time in entries)
    for (sample, time), (next_sample, next_time) in pairwise(timestamps):
        gap = next_time - time - (next_sample - sample) / sfreq
        # The clock is the time of day, so it may restart at midnight.
        if min(abs(gap), abs(gap + SECONDS_PER_DAY)) > _compute_gap_tolerance(sfreq):
            if gap < -SECONDS_PER_DAY / 2:
                gap %= SECONDS_PER_DAY
            yield ClockGap(next_sample / sfreq, gap)


def _compute_gap_tolerance(sfreq: float) -> float:
    """Return the largest clock error that is not a gap: the clock resolution or half a sample."""
    return max(CLOCK_RESOLUTION, 0.5 / sfreq)
