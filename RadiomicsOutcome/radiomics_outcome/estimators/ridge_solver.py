"""Likelihood with an L2 penalty or none, minimised by preconditioned L-BFGS."""

import numpy as np
from scipy.optimize import minimize

from ..core.arrays import FloatArray
from ..metrics.likelihoods import create_loss
from ..metrics.outcome import Outcome


def compute_principal_axes(X: FloatArray) -> FloatArray:
    """Return the principal axes of `X` with non-zero variance, as columns.

    They span every ridge solution, number at most `min(X.shape)`, and nearly decouple the loss.
    """
    is_wide = X.shape[1] > len(X)
    variances, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    is_nonzero = variances > 1e-12 * variances.max(initial=0)
    if is_wide:
        return np.asarray(X.T @ vectors[:, is_nonzero] / np.sqrt(variances[is_nonzero]))
    return vectors[:, is_nonzero]


class RidgeSolver:
    """Fits Cox or logistic regression to one data set. Each `solve` starts from the last solution."""

    def __init__(self, X: FloatArray, outcome: Outcome) -> None:
        self.X = X
        self.loss = create_loss(outcome)
        self.weights = np.zeros(X.shape[1])
        self.intercept = 0.0
        # Cox's likelihood does not depend on an intercept, so there it stays at 0.
        self._has_intercept = outcome.time is None
        event_rate = outcome.event.mean()
        row_curvature = event_rate * (1 - event_rate) if self._has_intercept else event_rate
        self._curvature = np.append(np.square(X).sum(axis=0), len(X)) * row_curvature

    def solve(self, l2_penalties: FloatArray, tolerance: float) -> None:
        """Update `weights` and `intercept` to the minimum of the penalised loss.

        Args:
            l2_penalties: For each weight, the factor of half its square.
            tolerance: The largest preconditioned gradient to accept.
        """
        l2_penalties = np.append(l2_penalties, 0)
        scales = 1 / np.sqrt(np.maximum(self._curvature + l2_penalties, 1e-12))

        def compute_objective(scaled_weights: FloatArray) -> tuple[float, FloatArray]:
            weights = scaled_weights * scales
            loss, gradient = self.loss(self.X @ weights[:-1] + weights[-1])
            loss_gradient = np.append(gradient @ self.X, gradient.sum() * self._has_intercept)
            penalty_gradient = l2_penalties * weights
            objective = loss + float(penalty_gradient @ weights) / 2
            return objective, (loss_gradient + penalty_gradient) * scales

        start = np.append(self.weights, self.intercept) / scales
        options = {"gtol": tolerance, "ftol": 0}
        result = minimize(compute_objective, start, jac=True, method="L-BFGS-B", options=options)
        solution = result.x * scales
        self.weights, self.intercept = solution[:-1], float(solution[-1])
