"""The Images section, and the volumes that the slice views show."""

from html import escape

import qt
import slicer
import vtk

from radiomics_outcome.io.dicom.pet_overrides import DOSE_RANGE_MBQ, KEY_PREFIX, WEIGHT_RANGE_KG
from radiomics_outcome.ipc.requests import SuvOverrides

from ..presenters import commands, formatting
from ..presenters.session import Session
from ..scene.dicom_pet import is_convertible_to_suv
from ..scene.geometry import Node
from ..scene.roles import ROLES, infer_role
from ..scene.volumes import (
    declare_suv,
    get_acquisition_record,
    get_initial_position,
    get_volume_unit,
)
from .dose import DoseRow, set_dose_display
from .extra_images import ExtraImageRows
from .layout import jump_to_point
from .widgets import (
    Widget,
    ask_for_directory,
    block_signals,
    create_button,
    create_plain_label,
    create_rich_label,
    create_row,
    create_section,
    make_shrinkable,
    set_object_name,
)

_DEFAULT_PET_OPACITY_PERCENT = 40
_FEATURE_MAP_OPACITY = 0.85
# PET values under this fraction of the maximum are transparent.
_PET_THRESHOLD_FRACTION = 0.15
_SUV_WINDOW_MAX = 6
_MAX_PLAUSIBLE_SUV = 200
_GREY = "vtkMRMLColorTableNodeGrey"
_INVERTED_GREY = "vtkMRMLColorTableNodeInvertedGrey"
_HEAT = "vtkMRMLPETProceduralColorNodePET-Heat"
_ROLE_LABEL_WIDTH = 32


def _get_axial_composite_node() -> Node:
    return slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()


def _add_colour_legend(volume: Node, title: str, label_format: str) -> None:
    legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
    legend.SetSaveWithScene(volume.GetSaveWithScene())
    legend.SetTitleText(title)
    legend.SetLabelFormat(label_format)
    legend.SetSize(0.11, 0.5)
    legend.SetViewNodeIDs([slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode().GetID()])


def _set_pet_display(pet: Node, is_overlay: bool) -> None:
    """Use heat colours for an overlay and inverted grey otherwise, unless the user chose others."""
    display = pet.GetImageData() and pet.GetDisplayNode()
    colours, other_colours = (_HEAT, _INVERTED_GREY) if is_overlay else (_INVERTED_GREY, _HEAT)
    if not display or display.GetColorNodeID() not in (_GREY, other_colours):
        return
    maximum = pet.GetImageData().GetScalarRange()[1]
    display.SetAndObserveColorNodeID(colours)
    display.AutoWindowLevelOff()
    display.SetApplyThreshold(is_overlay)
    if is_overlay:
        display.SetWindowLevelMinMax(0, 1.3 * maximum)
        display.SetThreshold(_PET_THRESHOLD_FRACTION * maximum, maximum)
    elif get_volume_unit(pet) == "SUV" or _SUV_WINDOW_MAX < maximum < _MAX_PLAUSIBLE_SUV:
        display.SetWindowLevelMinMax(0, _SUV_WINDOW_MAX)
    else:
        display.SetWindowLevelMinMax(0, maximum)


def _create_suv_input(name: str, label: str, unit: str, maximum: float) -> Widget:
    tooltip = (
        "For a PET whose DICOM header lacks this value. It applies to the next "
        "'Convert to SUV' or 'Open a patient directory'."
    )
    spin_box = set_object_name(qt.QDoubleSpinBox(), name, tooltip)
    spin_box.setRange(0, maximum)
    spin_box.decimals = 1
    spin_box.suffix = f" {unit}"
    spin_box.specialValueText = f"{label}: from DICOM"
    return spin_box


