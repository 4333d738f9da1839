"""Parsing of single text cells: missing-value markers, numbers and the words of a heading."""

import re
from contextlib import suppress
from math import isfinite, nan

COMPLEX_NUMBER = re.compile(r"\(?[-+]?[\d.]+(e[-+]?\d+)?[-+][\d.]+(e[-+]?\d+)?j\)?|0j")
_MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "--", "–", "—", "?", "unknown", "<na>"}
    # TCGA's markers.
    | {"[not available]", "[not applicable]", "[not evaluated]", "[not reported]"}
    | {"[unknown]", "[discrepancy]", "[pending]"}
)
# These can be levels of a category, but are neither a number nor an outcome.
_MISSING_NUMBER_MARKERS = _MISSING_MARKERS | {
    *("-", ".", "n.a", "n.a.", "unk", "missing", "not known", "not available", "not applicable"),
    *("not reported", "not recorded", "not evaluated", "not assessed"),
}
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_MAX_IMAGINARY_RATIO = 1e-6
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def is_missing(cell: str) -> bool:
    """Return whether `cell` marks a missing value in a column of any type."""
    return cell.lower() in _MISSING_MARKERS


def is_missing_number(cell: str) -> bool:
    """Return whether `cell` marks a missing value in a column of numbers or outcomes."""
    return cell.lower() in _MISSING_NUMBER_MARKERS


def escape_formula(cell: str) -> str:
    """Put an apostrophe before a text `cell` that a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.lstrip("'").startswith(FORMULA_PREFIXES) else cell


def split_words(heading: str) -> list[str]:
    """Return the lowercase words and numbers of `heading`, split at punctuation and camel case."""
    return re.findall(r"[^\W\d_]+|\d+", _WORD_BOUNDARY.sub(" ", heading).lower())


def parse_number(cell: str) -> float | None:
    """Parse a cell whose decimal mark is a point.

    Returns:
        The finite value, NaN for a missing-value marker, or None for any other text.
    """
    try:
        value = float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return nan if is_missing_number(cell) else _parse_real_part(cell)
    return None if "_" in cell or not (isfinite(value) or is_missing(cell)) else value


def _parse_real_part(cell: str) -> float | None:
    """pyradiomics writes some axis lengths as complex numbers, such as `(41.25+0j)`."""
    if COMPLEX_NUMBER.fullmatch(cell):
        with suppress(ValueError):
            value = complex(cell)
            if isfinite(value.real) and abs(value.imag) <= _MAX_IMAGINARY_RATIO * abs(value.real):
                return value.real
    return None
