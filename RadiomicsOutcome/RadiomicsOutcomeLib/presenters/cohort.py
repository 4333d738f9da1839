"""The Cohort tab's presenter: from a directory to a cohort file, and then to a feature table."""

from pathlib import Path

from radiomics_outcome.core.errors import InputError, format_count
from radiomics_outcome.core.image_names import get_modality
from radiomics_outcome.core.structure_names import REGIONS
from radiomics_outcome.ipc.replies import CohortStatusReply, CohortSummary, SerialisedDecision
from radiomics_outcome.ipc.requests import (
    DescribeCohortRequest,
    ExportCohortFeaturesRequest,
    ScanDirectoryRequest,
)
from radiomics_outcome.ipc.review import OverviewReply, OverviewRequest

from ..scene.roles import ROLES
from .cohort_rows import CHANGED, STATUS_ORDER, CohortRow, build_row, describe_extraction
from .coroutines import WorkerCoroutine, send_request
from .review import ReviewPresenter
from .session import Session


class CohortPresenter:
    """The Cohort tab's state. Changing the cohort, protocol or output clears the last run's status.

    Attributes:
        protocol: The selected protocol, or empty for each image's built-in one.
        output_path: The feature table to write.
        id_source: Where a scan takes the patient ids from.
        scan_summary: The result of the scan that wrote `cohort_path`, if there was one.
        rows: The patients, from most to least suspicious.
        overview: The findings after the last run.
        review: Opens the patients, and saves the decisions.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.cohort_path = self.protocol = self.output_path = self.scan_summary = ""
        self.id_source = "safe"
        self.rows: list[CohortRow] = []
        self._cohort: CohortSummary | None = None
        self._run_status: CohortStatusReply | None = None
        # The patients whose features a decision has made out of date.
        self._changed_ids: set[str] = set()
        self.overview: OverviewReply | None = None
        self.review = ReviewPresenter(self)

    @property
    def decisions(self) -> dict[str, SerialisedDecision]:
        """The saved review decisions by patient id."""
        return self._cohort["decisions"] if self._cohort else {}

    @property
    def structure_names(self) -> dict[str, str]:
        """The structure name patterns by region."""
        return self.session.patient.state.structure_names

    @property
    def protocols(self) -> list[str]:
        """The selected protocol, or else the built-in one for each image of the cohort."""
        if self.protocol:
            return [self.protocol]
        roles = self._cohort["images"] if self._cohort else []
        modalities = dict.fromkeys(filter(None, map(get_modality, roles)))
        return [modality.lower() for modality in modalities if modality in ROLES]

    @property
    def missing_input(self) -> str:
        """What the user must choose before a run, or an empty string."""
        if not self._cohort:
            return "Scan a directory, or choose a cohort file."
        return "" if self.protocols else "Choose a protocol."

    @property
    def status_text(self) -> str:
        """The missing input, or the last run's summary, or the patient count."""
        patient_count_text = f"{format_count(len(self.rows), 'patient')}."
        return self.missing_input or self._describe_run() or patient_count_text

    def set_structure_names(self, region: str, names: str) -> None:
        """Set the comma-separated structure name patterns of `region`."""
        assert region in REGIONS
        with self.session.patient.edit_state() as state:
            state.structure_names[region] = names.strip()

    def set_protocol(self, protocol: str) -> None:
        """Select a protocol by name or path; an empty one selects each image's built-in one."""
        self.protocol = protocol
        self._clear_run()
        self.session.on_wake()

    def set_output_path(self, output_path: str) -> None:
        """Set the path of the feature table."""
        self.output_path = output_path
        self._clear_run()
        self.session.on_wake()

    def scan_directory(self, directory: str, cohort_path: str) -> WorkerCoroutine[None]:
        """Write and open the cohort file of `directory`. The file dialog confirms an overwrite."""
        self.review.require_saved_edits()
        request = ScanDirectoryRequest(
            directory, cohort_path, self.id_source, self.structure_names, overwrite=True
        )
        scan = yield from send_request(request)
        yield from self.open_cohort(cohort_path)
        self.scan_summary = " ".join([scan["summary"], *scan["remarks"]])

    def open_cohort(self, path: str) -> WorkerCoroutine[None]:
        """List the patients of the cohort file at `path`, and set an output path beside it."""
        self.review.close_cohort()
        self._changed_ids = set()
        self.cohort_path = path
        self.output_path = str(Path(path).with_name(f"{Path(path).stem}-features.csv"))
        self.scan_summary = ""
        self._cohort = None
        self._clear_run()
        yield from self.reload_cohort()

    def reload_cohort(self) -> WorkerCoroutine[None]:
        """Read the cohort file and its decisions again."""
        self._cohort = yield from send_request(DescribeCohortRequest(self.cohort_path))
        self._update_rows()

    def extract_features(self) -> WorkerCoroutine[None]:
        """Write the cohort's feature table, and order its patients by suspicion."""
        if self.missing_input:
            raise InputError(self.missing_input)
        self.review.require_saved_edits()
        initial_settings = self.cohort_path, self.protocol, self.output_path
        # The user may have edited the cohort file since opening it.
        yield from self.reload_cohort()
        self._clear_run()
        request = ExportCohortFeaturesRequest(self.cohort_path, self.protocols, self.output_path)
        run_status = yield from send_request(request)
        if initial_settings != (self.cohort_path, self.protocol, self.output_path):
            return
        self._run_status, self._changed_ids = run_status, set()
        self._update_rows()
        overview = yield from send_request(OverviewRequest(self.cohort_path, self.output_path))
        if self._run_status is run_status:
            self.overview = overview
            self._update_rows()
            self.review.prefetch_neighbour()

    def write_page(self, directory: str) -> WorkerCoroutine[None]:
        """Write the overview's page to `directory`."""
        yield from send_request(OverviewRequest(self.cohort_path, self.output_path, directory))
        self.session.confirmation = f"Saved {Path(directory, 'report.html')}."

    def set_decision(
        self, patient_id: str, decision: SerialisedDecision, has_new_contours: bool
    ) -> None:
        """Show a decision that has been saved. The list keeps its order until the next run."""
        was_excluded = patient_id in self.decisions and self.decisions[patient_id]["reason"]
        self.decisions[patient_id] = decision
        is_missing = self._run_status and patient_id not in self._run_status["warnings"]
        if has_new_contours or (was_excluded and is_missing and not decision["reason"]):
            self._changed_ids.add(patient_id)
        self._update_rows()

    def _clear_run(self) -> None:
        self._run_status = self.overview = None
        self._update_rows()

    def _update_rows(self) -> None:
        remarks = self._cohort["review"] if self._cohort else {}
        extractions = {
            key: describe_extraction(key, text, self._run_status) for key, text in remarks.items()
        }
        findings = {item["id"]: item for item in self.overview["patients"]} if self.overview else {}
        ids = sorted(remarks, key=lambda key: STATUS_ORDER.index(extractions[key][0]))
        extractions |= dict.fromkeys(self._changed_ids, (CHANGED, "Press Run to measure it again."))
        self.rows = [
            build_row(key, extractions[key], findings.get(key), self.decisions.get(key))
            for key in dict.fromkeys([*findings, *ids])
            if key in remarks
        ]

    def _describe_run(self) -> str:
        if self._changed_ids:
            return f"{format_count(len(self._changed_ids), 'patient')} changed; press Run before a study."
        if not (status := self._run_status):
            return ""
        written_count, failed_count = len(status["warnings"]), len(status["failed"])
        text = (
            f"Wrote {written_count} of {len(self.rows)} patients to {Path(self.output_path).name}"
        )
        text += f"; {failed_count} failed." if failed_count else "."
        if status["review"]:
            text += f" Measured {written_count - status['reused_count']} anew. {status['review']}"
        return text
