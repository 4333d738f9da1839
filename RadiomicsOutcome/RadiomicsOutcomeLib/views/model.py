"""The Model section: a model with its card and clinical inputs, or else a protocol."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from radiomics_outcome.ipc.replies import PresetsReply

from ..presenters import commands, formatting
from ..presenters.clinical_form import merge_clinical_inputs
from ..presenters.model_list import group_models, select_model, toggle_compared_model
from ..presenters.panel_state import PROTOCOL_VERSION
from ..presenters.session import Session
from .clinical_form import ClinicalForm
from .model_selector import ModelSelector
from .protocol_editor import ProtocolEditor
from .widgets import (
    Widget,
    add_action,
    ask_for_file,
    create_button,
    create_combo_box,
    create_menu_button,
    create_plain_label,
    create_rich_label,
    create_row,
    create_section,
    escape_mnemonics,
    set_combo_box_items,
)

MODEL_FILTER = "Models (*.romodel *.yaml *.yml)"
PROTOCOL_FILTER = "Protocols (*.yaml *.yml *.json)"
_ENGINE_LABELS = {"builtin": "Built-in engine", "pyradiomics": "pyradiomics"}
_LABEL_WIDTH = 56


def list_protocol_items(presets: PresetsReply | None, current_protocol: str) -> dict[str, str]:
    """Return the labels, by value, of the default, the built-in protocols and `current_protocol`."""
    items = {"": "The built-in protocol of each image"}
    if presets:
        for name, protocol in presets["protocols"].items():
            items[name] = f"{name}: {protocol['description']}"
    items.setdefault(current_protocol, Path(current_protocol).name)
    return items


class ModelSection:
    """The model selector, followed by the model's controls or, without one, the protocol's.

    Args:
        session: The panel's session.
        on_toggle_card: Called when the user opens or closes the card.
    """

    def __init__(self, session: Session, on_toggle_card: Callable[[], None]) -> None:
        self._session = session
        self._patient = session.patient
        self._on_toggle_card = on_toggle_card
        self.widget, layout = create_section("Model")
        self._selector = ModelSelector(self._select_model)
        open_button = create_button("openModel", "Open…", "Use a model file.", self._open_model)
        layout.addWidget(create_row(self._selector.widget, open_button, stretch_index=0))
        self._add_protocol_controls(layout)
        self._add_model_controls(layout)

    def _add_protocol_controls(self, layout: Widget) -> None:
        self._protocol_combo_box = create_combo_box(
            "protocol",
            "The preprocessing and the features to extract.",
            partial(self._set_state_field, "protocol"),
        )
        open_button = create_button(
            "openProtocol",
            "Open…",
            "Use a protocol or a pyradiomics parameter file.",
            self._open_protocol,
        )
        open_button.maximumWidth = 62
        self._edit_button = create_button(
            "editProtocol",
            "Edit",
            "Edit the protocol here; click again to discard the changes.",
            self._toggle_protocol_editor,
        )
        self._edit_button.checkable = True
        self._edit_button.maximumWidth = 48
        self._protocol_row = create_row(
            create_plain_label("Protocol", _LABEL_WIDTH),
            self._protocol_combo_box,
            open_button,
            self._edit_button,
            stretch_index=1,
        )
        self._protocol_editor = ProtocolEditor(self._session)
        self._engine_combo_box = create_combo_box(
            "engine",
            "The implementation that computes the features.",
            partial(self._set_state_field, "engine"),
        )
        self._engine_row = create_row(
            create_plain_label("Engine", _LABEL_WIDTH), self._engine_combo_box, stretch_index=1
        )
        for widget in (self._protocol_row, self._protocol_editor.widget, self._engine_row):
            layout.addWidget(widget)

    def _add_model_controls(self, layout: Widget) -> None:
        self._requirements_label = create_rich_label("modelNeeds")
        self._form = ClinicalForm(self._patient)
        self._card_button = create_button(
            "showCard",
            "Model card",
            "The model's population, performance, calibration and limitations.",
            self._on_toggle_card,
        )
        self._card_button.checkable = True
        compare_button = create_menu_button(
            "compare", "Score this patient with other models too.", self._populate_compare_menu
        )
        compare_button.text = "Compare with"
        self._attention_button = create_button(
            "attention",
            "Attention map",
            "Compute the network's attention map (VarGrad). It needs PyTorch, and takes minutes.",
            lambda: self._session.queue_command(commands.compute_attention_map(self._session)),
        )
        self._model_row = create_row(self._card_button, compare_button, self._attention_button)
        self._card_label = create_rich_label("modelCard")
        for widget in (
            self._model_row,
            self._requirements_label,
            self._card_label,
            self._form.widget,
        ):
            layout.addWidget(widget)

    @property
    def is_card_open(self) -> bool:
        """Whether the selected model's card is shown."""
        return bool(self._card_button.checked)

    def _select_model(self, name: str) -> None:
        with self._patient.edit_state() as state:
            select_model(state, name)

    def _set_state_field(self, field_name: str, value: str) -> None:
        """Set the protocol or the engine, and reset the fields that depend on it."""
        with self._patient.edit_state() as state:
            setattr(state, field_name, value)
            state.feature_map = ""
            if field_name == "protocol":
                state.edited_protocol = {}
                state.protocol_version = PROTOCOL_VERSION

    def _toggle_protocol_editor(self) -> None:
        state = self._patient.state
        if state.edited_protocol:
            self._set_state_field("protocol", state.protocol)
        else:
            self._session.queue_command(commands.edit_protocol(self._session))

    def _open_model(self) -> None:
        if path := ask_for_file(self.widget, "Open a model", MODEL_FILTER):
            self._session.queue_command(commands.open_model(self._session, path))

    def _open_protocol(self) -> None:
        if path := ask_for_file(self.widget, "Open a protocol", PROTOCOL_FILTER):
            self._session.queue_command(commands.open_protocol(self._session, path))

    def _toggle_compared_model(self, name: str) -> None:
        with self._patient.edit_state() as state:
            toggle_compared_model(state, name)

    def _set_compared_models(self, names: list[str]) -> None:
        with self._patient.edit_state() as state:
            state.compared = names

    def _populate_compare_menu(self, menu: Widget) -> None:
        """List the selected model's group first, with an action that compares all of it."""
        state = self._patient.state
        groups = group_models(self._patient, self._session.models)
        selected_model = self._session.models.get(state.model)
        selected_heading = selected_model["group_heading"] if selected_model else ""
        if state.compared:
            add_action(menu, "No comparison", partial(self._set_compared_models, []))
        for heading in sorted(groups, key=lambda heading: heading != selected_heading):
            entries = [entry for entry in groups[heading] if entry.name != state.model]
            if not entries:
                continue
            menu.addSection(escape_mnemonics(heading))
            if heading == selected_heading and len(entries) > 1:
                names = [entry.name for entry in entries]
                add_action(menu, "All of this group", partial(self._set_compared_models, names))
            for entry in entries:
                toggle = partial(self._toggle_compared_model, entry.name)
                add_action(menu, entry.label, toggle, entry.name in state.compared)

    def refresh(self) -> None:
        """Update the widgets from the panel state and the loaded models."""
        session, state = self._session, self._patient.state
        self._selector.show_groups(group_models(self._patient, session.models), state.model)
        protocol_items = list_protocol_items(session.presets, state.protocol)
        if state.edited_protocol:
            protocol_items[state.protocol] = "Edited below"
        set_combo_box_items(self._protocol_combo_box, list(protocol_items.items()), state.protocol)
        available_engines = session.presets["engines"] if session.presets else []
        engines = {name: _ENGINE_LABELS[name] for name in (*available_engines, state.engine)}
        set_combo_box_items(self._engine_combo_box, list(engines.items()), state.engine)
        self._edit_button.checked = bool(state.edited_protocol)
        self._protocol_editor.refresh()
        self._protocol_row.visible = not state.model
        self._engine_row.visible = not state.model and len(engines) > 1

        model = session.models.get(state.model)
        self._model_row.visible = self._requirements_label.visible = bool(state.model)
        self._attention_button.visible = bool(model and model["explainable"])
        self._attention_button.enabled = bool(session.results.risk) and not session.has_commands
        self._card_label.visible = bool(model) and self._card_button.checked
        self._requirements_label.text = formatting.format_model_requirements(model) if model else ""
        self._card_label.text = formatting.format_model_card(model) if model else ""
        names = [name for name in (state.model, *state.compared) if name in session.models]
        self._form.show_inputs(merge_clinical_inputs(session.models[name] for name in names))
