"""Checks that two tables are joined on patient ids, and not on row numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise

from ...core.cells import split_words
from ...core.errors import InputError
from ...core.parameters import format_parameter
from ...io.tables.table import Table

_COUNTER_HEADING = re.compile(
    r"((s|sl|sr|serial|row|line|lfd) ?)?(no|nr|n|num|number|index|idx)?|seq|order|unnamed 0"
)
_ID_HEADING = re.compile(
    r".*(\bid|\bmrn|identifier|barcode|pseudonym)\b.*|p?id"
    r"|(patient|pat|pt|case|subject|study|record) ?(id|name|number|no|nr|code)?"
)
# A shorter column of measurements can consist of the other table's ids by chance.
_MIN_ROW_COUNT = 10


def require_id_join(table: Table, other: Table) -> None:
    """Refuse to join `table` on a row counter when another of its columns holds the ids.

    Args:
        table: A table whose first column was taken as the id by default.
        other: The table that it is joined to.
    """
    if not all(patient.isdecimal() for patient in table.ids):
        return
    steps = {int(after) - int(before) for before, after in pairwise(table.ids)}
    has_counter_heading = _matches_heading(_COUNTER_HEADING, table.id_column)
    if not (steps == {1} or has_counter_heading):
        return
    other_keys = [other.ids] + [
        cells for name, cells in other.columns.items() if _matches_heading(_ID_HEADING, name)
    ]
    # Two tables that both start with 'No.' probably share their numbering.
    is_unshared_counter = has_counter_heading and table.id_column != other.id_column
    for name, cells in table.columns.items():
        distinct = set(cells) - {""}
        if cells == table.ids or len(distinct) < 0.9 * len(cells):
            continue
        if _matches_heading(_ID_HEADING, name):
            is_id = is_unshared_counter or any(
                _contradicts_join(table.ids, cells, other.ids, keys) for keys in other_keys
            )
        else:
            is_id = len(cells) >= _MIN_ROW_COUNT and distinct <= set(other.ids)
        if is_id:
            raise InputError(
                f"'{table.id_column}' in {table.source} only numbers the rows, unlike '{name}', "
                f"which looks like the real id; name it with {format_parameter('id_column')}."
            )


def require_consistent_identifiers(features: Table, clinical: Table) -> None:
    """Refuse joined tables that share a column of unique identifiers, but disagree about it."""
    for name in features.columns.keys() & clinical.columns.keys():
        feature_cells, clinical_cells = features.columns[name], clinical.columns[name]
        if (
            feature_cells != clinical_cells
            and len(set(feature_cells)) == len(feature_cells)
            and 2 * len(set(feature_cells) & set(clinical_cells)) > len(feature_cells)
        ):
            raise InputError(
                f"Joined on '{features.id_column}', the two tables disagree about '{name}', which "
                f"looks like the real id; name it with {format_parameter('id_column')}."
            )


def is_id_heading(heading: str) -> bool:
    """Return whether `heading` looks like that of a column of patient identifiers."""
    return _matches_heading(_ID_HEADING, heading)


def _matches_heading(pattern: re.Pattern[str], heading: str) -> bool:
    return bool(pattern.fullmatch(" ".join(split_words(heading))))


def _contradicts_join(
    ids: Sequence[str], keys: Sequence[str], other_ids: Sequence[str], other_keys: Sequence[str]
) -> bool:
    """Return whether most keys are in both tables, and some of those have different ids there."""
    other_id_by_key = dict(zip(other_keys, other_ids))
    agreements = [
        other_id_by_key[key] == patient
        for patient, key in zip(ids, keys)
        if key and key in other_id_by_key
    ]
    return 2 * len(agreements) > min(len(ids), len(other_ids)) and not all(agreements)
