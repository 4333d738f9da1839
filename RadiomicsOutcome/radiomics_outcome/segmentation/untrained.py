"""A lesion of any site or modality, from its intensities and a box, without training.

The intensity histograms of the lesion and its surroundings are estimated from the box's ellipsoid.
Their log-likelihood ratio is added to a prior that favours that ellipsoid, and is smoothed.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..core.arrays import Array, BoolArray, FloatArray
from ..core.errors import InputError
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.regions import Region
from .basins import find_maximum, select_component
from .geometry import compute_squared_radii, crop_image, format_position, set_box_depth
from .prompts import LesionContour, LesionPrompt, PromptBox

METHOD_DESCRIPTION = "untrained intensity model"
_FIELD_SIZE = 40
# The field of view, as a multiple of the box's sides.
_FIELD_FACTOR = 1.3
# The expected distance from a lesion to each face of its box.
_BOX_MARGIN_MM = 2.5
_MIN_SEMI_AXIS_FRACTION = 0.25
# The lesion's histogram is sampled within this radius of the ellipsoid.
_CORE_RADIUS = 0.6
_BIN_COUNT = 32
# The prior log-odds fall by this much per semi-axis of the ellipsoid.
_PRIOR_SLOPE = 8.0
_MAX_LOG_RATIO = 4.0
# The edge is at this fraction of the contrast. The penalty rises over 1 / _EDGE_SLOPE of it.
_EDGE_FRACTION, _EDGE_SLOPE, _MAX_EDGE_PENALTY = 0.5, 3.0, 4.0
# The smoothing of the log-odds, in samples of the field of view.
_SMOOTHING_SIGMA = 1.0
_RAY_COUNT, _RAY_LENGTH_MM, _RAY_STEP_MM = 128, 120.0, 0.5
# The edge around a point is where the radius depends least on the intensity tolerance. This cost
# per unit of log distance from a typical radius prefers the lesion's edge to the body's.
_RADIUS_COST, _TYPICAL_RADIUS_MM = 0.2, 10.0
_MIN_RADIUS_MM = 2.5
# A longer ray than this multiple of the median has escaped along a vessel or a wall.
_MAX_RADIUS_RATIO = 1.7
# Rays stop on the inner side of a blurred edge, and miss the lesion's outermost points.
_EXTENT_FACTOR = 1.15


def segment_untrained(image: Image, prompt: LesionPrompt) -> LesionContour:
    """Outline one compact lesion. The result does not depend on the intensities' unit.

    Args:
        image: An image of any modality.
        prompt: A valid prompt. A box takes precedence over a point.

    Raises:
        InputError: If the image is uniform at the prompt, or the contour has no voxel.
    """
    box = prompt.box
    if box is None:
        assert prompt.point is not None
        box = _estimate_box_from_point(image, prompt.point)
    elif box.depth_axis is not None:
        box = _estimate_box_from_plane(image, box, box.depth_axis)
    return LesionContour(replace(_segment_box(image, box), method=METHOD_DESCRIPTION), box)


def _segment_box(image: Image, box: PromptBox) -> Region:
    values, bins, is_valid, field = _sample_field(image, box.centre, _FIELD_FACTOR * box.sides)
    box_region = Region.from_box(box.centre, box.sides)
    is_allowed = is_valid & _rasterise(box_region, field)
    radii = np.sqrt(compute_squared_radii(field, box.centre, _compute_semi_axes(box.sides)))
    prior = _PRIOR_SLOPE * (1 - radii)
    mask = is_allowed & (radii < _CORE_RADIUS)
    background = is_valid & (radii > 1.1)
    if not mask.any():
        raise _create_no_lesion_error(box.centre)
    prior = prior - _compute_edge_penalty(values, mask, background)
    log_ratios = _compute_log_ratios(bins, mask, background)
    log_odds = ndimage.gaussian_filter(log_ratios + prior, _SMOOTHING_SIGMA)
    mask = is_allowed & (log_odds > 0)
    mask = ndimage.binary_fill_holes(select_component(mask, find_maximum(log_odds, mask)))
    log_odds = np.where(mask, 1, -1) * np.abs(log_odds)
    voxels, grid = crop_image(image, *box_region.grid.compute_extent_in(image.grid))
    resampled = ndimage.affine_transform(
        log_odds, grid.compute_index_matrix(field), None, grid.shape, np.float32, 1, "nearest"
    )
    is_lesion = (resampled > 0) & _rasterise(box_region, grid) & np.isfinite(voxels)
    if not is_lesion.any():
        raise _create_no_lesion_error(box.centre)
    return Region.from_mask(is_lesion, grid)


def _estimate_box_from_plane(image: Image, box: PromptBox, depth_axis: int) -> PromptBox:
    """Fit half an ellipsoid on each side of the plane to the intensities that the plane shows."""
    widths = np.linalg.norm(np.delete(box.sides, depth_axis, axis=1), axis=0)
    sides = set_box_depth(box, float(np.sqrt(widths.prod()))).sides
    factors = np.where(np.arange(3) == depth_axis, 2.5, _FIELD_FACTOR)
    _, bins, is_valid, field = _sample_field(image, box.centre, sides * factors)
    semi_axes = _compute_semi_axes(sides)
    squared_radii = compute_squared_radii(field, box.centre, semi_axes)
    steps = np.indices(field.shape, sparse=True)[depth_axis] - (_FIELD_SIZE - 1) / 2
    round_depth_mm = np.linalg.norm(semi_axes[:, depth_axis])
    depths = steps * field.spacing[depth_axis] / round_depth_mm
    in_plane_radii = squared_radii - depths**2
    is_in_plane = is_valid & (np.abs(steps) < 1)
    log_ratios = _compute_log_ratios(
        bins, is_in_plane & (in_plane_radii < 0.6), is_in_plane & (in_plane_radii > 1.1)
    )
    log_ratios = np.where(is_valid, np.clip(log_ratios, -1, 1), -1)
    candidates = np.geomspace(0.3, 2.4, 22)
    extents_mm = []
    for is_on_side in (depths < 0, depths > 0):
        scores = np.array(
            [
                log_ratios[is_on_side & (in_plane_radii + (depths / candidate) ** 2 < 1)].sum()
                for candidate in candidates
            ]
        )
        # Without contrast, the penalty makes the lesion as deep as it is wide.
        penalties = (
            0.2 * np.count_nonzero(is_on_side & (squared_radii < 1)) * np.log(candidates) ** 2
        )
        extents_mm.append(candidates[(scores - penalties).argmax()] * round_depth_mm)
    centre = box.centre + field.directions[:, depth_axis] * (extents_mm[1] - extents_mm[0]) / 2
    return PromptBox(centre, set_box_depth(box, sum(extents_mm) + 2 * _BOX_MARGIN_MM).sides)


def _estimate_box_from_point(image: Image, point: FloatArray) -> PromptBox:
    """Cast rays from `point`, and enclose the positions at which their intensity changes."""
    heights = (np.arange(_RAY_COUNT) + 0.5) * 2 / _RAY_COUNT - 1
    angles = np.arange(_RAY_COUNT) * np.pi * (3 - np.sqrt(5))
    widths = np.sqrt(1 - heights**2)
    directions = np.c_[widths * np.cos(angles), widths * np.sin(angles), heights]
    distances = np.arange(0, _RAY_LENGTH_MM, _RAY_STEP_MM)
    axes = image.canonical.grid.directions
    positions = point + (directions @ axes.T)[:, None] * distances[:, None]
    profiles, is_valid = _sample_positions(image, positions)
    profiles = ndimage.gaussian_filter1d(profiles, 1 / _RAY_STEP_MM, axis=1)
    deviations = np.abs(profiles - np.median(profiles[:, distances <= 2]))
    contrast = deviations[is_valid].max(initial=0)
    if not contrast > 0:
        raise _create_no_lesion_error(point)
    deviations[~is_valid] = deviations[:, -1] = np.inf
    # Every fourth tolerance is twice as large.
    tolerances = contrast * 2.0 ** (np.arange(-36, 0) / 4)
    edges = distances[(deviations > tolerances[:, None, None]).argmax(axis=2)]
    log_radii = np.log(edges + 1).mean(axis=1)
    costs = (
        log_radii[2:]
        - log_radii[:-2]
        + _RADIUS_COST * np.abs(log_radii[1:-1] - np.log(_TYPICAL_RADIUS_MM))
    )
    is_resolved = np.median(edges[:-2], axis=1) >= _MIN_RADIUS_MM
    radii = edges[np.where(is_resolved, costs, np.inf).argmin() + 2]
    ends = directions * np.minimum(radii, _MAX_RADIUS_RATIO * np.median(radii))[:, None]
    lower, upper = _EXTENT_FACTOR * np.quantile(ends, (0.02, 0.98), axis=0)
    return PromptBox(
        point + axes @ (lower + upper) / 2, axes * (upper - lower + 2 * _BOX_MARGIN_MM)
    )


def _compute_semi_axes(sides: FloatArray) -> FloatArray:
    """Return the semi-axes of the lesion that is expected in a box, as columns."""
    lengths = np.linalg.norm(sides, axis=0)
    return np.asarray(sides * np.maximum(0.5 - _BOX_MARGIN_MM / lengths, _MIN_SEMI_AXIS_FRACTION))


def _rasterise(region: Region, grid: Grid) -> BoolArray:
    return region.sample_box(grid, np.zeros(3, np.int64), np.array(grid.shape))


def _sample_positions(image: Image, positions: FloatArray) -> tuple[Array, BoolArray]:
    """Interpolate at LPS `positions` (last axis), and return whether each has image data."""
    matrix = np.linalg.inv(image.grid.affine)
    indices = positions @ matrix[:3, :3].T + matrix[:3, 3]
    values = ndimage.map_coordinates(
        image.voxels, np.moveaxis(indices, -1, 0), np.float32, order=1, mode="nearest"
    )
    is_inside = ((indices >= -0.5) & (indices + 0.5 <= image.grid.shape)).all(axis=-1)
    is_finite = np.isfinite(values)
    return np.where(is_finite, values, 0), is_inside & is_finite


def _sample_field(
    image: Image, centre: FloatArray, sides: FloatArray
) -> tuple[Array, Array, BoolArray, Grid]:
    """Return a field of view's values, their bins, whether each sample has data, and its grid."""
    affine = np.eye(4)
    affine[:3, :3] = sides / _FIELD_SIZE
    affine[:3, 3] = centre - affine[:3, :3].sum(axis=1) * (_FIELD_SIZE - 1) / 2
    field = Grid((_FIELD_SIZE,) * 3, affine)
    positions = np.moveaxis(np.indices(field.shape), 0, -1) @ affine[:3, :3].T + affine[:3, 3]
    values, is_valid = _sample_positions(image, positions)
    if not is_valid.any() or np.ptp(values[is_valid]) == 0:
        raise _create_no_lesion_error(centre)
    values = ndimage.gaussian_filter(values, 0.6)
    # Bins at quantiles resolve soft tissue even if the field of view also contains air and bone.
    edges = np.quantile(values[is_valid], np.arange(1, _BIN_COUNT) / _BIN_COUNT)
    return values, np.searchsorted(edges, values), is_valid, field


