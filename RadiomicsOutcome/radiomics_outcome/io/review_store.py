"""The review directory beside a cohort file: a JSON file per patient, and the corrected masks.

A mask is never replaced, and is on disk before the decision that refers to it. A decision replaces
one patient's file atomically, so a crash or a second reviewer cannot affect other patients.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..core import limits
from ..core.arrays import Array
from ..core.errors import InputError
from ..core.review import REVIEW_DIRECTORY_SUFFIX, Decision, ExclusionReason, ReviewStatus
from ..core.schema import Schema
from ..imaging.grid import Grid
from .cases import parse_path_heading
from .files import format_json, read_json, split_sheet, write_atomically
from .tables.table import Table

_FORMAT_VERSION = 1
_MASK_DIRECTORY = "contours"
_MAX_STEM_LENGTH = 40
# A mask in the review directory, or `none` for a region that the patient does not have.
_Correction = Annotated[str, Field(pattern=r"^(none|contours/[\w-]+\.nrrd(#align=physical)?)$")]


class ReviewEntry(Schema):
    """One saved decision.

    Attributes:
        time: When it was saved, in ISO 8601.
        decision: The decision.
        reason: Why the patient is excluded. Studies report it.
        note: Free text, which studies never report.
        corrections: The source that replaces each corrected region.
        sources: The patient's `image:` and `region:` cells at that time.
    """

    time: str
    decision: Decision
    reason: ExclusionReason | None = None
    note: str = ""
    corrections: dict[str, _Correction] = {}
    sources: dict[str, str] = {}

    @model_validator(mode="after")
    def _check_reason(self) -> Self:
        if (self.decision == "excluded") != bool(self.reason):
            raise ValueError("an exclusion needs a reason, and no other decision has one")
        return self


class _PatientFile(Schema):
    format_version: Literal[1] = 1
    id_column: str
    id: str
    history: list[ReviewEntry] = Field(min_length=1)


@dataclass(frozen=True)
class PatientReview:
    """A patient's latest decision. It `is_outdated` if the cohort file now names other files."""

    entry: ReviewEntry
    is_outdated: bool
    path: Path

    @property
    def status(self) -> ReviewStatus:
        """The status for counts and lists."""
        if self.is_outdated:
            return "unreviewed"
        is_corrected = self.entry.decision == "accepted" and self.entry.corrections
        return "corrected" if is_corrected else self.entry.decision

    @property
    def comment(self) -> str:
        """The reason and the note, after a warning if the decision is outdated."""
        prefix = f"Was {self.entry.decision} when the cohort named other files" * self.is_outdated
        return ": ".join(filter(None, (prefix, self.entry.reason, self.entry.note)))


@dataclass(frozen=True, eq=False)
class CohortReview:
    """The review of a cohort file.

    Attributes:
        cohort: The cohort file, without corrections.
        patients: The patients who have a decision, by their id in `cohort`.
        unknown_ids: The ids with a decision that `cohort` no longer has.
    """

    cohort: Table
    patients: Mapping[str, PatientReview]
    unknown_ids: list[str]

    @property
    def directory(self) -> Path:
        """The review directory, which exists once a decision has been saved."""
        return get_review_directory(self.cohort.source)

    def apply_corrections(self, table: Table) -> Table:
        """Return `table`, which has rows of the cohort, with the corrected regions' sources."""
        columns = dict(table.columns)
        for heading, cells in table.columns.items():
            if (path_heading := parse_path_heading(heading)) and path_heading[0] == "region":
                columns[heading] = [
                    self._format_source(patient_id, path_heading[1]) or cell
                    for patient_id, cell in zip(table.ids, cells)
                ]
        return replace(table, columns=columns)

    def hash_corrections(self, patient_id: str) -> dict[str, str]:
        """Return the SHA-256 of each corrected mask of a patient, `none` or `missing`, by region."""
        digests = {}
        for name, source in self.get_corrections(patient_id).items():
            path = self.directory / source.partition("#")[0]
            if source == "none":
                digests[name] = source
            else:
                digests[name] = (
                    sha256(path.read_bytes()).hexdigest() if path.exists() else "missing"
                )
        return digests

    def get_corrections(self, patient_id: str) -> dict[str, str]:
        """Return the `ReviewEntry.corrections` of a patient, who need not have a decision."""
        patient = self.patients.get(patient_id)
        return patient.entry.corrections if patient else {}

    def write_mask(self, patient_id: str, region_name: str, voxels: Array, grid: Grid) -> str:
        """Write a mask under an unused name, and return it relative to `directory`."""
        from .images.volumes import write_volume

        stem = f"{_to_file_stem(patient_id)}-{_to_file_stem(region_name)}"
        name = f"{_MASK_DIRECTORY}/{stem}-{os.urandom(4).hex()}.nrrd"
        write_volume(self.directory / name, voxels, grid)
        _flush_to_disk(self.directory / name)
        _flush_to_disk(self.directory / _MASK_DIRECTORY)
        return name

    def append_entry(self, patient_id: str, entry: ReviewEntry) -> None:
        """Add `entry` to a patient's history, and return once it is on disk."""
        # The digest separates ids that differ only in case or punctuation.
        digest = sha256(f"{self.cohort.id_column}\0{patient_id}".encode()).hexdigest()[:8]
        path = self.directory / f"{_to_file_stem(patient_id)}-{digest}.json"
        if patient := self.patients.get(patient_id):
            path = patient.path
        document = _PatientFile(id_column=self.cohort.id_column, id=patient_id, history=[entry])
        if path.exists():
            previous = _read_patient_file(path)
            document = previous.model_copy(update={"history": [*previous.history, entry]})
        with write_atomically([path]) as (temporary_path,):
            temporary_path.write_text(format_json(document.model_dump()), "utf-8")
            _flush_to_disk(temporary_path)
        _flush_to_disk(self.directory)

    def _format_source(self, patient_id: str, region_name: str) -> str:
        source = self.get_corrections(patient_id).get(region_name, "")
        if source in ("", "none"):
            return source
        # The explicit label overrides a protocol's `label`, which refers to the original masks.
        return f"{self.directory.name}/{source.replace('.nrrd', '.nrrd#1')}"


