"""Building a cohort's overview from its images, its feature table, or both."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError, format_list
from ...core.image_names import get_modality
from ...core.parameters import format_parameter
from ...features.column_names import is_feature_name
from ...features.protocol import Protocol
from ...io.artifacts.digests import compute_digest
from ...io.artifacts.presets import list_presets, load_protocol
from ...io.cases import CaseFiles
from ...io.review_store import CohortReview, read_review
from ...io.tables.feature_tables import FeatureTable, read_features
from ...io.tables.review_records import PatientRecord, ReviewRecord
from ...io.tables.table import Table
from ...io.tables.table_files import read_table
from ...metrics.outliers import (
    MAX_DISPLAYED_Z_SCORE,
    MIN_REFERENCE_COUNT,
    compute_principal_components,
    compute_robust_z_scores,
)
from ...reporting.review_overview import (
    FINDING_KINDS,
    FeatureSpace,
    Finding,
    PatientOverview,
    ReviewOverview,
)
from ..execution.patient_source import PatientSource
from ..execution.runner import ExecutionOptions, run_cases
from ..study.columns import find_volume_column
from ..study.tables import StudyTables
from . import findings
from .inspection import Inspection, inspect_case
from .tables import create_review_record, list_stale_patients, refresh_record

_CENTRE_HEADINGS = re.compile("centre|center|institution|hospital|sheet", re.IGNORECASE)
_SCANNER_HEADINGS = re.compile("scanner(_.+)?|manufacturer", re.IGNORECASE)
# Without radiomic feature names, a column with fewer distinct numbers is taken for a category.
_MIN_DISTINCT_VALUES = 3

_Patients = dict[str, PatientOverview]


@dataclass(frozen=True)
class OverviewSources:
    """The inputs of an overview. At least one of `cohort` and `features` is needed.

    Attributes:
        cohort: The cohort file.
        features: The feature table. Without it, the features are extracted.
        id_column: The id column, if it is not the first.
        centre: The column of centres; by default, one with a name such as `centre`.
        scanner: The column of scanners; by default, one named so, or else the DICOM headers.
        protocols: What to extract; by default, the built-in protocol of each image.
    """

    cohort: Path | None = None
    features: Path | FeatureTable | None = None
    id_column: str | None = None
    centre: str | None = None
    scanner: str | None = None
    protocols: Sequence[str | dict[str, Any]] = ()


@dataclass
class _Measurements:
    """The features and warnings of the patients who were measured, by id."""

    names: list[str] = field(default_factory=list)
    rows: dict[str, FloatArray] = field(default_factory=dict)
    warnings: dict[str, list[str]] = field(default_factory=dict)


def build_overview(
    sources: OverviewSources, options: ExecutionOptions, cache_anchor: Path | None = None
) -> ReviewOverview:
    """Find what is suspicious about each patient, with the review's corrections applied.

    Args:
        sources: The tables.
        options: How the images are processed.
        cache_anchor: What the images show is cached beside this path.
    """
    review, features = _read_sources(sources)
    tables = [*([review.cohort] if review else []), *([features.table] if features else [])]
    failed_ids = list(features.failed) if features and not review else []
    notes = [warning for table in tables for warning in table.warnings]
    patients = {key: PatientOverview(key) for key in (*tables[0].ids, *failed_ids)}
    centres = _read_labels(tables, sources.centre, _CENTRE_HEADINGS)
    scanners = _read_labels(tables, sources.scanner, _SCANNER_HEADINGS)
    for patient in patients.values():
        patient.centre, patient.scanner = centres.get(patient.id, ""), scanners.get(patient.id, "")
    notes += _add_review_states(patients, review, features)
    measurements = _Measurements()
    if review:
        inspections = _inspect_cohort(review, features, sources, options, cache_anchor)
        notes += _add_inspections(patients, inspections)
        measurements = _collect_extracted_features(inspections)
        # `scan` writes what it could not resolve to this column.
        remarks = zip(review.cohort.ids, review.cohort.columns.get("review", ()))
        _add_findings(patients, ((key, Finding("warning", text)) for key, text in remarks if text))
    if features:
        measurements = _read_feature_rows(patients, features, [sources.centre, sources.scanner])
        _add_missing_rows(patients, features)
    ids = [
        key
        for key, patient in patients.items()
        if key in measurements.rows and patient.status != "excluded" and not patient.is_stale
    ]
    values = np.reshape(
        [measurements.rows[key] for key in ids], (len(ids), len(measurements.names))
    )
    warnings = {key: measurements.warnings.get(key, []) for key in ids}
    _add_findings(patients, findings.classify_warnings(warnings))
    if values.size:
        centre_names = [patients[key].centre for key in ids]
        outliers = findings.find_feature_outliers(ids, measurements.names, values, centre_names)
        _add_findings(patients, outliers)
    if len(ids) < MIN_REFERENCE_COUNT:
        notes.append(
            f"Outlying features need {MIN_REFERENCE_COUNT} measured patients, and were not sought."
        )
    _add_volume_findings(patients, None if review else features)
    feature_space = _build_feature_space(ids, measurements.names, values)
    return ReviewOverview(_sort_by_suspicion(patients.values()), feature_space, notes)


def _read_sources(sources: OverviewSources) -> tuple[CohortReview | None, FeatureTable | None]:
    features, cohort_name = sources.features, format_parameter("cohort")
    if not (sources.cohort or features):
        raise InputError(
            f"Give a {cohort_name} file, a {format_parameter('features')} table or both."
        )
    if features and sources.protocols:
        raise InputError(
            f"{format_parameter('protocol')} selects the features to extract, and "
            f"{format_parameter('features')} already has them; omit one."
        )
    if isinstance(features, Path):
        features = read_features(features, sources.id_column, id_required=not sources.cohort)
    if not sources.cohort:
        return None, features
    review = read_review(read_table(sources.cohort, sources.id_column))
    if features and set(features.table.ids).isdisjoint(review.cohort.ids):
        raise InputError(
            f"No id in {features.table.source} ({format_list(features.table.ids, 2)}) is in "
            f"{sources.cohort} ({format_list(review.cohort.ids, 2)}); give the features of this cohort."
        )
    return review, features


def _read_labels(
    tables: list[Table], column: str | None, headings: re.Pattern[str]
) -> dict[str, str]:
    """Return the cells by id of `column`, or else of the first column that matches `headings`."""
    for table in tables:
        for name, cells in table.columns.items():
            if name == column or (not column and headings.fullmatch(name)):
                return dict(zip(table.ids, cells))
    return dict(zip(tables[0].ids, tables[0].get_cells(column))) if column else {}


def _add_review_states(
    patients: _Patients, review: CohortReview | None, features: FeatureTable | None
) -> list[str]:
    """Set each patient's status, and whether their features are stale. Return the warnings."""
    measured_records = features.reviews if features else ()
    records: list[ReviewRecord] = [create_review_record(review)] if review else []
    notes = []
    for measured_record in () if review else measured_records:
        record, warnings = refresh_record(measured_record)
        records.append(record)
        notes += warnings
    measured = dict.fromkeys(patients, PatientRecord())
    measured |= {key: state for item in measured_records for key, state in item.patients.items()}
    stale_ids = []
    for record in records:
        stale_ids += list_stale_patients(measured, record) if features else []
        for key in record.patients.keys() & patients.keys():
            patients[key].status = record.patients[key].status
            patients[key].comment = record.patients[key].reason or ""
            patients[key].is_stale = key in stale_ids
    for key, patient_review in review.patients.items() if review else ():
        patients[key].comment = patient_review.comment
    if stale_ids:
        notes.append(
            f"The features of {format_list(stale_ids, 5)} are older than their review, and are left "
            "out here; extract the features again."
        )
    return notes


