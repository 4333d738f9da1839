"""Lung tumours and nodules on CT, from a box, a box on one slice or a point.

The network locates the lesion from a planar box or a point, which gives a 3D box. The contour
always comes from a 3D box, so it is the same when the user submits the estimated box again.
"""

from dataclasses import replace

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray
from ..core.errors import InputError
from ..imaging.grid import Grid, crop_to_bounding_box
from ..imaging.image import Image
from ..imaging.regions import Region, require_box_fits
from .geometry import format_position, require_valid_prompt, set_box_depth, to_position
from .lung_ct_inputs import (
    BOX_MARGIN_MM,
    PATCH_SIZE,
    PLANAR_DEPTH_FACTOR,
    PLANAR_WIDTH_FACTOR,
    POINT_FIELD_SIDES_MM,
    PromptKind,
)
from .lung_ct_network import predict_logits
from .prompts import LesionContour, LesionPrompt, PromptBox

METHOD_DESCRIPTION = "lung CT network"
# The mean error of each side of a training box.
_ESTIMATED_BOX_MARGIN_MM = 2.5
# A component is kept if it has this fraction of the volume of the largest one.
_MIN_COMPONENT_FRACTION = 0.2
# The logit threshold by the geometric mean side of the field of view. It brings the median volume
# ratio of the development lesions near 1, and must be set again for new weights.
_CALIBRATION_SIDES_MM = (12.0, 14.0, 23.0, 30.0)
_CALIBRATION_THRESHOLDS = (0.5, 0.2, -0.1, -0.55)
# A lesion that extends this fraction of a field's side from its centre may be cut off by the field.
_MAX_RADIUS_FRACTION = 0.4


def segment_lung_ct(image: Image, prompt: LesionPrompt) -> LesionContour:
    """Outline one lung tumour or nodule.

    Args:
        image: A CT in Hounsfield units.
        prompt: A 3D box, a planar box or a point. A box takes precedence over a point. Include
            and exclude points are not applied here.

    Returns:
        The contour on the lattice of `image`, and the 3D box that contains it.

    Raises:
        InputError: If the prompt is missing, has no size or is outside the image, or if the
            network finds no lesion.
    """
    require_valid_prompt(image, "CT", prompt)
    box = prompt.box
    if box is None:
        assert prompt.point is not None
        box = _estimate_box_from_point(image, prompt.point)
    elif box.depth_axis is not None:
        box = _estimate_box_from_plane(image, box, box.depth_axis)
    return LesionContour(_segment_box(image, box), box)


def _segment_box(image: Image, box: PromptBox) -> Region:
    from scipy import ndimage

    box_region = Region.from_box(box.centre, box.sides)
    lengths = np.linalg.norm(box.sides, axis=0)
    field_sides = box.sides * (1 + 2 * BOX_MARGIN_MM / lengths)
    logits, field = predict_logits(image, box.centre, field_sides, PromptKind.BOX)
    mean_side = np.cbrt(field.spacing.prod()) * PATCH_SIZE
    logits = logits - float(np.interp(mean_side, _CALIBRATION_SIDES_MM, _CALIBRATION_THRESHOLDS))
    labels, _ = ndimage.label(logits > 0)
    sizes = np.bincount(labels.ravel())
    is_dropped = sizes < _MIN_COMPONENT_FRACTION * sizes[1:].max(initial=0)
    logits = np.where(is_dropped[labels], -np.abs(logits), logits)
    lesion = Region.from_mask(logits > 0, field)
    start, stop = np.clip(lesion.grid.compute_extent_in(image.grid), 0, image.grid.shape)
    if lesion.is_empty or (stop <= start).any():
        raise _create_no_lesion_error(box.centre)
    require_box_fits(stop - start, "The contour", "draw a smaller box")
    grid = image.grid.get_subgrid(start, tuple((stop - start).tolist()))
    mask = ndimage.affine_transform(
        logits, grid.compute_index_matrix(field), output_shape=grid.shape, order=1, mode="nearest"
    )
    region = Region.from_mask((mask > 0) & box_region.sample_box(image.grid, start, stop), grid)
    if region.is_empty:
        raise _create_no_lesion_error(box.centre)
    return replace(region, method=METHOD_DESCRIPTION)


