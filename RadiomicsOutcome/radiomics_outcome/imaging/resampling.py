"""Resampling of a region and its surroundings, under pyradiomics' or IBSI's convention."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, floor, prod
from operator import call

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..core.parallel import map_in_parallel
from .grid import Grid, crop_to_bounding_box
from .intensities import Intensities
from .interpolation import compute_support_box, interpolate_intensities, sample_block
from .regions import paste_into_box, require_box_fits

_MIN_THREADED_VOXELS = 50_000
_MIN_STEP = 1e-12


@dataclass(frozen=True, eq=False)
class Patch:
    """A region with the surrounding intensities that filters may read.

    Attributes:
        intensities: The image, or a part of it.
        start: Index of the region's bounding box in `intensities`.
        mask: The region, cropped to its bounding box.
        usable: The voxels of `mask` from which intensity features are computed; all are finite.
        origin: Position of the first voxel of `intensities`, as a continuous index of the image.
    """

    intensities: Intensities
    start: IntArray
    mask: BoolArray
    usable: BoolArray
    origin: FloatArray = field(default_factory=lambda: np.zeros(3))

    @property
    def stop(self) -> IntArray:
        """The exclusive end index of the region's bounding box."""
        return self.start + self.mask.shape

    @cached_property
    def values(self) -> FloatArray:
        """The intensities of the usable voxels. The array is shared and must not be modified."""
        return self.intensities.read_masked(self.start, self.usable)

    def crop_to_margin(self, margin: int) -> "Patch":
        """Crop the intensities to the region's bounding box plus a margin.

        Args:
            margin: Voxels to keep on each side.

        Returns:
            A patch of the same region.
        """
        low = np.maximum(self.start - margin, 0)
        nearby = self.intensities.crop_to_box(low, self.stop + margin)
        return Patch(nearby, self.start - low, self.mask, self.usable, self.origin + low)


def resample_from_corner(
    patch: Patch, grid: Grid, spacing: FloatArray, interpolator: str, padding: int
) -> Patch:
    """Resample as pyradiomics does, on a grid aligned with the image's first corner.

    Args:
        patch: The region and its surrounding intensities.
        grid: Geometry of the image.
        spacing: Target voxel size in mm, in (z, y, x) order.
        interpolator: SimpleITK interpolator name, such as "sitkLinear".
        padding: Output voxels to keep around the mask.

    Returns:
        The resampled patch.

    Raises:
        InputError: If the resampled box exceeds the voxel limit.
    """
    if np.allclose(grid.spacing, spacing):
        return patch.crop_to_margin(padding)
    ratio = grid.spacing / spacing
    first = np.maximum(np.floor((patch.start - 0.5) * ratio - padding), 0)
    last = np.minimum(
        np.ceil((patch.stop - 0.5) * ratio + padding), np.ceil(grid.shape * ratio) - 1
    )
    _check_resampled_size(last - first + 1, spacing)
    counts = (last - first + 1).astype(np.int64)
    origin = 0.5 * (spacing - grid.spacing) / grid.spacing + first / ratio
    positions = [origin[axis] + np.arange(counts[axis]) / ratio[axis] for axis in range(3)]
    values = interpolate_intensities(patch.intensities, positions, interpolator)
    for axis in range(3):
        np.moveaxis(values, axis, 0)[positions[axis] >= grid.shape[axis] - 0.5] = 0
    mask = _resample_mask_with_itk(patch, grid, origin, spacing, counts)
    return _build_resampled_patch(patch, positions, values, mask, spacing)


def _resample_mask_with_itk(
    patch: Patch, grid: Grid, origin: FloatArray, spacing: FloatArray, counts: IntArray
) -> BoolArray:
    """Resample with ITK, whose rounding decides the slice of a centre on a voxel boundary."""
    import SimpleITK as sitk

    from .itk import to_itk

    from_corner = paste_into_box(
        patch.mask.view(np.uint8), patch.start, np.zeros(3, int), patch.stop
    )
    mask = to_itk(from_corner, grid)
    resampled = sitk.Resample(
        mask,
        size=counts[::-1].tolist(),
        interpolator=sitk.sitkNearestNeighbor,
        outputOrigin=mask.TransformContinuousIndexToPhysicalPoint(origin[::-1].tolist()),
        outputSpacing=spacing[::-1].tolist(),
        outputDirection=mask.GetDirection(),
    )
    return np.asarray(sitk.GetArrayViewFromImage(resampled) != 0)


