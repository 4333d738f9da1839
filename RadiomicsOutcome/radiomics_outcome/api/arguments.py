"""Conversion of the API's paths and DataFrames to the workflows' arguments."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ..core.errors import InputError
from ..core.parameters import Parameter, format_parameter
from ..core.study_options import FilePath as FilePath

if TYPE_CHECKING:
    from pandas import DataFrame

    from ..io.tables.feature_tables import FeatureTable
    from ..io.tables.table import Table
    from ..workflows.execution.patient_source import PatientSource

TableArgument: TypeAlias = "FilePath | DataFrame"
ProtocolArgument: TypeAlias = FilePath | Mapping[str, Any] | Sequence[FilePath | Mapping[str, Any]]


def parse_protocols(protocol: ProtocolArgument | None) -> list[Any]:
    """Return `protocol` as a list of names, path strings and dictionaries."""
    if protocol is None:
        return []
    sources = [protocol] if isinstance(protocol, str | PathLike | Mapping) else protocol
    return [dict(source) if isinstance(source, Mapping) else fspath(source) for source in sources]


def create_patient_source(
    features: "TableArgument | PatientSource | None" = None,
    *,
    cohort: "TableArgument | PatientSource | None" = None,
    clinical: "TableArgument | None" = None,
    id_column: str | None = None,
    columns: FilePath | None = None,
    patient_column: str | None = None,
    rename: Mapping[str, str] | None = None,
    filters: str | Sequence[str] | None = None,
) -> "PatientSource":
    """Return the patients of a feature table or a cohort.

    Args:
        features: A feature table, or the result of `load_cohort`.
        cohort: A cohort table, or the result of `load_cohort`.
        clinical: A table of outcomes and clinical values.
        id_column: The id column, if it is neither a file's first column nor a DataFrame's index.
        columns: A YAML file of derived columns.
        patient_column: The column that says which rows are one patient.
        rename: A column's heading, by its new name.
        filters: Conditions that every row must meet.
    """
    from ..workflows.execution.patient_source import PatientSource

    # With two tables, `id_column` need only be in one of them.
    id_required = clinical is None
    options: dict[str, Any] = {
        "clinical": _convert_clinical_table(clinical, id_column),
        "id_column": id_column,
        "columns": None if columns is None else Path(columns),
        "patient_column": patient_column or None,
        "rename": rename or None,
        "filters": ([filters] if isinstance(filters, str) else filters) if filters else None,
    }
    options = {name: value for name, value in options.items() if value is not None}
    for source, other_source in ((features, cohort), (cohort, features)):
        if isinstance(source, PatientSource) and other_source is None:
            # The copy reads its tables again, since the cohort may have been reviewed meanwhile.
            return replace(source, **options)
    return PatientSource(
        cohort=convert_main_table(cohort, "cohort", id_column, id_required),
        features=convert_main_table(features, "features", id_column, id_required),
        **options,
    )


def convert_main_table(
    table: object, parameter: Parameter, id_column: str | None, id_required: bool
) -> "Path | FeatureTable | None":
    """Return a path as a `Path`, and the DataFrame of the argument `parameter` as a table."""
    if table is None or isinstance(table, str | PathLike):
        return None if table is None else Path(table)
    from ..io.tables.dataframes import feature_table_from_dataframe
    from ..io.tables.feature_tables import FeatureTable

    if isinstance(table, FeatureTable):
        return table
    return feature_table_from_dataframe(
        _require_dataframe(table, parameter), id_column, id_required
    )


def _convert_clinical_table(table: object, id_column: str | None) -> "Path | Table | None":
    if table is None or isinstance(table, str | PathLike):
        return None if table is None else Path(table)
    from ..io.tables.dataframes import table_from_dataframe
    from ..io.tables.table import Table

    if isinstance(table, Table):
        return table
    frame = _require_dataframe(table, "clinical")
    return table_from_dataframe(frame, "the clinical DataFrame", id_column, id_required=False)


def _require_dataframe(table: object, parameter: Parameter) -> "DataFrame":
    from pandas import DataFrame

    if not isinstance(table, DataFrame):
        raise InputError(
            f"{format_parameter(parameter)} must be a path or a DataFrame, got {type(table).__name__}."
        )
    return table
