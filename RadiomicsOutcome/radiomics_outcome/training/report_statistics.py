"""The statistics that a paper reports beside a model's performance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import FloatArray
from ..metrics.concordance import Estimate
from ..metrics.horizon import binarise_at_horizon
from ..metrics.predictive_values import estimate_predictive_values
from ..metrics.uno_concordance import estimate_uno_concordance
from ..model.cohort_summary import CohortSummary
from ..model.inputs import Dataset, Input
from ..model.model import Model
from ..preprocessing.preprocessor import impute_medians, is_skewed
from .baseline_curves import BaselineCurves, compute_baseline_curves
from .cohort_table import (
    add_size_column,
    find_size_column,
    get_size_label,
    pool_characteristics,
    summarise_cohort,
)
from .diagnostics import ModelDiagnostics
from .effect_ratios import EffectRatios, estimate_effect_ratios
from .evaluation import (
    FoldPrediction,
    PredictionsByName,
    collect_out_of_fold_values,
    collect_risk_groups,
)
from .shapley_summary import ShapleySummary, summarise_shapley_values
from .study_cohort import StudyCohort

# More ratios than this would be a screen, which needs a correction for multiplicity.
_MAX_RATIO_FEATURES = 20
_SCORE_NAME = "The model's score"


@dataclass(frozen=True)
class PredictiveValues:
    """The highest risk group as a prediction of the event by `time`; see metrics.json."""

    time: float | None
    ppv: Estimate | None
    npv: Estimate | None


@dataclass(frozen=True, eq=False)
class ReportStatistics:
    """The statistics of one study.

    Attributes:
        cohort: The characteristics of all patients.
        risk_groups: The same for each risk group.
        ratios: The hazard or odds ratios.
        uno_concordances: Uno's C-index, truncated at each horizon of a survival model.
        predictive_values: Those at each horizon.
        baseline_curves: The baselines' curves at `ModelDiagnostics.middle_horizon`.
        shapley: The Shapley values of the model's inputs, if it has several.
        extraction_warnings: The number of patients with each kind of warning; None if unknown.
        review_counts: The number of patients with each review status; empty without a review.
    """

    cohort: CohortSummary
    risk_groups: dict[str, CohortSummary]
    ratios: EffectRatios
    uno_concordances: dict[float, Estimate]
    predictive_values: list[PredictiveValues]
    baseline_curves: list[BaselineCurves]
    shapley: ShapleySummary | None
    extraction_warnings: dict[str, int] | None
    review_counts: dict[str, int]


def compute_report_statistics(
    model: Model,
    cohort: StudyCohort,
    raw: FloatArray,
    folds: Sequence[FoldPrediction],
    baselines: PredictionsByName,
    diagnostics: ModelDiagnostics,
    is_selected_here: bool = False,
) -> ReportStatistics:
    """Compute the statistics of a cross-validation or an external validation.

    Args:
        model: The final or frozen model.
        cohort: The patients.
        raw: Their value of each of `model.inputs`.
        folds: The out-of-fold predictions, or the single external one.
        baselines: The predictions of each baseline model.
        diagnostics: The model's diagnostics, which have the supported horizons.
        is_selected_here: Whether the model's inputs were selected on these patients' outcomes.
    """
    outcome, is_external = cohort.outcome, len(folds) == 1
    raw = model.harmonise_inputs(raw)
    named_inputs = {source.name for source in _list_declared_inputs(model)}
    cohort = replace(cohort, characteristics=pool_characteristics(cohort, named_inputs))
    times = [metrics.horizon for metrics in diagnostics.horizons]
    is_high_risk = collect_out_of_fold_values(len(outcome), folds, FoldPrediction.is_high_risk)
    score_blocks = [(fold.indices, fold.scores) for fold in folds]
    if not model.recipe.is_survival:
        times, outcome = model.horizons, binarise_at_horizon(outcome)
    middle = diagnostics.middle_horizon
    return ReportStatistics(
        cohort=summarise_cohort(cohort, np.ones(len(outcome), bool)),
        risk_groups={
            name: summarise_cohort(cohort, mask)
            for name, mask in collect_risk_groups(len(outcome), folds).items()
        },
        ratios=_estimate_ratios(
            model, cohort, raw, folds[0].scores if is_external else None, is_selected_here
        ),
        uno_concordances={
            time: estimate
            for time in (times if model.recipe.is_survival else ())
            if time and (estimate := estimate_uno_concordance(outcome, score_blocks, time))
        },
        predictive_values=[
            PredictiveValues(time, *estimate_predictive_values(outcome, is_high_risk, time))
            for time in times
        ],
        baseline_curves=(
            compute_baseline_curves(cohort, baselines, middle.horizon, model.recipe, is_external)
            if middle
            else []
        ),
        shapley=summarise_shapley_values(model, raw),
        extraction_warnings=cohort.extraction_warnings,
        review_counts=cohort.review_counts,
    )


def _list_declared_inputs(model: Model) -> list[Input]:
    """Return the inputs of the model, of its clinical baseline and of its members."""
    member_inputs = (source for member in model.members for source in _list_declared_inputs(member))
    return [*model.inputs, *model.compared, *member_inputs]


def _find_training_reference_levels(model: Model) -> dict[str, str]:
    """Return each category's most frequent training level, so that both reports' ratios compare."""
    characteristics = model.training_cohort.characteristics if model.training_cohort else []
    return {
        row.name: max(row.level_counts, key=row.level_counts.__getitem__)
        for row in characteristics
        if row.level_counts
    }


def _estimate_ratios(
    model: Model,
    cohort: StudyCohort,
    raw: FloatArray,
    external_scores: FloatArray | None,
    is_selected_here: bool,
) -> EffectRatios:
    """Estimate the ratios of the volume, the clinical inputs and, where valid, the features."""
    clinical = cohort.characteristics.select_columns(cohort.baseline_input_names)
    term_inputs = {term.input for term in model.terms}
    features = Dataset(model.inputs, raw).select_columns(
        ({source.name for source in model.inputs if not source.from_network} & term_inputs)
        - {*cohort.baseline_input_names}
    )
    baseline = add_size_column(clinical, cohort)
    baseline_names = [source.name for source in baseline.inputs]
    notes, has_features = [], True
    size_feature = find_size_column(features, cohort)
    if features.inputs and is_selected_here:
        has_features = False
        if any(source.name != size_feature for source in features.inputs):
            notes.append(
                "The selected features have no ratios here. They were chosen for their association "
                "with these outcomes, so their ratios would be inflated and their intervals too "
                "narrow. An external validation gives valid ones."
            )
    elif len(features.inputs) > _MAX_RATIO_FEATURES:
        has_features = False
        notes.append(
            f"The model's {len(features.inputs)} features have no ratios here, because they are "
            "too many for a fit without a penalty, and a penalised coefficient has no valid "
            "interval."
        )
    baseline_label = f"the {cohort.size_measure} and the clinical inputs"
    if has_features and size_feature:
        # That feature takes the place of the size column.
        size_label = get_size_label(cohort)
        baseline_names = [size_feature if name == size_label else name for name in baseline_names]
    data, joint_candidates = baseline, {baseline_label: baseline_names}
    if has_features:
        data = add_size_column(clinical.concat_columns(features), cohort)
        if not is_selected_here and term_inputs != {*baseline_names}:
            joint_candidates = {"the model's inputs": [*term_inputs]} | joint_candidates
    if external_scores is not None:
        scores = Dataset([Input(name=_SCORE_NAME)], external_scores[:, None])
        data = scores.concat_columns(data)
        if not has_features or model.network:
            label = f"the score, {baseline_label}"
            joint_candidates = {label: [_SCORE_NAME, *baseline_names]}
    is_logged = is_skewed(impute_medians(data.raw)[0]) if data.inputs else np.empty(0, bool)
    logged_by_name = {source.name: bool(flag) for source, flag in zip(data.inputs, is_logged)}
    logged_by_name |= {term.input: term.log for term in model.terms if model.is_trained}
    logged_by_name |= {_SCORE_NAME: False, get_size_label(cohort): True}
    ratios = estimate_effect_ratios(
        data,
        binarise_at_horizon(cohort.outcome),
        joint_candidates,
        {name for name, flag in logged_by_name.items() if flag},
        _find_training_reference_levels(model) if external_scores is not None else None,
    )
    return ratios.model_copy(update={"notes": [*notes, *ratios.notes]})
