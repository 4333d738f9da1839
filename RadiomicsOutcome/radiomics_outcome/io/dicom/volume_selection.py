"""Selection of the one volume that a path or a list of files refers to."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core.errors import InputError, format_count, format_list
from ...core.image_names import get_modality
from .datasets import translate_read_errors
from .geometry import THICKNESS
from .headers import read_directory_headers
from .partitioning import MIN_VOLUME_SLICES, hash_frames
from .patient_grouping import group_series_by_person
from .series import DOSE_MODALITY, ROLE_BY_MODALITY, DicomSeries
from .series_listing import check_dicom_readable, list_series, merge_series


def select_series(path: Path, selector: str | None, role: str) -> DicomSeries:
    """Return the volume that `selector` names, or else the only one that can be the image.

    Args:
        path: A DICOM directory, or a file of the series.
        selector: The text after `#`: a series number or key, with `.N` for one of its volumes.
        role: The image's name, which restricts the modality if it states CT, PET or MR.

    Returns:
        The volume. Projections and a PET without attenuation correction do not compete with it.

    Raises:
        InputError: No volume matches, or several do that are not copies of each other.
    """
    image_series = [series for series in list_series(path) if series.role]
    if not image_series:
        check_dicom_readable(path)
        if any(series.modality == DOSE_MODALITY for series in list_series(path)):
            raise InputError(f"{path} holds a dose, and no CT, PET or MR; name the image DOSE.")
        raise InputError(f"{path} holds no CT, PET or MR images in DICOM; check the path.")
    if selector is None:
        _require_single_patient(path, image_series)
    candidates = _filter_by_role(path, image_series, role)
    if selector is None:
        volumes = select_volumes(candidates)
        matches = [series for series in volumes if not series.is_uncorrected] or volumes
    else:
        selected = [series for series in candidates if _matches_selector(series, selector)]
        matches = [series for series in selected if not series.is_projection] or selected
    if matches and all(_is_copy(series, matches[0]) for series in matches[1:]):
        return matches[0]

    if matches:
        cause = "several series that match"
    elif selector:
        cause = "no such series"
    else:
        cause = "only projections (MIPs) or scouts"
    options = format_list(
        _describe_option(series, image_series) for series in matches or candidates
    )
    raise InputError(f"{path} holds {cause}; add one of {options} to the path.")


def select_volumes(image_series: Sequence[DicomSeries]) -> list[DicomSeries]:
    """Omit projections, and single images whose modality also has a stack of slices."""
    volumes = [series for series in image_series if not series.is_projection]
    stacked_roles = {series.role for series in volumes if len(series.planes) >= MIN_VOLUME_SLICES}
    return [
        series
        for series in volumes
        if len(series.planes) > 1 or series.volume_number or series.role not in stacked_roles
    ]


def read_series_headers(files: Sequence[Path], role: str) -> DicomSeries:
    """Return the volume that consists of exactly `files`.

    Args:
        files: The DICOM files from which Slicer loaded a volume.
        role: The expected modality: CT, PET or MR.

    Raises:
        InputError: The files are not one volume of that modality.
    """
    fragments = [
        fragment
        for file in files
        for fragment in read_directory_headers(file.parent, [file.name]).series
    ]
    volumes = merge_series(fragments)
    if len(volumes) > 1 and len({volume.uid for volume in volumes}) == 1:
        raise InputError(
            f"The volume's DICOM files hold {len(volumes)} phases, echoes or time frames; load "
            "one of them alone, or open the patient's directory and choose one."
        )
    file_count = len({file for fragment in fragments for file in fragment.files})
    if [volume.role for volume in volumes] != [role] or file_count < len(set(files)):
        raise InputError(
            f"The volume's DICOM files are not one whole {role} series; load it again."
        )
    return volumes[0]


def _require_single_patient(path: Path, image_series: Sequence[DicomSeries]) -> None:
    people = group_series_by_person(series for series in image_series if not series.is_projection)
    if len(people) > 1:
        raise InputError(
            f"{path} holds several patients; name the directory of one, or scan it to make a "
            "cohort file."
        )


def _filter_by_role(path: Path, image_series: list[DicomSeries], role: str) -> list[DicomSeries]:
    modality = get_modality(role)
    if modality not in ROLE_BY_MODALITY.values():
        return image_series
    candidates = [series for series in image_series if series.role == modality]
    if not candidates:
        # `T1` may also be the first time point of any modality.
        if not get_modality(role, include_mr_sequences=False):
            return image_series
        roles = format_list(sorted({series.role for series in image_series if series.role}))
        raise InputError(f"{path} holds no {modality} series, only {roles}; check the path.")
    return candidates


def _matches_selector(series: DicomSeries, selector: str) -> bool:
    """A selector without `.N` matches every volume of the series."""
    keys = series.number_key, series.hash_key
    return any(selector in (key, key.partition(".")[0]) for key in keys)


def _is_copy(series: DicomSeries, original: DicomSeries) -> bool:
    """Detect a series exported again under a new UID. A PET's values also depend on its headers."""
    if series.role == "PET" or series.volume_number or original.volume_number:
        return False
    if _get_copy_key(series) != _get_copy_key(original):
        return False
    hash_file = lru_cache(2)(hash_frames)
    with suppress(InputError), translate_read_errors("A DICOM file"):
        index_pairs = zip(series.get_geometry().order, original.get_geometry().order, strict=True)
        return all(
            np.allclose(series.planes[i, :THICKNESS], original.planes[j, :THICKNESS], atol=1e-3)
            and hash_file(series.files[i])[series.frames[i]]
            == hash_file(original.files[j])[original.frames[j]]
            for i, j in index_pairs
        )
    return False


def _get_copy_key(series: DicomSeries) -> tuple[object, ...]:
    patient = series.patient_id, series.patient_name
    return series.role, patient, series.frame_of_reference, len(series.planes)


def _describe_option(series: DicomSeries, image_series: Sequence[DicomSeries]) -> str:
    details = [series.role, format_count(len(series.files), "slice"), series.volume_description]
    if series.is_projection:
        details.append("projection or scout")
    return f"#{series.get_selector(image_series)} ({', '.join(filter(None, details))})"
