"""Fitting the `IntervalModel` that gives a linear model's probabilities confidence intervals."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, FloatArray
from ..estimators.auto import AutoModel
from ..estimators.linear import LinearModel
from ..estimators.ridge_solver import RidgeSolver
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.risk_sets import RiskSets
from ..model.intervals import IntervalModel, IntervalReference
from ..model.predictors import compute_probability
from .pipeline import FittedPipeline, TrainingData

# Wald intervals lose coverage below this many events, or non-events, for each free coefficient.
MIN_EVENTS_PER_COEFFICIENT = 10
# Bounds the covariance matrix in a model file.
_MAX_TERM_COUNT = 100
# Identifies the indicators of a category, which sum to one, and keeps a rare level's finite.
_PENALTY = 0.1


def build_interval_model(
    pipeline: FittedPipeline,
    data: TrainingData,
    horizons: Sequence[float],
) -> IntervalModel | None:
    """Fit the intervals of `pipeline`, if they are valid for it.

    Args:
        pipeline: The fit to all of `data`.
        data: The training patients.
        horizons: The horizons of a survival model.

    Returns:
        None unless the model is Cox or logistic regression on terms that were fixed beforehand.
        Selection, by the lasso too, and harmonisation add variance that a Wald interval omits.
    """
    estimator = pipeline.estimator
    if pipeline.selectors or pipeline.harmonisation:
        return None
    if isinstance(estimator, LinearModel):
        active_indices = {*np.flatnonzero(estimator.active_mask)}
        selected_by_lasso = active_indices - {*estimator.low_penalty_indices}
        if estimator.l1_ratio and (selected_by_lasso or pipeline.is_constant):
            return None
    elif not (isinstance(estimator, AutoModel) and estimator.is_whole_baseline):
        return None
    terms = pipeline.transform(data, pipeline.active_indices)[:, pipeline.active_indices]
    return fit_interval_model(
        terms, binarise_at_horizon(data.outcome), horizons, data.outcome.clusters
    )


def fit_interval_model(
    terms: FloatArray,
    outcome: Outcome,
    horizons: Sequence[float] = (),
    patient_indices: Array | None = None,
) -> IntervalModel | None:
    """Fit Cox or logistic regression with almost no penalty, and estimate its covariance.

    Args:
        terms: Standardised terms, a row for each row of `outcome`.
        outcome: A survival outcome, or a binary one with optional censoring weights.
        horizons: The times of a survival model's probabilities.
        patient_indices: Each row's patient, if a patient can have several rows.

    Returns:
        None with too few events, a horizon before the first event, a competing event, or
        repeated rows of a survival outcome.
    """
    event_count = int(outcome.event.sum())
    if outcome.time is None:
        event_count = min(event_count, int(np.count_nonzero(outcome.sample_weights)) - event_count)
    elif outcome.competing is not None or patient_indices is not None:
        return None
    if terms.shape[1] > _MAX_TERM_COUNT:
        return None
    if event_count < MIN_EVENTS_PER_COEFFICIENT * np.linalg.matrix_rank(terms - terms.mean(axis=0)):
        return None
    solver = RidgeSolver(terms, outcome)
    solver.solve(np.full(terms.shape[1], _PENALTY), 1e-8)
    if outcome.time is None:
        return _build_logistic_intervals(solver, outcome, patient_indices)
    if not horizons or min(horizons) < outcome.time[outcome.event].min():
        return None
    return _build_cox_intervals(terms, solver.weights, outcome, horizons)


def _invert_information(information: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.inv(information + _PENALTY * np.eye(len(information))))


def _build_logistic_intervals(
    solver: RidgeSolver, outcome: Outcome, patient_indices: Array | None
) -> IntervalModel:
    """Use the sandwich covariance for weighted or repeated rows, and else the inverse information."""
    design = np.column_stack([solver.X, np.ones(len(outcome))])
    probabilities = compute_probability(solver.X @ solver.weights + solver.intercept)
    weights = outcome.sample_weights
    covariance = _invert_information(
        design.T * (weights * probabilities * (1 - probabilities)) @ design
    )
    if patient_indices is not None or (weights != 1).any():
        rows = np.arange(len(outcome)) if patient_indices is None else patient_indices
        gradients = np.zeros((rows.max() + 1, design.shape[1]))
        np.add.at(gradients, rows, design * (weights * (outcome.event - probabilities))[:, None])
        covariance = covariance @ gradients.T @ gradients @ covariance
    slope_covariance, cross_covariance = covariance[:-1, :-1], covariance[:-1, -1]
    centre = -np.linalg.pinv(slope_covariance, 1e-10, hermitian=True) @ cross_covariance
    reference = IntervalReference(
        terms=centre.tolist(),
        value=solver.intercept + centre @ solver.weights,
        variance=max(covariance[-1, -1] + centre @ cross_covariance, 0),
    )
    return IntervalModel(
        coefficients=solver.weights.tolist(),
        covariance=slope_covariance.tolist(),
        references=[reference],
    )


def _build_cox_intervals(
    terms: FloatArray, coefficients: FloatArray, outcome: Outcome, horizons: Sequence[float]
) -> IntervalModel:
    """Use the variance of Breslow's estimator with estimated coefficients (Tsiatis, 1981)."""
    risk_sets, hazard_ratios = RiskSets(outcome), np.exp(terms @ coefficients)
    totals = risk_sets.sum_at_risk(hazard_ratios)
    increments = risk_sets.event_counts / totals
    means = np.transpose([risk_sets.sum_at_risk(hazard_ratios * x) / totals for x in terms.T])
    expected_events = hazard_ratios * risk_sets.accumulate_hazards(increments)
    information = terms.T * expected_events @ terms - means.T * risk_sets.event_counts @ means
    references = []
    for horizon in horizons:
        included = np.where(risk_sets.times <= horizon, increments, 0)
        hazard = included.sum()
        centre = included @ means / hazard
        references.append(
            IntervalReference(
                terms=centre.tolist(),
                value=np.log(hazard) + centre @ coefficients,
                variance=included @ (1 / totals) / hazard**2,
            )
        )
    return IntervalModel(
        coefficients=coefficients.tolist(),
        covariance=_invert_information(information).tolist(),
        references=references,
    )
