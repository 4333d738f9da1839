"""A batch's warnings and failures as lines of text."""

from collections.abc import Mapping, Sequence

_MAX_WARNED_PATIENTS = 3


def format_batch_problems(
    failures: Mapping[str, str], warnings: Mapping[str, Sequence[str]], details_location: object
) -> list[str]:
    """Return lines for the first few patients with warnings, and for every patient who failed.

    Args:
        failures: The failure reason by patient id.
        warnings: The warnings of every successful patient, by id. A single patient is not named.
        details_location: Where the user finds the warnings that are omitted.
    """
    warned_ids = [patient_id for patient_id, messages in warnings.items() if messages]
    lines = [
        f"Warning: {patient_id}: {message}" if len(warnings) > 1 else f"Warning: {message}"
        for patient_id in warned_ids[:_MAX_WARNED_PATIENTS]
        for message in warnings[patient_id]
    ]
    if (omitted_count := len(warned_ids) - _MAX_WARNED_PATIENTS) > 0:
        lines.append(f"{omitted_count} more patients have warnings; see {details_location}.")
    return lines + [f"Left out {patient_id}: {reason}" for patient_id, reason in failures.items()]
