"""Applying a review to a study's tables, and refusing features that it has made stale."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError, format_count, format_list
from ...core.review import REVIEW_STATUSES
from ...features.column_names import is_feature_name
from ...io.files import split_sheet
from ...io.review_store import CohortReview, get_review_directory, read_review
from ...io.tables.review_records import PatientRecord, ReviewRecord
from ...io.tables.table import Table
from ...io.tables.table_files import read_table
from ..study.columns import has_image_columns
from ..study.tables import StudyTables

_MAX_LISTED_PATIENTS = 5


def create_review_record(review: CohortReview) -> ReviewRecord:
    """Return the current state of every patient of a cohort."""
    patients = dict.fromkeys(review.cohort.ids, PatientRecord())
    for patient_id, patient in review.patients.items():
        patients[patient_id] = PatientRecord(
            status=patient.status,
            reason=patient.entry.reason,
            corrections=review.hash_corrections(patient_id),
        )
    return ReviewRecord(
        cohort=str(review.cohort.source.absolute()),
        id_column=review.cohort.id_column,
        patients=patients,
    )


def read_confirmed_review(cohort: Table) -> CohortReview:
    """Read a cohort's review, and refuse a correction or exclusion that concerns other files."""
    review = read_review(cohort)
    if outdated_ids := [
        patient_id
        for patient_id, patient in review.patients.items()
        if patient.is_outdated and (patient.entry.corrections or patient.entry.reason)
    ]:
        raise InputError(
            f"{cohort.source} names other files for {format_list(outdated_ids, _MAX_LISTED_PATIENTS)}"
            " than when they were corrected or excluded; review them again, or restore the paths."
        )
    return review


def apply_cohort_review(cohort: Table) -> Table:
    """Return a cohort file with its corrections and without its exclusions, and a warning saying so."""
    return apply_reviews(StudyTables(cohort, unjoined_tables=[cohort]), has_features=False).features


def ignore_reviews(tables: StudyTables) -> StudyTables:
    """Return a cohort's `tables` unchanged, with a record and a warning that its review is ignored."""
    record = create_review_record(CohortReview(tables.unjoined_tables[0], {}, []))
    records = [record.model_copy(update={"is_ignored": True})]
    warning = "The review is ignored: every patient is measured, with the original contours."
    return replace(tables.add_warning(warning), review_records=records)


def apply_reviews(tables: StudyTables, has_features: bool) -> StudyTables:
    """Apply the review of each cohort file among `tables`, or from which their features came.

    Args:
        tables: The joined tables, with the review records of the features' notes.
        has_features: Whether values are taken from the first table, and not measured on images.

    Returns:
        The tables with corrected region sources, without excluded patients, with a warning that
        says so, and with the current review records.

    Raises:
        InputError: The features were measured before a correction, or every patient is excluded.
    """
    measured = tables.review_records if has_features else ()
    if any(record.is_ignored for record in measured):
        warning = f"{tables.features.source.name} was extracted with its cohort's review ignored."
        return tables.add_warning(warning)
    records, warnings = {}, []
    for record in measured:
        current, record_warnings = refresh_record(record)
        _require_current_features(tables, record.patients, current)
        records[_get_record_key(current)] = current
        warnings += record_warnings
    measured_patients = {key: value for r in measured for key, value in r.patients.items()}
    for index, source in enumerate(tables.unjoined_tables):
        if not (has_image_columns(source) and split_sheet(source.source)[0].is_file()):
            continue
        review = read_confirmed_review(source)
        if _get_record_key(record := create_review_record(review)) not in records:
            if has_features and (index or any(map(is_feature_name, source.columns))):
                reviewed = {key: record.patients[key] for key in review.patients}
                expected = dict.fromkeys(tables.ids, PatientRecord()) | measured_patients
                reviewed_record = record.model_copy(update={"patients": reviewed})
                _require_current_features(tables, expected, reviewed_record)
            records[_get_record_key(record)] = record
            warnings += _describe_unknown_ids(review)
        if index == 0:
            tables = replace(tables, features=review.apply_corrections(tables.features))
        elif tables.clinical:
            tables = replace(tables, clinical=review.apply_corrections(tables.clinical))
    for record in records.values():
        tables = _exclude_patients(tables, record)
    for warning in (*filter(None, map(describe_review, records.values())), *warnings):
        tables = tables.add_warning(warning)
    return replace(tables, review_records=tuple(records.values()))


