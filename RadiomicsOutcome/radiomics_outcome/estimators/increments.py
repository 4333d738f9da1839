"""The parts of `AutoModel`: a baseline model, and sparse, dense and tree increments to its score.

Each part has out-of-fold scores for the training rows. Instead of selecting one penalty, a part
averages its candidates in proportion to their out-of-fold likelihood, which is less variable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..metrics.likelihoods import Loss, compute_curvature, create_loss
from ..metrics.outcome import Outcome
from .elastic_net_solver import ElasticNetSolver
from .folds import Split
from .linear import LOW_PENALTY, LinearModel
from .ridge_solver import RidgeSolver, compute_principal_axes
from .tree_kernels import TreeGrower, TreeNodes, draw_bootstrap_weights, predict_tree_values

# A candidate with less than this fraction of the best one's likelihood is left out of an average.
_MIN_RELATIVE_LIKELIHOOD = 0.05
# A penalty path ends when its out-of-fold loss exceeds its minimum by this much.
_MAX_EXCESS_LOSS = -np.log(_MIN_RELATIVE_LIKELIHOOD)
_CLINICAL_WEIGHTS = np.linspace(0, 1, 11)
# Relative to the penalty that sets every coefficient to zero, and to the mean curvature of a row.
_SPARSE_PENALTIES = 10 ** (-0.1 * np.arange(21))
_DENSE_PENALTIES = 10 ** np.arange(2.5, -2.1, -0.5)
# A slope above 1 offsets the lasso's shrinkage of the few terms that it selects.
_SPARSE_SLOPES = (1.0, 1.5)
_TREE_SLOPES = np.arange(0, 2.6, 0.25)
_MIN_LEAF_SIZE = 2
# Bounds the size of the trees in a large cohort.
_MIN_LEAF_FRACTION = 0.01


class InnerFolds:
    """Training rows with their inner folds. A fit is one fold's training rows or, lastly, all rows.

    Attributes:
        fit_rows: The training rows of each fit.
        loss: The negative log-likelihood of all rows' scores.
    """

    def __init__(self, X: FloatArray, outcome: Outcome, splits: Sequence[Split]) -> None:
        self.X, self.outcome, self._splits = X, outcome, splits
        self.fit_rows = [*(rows for rows, _ in splits), np.arange(len(X))]
        self.loss = create_loss(outcome)

    def collect_out_of_fold(self, scores: Sequence[FloatArray] | FloatArray) -> FloatArray:
        """Return each row's score from the fold that left it out, given all rows' scores by fit."""
        collected = np.empty(len(self.X))
        for fit_scores, (_, test_rows) in zip(scores, self._splits):
            collected[test_rows] = fit_scores[test_rows]
        return collected

    def compute_losses(self, candidate_scores: FloatArray) -> FloatArray:
        """Return the loss of each row of `candidate_scores`."""
        return np.array([self.loss(scores)[0] for scores in candidate_scores])


@dataclass(frozen=True, eq=False)
class Baseline:
    """The volume and clinical model.

    Attributes:
        weights: By fit, each term's coefficient and then the intercept.
        scores: By fit, the scores of all rows.
        out_of_fold_scores: Each row's score from the fold that left it out.
        penalty: The ridge penalty of the model with all of its terms.
    """

    weights: FloatArray
    scores: FloatArray
    out_of_fold_scores: FloatArray
    penalty: float


@dataclass(frozen=True, eq=False)
class LinearIncrement:
    """A linear addition to the baseline's score. `weights` ends with the intercept."""

    weights: FloatArray
    out_of_fold_scores: FloatArray


@dataclass(frozen=True, eq=False)
class TreeIncrement:
    """An addition to the baseline's score: the sum of the trees' leaf values."""

    nodes: TreeNodes
    roots: IntArray
    out_of_fold_scores: FloatArray


def compute_likelihood_weights(losses: FloatArray) -> FloatArray:
    """Return weights that sum to 1, in proportion to the likelihoods `exp(-losses)`."""
    likelihoods = np.exp(losses.min() - losses)
    likelihoods[likelihoods < _MIN_RELATIVE_LIKELIHOOD] = 0
    return np.asarray(likelihoods / likelihoods.sum())


def fit_baseline(
    folds: InnerFolds, volume_indices: Sequence[int], clinical_indices: Sequence[int], seed: int
) -> Baseline:
    """Average the ridge regressions on volume, and on volume with the clinical terms.

    With only one kind of term it is that kind's regression, and with none it is the intercept.
    """
    design = np.column_stack([folds.X, np.ones(len(folds.X))])

    def fit_ridge(indices: list[int]) -> tuple[FloatArray, float]:
        X, weights = folds.X[:, indices], np.zeros((len(folds.fit_rows), design.shape[1]))
        tuned = LinearModel(None if indices else LOW_PENALTY, 0, (), len(weights) - 1, seed)
        penalty = tuned.fit_validated(X, folds.outcome).penalty_
        for fit_weights, rows in zip(weights, folds.fit_rows):
            model = LinearModel(penalty).fit_validated(X[rows], folds.outcome[rows])
            fit_weights[indices], fit_weights[-1] = model.coef_, model.intercept_
        return weights, penalty

    weights, penalty = fit_ridge([*volume_indices, *clinical_indices])
    if volume_indices and clinical_indices:
        volume_weights = fit_ridge([*volume_indices])[0]
        volume_scores = folds.collect_out_of_fold(volume_weights @ design.T)
        differences = folds.collect_out_of_fold(weights @ design.T) - volume_scores
        losses = folds.compute_losses(volume_scores + np.outer(_CLINICAL_WEIGHTS, differences))
        clinical_weight = compute_likelihood_weights(losses) @ _CLINICAL_WEIGHTS
        weights = volume_weights + clinical_weight * (weights - volume_weights)
    scores = weights @ design.T
    return Baseline(weights, scores, folds.collect_out_of_fold(scores), penalty)


