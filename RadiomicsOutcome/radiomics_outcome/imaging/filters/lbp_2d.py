"""Local binary patterns (LBP) in 2D, sampled on a circle around each voxel."""

from typing import Literal

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.errors import InputError
from ..grid import make_slices
from ..interpolation import build_linear_taps
from ..resampling import Patch
from ..separable import Taps
from .neighbourhood import (
    check_kernel_radius,
    get_box_indices,
    read_extended_block,
    to_kernel_radius,
)

Lbp2DMethod = Literal["default", "ror", "uniform", "var"]

# pyradiomics swaps slice_axis with axis 0, which transposes the slices when slice_axis is 2.
_ROW_AND_COLUMN_AXES = ((1, 2), (0, 2), (1, 0))
# One bit per sample; float64 represents codes of up to 53 bits exactly.
_MAX_SAMPLES = 53


def compute_lbp_2d_radius(radius: float, slice_axis: int = 0) -> IntArray:
    """Compute the kernel radius of `apply_lbp_2d`.

    Args:
        radius: Sampling radius in voxels.
        slice_axis: Array axis perpendicular to the slices.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(radius, slice_axis)


def apply_lbp_2d(
    patch: Patch,
    radius: float = 1,
    samples: int = 8,
    method: Lbp2DMethod = "uniform",
    slice_axis: int = 0,
) -> FloatArray:
    """Compute scikit-image's LBP codes, with zeros outside the image.

    Args:
        patch: The region and its surrounding intensities.
        radius: Sampling radius in voxels.
        samples: Number of points on the circle.
        method: scikit-image's method. "var" gives 0 instead of NaN for zero variance.
        slice_axis: Array axis perpendicular to the slices.

    Returns:
        The code at each usable voxel.

    Raises:
        InputError: If `samples` is out of range or the padded box exceeds the voxel limit.
    """
    if not 1 <= samples <= _MAX_SAMPLES:
        raise InputError(f"A 2D LBP takes 1 to {_MAX_SAMPLES} samples, not {samples}.")
    kernel_radius = compute_lbp_2d_radius(radius, slice_axis)
    check_kernel_radius(patch, kernel_radius, f"An LBP of radius {radius:g}", "radius")
    block = read_extended_block(patch.intensities, get_box_indices(patch, kernel_radius), "zero")
    centres = block[make_slices(kernel_radius, kernel_radius + patch.mask.shape)][patch.usable]
    axis_indices = get_box_indices(patch)

    def shift_values(axis: int, offset: float, values: FloatArray) -> FloatArray:
        # Weights come from positions in the whole image, since their rounding decides ties.
        positions = axis_indices[axis] + np.round(offset, 5)
        in_block = np.floor(positions) - axis_indices[axis][0] + kernel_radius[axis]
        sources = build_linear_taps(in_block, block.shape[axis]).sources
        return Taps(sources, build_linear_taps(positions, 1).weights).apply_along_axis(axis, values)

    rows, columns = _ROW_AND_COLUMN_AXES[slice_axis]
    circle = (
        shift_values(rows, -radius * np.sin(a), shift_values(columns, radius * np.cos(a), block))[
            patch.usable
        ]
        for a in 2 * np.pi * np.arange(samples) / samples
    )
    if method == "var":
        total, squares = np.zeros((2, len(centres)))
        for point in circle:
            total += point - centres
            squares += (point - centres) ** 2
        return np.maximum(squares - total**2 / samples, 0) / samples
    bits = np.array([point >= centres for point in circle])
    return _encode_patterns(bits, method).astype(np.float64)


def _encode_patterns(bits: BoolArray, method: Lbp2DMethod) -> IntArray:
    samples = len(bits)
    if method in ("default", "ror"):
        code = np.zeros(bits.shape[1], np.int64)
        for bit in bits[::-1]:
            code = 2 * code + bit
        if method == "default":
            return code
        min_code = code
        for _ in range(samples - 1):
            code = (code >> 1) + ((code & 1) << (samples - 1))
            min_code = np.minimum(min_code, code)
        return min_code
    non_uniform = (bits & ~np.roll(bits, 1, axis=0)).sum(axis=0) > 1
    return np.where(non_uniform, samples + 1, bits.sum(axis=0))
