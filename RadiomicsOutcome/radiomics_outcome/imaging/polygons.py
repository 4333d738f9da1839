"""Rasterisation of closed polygons that lie on the slices of a grid."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from .regions import require_box_fits

# A polygon with this fraction of its voxels inside another is a hole in it, not a neighbour.
_NESTED_FRACTION = 0.9
# In pixels: covers coordinates that were rounded to 0.1 mm on pixels of about 1 mm.
_CENTRE_TOLERANCE = 0.06


def rasterise_polygons(
    polygons: Sequence[FloatArray], exclusive: bool = False, include_boundary: bool = False
) -> tuple[IntArray, BoolArray]:
    """Select the voxels whose centres are inside polygons.

    Args:
        polygons: Vertices as (slice, row, column) indices, with one slice index per polygon.
        exclusive: Whether every overlap is a hole. Otherwise overlapping polygons are united, and
            only a polygon inside another is a hole.
        include_boundary: Whether the polygons join the centres of a mask's boundary voxels.
            Vertices are then rounded, and centres on any edge are selected, those of holes too.

    Returns:
        The index of the first voxel of the bounding box, and the mask in that box.
    """
    if include_boundary:
        polygons = [np.rint(polygon) for polygon in polygons]
    points = np.concatenate(polygons)
    low, high = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    require_box_fits(high - low + 1, "The structure", "choose a smaller one")
    start, mask = low.astype(np.int64), np.zeros((high - low + 1).astype(np.int64), bool)
    by_slice: dict[int, dict[bytes, FloatArray]] = defaultdict(dict)
    for polygon in polygons:
        # Rounding sends a centre that lies on an edge the same way each time.
        vertices = np.round(polygon[:, 1:] - start[1:], 4)
        # A duplicate is no hole in itself. The two boundaries of a ring that is one voxel wide
        # can have the same vertices, and differ only in direction.
        identity = np.c_[vertices, np.roll(vertices, -1, axis=0)] if include_boundary else vertices
        key = np.unique(identity, axis=0).tobytes()
        by_slice[round(polygon[:, 0].mean()) - start[0]][key] = vertices
    for index, slice_polygons in by_slice.items():
        fills, boundaries = [], np.zeros(mask.shape[1:], bool)
        for vertices in slice_polygons.values():
            fills.append(_fill_polygon(vertices, mask.shape[1:]))
            if include_boundary:
                rows, columns = _list_edge_centres(vertices).T
                fills[-1][rows, columns] = boundaries[rows, columns] = True
        if exclusive:
            mask[index] = np.logical_xor.reduce(fills)
        else:
            mask[index] = _combine_nested(fills, 1 if include_boundary else _NESTED_FRACTION)
        mask[index] |= boundaries
    return start, mask


def are_on_centres(polygons: Sequence[FloatArray]) -> bool:
    """Return whether all (slice, row, column) vertices lie on pixel centres within their slices."""
    pixels = np.concatenate(polygons)[:, 1:]
    return bool(np.abs(pixels - np.rint(pixels)).max() < _CENTRE_TOLERANCE)


def is_boundary_chain(polygons: Sequence[FloatArray]) -> bool:
    """Return whether polygons on pixel centres can only be the traced boundary of a mask.

    Such a boundary has horizontal, vertical and diagonal edges only. A single rectangle is not
    evidence, because its corners can lie on centres by coincidence.
    """
    vertices = [np.rint(polygon[:, 1:]).astype(np.int64) for polygon in polygons]
    rows, columns = np.abs(np.concatenate([c - np.roll(c, 1, axis=0) for c in vertices])).T
    is_chain = ((rows == 0) | (columns == 0) | (rows == columns)).all()
    return bool(is_chain) and len(np.unique(np.concatenate(vertices), axis=0)) > 4


def _list_edge_centres(vertices: FloatArray) -> IntArray:
    """Return the pixel centres that lie on the edges of a polygon with integer `vertices`."""
    starts = vertices.astype(np.int64)
    edges = np.roll(starts, -1, axis=0) - starts
    counts = np.maximum(np.gcd(edges[:, 0], edges[:, 1]), 1)
    edge_indices = np.repeat(np.arange(len(edges)), counts)
    steps = np.arange(counts.sum()) - (np.cumsum(counts) - counts)[edge_indices]
    unit_steps = edges // counts[:, None]
    return np.asarray(starts[edge_indices] + unit_steps[edge_indices] * steps[:, None])


def _fill_polygon(vertices: FloatArray, shape: tuple[int, ...]) -> BoolArray:
    """Select pixel centres by the even-odd rule, which also leaves a keyhole's interior empty."""
    (y0, x0), (y1, x1) = vertices.T, np.roll(vertices, -1, axis=0).T
    row_indices = np.arange(shape[0])[:, None]
    row, edge = np.nonzero((y0 <= row_indices) != (y1 <= row_indices))
    crossing = x0[edge] + (row - y0[edge]) / (y1 - y0)[edge] * (x1 - x0)[edge]
    flips = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(flips, (row, np.ceil(crossing.round(6)).astype(np.int64)), True)
    return np.asarray(np.logical_xor.accumulate(flips, axis=1)[:, :-1])


def _combine_nested(fills: list[BoolArray], nested_fraction: float) -> BoolArray:
    """Unite `fills`, and subtract those that are nested in an odd number of larger ones."""
    fills = sorted(fills, key=np.count_nonzero, reverse=True)
    plane = fills[0].copy()
    for count, fill in enumerate(fills[1:], 1):
        if (pixel_indices := np.flatnonzero(fill)).size:
            depth = sum(
                larger.flat[pixel_indices].mean() >= nested_fraction for larger in fills[:count]
            )
            plane.flat[pixel_indices] = depth % 2 == 0
    return plane
