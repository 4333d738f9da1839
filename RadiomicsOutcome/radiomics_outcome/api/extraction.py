"""Feature extraction."""

import warnings
from dataclasses import replace
from pathlib import Path

from pandas import DataFrame

from ..core.progress import Progress
from ..io.cases import CaseFiles
from ..io.tables.dataframes import features_to_dataframe
from ..reporting.batch_problems import format_batch_problems
from ..workflows.execution.patient_source import PatientSource
from ..workflows.execution.runner import ExecutionOptions
from ..workflows.extraction.features import load_patient_protocol, run_extraction
from .arguments import (
    FilePath,
    ProtocolArgument,
    TableArgument,
    create_patient_source,
    parse_protocols,
)
from .progress import show_progress


def extract_features(
    patients: "CaseFiles | PatientSource | TableArgument",
    protocol: ProtocolArgument = "ct",
    *,
    engine: str = "builtin",
    jobs: int | None = None,
    scheduler: str | None = None,
    output_path: FilePath | None = None,
    fresh: bool = False,
    ignore_review: bool = False,
    progress: bool | Progress = True,
) -> DataFrame:
    """Extract the radiomic features of a case or a cohort.

    Args:
        patients: The result of `load_case` or `load_cohort`, or a cohort table.
        protocol: A built-in name, a file or a dictionary; or a list of them, such as `["ct", "pet"]`.
        engine: `builtin`, or `pyradiomics` where it is installed.
        jobs: The number of patients processed at once; by default, one for each core.
        scheduler: The address of a Dask scheduler.
        output_path: Also write the table and its notes here. A cohort's results are then cached
            beside it, so that a repeated call computes only what has changed.
        fresh: Discard those cached results.
        ignore_review: Use the original contours and every patient of a reviewed cohort file.
        progress: Whether to display progress, or a function of the completed and total counts.

    Returns:
        A row for each patient, indexed by id, with NaN for undefined values. Its `attrs` carry the
        protocol to `train_model`. A patient who fails has no row, and is named in a `UserWarning`
        and in `attrs["failed"]`.

    Raises:
        InputError: If an argument is invalid, or every patient fails.
    """
    if isinstance(patients, CaseFiles):
        patients = PatientSource(patients)
    else:
        patients = create_patient_source(cohort=patients)
        patients = replace(patients, ignore_review=ignore_review)
    protocols = parse_protocols(protocol)
    with show_progress("Extracting", progress) as callback:
        options = ExecutionOptions(engine, jobs, callback, scheduler, fresh)
        batch = run_extraction(
            patients, protocols, Path(output_path) if output_path else None, options
        )
    results = dict(batch.results)
    patient_warnings = {patient_id: result.warnings for patient_id, result in results.items()}
    problems = format_batch_problems(batch.failures, patient_warnings, "the DataFrame's attrs")
    if messages := [*patients.review_summaries, *problems]:
        warnings.warn("\n".join(messages), stacklevel=2)
    return features_to_dataframe(
        results,
        batch.failures,
        load_patient_protocol(patients, protocols),
        engine,
        patients.review_records,
    )
