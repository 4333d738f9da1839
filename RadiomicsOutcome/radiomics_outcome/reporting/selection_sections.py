"""The section of a study's report on feature selection and stability."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..training.results import StabilityRanks
from .documents import Block, Cell, Column, Details, Paragraph, ReportFigure, ReportTable, Section
from .figures import DOUBLE_COLUMN_WIDTH, SINGLE_COLUMN_WIDTH
from .selection_figures import draw_network_sizes, draw_selection_frequencies, draw_stability_ranks
from .study_result import StudyResult

_MAX_LISTED_INPUTS = 25
_MAX_PAGE_ROWS = 15


def build_selection_section(study: StudyResult) -> Section:
    """Show how the model's inputs were chosen from the table's columns."""
    if not (summary := study.fit_summary):
        return Section("Selection", [])
    blocks: list[Block] = []
    if study.has_selection and summary.selection_frequencies:
        frequencies = dict([*summary.selection_frequencies.items()][:_MAX_LISTED_INPUTS])
        final_inputs = {source.name for source in study.model.inputs}
        blocks.append(
            ReportFigure(
                "selection",
                "Selection frequency of each input",
                partial(draw_selection_frequencies, frequencies, final_inputs),
                note=f"Blue inputs are in the final model. {len(summary.selection_frequencies)} "
                "were selected in at least one fold.",
                width=DOUBLE_COLUMN_WIDTH,
                height=0.22 * len(frequencies) + 0.6,
            )
        )
    blocks += _build_stability_blocks(study)
    if summary.auc_by_size is not None:
        blocks.append(
            ReportFigure(
                "network-sizes",
                "The AUC of networks of each size",
                partial(draw_network_sizes, summary.auc_by_size),
                note="From the first repeat's folds. The model's size was not chosen from this "
                "map, whose best cell is optimistic.",
            )
        )
    if dropped := summary.dropped_columns:
        table = ReportTable(
            "dropped-columns",
            "Columns that were dropped before selection",
            [Column("Column"), Column("Reason")],
            list(dropped.items()),
        )
        blocks.append(Details(f"Columns dropped: {len(dropped)}", [table]))
    if unused := summary.unused_columns:
        blocks.append(Details(f"Columns not used: {len(unused)}", [Paragraph(", ".join(unused))]))
    return Section("Selection", blocks)


def _build_stability_blocks(study: StudyResult) -> list[Block]:
    assert study.fit_summary
    if not (rankings := study.fit_summary.stability_ranks):
        return []
    metric = study.model.metric
    figure = ReportFigure(
        "stability",
        "Each feature's stability against its univariate performance",
        partial(draw_stability_ranks, rankings, metric),
        note="Each point is one feature, scored on all training patients and oriented so that its "
        f"{metric} is at least 0.5.",
        width=SINGLE_COLUMN_WIDTH if len(rankings) == 1 else DOUBLE_COLUMN_WIDTH,
    )
    return [figure, _build_icc_table(rankings)]


def _build_icc_table(rankings: Sequence[StabilityRanks]) -> ReportTable:
    mean_ranks = np.mean([ranking.ranks for ranking in rankings], axis=0)
    names = [*rankings[0].iccs]
    return ReportTable(
        "stability",
        "The ICC of each feature, from the most stable",
        [
            Column("Feature"),
            Column("Mean rank", "g"),
            *(Column(f"ICC, {ranking.kind}", ".3f") for ranking in rankings),
        ],
        [
            [
                Cell.from_input_name(names[index]),
                float(mean_ranks[index]),
                *(ranking.iccs[names[index]] or "undefined" for ranking in rankings),
            ]
            for index in np.argsort(mean_ranks, kind="stable")
        ],
        note="ICC(2,1): two-way random effects, absolute agreement, single measurement. Its "
        "interval assumes normally distributed values."
        + "".join(
            " Delineations are ranked by Friedman's statistic."
            for ranking in rankings
            if ranking.kind == "delineations"
        ),
        max_page_rows=_MAX_PAGE_ROWS,
    )
