"""Units of follow-up time, and the unit that a column's name states."""

import re
from typing import Literal

from ..core.cells import split_words
from ..core.errors import InputError
from ..core.parameters import format_parameter

TimeUnit = Literal["days", "weeks", "months", "years"]
UNITS_PER_YEAR: dict[TimeUnit, float] = {"days": 365, "weeks": 52, "months": 12, "years": 1}
_UNIT_PATTERNS: dict[TimeUnit, str] = {
    "days": r"day(s|\b)|\b(tagen?|dagen|jours?|d[ií]as)\b| d$",
    "weeks": r"week(s|\b)|\b(wks?|wochen?|weken|semaines?|semanas?)\b| w$",
    "months": r"month(s|\b)|\b(mos?|mons?|mn?ths?|monat(en?)?|maanden|mois|meses|mesi)\b| m$",
    "years": r"year(s|\b)|\b(yrs?|jahr(en?)?|jaren|ans|années|años|anni)\b| y$",
}
# In '5-year survival time' the unit belongs to the horizon, not to the column.
_HORIZON = re.compile(
    r"\b(\d+|one|two|three|four|five|six|ten) (day|week|month|year|yr|mo|[dwmy])s?\b"
)


def find_named_units(heading: str) -> list[TimeUnit]:
    """Return the units of time that the column name `heading` mentions."""
    name = _HORIZON.sub("", " ".join(split_words(heading)))
    return [unit for unit, pattern in _UNIT_PATTERNS.items() if re.search(pattern, name)]


def infer_time_unit(heading: str, default_unit: TimeUnit) -> TimeUnit:
    """Return `default_unit` for a time column whose unit the user did not state.

    Raises:
        InputError: The column name `heading` mentions another unit.
    """
    named_units = find_named_units(heading)
    if named_units and default_unit not in named_units:
        raise InputError(
            f"'{heading}' would be read in {default_unit}, but its name says {named_units[0]}; "
            f"state which it is with {format_parameter('time_unit')}."
        )
    return default_unit
