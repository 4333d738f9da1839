"""The plot of a cohort's first two principal components, in which a click selects a patient."""

from collections.abc import Callable
from typing import Any

import numpy as np
import qt
import slicer
import vtk
from vtk.util.numpy_support import numpy_to_vtk

from radiomics_outcome.core.review import assign_group_colours
from radiomics_outcome.core.structure_names import parse_hex_colour
from radiomics_outcome.ipc.review import OverviewReply

from ..scene.geometry import Node
from .layout import find_review_plot_widget
from .plot_view import apply_theme

_MAX_CLICK_DISTANCE_PIXELS = 12
_OPEN_COLOUR = "#FF4F79"
_OPEN_LABEL = "open patient"
_Series = slicer.vtkMRMLPlotSeriesNode


class _ClickFilter(qt.QObject):
    """Reports left clicks, but not drags, which pan the plot."""

    def __init__(self, parent: Any, on_click: Callable[[int, int], None]) -> None:
        super().__init__(parent)
        self._on_click = on_click
        self._press_position = 0, 0

    def eventFilter(self, watched: Any, event: Any) -> bool:
        kinds = qt.QEvent.MouseButtonPress, qt.QEvent.MouseButtonRelease
        if event.type() in kinds and event.button() == qt.Qt.LeftButton:
            position = event.pos().x(), event.pos().y()
            if event.type() == qt.QEvent.MouseButtonPress:
                self._press_position = position
            elif np.hypot(*np.subtract(position, self._press_position)) < 4:
                self._on_click(*position)
        return False


