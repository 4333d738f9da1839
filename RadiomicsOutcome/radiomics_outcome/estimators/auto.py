"""The estimator of the recipe `auto`: a baseline model, plus what the inner folds support."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field
from scipy.special import logsumexp, softmax

from ..core.arrays import BoolArray, FloatArray
from ..metrics.outcome import Outcome
from ..model.auto_choice import AutoChoice
from ..model.predictors import GraphPredictor, LinearPredictor
from ..model.recipe import Recipe
from .base import (
    BinaryClassifier,
    Estimator,
    EstimatorSettings,
    FitContext,
    Hyperparameters,
    SurvivalEstimator,
)
from .folds import create_stratified_folds
from .increments import (
    Baseline,
    InnerFolds,
    LinearIncrement,
    TreeIncrement,
    fit_baseline,
    fit_linear_increment,
    fit_tree_increment,
)
from .linear import build_linear_predictor
from .tree_export import add_tree_sum
from .tree_kernels import predict_tree_values

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

# "Positive evidence" on the scale of Kass and Raftery (1995).
_MIN_LOG_BAYES_FACTOR = np.log(3)
# The candidate weights are the multiples of one over this.
_WEIGHT_STEP_COUNT = 6
# A model with less weight is dropped. Without any evidence, each of the four has 0.25.
_MIN_WEIGHT = 0.15
_BASELINE_TERMS = {
    (True, True): "volume and clinical",
    (True, False): "volume",
    (False, True): "clinical",
    (False, False): "none",
}


class AutoSettings(EstimatorSettings):
    """The recipe keys of the learner `auto`."""

    trees: int = Field(400, ge=0, le=10_000)


class AutoModel(Estimator):
    """A baseline model, averaged with its extensions by an elastic net, a ridge and extra trees.

    The weights are the posterior mean under a uniform prior, given the out-of-fold likelihood: equal
    where the folds cannot tell the models apart, and concentrated where they can. The baseline stays
    alone unless the Bayes factor of the average exceeds 3; or 1, if the baseline itself has no such
    evidence against the intercept. Without baseline terms, the average is always used.

    Args:
        trees: The number of trees. With 0, the model is always linear.
        volume_indices: The column of the tumour's volume, if there is one.
        clinical_indices: The columns of the other clinical terms.
        fold_count: The number of inner folds.
        random_state: The seed of those folds and of the trees.

    Attributes:
        choice_: The weights and the Bayes factor.
        coef_: The linear part's coefficient of each standardised column.
        intercept_: The linear part's intercept.
        trees_: The trees, whose leaf values are added to the linear part, or None.
        training_scores_: The linear part's scores plus the trees' out-of-bag scores.
    """

    settings_schema = AutoSettings
    starts_from_baseline = True

    def __init__(
        self,
        trees: int = 400,
        volume_indices: Sequence[int] = (),
        clinical_indices: Sequence[int] = (),
        fold_count: int = 5,
        random_state: int = 0,
    ) -> None:
        self.trees = trees
        self.volume_indices = volume_indices
        self.clinical_indices = clinical_indices
        self.fold_count = fold_count
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        return cls(
            **settings,
            volume_indices=context.volume_indices,
            clinical_indices=context.clinical_indices,
            fold_count=context.recipe.inner_folds,
            random_state=context.recipe.seed,
        )

    @classmethod
    def check_recipe(cls, recipe: Recipe) -> None:
        super().check_recipe(recipe)
        if recipe.ensemble:
            raise ValueError(f"the learner {recipe.learner} has no setting 'ensemble'")

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        trees = ", and extra trees on its residuals" if recipe.grid["trees"][0] else ""
        return (
            "A ridge regression on volume and the clinical inputs, where there were any, was the "
            f"baseline model. It was extended in turn by an elastic net, a ridge regression{trees}. "
            f"These models were averaged with weights from their likelihood in {recipe.inner_folds} "
            "inner folds, unless that likelihood favoured the baseline model alone."
        )

    @classmethod
    def has_embedded_selection(cls, recipe: Recipe) -> bool:
        return True

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        splits = create_stratified_folds(outcome, self.fold_count, 1, self.random_state)
        folds = InnerFolds(X, outcome, splits)
        volume_indices, clinical_indices = list(self.volume_indices), list(self.clinical_indices)
        baseline = fit_baseline(folds, volume_indices, clinical_indices, self.random_state)
        increments: dict[str, LinearIncrement | TreeIncrement] = {}
        if X.shape[1] > len(volume_indices) + len(clinical_indices):
            increments["sparse"] = fit_linear_increment(folds, baseline, is_sparse=True)
            increments["dense"] = fit_linear_increment(folds, baseline, is_sparse=False)
        if self.trees:
            increments["trees"] = fit_tree_increment(folds, baseline, self.trees, self.random_state)
        # A model whose every candidate was rejected adds nothing.
        scores = {name: part.out_of_fold_scores for name, part in increments.items()}
        scores = {name: values for name, values in scores.items() if values.any()}
        weights, log_bayes_factor = _estimate_weights(folds, baseline, scores)
        if log_bayes_factor <= self._compute_evidence_threshold(folds, baseline):
            weights = {}

        linear_weights = baseline.weights[-1].copy()
        self.trees_: TreeIncrement | None = None
        for name, weight in weights.items():
            part = increments[name]
            if isinstance(part, LinearIncrement):
                linear_weights += weight * part.weights
            else:
                nodes = part.nodes._replace(value=weight * part.nodes.value)
                self.trees_ = TreeIncrement(nodes, part.roots, weight * part.out_of_fold_scores)
        self.coef_, self.intercept_ = linear_weights[:-1], float(linear_weights[-1])
        self.penalty_ = baseline.penalty
        self.choice_ = AutoChoice(
            baseline_terms=_BASELINE_TERMS[bool(volume_indices), bool(clinical_indices)],
            baseline_weight=max(1 - sum(weights.values()), 0),
            log_bayes_factor=log_bayes_factor,
            **{f"{name}_weight": weight for name, weight in weights.items()},
        )
        self.training_scores_ = X @ self.coef_ + self.intercept_
        if self.trees_:
            self.training_scores_ += self.trees_.out_of_fold_scores
        return self

    def _compute_evidence_threshold(self, folds: InnerFolds, baseline: Baseline) -> float:
        """Return the log Bayes factor that the average must exceed to replace the baseline."""
        if not len(self.volume_indices) + len(self.clinical_indices):
            return -np.inf
        null_scores = fit_baseline(folds, [], [], self.random_state).out_of_fold_scores
        gain = folds.loss(null_scores)[0] - folds.loss(baseline.out_of_fold_scores)[0]
        return float(_MIN_LOG_BAYES_FACTOR) if gain > _MIN_LOG_BAYES_FACTOR else 0.0

    def predict_scores(self, X: FloatArray) -> FloatArray:
        scores = np.asarray(X @ self.coef_ + self.intercept_)
        if trees := self.trees_:
            leaf_values = predict_tree_values(np.ascontiguousarray(X), trees.roots, *trees.nodes)
            scores += leaf_values.sum(axis=0)
        return scores

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        scores = graph.add_affine(input_name, self.coef_[:, None], self.intercept_)
        if trees := self.trees_:
            tree_scores = add_tree_sum(graph, input_name, trees.nodes, trees.roots)
            return graph.add_node("Add", scores, tree_scores)
        return scores

    def to_predictor(self, term_names: Sequence[str]) -> LinearPredictor | GraphPredictor:
        if self.trees_:
            return super().to_predictor(term_names)
        return build_linear_predictor(term_names, self.coef_, self.intercept_, self.penalty_)

    @property
    def is_whole_baseline(self) -> bool:
        """Whether the fitted model has every baseline term and nothing else."""
        baseline_term_count = len(self.volume_indices) + len(self.clinical_indices)
        has_every_term = np.count_nonzero(self.coef_) == baseline_term_count > 0
        return bool(has_every_term and not self.choice_.increments)

    @property
    def fitted_settings(self) -> Hyperparameters:
        return self.choice_.model_dump()

    @property
    def active_mask(self) -> BoolArray | None:
        return None if self.trees_ else np.asarray(self.coef_ != 0)


class AutoClassifier(BinaryClassifier, AutoModel):
    """`AutoModel` for a binary outcome, with the logistic likelihood."""

    description = "an automatically weighted logistic model"


class AutoSurvivalModel(SurvivalEstimator, AutoModel):
    """`AutoModel` with Cox's partial likelihood or, with a competing event, Fine and Gray's."""

    description = "an automatically weighted Cox model (Efron's rule for ties)"

    @classmethod
    def describe(cls, has_competing_events: bool = False) -> str:
        if has_competing_events:
            return "an automatically weighted Fine and Gray model"
        return cls.description


def _estimate_weights(
    folds: InnerFolds, baseline: Baseline, increments: dict[str, FloatArray]
) -> tuple[dict[str, float], float]:
    """Return the weights of the `increments` that are kept, and the log Bayes factor of all."""
    steps = product(range(_WEIGHT_STEP_COUNT + 1), repeat=len(increments))
    # The first row is the baseline alone, which always has the weight that the others leave.
    grid = np.array([row for row in steps if sum(row) <= _WEIGHT_STEP_COUNT]) / _WEIGHT_STEP_COUNT
    scores = np.reshape(list(increments.values()), (len(increments), len(folds.X)))
    losses = folds.compute_losses(baseline.out_of_fold_scores + grid @ scores)
    log_bayes_factor = float(logsumexp(losses[0] - losses) - np.log(len(losses)))
    is_dropped = softmax(-losses) @ grid < _MIN_WEIGHT
    is_allowed = ~grid[:, is_dropped].any(axis=1)
    weights = softmax(-losses[is_allowed]) @ grid[is_allowed]
    return {name: float(w) for name, w in zip(increments, weights) if w}, log_bayes_factor
