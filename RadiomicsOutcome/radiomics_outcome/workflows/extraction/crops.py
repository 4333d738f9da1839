"""Cropping a cohort's images to files, for an image network to train on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import rmtree
from typing import NamedTuple

import numpy as np

from ...core.progress import Progress
from ...features.catalogue import parse_column
from ...features.extraction import ExtractionResult, extract_case_features
from ...io.artifacts.digests import compute_case_digest, compute_digest, compute_software_digest
from ...io.cases import CaseFiles
from ...io.files import write_atomically
from ...io.tables.feature_tables import PatientNotes
from ...io.tables.table import Table
from ...model.case_scoring import require_suv_units
from ...model.crops import Crop
from ..execution.batches import map_cases
from ..study.tables import StudyTables


class _CroppedCase(NamedTuple):
    extraction: ExtractionResult
    path: Path
    is_truncated: bool


@contextmanager
def create_workspace_directory(model_path: Path) -> Iterator[Path]:
    """Yield a hidden directory beside `model_path` for crops and checkpoints.

    It holds patients' images, so it is deleted unless an interrupted training can resume from it.
    """
    directory = model_path.with_name(f".{model_path.name}.training")
    directory.mkdir(parents=True, exist_ok=True)
    is_finished = False
    try:
        yield directory
        is_finished = True
    finally:
        if is_finished or not any(directory.glob("*.checkpoint")):
            rmtree(directory)


def crop_cohort(
    cohort: StudyTables,
    cases: Sequence[CaseFiles],
    crop: Crop,
    output_directory: Path,
    progress: Progress,
) -> tuple[StudyTables, dict[str, Path], int]:
    """Write each case's crop, unless an earlier run has, and measure its region volumes.

    Args:
        cohort: The cohort's tables.
        cases: The cohort's cases.
        crop: The crop's size, spacing and channels.
        output_directory: Where the `.npy` files go.
        progress: Called with the completed and total case counts.

    Returns:
        Tables with the volumes as features and `cohort` as the clinical table, the crop's path by
        patient id, and the number of patients with a region that extends outside the crop.
    """
    protocol = crop.protocol
    settings_digest = compute_digest(crop.model_dump(), compute_software_digest("builtin"))

    def crop_case(case_files: CaseFiles, threaded: bool) -> _CroppedCase:
        key = compute_digest(settings_digest, compute_case_digest(case_files))
        path = output_directory / f"{key}.npy"
        case = case_files.load_case(protocol)
        require_suv_units(protocol, case, filter(None, map(parse_column, crop.feature_names)))
        extraction = extract_case_features(case, protocol, threaded=threaded)
        if not path.exists():
            with write_atomically([path]) as (temporary_path,), temporary_path.open("wb") as file:
                np.save(file, crop.extract_array(case))
        return _CroppedCase(extraction, path, bool(crop.collect_warnings(case)))

    batch = map_cases(crop_case, cases, None, progress)
    results = batch.results
    columns = {
        name: [repr(result.extraction.values[name]) for result in results.values()]
        for name in crop.feature_names
    }
    tables = replace(
        cohort,
        features=Table(cohort.features.source, list(results), columns),
        clinical=cohort.joined_table.select_rows(results),
        protocol=protocol,
        patient_notes={
            patient_id: PatientNotes(regions=result.extraction.regions)
            for patient_id, result in results.items()
        },
        exclusions={**cohort.exclusions, **batch.failures},
    )
    paths = {patient_id: result.path for patient_id, result in results.items()}
    return tables, paths, sum(result.is_truncated for result in results.values())
