"""The stored records of a model's calibration at another hospital, and of its recalibration."""

from pydantic import Field

from ..core.schema import Schema
from ..metrics.calibration import Calibration


class HorizonCalibration(Calibration):
    """The calibration at `horizon`, which is None for a binary outcome."""

    horizon: float | None


class Recalibration(Schema):
    """The latest refit of a model's baseline hazard or intercept.

    Attributes:
        patients: The number of patients that it was fitted to.
        events: Their number of events.
        slope: The factor on the earlier score, or None if the slope was not refitted.
        percentiles: The 0th to 100th percentiles of those patients' recalibrated scores.
        fingerprints: Checksums that recognise those patients.
    """

    patients: int
    events: int
    slope: float | None = Field(None, gt=0)
    percentiles: list[float] = Field(min_length=101, max_length=101)
    fingerprints: list[int] = []


class ScoreTransform(Schema):
    """The recalibration of a predictor that has no coefficients to rescale."""

    intercept: float = 0
    slope: float = Field(1, gt=0)
