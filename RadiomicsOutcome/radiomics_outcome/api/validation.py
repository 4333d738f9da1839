"""Validating a frozen model on external patients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from ..core.study_options import (
    ValidationOptions,
    expand_options,
    list_options,
)
from .arguments import FilePath, TableArgument, parse_protocols
from .progress import show_progress
from .study_arguments import (
    parse_execution_options,
    parse_model,
    parse_names,
    parse_outputs,
    parse_patients,
    parse_validation_outcome,
)

if TYPE_CHECKING:
    from ..core.progress import Progress
    from ..model.model import Model
    from ..reporting.study_result import StudyResult
    from ..workflows.execution.patient_source import PatientSource


@expand_options(list_options(ValidationOptions))
def validate_model(
    model: Model | FilePath,
    features: TableArgument | PatientSource | None = None,
    *,
    progress: bool | Progress = True,
    **options: Unpack[ValidationOptions],
) -> StudyResult:
    """Evaluate a frozen model on patients that it was not trained on.

    The arguments that are not listed here are those of `train_model`. Nothing is written unless
    `model_path` or `report_directory` is given.

    Args:
        model: A `Model`, a built-in model's name or a model file.
        features: The feature table: a path, or a DataFrame indexed by patient id.
        cohort: A cohort or its file, instead of `features`; the model extracts its own features.
        event_value: The value or values that mean the event; by default, those of training.
        time_unit: The unit of `time`; by default, the model's.
        compare: Clinical columns for the clinical baseline, instead of those of training.
        harmonise: Whether a harmonised model is fitted to each new centre, without outcomes. By
            default it is.
        risk_groups: A rule as in `train_model`, which replaces the model's groups. Quantiles are
            those of the training scores.
        recalibrate: Whether to refit the baseline hazard or intercept to these patients. The
            result's `model`, and the file at `model_path`, are then the recalibrated model.
        recalibrate_slope: Whether to recalibrate, and refit the slope too.
        engine: The feature engine for a cohort: "builtin" or "pyradiomics".
        jobs: The number of patients to process at once.
        scheduler: The address of a Dask scheduler.
        fresh: Whether to ignore the cached results of an earlier run.
        model_path: Where to write a copy of the model with this validation and any new centre.

    Returns:
        The result, with `metrics` (as in metrics.json) and the external `predictions`.

    Raises:
        InputError: An argument or a table is invalid, or the patients are training patients.
    """
    from ..model.group_rule import parse_group_rule
    from ..workflows.study.columns import ClinicalColumns, GroupingColumns
    from ..workflows.study.recording import record_call
    from ..workflows.study.runs import run_validation
    from ..workflows.study.validate import ValidationConfig

    patients = parse_patients(features, options)
    frozen_model, model_source = parse_model(model)
    config = ValidationConfig(
        outcome_columns=parse_validation_outcome(frozen_model, patients, options),
        compared=ClinicalColumns(parse_names(options.get("compare"))),
        grouping=GroupingColumns(
            None, parse_names(options.get("subgroups")), parse_names(options.get("splits"))
        ),
        harmonise=options.get("harmonise") is not False,
        risk_groups=parse_group_rule(options.get("risk_groups")),
        recalibrate=bool(options.get("recalibrate")),
        recalibrate_slope=bool(options.get("recalibrate_slope")),
    )
    arguments = {"model": model, **options}
    call = record_call("validate", arguments, [patients], {frozen_model.name: frozen_model})
    with show_progress("Scoring", progress) as callback:
        return run_validation(
            patients,
            frozen_model,
            config,
            parse_protocols(options.get("protocol")),
            parse_execution_options(options, callback),
            model_source=model_source,
            outputs=parse_outputs(options),
            call=call,
        )