def get_review_directory(cohort_path: Path) -> Path:
    """Return `cohort.review` for `cohort.csv`, `cohort.csv.gz` or `cohort.xlsx#SHEET`."""
    path = split_sheet(cohort_path)[0]
    return path.with_name(Path(path.name.removesuffix(".gz")).stem + REVIEW_DIRECTORY_SUFFIX)


def get_path_cells(cohort: Table, row: int) -> dict[str, str]:
    """Return the `image:` and `region:` cells of a row, with normalised headings and slashes."""
    return {
        ":".join(path_heading): cells[row].replace("\\", "/")
        for heading, cells in cohort.columns.items()
        if (path_heading := parse_path_heading(heading)) and path_heading[0] in ("image", "region")
    }


def read_review(cohort: Table) -> CohortReview:
    """Read the decisions on the patients of `cohort`.

    Raises:
        InputError: A decision file is damaged or newer, or a patient has two.
    """
    rows_by_column = {
        name: {cell: row for row, cell in enumerate(cells)}
        for name, cells in (cohort.columns | {cohort.id_column: cohort.ids}).items()
    }
    patients: dict[str, PatientReview] = {}
    unknown_ids = []
    for path in sorted(get_review_directory(cohort.source).glob("[!.]*.json")):
        document = _read_patient_file(path)
        # The caller may identify the patients by another column than the reviewer did.
        rows = rows_by_column.get(document.id_column, rows_by_column[cohort.id_column])
        if (row := rows.get(document.id)) is None:
            unknown_ids.append(document.id)
            continue
        if other := patients.get(cohort.ids[row]):
            raise InputError(
                f"{other.path} and {path.name} both hold decisions on {document.id}; remove one."
            )
        entry, cells = document.history[-1], get_path_cells(cohort, row)
        is_outdated = any(
            cell and cells.get(heading, cell) != cell for heading, cell in entry.sources.items()
        )
        patients[cohort.ids[row]] = PatientReview(entry, is_outdated, path)
    return CohortReview(cohort, patients, unknown_ids)


def _read_patient_file(path: Path) -> _PatientFile:
    document = read_json(path, limits.MAX_SETTINGS_BYTES)
    if isinstance(document, dict) and document.get("format_version") != _FORMAT_VERSION:
        raise InputError(f"{path} is from a newer release, or damaged; update RadiomicsOutcome.")
    return _PatientFile.parse(document, str(path))


def _to_file_stem(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", text)[:_MAX_STEM_LENGTH]


def _flush_to_disk(path: Path) -> None:
    """Flush a file or a directory, so that it survives a power failure."""
    if path.is_file():
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        return
    # Windows and some network file systems cannot flush a directory.
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
