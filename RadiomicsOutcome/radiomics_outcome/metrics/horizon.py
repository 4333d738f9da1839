"""Discrimination, calibration and net benefit of predicted probabilities at one time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from .clusters import sum_by_patient
from .concordance import Z_95, Estimate, ScoreBlock, compute_concordance
from .outcome import Outcome
from .risk_sets import RiskSets
from .survival_curves import estimate_survival_curve


@dataclass(frozen=True, eq=False)
class HorizonOutcome:
    """A survival outcome as a binary one, by inverse probability of censoring weighting (IPCW).

    Attributes:
        outcome: The original outcome.
        time: The horizon.
        has_event: Whether each patient had the event by `time`.
        weights: The IPCW weights; 0 for a patient who was censored before `time`.
    """

    outcome: Outcome
    time: float
    has_event: BoolArray
    weights: FloatArray

    @classmethod
    def from_outcome(cls, outcome: Outcome, time: float | None) -> "HorizonOutcome":
        """Binarise `outcome` at `time`. A binary outcome has no `time`, and all weights are 1."""
        if outcome.time is None or time is None:
            times = np.where(outcome.event, 1.0, 2.0)
            return cls.from_outcome(Outcome(outcome.event, times, clusters=outcome.clusters), 1)
        risk_sets = RiskSets(outcome)
        is_observed = outcome.is_uncensored | (outcome.time >= time)
        censoring_survival = risk_sets.censoring_survival[
            np.searchsorted(risk_sets.times, np.minimum(outcome.time, time))
        ]
        return cls(
            outcome, time, outcome.event & (outcome.time <= time), is_observed / censoring_survival
        )

    @property
    def binary_outcome(self) -> Outcome:
        """The event by the horizon, with the IPCW weights."""
        return Outcome(self.has_event, weights=self.weights, clusters=self.outcome.clusters)

    def estimate_auc(self, blocks: Sequence[ScoreBlock]) -> Estimate:
        """Estimate the time-dependent AUC of each fold's probabilities in `blocks`."""
        return compute_concordance(self.binary_outcome, blocks).estimate

    def estimate_brier_score(self, blocks: Sequence[ScoreBlock]) -> Estimate:
        """Estimate the Brier score, averaging each patient's squared error over `blocks`."""
        rows, probabilities = map(np.concatenate, zip(*blocks))
        squared_errors = np.bincount(
            rows, (self.has_event[rows] - probabilities) ** 2
        ) / np.bincount(rows)
        errors = self.weights * squared_errors
        mean = float(errors.mean())
        influence = sum_by_patient(self.outcome, errors - mean) / len(errors)
        margin = Z_95 * float(np.linalg.norm(influence))
        return Estimate(value=mean, low=max(mean - margin, 0), high=min(mean + margin, 1))

    @property
    def event_rate(self) -> float:
        """The fraction of patients with the event by the horizon, adjusted for censoring."""
        return float(np.mean(self.weights * self.has_event))

    def compute_sensitivities(
        self, blocks: Sequence[ScoreBlock], false_positive_rates: FloatArray
    ) -> FloatArray:
        """Return the mean of the blocks' ROC curves at `false_positive_rates`.

        A block with only one class is skipped.
        """
        from sklearn.metrics import roc_curve

        curves = [
            roc_curve(self.has_event[rows], probabilities, sample_weight=self.weights[rows])[:2]
            for rows, probabilities in blocks
            if len(set(self.has_event[rows][self.weights[rows] > 0])) == 2
        ]
        return np.asarray(
            np.mean([np.interp(false_positive_rates, *curve) for curve in curves], axis=0)
        )

    def compute_calibration(
        self, probabilities: FloatArray, group_count: int
    ) -> list[tuple[float, Estimate]]:
        """Compute the points of a calibration curve.

        Args:
            probabilities: Each patient's predicted probability.
            group_count: The number of quantile groups.

        Returns:
            The mean prediction and the Kaplan-Meier event rate of each group whose follow-up
            reaches the horizon.
        """
        edges = np.unique(np.quantile(probabilities, np.arange(1, group_count) / group_count))
        group_indices = np.digitize(probabilities, edges)
        points = []
        for group in np.unique(group_indices):
            curve = estimate_survival_curve("", self.outcome[group_indices == group])
            step = np.searchsorted(curve.times, self.time, "right") - 1
            if curve.times[-1] >= self.time or not curve.censored[-1]:
                value, low, high = (
                    1 - survival[step] for survival in (curve.survival, curve.high, curve.low)
                )
                if value in (0, 1):
                    # Greenwood's variance is 0 here, so the exact binomial bound is used.
                    is_observed = (group_indices == group) & (self.weights > 0)
                    bound = 0.025 ** (1 / self.outcome.count_patients(is_observed))
                    low, high = (bound, 1) if value else (0, 1 - bound)
                observed = Estimate(value=value, low=low, high=high)
                points.append((float(probabilities[group_indices == group].mean()), observed))
        return points

    def compute_net_benefit(self, probabilities: FloatArray, thresholds: FloatArray) -> FloatArray:
        """Compute the net benefit of treating at each threshold (Vickers and Elkin, 2006).

        Args:
            probabilities: Each patient's predicted probability.
            thresholds: A patient is treated if their probability is at least the threshold.
        """
        threshold_column = thresholds[:, None]
        utilities = (
            np.where(self.has_event, 1, -threshold_column / (1 - threshold_column)) * self.weights
        )
        return np.asarray(np.mean((probabilities >= threshold_column) * utilities, axis=1))


def binarise_at_horizon(outcome: Outcome) -> Outcome:
    """Return the IPCW-weighted binary outcome at `outcome.horizon`; with none, `outcome` itself."""
    return (
        HorizonOutcome.from_outcome(outcome, outcome.horizon).binary_outcome
        if outcome.horizon
        else outcome
    )
