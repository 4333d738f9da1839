"""Observers of the scene and of the nodes that features are extracted from."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import slicer
import vtk

from .boxes import BOX_CLASS
from .geometry import Node, is_user_node
from .segments import get_segment_names, get_segment_version

_ASSIGNABLE_CLASSES = ("vtkMRMLScalarVolumeNode", "vtkMRMLSegmentationNode", BOX_CLASS)
_CONTENT_EVENTS = (
    vtk.vtkCommand.ModifiedEvent,
    slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
    slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
    slicer.vtkMRMLMarkupsNode.PointModifiedEvent,
    slicer.vtkSegmentation.SourceRepresentationModified,
    slicer.vtkSegmentation.RepresentationModified,
)
_SEGMENT_LIST_EVENTS = (
    slicer.vtkSegmentation.SegmentAdded,
    slicer.vtkSegmentation.SegmentRemoved,
    slicer.vtkSegmentation.SegmentModified,
)

# (observed object, observer tag) pairs.
_Observations = list[tuple[Any, int]]


class SceneWatcher:
    """Turns MRML events into two callbacks.

    Args:
        scene: The MRML scene.
        on_change: Called when a node passed to `observe_nodes` may have changed.
        on_new_nodes: Called when an assignable node or segment is added, removed or renamed, and
            when the scene is closed or loaded.
    """

    def __init__(
        self, scene: Any, on_change: Callable[[], None], on_new_nodes: Callable[[], None]
    ) -> None:
        self._scene = scene
        self._on_change = on_change
        self._on_new_nodes = on_new_nodes
        self._scene_observations: _Observations = []
        self._node_observations: _Observations = []
        # The input nodes and the segmentations that `_node_observations` covers.
        self._observed_nodes: tuple[list[Node], list[Node]] | None = None
        self._is_scene_replaced = False

    def start(self) -> None:
        """Observe the scene, after removing any previous observers."""

        @vtk.calldata_type(vtk.VTK_OBJECT)  # type: ignore[untyped-decorator]
        def handle_node_added_or_removed(scene: Any, event: str, node: Node) -> None:
            if any(map(node.IsA, _ASSIGNABLE_CLASSES)) and is_user_node(node):
                self._on_new_nodes()

        def handle_scene_replaced(*_: object) -> None:
            self._is_scene_replaced = True
            self._on_new_nodes()

        self.stop()
        scene = self._scene
        for event, observer in (
            (scene.NodeAddedEvent, handle_node_added_or_removed),
            (scene.NodeRemovedEvent, handle_node_added_or_removed),
            (scene.EndCloseEvent, handle_scene_replaced),
            (scene.EndImportEvent, handle_scene_replaced),
        ):
            self._scene_observations.append((scene, scene.AddObserver(event, observer)))

    def stop(self) -> None:
        """Remove all observers."""
        _remove_observers(self._scene_observations)
        _remove_observers(self._node_observations)
        self._observed_nodes = None

    def pop_scene_replaced(self) -> bool:
        """Return whether the scene was closed or loaded since the previous call."""
        was_replaced, self._is_scene_replaced = self._is_scene_replaced, False
        return was_replaced

    def observe_nodes(self, nodes: Iterable[Node]) -> None:
        """Observe the content of `nodes`, which may include None, and every segmentation's segments."""
        all_segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode", self._scene)
        segmentations = [node for node in all_segmentations if is_user_node(node)]
        input_nodes = [node for node in nodes if node]
        if not self._scene_observations or self._observed_nodes == (input_nodes, segmentations):
            return
        _remove_observers(self._node_observations)
        self._observed_nodes = input_nodes, segmentations
        for group, events, observer in (
            (input_nodes, _CONTENT_EVENTS, lambda *_: self._on_change()),
            (segmentations, _SEGMENT_LIST_EVENTS, lambda *_: self._on_new_nodes()),
        ):
            self._node_observations += [
                (node, node.AddObserver(event, observer)) for node in group for event in events
            ]


def _remove_observers(observations: _Observations) -> None:
    while observations:
        subject, tag = observations.pop()
        subject.RemoveObserver(tag)


def get_user_edit_version(
    scene: Any, ignored_segments: Collection[tuple[str, str]]
) -> list[object]:
    """Return a value that changes with any segment edit, box edit, registration or voxel edit.

    Args:
        scene: The MRML scene.
        ignored_segments: The node ID and segment ID of the segments that do not count.
    """
    versions: list[object] = []
    for node in slicer.util.getNodesByClass("vtkMRMLTransformableNode", scene):
        if not is_user_node(node):
            continue
        content_version: object
        if node.IsA("vtkMRMLSegmentationNode"):
            content_version = [
                (segment_id, name, get_segment_version(node, segment_id))
                for segment_id, name in get_segment_names(node).items()
                if (node.GetID(), segment_id) not in ignored_segments
            ]
            if not content_version:
                continue
        elif node.IsA(BOX_CLASS):
            content_version = node.GetSize(), node.GetObjectToNodeMatrix().GetData()
        elif node.IsA("vtkMRMLVolumeNode") and node.GetImageData():
            content_version = node.GetImageData().GetMTime(), node.GetOrigin()
        else:
            continue
        versions.append((node.GetID(), node.GetTransformNodeID(), content_version))
    return versions
