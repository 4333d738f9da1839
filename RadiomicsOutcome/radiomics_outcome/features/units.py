"""Plausibility checks of an image's values against the unit that a protocol needs: HU or SUV."""

from math import ceil

import numpy as np

from ..core.arrays import Array, FloatArray
from ..core.errors import InputError
from ..core.image_names import get_modality
from ..imaging.image import Image
from ..imaging.regions import AlignedMask
from .protocol_part import ProtocolPart

_SAMPLE_SIZE = 8000
# A crop may be all soft tissue, but a scan this wide reaches fat or air.
_WIDTH_WITH_AIR_MM = 200
_MAX_FAT_HU, _MAX_SOFT_TISSUE_HU = -60, 150
# Enhancing lesions stay below this, and ground-glass nodules exceed it with an offset.
_MAX_LESION_HU = 320
# Smaller intensity bounds may have been written for another scale.
_MIN_BOUND_HU = 50
_MAX_SUV, _MIN_SUV, _MAX_MEDIAN_SUV = 500, -100, 100


def requires_hounsfield_units(role: str, part: ProtocolPart) -> bool:
    """Return whether `part` declares HU, or has a setting that is only meaningful in HU."""
    if part.unit or get_modality(role) != "CT" or part.setting.normalize:
        return part.unit == "HU"
    setting = part.setting
    bounds = [setting.bin_start or 0]
    if setting.resegment_mode == "absolute":
        bounds += setting.resegment_range or []
    return max(map(abs, bounds)) >= _MIN_BOUND_HU or setting.voxel_array_shift in (1000, 1024)


def require_hounsfield_units(
    role: str, image: Image, aligned_mask: AlignedMask | None = None
) -> None:
    """Raise InputError if the unit or the histogram of `image` is not that of a CT in HU."""
    if image.unit not in (None, "HU", "unknown"):
        raise InputError(f"The {role} image is in {image.unit}, so it is no CT; choose the CT.")
    if evidence := find_evidence_against_hounsfield_units(image, aligned_mask):
        raise InputError(
            f"The {role} image is probably not in HU, since {evidence}; rescale it so that air "
            "reads about -1000 and water 0."
        )


def find_evidence_against_hounsfield_units(image: Image, aligned_mask: AlignedMask | None) -> str:
    """Test the histogram of a CT for an offset, a display window or a normalisation.

    The tests are on fractions of the voxels without the padding, so neither padding nor a few
    negative voxels affect them. An unstated unit is tested more strictly than a stated HU.

    Args:
        image: A whole scan or a crop.
        aligned_mask: The region, if any. With an offset, a crop of aerated lung has the histogram
            of soft tissue, and only the lesion's values tell the two apart.

    Returns:
        The evidence as a clause, or an empty string if the values are plausible.
    """
    sample = _sample_voxels(image.voxels)
    values = _remove_padding(sample)
    if not values.size:
        return ""

    def compute_fraction(low: float, high: float) -> float:
        return float((np.searchsorted(values, high) - np.searchsorted(values, low)) / len(values))

    fat_or_lung, shifted_tissue = compute_fraction(-900, _MAX_FAT_HU), compute_fraction(850, 1200)
    # Bone also reaches this range, but with a broad distribution instead of a peak.
    flanks = compute_fraction(500, 850), compute_fraction(1200, 1550)
    if shifted_tissue > max(0.02, 2 * fat_or_lung, 2 * max(flanks)):
        peak = np.median(values[(values >= 850) & (values < 1200)])
        return f"its histogram peaks at {peak:.0f}, as soft tissue does with an offset of +1024"
    if compute_fraction(30_000, np.inf) > 0.05:
        return f"it reaches {values[-1]:.0f}, as signed values do when they are read as unsigned"
    below_air, soft_tissue = compute_fraction(-np.inf, -1075), compute_fraction(-100, 150)
    is_mostly_air = soft_tissue < 0.1 and compute_fraction(-np.inf, -800) > 0.7
    if (is_mostly_air and below_air > 0.05) or values[-1] < -800:
        return f"its median is {values[len(values) // 2]:.0f}, as with an offset of -1024"
    if image.unit == "HU":
        return ""
    if values[0] == 0 and values[-1] == 255:
        return "its values span 0 to 255, as those of a display window do"
    if values[0] > -20 and values[-1] < 20 and (values % 1).any():
        return f"its values span only {values[0]:.3g} to {values[-1]:.3g}, as normalised ones do"
    if fat_or_lung > 0.005:
        return ""
    median = values[len(values) // 2]
    if median > _MAX_SOFT_TISSUE_HU and compute_fraction(500, np.inf) > 0.005:
        return f"its median is {median:.0f} and it has no fat or lung, as with an offset of +1024"
    if (
        aligned_mask
        and (upper_decile := _compute_upper_decile(image, aligned_mask)) > _MAX_LESION_HU
    ):
        return (
            f"the region reaches {upper_decile:.0f} with no fat or lung around, as with an offset "
            "of +1024"
        )
    is_wide = np.median(image.grid.spacing * image.grid.shape) >= _WIDTH_WITH_AIR_MM
    return "it holds no negative value" if is_wide and not image.has_negatives else ""


def require_suv(role: str, image: Image, region_maximum: float) -> None:
    """Raise InputError if the unit or the values of `image` are not those of a PET in SUV."""
    if image.unit not in (None, "SUV", "unknown"):
        raise InputError(
            f"The {role} image is in {image.unit}, but SUV is needed; convert it first."
        )
    if image.unit != "SUV" and (image.voxels[len(image.voxels) // 2] < _MIN_SUV).any():
        raise InputError(
            f"The {role} image goes below {_MIN_SUV}, as a CT does and no SUV; choose the PET."
        )
    remedy = "which is no SUV and is probably Bq/ml; convert it to SUV first."
    if region_maximum > _MAX_SUV:
        raise InputError(f"The {role} image reaches {region_maximum:,.0f} in the region, {remedy}")
    if image.unit != "SUV" and (sample := _sample_voxels(image.voxels)).size:
        # A region of low uptake can stay under the limit in any unit.
        for percentile, limit in ((99, _MAX_SUV), (50, _MAX_MEDIAN_SUV)):
            if (value := sample[len(sample) * percentile // 100]) > limit:
                raise InputError(
                    f"{100 - percentile}% of the {role} image is at {value:,.0f} or more, {remedy}"
                )


def _compute_upper_decile(image: Image, aligned_mask: AlignedMask) -> float:
    box = image.voxels[aligned_mask.slices]
    values = box[aligned_mask.mask & np.isfinite(box)]
    return float(np.percentile(values, 90)) if values.size else 0


def _sample_voxels(voxels: Array) -> FloatArray:
    """Return the sorted finite values of a regular subgrid of at most `_SAMPLE_SIZE` voxels."""
    steps = [1, 1, 1]
    remaining: float = _SAMPLE_SIZE
    for rank, axis in enumerate(np.argsort(voxels.shape).tolist()):
        steps[axis] = ceil(voxels.shape[axis] / remaining ** (1 / (3 - rank)))
        remaining /= ceil(voxels.shape[axis] / steps[axis])
    sample = voxels[tuple(slice(step // 2, None, step) for step in steps)].astype(np.float64)
    return np.sort(sample[np.isfinite(sample)])


def _remove_padding(sample: FloatArray) -> FloatArray:
    """Remove the minimum of a sorted `sample` if it is negative, as padding is."""
    if sample.size and sample[0] < _MAX_FAT_HU:
        return sample[np.searchsorted(sample, sample[0], "right") :]
    return sample
