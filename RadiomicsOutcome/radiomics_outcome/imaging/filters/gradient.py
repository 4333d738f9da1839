"""Gradient magnitude from central differences."""

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ..grid import make_slices
from ..resampling import Patch
from .neighbourhood import (
    check_kernel_radius,
    get_box_indices,
    read_extended_block,
    to_kernel_radius,
)


def compute_gradient_radius() -> IntArray:
    """Return the kernel radius of `compute_gradient_magnitude` in voxels on each axis."""
    return to_kernel_radius(1, None)


def compute_gradient_magnitude(patch: Patch, use_spacing: bool = True) -> FloatArray:
    """Compute the gradient magnitude.

    Args:
        patch: The region and its surrounding intensities.
        use_spacing: Whether the gradient is per mm instead of per voxel.

    Returns:
        The response at the usable voxels.
    """
    kernel_radius = compute_gradient_radius()
    check_kernel_radius(patch, kernel_radius, "The gradient", "region")
    block = read_extended_block(patch.intensities, get_box_indices(patch, kernel_radius), "nearest")

    def get_neighbours(step: IntArray) -> FloatArray:
        return block[make_slices(kernel_radius + step, kernel_radius + step + patch.mask.shape)]

    squares = np.zeros(patch.mask.shape)
    for axis in range(3):
        step = np.eye(3, dtype=np.int64)[axis]
        weight = 0.5 / patch.intensities.spacing[axis] if use_spacing else 0.5
        squares += (weight * get_neighbours(step) - weight * get_neighbours(-step)) ** 2
    # ITK rounds the magnitude to float32, and pyradiomics bins that.
    return np.sqrt(squares[patch.usable]).astype(np.float32).astype(np.float64)
