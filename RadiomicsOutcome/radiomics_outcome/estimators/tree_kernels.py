"""Kernels that grow classification, regression and survival trees, and evaluate them."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.jit import compile_kernel
from .split_kernels import (
    NO_SPLIT,
    EventTimes,
    compute_log_rank_scores,
    find_best_split,
    find_random_split,
)

LEAF = -1
NO_EVENT_TIMES = EventTimes(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))


class TreeNodes(NamedTuple):
    """The nodes of all trees, as parallel arrays.

    Attributes:
        feature: The column that a node splits on, or `LEAF`.
        threshold: A row at or below it goes to the node `child`, and any other to `child + 1`.
        child: The index of the left child.
        value: The weighted mean target of the node's training rows, or their mortality.
    """

    feature: IntArray
    threshold: FloatArray
    child: IntArray
    value: FloatArray


class TreeGrower:
    """Grows trees on one matrix, whose columns it sorts only once.

    Args:
        X: A row for each patient.
        max_features: The number of random columns tried at a node, not counting constant ones.
        max_depth: The maximum number of splits from a root to a leaf.
        min_leaf_size: The minimum number of distinct rows in a leaf.
        has_random_thresholds: Whether each column is tried at one uniform threshold, as in extra
            trees, instead of at its best one.
    """

    def __init__(
        self,
        X: FloatArray,
        max_features: int,
        max_depth: int,
        min_leaf_size: int = 1,
        has_random_thresholds: bool = False,
    ) -> None:
        self._columns = np.ascontiguousarray(X.T)
        self._order = (
            np.zeros((0, 0), np.int64) if has_random_thresholds else self._columns.argsort(axis=1)
        )
        self._limits = int(max_features), int(max_depth), int(min_leaf_size)

    def grow_trees(
        self,
        target: FloatArray | BoolArray,
        weights: FloatArray,
        random: np.random.Generator,
        times: EventTimes = NO_EVENT_TIMES,
    ) -> tuple[TreeNodes, IntArray, FloatArray]:
        """Grow one tree for each row of `weights`.

        Args:
            target: Each patient's class, number or event indicator.
            weights: By tree and patient. A weight of 0 leaves the patient out of that tree.
            random: Draws the columns and any thresholds.
            times: If given, nodes are split on their log-rank scores, and hold their mortality.

        Returns:
            The nodes, each tree's root index, and each column's impurity importance.
        """
        capacity = 2 * np.count_nonzero(weights) + len(weights)
        nodes = TreeNodes(
            feature=np.full(capacity, LEAF),
            threshold=np.zeros(capacity),
            child=np.zeros(capacity, np.int64),
            value=np.zeros(capacity),
        )
        roots, importances = np.zeros(len(weights), np.int64), np.zeros(len(self._columns))
        data = self._columns, self._order, target.astype(np.float64), times, weights
        max_features, max_depth, min_leaf_size = self._limits
        settings = max_features, max_depth, min_leaf_size, random
        node_count = _fill_nodes(*data, *settings, *nodes, roots, importances)
        return TreeNodes._make(array[:node_count].copy() for array in nodes), roots, importances


@compile_kernel
def _fill_nodes(
    columns: FloatArray,
    order: IntArray,
    outcome: FloatArray,
    times: EventTimes,
    weights: FloatArray,
    max_features: int,
    max_depth: int,
    min_leaf_size: int,
    random: np.random.Generator,
    feature: IntArray,
    threshold: FloatArray,
    child: IntArray,
    value: FloatArray,
    roots: IntArray,
    importances: FloatArray,
) -> int:
    """Grow the trees breadth first into the output arrays, and return the node count.

    An empty `order` selects random thresholds, and empty `times` a target that is `outcome` itself.
    """
    column_count, row_count = columns.shape
    has_random_thresholds, is_survival = len(order) == 0, len(times.risk_counts) > 0
    candidates, sorted_rows = np.arange(column_count), np.empty(row_count + 1, np.int64)
    # For each node of the current tree: its start and stop in `rows`, and its depth.
    spans = np.empty((2 * row_count, 3), np.int64)
    node_of_row, target = np.empty(row_count, np.int64), outcome.copy()
    node_values, node_weights = np.empty(row_count), np.empty(row_count)
    node_excesses = np.empty(row_count)
    node_count = 0
    for tree, row_weights in enumerate(weights):
        rows, gains = np.flatnonzero(row_weights), np.zeros(column_count)
        root = node = roots[tree] = node_count
        spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
        node_of_row[:] = LEAF
        node_count += 1
        while node < node_count:
            start, stop, depth = spans[node - root]
            node_rows, size = rows[start:stop], stop - start
            if is_survival:
                value[node] = compute_log_rank_scores(
                    node_rows, row_weights, outcome, times, target
                )
            total_weight, target_sum, is_pure = 0.0, 0.0, True
            for row in node_rows:
                node_of_row[row] = node
                total_weight += row_weights[row]
                target_sum += row_weights[row] * target[row]
                is_pure &= target[row] == target[node_rows[0]]
            mean = target_sum / total_weight
            if not is_survival:
                value[node] = mean
            for index in range(size if has_random_thresholds else 0):
                node_weights[index] = row_weights[node_rows[index]]
                node_excesses[index] = node_weights[index] * (target[node_rows[index]] - mean)
            best_gain, tried_count = NO_SPLIT, 0
            can_split = not is_pure and depth < max_depth and size >= 2 * min_leaf_size
            for draw in range(column_count if can_split else 0):
                swap = draw + int(random.random() * (column_count - draw))
                candidates[draw], candidates[swap] = candidates[swap], candidates[draw]
                column = candidates[draw]
                if has_random_thresholds:
                    low = high = columns[column, node_rows[0]]
                    for index in range(size):
                        cell = node_values[index] = columns[column, node_rows[index]]
                        low, high = min(low, cell), max(high, cell)
                    gain, cut = find_random_split(
                        node_values,
                        size,
                        node_excesses,
                        node_weights,
                        total_weight,
                        min_leaf_size,
                        low + random.random() * (high - low),
                    )
                else:
                    values = columns[column]
                    # Filtering the presorted column beats an insertion sort for a large node.
                    if size * size > 4 * row_count:
                        sorted_count = 0
                        for row in order[column]:
                            sorted_rows[sorted_count] = row
                            sorted_count += node_of_row[row] == node
                    else:
                        for sorted_count in range(size):
                            row, index = node_rows[sorted_count], sorted_count
                            while index and values[sorted_rows[index - 1]] > values[row]:
                                sorted_rows[index] = sorted_rows[index - 1]
                                index -= 1
                            sorted_rows[index] = row
                    low, high = values[sorted_rows[0]], values[sorted_rows[size - 1]]
                    gain, cut = find_best_split(
                        values,
                        sorted_rows,
                        size,
                        target,
                        row_weights,
                        mean,
                        total_weight,
                        min_leaf_size,
                    )
                if gain > best_gain:
                    best_gain, feature[node], threshold[node] = gain, column, cut
                tried_count += low < high
                if tried_count == max_features:
                    break
            if feature[node] != LEAF:
                gains[feature[node]] += best_gain * total_weight
                boundary = start
                for index in range(start, stop):
                    if columns[feature[node], rows[index]] <= threshold[node]:
                        rows[boundary], rows[index] = rows[index], rows[boundary]
                        boundary += 1
                child[node] = node_count
                for child_start, child_stop in ((start, boundary), (boundary, stop)):
                    span = spans[node_count - root]
                    span[0], span[1], span[2] = child_start, child_stop, depth + 1
                    node_count += 1
            node += 1
        if gains.any():
            importances += gains / gains.sum() / len(weights)
    return node_count


@compile_kernel
def predict_tree_values(
    X: FloatArray,
    roots: IntArray,
    feature: IntArray,
    threshold: FloatArray,
    child: IntArray,
    value: FloatArray,
) -> FloatArray:
    """Return the leaf values by tree and row. The last four arguments are a `TreeNodes`."""
    leaf_values = np.empty((len(roots), len(X)))
    for tree, root in enumerate(roots):
        for row in range(len(X)):
            node = root
            while feature[node] != LEAF:
                node = child[node] + (X[row, feature[node]] > threshold[node])
            leaf_values[tree, row] = value[node]
    return leaf_values


def draw_bootstrap_weights(
    weights: FloatArray, tree_count: int, random: np.random.Generator
) -> FloatArray:
    """Return, by tree and row, the row's weight times its count in that tree's bootstrap sample."""
    row_count = len(weights)
    draws = random.integers(row_count, size=(tree_count, row_count))
    draws += row_count * np.arange(tree_count)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) * weights
