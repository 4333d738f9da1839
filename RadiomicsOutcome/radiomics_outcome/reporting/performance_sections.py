"""The sections of a study's report on discrimination, classification and subgroups."""

from functools import partial

from ..model.risk_groups import format_group
from ..model.validation import Comparison
from .diagnostic_figure import draw_decision_curves, draw_roc_curves
from .documents import (
    P_VALUE,
    Block,
    CellContent,
    Column,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
)
from .formatting import format_duration, format_horizon_label
from .methods import describe_cut_off
from .study_result import StudyResult

# A finding that contains one of these is highlighted.
_NOTICE_PHRASES = (
    "no significant incremental value",
    "than chance",
    "cannot be checked",
    "cannot be tested",
    "worse than the null model",
    "The cohort is too small",
)
_METRIC_LABELS = {
    "auc": "AUC",
    "f1_event": "F1 of the event",
    "f1_no_event": "F1 of no event",
    "scaled_mcc": "MCC, scaled from 0 to 1",
}


def build_findings_section(study: StudyResult) -> Section:
    """State the study's conclusions."""
    validation = study.validation
    heading = "Out-of-fold performance"
    if validation.external:
        is_checked = validation.overlap_checked
        heading = "External performance" if is_checked else "Performance on these patients"
    blocks = [
        Paragraph(line, "notice" if any(text in line for text in _NOTICE_PHRASES) else "plain")
        for line in study.findings
    ]
    if study.model.card.simulated:
        text = (
            "These patients and their outcomes are simulated. No result here applies to real "
            "patients."
        )
        blocks.insert(0, Paragraph(text, "notice"))
    return Section(heading, blocks)


def build_discrimination_section(study: StudyResult) -> Section:
    """Tabulate Harrell's and Uno's C-index, or the AUC."""
    model, unos = study.model, study.statistics.uno_concordances
    name = "Harrell's C-index" if model.recipe.is_survival else "AUC"
    rows: list[list[CellContent]] = [[name, study.validation.concordance]]
    for time, estimate in unos.items():
        rows.append(
            [f"Uno's C-index to {format_duration(time, model.time_unit or 'days')}", estimate]
        )
    table = ReportTable(
        "discrimination",
        f"Discrimination, by {study.validation.method}",
        [Column("Metric"), Column("Estimate", ".3f")],
        rows,
        note="Uno's C-index counts the pairs whose first event is by that time, and weights them "
        "for censoring."
        if unos
        else "",
    )
    return Section("Discrimination", [table])


def build_baseline_section(study: StudyResult) -> Section:
    """Compare the model with its baseline models, in tables and by ROC and decision curves."""
    return Section(
        "Comparison with baseline models",
        [*_build_comparison_tables(study), *_build_curve_figures(study)],
    )


def _build_comparison_tables(study: StudyResult) -> list[Block]:
    model, validation = study.model, study.validation
    if not validation.comparisons:
        return [
            Paragraph(
                "There is no baseline model to compare with: no volume and no clinical column, "
                "apart from the model's own inputs."
            )
        ]

    def list_columns(heading: str, gain_heading: str) -> list[Column]:
        return [
            Column(heading),
            Column(model.metric, ".3f"),
            Column(gain_heading, "+.3f"),
            Column(f"{'Jackknife' if model.recipe.is_survival else 'DeLong'} p", P_VALUE),
            Column("Bootstrap p", P_VALUE),
        ]

    def build_row(name: str, other: Comparison) -> list[CellContent]:
        label = name[:1].upper() + name[1:]
        return [label, other.concordance, other.gain, other.p_value, other.bootstrap_p]

    tables: list[Block] = [
        ReportTable(
            "baselines",
            "The model against each baseline model",
            list_columns("Baseline model", "The model's gain"),
            [build_row(other.name, other) for other in validation.comparisons],
            note="The tests are paired and two-sided. "
            + (
                "Volume is oriented so that it performs best on these patients."
                if validation.external
                else "All models used the same folds."
            ),
        )
    ]
    if validation.additions:
        added = "the model's score" if validation.external else "radiomics"
        tables.append(
            ReportTable(
                "incremental-value",
                f"Incremental value of {added}",
                list_columns(f"With {added} added", "Incremental value"),
                [build_row(row.name.replace(" alone", ""), row) for row in validation.additions],
                note="Each model with the score added is cross-validated on these patients."
                if validation.external
                else "",
            )
        )
    return tables


