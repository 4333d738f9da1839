"""Interpolation of intensities on a grid parallel to the image's."""

from collections.abc import Sequence
from math import ceil, floor

import numpy as np

from ..core.arrays import Array, FloatArray, IntArray
from ..core.jit import compile_kernel
from .grid import Grid
from .intensities import Intensities
from .separable import Taps

# A voxel's weight in a cubic spline decays by 0.268 per step, so it is below float64 precision at
# this distance.
_SPLINE_RADIUS = 30
_ITK_RADIUS = 12
_RELATIVE_TOLERANCE = 1e-11


@compile_kernel
def find_nearest_indices(positions: FloatArray, size: int) -> IntArray:
    """Round continuous indices to voxel indices, with halves rounded up.

    Args:
        positions: Continuous indices along one axis.
        size: Length of the axis.

    Returns:
        The indices, clipped to the axis.
    """
    nearest = np.empty(len(positions), np.int64)
    for n in range(len(positions)):
        nearest[n] = min(max(positions[n] + 0.5 + 1e-9, 0), size - 1)
    return nearest


def build_linear_taps(positions: FloatArray, size: int) -> Taps:
    """Build the operator for linear interpolation along one axis.

    Args:
        positions: Continuous indices of the outputs.
        size: Length of the input axis; the edge voxels are repeated beyond it.

    Returns:
        Two taps per output.
    """
    sources = np.empty((len(positions), 2), np.int64)
    weights = np.empty((len(positions), 2))
    _fill_linear_taps(positions, size, sources, weights)
    return Taps(sources, weights)


@compile_kernel
def _fill_linear_taps(
    positions: FloatArray, size: int, sources: IntArray, weights: FloatArray
) -> None:
    for n in range(len(positions)):
        below = floor(positions[n])
        weights[n, 1] = positions[n] - below
        weights[n, 0] = 1 - weights[n, 1]
        for tap in range(2):
            sources[n, tap] = min(max(below + tap, 0), size - 1)


def _build_spline_taps(positions: FloatArray, size: int) -> Taps:
    sources = np.floor(positions).astype(np.int64)[:, None] + (-1, 0, 1, 2)
    distance = np.abs(positions[:, None] - sources)
    weights = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6
    period = max(2 * size - 2, 1)
    return Taps(np.minimum(sources % period, -sources % period), weights)


_TAP_BUILDERS = {"sitkLinear": build_linear_taps, "sitkBSpline": _build_spline_taps}
_BUILTIN_INTERPOLATORS = {"sitkNearestNeighbor", *_TAP_BUILDERS}


def sample_block(block: Array, positions: Sequence[FloatArray], interpolator: str) -> Array:
    """Interpolate an array on a rectilinear grid.

    Args:
        block: 3D array, which must be float64 except for nearest-neighbour interpolation.
        positions: Continuous indices on each axis.
        interpolator: SimpleITK interpolator name, such as "sitkLinear".

    Returns:
        The interpolated array.
    """
    if interpolator not in _BUILTIN_INTERPOLATORS:
        return _sample_with_itk(block, positions, interpolator)
    size_ratios = [len(line) / size for line, size in zip(positions, block.shape)]
    # Process the axis that shrinks most first, to minimise the work for the others. The last axis
    # does not vectorise, so it precedes any axis that grows.
    for axis in sorted(
        (2, 1, 0), key=lambda axis: min(size_ratios[axis], 1 if axis == 2 else np.inf)
    ):
        if interpolator == "sitkNearestNeighbor":
            block = block.take(find_nearest_indices(positions[axis], block.shape[axis]), axis)
            continue
        if interpolator == "sitkBSpline":
            from scipy.ndimage import spline_filter1d

            block = spline_filter1d(block, 3, axis, mode="mirror")
        block = _TAP_BUILDERS[interpolator](positions[axis], block.shape[axis]).apply_along_axis(
            axis, block
        )
    return block


def _sample_with_itk(
    block: FloatArray, positions: Sequence[FloatArray], interpolator: str
) -> FloatArray:
    import SimpleITK as sitk

    from .itk import to_itk

    resampled = sitk.Resample(
        to_itk(block, Grid.from_spacing(block.shape)),
        size=[len(line) for line in positions[::-1]],
        interpolator=getattr(sitk, interpolator),
        outputOrigin=[line[0] for line in positions[::-1]],
        outputSpacing=[line[1] - line[0] if len(line) > 1 else 1 for line in positions[::-1]],
    )
    return np.asarray(sitk.GetArrayFromImage(resampled))


def compute_support_box(
    positions: Sequence[FloatArray], shape: IntArray, kernel_radius: int
) -> tuple[IntArray, IntArray]:
    """Compute the box of voxels that interpolation reads.

    Args:
        positions: Ascending continuous indices on each axis.
        shape: Shape of the image, to which the box is clipped.
        kernel_radius: Extra voxels on each side.

    Returns:
        The start and exclusive stop indices.
    """
    start = [max(floor(line[0]) - kernel_radius, 0) for line in positions]
    stop = [
        min(ceil(line[-1]) + kernel_radius + 1, size)
        for line, size in zip(positions, shape.tolist())
    ]
    return np.array(start), np.array(stop)


def interpolate_intensities(
    source: Intensities,
    positions: Sequence[FloatArray],
    interpolator: str,
    round_to_integer: bool = False,
) -> FloatArray:
    """Interpolate an image on a rectilinear grid, reading only the voxels needed.

    Args:
        source: The image intensities.
        positions: Ascending continuous indices on each axis.
        interpolator: SimpleITK interpolator name, such as "sitkLinear".
        round_to_integer: Whether to round the result to integers.

    Returns:
        The interpolated intensities.
    """
    kernel_radius = 0 if interpolator in _BUILTIN_INTERPOLATORS else _ITK_RADIUS
    start, stop = compute_support_box(
        positions, source.shape, _SPLINE_RADIUS if interpolator == "sitkBSpline" else kernel_radius
    )
    block = source.read_box(start, stop)
    values = sample_block(block, [line - low for line, low in zip(positions, start)], interpolator)
    tolerance = _RELATIVE_TOLERANCE * max(block.max(), -block.min())
    values = np.ascontiguousarray(values)
    _round_values(values.reshape(-1), tolerance, round_to_integer)
    return values


@compile_kernel
def _round_values(values: FloatArray, tolerance: float, round_to_integer: bool) -> None:
    """Snap values within `tolerance` of a multiple of 0.5, then optionally round them.

    Otherwise 100 computed as 99.99999999999999 would change bin, and halves would round
    inconsistently.
    """
    for n in range(len(values)):
        nearest_half = np.rint(2 * values[n]) / 2
        value = nearest_half if abs(values[n] - nearest_half) <= tolerance else values[n]
        values[n] = np.rint(value) if round_to_integer else value
