"""Mean filter over a cube or square of voxels."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ..resampling import Patch
from .neighbourhood import (
    Boundary,
    KernelWindow,
    build_centred_windows,
    check_kernel_radius,
    get_input_indices,
    to_kernel_radius,
)


def compute_mean_radius(support: int, slice_axis: int | None = None) -> IntArray:
    """Compute the kernel radius of `apply_mean`.

    Args:
        support: Side length in voxels.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(support // 2, slice_axis)


def apply_mean(
    patch: Patch, support: int, boundary: Boundary = "mirror", slice_axis: int | None = None
) -> FloatArray:
    """Apply a mean filter.

    Args:
        patch: The region and its surrounding intensities.
        support: Side length in voxels.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The response at the usable voxels.

    Raises:
        InputError: If `support` is not odd and positive, or the padded box exceeds the voxel limit.
    """
    if support < 1 or support % 2 == 0:
        raise InputError(f"A mean filter's support must be odd and positive, not {support}.")
    kernel_radius = compute_mean_radius(support, slice_axis)
    check_kernel_radius(patch, kernel_radius, f"A mean filter of support {support}", "support")
    windows = build_centred_windows(patch, kernel_radius, boundary)
    return average_windows(patch.intensities.gather_block(get_input_indices(windows)), windows)[
        patch.usable
    ]


def average_windows(block: FloatArray, windows: Sequence[KernelWindow]) -> FloatArray:
    """Compute the mean over a separable window.

    Args:
        block: The voxels at the windows' input indices.
        windows: One window per axis.

    Returns:
        The mean at each output voxel.
    """
    # Dividing once keeps integer sums exact, so that a constant area stays in its bin.
    voxel_count = 1
    for axis, window in enumerate(windows):
        length = window.sources.shape[1]
        block = window.to_taps(np.ones(length)).apply_along_axis(axis, block)
        voxel_count *= length
    return block / voxel_count
