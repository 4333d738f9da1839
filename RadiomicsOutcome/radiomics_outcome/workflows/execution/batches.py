"""Running one task on every case in parallel, so that a failure affects only its case."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from traceback import extract_tb
from typing import Generic, TypeVar

from ...core.child_process import COHORT_PROCESS, ChildCrashError, Send
from ...core.errors import InputError
from ...core.parallel import CORE_COUNT, limit_blas_threads
from ...core.parameters import format_parameter
from ...core.progress import Progress
from ...io.cases import CaseFiles

Result = TypeVar("Result")
# The second argument is true if the task is the only one, and so may use every core.
CaseTask = Callable[[CaseFiles, bool], Result]

# On Windows, a wait without a timeout cannot be interrupted by Ctrl-C.
_POLL_TIMEOUT_SECONDS = 0.2
_CRASH_REASON = (
    "The process crashed on this patient (a damaged file, or not enough memory); check the files."
)


class RunError(InputError):
    """An error that no patient caused, such as a full disk. It aborts the whole run."""


@dataclass(frozen=True)
class BatchResult(Generic[Result]):
    """The outcome of a task on a cohort. At least one case must have succeeded.

    Attributes:
        results: By patient id, in the cohort's order.
        failures: The error message of each other patient.
        reused_count: The number of results that came from the cache.
    """

    results: Mapping[str, Result]
    failures: dict[str, str]
    reused_count: int = 0

    def __post_init__(self) -> None:
        if not self.results:
            patient, reason = next(iter(self.failures.items()))
            raise InputError(
                reason if len(self.failures) == 1 else f"Every patient failed; {patient}: {reason}"
            )


def run_case_task(task: CaseTask[Result], case: CaseFiles, threaded: bool) -> Result | str:
    """Return the result of `task` on `case`, or its error message. Only `RunError` is raised."""
    try:
        return task(case, threaded)
    except RunError:
        raise
    except InputError as error:
        return str(error)
    except MemoryError:
        return f"There was not enough memory; try fewer {format_parameter('jobs')}."
    except OSError as error:
        return f"A file cannot be read ({error.strerror or type(error).__name__}); check it."
    except Exception as error:
        # The exception's text is omitted: it may quote a DICOM header, and reasons appear in reports.
        frame = extract_tb(error.__traceback__)[-1]
        cause = f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}"
        return f"Unexpected error ({cause}); check the patient's files, and please report it."


def map_cases(
    task: CaseTask[Result],
    cases: Sequence[CaseFiles],
    jobs: int | None,
    progress: Progress,
    isolate: bool = True,
) -> BatchResult[Result]:
    """Run `task` on every case in parallel threads.

    Args:
        task: Computes one case's result.
        cases: The cohort, with unique ids.
        jobs: The thread count; by default, one for each core.
        progress: Called with the finished and total case counts.
        isolate: Run in a child process, so that a native crash fails only the case that caused it.
            `task` and its results must then be picklable. A single case is never isolated.

    Returns:
        The results and the failure reasons, in the order of `cases`.
    """
    results: dict[str, Result | str] = {}
    started_ids: set[str] = set()

    def record_event(event: tuple[str, Result | str | None]) -> None:
        case_id, result = event
        started_ids.add(case_id)
        if result is not None:
            results[case_id] = result
            progress(len(results), len(cases))

    def run_isolated(batch: Sequence[CaseFiles]) -> bool:
        started_ids.clear()
        try:
            COHORT_PROCESS.run(partial(_run_in_threads, task, batch, jobs), record_event)
        except ChildCrashError:
            if not started_ids:
                raise RunError(
                    "The computing process ended before its first patient; check the free memory, "
                    "and the installation with 'radiomics-outcome doctor'."
                ) from None
            return False
        return True

    if not isolate or len(cases) == 1:
        _run_in_threads(task, cases, jobs, record_event)
    while pending := [case for case in cases if case.id not in results]:
        run_isolated(pending)
        # Any case that was running may have caused a crash, so each is retried by itself.
        for case in [c for c in pending if c.id in started_ids and c.id not in results]:
            if not run_isolated([case]):
                record_event((case.id, _CRASH_REASON))
    ordered_results = {case.id: results[case.id] for case in cases}
    return BatchResult(
        {
            patient: result
            for patient, result in ordered_results.items()
            if not isinstance(result, str)
        },
        {patient: result for patient, result in ordered_results.items() if isinstance(result, str)},
    )


def _run_in_threads(
    task: CaseTask[Result], cases: Sequence[CaseFiles], jobs: int | None, send_event: Send
) -> None:
    """Send `(id, None)` before each case starts, and `(id, result or reason)` when it ends."""
    thread_count, is_single_case = jobs or CORE_COUNT, len(cases) == 1 and jobs != 1
    pending_cases = iter(cases)
    futures: dict[Future[Result | str], str] = {}
    # Threads are enough, since the kernels and the file readers release the GIL.
    pool = ThreadPoolExecutor(thread_count)
    try:
        with limit_blas_threads():
            while True:
                for case in islice(pending_cases, 2 * thread_count - len(futures)):
                    send_event((case.id, None))
                    futures[pool.submit(run_case_task, task, case, is_single_case)] = case.id
                if not futures:
                    break
                for future in wait(futures, _POLL_TIMEOUT_SECONDS, FIRST_COMPLETED).done:
                    send_event((futures.pop(future), future.result()))
    finally:
        # After Ctrl-C, a large patient could keep the user waiting for minutes.
        pool.shutdown(wait=not futures, cancel_futures=True)
