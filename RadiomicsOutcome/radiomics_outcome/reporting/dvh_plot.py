"""The cumulative dose-volume histograms of a patient's regions, as a plot."""

from itertools import cycle

import numpy as np

from ..core.errors import format_list
from ..core.structure_names import REGIONS, get_region_colour
from ..features.dose_measurement import compute_region_histogram
from ..features.dvh_names import DVH_FAMILY
from ..features.extraction_requests import build_requests
from ..features.protocol import Protocol
from ..features.protocol_part import ProtocolPart
from ..imaging.case import Case
from .plots import Plot, Series

_POINT_COUNT = 200
_COLOURS = ("#0072B2", "#009E73", "#882255", "#56B4E9", "#D55E00", "#4A5560")


def find_dvh_part(protocol: Protocol) -> ProtocolPart | None:
    """Return the first part of `protocol` that has DVH metrics, or None."""
    return next((part for part in protocol.parts if DVH_FAMILY in part.feature_classes), None)


def build_dvh_plot(case: Case, part: ProtocolPart) -> Plot:
    """Plot each region of `case` on each dose, from the samples that give its DVH metrics.

    Args:
        case: The patient.
        part: Says whether the dose is converted to EQD2, and what lies outside its grid.

    Returns:
        The plot. Its title names the regions that have no curve.

    Raises:
        InputError: `case` has no dose, or a region cannot be measured on it.
    """
    part = part.model_copy(update={"image": "DOSE", "regions": None})
    requests = [
        request
        for request in build_requests(case, Protocol(name="dose", parts=[part]), None)
        if case.get_region(request.region, request.role)
    ]
    has_one_dose = len({request.role for request in requests}) == 1
    series, omitted_labels, colours = [], [], cycle(_COLOURS)
    for request in requests:
        label = request.region if has_one_dose else f"{request.region} on {request.role}"
        histogram = compute_region_histogram(request, case)
        if histogram is None:
            omitted_labels.append(label)
            continue
        minimum, maximum = histogram.dose_range
        levels = np.r_[0, np.linspace(minimum, maximum, _POINT_COUNT)]
        percentages = 100 * histogram.compute_volume_fractions(levels)
        mean, d95 = map(histogram.compute_metric, ("Dmean", "D95"))
        series.append(
            Series(
                f"{label}: mean {mean:.1f}, D95 {d95:.1f} Gy",
                "patient",
                get_region_colour(label) if label in REGIONS else next(colours),
                [*levels.tolist(), maximum],
                [*percentages.tolist(), 0],
            )
        )
    title = "Dose-volume histogram"
    if omitted_labels:
        title += f", without {format_list(omitted_labels)} (partly outside the dose grid)"
    x_label = f"EQD2 (Gy), alpha/beta = {part.eqd2.alpha_beta:g} Gy" if part.eqd2 else "Dose (Gy)"
    x_max = 1.05 * max([1.0, *(curve.x[-1] for curve in series)])
    return Plot(title, x_label, "Volume (%)", x_max, 100, series, free_corner="lower left")
