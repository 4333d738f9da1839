"""A feature table and a clinical table, joined by id."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...core.errors import InputError, format_list, format_suggestion
from ...core.parameters import format_parameter
from ...features.protocol import Protocol
from ...io.tables.feature_tables import FeatureTable, PatientNotes, read_features
from ...io.tables.pyradiomics_tables import describe_stated_settings
from ...io.tables.review_records import ReviewRecord
from ...io.tables.table import Table
from ...io.tables.table_files import read_table
from .joins import require_consistent_identifiers, require_id_join


@dataclass(frozen=True, eq=False)
class StudyTables:
    """A study's tables, which have the same patients in the same order.

    Attributes:
        features: The feature table, or the cohort file.
        clinical: The clinical table, if there is one.
        protocol: The protocol of the features, if it is known.
        patient_notes: What extraction recorded about each patient, by id.
        exclusions: The reason for each patient who was removed, by id.
        derived_day_columns: The columns that were computed from dates, and so are in days.
        original_headings: The heading in its file of each column that was renamed.
        patient_column: The column that says which rows are one patient, if the user named it.
        review_records: The review of each cohort that the patients come from.
        unjoined_tables: `source_tables` as they were read, with all their rows.
    """

    features: Table
    clinical: Table | None = None
    protocol: Protocol | None = None
    patient_notes: Mapping[str, PatientNotes] = field(default_factory=dict)
    exclusions: Mapping[str, str] = field(default_factory=dict)
    derived_day_columns: frozenset[str] = frozenset()
    patient_column: str | None = None
    original_headings: Mapping[str, str] = field(default_factory=dict)
    review_records: Sequence[ReviewRecord] = ()
    unjoined_tables: Sequence[Table] = ()

    @property
    def ids(self) -> list[str]:
        """The patients' ids, in row order."""
        return self.features.ids

    @property
    def column_names(self) -> set[str]:
        """The names of the columns of both tables."""
        return {name for table in self.source_tables for name in table.columns}

    @property
    def warnings(self) -> list[str]:
        """How the tables were read, for the user to check."""
        return list(
            dict.fromkeys(warning for table in self.source_tables for warning in table.warnings)
        )

    @property
    def joined_table(self) -> Table:
        """Both tables as one. Each table's decimal marks are normalised separately."""
        if not self.clinical:
            return self.features
        names = [*self.features.columns, *self.clinical.columns]
        return Table(self.features.source, self.ids, self._collect_cells(names))

    @property
    def source_tables(self) -> list[Table]:
        """The feature table, and the clinical table if there is one."""
        return [self.features, self.clinical] if self.clinical else [self.features]

    def select_columns(self, names: Sequence[str]) -> Table:
        """Return the columns `names` from either table, with decimal points."""
        cells = self._collect_cells(names)
        return Table(self.find_table_with_column(names[-1]).source, self.ids, cells)

    def find_table_with_column(self, column: str) -> Table:
        """Return the table that has `column`.

        Raises:
            InputError: Neither table has the column, or both have it with different cells.
        """
        matches = [table for table in self.source_tables if column in table.columns]
        if not matches:
            names = [name for table in reversed(self.source_tables) for name in table.columns]
            sources = " or ".join(str(table.source) for table in self.source_tables)
            raise InputError(
                f"There is no column '{column}' in {sources}; {format_suggestion(column, names)}"
            )
        if matches[0].columns[column] != matches[-1].columns[column]:
            raise InputError(f"Both tables have a column '{column}', and they differ; remove one.")
        return matches[0]

    def select_patients(self, ids: Sequence[str], exclusion_reason: str) -> "StudyTables":
        """Return the rows `ids` in that order, and record `exclusion_reason` for the others."""
        selected_ids = set(ids)
        excluded_ids = [patient for patient in self.ids if patient not in selected_ids]
        return replace(
            self,
            features=self.features.select_rows(ids),
            clinical=self.clinical and self.clinical.select_rows(ids),
            exclusions={**self.exclusions, **dict.fromkeys(excluded_ids, exclusion_reason)},
        )

    def add_warning(self, warning: str) -> "StudyTables":
        """Return a copy whose `warnings` include `warning`."""
        warnings = (*self.features.warnings, warning)
        return replace(self, features=replace(self.features, warnings=warnings))

    def _collect_cells(self, names: Sequence[str]) -> dict[str, list[str]]:
        return {
            name: self.find_table_with_column(name).normalise_decimal_marks(name) for name in names
        }


