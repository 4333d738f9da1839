"""Thread pools for kernels that release the GIL, and the limit on BLAS threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

CORE_COUNT = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)


@cache
def _get_main_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORE_COUNT)


@cache
def _get_auxiliary_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(CORE_COUNT - 1, 1))


@cache
def _get_blas_libraries() -> list[Any]:
    # Kernels call scipy's copy of BLAS, which threadpoolctl finds only once it is loaded.
    import_module("scipy.linalg")
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


class _BlasThreadLimit(AbstractContextManager[None]):
    """A re-entrant, process-wide limit that lasts from the first entry to the last exit."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._entry_count = 0
        self._original_thread_counts: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._entry_count:
                libraries = _get_blas_libraries()
                self._original_thread_counts = [library.num_threads for library in libraries]
                for library in libraries:
                    library.set_num_threads(1)
            self._entry_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                for library, count in zip(_get_blas_libraries(), self._original_thread_counts):
                    library.set_num_threads(count)


_BLAS_THREAD_LIMIT = _BlasThreadLimit()


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context in which BLAS uses one thread.

    Our matrices are small, so BLAS's threads only spin, and slow ours tenfold on a busy machine.
    """
    return _BLAS_THREAD_LIMIT


def map_in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], threaded: bool
) -> list[Result]:
    """Apply `function` to every item, on the calling thread and on any idle pool threads.

    The calling thread never waits for a free pool thread, so nested calls cannot deadlock.

    Args:
        function: Must be thread-safe, and should release the GIL.
        items: The arguments.
        threaded: If false, everything runs on the calling thread.

    Returns:
        The results, in the order of `items`.

    Raises:
        Exception: That of the first failing item. Items that have not started are dropped.
    """
    if not threaded:
        return list(map(function, items))
    pending_tasks = deque(enumerate(items))
    results: list[Any] = [None] * len(pending_tasks)
    errors: dict[int, Exception] = {}

    def pop_task() -> tuple[int, Item] | None:
        try:
            return pending_tasks.popleft()
        except IndexError:
            return None

    def run_tasks(task: tuple[int, Item] | None) -> None:
        while task:
            index, item = task
            try:
                results[index] = function(item)
            except Exception as error:
                errors[index] = error
                pending_tasks.clear()
            task = pop_task()

    first_task = pop_task()
    futures = [
        _get_auxiliary_pool().submit(lambda: run_tasks(pop_task()))
        for _ in range(min(CORE_COUNT - 1, len(pending_tasks)))
    ]
    try:
        run_tasks(first_task)
    finally:
        pending_tasks.clear()
    for future in futures:
        if not future.cancel():
            future.result()
    if errors:
        raise errors[min(errors)]
    return results


def iter_parallel_results(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Apply `function` to every item on all cores, and yield the results in order.

    Calls must not be nested. An exception cancels the items that have not started.
    """
    return _get_main_pool().map(function, items)
