"""The clinical form: the merged inputs of several models, and the values that they share.

Inputs share a value if they have the same name and compatible units, so an age in years never
reaches a model that takes months.
"""

import re
from collections.abc import Iterable

from radiomics_outcome.ipc.replies import ClinicalInputSummary, ModelSummary

from .panel_state import PanelState

_CATEGORY = "category"
_UNKNOWN_LEVEL = "unknown"
_TNM_LEVEL = re.compile(r"[tnm]\d[a-d]?")


def _get_unit(clinical_input: ClinicalInputSummary) -> str:
    return _CATEGORY if clinical_input["levels"] else clinical_input["unit"].casefold()


def _are_units_compatible(first: str, second: str) -> bool:
    """A number without a stated unit is compatible with any other number."""
    return first == second or ("" in (first, second) and _CATEGORY not in (first, second))


def _get_value_key(state: PanelState, clinical_input: ClinicalInputSummary) -> str:
    name, unit = clinical_input["name"], _get_unit(clinical_input)
    is_shared = _are_units_compatible(state.value_units.get(name, unit), unit)
    return name if is_shared else f"{name} ({unit})"


def get_clinical_value(state: PanelState, clinical_input: ClinicalInputSummary) -> str:
    """Return the text that was entered for `clinical_input`, or an empty string."""
    return state.values.get(_get_value_key(state, clinical_input), "")


def set_clinical_value(state: PanelState, clinical_input: ClinicalInputSummary, text: str) -> None:
    """Store `text` as the value of `clinical_input`, and of every input that shares it."""
    key = _get_value_key(state, clinical_input)
    state.values[key] = text.strip()
    state.value_units[key] = _get_unit(clinical_input) or state.value_units.get(key, "")


def record_value_units(state: PanelState, inputs: Iterable[ClinicalInputSummary]) -> None:
    """Give each value without a unit that of the first of `inputs` that uses it and has one."""
    for clinical_input in inputs:
        if text := get_clinical_value(state, clinical_input):
            set_clinical_value(state, clinical_input, text)


def list_missing_inputs(state: PanelState, model: ModelSummary) -> list[ClinicalInputSummary]:
    """Return the required clinical inputs of `model` that have no value."""
    return [
        clinical_input
        for clinical_input in model["clinical_inputs"]
        if not (clinical_input["optional"] or get_clinical_value(state, clinical_input))
    ]


def merge_clinical_inputs(models: Iterable[ModelSummary]) -> list[ClinicalInputSummary]:
    """Return the inputs of `models` in order. Those that share a value become one, with all levels."""
    merged_inputs: list[ClinicalInputSummary] = []
    for added in (item for model in models for item in model["clinical_inputs"]):
        matches = (
            item
            for item in merged_inputs
            if item["name"] == added["name"]
            and _are_units_compatible(_get_unit(item), _get_unit(added))
        )
        if not (merged := next(matches, None)):
            merged_inputs.append(added.copy())
            continue
        merged["unit"] = merged["unit"] or added["unit"]
        if merged["label"] == merged["name"]:
            merged["label"] = added["label"]
        merged["optional"] &= added["optional"]
        if merged["levels"] and added["levels"]:
            levels = dict.fromkeys([*merged["levels"], *added["levels"]])
            merged["levels"] = sorted(levels, key=lambda level: level == _UNKNOWN_LEVEL)
    return merged_inputs


def format_field_label(clinical_input: ClinicalInputSummary) -> str:
    """Return the label of an input's field, with its unit."""
    label, unit = clinical_input["label"], clinical_input["unit"]
    return f"{label} ({unit})" if unit else label


def list_level_items(levels: Iterable[str], value: str) -> list[tuple[str, str]]:
    """Return a combo box's (value, label) items. They include a `value` kept from another model."""
    return [
        (level, level.capitalize() if _TNM_LEVEL.fullmatch(level) else level or "Choose…")
        for level in dict.fromkeys(["", *levels, value])
    ]
