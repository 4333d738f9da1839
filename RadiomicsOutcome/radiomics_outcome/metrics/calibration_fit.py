"""Estimating the calibration of predicted probabilities at one horizon, with 95% intervals."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..core.arrays import BoolArray, FloatArray
from .calibration import Calibration
from .clusters import sum_by_patient
from .concordance import Z_95, Estimate
from .horizon import HorizonOutcome
from .outcome import Outcome
from .risk_sets import RiskSets

# A Cox model's score is linear in the complementary log-log of its probability.
Link = Literal["logit", "cloglog"]
_MIN_PROBABILITY = 1e-12
# Scores that differ by less, as those of a constant model do, cannot identify a slope.
_MIN_SCORE_OVERLAP = 1e-8
_MAX_LOG_HAZARD = 200
_MAX_LEVERAGE = 0.9


def estimate_calibration(
    horizon: HorizonOutcome, probabilities: FloatArray, link: Link
) -> Calibration:
    """Compare `probabilities` with the outcomes at `horizon`.

    Intervals come from each statistic's influence function. They allow for the estimation of the
    censoring weights, and for repeated rows of a patient.

    Args:
        horizon: Outcomes with at least one event and one patient without it.
        probabilities: Each row's predicted probability.
        link: The scale of the intercept and the slope.
    """
    has_event, rate, row_count = horizon.has_event, horizon.event_rate, len(probabilities)

    def compute_mean_influence(values: FloatArray) -> FloatArray:
        centred = values - np.mean(horizon.weights * values)
        return _compute_sum_influence(horizon, centred) / row_count

    rate_influence = compute_mean_influence(has_event.astype(np.float64))
    expected = max(float(probabilities.mean()), _MIN_PROBABILITY)
    log_ratio_influence = rate_influence / rate - (probabilities / expected - 1) / row_count
    brier = horizon.estimate_brier_score([(np.arange(row_count), probabilities)])
    null_brier = rate * (1 - rate)
    brier_influence = compute_mean_influence((has_event - probabilities) ** 2)
    null_influence = (1 - 2 * rate) * rate_influence
    scores = _apply_link(probabilities, link)
    return Calibration(
        observed=_create_estimate(horizon, logit(rate), rate_influence / null_brier, expit),
        expected=expected,
        observed_to_expected=_create_estimate(
            horizon, np.log(rate / expected), log_ratio_influence, np.exp
        ),
        in_the_large=_estimate_coefficient(horizon, scores, link, has_slope=False),
        slope=_estimate_coefficient(horizon, scores, link, has_slope=True),
        brier=brier,
        null_brier=null_brier,
        brier_difference=_create_estimate(
            horizon, brier.value - null_brier, brier_influence - null_influence
        ),
        scaled_brier=_create_estimate(
            horizon,
            1 - brier.value / null_brier,
            (brier_influence - brier.value / null_brier * null_influence) / null_brier,
        ),
    )


def fit_calibration_line(
    outcome: Outcome, scores: FloatArray, link: Link, has_slope: bool
) -> tuple[float, float] | None:
    """Regress a binary `outcome`, with its weights, on `scores` by maximum likelihood.

    Returns:
        The intercept and the slope, which is 1 unless `has_slope`. None if the likelihood has no
        maximum, as when the scores are constant or separate the classes.
    """
    is_observed = outcome.sample_weights > 0
    scores, outcome = scores[is_observed], outcome[is_observed]
    event_scores, other_scores = scores[outcome.event], scores[~outcome.event]
    if not (event_scores.size and other_scores.size):
        return None
    if has_slope and (
        event_scores.min() >= other_scores.max() - _MIN_SCORE_OVERLAP
        or other_scores.min() >= event_scores.max() - _MIN_SCORE_OVERLAP
    ):
        return None
    centre, scale = scores.mean(), scores.std()
    design, offset = np.ones((len(scores), 1)), scores - centre
    if has_slope:
        design, offset = np.column_stack([design, offset / scale]), np.zeros(len(scores))
    weights = outcome.sample_weights / outcome.sample_weights.sum()

    def compute_loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        losses, gradients, _ = _evaluate_loss(outcome.event, offset + design @ coefficients, link)
        return float(weights @ losses), weights * gradients @ design

    def compute_hessian(coefficients: FloatArray) -> FloatArray:
        curvatures = _evaluate_loss(outcome.event, offset + design @ coefficients, link)[2]
        return np.asarray(design.T * (weights * curvatures) @ design)

    fit = minimize(
        compute_loss,
        np.zeros(design.shape[1]),
        method="trust-exact",
        jac=True,
        hess=compute_hessian,
        options={"gtol": 1e-9},
    )
    slope = float(fit.x[1] / scale) if has_slope else 1.0
    return float(fit.x[0] - slope * centre), slope


def _apply_link(probabilities: FloatArray, link: Link) -> FloatArray:
    probabilities = probabilities.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    if link == "logit":
        return np.asarray(logit(probabilities))
    return np.asarray(np.log(-np.log1p(-probabilities)))


def _evaluate_loss(
    has_event: BoolArray, scores: FloatArray, link: Link
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each row's negative log-likelihood, and its first two derivatives in the score."""
    if link == "logit":
        probabilities = expit(scores)
        losses = np.logaddexp(0, scores) - has_event * scores
        return losses, probabilities - has_event, probabilities * (1 - probabilities)
    hazards = np.exp(scores.clip(-_MAX_LOG_HAZARD, _MAX_LOG_HAZARD))
    probabilities = -np.expm1(-hazards)
    ratios = hazards * np.exp(-hazards) / probabilities
    return (
        np.where(has_event, -np.log(probabilities), hazards),
        np.where(has_event, -ratios, hazards),
        np.where(has_event, ratios * (hazards + ratios - 1), hazards),
    )


