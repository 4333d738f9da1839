"""Stacking the tables of several centres into one file, with a column that names the centre."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import isnan
from pathlib import Path

from ...core.cells import is_missing_number, parse_number
from ...core.errors import InputError, format_count, format_list
from ...core.image_names import select_images, split_region_key
from ...core.parameters import format_parameter
from ...features.protocol import Protocol
from ...io.cases import parse_path_heading, rebase_cohort_paths
from ...io.dicom.pet_overrides import KEY_PREFIX
from ...io.files import format_json, write_atomically
from ...io.tables.concatenation import concat_tables, list_unshared_headings, normalise_heading
from ...io.tables.event_coding import is_inverted_name
from ...io.tables.feature_tables import FeatureTableNotes, PatientNotes, get_notes_path
from ...io.tables.table import Table
from ...io.tables.table_files import get_output_format, open_table_writer
from ...metrics.time_units import find_named_units
from ..execution.patient_source import PatientSource, require_writable_outputs
from .columns import has_image_columns
from .patient_clusters import find_patient_column, list_patient_columns, list_row_patients
from .tables import StudyTables


def stack_centres(
    centres: Mapping[str, PatientSource],
    output_path: Path,
    centre_column: str,
    prefix_ids: bool,
    protocol: Protocol | None,
) -> list[str]:
    """Write the rows of all `centres` as one table, with the columns that all of them have.

    Args:
        centres: Each centre's tables, by the centre's name.
        output_path: The table to write. Notes are written beside it if the features have a protocol.
        centre_column: The name of the new column.
        prefix_ids: Whether each id, and each cell of a patient column, gets its centre's name and
            a hyphen as a prefix.
        protocol: The protocol of the tables that record none.

    Returns:
        Sentences on how the tables were read, and on what was left out.

    Raises:
        InputError: The centres share an id, or differ in protocol or in the meaning of a column.
    """
    get_output_format(output_path)
    notes_path = get_notes_path(output_path)
    for patients in centres.values():
        require_writable_outputs([output_path, notes_path], patients)
    tables = {name: patients.load_tables(protocol) for name, patients in centres.items()}
    for first, second in combinations(tables.items(), 2):
        _require_stackable(dict([first, second]), prefix_ids)
    prefixes = {name: f"{name}-" if prefix_ids else "" for name in tables}
    patient_columns = [*filter(None, map(find_patient_column, tables.values()))]
    parts = {
        name: _prepare_table(centre, prefixes[name], patient_columns, output_path.parent)
        for name, centre in tables.items()
    }
    parts = _add_optional_columns(parts)
    stacked = concat_tables(output_path, parts, centre_column)
    if stacked.id_column in stacked.columns:
        # The first centre's id column has the name of another centre's patient column.
        stacked = replace(stacked, id_column="id")
    notes = _merge_notes(tables, prefixes, output_path.parent)
    with write_atomically([output_path, notes_path] if notes else [output_path]) as paths:
        with open_table_writer(paths[0]) as write_row:
            write_row([stacked.id_column, *stacked.columns])
            for patient, *cells in zip(stacked.ids, *stacked.columns.values()):
                write_row([patient, *map(_convert_cell, cells)])
        if notes:
            paths[1].write_text(format_json(notes.model_dump()), "utf-8")
    if not notes:
        # Notes of an earlier table at this path would give the new one a wrong protocol.
        notes_path.unlink(missing_ok=True)
    return _describe_stacking(tables, list_unshared_headings(parts.values()), stacked)


def _require_stackable(pair: Mapping[str, StudyTables], prefix_ids: bool) -> None:
    (first_name, first), (second_name, second) = pair.items()
    names = f"{first_name} and {second_name}"
    if not prefix_ids and (shared_ids := sorted({*first.ids} & {*second.ids})):
        raise InputError(
            f"{names} both have the id {format_list(shared_ids, 3)}; remove each patient from one "
            f"table or, if they are different patients, give {format_parameter('prefix_ids')}."
        )
    if first.protocol and second.protocol:
        if not first.protocol.is_compatible_with(second.protocol):
            raise InputError(
                f"The features of {names} come from different protocols ({first.protocol.name} "
                f"and {second.protocol.name}); extract both with the same one."
            )
    elif first.protocol or second.protocol:
        raise InputError(
            f"Of {names}, only {first_name if first.protocol else second_name} records the "
            f"protocol of its features; if the other has the same, give it as "
            f"{format_parameter('protocol')}."
        )
    for column in first.column_names & second.column_names:
        headings = [centre.original_headings.get(column, column) for centre in (first, second)]
        if headings[0] == headings[1]:
            continue
        first_units, second_units = map(find_named_units, headings)
        is_binary = len(set(first.find_table_with_column(column).columns[column]) - {""}) <= 2
        if (first_units and second_units and first_units != second_units) or (
            is_binary and is_inverted_name(headings[0]) != is_inverted_name(headings[1])
        ):
            raise InputError(
                f"'{column}' would combine '{headings[0]}' of {first_name} with '{headings[1]}' of "
                f"{second_name}, whose names suggest other units or opposite codes; convert or "
                "recode one of them."
            )


def _prepare_table(
    centre: StudyTables, id_prefix: str, patient_columns: Sequence[str], output_directory: Path
) -> Table:
    """Join a centre's tables, with decimal points, and with paths that hold in `output_directory`.

    The centre gets each of `patient_columns` that it lacks. Otherwise that column would be left
    out, and another centre's repeated rows would become independent patients.
    """
    table = centre.select_columns(list(centre.joined_table.columns))
    columns = dict(table.columns)
    added_names = [name for name in patient_columns if name not in columns]
    columns |= {name: list_row_patients(centre) for name in added_names}
    for name in {*list_patient_columns(centre), *patient_columns}:
        columns[name] = [c if is_missing_number(c) else id_prefix + c for c in columns[name]]
    features = centre.features
    # Paths are relative to the cohort file, which may be the clinical table.
    source = next(filter(has_image_columns, centre.source_tables), features).source
    table = replace(table, source=source, id_column=features.id_column, columns=columns)
    ids = [id_prefix + patient for patient in table.ids]
    return replace(rebase_cohort_paths(table, output_directory), ids=ids)


def _add_optional_columns(cohorts: dict[str, Table]) -> dict[str, Table]:
    """Add blank cells for each registration, own contour or SUV override that a cohort lacks.

    Otherwise that column would be left out, and another centre's images would be measured
    unregistered, with the shared contour, or with the header's weight and dose.
    """
    if not all(map(has_image_columns, cohorts.values())):
        return cohorts
    unshared_headings = list_unshared_headings(cohorts.values())
    shared_roles = [
        path_heading[1]
        for heading in next(iter(cohorts.values())).columns
        if heading not in unshared_headings
        and (path_heading := parse_path_heading(heading))
        and path_heading[0] == "image"
    ]

    def is_optional(heading: str) -> bool:
        kind, name = parse_path_heading(heading) or ("", "")
        qualifier = name if kind == "registration" else split_region_key(name)[1]
        is_override = normalise_heading(heading).startswith(KEY_PREFIX)
        return is_override or bool(select_images(qualifier, shared_roles))

    headings = {normalise_heading(h): h for h in unshared_headings if is_optional(h)}

    def add_columns(table: Table) -> Table:
        own_keys = set(map(normalise_heading, table.columns))
        blanks = {h: [""] * len(table.ids) for key, h in headings.items() if key not in own_keys}
        return replace(table, columns=table.columns | blanks)

    return {name: add_columns(table) for name, table in cohorts.items()}


def _merge_notes(
    tables: Mapping[str, StudyTables], id_prefixes: Mapping[str, str], output_directory: Path
) -> FeatureTableNotes | None:
    if (protocol := next(iter(tables.values())).protocol) is None:
        return None
    patients = {
        id_prefixes[name] + patient: centre.patient_notes.get(patient, PatientNotes())
        for name, centre in tables.items()
        for patient in centre.ids
    }
    reviews = []
    for name, centre in tables.items():
        # A centre's patient without a row may have the id of another centre's patient.
        other_ids = patients.keys() - {id_prefixes[name] + patient for patient in centre.ids}
        for record in centre.review_records:
            prefixed = record.add_id_prefix(id_prefixes[name]).make_relative(output_directory)
            states = {
                key: state for key, state in prefixed.patients.items() if key not in other_ids
            }
            reviews.append(prefixed.model_copy(update={"patients": states}))
    return FeatureTableNotes(
        protocol=protocol, engine="", versions={}, failed={}, reviews=reviews, patients=patients
    )


def _convert_cell(cell: str) -> str | float:
    """Return a number as one, unless that would lose its form, as with the code 007."""
    number = parse_number(cell)
    if number is None or isnan(number):
        return cell
    if cell == str(int(number)):
        return int(number)
    return number if cell == repr(number) or cell.startswith(("-", "+", "(")) else cell


def _describe_stacking(
    tables: Mapping[str, StudyTables], unshared_headings: list[str], stacked: Table
) -> list[str]:
    lines = []
    for name, centre in tables.items():
        lines += [f"{name}: {warning}" for warning in centre.warnings]
        counts = Counter(centre.exclusions.values())
        lines += [f"{name}: left out {count} for {reason}." for reason, count in counts.items()]
    if unshared_headings:
        lines.append(
            f"Left out {format_count(len(unshared_headings), 'column')} that some centres lack: "
            f"{format_list(unshared_headings, 20)}."
        )
    return [*lines, *stacked.warnings]
