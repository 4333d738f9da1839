"""Whole studies. Each checks its outputs, reads its inputs, computes, and then writes.

This module takes seconds to import, so extraction and prediction must not import it.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...core.errors import InputError, format_list
from ...core.parallel import limit_blas_threads
from ...core.parameters import format_parameter
from ...core.progress import Progress
from ...core.study_call import StudyCall
from ...features.protocol import Protocol
from ...io.artifacts.presets import load_protocol
from ...metrics.time_units import infer_time_unit
from ...model.case_scoring import attach_protocol
from ...model.crops import Crop
from ...model.model import Model
from ...model.prediction import Prediction
from ...model.unexported import get_export_error
from ...reporting.box_errors import BoxErrorResult
from ...reporting.study_result import StudyResult
from ..execution.batches import BatchResult
from ..execution.patient_source import PatientSource
from ..execution.runner import ExecutionOptions
from ..extraction.crops import create_workspace_directory, crop_cohort
from ..prediction.runs import predict_cohort
from ..prediction.scoring import list_protocol_warnings
from .box_errors import BoxErrorConfig, study_box_errors_on_tables
from .new_centres import predict_with_new_centres, replace_harmonisation
from .outputs import StudyOutputs, require_writable_study_outputs, write_study_outputs
from .table_rules import require_outcome_matches_origin
from .tables import StudyTables
from .train import TrainingConfig, parse_training_outcome, train_on_tables
from .validate import (
    ValidationConfig,
    append_validation,
    get_cohort_name,
    require_matching_outcome,
    validate_on_tables,
)

# Names, paths or documents of protocols, which are joined into one.
ProtocolSources = Sequence[str | dict[str, Any]]


@dataclass(frozen=True)
class CentreFitResult:
    """A harmonised model that was fitted to new centres.

    Attributes:
        model: The model, with the new centres.
        new_centres: The names of the centres that it lacked.
        patient_count: The number of patients who were scored.
        failures: The error message of each other patient, by id.
    """

    model: Model
    new_centres: list[str]
    patient_count: int
    failures: dict[str, str]


def run_training(
    patients: PatientSource,
    config: TrainingConfig,
    protocols: ProtocolSources,
    outputs: StudyOutputs,
    progress: Progress,
    call: StudyCall | None = None,
) -> StudyResult:
    """Train and cross-validate a model, and write the outputs that have a path.

    Args:
        patients: A feature table, or a cohort for a recipe that learns from images.
        config: The recipe, and the roles of the columns.
        protocols: The protocol of a feature table that records none.
        outputs: Where to write.
        progress: Receives the completed and total steps.
        call: What reruns the study.
    """
    other_inputs = [*protocols, *config.repeated_measurements.sources]
    require_writable_study_outputs(outputs, patients, other_inputs)
    protocol, recipe = load_optional_protocol(protocols), config.recipe
    tables = load_training_tables(patients, config, protocol)

    def finish_training(result: StudyResult) -> StudyResult:
        result = replace(result, table_warnings=[*patients.warnings, *outputs.warnings], call=call)
        attach_protocol(result.model, protocol)
        if protocol and not recipe.crop and not tables.patient_notes:
            # `protocol` agrees with the settings that a pyradiomics table states, and may also name
            # the image and its unit.
            result = replace(result, model=result.model.model_copy(update={"protocol": protocol}))
        if export_error := get_export_error(result.model):
            result.notes.append(export_error)
            # Saving the model raises, and the validation must not be lost with it.
            write_study_outputs(replace(outputs, model_path=None), result=result)
            write_study_outputs(outputs, model=result.model)
        else:
            write_study_outputs(outputs, model=result.model, result=result)
        return result

    if not recipe.crop:
        return finish_training(train_on_tables(tables, config, progress))
    # The checkpoints are kept until the outputs are written, so that a failed run can resume.
    with _open_workspace(outputs.model_path) as directory:
        return finish_training(_train_on_crops(patients, config, recipe.crop, directory, progress))


def run_validation(
    patients: PatientSource,
    model: Model,
    config: ValidationConfig,
    protocols: ProtocolSources,
    options: ExecutionOptions,
    *,
    outputs: StudyOutputs,
    model_source: str | None = None,
    call: StudyCall | None = None,
) -> StudyResult:
    """Score external patients, evaluate the scores, and write the outputs that have a path.

    Args:
        patients: A feature table or a cohort.
        model: The frozen model.
        config: The roles of the columns.
        protocols: The protocol of a feature table or a model that records none.
        options: How a cohort is processed.
        model_source: The name or path that `model` was loaded from; no output may replace it.
        outputs: Where to write. The model is a copy with this validation and any new centre.
        call: What reruns the study.
    """
    other_inputs = [model_source, *protocols]
    require_writable_study_outputs(outputs, patients, other_inputs)
    tables = load_validation_tables(patients, model, config)
    protocol = load_optional_protocol(protocols)
    extended_model, predictions, new_centres = predict_patients(
        patients, model, protocol, options, config.harmonise, outputs.cache_anchor
    )

    if new_centres and not config.harmonise and (config.recalibrate or config.recalibrate_slope):
        raise InputError(
            f"The model scores {format_list(new_centres)} only once it is harmonised, so it cannot "
            f"be recalibrated on raw features; harmonise them, or leave out "
            f"{format_parameter('recalibrate')}."
        )
    with limit_blas_threads():
        result = validate_on_tables(extended_model, predictions, tables, config)
    result = replace(result, table_warnings=[*patients.warnings, *outputs.warnings], call=call)
    if patients.features:
        result.notes.extend(list_protocol_warnings(extended_model, patients.load_tables(protocol)))
    if model.harmonisation and new_centres:
        treatment = "left raw"
        if config.harmonise:
            treatment = "harmonised to the frozen reference, without outcomes"
        result.notes.append(
            f"The new {model.harmonisation.input} {format_list(new_centres)} was {treatment}."
        )

    if model.harmonisation and not config.harmonise:
        # A centre that was left raw has not been fitted, so the model must not claim to know it.
        result = replace(result, model=replace_harmonisation(result.model, model.harmonisation))

    saved_model = result.model
    if not result.recalibration:
        saved_model = append_validation(saved_model, result.validation, get_cohort_name(tables))
    write_study_outputs(outputs, model=saved_model, result=result)
    return result


def run_centre_fit(
    patients: PatientSource,
    model: Model,
    protocols: ProtocolSources,
    options: ExecutionOptions,
    *,
    model_source: str | None = None,
    model_path: Path | None = None,
) -> CentreFitResult:
    """Fit a harmonised model to the patients' new centres. See `run_validation` for the arguments."""
    require_writable_study_outputs(StudyOutputs(model_path), patients, [model_source, *protocols])
    model_name = model_source or model.name
    if model.members:
        raise InputError(
            f"{model_name} is an ensemble; add the centre to its member, and average again."
        )
    if not model.harmonisation:
        raise InputError(
            f"{model_name} is not harmonised; train it with {format_parameter('harmonise')} COLUMN."
        )
    extended_model, predictions, new_centres = predict_patients(
        patients, model, load_optional_protocol(protocols), options, True, model_path
    )
    if not new_centres:
        raise InputError(
            f"The model already knows every {model.harmonisation.input} here; give the new one a "
            "name of its own."
        )
    write_study_outputs(StudyOutputs(model_path), model=extended_model)
    return CentreFitResult(
        extended_model, new_centres, len(predictions.results), dict(predictions.failures)
    )


