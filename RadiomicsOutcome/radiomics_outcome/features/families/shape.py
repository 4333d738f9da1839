"""Shape features in 3D and 2D."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from math import hypot, pi, prod, sqrt

import numpy as np

from ...core.arrays import Array, BoolArray, FloatArray, IntArray
from ...core.jit import compile_kernel
from .diameters import compute_max_distance, find_hull_candidates
from .hull import compute_hull_area_and_volume
from .lattice import pad_mask
from .mesh import compute_mesh_area_and_volume, find_surface_cubes
from .values import ZERO_DENOMINATOR_REASON, FeatureValues, mark_undefined

ONE_SLICE_REASON = "the region lies on one slice, so it has no 3D shape"
_AXIS_FEATURES = {"MajorAxisLength", "MinorAxisLength", "LeastAxisLength", "Elongation", "Flatness"}


@dataclass(frozen=True, eq=False)
class MaskGeometry:
    """A mask cropped to its bounding box, with cached results that several features share."""

    mask: BoolArray
    spacing: FloatArray
    ibsi: bool

    @cached_property
    def cubes(self) -> Array:
        """The marching cubes that the surface intersects."""
        return find_surface_cubes(pad_mask(self.mask))

    @cached_property
    def area_and_volume(self) -> tuple[float, float]:
        """The mesh's surface area in mm^2 and volume in mm^3."""
        return compute_mesh_area_and_volume(self.cubes, self.spacing, watertight=self.ibsi)

    @cached_property
    def moments(self) -> IntArray:
        """The result of `compute_moment_sums` for the mask."""
        return compute_moment_sums(np.ascontiguousarray(self.mask).view(np.uint8))

    def compute_axis_lengths(self) -> list[float]:
        """Return the principal axis lengths in mm, longest first."""
        variances = np.linalg.eigvalsh(_compute_covariance(self.moments, self.spacing, self.ibsi))
        return [4 * sqrt(max(variance, 0)) for variance in variances[::-1].tolist()]


def compute_shape_3d_features(
    geometry: MaskGeometry, requested_features: Collection[str], accepts_one_slice: bool = False
) -> FeatureValues:
    """Compute the 3D shape features.

    Args:
        geometry: The region's mask and cached geometry.
        requested_features: Names of the features to compute; others may be returned too.
        accepts_one_slice: Whether to measure a region that is one voxel thick, as pyradiomics does.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    mask, spacing = geometry.mask, geometry.spacing
    values: FeatureValues = {"VoxelVolume": int(np.count_nonzero(mask)) * prod(spacing.tolist())}
    is_on_one_slice = 1 in mask.shape
    # A region of one voxel along another axis does not show its extent within the slices.
    if "LongAxisDiameter" in requested_features and (mask.shape[0] == 1 or not is_on_one_slice):
        values["LongAxisDiameter"] = find_hull_candidates(geometry.cubes, spacing)[1][0]
    if mask.shape.count(1) > int(accepts_one_slice):
        return mark_undefined(requested_features, ONE_SLICE_REASON) | values
    joined_names = " ".join(requested_features)
    if not _AXIS_FEATURES.isdisjoint(requested_features) or "AEE" in joined_names:
        major, minor, least = geometry.compute_axis_lengths()
        values |= {
            "MajorAxisLength": major,
            "MinorAxisLength": minor,
            "LeastAxisLength": least,
            "Elongation": minor / major,
            "Flatness": least / major,
        }
    if values.keys() >= set(requested_features):
        return values
    if "Diameter" in joined_names or "Hull" in joined_names:
        vertices, plane_diameters = find_hull_candidates(geometry.cubes, spacing)
        values["Maximum3DDiameter"] = compute_max_distance(vertices * (spacing / 2))
        for plane, diameter in zip(("Slice", "Column", "Row"), plane_diameters):
            values[f"Maximum2DDiameter{plane}"] = diameter
    if not values.keys() >= set(requested_features):
        area, volume = geometry.area_and_volume
        if not volume:
            return mark_undefined(requested_features, "the mesh encloses no volume") | values
        sphericity = (36 * pi * volume**2) ** (1 / 3) / area
        values |= {
            "MeshVolume": volume,
            "SurfaceArea": area,
            "SurfaceVolumeRatio": area / volume,
            "Sphericity": sphericity,
            "SphericalDisproportion": 1 / sphericity,
            "Compactness1": volume / (sqrt(pi) * area**1.5),
            "Compactness1AsPrinted": volume / (sqrt(pi) * area ** (2 / 3)),
            "Compactness2": sphericity**3,
            "Asphericity": 1 / sphericity - 1,
        }
        for enclosure in ("AEE", "AABB", "ConvexHull"):
            if enclosure not in joined_names:
                continue
            if enclosure == "AEE":
                outer_area, outer_volume = _measure_ellipsoid(major / 2, minor / 2, least / 2)
            elif enclosure == "AABB":
                outer_area, outer_volume = _measure_bounding_box(mask, spacing)
            else:
                outer_area, outer_volume = compute_hull_area_and_volume(vertices, spacing / 2)
            densities = {f"AreaDensity{enclosure}": area, f"VolumeDensity{enclosure}": volume}
            for (name, mesh_measure), outer_measure in zip(
                densities.items(), (outer_area, outer_volume)
            ):
                values[name] = (
                    mesh_measure / outer_measure if outer_measure else ZERO_DENOMINATOR_REASON
                )
    return values


def _measure_bounding_box(mask: BoolArray, spacing: FloatArray) -> tuple[float, float]:
    """Return the area and volume of the axis-aligned bounding box."""
    a, b, c = (mask.shape * spacing).tolist()
    return 2 * (a * b + b * c + c * a), a * b * c


def _measure_ellipsoid(a: float, b: float, c: float) -> tuple[float, float]:
    """Return area and volume. The area is IBSI's series in closed form, not the exact area."""
    from scipy.special import elliprg

    if c < 1e-6 * a:
        return 0, 0
    return 4 * pi * b * float(elliprg(a**2, b**2, c**2)), 4 / 3 * pi * a * b * c


