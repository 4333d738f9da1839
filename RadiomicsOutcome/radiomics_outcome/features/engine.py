"""The built-in feature engine: computes the requested features of one region on one image."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from operator import call
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.parallel import map_in_parallel
from ..imaging.grid import crop_to_bounding_box
from ..imaging.image import Image
from ..imaging.regions import AlignedMask
from ..imaging.resampling import Patch
from .catalogue import FILTERED_FAMILIES, SHAPE_FAMILIES
from .families import spatial
from .families.connected_components import count_components
from .families.firstorder import compute_firstorder_features, compute_histogram_features
from .families.glcm import compute_glcm_features
from .families.gldm_ngtdm import compute_gldm_features, compute_ngtdm_features
from .families.glrlm import compute_glrlm_features
from .families.itk_glcm import compute_itk_glcm_features
from .families.itk_glrlm import compute_itk_glrlm_features
from .families.itk_shape import compute_itk_shape_features, compute_itk_slice_features
from .families.ivh import compute_ivh_features
from .families.shape import MaskGeometry, compute_shape_2d_features, compute_shape_3d_features
from .families.values import FeatureValues, compute_weighted_mean, mark_undefined
from .families.zones import compute_gldzm_features, compute_glszm_features
from .filter_response import (
    FilterResponse,
    ResponseGetter,
    compute_filter_responses,
    describe_unusable_region,
    needs_levels,
    select_binned_names,
)
from .filtering import compute_filter_radius
from .image_types import FilterSpec
from .preparation import preprocess_region
from .protocol_part import ProtocolPart
from .undefined_values import substitute_constant

_TEXTURE_FUNCTIONS = {
    "glcm": compute_glcm_features,
    "glrlm": compute_glrlm_features,
    "glszm": compute_glszm_features,
    "gldzm": compute_gldzm_features,
    "gldm": compute_gldm_features,
    "ngtdm": compute_ngtdm_features,
}
_ITK_FUNCTIONS = {
    "itkshape": compute_itk_shape_features,
    "itkslice": compute_itk_slice_features,
    "itkglcm": compute_itk_glcm_features,
    "itkglrlm": compute_itk_glrlm_features,
}
# Below this voxel count, running a family on another thread costs more than it saves.
_MIN_VOXELS_FOR_FAMILY_THREADS = 20_000
# The same threshold for a whole filter, as the voxel count times the filter count.
_MIN_VALUES_FOR_FILTER_THREADS = 36_000
# Longest job first, which minimises the time for which a core is idle at the end.
_FAMILY_SCHEDULE = (
    "gldzm",
    "glrlm",
    "glcm",
    "glszm",
    "firstorder",
    "ngtdm",
    "gldm",
    "ivh",
    "histogram",
)
# These are sums over connected components, so they do not depend on the distance between them.
_ADDITIVE_SHAPE_NAMES = frozenset({"VoxelVolume", "MeshVolume", "SurfaceArea"})
EMPTY_AFTER_RESAMPLING_REASON = "the region is empty after resampling"


@dataclass(frozen=True)
class Measurement:
    """An engine's result for one region on one image.

    Attributes:
        values: By feature name, the value or the reason why it is undefined.
        grey_level_counts: The number of grey levels present, for each filter that was binned.
        component_count: The number of connected components that a non-additive shape feature
            spans, or 1 if no such feature was requested.
    """

    values: FeatureValues
    grey_level_counts: Mapping[str, int] = field(default_factory=dict)
    component_count: int = 1


def compute_features(
    image: Image,
    aligned_mask: AlignedMask,
    part: ProtocolPart,
    requested_features: Collection[str],
    threaded: bool,
) -> Measurement:
    """Preprocess and filter one region, and compute its features.

    Args:
        image: The image, in canonical orientation under IBSI conventions.
        aligned_mask: The non-empty region on the grid of `image`.
        part: The protocol part that defines the features.
        requested_features: Keys of `part.features`.
        threaded: Whether large regions may use several threads.

    Returns:
        A measurement with a value or a reason for each of `requested_features`, in that order.
    """
    names_by_filter = part.group_by_filter(requested_features)
    original_names = names_by_filter.get("original", {})
    filters = [
        spec
        for spec in part.filters
        if not names_by_filter.get(spec.name, {}).keys().isdisjoint(FILTERED_FAMILIES)
    ]
    compute_padding = partial(_compute_padding, filters, original_names, part.is_ibsi)
    patch = preprocess_region(image, aligned_mask, part, compute_padding, threaded)
    if not patch.mask.size:
        return Measurement(mark_undefined(requested_features, EMPTY_AFTER_RESAMPLING_REASON))

    voxel_count = int(np.count_nonzero(patch.mask))
    thread_families = threaded and voxel_count >= _MIN_VOXELS_FOR_FAMILY_THREADS
    thread_filters = thread_families or (
        threaded and voxel_count * len(filters) >= _MIN_VALUES_FOR_FILTER_THREADS
    )
    voxel_volume = prod(patch.intensities.spacing.tolist())
    geometry = MaskGeometry(patch.mask, patch.intensities.spacing, part.is_ibsi)
    results: dict[str, dict[str, FeatureValues]] = {name: {} for name in names_by_filter}
    grey_level_counts: dict[str, int] = {}

    def measure_filter(get_response: ResponseGetter, spec: FilterSpec) -> None:
        names = names_by_filter[spec.name]
        families = [family for family in _FAMILY_SCHEDULE if family in names]
        response = get_response(spec, needs_levels(names))
        if isinstance(response, FilterResponse) and response.levels:
            grey_level_counts[spec.name] = len(response.levels.present_levels)
        values = map_in_parallel(
            lambda family: _compute_filtered_family(
                response, voxel_volume, part.is_ibsi, family, names[family]
            ),
            families,
            thread_families,
        )
        results[spec.name].update(zip(families, values))
        if isinstance(response, FilterResponse) and (reason := response.find_collapse_reason(part)):
            for family in families:
                binned_names = select_binned_names(family, names[family])
                results[spec.name][family] |= mark_undefined(binned_names, reason)

    def measure_filters() -> None:
        get_response = compute_filter_responses(patch, part, filters, thread_families)
        map_in_parallel(partial(measure_filter, get_response), filters, thread_filters)

    def measure_unfiltered_family(family: str) -> None:
        results["original"][family] = _compute_unfiltered_family(
            patch, geometry, part, family, original_names[family]
        )

    def count_spanned_components() -> int:
        is_additive = _ADDITIVE_SHAPE_NAMES.issuperset(original_names.get("shape", ()))
        return 1 if is_additive or part.lesions != "union" else count_components(aligned_mask.mask)

    unfiltered_families = [family for family in original_names if family not in FILTERED_FAMILIES]
    jobs: list[Callable[[], Any]] = [
        measure_filters,
        *(partial(measure_unfiltered_family, family) for family in unfiltered_families),
        count_spanned_components,
    ]
    component_count = map_in_parallel(call, jobs, thread_filters)[-1]
    columns = zip(requested_features, map(part.features.__getitem__, requested_features))
    feature_values = {
        feature: results[filter_name][family][name]
        for feature, (_, _, filter_name, family, name, _) in columns
    }
    if part.fills_undefined_values:
        feature_values = {
            feature: substitute_constant(part.features[feature], value)
            for feature, value in feature_values.items()
        }
    return Measurement(feature_values, grey_level_counts, component_count)


def _compute_padding(
    filters: list[FilterSpec],
    original_families: Collection[str],
    is_ibsi: bool,
    spacing: FloatArray,
) -> FloatArray:
    """Return the number of voxels around the region that the filters and families read."""
    filter_radius = compute_filter_radius(filters, is_ibsi, spacing)
    if "spatial" in original_families or "pet" in original_families:
        return np.asarray(np.maximum(filter_radius, spatial.compute_peak_radius(spacing)))
    return np.asarray(np.maximum(filter_radius, 1 if "lbp" in original_families else 0))


def _compute_unfiltered_family(
    patch: Patch, geometry: MaskGeometry, part: ProtocolPart, family: str, names: Collection[str]
) -> FeatureValues:
    """Compute a family that is measured only on the original image."""
    spacing, settings = patch.intensities.spacing, part.setting
    needs_only_mask = family in SHAPE_FAMILIES and not settings.resegment_shape
    if not (needs_only_mask or patch.usable.any()):
        return mark_undefined(names, describe_unusable_region(part))
    if family in SHAPE_FAMILIES:
        if not needs_only_mask:
            geometry = replace(geometry, mask=crop_to_bounding_box(patch.usable)[1])
        if family == "shape2D":
            return compute_shape_2d_features(geometry, settings.slice_axis, names)
        return compute_shape_3d_features(geometry, names, part.fills_undefined_values)
    if family == "spatial":
        return spatial.compute_spatial_features(patch, geometry, names)
    if family == "pet":
        return spatial.compute_pet_features(patch, settings)
    if family == "lbp":
        return spatial.compute_lbp_features(patch)
    box = patch.intensities.read_box(patch.start, patch.stop)
    return _ITK_FUNCTIONS[family](box, patch.usable, spacing, names)


def _compute_filtered_family(
    response: FilterResponse | str,
    voxel_volume: float,
    is_ibsi: bool,
    family: str,
    names: Collection[str],
) -> FeatureValues:
    """Compute one of `FILTERED_FAMILIES`. A string `response` is the reason why there is none."""
    if isinstance(response, str):
        return mark_undefined(names, response)
    settings, levels = response.filter.settings, response.levels
    if family == "firstorder":
        return compute_firstorder_features(response.values, levels, voxel_volume, settings, is_ibsi)
    if family == "ivh":
        return compute_ivh_features(response.values, settings)
    assert levels is not None
    if family == "histogram":
        return compute_histogram_features(levels, settings, is_ibsi)
    compute_texture = _TEXTURE_FUNCTIONS[family]
    if settings.by_slice:
        weighted_values = (
            (1, compute_texture(slice_levels, settings, is_ibsi, names))
            for slice_levels in levels.iter_slices(settings.force_2d_dimension)
        )
        return compute_weighted_mean(weighted_values, names)
    return compute_texture(levels, settings, is_ibsi, names)
