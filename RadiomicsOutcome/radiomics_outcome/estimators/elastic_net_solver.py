"""Penalised likelihood with an L1 term: proximal Newton steps, solved by coordinate descent."""

import numpy as np

from ..core.arrays import FloatArray
from ..core.jit import compile_summing_kernel
from ..metrics.likelihoods import compute_curvature, create_loss
from ..metrics.outcome import Outcome

_MAX_NEWTON_STEPS = 500
_MAX_HALVINGS = 30
_MAX_SWEEPS = 1000
# A Newton step only approximates the loss, so it is solved to this fraction of the KKT violation.
_INNER_TOLERANCE_RATIO = 0.05
_SWEEPS_PER_ACTIVE_SET_SOLVE = 10


class ElasticNetSolver:
    """Fits Cox or logistic regression to one data set. Each `solve` starts from the last solution."""

    def __init__(self, X: FloatArray, outcome: Outcome) -> None:
        self.X = X
        self.loss = create_loss(outcome)
        self.weights = np.zeros(X.shape[1])
        self.intercept = 0.0
        self._outcome = outcome
        self._columns = np.ascontiguousarray(X.T)

    def solve(self, l2_penalties: FloatArray, l1_penalties: FloatArray, tolerance: float) -> None:
        """Update `weights` and `intercept` to the minimum of the penalised loss.

        Args:
            l2_penalties: For each weight, the factor of half its square.
            l1_penalties: For each weight, the factor of its absolute value.
            tolerance: The largest violation of the optimality (KKT) conditions to accept.
        """

        def compute_objective(weights: FloatArray, scores: FloatArray) -> tuple[float, FloatArray]:
            loss, gradient = self.loss(scores)
            penalty = float(l1_penalties @ np.abs(weights) + l2_penalties @ weights**2 / 2)
            return loss + penalty, gradient

        scores = self.weights @ self._columns + self.intercept
        objective, gradient = compute_objective(self.weights, scores)
        for _ in range(_MAX_NEWTON_STEPS):
            curvature = np.maximum(compute_curvature(self._outcome, gradient), 1e-10)
            weight_step, score_step, intercept_step, max_violation = _compute_newton_step(
                self._columns,
                gradient,
                curvature,
                self.weights,
                l2_penalties,
                l1_penalties,
                tolerance,
            )
            if max_violation <= tolerance:
                return
            for halving_count in range(_MAX_HALVINGS):
                step_size = 0.5**halving_count
                trial_weights = self.weights + step_size * weight_step
                trial_scores = scores + step_size * score_step
                trial_objective, gradient = compute_objective(trial_weights, trial_scores)
                if trial_objective <= objective * (1 + 1e-14):
                    break
            else:
                return
            self.weights, scores, objective = trial_weights, trial_scores, trial_objective
            self.intercept += step_size * intercept_step


@compile_summing_kernel
def _compute_newton_step(
    columns: FloatArray,
    gradient: FloatArray,
    curvature: FloatArray,
    initial_weights: FloatArray,
    l2_penalties: FloatArray,
    l1_penalties: FloatArray,
    tolerance: float,
) -> tuple[FloatArray, FloatArray, float, float]:
    """Return the steps of the weights, scores and intercept, and the KKT violation before them."""
    weight_gradient = columns @ gradient + l2_penalties * initial_weights
    violations = np.where(
        initial_weights == 0,
        np.abs(weight_gradient) - l1_penalties,
        np.abs(weight_gradient + l1_penalties * np.sign(initial_weights)),
    )
    max_violation = max(violations.max(), abs(gradient.sum()))
    weight_step, score_step = np.zeros(len(initial_weights)), np.zeros(len(gradient))
    if max_violation <= tolerance:
        return weight_step, score_step, 0.0, max_violation

    # Weighting and centring the columns eliminates the intercept, and leaves least squares.
    active = np.flatnonzero((initial_weights != 0) | (violations > 0))
    root_curvature, total_curvature = np.sqrt(curvature), curvature.sum()
    design, means = np.empty((len(active), len(root_curvature))), np.empty(len(active))
    for k, j in enumerate(active):
        means[k] = _compute_dot(columns[j], curvature) / total_curvature
        for i in range(len(root_curvature)):
            design[k, i] = (columns[j, i] - means[k]) * root_curvature[i]
    weights, residuals = initial_weights[active], gradient / root_curvature
    inner_tolerance = max(_INNER_TOLERANCE_RATIO * max_violation, tolerance / 2)
    _run_coordinate_descent(
        design, residuals, weights, l2_penalties[active], l1_penalties[active], inner_tolerance
    )
    weight_step[active] = weights - initial_weights[active]
    intercept_step = -gradient.sum() / total_curvature - _compute_dot(means, weight_step[active])
    return weight_step, weight_step @ columns + intercept_step, intercept_step, max_violation


