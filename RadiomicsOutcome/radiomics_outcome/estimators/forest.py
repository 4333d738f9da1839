"""A random forest classifier."""

from math import isqrt
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import logit

from ..core.arrays import FloatArray
from ..metrics.outcome import Outcome
from ..model.recipe import Recipe
from ..model.selection_steps import Count
from .base import BinaryClassifier, EstimatorSettings
from .tree_export import add_tree_sum
from .tree_kernels import TreeGrower, draw_bootstrap_weights, predict_tree_values

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder


class ForestSettings(EstimatorSettings):
    """The recipe keys of the learner `forest`."""

    trees: Count | list[Count] = 500
    max_features: Count | list[Count] | None = None


def draw_patient_counts(
    outcome: Outcome, sample_count: int, random: np.random.Generator
) -> FloatArray:
    """Return, by bootstrap sample and row, how often the row's patient is drawn.

    A patient's rows are drawn together, because out-of-bag scores would otherwise leak between them.
    """
    counts = draw_bootstrap_weights(np.ones(outcome.count_patients()), sample_count, random)
    return counts.take(outcome.cluster_indices, axis=1)


def build_forest_grid(recipe: Recipe, term_count: int) -> dict[str, list[Any]]:
    """Return the recipe's grid, with each candidate of `max_features` capped at `term_count`."""
    grid = recipe.grid
    capped_counts = [count and min(count, term_count) for count in grid["max_features"]]
    return grid | {"max_features": list(dict.fromkeys(capped_counts))}


class RandomForest(BinaryClassifier):
    """Fully grown trees on bootstrap samples (Breiman, 2001).

    Half a vote is added to each class, so that no probability is 0 or 1.

    Args:
        trees: The number of trees.
        max_features: The number of columns tried at each split. None is the root of their count.
        random_state: The seed of the samples and of the columns tried.

    Attributes:
        feature_importances_: Each column's mean fraction of the decrease in Gini impurity.
        training_scores_: Out-of-bag scores, because a tree fits its own sample exactly.
    """

    settings_schema = ForestSettings
    description = "a random forest"

    def __init__(
        self, trees: int = 500, max_features: int | None = None, random_state: int = 0
    ) -> None:
        self.trees = trees
        self.max_features = max_features
        self.random_state = random_state

    @classmethod
    def build_grid(cls, recipe: Recipe, term_count: int) -> dict[str, list[Any]]:
        return build_forest_grid(recipe, term_count)

    @classmethod
    def compile_kernels(cls, X: FloatArray, outcome: Outcome) -> None:
        cls().fit_validated(X, outcome)

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        random = np.random.default_rng(self.random_state)
        weights = draw_patient_counts(outcome, self.trees, random) * outcome.sample_weights
        max_features = self.max_features or isqrt(X.shape[1])
        self.nodes_, self.roots_, self.feature_importances_ = TreeGrower(
            X, max_features, len(X)
        ).grow_trees(outcome.event, weights, random)
        is_out_of_bag = weights == 0
        self.training_scores_ = _compute_log_odds(
            (self._predict_votes(X) * is_out_of_bag).sum(axis=0), is_out_of_bag.sum(axis=0)
        )
        return self

    def predict_scores(self, X: FloatArray) -> FloatArray:
        return _compute_log_odds(self._predict_votes(X).sum(axis=0), np.array(self.trees))

    def _predict_votes(self, X: FloatArray) -> FloatArray:
        return predict_tree_values(np.ascontiguousarray(X), self.roots_, *self.nodes_)

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        votes = add_tree_sum(graph, input_name, self.nodes_, self.roots_)
        smoothed_votes = graph.add_node("Add", votes, 0.5)
        return graph.add_logit(graph.add_node("Div", smoothed_votes, self.trees + 1))


def _compute_log_odds(votes: FloatArray, tree_counts: FloatArray) -> FloatArray:
    return np.asarray(logit((votes + 0.5) / (tree_counts + 1)))
