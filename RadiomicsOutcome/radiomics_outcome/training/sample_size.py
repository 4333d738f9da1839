"""Whether a training cohort is large enough for its number of candidate parameters."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.sample_size import (
    SampleSizeCriteria,
    compute_binary_sample_size,
    compute_survival_sample_size,
)
from ..model.inputs import Input


@dataclass(frozen=True)
class SampleSize:
    """A training cohort against Riley's criteria. A patient with several rows counts once.

    Attributes:
        patient_count: The patients with a known outcome.
        event_count: The patients with the event or, if they are fewer and the outcome is binary,
            those without it.
        counts_non_events: Whether `event_count` is that of the patients without the event.
        candidate_parameter_count: The number of parameters before selection.
        model_parameter_count: The number of parameters of the inputs in the final model.
        criteria: The patients that the candidate parameters require.
        supported_parameter_count: The most candidate parameters for which the cohort meets the
            criteria on overfitting.
    """

    patient_count: int
    event_count: int
    counts_non_events: bool
    candidate_parameter_count: int
    model_parameter_count: int
    criteria: SampleSizeCriteria
    supported_parameter_count: int

    @property
    def events_per_parameter(self) -> float:
        """`event_count` for each candidate parameter."""
        return self.event_count / self.candidate_parameter_count

    @property
    def is_sufficient(self) -> bool:
        """Whether the cohort meets every criterion."""
        return self.patient_count >= self.criteria.minimum


def count_parameters(inputs: Iterable[Input]) -> int:
    """Count one parameter for each number, and one for each level of a category but the first."""
    return sum(len(source.levels) - 1 if source.levels else 1 for source in inputs)


def count_informative_patients(outcome: Outcome) -> int:
    """Count the patients with the event or, for a binary `outcome`, those of the smaller class."""
    event_count = outcome.count_patients(outcome.event)
    if outcome.time is not None:
        return event_count
    return min(event_count, outcome.count_patients(~outcome.event & (outcome.sample_weights > 0)))


def assess_sample_size(
    outcome: Outcome, candidate_count: int, model_count: int, horizon: float | None
) -> SampleSize:
    """Apply Riley's criteria with the cohort's own event rate.

    Args:
        outcome: The training outcome.
        candidate_count: The number of parameters before selection.
        model_count: The number of parameters in the final model.
        horizon: The time of a survival model's prediction; by default the mean follow-up.
    """
    outcome = binarise_at_horizon(outcome)
    weights = outcome.sample_weights

    def compute_criteria(parameter_count: int) -> SampleSizeCriteria:
        event_fraction = float(np.average(outcome.event, weights=weights))
        if outcome.time is None:
            return compute_binary_sample_size(parameter_count, event_fraction)
        follow_up = float(outcome.time.mean())
        return compute_survival_sample_size(
            parameter_count, event_fraction / follow_up, follow_up, horizon or follow_up
        )

    patient_count = outcome.count_patients(weights > 0)
    event_count = count_informative_patients(outcome)
    # The criteria on overfitting are proportional to the parameter count, up to their rounding.
    scale = 10**6
    scaled_criteria = compute_criteria(scale)
    scaled_size = max(scaled_criteria.shrinkage, scaled_criteria.optimism)
    return SampleSize(
        patient_count=patient_count,
        event_count=event_count,
        counts_non_events=event_count < outcome.count_patients(outcome.event),
        candidate_parameter_count=candidate_count,
        model_parameter_count=model_count,
        criteria=compute_criteria(candidate_count),
        supported_parameter_count=patient_count * scale // scaled_size,
    )
