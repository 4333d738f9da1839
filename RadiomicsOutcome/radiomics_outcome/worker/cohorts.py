"""Handlers of the requests that create a cohort file or extract its features."""

from pathlib import Path

from ..core.image_names import get_modality, has_only_doses
from ..core.progress import Progress
from ..io.cases import parse_cohort_table
from ..ipc.replies import CohortFeaturesReply, CohortStatusReply, CohortSummary, DirectoryScanReply
from ..ipc.requests import (
    DescribeCohortRequest,
    ExportCohortFeaturesRequest,
    ExtractCohortRequest,
    ScanDirectoryRequest,
)
from ..workflows.discovery.scan import scan_directory
from ..workflows.execution.patient_source import PatientSource
from ..workflows.execution.runner import ExecutionOptions
from ..workflows.extraction.features import run_extraction
from .review import read_cohort_review, serialise_decision
from .serialisation import serialise_features


class CohortHandlers:
    """Serves the requests about cohort files, and reports to `progress` as patients complete."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def scan_directory(self, request: ScanDirectoryRequest) -> DirectoryScanReply:
        """Find the patients in a directory, and write their cohort file."""
        result = scan_directory(
            Path(request.directory),
            Path(request.output_path),
            request.id_source,
            request.structure_names,
            request.overwrite,
            self._progress,
        )
        return {
            "patients": result.patients,
            "filled": result.filled,
            "review": result.review,
            "remarks": result.remarks,
            "summary": result.summary,
        }

    def describe_cohort(self, request: DescribeCohortRequest) -> CohortSummary:
        """Read a cohort file without opening its images."""
        review = read_cohort_review(request.cohort_path)
        cases = parse_cohort_table(review.cohort)
        return {
            "review": {case.id: case.values.get("review", "") for case in cases},
            "decisions": {key: serialise_decision(item) for key, item in review.patients.items()},
            # A dose that only some patients have must not fail the others' default extraction.
            "images": [
                role
                for role in cases[0].images
                if get_modality(role) != "DOSE"
                or has_only_doses(cases[0].images)
                or all(case.images[role] for case in cases)
            ],
        }

    def extract_features(self, request: ExtractCohortRequest) -> CohortFeaturesReply:
        """Extract a cohort's features, and return them by patient id."""
        source = PatientSource(cohort=Path(request.cohort_path))
        batch = run_extraction(
            source,
            request.protocol,
            Path(request.output_path) if request.output_path else None,
            ExecutionOptions(request.engine, request.job_count, self._progress),
        )
        patients = {
            patient_id: serialise_features(extraction)
            for patient_id, extraction in batch.results.items()
        }
        reply: CohortFeaturesReply = {"patients": patients, "failed": batch.failures}
        if source.review_summaries:
            reply["review"] = " ".join(source.review_summaries)
        return reply

    def export_features(self, request: ExportCohortFeaturesRequest) -> CohortStatusReply:
        """Write a cohort's features, and return only the warnings and failures."""
        source = PatientSource(cohort=Path(request.cohort_path))
        batch = run_extraction(
            source,
            request.protocol,
            Path(request.output_path),
            ExecutionOptions(progress=self._progress),
        )
        warnings = {
            patient_id: extraction.warnings for patient_id, extraction in batch.results.items()
        }
        return {
            "warnings": warnings,
            "failed": batch.failures,
            "review": " ".join(source.review_summaries),
            "reused_count": batch.reused_count,
        }
