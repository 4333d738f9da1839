"""Maximum distances between the vertices of a mask's mesh."""

from collections.abc import Sequence

import numpy as np

from ...core.arrays import Array, FloatArray
from ...core.jit import compile_kernel


def find_hull_candidates(cubes: Array, spacing: FloatArray) -> tuple[Array, list[float]]:
    """Find the mesh vertices that can be vertices of the convex hull.

    Args:
        cubes: Surface cubes from `find_surface_cubes`.
        spacing: Voxel size in mm, in (z, y, x) order.

    Returns:
        The result of `find_planar_hull_vertices`, with coordinates in half voxels.
    """
    return find_planar_hull_vertices(*_list_mesh_vertices(cubes), spacing / 2)


def find_planar_hull_vertices(
    points: Array, extent: Sequence[int], scale: FloatArray
) -> tuple[Array, list[float]]:
    """Select the points that are 2D hull vertices in all three planes through them.

    Every vertex of the 3D convex hull is such a point.

    Args:
        points: Integer coordinates in C order, one point per row.
        extent: Exclusive upper bound of the coordinates on each axis.
        scale: Length of one coordinate unit on each axis.

    Returns:
        The selected points, and the maximum in-plane distance perpendicular to each axis.
    """
    corner_counts = np.zeros(len(points), np.uint8)
    plane_diameters = []
    for axis in range(3):
        line_ends = np.full((extent[axis], extent[axis - 1], 2), -1, np.int32)
        plane_diameters.append(_scan_plane_hulls(points, scale, axis, line_ends, corner_counts))
    return points.compress(corner_counts == 3, axis=0), plane_diameters


@compile_kernel
def _list_mesh_vertices(cubes: Array) -> tuple[Array, tuple[int, int, int]]:
    """Return the boundary face midpoints in half voxels, and an upper bound per axis."""
    vertices = np.empty((3 * len(cubes) + 1, 3), np.int32)
    vertex_count, depth, height, width = np.uintp(0), 0, 0, 0
    for n in range(len(cubes)):
        z = 2 * cubes[n, 0]
        y = 2 * cubes[n, 1]
        x = 2 * cubes[n, 2]
        case = cubes[n, 3]
        depth = max(depth, z + 2)
        height = max(height, y + 2)
        width = max(width, x + 2)
        # Each cube handles the three edges from its corner 0 to corners 4, 3 and 1.
        for axis, corner in enumerate((4, 3, 1)):
            vertices[vertex_count, 0] = z + (axis == 0)
            vertices[vertex_count, 1] = y + (axis == 1)
            vertices[vertex_count, 2] = x + (axis == 2)
            vertex_count += np.uintp((case ^ case >> corner) & 1)
    return vertices[:vertex_count], (depth, height, width)


@compile_kernel
def compute_max_distance(points: FloatArray) -> float:
    """Compute the maximum Euclidean distance between two points.

    Args:
        points: Coordinates, one point per row.

    Returns:
        The distance, or 0 for fewer than two points.
    """
    flat, max_squared = points.ravel(), 0.0
    for i in range(len(points)):
        z, y, x = points[i, 0], points[i, 1], points[i, 2]
        # Counting vectorises, unlike a maximum, and a pair beyond max_squared is rare.
        farther_count = 0
        for n in range(i):
            farther_count += (
                _compute_squared_norm(flat[3 * n] - z, flat[3 * n + 1] - y, flat[3 * n + 2] - x)
                > max_squared
            )
        if farther_count:
            for n in range(i):
                max_squared = max(
                    max_squared,
                    _compute_squared_norm(points[n, 0] - z, points[n, 1] - y, points[n, 2] - x),
                )
    return float(np.sqrt(max_squared))


@compile_kernel
def _compute_squared_norm(z: float, y: float, x: float) -> float:
    return z * z + y * y + x * x


@compile_kernel
def _scan_plane_hulls(
    vertices: Array, scale: FloatArray, axis: int, line_ends: Array, corner_counts: Array
) -> float:
    """Increment `corner_counts` for each plane's hull vertices; return the maximum diameter.

    Uses Andrew's monotone chain on the two end points of each line, since no other point can be a
    hull vertex. `vertices` must ascend along every line, as they do in C order.
    """
    line_axis = np.uintp((axis + 2) % 3)
    column_axis = np.uintp((axis + 1) % 3)
    for n in range(len(vertices)):
        line_ends[np.uintp(vertices[n, np.uintp(axis)]), np.uintp(vertices[n, line_axis]), 1] = n
    for n in range(len(vertices) - 1, -1, -1):
        line_ends[np.uintp(vertices[n, np.uintp(axis)]), np.uintp(vertices[n, line_axis]), 0] = n
    hull = np.empty(2 * line_ends.shape[1], np.uintp)
    max_squared = 0.0
    hull_lines = np.empty(len(hull))
    hull_columns = np.empty(len(hull))
    for plane in range(len(line_ends)):
        hull_size = 0
        for side in range(2):
            start = hull_size
            for line in range(line_ends.shape[1]):
                vertex = line_ends[plane, line, side]
                if vertex < 0:
                    continue
                column = vertices[np.uintp(vertex), column_axis]
                while hull_size - start > 1:
                    a, b = np.uintp(hull_size - 2), np.uintp(hull_size - 1)
                    rise = (hull_columns[b] - hull_columns[a]) * (line - hull_lines[a])
                    chord = (column - hull_columns[a]) * (hull_lines[b] - hull_lines[a])
                    if (rise - chord) * (2 * side - 1) > 0:
                        break
                    hull_size -= 1
                hull[hull_size] = vertex
                hull_lines[hull_size] = line
                hull_columns[hull_size] = column
                hull_size += 1
        for n in range(hull_size):
            corner_counts[hull[n]] += corner_counts[hull[n]] == axis
            hull_lines[n] *= scale[line_axis]
            hull_columns[n] *= scale[column_axis]
            for other in range(n):
                max_squared = max(
                    max_squared,
                    _compute_squared_norm(
                        0.0,
                        hull_lines[n] - hull_lines[other],
                        hull_columns[n] - hull_columns[other],
                    ),
                )
    return float(np.sqrt(max_squared))
