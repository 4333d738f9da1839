"""One scikit-learn transformer for each selection step of a recipe."""

from collections.abc import Sequence
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ..core.arrays import BoolArray, FloatArray
from ..estimators.linear import LinearModel
from ..estimators.targets import (
    is_survival_target,
    parse_binary_target,
    parse_survival_target,
    require_target,
)
from ..metrics.outcome import Outcome
from ..model import selection_steps
from ..preprocessing.preprocessor import get_column_names, standardise_columns
from .boruta import run_boruta
from .mrmr import rank_by_mrmr
from .redundancy import cluster_features, select_uncorrelated
from .relieff import compute_relieff_scores
from .rent import compute_rent_frequencies
from .stability import RepeatedMeasurements, compute_icc, compute_icc_limits
from .univariate import (
    assign_groups,
    compute_concordance_scores,
    compute_mann_whitney_p,
    select_best_per_group,
    select_top,
)

# Each column's score, and whether it passed the selector's criterion.
_Selection = tuple[FloatArray, BoolArray]


class FeatureSelector(SelectorMixin, BaseEstimator):
    """The base class of the selectors. If no column passes, the one with the best score is kept.

    Attributes:
        step_class: The recipe step whose fields are the selector's parameters.
        scores_: Ranks the columns; higher is better.
        support_: Which columns are selected.
        none_passed_: Whether no column passed.
    """

    step_class: ClassVar[Any]

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select columns.

        Args:
            X: Finite values of shape (n_samples, n_features), in any units.
            y: Binary labels or, where the selector supports it, a structured `(event, time)` array.

        Returns:
            The fitted selector.
        """
        values = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        step = self._build_step()
        if is_survival_target(require_target(y, self)):
            if selection_steps.requires_binary_outcome(step):
                raise ValueError(f"{self!r} needs binary labels as y, got (event, time) records.")
            outcome = parse_survival_target(y)
        else:
            outcome, _ = parse_binary_target(y)
        check_consistent_length(values, outcome.event)
        return self.fit_validated(standardise_columns(values), outcome)

    def fit_validated(self, X: FloatArray, outcome: Outcome) -> Self:
        """Fit to finite, standardised float64 terms without any check."""
        self.n_features_in_ = X.shape[1]
        self.scores_, has_passed = self._score_features(X, outcome)
        self.none_passed_ = not has_passed.any()
        self.support_ = select_top(self.scores_, 1) if self.none_passed_ else has_passed
        return self

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        raise NotImplementedError

    def _build_step(self) -> Any:
        """Return the parameters as a recipe step, which checks their ranges."""
        keys = [key for key in self.step_class.model_fields if key != "method"]
        return self.step_class.parse({key: getattr(self, key) for key in keys}, type(self).__name__)

    def _resolve_names(self, names: Sequence[str] | None) -> Sequence[str]:
        if names is None:
            return get_column_names(self)
        if len(names) != self.n_features_in_:
            raise ValueError(
                f"names has {len(names)} entries, but X has {self.n_features_in_} columns."
            )
        return names

    def _get_support_mask(self) -> BoolArray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class StabilitySelector(FeatureSelector):
    """Keeps the features with the best mean stability rank (Aerts et al., 2014).

    Args:
        keep: The largest number of features; by default 100, or no limit with a `threshold`.
        names: The columns' names. The default is a DataFrame's columns, or x0, x1, ...
        repeats: The repeated measurements. Without any, every feature is kept.
        threshold: The lowest ICC, in every one of `repeats`.
        by: `estimate`, or `lower-limit` to apply `threshold` to the lower 95% confidence limit.
    """

    step_class = selection_steps.StabilityStep

    def __init__(
        self,
        keep: int | None = None,
        names: Sequence[str] | None = None,
        repeats: Sequence[RepeatedMeasurements] = (),
        threshold: float | None = None,
        by: str = "estimate",
    ) -> None:
        self.keep = keep
        self.names = names
        self.repeats = repeats
        self.threshold = threshold
        self.by = by

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        if not self.repeats:
            return np.zeros(X.shape[1]), np.ones(X.shape[1], bool)
        names = self._resolve_names(self.names)
        rankings = [measurements.rank_features() for measurements in self.repeats]
        ranks = [[ranking.get(name, len(ranking)) for name in names] for ranking in rankings]
        scores = -np.mean(ranks, axis=0)
        is_stable = np.ones(len(names), bool)
        if (threshold := self.threshold) is not None:
            for repeated in self.repeats:
                values = repeated.values
                iccs = (
                    compute_icc(values) if self.by == "estimate" else compute_icc_limits(values)[0]
                )
                is_stable &= np.isin(names, np.compress(iccs >= threshold, repeated.names))
        max_count = self.step_class(keep=self.keep, threshold=self.threshold).max_count
        is_top = select_top(np.where(is_stable, scores, -np.inf), max_count or len(names))
        return scores, is_stable & is_top


class BestOfGroupSelector(FeatureSelector):
    """Keeps the feature of each group whose concordance is furthest from 0.5.

    Args:
        groups: Shell patterns. A feature belongs to the first that its name matches, and the
            unmatched features form one more group.
        names: The columns' names. The default is a DataFrame's columns, or x0, x1, ...
    """

    step_class = selection_steps.BestOfGroupStep

    def __init__(
        self,
        groups: Sequence[str] = ("*wavelet*", "*_shape_*", "*_firstorder_*"),
        names: Sequence[str] | None = None,
    ) -> None:
        self.groups = groups
        self.names = names

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        scores = compute_concordance_scores(X, outcome)
        group_indices = assign_groups(self._resolve_names(self.names), self.groups)
        return scores, select_best_per_group(group_indices, scores)


class MannWhitneySelector(FeatureSelector):
    """Keeps the features with a two-sided Mann-Whitney p below `alpha`. Needs binary labels."""

    step_class = selection_steps.MannWhitneyStep

    def __init__(self, alpha: float = 0.05) -> None:
        self.alpha = alpha

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        p_values = compute_mann_whitney_p(X, outcome.event)
        return -p_values, p_values < self.alpha


class CorrelationSelector(FeatureSelector):
    """Of any two features with |Pearson's r| above `threshold`, keeps the more predictive one."""

    step_class = selection_steps.CorrelationStep

    def __init__(self, threshold: float = 0.8) -> None:
        self.threshold = threshold

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        if outcome.time is None:
            scores = -compute_mann_whitney_p(X, outcome.event)
        else:
            scores = compute_concordance_scores(X, outcome)
        return scores, select_uncorrelated(X, scores, self.threshold)


