"""Against statsmodels, lifelines and a simulation whose truth is known."""

import warnings

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxTimeVaryingFitter, KaplanMeierFitter
from lifelines.utils import concordance_index
from statsmodels.duration.survfunc import CumIncidenceRight

from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.metrics.concordance import compute_concordance
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.survival_curves import (
    compute_log_rank_statistic,
    estimate_survival_curve,
)
from studies import read_metrics, read_report_page
from support import read_rows


def simulate_cohort(patient_count, effect=0.8, seed=0):
    """Fine and Gray's own simulation: the incidence by t is 1 - (1 - (1 - exp(-t)) / 2) ** risk."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=patient_count)
    risk, uniform = np.exp(effect * x), rng.random(patient_count)
    relapses = uniform < 1 - 0.5**risk
    relapse_time = -np.log(np.maximum(2 * (1 - uniform) ** (1 / risk) - 1, 1e-300))
    event_time = np.where(relapses, relapse_time, rng.exponential(size=patient_count))
    is_uncensored = event_time < (follow_up := rng.uniform(0.2, 4, patient_count))
    return x, Outcome(
        relapses & is_uncensored, np.minimum(event_time, follow_up), ~relapses & is_uncensored
    )


X, OUTCOME = simulate_cohort(120)


def test_cumulative_incidence_matches_statsmodels():
    tied = Outcome(OUTCOME.event, OUTCOME.time.round(1) + 0.1, OUTCOME.competing)
    with np.errstate(all="ignore"):
        expected = CumIncidenceRight(tied.time, tied.event + 2 * tied.competing)
    curve = estimate_survival_curve("all", tied)
    survival, low = np.array(curve.survival[1:]), np.array(curve.low[1:])
    np.testing.assert_allclose(1 - survival, expected.cinc[0], atol=1e-12)
    error = np.log(np.log(low) / np.log(survival)) * -np.log(survival) * survival / 1.959964
    np.testing.assert_allclose(error[:-1], expected.cinc_se[0][:-1], rtol=1e-5)
    assert HorizonOutcome.from_outcome(tied, 1.55).event_rate == pytest.approx(
        expected.cinc[0][expected.times < 1.55][-1]
    )


def test_fine_gray_matches_lifelines_weighted_cox():
    censoring_survival = KaplanMeierFitter().fit(OUTCOME.time, ~OUTCOME.is_uncensored).predict
    events, rows = np.sort(OUTCOME.time[OUTCOME.event]), []
    for n, (x, time) in enumerate(zip(X, OUTCOME.time)):
        rows.append((n, 0, time, OUTCOME.event[n], x, 1))
        later_times = events[events > time] if OUTCOME.competing[n] else []
        weights = (
            np.atleast_1d(censoring_survival(later_times) / censoring_survival(time))
            if len(later_times)
            else []
        )
        rows += [
            (n, *span, False, x, w) for *span, w in zip([time, *later_times], later_times, weights)
        ]
    frame = pd.DataFrame(rows, columns=["id", "start", "stop", "event", "x", "weight"])
    with warnings.catch_warnings(action="ignore"):
        expected = CoxTimeVaryingFitter().fit(frame, "event", "start", "stop", "weight", "id")
    actual = LinearModel(0).fit(X[:, None] - X.mean(), OUTCOME)
    assert actual.coef_ == pytest.approx(expected.params_.to_numpy(), abs=1e-5)


def test_concordance_treats_competing_event_as_event_free():
    expected = concordance_index(np.where(OUTCOME.competing, 99, OUTCOME.time), -X, OUTCOME.event)
    assert compute_concordance(OUTCOME, [(np.arange(120), X)]).value == pytest.approx(expected)


def test_log_rank_statistic_is_standard_normal_under_null():
    statistics = [
        compute_log_rank_statistic(o, x > 0)
        for x, o in (simulate_cohort(150, 0, n) for n in range(400))
    ]
    assert (np.mean(statistics), np.std(statistics)) == pytest.approx((0, 1), abs=0.1)


def test_model_predicts_true_incidence(train, run):
    x, outcome = simulate_cohort(6000)
    status = np.select([outcome.event, outcome.competing], ["relapse", "death"], "well")
    columns = {"id": range(6000), "x": x, "t": outcome.time, "state": status}
    outcome_options = (
        "--time",
        "t",
        "--time-unit",
        "years",
        "--event",
        "state",
        "--event-value",
        "relapse",
    )
    output = train(
        columns,
        "--competing",
        "state=death",
        outcome=outcome_options,
        recipe="learner: cox\nrepeats: 1",
    )
    assert (
        f"'state' = death without it competes ({outcome.competing.sum()}); censored: well" in output
    )
    run("predict", "--features", "table.csv", "--model", "m.romodel", "--out", "risk.csv")
    predicted = [float(row["event_probability_2_years"]) for row in read_rows("risk.csv")]
    truth = 1 - (1 - (1 - np.exp(-2)) / 2) ** np.exp(0.8 * x)
    assert np.abs(predicted - truth).mean() < 0.02
    assert read_metrics()["horizons"][1]["brier"]["value"] == pytest.approx(
        np.mean(truth - truth**2), abs=0.015
    )
    assert "Aalen-Johansen" in read_report_page()
    validate_arguments = (
        "validate",
        "--features",
        "table.csv",
        "--model",
        "m.romodel",
        "--report",
        "new",
        *outcome_options,
    )
    assert "name it with --competing" in run(*validate_arguments, succeeds=False)
