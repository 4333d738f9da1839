"""The record of how a study was called, from which its rerun configuration is written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, repr=False)
class StudyCall:
    """A study's arguments, and the state of its inputs when it started.

    Attributes:
        command: `train`, `validate`, `compare` or `ensemble`.
        options: The Python API's arguments as JSON values; see workflows/study/recording.py.
        input_paths: The files that the options name.
        output_names: The file name of each model that the study wrote, by option.
        seeds: The random seed of each recipe or model, by name.
        digests: The SHA-256 of each input, by label.
        versions: The versions of Python, this package and its libraries.
        snapshots: The content of each in-memory input, by file name. It may identify patients.
    """

    command: str
    options: dict[str, Any]
    input_paths: list[Path]
    output_names: dict[str, str]
    seeds: dict[str, int]
    digests: dict[str, str]
    versions: dict[str, str]
    snapshots: dict[str, bytes]
