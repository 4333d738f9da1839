"""Against lifelines, statsmodels, scikit-learn and simulation."""

import warnings

import lifelines
import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import logrank_test
from lifelines.utils import concordance_index
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from statsmodels.duration.hazard_regression import PHReg

from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.metrics.concordance import compute_concordance
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.survival_curves import (
    compute_log_rank_statistic,
    estimate_baseline_hazard,
    estimate_survival_curve,
)
from support import simulate_survival_columns

FRAME = pd.DataFrame(simulate_survival_columns(150)).drop(columns="id")
FRAME["days"] = FRAME["days"] // 60 + 1
TIED = Outcome(FRAME["died"].to_numpy() == 1, FRAME["days"].to_numpy())
INPUTS = FRAME.iloc[:, :4].to_numpy()
INPUTS = (INPUTS - INPUTS.mean(axis=0)) / INPUTS.std(axis=0, ddof=1)
ALL_ROWS = np.arange(150)


def test_perfect_ranking_has_c_index_one():
    outcome = Outcome(np.ones(3, bool), np.array([1.0, 2, 3]))
    assert compute_concordance(outcome, [(np.arange(3), np.array([3.0, 2, 1]))]).value == 1


def test_c_index_matches_lifelines_with_ties():
    scores = INPUTS[:, 0].round(1)
    expected = concordance_index(TIED.time, -scores, TIED.event)
    assert compute_concordance(TIED, [(ALL_ROWS, scores)]).value == pytest.approx(
        expected, rel=1e-12
    )


def test_binary_concordance_is_auc():
    actual = compute_concordance(Outcome(TIED.event), [(ALL_ROWS, INPUTS[:, 0])]).value
    assert actual == pytest.approx(roc_auc_score(TIED.event, INPUTS[:, 0]), rel=1e-12)


def test_concordance_ignores_offset_between_folds():
    first_fold, second_fold, scores = ALL_ROWS[:70], ALL_ROWS[70:], INPUTS[:, 0]
    values = {
        compute_concordance(
            TIED, [(first_fold, scores[first_fold]), (second_fold, scores[second_fold] + shift)]
        ).value
        for shift in (0, 100)
    }
    assert len(values) == 1


def test_interval_width_matches_simulation():
    estimates = []
    for seed in range(300):
        columns = simulate_survival_columns(120, 0, seed=seed)
        outcome = Outcome(columns["died"] == 1, columns["days"])
        estimates.append(
            compute_concordance(outcome, [(np.arange(120), columns["signal"])]).estimate
        )
    half_width = np.mean([(e.high - e.low) / 2 for e in estimates])
    assert half_width == pytest.approx(1.96 * np.std([e.value for e in estimates]), rel=0.1)


def test_kaplan_meier_matches_lifelines():
    expected, curve = (
        lifelines.KaplanMeierFitter().fit(TIED.time, TIED.event),
        estimate_survival_curve("all", TIED),
    )
    np.testing.assert_allclose(curve.times, expected.timeline)
    np.testing.assert_allclose(curve.survival, expected.survival_function_.iloc[:, 0], rtol=1e-10)
    np.testing.assert_allclose(
        np.transpose([curve.low, curve.high]), expected.confidence_interval_, rtol=1e-9
    )
    assert curve.censored == expected.event_table["censored"].tolist()
    assert curve.count_at_risk([0, 5, 5.5, 999]) == [
        (TIED.time >= t).sum() for t in (0, 5, 5.5, 999)
    ]


def test_log_rank_statistic_matches_lifelines():
    high = INPUTS[:, 0] > 0
    expected = logrank_test(TIED.time[high], TIED.time[~high], TIED.event[high], TIED.event[~high])
    assert compute_log_rank_statistic(TIED, high) == pytest.approx(
        np.sqrt(expected.test_statistic), rel=1e-10
    )


def test_unpenalised_cox_matches_statsmodels():
    expected = PHReg(TIED.time, INPUTS, TIED.event, ties="efron").fit().params
    np.testing.assert_allclose(LinearModel(1e-9).fit(INPUTS, TIED).coef_, expected, atol=1e-6)


@pytest.mark.parametrize("column_count", [4, 170], ids=["tall", "wide"])
def test_ridge_cox_and_baseline_hazard_match_lifelines(column_count):
    inputs = np.column_stack(
        [INPUTS, np.random.default_rng(1).normal(size=(150, column_count - 4))]
    )
    inputs = (inputs - inputs.mean(axis=0)) / inputs.std(axis=0, ddof=1)
    frame = pd.DataFrame(inputs).assign(days=TIED.time, died=TIED.event)
    with warnings.catch_warnings(action="ignore"):
        expected = lifelines.CoxPHFitter(penalizer=30 / 150).fit(
            frame, "days", "died", fit_options={"precision": 1e-10, "r_precision": 1e-14}
        )
    fitted = LinearModel(30).fit(inputs, TIED)
    np.testing.assert_allclose(fitted.coef_, expected.params_, atol=1e-6)
    times, hazard = estimate_baseline_hazard(TIED, fitted.predict_scores(inputs))
    np.testing.assert_allclose(
        hazard, expected.baseline_cumulative_hazard_.loc[times].iloc[:, 0], rtol=1e-5
    )
    assert (TIED.time >= times[-1]).sum() >= 10 > (TIED.time > times[-1]).sum()


def test_ridge_logistic_matches_scikit_learn():
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        expected = LogisticRegression(C=1 / 5, tol=1e-12).fit(INPUTS, TIED.event)
    fitted = LinearModel(5).fit(INPUTS, Outcome(TIED.event))
    np.testing.assert_allclose(
        fitted.predict_scores(INPUTS), expected.decision_function(INPUTS), atol=1e-6
    )
