"""Metrics of a confusion matrix, with their 95% confidence intervals."""

from collections.abc import Sequence

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray
from .clusters import compute_effective_size
from .concordance import (
    BOOTSTRAP_DRAWS,
    Estimate,
    ScoreBlock,
    compute_column_concordances,
    compute_concordance,
)
from .outcome import Outcome

CONFUSION_CELLS = ("true_positives", "false_negatives", "false_positives", "true_negatives")
_POSTERIOR_DRAW_COUNT = 10_000


def _assign_cells(outcome: Outcome, is_predicted: BoolArray) -> Array:
    """Return each patient's index into `CONFUSION_CELLS`."""
    return np.asarray(2 * ~outcome.event + ~is_predicted)


def compute_confusion_matrix(outcome: Outcome, is_predicted: BoolArray) -> Array:
    """Return the weighted patient count of each of `CONFUSION_CELLS`.

    Args:
        outcome: A binary outcome.
        is_predicted: Whether each patient is predicted to have the event.
    """
    return np.bincount(_assign_cells(outcome, is_predicted), outcome.weights, minlength=4)


def compute_confusion_metrics(counts: Array) -> dict[str, FloatArray]:
    """Compute accuracy, sensitivity, specificity, both F1 scores and the scaled MCC.

    Args:
        counts: One confusion matrix in the order of `CONFUSION_CELLS`, or a row for each of several.

    Returns:
        The values by metric name; NaN where a denominator is 0.
    """
    tp, fn, fp, tn = np.asarray(counts, dtype=np.float64).T
    with np.errstate(invalid="ignore"):
        mcc = (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
        return {
            "accuracy": (tp + tn) / (tp + fn + fp + tn),
            "sensitivity": tp / (tp + fn),
            "specificity": tn / (tn + fp),
            "f1_event": 2 * tp / (2 * tp + fp + fn),
            "f1_no_event": 2 * tn / (2 * tn + fp + fn),
            # The MCC of a constant prediction is undefined, and counts as 0.
            "scaled_mcc": (np.nan_to_num(mcc) + 1) / 2,
        }


def estimate_classification_metrics(
    outcome: Outcome, is_predicted: BoolArray, seed: int
) -> dict[str, Estimate]:
    """Estimate the metrics of `compute_confusion_metrics` with 95% intervals.

    Each class's positive rate is drawn from its Jeffreys posterior, because a bootstrap of 5
    correct predictions in 5 would have no variance.

    Args:
        outcome: A binary outcome.
        is_predicted: Whether each patient is predicted to have the event.
        seed: The random seed.
    """
    counts = compute_confusion_matrix(outcome, is_predicted)
    rng = np.random.default_rng(seed)
    sampled_counts = []
    class_masks = outcome.event, ~outcome.event
    for in_class, (positives, negatives) in zip(class_masks, counts.reshape(2, 2)):
        effective_size = compute_effective_size(outcome[in_class], is_predicted[in_class])
        size_factor = effective_size / (positives + negatives)
        rate = rng.beta(
            size_factor * positives + 0.5, size_factor * negatives + 0.5, _POSTERIOR_DRAW_COUNT
        )
        sampled_counts += [(positives + negatives) * rate, (positives + negatives) * (1 - rate)]
    values = compute_confusion_metrics(counts)
    return {
        name: _create_percentile_estimate(float(values[name]), samples)
        for name, samples in compute_confusion_metrics(np.column_stack(sampled_counts)).items()
    }


def compute_balanced_bootstrap(
    outcome: Outcome, blocks: Sequence[ScoreBlock], is_predicted: BoolArray, seed: int
) -> dict[str, float]:
    """Compute each metric's median over class-balanced bootstrap samples (Huynh et al., 2023).

    Args:
        outcome: A binary outcome.
        blocks: The row indices and scores of each fold.
        is_predicted: Whether each patient is predicted to have the event.
        seed: The random seed.

    Returns:
        The median by metric name. The samples' spread is not a confidence interval: the minority
        class is drawn more often than it was observed, which understates the variance.
    """
    rng = np.random.default_rng(seed)
    class_size = (np.count_nonzero(outcome.sample_weights) + 1) // 2
    draws = np.zeros((BOOTSTRAP_DRAWS, len(outcome)))
    for in_class in (outcome.event, ~outcome.event):
        weights = outcome.sample_weights[in_class]
        draws[:, in_class] = rng.multinomial(class_size, weights / weights.sum(), BOOTSTRAP_DRAWS)
    metric_samples = {"auc": compute_concordance(Outcome(outcome.event), blocks, draws).resampled}
    metric_samples |= compute_confusion_metrics(
        draws @ np.eye(4)[_assign_cells(outcome, is_predicted)]
    )
    return {name: float(np.nanmedian(samples)) for name, samples in metric_samples.items()}


def _create_percentile_estimate(value: float, samples: FloatArray) -> Estimate:
    """Return `value` with the central 95% interval of `samples`, widened to include `value`."""
    low, high = np.nanpercentile(samples, [2.5, 97.5])
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def find_youden_cut_off(outcome: Outcome, scores: FloatArray) -> float:
    """Return the cut-off that maximises sensitivity plus specificity, midway between two scores.

    Args:
        outcome: A binary outcome.
        scores: Each patient's score.
    """
    distinct_scores, score_indices = np.unique(scores, return_inverse=True)
    event_totals, non_event_totals = (
        np.bincount(score_indices, outcome.sample_weights * in_class).cumsum()
        for in_class in (outcome.event, ~outcome.event)
    )
    best_index = int(
        np.argmax(non_event_totals / non_event_totals[-1] - event_totals / event_totals[-1])
    )
    return float(distinct_scores[best_index : best_index + 2].mean())


def compute_weighted_score(
    training_outcome: Outcome,
    training_scores: FloatArray,
    test_outcome: Outcome,
    test_scores: FloatArray,
    scaled_mcc: bool = False,
) -> float:
    """Compute the model selection score of Huynh et al. (2023). Log odds above 0 predict the event.

    Args:
        training_outcome: The binary outcome of the training patients.
        training_scores: Their log odds.
        test_outcome: The binary outcome of the validation patients.
        test_scores: Their log odds.
        scaled_mcc: Use the MCC scaled to [0, 1], as the paper does for its networks.
    """
    training_metrics, test_metrics = (
        compute_confusion_metrics(compute_confusion_matrix(outcome, scores > 0))
        for outcome, scores in ((training_outcome, training_scores), (test_outcome, test_scores))
    )
    terms = [
        compute_column_concordances(test_outcome, test_scores[:, None])[0],
        test_metrics["scaled_mcc"] if scaled_mcc else 2 * test_metrics["scaled_mcc"] - 1,
        test_metrics["f1_event"],
        0.75 * test_metrics["f1_no_event"],
        0.5 * np.sqrt(training_metrics["f1_event"]),
    ]
    return float(np.nansum(terms))
