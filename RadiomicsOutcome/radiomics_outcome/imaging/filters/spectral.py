"""Filters defined in the frequency domain: Simoncelli's wavelet and Riesz transforms.

Their kernels have infinite support, so they read the region's box plus a fixed margin, which is
their kernel radius. Frequencies, and so the directions of a Riesz transform, are in voxel units, as
in IBSI.
"""

from collections.abc import Callable, Sequence
from math import ceil, factorial, prod, sqrt

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.errors import InputError
from ..grid import make_slices
from ..resampling import Patch
from .laplacian import build_laplacian_kernels, compute_laplacian_radius
from .neighbourhood import (
    Boundary,
    check_kernel_radius,
    get_box_indices,
    get_filtered_axes,
    read_extended_block,
    to_kernel_radius,
)

_SIMONCELLI_MARGIN = 16
_RIESZ_MARGIN = 16


def compute_simoncelli_radius(level: int, slice_axis: int | None = None) -> IntArray:
    """Compute the margin of a Simoncelli filter, with or without a Riesz transform.

    Args:
        level: Decomposition level, from 1.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius on each axis: 16 voxels at level 1, doubling with each level.
    """
    return to_kernel_radius(_SIMONCELLI_MARGIN * 2 ** (level - 1), slice_axis)


def apply_simoncelli(
    patch: Patch, level: int, boundary: Boundary = "periodic", slice_axis: int | None = None
) -> FloatArray:
    """Apply one band of Simoncelli's isotropic wavelet.

    Args:
        patch: The region and its surrounding intensities.
        level: Decomposition level, from 1.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The response at the usable voxels.
    """
    return apply_riesz_simoncelli(
        patch, level, [0] * len(get_filtered_axes(slice_axis)), boundary, slice_axis
    )


def apply_riesz_simoncelli(
    patch: Patch,
    level: int,
    orders: Sequence[int],
    boundary: Boundary = "periodic",
    slice_axis: int | None = None,
) -> FloatArray:
    """Apply a Riesz transform to one band of Simoncelli's wavelet.

    Args:
        patch: The region and its surrounding intensities.
        level: Decomposition level, from 1.
        orders: Riesz order for each filtered axis, in x, y, z order.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The response at the usable voxels.

    Raises:
        InputError: If `orders` is invalid or the padded box exceeds the voxel limit.
    """
    kernel_radius = compute_simoncelli_radius(level, slice_axis)
    check_kernel_radius(patch, kernel_radius, f"A Simoncelli wavelet at level {level}", "level")

    def compute_band_gain(shape: Sequence[int]) -> FloatArray:
        frequencies = [
            _compute_ibsi_frequencies(1 if a == slice_axis else size)
            for a, size in enumerate(shape)
        ]
        radius = np.sqrt(sum(line**2 for line in np.ix_(*frequencies))) * 2**level
        passband = (radius > 0.5) & (radius < 2)
        gain = np.zeros(radius.shape)
        gain[passband] = np.cos(np.pi / 2 * np.log2(radius[passband]))
        return gain

    return _apply_frequency_filter(
        patch, compute_band_gain, orders, kernel_radius, boundary, slice_axis
    )


def _compute_ibsi_frequencies(size: int) -> FloatArray:
    """Return fractions of the Nyquist frequency, from -1 to 1 as in IBSI's reference maps."""
    return np.fft.ifftshift(np.linspace(-1, 1, size)) if size > 1 else np.zeros(1)


def compute_riesz_laplacian_radius(
    sigma: float, spacing: FloatArray, slice_axis: int | None = None
) -> IntArray:
    """Compute the margin of `apply_riesz_laplacian`.

    Args:
        sigma: Standard deviation of the Gaussian in mm.
        spacing: Voxel size in mm, in (z, y, x) order.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The LoG's radius plus 16 voxels on each filtered axis.
    """
    return compute_laplacian_radius(sigma, spacing, slice_axis) + to_kernel_radius(
        _RIESZ_MARGIN, slice_axis
    )


