"""Pruning and clustering of correlated features."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..preprocessing.preprocessor import standardise_columns


def _compute_absolute_correlations(X: FloatArray) -> FloatArray:
    z_scores = standardise_columns(X)
    return np.asarray(np.minimum(np.abs(z_scores.T @ z_scores) / len(X), 1))


def select_uncorrelated(X: FloatArray, scores: FloatArray, threshold: float) -> BoolArray:
    """By decreasing score, select each column whose |r| with every selected one is <= `threshold`."""
    is_correlated = _compute_absolute_correlations(X) > threshold
    is_selected = np.zeros(X.shape[1], bool)
    for column in np.argsort(-scores, kind="stable"):
        is_selected[column] = not is_correlated[column, is_selected].any()
    return is_selected


def cluster_features(X: FloatArray, threshold: float) -> IntArray:
    """Return each column's cluster label, by average linkage on 1 - |r| cut at 1 - `threshold`."""
    if X.shape[1] == 1:
        return np.ones(1, np.int64)
    tree = linkage(squareform(1 - _compute_absolute_correlations(X), checks=False), "average")
    return np.asarray(fcluster(tree, 1 - threshold, "distance"), np.int64)
