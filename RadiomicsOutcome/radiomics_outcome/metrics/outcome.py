"""Patients' outcomes as arrays, and the description of the table columns that hold them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import isnan
from typing import Self
from unicodedata import normalize

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..core.cells import parse_number
from ..core.schema import Schema
from .time_units import TimeUnit, find_named_units, infer_time_unit

_DASHES = str.maketrans("‐–—", "---")


@dataclass(frozen=True)
class EventCoding:
    """Normalised status values by meaning. A value in none of the three is not classified yet."""

    event: Sequence[str] = ()
    no_event: Sequence[str] = ()
    missing: Sequence[str] = ()


def normalise_status(cell: str) -> str:
    """Return the canonical spelling of a status value: `1.0` gives `1`, and `Dead.` gives `dead`."""
    value = parse_number(cell)
    if value is not None and not isnan(value):
        return f"{value:.15g}"
    words = normalize("NFKC", cell).translate(_DASHES).casefold().split()
    return " ".join(words).rstrip(".")


def _to_strings(values: object) -> list[str]:
    if values is None:
        return []
    if isinstance(values, Iterable) and not isinstance(values, str):
        return [str(value) for value in values]
    return [str(values)]


class OutcomeColumns(Schema):
    """The columns that hold an outcome, and the meaning of their values.

    Attributes:
        competing: `COLUMN[=VALUE]`, which marks those whose time ended in a competing event.
        censoring_time: The time column of patients without the event, if `time` lacks them.
        extra_event_values: Values that mean the event, as `event_value` does.
        is_time_unit_assumed: Whether `time_unit` is a model's, and was not stated by the user.
    """

    time: str | None = None
    event: str | None = None
    label: str | None = None
    event_value: str | None = None
    time_unit: TimeUnit = "days"
    horizon: float | None = Field(None, gt=0)
    competing: str | None = None
    censoring_time: str | None = None
    extra_event_values: tuple[str, ...] = ()
    no_event_values: tuple[str, ...] = ()
    missing_values: tuple[str, ...] = ()
    is_time_unit_assumed: bool = Field(False, exclude=True)

    @model_validator(mode="after")
    def _require_one_outcome(self) -> Self:
        if bool(self.time) != bool(self.event) or bool(self.time) == bool(self.label):
            raise ValueError("give either a time and an event column, or a label column")
        if self.label and (self.horizon or self.competing):
            option = "a horizon" if self.horizon else "a competing event"
            raise ValueError(f"{option} goes with a time and an event, not with a label")
        if self.label and self.censoring_time:
            raise ValueError("a censoring time goes with a time and an event, not with a label")
        coding = self.assigned_coding
        for values, other_values in combinations(
            (coding.event, coding.no_event, coding.missing), 2
        ):
            if duplicates := {*values} & {*other_values}:
                raise ValueError(f"'{min(duplicates)}' is assigned two meanings; keep one")
        return self

    @model_validator(mode="after")
    def _require_one_time_unit(self) -> Self:
        units = [units for name in self.time_columns if (units := find_named_units(name))]
        if len(units) == 2 and {*units[0]}.isdisjoint(units[1]):
            raise ValueError(
                f"'{self.time}' is in {units[0][0]} and '{self.censoring_time}' in {units[1][0]}; "
                "convert them to one unit"
            )
        return self

    @classmethod
    def from_arguments(
        cls,
        time: str | None = None,
        event: str | None = None,
        label: str | None = None,
        event_value: object = None,
        time_unit: str | None = None,
        horizon: float | None = None,
        competing: str | None = None,
        censoring_time: str | None = None,
        no_event_values: object = None,
        missing_values: object = None,
        model_time_unit: str | None = None,
    ) -> Self:
        """Validate a user's arguments.

        `event_value`, `no_event_values` and `missing_values` each take one value or several.
        `model_time_unit` replaces days as the default of `time_unit`.
        """
        events = _to_strings(event_value)
        fields = {
            "time": time,
            "event": event,
            "label": label,
            "event_value": events[0] if events else None,
            "time_unit": time_unit or model_time_unit or "days",
            "horizon": horizon,
            "competing": competing,
            "censoring_time": censoring_time,
            "extra_event_values": events[1:],
            "no_event_values": _to_strings(no_event_values),
            "missing_values": _to_strings(missing_values),
            "is_time_unit_assumed": bool(model_time_unit and not time_unit),
        }
        columns = cls.parse(fields, "The outcome")
        if not time_unit:
            for name in columns.time_columns:
                infer_time_unit(name, columns.time_unit)
        return columns

    def assign_values(
        self, event: Sequence[str], no_event: Sequence[str], missing: Sequence[str]
    ) -> Self:
        """Return a copy with these assignments of the status column's values."""
        assignments = {
            "event_value": event[0],
            "extra_event_values": tuple(event[1:]),
            "no_event_values": tuple(no_event),
            "missing_values": tuple(missing),
        }
        return self.model_copy(update=assignments)

    @property
    def assigned_coding(self) -> EventCoding:
        """The explicit assignments, normalised."""
        events = [*_to_strings(self.event_value), *self.extra_event_values]
        groups = (events, self.no_event_values, self.missing_values)
        return EventCoding(*([normalise_status(value) for value in values] for values in groups))

    @property
    def time_columns(self) -> list[str]:
        """The names of the time columns; none for a binary outcome."""
        return list(filter(None, [self.time, self.censoring_time]))

    @property
    def status_column(self) -> str:
        """The name of the event or label column."""
        return self.event or self.label or ""

    @property
    def column_names(self) -> list[str]:
        """The distinct names of all columns that the outcome needs."""
        competing = self.competing and self.competing.partition("=")[0]
        return list(
            dict.fromkeys(filter(None, [*self.time_columns, self.status_column, competing]))
        )


@dataclass(frozen=True, eq=False)
class Outcome:
    """The binary or time-to-event outcome of a cohort. Indexing selects patients.

    Attributes:
        event: Whether each patient had the event.
        time: The time of the event or of censoring. None for a binary outcome.
        competing: Whether a competing event ended each patient's follow-up.
        weights: The sample weights of a binary outcome, such as IPCW.
        horizon: If set, the endpoint is whether the event occurred by this time.
        clusters: A code for the patient of each row, if some patients have several rows. Folds,
            resamples and variances then take the patient as the independent unit.
    """

    event: BoolArray
    time: FloatArray | None = None
    competing: BoolArray | None = None
    weights: FloatArray | None = None
    horizon: float | None = None
    clusters: IntArray | None = None

    def __len__(self) -> int:
        return len(self.event)

    def __getitem__(self, rows: Array) -> "Outcome":
        arrays: tuple[Array | None, ...] = (self.time, self.competing, self.weights)
        time, competing, weights = (None if array is None else array[rows] for array in arrays)
        clusters = None if self.clusters is None else self.clusters[rows]
        return Outcome(self.event[rows], time, competing, weights, self.horizon, clusters)

    @property
    def cluster_indices(self) -> IntArray:
        """The index of each row's patient, from 0 and without gaps."""
        if self.clusters is None:
            return np.arange(len(self))
        return np.unique(self.clusters, return_inverse=True)[1]

    def count_patients(self, mask: BoolArray | None = None) -> int:
        """Return the number of distinct patients, among all rows or those in `mask`."""
        patients = self.cluster_indices
        return len(np.unique(patients if mask is None else patients[mask]))

    @property
    def is_uncensored(self) -> BoolArray:
        """Whether each patient had the event or a competing event."""
        return self.event if self.competing is None else self.event | self.competing

    @property
    def sample_weights(self) -> FloatArray:
        """`weights`, or ones if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights
