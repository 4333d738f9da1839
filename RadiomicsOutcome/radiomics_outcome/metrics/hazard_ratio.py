"""An unpenalised univariate Cox model: its hazard ratio, and a test of proportional hazards."""

from math import exp, sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.stats import rankdata

from ..core.arrays import FloatArray
from .clusters import compute_robust_z, compute_score_residuals, sum_by_patient
from .concordance import Z_95, Estimate, compute_two_sided_p
from .likelihoods import create_loss
from .outcome import Outcome
from .risk_sets import RiskSets

# Per standard deviation of the variable. A larger coefficient means that the events are separated.
_MAX_COEFFICIENT = 8
# The finite difference step, and the smallest gradient that brackets the maximum.
_STEP = 1e-4


def _fit_univariate_cox(outcome: Outcome, values: FloatArray) -> tuple[float, float] | None:
    """Return the log hazard ratio per unit and its variance, if the likelihood has a maximum."""
    if not np.ptp(values):
        return None
    loss, deviation = create_loss(outcome), float(values.std())

    def compute_gradient(coefficient: float) -> float:
        return float(loss(coefficient * values / deviation)[1] @ values / deviation)

    if (
        not compute_gradient(-_MAX_COEFFICIENT)
        < -_STEP
        < _STEP
        < compute_gradient(_MAX_COEFFICIENT)
    ):
        return None
    coefficient = brentq(compute_gradient, -_MAX_COEFFICIENT, _MAX_COEFFICIENT)
    information = (
        compute_gradient(coefficient + _STEP) - compute_gradient(coefficient - _STEP)
    ) / (2 * _STEP)
    return coefficient / deviation, 1 / (information * deviation**2)


def estimate_hazard_ratio(outcome: Outcome, values: FloatArray) -> Estimate | None:
    """Estimate the hazard ratio per unit of `values`, with its 95% Wald interval.

    Returns:
        None if `values` is constant or separates the events.
    """
    if (fit := _fit_univariate_cox(outcome, values)) is None:
        return None
    coefficient, variance = fit
    margin = Z_95 * sqrt(variance)
    if outcome.clusters is not None:
        residuals = compute_score_residuals(outcome, values, coefficient * values)
        margin = Z_95 * variance * float(np.linalg.norm(sum_by_patient(outcome, residuals)))
    return Estimate(
        value=exp(coefficient), low=exp(coefficient - margin), high=exp(coefficient + margin)
    )


def compute_proportional_hazards_p(outcome: Outcome, values: FloatArray) -> float | None:
    """Test the Schoenfeld residuals of `values` against the rank of time (Grambsch and Therneau).

    Returns:
        The two-sided p-value, or None if there is no finite fit or only one event time.
    """
    assert outcome.time is not None
    times = outcome.time[outcome.event]
    if (fit := _fit_univariate_cox(outcome, values)) is None or not np.ptp(times):
        return None
    coefficient, variance = fit
    values = values - values.mean()
    weights = np.exp(coefficient * values)
    risk_sets = RiskSets(outcome)
    if outcome.clusters is not None:
        # The midrank of the events at each time, centred.
        time_ranks = risk_sets.event_counts.cumsum() - (risk_sets.event_counts + len(times)) / 2
        residuals = compute_score_residuals(outcome, values, coefficient * values, time_ranks)
        return compute_two_sided_p(compute_robust_z(outcome, residuals))
    expected = risk_sets.sum_at_events(weights * values) / risk_sets.sum_at_events(weights)
    ranks = rankdata(np.sort(times)) - (len(times) + 1) / 2
    trend = ranks @ (values[outcome.event][np.argsort(times)] - expected)
    return compute_two_sided_p(trend * sqrt(len(times) * variance / (ranks @ ranks)))
