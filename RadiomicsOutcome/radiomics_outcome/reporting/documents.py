"""The declaration of a report as sections of text, tables and figures, and its rendering.

Each table appears in `report.html` and as `NAME.csv`. Each figure appears in `report.html`, and as
`NAME.svg` and `NAME.png`. No part of a study's report may identify a patient.
"""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from math import isnan
from typing import Literal

from matplotlib.figure import Figure

from ..core.cells import escape_formula
from ..features.labels import format_input_label
from ..metrics.concordance import Estimate
from .figures import SINGLE_COLUMN_WIDTH, export_figure
from .pages import format_json, render_template

# The `Column.number_format` of p-values.
P_VALUE = "p"


@dataclass(frozen=True)
class Paragraph:
    """Text. A `notice` is highlighted, `quiet` text is small, and `code` keeps its line breaks."""

    text: str
    style: Literal["plain", "notice", "quiet", "code"] = "plain"


@dataclass(frozen=True)
class Cell:
    """A cell that has `text` over a small `detail` on the page, and `value` in the CSV file."""

    text: str
    value: str | float | None
    detail: str = ""

    @classmethod
    def from_input_name(cls, name: str) -> "Cell":
        """Show a feature's full name over its column name; any other input by its name alone."""
        label = format_input_label(name)
        return cls(label, name, name if label != name else "")


CellContent = Cell | Estimate | str | float | None


@dataclass(frozen=True)
class Column:
    """A column of a `ReportTable`.

    Attributes:
        heading: The heading. " (95% CI)" is appended on the page if the column has an `Estimate`.
        number_format: A format specification such as `.3f` or `d`, or `P_VALUE`. A column that has
            one is aligned right. It applies to the page only; the CSV file has every digit.
        csv_heading: The heading in the CSV file, where `heading` is not unique.
    """

    heading: str
    number_format: str = ""
    csv_heading: str = ""

    def format_cell(self, content: CellContent) -> Cell:
        """Return the cell that the page shows for `content`."""
        if isinstance(content, Cell):
            return content
        if isinstance(content, Estimate):
            value, low, high = map(self._format_number, (content.value, content.low, content.high))
            return Cell(f"{value} ({low} to {high})", content.value)
        if content is None or isinstance(content, str):
            return Cell(content or "", content)
        return Cell(self._format_number(content), content)

    def _format_number(self, value: float) -> str:
        if isnan(value):
            return ""
        if self.number_format == P_VALUE:
            return "< 0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"
        return format(value, self.number_format)


@dataclass(frozen=True)
class ReportTable:
    """A table. In its CSV file, a column with an `Estimate` becomes three columns.

    Attributes:
        name: The file name without its suffix, unique in the report.
        caption: The title above the table.
        columns: The columns.
        rows: A cell for each column. None is an empty cell.
        note: Small text under the table.
        max_page_rows: The number of rows that the page shows; the CSV file has all.
    """

    name: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[CellContent]]
    _: KW_ONLY
    note: str = ""
    max_page_rows: int | None = None

    def has_estimates(self, column_index: int) -> bool:
        """Return whether any cell of the column `column_index` is an `Estimate`."""
        return any(isinstance(row[column_index], Estimate) for row in self.rows)

    def format_csv(self) -> str:
        """Format the table as CSV text, in which no cell can become a spreadsheet's formula."""
        widths = [3 if self.has_estimates(index) else 1 for index in range(len(self.columns))]
        header = [
            escape_formula((column.csv_heading or column.heading) + suffix)
            for column, width in zip(self.columns, widths)
            for suffix in ("", ", 95% CI low", ", 95% CI high")[:width]
        ]
        rows = [
            [
                value
                for content, width in zip(row, widths, strict=True)
                for value in _list_csv_values(content)[:width]
            ]
            for row in self.rows
        ]
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows([header, *rows])
        return text.getvalue()


@dataclass(frozen=True)
class ReportFigure:
    """A figure.

    Attributes:
        name: The file name without its suffix, unique in the report.
        caption: The title under the figure.
        draw: Draws on an empty figure; it is called once, in the report's style. Axes from
            `figures.add_axes` are faster than `Figure.subplots`, which needs a constrained layout.
        note: Text after the caption.
        width: In inches: `figures.SINGLE_COLUMN_WIDTH` or `figures.DOUBLE_COLUMN_WIDTH`.
        height: In inches.
    """

    name: str
    caption: str
    draw: Callable[[Figure], object]
    _: KW_ONLY
    note: str = ""
    width: float = SINGLE_COLUMN_WIDTH
    height: float = 3


@dataclass(frozen=True)
class Details:
    """Blocks that are collapsed under the line `summary`."""

    summary: str
    blocks: Sequence["Block"]


Block = Paragraph | ReportTable | ReportFigure | Details


@dataclass(frozen=True)
class Section:
    """A heading and its blocks. A section with no block is omitted."""

    heading: str
    blocks: Sequence[Block]


def render_report(
    title: str,
    sections: Iterable[Section],
    metrics: object,
    template_name: str = "report.html",
    **template_values: object,
) -> dict[str, str | bytes]:
    """Render `report.html`, its tables and figures, and `metrics.json`, as contents by file name.

    `template_name` may be a template that extends report.html, and takes `template_values`.
    """
    sections = [section for section in sections if section.blocks]
    files: dict[str, str | bytes] = {}
    for block in _flatten_blocks(block for section in sections for block in section.blocks):
        contents: dict[str, str | bytes] = {}
        if isinstance(block, ReportTable):
            contents[f"{block.name}.csv"] = block.format_csv()
        elif isinstance(block, ReportFigure):
            svg, png = export_figure(block.draw, block.width, block.height)
            contents = {f"{block.name}.svg": svg, f"{block.name}.png": png}
        assert not files.keys() & contents, f"Two blocks have the files {[*contents]}."
        files |= contents
    page = render_template(
        template_name, title=title, sections=sections, files=files, **template_values
    )
    return {"report.html": page, **files, "metrics.json": format_json(metrics)}


def _flatten_blocks(blocks: Iterable[Block]) -> Iterable[Block]:
    for block in blocks:
        yield from _flatten_blocks(block.blocks) if isinstance(block, Details) else [block]


def _list_csv_values(content: CellContent) -> list[str | float | None]:
    """Return the cell's value and its confidence limits, each None if it is absent."""
    if isinstance(content, Estimate):
        return [content.value, content.low, content.high]
    value = content.value if isinstance(content, Cell) else content
    if isinstance(value, str):
        return [escape_formula(value), None, None]
    return [None if value is None or isnan(value) else value, None, None]
