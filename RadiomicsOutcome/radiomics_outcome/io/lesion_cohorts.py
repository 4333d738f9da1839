"""Cohort files that give each lesion as a box or a point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import InputError, format_list
from ..segmentation.prompts import LesionPrompt
from .cases import PATH_COLUMN_KINDS, CaseFiles, is_path_cell, parse_cohort_table
from .images.regions import BOX_SUFFIX
from .paths import SOURCE_SEPARATOR, split_sources
from .prompts import load_box, parse_point
from .tables.table import Table

_DEFAULT_REGION = "GTVp"
_ABSENT_CELLS = ("none", "n0")


@dataclass(frozen=True)
class LesionSource:
    """The unparsed `box:` and `point:` cells of one lesion."""

    box: str
    point: str

    @property
    def is_absent(self) -> bool:
        """Whether the cells say that the patient has no such lesion."""
        cells = [cell.lower() for cell in (self.box, self.point) if cell]
        return bool(cells) and all(cell in _ABSENT_CELLS for cell in cells)

    def load_prompt(self, case: CaseFiles, name: str, threshold: float | None) -> LesionPrompt:
        """Parse the cells of the region `name` of `case`, and read the box's file if it has one."""
        if not (self.box or self.point):
            raise InputError(
                f"No box or point is given for {name}; fill one in, or 'none' if there is no lesion."
            )
        with case.redact_errors(f"box:{name}", self.box):
            box = load_box(self.box, "The box", case.base_directory) if self.box else None
        point = parse_point(self.point, f"point:{name}") if self.point else None
        return LesionPrompt(box, point, threshold=threshold)


@dataclass(frozen=True)
class LesionCohort:
    """The patients of a cohort file, and their lesions to outline.

    Attributes:
        cases: The images, clinical values and the regions that are not to be outlined.
        region_names: The regions to outline.
        lesions: By patient id and region name.
        input_paths: Every file that the table refers to.
    """

    cases: list[CaseFiles]
    region_names: list[str]
    lesions: dict[str, dict[str, LesionSource]]
    input_paths: list[Path]


def parse_lesion_cohort(table: Table) -> LesionCohort:
    """Parse a cohort file with `image:ROLE` columns, and `box:NAME` or `point:NAME` columns.

    The headings `box` and `point` stand for the region `GTVp`. Without any such heading, the
    `region:NAME` columns that contain only Markups ROI files are the boxes.
    """
    prompt_columns: dict[tuple[str, str], list[str]] = {}
    box_region_columns: dict[tuple[str, str], list[str]] = {}
    other_columns = {}
    kinds = set()
    for heading, cells in table.columns.items():
        kind, _, name = (word.strip() for word in heading.partition(":"))
        kinds.add(kind := kind.lower())
        if kind in ("box", "point"):
            prompt_columns[kind, name or _DEFAULT_REGION] = cells
            continue
        other_columns[heading] = cells
        paths = [cell.lower() for cell in cells if cell and cell.lower() not in _ABSENT_CELLS]
        if kind == "region" and paths and all(cell.endswith(BOX_SUFFIX) for cell in paths):
            box_region_columns["box", name] = cells
    prompt_columns = prompt_columns or box_region_columns
    if not prompt_columns or "image" not in kinds:
        raise InputError(
            f"{table.source} is not a cohort of boxes or points; it needs columns such as "
            f"'image:CT' and 'box:GTVp' or 'point:GTVp', and has {format_list(table.columns)}."
        )
    names = list(dict.fromkeys(name for _, name in prompt_columns))
    blank_cells = [""] * len(table.ids)
    # A cohort file needs a region column.
    columns = {f"region:{name}": blank_cells for name in names} | other_columns
    cases = parse_cohort_table(replace(table, columns=columns))
    lesions = {
        case.id: {
            name: LesionSource(
                prompt_columns.get(("box", name), blank_cells)[row].replace("\\", "/"),
                prompt_columns.get(("point", name), blank_cells)[row],
            )
            for name in names
        }
        for row, case in enumerate(cases)
    }
    input_paths = [path for case in cases for path in case.paths] + [
        path
        for sources in lesions.values()
        for source in sources.values()
        for path, _ in split_sources(source.box, table.source.parent)
    ]
    cases = [
        replace(
            case, regions={name: case.regions[name] for name in case.regions if name not in names}
        )
        for case in cases
    ]
    return LesionCohort(cases, names, lesions, input_paths)


def format_path_cells(case: CaseFiles, format_path: Callable[[Path], str]) -> dict[str, str]:
    """Return the image, region and registration cells of `case`, with `format_path` applied to each path."""
    cells = {}
    for kind, sources in zip(PATH_COLUMN_KINDS, (case.images, case.regions, case.registrations)):
        for name, source in sources.items():
            cell = str(source)
            if is_path_cell(cell) and cell.lower() not in _ABSENT_CELLS:
                cell = SOURCE_SEPARATOR.join(
                    format_path(path) + (f"#{choice}" if choice else "")
                    for path, choice in split_sources(cell, case.base_directory)
                )
            cells[f"{kind}:{name}"] = cell
    return cells