def describe_review(record: ReviewRecord) -> str:
    """Return a sentence on what a review changes, or "" if it has no decision."""
    patients = record.patients.values()
    counts = Counter(patient.status for patient in patients)
    corrected_count = sum(bool(p.corrections) and p.status != "excluded" for p in patients)
    if counts["unreviewed"] == len(patients) and not corrected_count:
        return ""
    return (
        f"Using the review in {get_review_directory(Path(record.cohort)).name}: corrected contours "
        f"for {format_count(corrected_count, 'patient')}, {counts['excluded']} excluded, "
        f"{counts['flagged']} flagged and kept, {counts['unreviewed']} not reviewed."
    )


def count_review_statuses(tables: StudyTables) -> dict[str, int]:
    """Count the patients of `tables` by status. The result is empty if nobody was reviewed."""
    status_by_id = {
        patient_id: patient.status
        for record in tables.review_records
        for patient_id, patient in record.patients.items()
        if patient.status != "unreviewed"
    }
    counts = Counter(status_by_id.get(patient_id, "unreviewed") for patient_id in tables.ids)
    return {key: counts[key] for key in REVIEW_STATUSES if counts[key] and status_by_id}


def _get_record_key(record: ReviewRecord) -> tuple[Path, str]:
    return Path(record.cohort).resolve(), record.id_prefix


def refresh_record(record: ReviewRecord) -> tuple[ReviewRecord, list[str]]:
    """Return the present state of the patients of `record` if it can be read, and any warnings."""
    path = Path(record.cohort)
    directory = get_review_directory(path)
    has_cohort = split_sheet(path)[0].is_file()
    if not (has_cohort and directory.is_dir()):
        if has_cohort and not describe_review(record):
            return record, []
        missing_name = directory.name if has_cohort else path.name
        return record, [
            f"{missing_name} is no longer where it was when the features were extracted, so later "
            "review decisions cannot be checked."
        ]
    review = read_confirmed_review(read_table(path, record.id_column, id_required=False))
    current = create_review_record(review).add_id_prefix(record.id_prefix).patients
    patients = {key: current.get(key, value) for key, value in record.patients.items()}
    return record.model_copy(update={"patients": patients}), _describe_unknown_ids(review)


def _describe_unknown_ids(review: CohortReview) -> list[str]:
    if not review.unknown_ids:
        return []
    return [
        f"{review.directory.name} has decisions on {format_list(review.unknown_ids, 3)}, whom "
        f"{review.cohort.source.name} no longer lists; check that no id has changed."
    ]


def list_stale_patients(measured: Mapping[str, PatientRecord], current: ReviewRecord) -> list[str]:
    """Return the included patients whose contours changed, or who were excluded, when `measured`."""
    return [
        patient_id
        for patient_id, patient in current.patients.items()
        if patient_id in measured
        and not patient.reason
        and (measured[patient_id].reason or measured[patient_id].corrections != patient.corrections)
    ]


def _require_current_features(
    tables: StudyTables, measured: Mapping[str, PatientRecord], current: ReviewRecord
) -> None:
    if stale_ids := list_stale_patients(measured, current):
        raise InputError(
            f"{tables.features.source.name} is out of date: the review of "
            f"{Path(current.cohort).name} has changed the contours or lifted the exclusion of "
            f"{format_list(stale_ids, _MAX_LISTED_PATIENTS)}; extract the features again, which "
            "measures only those patients."
        )


def _exclude_patients(tables: StudyTables, record: ReviewRecord) -> StudyTables:
    reasons = {
        patient_id: f"at review: {patient.reason}"
        for patient_id, patient in record.patients.items()
        if patient.reason
    }
    if not reasons:
        return tables
    if not (included_ids := [key for key in tables.ids if key not in reasons]):
        raise InputError(
            f"The review of {Path(record.cohort).name} excludes every patient; accept at least one."
        )
    tables = tables.select_patients(included_ids, "")
    return replace(tables, exclusions={**tables.exclusions, **reasons})
