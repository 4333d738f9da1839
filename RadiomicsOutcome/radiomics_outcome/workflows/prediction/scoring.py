"""Scoring the rows of a feature table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...core.cells import parse_number
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...features.catalogue import parse_column
from ...features.deltas import list_measured_columns
from ...io.tables.feature_tables import PatientNotes
from ...model.case_scoring import require_3d_region, require_region_kind, require_same_features
from ...model.input_ranges import require_cohort_in_range
from ...model.model import Model
from ...model.prediction import Prediction, predict, predict_ensemble
from ..execution.batches import BatchResult
from ..study.columns import find_volume_column, require_matching_conventions
from ..study.tables import StudyTables


def predict_tables(model: Model, tables: StudyTables) -> BatchResult[Prediction]:
    """Score every patient of `tables`.

    Returns:
        The predictions, and the reason for each patient who was excluded or could not be scored.

    Raises:
        InputError: If a column is missing, the protocols differ, or nearly all patients are
            outside one input's training range.
    """
    if model.network_models:
        raise InputError(
            f"The model {model.name} takes images; give a {format_parameter('cohort')} file or a case."
        )
    if model.members:
        return _predict_ensemble_tables(model, tables)
    column_by_input = _match_columns(model, tables)
    protocol_warnings = _check_protocol(model, tables, column_by_input)
    column_names = column_by_input.values()
    omitted_names = {s.name for s in model.inputs if s.may_be_omitted} - tables.column_names
    columns = [
        [""] * len(tables.ids)
        if name in omitted_names
        else tables.find_table_with_column(name).normalise_decimal_marks(name)
        for name in column_names
    ]
    region_keys = {
        f"{column.image}.{column.region}"
        for column in list_measured_columns(filter(None, map(parse_column, column_names)))
        if column.image
    }
    volume_cells = [""] * len(tables.ids)
    if volume_column := find_volume_column(tables):
        volume_cells = tables.features.normalise_decimal_marks(volume_column)
    predictions, failures = {}, dict(tables.exclusions)
    for patient_id, cells, volume_cell in zip(tables.ids, zip(*columns), volume_cells):
        notes = tables.patient_notes.get(patient_id)
        try:
            region_warnings = _check_regions(model, region_keys, notes) if notes else []
            prediction = _predict_row(
                model, cells, column_by_input, notes, [*protocol_warnings, *region_warnings]
            )
            predictions[patient_id] = replace(prediction, volume=parse_number(volume_cell))
        except InputError as error:
            failures[patient_id] = str(error)
    require_cohort_in_range(model, list(predictions.values()), failures.values())
    return BatchResult(predictions, failures)


def _predict_ensemble_tables(model: Model, tables: StudyTables) -> BatchResult[Prediction]:
    """A patient fails if any member cannot score them."""
    batches = [predict_tables(member, tables) for member in model.members]
    failures = {
        patient_id: reason for batch in batches for patient_id, reason in batch.failures.items()
    }
    predictions = {
        patient_id: predict_ensemble(model, [batch.results[patient_id] for batch in batches])
        for patient_id in batches[0].results
        if patient_id not in failures
    }
    return BatchResult(predictions, failures)


def _check_regions(model: Model, region_keys: Collection[str], notes: PatientNotes) -> list[str]:
    """Refuse regions of a kind that `model` was not trained on, and return the others' warnings."""
    regions = {key: region for key, region in notes.regions.items() if key in region_keys}
    for key in sorted(set(region_keys) - regions.keys()):
        require_region_kind(model, key.split(".")[1], None)
    for key, region in regions.items():
        require_region_kind(model, key.split(".")[1], region.kind)
        require_3d_region(model, key, region.on_one_slice)
    return list(dict.fromkeys(text for region in regions.values() for text in region.warnings))


def _predict_row(
    model: Model,
    cells: Sequence[str],
    column_by_input: Mapping[str, str],
    notes: PatientNotes | None,
    warnings: list[str],
) -> Prediction:
    values = [model_input.parse_value(cell) for model_input, cell in zip(model.inputs, cells)]
    undefined_reasons = {
        name: notes.undefined[column]
        for name, column in column_by_input.items()
        if notes and column in notes.undefined
    }
    return predict(model, np.array(values, dtype=float), undefined_reasons, warnings)


def _match_columns(model: Model, tables: StudyTables) -> dict[str, str]:
    """Return the table's column name for each input name.

    A name without image and region matches a full name, and the reverse, if that is unambiguous.
    """
    names_by_feature: dict[str, list[str]] = {}
    for name in tables.features.columns:
        if column := parse_column(name):
            names_by_feature.setdefault(column.feature, []).append(name)
    has_single_region = len({column[:2] for column in model.features.values()}) == 1
    column_by_input = {model_input.name: model_input.name for model_input in model.inputs}
    for name, column in model.features.items():
        candidates = names_by_feature.get(column.feature, [])
        if name in candidates:
            continue
        if column.image is None and len(candidates) > 1:
            raise InputError(
                f"The model needs {name}, and the table has {format_list(candidates)}; "
                "keep the one image and region that the model was trained on."
            )
        if column.image is None and candidates:
            column_by_input[name] = candidates[0]
        elif has_single_region and column.feature in candidates:
            column_by_input[name] = column.feature
    return column_by_input


def list_protocol_warnings(model: Model, tables: StudyTables) -> list[str]:
    """Return a warning if the protocol of `tables`, `model` or one of its members is unknown."""
    warnings = (
        warning
        for member in model.members or [model]
        for warning in _check_protocol(member, tables, _match_columns(member, tables))
    )
    return list(dict.fromkeys(warnings))


def _check_protocol(
    model: Model, tables: StudyTables, column_by_input: Mapping[str, str]
) -> list[str]:
    """Refuse features from another protocol, and return a warning if either protocol is unknown."""
    if not model.features or (model.protocol is None and tables.protocol is None):
        return []
    if model.protocol is None:
        return ["The model records no protocol, so it is unchecked that these features match it."]
    if tables.protocol:
        require_same_features(model, tables.protocol)
        return []
    feature_columns = filter(None, map(parse_column, column_by_input.values()))
    require_matching_conventions(tables, model.protocol, feature_columns)
    return [f"The table records no protocol; it is assumed to follow {model.protocol.name}."]
