"""Conversion between scikit-learn's target arrays and `Outcome`."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d

from ..core.arrays import Array
from ..metrics.outcome import Outcome

_SURVIVAL_DTYPE = np.dtype([("event", bool), ("time", np.float64)])


def create_survival_target(event: ArrayLike, time: ArrayLike) -> Array:
    """Build the structured `(event, time)` array that scikit-survival also uses.

    Args:
        event: True or 1 for an event, False or 0 for a censored patient.
        time: The time of the event or of censoring.

    Raises:
        ValueError: If `event` holds other values, or `time` is negative or not finite.
    """
    events, times = column_or_1d(event), column_or_1d(time, dtype=np.float64)
    check_consistent_length(events, times)
    invalid_events = events[~np.isin(events, (0, 1))]
    if len(invalid_events):
        raise ValueError(f"event must be boolean or 0/1, got {invalid_events.tolist()[0]!r}.")
    invalid_times = times[~(np.isfinite(times) & (times >= 0))]
    if len(invalid_times):
        raise ValueError(f"time must be finite and non-negative, got {invalid_times[0]}.")
    target = np.empty(len(events), _SURVIVAL_DTYPE)
    target["event"], target["time"] = events, times
    return target


def is_survival_target(y: ArrayLike) -> bool:
    """Return whether `y` is a structured array."""
    return np.asarray(y).dtype.names is not None


def parse_survival_target(y: ArrayLike) -> Outcome:
    """Convert a structured array whose two fields, of any name, are the event and the time."""
    records = np.asarray(y)
    field_names = records.dtype.names or ()
    if len(field_names) != 2:
        raise ValueError(
            f"y must be a structured array of (event, time), got dtype {records.dtype}; "
            "build it with create_survival_target(event, time)."
        )
    target = create_survival_target(*(records[name] for name in field_names))
    return Outcome(target["event"].copy(), target["time"].copy())


def parse_binary_target(y: ArrayLike) -> tuple[Outcome, Array]:
    """Convert class labels to an outcome.

    Returns:
        The outcome and the two sorted labels, of which the second is the event.
    """
    if is_survival_target(y):
        raise ValueError("y must hold binary class labels, got a structured (event, time) array.")
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("Input y contains NaN or infinity.")
    check_classification_targets(labels)
    classes = np.unique(labels)
    if len(classes) > 2:
        raise ValueError(f"Only binary classification is supported. y has {len(classes)} classes.")
    if len(classes) < 2:
        raise ValueError(f"y must have 2 classes, got {len(classes)} class: {classes.tolist()}.")
    return Outcome(labels == classes[1]), classes


def require_target(y: ArrayLike | None, estimator: object) -> ArrayLike:
    """Return `y`, or raise scikit-learn's ValueError for a missing target."""
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    return y
