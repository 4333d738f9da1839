"""The roles of a study's columns, and the parsing of their cells into arrays."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import numpy as np

from ...core.cells import is_missing_number, parse_number, split_words
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...features.catalogue import FeatureColumn
from ...features.column_names import is_feature_name
from ...features.protocol import Protocol
from ...io.tables.feature_tables import PatientNotes
from ...io.tables.outcomes import read_outcome
from ...io.tables.table import Table
from ...metrics.outcome import Outcome, OutcomeColumns
from ...model.inputs import UNKNOWN, Dataset, Input, normalise_level
from ...model.recipe import Recipe
from ...training.evaluation import LevelMasks
from .patient_clusters import attach_patient_clusters, find_patient_column
from .tables import StudyTables

_MAX_CATEGORY_LEVELS = 20
# Matched against a heading's lowercase words. The first stems also match inside a compound word.
_OUTCOME_WORDS = re.compile(
    r"surviv|recurr|relaps|metasta|progress|failure|follow|censor|death|deceas|mortal|alive"
    r"|status|outcome|\b(event|dead|died|surv|vital|respon[ds]|(days?|months?|years?|time)to)"
    r"|(event|days|weeks|months?|years)\b|\b(os|dfs|pfs|rfs)time\b"
    r"|\b(os|[dpre]fs|dss|css|[dp]fi|[dl][mr]fs|lrc|ttp|pcr|fu|target|label|time|day)\b"
)
_AREA_FEATURE = "original_shape2D_PixelSurface"
# In order of preference.
_VOLUME_FEATURES = (
    "original_shape_VoxelVolume",
    "original_shape_MeshVolume",
    "original_shape_Volume",
    "original_itkshape_PhysicalSize",
    _AREA_FEATURE,
)


@dataclass(frozen=True)
class ClinicalColumns:
    """The clinical inputs. They must be named, because a table often holds other outcomes too.

    Attributes:
        inputs: Columns of numbers, or of text that is read as categories.
        categories: Columns whose numbers are category codes.
        units: The unit of each input that has one.
    """

    inputs: Sequence[str] = ()
    categories: Sequence[str] = ()
    units: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """The inputs and the categories, without duplicates."""
        return list(dict.fromkeys([*self.inputs, *self.categories]))


@dataclass(frozen=True)
class GroupingColumns:
    """The columns that divide the patients into groups.

    Attributes:
        centre: The column for leave-one-centre-out validation. It is also a subgroup column.
        subgroups: Categorical columns, in whose levels the performance is reported.
        splits: Numeric columns, at whose medians survival curves are drawn.
    """

    centre: str | None = None
    subgroups: Sequence[str] = ()
    splits: Sequence[str] = ()

    @property
    def category_names(self) -> list[str]:
        """The centre and the subgroup columns, without duplicates."""
        return list(dict.fromkeys(filter(None, [self.centre, *self.subgroups])))


def parse_groups(
    tables: StudyTables, grouping: GroupingColumns
) -> tuple[Dataset, dict[str, LevelMasks]]:
    """Parse the centre and subgroup columns.

    Returns:
        The columns as categories, and the patients at each level, by column.

    Raises:
        InputError: The centre column has fewer than two levels, or a missing value.
    """
    data = parse_dataset(tables, [], ClinicalColumns(categories=grouping.category_names))
    masks = {
        source.name: {level: codes == code for code, level in enumerate(source.levels or ())}
        for source, codes in zip(data.inputs, data.raw.T)
    }
    if grouping.centre:
        centres = masks[grouping.centre]
        if UNKNOWN in centres or len(centres) < 2:
            raise InputError(
                f"'{grouping.centre}' holds {format_list(centres)}; leaving out a centre takes "
                "at least two, and one for every patient."
            )
    return data, masks


def select_feature_columns(
    tables: StudyTables, recipe: Recipe, reserved: Collection[str], clinical: ClinicalColumns
) -> list[str]:
    """Return the columns of the feature table that match `recipe.features`.

    In a table with no radiomic feature names and no clinical input, every column is a feature.

    Args:
        tables: The study's tables.
        recipe: The recipe.
        reserved: Columns with another role, such as the outcome.
        clinical: The clinical inputs, which are no features either.

    Raises:
        InputError: A pattern matches nothing, or an unnamed column looks like another outcome.
    """
    excluded = {*reserved, *clinical.names, find_patient_column(tables)}
    available = [name for name in tables.features.columns if name not in excluded]
    candidates = list(filter(is_feature_name, available))
    if recipe.features != ["*"]:
        # A pattern that matches no radiomic feature refers to the other columns.
        other_patterns = [p for p in recipe.features if not filter_by_patterns(candidates, [p])]
        selected = {*candidates, *filter_by_patterns(available, other_patterns)}
        candidates = [name for name in available if name in selected]
    elif not candidates and tables.features.columns.keys().isdisjoint(clinical.names):
        candidates = available
        if outcome_names := list(filter(_is_outcome_heading, available)):
            raise InputError(
                f"{format_list(outcome_names, 3)} in {tables.features.source} may be another "
                "outcome, which a model must not learn from; name the inputs with "
                f"{format_parameter('inputs')}, or in the recipe's features."
            )
    for pattern in recipe.features:
        if pattern != "*" and not any(fnmatchcase(name, pattern) for name in candidates):
            raise InputError(
                f"The recipe's pattern '{pattern}' matches no column of {tables.features.source}."
            )
    return filter_by_patterns(candidates, recipe.features)


def require_matching_conventions(
    tables: StudyTables, protocol: Protocol, columns: Iterable[FeatureColumn]
) -> None:
    """Refuse an IBSI `protocol` for columns with no image in their names, as pyradiomics writes."""
    for column in columns:
        if column.image is None and any(
            part.is_ibsi and column.feature in part.features for part in protocol.parts
        ):
            raise InputError(
                f"{tables.features.source} has pyradiomics' own column names, but the protocol "
                f"{protocol.name} follows IBSI conventions, which give other values; measure the "
                "images again with it."
            )


def has_image_columns(table: Table) -> bool:
    """Return whether `table` is a cohort file, with a column such as `image:CT`."""
    return any(name.lower().startswith("image:") for name in table.columns)


def filter_by_patterns(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Return the `names` that match any of the case-sensitive glob `patterns`."""
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]


