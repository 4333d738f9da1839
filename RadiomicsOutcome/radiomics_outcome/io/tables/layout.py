"""Detection of a sheet's title, header, patient rows and footnotes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import NamedTuple

from ...core import limits
from ...core.cells import is_missing
from ...core.errors import InputError, format_list, format_suggestion
from ...core.parameters import format_parameter
from ...features.column_names import is_feature_name
from .table import Table

_SUMMARY = re.compile(
    r"(?i)\b((sub)?totals?|sum|mean|average|avg|median|std|st\.? ?dev|deviation|variance|minimum"
    r"|maximum|iqr|quartile|percentile|mittelwert|summe|gesamt|moyenne)\b"
)
# These may also be initials, or a letter that serves as an id.
_SHORT_SUMMARY = re.compile(
    r"(?i)\b(n|s\.?d|sem?|ci|min|max|count|range|missing|number|percent(age)?|overall|all)\b|%"
)
_ID_HEADING = re.compile(
    r"(?i)(patient|pat|case|subject|study)?[\W_]*(id|name|number|no|nr|code|mrn)?[ .#]*"
)
_MEASUREMENT = re.compile(r"-?\d+[.,]\d{6,}([eE][-+]?\d+)?")
# A number or a date, however it is punctuated.
_NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,/:eE ]*")
_FOOTNOTE_PREFIX = re.compile(
    r"(?i)[*†‡§]|# |(foot)?notes?\b|(source|legend|abbreviation)s?\b|.*[:=] "
)
_MAX_TITLE_ROWS = 30
_MAX_SAMPLE_ROWS = 200


class SheetRow(NamedTuple):
    """A nonempty row.

    Attributes:
        line: Its 1-based line number in the file or sheet.
        cells: Its cells, without surrounding whitespace.
        text_number_columns: The indices of workbook cells that hold a decimal number as text.
    """

    line: int
    cells: list[str]
    text_number_columns: frozenset[int] = frozenset()

    def get_cell(self, column: int) -> str:
        """Return the cell at index `column`, or an empty string beyond the end of the row."""
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled_cells(self) -> list[str]:
        """The nonempty cells."""
        return [cell for cell in self.cells if cell]

    @property
    def has_numbers(self) -> bool:
        """Whether any cell is a number or a date."""
        return any(map(_NUMBER_OR_DATE.fullmatch, self.cells))


def strip_cell(cell: str) -> str:
    """Strip whitespace, and the invisible characters of pasted text and fixed-width exports."""
    return cell.strip().strip("\0\u200b\ufeff").strip()


def require_cell_count(source: object, cell_count: int) -> None:
    """Refuse a table with more than `MAX_TABLE_CELLS` cells."""
    if cell_count > limits.MAX_TABLE_CELLS:
        raise InputError(
            f"{source} is past the limit of {limits.MAX_TABLE_CELLS:,} cells; is it the right file?"
        )


def parse_table(
    source: Path,
    rows: list[SheetRow],
    id_column: str | None,
    id_required: bool,
    is_comma_separated: bool,
) -> Table:
    """Build a table from a sheet's rows, without its title and footnotes.

    Args:
        source: The file, for messages.
        rows: The nonempty rows.
        id_column: The column of patient ids. By default, the first.
        id_required: Whether an absent `id_column` is an error, or selects the default.
        is_comma_separated: Whether the decimal mark defaults to a point.

    Raises:
        InputError: A row is malformed or a summary, or the ids or column names are not unique.
    """
    header_rows, body = _split_header(source, rows)
    names = header_rows[0].cells if len(header_rows) == 1 else _merge_header_rows(*header_rows)
    header = [re.sub(r"\s*\n\s*", " ", name) for name in names]
    if duplicates := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(
            f"{source} has several columns named {format_list(duplicates)}; rename them."
        )
    if id_column is not None and id_column not in header:
        if id_required:
            raise InputError(
                f"{source} has no column '{id_column}'; {format_suggestion(id_column, header)}"
            )
        id_column = None
    first_index = next(i for i, name in enumerate(header) if name or body[0].get_cell(i))
    id_index = first_index if id_column is None else header.index(id_column)
    body, footnotes = _split_footnotes(body, id_index, len(header))
    first_cells = [row.get_cell(first_index) for row in body]
    if header[id_index] in ("", "Unnamed: 0") and all(cell.isdecimal() for cell in first_cells):
        raise InputError(
            f"The first column of {source} only numbers the rows; remove it, or name the id with "
            f"{format_parameter('id_column')}."
        )
    if id_column is None and all(map(_MEASUREMENT.fullmatch, first_cells[:5])):
        raise InputError(
            f"The first column of {source} holds measurements, not ids; name the id with "
            f"{format_parameter('id_column')}, or add one."
        )
    named_indices = [index for index, name in enumerate(header) if name]
    _require_no_summary(source, body, id_index)
    for line, cells, _ in body:
        if len(cells) <= named_indices[-1] or any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {source} has {len(cells)} cells where the header has {len(header)}; "
                "correct that line, or remove it if it is a note."
            )
        if not cells[id_index]:
            raise InputError(f"Line {line} of {source} has no id; fill it in or remove the line.")
    ids = [row.cells[id_index] for row in body]
    require_unique_ids(source, ids)
    columns = {header[i]: [row.cells[i] for row in body] for i in named_indices if i != id_index}
    warnings = [
        f"Line {row.line} of {source} is part of its header: {format_list(row.filled_cells)}."
        for row in header_rows[1:]
    ] + [
        f"{source} has {len(ids)} patients; from line {row.line} on it holds notes."
        for row in footnotes[:1]
    ]
    ambiguous_cells = _find_ambiguous_cells(source, body, {i: header[i] for i in named_indices})
    return Table(
        source, ids, columns, header[id_index], is_comma_separated, tuple(warnings), ambiguous_cells
    )


def _require_no_summary(source: Path, body: list[SheetRow], id_index: int) -> None:
    def has_summary_word(pattern: re.Pattern[str], cell: str) -> bool:
        # 'SD-012' is a patient, and 'n = 12' is not.
        return bool(
            pattern.search(cell.replace("_", " ")) and not re.search(r"^[^=:(]*\d\w*$", cell)
        )

    ids = [row.get_cell(id_index) for row in body]
    id_patterns = {
        _get_id_pattern(cell) for cell in ids if not has_summary_word(_SHORT_SUMMARY, cell)
    }
    for index, (row, cell) in enumerate(zip(body, ids)):
        follows_blank_line = index and row.line > body[index - 1].line + 1
        is_outlier = follows_blank_line or (
            id_patterns and _get_id_pattern(cell) not in id_patterns
        )
        if has_summary_word(_SUMMARY, cell) or (
            is_outlier and has_summary_word(_SHORT_SUMMARY, cell)
        ):
            raise InputError(f"Line {row.line} of {source} is a {cell}, not a patient; remove it.")


def _find_ambiguous_cells(
    source: Path, body: list[SheetRow], header: dict[int, str]
) -> dict[str, set[str]]:
    """A workbook's numeric cells do not determine the decimal mark of its text cells."""
    texts = {
        header[i]: [
            row.cells[i] for row in body if i in row.text_number_columns or row.cells[i].isdecimal()
        ]
        for i in header.keys() & {i for row in body for i in row.text_number_columns}
    }
    table = Table(source, [], texts, is_comma_separated=False)
    return {
        name: {cell[:-1] for cell in table.normalise_decimal_marks(name) if cell.endswith("?")}
        for name in texts
    }