def _estimate_coefficient(
    horizon: HorizonOutcome, scores: FloatArray, link: Link, has_slope: bool
) -> Estimate | None:
    """Return the slope, or else the intercept, with a leverage-corrected (HC3) sandwich interval."""
    line = fit_calibration_line(horizon.binary_outcome, scores, link, has_slope)
    if line is None:
        return None
    intercept, slope = line
    design = np.ones((len(scores), 1))
    if has_slope:
        design = np.column_stack([design, scores - scores.mean()])
    _, gradients, curvatures = _evaluate_loss(horizon.has_event, intercept + slope * scores, link)
    curvatures = horizon.weights * curvatures
    directions = design @ np.linalg.pinv(design.T * curvatures @ design)
    leverages = np.minimum(curvatures * (directions * design).sum(axis=1), _MAX_LEVERAGE)
    influence = _compute_sum_influence(horizon, gradients * directions[:, -1]) / (1 - leverages)
    return _create_estimate(horizon, slope if has_slope else intercept, influence)


def _compute_sum_influence(horizon: HorizonOutcome, values: FloatArray) -> FloatArray:
    """Return the derivative of the IPCW sum of `values` in each row's sampling weight.

    A row acts directly, and through the Kaplan-Meier estimate of the censoring distribution.
    """
    weighted_values, outcome = horizon.weights * values, horizon.outcome
    risk_sets = RiskSets(outcome)
    steps, censored_counts = risk_sets.time_indices, risk_sets.censored_counts
    later_sums = weighted_values.sum() - np.bincount(steps, weighted_values).cumsum()
    exposed_counts = risk_sets.at_risk_counts - risk_sets.any_event_counts
    jumps = later_sums / np.maximum(exposed_counts - censored_counts, 1)
    jumps[risk_sets.times >= horizon.time] = 0
    compensators = np.append(0, np.cumsum(jumps * censored_counts / np.maximum(exposed_counts, 1)))
    is_censored = ~outcome.is_uncensored
    return np.asarray(
        weighted_values + is_censored * jumps[steps] - compensators[steps + is_censored]
    )


def _create_estimate(
    horizon: HorizonOutcome,
    value: float,
    influence: FloatArray,
    transform: Callable[[float], float] = float,
) -> Estimate:
    """Return the Wald interval of `value`, with the increasing `transform` applied to it."""
    margin = Z_95 * float(np.linalg.norm(sum_by_patient(horizon.outcome, influence)))
    return Estimate(
        value=transform(value), low=transform(value - margin), high=transform(value + margin)
    )
