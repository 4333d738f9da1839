"""Variances and resamples for which the patient, and not the row, is the independent unit."""

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from .outcome import Outcome
from .risk_sets import RiskSets


def sum_by_patient(outcome: Outcome, values: Array) -> FloatArray:
    """Sum `values`, whose first axis follows `outcome`, over the rows of each patient.

    The norm of the sums of a statistic's influence values is its cluster-robust standard error.
    """
    if outcome.clusters is None:
        return np.asarray(values, np.float64)
    patients = outcome.cluster_indices
    totals = np.zeros((patients.max() + 1, *values.shape[1:]))
    np.add.at(totals, patients, values)
    return totals


def splits_patient(outcome: Outcome, mask: BoolArray) -> bool:
    """Return whether some patient has rows both in and outside `mask`."""
    return outcome.count_patients(mask) + outcome.count_patients(~mask) > outcome.count_patients()


def compute_effective_size(outcome: Outcome, is_positive: BoolArray) -> float:
    """Return the number of independent rows that would estimate the rate of `is_positive` as well.

    Weights reduce it as in Kish (1965), and repeated rows by their design effect, which is at
    least 1. A rate of 0 or 1 has no design effect, so a patient's rows then count as identical.
    """
    weights = outcome.sample_weights
    squared_weights = weights @ weights
    if outcome.clusters is not None:
        residuals = weights * (is_positive - np.average(is_positive, weights=weights))
        if np.ptp(is_positive[weights > 0].astype(int)):
            variance = np.square(sum_by_patient(outcome, residuals)).sum()
            squared_weights *= max(variance / (residuals @ residuals), 1)
        else:
            squared_weights = np.square(sum_by_patient(outcome, weights)).sum()
    return float(weights.sum() ** 2 / squared_weights)


def compute_score_residuals(
    outcome: Outcome, values: FloatArray, scores: FloatArray, time_weights: Array | float = 1.0
) -> FloatArray:
    """Return each row's contribution to a Cox model's score equation (Lin and Wei, 1989).

    Args:
        outcome: A survival outcome. Tied times follow Breslow's method.
        values: One covariate.
        scores: The linear predictor.
        time_weights: A factor for each distinct time, for a time-dependent coefficient.
    """
    risk_sets, risks = RiskSets(outcome), np.exp(scores - scores.max())
    totals = risk_sets.sum_at_risk(risks)
    means = risk_sets.sum_at_risk(risks * values) / totals
    weights = np.broadcast_to(time_weights, means.shape)
    hazards, steps = weights * risk_sets.event_counts / totals, risk_sets.time_indices
    expected = values * risk_sets.accumulate_hazards(hazards)
    expected -= risk_sets.accumulate_hazards(hazards * means)
    return np.asarray(outcome.event * weights[steps] * (values - means[steps]) - risks * expected)


def compute_robust_z(outcome: Outcome, residuals: FloatArray) -> float:
    """Return the cluster-robust score statistic of the rows' `residuals`, or 0 if it is undefined."""
    totals = sum_by_patient(outcome, residuals)
    standard_error = float(np.linalg.norm(totals))
    return float(totals.sum()) / standard_error if standard_error > 1e-12 else 0.0


def draw_patient_permutation(outcome: Outcome, rng: np.random.Generator) -> IntArray:
    """Return a permutation of the rows that exchanges whole patients with equally many rows.

    The rows are also shuffled within each patient. The permuted outcomes thus keep their
    correlation within patients, which an exact test requires.
    """
    if outcome.clusters is None:
        return rng.permutation(len(outcome))
    patients = outcome.cluster_indices
    row_counts = np.bincount(patients)
    patient_ranks = rng.permutation(len(row_counts))[patients]
    permutation = np.empty(len(outcome), np.int64)
    permutation[np.lexsort((patients, row_counts[patients]))] = np.lexsort(
        (rng.random(len(outcome)), patient_ranks, row_counts[patients])
    )
    return permutation
