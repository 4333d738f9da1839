"""Kaplan-Meier and Aalen-Johansen curves, and the baseline hazard of a Cox model."""

from math import ceil

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import BoolArray, FloatArray
from ..core.schema import Schema
from .clusters import compute_robust_z, compute_score_residuals, sum_by_patient
from .concordance import Z_95
from .outcome import Outcome
from .risk_sets import RiskSets
from .time_units import UNITS_PER_YEAR, TimeUnit

# Follow-up supports a probability for as long as this many patients are still at risk.
MIN_PATIENTS_AT_RISK = 10


class SurvivalCurve(Schema):
    """A step at time 0 and at each event or censoring time, with log-log 95% confidence limits.

    With a competing event, `survival` is 1 minus the cumulative incidence. If `clustered`, some
    patients have several rows: the counts are of rows, and the limits are cluster-robust.
    """

    group: str
    patients: int
    events: int
    times: list[float]
    survival: list[float]
    low: list[float]
    high: list[float]
    at_risk: list[int]
    censored: list[int]
    clustered: bool = False

    def count_at_risk(self, times: list[float]) -> list[int]:
        """Return the number of patients at risk at each of `times`."""
        return [[*self.at_risk, 0][step] for step in np.searchsorted(self.times, times)]


def estimate_survival_curve(group: str, outcome: Outcome) -> SurvivalCurve:
    """Estimate the Kaplan-Meier curve, or the Aalen-Johansen curve if an event competes.

    Args:
        group: The name that the curve stores.
        outcome: The survival outcome of the group's patients.
    """
    risk_sets = RiskSets(outcome)
    at_risk, events = risk_sets.at_risk_counts, risk_sets.event_counts
    survival = np.cumprod(1 - risk_sets.any_event_counts / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        greenwood = risk_sets.any_event_counts / (at_risk * (at_risk - risk_sets.any_event_counts))
        if outcome.competing is None:
            standard_error = np.sqrt(greenwood.cumsum())
        else:
            previous_survival = np.append(1, survival[:-1])
            incidence = np.minimum(np.cumsum(previous_survival * events / at_risk), 1)
            survival = 1 - incidence
            standard_error = (
                _compute_incidence_error(risk_sets, previous_survival, incidence, greenwood)
                / survival
            )
        if outcome.clusters is not None:
            standard_error = _compute_clustered_error(outcome, risk_sets) / survival
        exponent = np.exp(np.minimum(np.nan_to_num(Z_95 * standard_error / -np.log(survival)), 50))
    return SurvivalCurve(
        group=group,
        patients=len(outcome),
        events=int(events.sum()),
        times=[0, *risk_sets.times],
        survival=[1, *survival],
        low=[1, *survival**exponent],
        high=[1, *survival ** (1 / exponent)],
        at_risk=[len(outcome), *at_risk.tolist()],
        censored=[0, *risk_sets.censored_counts.astype(int).tolist()],
        clustered=outcome.clusters is not None,
    )


def _compute_clustered_error(outcome: Outcome, risk_sets: RiskSets) -> FloatArray:
    """Return the curve's standard error at each time, by the infinitesimal jackknife of patients."""
    at_risk, steps = risk_sets.at_risk_counts, risk_sets.time_indices
    hazards = risk_sets.event_counts / at_risk
    any_hazards = risk_sets.any_event_counts / at_risk
    errors = np.zeros(len(at_risk))
    survival = 1.0
    # Each row's influence on the event-free survival and on the cumulative incidence.
    survival_influence, influence = np.zeros((2, len(outcome)))
    for step in np.flatnonzero(any_hazards):
        ends, is_at_risk = steps == step, steps >= step
        scale = survival / at_risk[step]
        influence += survival_influence * hazards[step]
        influence += scale * ((ends & outcome.event) - is_at_risk * hazards[step])
        survival_influence *= 1 - any_hazards[step]
        survival_influence -= scale * (
            (ends & outcome.is_uncensored) - is_at_risk * any_hazards[step]
        )
        survival *= 1 - any_hazards[step]
        errors[step:] = np.linalg.norm(sum_by_patient(outcome, influence))
    return errors


def _compute_incidence_error(
    risk_sets: RiskSets, previous_survival: FloatArray, incidence: FloatArray, greenwood: FloatArray
) -> FloatArray:
    """Apply the delta method, with its sums over earlier times expanded in powers of `incidence`."""
    greenwood = np.where(np.isfinite(greenwood), greenwood, 0)
    cross_terms = previous_survival * risk_sets.event_counts / risk_sets.at_risk_counts**2
    diagonal_terms = (
        cross_terms * previous_survival * (1 - risk_sets.event_counts / risk_sets.at_risk_counts)
    )
    variance = (
        incidence**2 * greenwood.cumsum()
        - 2 * incidence * np.cumsum(incidence * greenwood + cross_terms)
        + np.cumsum(incidence**2 * greenwood + 2 * incidence * cross_terms + diagonal_terms)
    )
    return np.asarray(np.sqrt(np.maximum(variance, 0)))


def compute_log_rank_statistic(outcome: Outcome, in_group: BoolArray) -> float:
    """Return observed minus expected events among the patients `in_group`, as a z-score."""
    if outcome.clusters is not None:
        values, scores = in_group.astype(np.float64), np.zeros(len(outcome))
        return compute_robust_z(outcome, compute_score_residuals(outcome, values, scores))
    risk_sets = RiskSets(outcome)
    events, at_risk = risk_sets.event_counts, risk_sets.sum_at_risk(np.ones(len(outcome)))
    fraction = risk_sets.sum_at_risk(in_group) / at_risk
    variance = (
        events * fraction * (1 - fraction) @ ((at_risk - events) / np.maximum(at_risk - 1, 1))
    )
    excess = np.count_nonzero(outcome.event & in_group) - events @ fraction
    return float(excess / np.sqrt(variance)) if variance > 0 else 0.0


def estimate_baseline_hazard(outcome: Outcome, scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Estimate Breslow's cumulative hazard at score 0.

    Args:
        outcome: A survival outcome.
        scores: Each patient's log hazard ratio.

    Returns:
        The times with at least `MIN_PATIENTS_AT_RISK` patients at risk, and the hazard at each.
    """
    risk_sets = RiskSets(outcome)
    is_supported = risk_sets.at_risk_counts >= MIN_PATIENTS_AT_RISK
    return risk_sets.times[is_supported], np.cumsum(
        risk_sets.event_counts / risk_sets.sum_at_risk(np.exp(scores))
    )[is_supported]


def evaluate_hazard(
    times: ArrayLike, cumulative_hazard: ArrayLike, query_times: ArrayLike
) -> FloatArray:
    """Evaluate the step function `cumulative_hazard`, which is 0 before `times`, at `query_times`."""
    return np.asarray(np.append(0, cumulative_hazard)[np.searchsorted(times, query_times, "right")])


def compute_axis_times(max_time: float, unit: TimeUnit) -> list[float]:
    """Return round times from 0 to `max_time`, in `unit`, for the numbers at risk under a plot."""
    years = max_time / UNITS_PER_YEAR[unit]
    if years < 2:
        magnitude = 10 ** np.floor(np.log10(max(max_time, 1e-9) / 6))
        step = float(next(m * magnitude for m in (1, 2, 5, 10) if max_time / (m * magnitude) <= 6))
    else:
        step = ceil(years / 7) * UNITS_PER_YEAR[unit]
    return [n * step for n in range(int(max_time // step) + 1)]
