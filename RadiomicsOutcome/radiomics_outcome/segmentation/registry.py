"""The segmentation methods that users choose from. Imports only the standard library."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from ..core.errors import InputError, format_list, format_suggestion
from ..core.image_names import get_modality

Modality = Literal["CT", "PET"]


@dataclass(frozen=True)
class ThresholdRange:
    """The default and the slider range of a method's `LesionPrompt.threshold`."""

    default: float
    minimum: float
    maximum: float
    step: float
    unit: Literal["fraction of SUVmax", "SUV", "fraction of mean uptake", "factor"]


@dataclass(frozen=True)
class SegmentationMethod:
    """A segmentation method.

    Attributes:
        name: The identifier in the Python API and on the command line.
        label: The text for menus.
        modality: The image that the method reads, or None for any image.
        is_trained: Whether the method's parameters were learnt from contours.
        threshold: None if the method has no adjustable threshold.
    """

    name: str
    label: str
    modality: Modality | None
    is_trained: bool = False
    threshold: ThresholdRange | None = None


def _create_relative_method(percent: int) -> SegmentationMethod:
    threshold = ThresholdRange(percent / 100, 0.1, 0.9, 0.01, "fraction of SUVmax")
    return SegmentationMethod(
        f"pet-{percent}", f"PET: {percent}% of SUVmax", "PET", threshold=threshold
    )


def _create_absolute_method(suv: float) -> SegmentationMethod:
    threshold = ThresholdRange(suv, 0.5, 20.0, 0.1, "SUV")
    return SegmentationMethod(f"pet-suv-{suv:g}", f"PET: SUV {suv:g}", "PET", threshold=threshold)


# The first method that the images allow is the default.
METHODS = {
    method.name: method
    for method in (
        SegmentationMethod("lung-ct", "Lung tumour or nodule (CT network)", "CT", is_trained=True),
        _create_relative_method(40),
        _create_relative_method(41),
        _create_absolute_method(2.5),
        _create_absolute_method(4.0),
        SegmentationMethod(
            "pet-nestle",
            "PET: background-adapted (Nestle)",
            "PET",
            threshold=ThresholdRange(0.15, 0.05, 0.7, 0.01, "fraction of mean uptake"),
        ),
        SegmentationMethod(
            "pet-majority",
            "PET: majority vote",
            "PET",
            threshold=ThresholdRange(1.0, 0.5, 2.0, 0.02, "factor"),
        ),
        SegmentationMethod("untrained", "Other sites and MR (untrained)", None),
    )
}


def get_method(name: str) -> SegmentationMethod:
    """Return the method `name`, or raise InputError with a suggestion."""
    if name not in METHODS:
        raise InputError(f"There is no method '{name}'; {format_suggestion(name, METHODS)}")
    return METHODS[name]


def list_methods(roles: Collection[str]) -> list[SegmentationMethod]:
    """Return the methods that can run on the images named `roles`, with the default first."""
    return [method for method in METHODS.values() if _find_role(method, roles) is not None]


def select_method(
    roles: Collection[str], name: str | None = None
) -> tuple[SegmentationMethod, str]:
    """Select a method and the image that it reads.

    Args:
        roles: The names of the available images, such as `CT`, `PET` or `MR`.
        name: A key of `METHODS`. The default is `lung-ct` with a CT, `pet-40` with a PET and no
            CT, and otherwise `untrained`.

    Returns:
        The method, and the name of its image.

    Raises:
        InputError: If `name` is unknown, or its image is missing.
    """
    if not roles:
        raise InputError("There is no image to segment; choose a CT, a PET or an MR image.")
    available_methods = list_methods(roles)
    method = available_methods[0] if name is None else get_method(name)
    role = _find_role(method, roles)
    if role is None:
        raise InputError(
            f"The method '{name}' needs an image named {method.modality}, got {format_list(roles)}; "
            f"add that image, or choose from {format_list(m.name for m in available_methods)}."
        )
    return method, role


def _find_role(method: SegmentationMethod, roles: Collection[str]) -> str | None:
    if method.modality is not None:
        matching_roles = (role for role in roles if get_modality(role) == method.modality)
        return method.modality if method.modality in roles else next(matching_roles, None)
    return min(roles, key=lambda role: get_modality(role) in ("PET", "DOSE"), default=None)
