"""ReliefF (Kononenko, 1994), for two classes."""

import numpy as np
from scipy.spatial.distance import cdist

from ..core.arrays import BoolArray, FloatArray


def compute_relieff_scores(X: FloatArray, event: BoolArray, neighbour_count: int) -> FloatArray:
    """Return each column's mean distance to the nearest misses, minus that to the nearest hits.

    Args:
        X: A row for each patient. Each column is scaled by its range.
        event: Each patient's class.
        neighbour_count: The number of hits (same class) and of misses (other class) for each row.
    """
    ranges = np.ptp(X, axis=0)
    scaled = X / np.where(ranges > 0, ranges, 1)
    scores = np.zeros(X.shape[1])
    classes = scaled[event], scaled[~event]
    for queries in classes:
        for candidates in classes:
            is_same_class = queries is candidates
            distances = cdist(queries, candidates, "cityblock")
            if is_same_class:
                np.fill_diagonal(distances, np.inf)
            k = max(min(neighbour_count, len(candidates) - is_same_class), 1)
            for neighbours in np.argpartition(distances, k - 1, axis=1)[:, :k].T:
                differences = np.abs(queries - candidates[neighbours]).sum(axis=0) / k
                scores += -differences if is_same_class else differences
    return scores / len(X)
