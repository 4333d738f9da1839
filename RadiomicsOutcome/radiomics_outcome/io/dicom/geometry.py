"""The regular grid of a series, computed from the positions of its planes."""

from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.shear import compute_orthogonal_grid
from .datasets import (
    check_voxel_count,
    get_frame_attributes,
    get_frame_count,
    get_number,
    get_numbers,
    get_text,
)
from .spacing import LATTICE_TOLERANCE, fit_lattice

# The columns of a plane's row. Planes are array rows, since a cohort has millions of them.
POSITION = slice(0, 3)
ORIENTATION = slice(3, 9)
PIXEL = slice(9, 11)
SHAPE = slice(11, 13)
THICKNESS = 13
INSTANCE = 14
PLANE_COLUMNS = 15
GEOMETRY_TOLERANCE = 1e-3
# Planes closer than this are at one position.
MIN_STEP_MM = 0.01


class SeriesGeometry(NamedTuple):
    """How the planes of a series map to the voxels of an image.

    Attributes:
        order: Plane indices, by ascending position.
        grid: The image's regular, orthogonal grid.
        source_grid: A regular grid with the acquired pixel lattice. A gantry tilt shears it;
            without one it is `grid`.
        slice_positions: Continuous index of each ordered plane along axis 0 of `source_grid`.
        nearest_slices: For each slice of `source_grid`, the index into `order` of its values.
        gaps: Intervals of the continuous slice index without data.
        notes: The resampling along axis 0, for `ImageMetadata.notes`.
    """

    order: IntArray
    grid: Grid
    source_grid: Grid
    slice_positions: FloatArray
    nearest_slices: IntArray
    gaps: tuple[tuple[float, float], ...]
    notes: tuple[str, ...]


def read_planes(dataset: Dataset) -> FloatArray:
    """Return a row of `PLANE_COLUMNS` values for each frame, with NaN for missing geometry."""
    planes = np.full((get_frame_count(dataset), PLANE_COLUMNS), np.nan)
    if (instance_number := get_text(dataset, "InstanceNumber")).isdecimal():
        planes[:, INSTANCE] = int(instance_number)
    planes[:, SHAPE] = dataset.Rows, dataset.Columns
    for frame, plane in enumerate(planes):
        measures = get_frame_attributes(dataset, frame, "PixelMeasuresSequence")
        geometry = np.concatenate(
            [
                get_numbers(
                    get_frame_attributes(dataset, frame, "PlanePositionSequence"),
                    "ImagePositionPatient",
                ),
                get_numbers(
                    get_frame_attributes(dataset, frame, "PlaneOrientationSequence"),
                    "ImageOrientationPatient",
                ),
                get_numbers(measures, "PixelSpacing"),
            ]
        )
        if len(geometry) == SHAPE.start:
            plane[: SHAPE.start] = geometry
        plane[THICKNESS] = get_number(measures, "SliceThickness")
    return planes


def build_plane_grid(planes: FloatArray, subject: str) -> Grid:
    """Return the grid of the first plane, with a slice spacing of 1 mm.

    Args:
        planes: Rows of `read_planes`.
        subject: Names the series in error messages.

    Raises:
        InputError: Geometry is missing, or the planes differ in orientation, pixel size or shape.
    """
    first_plane = planes[0]
    row_direction, column_direction = first_plane[ORIENTATION].reshape(2, 3)
    normal = np.cross(row_direction, column_direction)
    has_geometry = np.isfinite(planes[:, :THICKNESS]).all() and first_plane[PIXEL].min() > 0
    if not (has_geometry and abs(np.linalg.norm(normal) - 1) < 0.01):
        raise InputError(
            f"{subject} has no valid ImagePositionPatient, ImageOrientationPatient or PixelSpacing; "
            "export the original."
        )
    for columns, quantity in ((ORIENTATION, "orientation"), (PIXEL, "pixel size"), (SHAPE, "size")):
        if np.ptp(planes[:, columns], axis=0).max() > 2 * GEOMETRY_TOLERANCE:
            raise InputError(
                f"{subject} mixes slices of more than one {quantity}; export one stack of them alone."
            )
    affine = np.eye(4)
    # PixelSpacing gives the distance between rows first.
    axes = (
        normal / np.linalg.norm(normal),
        column_direction * first_plane[PIXEL][0],
        row_direction * first_plane[PIXEL][1],
    )
    affine[:3] = np.column_stack([*axes, first_plane[POSITION]])
    return Grid((1, *map(int, first_plane[SHAPE])), affine)


def compute_continuous_indices(grid: Grid, points: FloatArray) -> FloatArray:
    """Convert LPS `points`, one per row, to continuous (slice, row, column) indices of `grid`."""
    return np.asarray((points - grid.affine[:3, 3]) @ np.linalg.inv(grid.affine[:3, :3]).T)


def build_series_geometry(planes: FloatArray, title: str) -> SeriesGeometry:
    """Order the planes of one volume by position, and fit a regular grid to them.

    Args:
        planes: Rows of `read_planes`.
        title: Names the series in error messages.

    Returns:
        The geometry, which specifies how to resample a tilted or irregular series.
    """
    flat_grid = build_plane_grid(planes, title)
    indices = compute_continuous_indices(flat_grid, planes[:, POSITION])
    order = np.argsort(indices[:, 0], kind="stable")
    indices = indices[order] - indices[order[0]]
    heights = indices[:, 0]
    if (np.diff(heights) < MIN_STEP_MM).any():
        raise InputError(
            f"{title} has several slices at one position with different pixel values, and no "
            "attribute separates them into complete phases, echoes or time frames; export one of "
            "them alone."
        )
    direction = indices[-1] / heights[-1] if len(planes) > 1 else np.array([1.0, 0, 0])
    if (offset := np.abs(indices - np.outer(heights, direction)).max()) > 2 * LATTICE_TOLERANCE:
        raise InputError(
            f"{title} has slices that are shifted in plane by up to {offset:.2g} pixels; "
            "resample it onto a regular grid first."
        )
    if np.abs(indices[-1, 1:]).max() < LATTICE_TOLERANCE:
        direction[1:] = 0
    lattice = fit_lattice(heights, planes[order, THICKNESS], planes[order, INSTANCE])
    positions = lattice.positions
    slice_count = int(np.ceil(positions[-1] + lattice.end_margin - 1e-3))
    if lattice.notes:
        check_voxel_count(slice_count * flat_grid.shape[1] * flat_grid.shape[2])
    affine = flat_grid.affine.copy()
    affine[:3, 0] = flat_grid.affine[:3, :3] @ direction * lattice.step_mm
    affine[:3, 3] = planes[order[0], POSITION] - affine[:3, 0] * positions[0]
    source_grid = Grid((slice_count, *flat_grid.shape[1:]), affine)
    midpoints = (positions[:-1] + positions[1:]) / 2
    return SeriesGeometry(
        order,
        compute_orthogonal_grid(source_grid),
        source_grid,
        positions,
        np.searchsorted(midpoints, np.arange(slice_count) + 1e-6),
        lattice.gaps,
        lattice.notes,
    )
