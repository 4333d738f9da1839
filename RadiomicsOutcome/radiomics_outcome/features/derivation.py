"""Adds a case's derived regions: rings, rims and unions. Every interface calls this module."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..core.errors import InputError, format_list
from ..core.image_names import QUALIFIER_SEPARATOR, get_modality, get_time_point, split_region_key
from ..core.region_definitions import RegionDefinition, list_required_regions
from ..imaging.case import Case
from ..imaging.derived_regions import build_rim, build_ring, build_union, stop_ring
from ..imaging.regions import Region
from ..imaging.registration import is_drawn_on
from .frame_checks import check_shared_contours
from .region_checks import require_same_examination
from .specks import remove_specks
from .units import require_hounsfield_units


def derive_regions(
    case: Case, definitions: Mapping[str, RegionDefinition], removes_specks: bool
) -> Case:
    """Return a copy of `case` with a region for each of `definitions`.

    A region is derived for each image from that image's contours, on the finest grid of the time
    point at which they were drawn. Where it differs from the first image's, its key is `NAME@IMAGE`.

    Args:
        case: The patient, with the drawn regions only.
        definitions: By region name. They may refer to each other.
        removes_specks: Whether the contours' specks are removed first.

    Raises:
        InputError: A name is also a drawn region's, or a region or CT that is needed is missing.
    """
    if not definitions:
        return case
    if not case.images:
        raise InputError("Regions need an image to be drawn on; choose one.")
    for key in definitions:
        if QUALIFIER_SEPARATOR in key:
            raise InputError(
                f"{key} is derived, so it follows each image's contours by itself; name it "
                f"{split_region_key(key)[0]}."
            )
    if drawn_names := definitions.keys() & set(case.region_names):
        name = min(drawn_names)
        raise InputError(
            f"The region {name} is derived as '{definitions[name]}', and is also given as a mask; "
            "remove that mask, or rename it."
        )
    case = replace(case, derived_regions=definitions, derives_without_specks=removes_specks)
    for name in list_required_regions(definitions, definitions):
        if name in definitions:
            case = replace(case, regions={**case.regions, **_derive_on_each_image(case, name)})
    return case


def remove_derived_regions(case: Case) -> Case:
    """Return a copy of `case` with its drawn regions only."""
    regions = {
        key: region
        for key, region in case.regions.items()
        if split_region_key(key)[0] not in case.derived_regions
    }
    return replace(case, regions=regions, derived_regions={})


def _derive_on_each_image(case: Case, name: str) -> dict[str, Region | None]:
    """Return the region `name` by key. An image that lacks one of its sources gets none."""
    definition = case.derived_regions[name]
    dependencies = [*definition.sources, *definition.stop_regions]
    keys_by_role = {
        role: tuple(case.find_region_key(dependency, role) for dependency in dependencies)
        for role in case.images
    }
    # Images with equal inputs share one region.
    inputs_by_role = {
        role: (
            keys,
            _find_grid_role(case, role, keys_by_role),
            _find_ct_role(case, role, definition),
        )
        for role, keys in keys_by_role.items()
        if all(keys)
    }
    if not inputs_by_role:
        missing_name = dependencies[next(iter(keys_by_role.values())).index(None)]
        raise InputError(
            f"{name} is made of {missing_name}, which is not a drawn region (the case has "
            f"{format_list(case.region_names) or 'none'}); draw it, or mark it as none."
        )
    shared_inputs = next(iter(inputs_by_role.values()))
    is_shared = len(inputs_by_role) == len(case.images)
    regions_by_inputs: dict[object, Region | None] = {}
    regions = {}
    for role, inputs in inputs_by_role.items():
        if inputs not in regions_by_inputs:
            regions_by_inputs[inputs] = _derive_region(case, name, role, *inputs[1:])
        qualifier = "" if is_shared and inputs == shared_inputs else QUALIFIER_SEPARATOR + role
        regions[name + qualifier] = regions_by_inputs[inputs]
    return regions


def _list_simultaneous_roles(case: Case, role: str) -> list[str]:
    return [other for other in case.images if get_time_point(other) == get_time_point(role)]


def _prefer_scans(roles: list[str]) -> list[str]:
    """Drop the doses unless there is no scan: adding a dose must not change a scan's regions."""
    return [role for role in roles if get_modality(role) != "DOSE"] or roles


