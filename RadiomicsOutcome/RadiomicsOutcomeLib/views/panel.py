"""The module's panel: the tabs, their scrolling sections, and the fixed footer with the risk."""

import time
from html import escape

import qt
import slicer

from ..presenters import commands, formatting, result_text
from ..presenters.cohort import CohortPresenter
from ..presenters.session import Session, report_error
from ..presenters.study import StudyPresenter
from ..scene.geometry import Node
from .cohort import CohortTab
from .dicom_export import DicomExportMenu
from .images import ImagesSection
from .layout import find_review_plot_widget
from .model import ModelSection
from .regions import RegionsSection
from .result_views import ResultViews
from .setup import SetupSection
from .study import StudyTab
from .widgets import (
    Widget,
    ask_for_file,
    create_button,
    create_column,
    create_rich_label,
    create_row,
    create_section,
    set_object_name,
)

_TAB_TITLES = ("Patient", "Cohort", "Study")
_MIN_PANEL_WIDTH = 430
# In a shorter main window, Slicer's Data Probe is collapsed while the module is active.
_MIN_HEIGHT_FOR_DATA_PROBE = 1000
_POLL_INTERVAL_MS = 2
_LAYOUT_DELAY_MS = 30
_INSTALLATION_POLL_INTERVAL_MS = 200
# The Cancel button and the progress bar appear once the session has been busy for this long.
_CANCEL_DELAY_SECONDS = 1.5
_STALE_COLOUR = "#7A7F85"


def _find_data_probe() -> Widget:
    return slicer.util.mainWindow().findChild("ctkCollapsibleButton", "DataProbeCollapsibleWidget")


