"""The base classes of all estimators.

To add an estimator, subclass `BinaryClassifier` or `SurvivalEstimator` in a new file; define
`settings_schema`, `description`, `__init__`, `fit_validated`, `predict_scores` and
`add_to_onnx_graph`; and add one line to `model.estimator_registry.ESTIMATORS`.

`fit`, `predict`, `predict_proba`, `decision_function` and `score` are scikit-learn's interface: they
validate and standardise their input. Training calls `fit_validated` and `predict_scores`, which do
neither, because a hyperparameter search calls them tens of thousands of times.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ..core.arrays import Array, BoolArray, FloatArray
from ..core.schema import Schema
from ..metrics.concordance import compute_column_concordances
from ..metrics.outcome import Outcome
from ..model.predictors import GraphPredictor, LinearPredictor
from ..model.recipe import Recipe
from .folds import Split
from .targets import parse_binary_target, parse_survival_target, require_target
from .workspace import TrainingWorkspace

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

Hyperparameters = dict[str, Any]
# Recipe keys that are valid only for an estimator that lists them in `recipe_options`.
_ESTIMATOR_SPECIFIC_OPTIONS = ("members", "crop", "network_sizes")


class EstimatorSettings(Schema):
    """An estimator's recipe keys, with their types and defaults. A list is a tuning grid."""


@dataclass(frozen=True, eq=False)
class FitContext:
    """What an estimator may need in addition to its own settings.

    Attributes:
        recipe: The recipe that is being fitted.
        member_index: The inner fold's index, or 0 for a fit to all training rows.
        low_penalty_indices: The columns of clinical covariates that a tuned penalty must spare.
        workspace: The crops and checkpoints of an image network.
        volume_indices: The column of the tumour's volume, if the estimator `starts_from_baseline`.
        clinical_indices: The columns of the other clinical covariates.
    """

    recipe: Recipe
    member_index: int = 0
    low_penalty_indices: Sequence[int] = ()
    workspace: TrainingWorkspace | None = None
    volume_indices: Sequence[int] = ()
    clinical_indices: Sequence[int] = ()

    @property
    def seed(self) -> int:
        """A seed that differs between the members of an ensemble."""
        return self.recipe.seed + self.member_index


