"""Shapley values of a model's score, for groups of terms against one reference patient."""

import numpy as np

from ..core.arrays import FloatArray, IntArray
from .model import Model

# Bounds the memory of one call of the predictor.
_MAX_BATCH_CELLS = 2_000_000


def compute_shapley_values(
    model: Model,
    terms: FloatArray,
    reference: FloatArray,
    group_indices: IntArray,
    permutation_count: int,
) -> FloatArray:
    """Divide the difference between each patient's score and that of `reference` among groups.

    The values are exact for a linear model. Otherwise they are means over fixed permutations of
    the groups, each with its reverse, and still add up to the difference.

    Args:
        model: The model.
        terms: Standardised terms, a row for each patient.
        reference: The terms of the reference patient.
        group_indices: The group of each term, from 0.
        permutation_count: An even number of permutations.

    Returns:
        A row for each patient, and a column for each group.
    """
    group_count = int(group_indices.max()) + 1
    values = np.zeros((len(terms), group_count))
    if model.linear_predictor:
        np.add.at(values.T, group_indices, ((terms - reference) * model.coefficients).T)
        return values
    rng = np.random.default_rng(0)
    permutations = [rng.permutation(group_count) for _ in range(permutation_count // 2)]
    batch_size = max(_MAX_BATCH_CELLS // ((group_count + 1) * len(reference)), 1)
    for positions in (*permutations, *(group_count - 1 - order for order in permutations)):
        is_included = positions[group_indices] < np.arange(group_count + 1)[:, None]
        for start in range(0, len(terms), batch_size):
            batch = slice(start, start + batch_size)
            mixed_terms = np.where(is_included, terms[batch, None], reference)
            scores = model.score_terms(mixed_terms.reshape(-1, len(reference)))
            values[batch] += np.diff(scores.reshape(-1, group_count + 1))[:, positions]
    return values / permutation_count
