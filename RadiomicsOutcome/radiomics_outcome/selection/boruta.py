"""Boruta (Kursa and Rudnicki, 2010), with a random forest's impurity importance."""

from functools import lru_cache
from math import isqrt

import numpy as np
from scipy.stats import binom

from ..core.arrays import BoolArray, FloatArray
from ..estimators.forest import draw_patient_counts
from ..estimators.tree_kernels import TreeGrower
from ..metrics.outcome import Outcome
from ..model.selection_steps import BorutaStep

_MIN_SHADOW_COUNT = 5
# Deeper splits only fit noise, which impurity would count as importance.
_MAX_DEPTH = 5


def run_boruta(
    X: FloatArray, outcome: Outcome, step: BorutaStep, seed: int
) -> tuple[FloatArray, BoolArray]:
    """Compare each column's importance with that of shadow features, which are permuted columns.

    Returns:
        Each column's hit count, which is the number of rounds in which it outranked every shadow,
        and whether a binomial test confirmed it.
    """
    random, column_count = np.random.default_rng(seed), X.shape[1]
    hit_counts = np.zeros(column_count)
    is_confirmed, is_rejected = np.zeros(column_count, bool), np.zeros(column_count, bool)
    critical_counts = _compute_critical_counts(step.rounds, step.alpha / column_count)
    for round_count, critical_count in enumerate(critical_counts, 1):
        active = np.flatnonzero(~is_rejected)
        shadow_sources = np.resize(active, max(len(active), _MIN_SHADOW_COUNT))
        shadows = random.permuted(X[:, shadow_sources], axis=0)
        design = np.column_stack([X[:, active], shadows])
        weights = draw_patient_counts(outcome, step.trees, random) * outcome.sample_weights
        grower = TreeGrower(design, isqrt(design.shape[1]), _MAX_DEPTH)
        *_, importances = grower.grow_trees(outcome.event, weights, random)
        hit_counts[active] += importances[: len(active)] > importances[len(active) :].max()
        is_undecided = ~(is_confirmed | is_rejected)
        is_confirmed |= is_undecided & (round_count - hit_counts <= critical_count)
        is_rejected |= is_undecided & (hit_counts <= critical_count)
        if (is_confirmed | is_rejected).all():
            break
    return hit_counts, is_confirmed


@lru_cache(maxsize=256)
def _compute_critical_counts(round_count: int, alpha: float) -> list[int]:
    """For each number of rounds n, the largest k with P(Binomial(n, 0.5) <= k) < `alpha`."""
    return [int(count) for count in binom.ppf(alpha, np.arange(1, round_count + 1), 0.5) - 1]
