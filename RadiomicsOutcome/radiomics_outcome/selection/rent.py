"""RENT, the repeated elastic net technique (Jenul et al., 2021)."""

from itertools import product

import numpy as np
from scipy.stats import t as student_t

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..estimators.elastic_net_solver import ElasticNetSolver
from ..estimators.folds import create_stratified_folds
from ..estimators.linear import LinearModel
from ..metrics.classification import compute_confusion_matrix, compute_confusion_metrics
from ..metrics.clusters import sum_by_patient
from ..metrics.outcome import Outcome
from ..model.selection_steps import RentStep
from ..preprocessing.preprocessor import standardise_columns

_FOLD_COUNT = 5
_SUBSAMPLE_FRACTION = 0.75
# The solver's tolerance, as a fraction of the penalty.
_RELATIVE_TOLERANCE = 1e-2
# RENT evaluates a feature set by an unpenalised refit. This penalty only keeps that finite.
_REFIT_PENALTY = 0.01


def compute_rent_frequencies(
    X: FloatArray, outcome: Outcome, step: RentStep, seed: int
) -> tuple[FloatArray, FloatArray]:
    """Run RENT `step.runs` times, each without one of five folds.

    The elastic nets' hyperparameters are tuned once, for all runs.

    Returns:
        For each column, the fraction of runs that select it, and the fraction of all elastic nets
        in which its weight is not zero.
    """
    random = np.random.default_rng(seed)
    c, l1_ratio = tune_rent_hyperparameters(X, outcome, step, seed)
    selection_counts, nonzero_fractions = np.zeros((2, X.shape[1]))
    repeat_count = -(-step.runs // _FOLD_COUNT)
    for rows, _ in create_stratified_folds(outcome, _FOLD_COUNT, repeat_count, seed)[: step.runs]:
        subsamples = [rows[_draw_patients(outcome[rows], random)] for _ in range(step.models)]
        weights = fit_elastic_nets(X, outcome, subsamples, c, l1_ratio)
        selection_counts += apply_rent_criteria(weights, step.cut_offs)
        nonzero_fractions += np.mean(weights != 0, axis=0)
    return selection_counts / step.runs, nonzero_fractions / step.runs


def draw_subsample(event: BoolArray, random: np.random.Generator) -> IntArray:
    """Return the indices of three quarters of each class, drawn without replacement."""
    classes = np.flatnonzero(event), np.flatnonzero(~event)
    return np.concatenate(
        [random.permutation(rows)[: round(_SUBSAMPLE_FRACTION * len(rows))] for rows in classes]
    )


def _draw_patients(outcome: Outcome, random: np.random.Generator) -> IntArray:
    """Return the rows of a subsample of whole patients."""
    patients = draw_subsample(sum_by_patient(outcome, outcome.event) > 0, random)
    if outcome.clusters is None:
        return patients
    return np.flatnonzero(np.isin(outcome.cluster_indices, patients))


def fit_elastic_nets(
    X: FloatArray, outcome: Outcome, subsamples: list[IntArray], c: float, l1_ratio: float
) -> FloatArray:
    """Return a row of logistic elastic net weights for each subsample, standardised separately.

    The penalty is 1 / `c`. Each fit starts from the large entries of the earlier fits' mean.
    """
    l2_penalties = np.full(X.shape[1], (1 - l1_ratio) / c)
    l1_penalties = np.full(X.shape[1], l1_ratio / c)
    weights, mean_weights = np.zeros((len(subsamples), X.shape[1])), np.zeros(X.shape[1])
    for index, rows in enumerate(subsamples):
        solver = ElasticNetSolver(standardise_columns(X[rows]), outcome[rows])
        solver.weights = mean_weights * (np.abs(mean_weights) > np.abs(mean_weights).max() / 20)
        solver.solve(l2_penalties, l1_penalties, _RELATIVE_TOLERANCE / c)
        weights[index] = solver.weights
        mean_weights = mean_weights + (solver.weights - mean_weights) / (index + 1)
    return weights


def apply_rent_criteria(weights: FloatArray, cut_offs: tuple[float, float, float]) -> BoolArray:
    """Return which columns of `weights`, which has a row for each model, meet all three criteria.

    `cut_offs` are the minima of the fraction of non-zero weights, of the absolute mean sign, and of
    Student's distribution function at the t statistic of the mean weight.
    """
    model_count = len(weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        t_statistics = np.abs(weights.mean(axis=0)) / (weights.std(axis=0) / np.sqrt(model_count))
    criteria = (
        np.mean(weights != 0, axis=0),
        np.abs(np.sign(weights).mean(axis=0)),
        student_t.cdf(t_statistics, model_count - 1),
    )
    return np.asarray(np.all(cut_offs <= np.array(criteria).T, axis=1))


def tune_rent_hyperparameters(
    X: FloatArray, outcome: Outcome, step: RentStep, seed: int
) -> tuple[float, float]:
    """Return the `c` and `l1_ratio` with the best harmonic mean of scaled MCC and scaled sparsity."""
    grid = list(product(step.c, step.l1_ratio))
    if len(grid) == 1:
        return grid[0]
    splits = create_stratified_folds(outcome, _FOLD_COUNT, 1, seed)
    # For each candidate, the sums of the MCC and of the sparsity over the folds.
    metrics = np.zeros((len(grid), 2))
    for index, (c, l1_ratio) in enumerate(grid):
        weights = fit_elastic_nets(X, outcome, [rows for rows, _ in splits], c, l1_ratio)
        for (train_indices, test_indices), is_selected in zip(splits, weights != 0):
            model = LinearModel(_REFIT_PENALTY)
            model.fit_validated(X[train_indices][:, is_selected], outcome[train_indices])
            is_positive = model.predict_scores(X[test_indices][:, is_selected]) > 0
            confusion_matrix = compute_confusion_matrix(outcome[test_indices], is_positive)
            scaled_mcc = compute_confusion_metrics(confusion_matrix)["scaled_mcc"]
            metrics[index] += scaled_mcc, 1 - is_selected.mean()
        # A candidate that selects nothing has the best sparsity, so it must be excluded.
        if not weights.any():
            metrics[index] = np.nan
    if np.isnan(metrics).all():
        return max(step.c), min(step.l1_ratio)
    minima = np.nanmin(metrics, axis=0)
    ranges = np.nanmax(metrics, axis=0) - minima
    mcc, sparsity = np.where(
        ranges > 0, (metrics - minima) / np.where(ranges > 0, ranges, 1), metrics
    ).T
    return grid[int(np.nanargmax(mcc * sparsity / np.maximum(mcc + sparsity, 1e-12)))]
