"""Refusal of inputs that are too far outside a model's training range to be scored."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .model import Model
from .valid_ranges import count_outside_valid_ranges

# A smaller cohort can be outside the training range by chance.
_MIN_COHORT_SIZE = 5
_MAX_FRACTION_OUTSIDE = 0.9


class ScoredInputs(Protocol):
    """The input values behind one prediction: the model's own, and each ensemble member's."""

    @property
    def raw(self) -> list[float]: ...

    @property
    def members_raw(self) -> list[list[float]]: ...


def require_plausible_inputs(model: Model, values: FloatArray) -> None:
    """Refuse a patient who has an input outside the model's `scoring_limits`.

    Args:
        model: The model.
        values: The harmonised input value of each of `model.terms`.
    """
    lower, upper = model.scoring_limits
    outside_indices = np.flatnonzero((values < lower) | (values > upper))
    if outside_indices.size:
        index = outside_indices[0]
        term = model.terms[index]
        raise InputError(
            f"{_format_refusal_prefix(term.input)} ({term.low:.4g} to {term.high:.4g}) at "
            f"{values[index]:.6g}, so the model gives no score; check its unit, and the image "
            "and region or the cell that it came from."
        )


def require_cohort_in_range(
    model: Model, predictions: Sequence[ScoredInputs], errors: Collection[str]
) -> None:
    """Refuse a cohort in which nearly all patients are outside the training range of one input.

    Args:
        model: The model. Each member of an ensemble is checked.
        predictions: The predictions of the patients who were scored.
        errors: The error messages of the others. A patient whom `require_plausible_inputs`
            refused counts as outside the range of that input.
    """
    for index, member in enumerate(model.members or [model]):
        rows = [p.members_raw[index] if model.members else p.raw for p in predictions]
        if not rows:
            return
        values = member.harmonise_inputs(np.array(rows))[:, member.encoder.columns.astype(int)]
        outside_counts = member.encoder.is_out_of_range(values).sum(axis=0)
        present_counts = np.isfinite(values).sum(axis=0)
        for term, outside, present in zip(member.terms, outside_counts, present_counts):
            if term.low is not None and term.high is not None:
                prefix = _format_refusal_prefix(term.input)
                refused = sum(error.startswith(prefix) for error in errors)
                description = f"training range of {term.input} ({term.low:.4g} to {term.high:.4g})"
                _require_some_in_range(outside + refused, present + refused, description)
        for counts in count_outside_valid_ranges(member.inputs, np.array(rows), errors):
            _require_some_in_range(*counts)


def _require_some_in_range(outside_count: int, patient_count: int, description: str) -> None:
    if patient_count >= _MIN_COHORT_SIZE and outside_count >= _MAX_FRACTION_OUTSIDE * patient_count:
        raise InputError(
            f"{outside_count} of {patient_count} patients are outside the {description}, so the "
            "model gives no scores; check that column's unit and how it was measured."
        )


def remove_ranges(model: Model, input_names: Collection[str]) -> Model:
    """Return a copy of `model` that accepts any value of `input_names`.

    Args:
        model: The model.
        input_names: Inputs that are read before their centre's harmonisation is fitted.

    Returns:
        A model for collecting input values. Its scores are not valid.
    """
    fields = {name: getattr(model, name) for name in Model.model_fields}
    fields["terms"] = [
        term.model_copy(update={"low": None, "high": None, "log": False})
        if term.input in input_names
        else term
        for term in model.terms
    ]
    # model_copy would keep the cached encoder and limits of the original terms.
    return Model.model_construct(**fields)


def _format_refusal_prefix(input_name: str) -> str:
    return f"{input_name} is far outside the training range"
