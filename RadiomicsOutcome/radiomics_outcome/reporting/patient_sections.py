"""The sections of a study's report on its patients and on single features."""

from functools import partial

from ..features.labels import format_input_label
from .cohort_table import build_cohort_table
from .documents import (
    P_VALUE,
    Block,
    Cell,
    CellContent,
    Column,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
)
from .figures import draw_plot
from .formatting import format_p_value
from .plots import build_survival_plot
from .study_result import StudyResult

_MAX_PAGE_ROWS = 20
_REVIEW_LABELS = {
    "unreviewed": "not reviewed",
    "accepted": "accepted at review",
    "corrected": "accepted with a corrected contour",
    "flagged": "flagged at review",
}


def build_patient_section(study: StudyResult) -> Section:
    """Show the patients' characteristics, the patient flow and the extraction warnings."""
    return Section(
        "Patients",
        [
            Paragraph(study.outcome_description),
            build_cohort_table(study),
            _build_flow_table(study),
            *_build_warning_blocks(study),
        ],
    )


def _build_warning_blocks(study: StudyResult) -> list[Block]:
    counts, total = study.statistics.extraction_warnings, study.validation.patients
    if counts is None:
        text = "The table has no extraction notes, so its extraction warnings are unknown."
        return [Paragraph(text, "quiet")]
    if not counts:
        return [Paragraph("Feature extraction gave no warning for these patients.")]
    table = ReportTable(
        "extraction-warnings",
        "Warnings from feature extraction",
        [Column("Warning"), Column("Patients", "d"), Column("Fraction", ".0%")],
        [[kind, count, count / total] for kind, count in counts.items()],
        note="These patients were analysed. The notes beside a feature table, and the output of "
        "predict, give each patient's warnings.",
    )
    return [table]


def _build_flow_table(study: StudyResult) -> ReportTable:
    patient_count = study.validation.patients
    rows: list[list[CellContent]] = [["In the tables", patient_count + len(study.exclusions)]]
    rows += [[f"Excluded, {reason}", count] for reason, count in study.exclusion_counts.items()]
    rows.append(["Analysed", patient_count])
    rows += [
        [f"Of those, {_REVIEW_LABELS[status]}", count]
        for status, count in study.statistics.review_counts.items()
    ]
    return ReportTable("patient-flow", "Patient flow", [Column("Step"), Column("Count", "d")], rows)


def build_univariate_section(study: StudyResult) -> Section:
    """Show the survival curves of single features, and each feature's test."""
    return Section(
        "Univariate analysis", [*_build_split_figures(study), *_build_feature_tests(study)]
    )


def _build_split_figures(study: StudyResult) -> list[Block]:
    figures: list[Block] = []
    for number, split in enumerate(study.splits, 1):
        label = format_input_label(split.name)
        title = f"{label}; {format_p_value(split.p_method, split.p_value)}"
        plot = build_survival_plot(
            study.model, study.validation, split.curves, title, quantity="value"
        )
        note = (
            f"It is split at {split.median:.4g}, the median of "
            f"{'the training' if split.frozen else 'these'} patients."
        )
        if split.hazard_ratio:
            note += f" The hazard ratio of high against low is {split.hazard_ratio}."
        if not study.validation.external:
            note += (
                " The p-value is valid only if the feature was chosen before these outcomes were "
                "seen."
            )
        draw = partial(draw_plot, plot)
        figures.append(
            ReportFigure(f"split-{number}", f"Outcome by {label}", draw, note=note, height=3.2)
        )
    return figures


def _build_feature_tests(study: StudyResult) -> list[Block]:
    if not (tests := study.feature_tests):
        return []
    metric, is_survival = study.model.metric, study.model.recipe.is_survival
    summary = (
        f"Of {len(tests)} features, {sum(test.p_value < 0.05 for test in tests)} have a p under "
        f"0.05, and {sum(test.q_value < 0.05 for test in tests)} a false discovery rate (q) under "
        "0.05."
    )
    table = ReportTable(
        "feature-tests",
        "Univariate test of each feature",
        [
            Column("Feature"),
            Column(metric, ".3f"),
            Column("Log-rank p, split at the median" if is_survival else "Mann-Whitney p", P_VALUE),
            Column("q", P_VALUE),
        ],
        [
            [Cell.from_input_name(test.name), test.concordance, test.p_value, test.q_value]
            for test in tests
        ],
        note=f"The features are as measured, before any harmonisation. Where the {metric} is under "
        "0.5, a higher value means a lower risk.",
        max_page_rows=_MAX_PAGE_ROWS,
    )
    return [Paragraph(summary), table]
