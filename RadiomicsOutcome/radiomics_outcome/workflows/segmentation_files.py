"""Segmentation of a case's or a cohort's image files, and writing of the masks."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError, format_list
from ..core.image_names import find_region_key, split_region_key
from ..core.progress import Progress
from ..imaging.case import require_valid_name
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.regions import Region
from ..io.cases import CaseFiles
from ..io.files import require_writable, sanitise_file_name, write_files
from ..io.images.volumes import write_volume
from ..io.lesion_cohorts import LesionCohort, LesionSource, format_path_cells, parse_lesion_cohort
from ..io.paths import format_relative_path
from ..io.registrations import require_known_qualifier
from ..io.tables.table_files import format_csv, read_table
from ..segmentation.prompts import LesionPrompt
from ..segmentation.registry import select_method
from .execution.batches import BatchResult, map_cases
from .review.tables import apply_cohort_review
from .segmentation import run_segmentation

COHORT_FILE_NAME, LOG_FILE_NAME = "cohort.csv", "segmentation.csv"
# Formats with a separate data file are excluded, since that file could replace an input's.
_MASK_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")


@dataclass(frozen=True)
class MaskSummary:
    """A written mask, with its method's description and the warnings from reading its image."""

    path: Path
    method: str
    volume_ml: float
    warnings: tuple[str, ...]


def rasterise_region(region: Region, grid: Grid) -> Array:
    """Return `region` on the whole of `grid`, as 0 and 1 in uint8."""
    aligned = region.resample_to_grid(grid)
    voxels = np.zeros(grid.shape, np.uint8)
    voxels[aligned.slices] = aligned.mask
    return voxels


def segment_case_file(
    case: CaseFiles,
    prompt: LesionPrompt,
    method: str | None,
    output_path: Path,
    other_input_paths: list[Path],
) -> MaskSummary:
    """Outline one lesion, and write its mask on the grid of the method's image.

    Args:
        case: The images. Only the one that the method uses is read.
        prompt: The box or the point.
        method: A method's name, or None for the default.
        output_path: A NIfTI, NRRD or MetaImage file.
        other_input_paths: Files besides those of `case` that must not be overwritten.
    """
    if not output_path.name.lower().endswith(_MASK_SUFFIXES):
        raise InputError(
            f"{output_path} is not the name of a mask; end it in one of "
            f"{format_list(_MASK_SUFFIXES)}."
        )
    require_writable(output_path, [*case.paths, *other_input_paths])
    role = select_method(case.images, method)[1]
    image = _load_image(case, role)
    region = run_segmentation({role: image}, prompt, method).region
    return _write_mask(output_path, region, role, image)


def segment_cohort_file(
    cohort_path: Path,
    output_directory: Path,
    *,
    method: str | None,
    threshold: float | None,
    id_column: str | None,
    jobs: int | None,
    progress: Progress,
) -> tuple[BatchResult[dict[str, MaskSummary]], list[str]]:
    """Outline the lesions of a cohort. A patient who fails has no row in the new cohort file.

    Args:
        cohort_path: A table with `image:` columns, and `box:` or `point:` columns.
        output_directory: Receives the masks, a cohort file of them, and a log of every patient.
        method: A method's name, or None for the default of the cohort's images.
        threshold: Replaces a PET method's default.
        id_column: The id column, if it is not the first.
        jobs: The number of patients processed at once; by default, one for each core.
        progress: Called with the finished and total patient counts.

    Returns:
        The masks by patient id and region name, with the reason for each failure; and sentences on
        how the cohort file was read.
    """
    table = apply_cohort_review(read_table(cohort_path, id_column))
    cohort = parse_lesion_cohort(table)
    # One method serves all patients, so a blank cell cannot change it for one of them.
    method = select_method(cohort.cases[0].images, method)[0].name
    mask_paths = _create_mask_paths(cohort, output_directory)
    table_paths = [output_directory / name for name in (COHORT_FILE_NAME, LOG_FILE_NAME)]
    input_by_path = {path.resolve(): path for path in (cohort_path, *cohort.input_paths)}
    for path in (*table_paths, *mask_paths.values()):
        require_writable(path, [cohort_path, input_by_path.get(path.resolve())])
    task = partial(_segment_patient, cohort.lesions, mask_paths, method, threshold)
    batch = map_cases(task, cohort.cases, jobs, progress)
    tables = _format_cohort(cohort, batch, output_directory), _format_log(batch)
    write_files(dict(zip(table_paths, tables)))
    return batch, list(table.warnings)


