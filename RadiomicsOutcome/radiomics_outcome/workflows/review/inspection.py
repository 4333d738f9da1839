"""Reading one patient's images for the overview: volumes, key slices and the fit of contours."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ...core.errors import InputError
from ...core.image_names import find_region_key, get_modality, has_only_doses, split_region_key
from ...features.extraction import extract_case_features
from ...features.protocol import Protocol
from ...features.settings import ProtocolSettings
from ...imaging.case import Case
from ...imaging.contour_fit import ContourFit, measure_contour_fit
from ...io.cases import CaseFiles
from ...reporting.montage import render_tile
from ..discovery.patient_import import import_case


@dataclass
class Inspection:
    """What one patient's files show.

    Attributes:
        failure: Why the patient cannot be measured, or "".
        scanner: The scanner of the first image that records one.
        volumes: In mL, by region.
        tiles: The key slice of each region, as base64 JPEG.
        fits: By a description such as `GTVp on CT`.
        features: The features, if they were to be extracted.
        warnings: The warnings of that extraction.
    """

    failure: str = ""
    scanner: str = ""
    volumes: dict[str, float] = field(default_factory=dict)
    tiles: dict[str, str] = field(default_factory=dict)
    fits: dict[str, ContourFit] = field(default_factory=dict)
    features: dict[str, float] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def inspect_case(
    protocol: Protocol | None, should_extract: bool, files: CaseFiles, threaded: bool
) -> Inspection:
    """Inspect the images and regions that `protocol` measures, or else all that can be read."""
    inspection, case = Inspection(), None
    try:
        if protocol:
            case = files.load_case(protocol)
            if should_extract:
                extraction = extract_case_features(case, protocol, threaded=threaded)
                inspection.features, inspection.warnings = extraction.values, extraction.warnings
    except InputError as error:
        inspection.failure = str(error)
    if case is None:
        settings = protocol.parts[0].setting if protocol else ProtocolSettings.model_validate({})
        imported = import_case(files, settings)
        inspection.failure = inspection.failure or " ".join(imported.warnings)
        case = Case(
            {item.role: item.image for item in imported.images},
            {item.region_name: item.region for item in imported.structures},
        )
    inspection.scanner = next(filter(None, (i.metadata.scanner for i in case.images.values())), "")
    for name in case.regions:
        # Extraction reports a region that is too large to resample.
        with suppress(InputError):
            _inspect_region(inspection, case, name)
    return inspection


def _inspect_region(inspection: Inspection, case: Case, name: str) -> None:
    if (region := case.regions[name]) is None:
        return
    if region.is_empty:
        inspection.failure = inspection.failure or f"The mask of {name} is empty."
    else:
        volume = np.count_nonzero(region.mask) * region.grid.spacing.prod() / 1000
        inspection.volumes[name] = float(volume)
    base_name = split_region_key(name)[0]
    roles = [role for role in case.images if find_region_key(base_name, role, case.regions) == name]
    # The tile shows the anatomical image.
    for role in sorted(roles, key=lambda role: get_modality(role) not in ("CT", "MR")):
        image = case.images[role].canonical
        aligned_mask = region.resample_to_grid(image.grid)
        if name not in inspection.tiles:
            is_ct = get_modality(role) == "CT"
            inspection.tiles[name] = render_tile(image, aligned_mask, base_name, is_ct)
        has_edges = region.kind == "contour" and not has_only_doses([role])
        if has_edges and (fit := measure_contour_fit(image, aligned_mask)):
            inspection.fits[f"{name} on {role}"] = fit
