"""Statistics of repeated rows, against independent implementations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from statsmodels.api import OLS, PHReg

from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.metrics.classification import estimate_classification_metrics
from radiomics_outcome.metrics.clusters import draw_patient_permutation
from radiomics_outcome.metrics.concordance import Z_95, compute_concordance
from radiomics_outcome.metrics.hazard_ratio import estimate_hazard_ratio
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.survival_curves import (
    compute_log_rank_statistic,
    estimate_survival_curve,
)

RNG = np.random.default_rng(0)
PATIENTS = RNG.permutation(np.repeat(np.arange(60), RNG.integers(1, 5, 60)))
ROWS = np.arange(len(PATIENTS))
X = RNG.normal(size=60)[PATIENTS] + RNG.normal(0, 0.5, len(ROWS))
TIMES = RNG.exponential(np.exp(RNG.normal(size=60)[PATIENTS] - 0.5 * X))
SURVIVAL = Outcome(RNG.random(len(ROWS)) < 0.7, TIMES, clusters=PATIENTS)
BINARY = Outcome(TIMES < 0.6, clusters=PATIENTS)


def test_auc_variance_matches_obuchowski():
    """The variance of Obuchowski (1997), from the matrix of all pairs."""
    event = BINARY.event
    pairs = (X[event][:, None] > X[~event]).astype(float)
    auc, deviations, variance = pairs.mean(), [], 0
    for mask, components in ((event, pairs.mean(axis=1)), (~event, pairs.mean(axis=0))):
        deviations.append(np.bincount(PATIENTS[mask], components - auc, 60) / mask.sum())
        patient_count = len(set(PATIENTS[mask]))
        variance += patient_count / (patient_count - 1) * deviations[-1] @ deviations[-1]
    variance += 2 * 60 / 59 * deviations[0] @ deviations[1]
    estimate = compute_concordance(BINARY, [(ROWS, X)]).estimate
    # Only the small-sample factor of the covariance term differs.
    assert (estimate.high - auc) / Z_95 == pytest.approx(np.sqrt(variance), rel=2e-3)


def test_hazard_ratio_matches_lifelines():
    frame = pd.DataFrame({"x": X, "t": TIMES, "e": SURVIVAL.event, "patient": PATIENTS})
    summary = CoxPHFitter().fit(frame, "t", "e", cluster_col="patient").summary.loc["x"]
    estimate = estimate_hazard_ratio(SURVIVAL, X)
    expected = summary[["exp(coef) lower 95%", "exp(coef) upper 95%"]].tolist()
    assert [estimate.low, estimate.high] == pytest.approx(expected, rel=1e-4)


def test_log_rank_matches_numerical_jackknife():
    model = PHReg(TIMES, (X > 0).astype(float)[:, None], SURVIVAL.event)
    score = model.score(np.zeros(1))[0]
    z_score = compute_log_rank_statistic(SURVIVAL, X > 0)

    # The full residual is the derivative of the score in the row's case weight.
    def compute_score(weights):
        at_risk = (TIMES[None] >= TIMES[:, None]) * weights
        return (weights * SURVIVAL.event) @ ((X > 0) - at_risk @ (X > 0) / at_risk.sum(axis=1))

    derivatives = [(compute_score(1 + 1e-6 * (p == PATIENTS)) - score) / 1e-6 for p in range(60)]
    assert z_score == pytest.approx(score / np.linalg.norm(derivatives), rel=1e-4)


@pytest.mark.parametrize("has_competing_event", [False, True])
def test_duplicated_rows_keep_curve_limits(has_competing_event):
    competing = ~SURVIVAL.event & (X > 0) if has_competing_event else None
    outcome = Outcome(SURVIVAL.event, TIMES.round(1), competing)
    rows = np.tile(ROWS, 3)
    actual = estimate_survival_curve("", replace(outcome[rows], clusters=rows))
    expected = estimate_survival_curve("", outcome)
    assert actual.low + actual.high == pytest.approx(expected.low + expected.high, abs=1e-9)


def test_duplicated_rows_keep_classification_intervals():
    outcome, rows = Outcome(BINARY.event), np.tile(ROWS, 3)
    duplicated = replace(outcome[rows], clusters=rows)
    actual = estimate_classification_metrics(duplicated, X[rows] > 0, 0)
    for name, expected in estimate_classification_metrics(outcome, X > 0, 0).items():
        assert actual[name].model_dump() == pytest.approx(expected.model_dump())


def test_brier_interval_matches_statsmodels():
    probabilities = 1 / (1 + np.exp(-X))
    fit = OLS((BINARY.event - probabilities) ** 2, np.ones(len(X))).fit(
        cov_type="cluster", cov_kwds={"groups": PATIENTS, "use_correction": False}
    )
    estimate = HorizonOutcome.from_outcome(BINARY, None).estimate_brier_score(
        [(ROWS, probabilities)]
    )
    assert [estimate.low, estimate.high] == pytest.approx(fit.conf_int()[0])


@pytest.mark.parametrize("outcome", [BINARY, SURVIVAL, replace(SURVIVAL, horizon=1.0)])
def test_folds_keep_patients_whole(outcome):
    splits = create_stratified_folds(outcome, 5, 2, 0)
    for train_indices, test_indices in splits:
        assert set(PATIENTS[train_indices]).isdisjoint(PATIENTS[test_indices])
        assert len(set(PATIENTS[test_indices])) == 12
        assert len(set(outcome.event[test_indices])) == 2
    assert sorted(np.concatenate([test for _, test in splits[:5]])) == list(ROWS)
    assert set(splits[0][1]) != set(splits[5][1])


def test_permutation_exchanges_whole_patients():
    permutation = draw_patient_permutation(BINARY, np.random.default_rng(0))
    assert sorted(permutation) == list(ROWS)
    assert len(set(zip(PATIENTS, PATIENTS[permutation]))) == 60
    assert np.mean(PATIENTS[permutation] == PATIENTS) < 0.3
