"""Reusing the stored results of an earlier run, so that an interrupted run resumes."""

from collections.abc import Callable

from ...core.errors import InputError
from ...io.artifacts.digests import compute_case_digest, compute_digest, get_file_stats
from ...io.artifacts.result_store import ResultStore, StoredResults
from ...io.cases import CaseFiles
from .batches import BatchResult, CaseTask, Result, RunError

# A result's key in the store, and whether an earlier run computed it.
CacheEntry = tuple[str, bool]


def run_with_cache(
    task: CaseTask[Result],
    run_batch: Callable[[CaseTask[CacheEntry]], BatchResult[CacheEntry]],
    store: ResultStore[Result],
    get_settings: Callable[[CaseFiles], object],
) -> BatchResult[Result]:
    """Run `task` only on the cases whose results `store` lacks.

    Failures are not stored, since their cause may be temporary.

    Args:
        task: Computes one case's result.
        run_batch: Runs a task on every case of the cohort.
        store: The cache.
        get_settings: Returns all that a case's result depends on, apart from its files.

    Returns:
        Results that are read from `store` on access.
    """
    new_keys: set[str] = set()

    def compute_if_missing(case: CaseFiles, threaded: bool) -> CacheEntry:
        file_stats = get_file_stats(case)
        key = compute_digest(get_settings(case), compute_case_digest(case))
        if store.load_result(key) is not None:
            return key, key not in new_keys
        result = task(case, threaded)
        if get_file_stats(case) != file_stats:
            raise InputError("The patient's files changed while they were read; run this again.")
        new_keys.add(key)
        try:
            store.save_result(key, result)
        except OSError as error:
            raise RunError(
                f"{store.directory} cannot be written ({error.strerror}); free some disk space, "
                "and run this again."
            ) from None
        return key, False

    batch = run_batch(compute_if_missing)
    keys = {patient_id: key for patient_id, (key, _) in batch.results.items()}
    reused_count = sum(is_reused for _, is_reused in batch.results.values())
    # A failed patient's drive may only be disconnected, so their cached result is kept.
    if not batch.failures:
        store.delete_other_results(keys.values())
    return BatchResult(StoredResults(store, keys), batch.failures, reused_count)
