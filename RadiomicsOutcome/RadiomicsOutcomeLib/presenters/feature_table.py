"""The feature table as text: a row per feature, a column per region, units and tooltips."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from radiomics_outcome.core.image_names import parse_delta_name
from radiomics_outcome.features.catalogue import find_catalogue_entry, parse_column
from radiomics_outcome.features.labels import format_input_label
from radiomics_outcome.ipc.replies import FeaturesReply

_MODEL_INPUT_MARK = "★"
_UNDEFINED_TEXT = "undefined"


@dataclass(frozen=True)
class FeatureDisplayTable:
    """The text of the table view. `tooltips` and `feature_names` (as in a CSV) have the shape of `rows`."""

    headings: list[str]
    rows: list[list[str]]
    tooltips: list[list[str]]
    feature_names: list[list[str]]

    def filter_rows(self, search_text: str) -> "FeatureDisplayTable":
        """Return the rows whose label and name have every word, or else match the definitions too."""
        words = search_text.casefold().split()
        descriptions = [
            f"{row[0]} {tooltips[0]}".casefold() for row, tooltips in zip(self.rows, self.tooltips)
        ]
        names = [description.partition("\n")[0] for description in descriptions]
        indices = _find_matches(names, words) or _find_matches(descriptions, words)
        return FeatureDisplayTable(
            self.headings,
            [self.rows[index] for index in indices],
            [self.tooltips[index] for index in indices],
            [self.feature_names[index] for index in indices],
        )


def _find_matches(texts: list[str], words: list[str]) -> list[int]:
    return [index for index, text in enumerate(texts) if all(word in text for word in words)]


class _RowKey(NamedTuple):
    """A feature column's name without its region."""

    image: str
    filter_name: str
    family: str
    name: str
    tag: str


def build_display_table(
    extraction: FeaturesReply, units: Mapping[str, str], model_inputs: Collection[str]
) -> FeatureDisplayTable:
    """Arrange one patient's features for display.

    Args:
        extraction: The values, and the reason for each undefined one.
        units: The intensity unit of each image, by role.
        model_inputs: The names of the model's features, whose rows are marked and listed first.
    """
    column_names: dict[_RowKey, dict[str, str]] = {}
    regions: dict[str, None] = {}
    input_keys = set()
    for column_name in extraction["features"]:
        column = parse_column(column_name)
        assert column
        key = _RowKey(column.image or "", column.filter, column.family, column.name, column.tag)
        column_names.setdefault(key, {})[column.region or ""] = column_name
        regions[column.region or ""] = None
        if column_name in model_inputs or column.feature in model_inputs:
            input_keys.add(key)
    table = FeatureDisplayTable(["Feature", *regions, "Unit"], [], [], [])
    for key in sorted(column_names, key=lambda key: key not in input_keys):
        entry = find_catalogue_entry(key.family, key.name)
        assert entry
        description = f"{key.image}.{key.filter_name}_{key.family}_{key.name}{key.tag}"
        description += f"\n{entry.meaning}"
        if entry.ibsi:
            description += f"\nIBSI code {entry.ibsi}."
        # Cells that hold no value stand for the feature in its first region.
        default_region, default_name = next(iter(column_names[key].items()))
        row, tooltips = [_format_row_label(default_name, default_region)], [description]
        if key in input_keys:
            row[0] = f"{_MODEL_INPUT_MARK} {row[0]}"
            tooltips[0] += f"\n{_MODEL_INPUT_MARK} An input of the model."
        for region in regions:
            column_name = column_names[key].get(region, "")
            if reason := extraction["undefined"].get(column_name):
                row.append(_UNDEFINED_TEXT)
                tooltips.append(f"Undefined, because {reason}.")
            else:
                value = extraction["features"].get(column_name)
                row.append("" if value is None else _format_value(value))
                tooltips.append(f"{value!r}\n{entry.meaning}")
        delta = parse_delta_name(key.image)
        role = delta.baseline if delta else key.image
        intensity_unit = units.get(role, "a.u.") if key.filter_name == "original" else "a.u."
        is_fraction = delta and delta.kind == "relative"
        table.rows.append([*row, "" if is_fraction else entry.unit.format(intensity_unit)])
        table.tooltips.append([*tooltips, description])
        cell_names = [column_names[key].get(region, default_name) for region in regions]
        table.feature_names.append([default_name, *cell_names, default_name])
    return table


@cache
def _format_row_label(column_name: str, region: str) -> str:
    """Return the feature's full name without `region`. Cached, since every edit rebuilds the table."""
    label = format_input_label(column_name).removeprefix(f"{region} ")
    # The sub-band implies the wavelet, and most labels then fit on one line.
    return label.replace("wavelet ", "", 1)


def _format_value(value: float) -> str:
    if 1e4 <= abs(value) < 1e7:
        return f"{value:.0f}"
    if value == 0 or 0.01 <= abs(value) < 1e4:
        return f"{value:.4g}"
    mantissa, exponent = f"{value:.2e}".split("e")
    return f"{mantissa}e{int(exponent)}"
