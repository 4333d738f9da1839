"""Gradient boosting of small trees, on the logistic or the Cox likelihood."""

from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field
from scipy.special import logit

from ..core.arrays import FloatArray, IntArray
from ..metrics.likelihoods import compute_curvature, create_loss
from ..metrics.outcome import Outcome
from ..model.recipe import Recipe
from ..model.selection_steps import Count, NonNegative
from .base import (
    BinaryClassifier,
    EstimatorSettings,
    FitContext,
    Hyperparameters,
    SurvivalEstimator,
)
from .calibration import CalibratedEstimator
from .folds import create_stratified_folds
from .forest import build_forest_grid
from .tree_export import add_tree_sum
from .tree_kernels import LEAF, TreeGrower, TreeNodes, predict_tree_values

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

# The search for the number of trees ends after this many without a better out-of-fold likelihood.
_EARLY_STOPPING_TREES = 30

_Fraction = Annotated[float, Field(gt=0, le=1)]


class BoostingSettings(EstimatorSettings):
    """The recipe keys of the learners `boosting` and `survival-boosting`."""

    trees: Count | list[Count] = 500
    learning_rate: _Fraction | list[_Fraction] = 0.05
    max_depth: Count | list[Count] = 2
    min_leaf_size: Count | list[Count] = 5
    max_features: Count | list[Count] | None = None
    subsample: _Fraction | list[_Fraction] = 0.5
    penalty: NonNegative | list[NonNegative] = 1.0


