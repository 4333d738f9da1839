"""`features.csv`, and the notes file that records how its values were extracted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from math import isclose
from pathlib import Path

from ... import __version__
from ...core import limits
from ...core.cells import parse_number
from ...core.errors import InputError
from ...core.schema import Schema
from ...features.extraction import ExtractionResult
from ...features.protocol import Protocol
from ...features.region_diagnostics import RegionDiagnostics
from ..files import format_json, read_json, split_sheet, write_atomically
from .pyradiomics_tables import parse_stated_protocol
from .review_records import ReviewRecord
from .table import Table
from .table_files import open_table_writer, read_table

# Notes describe a table if at least this fraction of their check values match it.
MIN_MATCH_FRACTION = 0.75
NOTES_SUFFIX = ".notes.json"
_MAX_CHECK_COLUMNS = 8
_LIBRARIES = ("numpy", "scipy", "numba", "SimpleITK", "PyWavelets")
_PYRADIOMICS_DISTRIBUTIONS = ("pyradiomics", "pyradiomics-cuda")


class PatientNotes(Schema):
    """One patient's entry in the notes.

    Attributes:
        checks: Copies of some feature values, which verify that the notes belong to a table.
        undefined: The reason for each undefined feature.
        regions: The diagnostics by image and region, with keys such as `CT.GTVp`.
    """

    checks: dict[str, float] = {}
    undefined: dict[str, str] = {}
    regions: dict[str, RegionDiagnostics] = {}


class FeatureTableNotes(Schema):
    """The content of a notes file. `failed` has the error message of each patient without a row."""

    format_version: int = 1
    protocol: Protocol
    engine: str
    versions: dict[str, str]
    failed: dict[str, str]
    reviews: list[ReviewRecord] = []
    patients: dict[str, PatientNotes]


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """A table of features with its protocol, or None if that is unknown, and its other notes."""

    table: Table
    protocol: Protocol | None = None
    patients: Mapping[str, PatientNotes] = field(default_factory=dict)
    reviews: Sequence[ReviewRecord] = ()
    failed: Mapping[str, str] = field(default_factory=dict)


def get_notes_path(table_path: Path) -> Path:
    """Return the path of a table's notes. It differs for `f.csv` and `f.xlsx`."""
    keeps_suffix = table_path.suffix.lower() in (".xlsx", ".tsv", ".gz")
    name = table_path.name if keeps_suffix else table_path.stem
    return table_path.with_name(name + NOTES_SUFFIX)


def read_features(
    path: Path, id_column: str | None = None, id_required: bool = True
) -> FeatureTable:
    """Read a feature table and its notes file.

    Args:
        path: The table file.
        id_column: As for `read_table`.
        id_required: As for `read_table`.

    Returns:
        The table. Without notes, its protocol is that of pyradiomics' diagnostic columns, if any.

    Raises:
        InputError: The notes contradict the table's values.
    """
    table = read_table(path, id_column, id_required)
    file_path = split_sheet(path)[0]
    # A table that was compressed, or saved again from Excel, keeps the notes of its CSV.
    csv_path = file_path.with_name(f"{Path(file_path.name.removesuffix('.gz')).stem}.csv")
    notes_path = next(filter(Path.exists, map(get_notes_path, (file_path, csv_path))), None)
    if notes_path is None:
        return FeatureTable(table, parse_stated_protocol(table))
    notes = read_notes(notes_path)
    matches = [match for column in compare_check_values(table, notes).values() for match in column]
    if sum(matches) < MIN_MATCH_FRACTION * len(matches):
        raise InputError(
            f"{notes_path.name} describes other values than those in {path}; "
            "restore the notes that were written with this table, or delete them."
        )
    return attach_notes(table, notes)


def read_notes(path: Path) -> FeatureTableNotes:
    """Read and validate a notes file."""
    notes = parse_notes(read_json(path, limits.MAX_TABLE_BYTES), str(path))
    reviews = [record.make_absolute(path.parent) for record in notes.reviews]
    return notes.model_copy(update={"reviews": reviews})


def parse_notes(document: object, source: str) -> FeatureTableNotes:
    """Validate the JSON `document` of notes. `source` names it in error messages."""
    if isinstance(document, dict) and document.get("format_version") != 1:
        raise InputError(f"{source} is from a newer release, or damaged; update RadiomicsOutcome.")
    return FeatureTableNotes.parse(document, source)


