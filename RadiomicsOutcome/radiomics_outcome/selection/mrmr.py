"""Minimum redundancy, maximum relevance selection (Peng et al., 2005)."""

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..metrics.concordance import compute_column_concordances
from ..metrics.outcome import Outcome
from ..preprocessing.preprocessor import standardise_columns


def _compute_information(correlations: FloatArray) -> FloatArray:
    """Return the mutual information of two normal variables, which is finite even at |r| = 1."""
    return np.asarray(-0.5 * np.log(np.maximum(1 - correlations**2, 1e-12)))


def rank_by_mrmr(X: FloatArray, outcome: Outcome, keep: int) -> IntArray:
    """Order the columns: `keep` of them greedily by mRMR, and then the rest by their last criterion.

    The criterion is a column's information about the outcome, from Somers' D, minus its mean
    information about the columns selected so far, from Pearson's r. Constant columns come last.
    """
    z_scores = standardise_columns(X)
    relevance = _compute_information(2 * compute_column_concordances(outcome, X) - 1)
    relevance[np.ptp(X, axis=0) == 0] = -np.inf
    redundancy, criterion = np.zeros(X.shape[1]), relevance
    selected, remaining = [], np.arange(X.shape[1])
    for selected_count in range(1, min(keep, X.shape[1]) + 1):
        column = remaining[np.argmax(criterion[remaining])]
        selected.append(column)
        remaining = remaining[remaining != column]
        redundancy += _compute_information(z_scores[:, column] @ z_scores / len(X))
        criterion = relevance - redundancy / selected_count
    return np.concatenate([selected, remaining[np.argsort(-criterion[remaining], kind="stable")]])
