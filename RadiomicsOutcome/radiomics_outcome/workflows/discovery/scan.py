"""Creation of a cohort file, for the user to review, from a directory of patients."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from ...core.errors import InputError, format_count, format_list, format_suggestion
from ...core.progress import Progress
from ...core.structure_names import REGIONS
from ...imaging.case import require_valid_name
from ...io.discovery.file_layouts import UNKNOWN_ROLE
from ...io.discovery.scan_results import DiscoveredPatient, DiscoveredStructure, compute_pseudonym
from ...io.files import require_writable, write_files
from ...io.paths import SOURCE_SEPARATOR
from ...io.tables.table_files import format_csv
from .patient_search import find_patients
from .series_selection import PatientSelection, select_patient_inputs

ID_SOURCES = ("safe", "folder", "patient-id")


@dataclass(frozen=True)
class DirectoryScanResult:
    """A summary of the cohort file. The field names are the keys of the console's `scan` result.

    Attributes:
        patients: The number of rows.
        filled: For each image and region column, the number of cells with a path.
        review: The non-empty cells of the `review` column, by patient id.
        remarks: Warnings about the whole directory.
    """

    patients: int
    filled: dict[str, int]
    review: dict[str, str]
    remarks: list[str]

    @property
    def summary(self) -> str:
        """The counts, as text for the user."""
        counts = ", ".join(
            f"{count} with {column.partition(':')[2]}" for column, count in self.filled.items()
        )
        text = f"{format_count(self.patients, 'patient')}: {counts}."
        return f"{text} {len(self.review)} to review." if self.review else text


def scan_directory(
    directory: Path,
    output_path: Path,
    ids: str = "safe",
    patterns: Mapping[str, str] | None = None,
    overwrite: bool = False,
    progress: Progress = lambda completed, total: None,
) -> DirectoryScanResult:
    """Find the patients under a directory, and write a cohort file with a row for each.

    Args:
        directory: Searched recursively for DICOM and volume files.
        output_path: The CSV file to write. Its paths are relative to its directory.
        ids: One of `ID_SOURCES`. `safe` gives each DICOM patient a pseudonym.
        patterns: The structure names of each region, as `match_names` takes them.
        overwrite: Whether an existing `output_path` may be replaced.
        progress: Called in each stage of the search.

    Returns:
        A summary of the file. An ambiguous cell is left empty, and explained under `review`.
    """
    patterns = patterns or {}
    _validate_arguments(output_path, ids, patterns, overwrite)
    patients, warnings = find_patients(directory, patterns, progress)
    patient_ids = _assign_ids(patients, ids, directory.resolve())
    patients_by_id = dict(sorted(zip(patient_ids, patients), key=lambda pair: pair[0]))
    _add_duplicate_warnings(patients_by_id)
    selections = [select_patient_inputs(patient, patterns) for patient in patients_by_id.values()]

    roles = sorted({image.role for patient in patients for image in patient.images})
    # An unresolved region needs its empty cell, even if it is selected for no patient.
    regions = [
        region
        for region in dict.fromkeys([*REGIONS, *patterns])
        if region == "GTVp" or any(selection.has_candidates(region) for selection in selections)
    ]
    base_directory = output_path.parent.resolve()
    rows = {
        patient_id: _build_row(patient, selection, roles, regions, base_directory)
        for (patient_id, patient), selection in zip(patients_by_id.items(), selections)
    }
    _write_cohort_file(output_path, rows)

    if UNKNOWN_ROLE in roles:
        warnings.append("Some files' names give no modality; rename the column image:unknown.")
    if 2 * sum("GTVp" in selection.unresolved for selection in selections) > len(selections) > 1:
        warnings.append(
            "GTVp is unresolved for most patients; scan again with its structure's name."
        )
    if ids == "safe" and any(patient.pseudonym for patient in patients):
        warnings.append(
            "DICOM patients have pseudonyms as ids, since directory names may identify them."
        )
    return _summarise_rows(rows, warnings)


def format_region_source(structures: Sequence[DiscoveredStructure], base_directory: Path) -> str:
    """Return the cohort file cell that selects the union of `structures`.

    Args:
        structures: The structures of one region, from any number of files.
        base_directory: The directory to which the paths are relative.
    """
    sources = []
    for path in dict.fromkeys(structure.path for structure in structures):
        selector = "+".join(structure.choice for structure in structures if structure.path == path)
        sources.append(_format_source(path, selector, base_directory))
    return SOURCE_SEPARATOR.join(sources)


def _format_source(path: Path, selector: str, base_directory: Path) -> str:
    # Windows has no relative path to another drive.
    if path.drive == base_directory.drive:
        path = Path(os.path.relpath(path, base_directory))
    return f"{path.as_posix()}#{selector}" if selector else path.as_posix()


def _validate_arguments(
    output_path: Path, id_source: str, patterns: Mapping[str, str], overwrite: bool
) -> None:
    if id_source not in ID_SOURCES:
        remedy = format_suggestion(id_source, ID_SOURCES)
        raise InputError(f"The ids cannot come from '{id_source}'; {remedy}")
    for region in patterns:
        require_valid_name(region)
    if output_path.suffix.lower() != ".csv":
        raise InputError(f"A cohort file is written as CSV; end the name of {output_path} in .csv.")
    require_writable(output_path)
    if output_path.exists() and not overwrite:
        raise InputError(
            f"{output_path} exists, and may hold your corrections; write to another file, or "
            "overwrite it."
        )


def _assign_ids(patients: list[DiscoveredPatient], id_source: str, root: Path) -> list[str]:
    """Return unique ids. Unless two collide, they do not depend on the other patients."""
    ids = [_get_base_id(patient, id_source) for patient in patients]
    if missing_count := sum(not patient_id.strip() for patient_id in ids):
        source = "DICOM patient id" if id_source == "patient-id" else "directory of their own"
        raise InputError(
            f"{missing_count} of the patients have no {source}; choose another source of ids than "
            f"'{id_source}'."
        )
    # macOS may store decomposed accents, whereas a clinical table has composed ones.
    ids = [normalize("NFC", patient_id) for patient_id in ids]
    id_counts = Counter(ids)
    for index, patient in enumerate(patients):
        if id_counts[ids[index]] > 1:
            ids[index] = _disambiguate_id(ids[index], patient, id_source, root)
            patient.warnings.append(
                "Another row would have had this id, and may be the same patient."
            )
    if duplicate_ids := [patient_id for patient_id, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"Several patients would have the id {format_list(duplicate_ids)}; give each a directory."
        )
    return ids


def _get_base_id(patient: DiscoveredPatient, id_source: str) -> str:
    """Only DICOM patients have a pseudonym and a patient id."""
    if not patient.pseudonym or id_source == "folder":
        return patient.name
    return patient.pseudonym if id_source == "safe" else patient.patient_id


def _disambiguate_id(base_id: str, patient: DiscoveredPatient, id_source: str, root: Path) -> str:
    path_parts = patient.directory.relative_to(root).parts
    if id_source == "patient-id" or patient.pseudonym == base_id:
        return f"{base_id}-{compute_pseudonym(*path_parts, patient.pseudonym)[1:]}"
    id_parts = [*path_parts, patient.name]
    if patient.pseudonym:
        id_parts.append(patient.pseudonym)
    return "_".join(dict.fromkeys(id_parts))


def _add_duplicate_warnings(patients_by_id: dict[str, DiscoveredPatient]) -> None:
    """One patient in two rows could be in both the training and the test set."""
    ids = {patient: patient_id for patient_id, patient in patients_by_id.items()}
    for patient in ids:
        other_ids = [ids[other] for other in patient.possible_duplicates if other is not patient]
        if other_ids:
            patient.warnings.append(
                f"By its headers this may be the same patient as {format_list(sorted(other_ids))}; "
                "if so, keep one row."
            )


def _build_row(
    patient: DiscoveredPatient,
    selection: PatientSelection,
    roles: list[str],
    regions: list[str],
    base_directory: Path,
) -> dict[str, str]:
    """Return the patient's cells by column, without the id."""
    row, review = {}, selection.messages
    for role in roles:
        image = selection.images.get(role)
        source = _format_source(image.path, image.choice, base_directory) if image else ""
        row[f"image:{role}"] = source
        if patient.images and not image and role not in (*selection.unresolved, UNKNOWN_ROLE):
            review.append(f"There is no {role}.")
    for region in regions:
        cell, message = _build_region_cell(patient, selection, region, base_directory)
        row[f"region:{region}"] = cell
        if message:
            review.append(message)
    for role in roles:
        image = selection.images.get(role)
        row[f"scanner_{role}"] = image.scanner if image else ""
        row[f"voxel_mm_{role}"] = image.voxel_mm if image else ""
    for column, cell in row.items():
        if cell != cell.encode(errors="replace").decode():
            row[column] = ""
            review.append(f"The path of {column} is not valid Unicode; rename it.")
    return row | {"review": " ".join(review)}


