"""The panel's text, plain or as HTML. Functions that return HTML escape all user text."""

from collections.abc import Iterable
from html import escape

from radiomics_outcome.core.errors import format_count
from radiomics_outcome.core.image_names import get_modality, get_time_point
from radiomics_outcome.ipc.replies import (
    ModelSummary,
    SerialisedPlot,
    ValidationSummary,
)

from ..scene.segments import get_segment_names
from ..scene.volumes import get_volume_unit
from .assessment import PatientResults
from .patient import PatientPresenter

WARNING_COLOUR = "#D9730D"
NO_NODES = "No nodes (N0)"
NOT_DRAWN = "Not drawn yet"
_MAX_VALIDATION_COUNT = 2
# The labels of the numbers at risk must fit left of the plot's first tick.
_GROUP_ABBREVIATIONS = {
    "intermediate": "interm.",
    "low-intermediate": "low-int.",
    "high-intermediate": "high-int.",
}


def format_warning(text: str) -> str:
    """Return plain `text` as HTML after a warning sign."""
    return f'<span style="color: {WARNING_COLOUR}"><b>⚠</b></span> {escape(text)}'


def format_paragraphs(lines: Iterable[str]) -> str:
    """Return a paragraph for each of `lines`, which are already HTML."""
    return "".join(f'<p style="margin: 3px 0">{line}</p>' for line in lines)


def format_region_source(patient: PatientPresenter, region: str) -> str:
    """Return the name of the box or segments assigned to `region`, or why there are none."""
    if box := patient.get_box(region):
        return str(box.GetName())
    if segment_ids := patient.get_segment_ids(region):
        names = get_segment_names(patient.get_node(region))
        return " + ".join(names[segment_id] for segment_id in segment_ids)
    return NO_NODES if region == "GTVn" and patient.state.no_nodes else NOT_DRAWN


def format_region_size(results: PatientResults, region: str) -> tuple[str, str]:
    """Return the volume of `region`, and a tooltip with its voxel and grey level counts by image.

    Both are empty if `results` has no features of `region`.
    """
    extraction = results.features or results.risk
    all_summaries = extraction["regions"] if extraction else {}
    summaries = {
        key.split(".")[0]: summary
        for key, summary in all_summaries.items()
        if key.split(".")[1] == region
    }
    if not summaries:
        return "", ""
    tooltip_lines = []
    for role, summary in summaries.items():
        line = f"{role}: {summary['voxels']} voxels"
        if summary["grey_levels"]:
            line += f", {summary['grey_levels']} grey levels"
        tooltip_lines.append(line)
    # The row of a shared contour shows the first time point, since a later one may have its own.
    time_point = get_time_point(next(iter(summaries)))
    candidates = [item for role, item in summaries.items() if get_time_point(role) == time_point]
    volume_ml = max(candidates, key=lambda summary: summary["voxels"])["millilitres"]
    decimals = 0 if volume_ml >= 100 else 1 if volume_ml >= 1 else 2
    return f"{volume_ml:.{decimals}f} mL", "\n".join(tooltip_lines)


def format_pet_unit(patient: PatientPresenter) -> str:
    """Return the PET's unit and maximum value, or "" if there is no PET."""
    pet = patient.get_node("PET")
    if not pet or not pet.GetImageData():
        return ""
    unit, maximum = get_volume_unit(pet), pet.GetImageData().GetScalarRange()[1]
    decimals = 0 if maximum > 999 else 1
    return f"{'Unit unknown' if unit == 'unknown' else unit}, up to {maximum:,.{decimals}f}"


def get_image_units(patient: PatientPresenter) -> dict[str, str]:
    """Return the known intensity units by role. Unless recorded, a CT is in HU and a dose in Gy."""
    units = {role: get_volume_unit(volume) for role, volume in patient.images.items()}
    known_units = {
        role: unit
        for role in ("CT", *units)
        if (unit := {"CT": "HU", "DOSE": "Gy"}.get(get_modality(role) or ""))
    }
    return known_units | {role: unit for role, unit in units.items() if unit != "unknown"}


def format_model_requirements(model: ModelSummary) -> str:
    """Return, as HTML, the inputs of `model` and its latest validations with their baseline models."""
    regions = [
        name if list(kinds) == ["contour"] else f"{name} as a {' or '.join(kinds)}"
        for name, kinds in model["regions"].items()
    ]
    needs = [*model["images"], *regions]
    if clinical_count := len(model["clinical_inputs"]):
        needs.append(format_count(clinical_count, "clinical value"))
    requirements = escape(f"Needs {', '.join(needs)}.")
    if not model["validations"]:
        return format_paragraphs([f"{requirements} See its card for any validation."])
    is_external = model["validations"][-1]["external"]
    validations = [item for item in model["validations"] if item["external"] == is_external]
    metric = "C-index" if model["has_times"] else "AUC"
    lines = [
        _format_performance(validation, metric, has_method=len(validations) > 1)
        for validation in validations[-_MAX_VALIDATION_COUNT:]
    ]
    return format_paragraphs([requirements, "<br>".join(map(escape, lines))])


def _format_performance(validation: ValidationSummary, metric: str, has_method: bool) -> str:
    """`has_method` adds the last clause of the method, which tells similar validations apart."""
    kind = "External" if validation["external"] else "Cross-validated"
    method = f" ({validation['method'].rpartition(', ')[2]})" if has_method else ""
    baselines = "".join(
        f"; {baseline['name']} {baseline['concordance']['value']:.2f}"
        for baseline in validation["comparisons"]
    )
    text = f"{kind} {metric} {validation['concordance']['value']:.2f}{method}{baselines}."
    if not validation["overlap_checked"]:
        text += " Overlap with its training patients cannot be checked."
    return text


def format_model_card(model: ModelSummary) -> str:
    """Return the model card as HTML, with one paragraph per heading."""
    paragraphs = [
        f"<b>{escape(heading)}.</b> {escape(' '.join(lines))}" for heading, lines in model["card"]
    ]
    if model["calibration_plot"]:
        paragraphs.insert(0, "<i>The plot view shows the calibration while this card is open.</i>")
    return format_paragraphs(paragraphs)


def format_tick_labels(plot: SerialisedPlot) -> list[tuple[float, str]]:
    """Return each tick's time and label. The label adds a line per group with its number at risk."""
    labels = []
    for index, tick in enumerate(plot["ticks"]):
        at_risk_lines = [
            str(counts[index])
            if index
            else f"{_GROUP_ABBREVIATIONS.get(group, group)}: {counts[0]}"
            for group, counts in plot["at_risk"].items()
        ]
        labels.append((tick, "\n".join([f"{tick:g}", *at_risk_lines])))
    return labels


def format_unassigned_volume_warning(shown_name: str, assigned_name: str) -> str:
    """Return the footer's HTML while the slice views show a scan that is not the patient's."""
    text = f"The views show {shown_name}, but the results are for {assigned_name}."
    return (
        f"{format_warning(text)} "
        '<a href="switch">Switch to it</a> or <a href="back">show this patient</a>.'
    )
