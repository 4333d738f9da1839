"""The log-rank test of two or more groups."""

import numpy as np
from scipy.special import chdtrc

from ..core.arrays import IntArray
from .clusters import compute_score_residuals, sum_by_patient
from .concordance import compute_two_sided_p
from .outcome import Outcome
from .risk_sets import RiskSets
from .survival_curves import compute_log_rank_statistic


def compute_log_rank_p(outcome: Outcome, group_indices: IntArray) -> float:
    """Test whether the groups' hazards differ, with one degree of freedom fewer than groups.

    Args:
        outcome: A survival outcome. With a competing event, subdistribution hazards are compared.
        group_indices: Each patient's group. At least two groups must occur.
    """
    membership = group_indices == np.unique(group_indices)[1:, None]
    if len(membership) == 1:
        return compute_two_sided_p(compute_log_rank_statistic(outcome, membership[0]))
    risk_sets = RiskSets(outcome)
    events, at_risk = risk_sets.event_counts, risk_sets.sum_at_risk(np.ones(len(outcome)))
    fractions = np.array([risk_sets.sum_at_risk(mask) for mask in membership]) / at_risk
    excess = (membership & outcome.event).sum(axis=1) - fractions @ events
    weights = events * (at_risk - events) / np.maximum(at_risk - 1, 1)
    covariance = np.diag(fractions @ weights) - fractions * weights @ fractions.T
    if outcome.clusters is not None:
        scores = np.zeros(len(outcome))
        residuals = [compute_score_residuals(outcome, 1.0 * mask, scores) for mask in membership]
        totals = sum_by_patient(outcome, np.transpose(residuals))
        covariance = totals.T @ totals
    rank = np.linalg.matrix_rank(covariance)
    return float(chdtrc(rank, excess @ np.linalg.pinv(covariance) @ excess)) if rank else 1.0
