"""Concatenating the rows of several tables, such as a workbook's sheets or several centres."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

from ...core.errors import InputError
from .layout import require_unique_ids
from .table import Table


def list_unshared_headings(tables: Collection[Table]) -> list[str]:
    """Return the headings that some of `tables` lack."""
    heading_maps = _match_headings(tables)
    counts = Counter(name for headings in heading_maps for name in headings)
    return [name for name, count in counts.items() if count < len(tables)]


def concat_tables(source: Path, tables: Mapping[str, Table], label_column: str) -> Table:
    """Return the rows of all `tables`, with the columns that all of them have.

    Args:
        source: The result's name in messages.
        tables: The tables by label. Headings that differ only in whitespace or case are one
            column, named as in the first table.
        label_column: The name of a new column, with the label of each row's table.

    Raises:
        InputError: A table has `label_column` already, or an id is in several tables.
    """
    if any(label_column in table.columns for table in tables.values()):
        raise InputError(
            f"{source} has a column '{label_column}', which is reserved for the names of the "
            "stacked tables; rename it."
        )
    heading_maps = _match_headings(tables.values())
    names = [name for name in heading_maps[0] if all(name in other for other in heading_maps)]
    columns: dict[str, list[str]] = {name: [] for name in (*names, label_column)}
    ambiguous_cells: dict[str, set[str]] = {name: set() for name in names}
    for (label, table), headings in zip(tables.items(), heading_maps):
        for name in names:
            columns[name] += table.columns[headings[name]]
            ambiguous_cells[name].update(table.ambiguous_cells.get(headings[name], ()))
        columns[label_column] += [label] * len(table.ids)
    ids = [patient for table in tables.values() for patient in table.ids]
    require_unique_ids(source, ids)
    counts = ", ".join(f"{label} ({len(table.ids)})" for label, table in tables.items())
    return Table(
        source,
        ids,
        columns,
        next(iter(tables.values())).id_column,
        warnings=(f"{source} stacks the patients of {counts}.",),
        ambiguous_cells=ambiguous_cells,
    )


def _match_headings(tables: Collection[Table]) -> list[dict[str, str]]:
    """Return each table's own headings, keyed by the first table's spelling where it has one."""
    first_headings = next(iter(tables)).columns
    spellings = {normalise_heading(heading): heading for heading in first_headings}
    heading_maps = []
    for table in tables:
        headings: dict[str, str] = {}
        for heading in table.columns:
            name = spellings.get(normalise_heading(heading), heading)
            is_taken = name in table.columns or name in headings
            headings[heading if heading in first_headings or is_taken else name] = heading
        heading_maps.append(headings)
    return heading_maps


def normalise_heading(heading: str) -> str:
    """Return `heading` without whitespace or case, as headings are matched between tables."""
    return "".join(heading.split()).casefold()
