"""Laws' texture filters and their energy maps."""

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ..resampling import Patch
from .filter_bank import FilterBank, KernelNames
from .mean import average_windows
from .neighbourhood import (
    Boundary,
    build_centred_windows,
    check_kernel_radius,
    get_filtered_axes,
    get_input_indices,
    to_kernel_radius,
)
from .pooling import Pooling

_KERNELS = {
    "L3": (1, 2, 1),
    "E3": (-1, 0, 1),
    "S3": (-1, 2, -1),
    "L5": (1, 4, 6, 4, 1),
    "E5": (-1, -2, 0, 2, 1),
    "S5": (-1, 0, 2, 0, -1),
    "W5": (-1, 2, 0, -2, 1),
    "R5": (1, -4, 6, -4, 1),
}


def _parse_kernel_names(kernel: str, slice_axis: int | None) -> KernelNames:
    names = tuple(kernel[start : start + 2] for start in range(0, len(kernel), 2))
    dimensions = len(get_filtered_axes(slice_axis))
    if len(names) != dimensions or not _KERNELS.keys() >= set(names):
        raise InputError(
            f"A {dimensions}D Laws kernel joins {dimensions} of {', '.join(_KERNELS)}; "
            f"{kernel!r} does not."
        )
    return names


def _compute_max_radius(names: KernelNames) -> int:
    return max(len(_KERNELS[name]) for name in names) // 2


def compute_laws_radius(
    kernel: str, energy_distance: int | None = None, slice_axis: int | None = None
) -> IntArray:
    """Compute the kernel radius of `apply_laws`.

    Args:
        kernel: One 1D kernel name per filtered axis, such as "E5L5S5".
        energy_distance: Radius in voxels over which the magnitude is averaged, or None for the raw
            response.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(
        _compute_max_radius(_parse_kernel_names(kernel, slice_axis)) + (energy_distance or 0),
        slice_axis,
    )


def apply_laws(
    patch: Patch,
    kernel: str,
    energy_distance: int | None = None,
    boundary: Boundary = "mirror",
    slice_axis: int | None = None,
    pooling: Pooling | None = None,
) -> FloatArray:
    """Compute the response or the energy of a Laws filter.

    Args:
        patch: The region and its surrounding intensities.
        kernel: One 1D kernel name per filtered axis, such as "E5L5S5".
        energy_distance: Radius in voxels over which the magnitude is averaged, or None for the raw
            response.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.
        pooling: How rotated responses are combined, or None for no rotation.

    Returns:
        The response at the usable voxels.

    Raises:
        InputError: If `kernel` is invalid or the padded box exceeds the voxel limit.
    """
    kernel_radius = compute_laws_radius(kernel, energy_distance, slice_axis)
    check_kernel_radius(patch, kernel_radius, f"The Laws filter {kernel}", "energy distance")
    names = _parse_kernel_names(kernel, slice_axis)
    kernels = {
        name: np.pad(_KERNELS[name], _compute_max_radius(names) - _compute_max_radius((name,)))
        / np.linalg.norm(_KERNELS[name])
        for name in names
    }
    windows = build_centred_windows(
        patch, to_kernel_radius(energy_distance or 0, slice_axis), boundary
    )
    bank = FilterBank(kernels, boundary, slice_axis, pooling)
    response = bank.compute_responses(
        patch.intensities, get_input_indices(windows), [names], None, False
    )[names]
    if energy_distance is not None:
        response = average_windows(np.abs(response), windows)
    return response[patch.usable]
