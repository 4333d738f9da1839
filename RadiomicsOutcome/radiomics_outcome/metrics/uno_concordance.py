"""Uno's C-index, which unlike Harrell's does not depend on the distribution of censoring."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import FloatArray, IntArray
from .clusters import sum_by_patient
from .concordance import Concordance, Estimate, ScoreBlock
from .concordant_pairs import count_pairs_by_patient, rank_outcomes
from .outcome import Outcome
from .risk_sets import RiskSets


def estimate_uno_concordance(
    outcome: Outcome, blocks: Sequence[ScoreBlock], horizon: float
) -> Estimate | None:
    """Estimate the concordance of the pairs whose first event is by `horizon` (Uno et al., 2011).

    Each pair is weighted by the inverse of its Kaplan-Meier probability of being uncensored. A
    patient with a competing event never has the event (Wolbers et al., 2014). The interval treats
    the weights as known.

    Args:
        outcome: The survival outcome of all patients.
        blocks: The row indices and scores of each fold. Pairs are formed within a block.
        horizon: The truncation time.

    Returns:
        None if no pair is comparable.
    """
    assert outcome.time is not None
    risk_sets = RiskSets(outcome)
    weights = 1 / risk_sets.censoring_survival[risk_sets.time_indices]
    is_case = outcome.event & (outcome.time <= horizon)
    # The outcome ranks, and each patient's weight as the worse and as the better of a pair.
    pair_sets = [
        (
            rank_outcomes(Outcome(outcome.event, outcome.time)),
            is_case * weights**2,
            np.ones(len(outcome)),
        )
    ]
    if outcome.competing is not None:
        pair_sets.append((risk_sets.time_indices, is_case * weights, outcome.competing * weights))
    totals = np.zeros((2, len(outcome)))
    for rows, scores in blocks:
        for ranks, worse, better in pair_sets if len(rows) else ():
            totals[:, rows] += _sum_pair_weights(scores, ranks[rows], worse[rows], better[rows])
    concordant, comparable = totals
    if not comparable.any():
        return None
    value = float(concordant.sum() / comparable.sum())
    influence = sum_by_patient(outcome, (concordant - value * comparable) / (comparable.sum() / 2))
    disjoint_pairs = max(min(outcome.count_patients(is_case), len(influence) // 2), 1)
    return Concordance(value, influence, np.empty(0), len(blocks) > 1, disjoint_pairs).estimate


def _sum_pair_weights(
    scores: FloatArray, ranks: IntArray, worse_weights: FloatArray, better_weights: FloatArray
) -> FloatArray:
    """Return the weight of each patient's concordant pairs, and of all their comparable pairs."""
    scores, order = np.array(scores, np.float64), np.argsort(scores)
    as_worse = count_pairs_by_patient(scores, order, ranks, better_weights[:, None])
    as_better = count_pairs_by_patient(
        scores, order[::-1].copy(), ranks.max() - ranks, worse_weights[:, None]
    )
    return np.asarray(as_worse[:, :, 0] * worse_weights + as_better[:, :, 0] * better_weights)