class ModulePanel:
    """Builds the widgets in `parent`, and drives `session` from a timer while it is busy."""

    def __init__(self, session: Session, parent: Widget) -> None:
        self.session = session
        self._should_expand_data_probe = False
        self._shown_revision = -1
        self._busy_start_time: float | None = None

        self._regions = RegionsSection(session)
        self._images = ImagesSection(session)
        self._setup = SetupSection(session)
        self._model = ModelSection(session, self._toggle_card)
        self._result_views = ResultViews(
            session,
            lambda: self._regions.is_using_mouse,
            self._images.overlay_feature_map,
            lambda: self._model.is_card_open,
        )
        self._input_sections = (self._images, self._regions, self._model)
        self._result_section, layout = create_section("Result")
        self._details_label = create_rich_label("riskDetails")
        layout.addWidget(self._details_label)
        self._patient_sections = [
            *(section.widget for section in self._input_sections),
            self._result_section,
            self._create_export_section(),
        ]
        self._study = StudyPresenter(session)
        self._study_tab = StudyTab(self._study, self._show_patient_tab)
        self.cohort_tab = CohortTab(
            CohortPresenter(session), self._images.show_fused_images, self._show_opened_patient
        )

        self._tab_bar = set_object_name(qt.QTabBar(), "tabs")
        for title in _TAB_TITLES:
            self._tab_bar.addTab(title)
        self._tab_bar.currentChanged.connect(lambda *_: self._switch_tab())
        parent.layout().addWidget(self._tab_bar)
        self._add_scroll_area(parent.layout())
        self._add_footer(parent.layout())

        self._timer = qt.QTimer(parent)
        self._timer.timeout.connect(self._poll_session)
        session.on_wake = self._start_timer
        self._regions.editor.editor_widget.currentSegmentIDChanged.connect(
            lambda *_: self._regions.refresh()
        )

    def _create_export_section(self) -> Widget:
        self._report_button = create_button(
            "exportReport", "Patient report…", "One printable page.", self._export_report
        )
        self._csv_button = create_button(
            "exportFeatures", "Features as CSV…", "At full precision.", self._export_features
        )
        self._dicom_menu = DicomExportMenu(self.session)
        section, layout = create_section("Export")
        layout.addWidget(create_row(self._report_button, self._csv_button, self._dicom_menu.button))
        return section

    def _add_scroll_area(self, layout: Widget) -> None:
        content = create_column(
            *self._patient_sections,
            *self.cohort_tab.sections,
            *self._study_tab.sections,
            self._setup.widget,
            spacing=3,
        )
        content.layout().addStretch(1)
        self._scroll_area = scroll_area = set_object_name(qt.QScrollArea(), "sections")
        scroll_area.setWidget(content)
        scroll_area.widgetResizable = True
        scroll_area.frameShape = qt.QFrame.NoFrame
        scroll_area.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
        scroll_area.setMinimumSize(_MIN_PANEL_WIDTH, 150)
        # Only `content` scrolls, and only vertically, so that the footer stays visible.
        scroll_area.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Ignored)
        content.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        layout.addWidget(scroll_area, 1)

    def _add_footer(self, layout: Widget) -> None:
        self._message_label = create_rich_label("message")
        self._headline_label = create_rich_label("headline")
        self._headline_label.margin = 5
        self._headline_label.minimumHeight = 50
        self._headline_label.autoFillBackground = True
        self._headline_label.linkActivated.connect(self._follow_link)
        self._summary_label = create_rich_label("riskSummary")
        self._summary_label.setContentsMargins(5, 0, 5, 0)
        self._summary_label.toolTip = (
            "The bars are the largest contributions to the score. Orange raises the risk."
        )
        self._summary_label.linkActivated.connect(self._follow_link)
        self._live_check_box = set_object_name(
            qt.QCheckBox("Live"), "live", "Update after every edit."
        )
        self._live_check_box.clicked.connect(lambda *_: self._store_live_setting())
        self._apply_button = create_button(
            "apply", "Apply", "Extract the features and predict the risk.", self._recompute_results
        )
        self._cancel_button = create_button(
            "cancel",
            "Cancel",
            "Stop the computation. The scene is not modified.",
            self.session.cancel_requests,
        )
        controls = create_column(
            self._apply_button, self._cancel_button, self._live_check_box, spacing=2
        )
        self._footer = create_row(self._headline_label, controls, stretch_index=0)
        self._progress_bar = set_object_name(qt.QProgressBar(), "progress")
        self._progress_bar.setRange(0, 0)
        self._progress_bar.maximumHeight = 8
        self._progress_bar.textVisible = False
        layout.addWidget(self._message_label)
        layout.addWidget(self._progress_bar)
        column = create_column(self._footer, self._summary_label, spacing=2)
        # Qt's default minimum is the height at the narrowest width, which would overflow the panel.
        column.minimumHeight = 1
        layout.addWidget(column)

    def enter(self) -> None:
        """Apply the layout and observe the scene. Called when the module becomes active."""
        data_probe = _find_data_probe()
        if data_probe and slicer.util.mainWindow().height < _MIN_HEIGHT_FOR_DATA_PROBE:
            self._should_expand_data_probe = not data_probe.collapsed
            data_probe.collapsed = True
        self._result_views.apply_layout()
        self.session.start_observing()
        if self.session.worker.environment.is_ready:
            self.session.queue_command(commands.compile_kernels(self.session, wait=False))

    def exit(self) -> None:
        """Stop editing and restore the Data Probe. Called when another module becomes active."""
        self.session.is_module_active = False
        self._regions.release_mouse()
        self.cohort_tab.review.stop_editing()
        if self._should_expand_data_probe:
            self._should_expand_data_probe = False
            _find_data_probe().collapsed = False

    def close(self) -> None:
        """Stop the timer and remove all observers. Called when the module is unloaded."""
        self.exit()
        self._timer.stop()
        self._images.remove_observer()
        self.session.stop_observing()
        self.session.on_wake = lambda: None

    @property
    def _current_tab(self) -> str:
        return str(_TAB_TITLES[self._tab_bar.currentIndex])

    def _switch_tab(self) -> None:
        self._regions.release_mouse()
        self.cohort_tab.review.leave()
        if self._current_tab != "Cohort" and find_review_plot_widget():
            self._result_views.apply_layout()
        self._scroll_area.verticalScrollBar().value = 0
        if self._current_tab == "Study":
            self.session.queue_command(self._study.load_summaries())
        self._shown_revision = -1
        self._start_timer()

    def _show_patient_tab(self) -> None:
        self._tab_bar.setCurrentIndex(_TAB_TITLES.index("Patient"))

    def _show_opened_patient(self) -> None:
        self._result_views.apply_layout()
        self._show_patient_tab()

    def _follow_link(self, link: str) -> None:
        handlers = {
            "switch": self._images.switch_to_unassigned_volume,
            "values": lambda: self._scroll_to(self._model.widget),
            "back": self._images.show_fused_images,
        }
        self.session.run_change(handlers.get(link, self._scroll_to_result))

    def _scroll_to_result(self) -> None:
        self._scroll_to(self._result_section)

    def _scroll_to(self, section: Widget) -> None:
        section.collapsed = False
        self._scroll_area.verticalScrollBar().value = section.y

    def _toggle_card(self) -> None:
        self._refresh()
        if self._model.is_card_open:
            # The scroll range grows only once the layout has been updated.
            qt.QTimer.singleShot(_LAYOUT_DELAY_MS, lambda: self._scroll_to(self._model.widget))

    def _store_live_setting(self) -> None:
        with self.session.patient.edit_state() as state:
            state.live = self._live_check_box.checked

    def _recompute_results(self) -> None:
        self._result_views.apply_layout()
        self._images.show_fused_images()
        self.session.recompute_results()

    def _export_report(self) -> None:
        if path := ask_for_file(self._scroll_area, "Save", "Web pages (*.html)", "report.html"):
            self.session.queue_command(commands.export_results(self.session, path, as_report=True))

    def _export_features(self) -> None:
        if path := ask_for_file(self._scroll_area, "Save", "Tables (*.csv)", "features.csv"):
            self.session.queue_command(commands.export_results(self.session, path, as_report=False))

    def _start_timer(self) -> None:
        if not self._timer.isActive():
            self._timer.start(_POLL_INTERVAL_MS)

    def _poll_session(self) -> None:
        # Otherwise Slicer renders the views again for each node that is modified.
        with slicer.util.RenderBlocker():
            self._process_session_events()

    def _process_session_events(self) -> None:
        session = self.session
        session.process_events()
        is_busy = session.is_busy
        self._show_progress(is_busy)
        if not is_busy:
            self._timer.stop()
        if session.revision != self._shown_revision or not is_busy:
            self._shown_revision = session.revision
            try:
                self._refresh()
            except Exception as error:
                self._show_error(report_error(error))
        if self._setup.is_installing:
            if not self._timer.isActive():
                self._timer.start(_INSTALLATION_POLL_INTERVAL_MS)
        elif self._timer.isActive() and self._timer.interval != _POLL_INTERVAL_MS:
            self._timer.start(_POLL_INTERVAL_MS)

    def _show_progress(self, is_busy: bool) -> None:
        now = time.monotonic()
        self._busy_start_time = (self._busy_start_time or now) if is_busy else None
        is_slow = now - (self._busy_start_time or now) > _CANCEL_DELAY_SECONDS
        self._cancel_button.visible = self._progress_bar.visible = is_slow
        self._apply_button.visible = not is_slow and self._current_tab == "Patient"
        self._progress_bar.value, self._progress_bar.maximum = self.session.progress
        if is_slow:
            self.cohort_tab.show_progress()

    def _refresh(self) -> None:
        session, results = self.session, self.session.results
        self._setup.refresh()
        tab = self._current_tab
        self._refresh_tab(tab)
        # Otherwise the brush could edit this patient's contour on another patient's image.
        if unassigned_volume := self._images.unassigned_volume:
            self._regions.release_mouse()
        self._regions.widget.enabled = not unassigned_volume
        self._show_headline(unassigned_volume)
        self._show_risk_texts(tab == "Patient", bool(unassigned_volume))
        self._report_button.enabled = bool(results.risk)
        self._csv_button.enabled = bool(results.features)
        self._live_check_box.checked = session.patient.state.live
        if session.error_message:
            self._message_label.text = formatting.format_warning(session.error_message)
        else:
            self._message_label.text = escape(session.confirmation)
        self._message_label.visible = bool(self._message_label.text)
        # The review layout has no view of the results, and its slices must not move.
        if not (tab == "Cohort" and find_review_plot_widget()):
            study = self._study if tab == "Study" else None
            self._result_views.refresh(bool(unassigned_volume), study)

    def _show_risk_texts(self, is_visible: bool, has_unassigned_volume: bool) -> None:
        session, results = self.session, self.session.results
        is_stale = bool(results.stale & {"risk", "compared"})
        details = result_text.format_risk_details(results, session.models)
        summary = result_text.format_risk_summary(results, session.models, session.patient.state)
        for label, text, container in (
            (self._details_label, details, self._result_section),
            (self._summary_label, summary, self._summary_label),
        ):
            # A label keeps its height until the next result, so that the sections do not jump.
            is_reserved = (
                is_stale
                and session.is_busy
                and label.visible
                and bool(label.text or label.minimumHeight)
            )
            label.minimumHeight = label.height if is_reserved else 0
            label.text = text
            label.enabled = not (is_stale or has_unassigned_volume)
            container.visible = is_visible and bool(text or is_reserved)
        if has_unassigned_volume:
            self._summary_label.visible = False

    def _refresh_tab(self, tab: str) -> None:
        """Show and update only the widgets of `tab`. All are hidden until the packages are installed."""
        is_ready = self.session.worker.environment.is_ready
        self._tab_bar.visible = self._footer.visible = is_ready
        for title, widgets in (
            ("Patient", (*self._patient_sections, self._headline_label, self._live_check_box)),
            ("Cohort", self.cohort_tab.sections),
            ("Study", self._study_tab.sections),
        ):
            for widget in widgets:
                widget.visible = is_ready and title == tab
        if tab == "Patient":
            for section in self._input_sections:
                section.refresh()
        elif tab == "Cohort":
            self.cohort_tab.refresh()
        else:
            self._study_tab.refresh()

    def _show_error(self, message: str) -> None:
        """Replace the result, which may be out of date after a failed refresh."""
        self._headline_label.text = self._summary_label.text = self._details_label.text = ""
        self._headline_label.palette = qt.QPalette()
        self._message_label.text = formatting.format_warning(message)
        self._message_label.visible = True

    def _show_headline(self, unassigned_volume: Node) -> None:
        results = self.session.results
        text, colour = result_text.format_headline(results)
        if unassigned_volume:
            text = formatting.format_unassigned_volume_warning(
                unassigned_volume.GetName(), self.session.patient.reference_image.GetName()
            )
            colour = None
        self._headline_label.text = text
        if not colour:
            self._headline_label.palette = qt.QPalette()
            return
        palette = qt.QPalette(slicer.app.palette())
        background = qt.QColor(_STALE_COLOUR if "risk" in results.stale else colour)
        palette.setColor(qt.QPalette.Window, background)
        palette.setColor(qt.QPalette.WindowText, qt.QColor("white"))
        self._headline_label.palette = palette
