"""The types of the console's arguments, and their conversion to the fields of a request."""

from collections.abc import Sequence
from os import PathLike, fspath

from radiomics_outcome.ipc.replies import ProtocolDocument
from radiomics_outcome.ipc.requests import ProtocolSources

PathArgument = str | PathLike[str]
ProtocolArgument = PathArgument | ProtocolDocument | Sequence[PathArgument | ProtocolDocument]


def serialise_protocol(protocol: ProtocolArgument | None) -> ProtocolSources:
    """Convert None, one protocol or several to a list of names, paths and documents."""
    sources = [protocol] if isinstance(protocol, str | PathLike | dict) else protocol or ()
    return [source if isinstance(source, dict) else fspath(source) for source in sources]


def serialise_path(path: PathArgument | None) -> str | None:
    """Convert an optional path to a string."""
    return None if path is None else fspath(path)
