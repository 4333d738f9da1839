"""pyradiomics' pointwise intensity transforms.

Each is scaled to map `max_magnitude` to itself; an all-zero image is not scaled.
"""

import numpy as np

from ...core.arrays import FloatArray
from ..resampling import Patch


def apply_square(patch: Patch, max_magnitude: float) -> FloatArray:
    """Square the intensities.

    Args:
        patch: The region and its surrounding intensities.
        max_magnitude: Largest absolute intensity, which is mapped to itself.

    Returns:
        The response at the usable voxels.
    """
    scale: float = 1 / np.sqrt(max_magnitude or 1)
    return np.square(scale * patch.values)


def apply_square_root(patch: Patch, max_magnitude: float) -> FloatArray:
    """Take the square root of the absolute intensities, keeping their sign.

    Args:
        patch: The region and its surrounding intensities.
        max_magnitude: Largest absolute intensity, which is mapped to itself.

    Returns:
        The response at the usable voxels.
    """
    values = patch.values
    return np.copysign(np.sqrt(np.abs(values) * max_magnitude), values)


def apply_logarithm(patch: Patch, max_magnitude: float) -> FloatArray:
    """Take log(abs(intensity) + 1), keeping the sign.

    Args:
        patch: The region and its surrounding intensities.
        max_magnitude: Largest absolute intensity, which is mapped to itself.

    Returns:
        The response at the usable voxels.
    """
    values = patch.values
    # Not log1p: pyradiomics' rounding decides the bin of the largest value.
    scale: float = max_magnitude / (np.log(max_magnitude + 1) or 1)
    magnitudes: FloatArray = np.log(np.abs(values) + 1) * scale
    return np.copysign(magnitudes, values)


def apply_exponential(patch: Patch, max_magnitude: float) -> FloatArray:
    """Take the exponential of the intensities.

    Args:
        patch: The region and its surrounding intensities.
        max_magnitude: Largest absolute intensity, which is mapped to itself.

    Returns:
        The response at the usable voxels.
    """
    rate = np.log(max_magnitude) / max_magnitude if max_magnitude else 0.0
    return np.exp(rate * patch.values)
