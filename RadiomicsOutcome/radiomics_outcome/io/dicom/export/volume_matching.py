"""Verification that a volume in Slicer still holds the voxels of its DICOM series."""

import numpy as np

from ....core.arrays import Array
from ....core.errors import InputError
from ....imaging.grid import Grid, make_slices, reorient_to_canonical
from ....imaging.image import Image
from ..images import read_unconverted_voxels
from ..series import DicomSeries
from .sources import SourceSeries

# In voxels: Slicer's DICOM module rounds the spacing differently.
_CORNER_TOLERANCE = 0.1


def match_volume(role: str, image: Image, series: DicomSeries) -> SourceSeries:
    """Find how a volume relates to a series, by comparing their voxels.

    Args:
        role: The image's name.
        image: The volume, in world coordinates. It may have been cropped, or moved by a linear
            transform, but not both.
        series: The series that it is said to come from.

    Raises:
        InputError: The voxels differ, so the series may be another examination or patient.
    """
    voxels, grid = read_unconverted_voxels(series), series.get_geometry().grid
    is_scaled = series.role != "CT"
    expected = _crop_to_volume(voxels, grid, image.canonical.grid)
    if expected is not None and _have_same_values(image.canonical.voxels, expected, is_scaled):
        return SourceSeries(role, series)
    reversal = np.diag([-1.0, 1, 1, 1])
    reversal[0, 3] = len(voxels) - 1
    for actual, index_matrix in ((image.voxels, np.eye(4)), (image.voxels[::-1], reversal)):
        if _have_same_values(actual, voxels, is_scaled):
            matrix = grid.affine @ index_matrix @ np.linalg.inv(image.grid.affine)
            return SourceSeries(role, series, matrix)
    raise InputError(
        f"The {role} volume does not hold the voxels of the DICOM series: it was edited, filtered "
        "or resampled after loading, or is another scan; choose the original volume as the image, "
        "with the same regions."
    )


def _crop_to_volume(voxels: Array, grid: Grid, canonical_grid: Grid) -> Array | None:
    """Return the voxels that `canonical_grid` covers, or None unless it is a box of `grid`."""
    voxels, grid = reorient_to_canonical(voxels, grid)
    start = np.rint(canonical_grid.compute_index_matrix(grid)[:3, 3])
    expected_corners = grid.get_subgrid(start, canonical_grid.shape).compute_corners_in(grid)
    error = np.abs(canonical_grid.compute_corners_in(grid) - expected_corners).max()
    if error > _CORNER_TOLERANCE or start.min() < 0:
        return None
    return voxels[make_slices(start, start + canonical_grid.shape)]


def _have_same_values(actual: Array, expected: Array, is_scaled: bool) -> bool:
    """With `is_scaled`, each slice may differ by a positive factor, such as that to SUV."""
    if actual.shape != expected.shape:
        return False
    for actual_plane, expected_plane in zip(actual, expected):
        if np.array_equal(actual_plane, expected_plane):
            continue
        factor = 1.0
        if is_scaled and expected_plane.max() > 0 and actual_plane.max() > 0:
            factor = float(actual_plane.max()) / float(expected_plane.max())
        scaled_plane = factor * expected_plane
        if not np.allclose(actual_plane, scaled_plane, 0, 1e-5 * np.abs(scaled_plane).max()):
            return False
    return True
