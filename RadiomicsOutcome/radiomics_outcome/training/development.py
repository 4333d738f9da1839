"""Model development: cross-validating a recipe on a parsed cohort, and building its model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import __version__
from ..core.arrays import FloatArray
from ..core.progress import Progress
from ..core.region_definitions import list_required_regions
from ..features.catalogue import parse_column
from ..features.deltas import list_measured_columns
from ..features.protocol import Protocol
from ..features.region_diagnostics import RegionDiagnostics
from ..metrics.concordance import compute_column_concordances
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import OutcomeColumns
from ..model.fingerprints import compute_fingerprints
from ..model.inputs import Dataset, Input
from ..model.model import Model, ModelCard
from ..model.recipe import Recipe
from .cohort_statistics import (
    compute_feature_split,
    compute_feature_tests,
    compute_rank_correlations,
)
from .cross_validation import BaselineSpec, CrossValidationResult, cross_validate_recipe
from .diagnostics import add_calibration_curves, compute_diagnostics
from .evaluation import LevelMasks
from .external_baselines import (
    CLINICAL_BASELINE,
    describe_missing_volumes,
    get_combined_name,
    has_enough_volumes,
)
from .model_builder import build_baseline_model, build_model_fields
from .pipeline import TrainingData
from .report_statistics import compute_report_statistics
from .results import FitSummary, StabilityRanks, StudyData
from .risk_groups import resolve_group_rule
from .sample_size import SampleSize, assess_sample_size, count_parameters
from .study_cohort import StudyCohort

# A model accepts a single-slice region if at least this fraction of training patients had one.
_MIN_SINGLE_SLICE_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class TrainingCohort(StudyCohort):
    """The parsed and validated inputs of model development.

    Attributes:
        data: Every input of the model or of a baseline model.
        radiomic_features: The candidate features in `data`.
        clinical_inputs: The inputs of the clinical baseline. Those that the model uses too are
            `data.clinical_covariates`.
        volume_column: The input that holds `volumes`, if there is one.
        validation_centres: The centres to leave out in turn, instead of the recipe's folds.
        outcome_columns: The outcome's columns and coding, which the model records.
        protocol: The protocol of the features, if it is known.
        region_diagnostics: For each patient with extraction notes, the regions by `IMAGE.REGION`.
        unassigned_columns: The tables' columns with no role as an outcome, input or group.
    """

    data: TrainingData
    radiomic_features: list[str]
    clinical_inputs: list[str]
    volume_column: str | None
    validation_centres: LevelMasks | None
    outcome_columns: OutcomeColumns
    protocol: Protocol | None
    region_diagnostics: Sequence[Mapping[str, RegionDiagnostics]]
    unassigned_columns: list[str]


def develop_model(
    cohort: TrainingCohort, recipe: Recipe, name: str, card: ModelCard, progress: Progress
) -> StudyData:
    """Cross-validate `recipe`, fit it to the whole cohort, and compute the report's statistics.

    Args:
        cohort: The patients.
        recipe: The preprocessing, selection, estimator and validation settings.
        name: The model's name.
        card: The model's card.
        progress: Receives the completed and total fits, or epochs for an image network.
    """
    outcome = cohort.outcome
    recipe = resolve_group_rule(recipe, outcome, cohort.outcome_columns)
    baseline_spec = _specify_baselines(cohort)
    result = cross_validate_recipe(
        cohort.data,
        cohort.radiomic_features,
        recipe,
        baseline_spec,
        progress,
        cohort.validation_centres,
    )
    model = _build_model(cohort, result, baseline_spec, recipe, name, card)
    folds, training_scores = result.fold_predictions, result.pipeline.training_scores
    model_inputs = cohort.data.dataset.select_columns({term.input for term in model.terms})
    candidates = cohort.data.dataset.select_columns(cohort.radiomic_features)
    if cohort.data.workspace:
        # An image network's only input holds crop indices, so its scores stand in for it.
        model_inputs = replace(model_inputs, raw=training_scores[:, None])
        candidates = candidates.select_columns([])
    diagnostics = compute_diagnostics(model, outcome, folds, training_scores, cohort.subgroups)
    validation = add_calibration_curves(result.validation, diagnostics)
    statistics = compute_report_statistics(
        model,
        cohort,
        _get_input_values(cohort.data, model.inputs),
        folds,
        result.baseline_predictions,
        diagnostics,
        _selects_on_outcome(model.recipe),
    )
    model = model.model_copy(update={"training_cohort": statistics.cohort})
    return StudyData(
        model=model.model_copy(update={"validations": [validation]}),
        validation=validation,
        diagnostics=diagnostics,
        outcome_description=cohort.outcome_description,
        exclusions=cohort.exclusions,
        statistics=statistics,
        splits=[compute_feature_split(variable, outcome) for variable in cohort.split_variables],
        feature_tests=compute_feature_tests(candidates, outcome) if recipe.feature_tests else [],
        correlations_with_volume=(
            compute_rank_correlations(model_inputs, cohort.volumes) if cohort.volume_column else {}
        ),
        fit_summary=_summarise_fit(cohort, result, model, candidates),
        notes=describe_missing_volumes(cohort.volumes),
        size_measure=cohort.size_measure,
        patient_ids=cohort.patient_ids,
        fold_predictions=folds,
    )


def _specify_baselines(cohort: TrainingCohort) -> BaselineSpec:
    """Return the volume, clinical and combined baselines that differ from the model's inputs."""
    volume = cohort.volume_column if has_enough_volumes(cohort.volumes) else None
    clinical, radiomics = cohort.clinical_inputs, set(cohort.radiomic_features)
    candidates = {
        f"{cohort.size_measure} alone": [volume] if volume else [],
        CLINICAL_BASELINE: [] if clinical == [volume] else clinical,
    }
    if volume and clinical and volume not in clinical:
        candidates[get_combined_name(cohort.size_measure)] = [volume, *clinical]
    model_inputs = radiomics.union(cohort.data.clinical_covariates)
    baselines = {
        name: inputs for name, inputs in candidates.items() if inputs and {*inputs} != model_inputs
    }
    augmented = [name for name, inputs in baselines.items() if radiomics - {*inputs}]
    return BaselineSpec(baselines, augmented)


