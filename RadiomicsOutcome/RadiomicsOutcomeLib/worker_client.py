"""Slicer's end of the pipes to the worker.

Python threads starve inside Slicer, so the pipes are non-blocking and `poll` services them.
"""

import os
import subprocess
import tempfile
import time
import zlib
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Generic, cast

import numpy as np

from radiomics_outcome.core.arrays import Array
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.parameters import Spellings
from radiomics_outcome.core.progress import Progress
from radiomics_outcome.ipc.encoding import LENGTH_PREFIX, decode_message, encode_message
from radiomics_outcome.ipc.messages import ReplyT, RequestEnvelope, WorkerRequest, WorkerResponse
from radiomics_outcome.ipc.requests import CacheVolumeRequest

from .environment import NO_CONSOLE_WINDOW, WorkerEnvironment

_MAX_CACHED_VOLUMES = 6
_CHUNK_BYTES = 1 << 20
_MAX_WRITE_SECONDS_PER_POLL = 0.02


class WorkerError(RuntimeError):
    """The worker crashed or raised unexpectedly. The first line is for the user, the rest a log."""


@dataclass
class PendingRequest(Generic[ReplyT]):
    """A submitted request. Once it `is_done`, it holds a `reply` or an `error`."""

    progress: Progress | None = None
    is_done: bool = False
    reply: object = None
    error: Exception | None = None

    def get_result(self) -> ReplyT:
        """Return the reply of a request that is done, or raise its error."""
        if self.error:
            raise self.error
        return cast(ReplyT, self.reply)


