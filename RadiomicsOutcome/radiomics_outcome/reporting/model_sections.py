"""The sections of a study's report on the model itself."""

from functools import partial

from .documents import (
    Block,
    Cell,
    CellContent,
    Column,
    Details,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
)
from .equation import build_equation_blocks
from .figures import DOUBLE_COLUMN_WIDTH
from .formatting import build_card_sections
from .nomogram import MAX_NOMOGRAM_INPUTS, build_nomogram, draw_nomogram
from .study_result import StudyResult

_MAX_PAGE_ROWS = 15


def build_model_section(study: StudyResult) -> Section:
    """Show the model's card, its terms and the test of proportional hazards."""
    card: list[Block] = []
    for heading, lines in build_card_sections(study.model):
        if heading != "Performance":
            card.append(Paragraph(f"{heading}: {' '.join(lines)}"))
        elif study.validation.external:
            card.append(Details("The performance on the model's card", [*map(Paragraph, lines)]))
    return Section(
        "Model", [*card, *_describe_proportional_hazards(study), _build_term_table(study)]
    )


def build_equation_section(study: StudyResult) -> Section:
    """Show the equation and the nomogram."""
    return Section(
        "Model equation", [*build_equation_blocks(study.model), *_build_nomogram_blocks(study)]
    )


def _describe_proportional_hazards(study: StudyResult) -> list[Block]:
    if (p_value := study.diagnostics.proportional_hazards_p) is None:
        return []
    test = f"(Schoenfeld residuals, p = {p_value:.2g})"
    if p_value < 0.05:
        text = (
            "The score's effect changes over time, which violates the proportional hazards "
            f"assumption {test}."
        )
        return [Paragraph(text, "notice")]
    return [Paragraph(f"No departure from proportional hazards was found for the score {test}.")]


def _build_term_table(study: StudyResult) -> ReportTable:
    model, terms = study.model, study.model.terms
    has_ranges = model.is_trained and not model.network
    cells: dict[Column, list[CellContent]] = {
        Column("Term"): [Cell.from_input_name(term.name) for term in terms]
    }
    order, caption = list(range(len(terms))), "The model's terms"
    if model.linear_predictor and has_ranges:
        cells[Column("Standardised coefficient", "+.3g")] = model.coefficients.tolist()
        order.sort(key=lambda index: -abs(model.coefficients[index]))
        caption += ", by the size of their coefficients"
    if has_ranges:
        cells[Column("Training minimum", ".4g")] = [None if t.level else t.low for t in terms]
        cells[Column("Training maximum", ".4g")] = [None if t.level else t.high for t in terms]
    if correlations := study.correlations_with_volume:
        column = Column(f"Spearman correlation with {study.size_measure}", "+.2f")
        cells[column] = [correlations.get(term.input) for term in terms]
    rows = [[values[index] for values in cells.values()] for index in order]
    return ReportTable("terms", caption, list(cells), rows, max_page_rows=_MAX_PAGE_ROWS)


def _build_nomogram_blocks(study: StudyResult) -> list[Block]:
    model = study.model
    if scales := build_nomogram(model):
        figure = ReportFigure(
            "nomogram",
            "Nomogram",
            partial(draw_nomogram, scales),
            note="Read each input's points on the top scale, add them, and read the probability "
            "under the total.",
            width=DOUBLE_COLUMN_WIDTH,
            height=0.38 * len(scales) + 0.2,
        )
        return [figure]
    if model.linear_predictor and model.is_trained and not model.network:
        limit = f"up to {MAX_NOMOGRAM_INPUTS} inputs"
        return [
            Paragraph(
                f"A nomogram is drawn for additive models of {limit} whose score varies.", "quiet"
            )
        ]
    return []
