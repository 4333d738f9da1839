"""The protocol editor. Each change re-extracts the open patient's features."""

from functools import partial

import qt

from radiomics_outcome.features.catalogue import load_catalogue

from ..presenters import commands, protocol_form
from ..presenters.protocol_form import ProtocolForm
from ..presenters.session import Session
from .widgets import (
    Widget,
    add_action,
    ask_for_file,
    create_button,
    create_column,
    create_combo_box,
    create_menu_button,
    create_plain_label,
    create_row,
    create_wrapped_label,
    make_shrinkable,
    set_combo_box_items,
    set_object_name,
)

# The keys of both dictionaries are fields of `ProtocolForm`.
_COMBO_BOX_ITEMS = {
    "conventions": {"ibsi": "IBSI", "pyradiomics": "pyradiomics"},
    "interpolator": {
        "sitkLinear": "linear",
        "sitkBSpline": "cubic spline",
        "sitkNearestNeighbor": "nearest",
    },
    "bins": {"binWidth": "fixed width", "binCount": "fixed count"},
}
_PLACEHOLDERS = {
    "spacing": "no resampling",
    "bin_size": "",
    "bin_start": "from the minimum",
    "intensity_range": "all, or such as -1000 400",
    "sigmas": "",
}
_LABEL_WIDTH = 104
_MAX_NAMES_IN_BUTTON = 3


def _format_selection(names: list[str]) -> str:
    text = ", ".join(names[:_MAX_NAMES_IN_BUTTON])
    hidden_count = len(names) - _MAX_NAMES_IN_BUTTON
    return f"{text} and {hidden_count} more" if hidden_count > 0 else text


class ProtocolEditor:
    """A form for one part of `PanelState.edited_protocol`, hidden while no protocol is edited."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._part_index = 0
        self._shown_form: ProtocolForm | None = None
        self._fields = fields = self._create_fields()
        self._part_combo_box = create_combo_box(
            "protocol part",
            "A protocol has one part per image or discretisation.",
            self._select_part,
        )
        self._rows = {}
        for label, widgets in {
            "Part": [self._part_combo_box],
            "Conventions": [fields["conventions"]],
            "Spacing (mm)": [fields["spacing"], fields["interpolator"]],
            "Bins": [fields["bins"], fields["bin_size"], fields["bin_start"]],
            "Intensity range": [fields["intensity_range"]],
            "Image types": [fields["image_types"]],
            "LoG sigma (mm)": [fields["sigmas"]],
            "Families": [fields["families"]],
        }.items():
            self._rows[label] = row = create_row(create_plain_label(label, _LABEL_WIDTH), *widgets)
            for widget in widgets:
                row.layout().setStretchFactor(widget, 1)
        self._grey_levels_label = create_wrapped_label("greyLevels")
        save_button = create_button(
            "saveProtocol", "Save…", "Save the protocol as a YAML file.", self._save_protocol
        )
        save_row = create_row(self._grey_levels_label, save_button, stretch_index=0)
        self.widget = create_column(*self._rows.values(), save_row, spacing=3)

    def _create_fields(self) -> dict[str, Widget]:
        """Return a widget for each field of `ProtocolForm`."""
        fields = {
            name: create_combo_box(f"protocol {name}", "", partial(self._set_field, name))
            for name in _COMBO_BOX_ITEMS
        }
        for name, placeholder in _PLACEHOLDERS.items():
            fields[name] = make_shrinkable(set_object_name(qt.QLineEdit(), f"protocol {name}"))
            fields[name].placeholderText = placeholder
            fields[name].editingFinished.connect(partial(self._commit_text, name))
        for name, options in (
            ("image_types", list(protocol_form.IMAGE_TYPES)),
            ("families", list(load_catalogue())),
        ):
            populate_menu = partial(self._populate_menu, name, options)
            fields[name] = make_shrinkable(
                create_menu_button(f"protocol {name}", "", populate_menu)
            )
        return fields

    def _read_form(self) -> ProtocolForm:
        parts = self._session.patient.state.edited_protocol["parts"]
        return protocol_form.read_form(parts[self._part_index])

    def _select_part(self, index_text: str) -> None:
        self._part_index = int(index_text)
        self.refresh()

    def _commit_text(self, name: str) -> None:
        field = self._fields[name]
        if field.modified:
            field.modified = False
            self._set_field(name, field.text)

    def _set_field(self, name: str, value: object) -> None:
        def update_protocol() -> None:
            form = self._read_form()
            setattr(form, name, value)
            with self._session.patient.edit_state() as state:
                state.edited_protocol = protocol_form.apply_form(
                    state.edited_protocol, self._part_index, form
                )

        # Force the next refresh, which restores the stored value if `value` is invalid.
        self._shown_form = None
        self._session.run_change(update_protocol)

    def _populate_menu(self, name: str, options: list[str], menu: Widget) -> None:
        selected = getattr(self._read_form(), name)
        for option in options:
            toggled = [other for other in options if (other in selected) != (other == option)]
            add_action(menu, option, partial(self._set_field, name, toggled), option in selected)

    def _save_protocol(self) -> None:
        if path := ask_for_file(
            self.widget, "Save the protocol", "Protocols (*.yaml)", "protocol.yaml"
        ):
            self._session.queue_command(commands.save_protocol(self._session, path))

    def refresh(self) -> None:
        """Update the widgets from the edited protocol and the latest grey level counts."""
        state, results = self._session.patient.state, self._session.results
        self.widget.visible = bool(state.edited_protocol and not state.model)
        if not state.edited_protocol:
            return
        labels = protocol_form.format_part_labels(state.edited_protocol)
        self._part_index = min(self._part_index, len(labels) - 1)
        part_items = [(str(index), label) for index, label in enumerate(labels)]
        set_combo_box_items(self._part_combo_box, part_items, str(self._part_index))
        self._rows["Part"].visible = len(labels) > 1
        self._grey_levels_label.text = protocol_form.format_grey_levels(results)
        self._grey_levels_label.enabled = "table" not in results.stale
        if (form := self._read_form()) == self._shown_form:
            return
        self._shown_form = form
        for name, field in self._fields.items():
            value = getattr(form, name)
            if name in _COMBO_BOX_ITEMS:
                items = {value: value} | _COMBO_BOX_ITEMS[name]
                set_combo_box_items(field, list(items.items()), value)
            elif isinstance(value, list):
                field.text = _format_selection(value)
            else:
                field.text = value
        self._rows["LoG sigma (mm)"].visible = "LoG" in form.image_types
        self._fields["interpolator"].enabled = bool(form.spacing)
        self._fields["bin_start"].visible = form.conventions == "ibsi" and form.bins == "binWidth"
