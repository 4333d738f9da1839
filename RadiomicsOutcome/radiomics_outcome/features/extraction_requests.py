"""The division of a protocol into requests, one for each part, image and region."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from ..core.arrays import Array
from ..core.errors import InputError, format_list
from ..core.structure_names import REGIONS
from ..imaging.case import Case
from ..imaging.image import Image
from ..imaging.regions import AlignedMask
from .bias_correction import correct_bias
from .catalogue import SHAPE_FAMILIES, FeatureColumn
from .deltas import list_measured_columns
from .dose_preparation import prepare_dose
from .frame_checks import check_shared_contours
from .outlines import apply_outline
from .protocol import Protocol
from .protocol_part import ProtocolPart
from .region_checks import require_same_examination
from .region_diagnostics import RegionDiagnostics, inspect_region
from .specks import remove_specks


@dataclass(frozen=True, eq=False)
class ExtractionRequest:
    """The features that one protocol part needs of one region on one image.

    Attributes:
        role: Key in `Case.images`.
        region: One of `Case.region_names`.
        part: The protocol part.
        features: Keys of `part.features`.
        warnings: Warnings about the alignment of the region with the image.
    """

    role: str
    region: str
    part: ProtocolPart
    features: list[str]
    warnings: tuple[str, ...] = ()

    def align_region(self, case: Case) -> tuple[Image, AlignedMask, RegionDiagnostics]:
        """Resample the region to the image's grid, and check both.

        Returns:
            The image as the engine needs it, the region on its grid after speck removal and the
            part's `outline`, and the region's diagnostics.

        Raises:
            InputError: The region is empty, or cannot be measured on the image.
        """
        region, part = case.get_region(self.region, self.role), self.part
        if region is None or region.is_empty:
            raise InputError(
                f"The mask of {self.region} is empty; draw it, or mark it as none (N0) if there "
                "is none."
            )
        speck_voxel_count = 0
        if part.setting.remove_specks:
            region, speck_voxel_count = remove_specks(region)
        image = case.images[self.role]
        if part.measures_dose:
            image = prepare_dose(self.role, image, part.eqd2)
        image = image.canonical if part.is_ibsi else image
        if part.bias_correction:
            image = correct_bias(self.role, image)
        aligned_mask = region.resample_to_grid(image.grid)
        aligned_mask = apply_outline(aligned_mask, self.region, region.kind, part)
        if aligned_mask.fraction_outside == 1 and not aligned_mask.mask.size:
            raise InputError(
                f"{self.region} lies wholly outside the {self.role} image; check that they belong "
                "together."
            )
        if reference_name := part.setting.normalize_region:
            values = _read_normalisation_values(self.role, image, reference_name, case)
            image = replace(image, normalisation_values=values)
        diagnostics = inspect_region(self.role, image, self.region, region, aligned_mask, part)
        diagnostics = diagnostics.record_specks(self.region, speck_voxel_count, is_removed=True)
        warnings = (*self.warnings, *diagnostics.warnings)
        return image, aligned_mask, replace(diagnostics, warnings=warnings)


def _read_normalisation_values(role: str, image: Image, region_name: str, case: Case) -> Array:
    region = case.get_region(region_name, role)
    if region is None or region.is_empty:
        raise InputError(
            f"The protocol normalises by the region {region_name}; draw it, or give its file."
        )
    require_same_examination(role, image, region_name, region)
    aligned_mask = region.resample_to_grid(image.grid)
    # A truncated reference region would make the features depend on the field of view again.
    if aligned_mask.fraction_outside or aligned_mask.mask.sum() < 2:
        raise InputError(
            f"{region_name} is too small to normalise by, or extends past the {role} image; "
            "draw it again."
        )
    image.require_data(aligned_mask.start, aligned_mask.mask, region_name, role)
    return image.voxels[aligned_mask.slices][aligned_mask.mask]


def build_requests(
    case: Case, protocol: Protocol, columns: Iterable[FeatureColumn] | None
) -> list[ExtractionRequest]:
    """Group the features to compute by protocol part, image and region.

    Args:
        case: The patient.
        protocol: Defines the features.
        columns: The features to compute, each with its image and region. None selects all.

    Raises:
        InputError: `case` lacks an image or a region that a request needs, or they are not aligned.
    """
    if columns is None:
        requests = [
            ExtractionRequest(role, region_name, part, list(part.features))
            for part in protocol.parts
            for role in protocol.select_images(part, case.images)
            for region_name in part.regions or _list_region_names(case, role)
        ]
    else:
        requests = _group_columns(protocol, list_measured_columns(columns))
    if not requests:
        raise InputError("Features need an image and a region; give at least one of each.")
    for request in requests:
        if request.role not in case.images:
            raise InputError(
                f"The protocol {protocol.name} needs a {request.role} image; "
                f"add one (the case has {format_list(case.images) or 'none'})."
            )
        if not case.find_region_key(request.region, request.role):
            image_text = f" on {request.role}" if request.region in case.region_names else ""
            raise InputError(
                f"{request.region} has not been drawn{image_text}; draw it, or mark it as none "
                "(N0) if there is none."
            )
    return [_check_alignment(request, case, protocol) for request in requests]


def _list_region_names(case: Case, role: str) -> list[str]:
    """Return the regions that `role` has. Without any, return all, so that an error names one.

    A structure that only stops a ring, such as a lung, is measured only if a part names it.
    """
    stops = {name for definition in case.derived_regions.values() for name in definition.stops}
    names = [name for name in case.region_names if name in REGIONS or name not in stops]
    return [name for name in names if case.find_region_key(name, role)] or names


def _check_alignment(
    request: ExtractionRequest, case: Case, protocol: Protocol
) -> ExtractionRequest:
    is_delta = request.role in protocol.delta_images
    warnings = [
        warning
        for name in filter(None, (request.region, request.part.setting.normalize_region))
        for warning in check_shared_contours(case, request.role, name, is_delta)
    ]
    region_key = case.find_region_key(request.region, request.role)
    for delta in protocol.deltas:
        if (
            delta.follow_up == request.role
            and request.region not in case.derived_regions
            and case.regions[region_key or ""]
            and case.find_region_key(request.region, delta.baseline) == region_key
            and any(
                request.part.features[name].family in SHAPE_FAMILIES for name in request.features
            )
        ):
            warnings.append(
                f"{delta.baseline} and {delta.follow_up} share the contour of {request.region}, so "
                "its delta shape features do not measure response."
            )
    return replace(request, warnings=tuple(warnings))


def _group_columns(protocol: Protocol, columns: Iterable[FeatureColumn]) -> list[ExtractionRequest]:
    requests: dict[tuple[str, str, int], ExtractionRequest] = {}
    for column in columns:
        role, region_name = column.image or "", column.region or ""
        part = protocol.find_part(column)
        key = role, region_name, id(part)
        if key not in requests:
            requests[key] = ExtractionRequest(role, region_name, part, [])
        requests[key].features.append(column.feature)
    return list(requests.values())
