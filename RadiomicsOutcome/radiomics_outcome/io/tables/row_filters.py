"""Conditions on a table's rows, such as `site == oropharynx`. They are parsed, never executed."""

import csv
import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import BoolArray
from ...core.cells import is_missing, parse_number
from ...core.errors import InputError, format_suggestion
from .table import Table

_ORDERINGS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
_COLUMN = r"""\s*("[^"]+"|'[^']+'|.+?)"""
# Symbols come first, because a column's name may contain the word `in`.
_PATTERNS = (
    re.compile(_COLUMN + r"\s+(is|is not) missing\s*()"),
    re.compile(_COLUMN + r"\s+(in|not in)\s*\[(.*)\]\s*"),
    re.compile(_COLUMN + r"\s*(==|!=|<=|>=|<|>|=)(.+)"),
)


@dataclass(frozen=True)
class RowFilter:
    """One condition on one column.

    Attributes:
        text: The condition as the user wrote it.
        column: The column's name.
        operator: A comparison, `in`, `not in`, or the `is` or `is not` before `missing`.
        values: The operands.
    """

    text: str
    column: str
    operator: str
    values: tuple[str, ...]

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse a condition, or raise `InputError`."""
        match = next(filter(None, (pattern.fullmatch(text) for pattern in _PATTERNS)), None)
        if match is None:
            raise InputError(
                f"The filter '{text}' is not a condition; write it like 'site == oropharynx', "
                "'age >= 18', 'T in [T1, T2]' or 'HPV is not missing'."
            )
        column, operator, operands = match.groups()
        is_list = operator.endswith("in")
        values = next(csv.reader([operands], skipinitialspace=True), []) if is_list else [operands]
        return cls(text.strip(), _unquote(column), operator, tuple(map(_unquote, values)))

    def evaluate(self, table: Table, is_text: bool = False) -> tuple[BoolArray, BoolArray]:
        """Return the masks of the rows that pass, and of those that fail for a missing value.

        Args:
            table: The table that has the column.
            is_text: Whether equality is exact, as for ids, among which 1.1 is not 1.10.

        Raises:
            InputError: An operand is not a number where one is needed, or occurs in no row.
        """
        if self.operator in _ORDERINGS:
            numbers = table.parse_numbers(self.column)
            threshold = parse_number(self.values[0])
            if threshold is None or np.isnan(threshold):
                raise InputError(
                    f"In the filter '{self.text}', '{self.values[0]}' is not a number; write one "
                    "with a decimal point, and give each condition as a filter of its own."
                )
            return _ORDERINGS[self.operator](numbers, threshold), np.isnan(numbers)
        get_key = str if is_text else _normalise_value
        cells = (table.get_cells if is_text else table.normalise_decimal_marks)(self.column)
        keys = list(map(get_key, cells))
        is_numeric = not any(isinstance(key, str) and parse_number(key) is None for key in keys)
        is_absent = np.array([is_missing(c) or (is_numeric and _is_nan(c)) for c in cells], bool)
        if self.operator in ("is", "is not"):
            return is_absent == (self.operator == "is"), np.zeros_like(is_absent)
        for value in self.values:
            if get_key(value) not in keys:
                raise InputError(
                    f"No '{self.column}' in {table.source} is '{value}', as the filter "
                    f"'{self.text}' has it; {format_suggestion(value, filter(None, cells))}"
                )
        operands = set(map(get_key, self.values))
        is_listed = np.array([key in operands for key in keys], bool)
        is_unknown = is_absent & ~is_listed
        is_negated = self.operator in ("!=", "not in")
        return (is_listed != is_negated) & ~is_unknown, is_unknown


def _unquote(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] in "'\"" else text


def _is_nan(cell: str) -> bool:
    number = parse_number(cell)
    return number is not None and bool(np.isnan(number))


def _normalise_value(text: str) -> str | float:
    """Return a key under which 2 equals 2.0, and text ignores case and spacing."""
    number = parse_number(text)
    return " ".join(text.casefold().split()) if number is None or np.isnan(number) else number