@compile_summing_kernel
def _run_coordinate_descent(
    design: FloatArray,
    residuals: FloatArray,
    weights: FloatArray,
    l2_penalties: FloatArray,
    l1_penalties: FloatArray,
    tolerance: float,
) -> None:
    """Update `weights` and `residuals` in place. `design` has a row for each weight."""
    norms = np.square(design).sum(axis=1)
    is_full_sweep = True
    for sweep in range(1, _MAX_SWEEPS):
        if sweep % _SWEEPS_PER_ACTIVE_SET_SOLVE == 0:
            _solve_active_set(design, residuals, weights, l2_penalties, l1_penalties)
        max_change = 0.0
        for j in range(len(weights)):
            if (is_full_sweep or weights[j] != 0) and norms[j] > 0:
                column = design[j]
                correlation = norms[j] * weights[j] - _compute_dot(column, residuals)
                new_weight = (
                    np.sign(correlation)
                    * max(abs(correlation) - l1_penalties[j], 0)
                    / (norms[j] + l2_penalties[j])
                )
                change = new_weight - weights[j]
                if change != 0:
                    weights[j] = new_weight
                    max_change = max(max_change, abs(change) * (norms[j] + l2_penalties[j]))
                    for i in range(len(column)):
                        residuals[i] += change * column[i]
        if is_full_sweep and max_change <= tolerance:
            return
        is_full_sweep = max_change <= tolerance


@compile_summing_kernel
def _solve_active_set(
    design: FloatArray,
    residuals: FloatArray,
    weights: FloatArray,
    l2_penalties: FloatArray,
    l1_penalties: FloatArray,
) -> None:
    """Update all non-zero weights at once, as sweeps converge slowly on correlated columns."""
    active = np.flatnonzero(weights)
    if not len(active):
        return
    columns, old_weights, l1_penalties = design[active], weights[active], l1_penalties[active]
    ridge = np.maximum(l2_penalties[active], 1e-7)
    gradient = (
        columns @ residuals
        + l2_penalties[active] * old_weights
        + l1_penalties * np.sign(old_weights)
    )
    if len(active) <= len(residuals):
        step = np.linalg.solve(columns @ columns.T + np.diag(ridge), gradient)
    else:
        # With more weights than rows, Woodbury's identity gives the smaller system.
        scaled = columns / ridge.reshape(-1, 1)
        dual = np.linalg.solve(columns.T @ scaled + np.eye(len(residuals)), gradient @ scaled)
        step = gradient / ridge - scaled @ dual
    for halving_count in range(8):
        new_weights = old_weights - step * 0.5**halving_count
        new_weights *= (new_weights * old_weights > 0) | (l1_penalties == 0)
        change = (new_weights - old_weights) @ columns
        increase = _compute_dot(change, residuals + change / 2) + _compute_dot(
            l1_penalties, np.abs(new_weights) - np.abs(old_weights)
        )
        square_changes = new_weights * new_weights - old_weights * old_weights
        if increase + _compute_dot(l2_penalties[active], square_changes) / 2 < 0:
            residuals += change
            for k, j in enumerate(active):
                weights[j] = new_weights[k]
            return


@compile_summing_kernel
def _compute_dot(x: FloatArray, y: FloatArray) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total
