"""The voxels that a filter reads around a region, and the boundary conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...core import limits
from ...core.arrays import BoolArray, FloatArray, IntArray
from ..intensities import Intensities
from ..regions import require_box_fits
from ..resampling import Patch
from ..separable import Taps

Boundary = Literal["mirror", "periodic", "nearest", "zero"]


def get_filtered_axes(slice_axis: int | None) -> list[int]:
    """List the array axes along which a filter operates.

    Args:
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The axes in x, y, z order.
    """
    return [axis for axis in (2, 1, 0) if axis != slice_axis]


def to_kernel_radius(distance: ArrayLike, slice_axis: int | None) -> IntArray:
    """Round a distance up to a kernel radius.

    Args:
        distance: Distance in voxels, as a scalar or per axis.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        An integer radius per axis, 0 on `slice_axis`.
    """
    # Clamp the radius so that a huge value fails the size check instead of overflowing.
    kernel_radius = np.minimum(
        np.ceil(np.asarray(distance, dtype=np.float64)), limits.MAX_REGION_BOX_VOXELS
    )
    return np.where(np.arange(3) == slice_axis, 0, kernel_radius).astype(np.int64)


def check_kernel_radius(
    patch: Patch, kernel_radius: IntArray, description: str, parameter: str
) -> None:
    """Check that the region's box, padded by the kernel radius, is within the voxel limit.

    Args:
        patch: The region and its surrounding intensities.
        kernel_radius: Voxels read on each side of the region, per axis.
        description: The filter's name in the error message.
        parameter: The parameter that the error message advises reducing.

    Raises:
        InputError: If the padded box exceeds the limit.
    """
    require_box_fits(
        patch.mask.shape + 2 * kernel_radius, description, f"use a smaller {parameter}"
    )


def get_box_indices(patch: Patch, margin: IntArray | int = 0) -> list[IntArray]:
    """List the indices of the region's bounding box.

    Args:
        patch: The region and its surrounding intensities.
        margin: Voxels added on each side; the indices may lie outside the image.

    Returns:
        The indices on each axis.
    """
    return [np.arange(low, high) for low, high in zip(patch.start - margin, patch.stop + margin)]


def _apply_boundary(indices: IntArray, size: int, boundary: Boundary) -> tuple[IntArray, BoolArray]:
    """Map indices into the image; the mask is false where the value reads as zero."""
    if boundary == "mirror":
        # Reflect about the outer voxel faces: c b a | a b c | c b a.
        voxels = np.minimum(indices % (2 * size), (-1 - indices) % (2 * size))
    elif boundary == "periodic":
        voxels = indices % size
    else:
        voxels = np.clip(indices, 0, size - 1)
    return voxels, (voxels == indices) | (boundary != "zero")


def read_extended_block(
    source: Intensities, axis_indices: Sequence[IntArray], boundary: Boundary
) -> FloatArray:
    """Read a block that may extend outside the image.

    Args:
        source: The image intensities.
        axis_indices: Voxel indices on each axis.
        boundary: How the image is extended past its edge.

    Returns:
        A new float64 array.
    """
    mapped_axes = [
        _apply_boundary(line, size, boundary) for line, size in zip(axis_indices, source.shape)
    ]
    block = source.gather_block([voxels for voxels, _ in mapped_axes])
    for axis, (_, valid) in enumerate(mapped_axes):
        np.moveaxis(block, axis, 0)[~valid] = 0
    return block


@dataclass(frozen=True, eq=False)
class KernelWindow:
    """The positions of a kernel's taps along one axis.

    The boundary condition is part of the taps, so it applies again to each filter in a cascade.

    Attributes:
        input_indices: Image indices of the input block.
        sources: Index into the input block, per output and tap.
        valid: False where a tap reads zero padding.
    """

    input_indices: IntArray
    sources: IntArray
    valid: BoolArray

    @classmethod
    def from_offsets(
        cls, outputs: IntArray, offsets: IntArray, size: int, boundary: Boundary
    ) -> "KernelWindow":
        """Build the window of a kernel along one axis.

        Args:
            outputs: Image indices of the outputs.
            offsets: Offset of each tap from its output.
            size: Length of the image's axis.
            boundary: How the image is extended past its edge.

        Returns:
            The window.
        """
        voxels, valid = _apply_boundary(outputs[:, None] + offsets, size, boundary)
        inputs = np.bincount(voxels.ravel()).nonzero()[0]
        return cls(inputs, inputs.searchsorted(voxels), valid)

    def to_taps(self, weights: FloatArray) -> Taps:
        """Combine the window with a kernel.

        Args:
            weights: Weight of each tap.

        Returns:
            The operator on the input block.
        """
        return Taps(self.sources, self.valid * weights)


def build_centred_windows(
    patch: Patch, kernel_radius: IntArray, boundary: Boundary
) -> list[KernelWindow]:
    """Build the windows of a symmetric kernel over the region's bounding box.

    Args:
        patch: The region and its surrounding intensities.
        kernel_radius: Voxels read on each side of the region, per axis.
        boundary: How the image is extended past its edge.

    Returns:
        One window per axis.
    """
    return [
        KernelWindow.from_offsets(line, np.arange(-radius, radius + 1), size, boundary)
        for line, radius, size in zip(
            get_box_indices(patch), kernel_radius, patch.intensities.shape
        )
    ]


def get_input_indices(windows: Sequence[KernelWindow]) -> list[IntArray]:
    """List the image indices that windows read.

    Args:
        windows: One window per axis.

    Returns:
        The indices on each axis.
    """
    return [window.input_indices for window in windows]
