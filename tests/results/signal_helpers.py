"""Signals that arrive while a run renames its files."""

import itertools
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

SIGNALS = [signal.SIGINT, signal.SIGTERM]


@contextmanager
def raise_signal_after_renames(signal_number, rename_indices):
    """Raise `signal_number` after each rename whose index is in `rename_indices`."""
    original_replace = Path.replace
    call_indices = itertools.count()

    def replace_and_signal(path, target):
        result = original_replace(path, target)
        if next(call_indices) in rename_indices:
            signal.raise_signal(signal_number)
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "replace", replace_and_signal)
        yield
