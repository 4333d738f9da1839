"""Rerunning a study from the configuration that it wrote."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from ..core.errors import InputError, format_list
from .arguments import FilePath
from .comparison import compare_models
from .training import train_model
from .validation import validate_model

if TYPE_CHECKING:
    from ..core.progress import Progress
    from ..core.study_call import StudyCall
    from ..model.model import Model
    from ..reporting.comparison import ComparisonResult
    from ..reporting.study_result import StudyResult

_STUDIES: dict[str, Callable[..., Any]] = {
    "train": train_model,
    "validate": validate_model,
    "compare": compare_models,
}


@dataclass(frozen=True)
class RerunResult:
    """A study that was run again.

    Attributes:
        result: What the study returned; for an ensemble, its model.
        is_identical: Whether every prediction and every number equals the recorded one exactly.
        changes: A sentence for each input, recipe and software version that has changed.
        findings: `changes`, then whether the numbers are identical, as sentences.
    """

    result: StudyResult | ComparisonResult | Model
    is_identical: bool
    changes: list[str]
    findings: list[str]


def rerun_study(
    study: FilePath,
    *,
    report_directory: FilePath | None = None,
    model_path: FilePath | None = None,
    predictions_path: FilePath | None = None,
    files: Mapping[str, FilePath] | None = None,
    estimator: Any = None,
    progress: bool | Progress = True,
) -> RerunResult:
    """Run a training, validation, comparison or ensemble again, and check its numbers.

    Only the outputs that are named here are written.

    Args:
        study: The study's report directory or its `rerun.json`; or, if it had no report, its model.
        report_directory: The directory for the new report.
        model_path: The model file to write.
        predictions_path: The table of predictions to write.
        files: The new paths of inputs that have moved, by label, such as `features`.
        estimator: The study's classifier, if it is not made only of scikit-learn's estimators.
        progress: Whether to show a progress bar, or a callback of the completed and total steps.

    Raises:
        InputError: The configuration is invalid, an input is missing, or the study has no such
            output.
    """
    from ..io.artifacts.rerun_files import read_rerun_configuration
    from ..workflows.study.outputs import summarise_study
    from ..workflows.study.recording import summarise_ensemble
    from ..workflows.study.replay import OptionDecoder, describe_agreement, list_changes

    configuration, directory = read_rerun_configuration(Path(study))
    paths = {label: Path(path) for label, path in (files or {}).items()}
    decoder = OptionDecoder(directory, paths, estimator)
    arguments = decoder.decode_options(configuration.options)
    outputs = {
        "report_directory": report_directory,
        "model_path": model_path,
        "predictions_path": predictions_path,
    }
    arguments |= {key: path for key, path in outputs.items() if path}
    run_study: Callable[..., Any] = _STUDIES.get(configuration.command, _build_ensemble)
    with TemporaryDirectory(prefix="radiomics-outcome-") as temporary_directory:
        # A model's path can be required, so one that is not to be kept is written here.
        for key, name in configuration.output_names.items():
            if key.endswith("_path"):
                arguments.setdefault(key, Path(temporary_directory, Path(name).name))
        _require_arguments(configuration.command, run_study, arguments)
        result = run_study(**arguments, progress=progress)
    if configuration.command == "ensemble":
        result, call = result
        results = summarise_ensemble(result)
    else:
        call, results = result.call, summarise_study(result)
    changes = [*decoder.changes, *list_changes(configuration, call)]
    findings = changes or ["The inputs and the software are unchanged."]
    return RerunResult(
        result,
        results.digests == configuration.results.digests,
        changes,
        [*findings, *describe_agreement(configuration.results, results)],
    )


def _build_ensemble(
    models: list[str], model_path: FilePath, card: Any = None, progress: object = None
) -> tuple[Model, StudyCall]:
    from ..workflows.prediction.packing import pack_models, record_ensemble
    from .study_arguments import parse_card

    path, model_card = Path(model_path), parse_card(card)
    call = record_ensemble(models, path, model_card)
    return pack_models(models, path, model_card), call


def _require_arguments(
    command: str, run_study: Callable[..., Any], arguments: Mapping[str, Any]
) -> None:
    parameters = signature(run_study).parameters
    required_names = {name for name, p in parameters.items() if p.default is p.empty}
    if unknown_names := arguments.keys() - parameters.keys():
        raise InputError(
            f"The study '{command}' takes no {format_list(sorted(unknown_names))}; leave it out."
        )
    if missing_names := required_names - arguments.keys():
        raise InputError(
            f"The configuration lacks {format_list(sorted(missing_names))}; restore the file."
        )
