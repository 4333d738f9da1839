"""Registering the images of a case or a cohort, with a figure to check each result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.image_names import get_modality, get_time_point, select_images
from ..core.progress import Progress
from ..features.settings import ProtocolSettings
from ..imaging.case import Case
from ..imaging.registration import apply_registrations
from ..imaging.rigid_registration import describe_motion, register_rigidly
from ..io.cases import CaseFiles, is_path_cell, parse_cohort_table, rebase_cohort_paths
from ..io.files import require_suffix, require_writable, sanitise_file_name, write_atomically
from ..io.registrations import create_itk_transform, load_registration, require_known_qualifier
from ..io.tables.table_files import open_table_writer
from .execution.batches import BatchResult, map_cases
from .execution.patient_source import PatientSource

COHORT_FILE_NAME = "cohort.csv"


@dataclass(frozen=True)
class Registration:
    """The alignment of one image or time point with the reference image.

    Attributes:
        matrix: The 4 x 4 matrix from the moving image's LPS coordinates to the reference image's.
        description: A sentence on the motion.
    """

    matrix: FloatArray
    description: str


def register_case(
    case_files: CaseFiles, qualifier: str, transform_path: Path | None, check_path: Path | None
) -> Registration:
    """Register an image rigidly to the case's first image, or show the registration that it has.

    Args:
        case_files: The patient. The figure's planes pass through the first region, if there is one.
        qualifier: The moving image, or a time point, of which the CT or MR is used.
        transform_path: The ITK transform file to write, or None.
        check_path: The PNG figure to write, or None.
    """
    fixed_role, moving_role = _select_roles(case_files, qualifier)
    output_paths = {".tfm": transform_path, ".png": check_path}
    for suffix, path in output_paths.items():
        if path:
            require_suffix(path if path.suffix else path.with_suffix(".none"), [suffix])
            require_writable(path, case_files.paths)
    images = {}
    for role in (fixed_role, moving_role):
        if isinstance(source := case_files.images[role], str) and not source:
            raise InputError(f"No file is given for {role}; fill in its path.")
        images[role] = case_files.load_image(role)
    if len({image.patient_digest for image in images.values()} - {""}) > 1:
        raise InputError(
            f"{moving_role} has another Patient ID than {fixed_role}; choose the images of one "
            "patient, or export both again under one id."
        )
    source = case_files.registrations.get(qualifier, "")
    if isinstance(source, str) and not source:
        for role in filter(_is_dose, images):
            raise InputError(
                f"{role} is a dose, which shows no anatomy to register; register the scan on which "
                "it was planned, and give both the same time point."
            )
        matrix = register_rigidly(images[fixed_role], images[moving_role])
    else:
        with case_files.redact_errors(f"registration:{qualifier}", str(source)):
            directory = case_files.base_directory
            matrix = load_registration(source, directory, images, moving_role, fixed_role)
    description = f"{moving_role} is {describe_motion(matrix, images[moving_role])}."
    figure = _render_check(case_files, Case(images, {}), matrix, description) if check_path else b""
    with write_atomically([path for path in output_paths.values() if path]) as temporary_paths:
        for path in temporary_paths:
            if path.suffix.lower() == ".png":
                path.write_bytes(figure)
            else:
                sitk.WriteTransform(create_itk_transform(matrix), str(path))
    return Registration(matrix, description)


def register_cohort(
    patients: PatientSource,
    qualifiers: Sequence[str],
    output_directory: Path,
    jobs: int | None,
    progress: Progress,
) -> BatchResult[dict[str, str]]:
    """Register each patient, and write a cohort file with the transforms' `registration:` columns.

    A registration that the cohort already has is kept, and gets its figure. A patient who fails
    keeps their row, without a new registration.

    Args:
        patients: The cohort.
        qualifiers: The moving images or time points. By default, all other time points.
        output_directory: Receives the cohort file, and a transform and a figure for each image.
        jobs: The number of patients at once.
        progress: Called with the completed and total patient counts.

    Returns:
        By patient id, the transform's file name for each qualifier.
    """
    table = patients.load_tables().joined_table
    cases = parse_cohort_table(table)
    qualifiers = qualifiers or list_moving_qualifiers(cases[0])
    for qualifier in qualifiers:
        if _select_roles(cases[0], qualifier)[0] != next(iter(cases[0].images)):
            raise InputError(
                f"{qualifier} includes the first image, to which the others are registered; move "
                "the column of the reference image before the other image columns."
            )
    cohort_path = output_directory / COHORT_FILE_NAME
    require_writable(cohort_path, patients.input_paths)
    stems = {case.id: sanitise_file_name(case.id).lstrip(".") for case in cases}
    if len({stem.casefold() for stem in stems.values()}) < len(stems):
        raise InputError("Two patient ids would give one file name; rename one of them.")

    def register_patient(case: CaseFiles, threaded: bool) -> dict[str, str]:
        file_names = {}
        for qualifier in qualifiers:
            stem = f"{stems[case.id]}_{sanitise_file_name(qualifier)}"
            transform_path = None
            if not case.registrations.get(qualifier, ""):
                transform_path = output_directory / f"{stem}.tfm"
                file_names[qualifier] = transform_path.name
            register_case(case, qualifier, transform_path, output_directory / f"{stem}.png")
        return file_names

    batch = map_cases(register_patient, cases, jobs, progress)
    columns = dict(rebase_cohort_paths(table, output_directory).columns)
    for qualifier in qualifiers:
        heading = f"registration:{qualifier}"
        columns[heading] = [
            batch.results.get(patient_id, {}).get(qualifier, cell)
            for patient_id, cell in zip(table.ids, columns.get(heading, [""] * len(cases)))
        ]
    with write_atomically([cohort_path]) as (path,), open_table_writer(path) as write_row:
        write_row([table.id_column, *columns])
        for row in zip(table.ids, *columns.values()):
            write_row(row)
    return batch


def list_moving_qualifiers(case_files: CaseFiles) -> list[str]:
    """Return the time points other than the first image's or, without any, the other scans."""
    reference_role, *other_roles = case_files.images
    if not other_roles:
        raise InputError(f"Registration needs two images, and there is only {reference_role}.")
    other_roles = [role for role in other_roles if not _is_dose(role)] or other_roles
    time_points = [
        get_time_point(role) or role
        for role in other_roles
        if get_time_point(role) != get_time_point(reference_role)
    ]
    return list(case_files.registrations or dict.fromkeys(time_points) or other_roles)


