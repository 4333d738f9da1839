"""The result type of a feature family: a value per feature, or the reason why it is undefined."""

from collections.abc import Iterable, Mapping, Sequence
from math import isnan

from ...core.arrays import FloatArray

FeatureValues = dict[str, float | str]

# Relative differences below this are treated as rounding error.
RELATIVE_TOLERANCE = 1e-9
CONSTANT_INTENSITY_REASON = "every voxel has the same value"
ONE_LEVEL_REASON = "the region has a single grey level"
NO_NEIGHBOURS_REASON = "no two voxels of the region are neighbours"
ZERO_DENOMINATOR_REASON = "its denominator is zero"


def mark_undefined(names: Iterable[str], reason: str) -> FeatureValues:
    """Mark features as undefined.

    Args:
        names: Feature names.
        reason: Explanation shown to the user.

    Returns:
        `reason` for each name.
    """
    return dict.fromkeys(names, reason)


def build_feature_values(
    names: Sequence[str],
    numbers: FloatArray,
    reason: str,
    reason_overrides: Mapping[str, str] | None = None,
) -> FeatureValues:
    """Pair a kernel's output with feature names.

    Args:
        names: Feature names.
        numbers: One value per name, NaN where undefined.
        reason: Default replacement for NaN.
        reason_overrides: Replacements for NaN by feature name.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    number_list = numbers.tolist()
    values: FeatureValues = dict(zip(names, number_list))
    if isnan(sum(number_list)):
        for name, number in zip(names, number_list):
            if isnan(number):
                values[name] = (reason_overrides or {}).get(name, reason)
    return values


def compute_weighted_mean(
    weighted_values: Iterable[tuple[float, FeatureValues]], names: Iterable[str]
) -> FeatureValues:
    """Average each feature over the slices or lesions in which it is defined.

    Args:
        weighted_values: A (weight, feature values) pair per slice or lesion.
        names: Feature names.

    Returns:
        Each feature's mean, or the first pair's reason if it is undefined in all.
    """
    weighted_values = list(weighted_values)
    means: FeatureValues = {}
    for name in names:
        defined_values = [
            (weight, value)
            for weight, values in weighted_values
            if not isinstance(value := values[name], str)
        ]
        total_weight = sum(weight for weight, _ in defined_values)
        means[name] = (
            sum(weight * value for weight, value in defined_values) / total_weight
            if defined_values
            else weighted_values[0][1][name]
        )
    return means
