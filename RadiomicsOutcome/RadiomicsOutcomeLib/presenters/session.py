"""The panel's scheduler: it observes the scene, and runs commands and live updates on the worker."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.replies import ModelSummary, PresetsReply
from radiomics_outcome.ipc.requests import DigestsRequest, ListPresetsRequest, LoadModelRequest

from ..scene.geometry import Node
from ..scene.watcher import SceneWatcher
from ..worker_client import PendingRequest, WorkerClient, WorkerError
from .assessment import PatientResults, assess_patient, describe_missing_input
from .auto_assignment import auto_assign_nodes
from .coroutines import WorkerCoroutine, send_request
from .node_list import measure_nodes
from .patient import PatientPresenter
from .spellings import PANEL_SPELLINGS

DEBOUNCE_SECONDS = 0.03


def report_error(error: Exception) -> str:
    """Log `error` unless it is an `InputError`, and return the message for the panel."""
    if not isinstance(error, InputError):
        logging.error(error, exc_info=None if isinstance(error, WorkerError) else error)
    if isinstance(error, InputError | WorkerError):
        return str(error).partition("\n")[0]
    return (
        f"Unexpected error ({type(error).__name__}: {error}). Press Apply "
        "to try again, and see the Error Log for details."
    )


class Session:
    """Keeps `results` up to date with the scene, one worker request at a time.

    The view calls `process_events` from a timer while `is_busy`.

    Attributes:
        presets: The built-in models and protocols, or None until they are loaded.
        models: The summary of each model loaded so far, by name or path.
        error_message: The error of the latest command or change.
        confirmation: The status message of the latest command.
        revision: Incremented whenever the view may need a refresh.
        progress: The completed and total step counts of the current request, or zeros.
        is_module_active: Whether the panel is shown. Nodes are assigned automatically only then.
        on_wake: Called when there is new work, so that the view starts its timer.
    """

    def __init__(self, scene: Any, worker: WorkerClient) -> None:
        self.worker = worker
        self.patient = PatientPresenter(scene, self._mark_changed)
        self.results = PatientResults()
        self.presets: PresetsReply | None = None
        self.models: dict[str, ModelSummary] = {}
        self.error_message = self.confirmation = ""
        self.revision = 0
        self.progress = 0, 0
        self.is_module_active = False
        self.on_wake: Callable[[], None] = lambda: None
        self._watcher = SceneWatcher(scene, self._mark_changed, self._mark_nodes_changed)
        self._has_changes = self._has_node_changes = False
        self._is_apply_pending = False
        self._was_restarted = False
        self._reference_image: Node = None
        # The settings and nodes, and the version of their content, as last seen in the scene.
        self._configuration: object = None
        self._input_version: object = None
        # The monotonic time at which the next assessment starts, if one is scheduled.
        self._due_time: float | None = None
        self._commands: deque[WorkerCoroutine[None]] = deque()
        self._assessment: WorkerCoroutine[None] | None = None
        self._in_flight: tuple[WorkerCoroutine[None], PendingRequest[Any]] | None = None

    def start_observing(self) -> None:
        """Mark the module as active, and observe the scene."""
        self.is_module_active = True
        self._watcher.start()
        self._mark_nodes_changed()

    def stop_observing(self) -> None:
        """Remove the scene's observers."""
        self._watcher.stop()

    def restart_worker(self) -> None:
        """Stop the worker and discard what it loaded, so that a new one recomputes the results."""
        self.worker.stop()
        self.presets = None
        self.models = {}
        self._input_version = None
        self._mark_changed()

    @property
    def is_busy(self) -> bool:
        """Whether `process_events` has work to do."""
        if not self.worker.environment.is_ready:
            return self._has_changes
        is_scheduled = self._has_changes or self._due_time is not None
        return bool(is_scheduled or self._in_flight or self._commands or self._assessment)

    @property
    def has_commands(self) -> bool:
        """Whether a command is queued or running."""
        return bool(self._commands)

    def is_queued(self, command: WorkerCoroutine[None]) -> bool:
        """Return whether `command` is queued or running."""
        return command in self._commands

    def recompute_results(self) -> None:
        """Recompute everything, as Apply does: reload model files, and verify the cached voxels."""
        self.models = dict(self.presets["models"]) if self.presets else {}
        self.error_message = ""
        self._assessment = None
        self._schedule_apply()
        with self.patient.edit_state() as state:
            state.digests = {}

    def cancel_requests(self) -> None:
        """Stop the worker, and drop every command and the current assessment."""
        self.worker.stop()
        self.progress = 0, 0
        self.confirmation = "Cancelled." if self._commands else ""
        self._commands.clear()
        self._due_time = self._assessment = self._in_flight = None
        self.results = PatientResults(notice="Cancelled. Press Apply to start again.")
        self.on_wake()

    def queue_command(self, command: WorkerCoroutine[None]) -> None:
        """Queue a user's command. It precedes the next assessment, and no edit interrupts it."""
        self.error_message = self.confirmation = ""
        self._commands.append(command)
        self.on_wake()

    def run_change(self, change: Callable[[], object]) -> None:
        """Call `change` now, and show any exception that it raises in the panel."""
        self.error_message = self.confirmation = ""
        try:
            change()
        except Exception as error:
            self.error_message = report_error(error)
        self._mark_changed()

    def process_events(self) -> None:
        """Handle scene changes and worker responses, and start the next request. Never blocks."""
        self._process_scene_changes(DEBOUNCE_SECONDS)
        if not self.worker.environment.is_ready:
            return
        self.worker.poll()
        if self._in_flight and self._in_flight[1].is_done:
            coroutine, completed_request = self._in_flight
            self._in_flight = None
            if coroutine is self._assessment or coroutine in self._commands:
                self._resume_coroutine(coroutine, completed_request)
                # A command's changes are complete, so the assessment starts before the views render.
                self._process_scene_changes(delay_seconds=0)
        if self._in_flight:
            return
        if self._commands:
            self._resume_coroutine(self._commands[0], None)
        elif self._due_time is not None and time.monotonic() >= self._due_time:
            self._due_time = None
            self._assessment = self._update_results()
            self._resume_coroutine(self._assessment, None)

    def verify_digests(self) -> WorkerCoroutine[None]:
        """Raise `InputError` if a model or protocol file has changed since it was chosen.

        A scene stores paths, so a replaced file would otherwise change the reopened result.
        """
        if self.presets is None:
            self.presets = yield from send_request(ListPresetsRequest())
            self.models = self.presets["models"] | self.models
        state, preset_digests = self.patient.state, self.presets["digests"]
        model_names = [name for name in (state.model, *state.compared) if name]
        digests = {name: preset_digests[name] for name in model_names if name in preset_digests}
        model_paths = [name for name in model_names if name not in preset_digests]
        protocol_path = state.protocol
        if state.model or state.edited_protocol or state.protocol in self.presets["protocols"]:
            protocol_path = ""
        if model_paths or protocol_path:
            digests |= yield from send_request(DigestsRequest(model_paths, protocol_path))
        for name, digest in digests.items():
            if state.digests.get(name, digest) != digest:
                raise InputError(
                    f"{Path(name).name} has changed since it was chosen for this scene; restore "
                    "the original file, or press Apply to use the current one."
                )
        if digests != state.digests:
            with self.patient.edit_state() as current_state:
                current_state.digests = digests

    def release_removed_patient(self) -> None:
        """Call this after replacing a patient in one step, or the new one would be cleared too."""
        if self._reference_image and not self._reference_image.GetScene():
            self.worker.evict_volumes()
            self._reference_image = None

    def _mark_changed(self) -> None:
        self._has_changes = True
        self.on_wake()

    def _mark_nodes_changed(self) -> None:
        self._has_node_changes = True
        self._mark_changed()

    def _schedule_apply(self) -> None:
        self._is_apply_pending = True
        self._due_time = 0

    def _process_scene_changes(self, delay_seconds: float) -> None:
        if not self._has_changes or self.patient.scene.IsBatchProcessing():
            return
        try:
            self._handle_scene_changes(delay_seconds)
        except Exception as error:
            self._has_changes = self._has_node_changes = False
            self._due_time = self._assessment = self._input_version = None
            self.results = PatientResults(notice=report_error(error))

    def _handle_scene_changes(self, delay_seconds: float) -> None:
        """Update the node assignments. If an input has changed, assess after `delay_seconds`."""
        self.revision += 1
        is_new_scene = self._watcher.pop_scene_replaced()
        if self._reference_image and not self._reference_image.GetScene():
            self.worker.evict_volumes()
            if not is_new_scene:
                self.patient.clear_patient()
        if self._has_node_changes and self.is_module_active:
            auto_assign_nodes(self.patient)
        self._has_changes = self._has_node_changes = False
        self._reference_image = self.patient.reference_image
        state = self.patient.state
        nodes = [
            *self.patient.images.values(),
            *map(self.patient.get_node, self.patient.region_keys),
        ]
        self._watcher.observe_nodes(nodes)
        configuration = (
            replace(state, values={}, value_units={}, decided=[], structure_names={}, digests={}),
            nodes,
        )
        input_version = state.values, state.value_units, self.patient.get_input_version()
        if (configuration, input_version) == (self._configuration, self._input_version):
            return
        # During a live edit the old results stay, marked as stale. Any other change clears them.
        if configuration != self._configuration or not state.live:
            self.results = PatientResults(notice="" if state.live else "Press Apply.")
        self.confirmation = ""
        self.results.feature_map = None
        self.results.stale |= {"risk", "compared", "table", "nodes"}
        self._configuration, self._input_version = configuration, input_version
        self._assessment = None
        if self._due_time is None:
            self._due_time = time.monotonic() + delay_seconds

    def _update_results(self) -> WorkerCoroutine[None]:
        is_applied, self._is_apply_pending = self._is_apply_pending, False
        yield from self.verify_digests()
        state = self.patient.state
        for name in [state.model, *state.compared]:
            if name and name not in self.models:
                self.models[name] = yield from send_request(LoadModelRequest(name))
        if state.live or is_applied:
            case = self.patient.serialise_case(self.worker, verify=is_applied)
            if missing_input := describe_missing_input(case, self.models.get(state.model)):
                self.results = PatientResults(notice=missing_input)
            else:
                nodes = measure_nodes(self.patient, self.worker)
                yield from assess_patient(case, state, self.models, self.results, nodes)

    def _resume_coroutine(
        self, coroutine: WorkerCoroutine[None], completed_request: PendingRequest[Any] | None
    ) -> None:
        """Run `coroutine` up to its next request and submit that, or discard it if it ends."""
        is_command = coroutine is not self._assessment
        self.progress = 0, 0
        self.revision += 1
        try:
            if completed_request is None:
                request = next(coroutine)
            elif isinstance(completed_request.error, InputError):
                request = coroutine.throw(completed_request.error)
            else:
                request = coroutine.send(completed_request.get_result())
            pending_request = self.worker.submit(request, self._set_progress, PANEL_SPELLINGS)
            self._in_flight = coroutine, pending_request
            self.worker.poll()
            return
        except StopIteration:
            self._was_restarted = False
        except Exception as error:
            if is_command:
                self.error_message = report_error(error)
            else:
                self.results = PatientResults(notice=report_error(error))
            if isinstance(error, WorkerError) and not self.worker.is_running:
                self._recover_from_crash(error)
        if is_command:
            self._commands.remove(coroutine)
        else:
            self._assessment = None

    def _set_progress(self, completed_count: int, total_count: int) -> None:
        self.progress = completed_count, total_count

    def _recover_from_crash(self, error: WorkerError) -> None:
        """Retry the assessment only once, since the same request may crash the worker again."""
        cause = str(error).partition("\n")[0]
        if self._was_restarted:
            self.error_message = ""
            self.results = PatientResults(notice=f"{cause} Press Apply to try again.")
        else:
            self.error_message = f"{cause} It has been started again."
            self.results = PatientResults()
            self._schedule_apply()
        self._was_restarted = not self._was_restarted
