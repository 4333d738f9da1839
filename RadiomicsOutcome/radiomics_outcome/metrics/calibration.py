"""The calibration statistics that a model file stores. `calibration_fit` estimates them."""

from ..core.schema import Schema
from .concordance import Estimate


class Calibration(Schema):
    """How well predicted probabilities agree with the outcomes. None marks a fit with no solution.

    Attributes:
        observed: The event rate: Kaplan-Meier's, or Aalen-Johansen's with a competing event.
        expected: The mean predicted probability.
        observed_to_expected: Their ratio, O/E. It is ideally 1.
        in_the_large: The intercept with the slope fixed at 1. It is ideally 0.
        slope: The calibration slope. It is ideally 1, and lower if predictions are too extreme.
        brier: The Brier score.
        null_brier: That of the null model, which predicts `observed` for every patient.
        brier_difference: `brier` minus `null_brier`; above 0, the model is the worse of the two.
        scaled_brier: 1 minus their ratio, which is also called the index of prediction accuracy.
    """

    observed: Estimate
    expected: float
    observed_to_expected: Estimate
    in_the_large: Estimate | None
    slope: Estimate | None
    brier: Estimate
    null_brier: float
    brier_difference: Estimate
    scaled_brier: Estimate
