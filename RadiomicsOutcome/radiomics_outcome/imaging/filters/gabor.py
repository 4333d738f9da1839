"""Gabor filter: the magnitude of the response to a Gaussian-windowed plane wave, per slice."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ..regions import require_box_fits
from ..resampling import Patch
from .neighbourhood import (
    Boundary,
    check_kernel_radius,
    get_box_indices,
    get_filtered_axes,
    read_extended_block,
    to_kernel_radius,
)
from .pooling import Pooling, ResponsePool

_TRUNCATION_SIGMAS = 4


def compute_gabor_radius(
    sigma: float, ellipticity: float, spacing: FloatArray, slice_axis: int | None = 0
) -> IntArray:
    """Compute the kernel radius of `apply_gabor`.

    Args:
        sigma: Standard deviation of the Gaussian in mm.
        ellipticity: Aspect ratio of the Gaussian envelope.
        spacing: Voxel size in mm, in (z, y, x) order.
        slice_axis: Array axis perpendicular to the slices in 2D, or None for 3D.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(_TRUNCATION_SIGMAS * sigma / min(ellipticity, 1) / spacing, slice_axis)


def apply_gabor(
    patch: Patch,
    sigma: float,
    wavelength: float,
    ellipticity: float = 1,
    angle: float = 0,
    angle_step: float | None = None,
    boundary: Boundary = "mirror",
    slice_axis: int | None = 0,
    pooling: Pooling | None = None,
) -> FloatArray:
    """Compute the magnitude of the Gabor response.

    Args:
        patch: The region and its surrounding intensities.
        sigma: Standard deviation of the Gaussian in mm.
        wavelength: Wavelength in mm.
        ellipticity: Aspect ratio of the Gaussian envelope.
        angle: Direction in radians, from a slice's first axis towards its second.
        angle_step: If given, the step in radians of a full rotation from `angle`, which is pooled.
        boundary: How the image is extended past its edge.
        slice_axis: Array axis perpendicular to the slices, or None to average over the three
            orthogonal planes.
        pooling: How the angles are combined; None means "mean".

    Returns:
        The response at the usable voxels.

    Raises:
        InputError: If the padded box or the kernels exceed the voxel limit.
    """
    parameters = _GaborParameters(sigma, wavelength, ellipticity, _list_angles(angle, angle_step))
    planes = range(3) if slice_axis is None else [slice_axis]
    plane_pool = ResponsePool("mean")
    for plane in planes:
        plane_pool.add_response(
            _filter_slices(patch, parameters, boundary, plane, pooling)[patch.usable]
        )
    return plane_pool.get_result()


def _list_angles(first_angle: float, step: float | None) -> FloatArray:
    if step is None:
        return np.array([first_angle])
    steps = 2 * np.pi / step
    require_box_fits(np.array([steps]), "A Gabor filter's angles", "use a larger angle step")
    # A rounded step, such as 0.7854, is treated as an exact divisor of 2 pi.
    count = max(round(steps), 1)
    if abs(steps - count) > 1e-3 * count:
        return first_angle + np.arange(0, 2 * np.pi, step)
    # Opposite directions give the same magnitude, so an even count needs only half the angles.
    return first_angle + 2 * np.pi / count * np.arange(count if count % 2 else count // 2)


@dataclass(frozen=True, eq=False)
class _GaborParameters:
    sigma: float
    wavelength: float
    ellipticity: float
    angles: FloatArray

    def build_kernels(self, rows: FloatArray, columns: FloatArray) -> Array:
        """Build one complex kernel per angle.

        Args:
            rows: Row offsets from the centre in mm.
            columns: Column offsets from the centre in mm.

        Returns:
            An array of shape (angles, rows, columns).
        """
        rotated = (columns + 1j * rows[:, None]) * np.exp(-1j * self.angles)[:, None, None]
        parallel = rotated.real
        perpendicular = self.ellipticity * rotated.imag
        envelope = -(parallel**2 + perpendicular**2) / (2 * self.sigma**2)
        return np.asarray(np.exp(envelope + 2j * np.pi * parallel / self.wavelength))


def _filter_slices(
    patch: Patch,
    parameters: _GaborParameters,
    boundary: Boundary,
    slice_axis: int,
    pooling: Pooling | None,
) -> FloatArray:
    from scipy import fft

    spacing = patch.intensities.spacing
    kernel_radius = compute_gabor_radius(
        parameters.sigma, parameters.ellipticity, spacing, slice_axis
    )
    description = f"A Gabor filter of sigma {parameters.sigma:g}"
    check_kernel_radius(patch, kernel_radius, description, "sigma")
    axes = get_filtered_axes(slice_axis)[::-1]
    axis_indices = get_box_indices(patch, kernel_radius)
    shape = [fft.next_fast_len(len(axis_indices[axis])) for axis in axes]
    require_box_fits(
        np.array([len(parameters.angles), *shape]), description, "use a larger angle step"
    )
    distances = [
        spacing[axis] * np.arange(-kernel_radius[axis], kernel_radius[axis] + 1) for axis in axes
    ]
    spectra = fft.fft2(parameters.build_kernels(*distances), shape)
    # Circular convolution corrupts only the first 2 * kernel_radius outputs, before the box.
    rows, columns = (slice(2 * kernel_radius[axis], len(axis_indices[axis])) for axis in axes)
    pool_angles = np.max if pooling == "max" else np.mean
    magnitudes = []
    for plane in np.moveaxis(
        read_extended_block(patch.intensities, axis_indices, boundary), slice_axis, 0
    ):
        output_rows = fft.ifft(spectra * fft.fft2(plane, shape), axis=1, overwrite_x=True)[:, rows]
        magnitudes.append(pool_angles(np.abs(fft.ifft(output_rows)[..., columns]), axis=0))
    return np.stack(magnitudes, axis=slice_axis)
