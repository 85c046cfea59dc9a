"""Turning termination signals into `KeyboardInterrupt`, so that temporary files are removed."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

lazy from vicinal.io.outputs import remove_temporary_files

_SHUTDOWN_TIMEOUT_SECONDS = 1.5
# SIGHUP exists only on POSIX, and SIGBREAK only on Windows.
_SIGNALS = [
    member
    for member in signal.Signals
    if member.name in {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}
]
_STDERR_DESCRIPTOR = 2
_SHOW_CURSOR = b"\x1b[?25h\n"


@contextmanager
def interrupt_on_signals(exit_status: int) -> Iterator[None]:
    """Raise `KeyboardInterrupt` at the first termination signal.

    The compiler or a worker thread can delay the exception, so the process exits with
    ``exit_status`` if the block has not unwound within a timeout.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    timer = threading.Timer(_SHUTDOWN_TIMEOUT_SECONDS, _force_exit, [exit_status])
    timer.daemon = True
    is_interrupted = False

    def handle_signal(signal_number: int, frame: FrameType | None) -> None:
        nonlocal is_interrupted
        if is_interrupted:
            return
        is_interrupted = True
        timer.start()
        # Interrupted objects, such as thread pools, would print errors from their finalisers.
        sys.unraisablehook = lambda arguments: None
        threading.excepthook = lambda arguments: None
        raise KeyboardInterrupt

    # A signal that the parent process ignores, as nohup does with SIGHUP, stays ignored.
    previous_handlers = {
        number: signal.signal(number, handle_signal)
        for number in _SIGNALS
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield
    except Exception as error:
        if is_interrupted:  # compiled code reports an interrupt as another exception
            raise KeyboardInterrupt from error
        raise
    finally:
        timer.cancel()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def _force_exit(exit_status: int) -> None:
    # If the module was never imported, no file was opened, and importing it could block.
    if "vicinal.io.outputs" in sys.modules:
        with suppress(ImportError):
            remove_temporary_files()
    with suppress(OSError):  # after SIGHUP the terminal is closed
        if os.isatty(_STDERR_DESCRIPTOR):
            os.write(_STDERR_DESCRIPTOR, _SHOW_CURSOR)
        os.write(_STDERR_DESCRIPTOR, b"Stopped.\n")
    os._exit(exit_status)
