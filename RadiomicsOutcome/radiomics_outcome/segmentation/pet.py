"""PET lesions by thresholds, from a point or a box."""

from dataclasses import dataclass, replace
from statistics import median
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from ..core.arrays import Array, BoolArray, FloatArray
from ..core.errors import InputError
from ..imaging.grid import Grid, crop_to_bounding_box, make_slices
from ..imaging.image import Image
from ..imaging.regions import Region
from .basins import find_maximum, select_component
from .geometry import (
    compute_squared_radii,
    create_bounding_box,
    crop_image,
    format_position,
    set_box_depth,
    to_index,
    to_position,
)
from .pet_basin import AIR_SUV, find_lesion_basin
from .prompts import LesionContour, LesionPrompt, PromptBox
from .registry import METHODS, SegmentationMethod, ThresholdRange

# The search extends this far from the seed. The next size is used if the lesion reaches the limit.
_SEARCH_RADII_MM = (64.0, 128.0, 256.0, 512.0)
# Smoothing is used to find valleys only. Thresholds apply to the original voxels.
_SMOOTHING_SIGMA_MM = 2.0
# A point may miss the lesion by this distance.
_POINT_TOLERANCE_MM = 10.0
# The isocontours, as fractions of SUVmax, of the lesion's extent and of Nestle's mean uptake.
_EXTENT_FRACTION, _CORE_FRACTION = 0.4, 0.7
_BACKGROUND_SHELL_MM = (8.0, 16.0)
# The upper limits of normal uptake in soft tissue and in the liver, and the liver's least volume.
_MAX_SOFT_TISSUE_SUV, _MAX_LIVER_SUV, _MIN_LIVER_ML = 2.0, 3.0, 800.0
# A threshold closer to the background than this ratio selects the background's noise.
_MIN_BACKGROUND_RATIO = 1.15


@dataclass(frozen=True, eq=False)
class _Lesion:
    """A lesion in a crop of the PET.

    Attributes:
        uptake: The SUV of the crop.
        grid: Geometry of `uptake`.
        basin: The voxels that a contour may include.
        peak: Index of SUVmax.
    """

    uptake: Array
    grid: Grid
    basin: BoolArray
    peak: tuple[int, ...]

    @property
    def suv_max(self) -> float:
        return float(self.uptake[self.peak])

    def select_above(self, suv: float) -> BoolArray:
        return select_component(self.basin & (self.uptake >= suv), self.peak)


_Analysis: TypeAlias = tuple[_Lesion, BoolArray, float]
# For each image, the latest prompt's key and its analyses by search radius.
_LATEST_ANALYSES: WeakKeyDictionary[Image, tuple[object, dict[float, _Analysis | None]]] = (
    WeakKeyDictionary()
)


def segment_pet(image: Image, prompt: LesionPrompt, method: SegmentationMethod) -> LesionContour:
    """Outline the connected region around a lesion's SUVmax that is above a threshold.

    Args:
        image: A PET in SUV.
        prompt: A valid prompt. A box bounds the contour, and a planar box does so in its plane.
        method: One of the PET methods.

    Raises:
        InputError: If there is no lesion at the prompt, or if the threshold is above SUVmax or
            does not exceed the background.
    """
    assert method.threshold
    setting = method.threshold.default if prompt.threshold is None else prompt.threshold
    seed = _find_seed(image, prompt)
    for radius_mm in _SEARCH_RADII_MM:
        if (analysis := _get_analysis(image, seed, prompt.box, radius_mm)) is None:
            continue
        lesion, extent, background = analysis
        suv = _compute_threshold(method.threshold, setting, lesion, background)
        _require_usable_threshold(suv, lesion.suv_max, background, seed)
        mask = lesion.select_above(suv)
        if not _is_truncated(mask, lesion.grid, image.grid):
            break
    if prompt.point is not None:
        _require_near_point(Region.from_mask(extent | mask, lesion.grid), prompt.point)
    description = _describe_threshold(method.threshold, setting, suv, lesion.suv_max, background)
    region = replace(Region.from_mask(mask, lesion.grid), method=description)
    if prompt.box is not None and prompt.box.depth_axis is None:
        return LesionContour(region, prompt.box)
    return LesionContour(region, create_bounding_box(region))


