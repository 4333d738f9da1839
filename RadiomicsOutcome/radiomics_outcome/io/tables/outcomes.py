"""Parsing of each patient's outcome from a table. An ambiguous coding is an error."""

from dataclasses import replace
from math import sqrt

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...metrics.outcome import EventCoding, Outcome, OutcomeColumns, normalise_status
from ...metrics.time_units import UNITS_PER_YEAR, TimeUnit
from .event_coding import (
    classify_values,
    find_stated_values,
    format_value_counts,
    select_event_values,
)
from .table import Table

_MAX_FOLLOW_UP_YEARS = 100
# Missing times depend on the status if their rates differ by this much, and by this z-score.
_MAX_MISSING_RATE_DIFFERENCE = 0.2
_MAX_MISSING_RATE_Z = 3


def read_statuses(table: Table, column: str) -> list[str]:
    """Return the cells of `column`, normalised by `normalise_status`."""
    return [normalise_status(cell) for cell in table.normalise_decimal_marks(column)]


def read_event_coding(table: Table, columns: OutcomeColumns) -> EventCoding:
    """Classify the values of the status column. A competing value in it counts as no event."""
    statuses = read_statuses(table, columns.status_column)
    assigned = columns.assigned_coding
    if not find_stated_values(statuses):
        raise InputError(f"No patient has an outcome in {table.source}; check the columns named.")
    if (columns.competing or "").partition("=")[0] != columns.status_column:
        return classify_values(columns.status_column, statuses, assigned)
    competing_values = [
        value for value in _select_competing_values(table, columns) if value not in assigned.event
    ]
    other_statuses = [status for status in statuses if status not in competing_values]
    coding = classify_values(columns.status_column, other_statuses, assigned)
    return replace(coding, no_event=[*coding.no_event, *competing_values])


def read_outcome(table: Table, columns: OutcomeColumns) -> tuple[BoolArray, Outcome, str]:
    """Read the outcome of each patient who has one.

    Args:
        table: A table with the columns that `columns` names.
        columns: The outcome's columns and the assignments of their values.

    Returns:
        The mask of rows with an outcome, their outcome, and a sentence on how it was read.
    """
    time = _read_times(table, columns.time, columns.time_unit) if columns.time else None
    coding = read_event_coding(table, columns)
    _require_no_event_value(columns, coding)
    statuses = np.array(read_statuses(table, columns.status_column))
    event = np.isin(statuses, coding.event)
    has_outcome = ~np.isin(statuses, coding.missing)
    competing, competing_text = None, ""
    if columns.competing:
        competing_column = columns.competing.partition("=")[0]
        competing_values = _select_competing_values(table, columns)
        cells = read_statuses(table, competing_column)
        if competing_column != columns.status_column:
            has_outcome &= event | np.isin(cells, list(find_stated_values(cells)))
        competing = np.isin(cells, competing_values) & ~event
        competing_text = f"'{competing_column}' = {competing_values[0]}"
    if time is not None:
        if columns.censoring_time:
            censoring_time = _read_times(table, columns.censoring_time, columns.time_unit)
            time = _merge_times(time, censoring_time, Outcome(event, competing=competing))
        _require_times_in_both_groups(columns, time[has_outcome], event[has_outcome])
        has_outcome &= ~np.isnan(time)
    outcome = Outcome(event, time, competing)[has_outcome]
    if outcome.competing is not None and not outcome.competing.any():
        raise InputError(
            f"Every patient with {competing_text} had the event, so nothing competes with it; "
            f"check {format_parameter('competing')}."
        )
    other_statuses = statuses[has_outcome][~outcome.is_uncensored].tolist()
    description = _describe_outcome(outcome, columns, coding, competing_text, other_statuses)
    return has_outcome, outcome, description