def _is_dose(role: str) -> bool:
    return get_modality(role) == "DOSE"


def _select_roles(case_files: CaseFiles, qualifier: str) -> tuple[str, str]:
    """Return the fixed image, and the moving image that is most like it."""
    require_known_qualifier("The registration", qualifier, case_files.images)
    moving_roles = select_images(qualifier, case_files.images)
    fixed_role = next((role for role in case_files.images if role not in moving_roles), None)
    if fixed_role is None:
        raise InputError(f"There is no image to register {qualifier} to; add one.")
    moving_roles.sort(key=_is_dose)
    preferences = get_modality(fixed_role), "CT", "MR"
    return fixed_role, max(
        moving_roles, key=lambda role: [get_modality(role) == modality for modality in preferences]
    )


def _render_check(case_files: CaseFiles, case: Case, matrix: FloatArray, description: str) -> bytes:
    from ..reporting.registration_figure import render_registration

    (fixed_role, fixed), (moving_role, moving) = case.images.items()
    for key, source in case_files.regions.items():
        if not isinstance(source, str) or is_path_cell(source):
            settings = ProtocolSettings.model_validate({})
            region = case_files.load_region(key, settings, case_files.get_scans([fixed, moving]))
            case = replace(case, regions={key: region})
            break
    case = apply_registrations(case, {moving_role: matrix})
    region = next((r for r in case.regions.values() if r and not r.is_empty), None)
    title = f"{fixed_role} in magenta, {moving_role} in green; grey where they agree. {description}"
    return render_registration(fixed, moving, case.images[moving_role], title, region)
