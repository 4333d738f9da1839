"""Horizon, classification and hazard ratio metrics, against lifelines and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import proportional_hazard_test
from sklearn import metrics

from radiomics_outcome.metrics.classification import estimate_classification_metrics
from radiomics_outcome.metrics.hazard_ratio import (
    compute_proportional_hazards_p,
    estimate_hazard_ratio,
)
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from support import simulate_survival_columns

COLUMNS = simulate_survival_columns(300)
SIGNAL, DIED = COLUMNS["signal"], COLUMNS["died"] == 1
TIED = Outcome(DIED, np.ceil(COLUMNS["days"] / 100))
PROBABILITIES = 1 / (1 + np.exp(-SIGNAL))
ONE_BLOCK = [(np.arange(300), PROBABILITIES)]


def test_ipcw_weights():
    horizon = HorizonOutcome.from_outcome(
        Outcome(np.array([1, 0, 1, 0, 1]) == 1, np.array([1.0, 2, 3, 4, 5])), 3
    )
    assert horizon.has_event.tolist() == [True, False, True, False, False]
    assert horizon.weights == pytest.approx([1, 0, 4 / 3, 4 / 3, 4 / 3])


@pytest.mark.parametrize("time", [4, 9.5, 15])
def test_event_rate_matches_kaplan_meier_with_ties(time):
    horizon = HorizonOutcome.from_outcome(TIED, time)
    assert horizon.event_rate == pytest.approx(
        1 - KaplanMeierFitter().fit(TIED.time, DIED).predict(time)
    )
    assert horizon.weights.mean() == pytest.approx(1)


@pytest.mark.parametrize(
    "horizon",
    [HorizonOutcome.from_outcome(TIED, 12), HorizonOutcome.from_outcome(Outcome(DIED), None)],
)
def test_auc_brier_and_roc_match_sklearn(horizon):
    weight_arguments = {"sample_weight": horizon.weights}
    auc = metrics.roc_auc_score(horizon.has_event, PROBABILITIES, **weight_arguments)
    assert horizon.estimate_auc(ONE_BLOCK).value == pytest.approx(auc)
    brier = metrics.brier_score_loss(horizon.has_event, PROBABILITIES, **weight_arguments)
    assert horizon.estimate_brier_score(ONE_BLOCK).value == pytest.approx(brier)
    false_positive_rates = np.linspace(0, 1, 10_001)
    assert horizon.compute_sensitivities(ONE_BLOCK, false_positive_rates).mean() == pytest.approx(
        auc, abs=1e-3
    )


def test_calibration_matches_kaplan_meier():
    (_, _), (predicted, observed) = HorizonOutcome.from_outcome(TIED, 6).compute_calibration(
        PROBABILITIES, 2
    )
    upper = np.median(PROBABILITIES) < PROBABILITIES
    assert predicted == pytest.approx(PROBABILITIES[upper].mean())
    kaplan_meier = KaplanMeierFitter().fit(TIED.time[upper], DIED[upper])
    assert observed.value == pytest.approx(1 - kaplan_meier.predict(6))
    assert [1 - observed.high, 1 - observed.low] == pytest.approx(
        kaplan_meier.confidence_interval_.loc[6].tolist()
    )


def test_net_benefit():
    horizon = HorizonOutcome.from_outcome(Outcome(np.array([1, 1, 0, 0, 0]) == 1), None)
    actual = horizon.compute_net_benefit(np.array([0.9, 0.1, 0.6, 0.3, 0.1]), np.array([0.2, 0.5]))
    assert actual == pytest.approx([(1 - 2 / 4) / 5, 0])


def test_classification_metrics_match_sklearn():
    is_predicted = SIGNAL > 0
    estimates = estimate_classification_metrics(Outcome(DIED), is_predicted, 0)
    assert {name: estimate.value for name, estimate in estimates.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(DIED, is_predicted),
            "sensitivity": metrics.recall_score(DIED, is_predicted),
            "specificity": metrics.recall_score(~DIED, ~is_predicted),
            "f1_event": metrics.f1_score(DIED, is_predicted),
            "f1_no_event": metrics.f1_score(~DIED, ~is_predicted),
            "scaled_mcc": (metrics.matthews_corrcoef(DIED, is_predicted) + 1) / 2,
        }
    )
    sensitivity = estimates["sensitivity"]
    standard_error = np.sqrt(sensitivity.value * (1 - sensitivity.value) / DIED.sum())
    assert sensitivity.high - sensitivity.low == pytest.approx(2 * 1.96 * standard_error, rel=0.1)


def fit_lifelines_cox(outcome, values):
    frame = pd.DataFrame({"time": outcome.time, "event": outcome.event, "x": values})
    return CoxPHFitter().fit(frame, "time", "event"), frame


def test_hazard_ratio_matches_lifelines():
    high = (SIGNAL > 0).astype(float)
    actual, row = (
        estimate_hazard_ratio(TIED, high),
        fit_lifelines_cox(TIED, high)[0].summary.iloc[0],
    )
    expected = row[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]].tolist()
    assert [actual.value, actual.low, actual.high] == pytest.approx(expected, rel=1e-5)


def test_hazard_ratio_is_none_without_events_in_group():
    assert estimate_hazard_ratio(TIED, DIED.astype(float)) is None


@pytest.mark.parametrize("crossing", [False, True])
def test_proportional_hazards_p_matches_lifelines(crossing):
    times = COLUMNS["days"] + np.linspace(0, 0.5, 300)
    values = np.where(crossing & (times > 400), np.roll(SIGNAL, 1), SIGNAL)
    outcome = Outcome(DIED, times)
    expected = proportional_hazard_test(
        *fit_lifelines_cox(outcome, values), time_transform="rank"
    ).p_value[0]
    assert compute_proportional_hazards_p(outcome, values) == pytest.approx(expected, rel=1e-3)
    assert (expected < 0.05) == crossing


def test_proportional_hazards_type_i_error_with_ties():
    cohorts = (simulate_survival_columns(300, 0, seed=seed) for seed in range(200))
    p_values = [
        compute_proportional_hazards_p(
            Outcome(c["died"] == 1, np.ceil(c["days"] / 365)), c["signal"]
        )
        for c in cohorts
    ]
    assert np.mean(np.less(p_values, 0.05)) < 0.08


def test_perfect_sensitivity_has_nonzero_interval():
    estimate = estimate_classification_metrics(Outcome(np.arange(11) < 5), np.arange(11) < 8, 0)[
        "sensitivity"
    ]
    assert (estimate.low, estimate.high) == (pytest.approx(0.621, abs=0.02), 1)
