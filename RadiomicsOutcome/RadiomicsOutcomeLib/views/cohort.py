"""The Cohort tab: scan a directory, extract every patient's features, and review them."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt

from radiomics_outcome.core.structure_names import REGIONS

from ..presenters.cohort import CohortPresenter
from .model import PROTOCOL_FILTER, list_protocol_items
from .review import ReviewSection
from .widgets import (
    Widget,
    add_row,
    ask_for_directory,
    ask_for_file,
    create_button,
    create_combo_box,
    create_plain_label,
    create_row,
    create_section,
    create_wrapped_label,
    escape_mnemonics,
    make_shrinkable,
    set_combo_box_items,
    set_object_name,
)

_ID_SOURCE_LABELS = {
    "safe": "Pseudonyms for DICOM, else file names",
    "folder": "Directory names",
    "patient-id": "DICOM patient IDs",
}
_STRUCTURE_NAMES_TOOLTIP = (
    "Comma-separated structure names. * is a wildcard; 'usual' is the built-in list."
)
_CSV_FILTER = "Tables (*.csv)"
_COHORT_FILTER = "Tables (*.csv *.tsv *.txt *.xlsx)"


class CohortTab:
    """The widgets of the Cohort tab, in `sections`.

    Args:
        cohort: The tab's presenter.
        show_images: Shows the current patient's images in the slice views.
        show_patient_tab: Called after a double-clicked patient has been loaded into the scene.
    """

    def __init__(
        self,
        cohort: CohortPresenter,
        show_images: Callable[[], None],
        show_patient_tab: Callable[[], None],
    ) -> None:
        self.presenter = cohort
        self._session = cohort.session
        self._has_opened_patient = False
        self.review = ReviewSection(cohort, show_images, show_patient_tab)
        self.sections = [
            self._create_scan_section(),
            self._create_extraction_section(),
            self.review.widget,
        ]

    def _create_scan_section(self) -> Widget:
        self._id_source_combo_box = create_combo_box(
            "cohort ids", "The patient ID appears in every table and report.", self._set_id_source
        )
        self._structure_name_fields = {
            region: set_object_name(
                qt.QLineEdit(), f"cohort names {region}", _STRUCTURE_NAMES_TOOLTIP
            )
            for region in REGIONS
        }
        for region, field in self._structure_name_fields.items():
            field.placeholderText = "usual"
            field.textEdited.connect(partial(self.presenter.set_structure_names, region))
        self._scan_button = create_button(
            "scan",
            "Scan a directory…",
            "DICOM, NIfTI, HECKTOR or nnU-Net. It writes a cohort file to review.",
            self._scan_directory,
        )
        self._scan_summary_label = create_wrapped_label("cohortScanned")

        section, layout = create_section("Find patients")
        add_row(layout, "IDs", self._id_source_combo_box)
        gtvp_field, gtvn_field = self._structure_name_fields.values()
        row = add_row(layout, REGIONS[0], gtvp_field, create_plain_label(REGIONS[1]), gtvn_field)
        row.layout().setStretchFactor(gtvn_field, 1)
        layout.addWidget(self._scan_button)
        layout.addWidget(self._scan_summary_label)
        return section

    def _create_extraction_section(self) -> Widget:
        self._file_button = make_shrinkable(
            create_button("cohort file", "", "One row per patient.", self._open_cohort_file)
        )
        self._edit_button = create_button(
            "editCohort", "Edit", "Open it in your spreadsheet program.", self._edit_cohort_file
        )
        self._protocol_combo_box = create_combo_box(
            "cohort protocol", "", self.presenter.set_protocol
        )
        open_protocol_button = create_button("cohortProtocolFile", "Open…", "", self._open_protocol)
        self._output_button = make_shrinkable(
            create_button("cohort out", "", "The feature table to write.", self._select_output_path)
        )
        self._status_label = create_wrapped_label("cohortStatus")
        self._run_button = create_button("runCohort", "Run", "", self._extract_features)

        section, layout = create_section("Extract features")
        add_row(layout, "Cohort", self._file_button, self._edit_button)
        add_row(layout, "Protocol", self._protocol_combo_box, open_protocol_button)
        add_row(layout, "Output", self._output_button)
        layout.addWidget(create_row(self._status_label, self._run_button, stretch_index=0))
        return section

    def _set_id_source(self, id_source: str) -> None:
        self.presenter.id_source = id_source

    def _scan_directory(self) -> None:
        directory = ask_for_directory(self._scan_button, "Select the directory of patients")
        if not directory:
            return
        if cohort_path := ask_for_file(
            self._scan_button, "Save the cohort file", _CSV_FILTER, "cohort.csv"
        ):
            self._session.queue_command(self.presenter.scan_directory(directory, cohort_path))

    def _open_cohort_file(self) -> None:
        if path := ask_for_file(self._scan_button, "Open a cohort file", _COHORT_FILTER):
            self._session.queue_command(self.presenter.open_cohort(path))

    def _edit_cohort_file(self) -> None:
        qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(self.presenter.cohort_path))

    def _open_protocol(self) -> None:
        if path := ask_for_file(self._scan_button, "Open a protocol", PROTOCOL_FILTER):
            self.presenter.set_protocol(path)

    def _select_output_path(self) -> None:
        if path := ask_for_file(
            self._scan_button, "Save the features", _CSV_FILTER, self.presenter.output_path
        ):
            self.presenter.set_output_path(path)

    def _extract_features(self) -> None:
        self._session.queue_command(self.presenter.extract_features())

    def show_progress(self) -> None:
        """Show the number of completed patients during a run, or else the cohort's status."""
        completed_count, total_count = self._session.progress
        self._status_label.text = (
            f"{completed_count} of {total_count}…" if total_count else self.presenter.status_text
        )

    def refresh(self) -> None:
        """Update the widgets from the presenter."""
        cohort = self.presenter
        set_combo_box_items(
            self._id_source_combo_box, list(_ID_SOURCE_LABELS.items()), cohort.id_source
        )
        for region, field in self._structure_name_fields.items():
            if field.text.strip() != (names := cohort.structure_names.get(region, "")):
                field.text = names
        protocols = list_protocol_items(self._session.presets, cohort.protocol)
        set_combo_box_items(self._protocol_combo_box, list(protocols.items()), cohort.protocol)
        self._file_button.text = escape_mnemonics(
            Path(cohort.cohort_path).name or "Choose a cohort file…"
        )
        self._output_button.text = escape_mnemonics(Path(cohort.output_path).name)
        self._scan_summary_label.text = cohort.scan_summary
        self._scan_summary_label.visible = bool(cohort.scan_summary)
        self.show_progress()
        for section in self.sections[:-1]:
            section.enabled = not self._session.has_commands
        self._edit_button.enabled = self._output_button.enabled = bool(cohort.cohort_path)
        self._run_button.enabled = not cohort.missing_input
        self.review.refresh()
        patient = cohort.review.patient
        # The review needs the space on a laptop screen, but the list must not move between the
        # clicks of a double-click.
        if patient and not self._has_opened_patient and not self.review.is_list_under_mouse:
            self.sections[0].collapsed = True
        self._has_opened_patient = bool(patient)
