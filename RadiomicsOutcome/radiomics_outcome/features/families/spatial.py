"""Features of both voxel position and intensity: IBSI's spatial features, PET and LBP."""

from collections.abc import Collection
from itertools import product
from math import hypot, pi

import numpy as np

from ...core import limits
from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.errors import InputError
from ...core.jit import compile_kernel
from ...imaging.grid import make_slices
from ...imaging.regions import paste_into_box
from ...imaging.resampling import Patch
from ..settings import ProtocolSettings
from .shape import MaskGeometry
from .values import (
    CONSTANT_INTENSITY_REASON,
    RELATIVE_TOLERANCE,
    ZERO_DENOMINATOR_REASON,
    FeatureValues,
    mark_undefined,
)

_PEAK_RADIUS_MM = (3000 / (4 * pi)) ** (1 / 3)
# Approximate break-even point between the pairwise sum and the FFT convolution.
_MAX_PAIRS_PER_BOX_VOXEL = 500


def compute_peak_radius(spacing: FloatArray) -> IntArray:
    """Compute the radius of the 1 mL sphere that defines the intensity peaks.

    Args:
        spacing: Voxel size in mm, in (z, y, x) order.

    Returns:
        The radius in voxels on each axis.
    """
    return np.asarray(_PEAK_RADIUS_MM // spacing, dtype=np.int64)


def compute_spatial_features(
    patch: Patch, geometry: MaskGeometry, requested_features: Collection[str]
) -> FeatureValues:
    """Compute centre of mass shift, integrated intensity, autocorrelation and intensity peaks.

    Args:
        patch: The region and its surrounding intensities.
        geometry: The region's mask and cached geometry.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    values = patch.values
    features: FeatureValues = {}
    if "CentreOfMassShift" in requested_features:
        features["CentreOfMassShift"] = _compute_centre_of_mass_shift(patch, geometry)
    if "IntegratedIntensity" in requested_features:
        features["IntegratedIntensity"] = (
            float(values.sum()) / len(values) * geometry.area_and_volume[1]
        )
    if "MoransI" in requested_features or "GearysC" in requested_features:
        features |= _compute_autocorrelation(patch, values)
    if "LocalIntensityPeak" in requested_features or "GlobalIntensityPeak" in requested_features:
        means = _compute_sphere_means(patch)
        features["LocalIntensityPeak"] = float(means[values == values.max()].max())
        features["GlobalIntensityPeak"] = float(means.max())
    return features


def _compute_centre_of_mass_shift(patch: Patch, geometry: MaskGeometry) -> float | str:
    if not (mass := float(patch.values.sum())):
        return ZERO_DENOMINATOR_REASON
    *sums, count = geometry.moments[3].tolist()
    moments = _compute_first_moments(patch.usable, patch.values)
    sizes = patch.intensities.spacing.tolist()
    return hypot(*((s / count - m / mass) * size for s, m, size in zip(sums, moments, sizes)))


@compile_kernel
def _compute_first_moments(usable: BoolArray, values: FloatArray) -> tuple[float, float, float]:
    """Return the sum of value times index for each axis."""
    z_moment = y_moment = x_moment = 0.0
    n = np.uintp(0)
    for z in range(usable.shape[0]):
        for y in range(usable.shape[1]):
            row_sum = 0.0
            for x in range(usable.shape[2]):
                if usable[z, y, x]:
                    row_sum += values[n]
                    x_moment += x * values[n]
                    n += np.uintp(1)
            z_moment += z * row_sum
            y_moment += y * row_sum
    return z_moment, y_moment, x_moment


def compute_pet_features(patch: Patch, settings: ProtocolSettings) -> FeatureValues:
    """Compute SUVmax, SUVpeak, SUVmean, MTV and TLG.

    Args:
        patch: The region and its surrounding intensities.
        settings: Extraction settings.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    values = patch.values
    maximum = float(values.max())
    peak = float(_compute_sphere_means(patch).max())
    threshold_fraction = settings.mtv_threshold
    avid_values = (
        values[
            values >= threshold_fraction * (peak if settings.mtv_reference == "peak" else maximum)
        ]
        if threshold_fraction
        else values
    )
    voxel_millilitres = float(patch.intensities.spacing.prod()) / 1000
    return {
        "SUVmax": maximum,
        "SUVpeak": peak,
        "SUVmean": float(avid_values.mean())
        if avid_values.size
        else "no voxel reaches the threshold",
        "MTV": avid_values.size * voxel_millilitres,
        "TLG": float(avid_values.sum()) * voxel_millilitres,
    }


def compute_lbp_features(patch: Patch) -> FeatureValues:
    """Compute the local binary pattern histogram of Huynh et al. (2023).

    Args:
        patch: The region and its surrounding intensities.

    Returns:
        The fraction of voxels in each class. A class name's three digits count the axes on which
        zero, one and two neighbours are at least as bright as the voxel.
    """
    start, stop = patch.start - 1, patch.stop + 1
    block = paste_into_box(
        patch.intensities.read_box(np.maximum(start, 0), stop), np.maximum(start, 0), start, stop
    )
    inner = np.ones(3, int), np.subtract(block.shape, 1)
    centres = block[make_slices(*inner)][patch.usable]
    codes = np.zeros(len(centres), np.int64)
    for step in np.eye(3, dtype=int):
        sides = (
            block[make_slices(inner[0] + s, inner[1] + s)][patch.usable] >= centres
            for s in (step, -step)
        )
        codes += np.array([100, 10, 1])[np.add(*sides, dtype=np.int64)]
    fractions = np.bincount(codes, minlength=301) / len(codes)
    classes = (f"{a}{b}{3 - a - b}" for a, b in product(range(4), repeat=2) if a + b <= 3)
    return {name: float(fractions[int(name)]) for name in classes}


def _compute_distance_kernel(kernel_radius: IntArray, spacing: FloatArray) -> FloatArray:
    lines = np.ix_(
        *(np.arange(-steps, steps + 1) * size for steps, size in zip(kernel_radius, spacing))
    )
    return np.asarray(np.sqrt(lines[0] ** 2 + lines[1] ** 2 + lines[2] ** 2))


def _compute_sphere_means(patch: Patch) -> FloatArray:
    """Return the mean of the finite image voxels in a 1 mL sphere around each usable voxel."""
    source = patch.intensities
    kernel_radius = np.minimum(compute_peak_radius(source.spacing), source.shape - 1)
    # Each row of the sphere as (z offset, y offset, half-width).
    widths = np.count_nonzero(
        _compute_distance_kernel(kernel_radius, source.spacing) <= _PEAK_RADIUS_MM, axis=2
    )
    rows = np.column_stack([np.argwhere(widths) - kernel_radius[:2], widths[widths > 0] // 2])
    start = np.maximum(patch.start - kernel_radius, 0)
    stop = patch.stop + kernel_radius
    finite = source.get_finite_mask(start, stop)

    def sum_spheres(block: FloatArray) -> FloatArray:
        # With a leading zero, the sum over any row interval is a difference of cumulative sums.
        padded = paste_into_box(block, start, patch.start - kernel_radius - (0, 0, 1), stop)
        sums = np.zeros(patch.usable.shape)
        _sum_rows(
            padded.cumsum(axis=2),
            rows + np.append(kernel_radius[:2], 0),
            kernel_radius[2],
            patch.usable,
            sums,
        )
        return np.asarray(sums[patch.usable])

    totals = sum_spheres(source.read_box(start, stop) * finite)
    is_complete = finite.all() and (finite.shape == patch.mask.shape + 2 * kernel_radius).all()
    return totals / (int(widths.sum()) if is_complete else sum_spheres(finite.astype(np.float64)))


@compile_kernel
def _sum_rows(
    cumulative_sums: FloatArray, rows: IntArray, margin: int, usable: BoolArray, sums: FloatArray
) -> None:
    for z in range(sums.shape[0]):
        for y in range(sums.shape[1]):
            if not usable[z, y].any():
                continue
            for n in range(len(rows)):
                k, j = np.uintp(z + rows[n, 0]), np.uintp(y + rows[n, 1])
                before = np.uintp(margin - rows[n, 2])
                last = np.uintp(margin + rows[n, 2] + 1)
                for x in range(np.uintp(sums.shape[2])):
                    sums[z, y, x] += (
                        cumulative_sums[k, j, last + x] - cumulative_sums[k, j, before + x]
                    )


def _compute_autocorrelation(patch: Patch, values: FloatArray) -> FeatureValues:
    if np.ptp(values) <= RELATIVE_TOLERANCE * np.abs(values).max():
        return mark_undefined(("MoransI", "GearysC"), CONSTANT_INTENSITY_REASON)
    centred = values - values.mean()
    if len(values) ** 2 <= _MAX_PAIRS_PER_BOX_VOXEL * patch.usable.size:
        points = np.argwhere(patch.usable) * patch.intensities.spacing
        weight_sums, weighted_sums = _sum_weights_pairwise(points, centred)
    else:
        weight_sums, weighted_sums = _sum_weights_by_fft(patch, centred)
    products = centred @ weighted_sums
    scale = weight_sums.sum() * (centred @ centred)
    return {
        "MoransI": float(len(values) * products / scale),
        "GearysC": float((len(values) - 1) * (centred**2 @ weight_sums - products) / scale),
    }


@compile_kernel
def _sum_weights_pairwise(points: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each point's sums of 1 / distance and value / distance over all other points."""
    weight_sums = np.zeros(len(values))
    weighted_sums = np.zeros(len(values))
    for i in range(len(values)):
        z, y, x = points[i, 0], points[i, 1], points[i, 2]
        for n in range(i):
            weight = 1 / np.sqrt(
                (points[n, 0] - z) ** 2 + (points[n, 1] - y) ** 2 + (points[n, 2] - x) ** 2
            )
            weight_sums[i] += weight
            weight_sums[n] += weight
            weighted_sums[i] += weight * values[n]
            weighted_sums[n] += weight * values[i]
    return weight_sums, weighted_sums


def _sum_weights_by_fft(patch: Patch, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the sums of `_sum_weights_pairwise`, at a cost set by the bounding box size."""
    from scipy import fft

    if patch.usable.size > limits.MAX_AUTOCORRELATION_BOX_VOXELS:
        raise InputError(
            "For Moran's I and Geary's C the region's bounding box is past the limit of "
            f"{limits.MAX_AUTOCORRELATION_BOX_VOXELS:,} voxels; resample it coarser, or leave them out."
        )
    kernel_radius = np.subtract(patch.usable.shape, 1)
    distances = _compute_distance_kernel(kernel_radius, patch.intensities.spacing)
    distances[tuple(kernel_radius)] = np.inf
    size = [fft.next_fast_len(int(n), real=True) for n in distances.shape]
    weights = fft.rfftn(1 / distances, size)

    def convolve_values(voxel_values: FloatArray | float) -> FloatArray:
        block = np.zeros(patch.usable.shape)
        block[patch.usable] = voxel_values
        # Transform one axis at a time, so that lines of padding are skipped.
        spectrum = fft.fft(fft.fft(fft.rfft(block, size[2], 2), size[1], 1), size[0], 0)
        spectrum *= weights
        z, y, x = make_slices(kernel_radius, 2 * kernel_radius + 1)
        rows = fft.ifft(fft.ifft(spectrum, axis=0, overwrite_x=True)[z], axis=1)[:, y]
        return np.asarray(fft.irfft(rows, size[2], 2)[:, :, x][patch.usable])

    return convolve_values(1.0), convolve_values(values)
