"""Performance estimates from out-of-fold or external predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..metrics.concordance import (
    Concordance,
    ConcordanceGain,
    compute_concordance,
    draw_bootstrap_counts,
)
from ..metrics.group_comparison import compute_log_rank_p
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import (
    estimate_survival_curve,
    evaluate_hazard,
)
from ..model.group_rule import GROUP_NAMES
from ..model.model import compute_group_indices, is_high
from ..model.predictors import compute_probability
from ..model.validation import Comparison, Histogram, Validation

# The mask of the patients at each level of a categorical column.
LevelMasks = dict[str, BoolArray]


@dataclass(frozen=True, eq=False)
class FoldPrediction:
    """One model's scores for patients outside its training set: a fold, or an external cohort.

    Attributes:
        indices: The patients' rows in the cohort.
        scores: Their scores.
        cut_off: The score above which a patient is in the high-risk group.
        baseline_hazard: A survival model's times and cumulative baseline hazard.
        lower_cut_offs: The cut-offs below `cut_off`, for three or four risk groups.
    """

    indices: IntArray
    scores: FloatArray
    cut_off: float
    baseline_hazard: tuple[ArrayLike, ArrayLike] | None = None
    lower_cut_offs: Sequence[float] = ()

    @property
    def group_names(self) -> tuple[str, ...]:
        """The risk groups in order of rising risk."""
        return GROUP_NAMES[len(self.lower_cut_offs) + 2]

    def assign_groups(self) -> IntArray:
        """Return each patient's index in `group_names`."""
        return compute_group_indices(self.scores, [*self.lower_cut_offs, self.cut_off])

    def is_high_risk(self) -> BoolArray:
        """Return the mask of the patients in the high-risk group."""
        return is_high(self.scores, self.cut_off)

    def supports_horizon(self, horizon: float) -> bool:
        """Return whether the model's training follow-up reaches `horizon`."""
        if self.baseline_hazard is None:
            return True
        return bool(np.max(self.baseline_hazard[0], initial=0) >= horizon)

    def compute_probabilities(self, horizon: float | None) -> FloatArray:
        """Return each patient's event probability, by `horizon` for a survival model."""
        if self.baseline_hazard is None or horizon is None:
            return compute_probability(self.scores)
        cumulative_hazard = evaluate_hazard(*self.baseline_hazard, horizon)
        return np.asarray(-np.expm1(-cumulative_hazard * np.exp(self.scores)))


PredictionsByName = Mapping[str, Sequence[FoldPrediction]]


def compute_fold_concordance(
    outcome: Outcome, folds: Sequence[FoldPrediction], bootstrap_counts: Array | None = None
) -> Concordance:
    """Return the C-index or AUC over the pairs of patients who share a fold."""
    score_blocks = [(fold.indices, fold.scores) for fold in folds]
    return compute_concordance(binarise_at_horizon(outcome), score_blocks, bootstrap_counts)


def get_log_rank_name(outcome: Outcome) -> str:
    """Return the name of the log-rank test that applies to `outcome`."""
    return "log-rank" if outcome.competing is None else "subdistribution log-rank"


def collect_out_of_fold_values(
    patient_count: int,
    folds: Sequence[FoldPrediction],
    get_values: Callable[[FoldPrediction], Array],
) -> Array:
    """Return each patient's value of `get_values` in the first fold that has the patient."""
    values = np.zeros(patient_count, get_values(folds[0]).dtype)
    for fold in reversed(folds):
        values[fold.indices] = get_values(fold)
    return values


def collect_risk_groups(patient_count: int, folds: Sequence[FoldPrediction]) -> LevelMasks:
    """Return the patients of each risk group, by the cut-offs of the first fold that has each."""
    indices = collect_out_of_fold_values(patient_count, folds, FoldPrediction.assign_groups)
    return {name: indices == index for index, name in enumerate(folds[0].group_names)}


def tabulate_predictions(
    patient_ids: Sequence[str], folds: Sequence[FoldPrediction]
) -> dict[str, list[Any]]:
    """Return the predictions as columns, with a row for each patient and repeat.

    Args:
        patient_ids: The id of each row of the cohort.
        folds: The folds of one repeat after another. Each repeat has every patient once.

    Returns:
        The columns `id`, `repeat`, `fold` (both from 0), `score` and `group`, ordered by repeat and
        then as `patient_ids`.
    """
    rows: list[tuple[int, int, int, float, str]] = []
    fold_index = 0
    for fold in folds:
        repeat_index, offset = divmod(len(rows), len(patient_ids))
        fold_index = fold_index + 1 if offset else 0
        patients = zip(fold.indices.tolist(), fold.scores.tolist(), fold.assign_groups().tolist())
        rows += [
            (repeat_index, index, fold_index, score, fold.group_names[group_index])
            for index, score, group_index in patients
        ]
    rows.sort()
    columns: dict[str, list[Any]] = {
        name: [] for name in ("id", "repeat", "fold", "score", "group")
    }
    for repeat_index, index, *values in rows:
        for column, value in zip(columns.values(), (patient_ids[index], repeat_index, *values)):
            column.append(value)
    return columns


