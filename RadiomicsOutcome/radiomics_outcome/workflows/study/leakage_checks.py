"""Checks for data leakage: duplicate patients, inputs that encode the outcome, and training patients
in a validation cohort."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...features.column_names import is_feature_name
from ...metrics.concordance import compute_column_concordances
from ...metrics.horizon import binarise_at_horizon
from ...metrics.outcome import Outcome
from ...model.fingerprints import compute_fingerprint, is_round
from ...model.inputs import Dataset
from ...model.model import Model
from ...model.prediction import Prediction

# Two patients can share fewer distinct, unrounded feature values by chance.
_MIN_UNROUNDED_VALUES = 3
# With fewer patients in either class, one of many columns could separate the classes by chance.
_MIN_LEAKAGE_SAMPLE_SIZE = 20
# The limits on one column's concordance, for columns that the user did not and did name.
_MAX_IMPLICIT_CONCORDANCE, _MAX_EXPLICIT_CONCORDANCE = 0.95, 0.99
_MAX_TIME_CORRELATION, _MAX_MISMATCH_FRACTION = 0.999, 0.05
_MAX_STATUS_LEVELS, _MIN_CLASS_SIZE = 5, 5
# This fraction of patients can match a training patient's age or volume by chance.
_MAX_CHANCE_MATCH_FRACTION = 0.1


def require_distinct_patients(ids: Sequence[str], data: Dataset) -> None:
    """Refuse two rows with identical features, which would put one patient in two folds."""
    feature_indices = [
        index for index, source in enumerate(data.inputs) if not (source.clinical or source.levels)
    ]
    id_by_row: dict[bytes, str] = {}
    duplicates = []
    for patient, row in zip(ids, data.raw[:, feature_indices]):
        earlier_patient = id_by_row.setdefault(row.tobytes(), patient)
        if earlier_patient != patient:
            unrounded_values = {value for value in row.tolist() if not is_round(value)}
            if len(unrounded_values) >= _MIN_UNROUNDED_VALUES:
                duplicates.append(f"{earlier_patient} and {patient}")
    if duplicates:
        raise InputError(
            "These have identical features, so they are one patient twice: "
            f"{format_list(duplicates, 5)}; keep one row for each person."
        )


def require_no_outcome_leakage(
    data: Dataset, outcome: Outcome, explicit_names: Collection[str]
) -> None:
    """Refuse a copy of the outcome, and a non-radiomic input that almost determines the outcome.

    Args:
        data: The inputs.
        outcome: The outcome.
        explicit_names: The inputs that the user named, which get more lenient limits.
    """
    for outcome_values in (outcome.event, outcome.time):
        if outcome_values is not None and np.ptp(outcome_values.astype(float)):
            for source, column in zip(data.inputs, data.raw.T):
                if np.array_equal(column, outcome_values):
                    raise InputError(
                        f"'{source.name}' is a copy of the outcome; remove that column."
                    )
    non_radiomic = data.select_columns(
        {source.name for source in data.inputs if not is_feature_name(source.name)}
    )
    for source, column in zip(non_radiomic.inputs, non_radiomic.raw.T):
        mismatch_fraction = 0 if source.name in explicit_names else _MAX_MISMATCH_FRACTION
        if _is_recoded_outcome(column, outcome, mismatch_fraction):
            raise InputError(
                f"'{source.name}' alone gives the outcome, in another coding, so it is probably a "
                "record of the outcome; leave it out."
            )
    _require_plausible_concordances(non_radiomic, binarise_at_horizon(outcome), explicit_names)


def find_training_patients(
    model: Model, predictions: Mapping[str, Prediction], patient_count: int
) -> set[str]:
    """Return the ids whose inputs match the fingerprint of one of `model`'s training patients.

    Raises:
        InputError: Most patients match.
    """
    ids = {patient for patient, prediction in predictions.items() if prediction.trained_on}
    if 2 * len(ids) > len(predictions):
        raise _create_overlap_error(model)
    if _can_match_by_chance(model) and len(ids) <= _MAX_CHANCE_MATCH_FRACTION * patient_count:
        return set()
    return ids


def _can_match_by_chance(model: Model) -> bool:
    """Return whether two patients often share all inputs, as they do an age or a voxel count."""
    if model.members:
        return any(map(_can_match_by_chance, model.members))
    numeric_inputs = [source for source in model.inputs if not source.levels]
    return len(numeric_inputs) == 1 or all(source.clinical for source in model.inputs)


def require_new_cohort(model: Model, scores: FloatArray, outcome: Outcome) -> None:
    """Refuse a cohort with the score percentiles or the follow-up times of the training cohort.

    This detects training patients whose inputs are too coarse to have fingerprints.
    """
    if not (model.is_trained and model.percentiles):
        return
    training, percentiles = model.validations[0], np.percentile(scores, np.arange(101))
    if len(scores) == training.patients:
        differences = percentiles - (model.refitted_percentiles or model.percentiles)
        if np.ptp(differences) < 1e-3 * np.ptp(percentiles):
            raise _create_overlap_error(model)
    training_times = {time for curve in training.curves for time in curve.times[1:]}
    # Times identify patients only if few of them are tied.
    if (
        outcome.time is not None
        and len(training_times) > 0.8 * training.patients
        and len(outcome) >= 10
        and np.isin(outcome.time.round(6), np.round(list(training_times), 6)).mean() > 0.8
    ):
        raise _create_overlap_error(model)


def require_no_recalibration_patients(model: Model, data: Dataset, scores: FloatArray) -> None:
    """Refuse a cohort with patients to whom `model` was recalibrated, by their inputs or scores."""
    if not (record := model.recalibration):
        return
    fingerprints = set(record.fingerprints)
    match_count = sum(compute_fingerprint(model.inputs, row) in fingerprints for row in data.raw)
    has_same_scores = len(scores) == record.patients and np.allclose(
        np.percentile(scores, np.arange(101)), record.percentiles
    )
    if has_same_scores or match_count > _MAX_CHANCE_MATCH_FRACTION * len(scores):
        raise InputError(
            f"{model.name} was recalibrated on these patients, or on some of them, so they cannot "
            "validate it; give it new ones."
        )


def _create_overlap_error(model: Model) -> InputError:
    return InputError(
        f"These are the patients that {model.name} was trained on, so they cannot validate it; "
        "give it new ones."
    )


def _require_plausible_concordances(
    data: Dataset, outcome: Outcome, explicit_names: Collection[str]
) -> None:
    event_count = int(outcome.event.sum())
    comparator_count = len(outcome) - event_count if outcome.time is None else len(outcome)
    if min(event_count, comparator_count) < _MIN_LEAKAGE_SAMPLE_SIZE:
        return
    concordances = compute_column_concordances(outcome, data.raw).tolist()
    for source, signed_concordance in zip(data.inputs, concordances):
        concordance = max(signed_concordance, 1 - signed_concordance)
        limit, remedy = _MAX_EXPLICIT_CONCORDANCE, "leave it out"
        if source.name not in explicit_names:
            limit = _MAX_IMPLICIT_CONCORDANCE
            remedy += f", or name it with {format_parameter('inputs')} if it is known at baseline"
        if concordance >= limit:
            raise InputError(
                f"'{source.name}' alone gives the outcome with a concordance of {concordance:.3f}, "
                f"so it is probably a record of the outcome; {remedy}."
            )


def _is_recoded_outcome(column: FloatArray, outcome: Outcome, mismatch_fraction: float) -> bool:
    """Return whether `column` is the time in another unit, or a few codes that give the event."""
    is_present = ~np.isnan(column)
    values, event = column[is_present], outcome.event[is_present]
    if len(values) < _MIN_LEAKAGE_SAMPLE_SIZE or not np.ptp(values):
        return False
    time = np.zeros(1) if outcome.time is None else outcome.time[is_present]
    if np.ptp(time) and abs(np.corrcoef(values, time)[0, 1]) > _MAX_TIME_CORRELATION:
        return True
    levels, codes = np.unique(values, return_inverse=True)
    minority_count = min(event.sum(), (~event).sum())
    if len(levels) > _MAX_STATUS_LEVELS or minority_count < _MIN_CLASS_SIZE:
        return False
    # The patients whose event differs from that of most patients with the same code.
    counts = [np.bincount(codes[mask], minlength=len(levels)) for mask in (event, ~event)]
    return bool(np.minimum(*counts).sum() <= mismatch_fraction * minority_count)
