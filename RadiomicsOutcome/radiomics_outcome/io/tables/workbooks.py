"""Reading and writing of the sheets of an Excel workbook, as rows of text."""

import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, time
from math import isfinite
from pathlib import Path
from typing import Any

from openpyxl import Workbook, load_workbook
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell
from openpyxl.reader.workbook import WorkbookParser
from openpyxl.utils import range_boundaries

from ...core import limits
from ...core.errors import InputError, format_list, format_suggestion
from ..files import require_decompressed_size, require_file
from .layout import SheetRow, require_cell_count, strip_cell

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
# Such as 000 or "P-"000, which show the number 7 as 007 or P-007.
_ZERO_PADDED_FORMAT = re.compile(r'((?:"[^"]*"|\\.)*)(00+)')
_DECIMAL_TEXT = re.compile(r"[-+]?\d*[.,]\d+")
_MERGED_RANGE = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_WORKBOOK_PART = "xl/workbook.xml"
_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_NOT_CALCULATED = re.compile(rb'fullCalcOnLoad="(1|true)"')


def read_sheets(path: Path, choice: str | None) -> dict[str, list[SheetRow]]:
    """Read sheets of an XLSX workbook.

    Args:
        path: The workbook.
        choice: A sheet's name, several names separated by commas, or `*` for all visible sheets
            with content. By default, the only such sheet.

    Returns:
        The nonempty rows of each sheet, by name.
    """
    require_file(path, limits.MAX_TABLE_BYTES)
    try:
        # openpyxl warns of the styles and extensions that it leaves out, which hold no values.
        with ExitStack() as stack, warnings.catch_warnings(action="ignore", category=UserWarning):
            archive = stack.enter_context(zipfile.ZipFile(path))
            size = sum(part.file_size for part in archive.infolist())
            require_decompressed_size(path, size, limits.MAX_TABLE_BYTES)
            is_calculated = not _NOT_CALCULATED.search(archive.read(_WORKBOOK_PART))

            def open_workbook(data_only: bool) -> Any:
                file = stack.enter_context(path.open("rb"))
                return load_workbook(file, read_only=True, data_only=data_only, keep_links=False)

            workbook = open_workbook(data_only=True)
            xml_paths = _find_sheet_parts(archive)
            sheets = {}
            for name in _select_sheet_names(path, workbook, choice):
                merged_ranges, has_formulas = _scan_sheet_xml(archive.read(xml_paths[name]))
                formula_sheet = open_workbook(data_only=False)[name] if has_formulas else None
                sheets[name] = _read_sheet_rows(
                    f"{path}#{name}", workbook[name], formula_sheet, merged_ranges, is_calculated
                )
            return sheets
    except (InputError, MemoryError, PermissionError):
        raise
    # A damaged part can fail anywhere in openpyxl, in any way.
    except Exception:
        raise InputError(
            f"{path} is not an XLSX workbook, or is damaged or has a password; "
            "save it again from Excel, without one."
        ) from None


def _select_sheet_names(path: Path, workbook: Any, choice: str | None) -> list[str]:
    # Sheet names are case-insensitive in Excel.
    names = {sheet.title.strip().casefold(): sheet.title for sheet in workbook.worksheets}
    if choice and choice != "*":
        requested_names = [choice] if choice.strip().casefold() in names else choice.split(",")
        for name in requested_names:
            if name.strip().casefold() not in names:
                raise InputError(
                    f"{path} has no sheet '{name}'; {format_suggestion(name, names.values())}"
                )
        return [names[name.strip().casefold()] for name in requested_names]
    nonempty_names = [
        sheet.title
        for sheet in workbook.worksheets
        if sheet.sheet_state == "visible"
        and any(cell.value is not None for row in _iter_sheet_rows(sheet) for cell in row)
    ]
    if not nonempty_names:
        raise InputError(f"{path} holds no table; it needs a header and a row for each patient.")
    if len(nonempty_names) > 1 and not choice:
        raise InputError(
            f"{path} has the sheets {format_list(nonempty_names, 30)}; choose one as in "
            f"'{path.name}#{nonempty_names[0]}', or stack several as in "
            f"'{path.name}#{nonempty_names[0]},{nonempty_names[1]}'."
        )
    return nonempty_names


