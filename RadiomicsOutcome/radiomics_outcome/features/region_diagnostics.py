"""Diagnostics and warnings about a region on an image, which qualify its features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from math import inf, prod

import numpy as np

from ..core.arrays import Array, BoolArray
from ..core.errors import format_count, format_list
from ..core.image_names import get_modality
from ..imaging.grid import make_slices
from ..imaging.image import Image
from ..imaging.regions import AlignedMask, Region, RegionKind
from .engine import Measurement
from .protocol_part import ProtocolPart
from .region_checks import (
    require_inside_image,
    require_min_size,
    require_no_padding,
    require_same_examination,
)
from .units import (
    find_evidence_against_hounsfield_units,
    require_hounsfield_units,
    require_suv,
    requires_hounsfield_units,
)

_MIN_STABLE_VOXEL_COUNT = 27
# Two levels still encode the sign of a high-pass band, and the usual bin width gives most tumours
# no more than that.
_MIN_LEVELS_BY_IMAGE_TYPE = {"Original": 5, "Wavelet": 2}
_DEFAULT_MIN_LEVELS = 3
_MAX_AIR_HU = -900
_MAX_AIR_FRACTION = 0.02
_MIN_METAL_HU = 2500
_MIN_OVERLAP_FRACTION = 0.01


@dataclass(frozen=True)
class RegionDiagnostics:
    """Properties of one region on one image, before resampling. Notes files store them by name.

    Attributes:
        kind: How the region was defined.
        voxels: The number of image voxels in the region.
        millilitres: The volume of those voxels.
        on_one_slice: Whether the region is one voxel thick, on its own grid or on the image's.
        fraction_outside: Fraction of the region that lies outside the image.
        non_finite_voxels: The number of NaN or infinite voxels in the region.
        warnings: Sentences for the user.
        grey_levels: The number of grey levels in the original image, or None if it was not binned.
        scanner: Description of the scanner.
        voxel_mm: The image's spacing, as text.
        conversion: The inputs to the SUV conversion, if there was one.
        method: How the source file was converted to the mask.
        speck_voxels: The number of voxels that `removeSpecks` removed, on the mask's own grid.
    """

    kind: RegionKind
    voxels: int
    millilitres: float
    on_one_slice: bool
    fraction_outside: float
    non_finite_voxels: int
    warnings: tuple[str, ...]
    grey_levels: int | None = None
    scanner: str = ""
    voxel_mm: str = ""
    conversion: str = ""
    method: str = ""
    speck_voxels: int = 0

    def record_measurement(
        self, measurement: Measurement, region_name: str, role: str, part: ProtocolPart
    ) -> "RegionDiagnostics":
        """Return a copy with the grey level count and the warnings that `measurement` gives."""
        warnings = list(self.warnings)
        level_counts = measurement.grey_level_counts
        coarse_filters = [
            spec.name
            for spec in part.filters
            if not spec.settings.bin_count
            and level_counts.get(spec.name, inf)
            < _MIN_LEVELS_BY_IMAGE_TYPE.get(spec.image_type, _DEFAULT_MIN_LEVELS)
        ]
        if "original" in coarse_filters:
            count_text = format_count(level_counts["original"], "grey level")
            warnings.append(
                f"{region_name} on {role} has only {count_text}, so its texture features are "
                "uninformative; check that binWidth suits the image's unit."
            )
        elif coarse_filters:
            warnings.append(
                f"{region_name} on {role} has only one or two grey levels after "
                f"{format_list(coarse_filters, 3)}, so those texture features are uninformative; "
                "give that image type a binCount."
            )
        # GTVn normally consists of several lymph nodes.
        if measurement.component_count > 1 and region_name != "GTVn":
            warnings.append(
                f"{region_name} has {measurement.component_count} connected components, and its "
                "shape and diameters span them all; 'lesions: largest' measures only the largest."
            )
        return replace(self, grey_levels=level_counts.get("original"), warnings=tuple(warnings))

    def record_specks(
        self, region_name: str, voxel_count: int, is_removed: bool
    ) -> "RegionDiagnostics":
        """Return a copy that records `voxel_count` voxels of specks, removed or measured."""
        if not voxel_count:
            return self
        count_text = format_count(voxel_count, "stray voxel")
        definition = "a speck, too small for a second lesion and too distant for part of the first"
        if is_removed:
            warning = (
                f"{region_name}: {count_text} removed as {definition}; 'removeSpecks: false' keeps "
                "specks, and 'lesions: largest' also leaves out other lesions."
            )
        else:
            warning = (
                f"{region_name} includes {count_text} in {definition}, and this protocol measures "
                "specks; erase them, or set 'removeSpecks: true'."
            )
        removed_count = voxel_count if is_removed else 0
        return replace(self, speck_voxels=removed_count, warnings=(*self.warnings, warning))

    def merge(self, other: "RegionDiagnostics") -> "RegionDiagnostics":
        """Return a copy that adds the diagnostics of the same region under a later part."""
        return replace(
            self,
            grey_levels=self.grey_levels or other.grey_levels,
            speck_voxels=self.speck_voxels or other.speck_voxels,
            warnings=tuple(dict.fromkeys((*self.warnings, *other.warnings))),
        )


def inspect_region(
    role: str,
    image: Image,
    region_name: str,
    region: Region,
    aligned_mask: AlignedMask,
    part: ProtocolPart,
) -> RegionDiagnostics:
    """Check a region on an image, and collect its diagnostics.

    Args:
        role: Name of the image, such as `CT`.
        image: The image.
        region_name: Name of the region.
        region: The region on its own grid.
        aligned_mask: The region on the grid of `image`.
        part: Gives the required unit and the size limits.

    Raises:
        InputError: The region cannot be measured on this image.
    """
    mask, box = aligned_mask.mask, image.voxels[aligned_mask.slices]
    finite_mask = mask & np.isfinite(box) if box.dtype.kind == "f" else mask
    voxel_count = int(np.count_nonzero(mask))
    finite_count = voxel_count if finite_mask is mask else int(np.count_nonzero(finite_mask))
    non_finite_count = voxel_count - finite_count
    subject = f"{region_name} on {role}"

    require_same_examination(role, image, region_name, region)
    image.require_data(aligned_mask.start, mask, region_name, role)
    require_min_size(subject, mask, part)
    if part.unit == "SUV":
        require_suv(role, image, float(box[finite_mask].max(initial=0)))
    if needs_hu := requires_hounsfield_units(role, part):
        require_hounsfield_units(role, image, aligned_mask)
    if not region.is_perturbed:
        require_inside_image(role, image, region_name, region.kind, aligned_mask, part)
        if needs_hu:
            require_no_padding(subject, box, finite_mask, voxel_count)

    on_one_slice = 1 in mask.shape or region.is_single_slice
    warnings = [f"{region_name}: {note}" for note in region.notes]
    warnings += [f"The {role} image {note}" for note in image.metadata.notes]
    warnings += part.ignored_settings
    if part.rounding_problem:
        warnings.append(f"Under this protocol, {part.rounding_problem}.")
    warnings += _iter_unit_warnings(role, image, aligned_mask, needs_hu)
    if not part.measures_dose:
        warnings += _iter_truncation_warnings(role, image, region_name, aligned_mask)
    if 0 < voxel_count < _MIN_STABLE_VOXEL_COUNT:
        count_text = format_count(voxel_count, "voxel")
        warnings.append(f"{subject} has only {count_text}, too few for stable features.")
    if on_one_slice and part.outline == "drawn":
        warnings.append(f"{subject} lies on one slice, so it is measured in 2D.")
    if non_finite_count:
        warnings.append(
            f"{subject} holds NaN or infinite voxels, which are left out: {non_finite_count}."
        )
    if get_modality(role) == "CT" and finite_count:
        is_tumour = region.kind == "contour" and part.outline == "drawn"
        warnings += _iter_density_warnings(region_name, box, finite_mask, finite_count, is_tumour)
    return RegionDiagnostics(
        kind=region.kind,
        voxels=voxel_count,
        millilitres=voxel_count * prod(image.grid.spacing.tolist()) / 1000,
        on_one_slice=on_one_slice,
        fraction_outside=aligned_mask.fraction_outside,
        non_finite_voxels=non_finite_count,
        warnings=tuple(warnings),
        scanner=image.metadata.scanner,
        voxel_mm=image.grid.voxel_size_text,
        conversion=image.metadata.conversion,
        method=region.method,
    )


def _iter_unit_warnings(
    role: str, image: Image, aligned_mask: AlignedMask, needs_hu: bool
) -> Iterator[str]:
    if needs_hu:
        if image.unit != "HU" and not image.has_negatives:
            yield (
                f"The {role} image holds no negative value, which fits only a crop of soft tissue; "
                "check that it is in HU."
            )
    elif get_modality(role) == "CT" and (
        evidence := find_evidence_against_hounsfield_units(image, aligned_mask)
    ):
        yield f"The {role} image is probably not in HU, since {evidence}."


def _iter_truncation_warnings(
    role: str, image: Image, region_name: str, aligned_mask: AlignedMask
) -> Iterator[str]:
    axes = zip(aligned_mask.start.tolist(), aligned_mask.mask.shape, image.grid.shape)
    if fraction := aligned_mask.fraction_outside:
        decimals = 0 if fraction >= 0.01 else 2
        yield (
            f"{fraction:.{decimals}%} of {region_name} lies outside the {role} image; "
            "only the part inside is measured."
        )
    elif any(
        image_size > 1 and (start == 0 or start + mask_size == image_size)
        for start, mask_size, image_size in axes
    ):
        yield f"{region_name} touches the edge of the {role} image, which may cut it off."


def _iter_density_warnings(
    region_name: str, box: Array, finite_mask: BoolArray, finite_count: int, is_tumour: bool
) -> Iterator[str]:
    """Yield warnings about air in a tumour's contour, and metal in any CT region."""
    if is_tumour:
        air_fraction = np.count_nonzero((box < _MAX_AIR_HU) & finite_mask) / finite_count
        if air_fraction > _MAX_AIR_FRACTION:
            yield f"{air_fraction:.0%} of {region_name} is air (below {_MAX_AIR_HU} HU)."
    if ((box >= _MIN_METAL_HU) & finite_mask).any():
        yield f"{region_name} reaches {box[finite_mask].max():.0f} HU, which suggests metal."


