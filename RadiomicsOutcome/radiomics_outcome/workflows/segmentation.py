"""Segmentation with the checks of the images' units, for every interface."""

from collections.abc import Mapping

import numpy as np

from ..features.units import require_hounsfield_units, require_suv
from ..imaging.image import Image
from ..segmentation.methods import segment_image, select_method
from ..segmentation.prompts import LesionContour, LesionPrompt
from ..segmentation.registry import Modality

# A CT has fat or air under this value, which a PET or an MR image does not reach.
_MAX_FAT_HU = -60
# A PET's maximum exceeds that of an image scaled to 0 to 1, and most of it is normal tissue or air.
_MIN_MAXIMUM_SUV, _MAX_MAXIMUM_SUV, _MAX_MEDIAN_SUV, _MIN_SUV = 1.5, 200, 4, -0.2


def infer_modality(image: Image) -> Modality | None:
    """Return the modality that the unit or the values of `image` indicate, or None for neither."""
    if image.unit == "HU":
        return "CT"
    if image.unit not in (None, "unknown"):
        return "PET" if image.unit == "SUV" else None
    sample = image.voxels[:: max(len(image.voxels) // 16, 1), ::2, ::2]
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return None
    if sample.min() < _MAX_FAT_HU:
        return "CT"
    is_suv = (
        image.voxels.dtype.kind == "f"
        and sample.min() > _MIN_SUV
        and np.median(sample) < _MAX_MEDIAN_SUV
        and _MIN_MAXIMUM_SUV < np.nanmax(image.voxels) < _MAX_MAXIMUM_SUV
    )
    return "PET" if is_suv else None


def run_segmentation(
    images: Mapping[str, Image], prompt: LesionPrompt, method: str | None = None
) -> LesionContour:
    """Outline one lesion, as `segment_image` does, on an image that is in the method's unit.

    Raises:
        InputError: If a CT method's image is not in HU, a PET method's image is not in SUV, the
            prompt is invalid, or no lesion is found.
    """
    selected_method, role = select_method(images, method)
    image = images[role]
    if selected_method.modality == "CT":
        require_hounsfield_units(role, image)
    elif selected_method.modality == "PET":
        require_suv(role, image, 0)
    contour = segment_image(images, prompt, selected_method.name)
    # Some wrong units show only in the lesion's own values.
    aligned = contour.region.resample_to_grid(image.grid)
    if selected_method.modality == "CT":
        require_hounsfield_units(role, image, aligned)
    elif selected_method.modality == "PET":
        require_suv(role, image, float(image.voxels[aligned.slices][aligned.mask].max()))
    image.require_data(aligned.start, aligned.mask, "the contour", role)
    return contour