def compare_check_values(table: Table, notes: FeatureTableNotes) -> dict[str, list[bool]]:
    """Compare the table's cells with the check values in `notes`.

    Returns:
        By column, whether each cell that has a nonzero check value is close to it.
    """
    matches: dict[str, list[bool]] = {}
    cells_by_column: dict[str, list[str]] = {}
    for row, patient in enumerate(table.ids):
        checks = notes.patients[patient].checks if patient in notes.patients else {}
        for column, expected in checks.items():
            if not expected or column not in table.columns:
                continue
            if column not in cells_by_column:
                cells_by_column[column] = table.normalise_decimal_marks(column)
            if (value := parse_number(cells_by_column[column][row])) is not None:
                is_match = isclose(value, expected, rel_tol=1e-3, abs_tol=1e-3)
                matches.setdefault(column, []).append(is_match)
    return matches


def attach_notes(table: Table, notes: FeatureTableNotes) -> FeatureTable:
    """Combine `table` with verified `notes`. Notes on none of its patients are ignored."""
    if notes.patients.keys().isdisjoint(table.ids):
        return FeatureTable(table, parse_stated_protocol(table))
    return FeatureTable(table, notes.protocol, notes.patients, notes.reviews, notes.failed)


def select_check_columns(columns: list[str]) -> list[str]:
    """Return a few evenly spaced `columns`, whose values the notes repeat."""
    return columns[:: -(len(columns) // _MAX_CHECK_COLUMNS + 1)]


def create_table_notes(
    protocol: Protocol, engine: str, failed: Mapping[str, str], reviews: Sequence[ReviewRecord]
) -> FeatureTableNotes:
    """Return the notes of an extraction, without any patient's entry."""
    return FeatureTableNotes(
        protocol=protocol,
        engine=engine,
        versions=get_library_versions(engine),
        failed=dict(failed),
        reviews=list(reviews),
        patients={},
    )


def create_patient_notes(
    extraction: ExtractionResult, check_columns: Sequence[str]
) -> PatientNotes:
    """Return a patient's entry, with the defined values of `check_columns`."""
    checks = {
        column: extraction.values[column]
        for column in check_columns
        if column not in extraction.reasons
    }
    return PatientNotes(checks=checks, undefined=extraction.reasons, regions=extraction.regions)


def write_features(
    path: Path,
    extractions: Mapping[str, ExtractionResult],
    failed: Mapping[str, str],
    protocol: Protocol,
    engine: str,
    reviews: Sequence[ReviewRecord] = (),
) -> None:
    """Write a feature table and its notes file atomically.

    Args:
        path: The table file, whose suffix selects the format.
        extractions: At least one result, by patient id. They are read one at a time, so they need
            not fit in memory.
        failed: The error message of each patient without a result.
        protocol: The protocol that was used.
        engine: The name of the feature engine.
        reviews: The state of the cohort's review when the extraction began.
    """
    columns = list(next(iter(extractions.values())).values)
    check_columns = select_check_columns(columns)
    reviews = [record.make_relative(path.parent) for record in reviews]
    header = create_table_notes(protocol, engine, failed, reviews).model_dump(exclude={"patients"})
    with (
        write_atomically([path, get_notes_path(path)]) as (table_path, notes_path),
        open_table_writer(table_path) as write_row,
        notes_path.open("w", encoding="utf-8", newline="") as notes_file,
    ):
        write_row(["id", *columns])
        notes_file.write("{\n" + _format_json_members(header) + ',\n "patients": {')
        separator = ""
        for patient, extraction in extractions.items():
            write_row([patient, *(extraction.values[column] for column in columns)])
            patient_notes = create_patient_notes(extraction, check_columns)
            lines = _format_json_members({patient: patient_notes.model_dump()}).split("\n")
            notes_file.write(separator + "".join(f"\n {line}" for line in lines))
            separator = ","
        notes_file.write("\n }\n}\n")


def _format_json_members(document: Mapping[str, object]) -> str:
    """Format a JSON object without its braces."""
    return format_json(document).removeprefix("{\n").removesuffix("\n}\n")


def get_library_versions(engine: str) -> dict[str, str]:
    """Return the installed versions of this package and of the libraries that `engine` uses."""
    versions = {"radiomics-outcome": __version__}
    for library in _LIBRARIES + (_PYRADIOMICS_DISTRIBUTIONS if engine == "pyradiomics" else ()):
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions
