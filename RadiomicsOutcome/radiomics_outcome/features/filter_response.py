"""Validation and discretisation of each filter's values in a region."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from math import isfinite
from operator import call
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.parallel import map_in_parallel
from ..imaging.resampling import Patch
from .binning import compute_bin_edges
from .catalogue import FILTERED_FAMILIES
from .families.firstorder import BINNED_NAMES
from .families.lattice import GreyLevels, Lattice
from .families.values import RELATIVE_TOLERANCE
from .filtering import apply_filters
from .image_types import FilterSpec
from .protocol_part import ProtocolPart

_BINNED_FAMILIES = frozenset(FILTERED_FAMILIES) - {"firstorder", "ivh"}


@dataclass(frozen=True, eq=False)
class FilterResponse:
    """One filtered image inside a region.

    Attributes:
        filter: The filter.
        values: Its values at the usable voxels.
        levels: The grey levels of `values`, or None if no feature needs them.
    """

    filter: FilterSpec
    values: FloatArray
    levels: GreyLevels | None

    def find_collapse_reason(self, part: ProtocolPart) -> str:
        """Return why the binned features are undefined under `part`, or an empty string."""
        settings = self.filter.settings
        if (
            part.collapsed_texture == "compute"
            or self.filter.image_type == "Original"
            or settings.bin_count
            or self.levels is None
            or len(self.levels.present_levels) > 1
            or not (value_range := np.ptp(self.values))
        ):
            return ""
        return (
            f"binWidth={settings.bin_width:g} collapses {self.filter.name}, whose range is "
            f"{value_range:.3g}, to one grey level; give that image type a binCount"
        )


# Takes a filter and whether to bin it. Returns its response, or the reason why it has none.
ResponseGetter = Callable[[FilterSpec, bool], FilterResponse | str]


def describe_unusable_region(part: ProtocolPart) -> str:
    """Return the reason why a region has no usable voxel under `part`."""
    if part.setting.resegment_range:
        return "no voxel of the region is in the re-segmentation range"
    return "every voxel of the region is NaN or infinite"


def needs_levels(names_by_family: Mapping[str, Collection[str]]) -> bool:
    """Return whether any feature in `names_by_family` is computed from grey levels."""
    if not _BINNED_FAMILIES.isdisjoint(names_by_family):
        return True
    firstorder_names = names_by_family.get("firstorder", ())
    return any(name in firstorder_names for name in BINNED_NAMES)


def select_binned_names(family: str, names: Collection[str]) -> list[str]:
    """Return those of a family's `names` that are computed from grey levels."""
    return [name for name in names if needs_levels({family: [name]})]


def compute_filter_responses(
    patch: Patch, part: ProtocolPart, filters: list[FilterSpec], threaded: bool
) -> ResponseGetter:
    """Apply all filters to a region.

    Args:
        patch: The preprocessed region.
        part: Gives the conventions.
        filters: The filters to apply.
        threaded: Whether to use several threads.

    Returns:
        A function that validates and bins the response of one of `filters`. Binning is deferred so
        that the caller can run it in parallel.
    """
    if not filters or not patch.usable.any():
        return lambda spec, is_binned: describe_unusable_region(part)
    max_distance = max(max(spec.settings.distances) for spec in filters)
    spacing = patch.intensities.spacing
    jobs: list[Callable[[], Any]] = [
        lambda: _compute_range(patch.values),
        lambda: Lattice.from_mask(patch.usable, spacing, max_distance, patch.mask),
    ]
    original_range, lattice = map_in_parallel(call, jobs, threaded)
    tolerance = RELATIVE_TOLERANCE * max(map(abs, original_range))
    outputs = apply_filters(patch, filters, part.is_ibsi, threaded)

    def get_response(spec: FilterSpec, is_binned: bool) -> FilterResponse | str:
        if isinstance(values := outputs[spec.name], str):
            return values
        minimum, maximum = original_range if values is patch.values else _compute_range(values)
        if not isfinite(len(values) * (abs(minimum) + abs(maximum))):
            return "the filter overflows"
        # Interpolation and filters add rounding error to a constant region, which is no texture.
        if 0 < maximum - minimum <= tolerance:
            minimum = maximum = float(np.median(values))
            values = np.full_like(values, minimum)
        if not is_binned:
            return FilterResponse(spec, values, None)
        edges = compute_bin_edges(minimum, maximum, spec.settings, part.is_ibsi)
        return FilterResponse(spec, values, GreyLevels.from_values(values, edges, lattice))

    return get_response


def _compute_range(values: FloatArray) -> tuple[float, float]:
    return float(values.min()), float(values.max())