def run_box_error_study(
    patients: PatientSource,
    config: BoxErrorConfig,
    report_directory: Path | None,
    progress: Progress,
) -> BoxErrorResult:
    """Run the box-error study on a cohort, and write its report if there is a directory."""
    outputs = StudyOutputs(report_directory=report_directory)
    require_writable_study_outputs(outputs, patients)
    tables = patients.load_tables()
    require_outcome_matches_origin(tables, config.outcome_columns)
    result = study_box_errors_on_tables(tables, config, progress)
    write_study_outputs(outputs, result=result)
    return result


def load_training_tables(
    patients: PatientSource, config: TrainingConfig, protocol: Protocol | None
) -> StudyTables:
    """Check that the recipe can learn from `patients`, and return their tables."""
    recipe = config.recipe
    if recipe.crop and not patients.cohort:
        raise InputError(
            f"The recipe {recipe.name} learns from images; give a {format_parameter('cohort')} file."
        )
    if patients.cohort and not recipe.crop:
        raise InputError(
            f"The recipe {recipe.name} learns from a table; give {format_parameter('features')}."
        )
    recipe.estimator_class.check_dependencies()
    tables = patients.load_tables(protocol)
    require_outcome_matches_origin(tables, config.outcome_columns)
    return tables


def load_validation_tables(
    patients: PatientSource, model: Model, config: ValidationConfig
) -> StudyTables:
    """Return the tables of `patients`, after checking that they have the outcome of `model`."""
    tables = patients.load_tables()
    require_outcome_matches_origin(tables, config.outcome_columns)
    for column in config.required_columns:
        tables.find_table_with_column(column)
    require_matching_outcome(model, config.outcome_columns)
    return tables


