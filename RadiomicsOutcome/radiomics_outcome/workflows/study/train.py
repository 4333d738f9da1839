"""Parsing and validating a study's tables into the typed cohort that model development takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.parameters import format_parameter
from ...core.progress import Progress
from ...estimators.workspace import TrainingWorkspace
from ...features.catalogue import parse_column
from ...metrics.outcome import Outcome, OutcomeColumns
from ...model.inputs import Dataset, Input
from ...model.model import NETWORK, ModelCard
from ...model.recipe import Recipe
from ...reporting.study_result import StudyResult
from ...training.cohort_statistics import create_split_variable
from ...training.cross_validation import require_sample_size
from ...training.development import TrainingCohort, develop_model
from ...training.model_builder import check_horizon_support
from ...training.pipeline import TrainingData, check_centre_sizes
from ..review.tables import count_review_statuses
from .columns import (
    ClinicalColumns,
    GroupingColumns,
    collect_acquisition_data,
    filter_by_patterns,
    find_volume_column,
    get_size_name,
    parse_centres,
    parse_dataset,
    parse_groups,
    parse_study_outcome,
    require_matching_conventions,
    select_feature_columns,
)
from .extraction_warnings import count_extraction_warnings
from .leakage_checks import require_distinct_patients, require_no_outcome_leakage
from .outcome_coding import resolve_event_coding
from .repeated_measurements import RepeatedMeasurementSources, load_repeated_measurements
from .tables import StudyTables


@dataclass(frozen=True)
class TrainingConfig:
    """What to train, and the roles of the tables' columns.

    Attributes:
        name: The model's name.
        recipe: The preprocessing, selection, estimator and validation settings. The learner `auto`
            is replaced by its form for this outcome.
        outcome_columns: The outcome's columns and coding.
        clinical: The clinical inputs.
        card: The model's card.
        grouping: The centre, subgroup and split columns.
        harmonise: The column of centres or scanners whose effects ComBat removes.
        repeated_measurements: The sources for the recipe's stability step.
    """

    name: str
    recipe: Recipe
    outcome_columns: OutcomeColumns
    clinical: ClinicalColumns = field(default_factory=ClinicalColumns)
    card: ModelCard = field(default_factory=ModelCard)
    grouping: GroupingColumns = field(default_factory=GroupingColumns)
    harmonise: str | None = None
    repeated_measurements: RepeatedMeasurementSources = field(
        default_factory=RepeatedMeasurementSources
    )

    def __post_init__(self) -> None:
        has_times = bool(self.outcome_columns.time)
        object.__setattr__(self, "recipe", self.recipe.adapt_to_outcome(has_times))

    @property
    def reserved_columns(self) -> list[str]:
        """The columns that are never features: the outcome and the centres."""
        centre_columns = filter(None, [self.grouping.centre, self.harmonise])
        return [*self.outcome_columns.column_names, *centre_columns]


@dataclass(frozen=True)
class _InputRoles:
    """The input columns by role.

    Attributes:
        features: The columns that match the recipe's `features`.
        radiomics: The model's candidate features.
        clinical: The inputs of the clinical baseline, with the recipe's `clinical_features`.
        clinical_covariates: The model's clinical inputs: `clinical`, or none.
    """

    features: list[str]
    radiomics: list[str]
    clinical: list[str]
    clinical_covariates: list[str]


def train_on_tables(
    tables: StudyTables,
    config: TrainingConfig,
    progress: Progress,
    crop_paths: Mapping[str, Path] | None = None,
) -> StudyResult:
    """Parse `tables`, then develop a model. See `parse_training_cohort` for the arguments."""
    cohort = parse_training_cohort(tables, config, progress, crop_paths)
    study_data = develop_model(cohort, config.recipe, config.name, config.card, progress)
    return StudyResult(**vars(study_data))


def parse_training_cohort(
    tables: StudyTables,
    config: TrainingConfig,
    progress: Progress,
    crop_paths: Mapping[str, Path] | None = None,
) -> TrainingCohort:
    """Parse and validate all that training needs; no later step reads a table.

    Args:
        tables: The study's tables. For an image network, the features are the regions' volumes.
        config: The recipe, and the roles of the columns.
        progress: Receives the progress of perturbing contours, if a stability step needs that.
        crop_paths: Each patient's crop file by id, for an image network.

    Raises:
        InputError: A column is missing or invalid, an input leaks the outcome, or the sample is too
            small.
    """
    recipe, grouping = config.recipe, config.grouping
    _require_distinct_roles(config)
    outcome_columns = resolve_event_coding(tables, config.outcome_columns)
    tables, outcome, outcome_description = parse_training_outcome(
        tables, tables.ids, recipe, outcome_columns
    )
    group_data, subgroups = parse_groups(tables, grouping)
    roles, volume_column = _assign_input_roles(tables, config), find_volume_column(tables)
    dataset = _parse_inputs(tables, config, roles, volume_column, outcome)
    workspace = None
    if crop_paths:
        paths = [crop_paths[patient] for patient in tables.ids]
        workspace = TrainingWorkspace(paths[0].parent, paths)
        dataset = _prepend_crop_indices(dataset)
    split_variables = [
        create_split_variable(
            name, tables.find_table_with_column(name).parse_numbers(name), outcome
        )
        for name in grouping.splits
    ]
    centres = parse_centres(tables, config.harmonise) if config.harmonise else None
    check_centre_sizes(centres)
    # This comes last, because it can be slow.
    repeats = load_repeated_measurements(
        recipe, config.repeated_measurements, tables, roles.radiomics, progress
    )

    volumes = np.full(len(outcome), np.nan)
    if volume_column:
        volumes = dataset.select_columns([volume_column]).raw[:, 0]
    characteristics = dataset.select_columns(roles.clinical)
    assigned_columns = {*roles.radiomics, *roles.clinical, *config.reserved_columns}
    assigned_columns.update(grouping.category_names, grouping.splits)
    return TrainingCohort(
        patient_ids=tables.ids,
        outcome=outcome,
        outcome_description=outcome_description,
        exclusions=dict(tables.exclusions),
        characteristics=characteristics.concat_columns(group_data).concat_columns(
            collect_acquisition_data(tables)
        ),
        subgroups=subgroups,
        split_variables=split_variables,
        volumes=volumes,
        size_measure=get_size_name(volume_column),
        baseline_input_names=roles.clinical,
        extraction_warnings=count_extraction_warnings(tables),
        review_counts=count_review_statuses(tables),
        data=TrainingData(
            dataset, outcome, roles.clinical_covariates, centres, repeats, workspace, volume_column
        ),
        radiomic_features=roles.radiomics,
        clinical_inputs=roles.clinical,
        volume_column=volume_column,
        validation_centres=subgroups[grouping.centre] if grouping.centre else None,
        outcome_columns=outcome_columns,
        protocol=tables.protocol,
        region_diagnostics=[
            tables.patient_notes[patient].regions
            for patient in tables.ids
            if patient in tables.patient_notes
        ],
        unassigned_columns=sorted(tables.column_names - assigned_columns),
    )


def parse_training_outcome(
    tables: StudyTables, ids: Sequence[str], recipe: Recipe, columns: OutcomeColumns
) -> tuple[StudyTables, Outcome, str]:
    """Parse the outcome as `parse_study_outcome` does, and check that `recipe` can be fitted to it.

    For a classifier, an outcome with times gets the horizon at which it is binarised.
    """
    tables, outcome, description = parse_study_outcome(tables, ids, columns)
    if recipe.is_survival and outcome.time is None:
        raise InputError(
            f"The recipe {recipe.name} needs {format_parameter('time')} and "
            f"{format_parameter('event')}; change it or the outcome."
        )
    if not recipe.is_survival and outcome.time is not None:
        if not columns.horizon:
            raise InputError(
                f"The recipe {recipe.name} needs a yes/no {format_parameter('label')}, or a "
                f"{format_parameter('horizon')} by which the event counts; give one of them."
            )
        outcome = replace(outcome, horizon=columns.horizon)
    require_sample_size(outcome, recipe)
    check_horizon_support(outcome, columns.horizon, columns.time_unit)
    return tables, outcome, description


def _require_distinct_roles(config: TrainingConfig) -> None:
    input_names = {*config.clinical.names, config.harmonise, *config.grouping.splits}
    for name in config.outcome_columns.column_names:
        if name in input_names:
            raise InputError(f"'{name}' is the outcome, so it cannot also be an input.")
    if config.recipe.crop and config.harmonise:
        raise InputError(
            f"The recipe {config.recipe.name} learns from images, which ComBat cannot harmonise."
        )
    if config.harmonise in config.clinical.names:
        raise InputError(f"'{config.harmonise}' is harmonised away, so it cannot also be an input.")


def _assign_input_roles(tables: StudyTables, config: TrainingConfig) -> _InputRoles:
    recipe = config.recipe
    features = select_feature_columns(tables, recipe, config.reserved_columns, config.clinical)
    clinical = [*filter_by_patterns(features, recipe.clinical_features), *config.clinical.names]
    if recipe.crop:
        return _InputRoles(features, [NETWORK], clinical, [])
    radiomics = [] if recipe.use == "clinical" else [n for n in features if n not in clinical]
    clinical_covariates = [] if recipe.use == "radiomics" else clinical
    if not (radiomics or clinical_covariates):
        restriction = ""
        if recipe.use != "both":
            restriction = f" (the recipe is set to {format_parameter('use')} {recipe.use})"
        raise InputError(
            f"There is nothing to learn from{restriction}; give features, or name a clinical "
            f"column with {format_parameter('inputs')}."
        )
    return _InputRoles(features, radiomics, clinical, clinical_covariates)


def _parse_inputs(
    tables: StudyTables,
    config: TrainingConfig,
    roles: _InputRoles,
    volume_column: str | None,
    outcome: Outcome,
) -> Dataset:
    """Parse the features, the volume and the clinical inputs, and check them for leakage."""
    if tables.protocol and not tables.patient_notes:
        feature_columns = filter(None, map(parse_column, roles.features))
        require_matching_conventions(tables, tables.protocol, feature_columns)
    clinical_names = config.clinical.names
    feature_names = [
        name
        for name in dict.fromkeys([*roles.features, volume_column])
        if name and name not in clinical_names
    ]
    dataset = parse_dataset(tables, feature_names, config.clinical)
    require_no_outcome_leakage(dataset, outcome, [*clinical_names, *config.recipe.features])
    require_distinct_patients(tables.ids, dataset)
    return dataset


def _prepend_crop_indices(dataset: Dataset) -> Dataset:
    """Add an image network's input, which is each patient's index among the workspace's crops."""
    indices = np.arange(len(dataset.raw), dtype=float)[:, None]
    return Dataset([Input(name=NETWORK, from_network=True)], indices).concat_columns(dataset)
