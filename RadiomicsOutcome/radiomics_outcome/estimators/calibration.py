"""Platt scaling: the affine map from an estimator's raw scores to log odds or log hazard ratios."""

from typing import TYPE_CHECKING

from ..core.arrays import FloatArray
from ..metrics.outcome import Outcome
from .base import Estimator
from .linear import LOW_PENALTY, LinearModel

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

# A negative slope on out-of-fold scores is noise. This floor preserves the patients' ranking.
_MIN_SLOPE = 1e-3


def fit_calibration(scores: FloatArray, outcome: Outcome) -> tuple[float, float]:
    """Regress `outcome` on out-of-fold `scores`, by logistic, Cox or Fine and Gray's regression.

    Returns:
        The positive slope and the intercept. For a survival outcome they map the mean score to 0.
    """
    mean, deviation = float(scores.mean()), float(scores.std())
    # Scores that differ only by rounding errors are constant.
    deviation = deviation if deviation > 1e-9 else 1
    z_scores = (scores[:, None] - mean) / deviation
    regression = LinearModel(LOW_PENALTY).fit_validated(z_scores, outcome)
    if regression.coef_[0] < _MIN_SLOPE:
        regression.fit_validated(0 * z_scores, outcome)
    slope = max(float(regression.coef_[0]), _MIN_SLOPE) / deviation
    return slope, float(regression.intercept_ - slope * mean)


class CalibratedEstimator(Estimator):
    """An estimator whose fit yields out-of-bag or out-of-fold raw scores, and is calibrated on them.

    Attributes:
        slope_: The positive factor of the raw score.
        intercept_: The score at a raw score of 0.
        training_scores_: The calibrated out-of-bag or out-of-fold scores.
    """

    def _predict_raw_scores(self, X: FloatArray) -> FloatArray:
        raise NotImplementedError

    def _add_raw_scores(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        raise NotImplementedError

    def _fit_calibration(self, held_out_scores: FloatArray, outcome: Outcome) -> None:
        self.slope_, self.intercept_ = fit_calibration(held_out_scores, outcome)
        self.training_scores_ = self.slope_ * held_out_scores + self.intercept_

    def predict_scores(self, X: FloatArray) -> FloatArray:
        return self.slope_ * self._predict_raw_scores(X) + self.intercept_

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        raw_scores = self._add_raw_scores(graph, input_name)
        return graph.add_affine(raw_scores, [[self.slope_]], self.intercept_)
