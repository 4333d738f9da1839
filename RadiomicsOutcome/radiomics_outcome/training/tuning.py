"""Hyperparameter search in inner folds, and the ensemble of those folds' estimators."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from ..core.arrays import FloatArray
from ..estimators.base import Estimator, FitContext, Hyperparameters
from ..estimators.folds import Split, create_stratified_folds
from ..estimators.workspace import TrainingWorkspace
from ..metrics.classification import compute_weighted_score
from ..metrics.concordance import compute_column_concordances
from ..metrics.outcome import Outcome
from ..model.estimator_registry import ESTIMATORS
from ..model.predictors import PROBABILITY_EPSILON, pool_log_odds
from ..model.recipe import Recipe

if TYPE_CHECKING:
    from ..estimators.onnx_graph import OnnxGraphBuilder


class FoldEnsemble(Estimator):
    """Scores with the log odds of the mean probability of fitted `members`."""

    def __init__(self, members: Sequence[Estimator]) -> None:
        self.members = members

    @property
    def fitted_settings(self) -> Hyperparameters:
        return self.members[0].summarise_members(self.members)

    def predict_scores(self, X: FloatArray) -> FloatArray:
        return pool_log_odds([member.predict_scores(X) for member in self.members])

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        probabilities = [
            graph.add_sigmoid(member.add_to_onnx_graph(graph, input_name))
            for member in self.members
        ]
        total = reduce(partial(graph.add_node, "Add"), probabilities)
        scale = (1 - 2 * PROBABILITY_EPSILON) / len(probabilities)
        return graph.add_logit(graph.add_affine(total, [[scale]], PROBABILITY_EPSILON))


@dataclass(frozen=True, eq=False)
class _CandidateResult:
    """One candidate's estimator in each inner fold, and that estimator's scores for all rows."""

    settings: Hyperparameters
    members: list[Estimator]
    member_scores: list[FloatArray]
    tuning_score: float


def tune_hyperparameters(
    recipe: Recipe,
    X: FloatArray,
    outcome: Outcome,
    low_penalty_indices: Sequence[int],
    workspace: TrainingWorkspace | None = None,
    volume_indices: Sequence[int] = (),
    clinical_indices: Sequence[int] = (),
) -> tuple[Estimator, Hyperparameters]:
    """Select the best candidate of the recipe's grid in inner folds, and fit it.

    Args:
        recipe: The estimator, its grid and the tuning options.
        X: The standardised, selected terms of the training rows.
        outcome: Their outcome, already binarised at any horizon.
        low_penalty_indices: The columns that a penalty tuned by likelihood must spare.
        workspace: The crops and checkpoints of an image network.
        volume_indices: The column of the volume, for an estimator that `starts_from_baseline`.
        clinical_indices: The columns of the other clinical covariates.

    Returns:
        The estimator, refitted to all rows or as a `FoldEnsemble`, and the selected settings.
    """
    estimator_class: type[Estimator] = recipe.estimator_class

    def create_estimator(settings: Hyperparameters, member_index: int = 0) -> Estimator:
        context = FitContext(
            recipe, member_index, low_penalty_indices, workspace, volume_indices, clinical_indices
        )
        return estimator_class.from_settings(settings, context)

    def evaluate_candidate(settings: Hyperparameters) -> _CandidateResult:
        members = [
            create_estimator(settings, index).fit_fold(X, outcome, split)
            for index, split in enumerate(splits)
        ]
        member_scores = [member.predict_scores(X) for member in members]
        tuning_scores = [
            _compute_tuning_score(recipe, outcome, split, scores)
            for split, scores in zip(splits, member_scores)
        ]
        return _CandidateResult(settings, members, member_scores, float(np.mean(tuning_scores)))

    def select_best(candidates: Sequence[Hyperparameters]) -> _CandidateResult:
        return max(map(evaluate_candidate, candidates), key=lambda result: result.tuning_score)

    grid = estimator_class.build_grid(recipe, X.shape[1])
    candidates = [dict(zip(grid, values)) for values in product(*grid.values())]
    needs_inner_folds = recipe.is_ensemble or estimator_class.needs_out_of_fold_scores
    if len(candidates) == 1 and not needs_inner_folds:
        return create_estimator(candidates[0]).fit_validated(X, outcome), candidates[0]
    splits = create_stratified_folds(outcome, recipe.inner_folds, 1, recipe.seed)[: recipe.members]
    best = select_best(candidates)
    if recipe.refine:
        best = select_best(_refine_candidates(recipe, best.settings))

    if recipe.is_ensemble:
        members = best.members
    else:
        members = [create_estimator(best.settings).fit_validated(X, outcome)]
    out_of_fold_scores = np.zeros(len(X))
    for (_, test_indices), scores in zip(splits, best.member_scores):
        out_of_fold_scores[test_indices] = scores[test_indices]
    for member in members:
        member.calibrate(out_of_fold_scores, outcome)
    estimator = _build_fold_ensemble(members, splits, X) if recipe.is_ensemble else members[0]
    return estimator, best.settings


def compile_estimator_kernels() -> None:
    """Compile and cache the numba kernels of tuning and of every registered estimator."""
    X = np.random.default_rng(0).normal(size=(30, 4))
    outcome = Outcome(X[:, 0] > 0)
    compute_column_concordances(outcome, X[:, :1].copy())
    for entry in ESTIMATORS.values():
        entry.import_class().compile_kernels(X, outcome)


def _refine_candidates(recipe: Recipe, best_settings: Hyperparameters) -> list[Hyperparameters]:
    """Return evenly spaced candidates between the grid neighbours of the best value."""
    (key,) = recipe.tuned_settings
    values = sorted(recipe.grid[key], reverse=True)
    index = values.index(best_settings[key])
    start, stop = values[max(index - 1, 0)], values[min(index + 1, len(values) - 1)]
    return [
        best_settings | {key: float(value)} for value in np.linspace(start, stop, recipe.refine)
    ]


def _build_fold_ensemble(
    members: Sequence[Estimator], splits: Sequence[Split], X: FloatArray
) -> FoldEnsemble:
    member_scores = [member.predict_scores(X) for member in members]
    for member, scores, (train_indices, _) in zip(members, member_scores, splits):
        scores[train_indices] = member.training_scores_
    ensemble = FoldEnsemble(members)
    ensemble.training_scores_ = pool_log_odds(member_scores)
    return ensemble


def _compute_tuning_score(
    recipe: Recipe, outcome: Outcome, split: Split, scores: FloatArray
) -> float:
    train_indices, test_indices = split
    test_outcome, test_scores = outcome[test_indices], scores[test_indices]
    if recipe.tuning == "weighted":
        return compute_weighted_score(
            outcome[train_indices], scores[train_indices], test_outcome, test_scores
        )
    return float(compute_column_concordances(test_outcome, test_scores[:, None])[0])
