"""The refits of the box-error study (Liu et al. 2021), on features that are already extracted."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.parallel import iter_parallel_results, limit_blas_threads
from ..estimators.folds import Split
from ..model.inputs import Dataset
from ..model.recipe import Recipe
from .cross_validation import fit_and_predict_fold
from .evaluation import compute_fold_concordance
from .pipeline import TrainingData


def refit_with_box_errors(
    tight_box_data: TrainingData,
    box_features: FloatArray,
    recipe: Recipe,
    split: Split,
    refit_count: int,
    on_refit_end: Callable[[int], None],
) -> tuple[float, FloatArray]:
    """Refit `recipe` many times, each time with one random box for each patient.

    Args:
        tight_box_data: The features of the tight boxes, and the outcome.
        box_features: The features by patient, error level, box and feature.
        recipe: The recipe, whose seed chooses the boxes.
        split: The training and the test indices.
        refit_count: The number of refits for each error level.
        on_refit_end: Receives the number of completed refits.

    Returns:
        The test concordance with the tight boxes, and that of each error level and refit.
    """
    patient_count, level_count, box_count, _ = box_features.shape
    inputs, outcome = tight_box_data.dataset.inputs, tight_box_data.outcome
    patient_indices = np.arange(patient_count)

    def evaluate_features(values: FloatArray) -> float:
        data = replace(tight_box_data, dataset=Dataset(inputs, values))
        _, prediction = fit_and_predict_fold(data, recipe, split)
        return compute_fold_concordance(outcome, [prediction]).value

    def evaluate_boxes(job: tuple[int, IntArray]) -> float:
        level_index, box_indices = job
        return evaluate_features(box_features[patient_indices, level_index, box_indices])

    rng = np.random.default_rng(recipe.seed)
    box_choices = rng.integers(box_count, size=(refit_count, patient_count))
    jobs = [(level_index, choice) for level_index in range(level_count) for choice in box_choices]
    concordances = []
    with limit_blas_threads():
        for concordance in iter_parallel_results(evaluate_boxes, jobs):
            concordances.append(concordance)
            on_refit_end(len(concordances))
        tight_box_concordance = evaluate_features(tight_box_data.dataset.raw)
    return tight_box_concordance, np.reshape(concordances, (level_count, refit_count))
