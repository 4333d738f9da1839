"""Include and exclude points, which add a part to a contour or remove one."""

import numpy as np
from scipy import ndimage

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..imaging.image import Image
from ..imaging.regions import Region
from .basins import find_maximum, label_basins, select_component
from .geometry import (
    compute_squared_radii,
    contains_point,
    crop_image,
    format_position,
    to_index,
    to_position,
)

# An added part reaches the contour if its radius allows.
_MIN_PART_RADIUS_MM, _MAX_PART_RADIUS_MM = 8.0, 20.0
# A lobe is joined to the rest by a neck of less than this fraction of its thickness.
_LOBE_NECK_RATIO = 0.85


def grow_part(image: Image, region: Region, point: FloatArray) -> Region:
    """Return the connected voxels near `point` whose intensity is similar to that at `point`.

    Args:
        image: The image, on whose lattice `region` lies.
        region: The contour that the part will be added to.
        point: A position in `image`, in LPS millimetres.
    """
    gap_mm = np.sqrt(compute_squared_radii(region.grid, point, np.eye(3))[region.mask].min())
    radius_mm = np.clip(1.5 * gap_mm, _MIN_PART_RADIUS_MM, _MAX_PART_RADIUS_MM)
    half_shape = np.ceil(radius_mm / image.grid.spacing).astype(np.int64)
    centre = to_index(image.grid, point)
    values, grid = crop_image(image, centre - half_shape, centre + half_shape + 1)
    index = tuple(to_index(grid, point).tolist())
    is_finite = np.isfinite(values)
    if not is_finite[index]:
        raise InputError(f"The image has no value at {format_position(point)}; remove that point.")
    values[~is_finite] = values[index]
    smoothed = ndimage.gaussian_filter(values, 0.7 / grid.spacing)
    is_near = is_finite & (compute_squared_radii(grid, point, radius_mm * np.eye(3)) <= 1)
    is_near[index] = True
    deviations = np.abs(smoothed - smoothed[index])
    noise = np.median(np.abs(values - smoothed)[is_near])
    tolerance = max(3 * noise, np.quantile(deviations[is_near], 0.75) / 2)
    return Region.from_mask(select_component(is_near & (deviations <= tolerance), index), grid)


def remove_part(region: Region, point: FloatArray, anchor: FloatArray | None) -> Region:
    """Remove the connected component or the lobe at `point`, or else a ball around it.

    Args:
        region: The contour. It is returned unchanged if `point` is outside it.
        point: The position to exclude, in LPS millimetres.
        anchor: A position whose lobe is kept. The default is the contour's innermost voxel.

    Raises:
        InputError: If `point` is at the contour's centre, so that no part can be told from the rest.
    """
    if not contains_point(region.mask, region.grid, point):
        return region
    mask = np.pad(region.mask, 1)
    grid = region.grid.get_subgrid(np.full(3, -1), mask.shape)
    index = tuple(to_index(grid, point).tolist())
    depths = ndimage.distance_transform_edt(mask, sampling=grid.spacing)
    lobes = label_basins(depths, 0, _LOBE_NECK_RATIO)
    main_lobe = mask
    if anchor is not None and contains_point(mask, grid, anchor):
        main_lobe = lobes == lobes[tuple(to_index(grid, anchor))]
    core = find_maximum(depths, main_lobe)
    if index == core:
        raise InputError(
            f"The exclude point at {format_position(point)} is at the contour's centre; move it "
            "to the part to remove, or delete the contour."
        )
    if lobes[index] != lobes[core]:
        part = lobes == lobes[index]
    else:
        centre = to_position(grid, np.array(index))
        distance_mm = np.linalg.norm(centre - to_position(grid, np.array(core)))
        # The ball stops at the largest sphere inside the lesion, if `point` is outside that sphere.
        radius_mm = max(distance_mm - depths[core], distance_mm / 2)
        part = compute_squared_radii(grid, centre, radius_mm * np.eye(3)) <= 1
        # Whatever was attached only through the ball is removed with it.
        part |= select_component(lobes == lobes[core], core) & ~select_component(mask & ~part, core)
    return Region.from_mask(mask & ~part, grid)
