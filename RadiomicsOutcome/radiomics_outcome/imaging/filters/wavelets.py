"""Undecimated separable wavelet bands, computed only at the region's voxels."""

from collections.abc import Collection
from functools import cache, partial

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ..resampling import Patch
from ..separable import Taps
from .filter_bank import FilterBank, apply_separable_filters
from .neighbourhood import (
    Boundary,
    check_kernel_radius,
    get_box_indices,
    get_filtered_axes,
    to_kernel_radius,
)
from .pooling import Pooling


@cache
def get_wavelet_filters(wavelet: str) -> dict[str, FloatArray]:
    """Return a wavelet's cached decomposition filters.

    Args:
        wavelet: PyWavelets name of the wavelet.

    Returns:
        The low-pass filter as "L" and the high-pass filter as "H".
    """
    import pywt

    bank = pywt.Wavelet(wavelet)
    return {"L": np.array(bank.dec_lo), "H": np.array(bank.dec_hi)}


def compute_dilated_radius(wavelet: str, level: int, slice_axis: int | None = None) -> IntArray:
    """Compute the kernel radius of `compute_dilated_bands`.

    Args:
        wavelet: PyWavelets name of the wavelet.
        level: Decomposition level, from 1.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(
        len(get_wavelet_filters(wavelet)["L"]) // 2 * (2**level - 1), slice_axis
    )


def compute_dilated_bands(
    patch: Patch,
    wavelet: str,
    level: int,
    bands: Collection[str],
    boundary: Boundary = "mirror",
    slice_axis: int | None = None,
    pooling: Pooling | None = None,
    threaded: bool = False,
) -> dict[str, FloatArray]:
    """Apply IBSI's transform, which doubles the spacing of the taps at each level.

    Args:
        patch: The region and its surrounding intensities.
        wavelet: PyWavelets name of the wavelet.
        level: Decomposition level, from 1.
        bands: Band names, such as "LHL".
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.
        pooling: How rotated responses are combined, or None for no rotation.
        threaded: Whether to use multiple threads.

    Returns:
        Each band's response at the usable voxels.

    Raises:
        InputError: If the padded box exceeds the voxel limit.
    """
    _check_wavelet_radius(patch, compute_dilated_radius(wavelet, level, slice_axis), wavelet, level)
    bank = FilterBank(get_wavelet_filters(wavelet), boundary, slice_axis, pooling, level)
    kernel_names = [tuple(band) for band in bands]
    responses = bank.compute_responses(
        patch.intensities, get_box_indices(patch), kernel_names, patch.usable, threaded
    )
    return {band: responses[tuple(band)] for band in bands}


def compute_undilated_radius(wavelet: str, level: int, slice_axis: int | None = None) -> IntArray:
    """Compute the kernel radius of `compute_undilated_bands`.

    Args:
        wavelet: PyWavelets name of the wavelet.
        level: Decomposition level, from 1.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius in voxels on each axis.
    """
    return level * compute_dilated_radius(wavelet, 1, slice_axis)


def compute_undilated_bands(
    patch: Patch,
    wavelet: str,
    level: int,
    bands: Collection[str],
    slice_axis: int | None = None,
    threaded: bool = False,
) -> dict[str, FloatArray]:
    """Apply pyradiomics' transform, which uses the same filters at every level.

    Each level filters the previous approximation. The image is periodic, and is first padded to an
    even size by wrapping.

    Args:
        patch: The region and its surrounding intensities.
        wavelet: PyWavelets name of the wavelet.
        level: Decomposition level, from 1.
        bands: Band names, such as "LHL".
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.
        threaded: Whether to use multiple threads.

    Returns:
        Each band's response at the usable voxels.

    Raises:
        InputError: If the padded box exceeds the voxel limit.
    """
    _check_wavelet_radius(
        patch, compute_undilated_radius(wavelet, level, slice_axis), wavelet, level
    )
    axes = get_filtered_axes(slice_axis)
    filters = get_wavelet_filters(wavelet)
    length = len(filters["L"])
    before, after = length - 1 - length // 2, length // 2
    sizes = patch.intensities.shape
    periods = sizes + sizes % 2

    def get_axis_indices(axis: int, levels_left: int) -> IntArray:
        level_count = levels_left if axis in axes else 0
        return np.arange(
            patch.start[axis] - before * level_count, patch.stop[axis] + after * level_count
        )

    def build_taps(levels_left: int, axis: int, kernel_name: str) -> Taps:
        outputs = get_axis_indices(axis, levels_left)
        # PyWavelets adds the taps that overhang the end in reverse order. At constant intensity,
        # the rounding of that sum decides between the bins on either side of zero.
        overhang = (outputs % periods[axis] + after - periods[axis])[:, None]
        taps = np.arange(length)
        order = np.where(taps <= overhang, overhang - taps, taps)
        sources = np.arange(len(outputs))[:, None] + length - 1 - order
        return Taps(sources, filters[kernel_name][order])

    block = patch.intensities.gather_block(
        [get_axis_indices(a, level) % periods[a] % sizes[a] for a in range(3)]
    )
    for levels_left in range(level - 1, 0, -1):
        for axis in axes:
            block = build_taps(levels_left, axis, "L").apply_along_axis(axis, block)
    kernel_names = [tuple(band) for band in bands]
    responses = apply_separable_filters(
        block, kernel_names, axes, partial(build_taps, 0), patch.usable, threaded
    )
    return {band: responses[tuple(band)] for band in bands}


def _check_wavelet_radius(patch: Patch, kernel_radius: IntArray, wavelet: str, level: int) -> None:
    check_kernel_radius(
        patch, kernel_radius, f"The wavelet {wavelet} at level {level}", "level or region"
    )
