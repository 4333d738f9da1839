"""The plot view's settings that a chart node cannot store: legend, colours and tick labels."""

from textwrap import fill
from typing import Any

import qt
import slicer
import vtk

from radiomics_outcome.ipc.replies import SerialisedPlot

from ..presenters import formatting
from ..scene.result_nodes import ResultNodes
from .layout import find_view_widget

_MAX_TITLE_LINE_LENGTH = 60
# The minimum HSL lightness of a line on a dark background, from 0 to 255.
_MIN_LIGHTNESS_ON_DARK = 135


def show_plot(nodes: ResultNodes, plot: SerialisedPlot | None) -> None:
    """Show `plot` in the chart of `nodes` and the layout's plot view, or hide that view if None."""
    nodes.show_plot(_adapt_to_view(plot) if plot else None)
    widget = find_view_widget("vtkMRMLPlotViewNode")
    if not widget:
        return
    widget.visible = bool(plot)
    if not plot:
        return
    widget.mrmlPlotViewNode().SetPlotChartNodeID(nodes.chart.GetID())
    view = widget.plotView()
    chart = view.chart()
    _configure_legend(chart, plot)
    apply_theme(chart)
    # The numbers at risk are part of the tick labels, so they stay aligned with their times.
    positions, labels = vtk.vtkDoubleArray(), vtk.vtkStringArray()
    for tick, label in formatting.format_tick_labels(plot):
        positions.InsertNextValue(tick)
        labels.InsertNextValue(label)
    ticks = (positions, labels) if plot["ticks"] else (None, None)
    chart.GetAxis(vtk.vtkAxis.BOTTOM).SetCustomTickPositions(*ticks)
    view.scene().SetDirty(True)


def _adapt_to_view(plot: SerialisedPlot) -> SerialisedPlot:
    """Return `plot` with a wrapped title, and in a dark theme with lighter lines."""
    is_dark_theme = max(_get_palette_rgb(qt.QPalette.Base)) < 0.5
    all_series = [series.copy() for series in plot["series"]]
    for series in all_series if is_dark_theme else ():
        colour = qt.QColor(series["colour"])
        lightness = max(colour.lightness(), _MIN_LIGHTNESS_ON_DARK)
        colour.setHsl(colour.hslHue(), colour.hslSaturation(), lightness)
        series["colour"] = colour.name()
    return plot | {"title": fill(plot["title"], _MAX_TITLE_LINE_LENGTH), "series": all_series}


def _configure_legend(chart: Any, plot: SerialisedPlot) -> None:
    """Omit confidence bands and censoring marks, and move the legend to the free corner."""
    legend_labels = {
        series["label"] for series in plot["series"] if series["style"] in ("curve", "patient")
    }
    for vtk_plot in map(chart.GetPlot, range(chart.GetNumberOfPlots())):
        vtk_plot.SetLegendVisibility(vtk_plot.GetLabel() in legend_labels)
    legend = chart.GetLegend()
    legend.GetPen().SetLineType(vtk.vtkPen.NO_PEN)
    legend.SetPadding(4)
    legend.SetVerticalAlignment(legend.TOP if "upper" in plot["free_corner"] else legend.BOTTOM)
    legend.SetHorizontalAlignment(legend.LEFT if "left" in plot["free_corner"] else legend.RIGHT)


def _get_palette_rgb(role: Any) -> tuple[float, float, float]:
    palette = slicer.app.palette()
    colour = palette.color(role)
    return colour.redF(), colour.greenF(), colour.blueF()


def apply_theme(chart: Any) -> None:
    """Give `chart` the background and text colours of Slicer's theme."""
    text_rgb = _get_palette_rgb(qt.QPalette.Text)
    chart.GetBackgroundBrush().SetColorF(*_get_palette_rgb(qt.QPalette.Base))
    chart.GetLegend().GetBrush().SetOpacity(0)
    text_properties = [chart.GetTitleProperties(), chart.GetLegend().GetLabelProperties()]
    for axis in map(chart.GetAxis, (vtk.vtkAxis.LEFT, vtk.vtkAxis.BOTTOM)):
        axis.GetPen().SetColorF(*text_rgb)
        text_properties += [axis.GetTitleProperties(), axis.GetLabelProperties()]
    for text_property in text_properties:
        text_property.SetColor(*text_rgb)
