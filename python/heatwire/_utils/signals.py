"""Handling of Ctrl-C and SIGTERM.

Python installs and runs signal handlers only in the main thread. In any other thread, which never
receives a `KeyboardInterrupt`, these context managers do nothing.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

SignalHandler = Callable[[int, FrameType | None], object]


@contextmanager
def interrupt_on_sigterm() -> Iterator[None]:
    """Make SIGTERM raise `KeyboardInterrupt`, unless the program handles or ignores it."""
    with ExitStack() as stack:
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            stack.enter_context(_install_handler(signal.SIGTERM, signal.default_int_handler))
        yield


@contextmanager
def defer_signals() -> Iterator[None]:
    """Deliver a SIGINT or SIGTERM that arrives during the block only when the block ends."""
    pending_signals: list[int] = []

    def queue_signal(signal_number: int, _frame: FrameType | None) -> None:
        pending_signals.append(signal_number)

    try:
        with (
            _install_handler(signal.SIGINT, queue_signal),
            _install_handler(signal.SIGTERM, queue_signal),
        ):
            yield
    finally:
        for signal_number in dict.fromkeys(pending_signals):
            signal.raise_signal(signal_number)


@contextmanager
def _install_handler(signal_number: int, handler: SignalHandler) -> Iterator[None]:
    previous_handler = signal.getsignal(signal_number)
    # None stands for a handler that was installed from C, which Python could not restore.
    if previous_handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    try:
        signal.signal(signal_number, handler)
        yield
    finally:
        signal.signal(signal_number, previous_handler)
