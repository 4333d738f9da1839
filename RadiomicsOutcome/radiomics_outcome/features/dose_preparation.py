"""The checks that an image is a dose in Gy, and its conversion to EQD2."""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..imaging.dose import DOSE_UNIT, DoseSum, compute_eqd2
from ..imaging.image import Image
from .dose_settings import Eqd2Settings

# External beams never deliver this to a millilitre, whereas 5 Gy in cGy does.
_IMPLAUSIBLE_GY, _MAX_IMPLAUSIBLE_MM3, _MAX_IMPLAUSIBLE_FRACTION = 500, 1000, 0.1
# Maxima outside this range suggest one fraction, a normalised dose or percentages.
_MIN_USUAL_MAXIMUM_GY, _MAX_USUAL_MAXIMUM_GY = 3, 100
# Spline interpolation undershoots 0 by a small fraction of the maximum.
_MAX_UNDERSHOOT = 0.05


def prepare_dose(role: str, image: Image, eqd2: Eqd2Settings | None) -> Image:
    """Check that `image` is a dose in Gy, and convert it to EQD2 if `eqd2` is given.

    Args:
        role: Name of the image, for error messages.
        image: The image as the case holds it.
        eqd2: The protocol's block.

    Returns:
        The dose, with a note if its maximum is unusual.
    """
    maximum = require_gray(role, image)
    notes = image.metadata.notes
    if maximum < _MIN_USUAL_MAXIMUM_GY:
        notes += (f"reaches only {maximum:.3g} Gy; check that it is the whole treatment's dose.",)
    elif maximum > (_IMPLAUSIBLE_GY if image.unit == DOSE_UNIT else _MAX_USUAL_MAXIMUM_GY):
        notes += (f"reaches {maximum:,.0f} Gy; check that it is not in cGy or in percent.",)
    image = replace(image, metadata=replace(image.metadata, notes=notes))
    return _convert_to_eqd2(role, image, eqd2) if eqd2 else image


def require_gray(role: str, image: Image) -> float:
    """Return the maximum of `image`, or raise InputError if it is not a dose in Gy."""
    if image.unit not in (None, DOSE_UNIT, "unknown"):
        raise InputError(f"The {role} image is in {image.unit}, but Gy is needed; choose the dose.")
    minimum, maximum = (
        float(function.reduce(image.voxels, axis=None)) for function in (np.fmin, np.fmax)
    )
    if minimum < -_MAX_UNDERSHOOT * maximum:
        raise InputError(
            f"The {role} image goes down to {minimum:.4g}, as a CT or a dose difference does; "
            "choose the dose."
        )
    if not maximum > 0:
        raise InputError(f"The {role} image holds no dose above 0; check its export.")
    if image.unit != DOSE_UNIT and maximum > _IMPLAUSIBLE_GY:
        voxel_count = np.count_nonzero(image.voxels > _IMPLAUSIBLE_GY)
        if (
            voxel_count * image.grid.spacing.prod() > _MAX_IMPLAUSIBLE_MM3
            or voxel_count > _MAX_IMPLAUSIBLE_FRACTION * image.voxels.size
        ):
            raise InputError(
                f"The {role} image reaches {maximum:,.0f}, so it is in cGy or unscaled; use the "
                "RTDOSE file, convert it to Gy, or add #unit=cGy or #unit=Gy to its path."
            )
    return maximum


def _convert_to_eqd2(role: str, image: Image, settings: Eqd2Settings) -> Image:
    """Each plan of a sum is converted with its own number of fractions."""
    counts = list(image.metadata.fraction_counts or [0])
    plan_voxels = (isinstance(image, DoseSum) and image.plan_voxels) or (image.voxels,)
    if len(plan_voxels) != len(counts):
        raise InputError(
            f"The {role} image is a finished sum of {len(counts)} plans or fraction groups, but "
            "EQD2 needs the dose per fraction of each; give their own files, as in A.dcm + B.dcm."
        )
    if len(counts) == 1:
        counts = [counts[0] or settings.default_fractions or 0]
    if not all(counts):
        alternative = ", or set defaultFractions under eqd2" if len(counts) == 1 else ""
        raise InputError(
            f"EQD2 needs the number of fractions of each plan of the {role} image; put the RTPLAN "
            f"beside the RTDOSE, or add #fractions=N to its path{alternative}."
        )
    voxels = np.sum(
        [compute_eqd2(*plan, settings.alpha_beta) for plan in zip(plan_voxels, counts)], axis=0
    )
    conversion = (
        f"{image.metadata.conversion} EQD2 with alpha/beta = {settings.alpha_beta:g} Gy and "
        f"{' + '.join(map(str, counts))} fractions."
    )
    metadata = replace(image.metadata, conversion=conversion.strip())
    return replace(image, voxels=voxels, metadata=metadata)
