"""The Regions section: drawing and assigning contours and boxes, and adding rings and unions."""

from collections.abc import Callable
from functools import partial

import qt
import slicer

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.structure_names import REGIONS, get_region_colour
from radiomics_outcome.imaging.alignment import Alignment
from radiomics_outcome.ipc.cases import DerivedRegionSpec

from ..presenters import formatting
from ..presenters.region_sources import list_region_sources
from ..presenters.session import Session
from ..scene.alignment import get_alignment
from ..scene.boxes import flatten_box_to_slice, is_box_placed
from ..scene.prompt_box import read_prompt_box
from ..scene.volumes import get_volume_grid
from .editor import EmbeddedSegmentEditor
from .extra_regions import ExtraRegionRows
from .lesions import LesionControls
from .widgets import (
    Widget,
    add_action,
    create_button,
    create_menu_button,
    create_plain_label,
    create_row,
    create_section,
    escape_mnemonics,
    make_shrinkable,
    set_object_name,
)

_ALIGNMENT_LABELS: dict[Alignment, str] = {
    "index": "Align by voxel index",
    "physical": "Keep physical coordinates",
}
_RING_WIDTHS_MM = (2, 3, 5, 10)


def _create_colour_icon(region: str) -> Widget:
    pixmap = qt.QPixmap(10, 10)
    pixmap.fill(qt.QColor(get_region_colour(region)))
    return qt.QIcon(pixmap)


