"""Surface area and volume of a mask's marching-cubes mesh, without building the mesh."""

from functools import cache
from importlib.resources import files

import numpy as np

from ...core.arrays import Array, BoolArray, FloatArray, IntArray
from ...core.jit import compile_kernel

# Corner `n` of a cube is bit `n` of its case.
_CORNERS = np.array([(z, y, x) for z in (0, 1) for y, x in ((0, 0), (0, 1), (1, 1), (1, 0))])
_EDGES = (
    *((0, 1), (1, 2), (2, 3), (3, 0)),
    *((4, 5), (5, 6), (6, 7), (7, 4)),
    *((0, 4), (1, 5), (2, 6), (3, 7)),
)
# Each face's corners, with the same winding when seen from outside the cube.
_FACES = ((0, 1, 2, 3), (7, 6, 5, 4), (0, 4, 5, 1), (1, 5, 6, 2), (2, 6, 7, 3), (3, 7, 4, 0))


_MIDPOINTS = _CORNERS[np.array(_EDGES)].mean(axis=1)

# Three edges whose midpoints are a triangle's vertices, and the weight that it is counted with.
Triangle = tuple[int, int, int, float]


def _list_classic_triangles(case: int) -> list[Triangle]:
    """Return pyradiomics' triangles. Complementary cases share them, leaving holes at saddles."""
    edges = [int(digit, 16) for digit in _read_classic_table()[min(case, 255 - case)].strip("-")]
    edges = edges if case < 128 else edges[::-1]
    return [(a, b, c, 1) for a, b, c in zip(edges[::3], edges[1::3], edges[2::3])]


@cache
def _read_classic_table() -> list[str]:
    lines = (files(__package__) / "classic_triangles.txt").read_text("ascii").splitlines()
    return " ".join(line for line in lines if not line.startswith("#")).split()


def _list_watertight_triangles(case: int) -> list[Triangle]:
    """Triangulate the surface's loops on the cube's faces, giving a closed, symmetric mesh."""
    edge_between = {frozenset(ends): edge for edge, ends in enumerate(_EDGES)}
    next_edge: dict[int, int] = {}
    for face in _FACES:
        inside = [case >> corner & 1 for corner in face]
        edges = [edge_between[frozenset((face[n - 1], face[n]))] for n in range(4)]
        for first in range(4):
            if inside[first] and not inside[first - 1]:
                first_outside = next(n % 4 for n in range(first, first + 4) if not inside[n % 4])
                next_edge[edges[first]] = edges[first_outside]
    triangles: list[Triangle] = []
    while next_edge:
        edge, loop = next(iter(next_edge)), []
        while edge in next_edge:
            loop.append(edge)
            edge = next_edge.pop(edge)
        first = loop.index(min(loop))
        triangles += _average_flattest_fans((*loop[first:], *loop[:first]))
    return triangles


@cache
def _average_flattest_fans(loop: tuple[int, ...]) -> list[Triangle]:
    """Return the equally weighted fan triangulations of `loop` that have the fewest creases."""
    size = len(loop)
    steps = np.arange(1, size - 1)[:, None] * (0, 1, 1) + (0, 0, 1)
    fans = np.array(loop)[(np.arange(size)[:, None, None] + steps) % size]
    a, b, c = _MIDPOINTS[fans.transpose(2, 0, 1)]
    plane_distances = ((c - a)[:, 1:] * np.cross(b - a, c - a)[:, :-1]).sum(axis=2)
    crease_counts = np.count_nonzero(plane_distances, axis=1)
    flattest = fans[crease_counts == crease_counts.min()]
    return [(i, j, k, 1 / len(flattest)) for i, j, k in flattest.reshape(-1, 3).tolist()]


@cache
def _build_triangle_table(watertight: bool) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each triangle's case, first vertex and area vector, in voxel units."""
    list_triangles = _list_watertight_triangles if watertight else _list_classic_triangles
    rows = np.array([(case, *triangle) for case in range(256) for triangle in list_triangles(case)])
    a, b, c = _MIDPOINTS[rows[:, 1:4].astype(int).T]
    return rows[:, 0].astype(np.int64), a, np.cross(b - a, c - a) * rows[:, 4:] / 2


def find_surface_cubes(padded: BoolArray) -> Array:
    """Find the marching cubes that the surface intersects.

    Args:
        padded: Mask with a border of one empty voxel.

    Returns:
        One (z, y, x, case) row per cube.
    """
    flat, (_, height, width) = padded.view(np.uint8).ravel(), padded.shape
    squares = flat[: -width - 1] + 2 * flat[1:-width] + 4 * flat[width + 1 :] + 8 * flat[width:-1]
    cases = squares[: -height * width] + 16 * squares[height * width :]
    # The full cube, 255, wraps around to zero.
    return _unravel_cube_indices((cases + 1 > 1).nonzero()[0], cases, height, width)


@compile_kernel
def _unravel_cube_indices(flat_indices: IntArray, cases: Array, height: int, width: int) -> Array:
    cubes = np.empty((len(flat_indices), 4), np.int32)
    z = y = line_start = 0
    for n in range(len(flat_indices)):
        while flat_indices[n] >= line_start + width:
            line_start += width
            z, y = (z, y + 1) if y + 1 < height else (z + 1, 0)
        cubes[n, 0], cubes[n, 1], cubes[n, 2] = z, y, flat_indices[n] - line_start
        cubes[n, 3] = cases[np.uintp(flat_indices[n])]
    return cubes


def compute_mesh_area_and_volume(
    cubes: Array, spacing: FloatArray, watertight: bool
) -> tuple[float, float]:
    """Compute the surface area and volume of the mesh.

    Args:
        cubes: Surface cubes from `find_surface_cubes`.
        spacing: Voxel size in mm, in (z, y, x) order.
        watertight: Whether to use the closed mesh instead of pyradiomics', whose holes can make the
            volume of a scattered mask negative.

    Returns:
        The area in mm^2 and the volume in mm^3.
    """
    return _sum_triangles(
        cubes, *_build_triangle_table(watertight), spacing[0], spacing[1], spacing[2]
    )


@compile_kernel
def _sum_triangles(
    cubes: Array,
    cases: IntArray,
    vertices: FloatArray,
    normals: FloatArray,
    dz: float,
    dy: float,
    dx: float,
) -> tuple[float, float]:
    # By case: the sums of the cubes' three indices, and their count.
    sums = np.zeros((256, 4), np.int64)
    for n in range(len(cubes)):
        case = np.uintp(cubes[n, 3])
        for axis in range(3):
            sums[case, axis] += cubes[n, axis]
        sums[case, 3] += 1
    area = volume = 0.0
    for n in range(len(cases)):
        count = sums[cases[n], 3]
        if count:
            z, y, x = normals[n, 0] * dy * dx, normals[n, 1] * dz * dx, normals[n, 2] * dz * dy
            area += count * np.sqrt(z * z + y * y + x * x)
            for axis in range(3):
                volume += normals[n, axis] * (sums[cases[n], axis] + count * vertices[n, axis])
    return area, volume / 3 * dz * dy * dx
