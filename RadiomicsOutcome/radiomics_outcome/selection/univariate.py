"""Univariate feature scores, and selection by score."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np
from scipy.stats import mannwhitneyu

from ..core.arrays import BoolArray, FloatArray
from ..metrics.concordance import compute_column_concordances
from ..metrics.outcome import Outcome


def compute_concordance_scores(X: FloatArray, outcome: Outcome) -> FloatArray:
    """Return the absolute difference of each column's C-index or AUC from 0.5."""
    return np.abs(compute_column_concordances(outcome, X) - 0.5)


def compute_mann_whitney_p(X: FloatArray, event: BoolArray) -> FloatArray:
    """Return each column's two-sided p-value, or 1 where it is undefined. NaN values are omitted.

    It uses the normal approximation, with the corrections for ties and continuity.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        result = mannwhitneyu(X[event], X[~event], method="asymptotic", nan_policy="omit")
    return np.asarray(np.nan_to_num(result.pvalue, nan=1))


def select_top(scores: FloatArray, count: int) -> BoolArray:
    """Return the mask of the `count` highest scores. Ties go to the lower index."""
    return np.isin(np.arange(len(scores)), np.argsort(-scores, kind="stable")[:count])


def select_best_per_group(groups: Sequence[int], scores: FloatArray) -> BoolArray:
    """Return the mask of the highest score in each group. Ties go to the lower index."""
    order = np.argsort(-scores, kind="stable")
    first_indices = np.unique(np.take(groups, order), return_index=True)[1]
    return np.isin(np.arange(len(scores)), order[first_indices])


def assign_groups(names: Sequence[str], patterns: Sequence[str]) -> list[int]:
    """Return the index of the first shell pattern that each name matches, or -1."""
    return [
        next((index for index, pattern in enumerate(patterns) if fnmatchcase(name, pattern)), -1)
        for name in names
    ]
