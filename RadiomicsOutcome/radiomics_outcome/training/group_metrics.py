"""The predicted and observed outcomes of each risk group."""

from collections.abc import Sequence
from operator import methodcaller

import numpy as np

from ..core.schema import Schema
from ..metrics.concordance import Estimate
from ..metrics.hazard_ratio import estimate_hazard_ratio
from ..metrics.horizon import HorizonOutcome, binarise_at_horizon
from ..metrics.outcome import Outcome
from .evaluation import FoldPrediction, collect_out_of_fold_values, collect_risk_groups


class GroupRate(Schema):
    """A group's mean predicted probability by the horizon `time`, and its event rate by then."""

    time: float | None
    predicted: float
    observed: Estimate


class GroupMetrics(Schema):
    """One risk group. The field names are keys of metrics.json.

    Attributes:
        rates: One for each horizon that the group's follow-up reaches.
        hazard_ratio: Against the lowest group, for external patients.
    """

    group: str
    patients: int
    events: int
    rates: list[GroupRate]
    hazard_ratio: Estimate | None


def compute_group_metrics(
    outcome: Outcome, folds: Sequence[FoldPrediction], horizons: Sequence[float | None]
) -> list[GroupMetrics]:
    """Summarise every risk group, empty ones included, in order of rising risk.

    Args:
        outcome: The cohort's outcome.
        folds: The out-of-fold predictions, or the single external one.
        horizons: The horizons that the cohort supports.
    """
    masks = collect_risk_groups(len(outcome), folds)
    probabilities = {
        time: collect_out_of_fold_values(
            len(outcome), folds, methodcaller("compute_probabilities", time)
        )
        for time in horizons
    }
    has_event = binarise_at_horizon(outcome).event
    metrics = []
    for name, mask in masks.items():
        rates = [
            GroupRate(time=time, predicted=predicted, observed=observed)
            for time in (horizons if mask.any() else ())
            for predicted, observed in HorizonOutcome.from_outcome(
                outcome[mask], time
            ).compute_calibration(probabilities[time][mask], 1)
        ]
        hazard_ratio, is_compared = None, mask | masks["low"]
        # Cross-validated groups are not independent, so their hazard ratio has no valid 95% CI.
        if outcome.time is not None and len(folds) == 1 and mask.any():
            hazard_ratio = estimate_hazard_ratio(
                outcome[is_compared], mask[is_compared].astype(np.float64)
            )
        metrics.append(
            GroupMetrics(
                group=name,
                patients=int(mask.sum()),
                events=int(has_event[mask].sum()),
                rates=rates,
                hazard_ratio=hazard_ratio,
            )
        )
    return metrics
