"""The calibration of a model's predictions for the patients of another hospital."""

from collections.abc import Sequence
from operator import methodcaller

from ..metrics.calibration_fit import estimate_calibration
from ..metrics.horizon import HorizonOutcome
from ..metrics.outcome import Outcome
from ..model.calibration import HorizonCalibration
from ..model.validation import Validation
from .diagnostics import ModelDiagnostics, add_calibration_curves
from .evaluation import FoldPrediction, collect_out_of_fold_values


def add_calibration(
    validation: Validation,
    diagnostics: ModelDiagnostics,
    outcome: Outcome,
    folds: Sequence[FoldPrediction],
) -> Validation:
    """Return `validation` with its calibration statistics and curves.

    Args:
        validation: The validation of `folds`.
        diagnostics: Their diagnostics, which name the horizons that the cohort supports.
        outcome: The cohort's outcome.
        folds: The single external prediction, or one partition into folds.
    """
    calibration = []
    for time in (metrics.horizon for metrics in diagnostics.horizons):
        statistics = estimate_calibration(
            HorizonOutcome.from_outcome(outcome, time),
            collect_out_of_fold_values(
                len(outcome), folds, methodcaller("compute_probabilities", time)
            ),
            "logit" if folds[0].baseline_hazard is None else "cloglog",
        )
        calibration.append(HorizonCalibration(horizon=time, **dict(statistics)))
    validation = validation.model_copy(update={"calibration": calibration})
    return add_calibration_curves(validation, diagnostics)
