"""`rerun.json`, the configuration that reruns a study, and the snapshots of its in-memory tables."""

import json
from pathlib import Path
from typing import Any, Literal

from ...core import limits
from ...core.errors import InputError
from ...core.schema import Schema
from ...features.protocol import Protocol
from ..files import read_json
from ..tables.feature_tables import FeatureTable, PatientNotes
from ..tables.review_records import ReviewRecord
from ..tables.table import Table

RERUN_FILE = "rerun.json"


class RecordedResults(Schema):
    """What a rerun is checked against.

    Attributes:
        summary: The C-index or AUC with its interval, by name, as text.
        digests: The SHA-256 of the `predictions` and of the numbers in `metrics`, or of a `model`.
    """

    summary: dict[str, str]
    digests: dict[str, str]


class RerunConfiguration(Schema):
    """The content of `rerun.json`. It holds no patient id; `StudyCall` describes its fields."""

    format_version: Literal[1] = 1
    command: Literal["train", "validate", "compare", "ensemble"]
    options: dict[str, Any]
    output_names: dict[str, str]
    seeds: dict[str, int]
    digests: dict[str, str]
    versions: dict[str, str]
    results: RecordedResults


class _TableSnapshot(Schema):
    source: str
    ids: list[str]
    columns: dict[str, list[str]]
    id_column: str
    is_comma_separated: bool
    protocol: Protocol | None
    patients: dict[str, PatientNotes]
    reviews: list[ReviewRecord] = []


def get_rerun_path(output_path: Path) -> Path:
    """Return the configuration's path for a study that has this output file and no report."""
    return output_path.with_name(f"{output_path.stem}.{RERUN_FILE}")


def read_rerun_configuration(source: Path) -> tuple[RerunConfiguration, Path]:
    """Read the configuration of a report directory, of an output file, or at the path `source`.

    Returns:
        The configuration, and the directory to which its paths are relative.
    """
    path = source if source.suffix.lower() == ".json" else get_rerun_path(source.absolute())
    if source.is_dir():
        path = source / RERUN_FILE
    if not path.exists():
        raise InputError(
            f"{path if source.exists() else source} does not exist; name the study's report "
            f"directory, or its {RERUN_FILE}."
        )
    document = read_json(path, limits.MAX_TABLE_BYTES)
    if not isinstance(document, dict) or "command" not in document:
        raise InputError(f"{path} is not the configuration of a study; name its {RERUN_FILE}.")
    if document.get("format_version") != 1:
        raise InputError(f"{path} is from a newer release, or damaged; update RadiomicsOutcome.")
    return RerunConfiguration.parse(document, str(path)), path.resolve().parent


def serialise_table(table: Table | FeatureTable, has_paths: bool) -> bytes:
    """Return a table's cells and notes as JSON, from which `read_table_snapshot` restores it.

    Args:
        table: A table that was made from a DataFrame.
        has_paths: Whether its cells are paths, which are relative to the directory of its source.
    """
    features = table if isinstance(table, FeatureTable) else FeatureTable(table)
    table = features.table
    snapshot = _TableSnapshot(
        source=str(table.source.absolute() if has_paths else table.source),
        ids=table.ids,
        columns=table.columns,
        id_column=table.id_column,
        is_comma_separated=table.is_comma_separated,
        protocol=features.protocol,
        patients=dict(features.patients),
        reviews=list(features.reviews),
    )
    return json.dumps(snapshot.model_dump()).encode()


def read_table_snapshot(path: Path) -> FeatureTable:
    """Read a table that `serialise_table` wrote."""
    snapshot = _TableSnapshot.parse(read_json(path, limits.MAX_TABLE_BYTES), str(path))
    if any(len(cells) != len(snapshot.ids) for cells in snapshot.columns.values()):
        raise InputError(f"{path} has columns of different lengths; restore the file.")
    table = Table(
        Path(snapshot.source),
        snapshot.ids,
        snapshot.columns,
        snapshot.id_column,
        snapshot.is_comma_separated,
    )
    return FeatureTable(table, snapshot.protocol, snapshot.patients, snapshot.reviews)