class ComponentPlot:
    """Shows the overview in the review layout's plot view, and passes clicked ids to `on_select`."""

    def __init__(self, on_select: Callable[[str], None]) -> None:
        self._on_select = on_select
        self._nodes: dict[str, Node] = {}
        self._points: dict[str, list[float]] = {}
        self._shown_content: object = None
        self._open_point: list[float] | None = None
        self._filter_by_view: dict[Any, _ClickFilter] = {}

    def show_overview(self, overview: OverviewReply | None, grouping: str, open_id: str) -> None:
        """Plot `overview`, coloured by `centre`, `scanner` or `finding`, and mark `open_id`."""
        if not (widget := find_review_plot_widget()):
            return
        patients = [item for item in overview["patients"] if item["point"]] if overview else []
        widget.visible = bool(patients)
        if not (overview and patients):
            return
        view, chart = widget.plotView(), self._get_node("chart", "vtkMRMLPlotChartNode")
        if view not in self._filter_by_view:
            self._filter_by_view[view] = _ClickFilter(view, self._select_nearest)
            view.installEventFilter(self._filter_by_view[view])
        self._points = {item["id"]: item["point"] or [] for item in patients}
        content = overview, grouping, chart
        if content != self._shown_content:
            self._shown_content, self._open_point = content, None
            groups = [
                (item["kind"] if item["is_suspicious"] else "no finding")
                if grouping == "finding"
                else item["groups"][grouping]
                for item in patients
            ]
            self._show_groups(chart, groups, overview["variance_fractions"])
            widget.mrmlPlotViewNode().SetPlotChartNodeID(chart.GetID())
            apply_theme(view.chart())
        if (point := self._points.get(open_id)) != self._open_point:
            self._open_point = point
            self._set_points("open", [point] if point else [])

    def get_screen_positions(self) -> dict[str, tuple[float, float]]:
        """Return each patient's position in the plot view's widget coordinates."""
        view = find_review_plot_widget().plotView()
        points, pixels = np.array([*self._points.values()]), []
        for index, axis in enumerate(
            map(view.chart().GetAxis, (vtk.vtkAxis.BOTTOM, vtk.vtkAxis.LEFT))
        ):
            low, high = axis.GetUnscaledMinimum(), axis.GetUnscaledMaximum()
            start, end = axis.GetPoint1()[index], axis.GetPoint2()[index]
            pixels.append(start + (points[:, index] - low) / (high - low) * (end - start))
        scale = view.width / view.scene().GetSceneWidth()
        return dict(zip(self._points, zip(pixels[0] * scale, view.height - pixels[1] * scale)))

    def _select_nearest(self, x: int, y: int) -> None:
        if not (self._points and find_review_plot_widget()):
            return
        distances = {
            key: np.hypot(px - x, py - y) for key, (px, py) in self.get_screen_positions().items()
        }
        if (
            distances[patient_id := min(distances, key=distances.__getitem__)]
            <= _MAX_CLICK_DISTANCE_PIXELS
        ):
            self._on_select(patient_id)

    def _show_groups(self, chart: Node, groups: list[str], variance_fractions: list[float]) -> None:
        styles = assign_group_colours(groups)
        points_by_style: dict[tuple[str, str], list[list[float]]] = {}
        for group, point in zip(groups, self._points.values()):
            points_by_style.setdefault(styles[group], []).append(point)
        with slicer.util.NodeModify(chart):
            chart.RemoveAllPlotSeriesNodeIDs()
            for index, ((label, colour), points) in enumerate(points_by_style.items()):
                self._set_points(str(index), points)
                self._add_series(chart, str(index), label, colour, _Series.MarkerStyleCircle, 7)
            self._set_points("open", [])
            self._add_series(chart, "open", _OPEN_LABEL, _OPEN_COLOUR, _Series.MarkerStylePlus, 22)
            chart.SetTitle("Click a patient")
            chart.SetXAxisTitle(f"PC1 ({variance_fractions[0]:.0%} of the variance)")
            chart.SetYAxisTitle(f"PC2 ({variance_fractions[1]:.0%})")
            low, high = np.percentile([*self._points.values()], [0, 100], axis=0)
            margin = np.maximum(0.06 * (high - low), 0.1)
            chart.SetXAxisRangeAuto(False)
            chart.SetYAxisRangeAuto(False)
            # The legend is on the right.
            chart.SetXAxisRange(low[0] - margin[0], high[0] + 7 * margin[0])
            chart.SetYAxisRange(low[1] - margin[1], high[1] + margin[1])
            chart.SetGridVisibility(False)
            chart.SetTitleFontSize(12)
            chart.SetAxisTitleFontSize(11)
            chart.SetAxisLabelFontSize(10)
            chart.SetLegendFontSize(10)

    def _add_series(
        self, chart: Node, key: str, label: str, colour: str, marker: int, size: int
    ) -> None:
        series = self._get_node(f"series {key}", "vtkMRMLPlotSeriesNode")
        with slicer.util.NodeModify(series):
            series.SetName(label)
            series.SetAndObserveTableNodeID(
                self._get_node(f"table {key}", "vtkMRMLTableNode").GetID()
            )
            series.SetPlotType(_Series.PlotTypeScatter)
            series.SetXColumnName("x")
            series.SetYColumnName("y")
            series.SetLineStyle(_Series.LineStyleNone)
            series.SetMarkerStyle(marker)
            series.SetMarkerSize(size)
            series.SetColor(*parse_hex_colour(colour))
        chart.AddAndObservePlotSeriesNodeID(series.GetID())

    def _set_points(self, key: str, points: list[list[float]]) -> None:
        # VTK logs an error for a series of fewer than two rows, and skips NaN.
        rows = np.array(points * 2 if len(points) == 1 else points or [[np.nan] * 2] * 2)
        table = vtk.vtkTable()
        for name, values in zip("xy", rows.T):
            column = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
            column.SetName(name)
            table.AddColumn(column)
        self._get_node(f"table {key}", "vtkMRMLTableNode").SetAndObserveTable(table)

    def _get_node(self, key: str, node_class: str) -> Node:
        node = self._nodes.get(key)
        if node is None or not node.GetScene():
            node = self._nodes[key] = slicer.mrmlScene.AddNewNodeByClass(
                node_class, f"Review {key}"
            )
            node.SetSaveWithScene(False)
            node.SetHideFromEditors(key != "chart")
        return node
