"""A cache with one file per patient's result, from which an interrupted run resumes."""

import gzip
import json
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from threading import Lock
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import TypeAdapter

from ...core.errors import InputError
from ..files import write_files

Result = TypeVar("Result")

CACHE_DIRECTORY_SUFFIX = ".resume"
# A result, or the temporary file of one that a killed process left.
_CACHE_FILE_NAME = re.compile(r"(?:\.\d+\.)?[0-9a-f]{64}\.json\.gz")
# Marks a dict with non-string keys, which JSON cannot represent as an object.
_PAIRS_KEY = "\0pairs"


class ResultStore(Generic[Result]):
    """Results as gzipped JSON, never pickles, in a hidden directory next to the output file.

    Args:
        output_path: The output file of the run.
        result_type: The dataclass of the results.
    """

    def __init__(self, output_path: Path, result_type: type[Result]) -> None:
        self.directory = output_path.absolute().with_name(
            f".{output_path.name}{CACHE_DIRECTORY_SUFFIX}"
        )
        self._adapter = TypeAdapter(result_type)
        self._lock = Lock()
        self._arguments = output_path.absolute(), result_type

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._arguments

    def load_result(self, key: str) -> Result | None:
        """Return the result stored under `key`, or None if it is absent or fails its checksum."""
        try:
            # Windows cannot replace a file while it is being read.
            with self._lock:
                compressed = self._get_path(key).read_bytes()
            text = gzip.decompress(compressed)
            return self._adapter.validate_python(json.loads(text, object_hook=_restore_pairs))
        except (OSError, EOFError, ValueError, zlib.error):
            return None

    def save_result(self, key: str, result: Result) -> None:
        """Store `result` atomically under `key`, a SHA-256 hex digest."""
        compressed = gzip.compress(json.dumps(_to_json_value(result)).encode(), compresslevel=1)
        # Two patients with the same files would share one temporary file.
        with self._lock:
            write_files({self._get_path(key): compressed})

    def delete_other_results(self, keys: Collection[str]) -> None:
        """Delete every stored result whose key is not in `keys`."""
        names = {self._get_path(key).name for key in keys}
        for path in self.directory.glob("*"):
            if path.name not in names and _CACHE_FILE_NAME.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def _get_path(self, key: str) -> Path:
        return self.directory / f"{key}.json.gz"


@dataclass(frozen=True, eq=False)
class StoredResults(Mapping[str, Result]):
    """Results by patient id. Each is read on access, so memory does not grow with the cohort."""

    store: ResultStore[Result]
    keys_by_patient: Mapping[str, str]

    def __getitem__(self, patient: str) -> Result:
        if (result := self.store.load_result(self.keys_by_patient[patient])) is None:
            raise InputError(
                f"{self.store.directory} was changed by another process; run this again."
            )
        return result

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys_by_patient)

    def __len__(self) -> int:
        return len(self.keys_by_patient)


def _to_json_value(value: Any) -> Any:
    if isinstance(value, float | str):
        return value
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        members = {key: _to_json_value(member) for key, member in value.items()}
        return (
            members
            if all(isinstance(key, str) for key in members)
            else {_PAIRS_KEY: [*members.items()]}
        )
    if isinstance(value, list | tuple):
        return list(map(_to_json_value, value))
    return value.item() if isinstance(value, np.generic) else value


def _restore_pairs(members: dict[str, Any]) -> dict[Any, Any]:
    return dict(members[_PAIRS_KEY]) if _PAIRS_KEY in members else members