class BoostingRun:
    """A sequence of trees that is fitted to `train_indices` of `X`, and scores all its rows.

    Attributes:
        scores: The current raw score of each row of `X`.
        initial_score: The score before the first tree.
        trees: The nodes of each tree so far. A leaf's value is its increment of the score.
    """

    def __init__(
        self,
        settings: "BoostedTrees",
        X: FloatArray,
        outcome: Outcome,
        train_indices: IntArray,
        random: np.random.Generator,
    ) -> None:
        self._settings, self._random = settings, random
        self._X, self._train_indices = np.ascontiguousarray(X), train_indices
        self._outcome = outcome[train_indices]
        self._loss = create_loss(self._outcome)
        max_features = settings.max_features or -(-X.shape[1] // 3)
        self._grower = TreeGrower(
            X[train_indices], max_features, settings.max_depth, settings.min_leaf_size
        )
        self.initial_score = 0.0
        if outcome.time is None:
            event_rate = np.average(self._outcome.event, weights=self._outcome.sample_weights)
            self.initial_score = float(logit(np.clip(event_rate, 1e-6, 1 - 1e-6)))
        self.scores = np.full(len(X), self.initial_score)
        self.trees: list[TreeNodes] = []
        self.training_loss, self._gradient = self._loss(self.scores[train_indices])

    def add_tree(self) -> None:
        """Fit a tree to the residuals of a subsample, and take a Newton step in each leaf."""
        settings, weights, gradient = self._settings, self._outcome.sample_weights, self._gradient
        sample_size = max(settings.subsample * len(weights), 1)
        is_sampled = self._random.permutation(len(weights)) < sample_size
        nodes, roots, _ = self._grower.grow_trees(
            -gradient / weights, (weights * is_sampled)[None], self._random
        )
        indexed_nodes = nodes._replace(value=np.arange(len(nodes.value), dtype=np.float64))
        leaves = predict_tree_values(self._X, roots, *indexed_nodes)[0].astype(int)
        gradient_sums, curvature_sums = (
            np.bincount(leaves[self._train_indices], values * is_sampled, len(nodes.value))
            for values in (gradient, compute_curvature(self._outcome, gradient))
        )
        steps = -gradient_sums / np.maximum(curvature_sums + settings.penalty, 1e-9)
        self.trees.append(nodes._replace(value=settings.learning_rate * steps))
        self.scores += self.trees[-1].value[leaves]
        self.training_loss, self._gradient = self._loss(self.scores[self._train_indices])


class BoostedTrees(CalibratedEstimator):
    """Stochastic gradient boosting (Friedman, 2002), for a binary or a survival outcome.

    Inner folds select the number of trees by the out-of-fold likelihood, and their scores at that
    number calibrate the model that is refitted to all rows.

    Args:
        trees: The maximum number of trees.
        learning_rate: The factor of each tree's Newton steps.
        max_depth: The maximum number of splits from a root to a leaf.
        min_leaf_size: The minimum number of sampled rows in a leaf.
        max_features: The number of columns tried at each split. None is a third of them.
        subsample: The fraction of the rows that is drawn for each tree, without replacement.
        penalty: The ridge penalty of a leaf's step, against the summed log-likelihood.
        fold_count: The number of inner folds.
        random_state: The seed of the folds, the subsamples and the columns tried.

    Attributes:
        tree_count_: The selected number of trees.
    """

    settings_schema = BoostingSettings
    refinable_settings = ("learning_rate", "penalty")

    def __init__(
        self,
        trees: int = 500,
        learning_rate: float = 0.05,
        max_depth: int = 2,
        min_leaf_size: int = 5,
        max_features: int | None = None,
        subsample: float = 0.5,
        penalty: float = 1,
        fold_count: int = 5,
        random_state: int = 0,
    ) -> None:
        self.trees = trees
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.min_leaf_size = min_leaf_size
        self.max_features = max_features
        self.subsample = subsample
        self.penalty = penalty
        self.fold_count = fold_count
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        return cls(**settings, fold_count=context.recipe.inner_folds, random_state=context.seed)

    @classmethod
    def build_grid(cls, recipe: Recipe, term_count: int) -> dict[str, list[Any]]:
        return build_forest_grid(recipe, term_count)

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        return (
            f"The number of trees was chosen by the likelihood in {recipe.inner_folds} inner folds, "
            "on whose scores the model was calibrated."
        )

    @property
    def fitted_settings(self) -> Hyperparameters:
        return {"trees": self.tree_count_}

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        random = np.random.default_rng(self.random_state)
        self.tree_count_, out_of_fold_scores = self._select_tree_count(X, outcome, random)
        run = BoostingRun(self, X, outcome, np.arange(len(X)), random)
        for _ in range(self.tree_count_):
            run.add_tree()
        sizes = [len(tree.value) for tree in run.trees]
        self.roots_ = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
        nodes = TreeNodes._make(map(np.concatenate, zip(*run.trees)))
        offsets = np.repeat(self.roots_, sizes) * (nodes.feature != LEAF)
        self.nodes_ = nodes._replace(child=nodes.child + offsets)
        self._fit_calibration(out_of_fold_scores, outcome)
        return self

    def _select_tree_count(
        self, X: FloatArray, outcome: Outcome, random: np.random.Generator
    ) -> tuple[int, FloatArray]:
        """Return the best number of trees, and the out-of-fold sums of that many trees."""
        splits = create_stratified_folds(outcome, self.fold_count, 1, self.random_state)
        runs = [BoostingRun(self, X, outcome, indices, random) for indices, _ in splits]
        total_loss = create_loss(outcome)
        best_count, best_loss, out_of_fold_scores = 1, np.inf, np.zeros(len(X))
        for tree_count in range(1, self.trees + 1):
            for run in runs:
                run.add_tree()
            # For Cox this is the cross-validated likelihood of Verweij and van Houwelingen (1993).
            loss = sum(total_loss(run.scores)[0] - run.training_loss for run in runs)
            if loss < best_loss:
                best_count, best_loss = tree_count, loss
                for run, (_, test_indices) in zip(runs, splits):
                    out_of_fold_scores[test_indices] = run.scores[test_indices] - run.initial_score
            if tree_count - best_count >= _EARLY_STOPPING_TREES:
                break
        return best_count, out_of_fold_scores

    def _predict_raw_scores(self, X: FloatArray) -> FloatArray:
        leaf_values = predict_tree_values(np.ascontiguousarray(X), self.roots_, *self.nodes_)
        return np.asarray(leaf_values.sum(axis=0))

    def _add_raw_scores(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        return add_tree_sum(graph, input_name, self.nodes_, self.roots_)


class GradientBoosting(BinaryClassifier, BoostedTrees):
    """Boosted trees on the logistic likelihood. `BoostedTrees` gives the parameters."""

    description = "gradient boosting of trees"


class SurvivalBoosting(SurvivalEstimator, BoostedTrees):
    """Boosted trees on Cox's partial likelihood. `BoostedTrees` gives the parameters."""

    description = "gradient boosting of trees with Cox's partial likelihood"

    @classmethod
    def describe(cls, has_competing_events: bool = False) -> str:
        return cls.description.replace("Cox", "Fine and Gray" if has_competing_events else "Cox")
