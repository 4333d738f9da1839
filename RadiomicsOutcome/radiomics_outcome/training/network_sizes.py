"""The scores behind Garau's heat map: perceptrons of every size, on the top-ranked features."""

from itertools import product

import numpy as np

from ..core.arrays import FloatArray
from ..estimators.perceptron import MultilayerPerceptron
from ..metrics.horizon import binarise_at_horizon
from ..model.recipe import Recipe
from .pipeline import FittedPipeline, TrainingData


def predict_by_network_size(
    pipeline: FittedPipeline, train_data: TrainingData, test_data: TrainingData, recipe: Recipe
) -> FloatArray:
    """Fit a perceptron for each number of hidden units and of features, and score the test rows.

    Args:
        pipeline: The fold's fit, which gives the weight decay and the ranking of the features.
        train_data: The fold's training patients.
        test_data: The fold's test patients.
        recipe: Its `network_sizes` is the maximum of both numbers.

    Returns:
        Scores by hidden units, features and test patient; NaN where the fold has fewer features.
    """
    max_size = recipe.network_sizes
    ranked_indices = pipeline.ranked_indices[:max_size]
    clinical_indices = np.setdiff1d(pipeline.selected_indices, pipeline.ranked_indices)
    required_indices = np.union1d(ranked_indices, clinical_indices)
    train_terms = pipeline.transform(train_data, required_indices)
    test_terms = pipeline.transform(test_data, required_indices)
    outcome = binarise_at_horizon(train_data.outcome)
    scores = np.full((max_size, max_size, len(test_terms)), np.nan)
    for unit_index, feature_index in product(range(max_size), range(len(ranked_indices))):
        columns = np.append(clinical_indices, ranked_indices[: feature_index + 1])
        network = MultilayerPerceptron(pipeline.settings["decay"], unit_index + 1, recipe.seed)
        network.fit_validated(train_terms[:, columns], outcome)
        scores[unit_index, feature_index] = network.predict_scores(test_terms[:, columns])
    return scores
