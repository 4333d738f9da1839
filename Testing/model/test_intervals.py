"""The confidence intervals of predicted probabilities."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import NelsonAalenFitter
from scipy.special import expit

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.model import Model
from radiomics_outcome.training.intervals import fit_interval_model

COEFFICIENTS = np.array([0.8, -0.4, 0])
HORIZON = 0.7
VOLUME, MEAN = "original_shape_VoxelVolume", "original_firstorder_Mean"


def simulate_cohort(rng, kind, patient_count=160):
    """With `repeated`, each patient has two identical rows."""
    terms = rng.normal(size=(patient_count, 3))
    scores = terms @ COEFFICIENTS
    if kind == "survival":
        time, censoring = rng.exponential(np.exp(-scores)), rng.uniform(0, 2, patient_count)
        return terms, Outcome(time <= censoring, np.minimum(time, censoring))
    event = rng.random(patient_count) < expit(scores)
    rows = np.arange(patient_count).repeat(2 if kind == "repeated" else 1)
    return terms[rows], Outcome(event[rows], clusters=rows if kind == "repeated" else None)


@pytest.mark.parametrize("kind", ["survival", "binary", "repeated"])
def test_coverage_is_nominal(kind):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(400):
        terms, outcome = simulate_cohort(rng, kind)
        intervals = fit_interval_model(terms, outcome, [HORIZON], outcome.clusters)
        patient = rng.normal(size=3)
        score = patient @ COEFFICIENTS
        expected = 1 - np.exp(-HORIZON * np.exp(score)) if kind == "survival" else expit(score)
        ((low, high),) = intervals.compute_intervals(patient, kind == "survival")
        is_covered.append(low <= expected <= high)
    # Three standard errors of 400 trials.
    assert np.mean(is_covered) == pytest.approx(0.95, abs=0.033)


def test_logistic_interval_matches_statsmodels():
    terms, outcome = simulate_cohort(np.random.default_rng(1), "binary", 2000)
    fit = sm.GLM(outcome.event * 1.0, sm.add_constant(terms), sm.families.Binomial()).fit()
    actual = fit_interval_model(terms, outcome).compute_intervals(np.array([2, -1, 1.0]), False)
    np.testing.assert_allclose(actual, fit.get_prediction([[1, 2, -1, 1]]).conf_int(), atol=2e-4)


def test_cox_interval_matches_independent_estimates():
    terms, outcome = simulate_cohort(np.random.default_rng(1), "survival", 500)
    covariance = sm.PHReg(outcome.time, terms, outcome.event).fit().cov_params()
    intervals = fit_interval_model(terms, outcome, [HORIZON])
    np.testing.assert_allclose(intervals.covariance, covariance, atol=1e-5)
    # With no informative term, Breslow's estimator is that of Nelson and Aalen.
    fitter = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(outcome.time, outcome.event)
    counts = fitter.event_table.loc[:HORIZON]
    hazard = fitter.cumulative_hazard_.loc[:HORIZON].iloc[-1, 0]
    standard_error = np.sqrt((counts["observed"] / counts["at_risk"] ** 2).sum())
    hazards = hazard * np.exp(np.array([-1.959964, 1.959964]) * standard_error / hazard)
    null_intervals = fit_interval_model(np.zeros((500, 1)), outcome, [HORIZON])
    actual = null_intervals.compute_intervals(np.zeros(1), True)[0]
    np.testing.assert_allclose(actual, 1 - np.exp(-hazards), atol=1e-6)


def test_no_interval_without_valid_variance():
    terms, outcome = simulate_cohort(np.random.default_rng(0), "survival")
    assert fit_interval_model(terms[:40], outcome[np.arange(40)], [HORIZON]) is None
    assert fit_interval_model(terms, outcome, [1e-9]) is None
    assert fit_interval_model(terms, replace(outcome, competing=~outcome.event), [HORIZON]) is None
    assert fit_interval_model(terms, outcome, [HORIZON], np.arange(160) // 2) is None


@pytest.fixture(scope="module")
def table():
    terms, outcome = simulate_cohort(np.random.default_rng(0), "survival")
    columns = {VOLUME: np.exp(9 + terms[:, 0]), MEAN: 30 * terms[:, 1]}
    columns |= {"days": 1000 * outcome.time, "died": outcome.event * 1}
    table = pd.DataFrame(columns, [f"p{index:03}" for index in range(160)])
    table.loc["p000", MEAN] = np.nan
    return table


def train_cox_model(table, tmp_path, settings=""):
    (tmp_path / "recipe.yaml").write_text(f"learner: cox\nrepeats: 1\n{settings}")
    return ro.train_model(
        table, time="days", event="died", horizon=700, recipe=tmp_path / "recipe.yaml"
    ).model


def test_risk_table_has_intervals(table, tmp_path):
    ro.save_model(train_cox_model(table, tmp_path, "penalty: 300"), tmp_path / "m.romodel")
    patients = table.copy()
    patients.loc["p001", VOLUME] = 2 * table[VOLUME].max()
    risks = ro.predict_risk(tmp_path / "m.romodel", patients)
    assert list(risks.columns[3:]) == [
        *("event_probability_700_days", "ci_low_700_days", "ci_high_700_days", "warnings")
    ]
    # The first patient has an imputed input, and the second a clipped one.
    assert risks.iloc[:2, 4:6].isna().all(axis=None)
    probability, low, high = risks.iloc[2:, 3:6].to_numpy().T
    assert ((low <= probability) & (probability <= high) & (low < high)).all()


@pytest.mark.parametrize("settings", ["l1_ratio: 1", "selection: [{method: mrmr, keep: 1}]"])
def test_no_interval_after_selection(table, tmp_path, settings):
    model = train_cox_model(table, tmp_path, settings)
    assert not ro.predict_risk(model, table).columns.str.startswith("ci_").any()


def test_mismatched_intervals_are_refused():
    document = ro.load_model("oropharynx-survival").model_dump()
    document["intervals"]["references"].pop()
    with pytest.raises(InputError, match="intervals do not match"):
        Model.parse(document, "The model")
