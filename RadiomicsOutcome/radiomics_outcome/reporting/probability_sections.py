"""The section of a study's report on its predicted probabilities."""

from collections.abc import Mapping
from functools import partial

from ..model.model import Model
from ..model.validation import Validation
from .calibration_figure import draw_calibration_curves
from .documents import Block, CellContent, Column, ReportFigure, ReportTable, Section
from .formatting import format_horizon_label
from .study_result import StudyResult

_NULL_MODEL_NOTE = (
    "A lower Brier score is better; the null model predicts the observed event rate for every "
    "patient."
)


def build_probability_section(study: StudyResult) -> Section:
    """Show the accuracy and the calibration at each horizon, and plot the middle one."""
    model, validation, horizons = study.model, study.validation, study.diagnostics.horizons
    if not horizons:
        return Section("Probabilities", [])
    columns = [Column("Outcome"), Column("Observed", ".0%"), Column("AUC", ".3f")]
    rows: list[list[CellContent]] = [
        [format_horizon_label(model, metrics.horizon), metrics.event_fraction, metrics.auc]
        for metrics in horizons
    ]
    caption, notes = "AUC of the predicted probabilities", []
    # Otherwise the table of the null model has the Brier scores.
    if len(validation.calibration) < len(horizons):
        caption, notes = "Accuracy of the predicted probabilities", [_NULL_MODEL_NOTE]
        columns += [Column("Brier score", ".3f"), Column("Null model Brier score", ".3f")]
        rows = [[*row, metrics.brier, metrics.null_brier] for row, metrics in zip(rows, horizons)]
    if validation.curves:
        notes.append("Censoring is handled by inverse probability of censoring weighting (IPCW).")
    table = ReportTable("horizons", caption, columns, rows, note=" ".join(notes))
    return Section(
        "Probabilities",
        [
            table,
            *build_calibration_tables(model, validation),
            *build_calibration_figure(model, "calibration", {"Model": validation}),
        ],
    )


def build_calibration_tables(
    model: Model, validation: Validation, name_prefix: str = "", caption_suffix: str = ""
) -> list[Block]:
    """Tabulate `validation`'s calibration and its Brier scores against the null model, if it has any."""
    if not validation.calibration:
        return []
    rows = {format_horizon_label(model, row.horizon): row for row in validation.calibration}
    scale = "complementary log-log" if model.recipe.is_survival else "log odds"
    calibration_table = ReportTable(
        f"{name_prefix}calibration-statistics",
        f"Calibration{caption_suffix}",
        [
            Column("Outcome"),
            Column("Observed", ".3f"),
            Column("Predicted", ".3f"),
            Column("O/E", ".2f"),
            Column("Calibration-in-the-large", "+.2f"),
            Column("Slope", ".2f"),
        ],
        [
            [label, r.observed, r.expected, r.observed_to_expected, r.in_the_large, r.slope]
            for label, r in rows.items()
        ],
        note=f"Ideally O/E and the slope are 1, and calibration-in-the-large is 0 on the {scale} "
        "scale. An O/E under 1 means that risk is overestimated, and a slope under 1 that "
        "predictions are too extreme.",
    )
    brier_table = ReportTable(
        f"{name_prefix}null-model",
        f"Brier score against the null model{caption_suffix}",
        [
            Column("Outcome"),
            Column("Model", ".3f"),
            Column("Null model", ".3f"),
            Column("Difference", "+.3f"),
            Column("Scaled Brier score", ".3f"),
        ],
        [
            [label, r.brier, r.null_brier, r.brier_difference, r.scaled_brier]
            for label, r in rows.items()
        ],
        note=f"{_NULL_MODEL_NOTE} A positive difference, or a negative scaled score, is worse than "
        "the null model. The findings rest on the interval of the difference.",
    )
    return [calibration_table, brier_table]


def build_calibration_figure(
    model: Model, name: str, validations: Mapping[str, Validation], caption_suffix: str = ""
) -> list[Block]:
    """Plot `validations`, which are keyed by label, at the middle horizon of the last one."""
    *_, last_validation = validations.values()
    if not (last_curves := last_validation.calibration_curves):
        return []
    horizon = last_curves[(len(last_curves) - 1) // 2].horizon
    curves = {
        label: curve
        for label, validation in validations.items()
        for curve in validation.calibration_curves
        if curve.horizon == horizon
    }
    figure = ReportFigure(
        name,
        f"Calibration{caption_suffix}: {format_horizon_label(model, horizon)}",
        partial(draw_calibration_curves, curves),
        note="Each point is a quantile group of the predicted probability, with its 95% CI.",
        height=3.3,
    )
    return [figure]
