"""Combining tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..core.errors import InputError, format_suggestion
from ..core.parameters import format_parameter
from .arguments import (
    FilePath,
    ProtocolArgument,
    TableArgument,
    create_patient_source,
    parse_protocols,
)


def stack_tables(
    tables: Mapping[str, TableArgument],
    output_path: FilePath,
    *,
    clinical: Mapping[str, TableArgument] | None = None,
    id_column: str | None = None,
    columns: FilePath | None = None,
    rename: Mapping[str, str] | None = None,
    filters: str | Sequence[str] | None = None,
    protocol: ProtocolArgument | None = None,
    centre: str = "centre",
    prefix_ids: bool = False,
) -> list[str]:
    """Write the tables of several centres as one, with the columns that all of them have.

    Args:
        tables: A feature table, a clinical table or a cohort file, by the name of its centre.
        output_path: The table to write: .csv, .tsv, .csv.gz or .xlsx.
        clinical: A table to join to that of the same centre first.
        id_column: The id column, if it is neither a file's first column nor a DataFrame's index.
        columns: A YAML file of renamed and derived columns and of filters, applied to each centre.
        rename: A column's heading, by its new name.
        filters: Conditions that every row must meet, such as `site == oropharynx`.
        protocol: The protocol of feature tables that record none.
        centre: The name of the new column that holds each row's centre.
        prefix_ids: Whether to prefix each id with its centre, if the centres reuse ids.

    Returns:
        Sentences on how the tables were read, and on the rows and columns that were left out.

    Raises:
        InputError: If the centres share an id, or differ in protocol or in a column's meaning.
    """
    from ..io.artifacts.presets import load_protocol
    from ..workflows.study.stacking import stack_centres

    if not tables:
        raise InputError("There is no table to stack; give at least one.")
    clinical = clinical or {}
    for name in clinical.keys() - tables.keys():
        raise InputError(
            f"{format_parameter('clinical')} names the centre '{name}', which has no table; "
            f"{format_suggestion(name, tables)}"
        )
    centres = {
        name: create_patient_source(
            table,
            clinical=clinical.get(name),
            id_column=id_column,
            columns=columns,
            rename=rename,
            filters=filters,
        )
        for name, table in tables.items()
    }
    default_protocol = load_protocol(parse_protocols(protocol)) if protocol else None
    return stack_centres(centres, Path(output_path), centre, prefix_ids, default_protocol)
