"""The exception for invalid user input, and formatting for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Invalid input. The message is one sentence with the cause, the offending value and the remedy."""


def format_list(items: Iterable[object], max_count: int = 8) -> str:
    """Return the first `max_count` items joined by commas, followed by the count of the others."""
    names = [str(item) for item in items]
    suffix = f" and {len(names) - max_count} more" if len(names) > max_count else ""
    return ", ".join(names[:max_count]) + suffix


def format_count(count: int, noun: str) -> str:
    """Return `count` and the singular or plural of `noun`, whose plural must end in a plain `s`."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def format_suggestion(unknown_name: str, choices: Iterable[str]) -> str:
    """Return the end of an error message that suggests a valid name.

    Args:
        unknown_name: The name that the user gave.
        choices: The valid names. They are compared without regard to case.

    Returns:
        A question with the most similar choice or, if none is similar, the list of choices.
    """
    choice_by_lowercase = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(unknown_name.lower(), choice_by_lowercase, n=1, cutoff=0.7)
    if matches:
        return f"did you mean '{choice_by_lowercase[matches[0]]}'?"
    return f"choose from {format_list(choice_by_lowercase.values(), 12)}."
