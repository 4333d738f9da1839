"""A user's own scikit-learn classifier as a recipe's estimator, exported by skl2onnx."""

import warnings
from collections.abc import Sequence
from math import isfinite
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.parameters import format_parameter
from ..metrics.outcome import Outcome
from ..model.predictors import GraphPredictor, compute_log_odds
from ..model.recipe import Recipe
from ..model.unexported import UnexportedPredictor
from .base import BinaryClassifier, FitContext, Hyperparameters

# The largest accepted difference between the probabilities of the graph and of `predict_proba`.
_EXPORT_TOLERANCE = 1e-4
# The rounding error of a probability that a float32 graph sums over hundreds of trees.
_FLOAT32_PROBABILITY_ERROR = 1e-5
# skl2onnx writes the tree operators that version 5 of ai.onnx.ml deprecates.
_ML_OPERATOR_SET = 3
_MAX_CAUSE_LENGTH = 200


def create_classifier_recipe(classifier: Any, recipe: Recipe) -> Recipe:
    """Return `recipe` with a scikit-learn classifier in place of its estimator.

    Args:
        classifier: Has `predict_proba`, and may be a Pipeline or a search. It is cloned for each
            fit, and receives the recipe's standardised, selected terms.
        recipe: Gives the preprocessing, selection, folds and cut-off.

    Raises:
        InputError: If `classifier` gives no probabilities, or `recipe` is for times or images.
    """
    name = type(classifier).__name__
    if isinstance(classifier, type):
        raise InputError(
            f"`estimator` is the class {classifier.__name__}; give an instance, "
            f"as in {classifier.__name__}()."
        )
    if not (hasattr(classifier, "__sklearn_tags__") and is_classifier(classifier)):
        raise InputError(f"`estimator` must be a scikit-learn classifier, got {name}.")
    if not hasattr(classifier, "predict_proba"):
        raise InputError(
            f"The estimator {name} has no predict_proba; wrap it in CalibratedClassifierCV."
        )
    if recipe.is_survival or recipe.crop:
        purpose = "survival times" if recipe.is_survival else "images"
        raise InputError(
            f"The recipe {recipe.name} is for {purpose}, so it cannot fit the classifier {name}; "
            f"omit {format_parameter('recipe')}, or give one such as logistic."
        )
    return recipe.replace_estimator(clone(classifier))


