"""Statistics of the patients and their features that involve no model."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import false_discovery_control, rankdata

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..core.parameters import format_parameter
from ..metrics.clusters import compute_robust_z
from ..metrics.concordance import Estimate, compute_column_concordances, compute_two_sided_p
from ..metrics.hazard_ratio import estimate_hazard_ratio
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import (
    SurvivalCurve,
    compute_log_rank_statistic,
    estimate_survival_curve,
)
from ..model.inputs import Dataset
from ..model.model import GROUPS
from ..selection.univariate import compute_mann_whitney_p
from .evaluation import LevelMasks, get_log_rank_name

# The statistics of a smaller group could identify its patients.
MIN_REPORTED_GROUP_SIZE = 5
RARE_LEVELS = f"(levels with under {MIN_REPORTED_GROUP_SIZE} patients, not named for privacy)"


@dataclass(frozen=True, eq=False)
class SplitVariable:
    """A numeric variable that divides the patients into a low and a high group.

    Attributes:
        name: The column's name.
        values: Each patient's value, or NaN.
        median: The threshold between the groups.
        is_frozen: Whether `median` is that of the model's training patients.
    """

    name: str
    values: FloatArray
    median: float
    is_frozen: bool

    @property
    def is_high(self) -> BoolArray:
        """The mask of the high group, among the patients who have a value."""
        values = self.values[~np.isnan(self.values)]
        return values > self.median if self.is_frozen else _split_at_median(values, self.median)


@dataclass(frozen=True)
class FeatureSplit:
    """The survival of a `SplitVariable`'s groups. A `frozen` median is the training patients'."""

    name: str
    median: float
    frozen: bool
    curves: list[SurvivalCurve]
    p_value: float
    p_method: str
    hazard_ratio: Estimate | None


@dataclass(frozen=True)
class FeatureTest:
    """A feature's univariate test. `q_value` is Benjamini-Hochberg's, over all tested features.

    The field names are keys of metrics.json.
    """

    name: str
    concordance: float
    p_value: float
    q_value: float


def pool_rare_levels(levels: LevelMasks, outcome: Outcome) -> LevelMasks:
    """Merge the levels that have so few patients that they could identify them."""
    pooled = {
        level: mask
        for level, mask in levels.items()
        if outcome.count_patients(mask) >= MIN_REPORTED_GROUP_SIZE
    }
    rare_masks = [mask for level, mask in levels.items() if level not in pooled and mask.any()]
    if rare_masks:
        pooled[RARE_LEVELS] = np.sum(rare_masks, axis=0) > 0
    return pooled


def create_split_variable(
    name: str, values: FloatArray, outcome: Outcome, training_median: float | None = None
) -> SplitVariable:
    """Return a variable that splits the patients at `training_median`, or else at their median.

    Raises:
        InputError: The outcome has no times, or one of the groups is empty.
    """
    if outcome.time is None:
        raise InputError(
            f"Splitting the curves by {name} needs {format_parameter('time')} and "
            f"{format_parameter('event')}; leave it out."
        )
    present_values = values[~np.isnan(values)]
    median = training_median or 0
    if training_median is None and len(present_values):
        median = float(np.median(present_values))
    variable = SplitVariable(name, values, median, training_median is not None)
    if variable.is_high.all() or not variable.is_high.any():
        raise InputError(f"Every patient's {name} is on one side of {median:g}; split by another.")
    return variable


def compute_feature_split(variable: SplitVariable, outcome: Outcome) -> FeatureSplit:
    """Compare the survival of `variable`'s groups.

    The median does not depend on the outcome, so the log-rank test is valid on training patients.
    """
    outcome, is_high = outcome[~np.isnan(variable.values)], variable.is_high
    return FeatureSplit(
        name=variable.name,
        median=variable.median,
        frozen=variable.is_frozen,
        curves=[
            estimate_survival_curve(group, outcome[mask])
            for group, mask in zip(GROUPS, (~is_high, is_high))
        ],
        p_value=compute_two_sided_p(compute_log_rank_statistic(outcome, is_high)),
        p_method=get_log_rank_name(outcome),
        hazard_ratio=estimate_hazard_ratio(outcome, is_high.astype(np.float64)),
    )


def compute_feature_tests(data: Dataset, outcome: Outcome) -> list[FeatureTest]:
    """Test each feature: by Mann-Whitney, or with times by a log-rank test of its median split.

    Returns:
        The tests, by ascending p-value.
    """
    if not data.inputs:
        return []
    values, outcome = data.raw, binarise_at_horizon(outcome)
    if outcome.time is None:
        has_label = outcome.sample_weights > 0
        p_values = _compute_rank_test_p_values(values[has_label], outcome[has_label])
    else:
        p_values = np.array([_compute_median_split_p(column, outcome) for column in values.T])
    rows = zip(
        [source.name for source in data.inputs],
        compute_column_concordances(outcome, values).tolist(),
        p_values.tolist(),
        false_discovery_control(p_values).tolist(),
    )
    return sorted((FeatureTest(*row) for row in rows), key=lambda test: test.p_value)


def compute_rank_correlations(data: Dataset, volumes: FloatArray) -> dict[str, float]:
    """Return Spearman's correlation with `volumes` of each numeric input that is not constant."""
    ranks = rankdata(np.column_stack([data.raw, volumes]), axis=0, nan_policy="omit")
    correlations = {}
    for source, column in zip(data.inputs, ranks.T):
        pair = np.array([column, ranks[:, -1]])
        if np.isnan(pair).any():
            pair = rankdata(pair[:, ~np.isnan(pair).any(axis=0)], axis=1)
        if not source.levels and pair.size and np.ptp(pair, axis=1).all():
            correlations[source.name] = float(np.corrcoef(pair)[0, 1])
    return correlations


def _split_at_median(values: FloatArray, median: float) -> BoolArray:
    """Return the mask of the high group, which includes the median only if that is the maximum."""
    return values > median if (values > median).any() else values >= median


def _compute_rank_test_p_values(values: FloatArray, outcome: Outcome) -> FloatArray:
    """Return Mann-Whitney's p for each column, or 1 if a class has no value in it."""
    is_present = ~np.isnan(values)
    is_testable = is_present[outcome.event].any(axis=0) & is_present[~outcome.event].any(axis=0)
    p_values = np.ones(values.shape[1])
    if outcome.clusters is None:
        p_values[is_testable] = compute_mann_whitney_p(values[:, is_testable], outcome.event)
        return p_values
    # Mann-Whitney's test is the score test of the ranks, which has a cluster-robust form.
    for column in np.flatnonzero(is_testable):
        rows = is_present[:, column]
        ranks, event = rankdata(values[rows, column]), outcome.event[rows]
        residuals = (ranks - ranks.mean()) * (event - event.mean())
        p_values[column] = compute_two_sided_p(compute_robust_z(outcome[rows], residuals))
    return p_values


def _compute_median_split_p(values: FloatArray, outcome: Outcome) -> float:
    is_present = ~np.isnan(values)
    if not is_present.any():
        return 1
    is_high = _split_at_median(values[is_present], float(np.median(values[is_present])))
    return compute_two_sided_p(compute_log_rank_statistic(outcome[is_present], is_high))
