"""Aligning a mask with the images of its case."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ...features.settings import ProtocolSettings
from ...imaging.alignment import (
    Alignment,
    compute_index_transform,
    find_conflicting_grid,
    has_default_geometry,
    has_same_extent,
    require_consistent_geometry,
)
from ...imaging.grid import Grid
from ...imaging.regions import Region
from .structure_sets import ReferenceImages
from .volumes import is_dicom_source, read_header, read_image

_FILE_REMEDY = (
    "append '#align=index' to its path to match voxels by index, or '#align=physical' to keep "
    "its coordinates"
)
_SITK_REMEDY = (
    "call mask.CopyInformation(image) to match voxels by index, or sitk.Resample(mask, image, "
    "interpolator=sitk.sitkNearestNeighbor) to keep its coordinates"
)
_METHOD_DESCRIPTIONS = {
    "index": "Aligned by voxel index",
    "physical": "Aligned in physical coordinates",
}


def align_mask(
    region: Region,
    path: Path,
    alignment: Alignment | None,
    settings: ProtocolSettings,
    references: ReferenceImages,
) -> Region:
    """Apply the alignment that the user chose, or else check that the mask needs none.

    Args:
        region: The region as its file positions it.
        path: Its NIfTI, NRRD or MetaImage file.
        alignment: The user's choice, if any.
        settings: `correctMask` asks for physical coordinates, provided that the mask has any.
        references: The case's images, including those that the protocol does not measure.

    Returns:
        The aligned region, whose `method` records an explicit alignment.
    """
    if alignment is None:
        _require_aligned(read_header(path)[0], settings, references, str(path), _FILE_REMEDY)
        return region
    if alignment == "index":
        mask_grid = read_header(path)[0]
        image_grids = _read_image_grids(mask_grid, references, include_dicom=True)
        transform = compute_index_transform(mask_grid, image_grids, str(path))
        region = replace(region, grid=Grid(region.grid.shape, transform @ region.grid.affine))
    return replace(
        region, method=". ".join(filter(None, (region.method, _METHOD_DESCRIPTIONS[alignment])))
    )


def require_sitk_mask_aligned(
    mask_grid: Grid, settings: ProtocolSettings, references: ReferenceImages, source_name: str
) -> None:
    """Apply the check of `align_mask` to a SimpleITK mask, which messages call `source_name`."""
    _require_aligned(mask_grid, settings, references, source_name, _SITK_REMEDY)


def _require_aligned(
    mask_grid: Grid,
    settings: ProtocolSettings,
    references: ReferenceImages,
    source_name: str,
    remedy: str,
) -> None:
    if not settings.correct_mask or has_default_geometry(mask_grid):
        image_grids = _read_image_grids(mask_grid, references, include_dicom=False)
        require_consistent_geometry(mask_grid, image_grids, source_name, remedy)


def _read_image_grids(
    mask_grid: Grid, references: ReferenceImages, include_dicom: bool
) -> list[Grid]:
    """Files that are not loaded are read only if the other images do not decide the alignment."""
    grids = [image.grid for image in references.images]
    if len(references.paths) + len(references.memory_grids) <= len(grids):
        return grids
    grids += references.memory_grids
    if not include_dicom and any(has_same_extent(mask_grid, grid) for grid in grids):
        return grids
    include_dicom = include_dicom or bool(find_conflicting_grid(mask_grid, grids))
    for path in dict.fromkeys(references.paths):
        # An unreadable image that is not measured must not fail the case.
        with suppress(InputError, OSError):
            if not is_dicom_source(path):
                grids.append(read_header(path)[0])
            elif include_dicom:
                grids.append(read_image(path).grid)
    return grids
