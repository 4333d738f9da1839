"""Seeded, stratified cross-validation splits by patient."""

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from ..core.arrays import IntArray
from ..metrics.clusters import sum_by_patient
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome

# The training indices and the test indices.
Split = tuple[IntArray, IntArray]
_UNKNOWN_STATUS_STRATUM = 2


def create_stratified_folds(
    outcome: Outcome, fold_count: int, repeat_count: int, seed: int
) -> list[Split]:
    """Split patients into folds with equal event rates.

    Args:
        outcome: With a horizon, patients censored before it form a stratum of their own. The
            rows of one patient are always in the same fold.
        fold_count: For a binary outcome, it is reduced to the size of the minority class.
        repeat_count: The number of independent partitions.
        seed: The seed of the shuffles.

    Returns:
        The splits of the first repeat, then those of the second, and so on.
    """
    outcome = binarise_at_horizon(outcome)
    if outcome.clusters is not None:
        return _create_clustered_folds(outcome, fold_count, repeat_count, seed)
    has_status, event_count = outcome.sample_weights > 0, int(outcome.event.sum())
    minority_count = min(event_count, int(has_status.sum()) - event_count)
    fold_count = max(min(fold_count, minority_count if outcome.time is None else len(outcome)), 2)
    strata = (outcome.event & (minority_count >= fold_count)).astype(int)
    if np.count_nonzero(~has_status) >= fold_count:
        strata[~has_status] = _UNKNOWN_STATUS_STRATUM
    splitter = RepeatedStratifiedKFold(
        n_splits=fold_count, n_repeats=repeat_count, random_state=seed
    )
    return list(splitter.split(strata, strata))


def _create_clustered_folds(
    outcome: Outcome, fold_count: int, repeat_count: int, seed: int
) -> list[Split]:
    """Assign whole patients to the folds in turn, stratum by stratum.

    Unlike scikit-learn's greedy `StratifiedGroupKFold`, this guarantees that each fold has both
    classes, and it takes a millisecond, which matters in inner folds.
    """
    has_event = sum_by_patient(outcome, outcome.event) > 0
    has_non_event = sum_by_patient(outcome, ~outcome.event & (outcome.sample_weights > 0)) > 0
    max_fold_count = len(has_event)
    if outcome.time is None:
        max_fold_count = int(min(has_event.sum(), has_non_event.sum()))
    fold_count = max(min(fold_count, max_fold_count), 2)
    # In this order, the patients with either class are consecutive.
    strata = np.select([has_event & ~has_non_event, has_event, has_non_event], [0, 1, 2], 3)
    rng, splits = np.random.default_rng(seed), []
    for _ in range(repeat_count):
        ranks = np.lexsort((rng.random(len(strata)), strata)).argsort()
        folds = ranks[outcome.cluster_indices] % fold_count
        splits += [
            (np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
            for fold in range(fold_count)
        ]
    return splits
