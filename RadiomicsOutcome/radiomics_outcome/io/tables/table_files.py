"""Reading and writing of table files: delimited text, optionally gzipped, and XLSX."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from math import isnan
from pathlib import Path
from typing import IO

from ...core import limits
from ...core.cells import FORMULA_PREFIXES, escape_formula
from ...core.errors import InputError
from ..files import WORKBOOK_SUFFIXES, read_text, require_suffix, split_sheet
from .concatenation import concat_tables, list_unshared_headings
from .layout import SheetRow, parse_table, require_cell_count, strip_cell
from .table import Table

SHEET_COLUMN = "sheet"
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".sav", ".dta", ".parquet")

WriteRow = Callable[[Sequence[str | float]], object]


def read_table(path: Path, id_column: str | None = None, id_required: bool = True) -> Table:
    """Read a table with a row per patient.

    Args:
        path: A text file or a workbook, which may end in `#SHEET`, `#SHEET,SHEET` or `#*`.
        id_column: The column of patient ids. By default, the first.
        id_required: Whether an absent `id_column` is an error, or selects the default.

    Returns:
        The table. Several sheets are concatenated, with their names in the column `sheet`.
    """
    file_path, sheet_choice = split_sheet(path)
    if file_path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise InputError(
            f"{file_path} is in a format that is not read; save it as XLSX or 'CSV UTF-8'."
        )
    if file_path.suffix.lower() not in WORKBOOK_SUFFIXES:
        delimiter, rows = _read_text_rows(file_path)
        return parse_table(file_path, rows, id_column, id_required, delimiter == ",")
    from .workbooks import read_sheets

    sheets = read_sheets(file_path, sheet_choice)
    if len(sheets) == 1 and sheet_choice != "*":
        return parse_table(path, next(iter(sheets.values())), id_column, id_required, True)
    tables = {
        name: parse_table(Path(f"{file_path}#{name}"), rows, id_column, id_required, True)
        for name, rows in sheets.items()
    }
    first_name = next(iter(tables))
    for name, table in tables.items():
        if unshared_headings := list_unshared_headings([tables[first_name], table]):
            raise InputError(
                f"Of the sheets {first_name} and {name} in {path}, only one has the column "
                f"'{unshared_headings[0]}'; name sheets that share their columns, with commas "
                "between them."
            )
    return concat_tables(path, tables, SHEET_COLUMN)


def _read_text_rows(path: Path) -> tuple[str, list[SheetRow]]:
    """Return the detected delimiter and the nonempty rows."""
    text = read_text(path, limits.MAX_TABLE_BYTES)
    sample_lines = [line[0] for line in islice(re.finditer(".+", text), 50)]
    delimiter = max(",;\t|", key=lambda candidate: _score_delimiter(sample_lines, candidate))
    require_cell_count(path, text.count(delimiter) + text.count("\n"))
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = (
            SheetRow(reader.line_num, [_unescape_formula(strip_cell(cell)) for cell in row])
            for row in reader
        )
        return delimiter, [row for row in rows if any(row.cells)]
    except csv.Error as error:
        raise InputError(
            f"{path} is not a readable table ({error}); check its quotes up to line {reader.line_num}."
        ) from None


def _score_delimiter(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Return the largest number of lines with an equal count of `delimiter`, and that count."""
    widths = Counter(filter(None, (re.sub('"[^"]*"', "", line).count(delimiter) for line in lines)))
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _unescape_formula(cell: str) -> str:
    """Remove the apostrophe that the text writer puts before a formula prefix."""
    return cell[1:] if cell[:1] == "'" and cell.lstrip("'").startswith(FORMULA_PREFIXES) else cell


def _create_text_writer(file: IO[str], delimiter: str) -> WriteRow:
    """Numbers keep every digit, NaN is empty, and text cannot become a spreadsheet's formula."""

    def format_cell(value: str | float) -> str:
        if isinstance(value, str):
            return escape_formula(value)
        if type(value) is int:
            return str(value)
        return "" if isnan(value) else repr(float(value))

    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    return lambda row: writer.writerow(map(format_cell, row))


def format_csv(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    """Format a table as CSV text, with full-precision numbers and empty cells for NaN."""
    text = io.StringIO()
    write_row = _create_text_writer(text, ",")
    for row in (header, *rows):
        write_row(row)
    return text.getvalue()


def get_output_format(path: Path) -> str:
    """Return `csv`, `tsv`, `csv.gz`, `tsv.gz` or `xlsx`, by the suffix of `path`.

    Raises:
        InputError: The suffix names another format.
    """
    require_suffix(path, (".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz", ".xlsx"))
    name = path.name.lower()
    compression_suffix = ".gz" if name.endswith(".gz") else ""
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix == ".xlsx":
        return "xlsx"
    return ("tsv" if suffix == ".tsv" else "csv") + compression_suffix


@contextmanager
def open_table_writer(path: Path) -> Iterator[WriteRow]:
    """Yield a function that writes one row, the header first, in the format of the suffix."""
    output_format = get_output_format(path)
    if output_format == "xlsx":
        from .workbooks import open_workbook_writer

        with open_workbook_writer(path) as write_row:
            yield write_row
        return
    opener = gzip.open if output_format.endswith(".gz") else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        yield _create_text_writer(file, "\t" if output_format.startswith("tsv") else ",")
