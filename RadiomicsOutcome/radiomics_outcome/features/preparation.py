"""Preprocessing of a region before filtering: normalisation, resampling and re-segmentation."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.arrays import Array, FloatArray
from ..core.errors import InputError
from ..imaging.image import Image
from ..imaging.intensities import Intensities, Normalisation
from ..imaging.regions import AlignedMask
from ..imaging.resampling import Patch, resample_about_centre, resample_from_corner
from .families.values import RELATIVE_TOLERANCE
from .protocol_part import ProtocolPart
from .settings import ProtocolSettings


def preprocess_region(
    image: Image,
    aligned_mask: AlignedMask,
    part: ProtocolPart,
    compute_padding: Callable[[FloatArray], Array],
    threaded: bool,
) -> Patch:
    """Normalise, resample and re-segment a region.

    Args:
        image: The image.
        aligned_mask: The region on the grid of `image`.
        part: Gives the settings and conventions.
        compute_padding: Maps a spacing to the number of voxels that will be read around the region.
        threaded: Whether to use several threads.

    Returns:
        The patch. Its mask has size 0 if resampling left no voxel in the region.
    """
    settings = part.setting
    normalisation = _compute_normalisation(image, settings)
    intensities = Intensities(image.voxels, image.grid.spacing, normalisation)
    start, usable = aligned_mask.start, aligned_mask.mask
    if image.voxels.dtype.kind == "f":
        is_finite = intensities.get_finite_mask(start, start + usable.shape)
        usable = usable if is_finite.all() else usable & is_finite
    patch = Patch(intensities, start, aligned_mask.mask, usable)
    if settings.resampled_pixel_spacing and settings.interpolator:
        spacing = _compute_target_spacing(settings.resampled_pixel_spacing, patch)
        if part.is_ibsi:
            is_periodic = any(spec.settings.boundary == "periodic" for spec in part.filters)
            patch = resample_about_centre(
                patch,
                spacing,
                (settings.interpolator, settings.mask_interpolator),
                compute_padding(spacing),
                is_periodic,
                settings.round_intensities,
                threaded,
            )
        else:
            padding = settings.pad_distance
            patch = resample_from_corner(patch, image.grid, spacing, settings.interpolator, padding)
    elif settings.pre_crop:
        patch = patch.crop_to_margin(settings.pad_distance)
    if settings.resegment_range and patch.usable.any():
        patch = _resegment_patch(patch, sorted(settings.resegment_range), settings.resegment_mode)
    if (sigma_count := settings.resegment_sigma) and patch.usable.any():
        patch = _resegment_patch(patch, [-sigma_count, sigma_count], "sigma")
    return patch


def _compute_normalisation(image: Image, settings: ProtocolSettings) -> Normalisation | None:
    if not settings.normalize:
        return None
    mean, std = image.mean_and_std
    if not std:
        raise InputError("The image is constant, so it cannot be normalised; check the file.")
    return Normalisation(mean, std, settings.normalize_scale, settings.remove_outliers)


def _compute_target_spacing(requested_spacing: list[float], patch: Patch) -> FloatArray:
    """Convert `requested_spacing` from (x, y, z) to array order.

    An axis keeps its spacing if 0 is requested, or if the region is one voxel thick along it.
    """
    axes = zip([*requested_spacing, 0][2::-1], patch.intensities.spacing.tolist(), patch.mask.shape)
    return np.array(
        [requested if requested and size > 1 else current for requested, current, size in axes],
        np.float64,
    )


def _resegment_patch(patch: Patch, bounds: list[float], mode: str) -> Patch:
    """Remove the voxels outside `bounds` from `patch.usable`. A single bound is a lower one."""
    box = patch.intensities.read_box(patch.start, patch.stop)
    values = box[patch.usable]
    if mode == "relative":
        bounds = [values.max() * bound for bound in bounds]
    elif mode == "sigma":
        if np.ptp(values) <= RELATIVE_TOLERANCE * np.abs(values).max():
            return patch
        bounds = [values.mean() + values.std() * bound for bound in bounds]
    low, high = [*bounds, np.inf][:2]
    return replace(patch, usable=patch.usable & (box >= low) & (box <= high))
