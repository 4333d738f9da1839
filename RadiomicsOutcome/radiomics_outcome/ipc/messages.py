"""The base class of requests, and the envelopes in which requests and responses travel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, Self, TypedDict, TypeVar

from ..core.parameters import Spellings

ReplyT = TypeVar("ReplyT")
Route = tuple[type["WorkerRequest[Any]"], Callable[[Any], object]]


@dataclass(frozen=True)
class WorkerRequest(Generic[ReplyT]):
    """A request whose reply has the type `ReplyT`.

    Its fields are JSON values, arrays and the dataclasses of ipc/requests.py.
    """

    @classmethod
    def route_to(cls, handler: Callable[[Self], ReplyT]) -> Route:
        """Pair this request type with `handler`, so that mypy checks its argument and its reply."""
        return cls, handler


class RequestEnvelope(TypedDict):
    """A request on the pipe.

    Attributes:
        request: What the worker is to do.
        working_directory: Slicer's, against which relative paths are resolved.
        spellings: How the sending interface spells parameters, for error messages.
    """

    request: WorkerRequest[Any]
    working_directory: str
    spellings: Spellings


class ProgressResponse(TypedDict):
    """The progress of the current request. Any number of these may precede its final response."""

    kind: Literal["progress"]
    completed_count: int
    total_count: int


class ReplyResponse(TypedDict):
    """The reply to a request that succeeded."""

    kind: Literal["reply"]
    reply: object


class ErrorResponse(TypedDict):
    """A failed request. `message` is for the user, or for an internal error a traceback."""

    kind: Literal["input_error", "internal_error"]
    message: str


WorkerResponse = ProgressResponse | ReplyResponse | ErrorResponse
