"""The risk sets of a survival outcome: the patients at risk at each distinct time."""

from functools import cached_property

import numpy as np

from ..core.arrays import Array, FloatArray
from .outcome import Outcome


class RiskSets:
    """Counts by distinct time. Where times are tied, events come before censorings.

    As in Fine and Gray (1999), a patient with the competing event stays at risk, weighted by the
    probability of remaining uncensored.

    Attributes:
        times: The distinct times, in increasing order.
        time_indices: Each patient's index into `times`.
        event: 1 for each patient with the event, and else 0.
        event_counts: The number of events at each time.
        any_event_counts: The same, with competing events included.
        censored_counts: The number of patients censored at each time.
        at_risk_counts: The number of patients whose time is at least each time.
    """

    def __init__(self, outcome: Outcome) -> None:
        assert outcome.time is not None
        self.times, self.time_indices = np.unique(outcome.time, return_inverse=True)
        self.event = outcome.event.astype(np.float64)
        self._competing = outcome.competing
        self.event_counts = self._sum_by_time(self.event)
        self.any_event_counts = self._sum_by_time(outcome.is_uncensored)
        self.censored_counts = self._sum_by_time(~outcome.is_uncensored)
        self.at_risk_counts = self._accumulate_backward(np.bincount(self.time_indices))

    def _sum_by_time(self, weights: Array) -> FloatArray:
        return np.bincount(self.time_indices, weights).astype(np.float64, copy=False)

    @staticmethod
    def _accumulate_backward(counts: Array) -> Array:
        return counts[::-1].cumsum()[::-1]

    @cached_property
    def censoring_survival(self) -> FloatArray:
        """The probability of being uncensored before each time, and lastly after the final one."""
        return np.cumprod(
            [
                1,
                *(
                    1
                    - self.censored_counts
                    / np.maximum(self.at_risk_counts - self.any_event_counts, 1)
                ),
            ]
        )

    @cached_property
    def competing_weights(self) -> FloatArray:
        """For each patient with a competing event, the inverse probability of no censoring; else 0."""
        return np.asarray(np.asarray(self._competing) / self.censoring_survival[self.time_indices])

    def sum_at_risk(self, weights: Array) -> FloatArray:
        """Sum the patients' `weights` over the risk set of each time."""
        totals = self._accumulate_backward(self._sum_by_time(weights))
        if self._competing is not None:
            competing_totals = self._sum_by_time(weights * self.competing_weights).cumsum()
            totals[1:] += self.censoring_survival[1:-1] * competing_totals[:-1]
        return totals

    def accumulate_hazards(self, hazards: Array) -> FloatArray:
        """Sum, for each patient, `hazards` over the times at which the patient is at risk."""
        total = hazards.cumsum()[self.time_indices]
        if self._competing is not None:
            later_hazards = np.append(
                self._accumulate_backward(hazards * self.censoring_survival[:-1])[1:], 0
            )
            total += self.competing_weights * later_hazards[self.time_indices]
        return total

    @cached_property
    def event_time_indices(self) -> Array:
        """The index into `times` of each event, in increasing order."""
        return np.sort(self.time_indices[self.event > 0])

    @cached_property
    def efron_fractions(self) -> FloatArray:
        """Efron's fraction of the tied events that has left the risk set, for each event in order."""
        indices = self.event_time_indices
        return np.asarray(
            (np.arange(len(indices)) - np.searchsorted(indices, indices))
            / self.event_counts[indices]
        )

    def sum_at_events(self, weights: FloatArray) -> FloatArray:
        """Sum `weights` over the risk set of each event in order of time, with Efron's correction."""
        tied_totals = self._sum_by_time(weights * self.event)[self.event_time_indices]
        return np.asarray(
            self.sum_at_risk(weights)[self.event_time_indices] - self.efron_fractions * tied_totals
        )
