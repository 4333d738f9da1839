"""Markups ROI nodes as box regions."""

from typing import Any

import numpy as np
import slicer

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid

from .geometry import RAS_TO_LPS, Node, get_world_matrix
from .segments import get_region_rgb

BOX_CLASS = "vtkMRMLMarkupsROINode"
# The minimum cosine between a box axis and the slice normal for the two to count as parallel.
_MIN_PARALLEL_COSINE = 0.9999


def _get_box_to_lps(box: Node) -> FloatArray:
    object_to_node = slicer.util.arrayFromVTKMatrix(box.GetObjectToNodeMatrix())
    return np.asarray(RAS_TO_LPS @ get_world_matrix(box) @ object_to_node)


def get_box_geometry(box: Node) -> tuple[FloatArray, FloatArray]:
    """Return the centre of `box` and a matrix whose columns are its three edges, in LPS."""
    box_to_lps = _get_box_to_lps(box)
    return box_to_lps[:3, 3], box_to_lps[:3, :3] * box.GetSize()


def is_box_placed(box: Node) -> bool:
    """Return whether `box` has a size, which it lacks until the user has clicked two corners."""
    return bool(min(box.GetSize()) > 0)


def add_box(scene: Any, region: str) -> Node:
    """Add an unplaced ROI node with the name and colour of `region` to `scene`, and return it."""
    box = scene.AddNewNodeByClass(BOX_CLASS, scene.GetUniqueNameByString(f"{region} box"))
    box.CreateDefaultDisplayNodes()
    display = box.GetDisplayNode()
    display.SetSelectedColor(get_region_rgb(region))
    display.SetFillOpacity(0.08)
    display.SetPropertiesLabelVisibility(False)
    display.SetRotationHandleVisibility(True)
    return box


def set_box_geometry(box: Node, affine: FloatArray) -> None:
    """Position `box`. The columns of `affine` are its three edges and its centre, in LPS."""
    size = np.linalg.norm(affine[:3, :3], axis=0)
    box_to_ras = RAS_TO_LPS @ affine / (*size, 1)
    box.GetObjectToNodeMatrix().DeepCopy(box_to_ras.ravel().tolist())
    box.SetSize(size.tolist())


def flatten_box_to_slice(box: Node, grid: Grid) -> None:
    """Resize `box` to the one axial slice of `grid` that is nearest to its centre.

    Raises:
        InputError: No axis of the box is parallel to the slice normal.
    """
    box_to_lps = _get_box_to_lps(box)
    slice_axis = int(np.abs(grid.directions[2]).argmax())
    cosines = np.abs(grid.directions[:, slice_axis] @ box_to_lps[:3, :3]) / np.linalg.norm(
        box_to_lps[:3, :3], axis=0
    )
    box_axis = int(cosines.argmax())
    if cosines[box_axis] < _MIN_PARALLEL_COSINE:
        raise InputError("The box is tilted against the slices; draw a new one in the axial view.")
    centre_index = np.linalg.solve(grid.affine, box_to_lps[:, 3])
    centre_index[slice_axis] = np.rint(centre_index[slice_axis])
    size = list(box.GetSize())
    size[box_axis] = grid.spacing[slice_axis] / np.linalg.norm(box_to_lps[:3, box_axis])
    box.SetSize(size)
    box.SetCenterWorld((RAS_TO_LPS @ grid.affine @ centre_index)[:3].tolist())