def find_volume_column(tables: StudyTables) -> str | None:
    """Return the column of the primary tumour's volume, or else the first region's, preferring CT."""
    candidates = [
        (".GTVp." not in name, not name.startswith("CT"), preference, index, name)
        for index, name in enumerate(tables.features.columns)
        for preference, feature in enumerate(_VOLUME_FEATURES)
        if name.endswith(feature)
    ]
    return min(candidates)[-1] if candidates else None


def get_size_name(volume_column: str | None) -> str:
    """Return "area" if `volume_column` is a feature of one slice, and otherwise "volume"."""
    return "area" if volume_column and volume_column.endswith(_AREA_FEATURE) else "volume"


def parse_centres(tables: StudyTables, column: str) -> Dataset:
    """Parse the column of centres to harmonise, which every patient must have, as one category."""
    data = parse_dataset(tables, [], ClinicalColumns(categories=[column]))
    if UNKNOWN in (data.inputs[0].levels or ()):
        patients = format_list(np.array(tables.ids)[data.get_level_names(0) == UNKNOWN], 3)
        raise InputError(
            f"'{column}' is missing for {patients}; harmonising needs it for everyone."
        )
    return Dataset([data.inputs[0].model_copy(update={"harmonises": True})], data.raw)


def collect_acquisition_data(tables: StudyTables) -> Dataset:
    """Return each image's scanner and voxel size as categories, where the notes record them."""
    values_by_name: dict[str, dict[str, str]] = {}
    for patient in tables.ids:
        notes = tables.patient_notes.get(patient, PatientNotes())
        for region_key, diagnostics in notes.regions.items():
            image_name = region_key.partition(".")[0]
            properties = {"scanner": diagnostics.scanner, "voxels (mm)": diagnostics.voxel_mm}
            for label, value in properties.items():
                if value:
                    values_by_name.setdefault(f"{image_name} {label}", {})[patient] = value
    inputs, code_columns = [], []
    for name, values in values_by_name.items():
        cells = [values.get(patient, UNKNOWN) for patient in tables.ids]
        levels, codes = np.unique(cells, return_inverse=True)
        inputs.append(Input(name=name, levels=levels.tolist()))
        code_columns.append(codes)
    return Dataset(inputs, np.reshape(code_columns, (len(inputs), len(tables.ids))).T.astype(float))


def parse_study_outcome(
    tables: StudyTables, ids: Sequence[str], columns: OutcomeColumns
) -> tuple[StudyTables, Outcome, str]:
    """Parse the outcome of the patients `ids`, and exclude those who have none.

    Returns:
        The tables of the remaining patients, their outcome, and a sentence on how it was read. The
        rows are sorted by id, so that the row order of a file cannot change the folds.
    """
    tables = tables.select_patients(sorted(ids), "not scored")
    outcome_table = tables.select_columns(columns.column_names)
    has_outcome, outcome, description = read_outcome(outcome_table, columns)
    included_ids = [patient for patient, is_known in zip(tables.ids, has_outcome) if is_known]
    tables = tables.select_patients(included_ids, "no outcome")
    outcome, cluster_description = attach_patient_clusters(tables, outcome)
    return tables, outcome, description + cluster_description


def parse_dataset(
    tables: StudyTables, features: Sequence[str], clinical: ClinicalColumns
) -> Dataset:
    """Parse the columns `features` as numbers, then the `clinical` ones as numbers or categories."""
    if unknown_names := clinical.units.keys() - set(clinical.names):
        raise InputError(
            f"A unit is given for {format_list(unknown_names)}, which is not a clinical input."
        )
    inputs, columns = [], []
    for name in [*features, *clinical.names]:
        table = tables.features if name in features else tables.find_table_with_column(name)
        cells = table.normalise_decimal_marks(name)
        levels = None
        if name in clinical.categories or (name in clinical.inputs and _is_text_column(cells)):
            levels = sorted({normalise_level(cell) for cell in cells})
            if len(levels) > _MAX_CATEGORY_LEVELS:
                raise InputError(
                    f"'{name}' has {len(levels)} different values, past the limit of "
                    f"{_MAX_CATEGORY_LEVELS} for a category; group them first."
                )
            codes = [levels.index(normalise_level(cell)) for cell in cells]
            values = np.array(codes, dtype=np.float64)
        else:
            values = table.parse_numbers(name)
        columns.append(values)
        inputs.append(
            Input(
                name=name,
                clinical=name not in features,
                unit=clinical.units.get(name, ""),
                levels=levels,
                optional=bool(np.isnan(values).any()),
            )
        )
    return Dataset(inputs, np.reshape(columns, (len(inputs), len(tables.ids))).T.copy())


def _is_outcome_heading(name: str) -> bool:
    return bool(_OUTCOME_WORDS.search(" ".join(split_words(name))))


def _is_text_column(cells: Sequence[str]) -> bool:
    """The majority decides, so that one typo among numbers is an error and not a category."""
    values = [cell for cell in cells if not is_missing_number(cell)]
    words = [cell for cell in values if parse_number(cell) is None and any(map(str.isalpha, cell))]
    return 2 * len(words) > len(values)
