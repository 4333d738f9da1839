"""What the comparison of recipes and that of frozen models share."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.errors import InputError
from ...core.parameters import format_parameter
from ...metrics.horizon import binarise_at_horizon
from ...metrics.outcome import Outcome
from ...reporting.comparison import ComparisonResult
from ...training.comparison import compare_predictions
from ...training.prediction_tables import NamedPredictions
from ...training.study_cohort import StudyCohort


def require_same_outcomes(outcomes: Mapping[str, Outcome]) -> None:
    """Refuse recipes or models, by name, for which the outcome's columns were read differently."""
    (first_name, first_outcome), *other_outcomes = outcomes.items()
    for name, outcome in other_outcomes:
        if not np.array_equal(outcome.event, first_outcome.event):
            raise InputError(
                f"{first_name} and {name} would be tested on different events; use one table of "
                f"outcomes, and state the value that means the event with "
                f"{format_parameter('event_value')}."
            )


def build_comparison_result(
    cohort: StudyCohort,
    predictions: Sequence[NamedPredictions],
    reference: str | None,
    method: str,
    time_unit: str | None,
    notes: Sequence[str],
) -> ComparisonResult:
    """Compare `predictions` on `cohort`.

    Args:
        cohort: The patients. If their outcome has a horizon, the AUC at that time is compared.
        predictions: The scores of each recipe or model, all in the same folds.
        reference: The name with which all others are compared; by default, every pair is.
        method: The name of the validation scheme.
        time_unit: The unit of the horizon.
        notes: Sentences about how the comparison was run.
    """
    outcome = cohort.outcome
    concordances, differences = compare_predictions(
        outcome, {item.name: item.folds for item in predictions}, reference
    )
    metric = "AUC" if outcome.time is None else "C-index"
    if outcome.horizon:
        metric = f"AUC at {outcome.horizon:g} {time_unit}"
    return ComparisonResult(
        concordances=concordances,
        differences=differences,
        reference=reference or predictions[0].name,
        metric=metric,
        method=method,
        is_external=len(predictions[0].folds) == 1,
        has_repeated_rows=outcome.clusters is not None,
        event_count=int(binarise_at_horizon(outcome).event.sum()),
        outcome_description=cohort.outcome_description,
        exclusions=cohort.exclusions,
        notes=list(notes),
        patient_ids=cohort.patient_ids,
        named_predictions=list(predictions),
    )
