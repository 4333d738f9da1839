"""The protocol that pyradiomics states in the diagnostic columns of its own tables."""

import re
from ast import literal_eval
from typing import Any

from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...features.catalogue import parse_column
from ...features.protocol import Protocol
from ...features.settings import REGION_CHOICE_KEYS
from .table import Table

_SETTINGS_COLUMNS = (
    "diagnostics_Configuration_Settings",
    "diagnostics_Configuration_EnabledImageTypes",
)
_MAX_CELL_LENGTH = 10_000
# pyradiomics repeats every key that it is given, but only these affect its feature values.
_EFFECTIVE_KEYS = frozenset(
    {"normalize", "normalizeScale", "removeOutliers", "resampledPixelSpacing", "interpolator"}
    | {"padDistance", "preCrop", "resegmentRange", "resegmentMode", "resegmentShape"}
    | {"binWidth", "binCount", "force2D", "force2Ddimension", "distances", "weightingNorm"}
    | {"symmetricalGLCM", "gldm_a", "voxelArrayShift", "sigma", "start_level", "level", "wavelet"}
    | {"gradientUseSpacing", "lbp2DRadius", "lbp2DSamples", "lbp2DMethod", "lbp3DLevels"}
    | {"lbp3DIcosphereRadius", "lbp3DIcosphereSubdivision", "voxelBased"}
)
_NUMPY_REPR = re.compile(r"\b(np\.\w+|array)(?=\()")


def parse_stated_protocol(table: Table) -> Protocol | None:
    """Return the protocol in a table's diagnostic columns, or None if it is absent or unsupported.

    Raises:
        InputError: The patients were extracted with different settings.
    """
    return _read_protocol(table)[0]


def describe_stated_settings(table: Table) -> list[str]:
    """Return a sentence for the stated settings that are unusable, or that pyradiomics ignores."""
    return _read_protocol(table)[1]


def _read_protocol(table: Table) -> tuple[Protocol | None, list[str]]:
    if not table.columns.keys() >= set(_SETTINGS_COLUMNS):
        return None, []
    names_by_family: dict[str, dict[str, None]] = {}
    for column in filter(None, map(parse_column, table.columns)):
        names_by_family.setdefault(column.family, {})[column.name] = None
    families = {family: list(names) for family, names in names_by_family.items()}
    # A patient whom pyradiomics failed on has empty cells.
    statements = {
        cells: row
        for row, cells in enumerate(zip(*map(table.get_cells, _SETTINGS_COLUMNS)))
        if all(cells)
    }
    protocol = None
    warnings: list[str] = []
    first_statement: tuple[int, dict[str, Any]] | None = None
    for cells, row in statements.items():
        if (parsed := _parse_statement(cells)) is None:
            return None, [
                _describe_unusable(table, f"the cells of row {row + 1} cannot be parsed.")
            ]
        stated_settings, image_types = parsed
        setting = {key: value for key, value in stated_settings.items() if key in _EFFECTIVE_KEYS}
        if not setting.get("voxelBased"):
            setting.pop("voxelBased", None)
        ignored_keys = [
            key for key in stated_settings if key not in _EFFECTIVE_KEYS | REGION_CHOICE_KEYS
        ]
        document = {"setting": setting, "imageType": image_types, "featureClass": families}
        try:
            protocol = Protocol.from_document(document, "pyradiomics-table", "The table")
        except (ValueError, TypeError, AttributeError) as error:
            protocol, warnings = None, [_describe_unusable(table, str(error))]
        else:
            document = protocol.document
            warning = (
                f"{table.source} states {format_list(ignored_keys)}, which pyradiomics ignores."
            )
            warnings = [warning] if ignored_keys else []
        first_statement = first_statement or (row, document)
        if document != first_statement[1]:
            raise InputError(
                f"In {table.source}, {table.ids[first_statement[0]]} and {table.ids[row]} were "
                "measured with other settings, by its diagnostic columns; extract every patient "
                "with the same settings."
            )
    return protocol, warnings


def _parse_statement(cells: tuple[str, ...]) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """Return the settings and the image types, or None unless both are Python dict literals."""
    try:
        settings, image_types = (
            literal_eval(_NUMPY_REPR.sub("", cell[:_MAX_CELL_LENGTH])) for cell in cells
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    is_valid = isinstance(settings, dict) and isinstance(image_types, dict)
    return (settings, image_types) if is_valid else None


def _describe_unusable(table: Table, cause: str) -> str:
    return (
        f"The settings that {table.source} states cannot be followed, so scoring images needs "
        f"{format_parameter('protocol')}: {cause}"
    )
