"""The dose's row in the Images section, and its colours in the slice views."""

import qt

from ..presenters.patient import PatientPresenter
from ..presenters.region_sources import VOLUME_CLASS, is_from_previous_patient, list_user_nodes
from ..scene.geometry import Node
from ..scene.roles import infer_role
from .widgets import Widget, create_plain_label, create_row, set_object_name

_GREY = "vtkMRMLColorTableNodeGrey"
_RAINBOW = "vtkMRMLColorTableNodeFileColdToHotRainbow.txt"
# Doses under this fraction of the maximum are transparent.
_THRESHOLD_FRACTION = 0.1


def set_dose_display(dose: Node) -> None:
    """Show `dose` as a colour wash, unless the user chose other colours."""
    display = dose.GetImageData() and dose.GetDisplayNode()
    if not display or display.GetColorNodeID() != _GREY:
        return
    maximum = dose.GetImageData().GetScalarRange()[1]
    display.SetAndObserveColorNodeID(_RAINBOW)
    display.AutoWindowLevelOff()
    display.SetWindowLevelMinMax(0, maximum)
    display.SetThreshold(_THRESHOLD_FRACTION * maximum, 2 * maximum)
    display.ApplyThresholdOn()


class DoseRow:
    """The dose's selector and its check box, which are hidden until a volume could be a dose.

    Args:
        patient: The open patient.
        selector: The volume selector of the role DOSE.
        label_width: The width in pixels of the other roles' labels.
    """

    def __init__(self, patient: PatientPresenter, selector: Widget, label_width: int) -> None:
        self._patient = patient
        tooltip = (
            "Overlay the dose, and plot its dose-volume histogram. Clear it to see the PET and "
            "the model's plot."
        )
        self._check_box = set_object_name(qt.QCheckBox("Show DVH"), "showDose", tooltip)
        self._check_box.clicked.connect(lambda *_: self._store_visibility())
        label = create_plain_label("Dose", label_width)
        self.widget = create_row(label, selector, self._check_box, stretch_index=1)
        self.widget.visible = False

    def _store_visibility(self) -> None:
        with self._patient.edit_state() as state:
            state.show_dose = bool(self._check_box.checked)

    @property
    def shown_dose(self) -> Node:
        """The dose to overlay, or None."""
        return next(iter(self._patient.doses), None) if self._patient.state.show_dose else None

    def refresh(self) -> None:
        """Update the check box, and the row's visibility."""
        patient = self._patient
        self._check_box.checked = patient.state.show_dose
        self._check_box.enabled = bool(patient.doses)
        self.widget.visible = bool(patient.doses) or any(
            patient.is_unassigned_volume(volume)
            and not is_from_previous_patient(volume)
            and infer_role(volume) in (None, "DOSE")
            for volume in list_user_nodes(patient.scene, VOLUME_CLASS)
        )
