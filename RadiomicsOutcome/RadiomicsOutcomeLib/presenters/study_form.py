"""The visible rows of the Study tab, and the items of its combo boxes and menus."""

from pathlib import Path

from .study import StudyPresenter
from .study_plan import BOX_STUDY_SIZES, TASKS, THRESHOLD_RULES, VALUE_MEANINGS

_TIME_UNITS = ("days", "weeks", "months", "years")
_INPUT_SET_LABELS = {
    "both": "radiomics and clinical",
    "radiomics": "radiomics only",
    "clinical": "clinical only",
}


def get_visible_rows(study: StudyPresenter) -> set[str]:
    """Return the labels of the rows that apply to the selected task, recipe and model."""
    settings, task = study.settings, study.settings.task
    fits_inputs = task in ("train", "compare_recipes")
    is_comparison = task in ("compare_recipes", "compare_models")
    has_one_model = task in ("train", "validate")
    transforms_tables = settings.reads_tables or task == "stack"
    is_harmonised = any(model["harmonised"] for model in study.selected_models)
    visibility = {
        "Task": True,
        "Model": task in ("validate", "add_centre"),
        "Models": task in ("compare_models", "ensemble"),
        "Study": task == "rerun",
        "Tables": task == "stack",
        "Patients": settings.reads_tables,
        "Clinical": settings.reads_tables,
        "Sheet": settings.reads_tables and settings.workbook_field,
        "ID column": transforms_tables,
        "IDs": task == "stack",
        "Recipe": task in ("train", "box_errors"),
        "Recipes": task == "compare_recipes",
        "Images": study.mixes_images_and_tables,
        "Time": study.has_times or study.fits_recipe,
        "Horizon": study.has_times and (study.fits_recipe or is_comparison),
        "Outcome": study.has_outcome,
        "Values": study.has_outcome and settings.event_value,
        "Inputs": fits_inputs,
        "Compare": task == "validate",
        "Recalibrate": task == "validate",
        "Size": task == "box_errors",
        "Groups": has_one_model,
        "Thresholds": has_one_model and settings.risk_groups in THRESHOLD_RULES,
        "Reference": is_comparison,
        "Predictions": has_one_model or is_comparison or task == "rerun",
        "Moved files": task == "rerun",
        "Filter": transforms_tables,
        "Rename": transforms_tables,
        "Columns": transforms_tables,
        "Patient": study.has_outcome,
        "Censoring": study.has_times,
        "Competing": study.has_times,
        "Harmonise": fits_inputs and not study.needs_images,
        "Centres": task == "validate" and is_harmonised,
        "Stability": fits_inputs and study.ranks_stability,
        "Validation": fits_inputs,
        "Report": has_one_model,
    }
    return {label for label, is_visible in visibility.items() if is_visible}


def _get_value_counts(study: StudyPresenter, column_name: str) -> dict[str, int]:
    column = study.columns.get(column_name)
    return column["values"] if column else {}


def list_value_choices(study: StudyPresenter) -> dict[tuple[str, str], str]:
    """Return a label for each (value, meaning) that can be assigned in the outcome column."""
    settings = study.settings
    labels = {
        value: f"{value} ({count})"
        for value, count in _get_value_counts(study, settings.status).items()
        if value != settings.event_value
    }
    return {
        (value, meaning): f"{label}: {text}"
        for value, label in (labels | {"": "empty cells"}).items()
        for meaning, text in VALUE_MEANINGS.items()
    }


def format_value_meanings(study: StudyPresenter) -> str:
    """Return the caption of the menu of assignments."""
    assignments = (
        f"{value or 'empty cells'}: {VALUE_MEANINGS[meaning]}"
        for value, meaning in study.settings.value_meanings.items()
    )
    return "; ".join(assignments) or "Assign the other values…"


def list_model_choices(study: StudyPresenter) -> dict[str, str]:
    """Return the label of each model that can be compared or averaged, by name or path."""
    labels = {name: model["title"] for name, model in study.session.models.items()}
    return labels | {name: Path(name).name for name in study.settings.models if name not in labels}


def list_recipe_choices(study: StudyPresenter) -> dict[str, str]:
    """Return the label of each recipe that can be compared, by name or path."""
    labels = {name: recipe["label"] for name, recipe in study.recipes.items()}
    return labels | {name: Path(name).name for name in study.settings.recipes if name not in labels}


def format_menu_captions(study: StudyPresenter) -> dict[str, str]:
    """Return the caption of each menu button."""
    settings = study.settings
    inputs_text = ", ".join(settings.inputs) or "No clinical column"
    repeat_paths = filter(None, (*settings.retest, *settings.delineations, settings.contours))
    repeats_text = ", ".join(Path(path).name for path in repeat_paths)
    return {
        "inputs": inputs_text,
        "compare": inputs_text,
        "values": format_value_meanings(study),
        "subgroups": ", ".join(settings.subgroups) or "No subgroups",
        "repeats": repeats_text or "From the cohort's contours",
        "recipes": ", ".join(Path(name).stem for name in settings.recipes) or "Choose recipes…",
        "models": ", ".join(Path(name).stem for name in settings.models) or "Choose models…",
        "centres": ", ".join(settings.centres) or "Add each centre's table…",
    }


