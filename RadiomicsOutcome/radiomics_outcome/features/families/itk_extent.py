"""Feret diameter and the bounding boxes of ITK's label geometry filter."""

from math import atan2, pi, sqrt

import numpy as np

from ...core.arrays import Array, BoolArray, FloatArray
from .diameters import compute_max_distance, find_planar_hull_vertices
from .itk_axes import TIED_MOMENTS_REASON, find_tied_moments, normalise_axis_sign
from .itk_common import number_features
from .shape import compute_moment_sums
from .values import FeatureValues

_MM3_PER_CM3 = 1000


def find_hull_voxels(mask: BoolArray) -> Array:
    """Find the voxels that can be vertices of a mask's convex hull.

    Args:
        mask: Boolean mask of the region.

    Returns:
        One (z, y, x) index per row.
    """
    z, y = np.nonzero(mask.any(axis=2))
    rows = mask[z, y]
    first = rows.argmax(axis=1)
    last = mask.shape[2] - 1 - rows[:, ::-1].argmax(axis=1)
    row_ends = np.stack([z, y, first, z, y, last], axis=1).reshape(-1, 2, 3)
    voxels = row_ends[np.stack([first >= 0, last > first], axis=1)].astype(np.int32)
    return find_planar_hull_vertices(voxels, mask.shape, np.ones(3))[0]


def compute_feret_diameter(vertices: Array, spacing: FloatArray) -> float:
    """Compute the maximum distance between voxel centres.

    ITK compares every pair of surface voxels instead, which takes seconds.

    Args:
        vertices: Hull vertices from `find_hull_voxels`.
        spacing: Voxel size in mm, in (z, y, x) order.

    Returns:
        The diameter in mm.
    """
    return compute_max_distance(vertices * spacing)


def compute_label_geometry(mask: BoolArray, vertices: Array, spacing: FloatArray) -> FeatureValues:
    """Compute ITK's label geometry features.

    As in ITK, they are computed from voxel indices; only the volumes use `spacing`.

    Args:
        mask: Boolean mask of the region.
        vertices: Hull vertices from `find_hull_voxels`.
        spacing: Voxel size in mm, in (z, y, x) order.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    sums = compute_moment_sums(mask.view(np.uint8)).astype(np.float64)
    centre = sums[3, :3] / sums[3, 3]
    covariance = sums[:3, :3] / sums[3, 3] - np.outer(centre, centre)
    moments, axes = np.linalg.eigh(covariance + np.eye(3) / 12)
    tied_flags = find_tied_moments(moments)
    voxel_volume = float(spacing.prod()) / _MM3_PER_CM3
    sizes = np.ptp(vertices @ axes, axis=0) + 1
    x, y, _ = normalise_axis_sign(axes[::-1, -1])
    orientation = atan2(y, x) % pi if x or y else "the major axis is perpendicular to the slices"
    oriented_sizes = [
        TIED_MOMENTS_REASON if is_tied else size for size, is_tied in zip(sizes, tied_flags)
    ]
    return {
        "BoundingBoxVolume": mask.size * voxel_volume,
        **number_features("BoundingBoxSize", mask.shape[::-1]),
        "OrientedBoundingBoxVolume": TIED_MOMENTS_REASON
        if tied_flags.any()
        else float(sizes.prod()) * voxel_volume,
        **number_features("OrientedBoundingBoxSize", oriented_sizes[::-1]),
        "Eccentricity": sqrt(1 - moments[0] / moments[-1]),
        "Orientation": TIED_MOMENTS_REASON if tied_flags[-1] else orientation,
    }
