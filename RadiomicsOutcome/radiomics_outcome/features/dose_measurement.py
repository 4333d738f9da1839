"""The `dvh` family of one region, and the rule for a region that extends past the dose grid."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..imaging.case import Case
from ..imaging.image import Image
from ..imaging.regions import AlignedMask, Region
from .catalogue import SHAPE_FAMILIES
from .dose_preparation import prepare_dose
from .dvh import DoseVolumeHistogram, compute_fraction_outside_sum
from .dvh_names import DVH_FAMILY
from .engine import Measurement
from .extraction_requests import ExtractionRequest
from .families.values import FeatureValues, mark_undefined
from .lesions import measure_lesions
from .region_diagnostics import RegionDiagnostics
from .specks import remove_specks

# Omitting this much of a region moves every Dx by less than 0.1% of the volume.
_NEGLIGIBLE_FRACTION = 0.001


def measure_dose(
    request: ExtractionRequest, case: Case, diagnostics: RegionDiagnostics
) -> tuple[FeatureValues, RegionDiagnostics]:
    """Compute the DVH metrics of `request`, on the region's own grid.

    Args:
        request: A request on a dose.
        case: The patient.
        diagnostics: From `request.align_region`.

    Returns:
        The DVH metrics and, if the region extends past the dose grid, the reason why the other
        intensity features are undefined; and `diagnostics` with a warning about that.
    """
    part = request.part
    dose, region = _get_dose_and_region(request, case)
    fractions = [diagnostics.fraction_outside, compute_fraction_outside_sum(dose, region)]

    def measure_mask(aligned_mask: AlignedMask, features: Collection[str]) -> Measurement:
        grid = region.grid.get_subgrid(aligned_mask.start, aligned_mask.mask.shape)
        histogram = _build_histogram(
            request, dose, replace(region, mask=aligned_mask.mask, grid=grid)
        )
        fractions.append(histogram.fraction_outside)
        is_complete = _is_complete(request, region, histogram)
        metric_values = mark_undefined(features, _format_reason(histogram.fraction_outside))
        for feature in features:
            if (name := part.features[feature].name) == "Volume" or is_complete:
                metric_values[feature] = histogram.compute_metric(name)
        return Measurement(metric_values)

    families = {feature: part.features[feature].family for feature in request.features}
    values: FeatureValues = {}
    if (fraction := max(fractions)) > _NEGLIGIBLE_FRACTION and not region.is_perturbed:
        mask_families = (*SHAPE_FAMILIES, "lesions") if not diagnostics.fraction_outside else ()
        features = [feature for feature, family in families.items() if family not in mask_families]
        values = mark_undefined(features, _format_reason(fraction))
    if dvh_features := [feature for feature, family in families.items() if family == DVH_FAMILY]:
        whole_mask = AlignedMask(np.zeros(3, np.int64), region.mask, 0)
        spacing = region.grid.spacing
        values |= measure_lesions(measure_mask, whole_mask, spacing, part, dvh_features).values
    if fraction := max(fractions):
        warning = _describe_fraction_outside(request, fraction)
        diagnostics = replace(diagnostics, warnings=(*diagnostics.warnings, warning))
    return values, diagnostics


def compute_region_histogram(request: ExtractionRequest, case: Case) -> DoseVolumeHistogram | None:
    """Return the DVH of the whole region of `request`, or None if its metrics are undefined.

    Raises:
        InputError: The region cannot be measured on the dose.
    """
    request.align_region(case)
    dose, region = _get_dose_and_region(request, case)
    histogram = _build_histogram(request, dose, region)
    return histogram if _is_complete(request, region, histogram) else None


def _get_dose_and_region(request: ExtractionRequest, case: Case) -> tuple[Image, Region]:
    """The dose keeps its stored axes, to which `metadata.summed_grids` refers."""
    region = case.get_region(request.region, request.role)
    assert region
    if request.part.setting.remove_specks:
        region, _ = remove_specks(region)
    return prepare_dose(request.role, case.images[request.role], request.part.eqd2), region


def _build_histogram(
    request: ExtractionRequest, dose: Image, region: Region
) -> DoseVolumeHistogram:
    return DoseVolumeHistogram.from_region(dose, region, request.part.outside_dose_grid == "zero")


def _is_complete(
    request: ExtractionRequest, region: Region, histogram: DoseVolumeHistogram
) -> bool:
    is_allowed = request.part.outside_dose_grid == "zero" or region.is_perturbed
    return bool(histogram.doses.size) and (
        is_allowed or histogram.fraction_outside <= _NEGLIGIBLE_FRACTION
    )


def _format_percentage(fraction: float) -> str:
    return f"{100 * fraction:.2g}%" if fraction < 0.1 else f"{fraction:.0%}"


def _format_reason(fraction: float) -> str:
    return f"{_format_percentage(fraction)} of the region lies outside the dose grid"


def _describe_fraction_outside(request: ExtractionRequest, fraction: float) -> str:
    if request.part.outside_dose_grid == "zero":
        consequence = "the DVH counts the unknown dose as 0 Gy"
    elif fraction <= _NEGLIGIBLE_FRACTION:
        consequence = "only the part inside is measured"
    else:
        consequence = (
            "the features that need that part are undefined; calculate the dose on a larger grid, "
            "or set 'outsideDoseGrid: zero'"
        )
    return (
        f"Part of {request.region} lies outside the grid on which {request.role} was calculated, "
        f"so {consequence}."
    )
