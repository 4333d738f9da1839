"""Conversion between the segments of segmentation nodes and cropped masks."""

from typing import Any

import numpy as np
import slicer
import vtk

from radiomics_outcome.core.arrays import Array, BoolArray, FloatArray
from radiomics_outcome.core.errors import InputError, format_list, format_suggestion
from radiomics_outcome.core.structure_names import get_region_colour, parse_hex_colour
from radiomics_outcome.imaging.grid import Grid, crop_to_bounding_box

from .geometry import (
    Node,
    get_extent_offset,
    get_voxels,
    get_world_matrix,
    has_linear_transform,
    read_vtk_matrix,
    to_ijk_to_ras,
    to_lps_affine,
)
from .source_files import require_correctly_loaded

_LABELMAP = "Binary labelmap"
_CREATED_ATTRIBUTE = "RadiomicsOutcome.Made"
# Set in stored scenes, on a segment that began as a threshold in a box.
_METHOD_TAG = "RadiomicsOutcome.Method"


def is_created_by_module(segmentation: Node) -> bool:
    """Return whether `add_segmentation` created `segmentation`."""
    return bool(segmentation.GetAttribute(_CREATED_ATTRIBUTE))


def is_drawn_on(segmentation: Node, volume: Node) -> bool:
    """Return whether this module created `segmentation` with `volume` as its reference geometry.

    Slicer saves all segments on that geometry, which would resample one from another grid.
    """
    reference_role = segmentation.GetReferenceImageGeometryReferenceRole()
    return (
        is_created_by_module(segmentation)
        and segmentation.GetNodeReference(reference_role) is volume
    )


def get_region_rgb(region: str) -> list[float]:
    """Return the colour of `region` as red, green and blue between 0 and 1."""
    return parse_hex_colour(get_region_colour(region))


def get_segment_names(segmentation: Node) -> dict[str, str]:
    """Return the segment names by segment ID. Names need not be unique."""
    segments = segmentation.GetSegmentation()
    return {
        segment_id: segments.GetSegment(segment_id).GetName()
        for segment_id in segments.GetSegmentIDs()
    }


def find_segment_id(segmentation: Node, name_or_id: str) -> str:
    """Return the ID of the segment with that name or, failing that, with that ID.

    Raises:
        InputError: No segment matches, or several have that name.
    """
    names = get_segment_names(segmentation)
    matches = [segment_id for segment_id, name in names.items() if name == name_or_id]
    if len(matches) > 1:
        raise InputError(
            f"{segmentation.GetName()} has several segments named '{name_or_id}'; "
            f"give one of their ids: {format_list(matches)}."
        )
    if not matches and name_or_id not in names:
        raise InputError(
            f"{segmentation.GetName()} has no segment '{name_or_id}'; "
            f"{format_suggestion(name_or_id, names.values())}"
        )
    return matches[0] if matches else name_or_id


def extract_label_mask(
    labelmap: Array, label: int, affine: FloatArray
) -> tuple[BoolArray, FloatArray]:
    """Return the mask of `label`, cropped to its bounding box, and the affine of that box.

    `labelmap` is searched slice by slice, since it may be as large as the scan.
    """

    def match_label(voxels: Array) -> Array:
        return np.asarray((np.rint(voxels) if voxels.dtype.kind == "f" else voxels) == label)

    slice_indices = [k for k, plane in enumerate(labelmap) if match_label(plane).any()] or [0]
    first_index, last_index = slice_indices[0], slice_indices[-1]
    start, mask = crop_to_bounding_box(match_label(labelmap[first_index : last_index + 1]))
    grid = Grid(labelmap.shape, affine)
    return mask, grid.get_subgrid(start + np.array([first_index, 0, 0]), mask.shape).affine


def extract_segment_mask(segmentation: Node, segment_id: str) -> tuple[BoolArray, FloatArray]:
    """Return a segment's cropped mask and its affine in world coordinates.

    The mask stays on the segment's own grid, so voxels outside the scan are kept. It is resampled
    only under a non-linear transform. An empty segment gives a mask of size 0.
    """
    require_correctly_loaded(segmentation)
    segment = segmentation.GetSegmentation().GetSegment(segment_id)
    if not segment.GetRepresentation(_LABELMAP):
        segmentation.CreateBinaryLabelmapRepresentation()
    labelmap, label = segment.GetRepresentation(_LABELMAP), segment.GetLabelValue()
    voxels = get_voxels(labelmap)
    if not voxels.size:
        return np.zeros((0, 0, 0), bool), np.eye(4)
    if has_linear_transform(segmentation):
        affine = _get_labelmap_affine(labelmap, get_world_matrix(segmentation))
        return extract_label_mask(voxels, label, affine)
    mask, affine = extract_label_mask(voxels, label, _get_labelmap_affine(labelmap, np.eye(4)))
    if not mask.size:
        return mask, affine
    # Slicer sizes its output from the transformed corners only, so pad for displacement between them.
    margin = max(mask.shape) // 2 + 1
    padded_affine = Grid(mask.shape, affine).get_subgrid(np.full(3, -margin), mask.shape).affine
    warped = _create_labelmap(np.pad(mask, margin), padded_affine)
    transform = vtk.vtkGeneralTransform()
    segmentation.GetParentTransformNode().GetTransformToWorld(transform)
    slicer.vtkOrientedImageDataResample.TransformOrientedImage(warped, transform)
    return extract_label_mask(get_voxels(warped), 1, _get_labelmap_affine(warped, np.eye(4)))


