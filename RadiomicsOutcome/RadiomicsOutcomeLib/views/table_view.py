"""Slicer's table view, with a search box, a feature map button and a tooltip on every cell."""

from collections.abc import Callable
from typing import Any

import qt

from ..presenters.feature_table import FeatureDisplayTable
from ..scene.result_nodes import ResultNodes
from .layout import find_view_widget
from .widgets import Widget, create_button, create_row, set_object_name

EMPTY_TABLE = FeatureDisplayTable([], [], [], [])
_NAME_WIDTH, _VALUE_WIDTH, _UNIT_WIDTH = 200, 70, 46


class _TooltipEventFilter(qt.QObject):
    """Shows `tooltips[row][column]`, since Slicer's table view has no per-cell tooltips."""

    def __init__(self, view: Widget) -> None:
        super().__init__(view)
        self._view = view
        self.tooltips: list[list[str]] = []

    def eventFilter(self, watched: Widget, event: Any) -> bool:
        if event.type() != qt.QEvent.ToolTip:
            return False
        index = self._view.indexAt(event.pos())
        if index.isValid() and index.row() < len(self.tooltips):
            tooltip = self.tooltips[index.row()][index.column()]
            qt.QToolTip.showText(event.globalPos(), tooltip, self._view)
        return True


class FeatureTableView:
    """Shows a `FeatureDisplayTable` in the layout's table view.

    Args:
        nodes: The owner of the table node.
        on_select_map: Called with the column name of the feature to map, or "" to hide the map.
    """

    def __init__(self, nodes: ResultNodes, on_select_map: Callable[[str], None]) -> None:
        self._nodes = nodes
        self._on_select_map = on_select_map
        self._table = self._filtered_table = EMPTY_TABLE
        # These exist once the layout has created its table view.
        self._view: Widget = None
        self._map_button: Widget = None
        self._search_field: Widget = None
        self._tooltip_filter: _TooltipEventFilter | None = None

    def show_state(self, is_stale: bool, has_feature_map: bool) -> None:
        """Disable the table while it `is_stale`, and check the Map button if it `has_feature_map`."""
        if self._view:
            self._map_button.checked = has_feature_map
            self._view.enabled = not is_stale

    def show_table(self, table: FeatureDisplayTable) -> None:
        """Show the rows of `table` that match the search text."""
        self._table = table
        widget = find_view_widget("vtkMRMLTableViewNode")
        if widget and widget.tableView() is not self._view:
            self._add_controls(widget)
        search_text = self._search_field.text if self._search_field else ""
        self._filtered_table = filtered_table = table.filter_rows(search_text)
        self._nodes.show_table(filtered_table.headings, filtered_table.rows)
        if widget and self._tooltip_filter:
            self._tooltip_filter.tooltips = filtered_table.tooltips
            widget.mrmlTableViewNode().SetTableNodeID(self._nodes.table.GetID())
            self._resize_columns(filtered_table.headings)
            self._fit_visible_rows()

    def _fit_visible_rows(self) -> None:
        """Make room for names that wrap. Measuring all rows would delay every update."""
        view = self._view
        row_height = view.verticalHeader().defaultSectionSize
        first_row = max(view.rowAt(0), 0)
        end_row = min(first_row + view.viewport().height // row_height + 2, view.model().rowCount())
        for row in range(first_row, end_row):
            view.resizeRowToContents(row)

    def _resize_columns(self, headings: list[str]) -> None:
        header = self._view.horizontalHeader()
        measure_text = header.fontMetrics().horizontalAdvance
        widths = [max(measure_text(heading) + 12, _VALUE_WIDTH) for heading in headings[1:-1]]
        widths.append(_UNIT_WIDTH)
        has_spare_width = self._view.viewport().width - sum(widths) >= _NAME_WIDTH
        for column, width in zip(range(len(headings)), [_NAME_WIDTH, *widths]):
            is_stretched = has_spare_width and column == 0
            header.setSectionResizeMode(
                column, qt.QHeaderView.Stretch if is_stretched else qt.QHeaderView.Interactive
            )
            header.resizeSection(column, width)

    def _select_feature_map(self, is_enabled: bool) -> None:
        index, names = self._view.currentIndex(), self._filtered_table.feature_names
        if is_enabled and names:
            # Without a current cell, the row and column are -1.
            self._on_select_map(names[max(index.row(), 0)][max(index.column(), 0)])
        else:
            self._on_select_map("")

    def _add_controls(self, widget: Widget) -> None:
        self._view = view = widget.tableView()
        self._search_field = set_object_name(qt.QLineEdit(), "search")
        self._search_field.placeholderText = "Search the features"
        self._search_field.clearButtonEnabled = True
        self._search_field.textChanged.connect(lambda *_: self.show_table(self._table))
        self._map_button = create_button(
            "map",
            "Map",
            "Show the selected feature's voxel-wise map in the slice views, as a double click does.",
            lambda: self._select_feature_map(self._map_button.checked),
        )
        self._map_button.checkable = True
        view.doubleClicked.connect(lambda *_: self._select_feature_map(True))
        search_row = create_row(self._search_field, self._map_button, stretch_index=0)
        widget.layout().insertWidget(1, search_row)
        self._tooltip_filter = _TooltipEventFilter(view)
        view.viewport().installEventFilter(self._tooltip_filter)
        row_header = view.verticalHeader()
        row_header.visible = False
        row_height = view.fontMetrics().height() + 4
        row_header.minimumSectionSize = row_header.defaultSectionSize = row_height
        view.wordWrap = True
        view.verticalScrollBar().valueChanged.connect(lambda *_: self._fit_visible_rows())
        view.verticalScrollBar().rangeChanged.connect(lambda *_: self._fit_visible_rows())
        view.horizontalHeader().sectionResized.connect(lambda *_: self._fit_visible_rows())
