"""Classification of a status column's values as event, no event or missing."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ...core.cells import is_missing_number, parse_number, split_words
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...metrics.outcome import EventCoding

_TRUE_VALUES = frozenset({"1", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui"})
_FALSE_VALUES = frozenset({"0", "false", "f", "no", "n", "falsch", "nein", "nee", "faux", "non"})
_DEAD_VALUES = frozenset({"dead", "deceased", "died", "death", "expired"})
_ALIVE_VALUES = frozenset({"alive", "living"})
_SYNONYM_GROUPS = (_TRUE_VALUES, _FALSE_VALUES, _DEAD_VALUES, _ALIVE_VALUES)
# These mean "no event" whichever adverse event the column records.
_EVENT_FREE_VALUES = _ALIVE_VALUES | {"censored", "no", "none", "no event", "well", "ned"}
_INVERTED_NAME = re.compile(
    r"alive|censor|surviv(ed|or|ing)|free\b(?! survival)|^(no|non|not|without) "
    r"|\b(living|live[ds]?|cens|cnsr|ned|control(led)?|benign|healthy)\b"
)
_EVENT_INDICATOR_NAME = re.compile(r"event(?! ?free)|status|dea(d|th)")


def find_stated_values(statuses: Collection[str]) -> set[str]:
    """Return the distinct `statuses` that are not missing-value markers."""
    values = set(statuses)
    stated = {value for value in values if not is_missing_number(value)}
    # A dash is missing, except where it is the opposite of a plus.
    return stated | (values & {"-"}) if "+" in values else stated


def format_value_counts(statuses: Collection[str]) -> str:
    """Return each distinct value with its count, such as `alive (3), dead (2)`."""
    counts = sorted(Counter(statuses).items())
    return format_list(f"{value or 'empty'} ({count})" for value, count in counts)


def is_inverted_name(column: str) -> bool:
    """Return whether `column`'s name suggests that 1 or yes marks the absence of the event."""
    name = " ".join(split_words(column))
    is_bare_survival = "survival" in name and not _EVENT_INDICATOR_NAME.search(name)
    return is_bare_survival or bool(_INVERTED_NAME.search(name))


def is_negative_value(value: str) -> bool:
    """Return whether the normalised `value` conventionally means that no event occurred."""
    return value in _FALSE_VALUES | _EVENT_FREE_VALUES


def find_default_event_value(column: str, statuses: Collection[str]) -> str:
    """Return the true value of a boolean column that needs no `event_value`, or else ""."""
    values = find_stated_values(statuses)
    is_boolean = values <= _TRUE_VALUES | _FALSE_VALUES and values & _FALSE_VALUES
    if not is_boolean or is_inverted_name(column):
        return ""
    return min(values & _TRUE_VALUES, default="")


def select_event_values(
    column: str, statuses: Sequence[str], assigned: EventCoding, hint: str
) -> list[str]:
    """Find the values of a column that mean the event.

    Args:
        column: The column's name.
        statuses: Its cells, normalised by `normalise_status`.
        assigned: The user's assignments. With no event value, the column must be boolean, or
            have two values of which one is assigned as no event.
        hint: How to name the event value, for error messages.

    Returns:
        The assigned event values that occur, followed by their synonyms that occur.
    """
    excluded = {*assigned.no_event, *assigned.missing}
    values = (find_stated_values(statuses) | ({*assigned.event} & {*statuses})) - excluded
    counts = format_value_counts([status for status in statuses if status in values | excluded])
    if not assigned.event:
        if len(values) == len(find_stated_values(statuses) & {*assigned.no_event}) == 1:
            return [*values]
        if not values <= _TRUE_VALUES | _FALSE_VALUES or excluded & _TRUE_VALUES:
            raise InputError(f"'{column}' holds {counts}; say which value is the event {hint}.")
        if is_inverted_name(column):
            raise InputError(
                f"'{column}' holds {counts}, and its name suggests that 1 or yes may mean no "
                f"event; say which value is the event {hint}."
            )
    selected = []
    for value in assigned.event or ["1"]:
        synonyms = next((group for group in _SYNONYM_GROUPS if value in group), ())
        if not (matches := values & {value, *synonyms}):
            raise InputError(f"'{column}' is never {value}: it holds {counts}; check the event.")
        selected += sorted(matches, key=lambda match: (match != value, match))
    return list(dict.fromkeys(selected))


def classify_values(column: str, statuses: Sequence[str], assigned: EventCoding) -> EventCoding:
    """Classify every value of a status column, or refuse if the meaning of one is unknown.

    Args:
        column: The column's name.
        statuses: Its cells, normalised by `normalise_status`.
        assigned: The user's assignments, which take precedence over recognised spellings.

    Returns:
        The values that occur in the column, by meaning.
    """
    hint = f"with {format_parameter('event_value')}"
    event = select_event_values(column, statuses, assigned, hint)
    no_event = {*assigned.no_event} & {*statuses}
    remaining = find_stated_values(statuses) - {*event, *no_event, *assigned.missing}
    unknown = {value for value in remaining if not _is_recognised_non_event(value, event)}
    is_binary = len(event) == len(remaining) == 1 and not no_event
    if unknown and (not is_binary or _is_subtype(min(unknown), event[0])):
        counts = format_value_counts([status for status in statuses if status in unknown])
        raise InputError(
            f"'{column}' holds {counts} beside the event {format_list(event)}, and their meaning "
            f"is not known; assign each with {format_parameter('event_value')}, "
            f"{format_parameter('no_event_value')} or {format_parameter('missing_value')}."
        )
    no_event |= remaining
    return EventCoding(event, sorted(no_event), sorted({*statuses} - {*event, *no_event}))


def _is_recognised_non_event(value: str, event_values: Sequence[str]) -> bool:
    events = set(event_values)
    if any(map(is_negative_value, events)):
        return (value in _TRUE_VALUES and events <= _FALSE_VALUES) or (
            value in _DEAD_VALUES and events <= _ALIVE_VALUES
        )
    if value in _EVENT_FREE_VALUES or (
        value in _FALSE_VALUES and not events.isdisjoint(_TRUE_VALUES)
    ):
        return True
    is_death = all(event.partition(" ")[0] in _DEAD_VALUES for event in events)
    return is_death and value.partition(" ")[0] in _ALIVE_VALUES


def _is_subtype(value: str, event_value: str) -> bool:
    """'dead of disease' is a subtype of 'dead', but 'relapse free' is not one of 'relapse'."""
    pattern = rf"{re.escape(event_value)}\W(?!.*(free|\bno\b|\bnot\b|none))"
    return parse_number(event_value) is None and bool(re.match(pattern, value))