def resample_about_centre(
    patch: Patch,
    spacing: FloatArray,
    interpolators: tuple[str, str],
    padding: IntArray,
    is_periodic: bool,
    round_to_integer: bool,
    threaded: bool,
) -> Patch:
    """Resample as IBSI does, on a grid aligned with the image's centre.

    Args:
        patch: The region and its surrounding intensities.
        spacing: Target voxel size in mm, in (z, y, x) order.
        interpolators: SimpleITK interpolator names for the image and the mask. The interpolated
            mask is thresholded at 0.5.
        padding: Output voxels to keep around the mask, per axis.
        is_periodic: Whether a filter has a periodic boundary. If so, an axis on which the padding
            passes the image's edge is kept in full.
        round_to_integer: Whether to round the interpolated intensities.
        threaded: Whether to use multiple threads.

    Returns:
        The resampled patch.

    Raises:
        InputError: If the resampled box exceeds the voxel limit.
    """
    source = patch.intensities
    steps = (spacing / source.spacing).tolist()
    if all(abs(step - 1) <= 1e-6 for step in steps):
        return patch
    axis_ranges = []
    boxes = zip(patch.start.tolist(), patch.stop.tolist(), padding.tolist(), source.voxels.shape)
    for step, (start, stop, margin, size) in zip(steps, boxes):
        # Clamp step so that the indices cannot overflow before the size check below.
        step = max(step, _MIN_STEP)
        # Spacings stored as float32 must not add a voxel, which would move every centre by a half.
        count = max(ceil(size / step - 1e-3), 1)
        origin = (size - 1 - step * (count - 1)) / 2
        first = floor((start - 0.5 - origin) / step) - margin
        last = ceil((stop - 0.5 - origin) / step) + margin
        use_full_axis = is_periodic and (first < 0 or last >= count)
        first, stop = (0, count) if use_full_axis else (max(first, 0), min(last + 1, count))
        axis_ranges.append((origin, step, first, stop))
    _check_resampled_size(
        np.array([stop - first for *_, first, stop in axis_ranges], float), spacing
    )
    positions = [
        origin + step * np.arange(first, stop) for origin, step, first, stop in axis_ranges
    ]
    jobs: list[Callable[[], Array]] = [
        lambda: interpolate_intensities(source, positions, interpolators[0], round_to_integer),
        lambda: _resample_mask(patch, patch.mask, positions, interpolators[1]),
    ]
    is_large = prod(map(len, positions)) >= _MIN_THREADED_VOXELS
    values, mask = map_in_parallel(call, jobs, threaded and is_large)
    return _build_resampled_patch(patch, positions, values, mask, spacing)


def _resample_mask(
    patch: Patch, mask: BoolArray, positions: list[FloatArray], interpolator: str
) -> BoolArray:
    start, stop = compute_support_box(positions, patch.intensities.shape, 0)
    block = paste_into_box(mask, patch.start, start, stop)
    block_positions = list(map(np.subtract, positions, start))
    if interpolator == "sitkNearestNeighbor":
        return sample_block(block, block_positions, interpolator)
    return sample_block(block.astype(np.float64), block_positions, interpolator) >= 0.5 - 1e-6


def _build_resampled_patch(
    patch: Patch,
    positions: list[FloatArray],
    values: FloatArray,
    mask: BoolArray,
    spacing: FloatArray,
) -> Patch:
    start, cropped_mask = crop_to_bounding_box(mask)
    usable = cropped_mask
    if patch.usable is not patch.mask and (unusable := patch.mask & ~patch.usable).any():
        resampled_unusable = _resample_mask(patch, unusable, positions, "sitkNearestNeighbor")
        usable = cropped_mask & ~paste_into_box(
            resampled_unusable, np.zeros(3, int), start, start + cropped_mask.shape
        )
    return Patch(
        Intensities(values, spacing),
        start,
        cropped_mask,
        usable,
        np.array([p[0] for p in positions]),
    )


def _check_resampled_size(counts: FloatArray, spacing: FloatArray) -> None:
    sizes = " x ".join(f"{size:g}" for size in spacing[::-1].tolist())
    require_box_fits(
        counts,
        f"Resampled to {sizes} mm, the region",
        "use a coarser spacing, and check that the image's own is in millimetres",
    )