def _compute_edge_penalty(values: Array, core: BoolArray, background: BoolArray) -> Array:
    """Penalise intensities that are past the midpoint between the lesion and its surroundings.

    Partial-volume intensities are rare in the background, so the histograms assign them to the
    lesion, whereas a blurred edge is at half of the contrast.
    """
    if not background.any():
        return np.zeros_like(values)
    lower, level, upper = np.quantile(values[core], (0.25, 0.5, 0.75))
    differences = values[background] - level
    penalty = np.zeros_like(values)
    for sign in (-1, 1):
        contrast = np.quantile(sign * differences, 0.75)
        if contrast > upper - lower:
            penalty += np.clip(
                _EDGE_SLOPE * (sign * (values - level) / contrast - _EDGE_FRACTION) + 0.5, 0, 1
            )
    return np.asarray(_MAX_EDGE_PENALTY * penalty)


def _compute_log_ratios(bins: Array, foreground: BoolArray, background: BoolArray) -> Array:
    """Return each sample's log-likelihood ratio of the foreground against the background."""
    densities = []
    for mask in (foreground, background):
        counts = np.bincount(bins[mask], minlength=_BIN_COUNT) + 0.1
        densities.append(ndimage.gaussian_filter1d(counts / counts.sum(), 0.5))
    log_ratios = np.clip(np.log(densities[0] / densities[1]), -_MAX_LOG_RATIO, _MAX_LOG_RATIO)
    return np.asarray(log_ratios[bins])


def _create_no_lesion_error(position: FloatArray) -> InputError:
    return InputError(
        f"The untrained method found no lesion at {format_position(position)}; "
        "draw a box closely around the lesion."
    )