def has_labelmap_source(segmentation: Node) -> bool:
    """Return whether the segments are stored as voxels, and not as surfaces or planar contours."""
    return bool(segmentation.GetSegmentation().GetSourceRepresentationName() == _LABELMAP)


def get_segment_method(segmentation: Node, segment_id: str) -> str:
    """Return how a segment's mask was created, or "" if it was painted or loaded as a mask."""
    segments = segmentation.GetSegmentation()
    if (representation_name := segments.GetSourceRepresentationName()) != _LABELMAP:
        return f"a {representation_name.lower()}, filled by Slicer"
    method = vtk.reference("")
    segments.GetSegment(segment_id).GetTag(_METHOD_TAG, method)
    return str(method)


def get_segment_version(segmentation: Node, segment_id: str) -> tuple[int, int]:
    """Return a value that changes whenever the segment's voxels may have changed."""
    segments = segmentation.GetSegmentation()
    segment = segments.GetSegment(segment_id)
    representation = segment.GetRepresentation(segments.GetSourceRepresentationName())
    return representation.GetMTime() if representation else 0, segment.GetLabelValue()


def add_segmentation(scene: Any, name: str, reference_volume: Node) -> Node:
    """Add an empty segmentation node, with the geometry of `reference_volume` unless it is None."""
    segmentation = scene.AddNewNodeByClass(
        "vtkMRMLSegmentationNode", scene.GetUniqueNameByString(name)
    )
    segmentation.SetAttribute(_CREATED_ATTRIBUTE, "1")
    segmentation.CreateDefaultDisplayNodes()
    segmentation.GetDisplayNode().SetOpacity2DFill(0.15)
    if reference_volume:
        segmentation.SetReferenceImageGeometryParameterFromVolumeNode(reference_volume)
    return segmentation


def add_segment(
    segmentation: Node, name: str, mask: BoolArray | None = None, affine: FloatArray | None = None
) -> str:
    """Add a segment on a separate labelmap layer, so that it overwrites no other segment.

    Args:
        segmentation: The node to add it to.
        name: The segment's name, which also selects its colour.
        mask: The voxels, or None for an empty segment.
        affine: The position of `mask` in world coordinates.

    Returns:
        The segment's ID.
    """
    segment = slicer.vtkSegment()
    segment.SetName(name)
    segment.SetColor(get_region_rgb(name))
    labelmap = slicer.vtkOrientedImageData()
    if mask is not None and affine is not None and mask.size:
        labelmap = _create_local_labelmap(segmentation, mask, affine)
    segment.AddRepresentation(_LABELMAP, labelmap)
    segments = segmentation.GetSegmentation()
    segments.AddSegment(segment)
    return str(segments.GetSegmentIdBySegment(segment))


def replace_segment_mask(
    segmentation: Node, segment_id: str, mask: BoolArray, affine: FloatArray
) -> None:
    """Replace a segment's voxels by `mask`, at `affine` in world coordinates. No other one changes."""
    segments = segmentation.GetSegmentation()
    segments.SeparateSegmentLabelmap(segment_id)
    labelmap = slicer.vtkOrientedImageData()
    if mask.size:
        labelmap = _create_local_labelmap(segmentation, mask, affine)
    segment = segments.GetSegment(segment_id)
    segment.SetLabelValue(1)
    has_surface = segments.ContainsRepresentation("Closed surface")
    segment.GetRepresentation(_LABELMAP).DeepCopy(labelmap)
    segment.GetRepresentation(_LABELMAP).Modified()
    if has_surface:
        segmentation.CreateClosedSurfaceRepresentation()


def _create_local_labelmap(segmentation: Node, mask: BoolArray, world_affine: FloatArray) -> Any:
    ijk_to_world = slicer.util.arrayFromVTKMatrix(to_ijk_to_ras(world_affine))
    ijk_to_node = np.linalg.solve(get_world_matrix(segmentation), ijk_to_world)
    return _create_labelmap(mask, to_lps_affine(ijk_to_node))


def _get_labelmap_affine(labelmap: Any, node_to_world: FloatArray) -> FloatArray:
    ijk_to_node = read_vtk_matrix(labelmap.GetImageToWorldMatrix)
    return to_lps_affine(node_to_world @ ijk_to_node @ get_extent_offset(labelmap))


def _create_labelmap(mask: BoolArray, affine: FloatArray) -> Any:
    labelmap = slicer.vtkOrientedImageData()
    labelmap.SetDimensions(mask.shape[::-1])
    labelmap.AllocateScalars(vtk.VTK_UNSIGNED_CHAR, 1)
    labelmap.SetImageToWorldMatrix(to_ijk_to_ras(affine))
    get_voxels(labelmap)[...] = mask
    return labelmap
