"""Converts the Study tab's settings to the options of the Python API."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, cast

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.study_options import (
    EvaluationOptions,
    FittingOptions,
    OutcomeOptions,
    SingleModelOptions,
    TableOptions,
)
from radiomics_outcome.ipc.requests import PatientArguments

from .study_plan import THRESHOLD_RULES, StudySettings

if TYPE_CHECKING:
    from .study import StudyPresenter


def parse_assignments(text: str, label: str, example: str) -> dict[str, str]:
    """Parse the `NAME=VALUE` items in `text`, which is that of the row `label`."""
    value_by_name: dict[str, str] = {}
    for item in _split_items(text):
        name, _, value = map(str.strip, item.partition("="))
        if not (name and value):
            raise InputError(f"‘{label}’ has '{item}'; write each item like {example}.")
        if name in value_by_name:
            raise InputError(f"‘{label}’ has '{name}' twice; keep one.")
        value_by_name[name] = value
    return value_by_name


def build_table_options(settings: StudySettings) -> TableOptions:
    """Return the options that go with the first table."""
    return TableOptions(
        clinical=settings.get_table_path("clinical"),
        id_column=settings.id_column or None,
        columns=settings.columns or None,
        rename=parse_assignments(settings.rename, "Rename", "NEW=OLD") or None,
        filters=_split_items(settings.filters) or None,
    )


def build_patient_arguments(settings: StudySettings) -> PatientArguments:
    """Return the tables to summarise."""
    arguments = cast(PatientArguments, build_table_options(settings))
    arguments["features"] = settings.get_table_path("features")
    return arguments


def get_feature_path(study: StudyPresenter) -> str | None:
    """Return the feature table's path, or None if the task reads a cohort's images instead."""
    return None if study.reads_images else study.settings.get_table_path("features")


def get_cohort_path(study: StudyPresenter) -> str | None:
    """Return the path of the cohort file whose images the task reads, if any."""
    if study.mixes_images_and_tables:
        return study.settings.cohort
    return study.settings.get_table_path("features") if study.reads_images else None


def build_outcome_options(study: StudyPresenter) -> OutcomeOptions:
    """Return the outcome's options. With no event value, the package checks that 1 is the event."""
    settings = study.settings
    options = OutcomeOptions(
        event_value=[*filter(None, [settings.event_value]), *settings.get_values("event")],
        no_event_value=settings.get_values("no_event"),
        missing_value=settings.get_values("missing"),
        patient_column=settings.patient_column or None,
    )
    if not study.has_times:
        return {**options, "label": settings.status}
    return {
        **options,
        "time": settings.time,
        "censoring_time": settings.censoring_time or None,
        "time_unit": settings.time_unit,
        "event": settings.status,
        "competing": settings.competing or None,
    }


def build_evaluation_options(study: StudyPresenter, path: str) -> EvaluationOptions:
    """Return what training, validation and comparison share. The outputs go beside `path`."""
    options = {**build_table_options(study.settings), **build_outcome_options(study)}
    return cast(EvaluationOptions, options) | {
        "cohort": get_cohort_path(study),
        "report_directory": str(get_report_directory(path)),
        "predictions_path": get_predictions_path(study.settings, path),
    }


def build_single_model_options(study: StudyPresenter, path: str) -> SingleModelOptions:
    """Return what training and validation share. Every categorical input is also a subgroup."""
    settings = study.settings
    categorical_names = {name for name, column in study.columns.items() if column["values"]}
    categorical_inputs = [name for name in settings.inputs if name in categorical_names]
    return {
        **build_evaluation_options(study, path),
        "subgroups": [*categorical_inputs, *settings.subgroups],
        "splits": [settings.split] if settings.split and study.has_times else [],
        "model_path": path,
    }


def build_fitting_options(study: StudyPresenter) -> FittingOptions:
    """Return the inputs and the validation scheme of the selected recipes."""
    settings = study.settings
    options = FittingOptions(
        horizon=parse_horizon(study),
        inputs=settings.inputs,
        use=settings.use,
        harmonise="" if study.needs_images else settings.harmonise,
        centre=settings.centre,
    )
    if study.ranks_stability:
        options["retest"] = settings.retest
        options["delineations"] = settings.delineations
        options["contours"] = settings.contours or None
    return options


def format_group_rule(settings: StudySettings) -> str | None:
    """Return the option `risk_groups`, or None for the recipe's or the model's own groups."""
    if settings.risk_groups in THRESHOLD_RULES:
        return f"{settings.risk_groups}={settings.group_thresholds}"
    return settings.risk_groups or None


def parse_horizon(study: StudyPresenter) -> float | None:
    """Return the horizon, or None if it is empty or the outcome has no time."""
    text = study.settings.horizon
    if not (study.has_times and text):
        return None
    try:
        return float(text)
    except ValueError:
        raise InputError(
            f"‘Horizon’ must be a number of {study.settings.time_unit}, got '{text}'."
        ) from None


def get_report_directory(path: str) -> Path:
    """Return the directory `STEM-report` beside `path`."""
    return Path(path).with_name(f"{Path(path).stem}-report")


def get_predictions_path(settings: StudySettings, path: str) -> str | None:
    """Return the path of `STEM-predictions.csv` beside `path`, or None if none is requested."""
    file_name = f"{Path(path).stem}-predictions.{settings.predictions}"
    return str(Path(path).with_name(file_name)) if settings.predictions else None


def _split_items(text: str) -> list[str]:
    return [item.strip() for item in text.split(";") if item.strip()]
