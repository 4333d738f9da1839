"""Cox and logistic regression: unpenalised, ridge, lasso or elastic net."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.linalg import block_diag

from ..core.arrays import BoolArray, FloatArray
from ..metrics.likelihoods import create_loss
from ..metrics.outcome import Outcome
from ..model.predictors import LinearPredictor
from ..model.recipe import Recipe
from ..model.selection_steps import NonNegative, UnitInterval
from .base import (
    BinaryClassifier,
    Estimator,
    EstimatorSettings,
    FitContext,
    Hyperparameters,
    SurvivalEstimator,
)
from .elastic_net_solver import ElasticNetSolver
from .folds import create_stratified_folds
from .ridge_solver import RidgeSolver, compute_principal_axes

if TYPE_CHECKING:
    from .onnx_graph import OnnxGraphBuilder

# A standard normal prior on a coefficient, which only keeps it finite.
LOW_PENALTY = 1.0
# The penalty paths: their spacing in decades, and how many steps without improvement end a search.
_MIN_RIDGE_PENALTY = 0.1
_RIDGE_STEP_DECADES = 0.5
_RIDGE_EARLY_STOPPING_STEPS = 2
_LASSO_STEP_COUNT = 25
_LASSO_STEP_DECADES = 0.1
_LASSO_EARLY_STOPPING_STEPS = 4

_Solver = RidgeSolver | ElasticNetSolver


class LinearSettings(EstimatorSettings):
    """The recipe keys of the learners `cox` and `logistic`."""

    penalty: NonNegative | list[NonNegative] | None = None
    l1_ratio: UnitInterval | list[UnitInterval] = 0.0


def build_linear_predictor(
    term_names: Sequence[str], coefficients: FloatArray, intercept: float, penalty: float
) -> LinearPredictor:
    """Return the stored form of a linear score, given the names of its non-zero `coefficients`."""
    # A model without any non-zero coefficient is stored with all its terms.
    stored = coefficients[coefficients != 0] if coefficients.any() else coefficients
    return LinearPredictor(
        coefficients=dict(zip(term_names, stored.tolist())), intercept=intercept, penalty=penalty
    )


class LinearScoreEstimator(Estimator):
    """An estimator whose score is `X @ coef_ + intercept_`."""

    coef_: FloatArray
    intercept_: float

    def predict_scores(self, X: FloatArray) -> FloatArray:
        return np.asarray(X @ self.coef_ + self.intercept_)

    def add_to_onnx_graph(self, graph: "OnnxGraphBuilder", input_name: str) -> str:
        return graph.add_affine(input_name, self.coef_[:, None], self.intercept_)

    @property
    def active_mask(self) -> BoolArray:
        return np.asarray(self.coef_ != 0)

    def _store_input_scaling(self, means: FloatArray, scales: FloatArray) -> None:
        self.coef_ = self.coef_ / scales
        self.intercept_ -= float(means @ self.coef_)


class LinearModel(LinearScoreEstimator):
    """Penalised regression: Cox if the outcome has times, and otherwise logistic.

    It minimises the negative log-likelihood plus `penalty` times the sum, over the coefficients b
    of the standardised columns, of `l1_ratio` * |b| + (1 - `l1_ratio`) * b^2 / 2.

    Args:
        penalty: None selects the one with the best cross-validated likelihood (for Cox, that of
            Verweij and van Houwelingen, 1993). If 0 has no finite solution, `LOW_PENALTY` is used.
        l1_ratio: 0 is ridge regression and 1 the lasso.
        low_penalty_indices: Columns that get a ridge penalty of `LOW_PENALTY` instead.
        fold_count: The number of folds that select the penalty.
        random_state: The seed of those folds.

    Attributes:
        coef_: One coefficient for each column, in the units of X.
        intercept_: The score of a row of zeros.
        penalty_: The penalty that was used.
    """

    settings_schema = LinearSettings
    refinable_settings = ("penalty",)
    needs_same_estimator_baseline = False

    def __init__(
        self,
        penalty: float | None = None,
        l1_ratio: float = 0,
        low_penalty_indices: Sequence[int] = (),
        fold_count: int = 5,
        random_state: int = 0,
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.low_penalty_indices = low_penalty_indices
        self.fold_count = fold_count
        self.random_state = random_state

    @classmethod
    def from_settings(cls, settings: Hyperparameters, context: FitContext) -> Self:
        # A penalty that the recipe states applies to every term.
        is_penalty_tuned = settings["penalty"] is None
        return cls(
            **settings,
            low_penalty_indices=context.low_penalty_indices if is_penalty_tuned else (),
            fold_count=context.recipe.inner_folds,
            random_state=context.recipe.seed,
        )

    @classmethod
    def describe_training(cls, recipe: Recipe) -> str:
        if recipe.grid["penalty"] != [None]:
            return ""
        return f"The penalty was chosen by the likelihood in {recipe.inner_folds} inner folds."

    @classmethod
    def has_embedded_selection(cls, recipe: Recipe) -> bool:
        return any(recipe.grid["l1_ratio"]) and not recipe.is_ensemble

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        has_low_penalty = np.isin(np.arange(X.shape[1]), self.low_penalty_indices)
        has_low_penalty &= self.penalty != 0
        self._is_sparse = bool(self.l1_ratio and self.penalty != 0 and not has_low_penalty.all())
        axes = None
        if not self._is_sparse:
            blocks = compute_principal_axes(X[:, ~has_low_penalty]), np.eye(has_low_penalty.sum())
            axes = block_diag(*blocks)[np.argsort(np.argsort(has_low_penalty, kind="stable"))]
            has_low_penalty = np.arange(axes.shape[1]) >= blocks[0].shape[1]
        design = X if axes is None else X @ axes
        self._has_low_penalty = has_low_penalty
        solver = self._create_solver(design, outcome)
        self.penalty_ = (
            self._select_penalty(design, outcome) if self.penalty is None else self.penalty
        )
        if self.penalty_ == 0 and self._is_divergent(solver):
            self.penalty_, solver = LOW_PENALTY, self._create_solver(design, outcome)
        self._solve(solver, self.penalty_, is_final=True)
        self.coef_ = solver.weights if axes is None else axes @ solver.weights
        self.intercept_ = solver.intercept if outcome.time is None else 0.0
        self.training_scores_ = self.predict_scores(X)
        return self

    def to_predictor(self, term_names: Sequence[str]) -> LinearPredictor:
        return build_linear_predictor(term_names, self.coef_, self.intercept_, self.penalty_)

    @property
    def fitted_settings(self) -> Hyperparameters:
        return {"penalty": self.penalty_}

    @property
    def has_low_penalty_terms(self) -> bool:
        return len(self.low_penalty_indices) > 0

    def _create_solver(self, X: FloatArray, outcome: Outcome) -> _Solver:
        return ElasticNetSolver(X, outcome) if self._is_sparse else RidgeSolver(X, outcome)

    def _solve(self, solver: _Solver, penalty: float, is_final: bool) -> None:
        """Solve to a tight tolerance if `is_final`, and to a loose one in a penalty search."""
        l1_ratio = self.l1_ratio if self._is_sparse else 0
        l2_penalties = np.where(self._has_low_penalty, LOW_PENALTY, penalty * (1 - l1_ratio))
        if isinstance(solver, RidgeSolver):
            solver.solve(l2_penalties, 1e-8 if is_final else 1e-3)
        else:
            l1_penalties = np.where(self._has_low_penalty, 0, penalty * l1_ratio)
            solver.solve(l2_penalties, l1_penalties, (1e-5 if is_final else 1e-2) * min(penalty, 1))

    def _is_divergent(self, solver: _Solver) -> bool:
        """Detect separation: a finite solution barely changes between two tiny penalties."""
        scores = []
        for penalty in (1e-6, 1e-8):
            self._solve(solver, penalty, is_final=True)
            scores.append(solver.X @ solver.weights)
        return bool(np.ptp(scores[1] - scores[0]) > 1)

    def _compute_penalty_path(self, X: FloatArray, outcome: Outcome) -> FloatArray:
        """Return decreasing penalties. For the lasso, the first sets every coefficient to zero."""
        X = X[:, ~self._has_low_penalty]
        if not self._is_sparse:
            max_exponent = np.log10(10 * np.square(X).sum(axis=0).max(initial=1))
            return 10 ** np.arange(max_exponent, np.log10(_MIN_RIDGE_PENALTY), -_RIDGE_STEP_DECADES)
        gradient = create_loss(outcome)(np.zeros(len(X)))[1]
        max_penalty = np.abs((gradient - gradient.mean()) @ X).max(initial=1e-6) / self.l1_ratio
        return np.asarray(max_penalty * 10 ** (-_LASSO_STEP_DECADES * np.arange(_LASSO_STEP_COUNT)))

    def _select_penalty(self, X: FloatArray, outcome: Outcome) -> float:
        total_loss, penalties = create_loss(outcome), self._compute_penalty_path(X, outcome)
        splits = create_stratified_folds(outcome, self.fold_count, 1, self.random_state)
        solvers = [self._create_solver(X[rows], outcome[rows]) for rows, _ in splits]
        early_stopping_steps = (
            _LASSO_EARLY_STOPPING_STEPS if self._is_sparse else _RIDGE_EARLY_STOPPING_STEPS
        )
        losses: list[float] = []
        for penalty in penalties:
            out_of_fold_loss = 0.0
            for solver, (train_indices, _) in zip(solvers, splits):
                self._solve(solver, penalty, is_final=False)
                scores = X @ solver.weights + solver.intercept
                out_of_fold_loss += total_loss(scores)[0] - solver.loss(scores[train_indices])[0]
            losses.append(out_of_fold_loss)
            if len(losses) - 1 - np.argmin(losses) >= early_stopping_steps:
                break
        return float(penalties[np.argmin(losses)])


class CoxModel(SurvivalEstimator, LinearModel):
    """Penalised Cox regression, with Efron's rule for ties. `LinearModel` gives the parameters."""

    description = "Cox regression (Efron's rule for ties)"

    @classmethod
    def describe(cls, has_competing_events: bool = False) -> str:
        return "Fine and Gray's regression" if has_competing_events else cls.description


class LogisticModel(BinaryClassifier, LinearModel):
    """Penalised logistic regression. `LinearModel` gives the parameters."""

    description = "logistic regression"

    @classmethod
    def compile_kernels(cls, X: FloatArray, outcome: Outcome) -> None:
        cls(l1_ratio=0.5).fit_validated(X, outcome)
