"""The section of a study's report on what the recipe `auto` chose."""

from .auto_summary import INCREMENT_LABELS, AutoSummary
from .documents import Column, Paragraph, ReportTable, Section
from .study_result import StudyResult

_HEADING = "Automatic model choice"


def build_auto_section(study: StudyResult) -> Section:
    """Show the weight of each candidate model, in the final model and across the outer folds."""
    if not (summary := AutoSummary.from_study(study)):
        return Section(_HEADING, [])
    baseline = summary.baseline_label
    if summary.final.baseline_terms == "none":
        baseline = "the intercept"
    labels = {"baseline": f"Baseline model alone: {baseline}"}
    labels |= {name: f"Baseline plus {label} ({name})" for name, label in INCREMENT_LABELS.items()}
    table = ReportTable(
        "auto-choice",
        "Weights of the averaged models",
        [
            Column("Model"),
            Column("Final weight", ".2f"),
            Column("Mean weight in the folds", ".2f"),
            Column(f"Folds that chose it, of {len(summary.folds)}"),
        ],
        [
            [
                label,
                summary.final.weights[name],
                summary.compute_mean_weight(name),
                summary.count_folds(name),
            ]
            for name, label in labels.items()
        ],
        note="Each outer fold chose from its own training patients, so the reported performance "
        "includes the cost of choosing. A fold can choose several additions. The weights are not "
        "a test of incremental value; the comparison with the baseline models is.",
    )
    return Section(_HEADING, [Paragraph(summary.describe()), table])
