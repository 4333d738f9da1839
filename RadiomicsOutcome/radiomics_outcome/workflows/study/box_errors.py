"""The box-error study (Liu et al. 2021): a recipe's performance when boxes are drawn too large."""

from dataclasses import dataclass
from math import inf

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...core.progress import Progress
from ...estimators.folds import Split, create_stratified_folds
from ...features.extraction import extract_case_features
from ...features.outlines import apply_outline
from ...features.protocol import Protocol
from ...imaging.case import Case
from ...imaging.grid import Grid
from ...imaging.regions import Region
from ...io.cases import CaseFiles, parse_cohort_table
from ...metrics.clusters import splits_patient
from ...metrics.outcome import Outcome, OutcomeColumns, normalise_status
from ...model.inputs import Dataset, Input
from ...model.recipe import Recipe
from ...reporting.box_errors import BoxCoverage, BoxErrorLevel, BoxErrorResult
from ...training.box_errors import refit_with_box_errors
from ...training.cross_validation import require_sample_size
from ...training.pipeline import TrainingData
from ..execution.batches import map_cases
from .columns import filter_by_patterns
from .tables import StudyTables
from .train import parse_training_outcome

_ERROR_LEVELS_MM = (5, 10, 15, inf)
# The coverage map shows the first measurable patient. Keeping every slice would exhaust the memory.
_MAX_COVERAGE_CANDIDATES = 10


@dataclass(frozen=True)
class BoxErrorConfig:
    """The settings of a box-error study.

    Attributes:
        recipe: The recipe to refit.
        protocol: A protocol that measures one box on a slice.
        outcome_columns: The outcome's columns and coding.
        box_count: The number of random boxes for each patient and error level.
        refit_count: The number of refits for each error level.
        held_out: `COLUMN=VALUE`, which marks the test patients; by default, a seeded third.
    """

    recipe: Recipe
    protocol: Protocol
    outcome_columns: OutcomeColumns
    box_count: int = 100
    refit_count: int = 1000
    held_out: str | None = None

    def __post_init__(self) -> None:
        has_times = bool(self.outcome_columns.time)
        object.__setattr__(self, "recipe", self.recipe.adapt_to_outcome(has_times))
        if not (1 <= self.box_count <= 1000 and 1 <= self.refit_count <= 100_000):
            raise InputError(
                "Give from 1 to 1,000 boxes, and from 1 to 100,000 refits; got "
                f"{self.box_count} boxes and {self.refit_count} refits."
            )
        if [part.outline for part in self.protocol.parts] != ["sliceBox"]:
            raise InputError(
                f"The protocol {self.protocol.name} does not measure one box on a slice; use "
                "liu-2021, or one that extends it."
            )


@dataclass(frozen=True, eq=False)
class _BoxMeasurements:
    """One patient's features in the tight box and in the random boxes.

    Attributes:
        feature_names: The features that the recipe uses.
        tight_box_features: Their values in the tight box.
        box_features: Their values by error level, box and feature.
        clipped_fractions: For each error level, the fraction of boxes that the image clipped.
        edge_distances_mm: The distance from each side of the tight box to the image's edge.
        coverage: The slice and the boxes, for the first few patients.
    """

    feature_names: list[str]
    tight_box_features: FloatArray
    box_features: FloatArray
    clipped_fractions: FloatArray
    edge_distances_mm: FloatArray
    coverage: BoxCoverage | None


def sample_boxes(
    tight_box: FloatArray, grid: Grid, error_mm: float, box_count: int, rng: np.random.Generator
) -> tuple[FloatArray, BoolArray]:
    """Move each side of `tight_box` outward by an independent, uniform random distance.

    Args:
        tight_box: The box's two corners, in pixels from the slice's corner.
        grid: The image's grid.
        error_mm: The maximum distance; if infinite, the distance to the image's edge.
        box_count: The number of boxes.
        rng: The random generator.

    Returns:
        The boxes, clipped to the image, and the mask of those that were clipped.
    """
    image_box = np.array([[0, 0], grid.shape[1:]])
    if error_mm == inf:
        max_offsets = image_box - tight_box
    else:
        max_offsets = np.array([[-error_mm], [error_mm]]) / grid.spacing[1:]
    boxes = tight_box + rng.random((box_count, 2, 2)) * max_offsets
    clipped_boxes = np.clip(boxes, *image_box)
    return clipped_boxes, np.asarray((clipped_boxes != boxes).any(axis=(1, 2)))


