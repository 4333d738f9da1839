"""Images from NIfTI, NRRD and MetaImage files, DICOM series and SimpleITK images."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...core import limits
from ...core.arrays import Array
from ...core.errors import InputError
from ...core.image_names import get_modality
from ...imaging.grid import Grid
from ...imaging.image import Image, ImageMetadata
from ...imaging.itk import to_itk
from ...imaging.shear import resample_sheared
from ..dicom.pet_overrides import NO_OVERRIDES, PetOverrides
from ..files import require_file, write_atomically
from ..paths import is_dicom, split_source, split_sources
from .compression import STREAM_ERRORS, read_data_layout, verify_compressed_data

DESCRIPTION_KEY = "Description"
_NIFTI_SUFFIXES = (".nii", ".nii.gz")
_ITK_READERS = {
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
}


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels with the axes (channel, slice, row, column), on their stored grid."""

    channels: Array
    grid: Grid


def get_volume_suffix(path: Path) -> str:
    """Return the NIfTI, NRRD or MetaImage suffix of `path`, or an empty string."""
    suffixes = (*_NIFTI_SUFFIXES, *_ITK_READERS)
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), "")


def is_dicom_source(path: Path) -> bool:
    """Return whether `path` is a directory or a DICOM file."""
    return path.is_dir() or (not get_volume_suffix(path) and is_dicom(path))


def split_image_source(
    source: str, base_directory: Path, role: str
) -> list[tuple[Path, str | None]]:
    """Return the path and the choice of an image or, for a dose such as `A + B`, of each summand."""
    if get_modality(role) == "DOSE":
        return split_sources(source, base_directory)
    return [split_source(source, base_directory)]


def read_image_source(
    source: str, base_directory: Path, role: str, overrides: PetOverrides = NO_OVERRIDES
) -> Image:
    """Read the image `role` from `PATH[#CHOICE]` as `read_image` does, or add several doses."""
    sources = split_image_source(source, base_directory, role)
    if len(sources) == 1:
        return read_image(*sources[0], role, overrides)
    from .doses import read_dose

    return read_dose(sources, role)


def read_image(
    path: Path, choice: str | None = None, role: str = "", overrides: PetOverrides = NO_OVERRIDES
) -> Image:
    """Read a scalar 3D image.

    Args:
        path: A volume file, a DICOM file or a directory of DICOM files.
        choice: The DICOM series. By default, the only one that suits `role`.
        role: The image's name in the case, such as `CT`.
        overrides: Inputs to the SUV of a DICOM PET.

    Returns:
        The image on an orthogonal grid. A sheared volume is resampled, with a note.
    """
    if get_modality(role) == "DOSE":
        from .doses import read_dose

        return read_dose([(path, choice)], role)
    if is_dicom_source(path):
        from ..dicom.images import read_series
        from ..dicom.volume_selection import select_series

        return read_series(select_series(path, choice, role), overrides)
    if choice is not None:
        raise InputError(f"{path} is one image, with no series to choose; remove the '#'.")
    return image_from_volume(read_volume(path), str(path))


def image_from_volume(volume: Volume, source_name: str) -> Image:
    """Convert a single-channel volume to an image.

    Args:
        volume: The voxels and their grid.
        source_name: The subject of an error message.

    Returns:
        The image on an orthogonal grid. A sheared volume is resampled, with a note.
    """
    if len(volume.channels) > 1:
        raise InputError(
            f"{source_name} has {len(volume.channels)} values for each voxel (a colour, vector or "
            "4D image); save the one channel or frame to measure as a 3D grey image."
        )
    if not volume.grid.is_sheared:
        return Image(volume.channels[0], volume.grid)
    voxels, grid, note, coverage = resample_sheared(volume.channels[0], volume.grid)
    return Image(voxels, grid, metadata=ImageMetadata(notes=(note,), coverage=coverage))


def write_volume(path: Path, voxels: Array, grid: Grid, description: str = "") -> None:
    """Write a volume in the format of the suffix of `path`. On failure, an existing file is kept.

    `description` goes into NIfTI's 80-byte `descrip`, or the field `Description` of other formats.
    """
    with write_atomically([path]) as (temporary_path,):
        if get_volume_suffix(path) in _NIFTI_SUFFIXES:
            from .nifti import write_nifti

            write_nifti(temporary_path, voxels, grid, description)
            return
        image = to_itk(voxels, grid)
        if description:
            image.SetMetaData(DESCRIPTION_KEY, description)
        try:
            sitk.WriteImage(image, temporary_path, useCompression=True, compressionLevel=1)
            # ITK's writers do not report every failed write.
            verify_compressed_data(read_data_layout(temporary_path), voxels)
        except (RuntimeError, *STREAM_ERRORS):
            raise InputError(
                f"{path} could not be written completely; check the free disk space."
            ) from None


def read_header(path: Path) -> tuple[Grid, dict[str, str]]:
    """Return a volume file's grid and its header fields, without reading the voxels."""
    with _translate_read_errors(path):
        if get_volume_suffix(path) in _NIFTI_SUFFIXES:
            from .nifti import compute_nifti_grid, read_nifti_header

            header = read_nifti_header(path)
            return compute_nifti_grid(header), {key: str(value) for key, value in header.items()}
        reader = _create_itk_reader(path)
        return compute_itk_grid(reader), {
            key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()
        }


