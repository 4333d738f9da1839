"""Handlers of the requests that review a cohort."""

from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress
from ..imaging.derived_regions import merge_segments
from ..imaging.grid import Grid
from ..imaging.regions import Region
from ..io.artifacts.presets import load_protocol
from ..io.cases import parse_cohort_table
from ..io.review_store import CohortReview, PatientReview, read_review
from ..io.tables.table_files import read_table
from ..ipc.replies import SerialisedDecision
from ..ipc.review import (
    CohortPatientReply,
    OpenCohortPatientRequest,
    OverviewReply,
    OverviewRequest,
    SavedDecisionReply,
    SaveDecisionRequest,
)
from ..workflows.discovery.patient_import import ImportedPatient, import_case
from ..workflows.execution.runner import ExecutionOptions
from ..workflows.review.recording import compute_source_version, find_patient_row, save_decision
from .serialisation import serialise_imported_patient


def read_cohort_review(cohort_path: str) -> CohortReview:
    """Read a cohort file and its decisions."""
    return read_review(read_table(Path(cohort_path)))


def serialise_decision(patient: PatientReview) -> SerialisedDecision:
    """Convert a patient's latest decision."""
    return {
        "status": patient.status,
        "reason": patient.entry.reason or "",
        "note": patient.entry.note,
        "comment": patient.comment,
        "has_corrections": bool(patient.entry.corrections),
    }


def describe_overview(progress: Progress, request: OverviewRequest) -> OverviewReply:
    """Order a cohort by suspicion. What its images show is cached beside the feature table."""
    from ..workflows.review.overview import OverviewSources
    from ..workflows.review.page import run_review

    features_path = Path(request.features_path)
    overview = run_review(
        OverviewSources(Path(request.cohort_path), features_path),
        Path(request.report_directory) if request.report_directory else None,
        ExecutionOptions(progress=progress),
        features_path.with_name(f"{features_path.name}.overview"),
    )
    space = overview.feature_space
    points = dict(zip(space.patient_ids, space.components.scores[:, :2].tolist())) if space else {}
    return {
        "patients": [
            {
                "id": patient.id,
                "kind": patient.findings[0].kind if patient.findings else "",
                "texts": [finding.text for finding in patient.findings],
                "is_suspicious": patient.is_suspicious,
                "groups": {"centre": patient.centre, "scanner": patient.scanner},
                "point": points.get(patient.id),
            }
            for patient in overview.patients
        ],
        "summary": overview.summary,
        "variance_fractions": space.components.variance_fractions[:2].tolist() if space else [],
    }


def open_patient(request: OpenCohortPatientRequest) -> CohortPatientReply:
    """Read a patient. An unreadable one is returned too, so that they can be excluded."""
    review = read_cohort_review(request.cohort_path)
    row = find_patient_row(review, request.patient_id)
    case = parse_cohort_table(review.apply_corrections(review.cohort))[row]
    settings = load_protocol(request.protocol).parts[0].setting
    try:
        patient = import_case(case, settings)
    except InputError as error:
        patient = ImportedPatient(warnings=[str(error)])
    return {
        "patient": serialise_imported_patient(patient),
        "region_names": [name for name in case.regions if name not in case.derived_regions],
        "version": compute_source_version(review, request.patient_id),
    }


def record_decision(request: SaveDecisionRequest) -> SavedDecisionReply:
    """Save a decision with its corrected contours."""
    review, patient_id = read_cohort_review(request.cohort_path), request.patient_id
    if compute_source_version(review, patient_id) != request.version:
        raise InputError(
            f"The files of {patient_id} have changed since they were opened, in the cohort file or "
            "by another reviewer, so nothing was saved; press Discard to open the current ones."
        )
    contours = {
        name: merge_segments(
            [Region.from_mask(s["mask"], Grid(s["mask"].shape, s["affine"])) for s in segments]
        )
        for name, segments in request.contours.items()
    }
    save_decision(
        review,
        patient_id,
        request.decision,
        reason=request.reason,
        note=request.note,
        contours=contours,
        image_grids=[Grid(tuple(shape), affine) for shape, affine in request.image_grids],
        restore_originals=request.restore_originals,
    )
    review = read_review(review.cohort)
    return {
        "decision": serialise_decision(review.patients[patient_id]),
        "version": compute_source_version(review, patient_id),
    }