class RegionsSection:
    """A row of controls for each region, the segment `editor`, and the menu of derived regions."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._patient = session.patient
        self.editor = EmbeddedSegmentEditor()
        self.widget, layout = create_section("Regions")
        self._draw_buttons: dict[str, Widget] = {}
        self._source_buttons: dict[str, Widget] = {}
        self._size_labels: dict[str, Widget] = {}
        self.lesions = LesionControls(session, self.editor.stop_editing)
        self._box_rows = {region: self._create_box_row(region) for region in REGIONS}
        self._external_buttons = {
            region: self._create_external_button(region) for region in REGIONS
        }
        for region in REGIONS:
            layout.addWidget(self._create_region_row(region))
            layout.addWidget(self._box_rows[region])
            layout.addWidget(self._external_buttons[region])
        self._extra_regions = ExtraRegionRows(session, self.editor, self.release_mouse)
        layout.addWidget(self.lesions.node_list)
        layout.addWidget(self._extra_regions.widget)
        layout.addWidget(self.lesions.widget)
        layout.addWidget(self.editor.widget)
        self._derived_button = create_menu_button(
            "derived", "Derived regions for the feature table.", self._populate_derived_menu
        )
        layout.addWidget(make_shrinkable(self._derived_button))

    def _create_region_row(self, region: str) -> Widget:
        self._draw_buttons[region] = draw_button = create_button(
            f"draw{region}",
            "Draw",
            f"Draw or correct {region} in the slice views. Click again to finish.",
            partial(self._session.run_change, partial(self._toggle_drawing, region)),
        )
        draw_button.maximumWidth = 50
        draw_button.checkable = True
        box_button = self.lesions.create_tool_button(
            "box", region, "Box", f"Outline {region} from two opposite corners on one slice."
        )
        click_button = self.lesions.create_tool_button(
            "click", region, "Click", f"Outline {region} from a click inside the lesion."
        )
        self._source_buttons[region] = source_button = create_menu_button(
            f"source{region}",
            f"The segments, box or mask assigned to {region}.",
            partial(self._populate_source_menu, region),
        )
        self._size_labels[region] = size_label = create_plain_label(width=60)
        set_object_name(size_label, f"size{region}")
        size_label.alignment = qt.Qt.AlignRight | qt.Qt.AlignVCenter
        select_button = create_button(
            f"select{region}",
            region,
            f"Show {region} in the slice views, and select its automatic contour for correction.",
            partial(self._session.run_change, partial(self.lesions.show_region, region)),
        )
        select_button.icon = _create_colour_icon(region)
        select_button.flat = True
        select_button.setFixedWidth(60)
        return create_row(
            select_button,
            box_button,
            click_button,
            draw_button,
            make_shrinkable(source_button),
            size_label,
            stretch_index=4,
        )

    def _create_box_row(self, region: str) -> Widget:
        """Return the controls that are visible while `region` is a box."""
        contour_button = create_button(
            f"contour{region}",
            "Contour",
            "Outline the lesion in this box, with the selected method.",
            partial(self._session.run_change, partial(self._contour_box, region)),
        )
        flatten_button = create_button(
            f"flatten{region}",
            "2D",
            "Keep only the axial slice at the box's centre.",
            partial(self._session.run_change, partial(self._flatten_box, region)),
        )
        label = create_plain_label(f"{region} is a box.")
        return create_row(label, contour_button, flatten_button, stretch_index=0)

    def _contour_box(self, region: str) -> None:
        if not is_box_placed(box := self._patient.get_box(region)):
            raise InputError("Place the box first: click two opposite corners in a slice view.")
        self.lesions.presenter.add_lesion(region, {"box": read_prompt_box(box)}, as_contour=True)

    def _flatten_box(self, region: str) -> None:
        grid = get_volume_grid(self._patient.require_reference_image())
        flatten_box_to_slice(self._patient.get_box(region), grid)

    def _create_external_button(self, region: str) -> Widget:
        def assign_segment() -> None:
            if source := self._patient.find_external_segment():
                self._patient.toggle_source(region, source)

        tooltip = "A segment from another module or extension."
        on_click = partial(self._session.run_change, assign_segment)
        return make_shrinkable(create_button(f"external{region}", "", tooltip, on_click))

    @property
    def is_using_mouse(self) -> bool:
        """Whether the segment editor or a mouse tool is active."""
        return bool(self.editor.current_segment) or self.lesions.is_tool_active

    def release_mouse(self) -> None:
        """Close the segment editor, deactivate the mouse tool, and hide the draggable box."""
        self.editor.stop_editing()
        self.lesions.stop_tool()
        self.lesions.presenter.box_node.hide()

    def _is_drawing(self, region: str) -> bool:
        return self._extra_regions.is_drawing(region)

    def _toggle_drawing(self, region: str) -> None:
        if self._is_drawing(region):
            self.editor.stop_editing()
            return
        patient = self._patient
        volume = patient.require_reference_image()
        if not patient.get_segment_ids(region):
            patient.add_contour(region)
        segmentation, segment_ids = patient.get_node(region), patient.get_segment_ids(region)
        # Editing confirms an automatic assignment.
        patient.assign_region(region, segmentation, segment_ids)
        self.lesions.stop_tool()
        slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
        self.editor.start_editing(segmentation, segment_ids, volume)

    def _place_box(self, region: str) -> None:
        self.release_mouse()
        slicer.modules.markups.logic().SetActiveListID(self._patient.add_box(region))
        slicer.app.applicationLogic().GetInteractionNode().SwitchToSinglePlaceMode()

    def _populate_source_menu(self, region: str, menu: Widget) -> None:
        patient, run_change = self._patient, self._session.run_change
        node, segment_ids = patient.get_node(region), patient.get_segment_ids(region)
        is_absent = region == "GTVn" and patient.state.no_nodes
        unassign = partial(patient.assign_region, region, None)
        add_action(menu, formatting.NOT_DRAWN, unassign, not (node or is_absent))
        if region == "GTVn":
            toggle_absent = partial(patient.declare_no_nodes, not is_absent)
            add_action(menu, formatting.NO_NODES, toggle_absent, is_absent)
        add_action(menu, "New box region", partial(run_change, partial(self._place_box, region)))
        menu.addSeparator()
        sources = list_region_sources(patient.scene)
        for source in sorted(sources, key=lambda source: source.suggested_region != region):
            is_assigned = source.node is node and source.segment_id in (None, *segment_ids)
            suffix = " (suggested)" if source.suggested_region == region else ""
            toggle_source = partial(run_change, partial(patient.toggle_source, region, source))
            add_action(menu, source.label + suffix, toggle_source, is_assigned)
        if patient.has_geometry_conflict(region):
            menu.addSeparator()
            for alignment, label in _ALIGNMENT_LABELS.items():
                align = partial(run_change, partial(patient.align_region, region, alignment))
                add_action(menu, label, align, get_alignment(node) == alignment)

    def _populate_derived_menu(self, menu: Widget) -> None:
        patient = self._patient
        for name, spec in patient.state.derived.items():
            if "ring_mm" in spec:
                self._populate_stop_menu(menu.addMenu(f"Stop {name} at"), name, spec)
            add_action(menu, f"Remove {name}", partial(patient.remove_derived_region, name))
        menu.addSeparator()
        for shape, add_region in (
            ("Ring around", patient.add_ring),
            ("Rim inside", patient.add_rim),
        ):
            for region in REGIONS:
                submenu = menu.addMenu(title := f"{shape} {region}")
                add_width = partial(add_region, region)
                for width_mm in _RING_WIDTHS_MM:
                    add_action(submenu, f"{width_mm} mm", partial(add_width, width_mm))
                add_action(submenu, "Other…", partial(self._ask_for_width, title, add_width))
        add_action(menu, "Union of GTVp and GTVn", patient.add_union)

    def _populate_stop_menu(self, menu: Widget, ring_name: str, spec: DerivedRegionSpec) -> None:
        patient, stops = self._patient, spec.get("stop_at", [])
        names = [key for key in patient.region_keys if "@" not in key and key not in spec["of"]]
        for stop in dict.fromkeys(("air", "bone", *names, *stops)):
            add_action(
                menu, stop, partial(patient.toggle_ring_stop, ring_name, stop), stop in stops
            )
        menu.addSeparator()
        assigned_segments = [
            (patient.get_node(key), segment_id)
            for key in patient.region_keys
            for segment_id in patient.get_segment_ids(key)
        ]
        for source in list_region_sources(patient.scene):
            if source.segment_id and (source.node, source.segment_id) not in assigned_segments:
                add_action(
                    menu, source.label, partial(patient.stop_ring_at_segment, ring_name, source)
                )

    def _ask_for_width(self, title: str, add_width: Callable[[int], None]) -> None:
        dialog = qt.QInputDialog(self.widget)
        dialog.setLabelText(f"{title}: width in mm")
        dialog.setIntRange(1, 50)
        if dialog.exec_():
            add_width(dialog.intValue())
        dialog.deleteLater()

    def refresh(self) -> None:
        """Update the widgets, and close the editor if its segment is no longer assigned."""
        patient, results = self._patient, self._session.results
        if not any(map(self._is_drawing, patient.region_keys)):
            self.editor.stop_editing()
        self.lesions.refresh(is_editing=bool(self.editor.current_segment))
        self._extra_regions.refresh()
        external_source = patient.find_external_segment()
        for region in REGIONS:
            self._draw_buttons[region].checked = self._is_drawing(region)
            source_text = formatting.format_region_source(patient, region)
            self._source_buttons[region].text = escape_mnemonics(source_text)
            size_label = self._size_labels[region]
            size_label.text, size_label.toolTip = formatting.format_region_size(results, region)
            size_label.enabled = "table" not in results.stale
            self._box_rows[region].visible = bool(patient.get_box(region))
            external_button = self._external_buttons[region]
            external_button.visible = bool(external_source) and source_text == formatting.NOT_DRAWN
            if external_source:
                external_button.text = escape_mnemonics(
                    f"Use ‘{external_source.label}’ as {region}"
                )
        derived_text = ", ".join(patient.state.derived) or "Add a ring, a rim or a union"
        self._derived_button.text = escape_mnemonics(derived_text)
