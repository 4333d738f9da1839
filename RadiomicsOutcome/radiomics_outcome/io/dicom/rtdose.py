"""Reading of one RTDOSE file as an image in Gy."""

import numpy as np
from pydicom import Dataset

from ...core.arrays import Array, FloatArray
from ...core.errors import InputError
from ...imaging.dose import DOSE_UNIT
from ...imaging.grid import Grid
from ...imaging.image import Image, ImageMetadata
from .datasets import (
    check_voxel_count,
    decode_pixels,
    get_frame_count,
    get_number,
    get_numbers,
    get_text,
    hash_patient_id,
    read_dataset,
    translate_read_errors,
)

# CGY is not a standard value, but it is unambiguous.
_GRAY_PER_UNIT = {"GY": 1.0, "CGY": 0.01}
# Covers positions that were rounded to 0.01 mm.
_POSITION_TOLERANCE_MM = 0.02
_MAX_PLANE_SUBDIVISIONS = 4


def read_rtdose(file: str) -> Image:
    """Read an RTDOSE file, with evenly spaced planes and in canonical orientation.

    Raises:
        InputError: The file is damaged, or is not an absolute 3D dose.
    """
    with translate_read_errors("The RTDOSE file"):
        dataset = read_dataset(file)
        scale = get_gray_per_stored_value(dataset)
        grid, offsets = read_dose_geometry(dataset)
        voxels = (decode_pixels(dataset) * scale).astype(np.float32)
    notes = []
    if get_text(dataset, "DoseType").upper() == "EFFECTIVE":
        notes.append("is an effective (biologically weighted) dose, and not the physical one.")
    voxels, offsets = voxels[np.argsort(offsets)], np.sort(offsets)
    positions = offsets[0] + np.arange(grid.shape[0]) * grid.spacing[0]
    if len(positions) != len(offsets):
        voxels, gaps = _interpolate_planes(voxels, offsets, positions), np.diff(offsets)
        notes.append(
            f"has planes {gaps.min():.3g} to {gaps.max():.3g} mm apart, and was interpolated "
            f"linearly to {grid.spacing[0]:.3g} mm."
        )
    metadata = ImageMetadata(
        scanner=describe_planning_system(dataset),
        notes=tuple(notes),
        frame_of_reference=get_text(dataset, "FrameOfReferenceUID"),
    )
    digest = hash_patient_id(dataset)
    return Image(voxels, grid, DOSE_UNIT, metadata=metadata, patient_digest=digest).canonical


def describe_planning_system(header: Dataset) -> str:
    """Return the manufacturer and the model name in `header`."""
    names = (get_text(header, key) for key in ("Manufacturer", "ManufacturerModelName"))
    return " ".join(" ".join(names).split())


def get_gray_per_stored_value(header: Dataset) -> float:
    """Return the factor from stored values to Gy, or raise InputError if there is none."""
    if get_text(header, "DoseType").upper() == "ERROR":
        raise InputError(
            "The RTDOSE holds a dose difference (DoseType ERROR); export the plan's dose."
        )
    units = get_text(header, "DoseUnits").upper()
    if units not in _GRAY_PER_UNIT:
        raise InputError(
            f"The RTDOSE has DoseUnits '{units[:16]}', which is no absolute dose; export it in Gy."
        )
    scaling = get_number(header, "DoseGridScaling")
    if not 0 < scaling < np.inf:
        raise InputError(
            "The RTDOSE has no positive DoseGridScaling, so its values have no unit; export it "
            "again."
        )
    return scaling * _GRAY_PER_UNIT[units]


def read_dose_geometry(header: Dataset) -> tuple[Grid, FloatArray]:
    """Read the geometry of an RTDOSE.

    Returns:
        A grid of evenly spaced planes that spans the frames, and each frame's offset in mm from
        the first one along that grid's axis 0.

    Raises:
        InputError: The frames do not form a volume, or their positions are ambiguous.
    """
    origin = get_numbers(header, "ImagePositionPatient").reshape(3)
    row_direction, column_direction = get_numbers(header, "ImageOrientationPatient").reshape(2, 3)
    row_spacing, column_spacing = get_numbers(header, "PixelSpacing")
    normal = np.cross(row_direction, column_direction)
    if not (abs(np.linalg.norm(normal) - 1) < 0.01 and row_spacing > 0 and column_spacing > 0):
        raise InputError(
            "The RTDOSE has an invalid ImageOrientationPatient or PixelSpacing; export it again."
        )
    normal /= np.linalg.norm(normal)
    offsets = _read_frame_offsets(header, origin, normal)
    plane_count = _count_even_planes(np.sort(offsets))
    check_voxel_count(plane_count * header.Rows * header.Columns)
    affine = np.eye(4)
    affine[:3, 0] = normal * np.ptp(offsets) / (plane_count - 1)
    affine[:3, 1] = column_direction * row_spacing
    affine[:3, 2] = row_direction * column_spacing
    affine[:3, 3] = origin + normal * offsets.min()
    if not np.isfinite(affine).all():
        raise InputError("The RTDOSE has an invalid ImagePositionPatient; export it again.")
    return Grid((plane_count, header.Rows, header.Columns), affine), offsets


def _read_frame_offsets(header: Dataset, origin: FloatArray, normal: FloatArray) -> FloatArray:
    """GridFrameOffsetVector holds offsets from 0, or else the z coordinates of axial planes."""
    values, frame_count = get_numbers(header, "GridFrameOffsetVector"), get_frame_count(header)
    if frame_count < 2:
        raise InputError("The RTDOSE holds a single plane; export the 3D dose as one file.")
    if len(values) != frame_count or not (np.diff(np.sort(values)) > _POSITION_TOLERANCE_MM).all():
        raise InputError(
            f"The RTDOSE has {frame_count} frames, but its GridFrameOffsetVector does not hold as "
            "many distinct positions; export it again."
        )
    is_absolute = normal[2] > 1 - 1e-6 and abs(values[0] - origin[2]) <= _POSITION_TOLERANCE_MM
    if abs(values[0]) > _POSITION_TOLERANCE_MM and not is_absolute:
        raise InputError(
            f"The RTDOSE's GridFrameOffsetVector starts at {values[0]:g}, which is neither 0 nor "
            "the z coordinate of an axial ImagePositionPatient; export it again."
        )
    return np.asarray(values - values[0])


def _count_even_planes(offsets: FloatArray) -> int:
    """Return the fewest even planes that include all sorted `offsets`, or else a fine sampling."""
    length, gaps = np.ptp(offsets), np.diff(offsets)
    gap_counts = [len(gaps)]
    gap_counts += [
        round(length / gaps.min() * factor) for factor in range(1, _MAX_PLANE_SUBDIVISIONS + 1)
    ]
    for gap_count in gap_counts:
        indices = (offsets - offsets[0]) * gap_count / length
        max_distance = np.abs(indices - np.rint(indices)).max() * length / gap_count
        if max_distance <= _POSITION_TOLERANCE_MM and np.diff(np.rint(indices)).all():
            break
    return int(gap_count) + 1


def _interpolate_planes(voxels: Array, offsets: FloatArray, positions: FloatArray) -> Array:
    indices = np.interp(positions, offsets, np.arange(len(offsets)))
    lower = np.minimum(indices.astype(np.int64), len(offsets) - 2)
    weights = (indices - lower).astype(np.float32)[:, None, None]
    return np.asarray(voxels[lower] + weights * (voxels[lower + 1] - voxels[lower]))
