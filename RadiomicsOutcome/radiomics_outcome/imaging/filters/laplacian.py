"""Laplacian of Gaussian (LoG) filters, under pyradiomics' or IBSI's convention."""

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ..grid import Grid, make_slices
from ..resampling import Patch
from .neighbourhood import (
    Boundary,
    build_centred_windows,
    check_kernel_radius,
    get_filtered_axes,
    get_input_indices,
    to_kernel_radius,
)

# A voxel's weight in ITK's recursive filter decays by exp(-1.37) per sigma; the output is float32.
_RECURSIVE_RADIUS_SIGMAS = 16
_TRUNCATION_SIGMAS = 4


def compute_recursive_laplacian_radius(sigma: float, spacing: FloatArray) -> IntArray:
    """Compute the effective kernel radius of `apply_recursive_laplacian`.

    Args:
        sigma: Standard deviation of the Gaussian in mm.
        spacing: Voxel size in mm, in (z, y, x) order.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(_RECURSIVE_RADIUS_SIGMAS * sigma / spacing, None) + 4


def apply_recursive_laplacian(patch: Patch, sigma: float) -> FloatArray | None:
    """Apply ITK's recursive LoG, multiplied by sigma squared, as pyradiomics does.

    Args:
        patch: The region and its surrounding intensities.
        sigma: Standard deviation of the Gaussian in mm.

    Returns:
        The response at the usable voxels, or None if the image is too small for the filter.
    """
    import SimpleITK as sitk

    from ..itk import to_itk

    source = patch.intensities
    if (source.shape < np.maximum(np.ceil(sigma / source.spacing) + 1, 4)).any():
        return None
    kernel_radius = compute_recursive_laplacian_radius(sigma, source.spacing)
    start = np.maximum(patch.start - kernel_radius, 0)
    block = source.read_box(start, patch.stop + kernel_radius)
    image = to_itk(block, Grid.from_spacing(block.shape, tuple(source.spacing)))
    response = sitk.LaplacianRecursiveGaussian(image, sigma, normalizeAcrossScale=True)
    box = sitk.GetArrayViewFromImage(response)[make_slices(patch.start - start, patch.stop - start)]
    return np.asarray(box[patch.usable], dtype=np.float64)


def compute_laplacian_radius(
    sigma: float, spacing: FloatArray, slice_axis: int | None = None
) -> IntArray:
    """Compute the kernel radius of `apply_sampled_laplacian`.

    Args:
        sigma: Standard deviation of the Gaussian in mm.
        spacing: Voxel size in mm, in (z, y, x) order.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(np.floor(_TRUNCATION_SIGMAS * sigma / spacing + 0.5), slice_axis)


def build_laplacian_kernels(
    sigma: float, spacing: FloatArray, axis: int, slice_axis: int | None
) -> tuple[FloatArray, FloatArray]:
    """Build one axis' 1D kernels of the separable LoG.

    The unit of length is the smallest spacing among the filtered axes.

    Args:
        sigma: Standard deviation of the Gaussian in mm.
        spacing: Voxel size in mm, in (z, y, x) order.
        axis: Array axis of the kernels.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The Gaussian and its second derivative.
    """
    kernel_radius = compute_laplacian_radius(sigma, spacing, slice_axis)[axis]
    unit = spacing[list(get_filtered_axes(slice_axis))].min()
    steps = np.arange(-kernel_radius, kernel_radius + 1) * spacing[axis] / unit
    width = sigma / unit
    gaussian = np.exp(-0.5 * (steps / width) ** 2)
    gaussian /= gaussian.sum()
    second_derivative = gaussian * (steps**2 / width**4 - 1 / width**2)
    # The truncated kernel must still sum to zero, or it would respond to a constant intensity.
    return gaussian, second_derivative - gaussian * second_derivative.sum()


def apply_sampled_laplacian(
    patch: Patch, sigma: float, boundary: Boundary = "mirror", slice_axis: int | None = None
) -> FloatArray:
    """Apply IBSI's LoG, whose kernel is in voxel units and truncated at four sigma.

    Args:
        patch: The region and its surrounding intensities.
        sigma: Standard deviation of the Gaussian in mm.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The response at the usable voxels.

    Raises:
        InputError: If the padded box exceeds the voxel limit.
    """
    source = patch.intensities
    kernel_radius = compute_laplacian_radius(sigma, source.spacing, slice_axis)
    check_kernel_radius(patch, kernel_radius, f"A LoG of sigma {sigma:g}", "sigma")
    windows = build_centred_windows(patch, kernel_radius, boundary)
    smoothed = source.gather_block(get_input_indices(windows))
    response = np.zeros(0)
    # On slice_axis the radius is 0, so the Gaussian is 1 and its second derivative is 0.
    for axis, window in enumerate(windows):
        kernels = build_laplacian_kernels(sigma, source.spacing, axis, slice_axis)
        gaussian_taps, derivative_taps = map(window.to_taps, kernels)
        response = derivative_taps.apply_along_axis(axis, smoothed) + (
            gaussian_taps.apply_along_axis(axis, response) if axis else 0
        )
        smoothed = gaussian_taps.apply_along_axis(axis, smoothed)
    return response[patch.usable]