def _find_grid_role(
    case: Case, role: str, keys_by_role: Mapping[str, tuple[str | None, ...]]
) -> str:
    """Return the finest image of the time point at which the first source of `role` was drawn.

    Time points that share a contour thus share its ring, whose volume depends on the grid.
    """
    key = keys_by_role[role][0]
    region = case.regions[key or ""]
    drawn_role = min(
        _prefer_scans([other for other, keys in keys_by_role.items() if keys[0] == key]),
        key=lambda other: (
            not (region and is_drawn_on(region, case.images[other])),
            other in case.aligned_images,
        ),
    )
    roles = _prefer_scans(_list_simultaneous_roles(case, drawn_role))
    return min(roles, key=lambda other: case.images[other].grid.spacing.prod())


def _find_ct_role(case: Case, role: str, definition: RegionDefinition) -> str | None:
    """Return the CT in which `definition` finds air or bone: that of `role`'s time point, if any."""
    if not definition.stop_thresholds:
        return None
    for other in (*_list_simultaneous_roles(case, role), *case.images):
        if get_modality(other) == "CT":
            return other
    raise InputError(
        f"The {definition} needs a CT, and the case has only {format_list(case.images)}; add an "
        "image named CT, or stop the ring at a region."
    )


def _derive_region(
    case: Case, name: str, role: str, grid_role: str, ct_role: str | None
) -> Region | None:
    """Derive `name` from the contours of `role`; return None if all of its sources are absent."""
    definition, grid = case.derived_regions[name], case.images[grid_role].grid
    sources = [region for source in definition.sources if (region := case.get_region(source, role))]
    stops = [region for stop in definition.stop_regions if (region := case.get_region(stop, role))]
    if not sources:
        return None
    for dependency in (*definition.sources, *definition.stop_regions):
        if (region := case.get_region(dependency, role)) and region.is_empty:
            raise InputError(
                f"The mask of {dependency}, which {name} is made of, is empty; draw it, or mark "
                "it as none (N0) if there is none."
            )
    frames = {region.frame_of_reference for region in (*sources, *stops)} - {""}
    patient_digests = {region.patient_digest for region in (*sources, *stops)} - {""}
    if len(frames) > 1 or len(patient_digests) > 1:
        raise InputError(
            f"{name} is made of regions of different patients or frames of reference; use "
            "structures of one examination, or register their images."
        )
    if case.derives_without_specks:
        sources = [remove_specks(region)[0] for region in sources]
    region = union = build_union(sources, grid)
    if definition.rim_mm:
        region = build_rim(union, grid, definition.rim_mm)
    elif definition.ring_mm:
        region = build_ring(union, grid, definition.ring_mm)
    region = replace(
        region,
        method=f"Derived as the {definition}",
        frame_of_reference="".join(frames),
        patient_digest="".join(patient_digests),
        is_perturbed=any(source.is_perturbed for source in sources),
    )
    if definition.stops and not region.is_empty:
        if ct_role:
            stops.append(tissue := _threshold_ct(case, name, region, ct_role))
            region = replace(region, notes=tissue.notes)
        region = stop_ring(region, union, stops)
        if region.is_empty:
            raise InputError(f"No voxel of {name} is left of the {definition}; remove a stop.")
    return region


def _threshold_ct(case: Case, name: str, ring: Region, ct_role: str) -> Region:
    """Return the voxels around `ring` that stop it, with any warnings on the CT's alignment."""
    ct = case.images[ct_role]
    require_hounsfield_units(ct_role, ct)
    require_same_examination(ct_role, ct, name, ring)
    warnings = check_shared_contours(case, ct_role, name, is_delta=False)
    start, stop = np.clip(ring.grid.compute_extent_in(ct.grid), 0, ct.grid.shape)
    box = ct.voxels[tuple(map(slice, start, stop))]
    mask = np.zeros(box.shape, bool)
    for is_above, threshold in case.derived_regions[name].stop_thresholds:
        mask |= box > threshold if is_above else box < threshold
    if fraction := ring.resample_to_grid(ct.grid).fraction_outside:
        warnings.append(f"{fraction:.1%} of it lies outside {ct_role}, where nothing stops it.")
    tissue = Region.from_mask(mask, ct.grid.get_subgrid(start, mask.shape))
    return replace(tissue, notes=tuple(warnings))