def _build_region_cell(
    patient: DiscoveredPatient, selection: PatientSelection, region: str, base_directory: Path
) -> tuple[str, str]:
    """Return the cell, and a review message that is empty if `selection` has one already."""
    if selection.has_candidates(region) or (region == "GTVn" and selection.possible_nodes):
        return format_region_source(selection.structures.get(region, []), base_directory), ""
    # A structure set or a label map is complete, whereas a separate mask file may be missing.
    primary_structures = selection.structures.get("GTVp", [])
    if region == "GTVn" and any(structure.choice for structure in primary_structures):
        if patient.has_declared_labels:
            return "none", ""
        return "none", "No structure is named as a node, so GTVn is none (N0)."
    return "", f"There is no {region}; write none if the patient has none."


def _write_cohort_file(output_path: Path, rows: dict[str, dict[str, str]]) -> None:
    header = ["id", *next(iter(rows.values()))]
    text = format_csv(header, ([patient_id, *row.values()] for patient_id, row in rows.items()))
    # Without a byte order mark, Excel decodes non-ASCII paths wrongly, and saves them so.
    write_files({output_path: text.encode("utf-8" if text.isascii() else "utf-8-sig")})


def _summarise_rows(rows: dict[str, dict[str, str]], warnings: list[str]) -> DirectoryScanResult:
    source_columns = [column for column in next(iter(rows.values())) if ":" in column]
    return DirectoryScanResult(
        patients=len(rows),
        filled={
            column: sum(row[column] not in ("", "none") for row in rows.values())
            for column in source_columns
        },
        review={patient_id: row["review"] for patient_id, row in rows.items() if row["review"]},
        remarks=warnings,
    )
