"""Negative log-likelihoods of a vector of scores, each with its gradient."""

from collections.abc import Callable

import numpy as np

from ..core.arrays import FloatArray
from .outcome import Outcome
from .risk_sets import RiskSets

Loss = Callable[[FloatArray], tuple[float, FloatArray]]


def create_loss(outcome: Outcome) -> Loss:
    """Create the logistic loss for a binary `outcome`, or else the Cox loss with Efron's ties.

    Returns:
        A function from the patients' scores to the loss and its gradient.
    """
    return (
        _create_logistic_loss(outcome)
        if outcome.time is None
        else _create_cox_loss(RiskSets(outcome))
    )


def compute_curvature(outcome: Outcome, gradient: FloatArray) -> FloatArray:
    """Return the loss's second derivative in each score from `gradient`; for Cox, an upper bound."""
    if outcome.time is not None:
        return gradient + outcome.event
    return np.abs(gradient) * (1 - np.abs(gradient) / outcome.sample_weights)


def _create_logistic_loss(outcome: Outcome) -> Loss:
    weights = outcome.sample_weights
    event_weights = weights * outcome.event

    def compute_loss(scores: FloatArray) -> tuple[float, FloatArray]:
        normaliser = np.logaddexp(0, scores)
        value = weights @ normaliser - event_weights @ scores
        return float(value), weights * np.exp(scores - normaliser) - event_weights

    return compute_loss


def _create_cox_loss(risk_sets: RiskSets) -> Loss:
    def compute_loss(scores: FloatArray) -> tuple[float, FloatArray]:
        # The lower bound keeps the loss finite after a very large step of the optimiser.
        shifted_scores = np.maximum(scores - scores.max(), -600)
        weights = np.exp(shifted_scores)
        risk_totals = risk_sets.sum_at_events(weights)
        hazard = risk_sets.accumulate_hazards(
            np.bincount(risk_sets.event_time_indices, 1 / risk_totals, len(risk_sets.times))
        )
        tie_correction = np.bincount(
            risk_sets.event_time_indices,
            risk_sets.efron_fractions / risk_totals,
            len(risk_sets.times),
        )
        gradient = (
            weights * (hazard - risk_sets.event * tie_correction[risk_sets.time_indices])
            - risk_sets.event
        )
        return float(np.log(risk_totals).sum() - shifted_scores @ risk_sets.event), gradient

    return compute_loss