def find_overlap_warnings(regions: Mapping[str, Region | None]) -> dict[str, tuple[str, ...]]:
    """Return warnings about overlapping contours, by the name of the smaller of each pair.

    Rings, unions and boxes overlap other regions by design, and are not checked.
    """
    contours = [
        (name, region)
        for name, region in regions.items()
        if region and region.kind == "contour" and not region.is_empty
    ]
    if len(contours) > 1:
        # The overlap is a fraction of the smaller contour, since a contour that lies wholly inside
        # a large one can be a negligible fraction of that one.
        contours.sort(
            key=lambda item: -np.count_nonzero(item[1].mask) * item[1].grid.spacing.prod()
        )
    warnings: dict[str, tuple[str, ...]] = {}
    for (larger_name, larger), (name, smaller) in combinations(contours, 2):
        start, stop = np.clip(larger.grid.compute_extent_in(smaller.grid), 0, smaller.mask.shape)
        overlap = larger.sample_box(smaller.grid, start, stop)
        overlap &= smaller.mask[make_slices(start, stop)]
        fraction = np.count_nonzero(overlap) / np.count_nonzero(smaller.mask)
        if fraction >= _MIN_OVERLAP_FRACTION:
            warning = f"{fraction:.0%} of {name} is also in {larger_name}, and is measured in both."
            warnings[name] = (*warnings.get(name, ()), warning)
    return warnings
