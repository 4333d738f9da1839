"""The search of a directory tree for patients, in DICOM and in volume files."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...core.errors import InputError
from ...core.parallel import CORE_COUNT
from ...core.progress import Progress
from ...io.discovery import file_layouts
from ...io.discovery.scan_results import DiscoveredPatient
from ...io.paths import walk_directories

_ACCESS_REMEDY = "check the permissions and, on Windows, that no path is past 260 characters"

Item = TypeVar("Item")
Result = TypeVar("Result")


class _FileListing(NamedTuple):
    """The files under a directory. `other_files` may be DICOM, and are listed by directory."""

    volume_files: list[Path]
    other_files: list[tuple[Path, list[str]]]
    inaccessible_count: int


def find_patients(
    directory: Path, patterns: Mapping[str, str], progress: Progress
) -> tuple[list[DiscoveredPatient], list[str]]:
    """Find the patients under a directory, with their images and structures.

    Args:
        directory: Searched recursively.
        patterns: The structure names of each region, as `match_names` takes them.
        progress: Called in each stage, with that stage's total.

    Returns:
        The patients, and warnings about files that belong to none of them.

    Raises:
        InputError: `directory` is not a directory, or holds no image.
    """
    # Deferred, since importing pydicom would slow the start of the worker.
    from ...io.dicom.headers import read_directory_headers
    from ...io.dicom.patient_grouping import group_series_by_patient
    from ...io.dicom.patients import build_discovered_patients
    from ...io.dicom.series import PLAN_MODALITY

    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory; name the one that holds the patients.")
    root = directory.resolve()
    listing = _list_files(root)
    # Parsing headers holds the GIL, so more threads would only slow it.
    headers = _map_with_progress(
        lambda entry: read_directory_headers(*entry), listing.other_files, 1, progress
    )
    people = group_series_by_patient(
        series
        for contents in headers
        for series in contents.series
        if series.modality != PLAN_MODALITY
    )
    series_groups = [group for person in people for group in person]

    file_groups = file_layouts.group_files_by_patient(root, listing.volume_files)
    dicom_directories = [
        [path for series in group for path in series.directories] for group in series_groups
    ]
    dicom_indices = file_layouts.match_dicom_patients(root, file_groups, dicom_directories)
    non_dicom_directories = [
        files.images[0][1].parent
        for files, dicom_index in zip(file_groups, dicom_indices)
        if files.images and dicom_index is None
    ]
    patients = build_discovered_patients(root, series_groups, non_dicom_directories, progress)
    _link_possible_duplicates(patients, [len(person) for person in people])

    has_label_numbers = any(re.fullmatch(r"[\d, ]*\d[\d, ]*", text) for text in patterns.values())
    file_patients = _map_with_progress(
        lambda files: file_layouts.inspect_patient_files(files, has_label_numbers),
        file_groups,
        CORE_COUNT,
        progress,
    )
    orphan_count = _merge_file_patients(patients, file_patients, dicom_indices)
    _require_images(patients, directory, listing.inaccessible_count)
    return patients, _describe_omitted_files(orphan_count, listing.inaccessible_count)


def _list_files(root: Path) -> _FileListing:
    volume_files, other_files = [], []
    inaccessible: list[object] = []
    for parent, names in walk_directories(root, inaccessible.append):
        # On Windows these include the paths that are too long, as those of DICOM exports can be.
        inaccessible += [name for name in names if not os.access(parent / name, os.R_OK)]
        volume_files += [parent / name for name in names if file_layouts.is_volume_or_box(name)]
        other_names = [name for name in names if not file_layouts.is_volume_or_box(name)]
        other_files.append((parent, other_names))
    return _FileListing(volume_files, other_files, len(inaccessible))


def _map_with_progress(
    function: Callable[[Item], Result], items: Sequence[Item], thread_count: int, progress: Progress
) -> list[Result]:
    results = []
    pool = ThreadPoolExecutor(thread_count)
    try:
        for result in pool.map(function, items):
            results.append(result)
            progress(len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _link_possible_duplicates(patients: list[DiscoveredPatient], group_sizes: list[int]) -> None:
    """Link each run of consecutive patients whose headers may be those of one person."""
    patient_iterator = iter(patients)
    for group_size in group_sizes:
        group = list(islice(patient_iterator, group_size))
        for patient in group:
            patient.possible_duplicates = group


def _merge_file_patients(
    patients: list[DiscoveredPatient],
    file_patients: Sequence[DiscoveredPatient],
    dicom_indices: Sequence[int | None],
) -> int:
    """Merge `file_patients` into `patients`, and return the number of masks without an image."""
    orphan_count = 0
    for dicom_index, file_patient in zip(dicom_indices, file_patients):
        if dicom_index is not None:
            patients[dicom_index].images += file_patient.images
            patients[dicom_index].structures += file_patient.structures
            patients[dicom_index].warnings += file_patient.warnings
        elif file_patient.images:
            patients.append(file_patient)
        else:
            orphan_count += len({structure.path for structure in file_patient.structures})
    return orphan_count


def _require_images(
    patients: Sequence[DiscoveredPatient], directory: Path, inaccessible_count: int
) -> None:
    from ...io.dicom.series_listing import check_dicom_readable

    if any(patient.images for patient in patients):
        return
    if inaccessible_count:
        raise InputError(f"{directory} holds what cannot be opened; {_ACCESS_REMEDY}.")
    check_dicom_readable(directory.resolve())
    raise InputError(
        f"{directory} holds no DICOM series, and no NIfTI, NRRD or MHA file with CT, PET, MR or "
        "'image' in its name; check the directory, or write the cohort file by hand."
    )


def _describe_omitted_files(orphan_count: int, inaccessible_count: int) -> list[str]:
    warnings = []
    if orphan_count:
        warnings.append(f"Files that belong to no image, and are left out: {orphan_count}.")
    if inaccessible_count:
        warnings.append(
            f"Files and directories that cannot be opened: {inaccessible_count}; {_ACCESS_REMEDY}."
        )
    return warnings
