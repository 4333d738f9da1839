"""The Cohort tab's review section: the list of patients, the decisions and the contour editor."""

from collections.abc import Callable
from functools import partial
from html import escape

import qt
import slicer

from radiomics_outcome.core.review import EXCLUSION_REASONS, Decision

from ..presenters import formatting
from ..presenters.cohort import CohortPresenter
from ..presenters.cohort_rows import FAILED, CohortRow
from ..presenters.coroutines import WorkerCoroutine
from ..presenters.reviewed_patient import ReviewedPatient
from . import layout as view_layout
from .editor import EmbeddedSegmentEditor
from .review_plot import ComponentPlot
from .widgets import (
    Widget,
    ask_for_directory,
    block_signals,
    create_button,
    create_column,
    create_combo_box,
    create_plain_label,
    create_row,
    create_section,
    create_wrapped_label,
    make_shrinkable,
    set_combo_box_items,
    set_object_name,
)

_ID_COLUMN, _STATUS_COLUMN, _DECISION_COLUMN, _MESSAGE_COLUMN = range(4)
_POLL_INTERVAL_MS = 2
_MIN_FIELD_MM = 120
_FIELD_PER_DIAMETER = 2
_REASON_ITEMS = [("", "Reason…"), *((reason, reason.capitalize()) for reason in EXCLUSION_REASONS)]
_GROUPINGS = ("centre", "scanner", "finding")