def _build_model(
    cohort: TrainingCohort,
    result: CrossValidationResult,
    baseline_spec: BaselineSpec,
    recipe: Recipe,
    name: str,
    card: ModelCard,
) -> Model:
    data, dataset = cohort.data, cohort.data.dataset
    model_data = data.select_inputs(cohort.radiomic_features, data.clinical_covariates)
    fields = build_model_fields(result.pipeline, model_data, recipe, cohort.outcome_columns)

    def freeze_baseline(baseline_name: str) -> Model | None:
        if (input_names := baseline_spec.baselines.get(baseline_name)) is None:
            return None
        baseline_data = TrainingData(dataset, data.outcome).select_inputs([], input_names)
        return build_baseline_model(baseline_name, baseline_data, recipe, cohort.outcome_columns)

    compared = dataset.select_columns({*cohort.clinical_inputs} - {*data.clinical_covariates})
    model = Model(
        name=name,
        written_by=f"radiomics-outcome {__version__}",
        card=card,
        recipe=recipe,
        compared=compared.inputs,
        clinical_rival=freeze_baseline(CLINICAL_BASELINE),
        combined_baseline=freeze_baseline(get_combined_name(cohort.size_measure)),
        fingerprints=compute_fingerprints(
            fields["inputs"], _get_input_values(data, fields["inputs"])
        ),
        validations=[result.validation],
        **{"protocol": cohort.protocol} | fields,
        **_summarise_regions(cohort.region_diagnostics, fields["inputs"], cohort.protocol),
    )
    if cohort.protocol:
        for column in model.features.values():
            # Raises InputError if the protocol cannot produce the feature.
            cohort.protocol.find_part(column)
    return model


def _selects_on_outcome(recipe: Recipe) -> bool:
    """Return whether the outcome influences which inputs the model has."""
    has_supervised_step = any(step.method != "stability" for step in recipe.selection)
    return has_supervised_step or recipe.estimator_class.has_embedded_selection(recipe)


