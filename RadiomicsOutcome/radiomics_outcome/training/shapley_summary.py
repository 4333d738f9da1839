"""The Shapley values of a model's inputs over a cohort."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..model.model import Model
from ..model.predictors import GraphPredictor, MeanPredictor
from ..model.shapley import compute_shapley_values

_MAX_INPUT_COUNT = 12
# These bound the cost for a model that is not linear.
_MAX_PATIENT_COUNT, _PERMUTATION_COUNT = 100, 8
_MAX_SCREENING_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class ShapleySummary:
    """The Shapley values of the most influential inputs, by decreasing mean absolute value.

    Attributes:
        names: The inputs.
        values: A row for each of some or all patients, and a column for each of `names`.
        input_values: The inputs' values in the same layout; NaN for a category or if missing.
        other_count: The number of the model's other inputs.
        other_values: Each patient's value for those inputs together.
        is_exact: Whether the model is linear, so that no patient or permutation was sampled.
    """

    names: list[str]
    values: FloatArray
    input_values: FloatArray
    other_count: int
    other_values: FloatArray
    is_exact: bool

    @property
    def mean_absolute_values(self) -> dict[str, float]:
        """The mean absolute Shapley value by input name."""
        return dict(zip(self.names, np.abs(self.values).mean(axis=0).tolist()))


def summarise_shapley_values(model: Model, raw: FloatArray) -> ShapleySummary | None:
    """Attribute the differences from the score of the cohort's mean terms to the model's inputs.

    Args:
        model: The final or frozen model.
        raw: The harmonised value of each of `model.inputs`, a row for each patient.

    Returns:
        None for a model with one input, a constant score, or rules in place of a score.
    """
    input_indices, group_indices = np.unique(model.encoder.columns.astype(int), return_inverse=True)
    is_exact = bool(model.linear_predictor)
    has_score = is_exact or isinstance(model.predictor, GraphPredictor | MeanPredictor)
    if len(input_indices) < 2 or model.is_constant or not has_score:
        return None
    terms = model.encoder(raw)
    reference = terms.mean(axis=0)
    if not is_exact:
        rows = np.random.default_rng(0).permutation(len(raw))[:_MAX_PATIENT_COUNT]
        raw, terms = raw[rows], terms[rows]
    leading_groups = _find_leading_groups(model, terms, reference, group_indices)
    count = len(leading_groups)
    merged_indices = np.full(len(input_indices), count)
    merged_indices[leading_groups] = np.arange(count)
    values = compute_shapley_values(
        model, terms, reference, merged_indices[group_indices], _PERMUTATION_COUNT
    )
    order = np.argsort(-np.abs(values[:, :count]).mean(axis=0), kind="stable")
    columns = input_indices[leading_groups[order]]
    is_category = [bool(model.inputs[column].levels) for column in columns]
    return ShapleySummary(
        names=[model.inputs[column].name for column in columns],
        values=values[:, order],
        input_values=np.where(is_category, np.nan, raw[:, columns]),
        other_count=len(input_indices) - count,
        other_values=values[:, count:].sum(axis=1),
        is_exact=is_exact,
    )


def _find_leading_groups(
    model: Model, terms: FloatArray, reference: FloatArray, group_indices: IntArray
) -> IntArray:
    """Return the groups with the largest values; for a nonlinear model, in a sample of patients."""
    group_count = int(group_indices.max()) + 1
    if group_count <= _MAX_INPUT_COUNT:
        return np.arange(group_count)
    if not model.linear_predictor:
        terms = terms[: max(_MAX_SCREENING_CELLS // (2 * group_count * len(reference)), 4)]
    values = compute_shapley_values(model, terms, reference, group_indices, 2)
    return np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:_MAX_INPUT_COUNT]
