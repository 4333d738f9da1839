"""The settings of the Study tab."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple


class Task(NamedTuple):
    """A task's label, the text of its button, and the default name of its output."""

    label: str
    button_text: str
    output_name: str


class BoxStudySize(NamedTuple):
    """The numbers of perturbed boxes and of model fits for each size of error."""

    box_count: int
    refit_count: int


TASKS = {
    "train": Task("Train a model", "Train…", "model.romodel"),
    "validate": Task("Validate or recalibrate a model", "Validate…", "copy.romodel"),
    "compare_recipes": Task("Compare recipes", "Compare…", "comparison.study"),
    "compare_models": Task("Compare frozen models", "Compare…", "comparison.study"),
    "ensemble": Task("Build an ensemble of models", "Build…", "ensemble.romodel"),
    "stack": Task("Stack the tables of several centres", "Stack…", "stacked.csv"),
    "rerun": Task("Rerun a study", "Rerun…", "rerun.romodel"),
    "add_centre": Task("Add a centre to a harmonised model", "Add…", "copy.romodel"),
    "box_errors": Task("Study the effect of box errors", "Run…", "box-errors.study"),
}
# The values of `risk_groups` that take `group_thresholds`.
THRESHOLD_RULES = ("quantiles", "probabilities")
BOX_STUDY_SIZES = {"full": BoxStudySize(100, 1000), "quick": BoxStudySize(10, 30)}
VALUE_MEANINGS = {"event": "the event", "no_event": "no event", "missing": "unknown"}
# The settings that determine which tables are read.
_TABLE_FIELDS = ("features", "clinical", "sheet", "id_column", "columns", "rename", "filters")
# The settings that name one column.
_COLUMN_FIELDS = (
    *("time", "censoring_time", "status", "competing"),
    *("harmonise", "centre", "split", "patient_column"),
)
# The settings that are valid only for the current patients.
_TABLE_DEPENDENT_FIELDS = (
    *_COLUMN_FIELDS,
    *("time_unit", "horizon", "event_value", "value_meanings", "inputs", "subgroups"),
    *("retest", "delineations", "contours", "cohort"),
)
_BOX_STUDY_RECIPE = "liu-2021"
_GENERIC_FILE_STEMS = ("features", "clinical", "cohort")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


