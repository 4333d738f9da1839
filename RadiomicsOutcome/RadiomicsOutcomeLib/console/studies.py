"""The console's methods that train and validate models.

Their keyword arguments are those of `radiomics_outcome.train_model` and `validate_model` in
camelCase, and docs/studies.md explains each. `progress` is called with the completed and total
step counts.
"""

from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from typing import Any

from radiomics_outcome.core.progress import Progress
from radiomics_outcome.core.study_options import (
    BoxErrorOptions,
    CentreOptions,
    ComparisonOptions,
    RerunOptions,
    StackingOptions,
    TrainingOptions,
    ValidationOptions,
    expand_options,
    list_options,
)
from radiomics_outcome.ipc.requests import (
    AddCentreRequest,
    BoxErrorsRequest,
    CompareRequest,
    RerunRequest,
    StackTablesRequest,
    TrainRequest,
    ValidateRequest,
)
from radiomics_outcome.ipc.study_replies import AddCentreReply, RerunReply, StudyMetrics

from ..worker_client import WorkerClient
from .arguments import PathArgument, serialise_path
from .connection import call_worker, get_console_name


class StudyMethods:
    """Training, external validation, comparison, reruns, stacking and the smaller studies."""

    def __init__(self, worker: WorkerClient) -> None:
        self._worker = worker

    @expand_options(list_options(TrainingOptions, get_console_name))
    def train(
        self,
        features: PathArgument | None = None,
        out: PathArgument = "model.romodel",
        *,
        progress: Progress | None = None,
        **arguments: Any,
    ) -> StudyMetrics:
        """Cross-validate and fit a recipe, and write the model file.

        The other arguments are those of `radiomics_outcome.train_model`, in camelCase.

        Args:
            features: The feature table. A recipe that learns from images takes `cohort` instead.
            out: The model file to write.
            recipe: A built-in recipe's name, or a path; by default `auto`.
            report: The directory for the report, if one is to be written.

        Returns:
            The content of the report's `metrics.json`.
        """
        options = _serialise_options(TrainingOptions, arguments | {"out": out})
        return call_worker(self._worker, TrainRequest(serialise_path(features), options), progress)

    @expand_options(list_options(ValidationOptions, get_console_name))
    def validate(
        self,
        model: PathArgument,
        *,
        features: PathArgument | None = None,
        progress: Progress | None = None,
        **arguments: Any,
    ) -> StudyMetrics:
        """Validate a fitted model on external patients, without refitting it.

        The other arguments are those of `radiomics_outcome.validate_model`, in camelCase.

        Args:
            model: A built-in model's name, or a path.
            cohort: A cohort file of images, as an alternative to the table in `features`.
            out: The path for a copy of the model that records this validation, if any.
            report: The directory for the report, if one is to be written.

        Returns:
            The content of the report's `metrics.json`.
        """
        options = _serialise_options(ValidationOptions, arguments)
        request = ValidateRequest(fspath(model), serialise_path(features), options)
        return call_worker(self._worker, request, progress)["metrics"]

    @expand_options(list_options(ComparisonOptions, get_console_name))
    def compare(
        self,
        features: PathArgument | None = None,
        *,
        progress: Progress | None = None,
        **arguments: Any,
    ) -> StudyMetrics:
        """Compare `recipes` on the same folds, or frozen `models` on the same patients.

        The arguments are those of `radiomics_outcome.compare_models`, in camelCase.

        Returns:
            The content of the report's `metrics.json`, with `results` and `differences`.
        """
        options = _serialise_options(ComparisonOptions, arguments)
        return call_worker(
            self._worker, CompareRequest(serialise_path(features), options), progress
        )

    @expand_options(list_options(RerunOptions, get_console_name))
    def rerun(
        self, study: PathArgument, *, progress: Progress | None = None, **arguments: Any
    ) -> RerunReply:
        """Run a study again, and check that its numbers are the same.

        Args:
            study: The study's report directory, or its `rerun.json`.
            report: The directory for a new report, if one is to be written. So are `out`, the
                model file, and `predictions`.
            files: The new paths of inputs that have moved, by label, such as `features`.

        Returns:
            Whether the numbers are `identical`, the `changes` since, and the new `metrics`.
        """
        request = RerunRequest(fspath(study), _serialise_options(RerunOptions, arguments))
        return call_worker(self._worker, request, progress)

    @expand_options(list_options(StackingOptions, get_console_name))
    def stackTables(
        self, tables: Mapping[str, PathArgument], out: PathArgument, **arguments: Any
    ) -> list[str]:
        """Write the tables of several centres as one, with a column of their names.

        The other arguments are those of `radiomics_outcome.stack_tables`, in camelCase.

        Args:
            tables: A feature table, a clinical table or a cohort file, by the name of its centre.
            out: The table to write.
            clinical: A table to join to that of the same centre first, by the centre's name.

        Returns:
            Sentences on how the tables were read, and on the rows and columns that were left out.
        """
        paths = {name: fspath(path) for name, path in tables.items()}
        given = {name: value for name, value in arguments.items() if value is not None}
        options = _serialise_options(StackingOptions, given)
        return call_worker(self._worker, StackTablesRequest(paths, fspath(out), options))

    @expand_options(list_options(CentreOptions, get_console_name))
    def addCentre(
        self,
        model: PathArgument,
        out: PathArgument,
        *,
        features: PathArgument | None = None,
        progress: Progress | None = None,
        **arguments: Any,
    ) -> AddCentreReply:
        """Extend a harmonised model to the centres of new patients. No outcome is needed.

        The other arguments name the patients, as for `validate`.

        Args:
            model: The path of a model that was trained with `harmonise`.
            out: The path for the extended copy.

        Returns:
            The new `centres`, the number of `patients` used, and those that `failed`.
        """
        options = _serialise_options(CentreOptions, arguments | {"out": out})
        request = AddCentreRequest(fspath(model), serialise_path(features), options)
        return call_worker(self._worker, request, progress)

    @expand_options(list_options(BoxErrorOptions, get_console_name))
    def boxErrors(
        self, cohort: PathArgument, *, progress: Progress | None = None, **arguments: Any
    ) -> StudyMetrics:
        """Measure how errors in the placement of bounding boxes affect a recipe's performance.

        The other arguments name the clinical data and the outcome, as for `train`.

        Args:
            cohort: A cohort file with images and contours.
            boxes: The number of perturbed boxes per patient for each size of error.
            refits: The number of model fits for each size of error.
            heldOut: `COLUMN=VALUE`, which marks the test patients; by default, a seeded third.
            report: The directory for the report, if one is to be written.

        Returns:
            The content of the report's `metrics.json`.
        """
        options = _serialise_options(BoxErrorOptions, arguments)
        return call_worker(self._worker, BoxErrorsRequest(fspath(cohort), options), progress)


def _serialise_options(schema: type, arguments: Mapping[str, Any]) -> Any:
    """Return the console's keyword `arguments` as the TypedDict `schema`, with paths as strings."""
    key_by_name = {get_console_name(key): key for key in schema.__annotations__}
    return {key_by_name[name]: _serialise_value(value) for name, value in arguments.items()}


def _serialise_value(value: object) -> object:
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, Mapping):
        return {key: _serialise_value(item) for key, item in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_serialise_value(item) for item in value]
    return value