def require_unique_ids(source: Path, ids: Sequence[str]) -> None:
    """Refuse a table in which a patient id occurs more than once."""
    if duplicates := [patient for patient, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"{source} repeats the id {format_list(duplicates)}; keep one row for each patient, "
            f"or name the right column with {format_parameter('id_column')}. A patient's several "
            "lesions each need their own id."
        )


def _split_header(source: Path, rows: list[SheetRow]) -> tuple[list[SheetRow], list[SheetRow]]:
    """Return the one or two header rows and the rows under them."""
    # A row of dashes is a horizontal rule.
    rows = [row for row in rows if any(cell.strip("-") for cell in row.cells)]
    # Most titles fill one cell.
    rows = rows[next((i for i, row in enumerate(rows) if len(row.filled_cells) > 1), len(rows)) :]
    rows = _merge_column_levels(_drop_metadata_rows(rows))
    start = _find_header_index(rows)
    while start < _MAX_TITLE_ROWS and _is_wide_title(rows[start:_MAX_SAMPLE_ROWS]):
        start += 1
    header_rows, body = rows[start : start + 1], rows[start + 1 :]
    if body and _is_header_continuation(header_rows[0], body[0], body[1:_MAX_SAMPLE_ROWS]):
        header_rows.append(body.pop(0))
    elif (
        start
        and rows[start - 1].line + 1 == rows[start].line
        and len(rows[start - 1].filled_cells) > 1
    ):
        header_rows.insert(0, rows[start - 1])
    # Lists that were printed in pages, or pasted together, repeat their header.
    header_cells = [row.cells for row in header_rows]
    body = [row for row in body if row.cells not in header_cells]
    if not body:
        raise InputError(f"{source} holds no table; it needs a header and a row for each patient.")
    return header_rows, body


