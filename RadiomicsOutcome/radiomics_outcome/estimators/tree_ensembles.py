"""Extra trees and survival forests, calibrated on their out-of-bag scores."""

from math import isqrt
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from scipy.special import logit

from ..core.arrays import FloatArray
from ..metrics.outcome import Outcome
from ..model.recipe import Recipe
from ..model.selection_steps import Count
from .base import BinaryClassifier, SurvivalEstimator
from .calibration import CalibratedEstimator
from .forest import ForestSettings, build_forest_grid, draw_patient_counts
from .split_kernels import EventTimes
from .tree_export import add_tree_sum
from .tree_kernels import NO_EVENT_TIMES, TreeGrower, predict_tree_values

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder


class CalibratedForestSettings(ForestSettings):
    """The recipe keys of the learners `extra-trees`, `survival-forest` and `survival-extra-trees`."""

    min_leaf_size: Count | list[Count] = 3


class CalibratedForest(CalibratedEstimator):
    """Trees on bootstrap samples, for a binary or a survival outcome.

    The raw score is the log odds of the leaves' mean event rate, or the logarithm of their mean
    mortality. The mean includes the trees' roots as one more leaf, so that the score is finite.

    Args:
        trees: The number of trees.
        max_features: The number of columns tried at each split. None is the root of their count.
        min_leaf_size: The minimum number of distinct training rows in a leaf.
        random_state: The seed of the samples, and of the columns and thresholds tried.

    Attributes:
        feature_importances_: Each column's mean fraction of the splits' gain.
    """

    settings_schema = CalibratedForestSettings
    has_random_thresholds: ClassVar[bool] = False

    def __init__(
        self,
        trees: int = 500,
        max_features: int | None = None,
        min_leaf_size: int = 3,
        random_state: int = 0,
    ) -> None:
        self.trees = trees
        self.max_features = max_features
        self.min_leaf_size = min_leaf_size
        self.random_state = random_state

    @classmethod
    def build_grid(cls, recipe: Recipe, term_count: int) -> dict[str, list[Any]]:
        return build_forest_grid(recipe, term_count)

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        return "The score was calibrated on the out-of-bag scores."

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        random = np.random.default_rng(self.random_state)
        weights = draw_patient_counts(outcome, self.trees, random) * outcome.sample_weights
        max_features = self.max_features or isqrt(X.shape[1])
        grower = TreeGrower(X, max_features, len(X), self.min_leaf_size, self.has_random_thresholds)
        self._is_survival = outcome.time is not None
        times = EventTimes.from_outcome(outcome) if self._is_survival else NO_EVENT_TIMES
        self.nodes_, self.roots_, importances = grower.grow_trees(
            outcome.event, weights, random, times
        )
        # A tree whose root has no valid split adds no importance.
        self.feature_importances_ = importances / (importances.sum() or 1)
        # In a tiny cohort, every sample can lack one of the classes.
        self._prior = float(np.clip(self.nodes_.value[self.roots_].mean(), 1e-6, 1 - 1e-6))
        is_out_of_bag = weights == 0
        totals = (self._predict_leaf_values(X) * is_out_of_bag).sum(axis=0)
        self._fit_calibration(self._apply_link(totals, is_out_of_bag.sum(axis=0)), outcome)
        return self

    def _predict_leaf_values(self, X: FloatArray) -> FloatArray:
        return predict_tree_values(np.ascontiguousarray(X), self.roots_, *self.nodes_)

    def _apply_link(self, totals: FloatArray, tree_counts: FloatArray | int) -> FloatArray:
        means = (totals + self._prior) / (tree_counts + 1)
        return np.asarray(np.log(means) if self._is_survival else logit(means))

    def _predict_raw_scores(self, X: FloatArray) -> FloatArray:
        return self._apply_link(self._predict_leaf_values(X).sum(axis=0), len(self.roots_))

    def _add_raw_scores(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        totals = add_tree_sum(graph, input_name, self.nodes_, self.roots_)
        means = graph.add_node(
            "Div", graph.add_node("Add", totals, self._prior), len(self.roots_) + 1
        )
        return graph.add_node("Log", means) if self._is_survival else graph.add_logit(means)


class ExtraTrees(BinaryClassifier, CalibratedForest):
    """Extremely randomised trees (Geurts et al., 2006). `CalibratedForest` gives the parameters."""

    description = "an ensemble of extremely randomised trees"
    has_random_thresholds = True


class SurvivalForest(SurvivalEstimator, CalibratedForest):
    """A random survival forest (Ishwaran et al., 2008). `CalibratedForest` gives the parameters.

    A split maximises the log-rank score statistic, whose variance is that of a permutation test.
    With a competing event, the scores and the leaves' hazards use Fine and Gray's risk sets.
    """

    description = "a random survival forest"

    @classmethod
    def describe(cls, has_competing_events: bool = False) -> str:
        hazard = " for the subdistribution hazard" if has_competing_events else ""
        return f"{cls.description} with log-rank score splits{hazard}"


class SurvivalExtraTrees(SurvivalForest):
    """A `SurvivalForest` that tries each column at one random threshold."""

    description = "an ensemble of extremely randomised survival trees"
    has_random_thresholds = True
