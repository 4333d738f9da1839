"""The aggregate characteristics of a study's patients: Table 1 of a paper."""

from collections.abc import Collection

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..features.catalogue import parse_column
from ..features.labels import get_feature_unit
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import estimate_survival_curve
from ..model.cohort_summary import Characteristic, CohortSummary
from ..model.inputs import Dataset, Input
from .cohort_statistics import MIN_REPORTED_GROUP_SIZE, compute_rank_correlations, pool_rare_levels
from .study_cohort import StudyCohort

# A column with this rank correlation with the volume is the volume, in some unit.
_MIN_SIZE_CORRELATION = 0.99999


def get_size_label(cohort: StudyCohort) -> str:
    """Return the name of the column that `add_size_column` adds."""
    return f"Region {cohort.size_measure}"


def find_size_column(data: Dataset, cohort: StudyCohort) -> str | None:
    """Return the first column of `data` that holds the region's volume or area, in any unit."""
    correlations = compute_rank_correlations(data, cohort.volumes).items()
    return next((name for name, value in correlations if value > _MIN_SIZE_CORRELATION), None)


def add_size_column(data: Dataset, cohort: StudyCohort) -> Dataset:
    """Put the region's volume or area before the columns of `data`, unless one already holds it."""
    volumes = cohort.volumes * cohort.cubic_mm_per_volume_unit
    if np.isnan(volumes).all() or find_size_column(data, cohort):
        return data
    unit = "mm²" if cohort.size_measure == "area" else "mm³"
    # A standardised table keeps its column names, but not their units.
    size = Input(name=get_size_label(cohort), unit=unit if np.nanmin(volumes) > 0 else "")
    return Dataset([size], volumes[:, None]).concat_columns(data)


def pool_characteristics(cohort: StudyCohort, named_inputs: Collection[str]) -> Dataset:
    """Return the characteristics with their rare levels pooled, since those could name a patient.

    Args:
        cohort: The patients.
        named_inputs: The categories to leave whole, because the model file lists their levels.
    """
    inputs, raw = list(cohort.characteristics.inputs), cohort.characteristics.raw.copy()
    for index, source in enumerate(inputs):
        if source.levels and source.name not in named_inputs:
            levels = {level: raw[:, index] == code for code, level in enumerate(source.levels)}
            levels = pool_rare_levels(levels, cohort.outcome)
            inputs[index] = Input(name=source.name, clinical=source.clinical, levels=[*levels])
            raw[:, index] = np.argmax([*levels.values()], axis=0)
    return Dataset(inputs, raw)


def summarise_cohort(cohort: StudyCohort, mask: BoolArray) -> CohortSummary:
    """Summarise the patients of `cohort` who are in `mask`."""
    data = add_size_column(cohort.characteristics, cohort)
    characteristics = []
    for source, values in zip(data.inputs, data.raw.T):
        if source.levels:
            counts = {
                level: int((values[mask] == code).sum()) for code, level in enumerate(source.levels)
            }
            characteristics.append(Characteristic(name=source.name, level_counts=counts))
        else:
            characteristics.append(_summarise_numbers(source, values[mask]))
    outcome = cohort.outcome
    return CohortSummary(
        row_count=int(mask.sum()),
        patient_count=outcome.count_patients(mask),
        outcome_counts={
            label: int((rows & mask).sum()) for label, rows in _list_outcome_masks(outcome).items()
        },
        median_follow_up=_estimate_median_follow_up(outcome[mask]),
        characteristics=characteristics,
    )


def _summarise_numbers(source: Input, values: FloatArray) -> Characteristic:
    present_values = values[~np.isnan(values)]
    quartiles = None
    if len(present_values) >= MIN_REPORTED_GROUP_SIZE:
        lower, median, upper = (
            _round_quartile(value) for value in np.percentile(present_values, [25, 50, 75])
        )
        quartiles = lower, median, upper
    column = parse_column(source.name)
    is_unscaled = column and (present_values > 0).all()
    return Characteristic(
        name=source.name,
        unit=source.unit or (get_feature_unit(column) if column and is_unscaled else ""),
        quartiles=quartiles,
        missing_count=len(values) - len(present_values),
    )


def _round_quartile(value: float) -> float:
    """Round to three digits, but keep a whole number such as a year."""
    return float(round(value)) if abs(value) >= 1000 else float(f"{value:.3g}")


def _list_outcome_masks(outcome: Outcome) -> dict[str, BoolArray]:
    masks = {"Events": outcome.event}
    if outcome.horizon:
        binary_outcome = binarise_at_horizon(outcome)
        masks = {
            "Events at any time": outcome.event,
            "Events by the horizon": binary_outcome.event,
            "Censored before the horizon": binary_outcome.sample_weights == 0,
        }
    if outcome.competing is not None:
        masks["Competing events"] = outcome.competing
    return masks


def _estimate_median_follow_up(outcome: Outcome) -> float | None:
    """Use the reverse Kaplan-Meier method."""
    if outcome.time is None or len(outcome) < MIN_REPORTED_GROUP_SIZE:
        return None
    curve = estimate_survival_curve("", Outcome(~outcome.is_uncensored, outcome.time))
    times = (time for time, survival in zip(curve.times, curve.survival) if survival <= 0.5)
    return next(times, None)