class SklearnClassifierAdapter(BinaryClassifier):
    """Scores with the log odds of a scikit-learn classifier's `predict_proba`.

    Args:
        classifier: The unfitted classifier.
        random_state: Replaces every `random_state` in `classifier` that is None.

    Attributes:
        training_scores_: Out-of-fold scores, because a classifier may fit its training rows exactly.
    """

    description = "a scikit-learn classifier"
    needs_out_of_fold_scores = True

    def __init__(self, classifier: Any, random_state: int = 0) -> None:
        self.classifier = classifier
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        if context.recipe.classifier is None:
            raise InputError(
                f"The recipe {context.recipe.name} does not store its scikit-learn classifier; "
                "give it to train_model as `estimator`."
            )
        return cls(context.recipe.classifier, context.recipe.seed)

    @classmethod
    def check_recipe(cls, recipe: Recipe) -> None:
        raise ValueError(
            f"a recipe cannot name the learner {recipe.learner}; give the classifier to "
            "train_model as `estimator`"
        )

    @property
    def _classifier_name(self) -> str:
        if isinstance(self.classifier, Pipeline):
            step_names = [type(step).__name__ for _, step in self.classifier.steps]
            return f"Pipeline of {' and '.join(step_names)}"
        return type(self.classifier).__name__

    @property
    def fitted_settings(self) -> Hyperparameters:
        # scikit-learn's repr names the class and its non-default arguments.
        return {"classifier": " ".join(repr(self.classifier).split())}

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        classifier = clone(self.classifier)
        seeds = {
            key: self.random_state
            for key, value in classifier.get_params().items()
            if key.rpartition("__")[2] == "random_state" and value is None
        }
        classifier.set_params(**seeds)
        weight_arguments = self._build_weight_arguments(outcome)
        try:
            # A classifier may modify its input, as with copy=False.
            self.classifier_ = classifier.fit(
                X.copy(), outcome.event.astype(int), **weight_arguments
            )
        except ValueError as error:
            raise InputError(
                f"The estimator {self._classifier_name} failed to fit to {X.shape[0]} patients and "
                f"{X.shape[1]} terms ({_summarise_error(error)}); check its parameters, which must "
                "also suit the baseline models' few terms."
            ) from error
        self._training_terms = X
        return self

    def _build_weight_arguments(self, outcome: Outcome) -> dict[str, FloatArray]:
        """Return the keyword argument of `fit` that passes the censoring weights (IPCW), if any."""
        if (outcome.sample_weights == 1).all():
            return {}
        keyword = _find_weight_keyword(self.classifier)
        if keyword is None:
            raise InputError(
                f"The estimator {self._classifier_name} takes no sample_weight, which the censoring "
                f"weights (IPCW) of {format_parameter('horizon')} need; choose a classifier that "
                f"does, or give a binary {format_parameter('label')}."
            )
        return {keyword: outcome.sample_weights}

    def calibrate(self, out_of_fold_scores: FloatArray, outcome: Outcome) -> None:
        self.training_scores_ = out_of_fold_scores

    def predict_scores(self, X: FloatArray) -> FloatArray:
        probabilities = np.asarray(self.classifier_.predict_proba(X.copy()), np.float64)[:, 1]
        if not np.isfinite(probabilities).all():
            raise InputError(
                f"The estimator {self._classifier_name} predicts a probability of NaN; "
                "check its parameters."
            )
        # As `GraphPredictor` does, so that the scores are finite and equal the saved model's.
        return compute_log_odds(probabilities.clip(0, 1))

    def adjust_cut_off(self, cut_off: float) -> float:
        # Trees and neighbours give many patients exactly the cut-off's probability. The margin keeps
        # the graph's rounding from moving them into the high-risk group.
        raised_cut_off = float(logit(expit(cut_off) + _FLOAT32_PROBABILITY_ERROR))
        return raised_cut_off if isfinite(raised_cut_off) else cut_off

    def to_predictor(self, term_names: Sequence[str]) -> GraphPredictor:
        """Export the classifier, or return an `UnexportedPredictor` that holds the reason why not."""
        causes = []
        # Every converter supports float32, but some classifiers need float64 to pass the check.
        for dtype in (np.float32, np.float64):
            try:
                return self._export_classifier(dtype)
            # skl2onnx and onnxruntime raise many types, with no common base class.
            except Exception as error:
                causes.append(f"{_summarise_error(error)}; use a classifier that skl2onnx converts")
        return UnexportedPredictor(
            export_error=f"The model cannot be saved, because its estimator "
            f"{self._classifier_name} was not exported to ONNX: {causes[0]}.",
            score_function=self.predict_scores,
        )

    def _export_classifier(self, dtype: type[np.floating[Any]]) -> GraphPredictor:
        """Convert the classifier, and check the graph against `predict_proba` on the training rows."""
        with warnings.catch_warnings(action="ignore"):
            from skl2onnx import to_onnx

            from .onnx_graph import IR_VERSION, OPERATOR_SETS

            onnx_model = to_onnx(
                self.classifier_,
                self._training_terms[:1].astype(dtype),
                name="score",
                options={"zipmap": False},
                target_opset=OPERATOR_SETS | {"ai.onnx.ml": _ML_OPERATOR_SET},
            )
        onnx_model.ir_version = min(onnx_model.ir_version, IR_VERSION)
        # skl2onnx lists the operator sets in hash order, and equal models must give equal files.
        onnx_model.opset_import.sort(key=lambda operator_set: operator_set.domain)
        predictor = GraphPredictor(
            onnx=onnx_model.SerializeToString(), output="probability", column=1
        )
        actual = expit(predictor(self._training_terms))
        expected = expit(self.predict_scores(self._training_terms))
        row = np.abs(actual - expected).argmax()
        if abs(actual[row] - expected[row]) > _EXPORT_TOLERANCE:
            raise ValueError(
                f"the export check failed with onnx_probability={actual[row]:.5f}, "
                f"predict_proba={expected[row]:.5f}, tolerance={_EXPORT_TOLERANCE:g}"
            )
        return predictor


def _find_weight_keyword(classifier: Any) -> str | None:
    """Return the keyword by which `classifier.fit` takes sample weights, or None."""
    if isinstance(classifier, Pipeline):
        step_name, final_step = classifier.steps[-1]
        keyword = _find_weight_keyword(final_step)
        return keyword and f"{step_name}__{keyword}"
    if has_fit_parameter(classifier, "sample_weight"):
        return "sample_weight"
    # A search passes its keyword arguments on to its estimator.
    is_search = hasattr(classifier, "refit") and hasattr(classifier, "estimator")
    return _find_weight_keyword(classifier.estimator) if is_search else None


def _summarise_error(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0] or type(error).__name__
    return first_line[:_MAX_CAUSE_LENGTH].rstrip(". ")
