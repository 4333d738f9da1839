"""The Study tab's presenter: its settings, the summaries of what they name, and its result."""

from dataclasses import replace
from html import escape
from typing import Any

from radiomics_outcome.core.errors import InputError, format_list
from radiomics_outcome.ipc.replies import ModelSummary
from radiomics_outcome.ipc.requests import (
    DescribeRecipesRequest,
    DescribeTablesRequest,
    LoadModelRequest,
)
from radiomics_outcome.ipc.study_replies import ColumnSummary, RecipeSummary, TablesSummary

from .coroutines import WorkerCoroutine, send_request
from .session import Session
from .study_options import build_patient_arguments
from .study_plan import THRESHOLD_RULES, StudySettings
from .study_storage import is_missing_file, load_study_settings, save_study_settings
from .study_tasks import TASK_RUNNERS, StudyTaskResult


class StudyPresenter:
    """The Study tab's state. Any change of `settings` clears `result`.

    Attributes:
        recipes: The summary of each recipe loaded so far, by name or path.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.recipes: dict[str, RecipeSummary] = {}
        # The settings as last stored or loaded here. They differ after a scene is opened or closed.
        self._known_settings = StudySettings()
        self._tables_by_key: dict[tuple[str, ...], TablesSummary] = {}
        self._result: tuple[StudySettings, StudyTaskResult] | None = None

    @property
    def settings(self) -> StudySettings:
        """The settings in the scene."""
        return load_study_settings(self.session.patient.scene)

    @property
    def tables(self) -> TablesSummary | None:
        """The summary of the selected tables, or None until they are read."""
        return self._tables_by_key.get(self.settings.table_key)

    @property
    def result(self) -> StudyTaskResult | None:
        """The result of the current settings, if the task has run."""
        return self._result[1] if self._result and self._result[0] == self.settings else None

    def update_settings(self, **changes: Any) -> None:
        """Apply `changes` to fields of `settings`, and queue the loading of what they name."""
        if changes.keys() & {"features", "clinical", "columns"}:
            self._tables_by_key = {}
        self._replace_settings(self.settings.apply_changes(changes))

    def select_file(self, name: str, path: str) -> None:
        """Set the field `name` to `path`. If that replaces a missing file, the other fields stay."""
        changes: dict[str, Any] = {name: path}
        if is_missing_file(getattr(self.settings, name)):
            self._replace_settings(replace(self.settings, **changes))
            return
        if name == "features" and self.settings.features:
            # These were selected for the previous table.
            changes |= {"clinical": "", "columns": "", "rename": "", "filters": ""}
        self.update_settings(**changes)

    def rename_centre(self, name: str, new_name: str) -> None:
        """Rename one of the centres to stack, unless `new_name` is empty."""
        centres = self.settings.centres
        if new_name in centres.keys() - {name}:
            raise InputError(f"Another centre is named {new_name}; choose a different name.")
        if new_name:
            renamed = {new_name if key == name else key: centres[key] for key in centres}
            self.update_settings(centres=renamed)

    def train_on_table(self, path: str) -> None:
        """Select the stacked table at `path` for training. Its columns and rows are final."""
        resets = dict.fromkeys(("clinical", "columns", "id_column", "rename", "filters"), "")
        self.update_settings(task="train", features=path, **resets)

    def follow_scene(self) -> None:
        """Queue the loading of what the settings name, if opening a scene has replaced them."""
        if self.settings != self._known_settings:
            self._known_settings, self._tables_by_key = self.settings, {}
            self.session.queue_command(self.load_summaries())

    def _replace_settings(self, settings: StudySettings) -> None:
        self._store_settings(settings)
        self.session.queue_command(self.load_summaries())

    def _store_settings(self, settings: StudySettings) -> None:
        save_study_settings(self.session.patient.scene, settings)
        self._known_settings, self._result = settings, None

    def load_summaries(self) -> WorkerCoroutine[None]:
        """Load the summaries of the selected recipes, models and tables whose files exist."""
        if not self.recipes:
            self.recipes = yield from send_request(DescribeRecipesRequest())
        if names := [name for name in self.settings.selected_recipes if not is_missing_file(name)]:
            self.recipes |= yield from send_request(DescribeRecipesRequest(names))
        for name in self.settings.selected_models:
            if not is_missing_file(name):
                self.session.models[name] = yield from send_request(LoadModelRequest(name))
        settings = self.settings
        if not (settings.reads_tables and settings.features):
            return
        if any(map(is_missing_file, (settings.features, settings.clinical, settings.columns))):
            self._tables_by_key = {}
        elif not self.tables:
            request = DescribeTablesRequest(build_patient_arguments(settings))
            self._tables_by_key = {settings.table_key: (yield from send_request(request))}
            self._remove_unknown_columns()

    def _remove_unknown_columns(self) -> None:
        if tables := self.tables:
            columns = [tables["id_column"], *tables["columns"], *tables["features"]]
            settings, names = self.settings.remove_unknown_columns(columns)
            if names:
                self._store_settings(settings)
                self.session.error_message = (
                    f"The tables have no column {format_list(names)}, so that choice was cleared."
                )

    @property
    def fits_recipe(self) -> bool:
        """Whether the task fits recipes, as opposed to using fitted models."""
        return self.settings.task in ("train", "compare_recipes", "box_errors")

    @property
    def has_outcome(self) -> bool:
        """Whether the task reads an outcome."""
        return self.settings.reads_tables and self.settings.task != "add_centre"

    @property
    def selected_recipes(self) -> list[RecipeSummary]:
        """The task's recipes that are loaded."""
        names = self.settings.selected_recipes
        return [self.recipes[name] for name in names if name in self.recipes]

    @property
    def selected_models(self) -> list[ModelSummary]:
        """The task's models that are loaded."""
        models = self.session.models
        return [models[name] for name in self.settings.selected_models if name in models]

    @property
    def requires_times(self) -> bool:
        """Whether a time column is required. It is assumed to be until the summaries are loaded."""
        needs = [recipe["has_times"] for recipe in self.selected_recipes]
        needs += [model["takes_times"] for model in self.selected_models]
        return self.has_outcome and (any(needs) or not needs)

    @property
    def has_times(self) -> bool:
        """Whether the outcome has a time. A classifier's does if a time column is chosen."""
        return self.requires_times or (self.fits_recipe and bool(self.settings.time))

    @property
    def ranks_stability(self) -> bool:
        """Whether a selected recipe has a stability step."""
        return any(recipe["ranks_stability"] for recipe in self.selected_recipes)

    @property
    def default_event_value(self) -> str:
        """The event value of a plain 0/1 or yes/no outcome column, or else an empty string."""
        column = self.columns.get(self.settings.status)
        return column["default_event_value"] if column else ""

    @property
    def columns(self) -> dict[str, ColumnSummary]:
        """The clinical columns of the tables."""
        return self.tables["columns"] if self.tables else {}

    @property
    def is_cohort(self) -> bool:
        """Whether the selected table is a cohort file."""
        return bool(self.tables and self.tables["is_cohort"])

    @property
    def needs_images(self) -> bool:
        """Whether the task needs a cohort file instead of a feature table."""
        takes_images = {recipe["takes_images"] for recipe in self.selected_recipes}
        return takes_images == {True} or self.settings.task == "box_errors"

    @property
    def mixes_images_and_tables(self) -> bool:
        """Whether recipes on images are compared with recipes on a feature table."""
        return len({recipe["takes_images"] for recipe in self.selected_recipes}) > 1

    @property
    def reads_images(self) -> bool:
        """Whether the task will read the images of the selected cohort file."""
        return self.is_cohort and (self.needs_images or not self.fits_recipe)

    @property
    def missing_input(self) -> str:
        """A file that is missing, or the next setting to choose, or an empty string."""
        for path in filter(is_missing_file, self._list_input_paths()):
            return (
                f"{path} has been moved or deleted; restore it, or choose it again. The other "
                "choices are kept."
            )
        is_missing = self._check_sources() | (self._check_outcome() if self.has_outcome else {})
        return next((f"Choose {name}." for name in is_missing if is_missing[name]), "")

    def _list_input_paths(self) -> list[str]:
        settings = self.settings
        paths = [*settings.selected_recipes, *settings.selected_models]
        if settings.reads_tables:
            paths += [settings.features, settings.clinical, settings.columns]
        if self.mixes_images_and_tables:
            paths.append(settings.cohort)
        if self.ranks_stability:
            paths += [*settings.retest, *settings.delineations, settings.contours]
        if settings.task == "stack":
            paths += [path for tables in settings.centres.values() for path in tables]
            paths.append(settings.columns)
        return [settings.study] if settings.task == "rerun" else paths

    def _check_sources(self) -> dict[str, object]:
        """Return whether each of the task's recipes, models and tables is missing, by its name."""
        settings, task = self.settings, self.settings.task
        recipe_count, model_count = len(self.selected_recipes), len(self.selected_models)
        return {
            "a model": task in ("validate", "add_centre") and not model_count,
            "at least two models": task in ("compare_models", "ensemble") and model_count < 2,
            "the tables of at least two centres": task == "stack" and len(settings.centres) < 2,
            "the rerun.json in a study's report": task == "rerun" and not settings.study,
            "a cohort file": self.needs_images and not self.is_cohort,
            "a table of features": settings.reads_tables and not self.tables,
            "at least two recipes": task == "compare_recipes" and recipe_count < 2,
            "a recipe": self.fits_recipe and not recipe_count,
            "the cohort file under ‘Images’": self.mixes_images_and_tables and not settings.cohort,
        }

    def _check_outcome(self) -> dict[str, object]:
        """Return whether each setting of the outcome is missing. The time unit has no default."""
        settings = self.settings
        needs_horizon = settings.time and not all(
            recipe["has_times"] or recipe["adapts_to_outcome"] for recipe in self.selected_recipes
        )
        needs_competing_event = any(model["competing"] for model in self.selected_models)
        needs_thresholds = settings.risk_groups in THRESHOLD_RULES
        return {
            "the time column": self.has_times and not settings.time,
            "the unit of time": self.has_times and not settings.time_unit,
            "the prediction horizon": needs_horizon and not settings.horizon,
            "the outcome column": not settings.status,
            "the value that means the event": not (
                settings.event_value or self.default_event_value
            ),
            "the competing event": needs_competing_event and not settings.competing,
            "the thresholds of the risk groups": needs_thresholds and not settings.group_thresholds,
        }

    @property
    def cohort_text(self) -> str:
        """The counts of patients, features and exclusions, followed by the tables' warnings."""
        if not self.tables:
            return ""
        feature_count = len(self.tables["features"])
        content = "with images" if self.is_cohort else f"{feature_count} radiomic features"
        exclusions = "".join(
            f"; {count} {reason}" for reason, count in self.tables["excluded_counts"].items()
        )
        counts = f"{self.tables['patient_count']} patients, {content}{exclusions}."
        return " ".join([counts, *self.tables["warnings"]])

    @property
    def result_html(self) -> str:
        """The result's summary as rich text, or else the missing input."""
        if not self.result:
            return escape(self.missing_input, quote=False)
        headline, *other_lines = map(escape, self.result.summary_lines)
        return "<br>".join([f"<b>{headline}</b>", *other_lines])

    def run_task(self, path: str) -> WorkerCoroutine[None]:
        """Run the selected task, and set `result` unless the settings change in the meantime.

        Args:
            path: The model file or the stacked table to write. The report goes beside it, into
                `STEM-report`, and the predictions into `STEM-predictions.csv`. A comparison and
                the box-error study write nothing at `path` itself.
        """
        if self.missing_input:
            raise InputError(self.missing_input)
        settings = self.settings
        self._result = None
        result = yield from TASK_RUNNERS[settings.task](self, path)
        self.session.confirmation = f"Saved {format_list(result.output_names)}."
        if result.model_path:
            self.session.models[path] = yield from send_request(LoadModelRequest(path))
            # The open patient may have been scored with the file that was just replaced.
            state = self.session.patient.state
            if path in (state.model, *state.compared):
                self.session.recompute_results()
        self._result = settings, result
