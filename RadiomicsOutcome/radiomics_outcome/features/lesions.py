"""A protocol's `lesions` rule: how a region with several connected components is measured."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError, format_count
from ..imaging.regions import AlignedMask
from .engine import Measurement
from .families.connected_components import label_components
from .families.diameters import compute_max_distance
from .families.values import FeatureValues, compute_weighted_mean
from .protocol_part import ProtocolPart

# Computes the given features of one mask.
MeasureFunction = Callable[[AlignedMask, Collection[str]], Measurement]

_ZERO_WHEN_ABSENT = {("shape", "VoxelVolume"), ("lesions", "Count"), ("pet", "MTV"), ("pet", "TLG")}


def get_absent_values(part: ProtocolPart, features: Collection[str], reason: str) -> FeatureValues:
    """Return the `features` of an absent region or lesion: 0 for its size, otherwise `reason`."""
    columns = zip(features, map(part.features.__getitem__, features))
    return {
        feature: 0.0 if (column.family, column.name) in _ZERO_WHEN_ABSENT else reason
        for feature, column in columns
    }


def measure_lesions(
    measure_mask: MeasureFunction,
    aligned_mask: AlignedMask,
    spacing: FloatArray,
    part: ProtocolPart,
    requested_features: Collection[str],
) -> Measurement:
    """Measure a region under the rule `part.lesions`, and compute the `lesions` family.

    Args:
        measure_mask: Computes features of the region or of one connected component.
        aligned_mask: The non-empty region.
        spacing: Spacing of the image in mm.
        part: The protocol part.
        requested_features: Keys of `part.features`.

    Returns:
        All of `requested_features`, with the grey level and component counts of the first mask
        that was measured.
    """
    lesion_features = []
    if "lesions" in part.feature_classes:
        lesion_features = [
            feature for feature in requested_features if part.features[feature].family == "lesions"
        ]
    if part.lesions == "union" and not lesion_features:
        return measure_mask(aligned_mask, requested_features)
    components = _split_components(aligned_mask)
    lesion_values = _compute_lesion_family(components, spacing)
    values: FeatureValues = {
        feature: lesion_values[part.features[feature].name] for feature in lesion_features
    }
    other_features = [feature for feature in requested_features if feature not in values]
    measurements: list[Measurement] = []
    if part.lesions == "each":
        for rank, features in _group_by_rank(other_features).items():
            if rank < len(components):
                measurements.append(measure_mask(components[rank], features))
                values |= measurements[-1].values
            else:
                count_text = format_count(len(components), "connected component")
                values |= get_absent_values(part, features, f"the region has only {count_text}")
    elif other_features:
        masks_by_rule = {"union": [aligned_mask], "largest": components[:1], "weighted": components}
        masks = masks_by_rule[part.lesions]
        measurements = [measure_mask(mask, other_features) for mask in masks]
        values |= _average_by_volume(masks, measurements, other_features)
    return replace(
        measurements[0] if measurements else Measurement({}),
        values={feature: values[feature] for feature in requested_features},
    )


def select_map_components(
    aligned_mask: AlignedMask, part: ProtocolPart, requested_features: list[str]
) -> list[tuple[AlignedMask, list[str]]]:
    """Return the masks that get feature maps under `part.lesions`, each with its features.

    Raises:
        InputError: The rule averages several components, or no requested lesion exists.
    """
    if part.lesions == "union":
        return [(aligned_mask, requested_features)]
    components = _split_components(aligned_mask)
    if part.lesions == "weighted" and len(components) > 1:
        raise InputError("A mean over several lesions has no map; use another 'lesions' rule.")
    features_by_rank = (
        _group_by_rank(requested_features) if part.lesions == "each" else {0: requested_features}
    )
    if (min_rank := min(features_by_rank)) >= len(components):
        raise InputError(f"There is no lesion {min_rank + 1} to map; choose a lower number.")
    return [
        (components[rank], features)
        for rank, features in features_by_rank.items()
        if rank < len(components)
    ]


def _compute_lesion_family(components: list[AlignedMask], spacing: FloatArray) -> dict[str, float]:
    centroids = np.array(
        [component.start + np.argwhere(component.mask).mean(axis=0) for component in components]
    )
    return {
        "Count": float(len(components)),
        "LargestDistance": compute_max_distance(centroids * spacing),
    }


def _average_by_volume(
    masks: list[AlignedMask], measurements: list[Measurement], features: list[str]
) -> FeatureValues:
    if len(masks) == 1:
        return measurements[0].values
    weighted_values = [
        (float(np.count_nonzero(aligned_mask.mask)), measurement.values)
        for aligned_mask, measurement in zip(masks, measurements)
    ]
    return compute_weighted_mean(weighted_values, features)


def _group_by_rank(features: Collection[str]) -> dict[int, list[str]]:
    """Group `features` by their `_lesionN` suffix, as the zero-based rank N - 1."""
    features_by_rank: dict[int, list[str]] = {}
    for feature in features:
        features_by_rank.setdefault(int(feature.rpartition("_lesion")[2]) - 1, []).append(feature)
    return features_by_rank


def _split_components(aligned_mask: AlignedMask) -> list[AlignedMask]:
    """Return the connected components, largest first."""
    from scipy.ndimage import find_objects

    labels = label_components(aligned_mask.mask)
    return [
        replace(
            aligned_mask,
            start=aligned_mask.start + [axis_slice.start for axis_slice in box],
            mask=labels[box] == label,
        )
        for label, box in enumerate(find_objects(labels), 1)
    ]
