"""Builds a `Case` from what Slicer sends.

A volume's voxels are sent once and cached, so that only the regions travel with each request.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..core.arrays import Array
from ..core.image_names import has_only_doses, split_region_key
from ..core.region_definitions import is_region_definition, parse_region_definition
from ..features.case_requirements import compute_requirements
from ..features.catalogue import FeatureColumn
from ..features.derivation import derive_regions
from ..features.protocol import Protocol
from ..features.settings import ProtocolSettings
from ..imaging.alignment import compute_index_transform, require_consistent_geometry
from ..imaging.case import Case
from ..imaging.derived_regions import merge_segments
from ..imaging.grid import Grid
from ..imaging.image import Image, ImageMetadata
from ..imaging.regions import Region
from ..io.cases import CaseFiles
from ..io.images.regions import read_region
from ..io.images.structure_sets import ReferenceImages
from ..io.images.volumes import read_image_source
from ..io.paths import split_source
from ..io.registrations import require_known_qualifier
from ..ipc.cases import SerialisedCase, SerialisedImage, SerialisedMasks, parse_region_spec
from ..ipc.requests import CacheVolumeRequest

_ALIGNMENT_REMEDY = (
    "choose 'Align by voxel index' or 'Keep physical coordinates' in the region's menu (in the "
    "console, pass (node, 'align=index') or (node, 'align=physical'))"
)


class CaseBuilder:
    """Holds the volumes that Slicer has sent, and builds the cases that refer to them."""

    def __init__(self) -> None:
        self._voxels: dict[str, Array] = {}
        # Each image with the affine, unit and record that it was built from.
        self._images: dict[str, tuple[object, Image]] = {}

    def cache_voxels(self, request: CacheVolumeRequest) -> None:
        """Store, replace or evict the voxels of one volume."""
        self._images.pop(request.cache_key, None)
        self._voxels.pop(request.cache_key, None)
        if request.voxels is not None:
            self._voxels[request.cache_key] = request.voxels

    def build_case(
        self,
        serialised_case: SerialisedCase,
        protocol: Protocol | None = None,
        columns: Iterable[FeatureColumn] | None = None,
    ) -> Case:
        """Build a case, reading any files that it names.

        Args:
            serialised_case: Its cached volumes must have been sent before.
            protocol: Says how mask files are read and specks removed, and may define regions.
            columns: If given, only the protocol's regions that these features need are derived.

        Returns:
            The case, with its drawn regions in the order of `serialised_case`.
        """
        settings = protocol.parts[0].setting if protocol else ProtocolSettings.model_validate({})
        image_sources = serialised_case["images"]
        images = {role: self._get_image(role, source) for role, source in image_sources.items()}
        image_paths = [
            split_source(source["path"], Path())[0]
            for source in image_sources.values()
            if "path" in source
        ]
        reference_images = ReferenceImages(
            image_paths, list(images.values()), has_only_doses=has_only_doses(images)
        )
        case = Case(images, {}, serialised_case.get("values", {}))
        regions: dict[str, Region | None] = {}
        definitions = {}
        for name, source in serialised_case["regions"].items():
            if qualifier := split_region_key(name)[1]:
                require_known_qualifier(f"The region {name}", qualifier, images)
            if source is None:
                regions[name] = None
            elif "path" in source and is_region_definition(source["path"]):
                definitions[name] = parse_region_definition(source["path"])
            elif "path" in source:
                regions[name] = read_region(
                    source["path"], Path(), settings, name, reference_images
                )
            elif "sides" in source:
                regions[name] = Region.from_box(source["centre"], source["sides"])
            elif "masks" in source:
                merged = merge_segments(_align_masks(name, source, case), case.finest_grid)
                regions[name] = replace(merged, method=source["method"])
            else:
                definitions[name] = parse_region_spec(source)
        if protocol and protocol.derived_regions:
            requirements = compute_requirements(protocol, columns, images, regions, definitions)
            definitions |= requirements.definitions
        case_files = CaseFiles(
            "case",
            dict.fromkeys(images, ""),
            {},
            registrations=serialised_case.get("registrations", {}),
        )
        case = case_files.register_images(replace(case, regions=regions))
        return derive_regions(case, definitions, settings.remove_specks)

    def _get_image(self, role: str, source: SerialisedImage) -> Image:
        if "path" in source:
            return read_image_source(source["path"], Path(), role)
        cache_key = source["cache_key"]
        header = source["affine"].tobytes(), source["unit"], source["record"]
        if cache_key not in self._images or self._images[cache_key][0] != header:
            voxels = self._voxels[cache_key]
            grid = Grid(voxels.shape, source["affine"].copy())
            metadata = ImageMetadata.from_dict(source["record"], grid)
            self._images[cache_key] = header, Image(voxels, grid, source["unit"], {}, metadata)
        return self._images[cache_key][1]


def _align_masks(region_name: str, source: SerialisedMasks, case: Case) -> list[Region]:
    """Apply the alignment of `source`, or without one check its geometry against the images'."""
    transform = np.eye(4)
    if source["source_grid"]:
        shape, affine = source["source_grid"]
        mask_grid, mask_name = Grid(tuple(shape), affine), f"The mask of {region_name}"
        image_grids = [image.grid for image in case.images.values()]
        if source["alignment"] == "index":
            transform = compute_index_transform(mask_grid, image_grids, mask_name)
        elif source["alignment"] is None:
            require_consistent_geometry(mask_grid, image_grids, mask_name, _ALIGNMENT_REMEDY)
    return [
        Region.from_mask(mask, Grid(mask.shape, transform @ mask_affine))
        for mask, mask_affine in source["masks"]
    ]
