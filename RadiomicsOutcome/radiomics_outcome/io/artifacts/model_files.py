"""Reading and writing of `*.romodel` files, which are zip archives of data, never pickles."""

import hashlib
import io
import json
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

from ...core import limits
from ...core.errors import InputError
from ...model.case_scoring import get_protocol
from ...model.consistency import find_inconsistency
from ...model.external_networks import ExternalNetworkSpec
from ...model.model import FORMAT_VERSION, Model
from ...model.signatures import Signature
from ...model.unexported import check_exportable
from ..files import format_json, require_file, require_suffix
from .onnx_files import read_onnx_graph
from .presets import list_presets, load_protocol, read_mapping, resolve_preset_path

_DOCUMENT_MEMBER = "model.json"
_REFERENCE_KEY = "zip_member"
_CHECKSUM_KEY = "checksum"
_FIRST_VERSION_WITH_CHECKSUM = 3
_SPEC_SUFFIXES = (".yaml", ".yml", ".json")


def load_model(name_or_path: str) -> Model:
    """Load and verify a model.

    Args:
        name_or_path: A built-in model's name, a `.romodel` file, or a YAML or JSON file that
            describes a signature or an external ONNX network.

    Raises:
        InputError: The file is invalid, or fails its checksum or its worked example.
    """
    path = resolve_preset_path("model", name_or_path)
    return (
        _load_model_spec(path)
        if path.suffix.lower() in _SPEC_SUFFIXES
        else _load_model_archive(path)
    )


def _load_model_archive(path: Path) -> Model:
    document = _read_model_document(path)
    stored_checksum = document.pop(_CHECKSUM_KEY, None)
    try:
        model = Model.parse(document, str(path))
    except InputError as error:
        raise InputError(f"{error} The file was altered or damaged; get a fresh copy.") from None
    if not model.verify_example():
        cause = "does not reproduce its own worked example"
    elif stored_checksum is not None or model.format_version >= _FIRST_VERSION_WITH_CHECKSUM:
        if stored_checksum == _compute_checksum(document):
            return model
        cause = "does not match its checksum"
    elif inconsistency := find_inconsistency(model):
        cause = f"has inconsistent values in '{inconsistency}'"
    else:
        return model
    raise InputError(f"{path} {cause}, so it was altered or damaged; get a fresh copy.")


def _compute_checksum(document: dict[str, Any]) -> str:
    """Return the SHA-256 of `document` as compact JSON, with each graph replaced by its SHA-256."""
    text = json.dumps(
        document, separators=(",", ":"), default=lambda graph: hashlib.sha256(graph).hexdigest()
    )
    return hashlib.sha256(text.encode()).hexdigest()


def _load_nested_model(name_or_path: str, directory: Path) -> Model:
    """Load a built-in model, or a file relative to the `directory` of the outer signature."""
    is_preset = name_or_path in list_presets("model")
    path = resolve_preset_path(
        "model", name_or_path if is_preset else str(directory / name_or_path)
    )
    if path.suffix.lower() in _SPEC_SUFFIXES:
        return _load_model_spec(path, is_nested=True)
    return _load_model_archive(path)


def _load_model_spec(path: Path, is_nested: bool = False) -> Model:
    document = read_mapping(path)
    spec_class = ExternalNetworkSpec if "network" in document else Signature
    spec = spec_class.parse(document, str(path))
    protocol_sources = [
        source
        if isinstance(source, dict) or source in list_presets("protocol")
        else str(path.parent / source)
        for source in (spec.protocol if isinstance(spec.protocol, list) else [spec.protocol])
        if source
    ]
    protocol = load_protocol(protocol_sources) if protocol_sources else None
    if isinstance(spec, Signature):
        if is_nested and spec.nested_models:
            raise InputError(
                f"{path} is a nested model, and has nested_models itself; only one level is "
                "supported."
            )
        nested = {name: _load_nested_model(name, path.parent) for name in spec.nested_models}
        model = spec.to_model(path.stem, protocol, nested)
    else:
        graph = read_onnx_graph(path.parent / spec.network, spec.output)
        model = spec.to_model(path.stem, graph, protocol)
    if protocol:
        # find_part raises if the protocol does not produce the feature.
        for column in model.features.values():
            get_protocol(model).find_part(column)
    return model


def _read_model_document(path: Path) -> dict[str, Any]:
    require_file(path, limits.MAX_NETWORK_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:
            _require_size(
                {member.filename: member.file_size for member in archive.infolist()},
                f"{path} unpacks",
                "",
            )
            read_member = cache(archive.read)
            document: dict[str, Any] = json.loads(
                archive.read(_DOCUMENT_MEMBER),
                object_hook=lambda node: (
                    read_member(node[_REFERENCE_KEY]) if [*node] == [_REFERENCE_KEY] else node
                ),
            )
            is_newer = document["format_version"] > FORMAT_VERSION
    except (InputError, PermissionError):
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        TypeError,
        ValueError,
    ):
        raise InputError(f"{path} is not a model file, or is damaged; get a fresh copy.") from None
    if is_newer:
        raise InputError(f"{path} was written by a newer release; update RadiomicsOutcome.")
    return document


def serialise_model(model: Model) -> bytes:
    """Return the content of a `.romodel` file. The same model always gives the same bytes.

    Raises:
        InputError: The model exceeds the size limits, or its classifier has no ONNX export.
    """
    check_exportable(model)
    members: dict[str, bytes] = {}

    def extract_graphs(node: Any) -> Any:
        if isinstance(node, bytes):
            members[name := f"graph-{len(members) + 1}.onnx"] = node
            return {_REFERENCE_KEY: name}
        if isinstance(node, dict):
            return {key: extract_graphs(value) for key, value in node.items()}
        return list(map(extract_graphs, node)) if isinstance(node, list) else node

    content = model.model_dump() | {"format_version": FORMAT_VERSION}
    document = extract_graphs(content) | {_CHECKSUM_KEY: _compute_checksum(content)}
    members = {_DOCUMENT_MEMBER: format_json(document).encode()} | members
    sizes = {name: len(data) for name, data in members.items()}
    _require_size(sizes, "The model is", "; give it fewer trees, members or inputs")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            # Deflating a network's weights takes seconds and saves almost nothing.
            compression = (
                zipfile.ZIP_STORED
                if model.network_models and name != _DOCUMENT_MEMBER
                else zipfile.ZIP_DEFLATED
            )
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return buffer.getvalue()


def _require_size(sizes: dict[str, int], subject: str, remedy: str) -> None:
    for size, limit in (
        (sizes[_DOCUMENT_MEMBER], limits.MAX_MODEL_BYTES),
        (sum(sizes.values()), limits.MAX_NETWORK_BYTES),
    ):
        if size > limit:
            raise InputError(f"{subject} past the limit of {limit:,} bytes{remedy}.")


def require_model_suffix(output_path: Path) -> None:
    """Refuse an output path with a suffix other than `.romodel`."""
    require_suffix(output_path, [".romodel"])
