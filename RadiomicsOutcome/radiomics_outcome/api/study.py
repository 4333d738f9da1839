"""The smaller studies, and writing a report. Training and validation are imported here too."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from ..core.study_options import (
    BoxErrorOptions,
    CentreOptions,
    expand_options,
    list_options,
)
from .arguments import FilePath, TableArgument, parse_protocols
from .progress import show_progress
from .study_arguments import (
    parse_execution_options,
    parse_model,
    parse_outcome_columns,
    parse_path,
    parse_patients,
    parse_recipe,
)
from .training import train_model
from .validation import validate_model

if TYPE_CHECKING:
    from ..core.progress import Progress
    from ..model.model import Model
    from ..reporting.box_errors import BoxErrorResult
    from ..reporting.comparison import ComparisonResult
    from ..reporting.study_result import StudyResult
    from ..workflows.execution.patient_source import PatientSource
    from ..workflows.study.runs import CentreFitResult

__all__ = ["add_centres", "study_box_errors", "train_model", "validate_model", "write_report"]


@expand_options(list_options(CentreOptions))
def add_centres(
    model: Model | FilePath,
    features: TableArgument | PatientSource | None = None,
    *,
    progress: bool | Progress = True,
    **options: Unpack[CentreOptions],
) -> CentreFitResult:
    """Fit a harmonised model to new centres, from 20 or more patients each and no outcomes.

    The arguments are those of `validate_model`.

    Returns:
        The result, with the extended `model` and the names of the `new_centres`.

    Raises:
        InputError: The model is not harmonised, or the tables hold no new centre.
    """
    from ..workflows.study.runs import run_centre_fit

    patients = parse_patients(features, options)
    frozen_model, model_source = parse_model(model)
    with show_progress("Measuring", progress) as callback:
        return run_centre_fit(
            patients,
            frozen_model,
            parse_protocols(options.get("protocol")),
            parse_execution_options(options, callback),
            model_source=model_source,
            model_path=parse_path(options.get("model_path")),
        )


@expand_options(list_options(BoxErrorOptions))
def study_box_errors(
    cohort: TableArgument | PatientSource,
    *,
    progress: bool | Progress = True,
    **options: Unpack[BoxErrorOptions],
) -> BoxErrorResult:
    """Measure how a recipe's concordance falls when the bounding boxes are drawn too large.

    The arguments that are not listed here are those of `train_model`.

    Args:
        cohort: A cohort or its file, with tight boxes or contours.
        recipe: By default "liu-2021".
        protocol: A protocol that measures one box on a slice; by default "liu-2021".
        boxes: The number of random boxes for each patient and error level; by default 100.
        refits: The number of refits for each error level; by default 1000.
        held_out: `COLUMN=VALUE`, which marks the test patients; by default, a seeded third.

    Returns:
        The result, with `metrics` (as in metrics.json).
    """
    from ..io.artifacts.presets import load_protocol
    from ..workflows.study.box_errors import BoxErrorConfig
    from ..workflows.study.runs import run_box_error_study

    box_count, refit_count = options.get("boxes"), options.get("refits")
    config = BoxErrorConfig(
        outcome_columns=parse_outcome_columns(options, options.get("horizon")),
        recipe=parse_recipe(options.get("recipe") or "liu-2021"),
        protocol=load_protocol(parse_protocols(options.get("protocol") or "liu-2021")),
        box_count=100 if box_count is None else box_count,
        refit_count=1000 if refit_count is None else refit_count,
        held_out=options.get("held_out"),
    )
    patients = parse_patients(None, {**options, "cohort": cohort})
    report_directory = parse_path(options.get("report_directory"))
    with show_progress("Measuring and refitting", progress) as callback:
        return run_box_error_study(patients, config, report_directory, callback)


def write_report(
    result: StudyResult | ComparisonResult | BoxErrorResult, report_directory: FilePath
) -> None:
    """Write a study's report.html, figures and metrics.json, replacing an earlier report.

    Args:
        result: What a study, such as `train_model` or `compare_models`, returned.
        report_directory: The directory, which is created if necessary. Other files in it are kept.
    """
    from ..workflows.study.outputs import StudyOutputs, require_writable_report, write_study_outputs

    require_writable_report(Path(report_directory))
    write_study_outputs(StudyOutputs(report_directory=Path(report_directory)), result=result)
