"""Reproducible principal moments and axes. Moments ascend; axes are rows of (x, y, z)."""

from math import sqrt

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from .itk_common import number_features
from .values import FeatureValues

# Relative differences below this are treated as rounding error.
RELATIVE_TOLERANCE = 1e-9
TIED_MOMENTS_REASON = "two principal moments are equal, so their axes are arbitrary"
NO_THICKNESS_REASON = "the region has no thickness along a principal axis"


def zero_negligible_moments(moments: FloatArray) -> FloatArray:
    """Set moments that are only rounding error, as for a plane or line, to zero.

    Args:
        moments: Principal moments in ascending order.

    Returns:
        The cleaned moments.
    """
    return np.where(np.abs(moments) > RELATIVE_TOLERANCE * np.abs(moments).max(), moments, 0.0)


def find_tied_moments(moments: FloatArray) -> BoolArray:
    """Find the moments that equal another within `RELATIVE_TOLERANCE`.

    Args:
        moments: Principal moments in ascending order.

    Returns:
        One boolean per moment.
    """
    gaps = np.abs(moments[:, None] - moments)
    return np.asarray((gaps <= RELATIVE_TOLERANCE * np.abs(moments).max()).sum(axis=1) > 1)


def normalise_axis_sign(axis: FloatArray) -> FloatArray:
    """Fix the sign of an axis, which ITK leaves arbitrary.

    Args:
        axis: Unit vector.

    Returns:
        The vector with its largest component (the first, if tied) positive.
    """
    leading = axis[np.argmax(np.abs(axis) > np.abs(axis).max() - RELATIVE_TOLERANCE)]
    return np.where(np.abs(axis) > RELATIVE_TOLERANCE, axis * np.sign(leading), 0.0)


def compute_principal_features(
    moments: FloatArray, axes: FloatArray, undefined_ratio_reason: str
) -> FeatureValues:
    """Compute the features of the principal moments and axes.

    Args:
        moments: Principal moments in ascending order.
        axes: Principal axes, one per moment.
        undefined_ratio_reason: Reason reported if a ratio's smaller moment is not positive.

    Returns:
        Elongation, Flatness, and the numbered moments and axis components.
    """
    components: list[float | str] = []
    for axis, is_tied in zip(axes.reshape(len(moments), -1), find_tied_moments(moments)):
        components += (
            [TIED_MOMENTS_REASON] * len(axis) if is_tied else normalise_axis_sign(axis).tolist()
        )
    ratios: FeatureValues = {
        name: sqrt(larger / smaller) if smaller > 0 else undefined_ratio_reason
        for name, (smaller, larger) in (("Elongation", moments[-2:]), ("Flatness", moments[:2]))
    }
    return (
        ratios
        | number_features("PrincipalMoments", moments)
        | number_features("PrincipalAxes", components)
    )