def _get_analysis(
    image: Image, seed: FloatArray, box: PromptBox | None, radius_mm: float
) -> _Analysis | None:
    """Return `_analyse_lesion`'s result, which is cached while only the threshold changes."""
    box_key = box and (box.centre.tobytes(), box.sides.tobytes(), box.depth_axis)
    key = seed.tobytes(), box_key
    cached_key, analyses = _LATEST_ANALYSES.get(image, (None, {}))
    if cached_key != key:
        analyses = {}
        _LATEST_ANALYSES[image] = key, analyses
    if radius_mm not in analyses:
        analyses[radius_mm] = _analyse_lesion(image, seed, box, radius_mm)
    return analyses[radius_mm]


def _analyse_lesion(
    image: Image, seed: FloatArray, box: PromptBox | None, radius_mm: float
) -> _Analysis | None:
    """Return the lesion, its extent and its background, or None if `radius_mm` is too small."""
    lesion = _find_lesion(image, seed, box, radius_mm)
    extent = lesion.select_above(_EXTENT_FRACTION * lesion.suv_max)
    # The background's estimate needs the whole of the abnormal uptake around the lesion.
    avid = extent | lesion.select_above(_MAX_SOFT_TISSUE_SUV)
    if radius_mm < _SEARCH_RADII_MM[-1] and _is_truncated(avid, lesion.grid, image.grid):
        return None
    return lesion, extent, _estimate_background(lesion)


def _crop_uptake(image: Image, start: Array, stop: Array) -> tuple[Array, Grid]:
    uptake, grid = crop_image(image, start, stop)
    return np.nan_to_num(uptake, copy=False, nan=0, posinf=0, neginf=0), grid


def _find_seed(image: Image, prompt: LesionPrompt) -> FloatArray:
    """Return the prompt's point, or the position of the highest uptake near its box's centre."""
    if prompt.point is not None:
        return prompt.point
    assert prompt.box
    box = set_box_depth(prompt.box, 1.5 * image.grid.spacing.max())
    box_region = Region.from_box(box.centre, box.sides)
    uptake, grid = _crop_uptake(image, *box_region.grid.compute_extent_in(image.grid))
    is_in_box = box_region.sample_box(grid, np.zeros(3, np.int64), np.array(grid.shape))
    if not is_in_box.any():
        raise InputError(
            f"The box at {format_position(box.centre)} contains no PET voxel; enlarge it."
        )
    # The weights keep the seed out of a hotter structure that the box's edge cuts.
    weights = np.exp(-3 * compute_squared_radii(grid, box.centre, box.sides / 2))
    return to_position(grid, np.array(find_maximum(uptake * weights, is_in_box)))


def _find_lesion(
    image: Image, seed: FloatArray, box: PromptBox | None, radius_mm: float
) -> _Lesion:
    index = to_index(image.grid, seed)
    half_shape = np.ceil(radius_mm / image.grid.spacing).astype(np.int64)
    uptake, grid = _crop_uptake(image, index - half_shape, index + half_shape + 1)
    smoothed = ndimage.gaussian_filter(uptake, _SMOOTHING_SIGMA_MM / grid.spacing, truncate=3)
    seed_index = tuple(to_index(grid, seed).tolist())
    basin = find_lesion_basin(smoothed, grid.spacing, seed_index)
    if box is not None:
        box = set_box_depth(box, 2 * _SEARCH_RADII_MM[-1])
        box_region = Region.from_box(box.centre, box.sides)
        basin &= box_region.sample_box(grid, np.zeros(3, np.int64), np.array(grid.shape))
    is_near = compute_squared_radii(grid, seed, _POINT_TOLERANCE_MM * np.eye(3)) <= 1
    is_near[seed_index] = True
    if not (basin & is_near & (uptake > AIR_SUV)).any():
        remedy = "click on the lesion" if box is None else "put the box and the point on the lesion"
        raise InputError(f"There is no uptake to outline at {format_position(seed)}; {remedy}.")
    lesion = _Lesion(uptake, grid, basin, find_maximum(uptake, basin & is_near))
    while True:
        peak = find_maximum(uptake, lesion.select_above(_EXTENT_FRACTION * lesion.suv_max))
        if uptake[peak] <= lesion.suv_max:
            return lesion
        lesion = replace(lesion, peak=peak)


def _is_truncated(mask: BoolArray, grid: Grid, image_grid: Grid) -> bool:
    """Return whether `mask` reaches a face of its crop that is not a face of the image."""
    start, contents = crop_to_bounding_box(mask)
    offset = to_index(image_grid, grid.affine[:3, 3])
    is_cut_below = (start == 0) & (offset > 0)
    is_cut_above = (start + contents.shape == grid.shape) & (offset + grid.shape < image_grid.shape)
    return bool((is_cut_below | is_cut_above).any())