def infer_validation_time_unit(
    model: Model, patients: PatientSource, time_column: str | None
) -> str:
    """Return the unit to assume for `time_column` when the user states none.

    Raises:
        InputError: The model has no time unit, or the column's name contradicts the model's.
    """
    if not time_column or time_column in patients.load_tables().derived_day_columns:
        return "days"
    if model.takes_times and not model.time_unit:
        raise InputError(
            f"{model.name} has no unit of time; state that of '{time_column}' with "
            f"{format_parameter('time_unit')}."
        )
    return infer_time_unit(time_column, model.time_unit or "days")


def load_optional_protocol(sources: ProtocolSources) -> Protocol | None:
    """Load and join `sources`, or return None if there are none."""
    return load_protocol(sources) if sources else None


@contextmanager
def _open_workspace(model_path: Path | None) -> Iterator[Path]:
    """Yield the directory for crops and checkpoints: beside `model_path`, or else a temporary one."""
    if model_path:
        with create_workspace_directory(model_path) as directory:
            yield directory
    else:
        with TemporaryDirectory(prefix="radiomics-outcome-") as directory_name:
            yield Path(directory_name)


def _train_on_crops(
    patients: PatientSource,
    config: TrainingConfig,
    crop: Crop,
    directory: Path,
    progress: Progress,
) -> StudyResult:
    tables = patients.load_tables()
    # Report an invalid outcome before the slow cropping.
    parse_training_outcome(tables, tables.ids, config.recipe, config.outcome_columns)
    tables, crop_paths, truncated_count = crop_cohort(
        tables, patients.list_cases(), crop, directory, progress
    )
    result = train_on_tables(tables, config, progress, crop_paths)
    if truncated_count:
        result.notes.append(
            f"In {truncated_count} patients, part of a region lies outside the crop."
        )
    return result


def predict_patients(
    patients: PatientSource,
    model: Model,
    protocol: Protocol | None,
    options: ExecutionOptions,
    harmonise: bool,
    cache_anchor: Path | None,
) -> tuple[Model, BatchResult[Prediction], list[str]]:
    """Return the model with any new centre, its predictions, and the names of those centres."""
    predict_with_model = partial(
        predict_cohort,
        patients=patients,
        protocol=protocol,
        options=options,
        cache_anchor=cache_anchor,
    )
    return predict_with_new_centres(
        attach_protocol(model, protocol), patients.load_tables(), predict_with_model, harmonise
    )
