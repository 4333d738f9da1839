"""The section of a validation's report on the recalibration of its model."""

from ..model.model import Model
from .documents import Paragraph, Section
from .probability_sections import build_calibration_figure, build_calibration_tables
from .risk_group_sections import build_reference_figure
from .study_result import StudyResult


def build_recalibration_section(study: StudyResult) -> Section:
    """Show the cross-validated calibration of the recalibrated model, if there is one."""
    model, recalibration = study.model, study.recalibration
    if recalibration is None:
        return Section("Recalibration", [])
    text = (
        f"{describe_recalibration(model)} Each patient below was predicted by a recalibration that "
        "was fitted without them. O/E and the refitted terms are then close to ideal by "
        "construction, so judge the recalibration by the Brier score. The ranking of the patients, "
        f"and so the {model.metric}, is unchanged. The sections above show the frozen model, and "
        "the model and its equation below are the recalibrated ones."
    )
    # Unless they are divided at stated probabilities, the groups keep their patients and curves.
    has_same_curves = bool(recalibration.curves) and recalibration.curves == study.validation.curves
    figure = build_reference_figure(model, recalibration, "recalibrated-", " after recalibration")
    return Section(
        "Recalibration",
        [
            Paragraph(text),
            *build_calibration_tables(
                model, recalibration, "recalibrated-", " after recalibration"
            ),
            *build_calibration_figure(
                model,
                "recalibrated-calibration",
                {"Frozen": study.validation, "Recalibrated, out-of-fold": recalibration},
                " before and after recalibration",
            ),
            Paragraph("Every patient stays in their risk group.") if has_same_curves else figure,
        ],
    )


def describe_recalibration(model: Model) -> str:
    """State what was refitted in the recalibrated `model`."""
    assert model.recalibration
    part = "baseline hazard" if model.recipe.is_survival else "intercept"
    if slope := model.recalibration.slope:
        return f"The {part} and the slope were refitted; the score was multiplied by {slope:.3g}."
    return f"The {part} was refitted, with the slope fixed at 1."
