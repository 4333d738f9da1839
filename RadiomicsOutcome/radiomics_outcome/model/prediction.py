"""One patient's risk, from the values of a model's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from math import isnan

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError, format_list
from ..features.labels import format_input_label
from .fingerprints import compute_fingerprint
from .input_ranges import require_plausible_inputs
from .model import Model
from .predictors import compute_probability
from .risk_groups import assign_group, compute_percentile
from .shapley import compute_shapley_values
from .valid_ranges import check_valid_ranges

CONSTANT_MODEL_WARNING = "The model is constant: it gives every patient the same score."
_SIMULATED_MODEL_WARNING = (
    "This model was trained on simulated data, and does not apply to real patients."
)
_MAX_LISTED_INPUTS = 3
_SHAPLEY_PERMUTATION_COUNT = 16


@dataclass(frozen=True)
class Prediction:
    """One patient's result.

    Attributes:
        score: The log hazard ratio or log odds.
        group: `low` or `high`; None if the model has no cut-off.
        percentile: The rank among the training scores; None if the model stores none.
        probabilities: The event probability by horizon; the key is None for a binary outcome.
        raw: The value of each of the model's inputs.
        warnings: Sentences for the user.
        volume: The primary tumour's volume, in any unit, where it is known.
        trained_on: Whether a training patient had these inputs.
        members_raw: The input values of each member of an ensemble.
        intervals: The 95% confidence interval of each of `probabilities`; empty if there is none.
    """

    score: float
    group: str | None
    percentile: float | None
    probabilities: dict[float | None, float]
    raw: list[float]
    warnings: list[str] = field(default_factory=list)
    volume: float | None = None
    trained_on: bool = False
    members_raw: list[list[float]] = field(default_factory=list)
    intervals: dict[float | None, tuple[float, float]] = field(default_factory=dict)


def predict(
    model: Model,
    raw: FloatArray,
    reasons: Mapping[str, str] | None = None,
    warnings: Sequence[str] = (),
) -> Prediction:
    """Predict one patient's risk from input values.

    Args:
        model: The model.
        raw: The value of each of `model.inputs`.
        reasons: Why an input is NaN, by input name.
        warnings: Earlier warnings, which the result keeps.

    Raises:
        InputError: A required input is missing, or is far outside the training range.
    """
    all_warnings = [*warnings, *_check_missing_inputs(model, raw, reasons or {})]
    all_warnings += _describe_unknown_inputs(model, raw)
    if model.is_constant:
        all_warnings.append(CONSTANT_MODEL_WARNING)
    harmonised = model.harmonise_inputs(raw[None])
    all_warnings += check_valid_ranges(model.inputs, model.terms, raw)
    all_warnings += _check_input_ranges(model, harmonised[0])
    if model.card.simulated:
        all_warnings.insert(0, _SIMULATED_MODEL_WARNING)
    score = float(model.score_terms(model.encoder(harmonised))[0])
    if survival := model.survival:
        probabilities = (1 - survival.predict_survival(score, survival.horizons)).tolist()
    else:
        probabilities = [float(compute_probability(np.array(score)))]
    return Prediction(
        score,
        assign_group(model, score),
        compute_percentile(model, score),
        dict(zip(model.horizons, probabilities)),
        raw.tolist(),
        list(dict.fromkeys(all_warnings)),
        trained_on=compute_fingerprint(model.inputs, raw) in model.fingerprints,
        intervals=_compute_intervals(model, harmonised[0], probabilities),
    )


def _compute_intervals(
    model: Model, raw: FloatArray, probabilities: Sequence[float]
) -> dict[float | None, tuple[float, float]]:
    """Return the confidence intervals by horizon, each widened to contain its probability.

    An imputed or out-of-range input has an error that the interval omits, so it gets none. An
    input that may be omitted has a calibrated stand-in, whose interval is that of the average.
    """
    if not model.intervals:
        return {}
    is_imputed = np.isnan(raw) & [not source.may_be_omitted for source in model.inputs]
    columns = model.encoder.columns.astype(int)
    if is_imputed[columns].any() or model.encoder.is_out_of_range(raw[columns]).any():
        return {}
    bounds = model.intervals.compute_intervals(model.encoder(raw[None])[0], bool(model.survival))
    return {
        horizon: (min(low, probability), max(high, probability))
        for horizon, probability, (low, high) in zip(model.horizons, probabilities, bounds.tolist())
    }


def predict_ensemble(model: Model, members: Sequence[Prediction]) -> Prediction:
    """Combine the predictions `members` into that of the ensemble `model`."""
    warnings = [warning for member in members for warning in member.warnings]
    return replace(
        predict(model, np.array([member.score for member in members]), None, warnings),
        volume=next((member.volume for member in members if member.volume is not None), None),
        trained_on=any(member.trained_on for member in members),
        members_raw=[member.raw for member in members],
    )


def compute_contributions(model: Model, prediction: Prediction) -> dict[str, float]:
    """Compute each input's contribution to the score, relative to the mean training patient.

    For a nonlinear model these are Shapley values, estimated from a few fixed permutations.

    Returns:
        The contribution by input name, for the inputs that have a term.
    """
    terms = model.encoder(model.harmonise_inputs(np.array([prediction.raw])))
    input_indices, group_indices = np.unique(model.encoder.columns.astype(int), return_inverse=True)
    values = compute_shapley_values(
        model, terms, np.zeros(terms.shape[1]), group_indices, _SHAPLEY_PERMUTATION_COUNT
    )
    return {
        model.inputs[index].name: value for index, value in zip(input_indices, values[0].tolist())
    }


def _check_missing_inputs(model: Model, raw: FloatArray, reasons: Mapping[str, str]) -> list[str]:
    """Refuse a missing required input, and return a warning about imputed ones."""
    missing_inputs = [
        model_input for model_input, value in zip(model.inputs, raw.tolist()) if isnan(value)
    ]
    for model_input in missing_inputs:
        if not model_input.optional:
            cause = (
                f"is undefined ({reasons[model_input.name]})"
                if model_input.name in reasons
                else "is missing"
            )
            raise InputError(
                f"The model needs {model_input.name}, which {cause}, so it gives no score."
            )
    missing_inputs = [
        model_input
        for model_input in missing_inputs
        if not model_input.may_be_omitted
        and any(term.input == model_input.name for term in model.terms)
    ]
    if not missing_inputs:
        return []
    names = format_list(
        (format_input_label(model_input.name) for model_input in missing_inputs), _MAX_LISTED_INPUTS
    )
    return [f"Missing or undefined, and imputed with the training median: {names}."]


def _describe_unknown_inputs(model: Model, raw: FloatArray) -> list[str]:
    """Return a warning about the inputs that may be omitted, and are empty or `UNKNOWN`."""
    names = [source.name for source, value in zip(model.inputs, raw) if source.is_omitted(value)]
    if not names:
        return []
    return [f"Unknown, so the probability is an average over its values: {', '.join(names)}."]


def _check_input_ranges(model: Model, raw: FloatArray) -> list[str]:
    """Refuse a value that cannot be scored, and return a warning about out-of-range ones."""
    encoder = model.encoder
    values = raw[encoder.columns.astype(int)]
    invalid_indices = np.flatnonzero((encoder.log > 0) & (values <= 0) & np.isinf(encoder.low))
    if invalid_indices.size:
        index = invalid_indices[0]
        raise InputError(
            f"The model takes the logarithm of {model.terms[index].input}, which is "
            f"{values[index]:g}, so it gives no score."
        )
    is_outside = encoder.is_out_of_range(values)
    if not is_outside.any():
        return []
    require_plausible_inputs(model, values)
    descriptions = [
        f"{format_input_label(term.input)} is {value:.4g} ({term.low:.4g} to {term.high:.4g})"
        for term, value in compress(zip(model.terms, values), is_outside)
    ]
    treatment = "clipped to it" if model.recipe.clamp else "extrapolated"
    listed_inputs = format_list(descriptions, _MAX_LISTED_INPUTS)
    return [f"Outside the training range, and {treatment}: {listed_inputs}."]
