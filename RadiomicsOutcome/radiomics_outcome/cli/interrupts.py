"""Immediate exit on Ctrl-C. By default, Python waits for every thread to finish."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread, Timer, current_thread, main_thread
from typing import NoReturn

# The time that KeyboardInterrupt gets to unwind the stack, which deletes temporary files.
_CLEANUP_TIMEOUT_SECONDS = 2
_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def exit_on_interrupt() -> Iterator[None]:
    """Within the block, SIGINT ends the process with status 130, even during compiled code."""
    # A shell starts background jobs with SIGINT ignored, and that is preserved.
    has_default_handler = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not has_default_handler or current_thread() is not main_thread():
        yield
        return
    # No Python handler runs while the main thread is in a kernel or, on Windows, joins a thread.
    # The wakeup descriptor is written by the C-level handler, so another thread can read it.
    read_descriptor, write_descriptor = os.pipe()
    if sys.platform != "win32":
        os.set_blocking(write_descriptor, False)
    exit_timer = Timer(_CLEANUP_TIMEOUT_SECONDS, _exit_process)
    listener = Thread(target=_watch_signals, args=(read_descriptor, exit_timer), daemon=True)
    listener.start()
    previous_descriptor = signal.set_wakeup_fd(write_descriptor)
    try:
        yield
    finally:
        signal.set_wakeup_fd(previous_descriptor)
        os.close(write_descriptor)
        listener.join()
        if exit_timer.is_alive():
            _exit_process()


def _watch_signals(read_descriptor: int, exit_timer: Timer) -> None:
    """Start `exit_timer` on the first SIGINT, and exit at once on the second."""
    while signal_byte := os.read(read_descriptor, 1):
        if signal_byte[0] == signal.SIGINT:
            if exit_timer.is_alive():
                _exit_process()
            exit_timer.start()
    os.close(read_descriptor)


def _exit_process() -> NoReturn:
    with suppress(OSError, RuntimeError):
        sys.stdout.flush()
        os.write(2, f"{_SHOW_CURSOR if os.isatty(2) else ''}Stopped.\n".encode())
    os._exit(128 + signal.SIGINT)
