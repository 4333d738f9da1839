"""Slicer's Segment Editor, restricted to the effects that contouring a tumour needs."""

import qt
import slicer

from ..scene.geometry import Node
from .widgets import Widget, create_column, create_row, set_object_name

_EFFECT_NAMES = [
    *("Paint", "Draw", "Erase", "Level tracing", "Threshold", "Fill between slices"),
    *("Scissors", "Islands", "Smoothing"),
]
_SINGLETON_TAG = "RadiomicsOutcome"


class EmbeddedSegmentEditor:
    """A `qMRMLSegmentEditorWidget` (`editor_widget`) in a container (`widget`), hidden until opened."""

    def __init__(self) -> None:
        self.editor_widget = editor = set_object_name(slicer.qMRMLSegmentEditorWidget(), "editor")
        editor.segmentationNodeSelectorVisible = editor.sourceVolumeNodeSelectorVisible = False
        editor.switchToSegmentationsButtonVisible = editor.specifyGeometryButtonVisible = False
        editor.addRemoveSegmentButtonsVisible = editor.show3DButtonVisible = False
        editor.autoShowSourceVolumeNode = False
        # The scene and the tag of its StartCloseEvent observer, while the editor is open.
        self._close_observation: tuple[Node, int] | None = None
        self._segment_list = self._find_child("SegmentsTableResizableFrame")
        # Slicer puts the buttons beside the effect options, which is too wide for a laptop screen.
        frames = [self._find_child(name) for name in ("EffectsGroupBox", "UndoRedoGroupBox")]
        for frame in frames:
            frame.frameShape = qt.QFrame.NoFrame
            frame.layout().setContentsMargins(0, 0, 0, 0)
            frame.layout().setSpacing(1)
        self.widget = create_column(create_row(*frames, stretch_index=0), editor, spacing=2)
        editor.layout().setContentsMargins(0, 0, 0, 0)
        self.widget.visible = False

    def _find_child(self, name: str) -> Widget:
        return slicer.util.findChild(self.editor_widget, name)

    @property
    def current_segment(self) -> tuple[Node, str] | None:
        """The segmentation node and segment ID being edited, or None while the editor is closed."""
        if self.widget.isHidden():
            return None
        return self.editor_widget.segmentationNode(), self.editor_widget.currentSegmentID()

    def start_editing(self, segmentation: Node, segment_ids: list[str], volume: Node) -> None:
        """Show the editor on the first of `segment_ids`, with `volume` as the source volume."""
        scene, editor = segmentation.GetScene(), self.editor_widget
        editor_node = scene.GetSingletonNode(_SINGLETON_TAG, "vtkMRMLSegmentEditorNode")
        if editor_node is None:
            editor_node = slicer.vtkMRMLSegmentEditorNode()
            editor_node.SetSingletonTag(_SINGLETON_TAG)
            editor_node = scene.AddNode(editor_node)
        # Painting one region must never erase another.
        editor_node.SetOverwriteMode(slicer.vtkMRMLSegmentEditorNode.OverwriteNone)
        editor.setMRMLSegmentEditorNode(editor_node)
        editor.setMRMLScene(scene)
        editor.maskingSectionVisible = False
        editor.maximumNumberOfUndoStates = 20
        editor.setEffectNameOrder(_EFFECT_NAMES)
        editor.unorderedEffectsVisible = False
        editor.effectColumnCount = len(_EFFECT_NAMES) + 1
        editor.setSegmentationNode(segmentation)
        editor.setSourceVolumeNode(volume)
        editor.setCurrentSegmentID(segment_ids[0])
        segmentation.SetDisplayVisibility(True)
        segmentation.GetDisplayNode().SetSegmentVisibility(segment_ids[0], True)
        self._segment_list.visible = len(segment_ids) > 1
        self.widget.visible = True
        if not self._close_observation:
            # Slicer crashes if an effect is still active when its scene closes.
            tag = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.stop_editing())
            self._close_observation = scene, tag
        editor.installKeyboardShortcuts()
        editor.setupViewObservations()
        if not editor.activeEffect():
            editor.setActiveEffectByName("Paint")

    def stop_editing(self) -> None:
        """Deactivate the effect, remove the shortcuts and hide the editor, if it is open."""
        if not self._close_observation:
            return
        scene, tag = self._close_observation
        self._close_observation = None
        scene.RemoveObserver(tag)
        self.editor_widget.setActiveEffect(None)
        self.editor_widget.uninstallKeyboardShortcuts()
        self.editor_widget.removeViewObservations()
        self.editor_widget.setMRMLSegmentEditorNode(None)
        self.widget.visible = False
