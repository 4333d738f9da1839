"""The positive and negative predictive values (PPV and NPV) of a yes/no prediction."""

import numpy as np
from scipy.special import betaincinv

from ..core.arrays import BoolArray
from .clusters import compute_effective_size
from .concordance import Estimate
from .horizon import HorizonOutcome
from .outcome import Outcome


def estimate_predictive_values(
    outcome: Outcome, is_predicted: BoolArray, horizon: float | None = None
) -> tuple[Estimate | None, Estimate | None]:
    """Estimate the PPV and the NPV, which hold at this cohort's prevalence.

    Args:
        outcome: A binary outcome, whose rates get Jeffreys intervals; or a survival outcome, whose
            rates are Kaplan-Meier or Aalen-Johansen estimates at `horizon`.
        is_predicted: Whether each patient is predicted to have the event.
        horizon: The time, for a survival outcome.

    Returns:
        Each is None if its group is empty, or is not followed until `horizon`.
    """
    ppv, missed = (
        _estimate_event_rate(outcome[mask], horizon) for mask in (is_predicted, ~is_predicted)
    )
    npv = missed and Estimate(value=1 - missed.value, low=1 - missed.high, high=1 - missed.low)
    return ppv, npv


def _estimate_event_rate(outcome: Outcome, horizon: float | None) -> Estimate | None:
    if not outcome.sample_weights.any():
        return None
    if outcome.time is not None:
        horizon_outcome = HorizonOutcome.from_outcome(outcome, horizon)
        points = horizon_outcome.compute_calibration(np.zeros(len(outcome)), 1)
        if not points:
            return None
        if 0 < points[0][1].value < 1:
            return points[0][1]
        # Greenwood's variance is 0 here, so use the binomial interval of the known outcomes.
        outcome = horizon_outcome.binary_outcome
    rate = float(np.average(outcome.event, weights=outcome.sample_weights))
    size = compute_effective_size(outcome, outcome.event)
    low, high = betaincinv(size * rate + 0.5, size * (1 - rate) + 0.5, [0.025, 0.975]).tolist()
    return Estimate(value=rate, low=min(low, rate), high=max(high, rate))