def compute_shape_2d_features(
    geometry: MaskGeometry, slice_axis: int | None, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the shape features of a region that lies in one slice.

    Args:
        geometry: The region's mask and cached geometry.
        slice_axis: Array axis perpendicular to the slice, or None to accept any axis.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    mask, spacing = geometry.mask, geometry.spacing
    singleton_axes = [
        axis for axis in range(3) if mask.shape[axis] == 1 and slice_axis in (None, axis)
    ]
    if not singleton_axes:
        return mark_undefined(
            requested_features, "the region spans several slices, so it has no 2D shape"
        )
    height, width = (
        size for axis, size in enumerate(spacing.tolist()) if axis != singleton_axes[0]
    )
    plane = np.moveaxis(pad_mask(mask), singleton_axes[0], 0)[1].view(np.uint8)
    cases = plane[:-1, :-1] + 2 * plane[:-1, 1:] + 4 * plane[1:, 1:] + 8 * plane[1:, :-1]
    case_counts = np.bincount(cases.ravel(), minlength=16).tolist()
    convex = sum(case_counts[case] for case in (1, 2, 4, 8)) + 2 * (
        case_counts[5] + case_counts[10]
    )
    concave = sum(case_counts[case] for case in (7, 11, 13, 14))
    along_rows = case_counts[3] + case_counts[12]
    along_columns = case_counts[6] + case_counts[9]
    pixel_count = float(np.count_nonzero(mask))
    surface = float(pixel_count - (convex - concave) / 8) * height * width
    perimeter = float(
        (convex + concave) * hypot(height, width) / 2 + along_rows * width + along_columns * height
    )
    major, minor, _ = geometry.compute_axis_lengths()
    sphericity = 2 * sqrt(pi * surface) / perimeter
    return {
        "MeshSurface": surface,
        "PixelSurface": pixel_count * height * width,
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / surface,
        "Sphericity": sphericity,
        "SphericalDisproportion": 1 / sphericity,
        "MaximumDiameter": find_hull_candidates(geometry.cubes, spacing)[1][singleton_axes[0]],
        "MajorAxisLength": major,
        "MinorAxisLength": minor,
        "Elongation": minor / major if major else "the region is a single voxel",
    }


@compile_kernel
def _compute_covariance(sums: IntArray, spacing: FloatArray, sample_variance: bool) -> FloatArray:
    """Return the lower triangle of the covariance of the voxel coordinates."""
    count, covariance = sums[3, 3], np.zeros((3, 3))
    for a in range(3):
        for b in range(a + 1):
            scatter = sums[a, b] - sums[3, a] * (sums[3, b] / count)
            covariance[a, b] = scatter * (spacing[a] * spacing[b]) / max(count - sample_variance, 1)
    return covariance


@compile_kernel
def compute_moment_sums(mask: Array) -> IntArray:
    """Sum the pairwise products of (z, y, x, 1) over a mask's voxels.

    Args:
        mask: The mask as uint8 zeros and ones.

    Returns:
        A 4 x 4 matrix, of which only the lower triangle is valid.
    """
    sums = np.zeros((4, 4), np.int64)
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            count = x_sum = x_squared_sum = 0
            for x in range(mask.shape[2]):
                inside = np.int64(mask[z, y, x])
                count += int(inside)
                x_sum += int(x & -inside)
                x_squared_sum += int(x * x & -inside)
            for n, value in enumerate((z * count, y * count, x_sum, count)):
                sums[n, 0] += z * value
                sums[n, 1] += y * value
            sums[2, 2] += x_squared_sum
            sums[3, 2] += x_sum
            sums[3, 3] += count
    return sums