@dataclass(frozen=True)
class StudySettings:
    """The value of each control of the Study tab. An empty string means that none is chosen.

    A scene stores them by field name, so renaming a field breaks saved scenes.

    Attributes:
        task: A key of `TASKS`.
        features: A feature table or a cohort file.
        status: The event column, or without a `time` the label column.
        value_meanings: A key of `VALUE_MEANINGS` for each other value of `status`.
        new_centres: Whether a validation's new centres are `harmonised` or left `raw`.
        split: A column at whose median the report splits survival curves.
        box_study: A key of `BOX_STUDY_SIZES`.
        recipes: The recipes to compare.
        models: The models to compare or to average.
        reference: The one of those with which all others are compared.
        cohort: The cohort file, if recipes on images are compared with recipes on `features`.
        rename: `NEW=OLD` items. These, `filters` and `moved_files` are separated by semicolons.
        risk_groups: A number of equal groups, or one of `THRESHOLD_RULES`.
        recalibration: `baseline`, or `slope` for the baseline and the slope.
        predictions: The suffix of the predictions file.
        centres: The tables to stack, by centre: its first table, and optionally a clinical one.
        id_prefix: `centre` to prefix each stacked id with its centre.
        study: The `rerun.json` to rerun.
    """

    task: str = "train"
    model: str = ""
    features: str = ""
    clinical: str = ""
    sheet: str = ""
    id_column: str = ""
    columns: str = ""
    recipe: str = "auto"
    time: str = ""
    censoring_time: str = ""
    time_unit: str = ""
    horizon: str = ""
    status: str = ""
    event_value: str = ""
    value_meanings: dict[str, str] = field(default_factory=dict)
    competing: str = ""
    inputs: list[str] = field(default_factory=list)
    use: str = ""
    harmonise: str = ""
    new_centres: str = "harmonised"
    retest: list[str] = field(default_factory=list)
    delineations: list[str] = field(default_factory=list)
    contours: str = ""
    centre: str = ""
    subgroups: list[str] = field(default_factory=list)
    split: str = ""
    box_study: str = "full"
    recipes: list[str] = field(default_factory=lambda: ["auto"])
    models: list[str] = field(default_factory=list)
    reference: str = ""
    cohort: str = ""
    rename: str = ""
    filters: str = ""
    patient_column: str = ""
    risk_groups: str = ""
    group_thresholds: str = ""
    recalibration: str = ""
    predictions: str = ""
    centres: dict[str, list[str]] = field(default_factory=dict)
    id_prefix: str = ""
    study: str = ""
    moved_files: str = ""

    @property
    def table_key(self) -> tuple[str, ...]:
        """The settings that determine which rows and columns are read."""
        return tuple(getattr(self, name) for name in _TABLE_FIELDS)

    @property
    def reads_tables(self) -> bool:
        """Whether the task reads `features` and `clinical`."""
        return self.task not in ("ensemble", "stack", "rerun")

    @property
    def selected_recipes(self) -> list[str]:
        """The recipes that the task fits."""
        if self.task == "compare_recipes":
            return self.recipes
        return [self.recipe] if self.task in ("train", "box_errors") else []

    @property
    def selected_models(self) -> list[str]:
        """The models that the task reads."""
        if self.task in ("compare_models", "ensemble"):
            return self.models
        return [self.model] if self.model and self.task in ("validate", "add_centre") else []

    @property
    def workbook_field(self) -> Literal["clinical", "features"] | None:
        """The table that `sheet` applies to, or None if neither is a workbook."""
        if self.clinical.lower().endswith(_WORKBOOK_SUFFIXES):
            return "clinical"
        return "features" if self.features.lower().endswith(_WORKBOOK_SUFFIXES) else None

    def get_table_path(self, name: Literal["clinical", "features"]) -> str | None:
        """Return the path of the table `name`, with `sheet` appended if it is the workbook."""
        path: str = getattr(self, name)
        return (
            f"{path}#{self.sheet}" if self.sheet and name == self.workbook_field else path or None
        )

    def add_centre(self, path: str) -> dict[str, list[str]]:
        """Return `centres` with the table at `path`, named after its file or else its directory."""
        stem = Path(path).name.partition(".")[0]
        is_ambiguous = stem.lower() in _GENERIC_FILE_STEMS or stem in self.centres
        name = base_name = Path(path).parent.name if is_ambiguous else stem
        number = 1
        while name in self.centres:
            number += 1
            name = f"{base_name}-{number}"
        return self.centres | {name: [path]}

    def remove_unknown_columns(self, columns: Collection[str]) -> tuple["StudySettings", list[str]]:
        """Return a copy that names only `columns`, and the names that were removed."""
        names = {key: getattr(self, key) for key in _COLUMN_FIELDS}
        names["competing"] = self.competing.partition("=")[0]
        unknown = {*names.values(), *self.inputs, *self.subgroups} - {*columns, ""}
        changes: dict[str, Any] = {key: "" for key, name in names.items() if name in unknown}
        for key in ("inputs", "subgroups"):
            changes[key] = [name for name in getattr(self, key) if name not in unknown]
        return self.apply_changes(changes), sorted(unknown)

    def get_values(self, meaning: str) -> list[str]:
        """Return the values of `status` that were assigned `meaning`."""
        return [value for value, assigned in self.value_meanings.items() if assigned == meaning]

    def toggle_meaning(self, value: str, meaning: str) -> dict[str, str]:
        """Return `value_meanings` with `meaning` assigned to `value`, or unassigned if it was."""
        others = {key: assigned for key, assigned in self.value_meanings.items() if key != value}
        return others if self.value_meanings.get(value) == meaning else others | {value: meaning}

    def apply_changes(self, changes: dict[str, Any]) -> "StudySettings":
        """Return a copy with `changes`, by field name, and with the settings they invalidate reset.

        Outcome columns are removed from `inputs`.
        """
        resets: dict[str, Any] = {}
        if changes.keys() & {"features", "clinical", "sheet"}:
            resets = {name: getattr(StudySettings(), name) for name in _TABLE_DEPENDENT_FIELDS}
            resets["sheet"] = ""
        if "status" in changes:
            resets |= {"event_value": "", "competing": ""}
        if changes.keys() & {"status", "event_value"}:
            resets["value_meanings"] = {}
        if "recipe" in changes:
            resets["use"] = ""
        if "task" in changes:
            resets |= {"use": "", "risk_groups": "", "recalibration": "", "reference": ""}
        if self.reference not in changes.get("recipes", changes.get("models", [self.reference])):
            resets["reference"] = ""
        if "risk_groups" in changes:
            resets["group_thresholds"] = ""
        if "study" in changes:
            resets["moved_files"] = ""
        if changes.get("task") == "box_errors":
            resets["recipe"] = _BOX_STUDY_RECIPE
        elif "task" in changes and (self.task, self.recipe) == ("box_errors", _BOX_STUDY_RECIPE):
            resets["recipe"] = StudySettings.recipe
        settings = replace(self, **resets | changes)
        competing_column = settings.competing.partition("=")[0]
        outcome_columns = settings.time, settings.censoring_time, settings.status, competing_column
        inputs = [name for name in settings.inputs if name not in outcome_columns]
        return replace(settings, inputs=inputs)
