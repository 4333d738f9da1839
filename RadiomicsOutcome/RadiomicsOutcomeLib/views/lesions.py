"""The controls of automatic contours: the mouse tools, the method, and the list of lymph nodes."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import qt

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.lesions import Point

from ..presenters.lesion import Lesion
from ..presenters.lesions import LesionPresenter
from ..presenters.node_list import NodeRow
from ..presenters.session import Session
from ..scene.prompt_box import build_planar_box
from .layout import jump_to_point
from .point_placement import PointPlacement
from .widgets import (
    Widget,
    block_signals,
    create_button,
    create_column,
    create_combo_box,
    create_plain_label,
    create_row,
    create_wrapped_label,
    escape_mnemonics,
    make_shrinkable,
    set_combo_box_items,
    set_object_name,
)

_TOOL_BUTTON_WIDTH = 50
_INSTRUCTIONS = {
    "box": "Click two opposite corners on the slice where the lesion is largest.",
    "click": "Click inside the lesion.",
    "include": "Click each part to add. Right-click to finish.",
    "exclude": "Click each part to remove. Right-click to finish.",
}
_NODE_INSTRUCTION = "Click each lymph node. Right-click to finish."


def _format_threshold(threshold: float, unit: str) -> str:
    if unit.startswith("fraction"):
        return f"{threshold:.0%}{unit.removeprefix('fraction')}"
    return f"SUV {threshold:.1f}" if unit == "SUV" else f"{unit} {threshold:.2f}"


class LesionControls:
    """Binds `presenter` to `widget`, to `node_list` and to the buttons from `create_tool_button`.

    Args:
        session: The panel's session.
        stop_editing: Closes the segment editor, whose effects would capture the mouse.
    """

    def __init__(self, session: Session, stop_editing: Callable[[], None]) -> None:
        self._session = session
        self._stop_editing = stop_editing
        self.presenter = presenter = LesionPresenter(session)
        self._placement = PointPlacement(partial(session.run_change, self.stop_tool))
        # The active tool and its region, which is empty for a correction.
        self._active_tool: tuple[str, str] | None = None
        self._first_corner: Point | None = None
        self._tool_buttons: dict[tuple[str, str], Widget] = {}
        self._node_rows: list[tuple[Widget, Widget]] = []

        self._method_combo_box = create_combo_box(
            "lesionMethod",
            "The method for new contours. Unless Box or Click is active, also for the selected one.",
            lambda name: session.run_change(
                partial(presenter.select_method, name, update_selection=not self._tool_region)
            ),
        )
        self._undo_button = create_button(
            "undoLesion",
            "Undo",
            "Revert the latest automatic contour, correction or removal.",
            partial(session.run_change, presenter.undo),
        )
        self._undo_button.maximumWidth = _TOOL_BUTTON_WIDTH
        self._method_row = create_row(
            self._method_combo_box,
            self.create_tool_button(
                "include", "", "+ Part", "Click a part that the contour lacks."
            ),
            self.create_tool_button(
                "exclude", "", "\N{MINUS SIGN} Part", "Click a part to remove."
            ),
            self._undo_button,
            stretch_index=0,
        )
        self._threshold_slider = set_object_name(
            qt.QSlider(qt.Qt.Horizontal), "lesionThreshold", "The selected contour's threshold."
        )
        self._threshold_slider.valueChanged.connect(lambda *_: self._store_threshold())
        self._threshold_label = set_object_name(create_plain_label(width=110), "lesionLevel")
        self._threshold_row = create_row(
            self._threshold_slider, self._threshold_label, stretch_index=0
        )
        self._instruction_label = create_wrapped_label("lesionInstruction")
        question_label = create_wrapped_label("overwriteQuestion")
        question_label.text = "This contour was edited manually."
        self._confirmation_row = create_row(
            question_label,
            self._create_answer_button("overwriteEdits", "Replace edits", True),
            self._create_answer_button("keepEdits", "Keep edits", False),
            stretch_index=0,
        )
        self.node_list = set_object_name(create_column(spacing=1), "nodeList")
        self.widget = create_column(
            self._method_row,
            self._threshold_row,
            self._confirmation_row,
            self._instruction_label,
            spacing=4,
        )

    def _create_answer_button(self, name: str, text: str, overwrite_edits: bool) -> Widget:
        resolve = partial(self.presenter.resolve_confirmation, overwrite_edits)
        return create_button(name, text, "", partial(self._session.run_change, resolve))

    def create_tool_button(self, tool: str, region: str, text: str, tooltip: str) -> Widget:
        """Return a button that toggles `tool` (box, click, include or exclude) for `region`."""
        toggle = partial(self._session.run_change, partial(self._toggle_tool, tool, region))
        button = create_button(f"{tool}{region or 'Part'}", text, tooltip, toggle)
        button.checkable = True
        button.maximumWidth = _TOOL_BUTTON_WIDTH
        self._tool_buttons[tool, region] = button
        return button

    def _toggle_tool(self, tool: str, region: str) -> None:
        was_active = self._active_tool == (tool, region)
        self.stop_tool()
        if was_active:
            return
        self._session.patient.require_reference_image()
        self._stop_editing()
        self._active_tool = tool, region
        # Slicer directs clicks to the newest markups node, so the box cannot be added later.
        self.presenter.box_node.ensure_node()
        self.presenter.box_node.hide()
        self._placement.start(
            lambda *click: self._session.run_change(partial(self._handle_click, *click)),
            self._preview_box,
        )
        self._session.queue_command(self.presenter.prepare_worker(region))

    @property
    def is_tool_active(self) -> bool:
        """Whether clicks in the slice views are prompts."""
        return bool(self._active_tool)

    @property
    def _tool_region(self) -> str:
        return self._active_tool[1] if self._active_tool else ""

    def stop_tool(self) -> None:
        """Deactivate the mouse tool, if one is active."""
        self._active_tool = self._first_corner = None
        self._placement.stop()

    def _handle_click(self, point: Point, slice_axes: FloatArray) -> None:
        assert self._active_tool
        (tool, region), first_corner = self._active_tool, self._first_corner
        if not region:
            self.presenter.add_point(point, is_included=tool == "include")
        elif tool == "click":
            if region != "GTVn":
                self.stop_tool()
            self.presenter.add_lesion(region, {"point": point})
        elif first_corner is None:
            self._first_corner = point
        else:
            self.stop_tool()
            box = build_planar_box(first_corner, point, slice_axes)
            self.presenter.add_lesion(region, {"box": box})
        # Send the request now, so that the worker computes while the views render.
        self._session.process_events()

    def _preview_box(self, point: Point, slice_axes: FloatArray) -> None:
        if self._active_tool and self._first_corner:
            with suppress(InputError):
                box = build_planar_box(self._first_corner, point, slice_axes)
                self.presenter.box_node.show(box, self._active_tool[1], is_draggable=False)

    def _store_threshold(self) -> None:
        if (method := self.presenter.get_method()) and method.threshold:
            threshold = round(self._threshold_slider.value * method.threshold.step, 6)
            self._session.run_change(partial(self.presenter.set_threshold, threshold))

    def refresh(self, is_editing: bool) -> None:
        """Update the widgets and the box. They are hidden while `is_editing` in the segment editor."""
        presenter, method = self.presenter, self.presenter.get_method(self._tool_region)
        if not method:
            self.stop_tool()
        if not self._first_corner:
            is_idle = not (is_editing or self._active_tool)
            presenter.refresh_box(is_idle and self._session.is_module_active)
        has_selection = bool(presenter.selected_lesion)
        for (tool, region), button in self._tool_buttons.items():
            button.checked = self._active_tool == (tool, region)
            button.enabled = bool(region) or has_selection
        self.widget.visible = bool(method) and not is_editing
        items = [(item.name, item.label) for item in presenter.methods]
        set_combo_box_items(self._method_combo_box, items, method.name if method else "")
        self._undo_button.enabled = not is_editing and presenter.can_undo
        self._confirmation_row.visible = presenter.needs_confirmation
        self._instruction_label.visible = bool(self._active_tool)
        if self._active_tool:
            is_node_tool = self._active_tool == ("click", "GTVn")
            instruction = _NODE_INSTRUCTION if is_node_tool else _INSTRUCTIONS[self._active_tool[0]]
            self._instruction_label.text = instruction
        self._refresh_threshold()
        self._refresh_node_list(is_editing)

    def _refresh_threshold(self) -> None:
        method, threshold = self.presenter.get_method(), self.presenter.threshold
        limits = method.threshold if method else None
        self._threshold_row.visible = bool(limits and threshold)
        if limits and threshold:
            slider, step = self._threshold_slider, limits.step
            with block_signals(slider):
                slider.setRange(round(limits.minimum / step), round(limits.maximum / step))
                slider.value = round(threshold / step)
            self._threshold_label.text = _format_threshold(threshold, limits.unit)

    def _refresh_node_list(self, is_editing: bool) -> None:
        rows, selected_lesion = self.presenter.list_node_rows(), self.presenter.selected_lesion
        self.node_list.visible = bool(rows) and not is_editing
        while len(self._node_rows) < len(rows):
            self._add_node_row(len(self._node_rows))
        for index, (widget, _) in enumerate(self._node_rows):
            widget.visible = index < len(rows)
        for row, (_, button) in zip(rows, self._node_rows):
            button.text, button.toolTip = escape_mnemonics(row.text), row.text
            button.checked = row.lesion == selected_lesion

    def _add_node_row(self, index: int) -> None:
        def run_on_node(action: Callable[[NodeRow], None]) -> None:
            self._session.run_change(lambda: action(self.presenter.list_node_rows()[index]))

        button = create_button(f"node{index}", "", "", partial(run_on_node, self._show_node))
        button.checkable = button.flat = True
        button.styleSheet = "text-align: left; padding: 2px 4px"
        remove_button = create_button(
            f"removeNode{index}",
            "Remove",
            "Remove this node from GTVn.",
            partial(run_on_node, self.presenter.remove_node),
        )
        remove_button.maximumSize = qt.QSize(60, 22)
        row = create_row(make_shrinkable(button), remove_button, stretch_index=0)
        self.node_list.layout().addWidget(row)
        self._node_rows.append((row, button))

    def show_region(self, region: str) -> None:
        """Select the first segment of `region`, if it has one, and move the slices to it."""
        if lesions := self.presenter.list_lesions(region):
            self._show_lesion(lesions[0])

    def _show_node(self, row: NodeRow) -> None:
        self._show_lesion(row.lesion)
        if row.centre_ras:
            jump_to_point(row.centre_ras, should_centre=False)

    def _show_lesion(self, lesion: Lesion) -> None:
        self.presenter.select_lesion(lesion)
        if centre := lesion.segmentation.GetSegmentCenterRAS(lesion.segment_id):
            jump_to_point(centre, should_centre=False)
