"""Factories and helpers for the Qt widgets that the sections share.

A `name` parameter is the Qt object name, by which the desktop tests find the widget.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ctk
import qt

Widget = Any
_LABEL_WIDTH = 72


def create_section(title: str) -> tuple[Widget, Widget]:
    """Return a collapsible section and its vertical layout."""
    section = ctk.ctkCollapsibleButton()
    section.text = title
    layout = qt.QVBoxLayout(section)
    layout.setContentsMargins(6, 4, 4, 4)
    layout.setSpacing(4)
    return section, layout


def create_column(*widgets: Widget, spacing: int) -> Widget:
    """Return a container with `widgets` from top to bottom, `spacing` pixels apart."""
    container = qt.QWidget()
    layout = qt.QVBoxLayout(container)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for widget in widgets:
        layout.addWidget(widget)
    return container


def create_row(*widgets: Widget, stretch_index: int | None = None) -> Widget:
    """Return a container with `widgets` side by side; the one at `stretch_index` gets spare width."""
    container = qt.QWidget()
    layout = qt.QHBoxLayout(container)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for index, widget in enumerate(widgets):
        layout.addWidget(widget, int(index == stretch_index))
    return container


def add_row(layout: Widget, label: str, *widgets: Widget) -> Widget:
    """Append a row of `label` and `widgets` to `layout`, and return the row."""
    row = create_row(create_plain_label(label, _LABEL_WIDTH), *widgets, stretch_index=1)
    layout.addWidget(row)
    return row


def set_object_name(widget: Widget, name: str, tooltip: str = "") -> Widget:
    """Set the object name and tooltip of `widget`, and return it."""
    widget.objectName = name
    widget.toolTip = tooltip
    return widget


def create_button(name: str, text: str, tooltip: str, on_click: Callable[[], object]) -> Widget:
    """Return a push button that calls `on_click` without arguments."""
    button = set_object_name(qt.QPushButton(text), name, tooltip)
    button.clicked.connect(lambda *_: on_click())
    return button


def create_rich_label(name: str) -> Widget:
    """Return a word-wrapped label for HTML. The caller escapes any user text."""
    label = set_object_name(qt.QLabel(), name)
    label.textFormat = qt.Qt.RichText
    label.wordWrap = True
    label.minimumWidth = 100
    return label


def create_plain_label(text: str = "", width: int = 0) -> Widget:
    """Return a plain-text label that is at least `width` pixels wide."""
    label = qt.QLabel(text)
    label.textFormat = qt.Qt.PlainText
    label.minimumWidth = width
    return label


def create_wrapped_label(name: str) -> Widget:
    """Return a word-wrapped plain-text label."""
    label = set_object_name(create_plain_label(), name)
    label.wordWrap = True
    return label


def make_shrinkable(widget: Widget) -> Widget:
    """Ignore the width hint of `widget`, so that long text cannot widen the panel, and return it."""
    widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
    widget.minimumWidth = 60
    return widget


def escape_mnemonics(text: str) -> str:
    """Escape ampersands, which mark a keyboard shortcut in a button or a menu."""
    return text.replace("&", "&&")


@contextmanager
def block_signals(widget: Widget) -> Iterator[None]:
    """Suppress the signals of `widget` within the `with` block."""
    was_blocked = widget.blockSignals(True)
    try:
        yield
    finally:
        widget.blockSignals(was_blocked)


def create_combo_box(name: str, tooltip: str, on_select: Callable[[str], object]) -> Widget:
    """Return a combo box that calls `on_select` with the selected item's value."""
    combo_box = make_shrinkable(set_object_name(qt.QComboBox(), name, tooltip))
    combo_box.currentIndexChanged.connect(lambda *_: on_select(combo_box.currentData))
    return combo_box


def set_combo_box_items(
    combo_box: Widget, items: Sequence[tuple[str, str]], current_value: str
) -> None:
    """Set the (value, label) `items` and select `current_value`, without emitting signals."""
    with block_signals(combo_box):
        current_items = [
            (combo_box.itemData(index), combo_box.itemText(index))
            for index in range(combo_box.count)
        ]
        if current_items != list(items):
            combo_box.clear()
            for value, label in items:
                combo_box.addItem(label, value)
        combo_box.currentIndex = combo_box.findData(current_value)


def create_menu_button(name: str, tooltip: str, populate_menu: Callable[[Widget], None]) -> Widget:
    """Return a button whose menu is cleared and passed to `populate_menu` whenever it opens."""
    button = set_object_name(qt.QPushButton(), name, tooltip)
    menu = qt.QMenu(button)

    def rebuild_menu() -> None:
        menu.clear()
        populate_menu(menu)

    menu.aboutToShow.connect(rebuild_menu)
    button.setMenu(menu)
    return button


def add_action(
    menu: Widget, text: str, on_click: Callable[[], object], is_checked: bool | None = None
) -> None:
    """Append an action to `menu`. It is checkable unless `is_checked` is None."""
    action = menu.addAction(escape_mnemonics(text))
    action.checkable = is_checked is not None
    action.checked = bool(is_checked)
    action.triggered.connect(lambda *_: on_click())


def ask_for_file(parent: Widget, title: str, name_filter: str, save_as: str = "") -> str:
    """Show a file dialog, and return the selected path, or "" if it was cancelled.

    Args:
        parent: The dialog's parent widget.
        title: The dialog's title.
        name_filter: A Qt name filter, such as "Tables (*.csv)".
        save_as: The default file name of a save dialog. If empty, an existing file is selected.
    """
    dialog = qt.QFileDialog(parent, title)
    dialog.setNameFilter(name_filter)
    dialog.fileMode = qt.QFileDialog.AnyFile if save_as else qt.QFileDialog.ExistingFile
    if save_as:
        dialog.acceptMode = qt.QFileDialog.AcceptSave
        dialog.defaultSuffix = save_as.rpartition(".")[2]
        dialog.selectFile(save_as)
    return _run_file_dialog(dialog)


def ask_for_directory(parent: Widget, title: str) -> str:
    """Show a directory dialog, and return the selected path, or "" if it was cancelled."""
    dialog = qt.QFileDialog(parent, title)
    dialog.fileMode = qt.QFileDialog.Directory
    return _run_file_dialog(dialog)


def _run_file_dialog(dialog: Widget) -> str:
    path = str(dialog.selectedFiles()[0]) if dialog.exec_() else ""
    dialog.deleteLater()
    return path