class WorkerClient:
    """Owns the worker process, which starts on the first request and again after a stop or crash."""

    def __init__(self, environment: WorkerEnvironment) -> None:
        self.environment = environment
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes] | None = None
        self._pending_requests: deque[PendingRequest[Any]] = deque()
        self._write_queue: deque[memoryview] = deque()
        self._read_buffer = bytearray()
        # The version and checksum of each volume in the worker, least recently used first.
        self._cached_volumes: dict[str, tuple[object, int]] = {}

    @property
    def is_running(self) -> bool:
        """Whether a worker process has been started and not stopped."""
        return self._process is not None

    def submit(
        self,
        request: WorkerRequest[ReplyT],
        progress: Progress | None = None,
        spellings: Spellings | None = None,
    ) -> PendingRequest[ReplyT]:
        """Queue a request without waiting for it.

        Args:
            request: Its arrays must not change until it is done.
            progress: Called from `poll` with the completed and total step counts.
            spellings: How error messages name parameters; None for the Python API's names.

        Returns:
            A handle that `poll` completes.
        """
        envelope = RequestEnvelope(
            request=request, working_directory=str(Path.cwd()), spellings=spellings or {}
        )
        buffers = encode_message(envelope)
        self._ensure_started()
        self._write_queue += buffers
        pending_request: PendingRequest[ReplyT] = PendingRequest(progress)
        self._pending_requests.append(pending_request)
        return pending_request

    def call(
        self,
        request: WorkerRequest[ReplyT],
        progress: Progress | None = None,
        spellings: Spellings | None = None,
    ) -> ReplyT:
        """Submit a request as `submit` does, and wait for its reply. An interrupt stops the worker.

        Raises:
            InputError: If the worker rejects the request's input.
            WorkerError: If the worker crashes or raises another exception.
        """
        pending_request = self.submit(request, progress, spellings)
        try:
            while not pending_request.is_done:
                self.poll()
                time.sleep(0.0005)
        except BaseException:
            self.stop()
            raise
        return pending_request.get_result()

    def cache_volume(self, cache_key: str, voxels: Array, version: object, verify: bool) -> None:
        """Send a volume's voxels unless the worker already has them.

        Args:
            cache_key: The key by which cases refer to the volume.
            voxels: Copied before they are sent.
            version: A value that changes when Slicer is notified of an edit.
            verify: Also compare checksums, to detect edits that Slicer was not notified of.
        """
        self._ensure_started()
        entry = self._cached_volumes.pop(cache_key, None)
        if not entry or entry[0] != version or (verify and entry[1] != _compute_checksum(voxels)):
            voxels_copy = np.array(voxels, order="C")
            entry = version, _compute_checksum(voxels_copy)
            self.submit(CacheVolumeRequest(cache_key, voxels_copy))
        self._cached_volumes[cache_key] = entry
        if len(self._cached_volumes) > _MAX_CACHED_VOLUMES:
            self._evict_volume(next(iter(self._cached_volumes)))

    def evict_volumes(self) -> None:
        """Free every volume that the worker has cached."""
        for cache_key in list(self._cached_volumes):
            self._evict_volume(cache_key)

    def poll(self) -> None:
        """Write queued requests, and complete those whose responses have arrived. Never blocks."""
        if not self._process:
            return
        assert self._process.stdin
        assert self._process.stdout
        deadline = time.monotonic() + _MAX_WRITE_SECONDS_PER_POLL
        try:
            while self._write_queue and time.monotonic() < deadline:
                self._write_chunk(self._process.stdin.fileno())
            while chunk := os.read(self._process.stdout.fileno(), _CHUNK_BYTES):
                self._read_buffer += chunk
        except BlockingIOError:
            self._dispatch_responses()
            return
        except OSError:
            pass
        # The end of the output or a broken pipe means that the worker has exited.
        self._dispatch_responses()
        self._handle_crash()

    def stop(self, error: Exception | None = None) -> None:
        """End the worker process, and fail pending requests with `error`, or else as cancelled."""
        if self._process:
            # A kill may reach only Slicer's launcher. The interpreter exits when its input closes.
            with self._process:
                assert self._process.stdin
                self._process.stdin.close()
                self._process.kill()
        if self._log:
            self._log.close()
        for pending_request in self._pending_requests:
            pending_request.is_done = True
            pending_request.error = error or InputError("Cancelled.")
        self._process = self._log = None
        self._pending_requests.clear()
        self._write_queue.clear()
        self._read_buffer.clear()
        self._cached_volumes.clear()

    def _evict_volume(self, cache_key: str) -> None:
        # The key is already gone if an earlier `submit` found that the worker had crashed.
        if self._cached_volumes.pop(cache_key, None):
            self.submit(CacheVolumeRequest(cache_key, None))

    def _ensure_started(self) -> None:
        if self._process and self._process.poll() is not None:
            self._handle_crash()
        if self._process:
            return
        command, variables = self.environment.build_worker_command()
        log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=variables,
                creationflags=NO_CONSOLE_WINDOW,
            )
        except OSError as error:
            log.close()
            raise InputError(
                f"{command[0]} cannot be run ({error.strerror}); choose another Python."
            ) from None
        self._log = log
        for pipe in (self._process.stdin, self._process.stdout):
            assert pipe
            os.set_blocking(pipe.fileno(), False)

    def _write_chunk(self, file_descriptor: int) -> None:
        buffer = self._write_queue[0]
        try:
            self._write_queue[0] = buffer[os.write(file_descriptor, buffer[:_CHUNK_BYTES]) :]
        except BlockingIOError:
            time.sleep(0)
        if not self._write_queue[0]:
            self._write_queue.popleft()

    def _dispatch_responses(self) -> None:
        while len(self._read_buffer) >= LENGTH_PREFIX.size:
            text_length, array_length = LENGTH_PREFIX.unpack_from(self._read_buffer)
            end = LENGTH_PREFIX.size + text_length + array_length
            if len(self._read_buffer) < end:
                return
            response = decode_message(self._read_buffer[LENGTH_PREFIX.size : end], text_length)
            del self._read_buffer[:end]
            self._handle_response(response)

    def _handle_response(self, response: WorkerResponse) -> None:
        """Apply `response` to the oldest pending request, since the worker answers in order."""
        if response["kind"] == "progress":
            if progress := self._pending_requests[0].progress:
                progress(response["completed_count"], response["total_count"])
            return
        pending_request = self._pending_requests.popleft()
        pending_request.is_done = True
        if response["kind"] == "reply":
            pending_request.reply = response["reply"]
        elif response["kind"] == "input_error":
            pending_request.error = InputError(response["message"])
        else:
            pending_request.error = _create_worker_error(
                "Internal error in RadiomicsOutcome", response["message"]
            )

    def _handle_crash(self) -> None:
        assert self._log
        self._log.seek(0)
        log_text = self._log.read().decode(errors="replace") or "perhaps for lack of memory"
        summary = "The worker process stopped, and your scene is unchanged"
        self.stop(_create_worker_error(summary, log_text))


def _create_worker_error(summary: str, log_text: str) -> WorkerError:
    last_line = log_text.strip().rpartition("\n")[2]
    return WorkerError(f"{summary} ({last_line}).\n{log_text}")


def _compute_checksum(voxels: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(voxels).data)