def apply_riesz_laplacian(
    patch: Patch,
    sigma: float,
    orders: Sequence[int],
    boundary: Boundary = "mirror",
    slice_axis: int | None = None,
) -> FloatArray:
    """Apply a Riesz transform to IBSI's LoG.

    Args:
        patch: The region and its surrounding intensities.
        sigma: Standard deviation of the Gaussian in mm.
        orders: Riesz order for each filtered axis, in x, y, z order.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The response at the usable voxels.

    Raises:
        InputError: If `orders` is invalid or the padded box exceeds the voxel limit.
    """
    spacing = patch.intensities.spacing
    kernel_radius = compute_riesz_laplacian_radius(sigma, spacing, slice_axis)
    check_kernel_radius(
        patch, kernel_radius, f"A Riesz transform of a LoG of sigma {sigma:g}", "sigma"
    )

    def compute_laplacian_gain(shape: Sequence[int]) -> FloatArray:
        smoothed, gain = np.ones(()), np.zeros(())
        for axis, (size, radius) in enumerate(
            zip(shape, compute_laplacian_radius(sigma, spacing, slice_axis))
        ):
            cosines = np.cos(2 * np.pi * np.outer(np.fft.fftfreq(size), range(-radius, radius + 1)))
            gaussian_gain, derivative_gain = (
                cosines @ k for k in build_laplacian_kernels(sigma, spacing, axis, slice_axis)
            )
            gain = smoothed[..., None] * derivative_gain + gain[..., None] * gaussian_gain
            smoothed = smoothed[..., None] * gaussian_gain
        return gain

    return _apply_frequency_filter(
        patch, compute_laplacian_gain, orders, kernel_radius, boundary, slice_axis
    )


def _apply_frequency_filter(
    patch: Patch,
    compute_gain: Callable[[Sequence[int]], FloatArray],
    orders: Sequence[int],
    kernel_radius: IntArray,
    boundary: Boundary,
    slice_axis: int | None,
) -> FloatArray:
    from scipy import fft

    axes = get_filtered_axes(slice_axis)
    if len(orders) != len(axes) or min(orders) < 0:
        raise InputError(f"A {len(axes)}D Riesz transform takes {len(axes)} orders, none negative.")
    axis_indices = get_box_indices(patch, kernel_radius)
    for axis in axes:
        size = patch.intensities.shape[axis]
        # The FFT is periodic, so a whole number of periods represents a periodic image exactly. A
        # thin image uses several, since IBSI's frequencies are inaccurate on a short axis.
        if boundary == "periodic" and len(axis_indices[axis]) >= size:
            axis_indices[axis] = patch.start[axis] + np.arange(
                size * ceil(kernel_radius[axis] / size)
            )
    block = read_extended_block(patch.intensities, axis_indices, boundary)
    spectrum = fft.fftn(block, axes=axes)
    spectrum *= compute_gain(block.shape)
    if any(orders):
        spectrum *= _compute_riesz_gain(
            block.shape, patch.intensities.spacing, dict(zip(axes, orders))
        )
    response = fft.ifftn(spectrum, axes=axes, overwrite_x=True).real
    start = patch.start - [line[0] for line in axis_indices]
    return np.asarray(response[make_slices(start, start + patch.mask.shape)][patch.usable])


def _compute_riesz_gain(shape: Sequence[int], spacing: FloatArray, orders: dict[int, int]) -> Array:
    frequencies = np.ix_(*(np.fft.fftfreq(size, step) for size, step in zip(shape, spacing)))
    radius = np.sqrt(sum(frequencies[axis] ** 2 for axis in orders))
    radius[radius == 0] = 1
    total = sum(orders.values())
    scale = (-1j) ** total * sqrt(factorial(total) / prod(map(factorial, orders.values())))
    cosines = ((frequencies[axis] / radius) ** order for axis, order in orders.items() if order)
    return np.asarray(scale * prod(cosines))
