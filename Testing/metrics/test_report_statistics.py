"""The report's statistics against other implementations, published examples and simulations."""

from itertools import permutations

import numpy as np
import pandas
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter, KaplanMeierFitter
from sklearn.metrics import precision_score
from statsmodels.stats.proportion import proportion_confint

from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.predictive_values import estimate_predictive_values
from radiomics_outcome.metrics.regression import fit_regression
from radiomics_outcome.metrics.sample_size import (
    SampleSizeCriteria,
    compute_binary_sample_size,
    compute_survival_sample_size,
)
from radiomics_outcome.metrics.uno_concordance import estimate_uno_concordance
from radiomics_outcome.model.inputs import Dataset, Input
from radiomics_outcome.model.selection_steps import StabilityStep
from radiomics_outcome.selection import StabilitySelector
from radiomics_outcome.selection.stability import RepeatedMeasurements, compute_icc
from radiomics_outcome.training.effect_ratios import estimate_effect_ratios
from report_intervals import SCENARIOS, measure_coverage, simulate_outcome


def simulate_regression(kind, patient_count=150, repeat_count=1):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(patient_count, 3)) * [1, 20, 0.1]
    outcome = simulate_outcome(rng, 0.7 * X[:, 0], kind, repeat_count)
    return outcome, np.repeat(X, repeat_count, axis=0)


def test_cox_regression_matches_lifelines_with_ties():
    outcome, X = simulate_regression("survival")
    outcome = Outcome(outcome.event, np.ceil(10 * outcome.time))
    table = pandas.DataFrame(X).assign(time=outcome.time, event=outcome.event)
    expected = CoxPHFitter().fit(table, "time", "event", fit_options={"precision": 1e-12}).summary
    fit = fit_regression(outcome, X)
    assert fit.coefficients == pytest.approx(expected["coef"], rel=1e-4)
    assert fit.standard_errors == pytest.approx(expected["se(coef)"], rel=1e-4)
    assert fit.compute_p_value(1) == pytest.approx(expected["p"][1], rel=1e-3)
    assert fit.estimate_ratio(0).low == pytest.approx(expected["exp(coef) lower 95%"][0], rel=1e-4)


@pytest.mark.parametrize("repeat_count", [1, 3])
def test_logistic_regression_matches_statsmodels(repeat_count):
    outcome, X = simulate_regression("binary", repeat_count=repeat_count)
    options, correction = {}, 1
    if repeat_count > 1:
        cluster_options = {"groups": outcome.clusters, "use_correction": False}
        options = {"cov_type": "cluster", "cov_kwds": cluster_options}
        event_count = outcome.event.sum() / repeat_count
        correction = event_count / (event_count - 4)
    expected = sm.Logit(outcome.event, sm.add_constant(X)).fit(disp=0, **options)
    fit = fit_regression(outcome, X)
    assert fit.coefficients == pytest.approx(expected.params[1:], rel=1e-6)
    assert fit.standard_errors == pytest.approx(expected.bse[1:] * correction**0.5, rel=1e-5)


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_regression_refuses_separation_and_collinearity(kind):
    outcome, X = simulate_regression(kind)
    has_no_event = ~outcome.event & (np.arange(len(X)) < 30)
    assert fit_regression(outcome, np.column_stack([X, has_no_event])) is None
    assert fit_regression(outcome, np.column_stack([X, X[:, 0] + X[:, 1]])) is None
    separating = outcome.event if kind == "binary" else -outcome.time
    assert fit_regression(outcome, separating[:, None] * 1.0) is None


def test_ratios_give_reasons_and_use_complete_cases():
    outcome, X = simulate_regression("binary")
    codes = np.arange(150) % 3 // 2 * 1.0
    codes[np.flatnonzero(~outcome.event)[:6]], codes[np.flatnonzero(outcome.event)[:2]] = 2, 3
    X[:5, 1] = np.nan
    inputs = [Input(name="stage", levels=[*"abcd"]), Input(name="age", clinical=True, unit="years")]
    data = Dataset(inputs, np.column_stack([codes, X[:, 1]]))
    ratios = estimate_effect_ratios(data, outcome, {"both": ["stage", "age"]}, [])
    assert [(row.comparison, row.univariable.reason) for row in ratios.rows] == [
        ("b vs a", ""),
        ("c vs a", "separation: no events"),
        ("d vs a", "under 5 patients"),
        ("per 10 years", ""),
    ]
    rows = (codes < 2) & ~np.isnan(X[:, 1])
    design = sm.add_constant(data.raw[rows] / [1, 10])
    expected = np.exp(sm.Logit(outcome.event[rows], design).fit(disp=0).conf_int()[1:, 1])
    actual = [row.multivariable.ratio.high for row in ratios.rows[::3]]
    assert (actual, ratios.multivariable_patients) == (pytest.approx(expected), rows.sum())
    few = estimate_effect_ratios(
        data[np.arange(30)], outcome[np.arange(30)], {"both": ["stage", "age"]}, []
    )
    assert "would need 20 patients in the smaller class" in few.notes[0]
    assert not any(row.multivariable for row in few.rows)


def test_uno_concordance_matches_scikit_survival():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=200).round(1)
    event_time, follow_up = rng.exponential(np.exp(-scores)), rng.uniform(0, 2, 200)
    outcome = Outcome(event_time <= follow_up, np.minimum(event_time, follow_up))
    # From concordance_index_ipcw of scikit-survival 0.28, which is GPL and so no dependency.
    for horizon, expected in {0.5: 0.7019339134, 1.5: 0.6902670256}.items():
        actual = estimate_uno_concordance(outcome, [(np.arange(200), scores)], horizon)
        assert actual.value == pytest.approx(expected, abs=1e-9)