def _inspect_cohort(
    review: CohortReview,
    features: FeatureTable | None,
    sources: OverviewSources,
    options: ExecutionOptions,
    cache_anchor: Path | None,
) -> dict[str, Inspection]:
    cohort = FeatureTable(review.apply_corrections(review.cohort))
    patients = PatientSource(cohort=cohort, ignore_review=True)
    cases = patients.list_cases()
    protocol = features.protocol if features else _select_protocol(sources, cases[0])
    task = partial(inspect_case, protocol, features is None)
    settings = compute_digest(protocol and protocol.model_dump(), features is None)
    batch = run_cases(task, patients, options, cache_anchor, Inspection, lambda case: settings)
    return {
        case.id: batch.results.get(case.id) or Inspection(batch.failures[case.id]) for case in cases
    }


def _select_protocol(sources: OverviewSources, case: CaseFiles) -> Protocol:
    names = dict.fromkeys((get_modality(role) or "").lower() for role in case.images)
    protocols = sources.protocols or [name for name in names if name in list_presets("protocol")]
    if not protocols:
        raise InputError(
            f"No built-in protocol is meant for {format_list(case.images)}; give "
            f"{format_parameter('protocol')} or {format_parameter('features')}."
        )
    return load_protocol(protocols)


def _add_inspections(patients: _Patients, inspections: Mapping[str, Inspection]) -> list[str]:
    """Add the failures, tiles and mismatches. Return a sentence for each check that was not made."""
    for key, inspection in inspections.items():
        patient = patients[key]
        patient.volumes, patient.tiles = inspection.volumes, inspection.tiles
        patient.scanner = patient.scanner or inspection.scanner
        if inspection.failure:
            patient.findings.append(Finding("failure", inspection.failure))
    notes = []
    for subject in dict.fromkeys(key for item in inspections.values() for key in item.fits):
        fits = {
            key: item.fits[subject] for key, item in inspections.items() if subject in item.fits
        }
        if findings.has_visible_edges(fits):
            _add_findings(patients, findings.find_mismatches(subject, fits))
        else:
            notes.append(
                f"Most contours of {subject} do not follow a bright edge, so their position was "
                "not checked; look at the key slices."
            )
    return notes


