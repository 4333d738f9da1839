"""The rows of a patient's further images, and the fused view in which a registration is checked."""

from collections.abc import Callable
from functools import partial

import qt
import slicer

from radiomics_outcome.core.structure_names import REGIONS

from ..presenters.extra_images import ExtraImagesPresenter
from ..presenters.session import Session
from ..scene.geometry import Node
from .widgets import (
    Widget,
    add_action,
    ask_for_file,
    create_button,
    create_column,
    create_menu_button,
    create_plain_label,
    create_row,
    escape_mnemonics,
    make_shrinkable,
    set_object_name,
)

_GREEN = "vtkMRMLColorTableNodeGreen"
_ALIGNMENT_LABELS = {
    "": "Not registered",
    "unchecked": "Registered: check it",
    "aligned": "Aligned",
}
_REGISTRATION_FILTER = "DICOM registrations and ITK transforms (*)"


class ExtraImageRows:
    """`add_button`, and a `widget` with a row for each further image, which is hidden without any.

    Args:
        session: The panel's session.
        restore_views: Shows the patient's usual images in the slice views.
    """

    def __init__(self, session: Session, restore_views: Callable[[], None]) -> None:
        self._session = session
        self._patient = session.patient
        self._presenter = ExtraImagesPresenter(session)
        self._restore_views = restore_views
        self._rows: dict[str, tuple[Widget, Widget]] = {}
        # The image that is fused with the reference image, with its volume and former colours.
        self._fused: tuple[str, Node, str] | None = None
        self.add_button = create_menu_button(
            "addImage",
            "Another sequence or time point of this patient, such as T2 or CT_week2.",
            self._populate_add_menu,
        )
        self.add_button.text = "Add an image"
        self._opacity_slider = slider = set_object_name(
            qt.QSlider(qt.Qt.Horizontal), "registrationFusion", "Opacity of the green image."
        )
        slider.setRange(0, 100)
        slider.valueChanged.connect(
            lambda *_: slicer.util.setSliceViewerLayers(foregroundOpacity=slider.value / 100)
        )
        accept_button = create_button(
            "acceptRegistration",
            "Accept",
            "The anatomy coincides: measure the image at this position.",
            partial(self._end_check, self._presenter.declare_aligned),
        )
        discard_button = create_button(
            "discardRegistration",
            "Discard",
            "Return the image to its position in its file.",
            partial(self._end_check, self._presenter.reset_alignment),
        )
        self._check_row = create_row(
            create_plain_label("Do edges coincide?"),
            slider,
            accept_button,
            discard_button,
            stretch_index=1,
        )
        self.widget = create_column(self._check_row, spacing=4)

    def _populate_add_menu(self, menu: Widget) -> None:
        for volume in self._presenter.list_scans():
            add_action(menu, f"{volume.GetName()}…", partial(self._ask_for_name, volume))
        menu.addSeparator()
        add_action(menu, "Load a file…", slicer.util.openAddVolumeDialog)

    def _ask_for_name(self, volume: Node) -> None:
        dialog = qt.QInputDialog(self.add_button)
        dialog.setLabelText("Name of the image, such as CT_week2, T2 or ADC")
        dialog.setTextValue(self._presenter.suggest_name(volume))
        if dialog.exec_():
            name = dialog.textValue()
            self._session.run_change(partial(self._presenter.add_image, name, volume))
        dialog.deleteLater()

    def _add_row(self, name: str) -> None:
        show_button = create_button(
            f"show{name}", name, f"Show {name} in the slice views.", partial(self._show_image, name)
        )
        menu_button = create_menu_button(
            f"options{name}",
            f"The alignment and contours of {name}.",
            partial(self._populate_menu, name),
        )
        row = create_row(show_button, make_shrinkable(menu_button), stretch_index=1)
        self.widget.layout().insertWidget(len(self._rows), row)
        self._rows[name] = row, menu_button

    def _show_image(self, name: str) -> None:
        """Show the image alone, or the usual images if it is already shown."""
        volume = self._patient.get_node(name)
        composite = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
        if composite.GetBackgroundVolumeID() == volume.GetID():
            self._restore_views()
        else:
            slicer.util.setSliceViewerLayers(background=volume, foreground=None)

    def _populate_menu(self, name: str, menu: Widget) -> None:
        presenter, run_change = self._presenter, self._session.run_change
        if not presenter.is_reference(name):
            add_action(menu, "Register rigidly", partial(self._register, name))
            add_action(menu, "Use a registration file…", partial(self._register_by_file, name))
            is_aligned = presenter.get_alignment(name) == "aligned"
            toggle = presenter.reset_alignment if is_aligned else presenter.declare_aligned
            add_action(
                menu, "It is aligned", partial(run_change, partial(toggle, name)), is_aligned
            )
            menu.addSeparator()
            for region in REGIONS:
                add_region = partial(run_change, partial(presenter.add_own_region, name, region))
                add_action(menu, f"Give it its own {region}", add_region)
            menu.addSeparator()
        add_action(menu, "Remove", partial(run_change, partial(presenter.remove_image, name)))

    def _register(self, name: str, path: str = "") -> None:
        self._session.queue_command(self._presenter.register_image(name, path))

    def _register_by_file(self, name: str) -> None:
        if path := ask_for_file(self.widget, "Select a registration", _REGISTRATION_FILTER):
            self._register(name, path)

    def _end_check(self, change: Callable[[str], None]) -> None:
        if self._fused:
            self._session.run_change(partial(change, self._fused[0]))

    def refresh(self) -> None:
        """Update the rows, and fuse the first image whose registration has not been checked."""
        presenter = self._presenter
        names = presenter.names
        for name in self._rows.keys() - set(names):
            row = self._rows.pop(name)[0]
            row.setParent(None)
            row.deleteLater()
        for name in names:
            if name not in self._rows:
                self._add_row(name)
            status = _ALIGNMENT_LABELS[presenter.get_alignment(name)]
            label = "Reference" if presenter.is_reference(name) else status
            volume_name = self._patient.get_node(name).GetName()
            self._rows[name][1].text = escape_mnemonics(f"{label} ({volume_name})")
        self.widget.visible = bool(names)
        self.add_button.visible = bool(self._patient.images)
        unchecked_names = [name for name in names if presenter.get_alignment(name) == "unchecked"]
        self._check_row.visible = bool(unchecked_names)
        self._fuse_image(next(iter(unchecked_names), None))

    def _fuse_image(self, name: str | None) -> None:
        if name == (self._fused and self._fused[0]):
            return
        if self._fused:
            _, volume, colour_id = self._fused
            self._fused = None
            if display := volume.GetScene() and volume.GetDisplayNode():
                display.SetAndObserveColorNodeID(colour_id)
            self._restore_views()
        if name:
            volume = self._patient.get_node(name)
            volume.CreateDefaultDisplayNodes()
            self._fused = name, volume, volume.GetDisplayNode().GetColorNodeID()
            volume.GetDisplayNode().SetAndObserveColorNodeID(_GREEN)
            self._opacity_slider.value = 50
            slicer.util.setSliceViewerLayers(
                background=self._patient.reference_image, foreground=volume, foregroundOpacity=0.5
            )
