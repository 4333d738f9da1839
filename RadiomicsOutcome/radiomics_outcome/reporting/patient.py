"""The printable one-page report of one patient."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from ..features.region_diagnostics import RegionDiagnostics
from ..imaging.case import Case
from ..model.model import Model
from ..model.prediction import Prediction
from .figures import render_plot
from .formatting import build_card_sections
from .pages import render_template
from .plots import build_reference_plot
from .risk_card import ContourStability, build_risk_card, get_group_display
from .slices import render_slices


def render_patient_report(
    heading: str,
    case: Case,
    model: Model,
    prediction: Prediction,
    regions: Mapping[str, RegionDiagnostics],
    stability: ContourStability | None,
) -> str:
    """Render a patient's report as self-contained HTML.

    Args:
        heading: The only text that identifies the patient. Image headers are not used.
        case: The patient's images, regions and clinical values.
        model: The model that made `prediction`.
        prediction: The patient's result.
        regions: Each region's diagnostics, keyed like `CT.GTVp`.
        stability: The score's sensitivity to the contours, if it was computed.
    """
    entered_values: Sequence[str] = [
        f"{source.name} {case.clinical_values.get(source.name) or 'not given'} {source.unit}".strip()
        for source in model.entered_inputs
    ]
    absent_regions = [f"no {name}" for name, region in case.regions.items() if region is None]
    has_regions = any(region and not region.is_empty for region in case.regions.values())
    is_unstable = stability is not None and stability.group_changes
    plot = build_reference_plot(
        model, None, replace(prediction, group=None) if is_unstable else prediction
    )
    return render_template(
        "patient.html",
        title=heading,
        today=date.today().isoformat(),
        risk=build_risk_card(model, prediction),
        group=get_group_display(model, prediction, is_unstable),
        entered=[*entered_values, *absent_regions],
        regions={
            region_key.partition(".")[2]: diagnostics
            for region_key, diagnostics in reversed([*regions.items()])
        },
        stability=stability,
        slices=render_slices(case) if has_regions and case.images else None,
        figure=plot and render_plot(plot),
        card=build_card_sections(model),
    )
