"""The directory, pseudonym, images and structures of each DICOM patient under a root directory."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonpath
from pathlib import Path
from statistics import median_high

from ...core.errors import InputError
from ...core.progress import Progress
from ..discovery.scan_results import (
    DiscoveredImage,
    DiscoveredPatient,
    compute_pseudonym,
    to_discovered_structures,
)
from .datasets import get_text
from .dose_selection import DoseSet, list_dose_sets, remove_summands
from .patient_grouping import PatientSeries
from .rtdose import describe_planning_system
from .series import DOSE_MODALITY, STRUCTURE_MODALITIES, DicomSeries
from .structures import read_dicom_structures
from .volume_selection import select_volumes


def build_discovered_patients(
    root: Path,
    groups: Sequence[PatientSeries],
    non_dicom_directories: Iterable[Path],
    progress: Progress,
) -> list[DiscoveredPatient]:
    """Describe each patient's images and structures, without reading image pixels.

    Args:
        root: The resolved directory that was scanned.
        groups: The series of each patient.
        non_dicom_directories: The directories of the patients who have no DICOM files.
        progress: Called after each patient.

    Returns:
        A patient for each of `groups`. One without an exclusive directory has an empty name.
    """
    patient_counts = _count_patients_by_directory(root, groups)
    # A patient's id must not change when a dose is added to the export.
    scan_groups = [
        [series for series in group if series.modality != DOSE_MODALITY] or group
        for group in groups
    ]
    scan_counts = _count_patients_by_directory(root, scan_groups)
    locations = _locate_patients(root, scan_groups, scan_counts, non_dicom_directories)
    patients = []
    for group, scan_group, (name, directory) in zip(groups, scan_groups, locations):
        patient_id = scan_group[0].patient_id
        study_uid = min(series.study_uid for series in scan_group)
        pseudonym = compute_pseudonym(study_uid, patient_id, scan_group[0].patient_name)
        patient = DiscoveredPatient(name, directory, pseudonym, patient_id)
        _add_images(patient, group, patient_counts)
        _add_doses(patient, group)
        _add_structures(patient, group)
        patients.append(patient)
        progress(len(patients), len(groups))
    return patients


def _list_directories(group: PatientSeries) -> list[Path]:
    return [directory for series in group for directory in series.directories]


def _collect_ancestors(directories: Iterable[Path]) -> set[Path]:
    """Return `directories` with all their parents."""
    return {path for directory in directories for path in (directory, *directory.parents)}


def _count_patients_by_directory(root: Path, groups: Sequence[PatientSeries]) -> Counter[Path]:
    """Count the patients who have files anywhere under each directory."""
    return Counter(
        directory
        for group in groups
        for directory in _collect_ancestors(_list_directories(group))
        if directory.is_relative_to(root)
    )


def _locate_patients(
    root: Path,
    groups: Sequence[PatientSeries],
    patient_counts: Counter[Path],
    non_dicom_directories: Iterable[Path],
) -> list[tuple[str, Path]]:
    """Return each patient's name and directory, from those that hold no other patient."""
    excluded = _collect_ancestors(non_dicom_directories)
    common_directories = [Path(commonpath(_list_directories(group))) for group in groups]
    # For each patient, from the deepest directory to the shallowest.
    candidates = [
        [
            directory
            for directory in (common, *common.parents)
            if patient_counts[directory] == 1 and directory not in excluded
        ]
        for common in common_directories
    ]
    # The directory of a centre with one patient is exclusive too, so prefer the cohort's depth.
    min_depth = len(root.parts) + 1
    depths = [max(len(paths[-1].parts), min_depth) for paths in candidates if paths]
    typical_depth = median_high(depths or [0])
    # Directories named after the patient id take precedence, if every patient has one.
    id_directories = [
        [path for path in paths if path != root and _ends_with_id(path.name, group[0].patient_id)]
        for group, paths in zip(groups, candidates)
    ]
    if all(id_directories):
        candidates = id_directories
    locations = []
    for common, paths in zip(common_directories, candidates):
        directory = min(
            paths, key=lambda path: abs(len(path.parts) - typical_depth), default=common
        )
        locations.append((directory.name if paths else "", directory))
    return locations


def _ends_with_id(directory_name: str, patient_id: str) -> bool:
    return bool(patient_id and re.search(rf"(?<![\d.]){re.escape(patient_id)}$", directory_name))


def _add_images(
    patient: DiscoveredPatient, group: PatientSeries, patient_counts: Mapping[Path, int]
) -> None:
    image_series = [series for series in group if series.role]
    volumes = select_volumes(image_series)
    all_roles = {series.role or "" for series in image_series}
    for role in sorted(all_roles - {volume.role for volume in volumes}):
        patient.warnings.append(f"The only {role} is a projection (MIP) or a scout.")
    patient.images = [
        _build_discovered_image(volume, image_series, patient_counts)
        for volume in volumes
        if not volume.is_uncorrected
    ]
    has_pet = any(image.role == "PET" for image in patient.images)
    if not has_pet and any(volume.is_uncorrected for volume in volumes):
        patient.warnings.append("The only PET is not corrected for attenuation.")


def _add_doses(patient: DiscoveredPatient, group: PatientSeries) -> None:
    try:
        patient.images += map(_build_discovered_dose, remove_summands(list_dose_sets(group)))
    except InputError as error:
        patient.warnings.append(str(error))


def _build_discovered_dose(dose_set: DoseSet) -> DiscoveredImage:
    header, voxel_mm, error_message = dose_set.files[0].header, "", ""
    try:
        voxel_mm = dose_set.voxel_size_text
    except InputError as error:
        error_message = str(error)
    path = Path(commonpath([file.path for file in dose_set.files]))
    return DiscoveredImage(
        "DOSE",
        path,
        dose_set.key if path.is_dir() else "",
        describe_planning_system(header),
        voxel_mm,
        error_message,
        frame_of_reference=get_text(header, "FrameOfReferenceUID"),
    )


def _add_structures(patient: DiscoveredPatient, group: PatientSeries) -> None:
    structure_series = [series for series in group if series.modality in STRUCTURE_MODALITIES]
    for series in structure_series:
        for file in series.files:
            try:
                patient.structures += to_discovered_structures(read_dicom_structures(Path(file)))
            except InputError as error:
                patient.warnings.append(str(error))


def _build_discovered_image(
    series: DicomSeries, image_series: Sequence[DicomSeries], patient_counts: Mapping[Path, int]
) -> DiscoveredImage:
    path = Path(commonpath(series.directories))
    series_at_path = [
        other
        for other in image_series
        if any(directory.is_relative_to(path) for directory in other.directories)
    ]
    if patient_counts[path] > 1:
        selector = series.hash_key
    elif sum(other.role == series.role for other in series_at_path) > 1:
        selector = series.get_selector(series_at_path)
    else:
        selector = ""
    voxel_mm = error_message = ""
    try:
        voxel_mm = series.get_geometry().grid.voxel_size_text
    except InputError as error:
        error_message = str(error)
    return DiscoveredImage(
        series.role or "",
        path,
        selector,
        series.scanner,
        voxel_mm,
        error_message,
        series.uid,
        series.frame_of_reference,
        volume_label=series.volume_label,
    )
