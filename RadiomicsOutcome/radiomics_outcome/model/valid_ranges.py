"""Checks of input values against the ranges that a typed signature states."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError, format_list
from ..features.labels import format_input_label
from .inputs import Input, Term

_MAX_LISTED_INPUTS = 3


def check_valid_ranges(
    inputs: Sequence[Input], terms: Sequence[Term], raw: FloatArray
) -> list[str]:
    """Check one patient's values against the stated ranges and the transforms' domains.

    Args:
        inputs: The model's inputs.
        terms: The model's terms.
        raw: The value of each of `inputs`.

    Returns:
        A warning if a value is outside its valid range, and still within its limits.

    Raises:
        InputError: A value is outside its limits, or a term's transform is undefined for it.
    """
    descriptions = []
    for source, value in zip(inputs, raw.tolist()):
        if not (bounds := source.valid_range) or not _is_outside(value, bounds.low, bounds.high):
            continue
        value_text = f"{value:.4g} {source.unit}".strip()
        range_text = _format_range(source, bounds.low, bounds.high)
        if _is_outside(value, bounds.minimum, bounds.maximum):
            raise InputError(
                f"{_format_refusal_prefix(source)} ({range_text}) at {value_text}, so the model "
                f"gives no score; it accepts {_format_range(source, bounds.minimum, bounds.maximum)}"
                f". Check the {'value and its unit' if source.clinical else 'region and its image'}."
            )
        descriptions.append(f"{_format_name(source)} is {value_text} ({range_text})")
    for term in terms:
        if term.transform:
            values = raw[[source.name == term.input for source in inputs]]
            if not np.isfinite(term.transform(values)).all():
                raise InputError(
                    f"The model takes {term.name}, which is undefined where {term.input} is "
                    f"{values[0]:g}, so it gives no score."
                )
    if not descriptions:
        return []
    listed_inputs = format_list(descriptions, _MAX_LISTED_INPUTS)
    return [f"Outside the valid range, and extrapolated: {listed_inputs}."]


def count_outside_valid_ranges(
    inputs: Sequence[Input], raw: FloatArray, errors: Collection[str]
) -> Iterator[tuple[int, int, str]]:
    """Count a cohort's patients who are outside each stated range.

    Args:
        inputs: The model's inputs.
        raw: Their values, with a row for each patient who was scored.
        errors: The other patients' error messages. A refusal by `check_valid_ranges` is counted.

    Yields:
        The number of patients outside a range, the number checked, and the range's description.
    """
    for source, values in zip(inputs, raw.T):
        if bounds := source.valid_range:
            refused = sum(error.startswith(_format_refusal_prefix(source)) for error in errors)
            outside = sum(_is_outside(value, bounds.low, bounds.high) for value in values.tolist())
            range_text = _format_range(source, bounds.low, bounds.high)
            description = f"valid range of {_format_name(source)} ({range_text})"
            yield outside + refused, len(values) + refused, description


def _is_outside(value: float, low: float, high: float) -> bool:
    tolerance = 1e-9 * (high - low)
    return value < low - tolerance or value > high + tolerance


def _format_name(source: Input) -> str:
    """A clinical input keeps the name that the user typed."""
    return source.name if source.clinical else source.label or format_input_label(source.name)


def _format_range(source: Input, low: float, high: float) -> str:
    return f"{low:.4g} to {high:.4g} {source.unit}".strip()


def _format_refusal_prefix(source: Input) -> str:
    return f"{_format_name(source)} is far outside the valid range"
