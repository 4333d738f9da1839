"""A reusable child process, so that a crash in native code does not end the caller's process.

`multiprocessing` is not used: forking is unsafe with threads, and spawning imports the user's
script again. This module imports no third-party package until a task is sent.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import chdir, suppress
from importlib import import_module
from io import BufferedReader
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any

from .parameters import Spellings, get_spellings, use_spellings

Send = Callable[[Any], None]

# Held while the child runs a task. Two processes must not write numba's cache at once, so a
# background thread that compiles kernels holds it too.
COMPILATION_LOCK = Lock()

_ENTRY_POINT = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    f"from {__name__} import serve_tasks; serve_tasks(sys.argv[1])"
)
# On Windows, a wait without a timeout cannot be interrupted by Ctrl-C.
_POLL_TIMEOUT_SECONDS = 0.2


class ChildCrashError(RuntimeError):
    """The child process ended before its task returned."""


class ChildProcess:
    """Starts on first use and after a crash, and exits when its parent does.

    Args:
        preloaded_module: The module that the child imports while it waits for its first task.
    """

    def __init__(self, preloaded_module: str) -> None:
        self._preloaded_module = preloaded_module
        self._process: subprocess.Popen[bytes] | None = None
        self._replies: SimpleQueue[tuple[str, Any]] = SimpleQueue()
        atexit.register(self.stop)

    def start(self) -> IO[bytes]:
        """Start the child unless it is running, and return the pipe that takes its tasks."""
        if self._process and self._process.poll() is not None:
            self.stop()
        if not self._process:
            search_path = [str(Path(entry).absolute()) for entry in sys.path]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _ENTRY_POINT, self._preloaded_module, *search_path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                cwd=Path(__file__).parent,
            )
            self._replies = SimpleQueue()
            arguments = self._process.stdout, self._replies
            Thread(target=_read_replies, args=arguments, daemon=True).start()
        assert self._process.stdin
        return self._process.stdin

    def stop(self) -> None:
        """End the child at once, even during a task."""
        if process := self._process:
            self._process = None
            assert process.stdin
            # Slicer's Python is behind a launcher that a kill can miss; the closed pipe ends it.
            with suppress(OSError):
                process.stdin.close()
            process.kill()
            process.wait()

    def run(self, task: Callable[[Send], None], on_message: Send) -> None:
        """Call `task` in the child, in the caller's working directory, and wait for it.

        Args:
            task: Serialised with cloudpickle. It receives a thread-safe function that sends a message.
            on_message: Called in the caller's thread with each message, in order.

        Raises:
            ChildCrashError: If the child ended during the task. Any exception of `task` is re-raised.
        """
        import cloudpickle

        request = pickle.dumps((Path.cwd(), get_spellings(), cloudpickle.dumps(task)))
        with COMPILATION_LOCK:
            try:
                requests = self.start()
                # A broken pipe is reported by the reply thread, as the end of the child's output.
                with suppress(OSError):
                    requests.write(request)
                    requests.flush()
                while (reply := self._wait_for_reply())[0] == "message":
                    on_message(reply[1])
                if reply[0] == "error":
                    raise reply[1]
            except BaseException:
                self.stop()
                raise

    def _wait_for_reply(self) -> tuple[str, Any]:
        while True:
            with suppress(Empty):
                return self._replies.get(timeout=_POLL_TIMEOUT_SECONDS)


COHORT_PROCESS = ChildProcess("radiomics_outcome.workflows.prediction.runs")


def _read_replies(pipe: IO[bytes], replies: SimpleQueue[tuple[str, Any]]) -> None:
    with pipe:
        try:
            while True:
                replies.put(pickle.load(pipe))
        except (EOFError, pickle.UnpicklingError):
            replies.put(("error", ChildCrashError()))
        except Exception as error:
            replies.put(("error", error))


def detach_standard_streams() -> tuple[BufferedReader, IO[bytes]]:
    """Return the input and output pipes, moved off the descriptors that libraries print to."""
    input_pipe, output_pipe = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return input_pipe, output_pipe


def serve_tasks(preloaded_module: str) -> None:
    """Run tasks in the child until the parent closes the input pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    input_pipe, output_pipe = detach_standard_streams()
    requests: SimpleQueue[tuple[Path, Spellings, bytes]] = SimpleQueue()
    output_lock = Lock()

    def read_requests() -> None:
        try:
            while True:
                requests.put(pickle.load(input_pipe))
        finally:
            os._exit(0)

    def send_reply(kind: str, payload: object) -> None:
        reply = pickle.dumps((kind, payload))
        with output_lock:
            output_pipe.write(reply)
            output_pipe.flush()

    Thread(target=read_requests, daemon=True).start()
    import_module(preloaded_module)
    while True:
        working_directory, spellings, task = requests.get()
        try:
            # Restored afterwards: Windows cannot delete a running process's working directory.
            with chdir(working_directory), use_spellings(spellings):
                pickle.loads(task)(lambda message: send_reply("message", message))
            send_reply("done", None)
        except Exception as error:
            send_reply("error", error)
