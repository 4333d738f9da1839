"""Recording how a model's outcome was coded, and applying that record to validation tables."""

from collections.abc import Sequence

import numpy as np

from ...core.cells import parse_number
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...io.tables.event_coding import (
    find_stated_values,
    format_value_counts,
    is_inverted_name,
    is_negative_value,
)
from ...io.tables.outcomes import read_event_coding, read_statuses
from ...metrics.outcome import OutcomeColumns
from ...metrics.time_units import find_named_units
from ...model.model import Model
from .tables import StudyTables

# Between the ratio of months to weeks (4.3) and that of years to months (12).
_MAX_FOLLOW_UP_RATIO = 8


def resolve_event_coding(tables: StudyTables, columns: OutcomeColumns) -> OutcomeColumns:
    """Return `columns` with every status value in `tables` assigned, to be stored in a model."""
    coding = read_event_coding(tables.select_columns(columns.column_names), columns)
    return columns.assign_values(coding.event, coding.no_event, columns.missing_values)


def inherit_event_coding(
    training_columns: OutcomeColumns | None, columns: OutcomeColumns, tables: StudyTables
) -> OutcomeColumns:
    """Apply a model's event coding to a validation table, where it is known to hold there.

    A word keeps its meaning in a column of the same name. A numeric code does so only if the
    column has no code that training did not see.

    Args:
        training_columns: The outcome that the model was trained on, if it is recorded.
        columns: The outcome as the user named it. An explicit event value is never replaced.
        tables: The validation tables.

    Returns:
        `columns`, with the inherited assignments if there are any.

    Raises:
        InputError: The default event value contradicts training.
    """
    if training_columns is None or columns.event_value is not None:
        return columns
    column, training_column = columns.status_column, training_columns.status_column
    statuses = read_statuses(tables.find_table_with_column(column), column)
    user_coding, training_coding = columns.assigned_coding, training_columns.assigned_coding
    unassigned = {*statuses} - {*user_coding.no_event, *user_coding.missing}
    stated_values = find_stated_values(statuses) & unassigned

    def select_unassigned(values: Sequence[str]) -> list[str]:
        return [value for value in values if value in unassigned]

    if column == training_column and (event_values := select_unassigned(training_coding.event)):
        training_values = {
            *training_coding.event,
            *training_coding.no_event,
            *training_coding.missing,
        }
        # Model files of release 0.2.0 do not record the values that meant no event.
        if not training_coding.no_event and training_values <= {"0", "1"}:
            training_values = {"0", "1"}
        is_textual = all(parse_number(value) is None for value in event_values)
        if is_textual or stated_values <= training_values:
            return columns.assign_values(
                event_values,
                [*user_coding.no_event, *select_unassigned(training_coding.no_event)],
                [*user_coding.missing, *select_unassigned(training_coding.missing)],
            )
    # Without an event value, 1 or yes is the event, which must not contradict training.
    is_inverted = any(map(is_negative_value, training_coding.event))
    if column == training_column:
        is_inverted |= "1" in training_coding.no_event
    elif is_inverted_name(training_column):
        is_inverted = False
    if is_inverted:
        value_counts = format_value_counts([s for s in statuses if s in stated_values])
        raise InputError(
            f"'{column}' holds {value_counts}, but the model's event was '{training_column}' = "
            f"{format_list(training_coding.event)}; say which value is the event with "
            f"{format_parameter('event_value')}."
        )
    return columns


def require_plausible_time_unit(model: Model, columns: OutcomeColumns, tables: StudyTables) -> None:
    """Refuse to assume `model`'s time unit for follow-up on a very different scale from its own."""
    if not (columns.time and columns.is_time_unit_assumed and model.survival):
        return
    if columns.time_unit != model.time_unit or columns.time_unit in find_named_units(columns.time):
        return
    times = [
        tables.find_table_with_column(name).parse_numbers(name) for name in columns.time_columns
    ]
    max_time, training_max_time = np.nanmax(times, initial=0), max(model.survival.times, default=0)
    shorter, longer = sorted([max_time, training_max_time])
    if 0 < _MAX_FOLLOW_UP_RATIO * shorter < longer:
        raise InputError(
            f"'{columns.time}' reaches {max_time:g}, but the model's follow-up reaches "
            f"{training_max_time:g} {columns.time_unit}; state the column's unit with "
            f"{format_parameter('time_unit')}."
        )
