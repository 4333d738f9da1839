"""Loading repeated measurements of the features, from which a recipe ranks their stability."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from ...core.arrays import IntArray
from ...core.errors import InputError, format_list
from ...core.progress import Progress
from ...features.catalogue import parse_column
from ...features.extraction import extract_case_features
from ...io.cases import CaseFiles, parse_cohort_table
from ...io.tables.feature_tables import FeatureTable, read_features
from ...io.tables.table import Table
from ...io.tables.table_files import read_table
from ...model.contour_sensitivity import perturb_regions
from ...model.recipe import Recipe
from ...selection.stability import MIN_REPEATED_PATIENTS, NO_COHORT_ROW, RepeatedMeasurements
from ..execution.batches import map_cases
from ..review.tables import apply_cohort_review
from .columns import has_image_columns
from .tables import StudyTables

_PERTURBATIONS = (
    "grown 1 mm",
    "shrunk 1 mm",
    "shifted 2 mm left",
    "shifted 2 mm back",
    "shifted 2 mm up",
)
_MAX_PERTURBED_PATIENTS = 40


@dataclass(frozen=True)
class RepeatedMeasurementSources:
    """Where repeated measurements come from.

    Attributes:
        retest: A feature table for each scan. A single table is paired with the study's.
        delineations: A feature table for each reader. A single table is paired with the study's.
        contours: A cohort file, whose regions are perturbed if there are no such tables.
    """

    retest: Sequence[Path | FeatureTable] = ()
    delineations: Sequence[Path | FeatureTable] = ()
    contours: Path | None = None

    @property
    def sources(self) -> list[Path]:
        """The path of each source, or the name of one that is in memory."""
        sources = [*self.retest, *self.delineations, *filter(None, [self.contours])]
        return [source if isinstance(source, Path) else source.table.source for source in sources]


def load_repeated_measurements(
    recipe: Recipe,
    sources: RepeatedMeasurementSources,
    tables: StudyTables,
    feature_names: list[str],
    progress: Progress,
) -> list[RepeatedMeasurements]:
    """Read the repeated measurements for a stability step, or extract them from perturbed contours.

    Args:
        recipe: The recipe.
        sources: The user's sources. Without any, the contours are those of the clinical table, if
            that is a cohort file.
        tables: The study's tables, with its final rows.
        feature_names: The features to rank.
        progress: Receives the number of patients whose contours have been perturbed.

    Returns:
        One entry for each kind of repetition; none if the recipe needs none or there is no source.
    """
    if sources.sources and not recipe.has_stability_step:
        raise InputError(
            f"The recipe {recipe.name} has no stability step, so it would ignore "
            f"{sources.sources[0]}; add one to its selection."
        )
    if not (recipe.has_stability_step and feature_names):
        return []
    measurements = []
    if sources.retest:
        measurements.append(
            _read_measurements("test-retest scans", sources.retest, tables, feature_names)
        )
    if sources.delineations:
        measurements.append(
            _read_measurements("delineations", sources.delineations, tables, feature_names)
        )
    if measurements:
        return measurements
    cohort = _read_cohort_file(sources.contours, tables) if sources.contours else tables.clinical
    if not (cohort and has_image_columns(cohort)):
        return []
    return _measure_perturbed_contours(cohort, tables, feature_names, recipe.seed, progress)


def _read_cohort_file(path: Path, tables: StudyTables) -> Table:
    cohort = apply_cohort_review(read_table(path, tables.features.id_column, id_required=False))
    shared_ids = sorted({*tables.ids} & {*cohort.ids})
    if not (has_image_columns(cohort) and len(shared_ids) >= MIN_REPEATED_PATIENTS):
        raise InputError(
            f"{path} names the images of too few of these patients; give the cohort file that "
            f"{tables.features.source} was extracted from."
        )
    return cohort.select_rows(shared_ids)


def _find_study_rows(ids: Sequence[str], tables: StudyTables) -> IntArray:
    row_by_id = {patient: row for row, patient in enumerate(tables.ids)}
    return np.array([row_by_id.get(patient, NO_COHORT_ROW) for patient in ids])


def _read_repeat_table(
    source: Path | FeatureTable, tables: StudyTables, feature_names: list[str]
) -> Table:
    if isinstance(source, Path):
        source = read_features(source, tables.features.id_column, id_required=False)
    table, protocol = source.table, source.protocol
    if protocol and tables.protocol and not protocol.is_compatible_with(tables.protocol):
        raise InputError(
            f"{table.source} was made by another protocol than {tables.features.source}; "
            "extract it again."
        )
    if missing_names := [name for name in feature_names if name not in table.columns]:
        raise InputError(
            f"{table.source} lacks {format_list(missing_names, 3)}; it needs every feature of the "
            "study."
        )
    return table


def _read_measurements(
    kind: Literal["test-retest scans", "delineations"],
    sources: Sequence[Path | FeatureTable],
    tables: StudyTables,
    feature_names: list[str],
) -> RepeatedMeasurements:
    repeat_tables = [tables.features] if len(sources) == 1 else []
    repeat_tables += [_read_repeat_table(source, tables, feature_names) for source in sources]
    ids = sorted(set.intersection(*(set(table.ids) for table in repeat_tables)))
    if len(ids) < MIN_REPEATED_PATIENTS:
        raise InputError(
            f"Only {len(ids)} ids are in all of {format_list(t.source for t in repeat_tables)}; "
            f"ranking stability takes at least {MIN_REPEATED_PATIENTS} patients."
        )
    shared_tables = [table.select_rows(ids) for table in repeat_tables]
    values = np.array(
        [[table.parse_numbers(name) for name in feature_names] for table in shared_tables]
    )
    if np.array_equal(values[0], values[1], equal_nan=True):
        raise InputError(
            f"{repeat_tables[0].source} and {repeat_tables[1].source} hold the same values; "
            "check them."
        )
    return RepeatedMeasurements(
        kind, feature_names, values.transpose(2, 0, 1), _find_study_rows(ids, tables)
    )


def _measure_perturbed_contours(
    cohort: Table, tables: StudyTables, feature_names: list[str], seed: int, progress: Progress
) -> list[RepeatedMeasurements]:
    """Return no measurements unless `tables.protocol` can extract every feature again."""
    protocol = tables.protocol
    columns = [column for column in map(parse_column, feature_names) if column and column.image]
    if not (protocol and len(columns) == len(feature_names)):
        return []

    def measure_case(case_files: CaseFiles, threaded: bool) -> list[list[float]]:
        case = case_files.load_case(protocol, columns)
        variants = [case, *(perturb_regions(case, name) for name in _PERTURBATIONS)]
        rows = []
        for variant in variants:
            values = extract_case_features(variant, protocol, columns, threaded=threaded).values
            rows.append([values[name] for name in feature_names])
        return rows

    cases = parse_cohort_table(cohort)
    sampled_rows = np.random.default_rng(seed).permutation(len(cases))[:_MAX_PERTURBED_PATIENTS]
    try:
        batch = map_cases(measure_case, [cases[row] for row in sampled_rows], None, progress)
    except InputError as error:
        raise InputError(
            f"The contours could not be perturbed to rank stability. {error}"
        ) from None
    values = np.array(list(batch.results.values()))
    rows = _find_study_rows(list(batch.results), tables)
    return [RepeatedMeasurements("contour perturbations", feature_names, values, rows)]
