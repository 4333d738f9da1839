"""Conversion between pandas DataFrames and tables. pandas is imported on use."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime, time
from math import ceil, isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.errors import InputError, format_list, format_suggestion
from ...core.parameters import format_parameter
from ...features.extraction import ExtractionResult
from ...features.protocol import Protocol
from .feature_tables import (
    MIN_MATCH_FRACTION,
    FeatureTable,
    attach_notes,
    compare_check_values,
    create_patient_notes,
    create_table_notes,
    parse_notes,
    select_check_columns,
)
from .layout import require_cell_count, require_unique_ids, strip_cell
from .pyradiomics_tables import parse_stated_protocol
from .review_records import ReviewRecord
from .table import AMBIGUOUS_NUMBER, Table

if TYPE_CHECKING:
    import pandas as pd

NOTES_KEY = "radiomics_outcome_notes"
FAILED_KEY = "failed"
_FEATURES_NAME = "the features DataFrame"
# The notes repeat every value of this many patients, so that any selection of columns is verified.
_FULLY_CHECKED_PATIENT_COUNT = 8


def table_from_dataframe(
    frame: "pd.DataFrame", name: str, id_column: str | None = None, id_required: bool = True
) -> Table:
    """Convert a DataFrame with a row per patient to a table.

    Args:
        frame: Its index holds the ids. If that is unnamed and integer, an `id` column does.
        name: What messages call the table, such as "the clinical DataFrame".
        id_column: The column or index level that holds the ids instead.
        id_required: Whether an absent `id_column` is an error, or selects the default.

    Returns:
        The table. Numbers keep every digit, and NaN, None, NA and NaT are empty cells.

    Raises:
        InputError: The frame is empty or has no ids, or an id or a column name is repeated.
    """
    if len(frame) == 0:
        raise InputError(f"There are no rows in {name}; it needs a row for each patient.")
    require_cell_count(name, frame.size)
    columns = _format_columns(frame, name)
    if id_column is not None and id_column not in columns and id_required:
        raise InputError(
            f"There is no column '{id_column}' in {name}; {format_suggestion(id_column, columns)}"
        )
    if id_column is not None and id_column in columns:
        ids = columns.pop(id_column)
    else:
        id_column, ids = _pop_default_ids(frame.index, columns, name)
    if "" in ids:
        raise InputError(
            f"The row at position {ids.index('')} of {name} has no id; fill it in or drop the row."
        )
    require_unique_ids(Path(name), ids)
    return Table(Path(name), ids, columns, id_column)


def feature_table_from_dataframe(
    frame: "pd.DataFrame", id_column: str | None = None, id_required: bool = True
) -> FeatureTable:
    """Convert a DataFrame of features, with the notes that `features_to_dataframe` attached.

    Args:
        frame: The features, or any selection of their rows and columns.
        id_column: As for `table_from_dataframe`.
        id_required: As for `table_from_dataframe`.

    Returns:
        The table. Without notes, its protocol is that of pyradiomics' diagnostic columns, if any.

    Raises:
        InputError: The values of a column differ from those in the notes.
    """
    table = table_from_dataframe(frame, _FEATURES_NAME, id_column, id_required)
    if NOTES_KEY not in frame.attrs:
        return FeatureTable(table, parse_stated_protocol(table))
    notes_name = f"attrs['{NOTES_KEY}'] of {_FEATURES_NAME}"
    try:
        document = json.loads(frame.attrs[NOTES_KEY])
    except (TypeError, ValueError, RecursionError):
        raise InputError(f"{notes_name} is not valid JSON; delete it.") from None
    notes = parse_notes(document, notes_name)
    changed_columns = [
        column
        for column, matches in compare_check_values(table, notes).items()
        if sum(matches) < MIN_MATCH_FRACTION * len(matches)
    ]
    if changed_columns:
        raise InputError(
            f"The values of {format_list(changed_columns, 3)} in {_FEATURES_NAME} changed after "
            f"extraction, so the protocol {notes.protocol.name} no longer describes them; pass the "
            "extracted values, or call attrs.clear() on the DataFrame to drop its protocol."
        )
    return attach_notes(table, notes)


def features_to_dataframe(
    extractions: Mapping[str, ExtractionResult],
    failed: Mapping[str, str],
    protocol: Protocol,
    engine: str,
    reviews: Sequence[ReviewRecord] = (),
) -> "pd.DataFrame":
    """Collect extracted features in a DataFrame that carries its protocol.

    Args:
        extractions: The results by patient id. Each is read once.
        failed: The error message of each patient without a result.
        protocol: The protocol that was used.
        engine: The name of the feature engine.
        reviews: The state of the cohort's review when the extraction began.

    Returns:
        A float64 frame with the index `id`, and NaN for undefined values. `attrs[FAILED_KEY]` is
        `failed`. `attrs[NOTES_KEY]` is a JSON string, since pandas deep-copies `attrs` on every
        operation.
    """
    import pandas as pd

    columns: list[str] = []
    values = np.empty((len(extractions), 0))
    document = create_table_notes(protocol, engine, failed, reviews).model_dump()
    full_check_step = ceil(len(extractions) / _FULLY_CHECKED_PATIENT_COUNT)
    for row, (patient, extraction) in enumerate(extractions.items()):
        if row == 0:
            columns = list(extraction.values)
            values = np.empty((len(extractions), len(columns)))
        values[row] = [extraction.values[column] for column in columns]
        check_columns = select_check_columns(columns) if row % full_check_step else columns
        document["patients"][patient] = create_patient_notes(extraction, check_columns).model_dump()
    frame = pd.DataFrame(values, index=pd.Index(list(extractions), name="id"), columns=columns)
    frame.attrs[NOTES_KEY] = json.dumps(document)
    frame.attrs[FAILED_KEY] = dict(failed)
    return frame


def _format_columns(frame: "pd.DataFrame", name: str) -> dict[str, list[str]]:
    """Return the cells of the named index levels and of the columns."""
    headings = _format_headings(frame.columns)
    columns = dict(zip(headings, (_format_cells(series) for _, series in frame.items())))
    duplicates = [heading for heading, count in Counter(headings).items() if count > 1]
    levels = {
        str(level_name): _format_cells(frame.index.get_level_values(level))
        for level, level_name in enumerate(frame.index.names)
        if level_name is not None
    }
    # set_index(drop=False) leaves an equal column, which is not a conflict.
    duplicates += [level for level, cells in levels.items() if columns.get(level, cells) != cells]
    if duplicates:
        raise InputError(
            f"There are several columns named {format_list(duplicates)} in {name}; rename them."
        )
    return levels | columns


def _format_headings(labels: "pd.Index[Any]") -> list[str]:
    """As in a file, the lowest level names the columns, unless its names repeat."""
    names = [strip_cell(str(label)) for label in labels.get_level_values(-1)]
    if labels.nlevels == 1 or len(set(names) - {""}) == len(names):
        return names
    return ["_".join(filter(None, map(str, label))) for label in labels]


def _pop_default_ids(
    index: "pd.Index[Any]", columns: dict[str, list[str]], name: str
) -> tuple[str, list[str]]:
    """Return the name of the id column and the ids, and remove that column from `columns`."""
    import pandas as pd

    remedy = f"call set_index with the id column, or name it with {format_parameter('id_column')}"
    if index.nlevels > 1:
        raise InputError(f"The index of {name} has {index.nlevels} levels; {remedy}.")
    # read_csv gives this name to the row numbers that to_csv wrote.
    if index.name not in (None, "Unnamed: 0"):
        return str(index.name), columns.pop(str(index.name))
    ids = _format_cells(index)
    if not pd.api.types.is_integer_dtype(index):
        columns.pop("Unnamed: 0", None)
        if columns.get("id") == ids:
            del columns["id"]
        return "index" if "id" in columns else "id", ids
    # Filtering or sorting the rows turns a RangeIndex into a plain integer index.
    if "id" in columns:
        return "id", columns.pop("id")
    is_permutation = set(ids) == set(map(str, range(len(ids))))
    if isinstance(index, pd.RangeIndex) or is_permutation or index.name is not None:
        raise InputError(f"The index of {name} only numbers the rows; {remedy}.")
    # Under this name, a join verifies that no other column holds the real ids.
    return "index", ids


def _format_cells(values: "pd.Series[Any] | pd.Index[Any]") -> list[str]:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "f":
        return list(map(_format_float, values.tolist()))
    return [
        "" if is_missing else _format_value(value)
        for value, is_missing in zip(values.tolist(), values.isna().tolist())
    ]


def _format_value(value: object) -> str:
    # pyradiomics returns its values as zero-dimensional arrays.
    if isinstance(value, np.floating | np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, float):
        return _format_float(value)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return strip_cell(str(value))


def _format_float(value: float) -> str:
    """Return text that parses to exactly `value`, whatever the other cells are."""
    if isnan(value):
        return ""
    # pandas stores an integer column with a missing value as floats, and the level 2.0 must be 2.
    if value.is_integer() and abs(value) < 1e15:
        return f"{value:.0f}"
    text = repr(value)
    # A fourth decimal rules out that the point of 2.467 is a thousands separator.
    return f"{text}0" if len(text) <= 8 and AMBIGUOUS_NUMBER.fullmatch(text) else text
