"""Validation of a mask's geometry against the images, and alignment by voxel index."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError, format_suggestion
from .grid import Grid

Alignment = Literal["index", "physical"]

_OPTION_PREFIX = "align="
# Within half a voxel, alignment by index and in physical coordinates select the same voxels.
_TOLERANCE_VOXELS = 0.499


def split_alignment(selector: str | None) -> tuple[str | None, Alignment | None]:
    """Split `[LABEL#]align=MODE`, the text after a path's `#`, into the label and the mode."""
    label, _, option = (selector or "").rpartition("#")
    if not (option := option.strip().lower()).startswith(_OPTION_PREFIX):
        return selector, None
    mode = option.removeprefix(_OPTION_PREFIX)
    modes: tuple[Alignment, ...] = get_args(Alignment)
    if mode not in modes:
        raise InputError(f"'{mode}' is not a mask alignment; {format_suggestion(mode, modes)}")
    return label or None, modes[modes.index(mode)]


def has_default_geometry(grid: Grid) -> bool:
    """Return whether `grid` has what a writer stores when given no geometry: 1 mm voxels at 0."""
    return bool(np.allclose(np.abs(grid.affine), Grid.from_spacing(grid.shape).affine, atol=1e-6))


def has_same_extent(mask: Grid, image: Grid) -> bool:
    """Return whether both grids fill the same box in space, in any storage order."""
    distances = np.abs(
        mask.compute_corners_in(image)[:, None] - image.compute_corners_in(image)
    ).max(axis=2)
    return bool(distances.min(axis=0).max() < _TOLERANCE_VOXELS)


def find_conflicting_grid(mask: Grid, images: Sequence[Grid]) -> Grid | None:
    """Find the image whose geometry a mask has probably lost.

    Args:
        mask: The grid of the whole mask array, before any cropping.
        images: The grids of the case's images.

    Returns:
        An image with the mask's array size, in any axis order, but another extent. For a mask with
        a default geometry that no image shares, any image. None if the mask has the extent of an
        image, or is a crop or a resampled copy.
    """
    # A tilted image is resampled when it is read, and its mask is not.
    if mask.is_sheared or any(has_same_extent(mask, image) for image in images):
        return None
    for image in sorted(images, key=lambda grid: grid.shape != mask.shape):
        if sorted(image.shape) == sorted(mask.shape):
            return image
    if has_default_geometry(mask) and not any(_shares_origin(mask, image) for image in images):
        return next(iter(images), None)
    return None


def _shares_origin(mask: Grid, image: Grid) -> bool:
    distances = np.abs(mask.compute_corners_in(image)[0] - image.compute_corners_in(image)).max(
        axis=1
    )
    return bool(distances.min() <= 1) or mask.shares_lattice_with(image)


def require_consistent_geometry(
    mask: Grid, images: Sequence[Grid], mask_name: str, remedy: str
) -> None:
    """Raise InputError, with `mask_name` and `remedy`, if `find_conflicting_grid` finds an image."""
    if image := find_conflicting_grid(mask, images):
        cause = (
            "has the image's array size but another extent in space"
            if sorted(image.shape) == sorted(mask.shape)
            else "has a default geometry, unlike the image"
        )
        raise InputError(
            f"{mask_name} {cause} (mask: {_describe_grid(mask)}; image: {_describe_grid(image)}); "
            f"save it with the image's geometry, or {remedy}."
        )


def compute_index_transform(mask: Grid, images: Sequence[Grid], mask_name: str) -> FloatArray:
    """Compute the transform that aligns a mask with an image by voxel index.

    Args:
        mask: The grid of the whole mask array.
        images: The grids of the case's images.
        mask_name: The subject of an error message.

    Returns:
        The 4 x 4 matrix, in LPS millimetres, that moves each mask voxel onto the image voxel with
        the same index.
    """
    candidates = [image for image in images if image.shape == mask.shape]
    if not candidates:
        sizes = ", ".join(_format_shape(image) for image in images) or "none"
        raise InputError(
            f"{mask_name} cannot be aligned by voxel index, since no image has its array size of "
            f"{_format_shape(mask)} (images: {sizes}); add the image that it was drawn on."
        )
    first_candidate = candidates[0]
    offsets = [
        first_candidate.compute_corners_in(image) - image.compute_corners_in(image)
        for image in candidates
    ]
    if np.abs(offsets).max() >= _TOLERANCE_VOXELS:
        raise InputError(
            f"{mask_name} cannot be aligned by voxel index, since images with different geometries "
            "have its array size; save it with the geometry of the one that it was drawn on."
        )
    return np.asarray(first_candidate.affine @ np.linalg.inv(mask.affine))


def _format_shape(grid: Grid) -> str:
    return " x ".join(map(str, grid.shape[::-1]))


def _describe_grid(grid: Grid) -> str:
    centre = grid.affine[:3] @ [*(np.array(grid.shape) - 1) / 2, 1]
    coordinates = ", ".join(f"{value:.1f}" for value in centre)
    return (
        f"{_format_shape(grid)} voxels of {grid.voxel_size_text} mm, centred at LPS {coordinates}"
    )