class BorutaSelector(FeatureSelector):
    """Keeps the features that Boruta confirms (Kursa and Rudnicki, 2010). Needs binary labels.

    Args:
        rounds: The maximum number of forests.
        trees: The number of trees in each.
        alpha: The significance level, before the Bonferroni correction.
        random_state: The seed of the forests and the shadow features.
    """

    step_class = selection_steps.BorutaStep

    def __init__(
        self, rounds: int = 100, trees: int = 100, alpha: float = 0.05, random_state: int = 0
    ) -> None:
        self.rounds = rounds
        self.trees = trees
        self.alpha = alpha
        self.random_state = random_state

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        return run_boruta(X, outcome, self._build_step(), self.random_state)


class ClusterSelector(FeatureSelector):
    """Keeps the best feature of each cluster of correlated features.

    Args:
        threshold: The mean |Pearson's r| down to which clusters are merged.
        by: "concordance", or "relieff", which needs binary labels.
        neighbours: ReliefF's number of neighbours.
    """

    step_class = selection_steps.ClusterStep

    def __init__(
        self, threshold: float = 0.85, by: str = "concordance", neighbours: int = 10
    ) -> None:
        self.threshold = threshold
        self.by = by
        self.neighbours = neighbours

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        labels, scores = cluster_features(X, self.threshold), compute_concordance_scores(X, outcome)
        if self.by == "relieff":
            for label in np.flatnonzero(np.bincount(labels) > 1):
                is_member = labels == label
                scores[is_member] = compute_relieff_scores(
                    X[:, is_member], outcome.event, self.neighbours
                )
        return scores, select_best_per_group(labels.tolist(), scores)