def _estimate_background(lesion: _Lesion) -> float:
    """Return the median SUV of the normal tissue around the lesion.

    The first shell is around the core. While a shell has abnormal uptake, it lies in the tumour,
    and the next is taken around a lower isocontour.
    """
    mask = lesion.select_above(_CORE_FRACTION * lesion.suv_max)
    background = float(lesion.uptake[mask].min())
    while (shell_suv := _compute_shell_median(lesion, mask)) is not None:
        if shell_suv < _MAX_SOFT_TISSUE_SUV or shell_suv >= background:
            return shell_suv
        background = shell_suv
        mask = lesion.select_above(_CORE_FRACTION * background)
        volume_ml = np.count_nonzero(mask) * lesion.grid.spacing.prod() / 1000
        if background < _MAX_LIVER_SUV and volume_ml > _MIN_LIVER_ML:
            break
    return background


def _compute_shell_median(lesion: _Lesion, mask: BoolArray) -> float | None:
    """Return the median SUV in a shell around `mask`, or None if the shell is outside the crop."""
    inner_mm, outer_mm = _BACKGROUND_SHELL_MM
    start, contents = crop_to_bounding_box(mask)
    margin = np.ceil(outer_mm / lesion.grid.spacing)
    box = make_slices(np.maximum(start - margin, 0), start + contents.shape + margin)
    distances = ndimage.distance_transform_edt(~mask[box], sampling=lesion.grid.spacing)
    values = lesion.uptake[box][(distances > inner_mm) & (distances <= outer_mm)]
    if not values.size:
        return None
    tissue_values = values[values > AIR_SUV]
    return float(np.median(tissue_values)) if tissue_values.size else 0.0


def _compute_threshold(
    threshold: ThresholdRange, setting: float, lesion: _Lesion, background: float
) -> float:
    """Convert `setting`, in the unit of `threshold`, to an SUV."""
    if threshold.unit == "SUV":
        return setting
    if threshold.unit == "fraction of SUVmax":
        return setting * lesion.suv_max
    if threshold.unit == "fraction of mean uptake":
        core = lesion.select_above(_CORE_FRACTION * lesion.suv_max)
        return setting * float(lesion.uptake[core].mean(dtype=np.float64)) + background
    # The voters' contours are nested, so their majority is the contour at the median threshold.
    voters = [method.threshold for method in METHODS.values() if method.modality == "PET"]
    return setting * median(
        _compute_threshold(voter, voter.default, lesion, background)
        for voter in voters
        if voter and voter.unit != "factor"
    )


def _require_usable_threshold(
    suv: float, suv_max: float, background: float, seed: FloatArray
) -> None:
    if suv > suv_max:
        raise InputError(
            f"The threshold, SUV {suv:.2f}, is above the SUVmax of {suv_max:.2f} at "
            f"{format_position(seed)}; lower it, or click on the lesion."
        )
    if suv < _MIN_BACKGROUND_RATIO * background:
        raise InputError(
            f"The threshold, SUV {suv:.2f}, does not separate the uptake at "
            f"{format_position(seed)} from its background of SUV {background:.2f}; click on the "
            f"lesion, or raise the threshold above SUV {_MIN_BACKGROUND_RATIO * background:.2f}."
        )


def _require_near_point(region: Region, point: FloatArray) -> None:
    """Refuse a lesion that is far from `point`, unless it surrounds it, as a necrotic one does."""
    index = to_index(region.grid, point)
    is_in_bounding_box = (index >= 0).all() and (index < region.mask.shape).all()
    distance = np.sqrt(compute_squared_radii(region.grid, point, np.eye(3))[region.mask].min())
    if distance > _POINT_TOLERANCE_MM and not is_in_bounding_box:
        raise InputError(
            f"The point at {format_position(point)} is {distance:.0f} mm from the high uptake "
            "that it is connected to; click on the lesion's hottest part, or draw a box around it."
        )


def _describe_threshold(
    threshold: ThresholdRange, setting: float, suv: float, suv_max: float, background: float
) -> str:
    rule = {
        "SUV": "fixed",
        "fraction of SUVmax": f"{100 * setting:.3g}% of SUVmax {suv_max:.2f}",
        "fraction of mean uptake": f"Nestle, beta {setting:g}, background {background:.2f}",
        "factor": "majority vote" + ("" if setting == 1 else f" x {setting:g}"),
    }[threshold.unit]
    return f"PET threshold at SUV {suv:.2f} ({rule})"
