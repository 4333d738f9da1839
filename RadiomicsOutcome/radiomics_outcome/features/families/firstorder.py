"""First-order and intensity histogram features, which ignore voxel positions."""

import numpy as np

from ...core.arrays import FloatArray
from ...core.jit import compile_kernel, compile_summing_kernel
from ..settings import ProtocolSettings
from .entropy import compute_entropy_and_uniformity
from .lattice import GreyLevels
from .values import (
    CONSTANT_INTENSITY_REASON,
    ONE_LEVEL_REASON,
    ZERO_DENOMINATOR_REASON,
    FeatureValues,
    build_feature_values,
    mark_undefined,
)

NAMES = (
    *("Minimum", "10Percentile", "Median", "90Percentile", "Maximum"),
    *("Range", "InterquartileRange"),
    *("Mean", "Variance", "StandardDeviation", "Skewness", "Kurtosis"),
    *("MeanAbsoluteDeviation", "MedianAbsoluteDeviation", "RobustMeanAbsoluteDeviation"),
    *("CoefficientOfVariation", "QuartileCoefficientOfDispersion"),
    *("Energy", "TotalEnergy", "RootMeanSquared"),
)
BINNED_NAMES = ("Entropy", "Uniformity")
_UNDEFINED_REASONS = {
    "CoefficientOfVariation": ZERO_DENOMINATOR_REASON,
    "QuartileCoefficientOfDispersion": ZERO_DENOMINATOR_REASON,
    "RobustMeanAbsoluteDeviation": "no voxel lies between the 10th and 90th percentiles",
}
_GRADIENT_NAMES = (
    "MaximumGradient",
    "MaximumGradientLevel",
    "MinimumGradient",
    "MinimumGradientLevel",
)


def compute_firstorder_features(
    values: FloatArray,
    levels: GreyLevels | None,
    voxel_volume: float,
    settings: ProtocolSettings,
    ibsi: bool,
) -> FeatureValues:
    """Compute the first-order statistics of a region's intensities.

    Args:
        values: Intensities of the region's voxels.
        levels: The discretised region, or None to omit `BINNED_NAMES`.
        voxel_volume: Volume of one voxel in mm^3.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    statistics = np.empty(len(NAMES))
    shift = float(settings.voxel_array_shift)
    compute_statistics(
        np.sort(values), shift, voxel_volume, ibsi, settings.sample_variance, statistics
    )
    features = build_feature_values(
        NAMES, statistics, CONSTANT_INTENSITY_REASON, _UNDEFINED_REASONS
    )
    if levels:
        features.update(zip(BINNED_NAMES, compute_entropy_and_uniformity(levels.histogram)))
    return features


def compute_histogram_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool
) -> FeatureValues:
    """Compute IBSI's intensity histogram features.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    statistics = np.empty(len(NAMES))
    sorted_values = np.repeat(levels.present_levels, levels.histogram.astype(int))
    compute_statistics(sorted_values, 0.0, 1.0, ibsi, settings.sample_variance, statistics)
    values = build_feature_values(NAMES, statistics, ONE_LEVEL_REASON, _UNDEFINED_REASONS)
    values |= dict(zip(BINNED_NAMES, compute_entropy_and_uniformity(levels.histogram)))
    modes = levels.present_levels[levels.histogram == levels.histogram.max()]
    values["Mode"] = float(modes[np.abs(modes - sorted_values.mean()).argmin()])
    counts = np.bincount(levels.present_levels.astype(int), levels.histogram)[1:]
    if len(levels.present_levels) == 1:
        return values | mark_undefined(_GRADIENT_NAMES, ONE_LEVEL_REASON)
    gradient = np.gradient(counts)
    gradient_extrema = gradient.max(), gradient.argmax() + 1, gradient.min(), gradient.argmin() + 1
    return values | dict(zip(_GRADIENT_NAMES, map(float, gradient_extrema)))


@compile_kernel
def _compute_quantile(sorted_values: FloatArray, quantile: float) -> float:
    """Interpolate linearly, with the same rounding as `np.quantile`."""
    position = (len(sorted_values) - 1) * quantile
    index, fraction = int(position), position - int(position)
    below = sorted_values[index]
    above = sorted_values[min(index + 1, len(sorted_values) - 1)]
    gap = above - below
    return float(below + gap * fraction if fraction < 0.5 else above - gap * (1 - fraction))


@compile_summing_kernel
def _compute_mean(sorted_values: FloatArray) -> float:
    """Return the mean, which is exact for constant values."""
    total = 0.0
    for n in range(len(sorted_values)):
        total += sorted_values[n]
    return float(
        sorted_values[0] if sorted_values[0] == sorted_values[-1] else total / len(sorted_values)
    )


@compile_summing_kernel
def _sum_deviation_powers(values: FloatArray, centre: float) -> tuple[float, float, float, float]:
    """Return the sums of abs(d), d**2, d**3 and d**4, where d = value - centre."""
    first = second = third = fourth = 0.0
    for n in range(len(values)):
        deviation = values[n] - centre
        square = deviation * deviation
        first += abs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
    return first, second, third, fourth


@compile_kernel
def compute_statistics(
    sorted_values: FloatArray,
    shift: float,
    voxel_volume: float,
    excess_kurtosis: bool,
    sample_variance: bool,
    statistics: FloatArray,
) -> None:
    """Compute the statistics listed in `NAMES`.

    Args:
        sorted_values: Intensities in ascending order.
        shift: Offset added to the intensities for the energy features.
        voxel_volume: Volume of one voxel in mm^3.
        excess_kurtosis: Whether to subtract 3 from the kurtosis.
        sample_variance: Whether to divide the variance by N - 1 instead of N.
        statistics: Output, in the order of `NAMES`; NaN where undefined.
    """
    count = len(sorted_values)
    mean = _compute_mean(sorted_values)
    p10 = _compute_quantile(sorted_values, 0.1)
    median = _compute_quantile(sorted_values, 0.5)
    p90 = _compute_quantile(sorted_values, 0.9)
    p25 = _compute_quantile(sorted_values, 0.25)
    p75 = _compute_quantile(sorted_values, 0.75)
    mean_deviation_sum, second, third, fourth = _sum_deviation_powers(sorted_values, mean)
    median_deviation_sum = _sum_deviation_powers(sorted_values, median)[0]
    below_count = above_count = 0
    for n in range(count):
        below_count += sorted_values[n] < p10
        above_count += sorted_values[n] > p90
    central = sorted_values[below_count : count - above_count]
    robust_deviation = np.nan
    if len(central):
        robust_deviation = _sum_deviation_powers(central, _compute_mean(central))[0] / len(central)
    population_variance = second / count
    variance = second / (count - sample_variance)
    mean_square = population_variance + (mean + shift) ** 2
    # A denominator below tolerance is rounding error, such as the mean after normalisation.
    tolerance = 1e-12 * mean_deviation_sum / count
    # fmt: off
    results = (
        sorted_values[0], p10, median, p90, sorted_values[-1],
        sorted_values[-1] - sorted_values[0], p75 - p25,
        mean, variance, np.sqrt(variance),
        third / count / population_variance**1.5,
        fourth / count / population_variance**2 - 3 * excess_kurtosis,
        mean_deviation_sum / count, median_deviation_sum / count, robust_deviation,
        np.sqrt(variance) / mean if abs(mean) > tolerance else np.nan,
        (p75 - p25) / (p75 + p25) if abs(p75 + p25) > tolerance else np.nan,
        mean_square * count, mean_square * count * voxel_volume, np.sqrt(mean_square),
    )
    # fmt: on
    for index in range(len(results)):
        statistics[index] = results[index]