def _drop_metadata_rows(rows: list[SheetRow]) -> list[SheetRow]:
    """Drop cBioPortal's `#` lines above the header, and TCGA's `CDE_ID:` line under it."""
    rows = [row for row in rows if not row.get_cell(0).startswith("CDE_ID:")]
    start = next((i for i, row in enumerate(rows) if not row.get_cell(0).startswith("#")), 0)
    if not start or rows[start].has_numbers or not any(map(str.isalpha, rows[start].get_cell(0))):
        return rows
    # A single line that starts with '#' may be the header itself.
    header, rows_below = rows[start], rows[start + 1 : _MAX_SAMPLE_ROWS]
    is_patient = _get_id_pattern(header.get_cell(0)) in {
        _get_id_pattern(row.get_cell(0)) for row in rows_below
    }
    is_header = _ID_HEADING.fullmatch(header.get_cell(0)) or (
        not is_patient and (start > 1 or _has_numeric_column_heading(header, rows_below))
    )
    return rows[start:] if is_header else rows


def _merge_column_levels(rows: list[SheetRow]) -> list[SheetRow]:
    """Merge pandas' header, a line for each column level and one for the index name, into one row.

    The lowest level names the columns. If its names repeat, all levels are joined by underscores.
    """
    index = next(
        (i for i, row in enumerate(rows[:_MAX_TITLE_ROWS]) if len(row.filled_cells) == 1), 0
    )
    levels, rows_below = rows[:index], rows[index + 1 : _MAX_SAMPLE_ROWS]
    if index < 2 or not rows_below or not (id_heading := rows[index].get_cell(0)):
        return rows
    # The first cell of a level is empty, or is the level's name.
    has_level_names = any(level.get_cell(0) for level in levels)
    if has_level_names and (
        not _ID_HEADING.fullmatch(id_heading)
        or any(level.get_cell(0) and _ID_HEADING.fullmatch(level.get_cell(0)) for level in levels)
    ):
        return rows
    names = levels[-1].cells[1:]
    if not all(names) or any(level.has_numbers for level in levels):
        return rows
    if len(set(names)) < len(names):
        # In a workbook, an upper level is written once above the columns that it spans.
        spans: list[Iterator[str]] = [
            accumulate(
                map(level.get_cell, range(1, len(names) + 1)), lambda left, cell: cell or left
            )
            for level in levels
        ]
        names = ["_".join(filter(None, parts)) for parts in zip(*spans)]
    return [SheetRow(rows[index].line, [id_heading, *names]), *rows[index + 1 :]]


def _find_header_index(rows: list[SheetRow]) -> int:
    """Return 0, unless a later row that is not a patient names columns that row 0 does not."""
    sample = [row for row in rows[:_MAX_SAMPLE_ROWS] if len(row.filled_cells) > 1]
    counts = Counter(i for row in sample for i, cell in enumerate(row.cells) if cell)
    dense_columns = sorted(column for column, count in counts.items() if 2 * count >= len(sample))
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        # The first column may well have no name.
        if len(row.filled_cells) > 1 and all(map(row.get_cell, dense_columns[1:])):
            rows_below = rows[index + 1 : _MAX_SAMPLE_ROWS]
            if not (index and dense_columns and rows_below) or row.has_numbers:
                return 0
            is_like_id = _get_id_pattern(row.get_cell(dense_columns[0])) in {
                _get_id_pattern(later_row.get_cell(dense_columns[0])) for later_row in rows_below
            }
            return index if not is_like_id or _has_numeric_column_heading(row, rows_below) else 0
    return 0


