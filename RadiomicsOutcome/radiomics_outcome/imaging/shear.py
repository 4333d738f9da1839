"""Resampling of a sheared volume, such as a CT with a gantry tilt, onto an orthogonal grid."""

from math import prod

import numpy as np

from ..core import limits
from ..core.arrays import Array
from ..core.errors import InputError
from .coverage import Coverage
from .grid import Grid, reorient_to_canonical

# As in `Region.resample_to_grid`, so a mask on the sheared grid selects the same acquired voxels.
_TIE_BREAK = 1e-6


def compute_orthogonal_grid(grid: Grid) -> Grid:
    """Return the orthogonal grid that contains `grid`, or `grid` itself if it is not sheared.

    The slice planes, their pixel lattice and the voxel volume are kept. The slice axis is the one
    whose two other axes are closest to a right angle.
    """
    if not grid.is_sheared:
        return grid
    cosines = np.abs(grid.directions.T @ grid.directions)
    slice_axis = int(np.argmin(np.round([cosines[1, 2], cosines[0, 2], cosines[0, 1]], 4)))
    axes = [axis for axis in (2, 1, 0) if axis != slice_axis] + [slice_axis]
    basis, triangle = np.linalg.qr(grid.affine[:3, axes])
    affine = grid.affine.copy()
    affine[:3, axes] = basis * np.diag(triangle)
    matrix = grid.compute_index_matrix(Grid(grid.shape, affine))[:3, :3]
    offsets = matrix * np.subtract(grid.shape, 1)
    start = np.ceil(np.minimum(offsets, 0).sum(axis=1) - 0.5 - 1e-3)
    stop = np.floor(np.maximum(offsets, 0).sum(axis=1) + 0.5 + 1e-3) + 1
    return Grid(grid.shape, affine).get_subgrid(start, tuple(int(size) for size in stop - start))


def resample_sheared(voxels: Array, grid: Grid) -> tuple[Array, Grid, str, Coverage]:
    """Resample a sheared volume onto `compute_orthogonal_grid(grid)`.

    Nearest-neighbour interpolation shifts each slice by whole pixels. Linear interpolation would
    smooth each slice by a different amount, and so change the texture.

    Args:
        voxels: A 3D image or label map.
        grid: Its sheared grid.

    Returns:
        The voxels, their grid, and a note and the coverage for `ImageMetadata`. Voxels outside
        the acquired extent repeat the nearest edge voxel.
    """
    target_grid = compute_orthogonal_grid(grid)
    if prod(target_grid.shape) > limits.MAX_IMAGE_VOXELS:
        raise InputError(
            f"Correcting the image's shear needs {prod(target_grid.shape):,} voxels, past the "
            f"limit of {limits.MAX_IMAGE_VOXELS:,}; crop it."
        )
    source, source_grid = reorient_to_canonical(voxels, grid)
    matrix = target_grid.compute_index_matrix(source_grid)[:3]
    matrix[np.abs(matrix) < 1e-12] = 0
    rows, columns = np.ogrid[: target_grid.shape[1], : target_grid.shape[2]]
    # Omitting zero terms keeps an index array one-dimensional where the axes allow it.
    in_plane = [
        (row_step * rows if row_step else 0) + (column_step * columns if column_step else 0)
        for _, row_step, column_step, _ in matrix
    ]
    resampled = np.empty(target_grid.shape, voxels.dtype)
    for slice_index, plane in enumerate(resampled):
        offsets = matrix[:, 0] * slice_index + matrix[:, 3] + 0.5 + _TIE_BREAK
        plane[:] = source[
            tuple(
                np.clip(indices + offset, 0, size - 1).astype(np.intp)
                for indices, offset, size in zip(in_plane, offsets, source.shape)
            )
        ]
    cosines = (grid.directions * target_grid.directions).sum(axis=0)
    tilt_degrees = np.degrees(np.arccos(min(1, cosines.min())))
    note = (
        f"has a gantry tilt or shear of {tilt_degrees:.1f} degrees, and was resampled onto an "
        "orthogonal grid (nearest neighbour)."
    )
    return resampled, target_grid, note, Coverage.from_grids(grid, target_grid)
