"""A region's voxels as indices into a flat padded array, with neighbours at fixed offsets."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from math import prod

import numpy as np

from ...core.arrays import Array, BoolArray, FloatArray, IntArray
from ...core.jit import compile_kernel
from ...imaging.grid import crop_to_bounding_box
from ...imaging.regions import paste_into_box

# Pairs of opposite neighbours of a voxel. Kernels always loop over this constant, since a loop of
# fixed length is unrolled, which nearly doubles its speed.
DIRECTION_COUNT = 13
# Kernels pass over a chunk of the flat array once per neighbour, which vectorises.
CHUNK_SIZE = 2048


@dataclass(frozen=True, eq=False)
class NeighbourSteps:
    """One of each pair of opposite steps to a neighbour.

    Attributes:
        directions: One (z, y, x) step per row.
        offsets: The same steps as flat index offsets.
    """

    directions: IntArray
    offsets: IntArray


@dataclass(frozen=True, eq=False)
class Lattice:
    """The geometry of a region in a flat padded array.

    Attributes:
        shape: Shape of the bounding box of the usable voxels.
        spacing: Voxel size in mm.
        padded_shape: `shape` plus the margins.
        positions: Ascending flat indices of the usable voxels.
        outline: Morphological mask, before re-segmentation.
        start_in_outline: Index in `outline` of the padded array's first voxel.
    """

    shape: tuple[int, ...]
    spacing: FloatArray
    padded_shape: tuple[int, ...]
    positions: IntArray
    outline: BoolArray
    start_in_outline: IntArray
    # Caches shared by all filtered images and slices of the region.
    _neighbour_steps: dict[object, NeighbourSteps] = field(default_factory=dict)
    _distance_maps: dict[int | None, Array] = field(default_factory=dict)

    @classmethod
    def from_mask(
        cls,
        usable: BoolArray,
        spacing: FloatArray,
        max_distance: int,
        outline: BoolArray | None = None,
    ) -> "Lattice":
        """Build the lattice of a mask.

        Args:
            usable: Intensity mask, in the same box as `outline`.
            spacing: Voxel size in mm, in (z, y, x) order.
            max_distance: Largest neighbour distance in voxels, which sets the padding.
            outline: Mask before re-segmentation, cropped to its bounding box; defaults to `usable`.

        Returns:
            The lattice.
        """
        start, mask = (
            (np.zeros(3, np.int64), usable) if usable is outline else crop_to_bounding_box(usable)
        )
        margins = [min(max_distance, size - 1) for size in mask.shape]
        padded = pad_mask(mask, margins)
        outline = usable if outline is None else outline
        positions = padded.ravel().nonzero()[0]
        return cls(mask.shape, spacing, padded.shape, positions, outline, start - margins)

    def get_distance_map(self, slice_axis: int | None) -> Array:
        """Return the cached city-block distance to the outside of `outline`.

        Args:
            slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

        Returns:
            One distance per element of the flat padded array.
        """
        if slice_axis not in self._distance_maps:
            self._distance_maps[slice_axis] = self._compute_distance_map(slice_axis)
        return self._distance_maps[slice_axis]

    def _compute_distance_map(self, slice_axis: int | None) -> Array:
        from scipy.ndimage import distance_transform_cdt, generate_binary_structure

        structure = generate_binary_structure(3, 1)
        if slice_axis is not None:
            np.moveaxis(structure, slice_axis, 0)[[0, 2]] = False
        distances = distance_transform_cdt(np.pad(self.outline, 1), structure)
        start = self.start_in_outline
        return paste_into_box(distances, np.full(3, -1), start, start + self.padded_shape).ravel()

    def get_directions(self, distances: Collection[int], slice_axis: int | None) -> IntArray:
        """List one of each pair of opposite steps that fit in the region.

        Args:
            distances: Chebyshev distances of the neighbours, in voxels.
            slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

        Returns:
            One (z, y, x) step per row.
        """
        max_steps = [
            0 if a == slice_axis else min(max(distances), n - 1) for a, n in enumerate(self.shape)
        ]
        return _list_directions(tuple(max_steps), frozenset(distances))

    def compute_offsets(self, directions: IntArray) -> IntArray:
        """Convert steps to flat index offsets.

        Args:
            directions: One (z, y, x) step per row.

        Returns:
            One offset per direction.
        """
        _, height, width = self.padded_shape
        return np.asarray(directions @ np.array([height * width, width, 1]))

    def get_neighbour_steps(
        self, distances: Collection[int], slice_axis: int | None
    ) -> NeighbourSteps:
        """Return the cached directions and offsets for these distances.

        Args:
            distances: Chebyshev distances of the neighbours, in voxels.
            slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

        Returns:
            One of each pair of opposite steps.
        """
        if (key := (*distances, slice_axis)) not in self._neighbour_steps:
            directions = self.get_directions(distances, slice_axis)
            self._neighbour_steps[key] = NeighbourSteps(
                directions, self.compute_offsets(directions)
            )
        return self._neighbour_steps[key]


def pad_mask(mask: BoolArray, margins: Sequence[int] = (1, 1, 1)) -> BoolArray:
    """Pad a mask with zeros, 20 times faster than `np.pad` for a small region.

    Args:
        mask: Boolean mask of the region.
        margins: Voxels added on both sides of each axis.

    Returns:
        The padded mask.
    """
    (z, y, x), (depth, height, width) = margins, mask.shape
    padded = np.zeros((depth + 2 * z, height + 2 * y, width + 2 * x), bool)
    padded[z : z + depth, y : y + height, x : x + width] = mask
    return padded


@cache
def _list_directions(max_steps: tuple[int, ...], distances: frozenset[int]) -> IntArray:
    steps = product(*[range(size, -size - 1, -1) for size in max_steps])
    forward = [step for step in steps if step > (0, 0, 0) and max(map(abs, step)) in distances]
    return np.array(forward, dtype=np.int64).reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class GreyLevels:
    """A discretised region.

    Attributes:
        lattice: The region's geometry.
        volume: Flat padded array of grey levels from 1, and 0 outside the region.
        histogram: Voxel count of each level in `present_levels`.
        present_levels: Grey levels that occur; texture matrices have one row for each.
        level_rows: Matrix row of each grey level.
    """

    lattice: Lattice
    volume: Array
    histogram: FloatArray
    present_levels: FloatArray
    level_rows: Array

    @classmethod
    def from_values(cls, values: FloatArray, edges: FloatArray, lattice: Lattice) -> "GreyLevels":
        """Discretise a region's intensities.

        Args:
            values: Intensity at each of `lattice.positions`.
            edges: Bin edges. Level `n` starts at `edges[n - 1]`; the first and last are open-ended.
            lattice: The region's voxel lattice.

        Returns:
            The discretised region.
        """
        volume = np.zeros(prod(lattice.padded_shape), np.uint16)
        rows = np.empty(len(edges), np.uint16)
        histogram = np.zeros(len(edges))
        present = np.empty(len(edges))
        count = _discretise_values(
            values, edges, lattice.positions, volume, histogram, present, rows
        )
        return cls(lattice, volume, histogram[:count], present[:count], rows)

    def iter_slices(self, slice_axis: int) -> Iterator["GreyLevels"]:
        """Yield each non-empty slice, with the whole region's grey levels.

        Args:
            slice_axis: Array axis perpendicular to the slices.
        """
        positions = self.lattice.positions
        shape = self.lattice.padded_shape
        slice_indices = positions // prod(shape[slice_axis + 1 :]) % shape[slice_axis]
        order = slice_indices.argsort(kind="stable")
        sizes = np.bincount(slice_indices)
        for slice_positions in np.split(positions[order], sizes[sizes > 0].cumsum()[:-1]):
            histogram = np.bincount(
                self.level_rows[self.volume[slice_positions]], minlength=len(self.present_levels)
            )
            lattice = replace(self.lattice, positions=slice_positions)
            yield replace(self, lattice=lattice, histogram=histogram.astype(np.float64))


@compile_kernel
def _discretise_values(
    values: FloatArray,
    edges: FloatArray,
    positions: IntArray,
    volume: Array,
    histogram: FloatArray,
    present: FloatArray,
    level_rows: Array,
) -> int:
    """Fill the output arrays; return the level count, which is also the row of absent levels."""
    max_level, one = np.uintp(len(edges) - 1), np.uintp(1)
    first_edge = edges[0]
    bins_per_unit = max_level / (edges[max_level] - edges[0])
    counts = np.zeros(len(edges), np.int32)
    for n in range(len(values)):
        value = values[n]
        # This order of min and max maps NaN, from edges equal after rounding, to a valid index.
        level = np.uintp(
            int(min(max(1.0, (value - first_edge) * bins_per_unit + 1), float(max_level)))
        )
        while value < edges[level - one] and level > one:
            level -= one
        while value >= edges[level] and level < max_level:
            level += one
        volume[np.uintp(positions[n])] = level
        counts[level] += 1
    level_count = 0
    for grey_level in range(len(edges)):
        if counts[grey_level]:
            histogram[level_count] = counts[grey_level]
            present[level_count] = grey_level
            level_rows[grey_level] = level_count
            level_count += 1
    for grey_level in range(len(edges)):
        if not counts[grey_level]:
            level_rows[grey_level] = level_count
    return level_count


@compile_kernel
def match_preceding_neighbours(volume: Array, positions: IntArray, offsets: IntArray) -> Array:
    """Compare each voxel's grey level with its preceding neighbours'.

    Args:
        volume: Flat padded array of grey levels, 0 outside the region.
        positions: Ascending indices of the region's voxels in `volume`.
        offsets: Flat index offset of each direction.

    Returns:
        A bit field per voxel, valid only at `positions`. Bit `n` is set if the voxel `offsets[n]`
        earlier has the same level.
    """
    match_bits = np.empty(len(volume), np.uint16)
    for chunk_start in range(positions[0], positions[-1] + 1, CHUNK_SIZE):
        length = min(CHUNK_SIZE, positions[-1] + 1 - chunk_start)
        match_bits[chunk_start : chunk_start + length] = 0
        for n in range(len(offsets)):
            start = np.uintp(chunk_start)
            neighbour_start = np.uintp(chunk_start - offsets[n])
            bit = np.uint16(1 << n)
            for x in range(np.uintp(length)):
                match_bits[start + x] |= (
                    bit if volume[start + x] == volume[neighbour_start + x] else np.uint16(0)
                )
    return match_bits


def compute_step_lengths(lattice: Lattice, directions: IntArray, norm: str) -> FloatArray:
    """Compute the physical length of each step.

    Args:
        lattice: The region's voxel lattice.
        directions: One (z, y, x) step per row.
        norm: "manhattan", "euclidean" or "infinity".

    Returns:
        The lengths in mm.
    """
    order = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}[norm]
    return np.asarray(np.linalg.norm(directions * lattice.spacing, order, axis=1))
