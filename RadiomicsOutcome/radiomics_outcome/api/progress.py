"""Progress display for a terminal or a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..core.progress import Progress, ignore_progress


@contextmanager
def show_progress(description: str, progress: bool | Progress = True) -> Iterator[Progress]:
    """Yield the progress callback for one job.

    Args:
        description: The label of the display.
        progress: True displays progress on the standard error stream if that is a terminal or a
            notebook. False displays nothing. A callback is yielded unchanged.
    """
    if callable(progress):
        yield progress
    elif progress and "ipykernel" in sys.modules:
        # rich's live display would need ipywidgets.
        with _show_progress_line(description) as callback:
            yield callback
    elif progress and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress as ProgressBar

        with ProgressBar(console=Console(stderr=True), transient=True) as bar:
            task_id = bar.add_task(description, total=None)
            yield lambda completed, total: bar.update(task_id, completed=completed, total=total)
    else:
        yield ignore_progress


@contextmanager
def _show_progress_line(description: str) -> Iterator[Progress]:
    last_line = ""

    def print_line(completed_count: int, total_count: int) -> None:
        nonlocal last_line
        line = f"\r{description}: {completed_count / max(total_count, 1):4.0%}"
        if line != last_line:
            print(last_line := line, end="", file=sys.stderr, flush=True)

    try:
        yield print_line
    finally:
        if last_line:
            print(file=sys.stderr)
