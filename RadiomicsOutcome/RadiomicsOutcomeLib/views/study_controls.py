"""The Study tab's controls and their layout. A control's key is a field of `StudySettings`."""

from typing import NamedTuple

from .model import MODEL_FILTER


class FileButtonSpec(NamedTuple):
    """A button that shows a file's name, or `placeholder` if none is selected."""

    placeholder: str
    tooltip: str
    name_filter: str


TABLE_FILTER = "Tables (*.csv *.tsv *.txt *.xlsx *.xlsm *.gz)"
RECIPE_FILTER = "Recipes (*.yaml *.yml *.json)"
FILE_BUTTONS = {
    "features": FileButtonSpec(
        "Choose a table…", "One row per patient: features, or image paths.", TABLE_FILTER
    ),
    "clinical": FileButtonSpec(
        "None; choose a table…", "A second table with outcomes and clinical values.", TABLE_FILTER
    ),
    "cohort": FileButtonSpec(
        "Choose a cohort file…", "The images of the same patients, for networks.", TABLE_FILTER
    ),
    "columns": FileButtonSpec(
        "None; choose a file…",
        "Derived columns: durations from dates, and recoded categories.",
        "YAML (*.yaml *.yml)",
    ),
    "study": FileButtonSpec(
        "Choose a rerun.json…",
        "It is in a study's report directory, or beside an ensemble.",
        "Study configurations (*rerun*.json)",
    ),
}
# The setting and the name filter of each button that opens a file into a combo box.
OPEN_BUTTONS = {"openStudyModel": ("model", MODEL_FILTER), "openRecipe": ("recipe", RECIPE_FILTER)}
# The placeholder and the tooltip of each text field.
TEXT_FIELDS = {
    "id_column": ("the first column", ""),
    "sheet": ("the only one, or NAME,NAME to stack them", ""),
    "horizon": ("in the time unit", ""),
    "group_thresholds": (
        "such as 0.1, 0.3",
        "One to three increasing values between 0 and 1. A survival model's probabilities refer "
        "to the horizon, or to a time after @, as in 0.1, 0.3 @730.",
    ),
    "filters": (
        "such as site == oropharynx; age >= 18",
        "Conditions that every row must meet, separated by semicolons. Also T in [T1, T2], and "
        "HPV is not missing.",
    ),
    "rename": ("NEW=OLD; NEW=OLD", "Renames columns for this study. The files are not changed."),
    "moved_files": ("such as features=PATH", "The new paths of inputs, separated by semicolons."),
}
COMBO_BOX_TOOLTIPS = {
    "task": "",
    "model": "The model's file is not changed; the result is saved as a copy.",
    "recipe": "How the model is fitted and validated.",
    "time": "The time to the event, or to the last follow-up.",
    "time_unit": "The unit of the time column.",
    "status": "The column that indicates whether the event occurred.",
    "event_value": "The value that indicates the event. By default it is 1 or yes, or the value "
    "with which a model was trained on a column of this name.",
    "censoring_time": "The times of censored patients, if they are in a second column.",
    "competing": "A competing event, such as death, after which the outcome cannot occur.",
    "use": "The model's inputs. Clinical columns that it does not use form a baseline model.",
    "harmonise": "The column of centres or scanners whose batch effects ComBat removes.",
    "new_centres": "Harmonising a new centre needs 20 of its patients, and none of their outcomes.",
    "centre": "With a column of centres, validation is leave-one-centre-out.",
    "split": "Also plot survival curves split at this column's median.",
    "box_study": "The number of boxes and refits for each error magnitude.",
    "risk_groups": "The cut-offs are fixed on the training patients.",
    "recalibration": "Refits the saved copy's probabilities to these patients.",
    "reference": "Compare all the others with this one only.",
    "predictions": "Each patient's id, scores and probabilities, in a file beside the report.",
    "patient_column": "Rows of one patient, such as several nodules, stay in one fold.",
    "id_prefix": "A prefix is needed if the centres use the same ids for different patients.",
}
ADVANCED_SECTION = "Advanced"
# The controls by section title and row label. `get_visible_rows` uses those labels.
LAYOUT = {
    "Task and tables": {
        "Task": ["task"],
        "Model": ["model", "openStudyModel"],
        "Models": ["models"],
        "Study": ["study"],
        "Tables": ["centres"],
        "Patients": ["features"],
        "Clinical": ["clinical"],
        "Sheet": ["sheet"],
        "ID column": ["id_column"],
        "IDs": ["id_prefix"],
    },
    "Recipe and outcome": {
        "Recipe": ["recipe", "openRecipe"],
        "Recipes": ["recipes"],
        "Images": ["cohort"],
        "Time": ["time", "time_unit"],
        "Horizon": ["horizon"],
        "Outcome": ["status", "event_value"],
        "Values": ["values"],
        "Inputs": ["inputs", "use"],
        "Compare": ["compare"],
        "Recalibrate": ["recalibration"],
        "Size": ["box_study"],
    },
    ADVANCED_SECTION: {
        "Groups": ["risk_groups"],
        "Thresholds": ["group_thresholds"],
        "Reference": ["reference"],
        "Predictions": ["predictions"],
        "Moved files": ["moved_files"],
        "Filter": ["filters"],
        "Rename": ["rename"],
        "Columns": ["columns"],
        "Patient": ["patient_column"],
        "Censoring": ["censoring_time"],
        "Competing": ["competing"],
        "Harmonise": ["harmonise"],
        "Centres": ["new_centres"],
        "Stability": ["repeats"],
        "Validation": ["centre"],
        "Report": ["subgroups", "split"],
    },
}
