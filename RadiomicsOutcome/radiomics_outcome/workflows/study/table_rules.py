"""Applying a columns file to a study's tables: renaming, derived columns and row filters."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from ...core.errors import InputError, format_count, format_list, format_suggestion
from ...core.parameters import format_parameter
from ...io.tables.derived_columns import ColumnRules, add_days_column, add_recoded_column
from ...io.tables.event_coding import is_inverted_name
from ...io.tables.row_filters import RowFilter
from ...io.tables.table import Table
from ...metrics.outcome import OutcomeColumns
from ...metrics.time_units import find_named_units
from .patient_clusters import is_identifier_column
from .tables import StudyTables


def apply_table_rules(tables: StudyTables, rules: ColumnRules) -> StudyTables:
    """Return `tables` with columns renamed and derived, and without the rows that are filtered out.

    Filters on existing columns run before any column is derived, so that the values of excluded
    rows need not be valid.
    """
    filters = list(map(RowFilter.from_text, rules.filter))
    for name, headings in rules.rename.items():
        tables = _rename_column(tables, name, headings)
    derived_names = {*rules.days, *rules.recode}
    for row_filter in filters:
        if row_filter.column not in derived_names:
            tables = _apply_filter(tables, row_filter)
    tables = replace(tables, derived_day_columns=frozenset(rules.days))
    for name, days_rule in rules.days.items():
        sources = _select_source_columns(tables, name, [days_rule.start, *days_rule.ends])
        derived = add_days_column(sources, name, days_rule.start, days_rule.ends, days_rule.order)
        tables = _add_column(tables, name, derived)
    for name, recode_rule in rules.recode.items():
        column = recode_rule.column or name
        sources = _select_source_columns(tables, name, [column])
        tables = _add_column(
            tables, name, add_recoded_column(sources, name, column, recode_rule.levels)
        )
    for row_filter in filters:
        if row_filter.column in derived_names:
            tables = _apply_filter(tables, row_filter)
    return tables


def require_outcome_matches_origin(tables: StudyTables, columns: OutcomeColumns) -> None:
    """Refuse an outcome that contradicts the dates or the headings that its columns came from."""
    if columns.time_unit != "days" and columns.time in tables.derived_day_columns:
        raise InputError(
            f"'{columns.time}' is made from dates, so it is in days, not {columns.time_unit}; "
            "give days as the unit of time."
        )
    for name in columns.time_columns:
        heading = tables.original_headings.get(name, "")
        if (units := find_named_units(heading)) and columns.time_unit not in units:
            raise InputError(
                f"'{name}' would be read in {columns.time_unit}, but it was named '{heading}'; "
                f"give {units[0]} as {format_parameter('time_unit')}."
            )
    heading = tables.original_headings.get(columns.status_column, "")
    coding = columns.assigned_coding
    if is_inverted_name(heading) and not (coding.event or coding.no_event):
        raise InputError(
            f"'{columns.status_column}' was named '{heading}', so 1 or yes may mean no event; "
            f"say which value is the event with {format_parameter('event_value')}."
        )


def _rename_column(tables: StudyTables, name: str, headings: Sequence[str]) -> StudyTables:
    """Give `name` to whichever of `headings` the tables have."""
    sources = " or ".join(str(table.source) for table in tables.source_tables)
    matches = [heading for heading in headings if heading in tables.column_names - {name}]
    if not matches and name in tables.column_names:
        return tables.add_warning(
            f"'{name}' keeps its name: there is no {format_list(headings)} to rename to it."
        )
    if not matches:
        raise InputError(
            f"There is no column '{headings[0]}' in {sources} to rename to '{name}'; "
            f"{format_suggestion(headings[0], sorted(tables.column_names))}"
        )
    if len(matches) > 1 or name in tables.column_names:
        raise InputError(
            f"Renaming {format_list(matches)} in {sources} would give two columns '{name}'; "
            "choose another name, or rename the other column first."
        )
    (heading,) = matches

    def rename_in(table: Table) -> Table:
        columns, ambiguous_cells = table.columns.items(), table.ambiguous_cells.items()
        return replace(
            table,
            columns={name if key == heading else key: cells for key, cells in columns},
            ambiguous_cells={name if key == heading else key: c for key, c in ambiguous_cells},
        )

    renamed = replace(
        tables,
        features=rename_in(tables.features),
        clinical=tables.clinical and rename_in(tables.clinical),
        original_headings={**tables.original_headings, name: heading},
    )
    return renamed.add_warning(f"'{name}' is '{heading}' renamed.")


def _apply_filter(tables: StudyTables, row_filter: RowFilter) -> StudyTables:
    column = row_filter.column
    is_id = column in (table.id_column for table in tables.source_tables)
    if is_id:
        table = replace(tables.features, columns={column: tables.ids})
    else:
        table = tables.find_table_with_column(column)
    is_kept, is_unknown = row_filter.evaluate(table, is_text=is_id)
    if not is_kept.any():
        raise InputError(f"No row of {table.source} passes the filter '{row_filter.text}'.")
    # Reasons reach the report, which names no patient.
    text = f"on '{column}'" if is_identifier_column(tables, column) else f"'{row_filter.text}'"
    summary = f"The filter {text} keeps {is_kept.sum()} of {format_count(len(is_kept), 'row')}."
    known_ids, kept_ids = (list(compress(tables.ids, mask)) for mask in (~is_unknown, is_kept))
    tables = tables.select_patients(known_ids, f"no '{column}', which the filter {text} needs")
    return tables.select_patients(kept_ids, f"failing the filter {text}").add_warning(summary)


def _select_source_columns(tables: StudyTables, name: str, columns: Sequence[str]) -> Table:
    """Return the `columns` from which the column `name` is derived, from either table."""
    for table in tables.source_tables:
        if name in table.columns and name not in columns:
            raise InputError(
                f"{table.source} already has a column '{name}'; "
                "give the new one another name in the columns file."
            )
    cells = {column: tables.find_table_with_column(column).columns[column] for column in columns}
    return Table(tables.find_table_with_column(columns[0]).source, tables.ids, cells)


def _add_column(tables: StudyTables, name: str, derived: Table) -> StudyTables:
    def extend_table(table: Table) -> Table:
        columns = table.columns | {name: derived.columns[name]}
        return replace(table, columns=columns, warnings=table.warnings + derived.warnings)

    is_in_features = tables.clinical is None or name in tables.features.columns
    return replace(
        tables,
        features=extend_table(tables.features) if is_in_features else tables.features,
        clinical=tables.clinical and extend_table(tables.clinical),
    )
