"""Local binary patterns (LBP) in 3D: spherical harmonics and kurtosis on a sampled sphere."""

from itertools import combinations, product

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.errors import InputError
from ...core.parallel import map_in_parallel
from ..resampling import Patch
from .neighbourhood import check_kernel_radius, to_kernel_radius

# At this distance a voxel's weight in the cubic spline is below the rounding that decides ties.
_SPLINE_RADIUS = 32
_MAX_SUBDIVISIONS = 4
_MAX_LEVELS = 16
_MAX_BATCH_SAMPLES = 100_000
_RELATIVE_TOLERANCE = 1e-12


def compute_lbp_3d_radius(radius: float) -> IntArray:
    """Compute the kernel radius of `apply_lbp_3d`.

    Args:
        radius: Sampling radius in voxels.

    Returns:
        The radius in voxels on each axis.
    """
    return to_kernel_radius(radius + _SPLINE_RADIUS, None)


def apply_lbp_3d(
    patch: Patch, levels: int = 2, radius: float = 1, subdivision: int = 1, threaded: bool = False
) -> dict[str, FloatArray]:
    """Compute pyradiomics' 3D LBP maps, with zeros beyond the outermost voxel centres.

    Args:
        patch: The region and its surrounding intensities.
        levels: Number of spherical harmonic degrees.
        radius: Sampling radius in voxels.
        subdivision: Number of subdivisions of the icosphere.
        threaded: Whether to use multiple threads.

    Returns:
        The maps "m1" to "m<levels>" and the kurtosis "k" at the usable voxels. The kurtosis of
        constant samples is 0 instead of NaN.

    Raises:
        InputError: If `levels` or `subdivision` is out of range, or the padded box exceeds the
            voxel limit.
    """
    from scipy.ndimage import map_coordinates, spline_filter

    if not (1 <= levels <= _MAX_LEVELS and 0 <= subdivision <= _MAX_SUBDIVISIONS):
        raise InputError(
            f"A 3D LBP takes 1 to {_MAX_LEVELS} levels and 0 to {_MAX_SUBDIVISIONS} subdivisions; "
            f"got levels={levels}, subdivision={subdivision}."
        )
    kernel_radius = compute_lbp_3d_radius(radius)
    check_kernel_radius(patch, kernel_radius, f"An LBP of radius {radius:g}", "radius or region")
    start = np.maximum(patch.start - kernel_radius, 0)
    block = patch.intensities.read_box(start, patch.stop + kernel_radius)
    spline = spline_filter(block, mode="mirror")
    offsets = _build_icosphere(radius, subdivision)
    harmonics = [_compute_harmonics(degree, offsets / radius) for degree in range(levels)]
    voxels = np.argwhere(patch.usable) + patch.start
    maps = np.empty((levels + 1, len(voxels)))
    batch_size = _MAX_BATCH_SAMPLES // len(offsets)

    def fill_batch(batch_start: int) -> None:
        batch = slice(batch_start, batch_start + batch_size)
        points = voxels[batch, None] + offsets - start
        spheres = map_coordinates(spline, np.moveaxis(points, 2, 0), prefilter=False)
        pattern_bits = spheres >= block[tuple((voxels[batch] - start).T)][:, None]
        for degree, basis in enumerate(harmonics):
            weights = pattern_bits @ basis
            maps[degree, batch] = np.sqrt((weights @ (basis.T @ basis) * weights).sum(axis=1)).real
        maps[-1, batch] = _compute_excess_kurtosis(spheres)

    map_in_parallel(fill_batch, range(0, len(voxels), batch_size), threaded)
    return dict(zip([*(f"m{level + 1}" for level in range(levels)), "k"], maps))


def _build_icosphere(radius: float, subdivision: int) -> FloatArray:
    """Return the vertices of an icosahedron, subdivided `subdivision` times, on a sphere."""
    from scipy.spatial import ConvexHull

    golden = (1 + np.sqrt(5)) / 2
    rectangle = product((-1, 1), (-golden, golden), [0])
    vertices = np.array([np.roll(vertex, shift) for vertex in rectangle for shift in range(3)])
    vertices /= np.sqrt(2 + golden)
    for _ in range(subdivision):
        faces = np.sort(ConvexHull(vertices).simplices)
        edges = sorted({edge for face in faces for edge in combinations(face, 2)})
        vertices = _project_onto_sphere(
            np.vstack([vertices, vertices[np.array(edges)].mean(axis=1)]), radius
        )
    return vertices if subdivision else _project_onto_sphere(vertices, radius)


def _project_onto_sphere(points: FloatArray, radius: float) -> FloatArray:
    # Translate instead of scaling to match pyradiomics' rounding, which decides whether a point is
    # outside the image.
    lengths: FloatArray = np.linalg.norm(points, axis=1, keepdims=True)
    return points + points / lengths * (radius - lengths)


def _compute_harmonics(degree: int, directions: FloatArray) -> Array:
    """Return one column per order. As in pyradiomics, polar angle and azimuth are swapped."""
    from scipy.special import sph_harm_y

    as_polar = np.abs(np.arctan2(directions[:, 1:2], directions[:, :1]))
    as_azimuth = np.arccos(np.clip(directions[:, 2:], -1, 1))
    return np.asarray(sph_harm_y(degree, np.arange(-degree, degree + 1), as_polar, as_azimuth))


def _compute_excess_kurtosis(spheres: FloatArray) -> FloatArray:
    means = spheres.mean(axis=1)
    squares = (spheres - means[:, None]) ** 2
    variances = squares.mean(axis=1)
    has_variance = variances > (_RELATIVE_TOLERANCE * means) ** 2
    ratios = squares / np.where(has_variance, variances, 1)[:, None]
    return np.where(has_variance, (ratios**2).mean(axis=1) - 3, 0)
