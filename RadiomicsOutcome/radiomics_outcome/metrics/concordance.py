"""Harrell's C-index, which for a binary outcome is the AUC. A higher score is a higher risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc, sqrt

import numpy as np

from ..core.arrays import Array, FloatArray, IntArray
from ..core.errors import InputError
from ..core.schema import Schema
from .clusters import sum_by_patient
from .concordant_pairs import count_pairs_by_column, count_pairs_by_patient, rank_outcomes
from .outcome import Outcome

Z_95 = 1.959963984540054
BOOTSTRAP_DRAWS = 1000
_DRAW_BATCH_SIZE = 125
# The row indices of one model's test patients, and its scores or probabilities for them.
ScoreBlock = tuple[IntArray, FloatArray]


class Estimate(Schema):
    """A value with its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} (95% CI {self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class ConcordanceGain:
    """A difference of two concordances, with its jackknife and bootstrap p-values."""

    estimate: Estimate
    p_value: float
    bootstrap_p: float


@dataclass(frozen=True, eq=False)
class Concordance:
    """A concordance with the data for its confidence interval and for paired tests.

    Attributes:
        value: The C-index or AUC.
        influence: Each patient's first-order effect on `value`: the infinitesimal jackknife,
            which for an AUC is DeLong's method. A patient's rows are summed (Obuchowski, 1997).
        resampled: The value in each bootstrap draw.
        cross_validated: Whether the scores come from several folds.
        disjoint_pairs: The number of comparable pairs that share no patient.
    """

    value: float
    influence: FloatArray
    resampled: FloatArray
    cross_validated: bool
    disjoint_pairs: int

    @property
    def _error_inflation(self) -> float:
        """The factor on the standard error.

        In cross-validation each patient of a pair trains the model that scores the other, which
        up to doubles the variance.
        """
        return sqrt(2) if self.cross_validated else 1

    @property
    def estimate(self) -> Estimate:
        """The value with its 95% confidence interval."""
        if self.value in (0, 1):
            # The jackknife variance is 0 here, so use the exact binomial bound on disjoint pairs.
            bound = 0.025 ** (1 / self.disjoint_pairs)
            low, high = (bound, 1.0) if self.value else (0.0, 1 - bound)
            return Estimate(value=self.value, low=low, high=high)
        standard_error = self._error_inflation * float(np.linalg.norm(self.influence))
        return _create_wald_estimate(self.value, standard_error, minimum=0)

    def compute_gain(self, other: "Concordance", min_inflation: float = 1) -> ConcordanceGain:
        """Compute the gain over `other`, with two-sided paired tests.

        Args:
            other: A concordance of the same patients and bootstrap draws.
            min_inflation: The least factor on the standard error.
        """
        gain, inflation = (
            self.value - other.value,
            max(self._error_inflation, other._error_inflation, min_inflation),
        )
        standard_error = inflation * float(np.linalg.norm(self.influence - other.influence))
        sampled_gains = gain + inflation * (self.resampled - other.resampled - gain)
        sampled_gains = sampled_gains[~np.isnan(sampled_gains)]
        tail_count = min(np.count_nonzero(sampled_gains <= 0), np.count_nonzero(sampled_gains >= 0))
        return ConcordanceGain(
            _create_wald_estimate(gain, standard_error, minimum=-1),
            compute_two_sided_p(gain / standard_error) if standard_error else 1,
            min(2 * (int(tail_count) + 1) / (len(sampled_gains) + 1), 1),
        )


def compute_two_sided_p(z_score: float) -> float:
    """Return the two-sided p-value of a standard normal `z_score`."""
    return erfc(abs(z_score) / sqrt(2))


def draw_bootstrap_counts(patient_count: int, seed: int) -> Array:
    """Return how often each patient (column) occurs in each bootstrap draw (row).

    Index the columns with `Outcome.cluster_indices` to get the counts of a cohort's rows.
    """
    probabilities = np.full(patient_count, 1 / patient_count)
    return np.random.default_rng(seed).multinomial(patient_count, probabilities, BOOTSTRAP_DRAWS)


def compute_concordance(
    outcome: Outcome, blocks: Sequence[ScoreBlock], draws: Array | None = None
) -> Concordance:
    """Compute the concordance of scores, comparing patients only within a block.

    The scores of different folds come from different models, so they are never ranked together.

    Args:
        outcome: The outcome of all patients.
        blocks: The row indices into `outcome` and the scores of each fold. No score may be NaN.
        draws: Bootstrap counts from `draw_bootstrap_counts`, for `Concordance.resampled`.

    Raises:
        InputError: No pair of patients is comparable.
    """
    pairs_by_patient = np.zeros((2, len(outcome)))
    draws = np.empty((0, len(outcome))) if draws is None else draws
    pairs_by_draw = np.zeros((2, len(draws)))
    for rows, block_scores in (block for block in blocks if len(block[0])):
        scores = np.array(block_scores, np.float64)
        block_outcome = outcome[rows]
        order = np.argsort(scores)
        assert not np.isnan(scores).any()
        ranks = rank_outcomes(block_outcome)
        weights = block_outcome.sample_weights[:, None]
        event = block_outcome.event[:, None]
        pairs_as_worse = count_pairs_by_patient(scores, order, ranks, weights) * event
        pairs_as_better = count_pairs_by_patient(
            scores, order[::-1].copy(), ranks.max() - ranks, weights * event
        )
        pairs_by_patient[:, rows] += ((pairs_as_worse + pairs_as_better) * weights)[:, :, 0]
        for start in range(0, len(draws), _DRAW_BATCH_SIZE):
            batch = slice(start, start + _DRAW_BATCH_SIZE)
            draw_weights = np.ascontiguousarray(draws[batch, rows].T * weights)
            pair_counts = count_pairs_by_patient(scores, order, ranks, draw_weights)
            pairs_by_draw[:, batch] += np.einsum("kij,ij->kj", pair_counts, draw_weights * event)
    concordant, comparable = pairs_by_patient
    if not comparable.any():
        raise InputError("No two patients' outcomes can be compared; check the outcome columns.")
    value = float(concordant.sum() / comparable.sum())
    influence = (concordant - value * comparable) / (comparable.sum() / 2)
    is_compared = comparable > 0
    event_count = outcome.count_patients(is_compared & outcome.event)
    disjoint_pairs = min(event_count, outcome.count_patients(is_compared) // 2)
    if outcome.time is None:
        non_event_count = outcome.count_patients(is_compared & ~outcome.event)
        disjoint_pairs = min(disjoint_pairs, non_event_count)
        class_sizes = np.where(outcome.event, event_count, non_event_count)
        influence *= np.sqrt(class_sizes / np.maximum(class_sizes - 1, 1))
    with np.errstate(invalid="ignore"):
        resampled = pairs_by_draw[0] / pairs_by_draw[1]
    return Concordance(
        value,
        sum_by_patient(outcome, influence),
        resampled,
        len(blocks) > 1,
        max(disjoint_pairs, 1),
    )


def compute_column_concordances(outcome: Outcome, values: FloatArray) -> FloatArray:
    """Compute the concordance of each column of `values`, taken as a score.

    Args:
        outcome: The patients' outcome.
        values: A row for each patient. A NaN is in no pair.

    Returns:
        0.5 for a column with no comparable pair.
    """
    columns, weights = np.array(values.T, np.float64, order="C"), outcome.sample_weights
    concordant, comparable = count_pairs_by_column(
        columns,
        columns.argsort(),
        rank_outcomes(outcome),
        weights[:, None],
        weights * outcome.event,
    )
    return np.where(comparable > 0, concordant / np.maximum(comparable, 1e-300), 0.5)


def _create_wald_estimate(value: float, standard_error: float, minimum: float) -> Estimate:
    margin = Z_95 * standard_error
    return Estimate(value=value, low=max(value - margin, minimum), high=min(value + margin, 1))
