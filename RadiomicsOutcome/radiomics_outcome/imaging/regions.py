"""Regions, and their resampling to an image's grid in physical coordinates."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from math import isfinite, prod
from typing import Literal

import numpy as np

from ..core import limits
from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from ..core.jit import compile_kernel
from .grid import Grid, crop_to_bounding_box, make_slices, reorient_to_canonical, to_int_list

RegionKind = Literal["contour", "box", "ring", "union"]

# In voxels: assigns a centre on a voxel boundary to the same side whatever the rounding error.
_TIE_BREAK = 1e-6
# In voxels: two lattices whose centres are this close are treated as one, without resampling.
_LATTICE_TOLERANCE = 0.1
# Sample points along each edge of a box, for the fraction of it that is outside an image.
_BOX_SAMPLE_COUNT = 40


def require_box_fits(shape: Iterable[float], subject: str, remedy: str) -> None:
    """Raise InputError, with `subject` and `remedy`, if `shape` exceeds the limit for a region."""
    voxel_count = prod(map(float, shape))
    if voxel_count > limits.MAX_REGION_BOX_VOXELS:
        raise InputError(
            f"{subject} would span {voxel_count:,.0f} voxels, past the limit of "
            f"{limits.MAX_REGION_BOX_VOXELS:,}; {remedy}."
        )


def _require_bounding_box_fits(shape: Iterable[float]) -> None:
    require_box_fits(shape, "The region's bounding box", "check that the mask is right")


@dataclass(frozen=True, eq=False)
class AlignedMask:
    """A region resampled to an image's grid.

    Attributes:
        start: Index in the image of the first voxel of `mask`.
        mask: The region in its bounding box. Its size is 0 if no voxel centre is in the region.
        fraction_outside: Fraction of the region that lies outside the image.
    """

    start: IntArray
    mask: BoolArray
    fraction_outside: float

    @property
    def slices(self) -> tuple[slice, ...]:
        """The slices that index the bounding box in the image."""
        return make_slices(self.start, self.start + self.mask.shape)


@dataclass(frozen=True, eq=False)
class Region:
    """A region of interest, independent of any image.

    Attributes:
        mask: The region, cropped to its bounding box. A box is a single voxel of the box's size.
        grid: Geometry of `mask`.
        kind: How the region was defined.
        notes: Warnings from reading.
        method: How the source file was converted to the mask.
        frame_of_reference: The DICOM Frame of Reference UID. It is never written to an output.
        patient_digest: A digest of the DICOM Patient ID. It is never written to an output.
        is_perturbed: Whether the region was shifted or resized for a sensitivity analysis, and so
            may extend past the image.
    """

    mask: BoolArray
    grid: Grid
    kind: RegionKind = "contour"
    notes: tuple[str, ...] = field(default=())
    method: str = ""
    frame_of_reference: str = field(default="", repr=False)
    patient_digest: str = field(default="", repr=False)
    is_perturbed: bool = False

    @classmethod
    def from_mask(cls, mask: Array, grid: Grid, kind: RegionKind = "contour") -> "Region":
        """Create a region from the non-zero voxels of `mask`, whose geometry is `grid`."""
        start, contents = crop_to_bounding_box(mask)
        return cls(contents, grid.get_subgrid(start, contents.shape), kind)

    @classmethod
    def from_box(cls, centre: FloatArray, sides: FloatArray) -> "Region":
        """Create a box, which may be rotated.

        Args:
            centre: The centre, in LPS millimetres.
            sides: A 3 x 3 matrix whose columns are the edge vectors, in LPS millimetres.
        """
        if abs(np.linalg.det(sides)) < 1e-12:
            raise InputError("The box has no size; drag its handles around the tumour.")
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = sides, centre
        return cls(np.ones((1, 1, 1), bool), Grid((1, 1, 1), affine), "box")

    @property
    def is_empty(self) -> bool:
        """Whether the region has no voxel."""
        return not self.mask.size

    @property
    def is_single_slice(self) -> bool:
        """Whether the mask is one voxel thick along any axis. A box never is."""
        return self.kind != "box" and 1 in self.mask.shape

    @cached_property
    def fingerprint(self) -> object:
        """A hashable value that identifies the region in a result cache."""
        digest = blake2b(np.packbits(self.mask).data).digest()
        geometry = self.mask.shape, self.grid.affine.tobytes()
        return digest, *geometry, self.kind, self.notes, self.method, self.is_perturbed

    def translate(self, offset_mm: FloatArray) -> "Region":
        """Return a copy that is moved by the LPS vector `offset_mm`."""
        return replace(self, grid=self.grid.translate(offset_mm))

    def resample_to_grid(self, target_grid: Grid) -> AlignedMask:
        """Select the voxels of `target_grid` whose centres lie in the region."""
        offset = self._find_lattice_offset(target_grid)
        if offset and all(
            0 <= index <= grid_size - mask_size
            for index, mask_size, grid_size in zip(offset, self.mask.shape, target_grid.shape)
        ):
            _require_bounding_box_fits([size + 2 for size in self.mask.shape])
            return AlignedMask(np.array(offset), self.mask.copy(), 0.0)
        start, stop = self.grid.compute_extent_in(target_grid)
        start, stop = np.clip(start, 0, target_grid.shape), np.clip(stop, 0, target_grid.shape)
        crop_start, mask = crop_to_bounding_box(self.sample_box(target_grid, start, stop))
        return AlignedMask(start + crop_start, mask, self._compute_fraction_outside(target_grid))

    def sample_box(self, target_grid: Grid, start: IntArray, stop: IntArray) -> BoolArray:
        """Sample the region on a box of `target_grid`, by nearest neighbour.

        Args:
            target_grid: The grid to sample on.
            start: First index of the box. The box may extend past the grid's bounds.
            stop: End index of the box, exclusive.

        Returns:
            A mask of shape `stop - start`.
        """
        _require_bounding_box_fits(stop - start)
        subgrid = target_grid.get_subgrid(start, tuple(int(size) for size in stop - start))
        if offset := self._find_lattice_offset(subgrid):
            return paste_into_box(self.mask, np.array(offset), np.zeros(3, np.int64), stop - start)
        mask, grid = reorient_to_canonical(self.mask, self.grid)
        output = np.zeros(subgrid.shape, bool)
        _sample_nearest(np.ascontiguousarray(mask), subgrid.compute_index_matrix(grid), output)
        return output

    def _find_lattice_offset(self, target_grid: Grid) -> list[int] | None:
        """Return the index in `target_grid` of the first voxel, or None if the lattices differ."""
        offset = []
        matrix = self.grid.compute_index_matrix(target_grid)[:3].tolist()
        for axis, (*steps, origin) in enumerate(matrix):
            steps[axis] -= 1
            drift = sum(abs(step) * size for step, size in zip(steps, self.mask.shape))
            if not (isfinite(origin) and drift + abs(origin - round(origin)) < _LATTICE_TOLERANCE):
                return None
            offset.append(round(origin))
        return offset

    def _compute_fraction_outside(self, target_grid: Grid) -> float:
        half_shape = np.divide(target_grid.shape, 2)

        def is_outside(indices: FloatArray) -> BoolArray:
            is_out_of_bounds = np.abs(indices + 0.5 - half_shape) > half_shape + _TIE_BREAK
            return np.asarray(is_out_of_bounds.any(axis=1))

        if not is_outside(self.grid.compute_corners_in(target_grid)).any():
            return 0.0
        if self.kind == "box":
            steps = (np.arange(_BOX_SAMPLE_COUNT) + 0.5) / _BOX_SAMPLE_COUNT - 0.5
            points = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
        else:
            points = np.argwhere(self.mask).astype(np.float64)
        matrix = self.grid.compute_index_matrix(target_grid)
        return float(is_outside(points @ matrix[:3, :3].T + matrix[:3, 3]).mean())


@compile_kernel
def _sample_nearest(mask: BoolArray, matrix: FloatArray, output: BoolArray) -> None:
    """Fill `output` from `mask`. `matrix` maps indices of `output` to indices of `mask`."""
    depth, height, width = mask.shape
    rounding_offset = 0.5 + _TIE_BREAK
    for z in range(output.shape[0]):
        for y in range(output.shape[1]):
            row_k = matrix[0, 0] * z + matrix[0, 1] * y + matrix[0, 3] + rounding_offset
            row_j = matrix[1, 0] * z + matrix[1, 1] * y + matrix[1, 3] + rounding_offset
            row_i = matrix[2, 0] * z + matrix[2, 1] * y + matrix[2, 3] + rounding_offset
            for x in range(output.shape[2]):
                k = row_k + matrix[0, 2] * x
                j = row_j + matrix[1, 2] * x
                i = row_i + matrix[2, 2] * x
                if 0 <= k < depth and 0 <= j < height and 0 <= i < width:
                    output[z, y, x] = mask[np.uintp(k), np.uintp(j), np.uintp(i)]


def paste_into_box(mask: Array, mask_start: Array, start: Array, stop: Array) -> Array:
    """Copy an array into a zero-filled box of the same lattice.

    Args:
        mask: The array to copy. Voxels outside the box are dropped.
        mask_start: Index of the first voxel of `mask`.
        start: First index of the box.
        stop: End index of the box, exclusive.

    Returns:
        An array of shape `stop - start`, with the dtype of `mask`.
    """
    box = np.zeros(stop - start, mask.dtype)
    box_slices, mask_slices = [], []
    for offset, mask_size, box_size in zip(to_int_list(mask_start - start), mask.shape, box.shape):
        low = max(offset, 0)
        high = max(low, min(box_size, offset + mask_size))
        box_slices.append(slice(low, high))
        mask_slices.append(slice(low - offset, high - offset))
    box[tuple(box_slices)] = mask[tuple(mask_slices)]
    return box
