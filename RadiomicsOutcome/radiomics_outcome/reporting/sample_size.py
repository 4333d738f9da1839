"""A study's sample size against the published minimums, as sentences, a table and metrics."""

from dataclasses import asdict
from typing import Any

from ..core.errors import format_count
from ..metrics.sample_size import DEFAULT_NAGELKERKE_R2
from ..training.results import StudyData
from ..training.sample_size import SampleSize

# Collins, Ogundimu and Altman (2016).
_MIN_VALIDATION_EVENTS = 100


def get_sample_size(study: StudyData) -> SampleSize | None:
    """Return the assessment of a training cohort; None for a validation or an image network."""
    return study.fit_summary.sample_size if study.fit_summary else None


def describe_small_sample(study: StudyData) -> list[str]:
    """State that the cohort is too small, if it is."""
    if study.validation.external:
        event_count, noun = study.validation.events, "event"
        non_event_count = study.validation.patients - event_count
        if not study.model.takes_times and non_event_count < event_count:
            event_count, noun = non_event_count, "non-event"
        if event_count >= _MIN_VALIDATION_EVENTS:
            return []
        text = (
            "The cohort is too small for a precise validation: it has "
            f"{format_count(event_count, noun)}, and at least {_MIN_VALIDATION_EVENTS} are "
            "recommended."
        )
        return [text]
    if not (size := get_sample_size(study)) or size.is_sufficient:
        return []
    text = f"The cohort is too small: {describe_sample_size(size)}"
    if size.candidate_parameter_count <= size.supported_parameter_count:
        return [f"{text} The overall risk is imprecise."]
    supported = format_count(size.supported_parameter_count, "parameter")
    return [
        f"{text} The cohort supports {supported}, so the model may be overfitted or unstable; use "
        "fewer candidate inputs, chosen beforehand, or more patients."
    ]


def describe_sample_size(size: SampleSize) -> str:
    """State the events per parameter and Riley's minimum, in a sentence that starts with a number."""
    noun = "non-event" if size.counts_non_events else "event"
    return (
        f"{format_count(size.event_count, noun)} for "
        f"{format_count(size.candidate_parameter_count, 'candidate parameter')} "
        f"({size.events_per_parameter:.3g} per parameter), and {size.patient_count:,} patients "
        f"against a minimum of {size.criteria.minimum:,} by Riley's criteria, at an assumed R² of "
        f"{DEFAULT_NAGELKERKE_R2}."
    )


def dump_sample_size(study: StudyData) -> dict[str, Any] | None:
    """Return the key `sample_size` of metrics.json."""
    if not (size := get_sample_size(study)):
        return None
    return asdict(size) | {
        "events_per_parameter": size.events_per_parameter,
        "minimum_patients": size.criteria.minimum,
        "is_sufficient": size.is_sufficient,
        "assumed_nagelkerke_r2": DEFAULT_NAGELKERKE_R2,
    }
