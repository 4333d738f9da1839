"""The progress callback that long computations take."""

from collections.abc import Callable

# Called with the number of completed steps and the total.
Progress = Callable[[int, int], None]


def ignore_progress(completed_count: int, total_count: int) -> None:
    """Do nothing: the default `Progress` callback."""