def format_tables_text(study: StudyPresenter) -> str:
    """Return the text below the tables: their counts, or the files of the centres to stack."""
    if study.settings.task == "stack":
        return "\n".join(
            f"{name}: {' joined to '.join(Path(path).name for path in paths)}"
            for name, paths in study.settings.centres.items()
        )
    return study.cohort_text if study.settings.reads_tables else ""


def list_combo_box_items(study: StudyPresenter) -> dict[str, dict[str, str]]:
    """Return the labels by value of each combo box, keyed by its field of `StudySettings`."""
    settings = study.settings
    numeric_names = [name for name, column in study.columns.items() if column["is_numeric"]]
    categorical_names = [name for name, column in study.columns.items() if column["values"]]
    grouping_names = [name for name in categorical_names if name != settings.status]
    feature_names = study.tables["features"] if study.tables else []
    outcome_names = settings.time, settings.status
    status_counts = _get_value_counts(study, settings.status)
    is_time_optional = study.fits_recipe and not study.requires_times
    owner = "recipe" if study.fits_recipe else "model"
    items = {
        "task": {name: task.label for name, task in TASKS.items()},
        "model": {"": "Model…"}
        | {name: model["title"] for name, model in study.session.models.items()},
        "recipe": {name: summary["label"] for name, summary in study.recipes.items()},
        "time": {"": "None: a binary outcome" if is_time_optional else "Column…"}
        | {name: name for name in numeric_names},
        "censoring_time": {"": "In the time column"}
        | {name: name for name in numeric_names if name not in outcome_names},
        "time_unit": {"": "Unit…"} | {unit: f"in {unit}" for unit in _TIME_UNITS},
        "status": {"": "Column…"} | {name: name for name in categorical_names},
        "event_value": {"": _format_default_event(study)}
        | {value: f"event: {value} ({count})" for value, count in status_counts.items()},
        "competing": {"": "No competing event"}
        | {
            f"{name}={value}": f"{name} = {value}"
            for name in categorical_names
            for value in _get_value_counts(study, name)
            if (name, value) != (settings.status, settings.event_value)
        },
        "use": _list_input_sets(study),
        "harmonise": {"": "No"} | {name: f"by {name} (ComBat)" for name in grouping_names},
        "new_centres": {"harmonised": "Harmonise new centres", "raw": "Leave new centres raw"},
        "centre": {"": "by the recipe's folds"}
        | {name: f"by leaving out each {name}" for name in grouping_names},
        "split": {"": "No median split"}
        | {
            name: f"curves by {name}"
            for name in [*numeric_names, *feature_names]
            if name not in outcome_names
        },
        "box_study": {
            name: f"{size.box_count} boxes, {size.refit_count:,} refits"
            for name, size in BOX_STUDY_SIZES.items()
        },
        "risk_groups": {"": f"The {owner}'s risk groups"}
        | {str(count): f"{count} risk groups of equal size" for count in (2, 3, 4)}
        | {rule: f"Risk groups by {rule}" for rule in THRESHOLD_RULES},
        "recalibration": {
            "": "No",
            "baseline": "The baseline hazard or intercept",
            "slope": "The baseline and the slope",
        },
        "reference": {"": "None: compare every pair"}
        | {name: Path(name).stem for name in settings.selected_recipes + settings.selected_models},
        "predictions": {"": "No file", "csv": "Write as CSV", "xlsx": "Write as XLSX"},
        "patient_column": {"": "Detect repeated rows"}
        | ({study.tables["id_column"]: "Each row is another patient"} if study.tables else {})
        | {name: f"named by {name}" for name in study.columns},
        "id_prefix": {"": "Unchanged", "centre": "Prefixed with the centre"},
    }
    # A restored choice stays visible while its file is missing.
    for name, labels in items.items():
        value = getattr(settings, name)
        labels.setdefault(value, Path(value).name if name in ("model", "recipe") else value)
    return items


def _format_default_event(study: StudyPresenter) -> str:
    if not study.default_event_value:
        return "The event is…"
    # A model's own coding takes precedence in a column of the name that it was trained on.
    return f"default: {study.default_event_value}" if study.fits_recipe else "default coding"


def _list_input_sets(study: StudyPresenter) -> dict[str, str]:
    if study.settings.task == "compare_recipes":
        return {"": "as in each recipe"} | _INPUT_SET_LABELS
    default_use = next((recipe["use"] for recipe in study.selected_recipes), "both")
    return {"" if use == default_use else use: text for use, text in _INPUT_SET_LABELS.items()}
