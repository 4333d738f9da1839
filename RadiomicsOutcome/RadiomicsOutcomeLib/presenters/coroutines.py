"""Generators that call the worker without blocking Slicer's event loop.

A coroutine is suspended at each request. `Session` resumes it with the reply, or raises the
request's `InputError` in it, or drops it when a newer edit makes its result obsolete.
"""

from collections.abc import Generator
from typing import Any, TypeVar

from radiomics_outcome.ipc.messages import ReplyT, WorkerRequest

_ResultT = TypeVar("_ResultT")
WorkerCoroutine = Generator[WorkerRequest[Any], Any, _ResultT]


def send_request(request: WorkerRequest[ReplyT]) -> WorkerCoroutine[ReplyT]:
    """Send `request` and return its typed reply, as in `reply = yield from send_request(...)`."""
    reply: ReplyT = yield request
    return reply
