"""Stepping through a cohort's patients, and saving the decision on each."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.review import Decision
from radiomics_outcome.ipc.review import (
    CohortPatientReply,
    OpenCohortPatientRequest,
    SaveDecisionRequest,
)

from ..worker_client import PendingRequest
from .coroutines import WorkerCoroutine, send_request
from .reviewed_patient import ReviewedPatient
from .spellings import PANEL_SPELLINGS

if TYPE_CHECKING:
    from .cohort import CohortPresenter


class ReviewPresenter:
    """The review's state. No other patient or cohort opens while a contour has unsaved edits.

    Attributes:
        on_prefetch: Called when a patient starts to load, so that the view polls the worker.
        on_close: Called before a patient's nodes are removed, so that the view closes its editor.
    """

    def __init__(self, cohort: "CohortPresenter") -> None:
        self._cohort = cohort
        self._session = cohort.session
        self._patient: ReviewedPatient | None = None
        self._unsaved_notes: dict[str, str] = {}
        self._step = 1
        self._prefetch: tuple[OpenCohortPatientRequest, PendingRequest[CohortPatientReply]] | None
        self._prefetch = None
        self.on_prefetch: Callable[[], None] = lambda: None
        self.on_close: Callable[[], None] = lambda: None

    @property
    def patient(self) -> ReviewedPatient | None:
        """The open patient, or None if there is none or their images have been removed."""
        return self._patient if self._patient and self._patient.is_in_scene else None

    @property
    def has_unsaved_edits(self) -> bool:
        """Whether a contour of the open patient differs from its file."""
        return bool(self.patient and self.patient.edited_contours)

    @property
    def is_prefetching(self) -> bool:
        """Whether the next patient is still being read."""
        return bool(self._prefetch and not self._prefetch[1].is_done)

    @property
    def note(self) -> str:
        """The open patient's note, as typed or else as saved."""
        patient_id = self.patient.id if self.patient else ""
        decision = self._cohort.decisions.get(patient_id)
        return self._unsaved_notes.get(patient_id, decision["note"] if decision else "")

    def set_note(self, note: str) -> None:
        """Set the note for the open patient's next decision."""
        if self.patient:
            self._unsaved_notes[self.patient.id] = note

    def get_neighbour(self, step: int) -> str | None:
        """Return the id `step` rows from the open patient, or else the first without a decision."""
        rows = self._cohort.rows
        ids = [row.patient_id for row in rows]
        if not self.patient or self.patient.id not in ids:
            unreviewed_ids = [row.patient_id for row in rows if not row.decision]
            return next(iter(unreviewed_ids + ids), None) if step > 0 else None
        index = ids.index(self.patient.id) + step
        return ids[index] if 0 <= index < len(ids) else None

    def step_to_neighbour(self, step: int) -> None:
        """Open the next patient if `step` is 1, or the previous one if it is -1."""
        if patient_id := self.get_neighbour(step):
            self._step = step
            self.request_patient(patient_id)

    def request_patient(self, patient_id: str) -> None:
        """Show a patient at once if they have been prefetched, and otherwise queue their loading."""
        if not self._session.has_commands and (reply := self._get_prefetched(patient_id)):
            self._session.run_change(lambda: self._show_patient(patient_id, reply))
        else:
            self._session.queue_command(self.open_patient(patient_id))

    def open_patient(self, patient_id: str) -> WorkerCoroutine[None]:
        """Load a patient in place of the open one, unless that is the same patient."""
        if self.patient and self.patient.id == patient_id:
            self.patient.make_current()
            return
        self.require_saved_edits()
        if self.is_prefetching:
            # The worker answers in order, so the prefetched patient precedes this reply.
            yield from self._cohort.reload_cohort()
        reply = self._get_prefetched(patient_id)
        reply = reply or (yield from send_request(self._create_request(patient_id)))
        self._show_patient(patient_id, reply)

    def record_decision(
        self, patient: ReviewedPatient, decision: Decision, reason: str = "", advance: bool = True
    ) -> WorkerCoroutine[None]:
        """Save a decision, with the note and any edited contours.

        Args:
            patient: The patient who was shown when the user decided.
            decision: The decision.
            reason: The reason for an exclusion.
            advance: Whether to open the next patient afterwards.
        """
        self._require_open(patient)
        if contours := patient.edited_contours:
            patient.require_unmoved_images()
        request = SaveDecisionRequest(
            self._cohort.cohort_path,
            patient.id,
            patient.version,
            decision,
            reason,
            self.note,
            contours,
            [(grid.shape, grid.affine) for grid in patient.image_grids],
        )
        reply = yield from send_request(request)
        patient.mark_saved(contours, reply["version"])
        self._unsaved_notes.pop(patient.id, None)
        self._cohort.set_decision(patient.id, reply["decision"], bool(contours))
        if advance and (next_id := self.get_neighbour(1)):
            self._step = 1
            yield from self.open_patient(next_id)

    def discard_edits(self, patient: ReviewedPatient) -> WorkerCoroutine[None]:
        """Read the open patient again, with their saved contours."""
        self._require_open(patient)
        reply = yield from send_request(self._create_request(patient.id))
        self._unsaved_notes.pop(patient.id, None)
        self._replace_patient(patient.id, reply)

    def reset_patient(self, patient: ReviewedPatient) -> WorkerCoroutine[None]:
        """Withdraw the open patient's decision and corrections, which stay in their history."""
        self._require_open(patient)
        self.require_saved_edits()
        had_corrections = self._cohort.decisions[patient.id]["has_corrections"]
        path = self._cohort.cohort_path
        reply = yield from send_request(
            SaveDecisionRequest(
                path, patient.id, patient.version, "unreviewed", "", "", {}, [], True
            )
        )
        self._cohort.set_decision(patient.id, reply["decision"], had_corrections)
        yield from self.discard_edits(patient)

    def require_saved_edits(self) -> None:
        """Raise `InputError` if the open patient's contour has unsaved edits."""
        if self.patient and (contours := self.patient.edited_contours):
            raise InputError(
                f"{min(contours)} of {self.patient.id} has unsaved edits; press Save or Discard in "
                "the Cohort tab."
            )

    def close_cohort(self) -> None:
        """Close the open patient, and forget what was typed or prefetched."""
        self.require_saved_edits()
        self._close_patient()
        self._unsaved_notes, self._prefetch = {}, None

    def prefetch_neighbour(self) -> None:
        """Start to read the patient who is likely to be opened next."""
        self._prefetch = None
        if patient_id := self.get_neighbour(self._step):
            request = self._create_request(patient_id)
            self._prefetch = request, self._session.worker.submit(request, None, PANEL_SPELLINGS)
            self.on_prefetch()

    def _require_open(self, patient: ReviewedPatient) -> None:
        if patient is not self.patient:
            raise InputError(
                f"{patient.id} is no longer open, so nothing was saved; open them again."
            )

    def _create_request(self, patient_id: str) -> OpenCohortPatientRequest:
        cohort = self._cohort
        return OpenCohortPatientRequest(cohort.cohort_path, patient_id, cohort.protocols or ["ct"])

    def _get_prefetched(self, patient_id: str) -> CohortPatientReply | None:
        if not self._prefetch or self._prefetch[0] != self._create_request(patient_id):
            return None
        pending = self._prefetch[1]
        return pending.get_result() if pending.is_done and not pending.error else None

    def _show_patient(self, patient_id: str, reply: CohortPatientReply) -> None:
        # The user may have painted while the patient was being read.
        self.require_saved_edits()
        self._replace_patient(patient_id, reply)
        self.prefetch_neighbour()

    def _replace_patient(self, patient_id: str, reply: CohortPatientReply) -> None:
        self._close_patient()
        self._patient = ReviewedPatient(self._session, patient_id, reply)

    def _close_patient(self) -> None:
        self.on_close()
        if self._patient:
            self._patient.remove_nodes()
        self._patient = None
