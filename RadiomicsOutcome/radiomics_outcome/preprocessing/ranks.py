"""Estimation of the knots of a rank normalisation."""

import numpy as np
from scipy.special import ndtr, ndtri

from ..core.arrays import FloatArray

# The knots are evenly spaced in the normal score, so the tails are resolved as well as the centre.
_KNOT_COUNT = 21


def fit_rank_knots(values: FloatArray) -> list[FloatArray]:
    """Return, for each column, two rows: increasing training values and their normal scores.

    The normal score of a value is the standard normal quantile of (rank - 1/2) / n, with the mean
    rank for ties. Interpolating between the knots is continuous, so a rounding error in a tied
    value barely changes its score.

    Args:
        values: Finite values, a row for each training patient.
    """
    row_count = len(values)
    levels = ndtr(np.linspace(1, -1, _KNOT_COUNT) * ndtri(0.5 / row_count))
    knot_indices = np.unique((levels * row_count).astype(int))
    sorted_columns = np.sort(values.T)
    has_ties = (sorted_columns[:, 1:] == sorted_columns[:, :-1]).any(axis=1)
    untied_scores = ndtri((knot_indices + 0.5) / row_count)
    knots = []
    for column, is_tied in zip(sorted_columns, has_ties):
        quantiles, scores = column[knot_indices], untied_scores
        if is_tied:
            quantiles = np.unique(quantiles)
            rank_sums = column.searchsorted(quantiles) + column.searchsorted(quantiles, "right")
            scores = ndtri(rank_sums / (2 * row_count))
        knots.append(np.array([quantiles, scores]))
    return knots
