"""Voxel grids in physical coordinates, and index arithmetic on their arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray

# Rows of the affine (left, posterior, superior) that array axes follow in the canonical order.
_CANONICAL_ROWS = (2, 1, 0)
# The corners of the unit cube, in homogeneous coordinates.
_CORNERS = np.array(list(product((0, 1), (0, 1), (0, 1), (1,))))


@dataclass(frozen=True, eq=False)
class Grid:
    """The geometry of a 3D array.

    Attributes:
        shape: Array shape, as (slices, rows, columns).
        affine: The 4 x 4 matrix that maps an index (slice, row, column, 1) to LPS millimetres.
    """

    shape: tuple[int, ...]
    affine: FloatArray

    @classmethod
    def from_spacing(cls, shape: tuple[int, ...], spacing: tuple[float, ...] = (1, 1, 1)) -> "Grid":
        """Create a canonical axial grid at the origin. `spacing` is in mm, in array order."""
        affine = np.eye(4)
        affine[:3, :3] = np.diag(spacing)[::-1]
        return cls(shape, affine)

    @cached_property
    def spacing(self) -> FloatArray:
        """The voxel spacing in mm, in array order."""
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))

    @cached_property
    def directions(self) -> FloatArray:
        """The unit vector of each array axis in LPS, as columns."""
        return self.affine[:3, :3] / self.spacing

    @property
    def is_sheared(self) -> bool:
        """Whether the axes are not orthogonal."""
        return bool(np.abs(self.directions.T @ self.directions - np.eye(3)).max() > 1e-3)

    @cached_property
    def voxel_size_text(self) -> str:
        """The spacing in mm along the left, posterior and superior axes, such as `1 x 1 x 3`."""
        spacing = reorient_to_canonical(np.empty((1, 1, 1)), self)[1].spacing
        return " x ".join(f"{length:.3g}" for length in spacing[::-1])

    def shares_lattice_with(self, other: "Grid") -> bool:
        """Return whether the indices of the two grids differ only by an integer offset."""
        matrix = self.compute_index_matrix(other)[:3]
        return bool(np.allclose(matrix, np.c_[np.eye(3), np.rint(matrix[:, 3])], atol=1e-3))

    def get_subgrid(self, start: Array, shape: tuple[int, ...]) -> "Grid":
        """Return the grid of `shape` voxels from the index `start`, which may be out of bounds."""
        affine = self.affine.copy()
        affine[:3, 3] += affine[:3, :3] @ start
        return Grid(tuple(shape), affine)

    def translate(self, offset_mm: FloatArray) -> "Grid":
        """Return a copy that is moved by the LPS vector `offset_mm`."""
        affine = self.affine.copy()
        affine[:3, 3] += offset_mm
        return Grid(self.shape, affine)

    def compute_index_matrix(self, other: "Grid") -> FloatArray:
        """Return the 4 x 4 matrix from this grid's indices to continuous indices of `other`."""
        return np.asarray(np.linalg.solve(other.affine, self.affine), dtype=np.float64)

    def compute_corners_in(self, other: "Grid") -> FloatArray:
        """Return the eight outer corners of this grid, as continuous indices of `other`."""
        corners = _CORNERS * (*self.shape, 1) - (0.5, 0.5, 0.5, 0)
        return np.asarray(corners @ self.compute_index_matrix(other).T)[:, :3]

    def compute_extent_in(self, other: "Grid") -> tuple[IntArray, IntArray]:
        """Return the start and stop indices of `other` that enclose this grid, without clipping."""
        corners = self.compute_corners_in(other)
        start, last_index = np.floor(corners.min(axis=0)), np.ceil(corners.max(axis=0))
        return start.astype(np.int64), last_index.astype(np.int64) + 1


def reorient_to_canonical(voxels: Array, grid: Grid) -> tuple[Array, Grid]:
    """Return a view of `voxels` whose axes run superior, posterior and left, and its grid."""
    cosines = np.abs(grid.directions)
    order = max(permutations(range(3)), key=lambda axes: cosines[_CANONICAL_ROWS, axes].sum())
    voxels = voxels.transpose(order)
    affine = grid.affine[:, [*order, 3]]
    for axis, row in enumerate(_CANONICAL_ROWS):
        if affine[row, axis] < 0:
            voxels = np.flip(voxels, axis)
            affine[:, 3] += affine[:, axis] * (voxels.shape[axis] - 1)
            affine[:, axis] *= -1
    return voxels, Grid(voxels.shape, affine)


def make_slices(start: Array, stop: Array) -> tuple[slice, ...]:
    """Return the slices that index the box from `start` to `stop`."""
    return tuple(map(slice, to_int_list(start), to_int_list(stop)))


def to_int_list(indices: Array) -> list[int]:
    """Convert `indices` to Python ints, which are several times faster than an array of three."""
    integers: list[int] = np.asarray(indices, np.int64).tolist()
    return integers


def crop_to_bounding_box(mask: Array) -> tuple[IntArray, BoolArray]:
    """Crop a 3D array to the bounding box of its non-zero voxels.

    Returns:
        The start index of the box, and its contents as a contiguous boolean array. The array has
        size 0 if `mask` is all zero.
    """
    (planes,) = np.logical_or.reduce(mask, axis=(1, 2)).nonzero()
    if not planes.size:
        return np.zeros(3, np.int64), np.zeros((0, 0, 0), bool)
    slab = mask[planes[0] : planes[-1] + 1]
    projection = np.logical_or.reduce(slab)
    (rows,) = np.logical_or.reduce(projection, 1).nonzero()
    (columns,) = np.logical_or.reduce(projection, 0).nonzero()
    contents = slab[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return np.array([planes[0], rows[0], columns[0]]), np.ascontiguousarray(contents, dtype=bool)
