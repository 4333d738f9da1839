"""Grouping of one directory's DICOM files into series, from the start of each header."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.filereader import read_partial
from pydicom.tag import Tag
from pydicom.uid import UID, MediaStorageDirectoryStorage

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ..paths import has_dicom_signature
from .datasets import get_text, read_dataset, translate_read_errors
from .geometry import PLANE_COLUMNS, read_planes
from .image_types import is_annotation, is_projection
from .partitioning import MIN_VOLUME_SLICES
from .pet_frames import lacks_attenuation_correction
from .series import (
    DOSE_MODALITY,
    PLAN_MODALITY,
    ROLE_BY_MODALITY,
    STRUCTURE_MODALITIES,
    DicomSeries,
)

_HEADER_TAGS: list[int] = [
    Tag(keyword)
    for keyword in (
        *("ImageType", "SOPClassUID", "Modality", "Manufacturer", "ManufacturerModelName"),
        *("PatientName", "PatientID", "PatientBirthDate"),
        *("SliceThickness", "StudyInstanceUID", "SeriesInstanceUID"),
        *("SeriesNumber", "ImagePositionPatient", "ImageOrientationPatient", "Rows", "Columns"),
        *("FrameOfReferenceUID", "NumberOfFrames", "PixelSpacing", "CorrectedImage"),
        *("InstanceNumber", "SeriesDescription", "PhotometricInterpretation"),
    )
]
_LAST_HEADER_TAG = int(max(_HEADER_TAGS))
_SERIES_KEYWORDS = ("SeriesInstanceUID", "Modality", "PatientID")
# The preamble and the DICM prefix.
_SIGNATURE_BYTES = 132


class DirectoryHeaders(NamedTuple):
    """The DICOM contents of one directory.

    Attributes:
        series: Not yet joined across directories or split into volumes; see `merge_series`.
        omitted_image_count: Images that are no slices, such as localizers and screen saves.
        unassigned_errors: A message for each unreadable file whose series is unknown.
    """

    series: list[DicomSeries]
    omitted_image_count: int
    unassigned_errors: list[str]


@dataclass
class _FileGroup:
    """The files of one series in one directory. `header` is that of the first."""

    header: Dataset
    file_planes: list[tuple[str, FloatArray]] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def plane_count(self) -> int:
        return sum(len(planes) for _, planes in self.file_planes)

    def add_file(self, path: Path, header: Dataset, is_image: bool) -> None:
        try:
            with translate_read_errors("A DICOM header"):
                planes = read_planes(header) if is_image else np.zeros((1, 0))
        except InputError as error:
            planes = np.full((1, PLANE_COLUMNS), np.nan)
            self.errors.append(str(error))
        self.file_planes.append((str(path), planes))


def read_directory_headers(directory: Path, file_names: Iterable[str]) -> DirectoryHeaders:
    """Group files of one directory by series.

    Args:
        directory: The parent of the files.
        file_names: The files to read. Those that are not DICOM are ignored.

    Returns:
        The series, with what was omitted or unreadable. Projections form series of their own.
    """
    groups: dict[tuple[tuple[str, ...], bool], _FileGroup] = {}
    omitted_counts = Counter[tuple[str, ...]]()
    unassigned_errors = []
    for name in file_names:
        path = directory / name
        try:
            with translate_read_errors("A DICOM header"):
                header = _read_header(path)
        except InputError as error:
            unassigned_errors.append(str(error))
            continue
        if header is None:
            continue
        series_key = tuple(get_text(header, keyword) for keyword in _SERIES_KEYWORDS)
        is_image = get_text(header, "Modality") in ROLE_BY_MODALITY
        if is_image and is_annotation(header):
            omitted_counts[series_key] += 1
            continue
        group_key = series_key, is_image and is_projection(header)
        if group_key not in groups:
            groups[group_key] = _FileGroup(header)
        groups[group_key].add_file(path, header, is_image)

    for (series_key, has_projections), group in list(groups.items()):
        if has_projections and group.plane_count < MIN_VOLUME_SLICES:
            omitted_counts[series_key] += group.plane_count
            del groups[series_key, has_projections]
    series = [
        _build_series(directory, group, omitted_counts[series_key], len(unassigned_errors))
        for (series_key, _), group in groups.items()
    ]
    return DirectoryHeaders(series, omitted_counts.total(), unassigned_errors)


def _read_header(path: Path) -> Dataset | None:
    """Return None for a file that is no DICOM image, structure set, dose or plan."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        return None
    with path.open("rb") as file:
        signature = file.read(_SIGNATURE_BYTES)
        if not has_dicom_signature(signature):
            return None
        file.seek(0)
        header: Dataset = read_partial(
            file,
            lambda tag, *_: int(tag) > _LAST_HEADER_TAG,
            force=True,
            specific_tags=_HEADER_TAGS,
        )
    modality = get_text(header, "Modality")
    if modality in (*STRUCTURE_MODALITIES, DOSE_MODALITY, PLAN_MODALITY):
        return header
    if modality not in ROLE_BY_MODALITY:
        is_dicomdir = (
            header.file_meta.get("MediaStorageSOPClassUID") == MediaStorageDirectoryStorage
        )
        if not modality and signature.endswith(b"DICM") and not is_dicomdir:
            raise EOFError
        return None
    if "Rows" not in header and not get_text(header, "SeriesInstanceUID"):
        raise EOFError
    if "ImagePositionPatient" in header:
        return header
    # An enhanced file keeps its geometry in the functional groups, at the header's end.
    header = read_dataset(path, pixels=False)
    # Raw data, spectroscopy and vendors' non-image objects share the modality of the images.
    sop_class_name = UID(get_text(header, "SOPClassUID")).name
    is_image = "Image" in sop_class_name or ("Rows" in header and "Spectro" not in sop_class_name)
    return header if is_image else None


def _build_series(
    directory: Path, group: _FileGroup, omitted_image_count: int, unassigned_count: int
) -> DicomSeries:
    header, file_planes = group.header, group.file_planes
    if get_text(header, "Modality") == "PT":
        # AttenuationCorrectionMethod lies past _LAST_HEADER_TAG.
        with suppress(InputError), translate_read_errors("A file"):
            header = read_dataset(file_planes[0][0], pixels=False)
    modality = get_text(header, "Modality")
    scanner = " ".join(get_text(header, key) for key in ("Manufacturer", "ManufacturerModelName"))
    return DicomSeries(
        modality=modality,
        number=get_text(header, "SeriesNumber"),
        scanner=" ".join(scanner.split()),
        is_uncorrected=modality == "PT" and lacks_attenuation_correction(header),
        uid=get_text(header, "SeriesInstanceUID"),
        study_uid=get_text(header, "StudyInstanceUID"),
        frame_of_reference=get_text(header, "FrameOfReferenceUID"),
        patient_id=str(header.get("PatientID") or ""),
        patient_name=str(header.get("PatientName") or ""),
        birth_date=get_text(header, "PatientBirthDate"),
        directories=[directory],
        files=[file for file, planes in file_planes for _ in planes],
        frames=[frame for _, planes in file_planes for frame in range(len(planes))],
        planes=np.concatenate([planes for _, planes in file_planes]),
        is_projection=modality in ROLE_BY_MODALITY and is_projection(header),
        omitted_image_count=omitted_image_count,
        header_errors=tuple(group.errors),
        unassigned_count=unassigned_count,
    )
