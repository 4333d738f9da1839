"""A support vector machine, with Platt scaling from its margin to log odds."""

from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.svm import SVC

from ..core.arrays import FloatArray
from ..metrics.outcome import Outcome
from ..model.recipe import Recipe
from ..model.selection_steps import Positive
from .base import BinaryClassifier, EstimatorSettings
from .calibration import fit_calibration
from .folds import create_stratified_folds

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

_CALIBRATION_FOLD_COUNT = 5


class SvmSettings(EstimatorSettings):
    """The recipe keys of the learner `svm`."""

    penalty: Positive | list[Positive] = [10, 1, 0.1, 0.01]
    gamma: Positive | list[Positive] = [0.03, 0.1, 0.3, 1, 3]


class SupportVectorMachine(BinaryClassifier):
    """An RBF support vector machine whose margin is calibrated on out-of-fold scores.

    The classes have equal total weight. Otherwise a rare event would never cross the margin.

    Args:
        penalty: The inverse of scikit-learn's `C`.
        gamma: The kernel is exp(-`gamma` times the mean squared difference of standardised rows).
        random_state: The seed of the calibration folds of `fit`.
    """

    settings_schema = SvmSettings
    description = "a support vector machine with a radial kernel and Platt's scaling"
    refinable_settings = ("penalty", "gamma")
    needs_out_of_fold_scores = True

    def __init__(self, penalty: float = 1, gamma: float = 1, random_state: int = 0) -> None:
        self.penalty = penalty
        self.gamma = gamma
        self.random_state = random_state

    @classmethod
    def check_recipe(cls, recipe: Recipe) -> None:
        super().check_recipe(recipe)
        # The weighted score thresholds probabilities, which an uncalibrated margin does not give.
        if recipe.tuning == "weighted":
            raise ValueError(
                f"the learner {recipe.learner} needs tuning: concordance, got weighted"
            )

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        weights, labels = outcome.sample_weights, outcome.event.astype(int)
        weights = weights * (len(labels) / 2 / np.bincount(labels, weights))[labels]
        self.svc_ = SVC(C=1 / self.penalty, gamma=self.gamma / X.shape[1])
        # A search fits it tens of thousands of times, and the checks would take longer than the fits.
        with config_context(assume_finite=True, skip_parameter_validation=True):
            self.svc_.fit(X, labels, weights)
        self.slope_, self.intercept_ = 1.0, 0.0
        self.training_scores_ = self.predict_scores(X)
        return self

    def calibrate(self, out_of_fold_scores: FloatArray, outcome: Outcome) -> None:
        self.slope_, self.intercept_ = fit_calibration(out_of_fold_scores, outcome)
        self.training_scores_ = self.slope_ * self.training_scores_ + self.intercept_

    def _fit_standalone(self, X: FloatArray, outcome: Outcome) -> None:
        margins = self.fit_validated(X, outcome).training_scores_.copy()
        # A class with a single row cannot be in every training fold, so its margins stay in-sample.
        if np.bincount(outcome.event).min() > 1:
            splits = create_stratified_folds(outcome, _CALIBRATION_FOLD_COUNT, 1, self.random_state)
            for split in splits:
                fold_estimator = clone(self).fit_fold(X, outcome, split)
                margins[split[1]] = fold_estimator.predict_scores(X[split[1]])
        self.calibrate(margins, outcome)

    def predict_scores(self, X: FloatArray) -> FloatArray:
        kernel = np.exp(-self.svc_.gamma * cdist(X, self.svc_.support_vectors_, "sqeuclidean"))
        margins = kernel @ self.svc_.dual_coef_[0] + self.svc_.intercept_
        return np.asarray(self.slope_ * margins + self.intercept_)

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        # -gamma |x - v|^2 = (2 gamma x.v - gamma |v|^2) - gamma |x|^2
        vectors, gamma = self.svc_.support_vectors_, self.svc_.gamma
        squares = graph.add_node("Mul", input_name, input_name)
        norm_term = graph.add_node("MatMul", squares, np.full((vectors.shape[1], 1), gamma))
        cross_term = graph.add_affine(
            input_name, 2 * gamma * vectors.T, -gamma * np.square(vectors).sum(axis=1)
        )
        return graph.add_affine(
            graph.add_node("Exp", graph.add_node("Sub", cross_term, norm_term)),
            self.slope_ * self.svc_.dual_coef_.T,
            self.slope_ * self.svc_.intercept_ + self.intercept_,
        )
