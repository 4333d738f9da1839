"""The combo box of models, under the heading of each site and question."""

from collections.abc import Callable, Mapping

import qt

from ..presenters.model_list import ModelEntry
from .widgets import block_signals, create_combo_box

_MAX_VISIBLE_ROWS = 24
_POPUP_MARGIN = 48
# QComboBox's model stores an item's flags under this role.
_FLAGS_ROLE = qt.Qt.UserRole - 1
# Both are legible in the light and the dark theme.
_HEADING_COLOUR = "#4A5560"
_UNAVAILABLE_COLOUR = "#858585"


class ModelSelector:
    """A model that the patient cannot serve is grey, but can be selected before drawing."""

    def __init__(self, on_select: Callable[[str], None]) -> None:
        self.widget = create_combo_box(
            "model", "The model determines which features are extracted.", on_select
        )
        self.widget.maxVisibleItems = _MAX_VISIBLE_ROWS
        self._groups: Mapping[str, list[ModelEntry]] | None = None

    def show_groups(self, groups: Mapping[str, list[ModelEntry]], selected_name: str) -> None:
        """List the entries under each heading of `groups`, and select one without emitting signals."""
        with block_signals(self.widget):
            if groups != self._groups:
                self._groups = groups
                self._rebuild_items(groups)
            self.widget.currentIndex = self.widget.findData(selected_name)

    def _rebuild_items(self, groups: Mapping[str, list[ModelEntry]]) -> None:
        combo_box = self.widget
        heading_font = qt.QFont(combo_box.font)
        heading_font.setBold(True)
        heading_data = {
            qt.Qt.FontRole: heading_font,
            qt.Qt.BackgroundRole: qt.QBrush(qt.QColor(_HEADING_COLOUR)),
            qt.Qt.ForegroundRole: qt.QBrush(qt.QColor("white")),
            _FLAGS_ROLE: 0,
        }
        combo_box.clear()
        combo_box.addItem("No model: features only", "")
        for heading, entries in groups.items():
            combo_box.addItem(heading, f"heading: {heading}")
            for role, value in heading_data.items():
                combo_box.setItemData(combo_box.count - 1, value, role)
            for entry in entries:
                combo_box.addItem(entry.label, entry.name)
                if entry.unmet_need:
                    brush = qt.QBrush(qt.QColor(_UNAVAILABLE_COLOUR))
                    combo_box.setItemData(combo_box.count - 1, brush, qt.Qt.ForegroundRole)
        texts = map(combo_box.itemText, range(combo_box.count))
        text_width = max(map(combo_box.fontMetrics().horizontalAdvance, texts))
        combo_box.view().minimumWidth = text_width + _POPUP_MARGIN
