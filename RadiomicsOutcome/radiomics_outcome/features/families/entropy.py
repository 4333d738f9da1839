"""Entropy and uniformity of counts, shared by all feature families."""

import numpy as np

from ...core.arrays import Array
from ...core.jit import compile_kernel

# Most matrix cells hold a small integer, for which a table lookup is several times faster.
_LOG2_TABLE = np.log2(np.maximum(np.arange(512), 1))


@compile_kernel
def _compute_log2(count: float) -> float:
    integer_count = np.uintp(count)
    if integer_count == count and count < len(_LOG2_TABLE):
        return float(_LOG2_TABLE[integer_count])
    return float(np.log2(count))


@compile_kernel
def compute_entropy_and_uniformity(counts: Array) -> tuple[float, float]:
    """Compute the entropy and uniformity of a histogram.

    Args:
        counts: Non-negative bin counts.

    Returns:
        The entropy in bits and the sum of squared probabilities. Both are exact for a single bin.
    """
    total = bits = squares = 0.0
    for n in range(len(counts)):
        total += counts[n]
    log_total = _compute_log2(total)
    for n in range(len(counts)):
        bits += counts[n] * (log_total - _compute_log2(counts[n]))
        squares += counts[n] * counts[n]
    return bits / total, squares / (total * total)
