"""Bin edges for the discretisation of intensities into grey levels."""

import numpy as np

from ..core import limits
from ..core.arrays import FloatArray
from ..core.errors import InputError
from .settings import ProtocolSettings


def compute_bin_edges(
    minimum: float, maximum: float, settings: ProtocolSettings, is_ibsi: bool
) -> FloatArray:
    """Compute the bin edges for a range of intensities.

    Args:
        minimum: Smallest intensity in the region.
        maximum: Largest intensity in the region.
        settings: Gives `bin_count`, or else `bin_width`.
        is_ibsi: Whether IBSI conventions apply. Under pyradiomics conventions, edges of a fixed
            width are multiples of that width.

    Returns:
        The edges in increasing order.

    Raises:
        InputError: The bin width gives more than `limits.MAX_GREY_LEVELS` levels.
    """
    if count := settings.bin_count:
        if is_ibsi:
            return minimum + np.arange(count + 1.0) * (maximum - minimum or 1) / count
        return np.histogram_bin_edges([minimum, maximum], count)
    width = settings.bin_width
    start = get_fixed_first_edge(settings) if is_ibsi else minimum - minimum % width
    start = minimum if start is None else start
    level_count = max((maximum - start) // width + 1, 1)
    if level_count > limits.MAX_GREY_LEVELS:
        raise InputError(
            f"Bins of width {width:g} from {start:g} to {maximum:g} make {level_count:,.0f} grey "
            f"levels, past the limit of {limits.MAX_GREY_LEVELS:,}; widen the bins, or check the "
            "image's unit (a PET in Bq/ml instead of SUV is the usual cause)."
        )
    if is_ibsi:
        return start + np.arange(level_count + 2) * width
    return np.arange(start, maximum + 2 * width, width, dtype=np.float64)


def get_fixed_first_edge(settings: ProtocolSettings) -> float | None:
    """Return the first edge of IBSI's fixed-width bins, or None if it is the region's minimum."""
    if settings.bin_start is not None:
        return settings.bin_start
    if settings.resegment_range and settings.resegment_mode == "absolute":
        return min(settings.resegment_range)
    return None
