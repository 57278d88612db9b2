"""A byte-level writer of EDF and BDF files, which can reproduce the defects of real files."""

import numpy as np

SAMPLES = np.random.default_rng(0).integers(-3000, 3000, (8, 2000))
ANNOTATION_SAMPLES_PER_RECORD = 40


def write_edf(
    path,
    names,
    *,
    samples_per_record=None,
    record_seconds=1,
    record_onsets=range(10),
    annotations=b"",
    continuity="C",
):
    """Write `SAMPLES` in microvolts as EDF+ or BDF+, with `annotations` in the first record."""
    file_format, sample_bytes = ("BDF", 3) if path.suffix == ".bdf" else ("EDF", 2)
    samples_per_record = samples_per_record or [100] * len(names)
    labels = [*names, f"{file_format} Annotations"]
    n_signals = len(labels)

    # Each field is a value and its width in bytes.
    fields = [
        ("0", 8),  # version
        ("X X X X", 80),  # patient
        ("Startdate X X X X", 80),  # recording
        ("01.01.20", 8),  # start date
        ("00.00.00", 8),  # start time
        (256 * (n_signals + 1), 8),  # header size
        (f"{file_format}+{continuity}", 44),  # reserved
        (len(record_onsets), 8),  # number of records
        (record_seconds, 8),
        (n_signals, 4),
    ]
    fields += [(label, 16) for label in labels]
    common_signal_fields = [
        ("", 80),  # transducer
        ("uV", 8),  # unit
        (-32768, 8),  # physical minimum
        (32767, 8),  # physical maximum
        (-32768, 8),  # digital minimum
        (32767, 8),  # digital maximum
        ("", 80),  # prefiltering
    ]
    for field in common_signal_fields:
        fields += [field] * n_signals
    fields += [(count, 8) for count in (*samples_per_record, ANNOTATION_SAMPLES_PER_RECORD)]
    fields += [("", 32)] * n_signals  # reserved
    content = "".join(str(value).ljust(width) for value, width in fields).encode()

    for record_index, onset in enumerate(record_onsets):
        for signal, count in zip(SAMPLES, samples_per_record, strict=False):
            samples = signal[record_index * count :][:count]
            little_endian_bytes = samples.astype("<i4").view("u1").reshape(-1, 4)
            content += little_endian_bytes[:, :sample_bytes].tobytes()
        annotation_lists = f"+{onset}\x14\x14\0".encode()
        if record_index == 0:
            annotation_lists += annotations
        content += annotation_lists.ljust(ANNOTATION_SAMPLES_PER_RECORD * sample_bytes, b"\0")
    path.write_bytes(content)
    return path
