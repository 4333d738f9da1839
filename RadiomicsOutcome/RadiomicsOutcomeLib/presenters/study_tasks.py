"""The Study tab's tasks: coroutines that send a request, and summarise its reply.

Each takes the presenter and the path that the user chose for the output, and reads the presenter
only before its first request, because the settings can change while it runs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from radiomics_outcome.core.errors import format_list
from radiomics_outcome.core.study_options import (
    BoxErrorOptions,
    CentreOptions,
    ComparisonOptions,
    RerunOptions,
    StackingOptions,
    TrainingOptions,
    ValidationOptions,
)
from radiomics_outcome.features.column_names import format_unused_columns
from radiomics_outcome.ipc.replies import ModelSummary, SerialisedPlot
from radiomics_outcome.ipc.requests import (
    AddCentreRequest,
    BoxErrorsRequest,
    CompareRequest,
    DescribeStudyRequest,
    EnsembleRequest,
    LoadModelRequest,
    RerunRequest,
    StackTablesRequest,
    TrainRequest,
    ValidateRequest,
)
from radiomics_outcome.ipc.study_replies import StudyMetrics

from .coroutines import WorkerCoroutine, send_request
from .study_options import (
    build_evaluation_options,
    build_fitting_options,
    build_outcome_options,
    build_single_model_options,
    build_table_options,
    format_group_rule,
    get_cohort_path,
    get_feature_path,
    get_predictions_path,
    get_report_directory,
    parse_assignments,
    parse_horizon,
)
from .study_plan import BOX_STUDY_SIZES

if TYPE_CHECKING:
    from .study import StudyPresenter

_MAX_LISTED_FAILURES = 5


@dataclass(frozen=True)
class StudyTaskResult:
    """A task's summary, the files that it wrote, and the `plot` to show beside the slice views."""

    summary_lines: list[str]
    model_path: str | None = None
    report_directory: Path | None = None
    predictions_path: str | None = None
    table_path: str | None = None
    plot: SerialisedPlot | None = None

    @property
    def output_names(self) -> list[str]:
        """The names of the files and the directory that were written."""
        paths = self.model_path, self.report_directory, self.predictions_path, self.table_path
        return [Path(path).name for path in paths if path]


