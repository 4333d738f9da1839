"""Refuses an image that nothing measures, which is usually a misspelt name or a missing protocol."""

from collections.abc import Collection, Iterable, Sequence

from ..core.errors import InputError, format_list
from ..core.image_names import get_modality
from ..features.protocol import Protocol
from ..model.model import Model
from .cases import CaseFiles
from .images.volumes import is_dicom_source

# The names that `scan` and `openPatient` give to a patient's scans, whatever is measured later.
MODALITY_ROLES = frozenset({"CT", "PET", "MR", "DOSE"})


def require_images_used(
    roles: Collection[str],
    protocols: Iterable[Protocol],
    optional_roles: Collection[str] = MODALITY_ROLES,
) -> None:
    """Refuse an image that no part of `protocols` measures.

    Args:
        roles: The names of the case's images.
        protocols: The protocols in use. A part measures its image, modality or else every image.
        optional_roles: Names that may be unused.
    """
    measured_roles = {
        role
        for protocol in protocols
        for part in protocol.parts
        for role in protocol.select_images(part, roles)
    }
    # If no image is measured, the more specific error is that a required image is missing.
    if measured_roles.isdisjoint(roles):
        return
    if unused_roles := sorted(set(roles) - measured_roles - set(optional_roles)):
        raise InputError(
            f"No protocol part uses the image {unused_roles[0]}, only "
            f"{format_list(sorted(measured_roles))}; remove that image, or add a protocol with "
            f"'image: {unused_roles[0]}'."
        )


def require_case_images_used(case: CaseFiles, protocol: Protocol) -> None:
    """Refuse an unused image of a single case.

    A DICOM CT, PET or MR may be unused if a region is DICOM, since contours are rasterised on the
    series that they were drawn on.
    """
    dicom_roles = [
        role
        for role, path, _ in case.image_paths
        if role in MODALITY_ROLES - {"DOSE"} and is_dicom_source(path)
    ]
    has_dicom_region = any(map(is_dicom_source, case.region_paths))
    # With a dose, a scan in any format is the grid on which the contours are rasterised.
    if has_dicom_region and "DOSE" in map(get_modality, case.images):
        dicom_roles = sorted(MODALITY_ROLES - {"DOSE"})
    # A derived region may need a CT's densities or an image's grid, and a registration its target.
    needs_other_images = case.registrations or case.derived_regions or protocol.derived_regions
    optional_roles = dicom_roles if has_dicom_region else ()
    require_images_used(
        case.images, [protocol], MODALITY_ROLES if needs_other_images else optional_roles
    )


def require_model_images_used(roles: Collection[str], model: Model) -> None:
    """Refuse an image, other than `MODALITY_ROLES`, that no protocol of `model` measures."""
    require_images_used(roles, _list_protocols(model))


def _list_protocols(model: Model) -> Sequence[Protocol]:
    member_protocols = [
        protocol for member in model.members for protocol in _list_protocols(member)
    ]
    return [*filter(None, [model.protocol]), *member_protocols]
