"""The fields of the clinical inputs, in two columns."""

import qt

from radiomics_outcome.ipc.replies import ClinicalInputSummary

from ..presenters.clinical_form import (
    format_field_label,
    get_clinical_value,
    list_level_items,
    record_value_units,
    set_clinical_value,
)
from ..presenters.patient import PatientPresenter
from .widgets import (
    Widget,
    create_column,
    create_combo_box,
    create_wrapped_label,
    set_combo_box_items,
    set_object_name,
)

_FIELD_WIDTH = 92


class ClinicalForm:
    """Binds a field for each clinical input to the values of `patient`."""

    def __init__(self, patient: PatientPresenter) -> None:
        self._patient = patient
        self._inputs: list[ClinicalInputSummary] = []
        self._fields: list[Widget] = []
        self._grid: Widget = None
        self.widget = create_column(spacing=0)

    def show_inputs(self, inputs: list[ClinicalInputSummary]) -> None:
        """Show a field for each of `inputs`, with its stored value."""
        if inputs != self._inputs:
            self._inputs = inputs
            self._rebuild_grid()
        self.widget.visible = bool(inputs)
        state = self._patient.state
        record_value_units(state, inputs)
        if state.value_units != self._patient.state.value_units:
            with self._patient.edit_state() as stored_state:
                stored_state.value_units = state.value_units
        for clinical_input, field in zip(inputs, self._fields):
            value = get_clinical_value(state, clinical_input)
            if levels := clinical_input["levels"]:
                set_combo_box_items(field, list_level_items(levels, value), value)
            elif field.text.strip() != value:
                field.text = value

    def _rebuild_grid(self) -> None:
        if self._grid:
            self._grid.setParent(None)
            self._grid.deleteLater()
        self._grid = qt.QWidget()
        layout = qt.QGridLayout(self._grid)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        self._fields = list(map(self._create_field, self._inputs))
        for index, (clinical_input, field) in enumerate(zip(self._inputs, self._fields)):
            row, side = divmod(index, 2)
            label = create_wrapped_label("")
            label.text = format_field_label(clinical_input)
            label.minimumWidth = 60
            label.alignment = qt.Qt.AlignRight | qt.Qt.AlignVCenter
            layout.addWidget(label, row, 2 * side)
            layout.addWidget(field, row, 2 * side + 1)
            layout.setColumnStretch(2 * side, 1)
        self.widget.layout().addWidget(self._grid)

    def _create_field(self, clinical_input: ClinicalInputSummary) -> Widget:
        def store_value(text: str) -> None:
            with self._patient.edit_state() as state:
                set_clinical_value(state, clinical_input, text)

        name = clinical_input["name"]
        if levels := clinical_input["levels"]:
            field = create_combo_box(f"value {name}", name, store_value)
            field.setSizePolicy(qt.QSizePolicy.Fixed, qt.QSizePolicy.Fixed)
            text_width = max(map(field.fontMetrics().horizontalAdvance, levels))
            field.view().minimumWidth = text_width + 40
        else:
            field = set_object_name(qt.QLineEdit(), f"value {name}", name)
            if value_range := clinical_input["range"]:
                field.placeholderText = "{:.3g} to {:.3g}".format(*value_range)
                field.toolTip += f": the model's range is {field.placeholderText}"
            field.textEdited.connect(store_value)
        field.setFixedWidth(_FIELD_WIDTH)
        return field
