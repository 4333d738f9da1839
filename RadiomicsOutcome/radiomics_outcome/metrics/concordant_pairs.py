"""Counts of concordant and comparable pairs of patients, in O(n log n) with a Fenwick tree."""

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.jit import compile_kernel
from .outcome import Outcome


def rank_outcomes(outcome: Outcome) -> IntArray:
    """Rank the outcomes, from 0 for the best.

    A patient with the event is comparable with every patient of a lower rank.
    """
    if outcome.time is None:
        return outcome.event.astype(np.int64)
    # After a competing event, a patient is known never to have this one (Wolbers et al., 2009).
    time = outcome.time
    if outcome.competing is not None:
        time = np.where(outcome.competing, np.inf, time)
    event_times = np.unique(time[outcome.event])
    survived_counts = np.where(
        outcome.event, *(np.searchsorted(event_times, time, side) for side in ("left", "right"))
    )
    return np.asarray(len(event_times) - survived_counts)


@compile_kernel
def _add_prefix_sums(
    tree: FloatArray, rank: int, factor: float, sums: FloatArray, row: int
) -> None:
    """Add `factor` times the weights in `tree` of all ranks below `rank` to `sums[row]`."""
    while rank:
        for column in range(tree.shape[1]):
            sums[row, column] += factor * tree[rank, column]
        rank &= rank - 1


@compile_kernel
def count_pairs_by_patient(
    scores: FloatArray, order: IntArray, ranks: IntArray, weights: FloatArray
) -> FloatArray:
    """Sum, for each patient, the weights of the patients with a lower outcome rank.

    Args:
        scores: Each patient's score. A patient with NaN is in no pair.
        order: The order in which patients enter a Fenwick tree of `ranks`: by score, NaN last.
        ranks: The result of `rank_outcomes`.
        weights: A row for each patient, and a column for each set of weights.

    Returns:
        An array of shape `(2, *weights.shape)`: the weight of those who also come earlier in
        `order`, a tied score counting half, and the weight of all of them.
    """
    counts = np.zeros((2, len(weights), weights.shape[1]))
    tree = np.zeros((ranks.max() + 1, weights.shape[1]))
    concordant = counts[0]
    start = 0
    while start < len(order) and not np.isnan(scores[order[start]]):
        stop = start + 1
        while stop < len(order) and scores[order[stop]] == scores[order[start]]:
            stop += 1
        for tied in range(start, stop):
            _add_prefix_sums(tree, ranks[order[tied]], 0.5, concordant, order[tied])
        for tied in range(start, stop):
            node = ranks[order[tied]] + 1
            while node < len(tree):
                for column in range(tree.shape[1]):
                    tree[node, column] += weights[order[tied], column]
                node += node & -node
        for tied in range(start, stop):
            _add_prefix_sums(tree, ranks[order[tied]], 0.5, concordant, order[tied])
        start = stop
    comparable = counts[1]
    for position in range(start):
        _add_prefix_sums(tree, ranks[order[position]], 1.0, comparable, order[position])
    return counts


@compile_kernel
def count_pairs_by_column(
    columns: FloatArray,
    orders: IntArray,
    ranks: IntArray,
    weights: FloatArray,
    event_weights: FloatArray,
) -> FloatArray:
    """Count the concordant and the comparable pairs of each of several scores.

    Args:
        columns: A row for each score.
        orders: The sorting order of each row of `columns`.
        ranks: The result of `rank_outcomes`.
        weights: Each patient's weight, as one column.
        event_weights: The same weights, but 0 for a patient without the event.

    Returns:
        An array of shape `(2, len(columns))`.
    """
    totals = np.zeros((2, len(columns)))
    for column in range(len(columns)):
        counts = count_pairs_by_patient(columns[column], orders[column], ranks, weights)
        for row in range(len(ranks)):
            totals[0, column] += event_weights[row] * counts[0, row, 0]
            totals[1, column] += event_weights[row] * counts[1, row, 0]
    return totals