def _collect_extracted_features(inspections: Mapping[str, Inspection]) -> _Measurements:
    measured = {key: item for key, item in inspections.items() if item.features}
    names = list(next(iter(measured.values())).features) if measured else []
    return _Measurements(
        names,
        {key: np.array([item.features[name] for name in names]) for key, item in measured.items()},
        {key: item.warnings for key, item in measured.items()},
    )


def _read_feature_rows(
    patients: _Patients, features: FeatureTable, reserved_names: Sequence[str | None]
) -> _Measurements:
    """Parse the table, and add its failures, and the scanners that its notes record, to `patients`."""
    table = features.table
    columns = {name: table.parse_numbers(name) for name in table.columns if is_feature_name(name)}
    for name in [] if columns else [name for name in table.columns if name not in reserved_names]:
        with suppress(InputError):
            if len(np.unique(numbers := table.parse_numbers(name))) >= _MIN_DISTINCT_VALUES:
                columns[name] = numbers
    if not columns:
        raise InputError(
            f"{table.source} has no column of features; give a feature table, or give a cohort "
            f"file as {format_parameter('cohort')}."
        )
    measurements = _Measurements(
        list(columns), dict(zip(table.ids, np.transpose([*columns.values()])))
    )
    for key, notes in features.patients.items():
        regions = notes.regions.values()
        measurements.warnings[key] = list(
            dict.fromkeys(text for r in regions for text in r.warnings)
        )
        if key in patients and not patients[key].scanner:
            patients[key].scanner = next((r.scanner for r in regions if r.scanner), "")
    return measurements


def _add_missing_rows(patients: _Patients, features: FeatureTable) -> None:
    """Add a failure for each patient who has no row of features, unless the review explains that."""
    for key in patients.keys() - set(features.table.ids):
        patient = patients[key]
        is_failed = any(finding.kind == "failure" for finding in patient.findings)
        if not (is_failed or patient.is_stale or patient.status == "excluded"):
            text = features.failed.get(key, f"There is no row in {features.table.source.name}.")
            patient.findings.append(Finding("failure", text))


def _add_volume_findings(patients: _Patients, features: FeatureTable | None) -> None:
    """Use the volume column of `features` if it is given, and otherwise the regions' volumes."""
    included = {key: patient for key, patient in patients.items() if patient.status != "excluded"}
    if features and (column := find_volume_column(StudyTables(features.table))):
        cells = zip(features.table.ids, features.table.parse_numbers(column))
        volumes = {key: volume for key, volume in cells if volume > 0 and key in included}
        _add_findings(patients, findings.find_volume_outliers(column, "", volumes))
    for name in dict.fromkeys(name for patient in included.values() for name in patient.volumes):
        volumes = {key: p.volumes[name] for key, p in included.items() if name in p.volumes}
        _add_findings(patients, findings.find_volume_outliers(name, " mL", volumes))


def _add_findings(patients: _Patients, new_findings: findings.Findings) -> None:
    for key, finding in new_findings:
        patients[key].findings.append(finding)


def _build_feature_space(
    ids: list[str], names: list[str], values: FloatArray
) -> FeatureSpace | None:
    if len(ids) < 3:
        return None
    z_scores = compute_robust_z_scores(values, values)
    columns = np.flatnonzero(z_scores.any(axis=0))
    if len(columns) < 2:
        return None
    z_scores = np.clip(z_scores[:, columns], -MAX_DISPLAYED_Z_SCORE, MAX_DISPLAYED_Z_SCORE)
    components = compute_principal_components(z_scores)
    return FeatureSpace(ids, [names[column] for column in columns], z_scores, components)


def _sort_by_suspicion(patients: Iterable[PatientOverview]) -> list[PatientOverview]:
    """Order by the first kind of finding, and then by the summed severity of each kind in turn."""

    def get_sort_key(patient: PatientOverview) -> list[float]:
        severities = dict.fromkeys(FINDING_KINDS, 0.0)
        for finding in patient.findings:
            severities[finding.kind] -= finding.severity
        return [patient.status == "excluded", *severities.values()]

    ordered = sorted(patients, key=get_sort_key)
    for patient in ordered:
        patient.findings.sort(key=lambda item: (FINDING_KINDS.index(item.kind), -item.severity))
    return ordered
