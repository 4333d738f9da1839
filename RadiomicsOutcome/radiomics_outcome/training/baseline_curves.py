"""The ROC and decision curves of the baseline models at one horizon."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..estimators.folds import create_stratified_folds
from ..metrics.concordance import Estimate
from ..metrics.horizon import HorizonOutcome
from ..model.inputs import Dataset, Input
from ..model.recipe import Recipe
from .cross_validation import fit_and_predict_fold, require_sample_size
from .diagnostics import FALSE_POSITIVE_RATES, THRESHOLD_PROBABILITIES
from .evaluation import FoldPrediction, PredictionsByName, collect_out_of_fold_values
from .pipeline import TrainingData
from .study_cohort import StudyCohort


@dataclass(frozen=True, eq=False)
class BaselineCurves:
    """One baseline model's curves.

    Attributes:
        name: The baseline's name.
        auc: The area under its ROC curve.
        sensitivities: The ROC curve, at `FALSE_POSITIVE_RATES`.
        net_benefit: The decision curve at `THRESHOLD_PROBABILITIES`, if it has probabilities.
        is_refitted: Whether its probabilities were fitted to the external patients.
    """

    name: str
    auc: Estimate
    sensitivities: FloatArray
    net_benefit: FloatArray | None
    is_refitted: bool


def compute_baseline_curves(
    cohort: StudyCohort,
    baselines: PredictionsByName,
    time: float | None,
    recipe: Recipe,
    is_external: bool,
) -> list[BaselineCurves]:
    """Compute each baseline's curves at the horizon `time`.

    Args:
        cohort: The patients.
        baselines: The predictions of each baseline. The scores of an external one that is the
            volume, or that lacks a baseline hazard, are cross-validated to get probabilities.
        time: The horizon, or None for a binary outcome.
        recipe: The model's recipe.
        is_external: Whether the patients are external to the model.
    """
    horizon = HorizonOutcome.from_outcome(cohort.outcome, time)
    curves = []
    for name, folds in baselines.items():
        blocks = [(fold.indices, fold.scores) for fold in folds]
        is_comparable = [
            len({*horizon.has_event[rows][horizon.weights[rows] > 0]}) == 2 for rows, _ in blocks
        ]
        if not any(is_comparable):
            continue
        lacks_hazard = recipe.is_survival and folds[0].baseline_hazard is None
        if len(folds) == 1 and (lacks_hazard or name == f"{cohort.size_measure} alone"):
            folds = _cross_validate_scores(cohort, folds[0].scores, recipe.baseline_recipe)
        net_benefit = None
        if folds and all(fold.supports_horizon(time or 0) for fold in folds):
            probabilities = collect_out_of_fold_values(
                len(cohort.outcome), folds, lambda fold: fold.compute_probabilities(time)
            )
            net_benefit = horizon.compute_net_benefit(probabilities, THRESHOLD_PROBABILITIES)
        curves.append(
            BaselineCurves(
                name=name,
                auc=horizon.estimate_auc(blocks),
                sensitivities=horizon.compute_sensitivities(blocks, FALSE_POSITIVE_RATES),
                net_benefit=net_benefit,
                is_refitted=is_external and len(folds) > 1,
            )
        )
    return curves


def _cross_validate_scores(
    cohort: StudyCohort, scores: FloatArray, recipe: Recipe
) -> Sequence[FoldPrediction]:
    """Return no fold if the cohort is too small."""
    try:
        require_sample_size(cohort.outcome, recipe)
    except InputError:
        return []
    # Volumes that were negated to orient them need their sign back for the logarithm.
    values = np.abs(scores) if scores.max() < 0 else scores
    data = TrainingData(Dataset([Input(name="score")], values[:, None]), cohort.outcome)
    splits = create_stratified_folds(cohort.outcome, recipe.folds, 1, recipe.seed)
    return [fit_and_predict_fold(data, recipe, split)[1] for split in splits]
