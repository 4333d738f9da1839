"""Adjustment of p-values for multiple comparisons."""

from collections.abc import Sequence

import numpy as np


def adjust_holm(p_values: Sequence[float]) -> list[float]:
    """Return Holm's (1979) adjusted p-values, in the order of `p_values`.

    They control the family-wise error rate, whatever the dependence between the tests.
    """
    order = np.argsort(p_values)
    scaled = np.take(p_values, order) * np.arange(len(order), 0, -1)
    adjusted = np.minimum(np.maximum.accumulate(scaled), 1)
    return list(adjusted[order.argsort()].tolist())
