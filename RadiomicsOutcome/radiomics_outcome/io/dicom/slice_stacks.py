"""Assignment of contours and SEG frames to the slices of a possibly irregular series."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.errors import InputError, format_count
from ...imaging.grid import Grid
from ...imaging.regions import Region, require_box_fits
from .series import DicomSeries
from .spacing import LATTICE_TOLERANCE

# In slices: a plane this close to the centre of a slice lies on it.
SLICE_TOLERANCE = 2 * LATTICE_TOLERANCE
# In slices: sends every plane that lies midway between two slices to the upper one.
_TIE_BREAK = 0.01


@dataclass(frozen=True, eq=False)
class SliceStack:
    """The slices on which a structure can be drawn, including those that a series lacks.

    Attributes:
        grid: The acquired pixel lattice, with slices along axis 0. It may be sheared.
        image_grid: The orthogonal grid of the image.
        positions: Ascending index along axis 0 of `grid` of each slice.
        is_missing: Whether each slice lies in a gap of the series.
        nearest_slices: For each slice of `grid`, an index into `positions`.
    """

    grid: Grid
    image_grid: Grid
    positions: FloatArray
    is_missing: BoolArray
    nearest_slices: IntArray

    @classmethod
    def from_grid(cls, grid: Grid, image_grid: Grid | None = None) -> "SliceStack":
        """Describe evenly spaced slices along axis 0 of `grid`."""
        indices = np.arange(grid.shape[0])
        return cls(grid, image_grid or grid, indices.astype(float), indices < 0, indices)

    @classmethod
    def from_series(cls, series: DicomSeries) -> "SliceStack":
        """Describe the acquired slices of `series`, and one for each grid slice in a gap."""
        geometry = series.get_geometry()
        indices = np.arange(geometry.source_grid.shape[0])
        is_in_gap = indices < 0
        for low, high in geometry.gaps:
            is_in_gap |= (low < indices) & (indices < high)
        positions = np.union1d(geometry.slice_positions, indices[is_in_gap]).astype(float)
        sources = np.where(is_in_gap, indices, geometry.slice_positions[geometry.nearest_slices])
        is_missing = ~np.isin(positions, geometry.slice_positions)
        nearest_slices = np.searchsorted(positions, sources)
        return cls(geometry.source_grid, geometry.grid, positions, is_missing, nearest_slices)

    @property
    def is_regular(self) -> bool:
        """Whether the slices are exactly those of `grid`, without gaps or shear."""
        is_even = np.array_equal(self.positions, np.arange(self.grid.shape[0]))
        return is_even and not (self.is_missing.any() or self.grid.is_sheared)

    def find_slices(self, heights: FloatArray) -> tuple[IntArray, FloatArray]:
        """Find the nearest slice to each of several planes.

        Args:
            heights: Continuous indices along axis 0 of `grid`.

        Returns:
            Indices into `positions`, continued at the grid's spacing past both ends, and the
            offset of each plane from its slice, in slices.
        """
        clipped_heights = np.clip(heights, self.positions[0], self.positions[-1])
        continuous_indices = np.interp(
            clipped_heights, self.positions, np.arange(len(self.positions))
        )
        continuous_indices += heights - clipped_heights
        indices = np.floor(continuous_indices + 0.5 + _TIE_BREAK).astype(np.int64)
        return indices, continuous_indices - indices

    def build_region(self, start: IntArray, mask: BoolArray, min_slice_count: int = 3) -> Region:
        """Convert a mask on these slices to a region on an orthogonal grid.

        Args:
            start: Index of the first voxel of `mask`; the first element is from `find_slices`.
            mask: One plane for each slice.
            min_slice_count: Number of non-empty slices from which sparse drawing is refused.

        Raises:
            InputError: The structure skips most of its slices, or continues across a gap.
        """
        notes = self._check_skipped_slices(int(start[0]), mask, min_slice_count)
        # Slices past the ends are kept, so that the part outside the image is reported.
        leading_indices = np.arange(start[0], min(start[0] + len(mask), 0))
        trailing_indices = np.arange(max(start[0], len(self.positions)), start[0] + len(mask))
        sources = np.r_[leading_indices, self.nearest_slices, trailing_indices] - start[0]
        grid_indices = np.r_[
            leading_indices,
            np.arange(self.grid.shape[0]),
            trailing_indices - len(self.positions) + self.grid.shape[0],
        ]
        is_used = (sources >= 0) & (sources < len(mask))
        require_box_fits((is_used.sum() / 4, *np.divide(mask.shape[1:], 2)), "The mask", "crop it")
        mask = mask[sources[is_used]]
        corner = np.array([grid_indices[is_used][0], *start[1:]])
        region = Region.from_mask(mask, self.grid.get_subgrid(corner, mask.shape))
        if self.grid.is_sheared:
            region = resample_region(region, self.image_grid)
        return replace(region, notes=notes)

    def _check_skipped_slices(
        self, first_index: int, mask: BoolArray, min_count: int
    ) -> tuple[str, ...]:
        """Separate nodes leave slices empty too, but not most of them."""
        filled_indices = np.flatnonzero(mask.any(axis=(1, 2)))
        skips = [
            (lower, upper)
            for lower, upper in pairwise(filled_indices)
            if upper - lower > 1 and (mask[lower] & mask[upper]).any()
        ]
        missing_indices = set(np.flatnonzero(self.is_missing) - first_index)
        if any(missing_indices.issuperset(range(lower + 1, upper)) for lower, upper in skips):
            raise InputError(
                "The series that the structure was drawn on lacks slices inside it; export the "
                "complete series, or exclude this region."
            )
        if len(filled_indices) >= min_count and len(skips) > (len(filled_indices) - 1) / 2:
            raise InputError(
                "The structure is drawn on only some of the slices that it spans; interpolate it "
                "in the planning system, or give the series that it was drawn on."
            )
        if count := sum(1 for lower, upper in skips if upper - lower == 2):
            return (
                f"{format_count(count, 'slice')} between two contoured ones may have been missed.",
            )
        return ()


def resample_region(region: Region, grid: Grid) -> Region:
    """Return `region` on the lattice of `grid`, including any part outside its extent."""
    if region.is_empty:
        return Region.from_mask(np.zeros((1, 1, 1), bool), grid)
    start, stop = region.grid.compute_extent_in(grid)
    mask = region.sample_box(grid, start, stop)
    return Region.from_mask(mask, grid.get_subgrid(start, mask.shape))
