"""Error rates of paired comparisons and of the statistics of repeated rows, on simulated noise.

`python Testing/comparison_simulation.py` prints the figures of docs/comparing.md.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.metrics.classification import estimate_classification_metrics
from radiomics_outcome.metrics.clusters import draw_patient_permutation
from radiomics_outcome.metrics.concordance import compute_column_concordances, compute_two_sided_p
from radiomics_outcome.metrics.hazard_ratio import (
    compute_proportional_hazards_p,
    estimate_hazard_ratio,
)
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.survival_curves import (
    compute_log_rank_statistic,
    estimate_survival_curve,
)
from radiomics_outcome.model.inputs import Dataset, Input
from radiomics_outcome.training.cohort_statistics import compute_feature_tests
from radiomics_outcome.training.comparison import compare_predictions
from radiomics_outcome.training.evaluation import FoldPrediction

PATIENT_COUNT, CORRELATION = 100, 0.7


def simulate_noise(rng, has_times, max_row_count):
    """Return 15 features and an independent outcome, all correlated within a patient."""
    patients = np.repeat(
        np.arange(PATIENT_COUNT), rng.integers(1, max_row_count + 1, PATIENT_COUNT)
    )
    shared, own = (
        rng.normal(size=(PATIENT_COUNT, 16))[patients],
        rng.normal(size=(len(patients), 16)),
    )
    values = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
    latent, clusters = values[:, -1], patients if max_row_count > 1 else None
    if not has_times:
        return values[:, :-1], Outcome(latent > 0, clusters=clusters)
    # The median event time is 1.
    times, follow_up = np.exp(latent), rng.uniform(0.5, 4, PATIENT_COUNT)[patients]
    return values[:, :-1], Outcome(
        times <= follow_up, np.minimum(times, follow_up), clusters=clusters
    )


def find_comparison_errors(X, outcome, is_cross_validated):
    """Compare three ridge models of five features each, or three fixed scores."""
    predictions = {}
    splits = create_stratified_folds(outcome, 5, 3, 0) if is_cross_validated else []
    for name, columns in zip("abc", np.split(X, 3, axis=1)):
        predictions[name] = [
            FoldPrediction(
                test,
                LinearModel(1)
                .fit_validated(columns[train], outcome[train])
                .predict_scores(columns[test]),
                0,
            )
            for train, test in splits
        ] or [FoldPrediction(np.arange(len(X)), columns[:, 0], 0)]
    concordances, differences = compare_predictions(outcome, predictions)
    return {
        "concordance": not concordances["a"].low <= 0.5 <= concordances["a"].high,
        "one difference": differences[0].p_value < 0.05,
        "any of three, Holm": any(pair.adjusted_p_value < 0.05 for pair in differences),
    }


def find_statistic_errors(X, outcome, rng):
    """Return whether each test rejects, or each interval misses the true value."""

    def misses(estimate, value):
        return not estimate.low <= value <= estimate.high

    x = X[:, 0]
    if outcome.time is not None:
        curve = estimate_survival_curve("", outcome)
        step = np.searchsorted(curve.times, 1, "right") - 1
        return {
            "log-rank": compute_two_sided_p(compute_log_rank_statistic(outcome, x > 0)) < 0.05,
            "hazard ratio": misses(estimate_hazard_ratio(outcome, x), 1),
            "proportional hazards": compute_proportional_hazards_p(outcome, x) < 0.05,
            "Kaplan-Meier": not curve.low[step] <= 0.5 <= curve.high[step],
        }
    outcomes = [outcome, *(outcome[draw_patient_permutation(outcome, rng)] for _ in range(19))]
    auc, *permuted_aucs = (compute_column_concordances(o, X[:, :1])[0] for o in outcomes)
    blocks = [(np.arange(len(x)), np.where(x > 0, 0.8, 0.2))]
    metrics = estimate_classification_metrics(outcome, x > 0, 0)
    return {
        "permutation": auc > max(permuted_aucs),
        "Mann-Whitney": compute_feature_tests(Dataset([Input(name="x")], X[:, :1]), outcome)[
            0
        ].p_value
        < 0.05,
        "sensitivity": misses(metrics["sensitivity"], 0.5),
        "accuracy": misses(metrics["accuracy"], 0.5),
        "Brier score": misses(
            HorizonOutcome.from_outcome(outcome, None).estimate_brier_score(blocks), 0.34
        ),
    }


def measure_error_rates(design, trial_count, has_times, max_row_count, ignores_patients=False):
    """Return the error rates of the `design` "frozen", "cross-validated" or "statistics"."""
    rng, rates = np.random.default_rng(0), defaultdict(float)
    for _ in range(trial_count):
        X, outcome = simulate_noise(rng, has_times, max_row_count)
        if ignores_patients:
            outcome = replace(outcome, clusters=None)
        if design == "statistics":
            errors = find_statistic_errors(X, outcome, rng)
        else:
            errors = find_comparison_errors(X, outcome, design == "cross-validated")
        for name, is_error in errors.items():
            rates[name] += is_error / trial_count
    return dict(rates)


def main():
    for design, trial_count in (("frozen", 2000), ("statistics", 1000), ("cross-validated", 400)):
        for has_times in (False, True):
            for max_row_count, ignores_patients in ((1, False), (5, False), (5, True)):
                rates = measure_error_rates(
                    design, trial_count, has_times, max_row_count, ignores_patients
                )
                text = ", ".join(f"{name} {rate:.1%}" for name, rate in rates.items())
                print(
                    f"{design} {has_times=} {max_row_count=} {ignores_patients=}: {text}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
