"""ICARE, individual coefficient approximation for risk estimation (Rebaud et al., HECKTOR 2022)."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..metrics.concordance import compute_column_concordances
from ..metrics.outcome import Outcome
from ..model.predictors import LinearPredictor
from ..model.recipe import Recipe
from ..model.selection_steps import Count, UnitInterval
from .base import (
    BinaryClassifier,
    EstimatorSettings,
    FitContext,
    Hyperparameters,
    SurvivalEstimator,
)
from .calibration import fit_calibration
from .forest import build_forest_grid, draw_patient_counts
from .linear import LinearScoreEstimator, build_linear_predictor

# A standardised column, or a sum of such columns, with a smaller deviation is constant.
_MIN_DEVIATION = 1e-9

_Concordance = Annotated[float, Field(ge=0.5, le=1)]


class IcareSettings(EstimatorSettings):
    """The recipe keys of the learners `icare` and `survival-icare`."""

    models: Count | list[Count] = 500
    max_features: Count | list[Count] = 30
    max_correlation: UnitInterval | list[UnitInterval] = 0.7
    min_concordance: _Concordance | list[_Concordance] = 0.55


def fit_sign_model(
    X: FloatArray, outcome: Outcome, max_correlation: float, min_concordance: float
) -> tuple[FloatArray, float]:
    """Fit one ICARE model: the standardised sum of z-scores, each with its univariate sign.

    Args:
        X: The candidate columns, in the order of their priority.
        outcome: A binary or survival outcome.
        max_correlation: A column is dropped if its |Pearson's r| with any earlier one exceeds it.
        min_concordance: A column is dropped if neither it nor its negative reaches this C-index.

    Returns:
        The coefficients and the intercept, in the units of `X`. All are 0 if no column remains.
    """
    means, deviations = X.mean(axis=0), X.std(axis=0)
    inverse_deviations = (deviations > _MIN_DEVIATION) / np.maximum(deviations, _MIN_DEVIATION)
    z_scores = (X - means) * inverse_deviations
    correlations = np.minimum(np.abs(z_scores.T @ z_scores) / len(X), 1)
    is_redundant = np.triu(correlations > max_correlation, 1).any(axis=0)
    concordances = compute_column_concordances(outcome, X)
    is_predictive = np.maximum(concordances, 1 - concordances) >= min_concordance
    signs = np.sign(concordances - 0.5) * (is_predictive & ~is_redundant)
    score_deviation = (z_scores @ signs).std()
    if score_deviation < _MIN_DEVIATION:
        return np.zeros(len(signs)), 0.0
    coefficients = signs * inverse_deviations / score_deviation
    return coefficients, -float(means @ coefficients)


class BaggedIcare(LinearScoreEstimator):
    """The mean of many `fit_sign_model` fits, each to a bootstrap sample and to random columns.

    The mean is linear in the columns. It is calibrated on its out-of-bag scores.

    Args:
        models: The number of bootstrap samples.
        max_features: The number of columns drawn for each.
        max_correlation: The authors' `rho`: the limit of |Pearson's r| among a model's columns.
        min_concordance: The authors' `cmin`: the univariate C-index or AUC that a column needs.
        mandatory_indices: Columns, such as clinical covariates, that are added to every draw.
        random_state: The seed of the samples and the draws.

    Attributes:
        coef_: The calibrated coefficient of each column, in the units of X.
        intercept_: The score of a row of zeros.
    """

    settings_schema = IcareSettings
    refinable_settings = ("max_correlation", "min_concordance")

    def __init__(
        self,
        models: int = 500,
        max_features: int = 30,
        max_correlation: float = 0.7,
        min_concordance: float = 0.55,
        mandatory_indices: Sequence[int] = (),
        random_state: int = 0,
    ) -> None:
        self.models = models
        self.max_features = max_features
        self.max_correlation = max_correlation
        self.min_concordance = min_concordance
        self.mandatory_indices = mandatory_indices
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        return cls(
            **settings, mandatory_indices=context.low_penalty_indices, random_state=context.seed
        )

    @classmethod
    def build_grid(cls, recipe: Recipe, term_count: int) -> dict[str, list[Any]]:
        return build_forest_grid(recipe, term_count)

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        return "The score was calibrated on the out-of-bag scores."

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        random = np.random.default_rng(self.random_state)
        row_count, column_count = X.shape
        draw_size = min(self.max_features, column_count)
        mandatory_indices = np.array(self.mandatory_indices, np.int64)
        mean_coefficients, mean_intercept = np.zeros(column_count), 0.0
        out_of_bag_totals, out_of_bag_counts = np.zeros((2, row_count))
        for counts in draw_patient_counts(outcome, self.models, random).astype(int):
            drawn_indices = random.choice(column_count, draw_size, replace=False)
            columns = random.permutation(np.union1d(drawn_indices, mandatory_indices))
            rows, values = np.repeat(np.arange(row_count), counts), X[:, columns]
            coefficients, intercept = fit_sign_model(
                values[rows], outcome[rows], self.max_correlation, self.min_concordance
            )
            mean_coefficients[columns] += coefficients / self.models
            mean_intercept += intercept / self.models
            is_out_of_bag = counts == 0
            out_of_bag_totals += is_out_of_bag * (values @ coefficients + intercept)
            out_of_bag_counts += is_out_of_bag
        out_of_bag_scores = out_of_bag_totals / np.maximum(out_of_bag_counts, 1)
        slope, offset = fit_calibration(out_of_bag_scores, outcome)
        self.coef_, self.intercept_ = slope * mean_coefficients, slope * mean_intercept + offset
        self.training_scores_ = slope * out_of_bag_scores + offset
        return self

    def to_predictor(self, term_names: Sequence[str]) -> LinearPredictor:
        return build_linear_predictor(term_names, self.coef_, self.intercept_, penalty=0)


class Icare(BinaryClassifier, BaggedIcare):
    """ICARE with signs from the AUC. `BaggedIcare` gives the parameters."""

    description = "bagged ICARE (Rebaud et al.)"


class SurvivalIcare(SurvivalEstimator, BaggedIcare):
    """ICARE with signs from Harrell's C-index. `BaggedIcare` gives the parameters."""

    description = Icare.description
