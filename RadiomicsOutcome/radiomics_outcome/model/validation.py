"""The record of a validation, as a model file stores it."""

from typing import Literal, Self

from pydantic import Field, model_validator

from ..core.schema import Schema
from ..metrics.concordance import Estimate
from ..metrics.survival_curves import SurvivalCurve
from ..metrics.time_units import TimeUnit
from .calibration import HorizonCalibration


class Comparison(Schema):
    """Another model on the same patients and folds, with paired tests of `gain`."""

    name: str
    concordance: Estimate
    gain: Estimate
    p_value: float | None = None
    bootstrap_p: float | None = None


class Histogram(Schema):
    """Out-of-fold or external patient counts by predicted probability and by outcome."""

    edges: list[float]
    with_event: list[int]
    without_event: list[int]


class CalibrationCurve(Schema):
    """The mean predicted probability and the observed event rate of each quantile group."""

    horizon: float | None
    predicted: list[float] = Field(min_length=1)
    observed: list[Estimate]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.predicted) != len(self.observed):
            raise ValueError("predicted and observed differ in length")
        return self


class ReferenceBaseline(Schema):
    """The baseline model on which an external validation's verdict on incremental value rests.

    Attributes:
        name: That of the baseline with the most inputs, in `comparisons` and `additions`.
        fit: `frozen` in training, `refitted` to the validation patients, or `none` if it is volume.
        missing: The inputs that a complete volume and clinical baseline would have too.
        has_radiomics: Whether the model has an input that is neither volume nor clinical.
    """

    name: str
    fit: Literal["frozen", "refitted", "none"]
    missing: list[str] = []
    has_radiomics: bool = True


class Validation(Schema):
    """Performance on out-of-fold or external patients.

    `comparisons` are baseline models, with this model's gain over each. `additions` are the
    baselines with radiomics added (in an external validation, this model's score), with the
    incremental value. `overlap_checked` is False if the model cannot recognise its training
    patients among these. `patients` counts rows; `distinct_patients` is set if patients repeat.
    """

    external: bool
    overlap_checked: bool = True
    method: str
    patients: int
    distinct_patients: int | None = None
    events: int
    concordance: Estimate
    comparisons: list[Comparison] = []
    additions: list[Comparison] = []
    curves: list[SurvivalCurve] = []
    time_unit: TimeUnit | None = None
    competing: bool = False
    histogram: Histogram | None = None
    calibration_curves: list[CalibrationCurve] = []
    calibration: list[HorizonCalibration] = []
    reference: ReferenceBaseline | None = None
    p_value: float | None = None
    p_method: str = ""
