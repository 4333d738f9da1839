"""The view layouts: one for a patient's results, and one for reviewing a cohort."""

from collections.abc import Sequence

import slicer

from .widgets import Widget

_LAYOUT_ID, _REVIEW_LAYOUT_ID = 7531, 7532
_REVIEW_PLOT_TAG = "RadiomicsOutcomeReview"
_SINGLETON_TAG = "RadiomicsOutcome"


def _format_view(node_class: str, tag: str, size: int = 500, **properties: str) -> str:
    property_xml = "".join(
        f'<property name="{name}" action="default">{value}</property>'
        for name, value in properties.items()
    )
    view_xml = f'<view class="{node_class}" singletontag="{tag}">{property_xml}</view>'
    return f'<item splitSize="{size}">{view_xml}</item>'


def _format_splitter(direction: str, size: int, *items: str) -> str:
    layout_xml = f'<layout type="{direction}" split="true">{"".join(items)}</layout>'
    return f'<item splitSize="{size}">{layout_xml}</item>'


def _format_slice_view(name: str, orientation: str, colour: str, size: int) -> str:
    return _format_view(
        "vtkMRMLSliceNode", name, size, orientation=orientation, viewlabel=name[0], viewcolor=colour
    )


_LAYOUT_XML = (
    '<layout type="horizontal" split="true">'
    + _format_splitter(
        "vertical",
        510,
        _format_slice_view("Red", "Axial", "#F34A33", 560),
        _format_splitter(
            "horizontal",
            440,
            _format_splitter(
                "vertical",
                500,
                _format_slice_view("Green", "Coronal", "#6EB04B", 500),
                _format_slice_view("Yellow", "Sagittal", "#EDD54C", 500),
            ),
            _format_view("vtkMRMLViewNode", "1", viewlabel="1"),
        ),
    )
    + _format_splitter(
        "vertical",
        490,
        _format_view("vtkMRMLPlotViewNode", _SINGLETON_TAG, 560, viewlabel="P"),
        _format_view("vtkMRMLTableViewNode", _SINGLETON_TAG, 440, viewlabel="T"),
    )
    + "</layout>"
)
_REVIEW_LAYOUT_XML = (
    '<layout type="horizontal" split="true">'
    + _format_splitter(
        "vertical",
        540,
        _format_slice_view("Red", "Axial", "#F34A33", 620),
        _format_slice_view("Green", "Coronal", "#6EB04B", 380),
    )
    + _format_splitter(
        "vertical",
        460,
        _format_view("vtkMRMLPlotViewNode", _REVIEW_PLOT_TAG, 620, viewlabel="PCA"),
        _format_slice_view("Yellow", "Sagittal", "#EDD54C", 380),
    )
    + "</layout>"
)


def register_layout() -> None:
    """Register the layouts at start-up: a saved scene may use one before the module opens."""
    layout_node = slicer.app.layoutManager().layoutLogic().GetLayoutNode()
    for layout_id, xml in ((_LAYOUT_ID, _LAYOUT_XML), (_REVIEW_LAYOUT_ID, _REVIEW_LAYOUT_XML)):
        if not layout_node.IsLayoutDescription(layout_id):
            layout_node.AddLayoutDescription(layout_id, xml)


def apply_layout() -> None:
    """Switch Slicer to the layout."""
    register_layout()
    slicer.app.layoutManager().setLayout(_LAYOUT_ID)


def apply_review_layout() -> None:
    """Switch Slicer to three slice views and the cohort's plot."""
    register_layout()
    slicer.app.layoutManager().setLayout(_REVIEW_LAYOUT_ID)


def find_review_plot_widget() -> Widget:
    """Return the review layout's plot view, or None while another layout is in use."""
    manager = slicer.app.layoutManager()
    node = slicer.mrmlScene.GetSingletonNode(_REVIEW_PLOT_TAG, "vtkMRMLPlotViewNode")
    return manager.viewWidget(node) if node and manager.layout == _REVIEW_LAYOUT_ID else None


def zoom_to_point(ras: Sequence[float], field_mm: float) -> None:
    """Centre every slice view on `ras`, with `field_mm` along its shorter side."""
    manager = slicer.app.layoutManager()
    for name in manager.sliceViewNames():
        node = manager.sliceWidget(name).mrmlSliceNode()
        width, height, depth = node.GetFieldOfView()
        scale = field_mm / min(width, height)
        with slicer.util.NodeModify(node):
            node.SetFieldOfView(scale * width, scale * height, depth)
            node.JumpSliceByCentering(*ras)


def jump_to_point(ras: Sequence[float], should_centre: bool) -> None:
    """Move every slice view to the slice through `ras`, and if `should_centre` also pan to it."""
    manager = slicer.app.layoutManager()
    for name in manager.sliceViewNames():
        node = manager.sliceWidget(name).mrmlSliceNode()
        (node.JumpSliceByCentering if should_centre else node.JumpSliceByOffsetting)(*ras)


def find_view_widget(node_class: str) -> Widget:
    """Return the layout's view for `node_class`, or None while another layout is in use."""
    manager = slicer.app.layoutManager()
    node = slicer.mrmlScene.GetSingletonNode(_SINGLETON_TAG, node_class)
    return manager.viewWidget(node) if node and manager.layout == _LAYOUT_ID else None
