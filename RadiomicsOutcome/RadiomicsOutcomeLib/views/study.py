"""The Study tab: select a task, its tables and their outcome, and run it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt
import slicer

from ..presenters import commands
from ..presenters.study import StudyPresenter
from ..presenters.study_form import format_tables_text, get_visible_rows, list_combo_box_items
from ..presenters.study_options import get_report_directory
from ..presenters.study_plan import TASKS, StudySettings
from .study_controls import (
    ADVANCED_SECTION,
    COMBO_BOX_TOOLTIPS,
    FILE_BUTTONS,
    LAYOUT,
    OPEN_BUTTONS,
    TEXT_FIELDS,
)
from .study_menus import StudyMenus
from .widgets import (
    Widget,
    add_row,
    ask_for_file,
    create_button,
    create_combo_box,
    create_rich_label,
    create_row,
    create_section,
    create_wrapped_label,
    escape_mnemonics,
    make_shrinkable,
    set_combo_box_items,
    set_object_name,
)

# The save dialog's title and name filter, by the output's suffix.
_SAVE_DIALOGS = {
    ".romodel": ("Save the model", "Models (*.romodel)"),
    ".study": ("Name the study", "Studies (*.study)"),
    ".csv": ("Save the table", "Tables (*.csv *.tsv *.xlsx)"),
}


class StudyTab:
    """The widgets of the Study tab, in `sections`.

    Args:
        study: The tab's presenter.
        show_patient_tab: Called when the user applies the resulting model to the open patient.
    """

    def __init__(self, study: StudyPresenter, show_patient_tab: Callable[[], None]) -> None:
        self._study = study
        self._session = study.session
        self._show_patient_tab = show_patient_tab
        self._menus = StudyMenus(study)
        self._controls = self._create_controls() | self._menus.buttons
        self._section_by_title: dict[str, Widget] = {}
        self._row_by_label: dict[str, Widget] = {}
        for title, rows in LAYOUT.items():
            self._section_by_title[title], layout = create_section(title)
            for label, names in rows.items():
                widgets = [self._controls[name] for name in names]
                self._row_by_label[label] = _add_settings_row(layout, label, widgets)
        self._section_by_title[ADVANCED_SECTION].collapsed = True
        self.sections = [*self._section_by_title.values(), self._create_result_section()]
        self._cohort_label = create_wrapped_label("studyCohort")
        self.sections[0].layout().addWidget(self._cohort_label)

    def _create_controls(self) -> dict[str, Widget]:
        controls = {name: self._create_text_field(name) for name in TEXT_FIELDS}
        for name, spec in FILE_BUTTONS.items():
            select_file = partial(self._select_file, name, spec.name_filter)
            button = create_button(f"study {name}", "", spec.tooltip, select_file)
            controls[name] = make_shrinkable(button)
        for name, tooltip in COMBO_BOX_TOOLTIPS.items():
            on_select = partial(self._set_setting, name)
            controls[name] = create_combo_box(f"study {name}", tooltip, on_select)
        for name, arguments in OPEN_BUTTONS.items():
            controls[name] = create_button(
                name, "Open…", "", partial(self._select_file, *arguments)
            )
        return controls

    def _create_text_field(self, name: str) -> Widget:
        placeholder, tooltip = TEXT_FIELDS[name]
        field = set_object_name(qt.QLineEdit(), f"study {name}", tooltip)
        field.placeholderText = placeholder
        field.editingFinished.connect(lambda: self._submit_text(name))
        return field

    def _create_result_section(self) -> Widget:
        self._run_button = create_button("train", "", "Choose the output file.", self._run_task)
        self._use_button = create_button("useModel", "Use on this patient", "", self._use_model)
        self._table_button = create_button("useTable", "Train on it", "", self._use_table)
        self._report_button = create_button("openReport", "Open the report", "", self._open_report)
        self._result_label = create_rich_label("studyResult")
        section, layout = create_section("Result")
        buttons = self._run_button, self._use_button, self._table_button, self._report_button
        layout.addWidget(create_row(*buttons))
        layout.addWidget(self._result_label)
        return section

    def _set_setting(self, name: str, value: object) -> None:
        if value != getattr(self._study.settings, name):
            self._study.update_settings(**{name: value})

    def _submit_text(self, name: str) -> None:
        field = self._controls[name]
        field.setModified(False)
        self._set_setting(name, field.text.strip())

    def _select_file(self, name: str, name_filter: str) -> None:
        if path := ask_for_file(self._run_button, "Open", name_filter):
            self._study.select_file(name, path)

    def _run_task(self) -> None:
        settings = self._study.settings
        name = (
            "recalibrated.romodel" if settings.recalibration else TASKS[settings.task].output_name
        )
        title, name_filter = _SAVE_DIALOGS[Path(name).suffix]
        path = ask_for_file(self._run_button, title, name_filter, name)
        if path and (name.endswith(".csv") or _confirm_report(path)):
            self._session.queue_command(self._study.run_task(path))

    def _use_model(self) -> None:
        if (result := self._study.result) and result.model_path:
            self._session.queue_command(commands.open_model(self._session, result.model_path))
            self._show_patient_tab()

    def _use_table(self) -> None:
        if (result := self._study.result) and result.table_path:
            self._study.train_on_table(result.table_path)

    def _open_report(self) -> None:
        if (result := self._study.result) and result.report_directory:
            path = result.report_directory / "report.html"
            qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))

    def refresh(self) -> None:
        """Update the widgets from the presenter."""
        self._study.follow_scene()
        self._refresh_controls()
        self._refresh_rows()
        self._refresh_result()

    def _refresh_controls(self) -> None:
        study, settings, controls = self._study, self._study.settings, self._controls
        for name, spec in FILE_BUTTONS.items():
            path = getattr(settings, name)
            controls[name].text = escape_mnemonics(_format_path(path) or spec.placeholder)
        for name, items in list_combo_box_items(study).items():
            set_combo_box_items(controls[name], list(items.items()), getattr(settings, name))
        for name in TEXT_FIELDS:
            field, text = controls[name], getattr(settings, name)
            if field.text != text and not field.isModified():
                field.text = text
        for name in ("time_unit", "split"):
            controls[name].visible = study.has_times
        self._menus.refresh()
        self._cohort_label.text = text = format_tables_text(study)
        self._cohort_label.visible = bool(text)

    def _refresh_rows(self) -> None:
        visible_labels = get_visible_rows(self._study)
        for label, row in self._row_by_label.items():
            row.visible = label in visible_labels
        for title, section in self._section_by_title.items():
            if visible_labels.isdisjoint(LAYOUT[title]):
                section.visible = False
        # The title names the settings in effect, since the section is usually collapsed.
        values, defaults = vars(self._study.settings), vars(StudySettings())
        changed_labels = [
            label
            for label, names in LAYOUT[ADVANCED_SECTION].items()
            if label in visible_labels and any(values.get(n) != defaults.get(n) for n in names)
        ]
        listed = ", ".join([*changed_labels[:3], *["…"] * (len(changed_labels) > 3)])
        title = f"{ADVANCED_SECTION}: {listed}" if listed else ADVANCED_SECTION
        self._section_by_title[ADVANCED_SECTION].text = title

    def _refresh_result(self) -> None:
        study, task, result = self._study, self._study.settings.task, self._study.result
        self._result_label.text = study.result_html
        self._run_button.text = TASKS[task].button_text
        self._run_button.enabled = not (study.missing_input or self._session.is_busy)
        self._use_button.visible = TASKS[task].output_name.endswith(".romodel")
        self._use_button.enabled = bool(result and result.model_path)
        self._table_button.visible = task == "stack"
        self._table_button.enabled = bool(result)
        self._report_button.visible = task not in ("stack", "ensemble", "add_centre")
        self._report_button.enabled = bool(result and result.report_directory)


def _format_path(path: str) -> str:
    """Return a file's name, with its directory's if every study has a file of that name."""
    name = Path(path).name
    return f"{Path(path).parent.name}/{name}" if name == "rerun.json" else name


def _confirm_report(path: str) -> bool:
    """Ask before replacing the report beside `path`, unless the save dialog has just asked."""
    directory = get_report_directory(path)
    if Path(path).exists() or not (directory / "report.html").exists():
        return True
    return bool(slicer.util.confirmYesNoDisplay(f"Replace the report in {directory.name}?"))


def _add_settings_row(layout: Widget, label: str, widgets: list[Widget]) -> Widget:
    row = add_row(layout, label, *widgets)
    if isinstance(widgets[-1], qt.QComboBox):
        row.layout().setStretchFactor(widgets[-1], 1)
    return row