def _is_wide_title(rows: list[SheetRow]) -> bool:
    """Return whether row 0 is a title, because a later row names the id and numeric columns."""
    for index, row in enumerate(rows[1:4], 1):
        name = row.filled_cells[0]
        cell_above = rows[0].get_cell(row.cells.index(name))
        is_under_label = cell_above.endswith(":") and "9" not in _get_id_pattern(name)
        if (
            (_ID_HEADING.fullmatch(name) or (is_under_label and not name.endswith(":")))
            and name not in ("-", cell_above)
            and cell_above
            and not (row.has_numbers or any(map(is_missing, row.filled_cells)))
            and len(row.filled_cells) >= len(rows[0].filled_cells)
            and _has_numeric_column_heading(row, rows[index + 1 :])
        ):
            # Under a row that names the ids itself, it is a patient or a line of units.
            return not _ID_HEADING.fullmatch(cell_above)
        if row.has_numbers and not name.endswith(":"):
            return False
    return False


def _is_header_continuation(header: SheetRow, row: SheetRow, rows_below: list[SheetRow]) -> bool:
    """A second line of headings, or of units, has no id and has text above numeric columns."""
    first_index = next(i for i, name in enumerate(header.cells) if name or row.get_cell(i))
    return (
        row.get_cell(first_index) in ("", "-", header.get_cell(first_index))
        and row.cells != header.cells
        and not row.has_numbers
        and _has_numeric_column_heading(row, rows_below)
        and all(
            later_row.get_cell(first_index) for later_row in rows_below if later_row.has_numbers
        )
    )


def _has_numeric_column_heading(row: SheetRow, rows_below: list[SheetRow]) -> bool:
    """Return whether `row` has text above a column that is mostly numbers or dates."""
    for column, cell in enumerate(row.cells):
        if not is_missing(cell) and cell != "-":
            cells = (later_row.get_cell(column) for later_row in rows_below)
            number_count = sum(map(bool, map(_NUMBER_OR_DATE.fullmatch, cells)))
            if 2 * number_count > len(rows_below):
                return True
    return False


def _merge_header_rows(upper: SheetRow, lower: SheetRow) -> list[str]:
    """Under a heading that spans columns the lower line names them; elsewhere it is only a unit.

    Names that would repeat take both lines, as in 'Survival days' and 'Relapse days'.
    """
    pairs = list(zip_longest(upper.cells, lower.cells, fillvalue=""))
    first_pair = next(pair for pair in pairs if any(pair))
    is_lower_complete = first_pair[1] not in ("", "-", first_pair[0])
    names, full_names = [], []
    group = ""
    for column, (upper_name, lower_name) in enumerate(pairs):
        group = upper_name or group
        is_spanned = not upper_name or (
            not upper.get_cell(column + 1) and lower.get_cell(column + 1)
        )
        is_name = is_lower_complete or (is_spanned and lower_name) or is_feature_name(lower_name)
        names.append(lower_name if is_name else upper_name)
        full_names.append(f"{group} {lower_name}".strip())
    counts = Counter(names)
    return [
        full_name if name and counts[name] > 1 else name
        for name, full_name in zip(names, full_names)
    ]


def _split_footnotes(
    body: list[SheetRow], id_index: int, width: int
) -> tuple[list[SheetRow], list[SheetRow]]:
    """Split off the last rows if they have little text, no numbers and no id like those above."""

    def is_possible_footnote(row: SheetRow) -> bool:
        # The commas of a sentence may have split it into any number of cells.
        is_sentence = len(row.cells) != width or (
            " " in row.filled_cells[0] and not row.has_numbers
        )
        if is_sentence and _FOOTNOTE_PREFIX.match(row.filled_cells[0]):
            return True
        return len(row.filled_cells) <= min(2, width - 1) and not row.has_numbers

    end = len(body)
    while end > 1 and is_possible_footnote(body[end - 1]):
        end -= 1
    if end == len(body):
        return body, []
    id_patterns = {_get_id_pattern(row.get_cell(id_index)) for row in body[:end]} - {""}
    for index, row in enumerate(body[end:], end):
        if _get_id_pattern(row.get_cell(id_index)) in id_patterns:
            end = index + 1
    for index, row in enumerate(body[end:], end):
        follows_blank_line = row.line > body[index - 1].line + 1
        is_sentence = (
            _FOOTNOTE_PREFIX.match(row.filled_cells[0]) or len(row.filled_cells[0].split()) > 2
        )
        # Of short words after an empty row, such as 'Explanations', none has a digit as ids do.
        if is_sentence or (
            follows_blank_line and "9" not in _get_id_pattern(row.get_cell(id_index))
        ):
            return body[:index], body[index:]
    return body, []


def _get_id_pattern(cell: str) -> str:
    """Replace each run of letters by `a` and of digits by `9`: `HN-CHUM-001` gives `a-a-9`."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+", "a", cell))