def _build_curve_figures(study: StudyResult) -> list[Block]:
    if not (metrics := study.diagnostics.middle_horizon):
        return []
    label = format_horizon_label(study.model, metrics.horizon)
    suffix = "" if label == "Event" else f": {label}"
    baselines = study.statistics.baseline_curves
    decision_note = "A model is useful at the thresholds where its net benefit is the highest."
    if any(curves.is_refitted for curves in baselines):
        decision_note += " A refitted baseline was cross-validated on these patients."
    return [
        ReportFigure(
            "roc",
            f"ROC curves{suffix}",
            partial(draw_roc_curves, metrics, baselines),
            note="" if study.validation.external else "Each curve is the mean over the folds.",
            height=3.3,
        ),
        ReportFigure(
            "decision-curve",
            f"Decision curves{suffix}",
            partial(draw_decision_curves, metrics, baselines),
            note=decision_note,
            height=3.3,
        ),
    ]


def _build_predictive_value_blocks(study: StudyResult) -> list[Block]:
    model, rows = study.model, study.statistics.predictive_values
    note = "They hold only where the event is as frequent as in this cohort."
    if model.recipe.is_survival:
        note += f" They are {'Aalen-Johansen' if study.validation.competing else 'Kaplan-Meier'} estimates."
    table = ReportTable(
        "predictive-values",
        f"Positive and negative predictive values of being in the {format_group(model, 'high')}",
        [Column("Outcome"), Column("PPV", ".3f"), Column("NPV", ".3f")],
        [
            [
                format_horizon_label(model, row.time),
                *(value or "too few" for value in (row.ppv, row.npv)),
            ]
            for row in rows
        ],
        note=note,
    )
    return [table] if rows else []


def build_classification_section(study: StudyResult) -> Section:
    """Treat the highest-risk group as a prediction of the event."""
    model, diagnostics = study.model, study.diagnostics
    predictive_values = _build_predictive_value_blocks(study)
    if not (counts := diagnostics.confusion):
        return Section("Classification", predictive_values)
    high_label = format_group(model, "high")
    low_label = "other groups" if model.lower_cut_offs else format_group(model, "low")
    count_format = ".1f" if model.deadline else ".0f"
    confusion_table = ReportTable(
        "confusion-matrix",
        f"The {high_label} as a prediction of the event",
        [
            Column("Outcome"),
            Column(high_label.capitalize(), count_format),
            Column(low_label.capitalize(), count_format),
        ],
        [
            ["Event", counts["true_positives"], counts["false_negatives"]],
            ["No event", counts["false_positives"], counts["true_negatives"]],
        ],
        note=f"The cut-off is {describe_cut_off(study)}."
        + (" The counts are weighted for censoring (IPCW)." if model.deadline else ""),
    )
    metric_table = ReportTable(
        "classification",
        "Classification at the cut-off",
        [
            Column("Metric"),
            Column("These patients", ".3f"),
            Column("Balanced bootstrap median", ".3f"),
        ],
        [
            [
                _METRIC_LABELS.get(name, name.capitalize()),
                diagnostics.classification.get(name, study.validation.concordance),
                balanced,
            ]
            for name, balanced in diagnostics.balanced_metrics.items()
        ],
        note="The balanced bootstrap gives the median of 1,000 draws in which half of the patients "
        "have the event. It has no confidence interval, because the draws oversample the minority "
        "class.",
    )
    return Section("Classification", [confusion_table, metric_table, *predictive_values])


def build_subgroup_section(study: StudyResult) -> Section:
    """Show the discrimination in each centre and subgroup."""
    subgroups = study.diagnostics.subgroups
    table = ReportTable(
        "subgroups",
        "Discrimination by subgroup",
        [
            Column("Column"),
            Column("Level"),
            Column("Patients", "d"),
            Column("Events", "d"),
            Column(study.model.metric, ".3f"),
        ],
        [
            [
                group.column,
                group.level,
                group.patients,
                group.events,
                group.concordance or "too few",
            ]
            for group in subgroups
        ],
        note="An estimate needs 25 patients and 5 events.",
    )
    return Section("Subgroups", [table] if subgroups else [])
