"""Checks that a contour which several images share marks the same anatomy on each of them."""

from collections.abc import Iterator

from ..core.errors import InputError
from ..core.image_names import MODALITIES, get_modality, get_time_point
from ..core.region_definitions import list_required_regions
from ..imaging.case import Case
from ..imaging.registration import is_drawn_on


def check_shared_contours(case: Case, role: str, region_name: str, is_delta: bool) -> list[str]:
    """Check each contour that `region_name` needs on `role` against the image it was drawn on.

    Args:
        case: The patient.
        role: The measured image.
        region_name: A drawn or derived region.
        is_delta: Whether `role` is one of the two images of a delta feature.

    Returns:
        A warning for each contour whose alignment with `role` is unknown.

    Raises:
        InputError: The images are in different frames of reference, or a delta feature would rest
            on an unknown alignment.
    """
    if len(case.images) < 2:
        return []
    return [
        warning
        for name in list_required_regions([region_name], case.derived_regions)
        if name not in case.derived_regions
        for warning in _check_contour(case, role, name, is_delta)
    ]


def _check_contour(case: Case, role: str, name: str, is_delta: bool) -> Iterator[str]:
    region_key = case.find_region_key(name, role)
    region = case.regions.get(region_key or "")
    if not region or region.is_empty or region.is_perturbed:
        return
    # `require_same_examination` compares the frames if both are stated.
    if region.frame_of_reference and _get_frame(case, role):
        return
    roles = [other for other in case.images if case.find_region_key(name, other) == region_key]
    matching_roles = [other for other in roles if is_drawn_on(region, case.images[other])]
    source_role = (matching_roles or roles)[0]
    pair = {
        case.reference_role if other in case.aligned_images else other
        for other in (source_role, role)
    }
    frames = {_get_frame(case, other) for other in pair}
    if len(pair) == 1 or (len(frames) == 1 and "" not in frames):
        return
    remedy = f"give {role} its own contour, register the images, or declare them aligned."
    if "" not in frames:
        message = (
            f"{name} is taken from {source_role}, whose frame of reference is not that of {role}; "
            f"{remedy}"
        )
        # Exports of one PET/CT or planning session often differ in this UID alone.
        if not pair.issubset(MODALITIES):
            raise InputError(message)
        yield message
        return
    is_one_time_point = len(set(map(get_time_point, pair))) == 1
    if is_one_time_point and len({get_modality(other) == "MR" for other in pair}) == 1:
        return
    message = (
        f"{name} is taken from {source_role}, and nothing shows that {role} is aligned with it; "
        f"{remedy}"
    )
    if is_delta:
        raise InputError(message)
    if role not in matching_roles:
        yield message


def _get_frame(case: Case, role: str) -> str:
    return case.images[role].metadata.frame_of_reference
