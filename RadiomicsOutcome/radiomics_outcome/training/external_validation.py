"""External validation: evaluating a frozen model's scores on a parsed cohort."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from ..core.arrays import FloatArray
from ..metrics.time_units import TimeUnit
from ..model.inputs import Dataset
from ..model.model import Model
from ..preprocessing.preprocessor import impute_medians
from .cohort_statistics import (
    compute_feature_split,
    compute_feature_tests,
    compute_rank_correlations,
)
from .diagnostics import compute_diagnostics
from .evaluation import FoldPrediction, summarise_validation
from .external_baselines import ClinicalBaselineInputs, compute_baselines, has_enough_volumes
from .external_calibration import add_calibration
from .report_statistics import compute_report_statistics
from .results import StudyData
from .study_cohort import StudyCohort


@dataclass(frozen=True, eq=False)
class ValidationCohort(StudyCohort):
    """The parsed and validated inputs of an external validation.

    Attributes:
        scores: The frozen model's scores.
        model_inputs: The model's input values.
        clinical_baseline: The inputs of the clinical baseline.
        tested_features: The features for univariate tests, if the recipe asks for them.
        time_unit: The unit of `outcome.time`, which is the model's; None for a binary outcome.
        notes: What the reader should know about these patients.
    """

    scores: FloatArray
    model_inputs: Dataset
    clinical_baseline: ClinicalBaselineInputs
    tested_features: Dataset | None
    time_unit: TimeUnit | None
    notes: Sequence[str]


def validate_externally(model: Model, cohort: ValidationCohort) -> StudyData:
    """Evaluate `model` and its baselines on `cohort`.

    The model stays frozen, including its cut-off. One that has none gets the cohort's median score.
    """
    outcome, scores, notes = cohort.outcome, cohort.scores, list(cohort.notes)
    if model.cut_off is None:
        notes.append("The model has no cut-off, so these patients are split at their own median.")
        model = _set_median_cut_off(model, scores)
    baselines = compute_baselines(model, scores, cohort, cohort.clinical_baseline)
    survival = model.survival
    prediction = FoldPrediction(
        np.arange(len(scores)),
        scores,
        cast(float, model.cut_off),
        (survival.times, survival.cumulative_hazard) if survival else None,
        model.lower_cut_offs,
    )
    validation = summarise_validation(
        outcome,
        [prediction],
        baselines.alone,
        baselines.augmented,
        "external validation" if model.can_check_overlap else "presumed external validation",
        model.recipe.seed,
        baselines.same_folds,
    ).model_copy(
        update={
            "time_unit": cohort.time_unit,
            "overlap_checked": model.can_check_overlap,
            "reference": baselines.reference,
        }
    )
    correlations = {}
    if has_enough_volumes(cohort.volumes):
        volumes = impute_medians(cohort.volumes[:, None])[0][:, 0]
        correlations = compute_rank_correlations(cohort.model_inputs, volumes)
    diagnostics = compute_diagnostics(model, outcome, [prediction], scores, cohort.subgroups)
    return StudyData(
        model=model,
        validation=add_calibration(validation, diagnostics, outcome, [prediction]),
        diagnostics=diagnostics,
        outcome_description=cohort.outcome_description,
        exclusions=cohort.exclusions,
        statistics=compute_report_statistics(
            model, cohort, cohort.model_inputs.raw, [prediction], baselines.alone, diagnostics
        ),
        splits=[compute_feature_split(variable, outcome) for variable in cohort.split_variables],
        feature_tests=(
            compute_feature_tests(cohort.tested_features, outcome) if cohort.tested_features else []
        ),
        correlations_with_volume=correlations,
        notes=[*notes, *baselines.notes],
        size_measure=cohort.size_measure,
        patient_ids=cohort.patient_ids,
        fold_predictions=[prediction],
    )


def _set_median_cut_off(model: Model, scores: FloatArray) -> Model:
    origin = (
        f"Its cut-off is the median score of the {len(scores)} patients who first validated it."
    )
    card = model.card.model_copy(update={"limits": [*model.card.limits, origin]})
    return model.model_copy(update={"cut_off": float(np.median(scores)), "card": card})