def test_uno_concordance_with_competing_event_matches_definition():
    outcome, X = simulate_regression("competing", 60)
    censoring = KaplanMeierFitter().fit(outcome.time, ~outcome.is_uncensored)
    weights = 1 / censoring.predict(outcome.time - 1e-9).to_numpy()
    pair_weights, is_concordant = [], []
    for i, j in permutations(range(60), 2):
        is_later = outcome.time[j] > outcome.time[i]
        if outcome.event[i] and outcome.time[i] <= 1 and (is_later or outcome.competing[j]):
            pair_weights.append(weights[i] * weights[i if is_later else j])
            is_concordant.append(X[i, 0] > X[j, 0])
    actual = estimate_uno_concordance(outcome, [(np.arange(60), X[:, 0])], 1)
    assert actual.value == pytest.approx(np.average(is_concordant, weights=pair_weights))


def test_predictive_values_match_references():
    outcome, X = simulate_regression("binary")
    is_high = X[:, 0] > 0.3
    ppv, npv = estimate_predictive_values(outcome, is_high)
    assert ppv.value == pytest.approx(precision_score(outcome.event, is_high))
    assert npv.value == pytest.approx(precision_score(~outcome.event, ~is_high))
    true_negatives = (~outcome.event & ~is_high).sum()
    expected = proportion_confint(true_negatives, (~is_high).sum(), method="jeffreys")
    assert (npv.low, npv.high) == pytest.approx(expected)
    assert estimate_predictive_values(outcome, X[:, 0] > 9)[0] is None
    outcome, _ = simulate_regression("survival")
    curve = KaplanMeierFitter().fit(outcome.time[~is_high], outcome.event[~is_high])
    assert estimate_predictive_values(outcome, is_high, 1)[1].value == pytest.approx(
        curve.predict(1)
    )
    assert estimate_predictive_values(outcome, is_high, 1e-9)[1].low < 0.99


def test_sample_size_matches_published_examples():
    # The Chagas disease and venous thromboembolism examples of Riley et al. (2019), as tested in
    # the R package pmsampsize. Its 668 for the optimism has the maximum R² rounded to 0.60.
    assert compute_binary_sample_size(24, 0.174, 0.288) == SampleSizeCriteria(623, 662, 221)
    assert compute_binary_sample_size(36, 0.174, 0.288).shrinkage == 934
    assert compute_binary_sample_size(24, 0.25, 0.288).overall_risk == 289
    assert compute_survival_sample_size(25, 0.065, 2.07, 2, 0.051).minimum == 4286
    assert compute_survival_sample_size(25, 0.065, 2.07, 2, 0.065).minimum == 3335
    assert compute_survival_sample_size(50, 0.065, 2.07, 2, 0.051).minimum == 8572
    optimism = compute_survival_sample_size(25, 0.065, 2.07, 2, 0.051).optimism
    assert optimism == pytest.approx(866, rel=0.01)


def test_survival_sample_size_bounds_the_overall_risk():
    size = compute_survival_sample_size(1, 0.065, 2.07, 2).overall_risk
    lower_rates = 0.065 - 1.959964 * np.sqrt(0.065 / (2.07 * np.array([size - 1, size])))
    margins = np.exp(-2 * lower_rates) - np.exp(-2 * 0.065)
    assert margins[0] > 0.05 >= margins[1]


def test_icc_interval_matches_published_example():
    # The ratings of Shrout and Fleiss (1979), whose ICC(2,1) is 0.29 (0.019 to 0.761).
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    same = np.repeat(np.arange(6.0)[:, None], 4, axis=1)
    values = np.stack([ratings, same, np.ones((6, 4))], axis=2)
    iccs = RepeatedMeasurements("delineations", [*"abc"], values, np.full(6, -1)).estimate_iccs()
    assert [*iccs["a"].model_dump().values()] == pytest.approx([0.290, 0.019, 0.761], abs=5e-4)
    assert (iccs["b"].low, iccs["b"].high, iccs["c"]) == (pytest.approx(1), pytest.approx(1), None)


def test_stability_selects_by_threshold():
    rng, names = np.random.default_rng(0), [f"x{index}" for index in range(150)]
    values = rng.normal(size=(30, 1, 150)) + rng.normal(size=(30, 2, 150)) * np.linspace(
        0, 0.6, 150
    )
    repeats = [RepeatedMeasurements("test-retest scans", names, values, np.full(30, -1))]

    def select(**parameters):
        selector = StabilitySelector(repeats=repeats, **parameters)
        return selector.fit(values[:, 0], np.arange(30) % 2).get_support()

    is_stable = compute_icc(values) >= 0.8
    assert 100 < is_stable.sum() < 150
    assert (select(threshold=0.8) == is_stable).all()
    assert (select().sum(), select(threshold=0.8, keep=7).sum()) == (100, 7)
    lower_limits = np.array([icc.low for icc in repeats[0].estimate_iccs().values()])
    assert (select(threshold=0.8, by="lower-limit") == (lower_limits >= 0.8)).all()
    with pytest.raises(ValueError, match="needs a threshold"):
        StabilityStep(by="lower-limit")


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if "noise" not in name])
def test_interval_coverage(scenario):
    # With a true coverage of 95%, 99.5% of such runs reach 87%.
    assert measure_coverage(scenario, 80) >= 0.87
