"""The draggable box of an automatic contour, and box prompts from clicks and ROI nodes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
import vtk

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.lesions import Point, SerialisedPromptBox

from .boxes import BOX_CLASS, get_box_geometry, set_box_geometry
from .geometry import Node
from .segments import get_region_rgb

_MIN_SIDE_MM = 1.0
_TOLERANCE_MM = 1e-3


def build_planar_box(first: Point, second: Point, slice_axes: FloatArray) -> SerialisedPromptBox:
    """Return the prompt for a rectangle on one slice, whose depth the method estimates.

    Args:
        first: One corner, in LPS.
        second: The opposite corner.
        slice_axes: Its columns are the view's horizontal, vertical and normal unit vectors, in LPS.

    Raises:
        InputError: The corners are on different slices, or the rectangle has no area.
    """
    width, height, depth = np.abs(np.subtract(second, first) @ slice_axes)
    if depth > _MIN_SIDE_MM:
        raise InputError(f"The corners are {depth:.0f} mm apart in depth; click both on one slice.")
    if min(width, height) < _MIN_SIDE_MM:
        raise InputError(
            f"The box is {width:.1f} x {height:.1f} mm; click two opposite corners around the lesion."
        )
    return {
        "centre": np.mean([first, second], axis=0).tolist(),
        "sides": (slice_axes * (width, height, _MIN_SIDE_MM)).tolist(),
        "depth_axis": 2,
    }


def read_prompt_box(roi: Node) -> SerialisedPromptBox:
    """Return the 3D box prompt that an ROI node encloses."""
    centre, sides = get_box_geometry(roi)
    return {"centre": centre.tolist(), "sides": sides.tolist(), "depth_axis": None}


def write_prompt_box(roi: Node, box: SerialisedPromptBox) -> None:
    """Position an ROI node at `box`."""
    affine = _to_affine(box)
    # Slicer's handles need a right-handed frame.
    affine[:, 2] *= np.sign(np.linalg.det(affine))
    set_box_geometry(roi, affine)


def _to_affine(box: SerialisedPromptBox) -> FloatArray:
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = box["sides"], box["centre"]
    return affine


class PromptBoxNode:
    """A temporary ROI node. It is not saved, since each segment stores its own box.

    Args:
        scene: The MRML scene.
        on_drag: Called with the new box when the node is moved or resized by other code or the user.
    """

    def __init__(self, scene: Any, on_drag: Callable[[SerialisedPromptBox], None]) -> None:
        self._scene = scene
        self._on_drag = on_drag
        self.roi: Node = None
        # The geometry that was last written or reported. None while it is being written.
        self._affine: FloatArray | None = None
        # The prompt that the node shows. Its axes may be mirrored relative to `_affine`.
        self._box: SerialisedPromptBox | None = None

    def show(self, box: SerialisedPromptBox, region: str, is_draggable: bool = True) -> None:
        """Show `box` in the colour of `region`."""
        self.ensure_node()
        is_unchanged = self._affine is not None and box == self._box
        self._affine, self._box = None, box
        # Writing the geometry renders every view, even if it is the same.
        if not is_unchanged:
            write_prompt_box(self.roi, box)
        self.roi.SetLocked(not is_draggable)
        display = self.roi.GetDisplayNode()
        display.SetSelectedColor(get_region_rgb(region))
        display.SetHandlesInteractive(is_draggable)
        display.SetVisibility(True)
        self._affine = _to_affine(read_prompt_box(self.roi))

    def hide(self) -> None:
        """Hide the box, if it exists."""
        if self.roi and self.roi.GetScene():
            self.roi.GetDisplayNode().SetVisibility(False)

    def ensure_node(self) -> None:
        """Add the node, hidden, unless it is in the scene."""
        if self.roi and self.roi.GetScene():
            return
        self._affine = None
        roi = self._scene.CreateNodeByClass(BOX_CLASS)
        roi.UnRegister(None)
        roi.SetName("Lesion box")
        roi.SetSize(1, 1, 1)
        roi.SetSaveWithScene(False)
        roi.SetHideFromEditors(True)
        self.roi = self._scene.AddNode(roi)
        roi.CreateDefaultDisplayNodes()
        display = roi.GetDisplayNode()
        display.SetSaveWithScene(False)
        display.SetVisibility(False)
        display.SetGlyphScale(1.0)
        display.SetFillVisibility(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetVisibility3D(False)
        display.SetInteractionHandleScale(2.0)
        for event in (vtk.vtkCommand.ModifiedEvent, slicer.vtkMRMLMarkupsNode.PointModifiedEvent):
            roi.AddObserver(event, lambda *_: self._report_drag())

    def _report_drag(self) -> None:
        if self._affine is None or not self.roi.GetScene():
            return
        box = read_prompt_box(self.roi)
        if not np.allclose(_to_affine(box), self._affine, rtol=0, atol=_TOLERANCE_MM):
            self._affine, self._box = _to_affine(box), box
            self._on_drag(box)
