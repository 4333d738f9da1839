"""The source grid of a mask node, and the user's choice of how to align it with the images."""

from collections.abc import Sequence

import numpy as np
import slicer

from radiomics_outcome.core.arrays import BoolArray, FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.alignment import (
    Alignment,
    compute_index_transform,
    find_conflicting_grid,
)
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.ipc.cases import SerialisedMasks

from .geometry import RAS_TO_LPS, Node, get_world_matrix, has_linear_transform, to_lps_affine
from .roles import is_scan
from .volumes import get_volume_grid

_ALIGNMENT_ATTRIBUTE = "RadiomicsOutcome.Alignment"
# On an index alignment's transform node: the ID of the transform that it replaced.
_PARENT_ID_ATTRIBUTE = "RadiomicsOutcome.AlignmentParent"
_METHOD_DESCRIPTIONS = {
    "index": "aligned by voxel index",
    "physical": "aligned in physical coordinates",
}


def get_alignment(node: Node) -> str | None:
    """Return the alignment that the user chose for `node` in the panel, if any."""
    return node.GetAttribute(_ALIGNMENT_ATTRIBUTE) or None


def serialise_masks(
    node: Node,
    masks: Sequence[tuple[BoolArray, FloatArray]],
    alignment: Alignment | None,
    methods: Sequence[str] = (),
) -> SerialisedMasks:
    """Return `masks` with the fields by which the worker checks or applies their alignment.

    Args:
        node: A segmentation or a label map.
        masks: The cropped masks of `node`, each with its affine.
        alignment: The console's choice. The panel's is stored in `node`, and is already applied.
        methods: How the mask was made; the alignment is appended.

    Raises:
        InputError: `alignment` is "index", but `node` has no source grid.
    """
    grid = get_source_grid(node)
    if alignment == "index" and grid is None:
        raise InputError(
            f"{node.GetName()} has no reference geometry to align by voxel index; "
            "load the mask as a label map instead."
        )
    description = _METHOD_DESCRIPTIONS.get(alignment or get_alignment(node) or "")
    return {
        "masks": masks,
        "source_grid": (grid.shape, grid.affine) if grid else None,
        "alignment": alignment or ("physical" if _has_explicit_position(node) else None),
        "method": "; ".join(dict.fromkeys(filter(None, (*methods, description)))),
    }


def has_geometry_conflict(segmentation: Node, image_grids: Sequence[Grid]) -> bool:
    """Return whether `segmentation` needs an alignment for these images, or was given one."""
    if get_alignment(segmentation):
        return True
    grid = None if _has_explicit_position(segmentation) else get_source_grid(segmentation)
    return bool(grid and find_conflicting_grid(grid, image_grids))


def set_alignment(segmentation: Node, alignment: Alignment, image_grids: Sequence[Grid]) -> None:
    """Store `alignment` in `segmentation`.

    Alignment by index puts it under a transform, so that the views show the aligned mask.
    """
    previous = segmentation.GetParentTransformNode()
    if previous and previous.GetAttribute(_ALIGNMENT_ATTRIBUTE):
        segmentation.SetAndObserveTransformNodeID(previous.GetAttribute(_PARENT_ID_ATTRIBUTE))
        segmentation.GetScene().RemoveNode(previous)
    segmentation.RemoveAttribute(_ALIGNMENT_ATTRIBUTE)
    if alignment == "index" and (grid := get_source_grid(segmentation)):
        lps_matrix = compute_index_transform(grid, image_grids, segmentation.GetName())
        ras_matrix = RAS_TO_LPS @ lps_matrix @ RAS_TO_LPS @ get_world_matrix(segmentation)
        transform = segmentation.GetScene().AddNewNodeByClass(
            "vtkMRMLLinearTransformNode", f"{segmentation.GetName()} index alignment"
        )
        transform.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(ras_matrix))
        transform.SetAttribute(_ALIGNMENT_ATTRIBUTE, alignment)
        transform.SetAttribute(_PARENT_ID_ATTRIBUTE, segmentation.GetTransformNodeID())
        segmentation.SetAndObserveTransformNodeID(transform.GetID())
    segmentation.SetAttribute(_ALIGNMENT_ATTRIBUTE, alignment)


def _has_explicit_position(node: Node) -> bool:
    """Return whether the user has stated the position: in the panel, or by a separate transform."""
    if get_alignment(node) == "physical":
        return True
    if not (parent := node.GetParentTransformNode()) or parent.GetAttribute(_ALIGNMENT_ATTRIBUTE):
        return False
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode", node.GetScene())
    return not any(
        volume.GetParentTransformNode() is parent and is_scan(volume) for volume in volumes
    )


def get_source_grid(node: Node) -> Grid | None:
    """Return the grid of a volume, or the reference geometry of a segmentation, if it has one."""
    if not has_linear_transform(node):
        return None
    if node.IsA("vtkMRMLVolumeNode"):
        return get_volume_grid(node)
    key = slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
    # The 16 elements of the IJK to RAS matrix, then the 6 of the extent.
    numbers = np.array(node.GetSegmentation().GetConversionParameter(key).split(";")[:22])
    if len(numbers) < 22:
        return None
    min_index, max_index = numbers[16:].astype(np.int64).reshape(3, 2)[::-1].T
    affine = to_lps_affine(get_world_matrix(node) @ numbers[:16].astype(np.float64).reshape(4, 4))
    return Grid((), affine).get_subgrid(min_index, tuple((max_index - min_index + 1).tolist()))