class Estimator(BaseEstimator):
    """Maps standardised terms to a score: a log hazard ratio or log odds, where higher is worse.

    Attributes:
        settings_schema: The names, types and defaults of its recipe keys.
        description: Its name in the methods paragraph, such as "a random forest".
        refinable_settings: The continuous settings that a recipe's `refine` may search.
        recipe_options: Which of the recipe keys `members`, `crop` and `network_sizes` it accepts.
        needs_out_of_fold_scores: Whether `calibrate` must be called after a fit.
        is_always_ensemble: Whether it can be fitted only with a validation fold, by `fit_fold`.
        needs_same_estimator_baseline: Whether it can learn nonlinear effects of clinical covariates,
            which a linear baseline would attribute to the radiomic features.
        starts_from_baseline: Whether it extends a model of the volume and the clinical covariates.
        training_scores_: The training rows' scores, from which the cut-off is estimated.
    """

    settings_schema: ClassVar[type[EstimatorSettings]] = EstimatorSettings
    description: ClassVar[str]
    refinable_settings: ClassVar[tuple[str, ...]] = ()
    recipe_options: ClassVar[tuple[str, ...]] = ()
    needs_out_of_fold_scores: ClassVar[bool] = False
    is_always_ensemble: ClassVar[bool] = False
    needs_same_estimator_baseline: ClassVar[bool] = True
    starts_from_baseline: ClassVar[bool] = False

    training_scores_: FloatArray
    # The means and scales with which `fit` standardised X.
    _input_scaling: tuple[FloatArray, FloatArray] | None = None

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        """Fit to finite, standardised float64 terms without any check, and set `training_scores_`."""
        raise NotImplementedError

    def predict_scores(self, X: FloatArray) -> FloatArray:
        """Return the score of each row of finite, standardised terms, without any check."""
        raise NotImplementedError

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        """Add `predict_scores` to `graph`, and return the name of its one-column output."""
        raise NotImplementedError

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        """Create an unfitted estimator from one candidate of a recipe's grid."""
        return cls(**settings, random_state=context.seed)

    @classmethod
    def check_recipe(cls, recipe: Recipe) -> None:
        """Raise ValueError if `recipe` has an option that this estimator cannot follow."""
        for key in _ESTIMATOR_SPECIFIC_OPTIONS:
            if getattr(recipe, key) and key not in cls.recipe_options:
                raise ValueError(f"the learner {recipe.learner} has no setting '{key}'")
        if recipe.refine and not cls.refinable_settings:
            raise ValueError(
                f"the learner {recipe.learner} has no setting that 'refine' can search"
            )
        if recipe.refine and recipe.tuned_settings not in ([k] for k in cls.refinable_settings):
            names = " or ".join(cls.refinable_settings)
            raise ValueError(f"'refine' needs exactly one list, of {names}")

    @classmethod
    def check_dependencies(cls) -> None:
        """Raise InputError if a package that fitting needs is not installed."""

    @classmethod
    def compile_kernels(cls, X: FloatArray, outcome: Outcome) -> None:
        """Run any numba kernels on this small binary problem, so that they are cached."""

    @classmethod
    def build_grid(cls, recipe: Recipe, term_count: int) -> dict[str, list[Any]]:
        """Return the candidate values of each setting for a fit to `term_count` terms."""
        return recipe.grid

    @classmethod
    def describe(cls, has_competing_events: bool = False) -> str:
        """Return the noun phrase that follows "The model was" in the methods paragraph."""
        return cls.description

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        """Return a sentence on what the estimator tunes by itself, or an empty string."""
        return ""

    @classmethod
    def has_embedded_selection(cls, recipe: Recipe) -> bool:
        """Return whether a fit with `recipe` can drop terms, as a lasso does."""
        return False

    @classmethod
    def summarise_members(cls, members: Sequence[Self]) -> Hyperparameters:
        """Return what a model file records about the fitted members of an ensemble."""
        return {}

    def fit_fold(self, X: FloatArray, outcome: Outcome, split: Split) -> Self:
        """Fit to the training rows of `split`. A network selects its epoch on the test rows."""
        return self.fit_validated(X[split[0]], outcome[split[0]])

    def calibrate(self, out_of_fold_scores: FloatArray, outcome: Outcome) -> None:
        """Adjust the fitted estimator with the inner folds' scores of the training rows."""

    def adjust_cut_off(self, cut_off: float) -> float:
        """Return the cut-off to store, given the one estimated from `training_scores_`."""
        return cut_off

    @property
    def fitted_settings(self) -> Hyperparameters:
        """The settings that the fit itself determined, for the model file."""
        return {}

    @property
    def active_mask(self) -> BoolArray | None:
        """Which terms affect the score, or None if all may."""
        return None

    @property
    def has_low_penalty_terms(self) -> bool:
        """Whether clinical covariates were exempt from the tuned penalty."""
        return False

    def to_predictor(self, term_names: Sequence[str]) -> LinearPredictor | GraphPredictor:
        """Convert the fitted estimator to its stored form, given the names of its active terms."""
        from .onnx_graph import export_estimator

        return GraphPredictor(onnx=export_estimator(self, len(term_names)))

    def fit(self, X: ArrayLike, y: ArrayLike | Outcome) -> Self:
        """Fit to a numeric matrix.

        Args:
            X: Finite values of shape (n_samples, n_features), in any units. The columns are
                standardised internally, so penalties and kernel widths apply on that scale.
            y: Binary labels for a classifier, or a structured `(event, time)` array for a survival
                model. With an `Outcome`, X is taken as already standardised.

        Returns:
            The fitted estimator.
        """
        self._input_scaling = None
        values = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        if isinstance(y, Outcome):
            return self.fit_validated(values, y)
        self._check_parameters()
        outcome = self._parse_target(require_target(y, self))
        check_consistent_length(values, outcome.event)
        scaler = StandardScaler().fit(values)
        self._fit_standalone((values - scaler.mean_) / scaler.scale_, outcome)
        self._store_input_scaling(scaler.mean_, scaler.scale_)
        return self

    def _check_parameters(self) -> None:
        """Check the constructor's arguments against `settings_schema`, but allow no lists."""
        settings = {key: getattr(self, key) for key in self.settings_schema.model_fields}
        for key, value in self.settings_schema.parse(settings, type(self).__name__):
            if isinstance(value, list):
                raise ValueError(f"{key} must be a single value, got {key}={value}.")

    def _parse_target(self, y: ArrayLike) -> Outcome:
        raise NotImplementedError

    def _fit_standalone(self, X: FloatArray, outcome: Outcome) -> None:
        """Fit outside a recipe, where no tuner calls `calibrate`."""
        self.fit_validated(X, outcome)

    def _store_input_scaling(self, means: FloatArray, scales: FloatArray) -> None:
        self._input_scaling = means, scales

    def _validate_and_score(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=np.float64, reset=False)
        if self._input_scaling:
            means, scales = self._input_scaling
            values = (values - means) / scales
        return self.predict_scores(values)


class BinaryClassifier(ClassifierMixin, Estimator):
    """An estimator whose score is the log odds of the event.

    Attributes:
        classes_: The two sorted labels. The second is the event.
    """

    def _parse_target(self, y: ArrayLike) -> Outcome:
        outcome, self.classes_ = parse_binary_target(y)
        return outcome

    def decision_function(self, X: ArrayLike) -> FloatArray:
        """Return the log odds of `classes_[1]` for each row."""
        return self._validate_and_score(X)

    def predict_proba(self, X: ArrayLike) -> FloatArray:
        """Return the probabilities of both `classes_`, with shape (n_samples, 2)."""
        log_odds = self.decision_function(X)
        return np.column_stack([expit(-log_odds), expit(log_odds)])

    def predict(self, X: ArrayLike) -> Array:
        """Return the more probable label of each row."""
        is_event = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_event.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class SurvivalEstimator(Estimator):
    """An estimator whose score is a log hazard ratio."""

    def _parse_target(self, y: ArrayLike) -> Outcome:
        outcome = parse_survival_target(y)
        if not outcome.event.any():
            raise ValueError(f"y must have an event, but all {len(outcome)} samples are censored.")
        return outcome

    def predict(self, X: ArrayLike) -> FloatArray:
        """Return each row's log hazard ratio, relative to the mean training row."""
        return self._validate_and_score(X)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Return Harrell's C-index of `predict(X)` for the structured `(event, time)` array `y`."""
        scores, outcome = self.predict(X), parse_survival_target(y)
        check_consistent_length(scores, outcome.event)
        return float(compute_column_concordances(outcome, scores[:, None])[0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
