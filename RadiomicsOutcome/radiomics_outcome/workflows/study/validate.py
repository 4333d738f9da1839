"""Parsing and validating tables and predictions into the typed cohort of an external validation."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...core.errors import InputError
from ...core.parameters import format_parameter
from ...features.column_names import is_feature_name
from ...metrics.horizon import binarise_at_horizon
from ...metrics.outcome import Outcome, OutcomeColumns
from ...metrics.time_units import UNITS_PER_YEAR, TimeUnit
from ...model.group_rule import GroupRule
from ...model.inputs import Dataset
from ...model.model import Model
from ...model.prediction import Prediction
from ...model.risk_groups import set_risk_groups
from ...model.validation import Validation
from ...reporting.study_result import StudyResult
from ...training.cohort_statistics import SplitVariable, create_split_variable
from ...training.ensembles import get_training_outcome
from ...training.external_validation import ValidationCohort, validate_externally
from ...training.model_builder import check_horizon_support
from ...training.recalibration import recalibrate_model
from ..execution.batches import BatchResult
from ..review.tables import count_review_statuses
from .clinical_baseline import parse_clinical_baseline
from .columns import (
    ClinicalColumns,
    GroupingColumns,
    collect_acquisition_data,
    find_volume_column,
    get_size_name,
    parse_dataset,
    parse_groups,
    parse_study_outcome,
)
from .extraction_warnings import count_extraction_warnings
from .leakage_checks import (
    find_training_patients,
    require_distinct_patients,
    require_new_cohort,
    require_no_recalibration_patients,
)
from .outcome_coding import inherit_event_coding, require_plausible_time_unit
from .patient_clusters import find_patient_rows
from .scoring_checks import check_input_ranges, check_unscored_patients
from .tables import StudyTables

# With fewer patients in either class, the confidence intervals are far too narrow.
_MIN_CLASS_SIZE = 5


@dataclass(frozen=True)
class ValidationConfig:
    """The roles of the columns in an external validation.

    Attributes:
        outcome_columns: The outcome's columns and coding.
        compared: Columns for the clinical baseline, in addition to the model's clinical inputs.
        grouping: The subgroup and split columns.
        harmonise: Whether a harmonised model is fitted to each new centre.
        risk_groups: Replaces the model's risk groups.
        recalibrate: Whether the result's model has its baseline hazard or intercept refitted.
        recalibrate_slope: Whether it has that and its slope refitted.
    """

    outcome_columns: OutcomeColumns
    compared: ClinicalColumns = field(default_factory=ClinicalColumns)
    grouping: GroupingColumns = field(default_factory=GroupingColumns)
    harmonise: bool = True
    risk_groups: GroupRule | None = None
    recalibrate: bool = False
    recalibrate_slope: bool = False

    @property
    def required_columns(self) -> list[str]:
        """The columns that the tables must have, whatever the model."""
        return [
            *self.outcome_columns.column_names,
            *self.compared.names,
            *self.grouping.category_names,
        ]


def require_matching_outcome(model: Model, columns: OutcomeColumns) -> None:
    """Refuse an outcome of another type than the one that `model` predicts."""
    if model.takes_times != bool(columns.time):
        required = f"a yes/no {format_parameter('label')}"
        if model.takes_times:
            required = f"{format_parameter('time')} and {format_parameter('event')}"
        raise InputError(f"The model {model.name} is validated on {required}; change the outcome.")
    if model.competing and not columns.competing:
        raise InputError(
            f"The model {model.name} allows for a competing event; name it with "
            f"{format_parameter('competing')}."
        )


def validate_on_tables(
    model: Model,
    predictions: BatchResult[Prediction],
    tables: StudyTables,
    config: ValidationConfig,
) -> StudyResult:
    """Parse `tables`, then evaluate `model`. See `parse_validation_cohort` for the arguments.

    Raises:
        InputError: The model is significantly worse than chance, and no event value was stated.
    """
    if config.risk_groups:
        model = set_risk_groups(model, config.risk_groups)
    cohort = parse_validation_cohort(model, predictions, tables, config)
    study_data = validate_externally(model, cohort)
    concordance, columns = study_data.validation.concordance, config.outcome_columns
    if concordance.high < 0.5 and columns.event_value is None:
        raise InputError(
            f"The model {model.name} is worse than chance here ({model.metric} {concordance}), so "
            f"'{columns.status_column}' is probably coded the other way round; state the value "
            f"that means the event with {format_parameter('event_value')}."
        )
    if config.recalibrate or config.recalibrate_slope:
        cohort_name = get_cohort_name(tables)
        model = append_validation(study_data.model, study_data.validation, cohort_name)
        model = recalibrate_model(model, cohort, cohort_name, config.recalibrate_slope)
        study_data = replace(
            study_data,
            model=model,
            frozen_model=study_data.model,
            recalibration=model.validations[-1],
        )
    return StudyResult(**vars(study_data))


def parse_validation_cohort(
    model: Model,
    predictions: BatchResult[Prediction],
    tables: StudyTables,
    config: ValidationConfig,
) -> ValidationCohort:
    """Parse and validate all that an external validation needs; no later step reads a table.

    Args:
        model: The frozen model.
        predictions: Its predictions for the patients of `tables`.
        tables: The validation tables.
        config: The roles of the columns.

    Raises:
        InputError: A column is missing or invalid, the patients are training patients, or too few
            of them have a score or an event.
    """
    _require_outcome_role(model, config)
    training_ids = find_training_patients(model, predictions.results, len(tables.ids))
    notes = check_unscored_patients(tables.ids, predictions.failures)
    outcome_columns = _resolve_outcome_columns(model, config.outcome_columns, tables)
    related_ids = find_patient_rows(tables, training_ids)
    for excluded_ids, reason in (
        (training_ids, "has the inputs of a training patient"),
        (related_ids, "is another row of a training patient"),
    ):
        tables = tables.select_patients(sorted({*tables.ids} - excluded_ids), reason)
    tables, outcome, outcome_description = parse_study_outcome(
        tables, [*{*predictions.results} - related_ids], outcome_columns
    )
    time_unit = model.time_unit or outcome_columns.time_unit
    outcome = _convert_time_unit(outcome, outcome_columns.time_unit, time_unit)
    outcome = replace(outcome, horizon=model.deadline.time if model.deadline else None)

    rows = [predictions.results[patient] for patient in tables.ids]
    scores = np.array([prediction.score for prediction in rows], dtype=float)
    model_inputs = Dataset(model.inputs, np.array([prediction.raw for prediction in rows]))
    member_inputs = _collect_member_inputs(model, rows) or [model_inputs]
    require_new_cohort(model, scores, outcome)
    require_no_recalibration_patients(model, model_inputs, scores)
    # An ensemble's inputs are its members' scores.
    for member, dataset, member_scores in zip(model.members, member_inputs, model_inputs.raw.T):
        require_new_cohort(member, member_scores, outcome)
        require_no_recalibration_patients(member, dataset, member_scores)
    _require_class_sizes(outcome)
    check_horizon_support(outcome, outcome.horizon, time_unit)
    for member, dataset in zip(model.members or [model], member_inputs):
        require_distinct_patients(tables.ids, dataset)
        notes += check_input_ranges(member, dataset.raw)

    volumes = np.array([prediction.volume for prediction in rows], dtype=float)
    clinical_baseline = parse_clinical_baseline(
        model, member_inputs, tables, config.compared, volumes
    )
    group_data, subgroups = parse_groups(tables, config.grouping)
    return ValidationCohort(
        patient_ids=tables.ids,
        outcome=outcome,
        outcome_description=outcome_description,
        exclusions={**tables.exclusions, **predictions.failures},
        characteristics=clinical_baseline.dataset.concat_columns(group_data).concat_columns(
            collect_acquisition_data(tables)
        ),
        subgroups=subgroups,
        split_variables=[
            _parse_split_variable(name, model, model_inputs, tables, outcome)
            for name in config.grouping.splits
        ],
        volumes=volumes,
        size_measure=get_size_name(find_volume_column(tables)),
        baseline_input_names=[source.name for source in clinical_baseline.dataset.inputs],
        cubic_mm_per_volume_unit=1 if find_volume_column(tables) else 1000,
        extraction_warnings=count_extraction_warnings(tables, rows),
        review_counts=count_review_statuses(tables),
        scores=scores,
        model_inputs=model_inputs,
        clinical_baseline=clinical_baseline,
        tested_features=(
            _parse_radiomic_features(model_inputs, tables) if model.recipe.feature_tests else None
        ),
        time_unit=time_unit if outcome_columns.time else None,
        notes=notes,
    )


def get_cohort_name(tables: StudyTables) -> str:
    """Return the name by which a card refers to a cohort. A generic file name keeps its suffix."""
    source = tables.features.source
    return source.name if source.stem.lower() in ("features", "cohort") else source.stem


def append_validation(model: Model, validation: Validation, cohort_name: str) -> Model:
    """Return a copy of `model` that also records `validation`, as performed on `cohort_name`."""
    validation = validation.model_copy(update={"method": f"{validation.method} on {cohort_name}"})
    return model.model_copy(update={"validations": [*model.validations, validation]})


def _require_outcome_role(model: Model, config: ValidationConfig) -> None:
    require_matching_outcome(model, config.outcome_columns)
    for name in config.outcome_columns.column_names:
        if name in (*config.compared.names, *config.grouping.splits):
            raise InputError(f"'{name}' is the outcome, so it cannot also be compared with it.")


def _resolve_outcome_columns(
    model: Model, columns: OutcomeColumns, tables: StudyTables
) -> OutcomeColumns:
    """Check an assumed time unit, and inherit the model's event coding unless one is stated."""
    require_plausible_time_unit(model, columns, tables)
    if columns.event_value is not None:
        return columns
    return inherit_event_coding(get_training_outcome(model, columns.status_column), columns, tables)


