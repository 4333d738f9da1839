"""Conversion of the studies' options to the workflows' configurations.

The study workflows import scikit-learn, which takes seconds, so each function imports them on use.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core.study_options import ColumnNames, FittingOptions, OutcomeOptions, ScoringOptions
from .arguments import FilePath, TableArgument, create_patient_source

if TYPE_CHECKING:
    from ..core.progress import Progress
    from ..io.tables.feature_tables import FeatureTable
    from ..metrics.outcome import OutcomeColumns
    from ..model.model import Model, ModelCard
    from ..model.recipe import Recipe
    from ..workflows.execution.patient_source import PatientSource
    from ..workflows.execution.runner import ExecutionOptions
    from ..workflows.study.outputs import StudyOutputs
    from ..workflows.study.train import TrainingConfig


def parse_patients(
    features: TableArgument | PatientSource | None, options: Mapping[str, Any]
) -> PatientSource:
    """Return the patients of `features`, or of the cohort in `options`."""
    keys = ("cohort", "clinical", "id_column", "columns", "rename", "filters", "patient_column")
    return create_patient_source(features, **{key: options.get(key) for key in keys})


def parse_outcome_columns(
    options: OutcomeOptions, horizon: float | None = None, model_time_unit: str | None = None
) -> OutcomeColumns:
    """Validate the outcome's options. `model_time_unit` replaces days as the default unit."""
    from ..metrics.outcome import OutcomeColumns

    return OutcomeColumns.from_arguments(
        time=options.get("time"),
        event=options.get("event"),
        label=options.get("label"),
        event_value=options.get("event_value"),
        time_unit=options.get("time_unit"),
        horizon=horizon,
        competing=options.get("competing"),
        censoring_time=options.get("censoring_time"),
        no_event_values=options.get("no_event_value"),
        missing_values=options.get("missing_value"),
        model_time_unit=model_time_unit,
    )


def parse_validation_outcome(
    model: Model, patients: PatientSource, options: OutcomeOptions
) -> OutcomeColumns:
    """Validate the outcome's options, with the time unit of `model` as the default."""
    from ..workflows.study.runs import infer_validation_time_unit

    if options.get("time_unit"):
        return parse_outcome_columns(options)
    time_unit = infer_validation_time_unit(model, patients, options.get("time"))
    return parse_outcome_columns(options, model_time_unit=time_unit)


def parse_training_config(
    recipe: Recipe, outcome_columns: OutcomeColumns, options: FittingOptions, id_column: str | None
) -> TrainingConfig:
    """Return what training and a comparison of recipes share. It is named after `recipe`."""
    from ..workflows.study.columns import ClinicalColumns, GroupingColumns
    from ..workflows.study.repeated_measurements import RepeatedMeasurementSources
    from ..workflows.study.train import TrainingConfig

    return TrainingConfig(
        name=recipe.name,
        recipe=recipe.override_use(options.get("use")),
        outcome_columns=outcome_columns,
        clinical=ClinicalColumns(
            parse_names(options.get("inputs")),
            parse_names(options.get("categories")),
            dict(options.get("units") or {}),
        ),
        grouping=GroupingColumns(options.get("centre") or None),
        harmonise=options.get("harmonise") or None,
        repeated_measurements=RepeatedMeasurementSources(
            parse_feature_tables(options.get("retest"), id_column),
            parse_feature_tables(options.get("delineations"), id_column),
            parse_path(options.get("contours")),
        ),
    )


def parse_outputs(options: Mapping[str, Any]) -> StudyOutputs:
    """Return the paths of a study's model, report and predictions."""
    from ..workflows.study.outputs import StudyOutputs

    keys = ("model_path", "report_directory", "predictions_path")
    return StudyOutputs(*(parse_path(options.get(key)) for key in keys))


def parse_execution_options(options: ScoringOptions, progress: Progress) -> ExecutionOptions:
    """Return how a cohort's images are processed."""
    from ..workflows.execution.runner import ExecutionOptions

    return ExecutionOptions(
        options.get("engine") or "builtin",
        options.get("jobs"),
        progress,
        options.get("scheduler"),
        bool(options.get("fresh")),
    )


def parse_path(path: FilePath | None) -> Path | None:
    """Return `path` as a `Path`, or None if it is absent or empty."""
    return Path(path) if path else None


def parse_names(names: ColumnNames) -> list[str]:
    """Return no, one or several column names as a list."""
    if names is None:
        return []
    if isinstance(names, str):
        return [names] if names else []
    return list(names)


def parse_model(model: Model | FilePath) -> tuple[Model, str | None]:
    """Return the model, and the name or path that it was loaded from."""
    from ..core.errors import InputError
    from ..io.artifacts.model_files import load_model
    from ..model.model import Model

    if isinstance(model, Model):
        return model, None
    if not isinstance(model, str | PathLike):
        raise InputError(
            f"The model must be a Model, a name or a path, got {type(model).__name__}; "
            "for a study's result, pass result.model."
        )
    return load_model(fspath(model)), fspath(model)


def parse_recipe(recipe: Recipe | FilePath, estimator: Any = None) -> Recipe:
    """Load `recipe`, with `estimator` in place of its own if there is one."""
    from ..io.artifacts.presets import load_recipe
    from ..model.recipe import Recipe

    loaded_recipe = recipe if isinstance(recipe, Recipe) else load_recipe(fspath(recipe))
    if estimator is None:
        return loaded_recipe
    from ..estimators.sklearn_adapter import create_classifier_recipe

    return create_classifier_recipe(estimator, loaded_recipe)


def parse_card(card: ModelCard | Mapping[str, object] | FilePath | None) -> ModelCard:
    """Return the card of a mapping or a YAML file, or an empty one."""
    from ..io.artifacts.presets import read_mapping
    from ..model.model import ModelCard

    if isinstance(card, ModelCard):
        return card
    if not card:
        return ModelCard()
    if isinstance(card, Mapping):
        return ModelCard.parse(dict(card), "The card")
    return ModelCard.parse(read_mapping(Path(card)), fspath(card))


def parse_feature_tables(
    sources: TableArgument | Sequence[TableArgument] | None, id_column: str | None
) -> list[Path | FeatureTable]:
    """Return no, one or several feature tables as a list."""

    def parse_source(source: TableArgument) -> Path | FeatureTable:
        if isinstance(source, str | PathLike):
            return Path(source)
        from ..io.tables.dataframes import feature_table_from_dataframe
        from ..io.tables.feature_tables import FeatureTable

        if isinstance(source, FeatureTable):
            return source
        return feature_table_from_dataframe(source, id_column, id_required=False)

    if sources is None:
        return []
    if isinstance(sources, str):
        return [Path(sources)] if sources else []
    if isinstance(sources, Sequence):
        return [parse_source(source) for source in sources]
    return [parse_source(sources)]
