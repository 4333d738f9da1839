"""The labels of the panel's controls, by which the worker's error messages name parameters."""

from radiomics_outcome.core.parameters import Spellings

_CONTROL_LABELS: Spellings = {
    "censoring_time": "Censoring",
    "centre": "Validation",
    "clinical": "Clinical",
    "cohort": "Patients",
    "columns": "Columns",
    "compare": "Compare",
    "competing": "Competing",
    "event": "Outcome",
    "event_value": "Outcome",
    "features": "Patients",
    "harmonise": "Harmonise",
    "horizon": "Horizon",
    "id_column": "ID column",
    "images": "Images",
    "inputs": "Inputs",
    "label": "Outcome",
    "missing_value": "Values",
    "model": "Model",
    "no_event_value": "Values",
    "protocol": "Protocol",
    "recipe": "Recipe",
    "regions": "Regions",
    "time": "Time",
    "time_unit": "Time",
    "use": "Inputs",
}
PANEL_SPELLINGS: Spellings = {name: f"‘{label}’" for name, label in _CONTROL_LABELS.items()}
