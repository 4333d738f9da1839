"""Table 1 of a study's report: the patients by cohort and by risk group."""

from collections.abc import Sequence

from ..features.labels import format_input_label
from ..model.cohort_summary import Characteristic, CohortSummary
from ..model.risk_groups import format_group
from ..training.cohort_statistics import MIN_REPORTED_GROUP_SIZE, RARE_LEVELS
from .documents import Column, ReportTable
from .study_result import StudyResult

_NOT_RECORDED = "not recorded"


def build_cohort_table(study: StudyResult) -> ReportTable:
    """Tabulate these patients and their risk groups, after a validated model's training cohort."""
    model, validation, cohort = study.model, study.validation, study.statistics.cohort
    summaries = {"Validation cohort" if validation.external else "Training cohort": cohort}
    notes = ["Values are counts (%) or medians (quartiles)."]
    if validation.external and model.training_cohort:
        summaries = {"Training cohort": model.training_cohort} | summaries
        notes.append("The risk groups divide the validation cohort.")
    elif validation.external:
        notes.append(_describe_missing_training_cohort(study))
    for group, summary in study.statistics.risk_groups.items():
        summaries[format_group(model, group).capitalize()] = summary
    columns = list(summaries.values())
    rows = _build_outcome_rows(cohort, columns)
    if validation.curves:
        label = f"Median follow-up ({validation.time_unit or model.time_unit})"
        rows.append([label, *map(_format_follow_up, columns)])
        notes.append("Follow-up is by the reverse Kaplan-Meier method.")
    for characteristic in cohort.characteristics:
        rows += _build_characteristic_rows(characteristic, columns)
    return ReportTable(
        "patients",
        "Patient characteristics",
        [Column("Characteristic"), *(Column(heading, "s") for heading in summaries)],
        rows,
        note=" ".join(notes),
    )


def _describe_missing_training_cohort(study: StudyResult) -> str:
    text = "The model file holds no characteristics of its training cohort"
    for training in study.model.validations:
        if not training.external:
            return f"{text}, which had {training.patients} patients and {training.events} events."
    return f"{text}."


def _build_outcome_rows(cohort: CohortSummary, columns: Sequence[CohortSummary]) -> list[list[str]]:
    rows = [["Patients", *(str(summary.patient_count) for summary in columns)]]
    if any(summary.row_count != summary.patient_count for summary in columns):
        rows.append(["Rows, as counted below", *(str(summary.row_count) for summary in columns)])
    return rows + [
        [label, *(_format_count(summary.outcome_counts.get(label), summary) for summary in columns)]
        for label in cohort.outcome_counts
    ]


def _build_characteristic_rows(
    characteristic: Characteristic, columns: Sequence[CohortSummary]
) -> list[list[str]]:
    is_numeric, label = characteristic.level_counts is None, format_input_label(characteristic.name)
    matches = [
        next(
            (
                other
                for other in summary.characteristics
                if other.name == characteristic.name and (other.level_counts is None) == is_numeric
            ),
            None,
        )
        for summary in columns
    ]

    def build_count_row(level: str, counts: Sequence[int | None]) -> list[str]:
        return [f"{label}: {level}", *map(_format_count, counts, columns)]

    if not is_numeric:
        levels = {level for match in matches if match for level in match.level_counts or ()}
        return [
            build_count_row(level, [_get_level_count(match, level) for match in matches])
            for level in sorted(levels, key=lambda level: (level == RARE_LEVELS, level))
        ]
    unit = f" ({characteristic.unit})" if characteristic.unit else ""
    rows = [[f"{label}{unit}", *map(_format_quartiles, matches)]]
    missing_counts = [match.missing_count if match else None for match in matches]
    return [*rows, build_count_row("missing", missing_counts)] if any(missing_counts) else rows


def _get_level_count(characteristic: Characteristic | None, level: str) -> int | None:
    """A level that a cohort does not list has no patient, unless it may be among the pooled ones."""
    if not (characteristic and (counts := characteristic.level_counts)):
        return None
    return counts.get(level, None if RARE_LEVELS in counts else 0)


def _format_count(count: int | None, summary: CohortSummary) -> str:
    return _NOT_RECORDED if count is None else f"{count} ({count / max(summary.row_count, 1):.0%})"


def _format_quartiles(characteristic: Characteristic | None) -> str:
    if not characteristic:
        return _NOT_RECORDED
    if not characteristic.quartiles:
        return "too few"
    # A spreadsheet would take a cell that starts with a hyphen for a formula.
    lower, median, upper = (
        f"{value:.10g}".replace("-", "\N{MINUS SIGN}") for value in characteristic.quartiles
    )
    return f"{median} ({lower} to {upper})"


def _format_follow_up(summary: CohortSummary) -> str:
    if summary.median_follow_up is not None:
        return f"{summary.median_follow_up:.5g}"
    return "too few" if summary.row_count < MIN_REPORTED_GROUP_SIZE else "not reached"