def fit_linear_increment(folds: InnerFolds, baseline: Baseline, is_sparse: bool) -> LinearIncrement:
    """Fit an elastic net, or else a ridge regression, on all terms with the baseline as an offset.

    The baseline's score is also a column with a low penalty, so that it can yield to features that
    are correlated with it.
    """
    X, outcome = folds.X, folds.outcome
    gradient = folds.loss(baseline.scores[-1])[1]
    axes = None if is_sparse else compute_principal_axes(X)
    columns = X if axes is None else X @ axes
    if is_sparse:
        penalties = max(np.abs(gradient @ X).max(), 1e-6) * _SPARSE_PENALTIES
    else:
        row_curvature = compute_curvature(outcome, gradient).mean() * np.square(X).sum() / len(X)
        penalties = max(row_curvature, 1e-6) * _DENSE_PENALTIES
    paths = [
        _PenaltyPath(columns, offsets, outcome, rows, is_sparse)
        for offsets, rows in zip(baseline.scores, folds.fit_rows)
    ]
    slopes = np.array(_SPARSE_SLOPES if is_sparse else [1.0])
    increments, losses = [], []
    for penalty in penalties:
        increments.append(folds.collect_out_of_fold([path.solve(penalty) for path in paths[:-1]]))
        candidates = baseline.out_of_fold_scores + np.outer(slopes, increments[-1])
        losses.append(folds.compute_losses(candidates))
        if losses[-1].min() > np.min(losses) + _MAX_EXCESS_LOSS:
            break
    factors = compute_likelihood_weights(np.array(losses)) @ slopes

    final_path, solution = paths[-1], np.zeros(columns.shape[1] + 2)
    for penalty, factor in zip(penalties, np.trim_zeros(factors, "b")):
        final_path.solve(penalty)
        solution += factor * np.append(final_path.solver.weights, final_path.solver.intercept)
    coefficients = solution[1:-1] if axes is None else axes @ solution[1:-1]
    intercept = solution[-1] - solution[0] * baseline.scores[-1].mean()
    weights = solution[0] * baseline.weights[-1] + np.append(coefficients, intercept)
    return LinearIncrement(weights, factors @ np.array(increments))


def fit_tree_increment(
    folds: InnerFolds, baseline: Baseline, tree_count: int, seed: int
) -> TreeIncrement:
    """Fit extra trees to the baseline's residuals, which for survival are martingale residuals.

    A tree is grown on a sample of whole patients, so its out-of-bag scores replace inner folds.
    """
    X, outcome = np.ascontiguousarray(folds.X), folds.outcome
    gradient, row_weights = folds.loss(baseline.scores[-1])[1], outcome.sample_weights
    # Dividing by the mean curvature makes a leaf's mean residual a Newton step in the score.
    curvature = max(compute_curvature(outcome, gradient).sum() / row_weights.sum(), 1e-6)
    random, patients = np.random.default_rng(seed), outcome.cluster_indices
    is_in_bag = draw_bootstrap_weights(np.ones(patients.max() + 1), tree_count, random) > 0
    is_in_bag = np.ascontiguousarray(is_in_bag[:, patients])
    leaf_size = max(_MIN_LEAF_SIZE, int(_MIN_LEAF_FRACTION * len(X)))
    grower = TreeGrower(X, isqrt(X.shape[1]), len(X), leaf_size, has_random_thresholds=True)
    nodes, roots, _ = grower.grow_trees(
        -gradient / row_weights / curvature, is_in_bag * row_weights, random
    )
    totals = (predict_tree_values(X, roots, *nodes) * ~is_in_bag).sum(axis=0)
    scores = totals / np.maximum((~is_in_bag).sum(axis=0), 1)
    losses = folds.compute_losses(baseline.out_of_fold_scores + np.outer(_TREE_SLOPES, scores))
    slope = compute_likelihood_weights(losses) @ _TREE_SLOPES
    nodes = nodes._replace(value=nodes.value * slope / tree_count)
    return TreeIncrement(nodes, roots, slope * scores)


class _PenaltyPath:
    """Warm-started fits to `rows`, whose first column is the centred `offsets`."""

    def __init__(
        self,
        columns: FloatArray,
        offsets: FloatArray,
        outcome: Outcome,
        rows: IntArray,
        is_sparse: bool,
    ) -> None:
        self._design = np.column_stack([offsets - offsets[rows].mean(), columns])
        solver_class = ElasticNetSolver if is_sparse else RidgeSolver
        self.solver = solver_class(self._design[rows], outcome[rows])
        self.solver.loss = _add_offsets(self.solver.loss, offsets[rows])
        self._has_intercept = outcome.time is None
        # The noise in a gradient, which an L1 penalty thresholds, grows as the root of the row count.
        self._penalty_scale = np.sqrt(len(rows) / len(columns)) if is_sparse else 1.0

    def solve(self, penalty: float) -> FloatArray:
        """Update `solver`, and return every row's increment to its offset."""
        penalties = np.full(self._design.shape[1] - 1, penalty * self._penalty_scale)
        l2_penalties = np.append(LOW_PENALTY, penalties)
        if isinstance(self.solver, RidgeSolver):
            self.solver.solve(l2_penalties, 1e-3)
        else:
            self.solver.solve(l2_penalties, np.append(0.0, penalties), 1e-2 * penalty)
        # Cox's likelihood does not determine an intercept.
        self.solver.intercept *= self._has_intercept
        return np.asarray(self._design @ self.solver.weights + self.solver.intercept)


def _add_offsets(loss: Loss, offsets: FloatArray) -> Loss:
    return lambda scores: loss(scores + offsets)
