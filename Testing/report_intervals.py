"""The coverage of the report's 95% intervals in simulated cohorts.

Run `python Testing/report_intervals.py 2000` for the figures of docs/report.md.
"""

import sys
from functools import partial

import numpy as np
from scipy.special import expit

from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.predictive_values import estimate_predictive_values
from radiomics_outcome.metrics.regression import fit_regression
from radiomics_outcome.metrics.uno_concordance import estimate_uno_concordance
from radiomics_outcome.selection.stability import compute_icc_limits

HORIZON = 0.7


def contains(estimate, value):
    return estimate.low <= value <= estimate.high


def simulate_outcome(rng, scores, kind, repeat_count=1):
    """Each patient has `repeat_count` identical rows. The true coefficient of `scores` is 1."""
    count = len(scores)
    event_time, follow_up = rng.exponential(np.exp(-scores)), rng.uniform(0.2, 2.5, count)
    is_competing = None
    if kind == "binary":
        outcome = Outcome(rng.random(count) < expit(scores))
    elif kind == "horizon":
        # Log-logistic times have proportional odds.
        event_time = np.exp(rng.logistic(-scores))
    elif kind == "competing":
        # The subdistribution of Fine and Gray (1999), with a baseline incidence of 0.6.
        uniform = rng.random(count)
        is_competing = uniform > 1 - 0.4 ** np.exp(scores)
        fraction = np.minimum((1 - (1 - uniform) ** np.exp(-scores)) / 0.6, 1 - 1e-12)
        event_time = np.where(is_competing, rng.exponential(size=count), -np.log1p(-fraction))
    if kind != "binary":
        is_observed, time = event_time <= follow_up, np.minimum(event_time, follow_up)
        outcome = Outcome(is_observed, time)
        if is_competing is not None:
            outcome = Outcome(is_observed & ~is_competing, time, is_observed & is_competing)
    if kind == "horizon":
        outcome = HorizonOutcome.from_outcome(outcome, HORIZON).binary_outcome
    if repeat_count == 1:
        return outcome
    return Outcome(**vars(outcome) | {"clusters": np.arange(count)})[
        np.repeat(np.arange(count), repeat_count)
    ]


def covers_ratio(kind, rng, effect=0.5, repeat_count=1):
    """A model of four covariates in 100 patients has about 12 events for each."""
    X = np.column_stack([rng.normal(size=(100, 3)), rng.random(100) < 0.3])
    outcome = simulate_outcome(rng, effect * X[:, 0], kind, repeat_count)
    fit = fit_regression(outcome, np.repeat(X, repeat_count, axis=0))
    return contains(fit.estimate_ratio(0), np.exp(effect))


def covers_uno(rng, effect, expected, repeat_count=1):
    scores = rng.normal(size=120)
    outcome = simulate_outcome(rng, effect * scores, "survival", repeat_count)
    blocks = [(np.arange(len(outcome)), np.repeat(scores, repeat_count))]
    return contains(estimate_uno_concordance(outcome, blocks, HORIZON), expected)


def integrate_uno(effect):
    """Return the population's concordance up to `HORIZON`, for exponential times."""
    scores = np.linspace(-5, 5, 501)
    rates, density = np.exp(effect * scores), np.exp(-(scores**2) / 2)
    totals = rates[:, None] + rates
    pairs = np.outer(density, density) * rates[:, None] / totals * -np.expm1(-totals * HORIZON)
    return np.sum(pairs * (np.sign(scores[:, None] - scores) + 1) / 2) / pairs.sum()


def covers_ppv(kind, rng, repeat_count=1):
    is_high = rng.random(120) < 0.5
    outcome = simulate_outcome(rng, is_high - 0.5, kind, repeat_count)
    expected = {
        "binary": expit(0.5),
        "horizon": expit(0.5 + np.log(HORIZON)),
        "survival": -np.expm1(-HORIZON * np.exp(0.5)),
    }[kind]
    ppv, _ = estimate_predictive_values(outcome, np.repeat(is_high, repeat_count), HORIZON)
    return contains(ppv, expected)


def covers_icc(rng, measurement_count):
    """The variances are 1 between patients, 0.02 between measurements and 0.23 for the error."""
    values = rng.normal(size=(30, 1, 1)) + rng.normal(0, 0.02**0.5, (1, measurement_count, 1))
    low, high = compute_icc_limits(values + rng.normal(0, 0.23**0.5, values.shape))[:, 0]
    return low <= 0.8 <= high


SCENARIOS = {
    "hazard ratio": partial(covers_ratio, "survival"),
    "hazard ratio, noise": partial(covers_ratio, "survival", effect=0),
    "hazard ratio, three rows a patient": partial(covers_ratio, "survival", repeat_count=3),
    "subdistribution hazard ratio": partial(covers_ratio, "competing"),
    "odds ratio": partial(covers_ratio, "binary"),
    "odds ratio, noise": partial(covers_ratio, "binary", effect=0),
    "odds ratio, censored": partial(covers_ratio, "horizon"),
    "odds ratio, three rows a patient": partial(covers_ratio, "binary", repeat_count=3),
    "Uno's C": partial(covers_uno, effect=1, expected=integrate_uno(1)),
    "Uno's C, noise": partial(covers_uno, effect=0, expected=0.5),
    "Uno's C, three rows a patient": partial(covers_uno, effect=0, expected=0.5, repeat_count=3),
    "PPV": partial(covers_ppv, "binary"),
    "PPV, censored": partial(covers_ppv, "horizon"),
    "PPV, survival": partial(covers_ppv, "survival"),
    "PPV, three rows a patient": partial(covers_ppv, "binary", repeat_count=3),
    "ICC, two measurements": partial(covers_icc, measurement_count=2),
    "ICC, five measurements": partial(covers_icc, measurement_count=5),
}


def measure_coverage(name, cohort_count):
    rng = np.random.default_rng(0)
    return np.mean([SCENARIOS[name](rng) for _ in range(cohort_count)])


if __name__ == "__main__":
    for scenario in SCENARIOS:
        print(f"{scenario}: {measure_coverage(scenario, int(sys.argv[1])):.1%}", flush=True)
