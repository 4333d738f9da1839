"""The table, plot, feature map and outline nodes that display the results. None is saved."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from radiomics_outcome.core.structure_names import parse_hex_colour
from radiomics_outcome.ipc.replies import (
    SerialisedFeatureMap,
    SerialisedOutline,
    SerialisedPlot,
    SerialisedSeries,
)

from .geometry import Node
from .segments import add_segment
from .volumes import add_feature_map

_SeriesNode = slicer.vtkMRMLPlotSeriesNode
# Line style, line width, marker style and opacity, by `SerialisedSeries.style`.
_SERIES_STYLES = {
    "curve": (_SeriesNode.LineStyleSolid, 2, _SeriesNode.MarkerStyleNone, 1),
    "limit": (_SeriesNode.LineStyleSolid, 1, _SeriesNode.MarkerStyleNone, 0.35),
    "marks": (_SeriesNode.LineStyleNone, 1, _SeriesNode.MarkerStylePlus, 1),
    "patient": (_SeriesNode.LineStyleSolid, 2.5, _SeriesNode.MarkerStyleNone, 1),
}
_STALE_OPACITY = 0.3


class ResultNodes:
    """Creates the result nodes in `scene` on first use, and again after the scene is closed."""

    def __init__(self, scene: Any) -> None:
        self._scene = scene
        self._nodes: dict[str, Node] = {}
        self._series_by_node: dict[Node, SerialisedSeries] = {}

    def _get_or_create_node(self, key: str, node_class: str, name: str) -> Node:
        node = self._nodes.get(key)
        if node is None or not node.GetScene():
            self._series_by_node.pop(node, None)
            node = self._nodes[key] = self._scene.CreateNodeByClass(node_class)
            node.UnRegister(None)
            node.SetName(name)
            node.SetSaveWithScene(False)
            node.SetHideFromEditors(key not in ("table", "chart", "outlines"))
            self._scene.AddNode(node)
        return node

    @property
    def table(self) -> Node:
        """The table node of the features."""
        return self._get_or_create_node("table", "vtkMRMLTableNode", "Radiomic features")

    @property
    def chart(self) -> Node:
        """The chart node of the reference cohort."""
        return self._get_or_create_node("chart", "vtkMRMLPlotChartNode", "Reference cohort")

    def show_table(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """Replace the content of the table node, which the user cannot edit."""
        table = vtk.vtkTable()
        for index, heading in enumerate(headings):
            column = vtk.vtkStringArray()
            column.SetName(heading)
            for row in rows:
                column.InsertNextValue(row[index])
            table.AddColumn(column)
        node = self.table
        was_modifying = node.StartModify()
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
        node.SetAndObserveTable(table)
        node.EndModify(was_modifying)

    def show_plot(self, plot: SerialisedPlot | None) -> None:
        """Show `plot` in the chart node, or clear the chart if it is None."""
        chart = self.chart
        was_modifying = chart.StartModify()
        self._set_chart_series(chart, plot["series"] if plot else [])
        if plot:
            x_label_suffix = ", and patients at risk" if plot["at_risk"] else ""
            chart.SetTitle(plot["title"])
            chart.SetXAxisTitle(plot["x_label"] + x_label_suffix)
            chart.SetYAxisTitle(plot["y_label"])
            chart.SetXAxisRangeAuto(False)
            chart.SetYAxisRangeAuto(False)
            chart.SetXAxisRange(0, 1.01 * plot["x_max"])
            chart.SetYAxisRange(0, 1.06 * plot["y_max"])
        else:
            chart.SetTitle("")
            chart.SetXAxisTitle("")
            chart.SetYAxisTitle("")
        chart.SetGridVisibility(False)
        chart.SetTitleFontSize(12)
        chart.SetAxisTitleFontSize(12)
        chart.SetAxisLabelFontSize(11)
        chart.SetLegendFontSize(11)
        chart.EndModify(was_modifying)

    def _set_chart_series(self, chart: Node, all_series: list[SerialisedSeries]) -> None:
        non_empty_series = [series for series in all_series if series["x"]]
        node_ids = [
            self._update_series_node(index, series).GetID()
            for index, series in enumerate(non_empty_series)
        ]
        current_ids = map(chart.GetNthPlotSeriesNodeID, range(chart.GetNumberOfPlotSeriesNodes()))
        if node_ids != list(current_ids):
            chart.RemoveAllPlotSeriesNodeIDs()
            for node_id in node_ids:
                chart.AddAndObservePlotSeriesNodeID(node_id)

    def _update_series_node(self, index: int, series: SerialisedSeries) -> Node:
        node = self._get_or_create_node(f"series {index}", "vtkMRMLPlotSeriesNode", series["label"])
        table_node = self._get_or_create_node(
            f"points {index}", "vtkMRMLTableNode", f"Reference cohort {index}"
        )
        if self._series_by_node.get(node) == series and node.GetTableNode() is table_node:
            return node
        self._series_by_node[node] = series
        table = vtk.vtkTable()
        for axis, values in (("x", series["x"]), ("y", series["y"])):
            column = numpy_to_vtk(np.array(values, dtype=float), deep=True)
            column.SetName(axis)
            table.AddColumn(column)
        was_modifying = node.StartModify()
        table_node.SetAndObserveTable(table)
        line_style, line_width, marker_style, opacity = _SERIES_STYLES[series["style"]]
        node.SetName(series["label"])
        node.SetAndObserveTableNodeID(table_node.GetID())
        node.SetXColumnName("x")
        node.SetYColumnName("y")
        node.SetPlotType(_SeriesNode.PlotTypeScatter)
        node.SetLineStyle(line_style)
        node.SetLineWidth(line_width + 2 if series["emphasised"] else line_width)
        node.SetMarkerStyle(marker_style)
        node.SetMarkerSize(6)
        node.SetOpacity(opacity)
        node.SetColor(parse_hex_colour(series["colour"]))
        node.EndModify(was_modifying)
        return node

    def set_patient_curve_stale(self, is_stale: bool) -> None:
        """Dim the curves of the patient and of their risk group while the prediction `is_stale`."""
        for node, series in self._series_by_node.items():
            if series["style"] == "patient" or series["emphasised"]:
                node.SetOpacity(_STALE_OPACITY if is_stale else 1)

    def show_feature_map(self, feature_map: SerialisedFeatureMap | None) -> Node:
        """Replace the feature map's volume node, and return the new node or None."""
        if previous_volume := self._nodes.pop("map", None):
            self._scene.RemoveNode(previous_volume)
        if not feature_map:
            return None
        self._nodes["map"] = volume = add_feature_map(self._scene, **feature_map)
        volume.SetSaveWithScene(False)
        for index in range(volume.GetNumberOfDisplayNodes()):
            volume.GetNthDisplayNode(index).SetSaveWithScene(False)
        return volume

    def show_outlines(self, outlines: Mapping[str, SerialisedOutline]) -> None:
        """Replace the segments that display the derived regions with `outlines`, by region name."""
        if not outlines and "outlines" not in self._nodes:
            return
        node = self._get_or_create_node("outlines", "vtkMRMLSegmentationNode", "Rings and unions")
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetSaveWithScene(False)
        node.GetDisplayNode().SetVisibility2DFill(False)
        node.GetSegmentation().RemoveAllSegments()
        for name, outline in outlines.items():
            add_segment(node, name, **outline)
