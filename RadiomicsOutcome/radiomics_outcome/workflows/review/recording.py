"""Saving a reviewer's decision on one patient, with any corrected contours."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import cast

import numpy as np

from ...core.errors import InputError, format_list, format_suggestion
from ...core.image_names import split_region_key
from ...core.region_definitions import is_region_definition
from ...core.review import DECISIONS, EXCLUSION_REASONS, Decision, ExclusionReason
from ...features.settings import ProtocolSettings
from ...imaging.grid import Grid
from ...imaging.regions import Region
from ...io.artifacts.digests import compute_digest
from ...io.cases import CaseFiles, ImageSource, parse_cohort_table
from ...io.review_store import CohortReview, ReviewEntry, get_path_cells
from ..segmentation_files import rasterise_region

_MAX_NOTE_LENGTH = 2000


def find_patient_row(review: CohortReview, patient_id: str) -> int:
    """Return the row of `patient_id` in the cohort file, or raise InputError."""
    cohort = review.cohort
    if patient_id not in cohort.ids:
        raise InputError(
            f"{cohort.source} has no patient '{patient_id}'; "
            f"{format_suggestion(patient_id, cohort.ids)}"
        )
    return cohort.ids.index(patient_id)


def compute_source_version(review: CohortReview, patient_id: str) -> str:
    """Return a digest that changes when the cohort file or a correction gives a patient other files."""
    cells = get_path_cells(review.cohort, find_patient_row(review, patient_id))
    return compute_digest(cells, review.get_corrections(patient_id))


def load_corrections(
    review: CohortReview, patient_id: str, sources: Mapping[str, ImageSource]
) -> tuple[dict[str, Region | None], list[Grid]]:
    """Read corrected regions, with paths from the working directory, against a patient's images.

    Returns:
        The regions by name, and the grids of the images.
    """
    files = parse_cohort_table(review.cohort)[find_patient_row(review, patient_id)]
    images = [files.load_image(role) for role, path in files.images.items() if path and sources]
    corrections, settings = CaseFiles(patient_id, {}, sources), ProtocolSettings.model_validate({})
    regions = {
        name: corrections.load_region(name, settings, files.get_scans(images)) for name in sources
    }
    return regions, [image.grid for image in images]


def save_decision(
    review: CohortReview,
    patient_id: str,
    decision: str,
    *,
    reason: str | None = None,
    note: str = "",
    contours: Mapping[str, Region | None] | None = None,
    image_grids: Sequence[Grid] = (),
    restore_originals: bool = False,
) -> None:
    """Validate a decision, write its masks, and append it to the patient's history.

    Args:
        review: The cohort's current review.
        patient_id: The patient.
        decision: One of `DECISIONS`.
        reason: For an exclusion, one of `EXCLUSION_REASONS`.
        note: Free text, which a flag requires.
        contours: The corrected regions by name. None, or an empty GTVn, is an absent region.
        image_grids: A mask that fits one of these is written on that whole grid, as other programs
            expect. Any other keeps its own.
        restore_originals: Whether earlier corrections stop applying. Otherwise they are kept.
    """
    cells = get_path_cells(review.cohort, find_patient_row(review, patient_id))
    _validate_decision(decision, reason, note)
    contours = contours or {}
    for name, region in contours.items():
        _validate_contour(name, region, cells)
    corrections = {} if restore_originals else dict(review.get_corrections(patient_id))
    for name, region in contours.items():
        if region is None or region.is_empty:
            corrections[name] = "none"
        elif grid := next((grid for grid in image_grids if _fits_grid(region, grid)), None):
            voxels = rasterise_region(region, grid)
            corrections[name] = review.write_mask(patient_id, name, voxels, grid)
        else:
            source = review.write_mask(patient_id, name, region.mask.astype(np.uint8), region.grid)
            corrections[name] = f"{source}#align=physical"
    entry = ReviewEntry(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        decision=cast(Decision, decision),
        reason=cast(ExclusionReason | None, reason or None),
        note=note.strip(),
        corrections=corrections,
        sources=cells,
    )
    review.append_entry(patient_id, entry)


def _validate_decision(decision: str, reason: str | None, note: str) -> None:
    if decision not in DECISIONS:
        raise InputError(
            f"'{decision}' is not a review decision; {format_suggestion(decision, DECISIONS)}"
        )
    if decision == "excluded" and reason not in EXCLUSION_REASONS:
        raise InputError(
            f"An exclusion needs a standard reason, got {reason!r}; choose from "
            f"{format_list(EXCLUSION_REASONS, len(EXCLUSION_REASONS))}, and put details in the note."
        )
    if decision != "excluded" and reason:
        raise InputError(f"Only an exclusion has a reason; give '{reason}' as the note.")
    if decision == "flagged" and not note.strip():
        raise InputError("A flag needs a note; write what is to be checked.")
    if len(note) > _MAX_NOTE_LENGTH:
        raise InputError(
            f"The note has {len(note):,} characters, past the limit of {_MAX_NOTE_LENGTH:,}; "
            "shorten it."
        )


def _validate_contour(name: str, region: Region | None, cells: Mapping[str, str]) -> None:
    if f"region:{name}" not in cells:
        raise InputError(f"The cohort file has no column 'region:{name}'; add it first.")
    if is_region_definition(cells[f"region:{name}"]):
        raise InputError(f"{name} is derived, so it has no contour; correct its source regions.")
    if region and region.kind == "box":
        raise InputError(f"{name} is a box, which cannot be saved as a correction; draw a contour.")
    if region and region.is_empty and split_region_key(name)[0] != "GTVn":
        raise InputError(f"The corrected {name} is empty; draw it, or exclude the patient.")


def _fits_grid(region: Region, grid: Grid) -> bool:
    return (
        region.grid.shares_lattice_with(grid) and not region.resample_to_grid(grid).fraction_outside
    )
