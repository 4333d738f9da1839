"""The constants that pyradiomics returns where a feature's formula divides by zero."""

from .catalogue import FeatureColumn
from .families.values import CONSTANT_INTENSITY_REASON, ONE_LEVEL_REASON, ZERO_DENOMINATOR_REASON

# Any other reason, such as an image that is too small for a filter, has no value in pyradiomics.
_DEGENERATE_REASONS = frozenset(
    {
        CONSTANT_INTENSITY_REASON,
        ONE_LEVEL_REASON,
        ZERO_DENOMINATOR_REASON,
        "neighbours never differ",
        "every voxel equals the mean of its neighbours",
    }
)
_CONSTANTS = {
    ("firstorder", "Kurtosis"): 0.0,
    ("firstorder", "Skewness"): 0.0,
    ("glcm", "Correlation"): 1.0,
    ("glcm", "Imc1"): 0.0,
    ("glcm", "MCC"): 1.0,
    ("ngtdm", "Busyness"): 0.0,
    ("ngtdm", "Coarseness"): 1e6,
    ("ngtdm", "Contrast"): 0.0,
    ("ngtdm", "Strength"): 0.0,
}


def substitute_constant(column: FeatureColumn, value: float | str) -> float | str:
    """Return pyradiomics' constant if `value` is a reason for which it has one, or else `value`."""
    if value in _DEGENERATE_REASONS:
        return _CONSTANTS.get((column.family, column.name), value)
    return value
