"""Axial, coronal and sagittal slices through a case's main region, with its contours."""

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.ndimage import map_coordinates

from ..core.arrays import Array, FloatArray
from ..core.image_names import get_modality, get_time_point
from ..core.structure_names import get_region_colour
from ..imaging.case import Case
from ..imaging.grid import Grid
from ..imaging.regions import Region
from .figures import encode_png
from .montage import get_ct_window

_PIXELS_PER_SIDE = 300
# The LPS direction of each slice's x and y, and the letters at its left and top edges.
PLANES = (
    ((1, 0, 0), (0, 1, 0), "R", "A"),
    ((1, 0, 0), (0, 0, -1), "R", "S"),
    ((0, 1, 0), (0, 0, -1), "A", "S"),
)


@matplotlib.rc_context({"text.parse_math": False, "font.size": 8})
def render_slices(case: Case) -> bytes:
    """Render the three slices through GTVp, or else the first region, as one PNG.

    `case` must have an image and a region that is not empty.
    """
    case = _select_time_point(case)
    regions = {name: r for name, r in case.regions.items() if r and not r.is_empty}
    main_region = regions.get("GTVp") or next(iter(regions.values()))
    voxel_indices = np.argwhere(main_region.mask)
    central_index = voxel_indices[
        np.square(voxel_indices - voxel_indices.mean(axis=0)).sum(axis=1).argmin()
    ]
    centre = main_region.grid.affine[:3] @ [*central_index, 1]
    width = max(150, 1.6 * float((main_region.grid.spacing * main_region.grid.shape).max()))
    offsets = np.linspace(-width / 2, width / 2, _PIXELS_PER_SIDE)
    figure = Figure(figsize=(7.2, 2.38))
    for index, (right, down, left_letter, top_letter) in enumerate(PLANES):
        axes = figure.add_axes((index * 0.335, 0, 0.33, 1))
        axes.set_axis_off()
        points = centre + offsets[None, :, None] * right + offsets[:, None, None] * down
        _draw_slice(axes, case, regions, points)
        axes.text(0.02, 0.5, left_letter, color="white", transform=axes.transAxes)
        axes.text(0.5, 0.94, top_letter, color="white", transform=axes.transAxes)
    legend_handles = [Line2D([], [], color=get_region_colour(name), label=name) for name in regions]
    figure.axes[0].legend(
        handles=legend_handles, loc="lower left", facecolor="black", labelcolor="white"
    )
    return encode_png(figure)


def _select_time_point(case: Case) -> Case:
    """Return the images of the first time point that has a region, named by their modality."""
    for role in sorted(case.images, key=lambda role: get_modality(role) not in ("CT", "MR")):
        regions = {name: case.get_region(name, role) for name in case.region_names}
        if any(region and not region.is_empty for region in regions.values()):
            break
    images = {
        get_modality(other) or other: case.images[other]
        for other in (*reversed([*case.images]), role)
        if get_time_point(other) == get_time_point(role)
    }
    return Case(images, regions)


def sample_at_points(
    voxels: Array, grid: Grid, points: FloatArray, order: int, fill_value: float
) -> FloatArray:
    """Interpolate `voxels` at the LPS `points`, with a spline of the given `order`."""
    indices = (points - grid.affine[:3, 3]) @ np.linalg.inv(grid.affine[:3, :3]).T
    values = map_coordinates(voxels, indices.transpose(2, 0, 1), float, order, "nearest")
    is_inside = (np.abs(indices + 0.5 - np.divide(grid.shape, 2)) <= np.divide(grid.shape, 2)).all(
        axis=2
    )
    return np.where(is_inside, values, fill_value)


def _draw_slice(axes: Axes, case: Case, regions: dict[str, Region], points: FloatArray) -> None:
    masks = {
        name: sample_at_points(r.mask.view(np.uint8), r.grid, points, 0, 0)
        for name, r in regions.items()
    }
    axes.imshow(np.zeros((_PIXELS_PER_SIDE, _PIXELS_PER_SIDE)), cmap="gray", vmin=0, vmax=1)
    anatomical_role = next(
        (role for role in ("CT", "MR", *case.images) if role in case.images and role != "PET"), None
    )
    for role in filter(case.images.__contains__, (anatomical_role or "", "PET")):
        values = sample_at_points(
            case.images[role].voxels, case.images[role].grid, points, 1, np.nan
        )
        max_value = float(np.max(values, where=np.isfinite(values), initial=0)) or 1
        if role == "PET":
            opacity = np.clip(np.nan_to_num(values) / max_value, 0, 0.6) if anatomical_role else 1
            axes.imshow(values, cmap="hot", vmin=0, vmax=max_value, alpha=opacity)
        elif role == "CT":
            low, high = get_ct_window(values)
            axes.imshow(values, cmap="gray", vmin=low, vmax=high)
        else:
            axes.imshow(values, cmap="gray")
    for name, mask in masks.items():
        if mask.any() and not mask.all():
            axes.contour(mask, [0.5], colors=get_region_colour(name), linewidths=1)
