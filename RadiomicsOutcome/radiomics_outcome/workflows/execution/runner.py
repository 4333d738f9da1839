"""Running a task on every case: locally or on a cluster, with or without a result cache."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...core.progress import Progress, ignore_progress
from ...features.extraction import get_engine
from ...io.artifacts.digests import compute_software_digest
from ...io.artifacts.result_store import ResultStore
from ...io.cases import CaseFiles
from .batches import BatchResult, CaseTask, Result, map_cases
from .caching import run_with_cache
from .cluster import connect_to_cluster
from .patient_source import PatientSource


@dataclass(frozen=True)
class ExecutionOptions:
    """How a cohort is processed.

    Attributes:
        engine: The feature engine, `builtin` or `pyradiomics`.
        jobs: The number of patients processed at once; by default, one for each core.
        progress: Called with the completed and total patient counts.
        scheduler: The address of a Dask scheduler.
        fresh: Discard the cached results of an earlier run.
    """

    engine: str = "builtin"
    jobs: int | None = None
    progress: Progress = ignore_progress
    scheduler: str | None = None
    fresh: bool = False


def run_cases(
    task: CaseTask[Result],
    patients: PatientSource,
    options: ExecutionOptions,
    cache_anchor: Path | None,
    result_type: type[Result],
    get_settings: Callable[[CaseFiles], object],
) -> BatchResult[Result]:
    """Run `task` on every case of `patients`.

    Args:
        task: Computes one case's result. It must be picklable.
        patients: A case or a cohort.
        options: Where and how to run.
        cache_anchor: A cohort's results are cached beside this path; None disables the cache.
        result_type: The dataclass that `task` returns.
        get_settings: Returns all that a case's result depends on, apart from its files.

    Returns:
        The results and the failure reasons.
    """
    get_engine(options.engine)
    cases, job_count = patients.list_cases(), options.jobs
    with ExitStack() as stack:
        if options.scheduler:
            cluster = connect_to_cluster(options.scheduler, task, options.engine)
            task, cluster_capacity = stack.enter_context(cluster)
            job_count = job_count or cluster_capacity
        run_batch = partial(
            map_cases,
            cases=cases,
            jobs=job_count,
            progress=options.progress,
            isolate=not options.scheduler,
        )
        if cache_anchor is None or patients.case:
            return run_batch(task)
        store = ResultStore(cache_anchor, result_type)
        software_digest = compute_software_digest(options.engine)
        if options.fresh:
            store.delete_other_results(())
        return run_with_cache(
            task, run_batch, store, lambda case: (software_digest, get_settings(case))
        )
