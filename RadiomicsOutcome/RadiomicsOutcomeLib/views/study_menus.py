"""The Study tab's menu buttons, for the settings that hold several values."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt

from ..presenters.study import StudyPresenter
from ..presenters.study_form import (
    format_menu_captions,
    list_model_choices,
    list_recipe_choices,
    list_value_choices,
)
from ..presenters.study_storage import is_missing_file
from .model import MODEL_FILTER
from .study_controls import RECIPE_FILTER, TABLE_FILTER
from .widgets import (
    Widget,
    add_action,
    ask_for_file,
    create_menu_button,
    escape_mnemonics,
    make_shrinkable,
)


class StudyMenus:
    """The menu buttons, in `buttons` by name."""

    def __init__(self, study: StudyPresenter) -> None:
        self._study = study
        inputs_tooltip = "Only the selected clinical columns are used."
        menus: dict[str, tuple[str, Callable[[Widget], None]]] = {
            "inputs": (inputs_tooltip, partial(self._populate_column_menu, "inputs")),
            "compare": (inputs_tooltip, partial(self._populate_column_menu, "inputs")),
            "subgroups": (
                "Also report the performance in each level of these columns.",
                partial(self._populate_column_menu, "subgroups"),
            ),
            "values": (
                "Needed if the outcome has more than two values.",
                self._populate_value_menu,
            ),
            "repeats": (
                "Feature tables of repeated measurements of the same patients.",
                self._populate_repeat_menu,
            ),
            "recipes": (
                "Two or more. All use the folds of the first.",
                partial(self._populate_file_menu, "recipes", list_recipe_choices, RECIPE_FILTER),
            ),
            "models": (
                "Two or more.",
                partial(self._populate_file_menu, "models", list_model_choices, MODEL_FILTER),
            ),
            "centres": ("A table for each centre.", self._populate_centre_menu),
        }
        self.buttons = {
            name: make_shrinkable(create_menu_button(f"study {name}", tooltip, populate_menu))
            for name, (tooltip, populate_menu) in menus.items()
        }

    def refresh(self) -> None:
        """Update the captions from the presenter."""
        for name, text in format_menu_captions(self._study).items():
            self.buttons[name].text = escape_mnemonics(text)

    def _set_setting(self, name: str, value: object) -> None:
        self._study.update_settings(**{name: value})

    def _ask_for_file(self, name_filter: str) -> str:
        return ask_for_file(self.buttons["centres"], "Open", name_filter)

    def _toggle_item(self, name: str, item: str) -> None:
        items = getattr(self._study.settings, name)
        others = [other for other in items if other != item]
        self._set_setting(name, others if item in items else [*others, item])

    def _add_file(self, name: str, name_filter: str) -> None:
        """Append a file to the list `name`, or put it in place of a missing file of that name."""
        if path := self._ask_for_file(name_filter):
            paths = [
                path if is_missing_file(other) and Path(other).name == Path(path).name else other
                for other in getattr(self._study.settings, name)
            ]
            self._set_setting(name, list(dict.fromkeys([*paths, path])))

    def _populate_file_menu(
        self,
        name: str,
        list_choices: Callable[[StudyPresenter], dict[str, str]],
        name_filter: str,
        menu: Widget,
    ) -> None:
        add_action(menu, "Add a file…", partial(self._add_file, name, name_filter))
        selected = getattr(self._study.settings, name)
        for item, label in list_choices(self._study).items():
            add_action(menu, label, partial(self._toggle_item, name, item), item in selected)

    def _populate_column_menu(self, setting_name: str, menu: Widget) -> None:
        settings = self._study.settings
        selected = getattr(settings, setting_name)
        outcome_columns = settings.time, settings.censoring_time, settings.status
        for name, column in self._study.columns.items():
            if name not in outcome_columns and (setting_name == "inputs" or column["values"]):
                toggle = partial(self._set_setting, setting_name, sorted({*selected} ^ {name}))
                add_action(menu, name, toggle, name in selected)

    def _populate_value_menu(self, menu: Widget) -> None:
        settings = self._study.settings
        for (value, meaning), label in list_value_choices(self._study).items():
            meanings = settings.toggle_meaning(value, meaning)
            assign = partial(self._set_setting, "value_meanings", meanings)
            add_action(menu, label, assign, settings.value_meanings.get(value) == meaning)

    def _populate_repeat_menu(self, menu: Widget) -> None:
        for name, source in (
            ("retest", "a repeated scan"),
            ("delineations", "a reader's contours"),
        ):
            for path in getattr(self._study.settings, name):
                add_action(menu, Path(path).name, partial(self._toggle_item, name, path), True)
            add_table = partial(self._add_file, name, TABLE_FILTER)
            add_action(menu, f"Add the features of {source}…", add_table)
        add_action(menu, "Choose the cohort file…", self._select_contours)

    def _select_contours(self) -> None:
        if path := self._ask_for_file(TABLE_FILTER):
            self._set_setting("contours", path)

    def _populate_centre_menu(self, menu: Widget) -> None:
        add_action(menu, "Add a centre's table…", self._add_centre)
        for name in self._study.settings.centres:
            menu.addSeparator()
            add_action(menu, f"Join a clinical table to {name}…", partial(self._join_table, name))
            add_action(menu, f"Rename {name}…", partial(self._rename_centre, name))
            add_action(menu, f"Remove {name}", partial(self._remove_centre, name))

    def _add_centre(self) -> None:
        if path := self._ask_for_file(TABLE_FILTER):
            self._set_setting("centres", self._study.settings.add_centre(path))

    def _join_table(self, name: str) -> None:
        if path := self._ask_for_file(TABLE_FILTER):
            centres = self._study.settings.centres
            self._set_setting("centres", centres | {name: [centres[name][0], path]})

    def _rename_centre(self, name: str) -> None:
        text = qt.QInputDialog.getText(
            self.buttons["centres"], "Rename", "The centre's name:", qt.QLineEdit.Normal, name
        )
        self._study.session.run_change(lambda: self._study.rename_centre(name, text.strip()))

    def _remove_centre(self, name: str) -> None:
        centres = self._study.settings.centres
        self._set_setting("centres", {key: centres[key] for key in centres if key != name})