def _load_image(case: CaseFiles, role: str) -> Image:
    if isinstance(source := case.images[role], str) and not source:
        raise InputError(f"No file is given for {role}; fill in its path.")
    return case.load_image(role)


def _write_mask(path: Path, region: Region, role: str, image: Image) -> MaskSummary:
    write_volume(path, rasterise_region(region, image.grid), image.grid, region.method)
    volume_ml = np.count_nonzero(region.mask) * region.grid.spacing.prod() / 1000
    warnings = tuple(f"The {role} image {note}" for note in image.metadata.notes)
    return MaskSummary(path, region.method, float(volume_ml), warnings)


def _create_mask_paths(cohort: LesionCohort, directory: Path) -> dict[tuple[str, str], Path]:
    """Return a distinct path for each patient id and region name, even if case is ignored."""
    for name in cohort.region_names:
        require_valid_name(name)
    stems = {
        (case.id, name): sanitise_file_name(f"{case.id}_{name}")
        for case in cohort.cases
        for name in cohort.region_names
    }
    counts = Counter(stem.casefold() for stem in stems.values())
    paths = {}
    for index, (key, stem) in enumerate(stems.items()):
        suffix = f".{index}" if counts[stem.casefold()] > 1 else ""
        paths[key] = directory / "masks" / f"{stem}{suffix}.nii.gz"
    return paths


def _segment_patient(
    lesions: Mapping[str, Mapping[str, LesionSource]],
    mask_paths: Mapping[tuple[str, str], Path],
    method: str,
    threshold: float | None,
    case: CaseFiles,
    threaded: bool,
) -> dict[str, MaskSummary]:
    prompts = {
        name: source.load_prompt(case, name, threshold)
        for name, source in lesions[case.id].items()
        if not source.is_absent
    }
    roles = {name: _select_lesion_role(case, name, lesions[case.id], method) for name in prompts}
    images = {role: _load_image(case, role) for role in dict.fromkeys(roles.values())}
    # No mask is written until all of the patient's lesions are outlined.
    regions = {
        name: run_segmentation({role: images[role]}, prompts[name], method).region
        for name, role in roles.items()
    }
    return {
        name: _write_mask(mask_paths[case.id, name], regions[name], role, images[role])
        for name, role in roles.items()
    }


def _select_lesion_role(case: CaseFiles, key: str, keys: Collection[str], method: str) -> str:
    """Return the image that `method` reads, among those to which the region `key` applies."""
    name, qualifier = split_region_key(key)
    if qualifier:
        require_known_qualifier(f"The region {key}", qualifier, case.images)
    roles = [role for role in case.images if find_region_key(name, role, keys) == key]
    return select_method(roles, method)[1]


def _format_cohort(
    cohort: LesionCohort, batch: BatchResult[dict[str, MaskSummary]], directory: Path
) -> str:
    format_path = partial(format_relative_path, directory=directory)
    rows = []
    for case in cohort.cases:
        if (masks := batch.results.get(case.id)) is None:
            continue
        row = {"id": case.id} | format_path_cells(case, format_path)
        for name in cohort.region_names:
            row[f"region:{name}"] = format_path(masks[name].path) if name in masks else "none"
        rows.append(row | case.values | case.suv_cells)
    return format_csv(list(rows[0]), [list(row.values()) for row in rows])


def _format_log(batch: BatchResult[dict[str, MaskSummary]]) -> str:
    rows: list[list[str | float]] = [
        [patient_id, name, mask.method, mask.volume_ml, " ".join(mask.warnings), ""]
        for patient_id, masks in batch.results.items()
        for name, mask in masks.items()
    ]
    rows += [[patient_id, "", "", "", "", reason] for patient_id, reason in batch.failures.items()]
    return format_csv(["id", "region", "method", "volume_ml", "warnings", "error"], rows)
