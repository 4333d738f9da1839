"""Shape and intensity features of ITK's statistics label map, in 2D or 3D."""

from math import sqrt

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from .firstorder import NAMES, compute_statistics
from .itk_axes import (
    NO_THICKNESS_REASON,
    RELATIVE_TOLERANCE,
    compute_principal_features,
    zero_negligible_moments,
)
from .itk_common import BIN_COUNT, number_features
from .values import CONSTANT_INTENSITY_REASON, FeatureValues, build_feature_values, mark_undefined


def compute_label_map_features(
    box: FloatArray, mask: BoolArray, spacing: FloatArray
) -> FeatureValues:
    """Compute shape and intensity features with ITK's label statistics filter.

    Args:
        box: Intensities in the bounding box of `mask`.
        mask: Boolean mask of the region.
        spacing: Voxel size in mm, in array axis order.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    import SimpleITK as sitk

    label, image = (
        sitk.GetImageFromArray(array, isVector=False) for array in (mask.astype(np.uint8), box)
    )
    for itk_image in (label, image):
        itk_image.SetSpacing(spacing[::-1].tolist())
    statistics = sitk.LabelIntensityStatisticsImageFilter()
    statistics.ComputeFeretDiameterOff()
    statistics.ComputePerimeterOn()
    statistics.SetNumberOfBins(BIN_COUNT)
    statistics.Execute(label, image)

    values = box[mask]
    moments = zero_negligible_moments(np.array(statistics.GetPrincipalMoments(1)))
    weighted = compute_principal_features(
        zero_negligible_moments(np.array(statistics.GetWeightedPrincipalMoments(1))),
        np.array(statistics.GetWeightedPrincipalAxes(1)),
        "intensities of mixed sign leave a weighted moment that is not positive",
    )
    if abs(values.sum()) <= RELATIVE_TOLERANCE * np.abs(values).sum() or not any(
        statistics.GetWeightedPrincipalMoments(1)
    ):
        weighted = mark_undefined(
            weighted, "the intensities sum to zero, so they cannot be weights"
        )
    ellipsoid = statistics.GetEquivalentEllipsoidDiameter(1) if moments[0] > 0 else None
    return {
        "PhysicalSize": statistics.GetPhysicalSize(1),
        "NumberOfPixels": float(len(values)),
        "NumberOfLines": float(len(values) - np.count_nonzero(mask[..., 1:] & mask[..., :-1])),
        "Perimeter": statistics.GetPerimeter(1),
        "Roundness": statistics.GetRoundness(1),
        "EquivalentSphericalPerimeter": statistics.GetEquivalentSphericalPerimeter(1),
        "EquivalentSphericalRadius": statistics.GetEquivalentSphericalRadius(1),
        **number_features(
            "EquivalentEllipsoidDiameter", ellipsoid or [NO_THICKNESS_REASON] * mask.ndim
        ),
        **compute_principal_features(
            moments, np.array(statistics.GetPrincipalAxes(1)), NO_THICKNESS_REASON
        ),
        **{f"Weighted{name}": value for name, value in weighted.items()},
        # The histogram spans the whole box, not only the region.
        "Median": statistics.GetMedian(1),
        **_compute_intensity_features(values),
    }


def _compute_intensity_features(intensities: FloatArray) -> FeatureValues:
    """Apply ITK's definitions to central moments; its raw sums cancel at low variance."""
    statistics = np.empty(len(NAMES))
    compute_statistics(np.sort(intensities), 0.0, 1.0, False, False, statistics)
    population = build_feature_values(NAMES, statistics, CONSTANT_INTENSITY_REASON)
    values = {name: population[name] for name in ("Minimum", "Maximum", "Mean")}
    values["Sum"] = float(intensities.sum())
    if len(intensities) == 1:
        dispersion_names = ("Variance", "StandardDeviation", "Skewness", "Kurtosis")
        return values | mark_undefined(dispersion_names, "the region is a single voxel")
    # ITK divides the variance by N - 1, but the third and fourth moments by N.
    correction = 1 - 1 / len(intensities)
    variance = float(population["Variance"]) / correction
    skewness = population["Skewness"]
    kurtosis = population["Kurtosis"]
    return values | {
        "Variance": variance,
        "StandardDeviation": sqrt(variance),
        "Skewness": skewness if isinstance(skewness, str) else skewness * correction**1.5,
        "Kurtosis": kurtosis if isinstance(kurtosis, str) else kurtosis * correction**2 - 3,
    }
