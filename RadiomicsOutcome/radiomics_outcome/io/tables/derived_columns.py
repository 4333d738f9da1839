"""Derived columns: the days between two dates, and categories recoded by pattern."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BeforeValidator, Field

from ...core import limits
from ...core.cells import is_missing
from ...core.errors import InputError, format_list
from ...core.schema import Schema
from ..artifacts.presets import read_mapping
from ..files import read_text
from .dates import DateOrder, parse_dates
from .table import Table


def add_days_column(
    table: Table, name: str, start: str, ends: Sequence[str], order: DateOrder | None = None
) -> Table:
    """Add a column with the whole days between two dates.

    Args:
        table: A table with the date columns.
        name: The name of the new column.
        start: The column of start dates.
        ends: Columns of end dates, such as death and last visit. The first nonempty cell is used.
        order: The order of day and month, if the user stated it.

    Returns:
        A copy of `table` with the column, and a warning that says how it was derived.
    """
    (start_dates, *candidate_dates), resolved_order = parse_dates(table, [start, *ends], order)
    days: list[int | None] = []
    end_counts: Counter[str] = Counter()
    for row, (start_date, *dates) in enumerate(zip(start_dates, *candidate_dates)):
        end_column, end_date = _select_end_date(table, row, ends, dates)
        if start_date and end_date:
            days.append((end_date - start_date).days)
            end_counts[end_column] += 1
        else:
            days.append(None)
    end_text = " or else ".join(f"'{column}'" for column in ends)
    if invalid_ids := [patient for patient, count in zip(table.ids, days) if count and count < 0]:
        raise InputError(
            f"In {table.source}, {end_text} is before '{start}' for {format_list(invalid_ids)}; "
            "correct the dates."
        )
    if len(ends) > 1:
        counts_text = format_list(f"{end_counts[column]} end at '{column}'" for column in ends)
        end_text += f" ({counts_text})"
    if resolved_order:
        end_text += f", read {resolved_order}"
    warning = (
        f"'{name}' is the days from '{start}' to {end_text}: "
        f"{end_counts.total()} patients have both dates, and {days.count(None)} do not."
    )
    return _add_column(
        table, name, ["" if count is None else str(count) for count in days], warning
    )


def _select_end_date(
    table: Table, row: int, ends: Sequence[str], dates: Sequence[date | None]
) -> tuple[str, date | None]:
    """Only an empty cell is skipped: a death of unknown date did not occur at the last visit."""
    for column, end_date in zip(ends, dates):
        if cell := table.get_cells(column)[row]:
            # 'N/A' may also mean alive, and excluding survivors would bias the study.
            if not end_date and any(dates) and cell.lower() not in ("unknown", "?"):
                raise InputError(
                    f"In {table.source}, '{column}' of {table.ids[row]} is '{cell}', which may mean "
                    "no such date or an unknown one; clear it for the first, or write 'unknown'."
                )
            return column, end_date
    return "", None


def add_recoded_column(
    table: Table, name: str, column: str, levels: Mapping[str, Sequence[str]]
) -> Table:
    """Add a column that maps the values of another to category levels.

    Args:
        table: A table with `column`.
        name: The name of the new column. If it is `column`, that is replaced.
        column: The column to recode.
        levels: The patterns of each level. A missing value stays missing unless a pattern equals it.

    Returns:
        A copy of `table` with the column, and a warning with the count of each level.

    Raises:
        InputError: A value matches no level, or several.
    """
    cells = table.get_cells(column)
    levels_by_value = {
        value: [
            level
            for level, patterns in levels.items()
            if any(_matches_pattern(value, pattern) for pattern in patterns)
        ]
        for value in dict.fromkeys(cells)
    }
    unmatched_values = [
        value for value, matches in levels_by_value.items() if not matches and not is_missing(value)
    ]
    if unmatched_values:
        value_counts = (f"'{value}' ({cells.count(value)})" for value in unmatched_values[:20])
        raise InputError(
            f"In {table.source}, '{column}' holds {format_list(value_counts, 12)}, which no level "
            f"of '{name}' matches; add a pattern for each to the columns file."
        )
    for value, matches in levels_by_value.items():
        if len(matches) > 1:
            raise InputError(
                f"In {table.source}, '{value}' of '{column}' matches the levels "
                f"{' and '.join(matches)}; narrow their patterns in the columns file."
            )
    recoded_cells = [next(iter(levels_by_value[cell]), "") for cell in cells]
    level_counts = Counter(recoded_cells).most_common()
    counts = format_list((f"{level or 'missing'} ({count})" for level, count in level_counts), 21)
    return _add_column(table, name, recoded_cells, f"'{name}' is '{column}' recoded: {counts}.")


def _matches_pattern(cell: str, pattern: str) -> bool:
    """Only `*` is a wildcard, since `?` and `[Not Available]` occur as values."""
    cell_text, pattern_text = (" ".join(text.casefold().split()) for text in (cell, pattern))
    if is_missing(cell):
        return cell_text == pattern_text
    return fnmatchcase(cell_text, re.sub(r"[?\[]", r"[\g<0>]", pattern_text))


def _add_column(table: Table, name: str, cells: list[str], warning: str) -> Table:
    return replace(
        table, columns=table.columns | {name: cells}, warnings=(*table.warnings, warning)
    )


def _wrap_string(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


StringList = Annotated[list[str], BeforeValidator(_wrap_string), Field(min_length=1)]


class DaysRule(Schema):
    """The arguments of `add_days_column` in a columns file."""

    start: str = Field(alias="from")
    ends: StringList = Field(alias="to")
    order: DateOrder | None = None


class RecodeRule(Schema):
    """The arguments of `add_recoded_column`. Without `from`, the column is recoded in place."""

    column: str | None = Field(None, alias="from")
    levels: dict[str, StringList] = Field(min_length=1)


class ColumnRules(Schema):
    """A columns file. Its blocks are keyed by the name of the column to make, except `filter`."""

    rename: dict[str, StringList] = {}
    days: dict[str, DaysRule] = {}
    recode: dict[str, RecodeRule] = {}
    filter: Annotated[list[str], BeforeValidator(_wrap_string)] = []


def load_column_rules(path: Path) -> ColumnRules:
    """Read a YAML columns file, with every scalar as text."""
    # read_mapping reports syntax errors, but its result has Yes as true and 010 as 8.
    read_mapping(path)
    document = yaml.load(read_text(path, limits.MAX_SETTINGS_BYTES).expandtabs(1), yaml.BaseLoader)
    return ColumnRules.parse(document, str(path))