class ReviewSection:
    """The section's widgets, in `widget`.

    Args:
        cohort: The tab's presenter.
        show_images: Shows the current patient's images in the slice views.
        show_patient_tab: Called after a double-clicked patient has been loaded.
    """

    def __init__(
        self,
        cohort: CohortPresenter,
        show_images: Callable[[], None],
        show_patient_tab: Callable[[], None],
    ) -> None:
        self._cohort, self._review, self._session = cohort, cohort.review, cohort.session
        self._show_images, self._show_patient_tab = show_images, show_patient_tab
        self._shown_rows: list[CohortRow] = []
        self._shown_patient: ReviewedPatient | None = None
        self._shown_overview: object = None
        self._region_name = self._grouping = self._reason = ""
        # It is created on first use, since Slicer takes long to set up its effects.
        self._editor: EmbeddedSegmentEditor | None = None
        self.plot = ComponentPlot(self._open_patient)
        self.widget, layout = create_section("Review")
        self._editor_container = create_column(spacing=0)
        self._create_table()
        for widget in (
            self._create_navigation_row(),
            *self._create_decision_rows(),
            self._create_correction_row(),
            self._editor_container,
            self._create_message_area(),
            self._table,
            self._create_overview_row(),
        ):
            layout.addWidget(widget)
        self._timer = qt.QTimer(self.widget)
        self._timer.timeout.connect(self._poll_prefetch)
        self._review.on_prefetch = lambda: self._timer.start(_POLL_INTERVAL_MS)
        self._review.on_close = self.stop_editing

    def _create_table(self) -> None:
        self._table = table = set_object_name(
            qt.QTreeWidget(), "cohortPatients", "Double-click to open in the Patient tab."
        )
        table.setHeaderLabels(["Patient", "Status", "Decision", "Why"])
        table.rootIsDecorated = False
        table.uniformRowHeights = True
        table.setFixedHeight(125)
        table.itemClicked.connect(lambda item, *_: self._open_patient(item.text(_ID_COLUMN)))
        table.itemDoubleClicked.connect(
            lambda item, *_: self._session.queue_command(
                self._open_in_patient_tab(item.text(_ID_COLUMN))
            )
        )
        table.itemSelectionChanged.connect(self._show_message)

    def _create_message_area(self) -> Widget:
        """Its height is fixed, so that the list does not move between the clicks of a double-click."""
        self._message_label = create_wrapped_label("cohortRemark")
        self._message_label.alignment = qt.Qt.AlignTop
        area = qt.QScrollArea()
        area.setWidget(self._message_label)
        area.widgetResizable = True
        area.frameShape = qt.QFrame.NoFrame
        area.setFixedHeight(3 * self._message_label.fontMetrics().lineSpacing() + 2)
        return area

    def _create_navigation_row(self) -> Widget:
        self._step_buttons = {
            step: create_button(name, text, key, partial(self._review.step_to_neighbour, step))
            for step, name, text, key in (
                (-1, "reviewPrevious", "Previous", "Page Up"),
                (1, "reviewNext", "Next", "Page Down"),
            )
        }
        self._add_shortcut(self._step_buttons[-1], "PgUp")
        self._add_shortcut(self._step_buttons[1], "PgDown")
        self._position_label = make_shrinkable(
            set_object_name(create_plain_label(), "reviewPosition")
        )
        self._position_label.alignment = qt.Qt.AlignCenter
        previous_button, next_button = self._step_buttons.values()
        return create_row(previous_button, self._position_label, next_button, stretch_index=1)

    def _create_decision_rows(self) -> list[Widget]:
        accept_button = create_button(
            "reviewAccept",
            "Accept",
            "Save, and go to the next (Ctrl+Return).",
            lambda: self._decide("accepted"),
        )
        self._add_shortcut(accept_button, "Ctrl+Return")
        flag_button = create_button(
            "reviewFlag",
            "Flag",
            "Keep the patient, with the note.",
            lambda: self._decide("flagged"),
        )
        self._exclude_button = create_button(
            "reviewExclude",
            "Exclude",
            "Leave the patient out of studies.",
            lambda: self._decide("excluded"),
        )
        self._reason_combo_box = create_combo_box(
            "reviewReason", "Reports count the exclusions by reason.", self._set_reason
        )
        self._note_field = set_object_name(qt.QLineEdit(), "reviewNote", "No study reports it.")
        self._note_field.placeholderText = "Note, saved with the decision"
        self._note_field.textEdited.connect(self._review.set_note)
        self._decision_row = create_row(
            accept_button,
            flag_button,
            self._exclude_button,
            self._reason_combo_box,
            stretch_index=3,
        )
        return [self._decision_row, self._note_field]

    def _create_correction_row(self) -> Widget:
        self._region_combo_box = create_combo_box(
            "reviewRegion", "The region to show and correct.", self._select_region
        )
        self._correct_button = create_button(
            "reviewCorrect", "Correct", "Edit the contour.", self._toggle_editing
        )
        self._correct_button.checkable = True
        self._save_button = create_button(
            "reviewSave",
            "Save",
            "Accept the patient with the edited contour, as a new file.",
            lambda: self._decide("accepted", advance=False),
        )
        discard_button = create_button(
            "reviewDiscard",
            "Discard",
            "Drop unsaved edits, and read the patient again.",
            partial(self._queue_for_patient, self._review.discard_edits),
        )
        self._reset_button = create_button(
            "reviewReset",
            "Reset",
            "Withdraw the decision, and use the original contours.",
            partial(self._queue_for_patient, self._review.reset_patient),
        )
        buttons = self._correct_button, self._save_button, discard_button, self._reset_button
        self._correction_row = create_row(*map(make_shrinkable, (self._region_combo_box, *buttons)))
        return self._correction_row

    def _create_overview_row(self) -> Widget:
        self._grouping_combo_box = create_combo_box("reviewColour", "", self._set_grouping)
        page_button = create_button(
            "reviewPage", "Write the page…", "It names patients.", self._write_page
        )
        self._overview_row = create_row(self._grouping_combo_box, page_button, stretch_index=0)
        return self._overview_row

    def _add_shortcut(self, button: Widget, keys: str) -> None:
        """The shortcut is active only while `button` is shown and enabled, and does not repeat."""
        shortcut = qt.QShortcut(qt.QKeySequence(keys), button)
        shortcut.autoRepeat = False
        shortcut.activated.connect(lambda: button.click())

    @property
    def is_list_under_mouse(self) -> bool:
        """Whether the mouse pointer is over the list of patients."""
        return bool(self._table.underMouse())

    def _poll_prefetch(self) -> None:
        self._session.worker.poll()
        if not self._review.is_prefetching:
            self._timer.stop()

    def _open_patient(self, patient_id: str) -> None:
        if self._review.patient and self._review.patient.id == patient_id:
            self._session.run_change(self._centre_on_region)
        else:
            self._review.request_patient(patient_id)

    def _open_in_patient_tab(self, patient_id: str) -> WorkerCoroutine[None]:
        yield from self._review.open_patient(patient_id)
        self._show_patient_tab()

    def _queue_for_patient(
        self, command: Callable[[ReviewedPatient], WorkerCoroutine[None]]
    ) -> None:
        """Queue `command` for the patient who is on the screen, and never for one who is loading."""
        if self._shown_patient and not self._session.has_commands:
            self._session.queue_command(command(self._shown_patient))

    def _decide(self, decision: Decision, advance: bool = True) -> None:
        reason = self._reason if decision == "excluded" else ""
        self.stop_editing()
        self._queue_for_patient(
            lambda patient: self._review.record_decision(patient, decision, reason, advance)
        )

    def _set_reason(self, reason: str) -> None:
        self._reason = reason
        self._exclude_button.enabled = bool(reason)

    def _set_grouping(self, grouping: str) -> None:
        self._grouping = grouping
        self._session.on_wake()

    def _write_page(self) -> None:
        if directory := ask_for_directory(self.widget, "Select a directory for the page"):
            self._session.queue_command(self._cohort.write_page(directory))

    def _select_region(self, region_name: str) -> None:
        self._region_name = region_name
        self.stop_editing()
        self._centre_on_region()

    def _toggle_editing(self) -> None:
        self._session.run_change(self.stop_editing if self._is_editing else self._start_editing)

    @property
    def _is_editing(self) -> bool:
        return bool(self._editor and self._editor.current_segment)

    def _start_editing(self) -> None:
        if not (patient := self._review.patient):
            return
        segmentation, segment_ids = patient.prepare_editing(self._region_name)
        if not self._is_on_screen(patient):
            self._centre_on_region()
        if not self._editor:
            self._editor = EmbeddedSegmentEditor()
            self._editor.editor_widget.objectName = "reviewEditor"
            self._editor_container.layout().addWidget(self._editor.widget)
        self._editor.start_editing(segmentation, segment_ids, patient.get_volume(self._region_name))

    def stop_editing(self) -> None:
        """Close the editor. The edits stay in the scene, unsaved."""
        if self._editor and self._is_editing:
            # Otherwise the editor still observes the segmentation when that is removed.
            self._editor.editor_widget.setActiveEffect(None)
            self._editor.editor_widget.setSegmentationNode(None)
            self._editor.stop_editing()

    def leave(self) -> None:
        """Close the editor, and restore the review layout at the next refresh."""
        self.stop_editing()
        self._shown_overview = None

    def _is_on_screen(self, patient: ReviewedPatient) -> bool:
        composite = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
        return patient.has_volume(composite.GetNodeReference("backgroundVolume"))

    def _centre_on_region(self) -> None:
        if not (patient := self._review.patient):
            return
        patient.make_current()
        view_layout.apply_review_layout()
        self._show_images()
        volume = patient.get_volume(self._region_name)
        if volume is not self._session.patient.reference_image:
            slicer.util.setSliceViewerLayers(background=volume, foreground=None, fit=True)
        if location := patient.locate_region(self._region_name):
            centre, diameter = location
            image_mm = max((grid.spacing * grid.shape).max() for grid in patient.image_grids)
            field_mm = min(max(_MIN_FIELD_MM, _FIELD_PER_DIAMETER * diameter), image_mm)
            view_layout.zoom_to_point(centre, float(field_mm))

    def refresh(self) -> None:
        """Update the widgets and the views from the presenters."""
        cohort, patient = self._cohort, self._review.patient
        self.widget.visible = bool(cohort.rows)
        has_new_rows, is_new_patient = (
            self._shown_rows is not cohort.rows,
            patient is not self._shown_patient,
        )
        if has_new_rows:
            self._show_rows(cohort.rows)
        if is_new_patient:
            self._show_new_patient(patient)
        elif self._is_editing and not (patient and self._is_on_screen(patient)):
            # Otherwise the brush could edit this patient's contour on another patient's image.
            self.stop_editing()
        ids = [row.patient_id for row in cohort.rows]
        index = ids.index(patient.id) if patient and patient.id in ids else None
        if index is not None and (has_new_rows or is_new_patient or self._session.error_message):
            self._table.setCurrentItem(self._table.topLevelItem(index))
        self._refresh_controls(patient, index)
        self._refresh_plot(patient)
        self._show_message()

    def _show_new_patient(self, patient: ReviewedPatient | None) -> None:
        self._shown_patient = patient
        names = patient.region_names if patient else []
        if self._region_name not in names:
            self._region_name = next(iter(names), "")
        set_combo_box_items(
            self._region_combo_box, [(name, name) for name in names], self._region_name
        )
        decision = self._cohort.decisions.get(patient.id) if patient else None
        self._reason = decision["reason"] if decision else ""
        self._note_field.text = self._review.note
        self._centre_on_region()

    def _refresh_controls(self, patient: ReviewedPatient | None, index: int | None) -> None:
        rows, has_edits = self._cohort.rows, self._review.has_unsaved_edits
        is_idle = not self._session.has_commands
        text = f"{sum(bool(row.decision) for row in rows)} of {len(rows)} reviewed"
        if index is not None:
            state = "unsaved" if has_edits else rows[index].decision.lower()
            text = f"{rows[index].patient_id} ({index + 1} of {len(rows)}){state and f', {state}'}"
        self._position_label.text = text
        for step, button in self._step_buttons.items():
            button.enabled = is_idle and bool(self._review.get_neighbour(step))
        set_combo_box_items(self._reason_combo_box, _REASON_ITEMS, self._reason)
        self._exclude_button.enabled = bool(self._reason)
        # A decision needs the patient on the screen, unless no image of theirs can be read.
        is_shown = bool(patient and (not patient.image_grids or self._is_on_screen(patient)))
        self._decision_row.enabled = self._note_field.enabled = is_idle and is_shown
        self._correction_row.enabled = is_idle and bool(patient)
        self._correct_button.enabled = bool(self._region_name)
        with block_signals(self._correct_button):
            self._correct_button.checked = self._is_editing
        self._save_button.enabled = has_edits or self._is_editing
        self._reset_button.enabled = (
            index is not None and rows[index].patient_id in self._cohort.decisions
        )
        self._table.visible = not self._is_editing

    def _refresh_plot(self, patient: ReviewedPatient | None) -> None:
        overview = self._cohort.overview
        if overview and overview is not self._shown_overview:
            view_layout.apply_review_layout()
        self._shown_overview = overview
        self._overview_row.visible = bool(overview)
        self._overview_row.enabled = not self._session.has_commands
        patients = overview["patients"] if overview else []
        groupings = [
            name
            for name in _GROUPINGS
            if name == "finding" or any(item["groups"][name] for item in patients)
        ]
        grouping = self._grouping if self._grouping in groupings else groupings[0]
        items = [(name, f"Colour the plot by {name}") for name in groupings]
        set_combo_box_items(self._grouping_combo_box, items, grouping)
        self.plot.show_overview(overview, grouping, patient.id if patient else "")

    def _show_message(self) -> None:
        items = self._table.selectedItems()
        self._message_label.text = "".join(item.text(_MESSAGE_COLUMN) for item in items)

    def _show_rows(self, rows: list[CohortRow]) -> None:
        """Update only the rows that differ, so that a decision keeps the list's scroll position."""
        if len(rows) != len(self._shown_rows):
            self._table.clear()
            self._shown_rows = []
        for index, row in enumerate(rows):
            if self._shown_rows and self._shown_rows[index] == row:
                continue
            item = self._table.topLevelItem(index) or qt.QTreeWidgetItem(self._table)
            for column, text in enumerate([row.patient_id, row.status, row.decision, row.message]):
                item.setText(column, text)
            item.setToolTip(_MESSAGE_COLUMN, row.message and f"<p>{escape(row.message)}</p>")
            text_colour = slicer.app.palette().color(qt.QPalette.Text)
            colour = qt.QColor(formatting.WARNING_COLOUR) if row.status == FAILED else text_colour
            item.setForeground(_STATUS_COLUMN, qt.QBrush(colour))
        self._shown_rows = rows
        for column in (_ID_COLUMN, _STATUS_COLUMN, _DECISION_COLUMN):
            self._table.resizeColumnToContents(column)
