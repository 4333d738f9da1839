"""Running a cohort's tasks on a Dask cluster, whose workers see the files at the same paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec

from ...core.errors import InputError
from ...core.parameters import Spellings, format_parameter, get_spellings, use_spellings
from ...io.artifacts.digests import compute_software_digest
from ...io.cases import CaseFiles
from .batches import CaseTask, Result, RunError, run_case_task

_CONNECT_TIMEOUT_SECONDS = 10
# An adaptive cluster scales up only for tasks that have been submitted.
_MIN_SUBMITTED_TASKS = 16


@contextmanager
def connect_to_cluster(
    address: str, task: CaseTask[Result], engine: str
) -> Iterator[tuple[CaseTask[Result], int]]:
    """Connect to a Dask scheduler for the duration of the block.

    Args:
        address: The scheduler, as `tcp://HOST:PORT`.
        task: Computes one case's result. It must be picklable.
        engine: The feature engine, whose version must be the same on the workers.

    Yields:
        A task that runs `task` on the cluster, and the number of cases that keep the cluster busy.
    """
    if find_spec("distributed") is None:
        raise InputError(
            f"{format_parameter('scheduler')} needs Dask; install the extra 'cluster', as with "
            "pip install '.[cluster]'."
        )
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}; start one, and give it as tcp://HOST:PORT."
        ) from None
    software_digest = compute_software_digest(engine)

    def run_remotely(case: CaseFiles, threaded: bool) -> Result:
        absolute_case = replace(case, base_directory=case.base_directory.absolute())
        request = task, absolute_case, engine, software_digest, get_spellings()
        try:
            result: Result | str = client.submit(_run_on_worker, request, pure=False).result()
        except KilledWorker:
            raise InputError(
                "The cluster's workers died on this patient; give them more memory, or check the files."
            ) from None
        except RunError:
            raise
        # A patient's errors are returned as text, so any exception is the cluster's.
        except Exception as error:
            raise RunError(
                f"The cluster at {address} failed ({type(error).__name__}); check that it runs, with "
                "this release on its scheduler and workers, and run this again to resume."
            ) from None
        if isinstance(result, str):
            raise InputError(result)
        return result

    with client:
        yield run_remotely, max(_MIN_SUBMITTED_TASKS, 2 * sum(client.nthreads().values()))


def _run_on_worker(
    request: tuple[CaseTask[Result], CaseFiles, str, str, Spellings],
) -> Result | str:
    task, case, engine, software_digest, spellings = request
    if compute_software_digest(engine) != software_digest:
        raise RunError(
            "A worker has other versions than this computer, which could give other values; "
            "install the same, as 'radiomics-outcome doctor' lists them, on both."
        )
    if not case.base_directory.is_dir():
        raise RunError(
            f"A worker cannot see {case.base_directory}; put the cohort on a shared drive."
        )
    with use_spellings(spellings):
        return run_case_task(task, case, False)
