"""Intensity-volume histogram (IVH) features."""

import numpy as np

from ...core.arrays import FloatArray
from ..binning import compute_bin_edges
from ..settings import ProtocolSettings
from .values import CONSTANT_INTENSITY_REASON, FeatureValues, mark_undefined

_NAMES = ("V10", "V90", "V10MinusV90", "I10", "I90", "I10MinusI90")


def compute_ivh_features(values: FloatArray, settings: ProtocolSettings) -> FeatureValues:
    """Compute the IVH features.

    The intensity scale is one of IBSI's three: grey levels from 1 (`ivhBinCount`), bin centres
    (`ivhBinWidth`), or integer intensities such as HU.

    Args:
        values: Intensities of the region's voxels.
        settings: Extraction settings.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    low, high = float(values.min()), float(values.max())
    if low == high:
        return mark_undefined(_NAMES, CONSTANT_INTENSITY_REASON)
    if settings.resegment_range and settings.resegment_mode == "absolute":
        low, high = [*sorted(settings.resegment_range), high][:2]
    if bin_count := settings.ivh_bin_count:
        edges = compute_bin_edges(
            values.min(), values.max(), settings.model_copy(update={"bin_count": bin_count}), True
        )
        bin_indices = np.digitize(values, edges[1:-1])
        first_intensity = 1.0
        bin_width = 1.0
    elif bin_width := settings.ivh_bin_width or 0.0:
        bin_count = max(int(np.ceil((high - low) / bin_width)), 1)
        first_intensity = low + bin_width / 2
        bin_indices = np.minimum((values - low) // bin_width, bin_count - 1)
    elif np.array_equal(values, np.rint(values)):
        bin_indices = values - np.ceil(low)
        first_intensity = float(np.ceil(low))
        bin_width = 1.0
        bin_count = int(high - np.ceil(low)) + 1
    else:
        return mark_undefined(
            _NAMES, "the intensities are not whole numbers; set ivhBinWidth or ivhBinCount"
        )
    sorted_indices = np.sort(bin_indices)
    v10, v90 = (
        float(np.mean(sorted_indices >= fraction * (bin_count - 1))) for fraction in (0.1, 0.9)
    )
    # The lowest bin reached by at most k voxels is one above the (k + 1)-th highest voxel's bin.
    i10, i90 = (
        first_intensity
        + bin_width * (float(sorted_indices[-(len(sorted_indices) * tenths // 10) - 1]) + 1)
        for tenths in (1, 9)
    )
    return dict(zip(_NAMES, (v10, v90, v10 - v90, i10, i90, i10 - i90)))
