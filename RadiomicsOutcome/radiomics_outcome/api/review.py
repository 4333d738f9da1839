"""Reviewing a cohort."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import SimpleITK as sitk
from pandas import DataFrame

from ..core.errors import InputError
from ..core.progress import Progress
from ..io.review_store import read_review
from ..io.tables.table_files import read_table
from ..reporting.review_page import PATIENT_HEADINGS, list_patient_rows
from ..workflows.execution.runner import ExecutionOptions
from ..workflows.review.overview import OverviewSources
from ..workflows.review.page import run_review
from ..workflows.review.recording import load_corrections, save_decision
from .arguments import (
    FilePath,
    ProtocolArgument,
    TableArgument,
    convert_main_table,
    parse_protocols,
)
from .cases import convert_sources
from .progress import show_progress


def review_cohort(
    cohort: FilePath | None = None,
    features: "TableArgument | None" = None,
    *,
    report_directory: FilePath | None = None,
    id_column: str | None = None,
    centre: str | None = None,
    scanner: str | None = None,
    protocol: ProtocolArgument | None = None,
    jobs: int | None = None,
    progress: bool | Progress = True,
) -> DataFrame:
    """Order a cohort's patients by suspicion, and say why.

    Args:
        cohort: A cohort file. Without it, no contour is checked or shown.
        features: A feature table. Without it, the features are extracted.
        report_directory: Also write the page here. It names patients and shows their images.
        id_column: The id column, if it is neither a file's first column nor a DataFrame's index.
        centre: The column of centres; by default, one named `centre`.
        scanner: The column of scanners; by default, one named `scanner`, or the DICOM headers.
        protocol: What to extract without `features`; by default, each image's built-in protocol.
        jobs: The number of patients processed at once; by default, one for each core.
        progress: Whether to display progress, or a function of the completed and total counts.

    Returns:
        A row for each patient, indexed by id, with `rank`, the first kind of `finding`, its
        `reasons`, the review's `status` and `comment`, `centre`, `scanner`, `PC1` and `PC2`.
        `attrs["notes"]` lists the checks that could not be made.
    """
    sources = OverviewSources(
        None if cohort is None else _require_cohort_path(cohort),
        convert_main_table(features, "features", id_column, id_required=cohort is None),
        id_column,
        centre,
        scanner,
        parse_protocols(protocol),
    )
    with show_progress("Inspecting", progress) as callback:
        directory = Path(report_directory) if report_directory else None
        overview = run_review(sources, directory, ExecutionOptions(jobs=jobs, progress=callback))
    patients = DataFrame(list_patient_rows(overview), columns=PATIENT_HEADINGS).set_index("id")
    patients.attrs["notes"] = overview.notes
    return patients


def record_decision(
    cohort: FilePath,
    patient_id: str,
    decision: str,
    *,
    reason: str | None = None,
    note: str = "",
    contours: Mapping[str, FilePath | sitk.Image | None] | None = None,
    restore_originals: bool = False,
    id_column: str | None = None,
) -> None:
    """Save a review decision beside a cohort file, as the Cohort tab does.

    Args:
        cohort: The cohort file. Neither it nor the files that it names are changed.
        patient_id: The patient.
        decision: `accepted`, `flagged`, `excluded` or `unreviewed`.
        reason: For an exclusion, a standard reason such as `poor image quality`. Reports count it.
        note: Free text, which a flag requires. No study reports it.
        contours: Corrected regions by name, as `load_case` takes them. They are copied.
        restore_originals: Stop using the patient's earlier corrections, which are otherwise kept.
        id_column: The id column, if it is not the first.

    Raises:
        InputError: If an argument is invalid. Nothing is then saved.
    """
    review = read_review(read_table(_require_cohort_path(cohort), id_column))
    sources = convert_sources(contours or {}, "regions")
    regions, image_grids = load_corrections(review, str(patient_id), sources)
    save_decision(
        review,
        str(patient_id),
        decision,
        reason=reason,
        note=note,
        contours=regions,
        image_grids=image_grids,
        restore_originals=restore_originals,
    )


def _require_cohort_path(cohort: object) -> Path:
    if not isinstance(cohort, str | PathLike):
        raise InputError(
            "`cohort` must be the path of a cohort file, beside which its review is stored; got "
            f"{type(cohort).__name__}."
        )
    return Path(cohort)