def _train_model(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    settings, uses_images = study.settings, study.needs_images
    options = cast(
        TrainingOptions, {**build_single_model_options(study, path), **build_fitting_options(study)}
    )
    options |= {
        "recipe": settings.recipe,
        "risk_groups": format_group_rule(settings),
    }
    metrics = yield from send_request(TrainRequest(get_feature_path(study), options))
    model = yield from send_request(LoadModelRequest(path))
    inputs_text = _format_model_inputs(model, uses_images, metrics["unused_columns"])
    return StudyTaskResult(
        _build_summary_lines(metrics, inputs_text),
        path,
        get_report_directory(path),
        get_predictions_path(settings, path),
        plot=model["plot"],
    )


def _validate_model(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    settings = study.settings
    options = cast(ValidationOptions, build_single_model_options(study, path))
    options |= {
        "compare": settings.inputs,
        "harmonise": settings.new_centres == "harmonised",
        "risk_groups": format_group_rule(settings),
        "recalibrate": bool(settings.recalibration),
        "recalibrate_slope": settings.recalibration == "slope",
    }
    request = ValidateRequest(settings.model, get_feature_path(study), options)
    reply = yield from send_request(request)
    return StudyTaskResult(
        _build_summary_lines(reply["metrics"]),
        path,
        get_report_directory(path),
        get_predictions_path(settings, path),
        plot=reply["plot"],
    )


def _compare_candidates(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    settings = study.settings
    options = cast(ComparisonOptions, build_evaluation_options(study, path))
    if study.fits_recipe:
        options = {**options, **build_fitting_options(study), "recipes": settings.recipes}
    else:
        options |= {"horizon": parse_horizon(study), "models": settings.models}
    options["reference"] = Path(settings.reference).stem or None
    metrics = yield from send_request(CompareRequest(get_feature_path(study), options))
    headline, *other_lines = _build_summary_lines(metrics)
    estimate_lines = [
        "{}: {} {value:.3f} (95% CI {low:.3f} to {high:.3f})".format(
            name, metrics["metric"], **estimate
        )
        for name, estimates in metrics["results"].items()
        for estimate in estimates.values()
    ]
    return StudyTaskResult(
        [headline, *estimate_lines, *other_lines],
        report_directory=get_report_directory(path),
        predictions_path=get_predictions_path(settings, path),
    )


def _build_ensemble(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    names = study.settings.models
    yield from send_request(EnsembleRequest(names, path, {}))
    lines = [
        f"Averaged {format_list(Path(name).stem for name in names)}.",
        "The ensemble has no performance figure until you validate it on other patients.",
    ]
    return StudyTaskResult(lines, path)


def _stack_tables(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    settings = study.settings
    options = cast(StackingOptions, build_table_options(settings))
    options |= {
        "clinical": {name: paths[1] for name, paths in settings.centres.items() if paths[1:]},
        "prefix_ids": bool(settings.id_prefix),
    }
    tables = {name: paths[0] for name, paths in settings.centres.items()}
    notes = yield from send_request(StackTablesRequest(tables, path, options))
    headline = "The column ‘centre’ of the stacked table names each patient's centre."
    return StudyTaskResult([headline, *notes], table_path=path)


def _rerun_study(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    settings = study.settings
    files = parse_assignments(settings.moved_files, "Moved files", "features=PATH")
    command = yield from send_request(DescribeStudyRequest(settings.study))
    model_path = None if command == "compare" else path
    report_directory = None if command == "ensemble" else get_report_directory(path)
    predictions_path = get_predictions_path(settings, path) if report_directory else None
    options = RerunOptions(
        files=files,
        model_path=model_path,
        report_directory=str(report_directory) if report_directory else None,
        predictions_path=predictions_path,
    )
    reply = yield from send_request(RerunRequest(settings.study, options))
    change_count = len(reply["changes"]) or 1
    lines = [*reply["findings"][change_count:], *reply["findings"][:change_count]]
    return StudyTaskResult(lines, model_path, report_directory, predictions_path)


def _add_centres(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    options = cast(CentreOptions, build_table_options(study.settings))
    options |= {
        "cohort": get_cohort_path(study),
        "model_path": path,
    }
    request = AddCentreRequest(study.settings.model, get_feature_path(study), options)
    reply = yield from send_request(request)
    headline = f"Added {format_list(reply['centres'])}, from {reply['patients']} patients."
    failures = [
        f"Excluded {patient_id}: {message}" for patient_id, message in reply["failed"].items()
    ]
    return StudyTaskResult([headline, *failures[:_MAX_LISTED_FAILURES]], path)


def _study_box_errors(study: StudyPresenter, path: str) -> WorkerCoroutine[StudyTaskResult]:
    settings, cohort_path = study.settings, get_cohort_path(study)
    assert cohort_path
    size, report_directory = BOX_STUDY_SIZES[settings.box_study], get_report_directory(path)
    options = cast(
        BoxErrorOptions, {**build_table_options(settings), **build_outcome_options(study)}
    )
    options |= {
        "horizon": parse_horizon(study),
        "recipe": settings.recipe,
        "boxes": size.box_count,
        "refits": size.refit_count,
        "report_directory": str(report_directory),
    }
    metrics = yield from send_request(BoxErrorsRequest(cohort_path, options))
    return StudyTaskResult(_build_summary_lines(metrics), report_directory=report_directory)


def _format_model_inputs(model: ModelSummary, uses_images: bool, unused_columns: list[str]) -> str:
    inputs = [clinical_input["name"] for clinical_input in model["clinical_inputs"]]
    if uses_images:
        inputs.insert(0, "the images")
    elif model["features"]:
        inputs.insert(0, f"{len(model['features'])} radiomic features")
    text = f"Inputs: {format_list(inputs)}."
    return f"{text} {format_unused_columns(unused_columns)}" if unused_columns else text


def _build_summary_lines(metrics: StudyMetrics, *extra_lines: str) -> list[str]:
    exclusions = [f"Excluded: {count}, {reason}." for reason, count in metrics["left_out"].items()]
    return [*metrics["findings"], metrics["outcome"], *extra_lines, *exclusions]


# The keys are those of `TASKS`.
TASK_RUNNERS: dict[str, Callable[[StudyPresenter, str], WorkerCoroutine[StudyTaskResult]]] = {
    "train": _train_model,
    "validate": _validate_model,
    "compare_recipes": _compare_candidates,
    "compare_models": _compare_candidates,
    "ensemble": _build_ensemble,
    "stack": _stack_tables,
    "rerun": _rerun_study,
    "add_centre": _add_centres,
    "box_errors": _study_box_errors,
}
