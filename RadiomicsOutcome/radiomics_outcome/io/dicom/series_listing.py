"""Listing of the series at a path, joined across directories and split into volumes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core.errors import InputError, format_count
from ..paths import walk_directories
from .datasets import translate_read_errors
from .geometry import THICKNESS
from .headers import read_directory_headers
from .partitioning import partition_planes
from .series import DicomSeries, describe_header_errors


def list_series(path: Path) -> list[DicomSeries]:
    """List the image volumes and the structure series at `path`.

    Args:
        path: A directory, which is searched recursively, or a file. A file selects its whole
            series among the files of its directory.
    """
    if path.is_dir():
        return merge_series(
            series
            for directory, file_names in walk_directories(path)
            for series in _get_directory_series(directory, file_names)
        )
    uids = {series.uid for series in read_directory_headers(path.parent, [path.name]).series}
    return [series for series in list_sibling_series(path) if series.uid in uids]


def list_sibling_series(file: Path) -> list[DicomSeries]:
    """List the series in the directory of `file`, without its subdirectories."""
    directory, file_names = next(walk_directories(file.parent))
    return merge_series(_get_directory_series(directory, file_names))


def merge_series(fragments: Iterable[DicomSeries]) -> list[DicomSeries]:
    """Join each series that an archive spreads over directories, and split it into its volumes.

    Args:
        fragments: The series of single directories, from `read_directory_headers`.
    """
    groups = defaultdict(list)
    for fragment in fragments:
        key = fragment.uid, fragment.modality, fragment.patient_id, fragment.is_projection
        groups[key].append(fragment)
    return [volume for group in groups.values() for volume in _build_volumes(tuple(group))]


def check_dicom_readable(path: Path) -> None:
    """Report why `path`, which holds no series, has none.

    Raises:
        InputError: `path` has unreadable DICOM headers, or only images that are no slices.
    """
    listings = walk_directories(path) if path.is_dir() else [(path.parent, [path.name])]
    contents = [read_directory_headers(directory, file_names) for directory, file_names in listings]
    if errors := [error for headers in contents for error in headers.unassigned_errors]:
        raise InputError(describe_header_errors(str(path), errors))
    if image_count := sum(headers.omitted_image_count for headers in contents):
        raise InputError(
            f"{path} holds only {format_count(image_count, 'non-volume image')} (localizers, "
            "screen saves, projections or colour images); choose the scan itself."
        )


def _get_directory_series(directory: Path, file_names: list[str]) -> list[DicomSeries]:
    """Cache by file size and time, since a case lists its directory for each image and region."""
    file_stamps = []
    for name in file_names:
        if (path := directory / name).is_file():
            status = path.stat()
            file_stamps.append((name, status.st_size, status.st_mtime_ns))
    return _read_directory_series(directory.absolute(), tuple(file_stamps))


@lru_cache(maxsize=64)
def _read_directory_series(
    directory: Path, file_stamps: tuple[tuple[str, int, int], ...]
) -> list[DicomSeries]:
    return read_directory_headers(directory, [name for name, _, _ in file_stamps]).series


# The fragments of an unchanged directory are the same objects, so its files are partitioned once.
@lru_cache(maxsize=64)
def _build_volumes(fragments: tuple[DicomSeries, ...]) -> list[DicomSeries]:
    series = _concatenate_fragments(fragments)
    if not (series.role and np.isfinite(series.planes[:, :THICKNESS]).all()):
        return [series]
    try:
        with translate_read_errors("A DICOM file"):
            partition = partition_planes(series.planes, series.files, series.frames)
    except InputError as error:
        return [replace(series, header_errors=(str(error),))]
    if not partition.volumes:
        return [replace(series, is_projection=True)]
    volume_count = len(partition.volumes)
    return [
        replace(
            series,
            files=[series.files[index] for index in indices],
            frames=[series.frames[index] for index in indices],
            planes=series.planes[indices],
            omitted_image_count=series.omitted_image_count + partition.omitted_image_count,
            overlap_count=partition.overlap_count,
            volume_number=number if volume_count > 1 else 0,
            volume_count=volume_count,
            volume_label=label,
        )
        for number, (indices, label) in enumerate(partition.volumes, 1)
    ]


def _concatenate_fragments(fragments: tuple[DicomSeries, ...]) -> DicomSeries:
    return replace(
        fragments[0],
        directories=[directory for fragment in fragments for directory in fragment.directories],
        files=[file for fragment in fragments for file in fragment.files],
        frames=[frame for fragment in fragments for frame in fragment.frames],
        planes=np.concatenate([fragment.planes for fragment in fragments]),
        omitted_image_count=sum(fragment.omitted_image_count for fragment in fragments),
        header_errors=tuple(error for fragment in fragments for error in fragment.header_errors),
        unassigned_count=sum(fragment.unassigned_count for fragment in fragments),
    )
