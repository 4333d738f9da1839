"""Kernels that choose the threshold of one column at one node of a tree.

Each returns `(gain, threshold)`. The gain is the decrease in the weighted squared error divided by
the node's weight, which for a target of 0 or 1 is half the decrease in Gini impurity. It is
`NO_SPLIT` if the column has no valid threshold.
"""

from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.jit import compile_kernel, compile_summing_kernel
from ..metrics.outcome import Outcome
from ..metrics.risk_sets import RiskSets

NO_SPLIT = -1.0


class EventTimes(NamedTuple):
    """The arrays of `RiskSets` that a survival tree needs, on the grid of distinct event times.

    Attributes:
        risk_counts: The number of event times up to and including each patient's time.
        competing_weights: 0, or after a competing event the inverse probability of no censoring.
        censoring_survival: The probability of being uncensored just before each event time.
    """

    risk_counts: IntArray
    competing_weights: FloatArray
    censoring_survival: FloatArray

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Self:
        """Create the arrays of a survival `outcome`."""
        risk_sets = RiskSets(outcome)
        has_event = risk_sets.event_counts > 0
        return cls(
            has_event.cumsum(dtype=np.int64)[risk_sets.time_indices],
            np.zeros(len(outcome)) if outcome.competing is None else risk_sets.competing_weights,
            risk_sets.censoring_survival[:-1][has_event],
        )


@compile_kernel
def find_best_split(
    values: FloatArray,
    sorted_rows: IntArray,
    size: int,
    target: FloatArray,
    weights: FloatArray,
    mean: float,
    total_weight: float,
    min_leaf_size: int,
) -> tuple[float, float]:
    """Try each midpoint of `values`, which the first `size` of `sorted_rows` sort."""
    best_gain, threshold = NO_SPLIT, 0.0
    left_weight, left_sum = 0.0, 0.0
    for index in range(size - min_leaf_size):
        row = sorted_rows[index]
        left_weight += weights[row]
        left_sum += weights[row] * target[row]
        low, high = values[row], values[sorted_rows[index + 1]]
        if low < high and index + 1 >= min_leaf_size:
            excess = left_sum - left_weight * mean
            gain = excess**2 / (left_weight * (total_weight - left_weight))
            if gain > best_gain:
                midpoint = (low + high) / 2
                best_gain, threshold = gain, midpoint if midpoint < high else low
    return best_gain, threshold


@compile_summing_kernel
def find_random_split(
    values: FloatArray,
    size: int,
    excesses: FloatArray,
    weights: FloatArray,
    total_weight: float,
    min_leaf_size: int,
    threshold: float,
) -> tuple[float, float]:
    """Try `threshold` alone, on the first `size` entries of a node's contiguous arrays.

    `excesses` holds each row's weight times its target's difference from the node's mean.
    """
    left_weight, excess, left_count = 0.0, 0.0, 0
    for index in range(size):
        is_left = values[index] <= threshold
        left_weight += weights[index] * is_left
        excess += excesses[index] * is_left
        left_count += is_left
    if min(left_count, size - left_count) < min_leaf_size:
        return NO_SPLIT, threshold
    return excess**2 / (left_weight * (total_weight - left_weight)), threshold


@compile_kernel
def compute_log_rank_scores(
    rows: IntArray, weights: FloatArray, event: FloatArray, times: EventTimes, scores: FloatArray
) -> float:
    """Write the log-rank score of each of a node's `rows` into `scores`.

    The score is the event indicator minus the node's Nelson-Aalen hazard over the patient's time at
    risk, so a child's sum is the numerator of the log-rank test, or of Gray's test.

    Returns:
        The node's mortality: its cumulative hazard, averaged over the cohort's event times.
    """
    time_count = len(times.censoring_survival)
    # By `risk_counts`: the weight that leaves the risk set, by an event, and by a competing event.
    sums = np.zeros((3, time_count + 1))
    for row in rows:
        index = times.risk_counts[row]
        sums[0, index] += weights[row]
        sums[1, index] += weights[row] * event[row]
        sums[2, index] += weights[row] * times.competing_weights[row]
    at_risk, competing_totals = np.cumsum(sums[0, ::-1])[::-1], np.cumsum(sums[2])
    hazards, competing_hazards = np.zeros(time_count + 1), np.zeros(time_count + 1)
    for index in range(time_count):
        step, censoring_survival = 0.0, times.censoring_survival[index]
        if sums[1, index + 1]:
            risk_total = at_risk[index + 1] + censoring_survival * competing_totals[index]
            step = sums[1, index + 1] / risk_total
        hazards[index + 1] = hazards[index] + step
        competing_hazards[index + 1] = competing_hazards[index] + step * censoring_survival
    for row in rows:
        index = times.risk_counts[row]
        later_hazard = competing_hazards[-1] - competing_hazards[index]
        scores[row] = event[row] - hazards[index] - times.competing_weights[row] * later_hazard
    return float(hazards.sum() / max(time_count, 1))
