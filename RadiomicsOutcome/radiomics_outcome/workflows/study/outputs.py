"""Checking and writing a study's outputs: model, report, predictions and rerun configuration."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import InputError
from ...io.artifacts.model_files import require_model_suffix, serialise_model
from ...io.artifacts.report_files import REPORT_PAGE, write_report_files
from ...io.artifacts.rerun_files import RERUN_FILE, RecordedResults, get_rerun_path
from ...io.files import require_writable, write_files
from ...io.tables.table_files import get_output_format, open_table_writer
from ...model.model import Model
from ...reporting.box_errors import BoxErrorResult, render_box_error_report
from ...reporting.comparison import ComparisonResult, render_comparison_report
from ...reporting.study_page import render_study_report
from ...reporting.study_result import StudyResult
from ...training.prediction_tables import NamedPredictions, build_prediction_table
from ..execution.patient_source import PatientSource, require_writable_outputs
from .recording import build_rerun_files, summarise_results


@dataclass(frozen=True)
class StudyOutputs:
    """Where a study writes. An output without a path is not written."""

    model_path: Path | None = None
    report_directory: Path | None = None
    predictions_path: Path | None = None

    @property
    def rerun_path(self) -> Path | None:
        """The configuration's path: in the report, or else beside another output."""
        if self.report_directory:
            return self.report_directory / RERUN_FILE
        output_path = self.model_path or self.predictions_path
        return output_path and get_rerun_path(output_path)

    @property
    def cache_anchor(self) -> Path | None:
        """The path beside which patients' results are cached.

        The cache is outside the report directory where possible, because that gets shared.
        """
        if not self.report_directory:
            return self.model_path
        directory = self.report_directory.resolve()
        parent = directory.parent
        is_parent_read_only = parent.exists() and not os.access(parent, os.W_OK)
        return directory / REPORT_PAGE if is_parent_read_only or not directory.name else directory

    @property
    def warnings(self) -> list[str]:
        """A warning if patient ids would be written into the report directory."""
        path, directory = self.predictions_path, self.report_directory
        if not (path and directory and path.resolve().is_relative_to(directory.resolve())):
            return []
        return [f"{path} names the patients; remove it before you share the report directory."]

    def list_paths(self) -> list[Path]:
        """Return the files that are certain to be written."""
        paths = [self.model_path, self.predictions_path]
        if self.report_directory:
            paths += [self.report_directory / name for name in (REPORT_PAGE, "metrics.json")]
        return list(filter(None, [*paths, self.rerun_path]))


def require_writable_study_outputs(
    outputs: StudyOutputs, patients: PatientSource, other_inputs: Iterable[object] = ()
) -> None:
    """Check, before any work, that `outputs` are writable and would replace no input.

    Args:
        outputs: The study's outputs.
        patients: The patients, whose files are inputs.
        other_inputs: The study's other inputs. Those that are no name or path are ignored.
    """
    if outputs.model_path:
        require_model_suffix(outputs.model_path)
    if path := outputs.predictions_path:
        get_output_format(path)
        other_outputs = filter(None, [outputs.model_path, outputs.report_directory])
        if path.resolve() in map(Path.resolve, other_outputs):
            raise InputError(f"{path} is named for two outputs; write the predictions elsewhere.")
    require_writable_outputs(outputs.list_paths(), patients, *other_inputs)


def require_writable_report(report_directory: Path) -> None:
    """Check that a report can be written to `report_directory`."""
    for path in StudyOutputs(report_directory=report_directory).list_paths():
        require_writable(path, [])


def write_study_outputs(
    outputs: StudyOutputs,
    *,
    model: Model | None = None,
    result: StudyResult | ComparisonResult | BoxErrorResult | None = None,
) -> None:
    """Write `model` and the files of `result` in one transaction."""
    files: dict[Path, str | bytes] = {}
    if model and outputs.model_path:
        files[outputs.model_path] = serialise_model(model)
    if isinstance(result, StudyResult | ComparisonResult):
        if outputs.predictions_path:
            files[outputs.predictions_path] = _format_predictions(result, outputs.predictions_path)
        if result.call and outputs.rerun_path:
            results = summarise_study(result)
            files |= build_rerun_files(result.call, results, outputs.rerun_path)
    if result is None or outputs.report_directory is None:
        write_files(files)
        return
    if isinstance(result, BoxErrorResult):
        report_files = render_box_error_report(result)
    elif isinstance(result, ComparisonResult):
        report_files = render_comparison_report(result)
    else:
        report_files = render_study_report(result)
    write_report_files(outputs.report_directory, report_files, files)


def summarise_study(result: StudyResult | ComparisonResult) -> RecordedResults:
    """Return what a rerun of the study is checked against."""
    if isinstance(result, ComparisonResult):
        summary = {f"{result.metric} of {name}": c for name, c in result.concordances.items()}
    else:
        summary = {result.model.metric: result.validation.concordance}
    scores = (fold.scores for item in _list_predictions(result) for fold in item.folds)
    return summarise_results(summary, result.metrics, scores)


def _list_predictions(result: StudyResult | ComparisonResult) -> list[NamedPredictions]:
    if isinstance(result, ComparisonResult):
        return result.named_predictions
    model = result.frozen_model or result.model
    name = model.name if result.validation.external else model.recipe.name
    horizons = dict(zip(model.probability_names, model.horizons))
    return [NamedPredictions(name, result.fold_predictions, horizons)]


def _format_predictions(result: StudyResult | ComparisonResult, path: Path) -> bytes:
    """Return the table of predictions, in the format that the suffix of `path` names."""
    columns = build_prediction_table(result.patient_ids, _list_predictions(result))
    for name in ("repeat", "fold"):
        # The writer would format an integer as a float.
        columns[name] = list(map(str, columns[name]))
    with TemporaryDirectory(prefix="radiomics-outcome-") as directory:
        table_path = Path(directory, path.name)
        with open_table_writer(table_path) as write_row:
            for row in (list(columns), *zip(*columns.values())):
                write_row(row)
        return table_path.read_bytes()
