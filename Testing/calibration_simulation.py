"""Coverage of the calibration intervals in simulated cohorts. Run it to print the full study."""

import sys

import numpy as np

from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.metrics.calibration_fit import estimate_calibration
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.training.evaluation import FoldPrediction
from radiomics_outcome.training.recalibration import _fit_recalibration

KINDS = ("binary", "survival", "competing", "repeated rows")
STATISTICS = ("observed_to_expected", "in_the_large", "slope", "brier_difference", "scaled_brier")


def simulate_cohort(kind, patient_count, rng, is_censored=True):
    """Return outcomes at time 1, the predictions of a miscalibrated model, and their link.

    About 30% of the patients have the event by then, and 25% are censored earlier.
    """
    clusters = np.repeat(np.arange(patient_count), 3) if kind == "repeated rows" else None
    rows = np.arange(patient_count) if clusters is None else clusters
    scores = rng.normal(size=patient_count)[rows]
    if kind in ("binary", "repeated rows"):
        scores += rng.normal(0, 0.3, len(rows))
        event = rng.logistic(size=patient_count)[rows] < 0.8 * scores - 1
        horizon = HorizonOutcome.from_outcome(Outcome(event, clusters=clusters), None)
        return horizon, 1 / (1 + np.exp(0.7 - scores)), "logit"
    event_time = rng.exponential(np.exp(1.1 - 0.7 * scores))
    other_time = rng.exponential(3 if kind == "competing" else 1e9, patient_count)
    follow_up = rng.exponential(3 if is_censored else 1e9, patient_count)
    time = np.min([event_time, other_time, follow_up], axis=0)
    outcome = Outcome(time == event_time, time, time == other_time if kind == "competing" else None)
    return (
        HorizonOutcome.from_outcome(outcome, 1),
        -np.expm1(-np.exp(0.9 * scores - 0.9)),
        "cloglog",
    )


def measure_coverage(kind, patient_count, cohort_count, population_size):
    """Return how often each interval holds the value of a large uncensored population."""
    rng = np.random.default_rng(0)
    population = estimate_calibration(*simulate_cohort(kind, population_size, rng, False))
    cohorts = [
        estimate_calibration(*simulate_cohort(kind, patient_count, rng))
        for _ in range(cohort_count)
    ]
    coverage = {}
    for name in STATISTICS:
        expected, estimates = getattr(population, name).value, [getattr(c, name) for c in cohorts]
        coverage[name] = float(np.mean([e.low <= expected <= e.high for e in estimates]))
    return coverage


def measure_recalibration_coverage(kind, cohort_count):
    """Return how often the cross-validated interval holds a recalibrated model's true Brier score.

    Each cohort has 150 patients, and the slope is refitted too.
    """
    rng, is_survival = np.random.default_rng(0), kind != "binary"
    time = 1 if is_survival else None

    def simulate_scores(patient_count, is_censored):
        horizon, probabilities, _ = simulate_cohort(kind, patient_count, rng, is_censored)
        odds = -np.log1p(-probabilities) if is_survival else probabilities / (1 - probabilities)
        return horizon, np.log(odds)

    def predict_probabilities(outcome, scores, new_scores):
        fit = _fit_recalibration(outcome, scores, is_survival, True)
        fold = FoldPrediction(np.arange(0), fit.transform(new_scores), 0, fit.baseline_hazard)
        return fold.compute_probabilities(time)

    population, population_scores = simulate_scores(50_000, False)
    covered_count = 0
    for _ in range(cohort_count):
        horizon, scores = simulate_scores(150, True)
        outcome = horizon.outcome if is_survival else Outcome(horizon.has_event)
        blocks = [
            (test, predict_probabilities(outcome[train], scores[train], scores[test]))
            for train, test in create_stratified_folds(outcome, 10, 1, 0)
        ]
        interval = horizon.estimate_brier_score(blocks)
        errors = population.has_event - predict_probabilities(outcome, scores, population_scores)
        covered_count += interval.low <= np.mean(errors**2) <= interval.high
    return covered_count / cohort_count


if __name__ == "__main__":
    for kind in KINDS[:2]:
        sys.stdout.write(f"{kind}, recalibrated: {measure_recalibration_coverage(kind, 300)}\n")
    for kind in KINDS:
        for patient_count in (100, 400):
            coverage = measure_coverage(kind, patient_count, 2000, 500_000)
            sys.stdout.write(f"{kind}, {patient_count} patients: {coverage}\n")
