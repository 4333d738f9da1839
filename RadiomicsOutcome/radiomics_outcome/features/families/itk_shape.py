"""ITK-style shape and intensity features of a region and of its largest axial slice."""

from collections.abc import Collection

from ...core.arrays import BoolArray, FloatArray
from .itk_common import crop_to_largest_component, select_largest_component
from .itk_extent import compute_feret_diameter, compute_label_geometry, find_hull_voxels
from .itk_label_map import compute_label_map_features
from .values import FeatureValues


def compute_itk_shape_features(
    box: FloatArray, mask: BoolArray, spacing: FloatArray, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the 3D features of the largest connected component.

    Args:
        box: Intensities in the bounding box of `mask`.
        mask: Boolean mask of the region.
        spacing: Voxel size in mm, in (z, y, x) order.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    box, mask = crop_to_largest_component(box, mask)
    vertices = find_hull_voxels(mask)
    values = compute_label_geometry(mask, vertices, spacing)
    values["FeretDiameter"] = compute_feret_diameter(vertices, spacing)
    if values.keys() >= set(requested_features):
        return values
    return values | compute_label_map_features(box, mask, spacing)


def compute_itk_slice_features(
    box: FloatArray, mask: BoolArray, spacing: FloatArray, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the 2D features of the largest connected component in the largest axial slice.

    Args:
        box: Intensities in the bounding box of `mask`.
        mask: Boolean mask of the region.
        spacing: Voxel size in mm, in (z, y, x) order.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    box, mask = crop_to_largest_component(box, mask)
    slice_index = mask.sum(axis=(1, 2)).argmax()
    component = select_largest_component(mask[slice_index])
    values = compute_label_map_features(box[slice_index], component, spacing[1:])
    if "FeretDiameter" in requested_features:
        values["FeretDiameter"] = compute_feret_diameter(find_hull_voxels(component[None]), spacing)
    return values