class ImagesSection:
    """A volume selector for each role, the PET controls, and the buttons that load a patient."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._patient = session.patient
        self._shown_images: dict[str, Node] | None = None
        self._shown_dose: Node = None
        self._has_feature_map = False
        self._are_suv_inputs_requested = False
        # Loading a volume puts it in the slice views, which changes `unassigned_volume`.
        self._composite_observer_tag = _get_axial_composite_node().AddObserver(
            vtk.vtkCommand.ModifiedEvent, lambda *_: session.on_wake()
        )
        self.widget, layout = create_section("Images")
        self._selectors = {role: self._create_selector(role) for role in ROLES}
        rows = {
            role: create_row(create_plain_label(role, _ROLE_LABEL_WIDTH), selector, stretch_index=1)
            for role, selector in self._selectors.items()
            if role != "DOSE"
        }
        layout.addWidget(rows["CT"])
        layout.addWidget(create_row(rows["PET"], rows["MR"]))
        self._add_pet_controls(layout)
        self._dose_row = DoseRow(self._patient, self._selectors["DOSE"], _ROLE_LABEL_WIDTH)
        layout.addWidget(self._dose_row.widget)
        open_button = create_button(
            "openFolder",
            "Open a patient directory…",
            "One patient's DICOM export with its RTSTRUCT or SEG, or their NIfTI files.",
            self._open_directory,
        )
        sample_button = create_button(
            "sample",
            "Try a simulated patient",
            "A PET/CT phantom with GTVp and GTVn. Nothing is downloaded.",
            lambda: session.queue_command(commands.load_sample(session)),
        )
        chest_sample_button = create_button(
            "chestSample",
            "Try a simulated chest CT",
            "A chest phantom with a lung tumour to outline. Nothing is downloaded.",
            lambda: session.queue_command(commands.load_chest_sample(session)),
        )
        self._extra_images = ExtraImageRows(session, self.show_fused_images)
        layout.addWidget(self._extra_images.widget)
        layout.addWidget(create_row(open_button, self._extra_images.add_button, stretch_index=0))
        self._sample_row = create_row(sample_button, chest_sample_button)
        layout.addWidget(self._sample_row)

    def _create_selector(self, role: str) -> Widget:
        selector = make_shrinkable(set_object_name(slicer.qMRMLNodeComboBox(), f"image{role}"))
        selector.nodeTypes = ["vtkMRMLScalarVolumeNode"]
        selector.showChildNodeTypes = selector.addEnabled = selector.removeEnabled = False
        selector.noneEnabled = True
        selector.setMRMLScene(self._patient.scene)
        # Unlike currentNodeChanged, nodeActivated is emitted only for user input.
        selector.nodeActivated.connect(lambda node: self._patient.assign_image(role, node))
        return selector

    def _add_pet_controls(self, layout: Widget) -> None:
        self._unit_label = set_object_name(create_plain_label(), "petUnit")
        self._suv_check_box = set_object_name(
            qt.QCheckBox("It is SUV"), "isSuv", "Declare that the PET is in body-weight SUV."
        )
        self._suv_check_box.clicked.connect(
            lambda *_: declare_suv(self._patient.get_node("PET"), self._suv_check_box.checked)
        )
        self._opacity_slider = slider = set_object_name(
            qt.QSlider(qt.Qt.Horizontal), "fusion", "Opacity of the PET or dose overlay."
        )
        slider.setRange(0, 100)
        slider.value = _DEFAULT_PET_OPACITY_PERCENT
        slider.valueChanged.connect(
            lambda *_: slicer.util.setSliceViewerLayers(foregroundOpacity=slider.value / 100)
        )
        self._pet_row = create_row(
            create_plain_label(width=_ROLE_LABEL_WIDTH),
            self._unit_label,
            self._suv_check_box,
            slider,
            stretch_index=3,
        )
        self._conversion_label = create_rich_label("petConversion")
        self._conversion_label.linkActivated.connect(lambda *_: self._request_suv_inputs())
        self._conversion_label.indent = 36
        self._weight_input = _create_suv_input("petWeight", "Weight", "kg", WEIGHT_RANGE_KG[1])
        self._dose_input = _create_suv_input("petDose", "Dose", "MBq", DOSE_RANGE_MBQ[1])
        self._suv_inputs_row = create_row(
            create_plain_label(width=_ROLE_LABEL_WIDTH), self._weight_input, self._dose_input
        )
        self._convert_button = create_button(
            "convertToSuv",
            "Convert to SUV",
            "Add a volume in body-weight SUV, from the PET's DICOM files.",
            self._convert_to_suv,
        )
        layout.addWidget(self._pet_row)
        layout.addWidget(self._conversion_label)
        layout.addWidget(self._suv_inputs_row)
        layout.addWidget(self._convert_button)

    def _request_suv_inputs(self) -> None:
        self._are_suv_inputs_requested = True
        self.refresh()

    def _refresh_suv_inputs(self, is_convertible: bool) -> None:
        """Show the weight and dose for a PET to convert, or once a message or the user asks for them."""
        if self._patient.images != self._shown_images:
            self._are_suv_inputs_requested = False
        self._are_suv_inputs_requested |= KEY_PREFIX in self._session.error_message
        has_value = bool(self._weight_input.value or self._dose_input.value)
        self._suv_inputs_row.visible = is_convertible or self._are_suv_inputs_requested or has_value

    def _open_directory(self) -> None:
        if directory := ask_for_directory(self.widget, "Select a patient's directory"):
            command = commands.open_directory(self._session, directory, self._pop_suv_overrides())
            self._session.queue_command(command)

    def _convert_to_suv(self) -> None:
        self._session.queue_command(
            commands.convert_to_suv(self._session, self._pop_suv_overrides())
        )

    def _pop_suv_overrides(self) -> SuvOverrides:
        """Read and reset the fields, so that their values never apply to the next patient."""
        overrides = SuvOverrides(
            weight_kg=self._weight_input.value or None, dose_mbq=self._dose_input.value or None
        )
        self._weight_input.value = self._dose_input.value = 0
        return overrides

    def remove_observer(self) -> None:
        """Stop observing the axial slice view."""
        _get_axial_composite_node().RemoveObserver(self._composite_observer_tag)

    def refresh(self) -> None:
        """Update the widgets, and the slice views if the assigned images have changed."""
        images = self._patient.images
        for role, selector in self._selectors.items():
            with block_signals(selector):
                selector.setCurrentNode(images.get(role))
        pet = images.get("PET")
        pet_unit = get_volume_unit(pet) if pet else None
        conversion = get_acquisition_record(pet).get("conversion", "") if pet else ""
        is_convertible = is_convertible_to_suv(pet)
        self._sample_row.visible = not images
        self._pet_row.visible = bool(pet)
        self._unit_label.text = formatting.format_pet_unit(self._patient)
        self._conversion_label.text = f'{escape(conversion)} <a href="inputs">Change…</a>'
        self._conversion_label.visible = bool(conversion)
        self._convert_button.visible = is_convertible
        self._refresh_suv_inputs(is_convertible)
        self._suv_check_box.visible = not conversion and pet_unit in ("unknown", "SUV")
        self._suv_check_box.checked = pet_unit == "SUV"
        self._opacity_slider.enabled = len(images) > 1
        self._dose_row.refresh()
        is_shown = (images, self._dose_row.shown_dose) == (self._shown_images, self._shown_dose)
        if not is_shown and self._session.is_module_active:
            self.show_fused_images()
        self._extra_images.refresh()

    @property
    def unassigned_volume(self) -> Node:
        """The scan in the axial view if it is not one of the patient's images, else None."""
        background = _get_axial_composite_node().GetNodeReference("backgroundVolume")
        return background if self._patient.is_unassigned_volume(background) else None

    def switch_to_unassigned_volume(self) -> None:
        """Start a new patient whose only image is `unassigned_volume`."""
        volume = self.unassigned_volume
        self._patient.clear_patient()
        self._patient.assign_image(infer_role(volume) or "CT", volume)

    def overlay_feature_map(self, feature_map: Node) -> None:
        """Show `feature_map` as the foreground layer, or restore the PET if it is None."""
        if feature_map:
            slicer.util.setSliceViewerLayers(
                foreground=feature_map, foregroundOpacity=_FEATURE_MAP_OPACITY
            )
            _add_colour_legend(feature_map, "", "%.3g")
        elif self._has_feature_map and not self.unassigned_volume:
            self.show_fused_images()
        self._has_feature_map = bool(feature_map)

    def show_fused_images(self) -> None:
        """Show the reference image as the background layer and the dose or the PET over it."""
        had_images = bool(self._shown_images)
        self._shown_images, self._shown_dose = self._patient.images, self._dose_row.shown_dose
        background, pet = self._patient.reference_image, self._patient.get_node("PET")
        if not background:
            if had_images:
                slicer.util.setSliceViewerLayers(background=None, foreground=None)
            return
        foreground = pet if pet is not background else None
        if pet:
            _set_pet_display(pet, is_overlay=bool(foreground))
        if self._shown_dose and self._shown_dose is not background:
            foreground = self._shown_dose
            set_dose_display(foreground)
        is_new_background = (
            _get_axial_composite_node().GetBackgroundVolumeID() != background.GetID()
        )
        slicer.util.setSliceViewerLayers(
            background=background,
            foreground=foreground,
            label=None,
            foregroundOpacity=self._opacity_slider.value / 100,
            fit=is_new_background,
        )
        if foreground and foreground is self._shown_dose:
            _add_colour_legend(foreground, "Gy", "%.0f")
        if is_new_background and (position := get_initial_position(background)):
            jump_to_point(position, should_centre=False)