def summarise_validation(
    outcome: Outcome,
    folds: Sequence[FoldPrediction],
    baselines: PredictionsByName,
    augmented_baselines: PredictionsByName,
    method: str,
    seed: int,
    same_estimator_baselines: PredictionsByName | None = None,
) -> Validation:
    """Compute the validation figures that a model file stores.

    Args:
        outcome: The cohort's outcome.
        folds: The model's predictions. A single fold is a frozen model's, on external patients.
        baselines: The predictions of each baseline model.
        augmented_baselines: The predictions of each baseline with radiomics added.
        method: The name of the validation scheme.
        seed: The seed of the bootstrap.
        same_estimator_baselines: Each baseline's inputs under the estimator of
            `augmented_baselines`. The incremental value is measured over the better of the two
            baselines. Otherwise a nonlinear effect of a clinical covariate is attributed to the
            radiomic features.
    """
    is_external = len(folds) == 1
    bootstrap_counts = None
    if baselines:
        patient_counts = draw_bootstrap_counts(outcome.count_patients(), seed)
        bootstrap_counts = patient_counts[:, outcome.cluster_indices]

    def compute_concordances(predictions: PredictionsByName) -> dict[str, Concordance]:
        return {
            name: compute_fold_concordance(outcome, baseline_folds, bootstrap_counts)
            for name, baseline_folds in predictions.items()
        }

    concordance = compute_fold_concordance(outcome, folds, bootstrap_counts)
    baseline_concordances = compute_concordances(baselines)
    augmented_concordances = compute_concordances(augmented_baselines)
    same_estimator_concordances = compute_concordances(same_estimator_baselines or {})

    def select_reference(name: str) -> Concordance:
        candidates = [baseline_concordances.get(name), same_estimator_concordances.get(name)]
        return max(
            filter(None, candidates),
            key=lambda candidate: (candidate.cross_validated, candidate.value),
        )

    return Validation(
        external=is_external,
        method=method,
        patients=len(outcome),
        distinct_patients=None if outcome.clusters is None else outcome.count_patients(),
        events=int(binarise_at_horizon(outcome).event.sum()),
        concordance=concordance.estimate,
        comparisons=[
            _build_comparison(name, baseline, concordance.compute_gain(baseline))
            for name, baseline in baseline_concordances.items()
        ],
        additions=[
            _build_comparison(name, augmented, augmented.compute_gain(select_reference(name)))
            for name, augmented in augmented_concordances.items()
        ],
        competing=outcome.competing is not None,
        **build_plot_fields(outcome, folds),
    )


def _build_comparison(name: str, concordance: Concordance, gain: ConcordanceGain) -> Comparison:
    return Comparison(
        name=name,
        concordance=concordance.estimate,
        gain=gain.estimate,
        p_value=gain.p_value,
        bootstrap_p=gain.bootstrap_p,
    )


def _build_histogram(outcome: Outcome, folds: Sequence[FoldPrediction]) -> Histogram:
    edges = np.linspace(0, 1, 11)
    probabilities = collect_out_of_fold_values(
        len(outcome), folds, lambda fold: fold.compute_probabilities(None)
    )
    return Histogram(
        edges=edges.tolist(),
        with_event=np.histogram(probabilities[outcome.event], edges)[0].tolist(),
        without_event=np.histogram(probabilities[~outcome.event], edges)[0].tolist(),
    )


def build_plot_fields(outcome: Outcome, folds: Sequence[FoldPrediction]) -> dict[str, Any]:
    """Return the `Validation` fields of the histogram, or of the risk groups' curves.

    The groups of a single fold, which is external, also get a log-rank test.
    """
    if outcome.time is None:
        return {"histogram": _build_histogram(outcome, folds)}
    curves = [
        estimate_survival_curve(name, outcome[mask])
        for name, mask in collect_risk_groups(len(outcome), folds).items()
        if mask.any()
    ]
    fields: dict[str, Any] = {"curves": curves}
    if len(folds) == 1 and len(curves) > 1:
        group_indices = collect_out_of_fold_values(
            len(outcome), folds, FoldPrediction.assign_groups
        )
        fields["p_value"] = compute_log_rank_p(outcome, group_indices)
        fields["p_method"] = get_log_rank_name(outcome)
    return fields