def read_study_tables(
    features: Path | FeatureTable,
    clinical: Path | Table | None,
    id_column: str | None,
    protocol: Protocol | None,
) -> StudyTables:
    """Read a feature table and a clinical table, and join them by id.

    Args:
        features: The feature table or cohort file, or its path.
        clinical: The clinical table or its path, if there is one.
        id_column: The id column, which need only be in one table. By default, each table's first.
        protocol: The protocol to assume if the feature table records none.

    Returns:
        The patients who are in both tables, with the others as exclusions.
    """
    if not isinstance(features, FeatureTable):
        features = read_features(features, id_column, id_required=clinical is None)
    table = features.table
    if not features.patients:
        table = replace(table, warnings=(*table.warnings, *describe_stated_settings(table)))
    tables = StudyTables(table, None, features.protocol or protocol, features.patients)
    tables = replace(tables, review_records=features.reviews, unjoined_tables=[table])
    if clinical is None:
        return tables
    if not isinstance(clinical, Table):
        clinical = read_table(clinical, id_column, id_required=table.id_column != id_column)
    tables = replace(tables, unjoined_tables=[table, clinical])
    return _join_clinical_table(tables, clinical, id_column)


def _join_clinical_table(
    tables: StudyTables, clinical: Table, id_column: str | None
) -> StudyTables:
    features = tables.features
    for table, other in ((clinical, features), (features, clinical)):
        if table.id_column != id_column:
            require_id_join(table, other)
    if clinical.id_column.casefold() != features.id_column.casefold():
        warning = (
            f"'{features.id_column}' of {features.source.name} is joined to "
            f"'{clinical.id_column}' of {clinical.source.name}."
        )
        clinical = replace(clinical, warnings=(*clinical.warnings, warning))
    clinical_ids = set(clinical.ids)
    shared_ids = [patient for patient in features.ids if patient in clinical_ids]
    if not shared_ids:
        raise InputError(
            f"No id in {features.source} ({format_list(features.ids, 2)}) is in {clinical.source} "
            f"({format_list(clinical.ids, 2)}); name the right column with "
            f"{format_parameter('id_column')}, or write the ids alike."
        )
    shared_features = features.select_rows(shared_ids)
    shared_clinical = clinical.select_rows(shared_ids)
    require_consistent_identifiers(shared_features, shared_clinical)
    exclusions = _find_unmatched_ids(features, clinical) | _find_unmatched_ids(clinical, features)
    return replace(
        tables, features=shared_features, clinical=shared_clinical, exclusions=exclusions
    )


def _find_unmatched_ids(table: Table, other: Table) -> dict[str, str]:
    """Return an exclusion reason for each id of `table` that `other` lacks.

    Ids are text, so 007 is not 7; the reason mentions such a near match, since spreadsheets drop
    leading zeros.
    """

    def normalise_id(patient: str) -> str:
        return re.sub(r"(?<!\d)0+(?=\d)", "", patient).casefold()

    other_ids = set(other.ids)
    near_matches = {normalise_id(patient) for patient in other_ids - set(table.ids)}
    reasons = {}
    for patient in table.ids:
        if patient not in other_ids:
            reasons[patient] = f"not in {other.source.name}"
            if normalise_id(patient) in near_matches:
                reasons[patient] += ", which has that id with other leading zeros or capitals"
    return reasons
