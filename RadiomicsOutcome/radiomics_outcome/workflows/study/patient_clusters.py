"""Finding the rows of a study's tables that belong to the same patient."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.cells import is_missing_number, split_words
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...metrics.outcome import Outcome
from .joins import is_id_heading
from .tables import StudyTables

# Matched against a heading's lowercase words.
_PATIENT_HEADING = re.compile(
    r"(.+ )?((patient|subject|participant|person|pat|pt|subj|case) ?"
    r"(id|uid|identifier|key|name|number|num|no|nr|code)|mrn|pid|pseudonym)"
    r"|(id )?(patient|subject|participant|person|case)"
)
# A patient's number, then a lesion's: P017_2, P017-lesion2, P017_R_1, P017b or P017_left.
_LESION_ID = re.compile(r"(.*\d)(?:[-_.# ]+[^\W\d_]*[-_ ]?\d\d?|[-_. ]*[^\W\d_]+(?:\d\d?)?)")
# A suffix that says what it numbers, as in P017_slice104, however many rows a patient has.
_NAMED_LESION_ID = re.compile(
    r"(?i)(.*?\d)[-_.# ]*(lesion|nodule|node|tumou?r|roi|voi|slice|patch|scan|visit)[-_ ]?\d+"
)
# A column of two values, such as `case`, is a category.
_MIN_COLUMN_VALUE_COUNT = 3
# With fewer distinct values, a column or an id's prefix may be a category or a centre.
_MIN_PATIENT_COUNT = 10
# Prefixes with more rows than this on average are centres, as in 03_17.
_MAX_MEAN_ROWS_PER_PREFIX = 6
# Where few ids have a suffix, a prefix with more rows is a centre, as in Site1-17.
_MAX_ROWS_PER_PREFIX = 12


def is_patient_heading(name: str) -> bool:
    """Return whether a column of this name probably identifies patients."""
    return bool(_PATIENT_HEADING.fullmatch(" ".join(split_words(name))))


def is_identifier_column(tables: StudyTables, name: str) -> bool:
    """Return whether the values of the column `name` may identify patients."""
    headings = (name, tables.original_headings.get(name, name))
    return (
        name == tables.patient_column
        or any(name == table.id_column for table in tables.source_tables)
        or any(is_id_heading(heading) or is_patient_heading(heading) for heading in headings)
    )


def list_patient_columns(tables: StudyTables) -> list[str]:
    """Return the columns that hold each row's patient, whether or not any patient repeats."""
    return [
        name
        for name in sorted(filter(is_patient_heading, tables.column_names))
        if len({*_read_patients(tables, name)} - {""}) >= _MIN_COLUMN_VALUE_COUNT
    ]


def list_row_patients(tables: StudyTables) -> list[str]:
    """Return the patient of each row, which is empty where the patient column is."""
    column = find_patient_column(tables)
    return _read_patients(tables, column) if column else _remove_lesion_suffixes(tables.ids)


def find_patient_rows(tables: StudyTables, ids: set[str]) -> set[str]:
    """Return `ids` with the ids of the other rows of their patients."""
    patient_by_id = dict(zip(tables.ids, list_row_patients(tables)))
    patients = {patient_by_id[row_id] for row_id in ids} - {""}
    return ids | {row_id for row_id, patient in patient_by_id.items() if patient in patients}


def find_patient_column(tables: StudyTables) -> str | None:
    """Return the column that the user named, or else one that evidently has repeated patients."""
    if tables.patient_column:
        return tables.patient_column
    patient_counts = {}
    for name in list_patient_columns(tables):
        patients = [patient for patient in _read_patients(tables, name) if patient]
        if len({*patients}) < len(patients):
            patient_counts[name] = len({*patients})
    return min(patient_counts, key=patient_counts.__getitem__, default=None)


def attach_patient_clusters(tables: StudyTables, outcome: Outcome) -> tuple[Outcome, str]:
    """Return `outcome` with its `clusters` if patients repeat, and a sentence that says so.

    Without a patient column, ids that differ only in a lesion's suffix are one patient. Grouping
    rows that are in fact independent costs little precision, whereas the converse leaks.

    Raises:
        InputError: The patient column does not exist, or has an empty cell.
    """
    column, id_column = find_patient_column(tables), tables.features.id_column
    patients = list_row_patients(tables)
    if column:
        source = f"by the column '{column}'"
        if unassigned_ids := [row_id for row_id, cell in zip(tables.ids, patients) if not cell]:
            raise InputError(
                f"'{column}' says which rows are one patient, but is empty for "
                f"{format_list(unassigned_ids, 3)}; fill it in, or name another column with "
                f"{format_parameter('patient_column')}."
            )
        if not tables.patient_column and len({*patients}) < _MIN_PATIENT_COUNT:
            raise InputError(
                f"By '{column}', the {len(patients)} rows belong to only {len({*patients})} "
                "patients, which is too few; if it does not identify patients, give "
                f"{format_parameter('patient_column')} {id_column}."
            )
    else:
        source = f"because their ids differ only in a suffix of '{id_column}'"
    distinct_patients, clusters = np.unique(patients, return_inverse=True)
    if len(distinct_patients) == len(outcome):
        return outcome, ""
    return replace(outcome, clusters=clusters), (
        f" The {len(outcome)} rows belong to {len(distinct_patients)} patients, {source}. Folds, "
        "resamples, intervals and tests take the patient as the unit; other counts are of rows."
    )


def _read_patients(tables: StudyTables, column: str) -> list[str]:
    """Return the patient of each row, or an empty string. The id column makes every row distinct."""
    id_columns = {table.id_column for table in (tables.features, tables.clinical) if table}
    if column in id_columns - tables.column_names:
        return tables.ids
    cells = tables.find_table_with_column(column).get_cells(column)
    return ["" if is_missing_number(cell) else cell.strip().casefold() for cell in cells]


def _remove_lesion_suffixes(ids: Sequence[str]) -> list[str]:
    prefixes = [match[1] if (match := _LESION_ID.fullmatch(row_id)) else row_id for row_id in ids]
    named_prefixes = [
        match[1] if (match := _NAMED_LESION_ID.fullmatch(row_id)) else row_id for row_id in ids
    ]
    if len({*prefixes}) == len(ids) or not _are_patient_prefixes(prefixes):
        return named_prefixes
    if _are_patient_prefixes([prefix for prefix, row_id in zip(prefixes, ids) if prefix != row_id]):
        return prefixes
    row_counts = Counter(prefixes)
    return [
        prefix if row_counts[prefix] <= _MAX_ROWS_PER_PREFIX else named_prefix
        for prefix, named_prefix in zip(prefixes, named_prefixes)
    ]


def _are_patient_prefixes(prefixes: Sequence[str]) -> bool:
    min_count = max(_MIN_PATIENT_COUNT, len(prefixes) / _MAX_MEAN_ROWS_PER_PREFIX)
    return len({*prefixes}) >= min_count
