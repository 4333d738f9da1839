"""Validation of prompts, and conversions between prompts, indices and millimetres."""

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from ..imaging.grid import Grid, make_slices
from ..imaging.image import Image
from ..imaging.regions import Region, require_box_fits
from .prompts import LesionPrompt, PromptBox

# A box's side that is shorter than this has no length.
_MIN_SIDE_MM = 0.01


def create_box(centre: FloatArray, axes: FloatArray, lengths_mm: FloatArray) -> PromptBox:
    """Create a box from unit vectors (columns) and lengths. One length of 0 makes it planar."""
    (flat_axes,) = np.nonzero(lengths_mm < _MIN_SIDE_MM)
    if len(flat_axes) > 1:
        size = " x ".join(f"{length:g}" for length in lengths_mm)
        raise InputError(f"The box is {size} mm; give it a length along at least two axes.")
    sides = axes * np.where(lengths_mm < _MIN_SIDE_MM, 1, lengths_mm)
    return PromptBox(centre, sides, int(flat_axes[0]) if flat_axes.size else None)


def create_box_from_corners(corner: FloatArray, opposite_corner: FloatArray) -> PromptBox:
    """Create a box along the LPS axes. It is planar if the corners share one coordinate."""
    return create_box((corner + opposite_corner) / 2, np.eye(3), np.abs(opposite_corner - corner))


def create_bounding_box(region: Region) -> PromptBox:
    """Return the box along the axes of `region` that encloses its voxels."""
    shape = np.array(region.mask.shape)
    return PromptBox(to_position(region.grid, (shape - 1) / 2), region.grid.affine[:3, :3] * shape)


def set_box_depth(box: PromptBox, depth_mm: float) -> PromptBox:
    """Return a planar box as a 3D box of `depth_mm`. A 3D box is returned unchanged."""
    if box.depth_axis is None:
        return box
    sides = box.sides.astype(np.float64)
    normal = np.cross(*np.delete(sides, box.depth_axis, axis=1).T)
    sign = -1 if normal @ sides[:, box.depth_axis] < 0 else 1
    sides[:, box.depth_axis] = sign * depth_mm * normal / np.linalg.norm(normal)
    return PromptBox(box.centre, sides)


def to_position(grid: Grid, index: Array) -> FloatArray:
    """Convert a continuous index of `grid` to LPS millimetres."""
    return np.asarray(grid.affine[:3, :3] @ index + grid.affine[:3, 3])


def to_index(grid: Grid, point: FloatArray) -> IntArray:
    """Return the index of the voxel that contains `point`, which may be out of bounds."""
    index = np.linalg.solve(grid.affine[:3, :3], point - grid.affine[:3, 3])
    return np.asarray(np.floor(np.clip(index, -1e9, 1e9) + 0.5), np.int64)


def contains_point(mask: BoolArray, grid: Grid, point: FloatArray) -> bool:
    """Return whether `point` is in a voxel of `mask`, whose geometry is `grid`."""
    index = to_index(grid, point)
    return bool((index >= 0).all() and (index < mask.shape).all() and mask[tuple(index)])


def compute_squared_radii(grid: Grid, centre: FloatArray, semi_axes: FloatArray) -> Array:
    """Return each voxel's squared distance from `centre`, in units of the columns of `semi_axes`."""
    matrix = np.linalg.solve(semi_axes, np.c_[grid.affine[:3, :3], grid.affine[:3, 3] - centre])
    z, y, x = np.indices(grid.shape, np.float32, sparse=True)
    rows = matrix.astype(np.float32)
    return np.asarray(sum((a * z + b * y + offset + c * x) ** 2 for a, b, c, offset in rows))


def crop_image(image: Image, start: Array, stop: Array) -> tuple[Array, Grid]:
    """Return a float32 copy of the voxels from `start` to `stop`, clipped to the image."""
    start, stop = np.clip(start, 0, image.grid.shape), np.clip(stop, 0, image.grid.shape)
    require_box_fits(stop - start, "The search region", "draw a smaller box")
    values = image.voxels[make_slices(start, stop)].astype(np.float32, order="C")
    return values, image.grid.get_subgrid(start, values.shape)


def format_position(position: FloatArray) -> str:
    """Format a position for an error message."""
    return f"({', '.join(f'{value:.1f}' for value in position)}) mm LPS"


def require_valid_prompt(image: Image, role: str, prompt: LesionPrompt) -> None:
    """Raise InputError unless `prompt` has a box or a point, and all of it is on `image`."""
    if prompt.box is None and prompt.point is None:
        raise InputError("No box or point was given; draw a box around the lesion or click it.")
    if prompt.box is not None:
        _require_valid_box(image, role, prompt.box)
    for point in (prompt.point, *prompt.include_points, *prompt.exclude_points):
        if point is None:
            continue
        if not np.isfinite(point).all() or not contains_point(
            np.broadcast_to(True, image.grid.shape), image.grid, point
        ):
            raise _create_outside_error("point", point, image, role)


def _require_valid_box(image: Image, role: str, box: PromptBox) -> None:
    if not (np.isfinite(box.centre).all() and np.isfinite(box.sides).all()):
        raise InputError("The box has a coordinate that is not finite; draw it again.")
    if box.depth_axis is not None:
        in_plane_sides = np.delete(box.sides, box.depth_axis, axis=1)
        if np.linalg.norm(np.cross(*in_plane_sides.T)) < _MIN_SIDE_MM**2:
            raise InputError("The box has no size; drag its handles around the tumour.")
    box = set_box_depth(box, _MIN_SIDE_MM)
    corners = Region.from_box(box.centre, box.sides).grid.compute_corners_in(image.grid) + 0.5
    if not ((corners.max(axis=0) > 0) & (corners.min(axis=0) < image.grid.shape)).all():
        raise _create_outside_error("box", box.centre, image, role)


def _create_outside_error(noun: str, position: FloatArray, image: Image, role: str) -> InputError:
    centre = to_position(image.grid, (np.array(image.grid.shape) - 1) / 2)
    return InputError(
        f"The {noun} at {format_position(position)} is outside the {role} image, whose centre is "
        f"{format_position(centre)}; move it onto the lesion (from RAS, negate x and y)."
    )
