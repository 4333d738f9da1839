"""The sections of a study's report on the effect of each input, and on its sample size."""

from functools import partial

from ..metrics.sample_size import DEFAULT_NAGELKERKE_R2
from ..training.effect_ratios import EffectRatios, RatioTest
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
from .effect_figures import draw_shapley_summary
from .figures import DOUBLE_COLUMN_WIDTH
from .sample_size import get_sample_size
from .study_result import StudyResult


def build_ratio_section(study: StudyResult) -> Section:
    """Show the hazard or odds ratios, and say why any is missing."""
    ratios = study.statistics.ratios
    blocks: list[Block] = [_build_ratio_table(study, ratios)] if ratios.rows else []
    return Section(f"{ratios.kind.capitalize()}s", [*blocks, *map(Paragraph, ratios.notes)])


def _build_ratio_table(study: StudyResult, ratios: EffectRatios) -> ReportTable:
    def list_cells(test: RatioTest | None) -> list[CellContent]:
        return [test.ratio or test.reason, test.p_value] if test else [None, None]

    columns = [Column("Variable"), Column("Comparison"), Column("n", "d"), Column("Events", "d")]
    columns += [Column("Univariable", ".2f"), Column("p", P_VALUE, "Univariable p")]
    notes = [
        "From unpenalised fits to these patients, with Wald intervals; they are not the model's "
        "coefficients. Patients who lack a value are left out, and p is not corrected for "
        "multiplicity."
    ]
    if ratios.multivariable_patients:
        columns += [Column("Multivariable", ".2f"), Column("p", P_VALUE, "Multivariable p")]
        notes.append(
            "The multivariable model has the variables with an entry in its column, in "
            f"{ratios.multivariable_patients} patients."
        )
    if study.model.deadline:
        notes.append("The odds are those of the event by the horizon, weighted for censoring.")
    rows = [
        [
            Cell.from_input_name(row.name),
            row.comparison,
            row.patients,
            row.events,
            *list_cells(row.univariable),
            *list_cells(row.multivariable),
        ][: len(columns)]
        for row in ratios.rows
    ]
    return ReportTable(
        "ratios", f"{ratios.kind.capitalize()}s", columns, rows, note=" ".join(notes)
    )


def build_shapley_section(study: StudyResult) -> Section:
    """Show how much each input moves the scores of these patients."""
    if not (summary := study.statistics.shapley):
        return Section("Contributions of the inputs", [])
    score_name = "log hazard ratio" if study.model.recipe.is_survival else "log odds"
    note = (
        "Each point is how far an input moves one patient's score from the score at the cohort's "
        "mean inputs. At most 150 patients are drawn. The values describe the model, not causes, "
        "and correlated inputs share them."
    )
    if not summary.is_exact:
        note += f" They are estimated from random orderings, in {len(summary.values)} patients."
    row_count = len(summary.names) + bool(summary.other_count)
    figure = ReportFigure(
        "shapley",
        "Shapley values over the cohort",
        partial(draw_shapley_summary, summary, score_name),
        note=note,
        width=DOUBLE_COLUMN_WIDTH,
        height=max(0.27 * row_count + 0.6, 1.4),
    )
    table = ReportTable(
        "shapley",
        f"The inputs with the largest Shapley values ({score_name})",
        [Column("Input"), Column("Mean absolute value", ".3f")],
        [
            [Cell.from_input_name(name), value]
            for name, value in summary.mean_absolute_values.items()
        ],
    )
    return Section("Contributions of the inputs", [figure, table])


def build_sample_size_section(study: StudyResult) -> Section:
    """Compare the training cohort with Riley's criteria."""
    if not (size := get_sample_size(study)):
        return Section("Sample size", [])
    events, criteria = "Non-events" if size.counts_non_events else "Events", size.criteria
    per_parameter = size.events_per_parameter
    table = ReportTable(
        "sample-size",
        "Sample size against Riley's criteria",
        [Column("Quantity"), Column("Value", ",d")],
        [
            ["Patients with a known outcome", size.patient_count],
            [events, size.event_count],
            ["Candidate parameters, before selection", size.candidate_parameter_count],
            ["Parameters in the final model", size.model_parameter_count],
            [f"{events} per candidate parameter", Cell(f"{per_parameter:.3g}", per_parameter)],
            ["Patients needed for a shrinkage factor of 0.9", criteria.shrinkage],
            ["Patients needed for an optimism of 0.05 in Nagelkerke's R²", criteria.optimism],
            ["Patients needed for the overall risk within 0.05", criteria.overall_risk],
            ["Minimum sample size", criteria.minimum],
            ["Candidate parameters that the cohort supports", size.supported_parameter_count],
        ],
        note=f"The criteria use this cohort's event rate, and assume a Nagelkerke R² of "
        f"{DEFAULT_NAGELKERKE_R2}; a stronger signal needs fewer patients. They were derived for "
        "regression, and a flexible estimator needs more. A penalty or a selection step does not "
        "reduce the number of candidate parameters.",
    )
    return Section("Sample size", [table])
