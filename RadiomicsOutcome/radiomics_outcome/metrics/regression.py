"""Unpenalised Cox, Fine-Gray and logistic regression, with Wald intervals of the ratios."""

from dataclasses import dataclass
from math import exp, inf

import numpy as np
from scipy.special import stdtr, stdtrit

from ..core.arrays import FloatArray
from .clusters import compute_score_residuals, sum_by_patient
from .concordance import Estimate
from .likelihoods import Loss, create_loss
from .outcome import Outcome

_MAX_ITERATIONS = 25
# These three are in units of standardised columns.
_DIFFERENCE_STEP = 1e-4
_STEP_TOLERANCE = 1e-7
_MIN_INFORMATION = 1e-5
# Larger log ratios overflow.
_MAX_LOG_RATIO = 700


@dataclass(frozen=True, eq=False)
class RegressionFit:
    """The maximum likelihood coefficient of each column, and its standard error.

    `degrees_of_freedom` is that of the t distribution of their ratio; infinite for a normal one.
    """

    coefficients: FloatArray
    standard_errors: FloatArray
    degrees_of_freedom: float

    def estimate_ratio(self, index: int) -> Estimate:
        """Return the hazard or odds ratio per unit of the column `index`."""
        margin = stdtrit(self.degrees_of_freedom, 0.975) * self.standard_errors[index]
        value, low, high = (
            exp(min(self.coefficients[index] + offset, _MAX_LOG_RATIO))
            for offset in (0, -margin, margin)
        )
        return Estimate(value=value, low=low, high=high)

    def compute_p_value(self, index: int) -> float:
        """Return the two-sided Wald p-value of the column `index`."""
        statistic = self.coefficients[index] / self.standard_errors[index]
        return float(2 * stdtr(self.degrees_of_freedom, -abs(statistic)))


def fit_regression(outcome: Outcome, X: FloatArray) -> RegressionFit | None:
    """Fit Cox regression with Efron's ties or, to a binary `outcome`, logistic regression.

    With censoring weights, a competing event or repeated rows of a patient, a standard error is
    the larger of the model-based one and the sandwich estimate over patients. The sandwich alone
    is too small for a column with few events. It also gets a small-sample correction and a t
    distribution, both by the number of patients with the event.

    Args:
        outcome: The outcome of each row of `X`.
        X: The covariates, without an intercept.

    Returns:
        None if the likelihood has no unique finite maximum: a column is constant, the columns are
        collinear, or they separate the outcomes.
    """
    if not (len(X) and np.ptp(X, axis=0).all()):
        return None
    scales = X.std(axis=0)
    design = (X - X.mean(axis=0)) / scales
    if outcome.time is None:
        design = np.column_stack([design, np.ones(len(design))])
    loss = create_loss(outcome)
    if (solution := _maximise_likelihood(loss, design)) is None:
        return None
    coefficients, information = solution
    covariance = np.linalg.inv(information)
    variances, degrees_of_freedom = np.diag(covariance), inf
    if any(field is not None for field in (outcome.weights, outcome.competing, outcome.clusters)):
        scores = design @ coefficients
        if outcome.time is None:
            residuals = design * loss(scores)[1][:, None]
        else:
            residuals = np.transpose(
                [compute_score_residuals(outcome, x, scores) for x in design.T]
            )
        influence = sum_by_patient(outcome, residuals) @ covariance
        event_count = outcome.count_patients(outcome.event)
        degrees_of_freedom = max(event_count - design.shape[1], 1)
        correction = event_count / degrees_of_freedom
        variances = np.maximum(variances, correction * np.square(influence).sum(axis=0))
    count = len(scales)
    return RegressionFit(
        coefficients[:count] / scales, np.sqrt(variances[:count]) / scales, degrees_of_freedom
    )


def _maximise_likelihood(loss: Loss, design: FloatArray) -> tuple[FloatArray, FloatArray] | None:
    """Return the coefficients and the observed information by Newton's method, if it converges."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(_MAX_ITERATIONS):
        scores = design @ coefficients
        value, gradient = loss(scores)
        differences = [
            loss(scores + offset)[1] - loss(scores - offset)[1]
            for offset in _DIFFERENCE_STEP * design.T
        ]
        information = np.array(differences) @ design / (2 * _DIFFERENCE_STEP)
        if not np.linalg.eigvalsh(information)[0] > _MIN_INFORMATION:
            return None
        step = np.linalg.solve(information, gradient @ design)
        if np.abs(step).max() < _STEP_TOLERANCE:
            return coefficients - step, information
        while loss(scores - design @ step)[0] > value + 1e-9:
            step /= 2
        coefficients = coefficients - step
    return None
