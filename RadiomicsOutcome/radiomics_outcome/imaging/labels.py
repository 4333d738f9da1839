"""Integer labels from a label map that is stored as floating-point values."""

import numpy as np

from ..core.arrays import Array

MAX_LABEL_COUNT = 255
LABEL_TOLERANCE = 1e-3
_BYTE_STEP_COUNT = 255


def are_integer_labels(values: Array) -> bool:
    """Test whether rounding recovers the labels that a label map was saved from.

    A NIfTI writer that stores floats in an integer type spreads their range over that type with a
    scale factor. In 8 bits, each label then comes back within half of 1/255 of the range.

    Args:
        values: The sorted distinct voxel values, without NaN.

    Returns:
        True if all values are integers within rounding error, or if they are within the
        quantisation error of distinct integers.
    """
    if not np.isfinite(values).all():
        return False
    labels = np.rint(values)
    error = np.abs(values - labels).max(initial=0)
    if error <= LABEL_TOLERANCE:
        return True
    step = (max(values[-1], 0) - min(values[0], 0)) / _BYTE_STEP_COUNT
    is_distinct = len(labels) <= MAX_LABEL_COUNT + 1 and np.diff(labels).all()
    return bool(is_distinct and error <= step / 2 + LABEL_TOLERANCE)
