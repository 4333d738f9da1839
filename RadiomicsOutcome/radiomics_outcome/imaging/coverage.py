"""The part of a resampled image that holds acquired data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from .grid import Grid

# In voxels: absorbs the rounding of a voxel centre that lies on a boundary.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Coverage:
    """The acquired extent of an image. Its fields are JSON types, so that a scene can store it.

    Attributes:
        source_shape: Shape of the acquired grid, which may be sheared.
        source_affine: Affine of the acquired grid.
        gaps: Intervals of the continuous index along its axis 0 that no slice covers.
        image_shape: Shape of the resampled image.
        image_affine: Affine of the resampled image when it was read.
    """

    source_shape: Sequence[int]
    source_affine: Sequence[Sequence[float]]
    gaps: Sequence[Sequence[float]]
    image_shape: Sequence[int]
    image_affine: Sequence[Sequence[float]]

    @classmethod
    def from_grids(
        cls, source_grid: Grid, image_grid: Grid, gaps: Sequence[Sequence[float]] = ()
    ) -> "Coverage":
        """Describe an image on `image_grid` that was resampled from `source_grid`."""
        return cls(
            [int(size) for size in source_grid.shape],
            source_grid.affine.tolist(),
            [[float(low), float(high)] for low, high in gaps],
            [int(size) for size in image_grid.shape],
            image_grid.affine.tolist(),
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], grid: Grid) -> "Coverage":
        """Restore a serialised coverage for a volume that is now on `grid`.

        A volume with its original shape may have been transformed, and the coverage moves with
        it. One with another shape was cropped or resampled, which keeps physical coordinates.
        """
        coverage = cls(**fields)
        if tuple(coverage.image_shape) != tuple(grid.shape):
            return coverage
        transform = grid.affine @ np.linalg.inv(coverage.image_affine)
        return replace(
            coverage,
            source_affine=(transform @ coverage.source_affine).tolist(),
            image_affine=grid.affine.tolist(),
        )

    def require_data(self, mask: BoolArray, mask_grid: Grid, region_name: str, role: str) -> None:
        """Check that every voxel of a region has acquired data.

        Args:
            mask: The region on the image's lattice.
            mask_grid: The subgrid of the image's grid that `mask` occupies.
            region_name: Name of the region, for the error message.
            role: Name of the image, for the error message.

        Raises:
            InputError: The region extends into a gap, continues on both sides of one, or extends
                into the padding around a sheared volume.
        """
        source_grid = Grid(tuple(self.source_shape), np.array(self.source_affine))
        matrix = mask_grid.compute_index_matrix(source_grid)
        indices = np.argwhere(mask) @ matrix[:3, :3].T + matrix[:3, 3]
        for low, high in self.gaps:
            if _intersects_gap(indices, low, high):
                width_mm = (high - low) * source_grid.spacing[0]
                raise InputError(
                    f"The {role} series lacks slices inside {region_name} (a gap of "
                    f"{width_mm:.3g} mm without data); export the complete series, or exclude "
                    "this region."
                )
        half_shape = np.divide(source_grid.shape, 2)
        is_outside = (np.abs(indices + 0.5 - half_shape) > half_shape + _TOLERANCE).any(axis=1)
        if is_outside.any():
            raise InputError(
                f"{is_outside.sum():,} of the {len(indices):,} voxels of {region_name} lie outside "
                f"the acquired field of view of the tilted {role} image; restrict the region to it."
            )


def _intersects_gap(indices: FloatArray, low: float, high: float) -> bool:
    """Return whether voxels lie in the gap, or at the same pixel on both sides of it.

    Contours are drawn on acquired slices only, so they skip a gap that the region contains.
    """
    slice_indices = indices[:, 0]
    if ((slice_indices > low + _TOLERANCE) & (slice_indices < high - _TOLERANCE)).any():
        return True

    def get_pixels(centre: float) -> set[tuple[int, ...]]:
        is_adjacent = np.abs(slice_indices - centre) <= 0.5 + _TOLERANCE
        pixels: IntArray = np.rint(indices[is_adjacent, 1:]).astype(np.int64)
        return set(map(tuple, pixels.tolist()))

    return not get_pixels(low - 0.5).isdisjoint(get_pixels(high + 0.5))