def _get_input_values(data: TrainingData, inputs: Sequence[Input]) -> FloatArray:
    """Return a column for each of a model's `inputs`, which may include the centre."""
    dataset = data.dataset.concat_columns(data.centre) if data.centre else data.dataset
    return dataset.raw[:, dataset.get_column_indices(source.name for source in inputs)]


def _summarise_regions(
    region_diagnostics: Sequence[Mapping[str, RegionDiagnostics]],
    inputs: Sequence[Input],
    protocol: Protocol | None,
) -> dict[str, Any]:
    """Return the `Model` fields on its training regions: their kinds, absence, and 2D or 3D."""
    columns = list_measured_columns(filter(None, (parse_column(source.name) for source in inputs)))
    definitions = protocol.region_definitions if protocol else {}
    source_by_key = {
        f"{image}.{name}": name
        for image, region in {(column.image, column.region or "") for column in columns}
        for name in list_required_regions([region], definitions)[:-1]
    }
    region_by_key = {f"{c.image}.{c.region}": c.region for c in columns if c.region}
    kinds: dict[str, set[str]] = {}
    absent_regions: set[str] = set()
    single_slice_flags: dict[str, list[bool]] = {}
    for patient_regions in region_diagnostics:
        for key, region_name in region_by_key.items():
            if diagnostics := patient_regions.get(key):
                kinds.setdefault(region_name, set()).add(diagnostics.kind)
                single_slice_flags.setdefault(key, []).append(diagnostics.on_one_slice)
            else:
                absent_regions.add(region_name)
        for key in source_by_key.keys() & patient_regions.keys():
            kinds.setdefault(source_by_key[key], set()).add(patient_regions[key].kind)
    return {
        "region_kinds": {name: sorted(kinds[name]) for name in sorted(kinds)},
        "optional_regions": sorted(absent_regions),
        "one_slice_regions": sorted(
            key
            for key, flags in single_slice_flags.items()
            if np.mean(flags) >= _MIN_SINGLE_SLICE_FRACTION
        ),
    }


def _summarise_fit(
    cohort: TrainingCohort, result: CrossValidationResult, model: Model, candidates: Dataset
) -> FitSummary:
    pipeline = result.pipeline
    return FitSummary(
        candidate_count=len(cohort.radiomic_features),
        dropped_columns=pipeline.preprocessor.dropped_,
        unused_columns=sorted({*cohort.unassigned_columns} - {*model.features}),
        selection_steps=[
            (selector.n_features_in_, int(selector.support_.sum()), selector.none_passed_)
            for selector in pipeline.selectors
        ],
        selection_frequencies=result.selection_frequencies,
        stability_ranks=_rank_stability(cohort.data, candidates),
        auc_by_size=result.auc_by_network_size,
        favours_clinical=pipeline.estimator.has_low_penalty_terms,
        fold_settings=result.fold_settings,
        sample_size=_assess_sample_size(cohort, model, pipeline.preprocessor.dropped_),
    )


def _assess_sample_size(
    cohort: TrainingCohort, model: Model, dropped_names: Collection[str]
) -> SampleSize | None:
    names = {*cohort.radiomic_features, *cohort.data.clinical_covariates} - {*dropped_names}
    candidate_count = count_parameters(cohort.data.dataset.select_columns(names).inputs)
    if model.network or not candidate_count:
        return None
    model_count = count_parameters(source for source in model.inputs if not source.harmonises)
    horizon = model.horizons[(len(model.horizons) - 1) // 2] if model.horizons else None
    return assess_sample_size(cohort.outcome, candidate_count, model_count, horizon)


def _rank_stability(data: TrainingData, candidates: Dataset) -> list[StabilityRanks]:
    if not data.repeats:
        return []
    concordances = compute_column_concordances(binarise_at_horizon(data.outcome), candidates.raw)
    rankings = []
    for measurements in data.repeats:
        rank_by_name = measurements.rank_features()
        icc_by_name = measurements.estimate_iccs()
        rankings.append(
            StabilityRanks(
                kind=measurements.kind,
                patient_count=len(measurements.values),
                ranks=[rank_by_name[source.name] for source in candidates.inputs],
                concordances=np.maximum(concordances, 1 - concordances).tolist(),
                iccs={source.name: icc_by_name[source.name] for source in candidates.inputs},
            )
        )
    return rankings
