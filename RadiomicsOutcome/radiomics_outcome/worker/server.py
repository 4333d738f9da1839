"""The worker's main loop: it reads requests from Slicer, and answers them one at a time."""

import os
import traceback
from io import BufferedReader
from queue import SimpleQueue
from threading import Thread

from ..core.child_process import detach_standard_streams
from ..core.errors import InputError
from ..core.parameters import use_spellings
from ..io.files import format_os_error
from ..ipc.encoding import LENGTH_PREFIX, decode_message, encode_message
from ..ipc.messages import RequestEnvelope, WorkerResponse

_OUT_OF_MEMORY_MESSAGE = "There was not enough memory; use a smaller region or coarser voxels."


def serve_requests() -> None:
    """Serve requests from standard input until it closes, which ends the process."""
    input_pipe, output_pipe = detach_standard_streams()
    envelopes: SimpleQueue[RequestEnvelope] = SimpleQueue()
    Thread(target=_read_requests, args=(input_pipe, envelopes), daemon=True).start()

    def send_response(response: WorkerResponse) -> None:
        output_pipe.writelines(encode_message(response))
        output_pipe.flush()

    def send_progress(completed_count: int, total_count: int) -> None:
        send_response(
            {"kind": "progress", "completed_count": completed_count, "total_count": total_count}
        )

    # The import is slow, so the reader thread starts first and can already notice a cancellation.
    from .router import build_routes

    routes = build_routes(send_progress)
    while True:
        envelope = envelopes.get()
        request = envelope["request"]
        try:
            os.chdir(envelope["working_directory"])
            with use_spellings(envelope["spellings"]):
                send_response({"kind": "reply", "reply": routes[type(request)](request)})
        except InputError as error:
            send_response({"kind": "input_error", "message": str(error)})
        except OSError as error:
            send_response({"kind": "input_error", "message": format_os_error(error)})
        except MemoryError:
            send_response({"kind": "input_error", "message": _OUT_OF_MEMORY_MESSAGE})
        except Exception:
            send_response({"kind": "internal_error", "message": traceback.format_exc()})


def _read_requests(input_pipe: BufferedReader, envelopes: SimpleQueue[RequestEnvelope]) -> None:
    """Queue each request. Exit the process when the pipe closes: Slicer cancelled, quit or crashed."""
    try:
        while len(prefix := input_pipe.read(LENGTH_PREFIX.size)) == LENGTH_PREFIX.size:
            text_length, array_length = LENGTH_PREFIX.unpack(prefix)
            body = bytearray(text_length + array_length)
            if input_pipe.readinto(body) < len(body):
                break
            envelopes.put(decode_message(body, text_length))
    finally:
        os._exit(0)