def _iter_sheet_rows(sheet: Any) -> Iterator[Sequence[Any]]:
    # Some programs state a wrong extent, at which the rows would be cut off.
    sheet.reset_dimensions()
    with closing(sheet.iter_rows()) as rows:
        for line, row in enumerate(rows, 1):
            if line > _MAX_ROWS:
                raise ValueError(f"more than {_MAX_ROWS} rows")
            yield row


def _find_sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map each sheet's name to the path of its XML in `archive`."""
    parser = WorkbookParser(archive, _WORKBOOK_PART, keep_links=False)
    parser.parse()
    return {sheet.name: relationship.target for sheet, relationship in parser.find_sheets()}


def _scan_sheet_xml(xml: bytes) -> tuple[list[bytes], bool]:
    """Return the merged ranges, and whether there are formulas: read-only mode reports neither."""
    return _MERGED_RANGE.findall(xml), bool(_FORMULA.search(xml))


def _read_sheet_rows(
    source: str,
    sheet: Any,
    formula_sheet: Any | None,
    merged_ranges: list[bytes],
    is_calculated: bool,
) -> list[SheetRow]:
    formula_rows = None if formula_sheet is None else _iter_sheet_rows(formula_sheet)
    rows: dict[int, list[str]] = {}
    text_number_columns: dict[int, frozenset[int]] = {}
    width = 0
    for line, cells in enumerate(_iter_sheet_rows(sheet), 1):
        formula_cells = next(formula_rows) if formula_rows else ()
        for cell, formula in zip(cells, formula_cells):
            if formula.data_type == "f" and _is_result_missing(cell, is_calculated):
                raise InputError(
                    f"Cell {formula.coordinate} of {source} is a formula whose result was never "
                    "saved; open the workbook in Excel or LibreOffice, recalculate and save it."
                )
        if text_by_column := {
            index: text for index, cell in enumerate(cells) if (text := _format_cell(cell))
        }:
            width = max(width, max(text_by_column) + 1)
            require_cell_count(source, (len(rows) + 1) * width)
            rows[line] = [text_by_column.get(index, "") for index in range(max(text_by_column) + 1)]
            text_columns = (
                index for index in text_by_column if isinstance(cells[index].value, str)
            )
            text_number_columns[line] = frozenset(
                index for index in text_columns if _DECIMAL_TEXT.fullmatch(text_by_column[index])
            )
    for row in rows.values():
        row += [""] * (width - len(row))
    # A vertically merged cell applies to each row that it spans.
    last_line = max(rows, default=0)
    for cell_range in merged_ranges:
        column, top, _, bottom = (edge or 0 for edge in range_boundaries(cell_range.decode()))
        if top in rows and column <= width:
            for line in filter(rows.__contains__, range(top + 1, min(bottom, last_line) + 1)):
                rows[line][column - 1] = rows[top][column - 1]
    return [SheetRow(line, cells, text_number_columns[line]) for line, cells in rows.items()]


def _is_result_missing(cell: Any, is_calculated: bool) -> bool:
    """Programs that write formulas without evaluating them store no result, or a zero."""
    if cell.value is None:
        return bool(cell.data_type != "str")
    return not is_calculated and cell.value == 0


def _format_cell(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        value = int(value)
    if (
        isinstance(value, int)
        and value >= 0
        and (match := _ZERO_PADDED_FORMAT.fullmatch(cell.number_format))
    ):
        return re.sub(r'["\\]', "", match[1]) + str(value).zfill(len(match[2]))
    return strip_cell(str(value))


@contextmanager
def open_workbook_writer(path: Path) -> Iterator[Callable[[Sequence[str | float]], None]]:
    """Yield a function that appends one row to a new workbook, which is saved on exit."""
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("patients")

    def create_cell(value: str | float) -> Any:
        if not isinstance(value, str) and not isfinite(value):
            return None
        # By default, openpyxl makes a formula of '=1+1', and drops a number's 17th digit.
        text = (
            ILLEGAL_CHARACTERS_RE.sub(" ", value) if isinstance(value, str) else repr(float(value))
        )
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    def write_row(row: Sequence[str | float]) -> None:
        if len(row) > _MAX_COLUMNS:
            raise InputError(
                f"A workbook holds {_MAX_COLUMNS:,} columns, and this table has {len(row):,}; "
                "write it as .csv."
            )
        sheet.append(list(map(create_cell, row)))

    try:
        yield write_row
    finally:
        # Only saving removes the temporary file that holds the rows.
        workbook.save(path)