def _estimate_box_from_plane(image: Image, box: PromptBox, depth_axis: int) -> PromptBox:
    axes = [depth_axis, *(axis for axis in range(3) if axis != depth_axis)]
    in_plane_sides = box.sides[:, axes[1:]]
    lengths = np.linalg.norm(in_plane_sides, axis=0)
    depth_side = set_box_depth(box, PLANAR_DEPTH_FACTOR * lengths.max()).sides[:, depth_axis]
    field_sides = np.c_[depth_side, PLANAR_WIDTH_FACTOR * in_plane_sides]
    mask, field = _locate_lesion(image, box.centre, field_sides, PromptKind.PLANAR_BOX)
    if not mask.any():
        raise _create_no_lesion_error(box.centre)
    lower, upper = _compute_bounds(mask, field)
    # The estimate contains the rectangle that the user drew.
    half_lengths = np.r_[0, lengths / 2]
    estimate = _create_box(
        box.centre, field, np.minimum(lower, -half_lengths), np.maximum(upper, half_lengths)
    )
    return PromptBox(estimate.centre, estimate.sides[:, np.argsort(axes)])


def _estimate_box_from_point(image: Image, point: FloatArray) -> PromptBox:
    directions = image.canonical.grid.directions[:, ::-1]
    small_side, middle_side, large_side = POINT_FIELD_SIDES_MM
    mask, field = _locate_lesion(image, point, directions * middle_side, PromptKind.POINT)
    radius = np.abs(_compute_bounds(mask, field)).max() if mask.any() else 0
    if not small_side / 2 < radius < _MAX_RADIUS_FRACTION * middle_side:
        side = small_side if radius <= small_side / 2 else large_side
        rescaled = _locate_lesion(image, point, directions * side, PromptKind.POINT)
        if rescaled[0].any():
            mask, field = rescaled
    if not mask.any():
        raise _create_no_lesion_error(point)
    return _create_box(point, field, *_compute_bounds(mask, field))


def _locate_lesion(
    image: Image, centre: FloatArray, sides: FloatArray, kind: PromptKind
) -> tuple[BoolArray, Grid]:
    """Return the connected component at the centre of a field of view, and its grid."""
    from scipy import ndimage

    logits, field = predict_logits(image, centre, sides, kind)
    shape = np.array(image.grid.shape)
    image_extent = Region.from_box(
        to_position(image.grid, (shape - 1) / 2), image.grid.affine[:3, :3] * shape
    )
    is_in_image = image_extent.sample_box(field, np.zeros(3, np.int64), np.array(field.shape))
    labels, _ = ndimage.label((logits > 0) & is_in_image)
    middle = slice(PATCH_SIZE // 2 - 1, PATCH_SIZE // 2 + 1)
    around_point = slice(PATCH_SIZE // 2 - 2, PATCH_SIZE // 2 + 2)
    seeds = labels[middle] if kind == PromptKind.PLANAR_BOX else labels[(around_point,) * 3]
    if not seeds.any():
        return np.zeros(field.shape, bool), field
    return labels == np.bincount(seeds[seeds > 0]).argmax(), field


def _compute_bounds(mask: BoolArray, field: Grid) -> Array:
    """Return the lower and upper bounds of `mask` with a margin, in mm from the field's centre."""
    start, contents = crop_to_bounding_box(mask)
    bounds = (np.array([start, start + contents.shape]) - PATCH_SIZE / 2) * field.spacing
    return np.asarray(bounds + np.array([[-1], [1]]) * _ESTIMATED_BOX_MARGIN_MM)


def _create_box(origin: FloatArray, field: Grid, lower: FloatArray, upper: FloatArray) -> PromptBox:
    centre = origin + field.directions @ (lower + upper) / 2
    return PromptBox(centre, field.directions * (upper - lower))


def _create_no_lesion_error(position: FloatArray) -> InputError:
    return InputError(
        f"The lung CT network found no lesion at {format_position(position)}; "
        "draw a box closely around the lesion, or choose another method."
    )
