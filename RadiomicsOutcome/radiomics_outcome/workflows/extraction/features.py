"""Extracting the features of a case or a cohort."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ...features.extraction import ExtractionResult, extract_case_features
from ...features.protocol import Protocol
from ...io.artifacts.digests import compute_digest
from ...io.artifacts.presets import load_protocol
from ...io.cases import CaseFiles, collect_derived_regions
from ...io.image_usage import require_case_images_used, require_images_used
from ...io.tables.feature_tables import get_notes_path, write_features
from ...io.tables.table_files import get_output_format
from ..execution.batches import BatchResult
from ..execution.patient_source import PatientSource, require_writable_outputs
from ..execution.runner import ExecutionOptions, run_cases


def run_extraction(
    patients: PatientSource,
    protocols: Sequence[str | dict[str, Any]],
    output_path: Path | None,
    options: ExecutionOptions,
) -> BatchResult[ExtractionResult]:
    """Extract every patient's features, and write the table with its notes.

    Args:
        patients: A case or a cohort.
        protocols: Names, paths or documents, which are joined into one protocol.
        output_path: The table to write, or None. A cohort's results are cached beside it.
        options: Where and how to run.

    Returns:
        The features and the failure reasons, by patient id.
    """
    if output_path:
        get_output_format(output_path)
        require_writable_outputs([output_path, get_notes_path(output_path)], patients, *protocols)
    protocol = load_patient_protocol(patients, protocols)
    if patients.case:
        require_case_images_used(patients.case, protocol)
    else:
        require_images_used(patients.list_cases()[0].images, [protocol])
    task = partial(_extract_case, protocol, options.engine)
    protocol_digest = compute_digest(protocol.model_dump())
    batch = run_cases(
        task, patients, options, output_path, ExtractionResult, lambda case: protocol_digest
    )
    if output_path:
        reviews = patients.review_records
        write_features(
            output_path, batch.results, batch.failures, protocol, options.engine, reviews
        )
    return batch


def load_patient_protocol(
    patients: PatientSource, protocols: Sequence[str | dict[str, Any]]
) -> Protocol:
    """Join `protocols`, and add the regions that `patients` define, which a model must derive."""
    protocol = load_protocol(protocols)
    return protocol.add_derived_regions(collect_derived_regions(patients.list_cases()))


def _extract_case(
    protocol: Protocol, engine: str, case: CaseFiles, threaded: bool
) -> ExtractionResult:
    return extract_case_features(case.load_case(protocol), protocol, None, engine, threaded)
