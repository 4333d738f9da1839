"""N4 correction of the smooth intensity inhomogeneity of an MR image (Tustison et al. 2010)."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..core.image_names import get_modality
from ..imaging.image import Image
from ..imaging.itk import to_itk

_FIT_SPACING_MM = 4
_MIN_FIT_SIZE = 16
_ITERATIONS_BY_LEVEL = [50, 50, 50]

# Every region and part of a case, and every edit in Slicer, needs the same corrected image.
_corrected_images: WeakKeyDictionary[Image, Image] = WeakKeyDictionary()


def correct_bias(role: str, image: Image) -> Image:
    """Divide `image` by its bias field. The result is cached for as long as `image` exists.

    The field is fitted to the Otsu foreground of the whole image, so it does not depend on any
    region. Its geometric mean over that foreground is 1, which preserves the intensity scale.

    Args:
        role: The image's name.
        image: An MR magnitude image.

    Raises:
        InputError: The image is not an MR volume, or has no positive foreground.
    """
    if get_modality(role) not in (None, "MR") or image.unit in ("HU", "SUV", "Gy"):
        raise InputError(
            f"biasCorrection would change the calibrated values of the {role} image; set it only "
            "in a protocol part for MR images."
        )
    if image not in _corrected_images:
        _corrected_images[image] = _divide_by_bias_field(role, image)
    return _corrected_images[image]


def _divide_by_bias_field(role: str, image: Image) -> Image:
    if min(image.grid.shape) < 2:
        raise InputError(f"biasCorrection needs a volume, and the {role} image has one slice.")
    voxels = image.voxels.astype(np.float32)
    itk_image = to_itk(np.where(np.isfinite(voxels), voxels, np.float32(0)), image.grid)
    factors = np.minimum(
        np.rint(_FIT_SPACING_MM / image.grid.spacing), np.array(image.grid.shape) // _MIN_FIT_SIZE
    )
    shrunk = sitk.Shrink(itk_image, [max(int(factor), 1) for factor in factors[::-1]])
    foreground = sitk.OtsuThreshold(shrunk, 0, 1, 200) & (shrunk > 0)
    is_foreground = sitk.GetArrayFromImage(foreground).astype(bool)
    if not is_foreground.any():
        raise InputError(
            f"The {role} image has no positive foreground to estimate a bias field from; use the "
            "magnitude image as acquired, or remove biasCorrection."
        )
    corrector = sitk.N4BiasFieldCorrectionImageFilter()
    corrector.SetMaximumNumberOfIterations(_ITERATIONS_BY_LEVEL)
    # The B-spline fit sums by work unit, so its rounding would depend on the number of cores.
    corrector.SetNumberOfWorkUnits(1)
    corrector.Execute(shrunk, foreground)
    log_field = sitk.GetArrayFromImage(corrector.GetLogBiasFieldAsImage(itk_image))
    shrunk_field = sitk.GetArrayFromImage(corrector.GetLogBiasFieldAsImage(shrunk))
    voxels /= np.exp(log_field - shrunk_field[is_foreground].mean())
    notes = image.metadata.notes
    if "ADC" in role.upper():
        notes += ("is bias-corrected, which distorts an ADC map; give it a part of its own.",)
    return replace(image, voxels=voxels, metadata=replace(image.metadata, notes=notes))
