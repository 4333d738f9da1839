"""Checksums of input values, which recognise a training patient without storing ids or values."""

from collections.abc import Sequence
from zlib import crc32

from ..core.arrays import FloatArray
from .inputs import Input

_HASHED_INPUT_COUNT = 3
# Coarse rounding lets a table that was saved with fewer digits still match.
_SIGNIFICANT_DIGITS = 4
_SIGNIFICANT_DIGITS_WITH_FEW_INPUTS = 7


def is_round(value: float) -> bool:
    """Return whether `value` is NaN or has at most 3 significant digits."""
    return value != value or float(f"{value:.3g}") == value


def compute_fingerprint(inputs: Sequence[Input], raw: FloatArray) -> int | None:
    """Hash a patient's first numeric inputs, features before clinical values.

    Args:
        inputs: The model's inputs.
        raw: The patient's value of each.

    Returns:
        None if all the values are round, like an age in years, since many patients share those.
    """
    numeric_inputs = [
        (model_input.clinical, index)
        for index, model_input in enumerate(inputs)
        if not (model_input.levels or model_input.from_network)
    ]
    values = [float(raw[index]) for _, index in sorted(numeric_inputs)[:_HASHED_INPUT_COUNT]]
    if all(map(is_round, values)):
        return None
    digits = (
        _SIGNIFICANT_DIGITS
        if len(values) == _HASHED_INPUT_COUNT
        else _SIGNIFICANT_DIGITS_WITH_FEW_INPUTS
    )
    return crc32(" ".join(f"{value:.{digits}g}" for value in values).encode())


def compute_fingerprints(inputs: Sequence[Input], raw: FloatArray) -> list[int]:
    """Return the sorted fingerprints of the rows of `raw`.

    The list is empty if over 0.5% are duplicates, because new patients would then match too.
    """
    hashes = [row_hash for row in raw if (row_hash := compute_fingerprint(inputs, row)) is not None]
    return sorted(set(hashes)) if len(set(hashes)) >= 0.995 * len(hashes) else []
