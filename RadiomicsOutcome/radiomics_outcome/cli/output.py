"""What the command line prints. Users' text is never interpreted as markup."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ..core.errors import format_list
from ..reporting.batch_problems import format_batch_problems

if TYPE_CHECKING:
    from ..model.model import Model
    from ..model.prediction import Prediction
    from ..reporting.documents import ReportTable
    from ..reporting.study_result import StudyResult
    from ..workflows.execution.batches import BatchResult
    from ..workflows.execution.patient_source import PatientSource

_MAX_LISTED_PATIENTS = 30


def print_warning(message: str) -> None:
    """Print `message` to the standard error stream."""
    print(message, file=sys.stderr)


def print_problems(
    failures: Mapping[str, str], warnings: Mapping[str, Sequence[str]], details_location: object
) -> None:
    """Print a batch's warnings and failures; see `format_batch_problems`."""
    for line in format_batch_problems(failures, warnings, details_location):
        print_warning(line)


def print_batch_summary(patients: "PatientSource", batch: "BatchResult[Any]") -> None:
    """Print how the tables were interpreted, and how many results came from the cache."""
    for warning in patients.warnings:
        print(warning)
    if batch.reused_count:
        patient_count = len(batch.results)
        print(
            f"{batch.reused_count} of {patient_count} patients were unchanged since an earlier run."
        )


def print_prediction(model: "Model", prediction: "Prediction") -> None:
    """Print one patient's probabilities, and then the risk group, score and percentile."""
    from ..reporting.formatting import format_horizon_label, format_interval, format_probability
    from ..reporting.risk_card import format_percentile, get_group_display

    for horizon, probability in prediction.probabilities.items():
        text = f"{format_horizon_label(model, horizon)}: {format_probability(probability)}"
        interval = format_interval(prediction.intervals.get(horizon))
        print(f"{text} ({interval})" if interval else text)
    group_label = get_group_display(model, prediction).label
    prefix = f"{group_label}: score" if group_label else "Score"
    suffix = (
        "" if prediction.percentile is None else f", {format_percentile(prediction.percentile)}"
    )
    print(f"{prefix} {prediction.score:.4f}{suffix}.")


def print_study(study: "StudyResult", table_warnings: Sequence[str] = ()) -> None:
    """Print how a study's tables were read, its exclusions, its inputs and its findings."""
    lines = []
    if summary := study.fit_summary:
        if dropped_count := len(summary.dropped_columns):
            lines.append(f"Columns dropped: {dropped_count}; the report says which and why.")
        lines.append(_format_inputs(study.model))
    print_findings(
        [*table_warnings, study.outcome_description], study.exclusions, [*lines, *study.findings]
    )


def print_table(table: "ReportTable") -> None:
    """Print a report's table in aligned columns, and its note."""
    rows = [
        [
            column.heading + (" (95% CI)" if table.has_estimates(index) else "")
            for index, column in enumerate(table.columns)
        ],
        *([c.format_cell(cell).text for c, cell in zip(table.columns, row)] for row in table.rows),
    ]
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    print("", *lines, table.note, sep="\n")


def _format_inputs(model: "Model") -> str:
    clinical_names = [item.name for item in model.inputs if item.clinical and not item.harmonises]
    other_names = [item.name for item in model.entered_inputs if not item.clinical]
    features = format_list(other_names) or f"{len(model.features)} features"
    clinical = format_list(clinical_names) or ("none" if model.compared else "none (see --input)")
    return f"Inputs: {'images' if model.network else features}; clinical: {clinical}."


def print_findings(
    input_descriptions: Sequence[str], exclusions: Mapping[str, str], findings: Sequence[str]
) -> None:
    """Print `input_descriptions`, the excluded patients grouped by reason, and `findings`."""
    print(*input_descriptions, sep="\n")
    ids_by_reason: dict[str, list[str]] = {}
    for patient_id, reason in exclusions.items():
        ids_by_reason.setdefault(reason, []).append(patient_id)
    for reason, patient_ids in ids_by_reason.items():
        print(f"Left out {format_list(patient_ids, _MAX_LISTED_PATIENTS)}: {reason}")
    print(*findings, sep="\n")
