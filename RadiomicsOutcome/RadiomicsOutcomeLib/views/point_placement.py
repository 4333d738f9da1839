"""Collects clicks in the slice views, with Slicer's markups placement mode."""

from collections.abc import Callable

import numpy as np
import qt
import slicer

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.ipc.lesions import Point

from ..scene.geometry import RAS_TO_LPS, Node

# Receives an LPS position, and the axes of its slice view as the columns of an LPS matrix.
PointHandler = Callable[[Point, FloatArray], None]


class PointPlacement:
    """Reports each click until `stop` is called, or the user ends placement with a right click.

    Args:
        on_stop: Called when the user or the scene ends the placement.
    """

    def __init__(self, on_stop: Callable[[], None]) -> None:
        self._on_stop = on_stop
        self._points: Node = None
        self._observations: list[tuple[Node, int]] = []
        self._was_persistent = 0

    def start(self, on_click: PointHandler, on_move: PointHandler) -> None:
        """Enter placement mode."""
        self.stop()
        points = slicer.vtkMRMLMarkupsFiducialNode()
        points.SetSaveWithScene(False)
        points.SetHideFromEditors(True)
        self._points = slicer.mrmlScene.AddNode(points)
        points.CreateDefaultDisplayNodes()
        points.GetDisplayNode().SetSaveWithScene(False)
        points.GetDisplayNode().SetPointLabelsVisibility(False)
        points.GetDisplayNode().SetGlyphScale(1.5)
        points.GetDisplayNode().SetVisibility3D(False)
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        self._was_persistent = interaction.GetPlaceModePersistence()
        slicer.modules.markups.logic().SetActiveListID(points)
        interaction.SwitchToPersistentPlaceMode()

        def report(is_click: bool) -> None:
            index = points.GetNumberOfControlPoints() - 1
            if index < 0 or (slice_axes := _get_slice_axes_under_cursor()) is None:
                return
            point = (RAS_TO_LPS[:3, :3] @ points.GetNthControlPointPositionWorld(index)).tolist()
            if not is_click:
                on_move(point, slice_axes)
                return
            # No frame is rendered until the click has been handled.
            slicer.app.pauseRender()
            # The handler may remove `points`, which Slicer is still processing.
            qt.QTimer.singleShot(0, lambda: finish_click(point, slice_axes))
            # A visible point would capture the next click near it.
            points.SetNthControlPointVisibility(index, False)

        def finish_click(point: Point, slice_axes: FloatArray) -> None:
            try:
                if self._points is points:
                    on_click(point, slice_axes)
            finally:
                slicer.app.resumeRender()

        def stop_if_ended() -> None:
            is_placing = interaction.GetCurrentInteractionMode() == interaction.Place
            if self._points is points and not (is_placing and points.GetScene()):
                self.stop()
                self._on_stop()

        def schedule_check(*_: object) -> None:
            qt.QTimer.singleShot(0, stop_if_ended)

        self._observations = [
            (subject, subject.AddObserver(event, observer))
            for subject, event, observer in (
                (points, points.PointPositionDefinedEvent, lambda *_: report(is_click=True)),
                (points, points.PointModifiedEvent, lambda *_: report(is_click=False)),
                (interaction, interaction.InteractionModeChangedEvent, schedule_check),
                (slicer.mrmlScene, slicer.mrmlScene.EndCloseEvent, schedule_check),
            )
        ]

    def stop(self) -> None:
        """Leave placement mode, if it is active."""
        points, self._points = self._points, None
        if not points:
            return
        while self._observations:
            subject, tag = self._observations.pop()
            subject.RemoveObserver(tag)
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        interaction.SwitchToViewTransformMode()
        interaction.SetPlaceModePersistence(self._was_persistent)
        if points.GetScene():
            slicer.mrmlScene.RemoveNode(points)


def _get_slice_axes_under_cursor() -> FloatArray | None:
    crosshair = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLCrosshairNode")
    if not (slice_node := crosshair.GetCursorPositionXYZ([0.0] * 3)):
        return None
    slice_to_ras = slicer.util.arrayFromVTKMatrix(slice_node.GetSliceToRAS())
    return np.asarray((RAS_TO_LPS @ slice_to_ras)[:3, :3])