class ReliefFSelector(FeatureSelector):
    """Keeps the `keep` best features by ReliefF with `neighbours` neighbours. Needs binary labels."""

    step_class = selection_steps.ReliefFStep

    def __init__(self, keep: int = 3, neighbours: int = 10) -> None:
        self.keep = keep
        self.neighbours = neighbours

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        scores = compute_relieff_scores(X, outcome.event, self.neighbours)
        return scores, select_top(scores, self.keep)


class MrmrSelector(FeatureSelector):
    """Keeps `keep` features by minimum redundancy and maximum relevance, as `rank_by_mrmr` defines."""

    step_class = selection_steps.MrmrStep

    def __init__(self, keep: int = 10) -> None:
        self.keep = keep

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        ranks = np.argsort(rank_by_mrmr(X, outcome, self.keep))
        return -ranks.astype(np.float64), ranks < self.keep


class LassoSelector(FeatureSelector):
    """Keeps the features with a non-zero coefficient in a Cox or logistic lasso.

    Args:
        folds: The number of folds that select the penalty.
        random_state: The seed of those folds.
    """

    step_class = selection_steps.LassoStep

    def __init__(self, folds: int = 10, random_state: int = 0) -> None:
        self.folds = folds
        self.random_state = random_state

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        lasso = LinearModel(l1_ratio=1, fold_count=self.folds, random_state=self.random_state)
        magnitudes = np.abs(lasso.fit_validated(X, outcome).coef_)
        has_passed = magnitudes > 1e-9
        scores = magnitudes if has_passed.any() else compute_concordance_scores(X, outcome)
        return scores, has_passed


class RentSelector(FeatureSelector):
    """Keeps the features that RENT (Jenul et al., 2021) selects often. Needs binary labels.

    Args:
        runs: The number of RENT runs, each on four fifths of the rows.
        models: The number of elastic nets in a run.
        frequency: The minimum fraction of runs that must select a feature.
        c: Candidates for the inverse of the penalty.
        l1_ratio: Candidates for the L1 fraction of the penalty.
        cut_offs: The thresholds of RENT's three criteria.
        random_state: The seed of the folds and subsamples.
    """

    step_class = selection_steps.RentStep

    def __init__(
        self,
        runs: int = 100,
        models: int = 100,
        frequency: float = 0.5,
        c: Sequence[float] = (0.1, 1, 10),
        l1_ratio: Sequence[float] = (0, 0.1, 0.25, 0.5, 0.75, 0.9, 1),
        cut_offs: tuple[float, float, float] = (0.9, 0.9, 0.975),
        random_state: int = 0,
    ) -> None:
        self.runs = runs
        self.models = models
        self.frequency = frequency
        self.c = c
        self.l1_ratio = l1_ratio
        self.cut_offs = cut_offs
        self.random_state = random_state

    def _score_features(self, X: FloatArray, outcome: Outcome) -> _Selection:
        run_frequencies, model_frequencies = compute_rent_frequencies(
            X, outcome, self._build_step(), self.random_state
        )
        has_passed = (run_frequencies >= self.frequency - 1e-9) & (run_frequencies > 0)
        return run_frequencies if run_frequencies.any() else model_frequencies, has_passed


_SELECTOR_BY_STEP: dict[type, type[FeatureSelector]] = {
    selector_class.step_class: selector_class for selector_class in FeatureSelector.__subclasses__()
}


def create_selector(
    step: selection_steps.SelectionStep,
    names: Sequence[str] | None = None,
    repeats: Sequence[RepeatedMeasurements] = (),
    seed: int = 0,
) -> FeatureSelector:
    """Create the unfitted selector of a recipe's step.

    Args:
        step: The method and its parameters.
        names: The columns' names, for the selectors that use them.
        repeats: The repeated measurements, for the stability step.
        seed: The `random_state` of the selectors that have one.
    """
    selector_class = _SELECTOR_BY_STEP[type(step)]
    arguments = dict(step) | {"names": names, "repeats": repeats, "random_state": seed}
    return selector_class(**{key: arguments[key] for key in signature(selector_class).parameters})
