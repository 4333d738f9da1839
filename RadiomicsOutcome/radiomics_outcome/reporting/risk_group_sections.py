"""The section of a study's report on its risk groups."""

from functools import partial

from ..model.model import Model
from ..model.risk_groups import format_group
from ..model.validation import Validation
from .documents import Block, CellContent, Column, Paragraph, ReportFigure, ReportTable, Section
from .figures import draw_plot
from .formatting import describe_group_rule, format_horizon_label
from .plots import build_reference_plot
from .study_result import StudyResult


def build_risk_group_section(study: StudyResult) -> Section:
    """Show the groups' survival curves and hazard ratio, or a classifier's probabilities."""
    model, validation = study.model, study.validation
    blocks: list[Block] = [build_reference_figure(model, validation), _build_group_table(study)]
    is_tabulated = any(group.hazard_ratio for group in study.diagnostics.risk_groups[-1:])
    if (hazard_ratio := study.diagnostics.hazard_ratio) and not is_tabulated:
        blocks.append(
            Paragraph(
                f"The {'subdistribution ' if validation.competing else ''}hazard ratio of the "
                f"{format_group(model, 'high')} against the {format_group(model, 'low')} is "
                f"{hazard_ratio}."
            )
        )
    return Section("Risk groups", blocks)


def _build_group_table(study: StudyResult) -> ReportTable:
    model, groups = study.model, study.diagnostics.risk_groups
    times = [metrics.horizon for metrics in study.diagnostics.horizons]
    shown_times = times[(len(times) - 1) // 2 :][:1]
    if (rule := model.recipe.risk_groups) and rule.horizon and rule.horizon in times:
        shown_times = [rule.horizon]
    has_ratios = any(group.hazard_ratio for group in groups)
    columns = [Column("Risk group"), Column("Patients", "d"), Column("Events", "d")]
    notes = [f"The groups are divided at {describe_group_rule(model, rule)}."] if rule else []
    for time in shown_times:
        columns += [Column("Predicted", ".3f"), Column("Observed", ".3f")]
        notes.append(f"Predicted and observed rates: {format_horizon_label(model, time)}.")
    if has_ratios:
        is_competing = study.validation.competing
        columns.append(
            Column("Subdistribution hazard ratio" if is_competing else "Hazard ratio", ".2f")
        )
    rows = []
    for group in groups:
        row: list[CellContent] = [
            format_group(model, group.group).capitalize(),
            group.patients,
            group.events,
        ]
        for time in shown_times:
            rate = next((rate for rate in group.rates if rate.time == time), None)
            row += [rate.predicted, rate.observed] if rate else [None, None]
        if has_ratios:
            row.append("reference" if group is groups[0] else group.hazard_ratio)
        rows.append(row)
    return ReportTable("risk-groups", "Outcomes by risk group", columns, rows, note=" ".join(notes))


def build_reference_figure(
    model: Model, validation: Validation, name_prefix: str = "", caption_suffix: str = ""
) -> ReportFigure:
    """Plot `validation`'s survival curves by risk group, or its histogram of probabilities."""
    plot = build_reference_plot(model, validation)
    assert plot
    if not validation.curves:
        caption = "Predicted probabilities of the patients with and without the event"
        return ReportFigure(
            f"{name_prefix}probabilities", caption + caption_suffix, partial(draw_plot, plot)
        )
    notes = [
        "The model was frozen before these patients were scored."
        if validation.external
        else "Each patient is grouped by the out-of-fold score and the cut-offs of their fold in "
        "the first repeat.",
        "Bands are 95% CIs, and ticks mark censoring.",
    ]
    if validation.p_method == "permutation":
        notes.append(
            f"The p-value is one-sided, from {model.recipe.permutations} permutations of "
            "the outcomes, each with all folds refitted. It compares the highest group with the rest."
        )
    return ReportFigure(
        f"{name_prefix}kaplan-meier",
        f"{'Cumulative incidence' if validation.competing else 'Kaplan-Meier curves'} by risk group"
        + caption_suffix,
        partial(draw_plot, plot),
        note=" ".join(notes),
        height=2.9 + 0.15 * len(validation.curves),
    )