def _describe_outcome(
    outcome: Outcome,
    columns: OutcomeColumns,
    coding: EventCoding,
    competing_text: str,
    other_statuses: list[str],
) -> str:
    """Say which values were read as the event, as competing and as censored, with counts."""
    event_values = " or ".join(value or "empty" for value in coding.event)
    text = f"'{columns.status_column}' = {event_values} is the event "
    text += f"({outcome.event.sum()} patients); "
    if outcome.competing is not None:
        text += f"{competing_text} without it competes ({outcome.competing.sum()}); "
    other_counts = format_value_counts(other_statuses) or "none"
    if outcome.time is None:
        return f"{text}no event: {other_counts}."
    merge_text = f", joined with '{columns.censoring_time}'," if columns.censoring_time else ""
    return (
        f"{text}censored: {other_counts}. '{columns.time}'{merge_text} is read in "
        f"{columns.time_unit} (longest {outcome.time.max():g})."
    )


def _require_no_event_value(columns: OutcomeColumns, coding: EventCoding) -> None:
    """In a column of events and blanks, a blank may mean either no event or unknown."""
    if not coding.no_event and {*coding.missing} - {*columns.assigned_coding.missing}:
        raise InputError(
            f"'{columns.status_column}' holds only {format_list(coding.event)} and empty cells, "
            "which count as unknown; if they mean no event, give "
            f'{format_parameter("no_event_value")} "{coding.missing[0]}" or recode them with '
            f"{format_parameter('columns')}, and otherwise give that value as "
            f"{format_parameter('missing_value')}."
        )


def _select_competing_values(table: Table, columns: OutcomeColumns) -> list[str]:
    column, _, value = (columns.competing or "").partition("=")
    statuses = read_statuses(table, column)
    assigned = EventCoding([normalise_status(value)] if value else [])
    hint = f"as {format_parameter('competing')} {column}=VALUE"
    values = select_event_values(column, statuses, assigned, hint)
    if column != columns.status_column:
        try:
            classify_values(column, statuses, EventCoding(values))
        except InputError:
            raise InputError(
                f"'{column}' holds {format_value_counts(statuses)}, and it is not known which of "
                f"them compete as {values[0]} does; recode it into two levels with "
                f"{format_parameter('columns')}."
            ) from None
    return values


def _read_times(table: Table, column: str, unit: TimeUnit) -> FloatArray:
    time = table.parse_numbers(column)
    if (time < 0).any():
        patients = format_list(np.array(table.ids)[time < 0])
        raise InputError(f"'{column}' is negative for {patients}; correct or clear it.")
    if (max_time := np.nanmax(time, initial=0)) > _MAX_FOLLOW_UP_YEARS * UNITS_PER_YEAR[unit]:
        raise InputError(
            f"'{column}' reaches {max_time:g} {unit}, which is over {_MAX_FOLLOW_UP_YEARS} years; "
            f"check that column, and state its unit with {format_parameter('time_unit')}."
        )
    return time


def _merge_times(time: FloatArray, censoring_time: FloatArray, status: Outcome) -> FloatArray:
    """An event of unknown time stays missing: it did not occur at the last follow-up."""
    uses_time = status.event | np.isnan(censoring_time) | (status.is_uncensored & ~np.isnan(time))
    return np.where(uses_time, time, censoring_time)


def _require_times_in_both_groups(
    columns: OutcomeColumns, time: FloatArray, event: BoolArray
) -> None:
    """Dropping patients whose time is missing because of their status biases every estimate."""
    missing = np.isnan(time)
    if missing.all():
        raise InputError(f"No patient has an outcome with a time in '{columns.time}'; check it.")
    if event.all() or not event.any():
        return
    pooled_rate = missing.mean()
    variance = pooled_rate * (1 - pooled_rate) * (1 / event.sum() + 1 / (~event).sum())
    tolerance = max(_MAX_MISSING_RATE_DIFFERENCE, _MAX_MISSING_RATE_Z * sqrt(variance))
    for group, description in ((~event, "without"), (event, "with")):
        # Some tables write 0 for a time that does not apply.
        has_no_time = not (time[group] > 0).any()
        if has_no_time or missing[group].mean() - missing[~group].mean() > tolerance:
            count = group.sum() if has_no_time else missing[group].sum()
            remedy = (
                "fill in their times"
                if columns.censoring_time
                else f"name the events' times with {format_parameter('time')} and the others' "
                f"with {format_parameter('censoring_time')}"
            )
            raise InputError(
                f"{count} of the {group.sum()} patients {description} the event have no time in "
                f"'{columns.time}', and leaving them out would bias the result; {remedy}."
            )
