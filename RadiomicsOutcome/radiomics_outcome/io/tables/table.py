"""A table with a row per patient, whose cells are text until a column is parsed as numbers."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NoReturn

import numpy as np

from ...core.arrays import FloatArray
from ...core.cells import COMPLEX_NUMBER, parse_number
from ...core.errors import InputError, format_suggestion
from ...core.parameters import format_parameter

# Such as 1,234 or 1.234, where the mark is a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Such as 1,234.5, 1.234,5 or 1 234,5, which two different marks make unambiguous.
_GROUPED_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_DECIMAL_BY_MARK = {mark: re.compile(rf"[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?") for mark in ".,"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([./])\d\d?\1\d\d")


@dataclass(frozen=True, eq=False)
class Table:
    """Text cells by column, with a row per patient.

    Attributes:
        source: The file, or a description of the DataFrame, for messages.
        ids: The patient id of each row.
        columns: The cells of every column except the id column.
        id_column: The name of the id column.
        is_comma_separated: Whether the decimal mark defaults to a point.
        warnings: Sentences for the user on how the table was interpreted.
        ambiguous_cells: By column, a workbook's text cells whose decimal mark is ambiguous.
    """

    source: Path
    ids: list[str]
    columns: dict[str, list[str]]
    id_column: str = "id"
    is_comma_separated: bool = True
    warnings: tuple[str, ...] = ()
    ambiguous_cells: dict[str, set[str]] = field(default_factory=dict)

    def get_cells(self, column: str) -> list[str]:
        """Return the cells of `column`, or raise InputError if there is no such column."""
        if column not in self.columns:
            raise InputError(
                f"{self.source} has no column '{column}'; {format_suggestion(column, self.columns)}"
            )
        return self.columns[column]

    def parse_numbers(self, column: str) -> FloatArray:
        """Parse `column` as float64, with NaN for missing values.

        Raises:
            InputError: A cell is not a number, or its decimal mark is ambiguous.
        """
        cells = self.normalise_decimal_marks(column)
        with suppress(ValueError):
            if "_" not in "".join(cells) and np.isfinite(numbers := np.array(cells, float)).all():
                return numbers
        values = [parse_number(cell) for cell in cells]
        if None in values:
            row = values.index(None)
            self._raise_invalid_number(column, row, cells[row])
        return np.array(values, dtype=np.float64)

    def _raise_invalid_number(self, column: str, row: int, normalised_cell: str) -> NoReturn:
        if _DATE.match(normalised_cell):
            raise InputError(
                f"In {self.source}, '{column}' holds dates; make days from two of them with "
                f"{format_parameter('columns')}."
            )
        if COMPLEX_NUMBER.fullmatch(normalised_cell):
            raise InputError(
                f"In {self.source}, '{column}' of {self.ids[row]} is the complex number "
                f"{normalised_cell}, whose imaginary part is not zero; correct it or leave it empty."
            )
        cell = self.get_cells(column)[row]
        if cell.endswith("?") and AMBIGUOUS_NUMBER.fullmatch(cell[:-1]):
            cell = cell[:-1]
        raise InputError(
            f"In {self.source}, '{column}' of {self.ids[row]} is '{cell}', "
            "which is not plainly a number; write it without units or thousands separators, "
            "with the same decimal mark as the rest, or leave it empty."
        )

    def normalise_decimal_marks(self, column: str) -> list[str]:
        """Return the cells of `column` with decimal points and without thousands separators.

        An ambiguous number gets a trailing `?`, so that `parse_number` rejects it.
        """
        cells = self.get_cells(column)
        if ambiguous_cells := self.ambiguous_cells.get(column):
            cells = [f"{cell}?" if cell in ambiguous_cells else cell for cell in cells]
        if self.is_comma_separated and "," not in "".join(cells):
            if _has_decimal_mark(cells, ".") or not self._is_point_ambiguous(cells):
                return cells
            return [f"{cell}?" if AMBIGUOUS_NUMBER.fullmatch(cell) else cell for cell in cells]
        marks = _find_decimal_marks(cells)
        if not marks and self.is_comma_separated:
            marks = {"."}
        # Use the other columns' marks, unless three-digit integers suggest counts that exceed 999.
        elif not marks and not any(re.fullmatch(r"\d{3}", cell) for cell in cells):
            marks = self._all_decimal_marks
        return [_normalise_cell(cell, marks) for cell in cells]

    def select_rows(self, ids: Iterable[str]) -> "Table":
        """Return a table with the rows of `ids`, in that order."""
        row_by_id = {patient: row for row, patient in enumerate(self.ids)}
        rows = [row_by_id[patient] for patient in ids]
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        return replace(self, ids=[self.ids[row] for row in rows], columns=columns)

    def _is_point_ambiguous(self, cells: list[str]) -> bool:
        """Return whether `2.467` may mean 2467 in a comma-separated column with no other decimals."""
        if not any("." in cell and AMBIGUOUS_NUMBER.fullmatch(cell) for cell in cells):
            return False
        # Of measurements rounded to three decimals, only one in a thousand is an integer.
        integer_count = sum(len(cell) == 3 and cell.isdecimal() for cell in cells)
        return integer_count >= max(2, len(cells) / 20) or self._has_decimal_comma

    @cached_property
    def _has_decimal_comma(self) -> bool:
        return any(
            "," in "".join(cells) and _has_decimal_mark(cells, ",")
            for cells in self.columns.values()
        )

    @cached_property
    def _all_decimal_marks(self) -> set[str]:
        return set().union(*map(_find_decimal_marks, self.columns.values()))


def _has_decimal_mark(cells: list[str], mark: str) -> bool:
    """Return whether a cell has `mark` where it cannot be a thousands separator."""
    pattern = _DECIMAL_BY_MARK[mark]
    return any(
        mark in cell and pattern.fullmatch(cell) and not AMBIGUOUS_NUMBER.fullmatch(cell)
        for cell in cells
    )


def _find_decimal_marks(cells: list[str]) -> set[str]:
    return {mark for mark in _DECIMAL_BY_MARK if _has_decimal_mark(cells, mark)}


def _normalise_cell(cell: str, decimal_marks: set[str]) -> str:
    if AMBIGUOUS_NUMBER.fullmatch(cell) and decimal_marks != {cell[-4]}:
        return f"{cell}?"
    if match := _GROUPED_DECIMAL.fullmatch(cell):
        return cell.replace(match[1], "").replace(",", ".")
    return cell.replace(",", ".") if _DECIMAL_BY_MARK[","].fullmatch(cell) else cell
