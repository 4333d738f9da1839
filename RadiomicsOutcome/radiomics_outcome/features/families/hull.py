"""Convex hull of a mesh's vertices.

The coordinates are integers, so every orientation test is exact. Qhull gives the same result, but
takes longer than all of a region's other features.
"""

from itertools import count
from math import gcd

import numpy as np

from ...core.arrays import Array, FloatArray
from ...core.jit import compile_kernel


def compute_hull_area_and_volume(points: Array, scale: FloatArray) -> tuple[float, float]:
    """Compute the surface area and volume of the convex hull.

    Args:
        points: Distinct integer coordinates, not all coplanar.
        scale: Length of one coordinate unit on each axis.

    Returns:
        The area and the volume.
    """
    # Inserting points in a scattered order replaces only a few faces per point.
    stride = next(n for n in count(int(0.618 * len(points))) if gcd(n, len(points)) == 1)
    return _sum_area_and_volume(_build_face_planes(points.astype(np.float64), stride), scale)


@compile_kernel
def _sum_area_and_volume(planes: FloatArray, scale: FloatArray) -> tuple[float, float]:
    unit_volume = scale[0] * scale[1] * scale[2]
    area = 0.0
    volume = 0.0
    for face in range(planes.shape[1]):
        squared = 0.0
        for axis in range(3):
            squared += (planes[axis, face] * unit_volume / scale[axis]) ** 2
        area += np.sqrt(squared) / 2
        volume += planes[3, face]
    return area, volume * unit_volume / 6


@compile_kernel
def _set_face(
    points: FloatArray, a: int, b: int, c: int, face: int, corners: Array, planes: FloatArray
) -> None:
    corners[face, 0], corners[face, 1], corners[face, 2], planes[3, face] = a, b, c, 0.0
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        first = (points[b, u] - points[a, u]) * (points[c, v] - points[a, v])
        second = (points[b, v] - points[a, v]) * (points[c, u] - points[a, u])
        planes[axis, face] = first - second
        planes[3, face] += planes[axis, face] * points[a, axis]


@compile_kernel
def _build_face_planes(points: FloatArray, stride: int) -> FloatArray:
    """Build the hull incrementally and return one column per triangle.

    A column holds the outward normal, whose length is twice the area, and its dot product with a
    vertex. Each point replaces the faces visible from it with a cone over their horizon.
    """
    max_face_count = 2 * len(points) + 2
    corners = np.empty((max_face_count, 3), np.int64)
    planes = np.empty((4, max_face_count))
    heights = np.empty(max_face_count)
    edges = np.empty((3 * max_face_count, 2), np.int64)
    # Start from a two-sided triangle. Points coplanar with it are inserted again at the end.
    for third in range(2, len(points)):
        for side in range(2):
            _set_face(points, side, 1 - side, third, side, corners, planes)
        if planes[0, 0] or planes[1, 0] or planes[2, 0]:
            break
    face_count, iteration, iteration_count = 2, 0, len(points)
    while iteration < min(iteration_count, 2 * len(points)):
        point = iteration * stride % len(points)
        z, y, x = points[point, 0], points[point, 1], points[point, 2]
        iteration = iteration + 1
        iteration_count = iteration_count + (face_count == 2)
        visible_count = 0
        for face in range(face_count):
            heights[face] = (
                planes[0, face] * z + planes[1, face] * y + planes[2, face] * x - planes[3, face]
            )
            visible_count += heights[face] > 0
        edge_count, face = 0, face_count
        while edge_count < 3 * visible_count:
            face -= 1
            if heights[np.uintp(face)] > 0:
                face_count -= 1
                for n in range(3):
                    edges[edge_count + n, 0] = corners[face, n]
                    edges[edge_count + n, 1] = corners[face, n - 1]
                for n in range(3):
                    corners[face, n] = corners[face_count, n]
                for n in range(4):
                    planes[n, face] = planes[n, face_count]
                edge_count += 3
        # A horizon edge belongs to exactly one removed face.
        for edge in range(edge_count):
            end = edges[edge, 0]
            start = edges[edge, 1]
            is_shared = False
            for other in range(edge_count):
                is_shared |= (edges[other, 0] == start) & (edges[other, 1] == end)
            if not is_shared:
                _set_face(points, start, end, point, face_count, corners, planes)
                face_count += 1
    return planes[:, :face_count]
