"""Regions derived from others: margins, rings, rims and unions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from .grid import Grid
from .regions import Region, require_box_fits


def _compute_surface_distances(
    region: Region, grid: Grid, margin_mm: float
) -> tuple[FloatArray, Grid]:
    """Return the distances in mm to the surface of `region`, and their subgrid of `grid`.

    Distances are those of the voxels outside the region if `margin_mm` is positive, and of the
    voxels inside it otherwise. The other voxels get 0.
    """
    from scipy.ndimage import distance_transform_edt

    start, stop = region.grid.compute_extent_in(grid)
    padding: IntArray = np.ceil(max(margin_mm, 0) / grid.spacing).astype(np.int64) + 1
    mask = region.sample_box(grid, start - padding, stop + padding)
    subgrid = grid.get_subgrid(start - padding, mask.shape)
    if not mask.any():
        return np.full(mask.shape, np.inf if margin_mm > 0 else 0.0), subgrid
    foreground = ~mask if margin_mm > 0 else mask
    centre_distances = distance_transform_edt(foreground, sampling=grid.spacing)
    # The surface is half a voxel closer than the nearest centre along an axis, and less obliquely.
    return np.maximum(centre_distances - grid.spacing.min() / 3, 0), subgrid


def apply_margin(region: Region, grid: Grid, margin_mm: float) -> Region:
    """Dilate or erode a region.

    Args:
        region: Any region. A box stays a box, with each face moved by `margin_mm`.
        grid: The grid on which distances are computed.
        margin_mm: Positive to dilate, negative to erode.

    Returns:
        A region of the same kind, which erosion may leave empty.
    """
    if region.kind == "box":
        side_lengths = np.maximum(region.grid.spacing + 2 * margin_mm, 0)
        return Region.from_box(region.grid.affine[:3, 3], region.grid.directions * side_lengths)
    distances, subgrid = _compute_surface_distances(region, grid, margin_mm)
    mask = distances <= margin_mm if margin_mm > 0 else distances > -margin_mm
    return Region.from_mask(mask, subgrid, region.kind)


def build_ring(region: Region, grid: Grid, width_mm: float) -> Region:
    """Return the voxels of `grid` that are outside `region` and within `width_mm` of it."""
    if not width_mm > 0:
        raise InputError(f"A ring cannot be {width_mm:g} mm wide; give it a width above zero.")
    distances, subgrid = _compute_surface_distances(region, grid, width_mm)
    return Region.from_mask((distances > 0) & (distances <= width_mm), subgrid, "ring")


def build_rim(region: Region, grid: Grid, width_mm: float) -> Region:
    """Return the voxels of `grid` that are in `region` and within `width_mm` of its surface.

    Its kind is `ring`: like a ring, it overlaps other regions and follows their surface.
    """
    distances, subgrid = _compute_surface_distances(region, grid, -width_mm)
    return Region.from_mask((distances > 0) & (distances <= width_mm), subgrid, "ring")


def stop_ring(ring: Region, source: Region, stops: Sequence[Region]) -> Region:
    """Remove `stops` from `ring`, and also the voxels that they disconnect from `source`.

    Args:
        ring: A non-empty ring.
        source: The region that `ring` surrounds.
        stops: The regions that the ring may not enter or cross. Voxels connect by their faces.
    """
    from scipy.ndimage import label

    start, stop = np.full(3, -1), np.array(ring.mask.shape) + 1
    mask = np.pad(ring.mask, 1)
    for region in stops:
        if not region.is_empty:
            mask &= ~region.sample_box(ring.grid, start, stop)
    source_mask = source.sample_box(ring.grid, start, stop)
    labels = label(mask | source_mask)[0]
    mask &= np.isin(labels, np.unique(labels[source_mask]))
    stopped = Region.from_mask(mask, ring.grid.get_subgrid(start, mask.shape))
    return replace(ring, mask=stopped.mask, grid=stopped.grid)


def build_union(regions: Sequence[Region], grid: Grid) -> Region:
    """Return the voxels of `grid` that are in any of `regions`, as a region of kind `union`."""
    non_empty = [region for region in regions if not region.is_empty]
    if not non_empty:
        return replace(regions[0], kind="union")
    starts, stops = zip(*(region.grid.compute_extent_in(grid) for region in non_empty))
    start, stop = np.min(starts, axis=0), np.max(stops, axis=0)
    require_box_fits(stop - start, "The union", "join only regions that are near each other")
    mask = np.logical_or.reduce([region.sample_box(grid, start, stop) for region in non_empty])
    return Region.from_mask(mask, grid.get_subgrid(start, mask.shape), "union")


def merge_segments(segments: Sequence[Region], grid: Grid | None = None) -> Region:
    """Merge the segments of one structure into a single region.

    Args:
        segments: One or more regions.
        grid: The grid for segments that do not share a lattice. The default is the finest of their
            grids.

    Returns:
        The union, with the notes of all segments and the other fields of the first non-empty one.
    """
    non_empty = [segment for segment in segments if not segment.is_empty]
    first_segment, *other_segments = non_empty or segments[:1]
    if not other_segments:
        return first_segment
    if all(segment.grid.shares_lattice_with(first_segment.grid) for segment in other_segments):
        grid = first_segment.grid
    elif grid is None:
        grid = min(non_empty, key=lambda segment: segment.grid.spacing.prod()).grid
    union = build_union(segments, grid)
    notes = tuple(dict.fromkeys(note for segment in segments for note in segment.notes))
    return replace(first_segment, mask=union.mask, grid=union.grid, notes=notes)
