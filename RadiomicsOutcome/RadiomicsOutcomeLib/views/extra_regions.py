"""The rows of regions other than GTVp and GTVn: an image's own contours, and other structures."""

from collections.abc import Callable
from functools import partial

import slicer

from radiomics_outcome.core.image_names import split_region_key
from radiomics_outcome.core.structure_names import REGIONS
from radiomics_outcome.ipc.cases import parse_region_spec

from ..presenters import formatting
from ..presenters.extra_images import ExtraImagesPresenter
from ..presenters.region_sources import list_region_sources
from ..presenters.session import Session
from .editor import EmbeddedSegmentEditor
from .widgets import (
    Widget,
    add_action,
    create_button,
    create_column,
    create_menu_button,
    create_plain_label,
    create_row,
    escape_mnemonics,
    make_shrinkable,
)

_ABSENT_LABEL = "None"


class ExtraRegionRows:
    """A `widget` with a row for each such region, which is hidden without any.

    Args:
        session: The panel's session.
        editor: The segment editor, which the other regions use too.
        release_mouse: Ends any other use of the mouse in the slice views.
    """

    def __init__(
        self, session: Session, editor: EmbeddedSegmentEditor, release_mouse: Callable[[], None]
    ) -> None:
        self._session = session
        self._patient = session.patient
        self._presenter = ExtraImagesPresenter(session)
        self._editor = editor
        self._release_mouse = release_mouse
        self._rows: dict[str, tuple[Widget, Widget, Widget]] = {}
        self.widget = create_column(spacing=4)

    def _list_keys(self) -> list[str]:
        """Return the assigned keys, and the structures that a ring or the model still needs."""
        state = self._patient.state
        model = self._session.models.get(state.model)
        stops = (parse_region_spec(spec).stop_regions for spec in state.derived.values())
        keys = [
            *self._patient.region_keys,
            *(name for names in stops for name in names),
            *(model["regions"] if model else ()),
        ]
        return [key for key in dict.fromkeys(keys) if key not in (*REGIONS, *state.derived)]

    def _add_row(self, key: str) -> None:
        draw_button = create_button(
            f"draw{key}",
            "Draw",
            f"Draw or correct {key} in the slice views. Click again to finish.",
            partial(self._session.run_change, partial(self._toggle_drawing, key)),
        )
        draw_button.maximumWidth = 50
        draw_button.checkable = True
        source_button = create_menu_button(
            f"source{key}", f"The segments assigned to {key}.", partial(self._populate_menu, key)
        )
        label = create_plain_label(key.replace("@", " on "))
        row = create_row(label, draw_button, make_shrinkable(source_button), stretch_index=2)
        self.widget.layout().addWidget(row)
        self._rows[key] = row, draw_button, source_button

    def is_drawing(self, key: str) -> bool:
        """Return whether the segment editor is open on the region `key`."""
        node, segment_id = self._editor.current_segment or (None, "")
        patient = self._patient
        return node is patient.get_node(key) and segment_id in patient.get_segment_ids(key)

    def _toggle_drawing(self, key: str) -> None:
        was_drawing = self.is_drawing(key)
        self._release_mouse()
        if was_drawing:
            slicer.util.setSliceViewerLayers(background=self._patient.reference_image)
            return
        patient, volume = self._patient, self._presenter.get_volume(key)
        if not patient.get_segment_ids(key):
            self._presenter.add_contour(key)
        slicer.util.setSliceViewerLayers(background=volume, foreground=None)
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        self._editor.start_editing(patient.get_node(key), patient.get_segment_ids(key), volume)

    def _populate_menu(self, key: str, menu: Widget) -> None:
        patient, run_change = self._patient, self._session.run_change
        name, qualifier = split_region_key(key)
        remove_label = f"Use the shared {name}" if qualifier else formatting.NOT_DRAWN
        add_action(menu, remove_label, partial(patient.remove_region, key))
        is_absent = key in patient.state.absent_regions
        add_action(menu, _ABSENT_LABEL, partial(patient.declare_absent, key), is_absent)
        menu.addSeparator()
        node, segment_ids = patient.get_node(key), patient.get_segment_ids(key)
        for source in list_region_sources(patient.scene):
            is_assigned = source.node is node and source.segment_id in (None, *segment_ids)
            toggle_source = partial(run_change, partial(self._presenter.toggle_source, key, source))
            add_action(menu, source.label, toggle_source, is_assigned)

    def refresh(self) -> None:
        """Add, update and remove rows."""
        keys, absent_keys = self._list_keys(), self._patient.state.absent_regions
        for key in self._rows.keys() - set(keys):
            row = self._rows.pop(key)[0]
            row.setParent(None)
            row.deleteLater()
        for key in keys:
            if key not in self._rows:
                self._add_row(key)
            _, draw_button, source_button = self._rows[key]
            draw_button.checked = self.is_drawing(key)
            text = formatting.format_region_source(self._patient, key)
            source_button.text = _ABSENT_LABEL if key in absent_keys else escape_mnemonics(text)
        self.widget.visible = bool(keys)