def read_volume(path: Path) -> Volume:
    """Read a volume file on its stored grid, which may be sheared, and verify its checksum."""
    with _translate_read_errors(path):
        is_nifti = get_volume_suffix(path) in _NIFTI_SUFFIXES
        voxels, grid = _read_nifti(path) if is_nifti else _read_with_itk(path)
    return _create_volume(voxels, grid, str(path))


def volume_from_sitk(image: sitk.Image, source_name: str = "The SimpleITK image") -> Volume:
    """Copy a SimpleITK image into a volume, with the checks that `read_volume` applies.

    Args:
        image: An image of any dimension. Components and further axes become channels.
        source_name: The subject of an error message.

    Returns:
        The volume on the image's grid, which may be sheared.
    """
    voxel_count = image.GetNumberOfPixels() * image.GetNumberOfComponentsPerPixel()
    if voxel_count == 0:
        raise InputError(
            f"{source_name} has no voxels (size {image.GetSize()}); check how it is made."
        )
    _require_voxel_count(source_name, voxel_count)
    voxels = _move_components_first(
        sitk.GetArrayFromImage(to_dense_sitk(image)), image.GetDimension()
    )
    return _create_volume(voxels, compute_itk_grid(image), source_name)


def to_dense_sitk(image: sitk.Image) -> sitk.Image:
    """Return `image`, or its label image if it is a run-length encoded label map."""
    label_map_types = (
        sitk.sitkLabelUInt8,
        sitk.sitkLabelUInt16,
        sitk.sitkLabelUInt32,
        sitk.sitkLabelUInt64,
    )
    return sitk.LabelMapToLabel(image) if image.GetPixelID() in label_map_types else image


def _create_volume(voxels: Array, grid: Grid, source_name: str) -> Volume:
    if voxels.dtype.kind not in "iuf":
        raise InputError(
            f"{source_name} holds colours or complex numbers; save it as a 3D grey image."
        )
    return Volume(voxels.reshape(-1, *grid.shape), grid)


def _move_components_first(voxels: Array, dimension: int) -> Array:
    """SimpleITK's array of a vector image has an extra last axis for the components."""
    return np.moveaxis(voxels, -1, 0) if voxels.ndim > dimension else voxels


def _read_nifti(path: Path) -> tuple[Array, Grid]:
    from .nifti import compute_nifti_grid, read_nifti_header, read_nifti_voxels

    header = read_nifti_header(path)
    _require_voxel_count(str(path), prod(map(int, header.get_data_shape())))
    return read_nifti_voxels(path, header), compute_nifti_grid(header)


def _read_with_itk(path: Path) -> tuple[Array, Grid]:
    layout = read_data_layout(path)
    if missing_paths := [data_path for data_path in layout.paths if not data_path.is_file()]:
        raise InputError(
            f"{path} is a header whose data file (*{missing_paths[0].suffix}) is missing; "
            "copy that file too."
        )
    reader = _create_itk_reader(path)
    _require_voxel_count(str(path), prod(reader.GetSize()) * reader.GetNumberOfComponents())
    voxels = sitk.GetArrayFromImage(reader.Execute())
    verify_compressed_data(layout, voxels)
    return _move_components_first(voxels, reader.GetDimension()), compute_itk_grid(reader)


def _require_voxel_count(source_name: str, voxel_count: int) -> None:
    if voxel_count > limits.MAX_IMAGE_VOXELS:
        raise InputError(
            f"{source_name} is past the limit of {limits.MAX_IMAGE_VOXELS:,} voxels; crop it."
        )


def _create_itk_reader(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.SetImageIO(_ITK_READERS[get_volume_suffix(path)])
    reader.ReadImageInformation()
    return reader


@contextmanager
def _translate_read_errors(path: Path) -> Iterator[None]:
    require_file(path)
    if not get_volume_suffix(path):
        raise InputError(
            f"{path} is not a NIfTI, NRRD, MHA or DICOM file; save it in one of those formats."
        )
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read; check its permissions.")
    try:
        yield
    except InputError:
        raise
    except (RuntimeError, OverflowError, *STREAM_ERRORS):
        raise InputError(
            f"{path} is damaged, truncated or in another format; export it again."
        ) from None


def compute_itk_grid(source: sitk.Image | sitk.ImageFileReader) -> Grid:
    """Return the grid of the first three axes. A 2D image gets a third axis of one 1 mm voxel."""
    dimension = source.GetDimension()
    axis_count = min(dimension, 3)
    stored_direction = np.reshape(source.GetDirection(), (dimension, dimension))
    direction = np.eye(3)
    direction[:axis_count, :axis_count] = stored_direction[:axis_count, :axis_count]
    size = (*source.GetSize(), 1, 1)[:3]
    spacing = (*source.GetSpacing(), 1, 1)[:3]
    affine = np.eye(4)
    affine[:3, :3] = (direction * spacing)[:, ::-1]
    affine[:3, 3] = (*source.GetOrigin(), 0, 0)[:3]
    return Grid(size[::-1], affine)
