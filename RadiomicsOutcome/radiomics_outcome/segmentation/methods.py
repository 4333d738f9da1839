"""The entry point of segmentation: a method's contour, with the prompt's point edits."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ..core.arrays import FloatArray
from ..core.errors import InputError, format_count
from ..imaging.derived_regions import merge_segments
from ..imaging.image import Image
from ..imaging.regions import Region
from .geometry import contains_point, require_valid_prompt
from .pet import segment_pet
from .point_edits import grow_part, remove_part
from .prompts import LesionContour, LesionPrompt
from .registry import METHODS, SegmentationMethod, list_methods, select_method
from .untrained import segment_untrained

__all__ = ["METHODS", "SegmentationMethod", "list_methods", "segment_image", "select_method"]


def segment_image(
    images: Mapping[str, Image], prompt: LesionPrompt, method: str | None = None
) -> LesionContour:
    """Outline one lesion. The images' units are not checked here.

    Args:
        images: Images by name, such as `CT`, `PET` or `MR`.
        prompt: A box or a point. Include points are applied before exclude points.
        method: A key of `METHODS`, or None for the default of `select_method`.

    Returns:
        The contour, on the lattice of the image that the method reads.

    Raises:
        InputError: If the method or the prompt is invalid, or if no lesion is found.
    """
    selected_method, role = select_method(images, method)
    image = images[role]
    require_valid_prompt(image, role, prompt)
    _require_valid_threshold(selected_method, prompt.threshold)
    contour = _run_method(image, prompt, selected_method)
    region = contour.region
    for point in prompt.include_points:
        region = _add_part(image, region, point, prompt.threshold, selected_method)
    for point in prompt.exclude_points:
        region = remove_part(region, point, prompt.point)
    description = contour.region.method
    if point_count := len(prompt.include_points) + len(prompt.exclude_points):
        description += f", with {format_count(point_count, 'correction point')}"
    return LesionContour(replace(region, method=description), contour.box)


def _run_method(image: Image, prompt: LesionPrompt, method: SegmentationMethod) -> LesionContour:
    if method.name == "lung-ct":
        from .lung_ct import segment_lung_ct

        return segment_lung_ct(image, prompt)
    if method.modality == "PET":
        return segment_pet(image, prompt, method)
    return segment_untrained(image, prompt)


def _add_part(
    image: Image,
    region: Region,
    point: FloatArray,
    threshold: float | None,
    method: SegmentationMethod,
) -> Region:
    if contains_point(region.mask, region.grid, point):
        return region
    if method.modality == "PET":
        # A point on another peak adds that peak's contour. Any other point is grown locally.
        with suppress(InputError):
            part = segment_pet(image, LesionPrompt(point=point, threshold=threshold), method).region
            if contains_point(part.mask, part.grid, point):
                return merge_segments([region, part])
    return merge_segments([region, grow_part(image, region, point)])


def _require_valid_threshold(method: SegmentationMethod, threshold: float | None) -> None:
    if threshold is None:
        return
    if (limits := method.threshold) is None:
        raise InputError(
            f"The method '{method.name}' has no threshold, got {threshold:g}; omit it, or choose "
            "a PET method."
        )
    # A slider's value has rounding errors.
    if not limits.minimum <= round(threshold, 6) <= limits.maximum:
        raise InputError(
            f"The threshold of '{method.name}' ({limits.unit}) is {threshold:g}; choose a value "
            f"from {limits.minimum:g} to {limits.maximum:g}."
        )
