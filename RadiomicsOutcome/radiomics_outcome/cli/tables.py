"""The command `stack`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from . import options

app = Typer()


@app.command("stack")
def run_stack_command(
    tables: Annotated[
        list[str], Option("--table", metavar="CENTRE=FILE", help="Repeat it for each centre.")
    ],
    output_path: Annotated[
        Path, Option("--out", help="The table to write: .csv, .tsv, .csv.gz or .xlsx.")
    ],
    clinical: Annotated[
        list[str] | None,
        Option(metavar="CENTRE=FILE", help="A table to join to that centre's first."),
    ] = None,
    id_column: options.IdColumn = None,
    columns: options.Columns = None,
    rename: options.Rename = None,
    filters: options.Filters = None,
    protocol: options.TableProtocol = None,
    centre: Annotated[str, Option(metavar="COLUMN", help="The new column's name.")] = "centre",
    prefix_ids: Annotated[
        bool, Option("--prefix-ids", help="Prefix each id with its centre, if centres reuse ids.")
    ] = False,
) -> None:
    """Write the tables of several centres as one, with a column that names the centre."""
    from ..api.tables import stack_tables

    lines = stack_tables(
        options.parse_pairs("--table", tables),
        output_path,
        clinical=options.parse_pairs("--clinical", clinical),
        id_column=id_column,
        columns=columns,
        rename=options.parse_pairs("--rename", rename),
        filters=filters,
        protocol=protocol,
        centre=centre,
        prefix_ids=prefix_ids,
    )
    print(*lines, sep="\n")
