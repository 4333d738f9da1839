"""Robust scores of outlying values, and the principal components of a feature table.

Every matrix has a row per patient and a column per feature, with NaN for undefined values.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray

# With fewer defined values, a column has no outliers.
MIN_REFERENCE_COUNT = 10
MAX_DISPLAYED_Z_SCORE = 4
_IQR_PER_STANDARD_DEVIATION = 1.349
_TAIL_FRACTION = 0.025
# A spread below this fraction of the values is rounding error.
_MIN_RELATIVE_SPREAD = 1e-9
_MAX_COMPONENT_COUNT = 50


@dataclass(frozen=True, eq=False)
class PrincipalComponents:
    """Each patient's `scores`, and each component's fraction of the total variance."""

    scores: FloatArray
    variance_fractions: FloatArray


def compute_central_range(reference: FloatArray, tail_fraction: float) -> FloatArray:
    """Return each column's minimum and maximum without `tail_fraction` of its values at each end.

    At least one value is dropped at each end. A column with too few values gets NaN.
    """
    # Sorting puts NaN last, and is much faster than `np.nanquantile` on wide tables.
    counts = np.count_nonzero(~np.isnan(reference), axis=0)
    tail_counts = np.maximum(np.rint(counts * tail_fraction).astype(int), 1)
    indices = np.clip([tail_counts, counts - 1 - tail_counts], 0, len(reference) - 1)
    limits = np.take_along_axis(np.sort(reference, axis=0), indices, axis=0)
    return np.where(counts >= MIN_REFERENCE_COUNT, limits, np.nan)


def compute_range_excess(
    values: FloatArray, reference: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Measure how far `values` lie outside the central 95% range of `reference`.

    Returns:
        The distance in widths of that range, or 0 if it has no width; and its limits as two rows.
    """
    low, high = limits = compute_central_range(reference, _TAIL_FRACTION)
    excess = np.maximum(np.maximum(values - high, low - values), 0)
    return _divide_by_spread(excess, high - low, high), limits


def compute_robust_z_scores(values: FloatArray, reference: FloatArray) -> FloatArray:
    """Standardise `values` by the median and the interquartile range of `reference`.

    A column whose values are all positive is taken in logarithms. The score is 0 for an undefined
    value, and in a column whose quartiles are equal.
    """
    is_positive = ~((values <= 0).any(axis=0) | (reference <= 0).any(axis=0))
    values, reference = (
        np.log(matrix, out=matrix.copy(), where=is_positive) for matrix in (values, reference)
    )
    counts = np.count_nonzero(~np.isnan(reference), axis=0)
    positions = np.maximum(counts - 1, 0) * np.array([[0.25], [0.5], [0.75]])
    sorted_values = np.sort(reference, axis=0)
    below, above = (
        np.take_along_axis(sorted_values, round_index(positions).astype(int), axis=0)
        for round_index in (np.floor, np.ceil)
    )
    lower, median, upper = below + (above - below) * (positions % 1)
    return _divide_by_spread(values - median, (upper - lower) / _IQR_PER_STANDARD_DEVIATION, median)


def compute_principal_components(z_scores: FloatArray) -> PrincipalComponents:
    """Return up to 50 components of a matrix without NaN. Each one's largest loading is positive."""
    left, singular_values, loadings = np.linalg.svd(z_scores - z_scores.mean(axis=0), False)
    signs = np.sign(loadings[np.arange(len(loadings)), np.abs(loadings).argmax(axis=1)])
    variances = np.square(singular_values)
    return PrincipalComponents(
        (left * singular_values * signs)[:, :_MAX_COMPONENT_COUNT],
        (variances / variances.sum())[:_MAX_COMPONENT_COUNT],
    )


def _divide_by_spread(distances: FloatArray, spread: FloatArray, level: FloatArray) -> FloatArray:
    is_valid = (spread > _MIN_RELATIVE_SPREAD * np.abs(level)) & ~np.isnan(distances)
    return np.asarray(np.divide(distances, spread, out=np.zeros_like(distances), where=is_valid))
