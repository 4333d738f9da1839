"""Calibration, classification and subgroup metrics, which the report has and the model file lacks."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..core.schema import Schema
from ..metrics.classification import (
    CONFUSION_CELLS,
    compute_balanced_bootstrap,
    compute_confusion_matrix,
    estimate_classification_metrics,
)
from ..metrics.concordance import Estimate, compute_concordance
from ..metrics.hazard_ratio import compute_proportional_hazards_p
from ..metrics.horizon import HorizonOutcome, binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import MIN_PATIENTS_AT_RISK
from ..model.model import Model
from ..model.validation import CalibrationCurve, Validation
from .cohort_statistics import pool_rare_levels
from .evaluation import FoldPrediction, LevelMasks, collect_out_of_fold_values
from .group_metrics import GroupMetrics, compute_group_metrics

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
THRESHOLD_PROBABILITIES = np.linspace(0.01, 0.95, 95)
_MIN_EVENTS = 5
_MIN_SUBGROUP_SIZE = 25
_CALIBRATION_BIN_SIZE, _MAX_CALIBRATION_BINS = 25, 10


@dataclass(frozen=True, eq=False)
class HorizonMetrics:
    """The performance of the predicted probabilities at one horizon.

    Attributes:
        horizon: The time, or None for a binary outcome.
        auc: The AUC.
        brier: The Brier score.
        event_fraction: The fraction of patients with the event by the horizon.
        sensitivities: The ROC curve, at `FALSE_POSITIVE_RATES`.
        calibration: The mean predicted probability and the observed event rate of each bin.
        net_benefit: The decision curve, at `THRESHOLD_PROBABILITIES`.
        treat_all_net_benefit: The decision curve of treating every patient.
    """

    horizon: float | None
    auc: Estimate
    brier: Estimate
    event_fraction: float
    sensitivities: FloatArray
    calibration: list[tuple[float, Estimate]]
    net_benefit: FloatArray
    treat_all_net_benefit: FloatArray

    @property
    def null_brier(self) -> float:
        """The Brier score of predicting `event_fraction` for every patient."""
        return self.event_fraction * (1 - self.event_fraction)


class SubgroupMetrics(Schema):
    """The performance at one level of a column. With few patients or events, `concordance` is None."""

    column: str
    level: str
    patients: int
    events: int
    concordance: Estimate | None


@dataclass(frozen=True, eq=False)
class ModelDiagnostics:
    """A model's metrics beyond its concordance.

    Attributes:
        horizons: The metrics at each horizon that the follow-up supports.
        subgroups: The concordance in each subgroup.
        confusion: A classifier's confusion matrix at its cut-off.
        classification: A classifier's sensitivity, specificity and related metrics.
        balanced_metrics: Their medians over class-balanced bootstrap samples.
        risk_groups: The outcomes of each risk group.
        hazard_ratio: That of the high-risk group to the low-risk group, for external patients.
        proportional_hazards_p: For a survival model, the p-value of the proportional hazards test.
    """

    horizons: list[HorizonMetrics]
    subgroups: list[SubgroupMetrics]
    confusion: dict[str, float] = field(default_factory=dict)
    classification: dict[str, Estimate] = field(default_factory=dict)
    balanced_metrics: dict[str, float] = field(default_factory=dict)
    risk_groups: list[GroupMetrics] = field(default_factory=list)
    hazard_ratio: Estimate | None = None
    proportional_hazards_p: float | None = None

    @property
    def middle_horizon(self) -> HorizonMetrics | None:
        """The one of `horizons` at which curves are drawn."""
        return self.horizons[(len(self.horizons) - 1) // 2] if self.horizons else None


def compute_diagnostics(
    model: Model,
    outcome: Outcome,
    folds: Sequence[FoldPrediction],
    scores: FloatArray,
    groups: Mapping[str, LevelMasks],
) -> ModelDiagnostics:
    """Compute the diagnostics of a cross-validation or an external validation.

    Args:
        model: The final or frozen model.
        outcome: The cohort's outcome.
        folds: The out-of-fold predictions, or the single external one.
        scores: `model`'s scores, used only for the proportional hazards test.
        groups: The patients at each level of the subgroup columns, by column.
    """
    binary_outcome, seed = binarise_at_horizon(outcome), model.recipe.seed
    horizons = [
        metrics
        for time in model.horizons
        if (metrics := _compute_horizon_metrics(time, outcome, folds))
    ]
    subgroups = [
        _compute_subgroup_metrics(column, level, mask, binary_outcome, folds)
        for column, levels in groups.items()
        for level, mask in pool_rare_levels(levels, outcome).items()
    ]
    is_high_risk = collect_out_of_fold_values(len(outcome), folds, FoldPrediction.is_high_risk)
    risk_groups = compute_group_metrics(outcome, folds, [metrics.horizon for metrics in horizons])
    hazard_ratio = risk_groups[-1].hazard_ratio
    if model.recipe.is_survival:
        return ModelDiagnostics(
            horizons,
            subgroups,
            risk_groups=risk_groups,
            hazard_ratio=hazard_ratio,
            proportional_hazards_p=compute_proportional_hazards_p(outcome, scores),
        )
    confusion_matrix = compute_confusion_matrix(binary_outcome, is_high_risk)
    score_blocks = [(fold.indices, fold.scores) for fold in folds]
    return ModelDiagnostics(
        horizons,
        subgroups,
        confusion=dict(zip(CONFUSION_CELLS, confusion_matrix.tolist())),
        classification=estimate_classification_metrics(binary_outcome, is_high_risk, seed),
        balanced_metrics=compute_balanced_bootstrap(
            binary_outcome, score_blocks, is_high_risk, seed
        ),
        risk_groups=risk_groups,
        hazard_ratio=hazard_ratio,
    )


def add_calibration_curves(validation: Validation, diagnostics: ModelDiagnostics) -> Validation:
    """Return `validation` with the calibration curves of `diagnostics`, for the model card."""
    curves = [
        CalibrationCurve(
            horizon=metrics.horizon,
            predicted=[predicted for predicted, _ in metrics.calibration],
            observed=[observed for _, observed in metrics.calibration],
        )
        for metrics in diagnostics.horizons
        if metrics.calibration
    ]
    return validation.model_copy(update={"calibration_curves": curves})


def _compute_subgroup_metrics(
    column: str, level: str, mask: BoolArray, outcome: Outcome, folds: Sequence[FoldPrediction]
) -> SubgroupMetrics:
    patient_count, event_count = int(mask.sum()), int(outcome.event[mask].sum())
    minority_count = event_count
    if outcome.time is None:
        non_event_count = int(np.count_nonzero(outcome.sample_weights[mask])) - event_count
        minority_count = min(event_count, non_event_count)
    concordance = None
    if minority_count >= _MIN_EVENTS and patient_count >= _MIN_SUBGROUP_SIZE:
        score_blocks = [
            (fold.indices[mask[fold.indices]], fold.scores[mask[fold.indices]]) for fold in folds
        ]
        # The subgroup may have no comparable pair within any fold.
        with suppress(InputError):
            concordance = compute_concordance(outcome, score_blocks).estimate
    return SubgroupMetrics(
        column=column,
        level=level,
        patients=patient_count,
        events=event_count,
        concordance=concordance,
    )


def _compute_horizon_metrics(
    time: float | None, outcome: Outcome, folds: Sequence[FoldPrediction]
) -> HorizonMetrics | None:
    """Return None if the cohort or a fold's training set does not support the horizon `time`."""
    if (
        outcome.time is not None
        and np.count_nonzero(outcome.time >= (time or 0)) < MIN_PATIENTS_AT_RISK
    ):
        return None
    if time and not all(fold.supports_horizon(time) for fold in folds):
        return None
    horizon = HorizonOutcome.from_outcome(outcome, time)
    is_event_free = ~horizon.has_event & (horizon.weights > 0)
    has_comparable_pair = any(
        horizon.has_event[fold.indices].any() and is_event_free[fold.indices].any()
        for fold in folds
    )
    if horizon.has_event.sum() < _MIN_EVENTS or not has_comparable_pair:
        return None
    probability_blocks = [(fold.indices, fold.compute_probabilities(time)) for fold in folds]
    probabilities = collect_out_of_fold_values(
        len(outcome), folds, lambda fold: fold.compute_probabilities(time)
    )
    bin_count = int(np.clip(len(outcome) // _CALIBRATION_BIN_SIZE, 2, _MAX_CALIBRATION_BINS))
    treat_all = np.ones(len(outcome))
    return HorizonMetrics(
        horizon=time,
        auc=horizon.estimate_auc([(fold.indices, fold.scores) for fold in folds]),
        brier=horizon.estimate_brier_score(probability_blocks),
        event_fraction=horizon.event_rate,
        sensitivities=horizon.compute_sensitivities(probability_blocks, FALSE_POSITIVE_RATES),
        calibration=horizon.compute_calibration(probabilities, bin_count),
        net_benefit=horizon.compute_net_benefit(probabilities, THRESHOLD_PROBABILITIES),
        treat_all_net_benefit=horizon.compute_net_benefit(treat_all, THRESHOLD_PROBABILITIES),
    )
