"""Parsing of dates in common formats. An ambiguous order of day and month is an error."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Literal

from ...core.cells import is_missing
from ...core.errors import InputError
from .table import Table

DateOrder = Literal["day-first", "month-first"]

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME_OF_DAY = re.compile(r"(?i)[ T]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m|Z|[-+]\d\d:?\d\d)?$")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_MONTH_NAME_FORMATS = (
    re.compile(r"(?i)(?P<day>\d\d?)[-/. ]*(?P<month>[a-z]{3,9})[-/., ]*(?P<year>\d{4}|\d\d)"),
    re.compile(r"(?i)(?P<month>[a-z]{3,9})[-. ]+(?P<day>\d\d?)[-, ]+(?P<year>\d{4}|\d\d)"),
)
# Databases store years such as 1753 and 9999, or Excel's day zero, for a missing date.
_VALID_YEARS = range(1880, 2200)
_PLACEHOLDER_DATES = (date(1899, 12, 30), date(1900, 1, 1))


def parse_dates(
    table: Table, columns: Sequence[str], order: DateOrder | None = None
) -> tuple[list[list[date | None]], DateOrder | None]:
    """Parse date columns that share one order of day and month. A time of day is ignored.

    Args:
        table: The table.
        columns: The names of the date columns.
        order: The order that the user stated. By default it is inferred from days above 12.

    Returns:
        Each column's dates, with None for missing ones, and the stated or inferred order.

    Raises:
        InputError: A cell is not a valid date, or its order or century is ambiguous.
    """
    cells_by_column = {
        column: [_TIME_OF_DAY.sub("", cell) for cell in table.get_cells(column)]
        for column in columns
    }
    for column, cells in cells_by_column.items():
        _require_no_excel_swap(table, column, cells)
    resolved_order = order or _infer_order(table, cells_by_column)

    def parse_cell(column: str, patient: str, cell: str) -> date | None:
        if is_missing(cell) or cell == "-":
            return None
        location = f"In {table.source}, '{column}' of {patient} is '{cell}'"
        if fields := _split_date(cell, resolved_order):
            if len(fields[0]) == 2 and order is None:
                raise InputError(
                    f"{location}, whose year has two digits; set 'order: day-first' or "
                    "'order: month-first' in the columns file, and 69 to 68 mean 1969 to 2068."
                )
            if parsed_date := _create_date(*fields):
                return parsed_date
        uses_order = resolved_order and _YEAR_LAST.fullmatch(cell)
        condition = f" when read {resolved_order}" if uses_order else ""
        raise InputError(
            f"{location}, which is not a valid date{condition}; write it as 2024-01-31, or clear it."
        )

    dates = [
        [parse_cell(column, *pair) for pair in zip(table.ids, cells_by_column[column])]
        for column in columns
    ]
    return dates, resolved_order


def _split_date(cell: str, order: DateOrder | None) -> tuple[str, int, int] | None:
    """Return the year as it is written, the month and the day, or None for an unknown format."""
    if match := _YEAR_FIRST.fullmatch(cell):
        year, month, day = filter(None, match.groups())
        return year, int(month), int(day)
    if match := _YEAR_LAST.fullmatch(cell):
        month, day = match.group(1, 2) if order == "month-first" else match.group(2, 1)
        return match[3], int(month), int(day)
    for pattern in _MONTH_NAME_FORMATS:
        if match := pattern.fullmatch(cell):
            for month_number, name in enumerate(_MONTHS, 1):
                if name.startswith(match["month"].lower()):
                    return match["year"], month_number, int(match["day"])
    return None


def _create_date(year_text: str, month: int, day: int) -> date | None:
    """Return the date, or None if it is impossible or a placeholder."""
    year = int(year_text) if len(year_text) == 4 else 1969 + (int(year_text) - 69) % 100
    with suppress(ValueError):
        if year in _VALID_YEARS and date(year, month, day) not in _PLACEHOLDER_DATES:
            return date(year, month, day)
    return None


def _infer_order(table: Table, cells_by_column: dict[str, list[str]]) -> DateOrder | None:
    """A number above 12 must be a day. Columns without one take the order of the others."""
    example_by_order: dict[DateOrder, str] = {}
    ambiguous_examples = []
    for column, cells in cells_by_column.items():
        for match in filter(None, map(_YEAR_LAST.fullmatch, cells)):
            left, right = int(match[1]), int(match[2])
            example = f"{match[0]} in '{column}'"
            if max(left, right) > 12:
                example_by_order.setdefault("day-first" if left > 12 else "month-first", example)
            elif left != right:
                ambiguous_examples.append(example)
    if len(example_by_order) > 1:
        raise InputError(
            f"{table.source} has the day first in {example_by_order['day-first']}, and the month "
            f"first in {example_by_order['month-first']}; write the dates in one format."
        )
    if ambiguous_examples and not example_by_order:
        raise InputError(
            f"In {table.source}, {ambiguous_examples[0]} could have its day or its month first; "
            "set 'order: day-first' or 'order: month-first' in the columns file."
        )
    return next(iter(example_by_order), None)


def _require_no_excel_swap(table: Table, column: str, cells: list[str]) -> None:
    """Excel, set to the other order, swaps the dates that it can and leaves the rest as text."""
    text_days = [
        max(int(match[1]), int(match[2])) for match in map(_YEAR_LAST.fullmatch, cells) if match
    ]
    converted_days = [
        int(match[3] or match[6]) for match in map(_YEAR_FIRST.fullmatch, cells) if match
    ]
    if text_days and converted_days and min(text_days) > 12 >= max(converted_days):
        raise InputError(
            f"In {table.source}, '{column}' mixes two date formats, as when Excel has "
            "swapped day and month wherever it could; export the dates again, as 2024-01-31."
        )