def study_box_errors_on_tables(
    tables: StudyTables, config: BoxErrorConfig, progress: Progress
) -> BoxErrorResult:
    """Extract the features of each patient's random boxes, then refit the recipe on them.

    Args:
        tables: The cohort file, and a clinical table if there is one.
        config: The study's settings.
        progress: Receives the completed and total number of patients and refits.
    """
    recipe, outcome_columns = config.recipe, config.outcome_columns
    # Report an invalid outcome or split before the slow extraction.
    tables, outcome, _ = parse_training_outcome(tables, tables.ids, recipe, outcome_columns)
    _split_patients(tables, outcome, config)
    cases = parse_cohort_table(tables.features)
    index_by_id = {patient: index for index, patient in enumerate(tables.ids)}
    step_count = len(cases) + len(_ERROR_LEVELS_MM) * config.refit_count
    batch = map_cases(
        lambda case_files, _: _measure_boxes(case_files, config, index_by_id[case_files.id]),
        cases,
        None,
        lambda completed_count, _: progress(completed_count, step_count),
    )
    # The outcome's description and the split must cover only the patients who were measured.
    tables, outcome, outcome_description = parse_training_outcome(
        tables, list(batch.results), recipe, outcome_columns
    )
    split = _split_patients(tables, outcome, config)
    measurements = [batch.results[patient] for patient in tables.ids]

    inputs = [Input(name=name) for name in measurements[0].feature_names]
    tight_box_dataset = Dataset(inputs, np.array([m.tight_box_features for m in measurements]))
    tight_box_concordance, concordances = refit_with_box_errors(
        TrainingData(tight_box_dataset, outcome),
        np.array([m.box_features for m in measurements]),
        recipe,
        split,
        config.refit_count,
        lambda completed_count: progress(len(cases) + completed_count, step_count),
    )
    clipped_fractions = np.mean([m.clipped_fractions for m in measurements], axis=0).tolist()
    return BoxErrorResult(
        recipe=recipe,
        protocol=config.protocol.name,
        outcome_description=outcome_description,
        exclusions={**tables.exclusions, **batch.failures},
        patient_counts=(len(split[0]), len(split[1])),
        box_count=config.box_count,
        tight_box_concordance=tight_box_concordance,
        edge_distance_mm=float(np.median([m.edge_distances_mm for m in measurements])),
        levels=list(map(BoxErrorLevel, _ERROR_LEVELS_MM, concordances, clipped_fractions)),
        coverage=next((m.coverage for m in measurements if m.coverage), None),
        table_warnings=tables.warnings,
    )


def _split_patients(tables: StudyTables, outcome: Outcome, config: BoxErrorConfig) -> Split:
    if not config.held_out:
        return create_stratified_folds(outcome, 3, 1, config.recipe.seed)[0]
    column, _, value = config.held_out.partition("=")
    cells = tables.find_table_with_column(column).get_cells(column)
    values = np.array([normalise_status(cell) for cell in cells])
    is_held_out = values == normalise_status(value)
    if not is_held_out.any():
        raise InputError(
            f"'{column}' is never '{value}': it holds {format_list(np.unique(values))}; "
            f"write {format_parameter('held_out')} {column}=VALUE."
        )
    if splits_patient(outcome, is_held_out):
        raise InputError(
            f"'{column}' is '{value}' for only some rows of a patient; hold out whole patients."
        )
    require_sample_size(outcome[~is_held_out], config.recipe)
    return np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)


def _measure_boxes(
    case_files: CaseFiles, config: BoxErrorConfig, patient_index: int
) -> _BoxMeasurements:
    (part,) = config.protocol.parts
    image_name = part.image or next(iter(case_files.images))
    if part.regions:
        region_name = part.regions[0]
    else:
        region_name = "GTVp" if "GTVp" in case_files.regions else next(iter(case_files.regions))
    protocol = config.protocol.model_copy(
        update={"parts": [part.model_copy(update={"image": image_name, "regions": [region_name]})]}
    )
    case = case_files.load_case(protocol)
    if (region := case.regions.get(region_name)) is None:
        raise InputError(f"There is no {region_name} to draw a box around; give one.")
    tight_box_values = extract_case_features(case, protocol, threaded=False).values
    feature_names = filter_by_patterns(list(tight_box_values), config.recipe.features)
    if not feature_names:
        raise InputError(f"The recipe's features match none of the protocol {protocol.name}.")
    image = case.images[image_name].canonical
    grid = image.grid
    outline = apply_outline(region.resample_to_grid(grid), region_name, region.kind, part)
    if not outline.mask.size:
        raise InputError(f"{region_name} holds no voxel of the {image_name} image; check the mask.")
    slice_index, lower_corner = outline.start[0], outline.start[1:]
    tight_box = np.array([lower_corner, lower_corner + outline.mask.shape[1:]], float)

    def extract_box_features(box: FloatArray) -> list[float]:
        centre = grid.affine[:3] @ [slice_index, *(box.mean(axis=0) - 0.5), 1]
        box_region = Region.from_box(centre, grid.affine[:3, :3] * [1, *(box[1] - box[0])])
        box_case = Case({image_name: image}, {region_name: box_region})
        values = extract_case_features(box_case, protocol, threaded=False).values
        return [values[name] for name in feature_names]

    rng = np.random.default_rng([config.recipe.seed, patient_index])
    boxes, is_clipped = zip(
        *(sample_boxes(tight_box, grid, mm, config.box_count, rng) for mm in _ERROR_LEVELS_MM)
    )
    coverage = None
    if patient_index < _MAX_COVERAGE_CANDIDATES:
        pixels = image.voxels[slice_index].copy()
        coverage = BoxCoverage(pixels, grid.spacing[1:], tight_box, np.array(boxes))
    return _BoxMeasurements(
        feature_names=feature_names,
        tight_box_features=np.array([tight_box_values[name] for name in feature_names]),
        box_features=np.array([[extract_box_features(box) for box in level] for level in boxes]),
        clipped_fractions=np.mean(is_clipped, axis=1),
        edge_distances_mm=np.abs([[0, 0], grid.shape[1:]] - tight_box) * grid.spacing[1:],
        coverage=coverage,
    )