def _convert_time_unit(outcome: Outcome, source_unit: TimeUnit, target_unit: TimeUnit) -> Outcome:
    if outcome.time is None:
        return outcome
    # Multiplying first makes 730 days exactly 24 months.
    time = outcome.time * UNITS_PER_YEAR[target_unit] / UNITS_PER_YEAR[source_unit]
    return replace(outcome, time=time)


def _collect_member_inputs(model: Model, predictions: Sequence[Prediction]) -> list[Dataset]:
    return [
        Dataset(member.inputs, np.array([row.members_raw[index] for row in predictions]))
        for index, member in enumerate(model.members)
    ]


def _require_class_sizes(outcome: Outcome) -> None:
    outcome = binarise_at_horizon(outcome)
    event_count = outcome.count_patients(outcome.event)
    non_event_count = outcome.count_patients(~outcome.event & (outcome.sample_weights > 0))
    remedy = f"a validation needs at least {_MIN_CLASS_SIZE}"
    if event_count < _MIN_CLASS_SIZE:
        raise InputError(f"Only {event_count} patients had the event; {remedy}.")
    if outcome.time is None and non_event_count < _MIN_CLASS_SIZE:
        raise InputError(f"Only {non_event_count} patients are without the event; {remedy}.")


def _parse_radiomic_features(model_inputs: Dataset, tables: StudyTables) -> Dataset:
    """Return the model's features, followed by the table's other radiomic features."""
    model_features = {source.name for source in model_inputs.inputs if not source.clinical}
    table_features = list(filter(is_feature_name, tables.features.columns))
    return model_inputs.select_columns(model_features).concat_columns(
        parse_dataset(tables, table_features, ClinicalColumns())
    )


def _parse_split_variable(
    name: str, model: Model, model_inputs: Dataset, tables: StudyTables, outcome: Outcome
) -> SplitVariable:
    """A numeric input of `model` is harmonised, and split at its training median."""
    for term in model.terms:
        if term.name == name and term.level is None:
            harmonised = Dataset(model.inputs, model.harmonise_inputs(model_inputs.raw))
            values = harmonised.select_columns([name]).raw[:, 0]
            # A term with no training range, as in a published signature, has no median either.
            training_median = None if term.low is None else term.fill
            return create_split_variable(name, values, outcome, training_median)
    values = tables.find_table_with_column(name).parse_numbers(name)
    return create_split_variable(name, values, outcome)
