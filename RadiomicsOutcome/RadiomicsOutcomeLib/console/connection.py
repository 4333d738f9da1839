"""Sends the console's requests, so that error messages name the console's own arguments."""

from radiomics_outcome.core.parameters import PARAMETERS, Spellings
from radiomics_outcome.core.progress import Progress
from radiomics_outcome.ipc.messages import ReplyT, WorkerRequest

from ..worker_client import WorkerClient

# Arguments whose names are not the camelCase of the Python API's.
_IRREGULAR_NAMES = {
    "dose_mbq": "doseMBq",
    "model_path": "out",
    "output_path": "out",
    "predictions_path": "predictions",
    "report_directory": "report",
}


def get_console_name(name: str) -> str:
    """Return the console's name for the Python API's parameter `name`."""
    first_word, *other_words = name.split("_")
    return _IRREGULAR_NAMES.get(name) or first_word + "".join(map(str.capitalize, other_words))


CONSOLE_SPELLINGS: Spellings = {name: f"`{get_console_name(name)}`" for name in PARAMETERS}


def call_worker(
    worker: WorkerClient, request: WorkerRequest[ReplyT], progress: Progress | None = None
) -> ReplyT:
    """Send `request` with the console's spellings, and wait for its reply."""
    return worker.call(request, progress, CONSOLE_SPELLINGS)
