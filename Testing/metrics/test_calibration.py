"""Calibration statistics against statsmodels, lifelines and scikit-learn, and their coverage."""

import numpy as np
import pytest

from calibration_simulation import KINDS, measure_coverage, simulate_cohort
from radiomics_outcome.metrics.calibration_fit import estimate_calibration
from radiomics_outcome.metrics.concordance import Z_95
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome


def get_standard_error(estimate, transform=float):
    return (transform(estimate.high) - transform(estimate.low)) / (2 * Z_95)


def fit_reference_lines(has_event, probabilities, link_name, weights=None, **options):
    import statsmodels.api as sm

    link = {"logit": sm.families.links.Logit, "cloglog": sm.families.links.CLogLog}[link_name]()
    scores, ones = link(probabilities), np.ones(len(probabilities))
    return [
        sm.GLM(
            1.0 * has_event, design, sm.families.Binomial(link), offset, var_weights=weights
        ).fit(tol=1e-12, **options)
        for design, offset in ((ones, scores), (np.column_stack([ones, scores]), None))
    ]


@pytest.mark.parametrize("kind", ["binary", "repeated rows"])
def test_binary_statistics_match_statsmodels_and_sklearn(kind):
    from sklearn.metrics import brier_score_loss

    horizon, probabilities, link = simulate_cohort(kind, 1000, np.random.default_rng(0))
    actual, has_event = estimate_calibration(horizon, probabilities, link), horizon.has_event
    covariance = {"groups": horizon.outcome.cluster_indices}
    fits = fit_reference_lines(
        has_event, probabilities, link, cov_type="cluster", cov_kwds=covariance
    )
    for estimate, fit in zip((actual.in_the_large, actual.slope), fits):
        assert estimate.value == pytest.approx(fit.params[-1], rel=1e-6)
        # The leverage correction is of the order of 1/n.
        assert get_standard_error(estimate) == pytest.approx(fit.bse[-1], rel=0.01)
    assert actual.observed_to_expected.value == pytest.approx(has_event.sum() / probabilities.sum())
    brier = brier_score_loss(has_event, probabilities)
    null_brier = brier_score_loss(has_event, np.full(len(has_event), has_event.mean()))
    assert actual.brier_difference.value == pytest.approx(brier - null_brier)
    assert actual.scaled_brier.value == pytest.approx(1 - brier / null_brier)


@pytest.mark.parametrize("kind", ["survival", "competing"])
def test_censored_statistics_match_lifelines_and_statsmodels(kind):
    from lifelines import AalenJohansenFitter, KaplanMeierFitter
    from scipy.special import logit

    horizon, probabilities, link = simulate_cohort(kind, 300, np.random.default_rng(0))
    actual, outcome = estimate_calibration(horizon, probabilities, link), horizon.outcome
    status = np.select([outcome.event, outcome.is_uncensored], [1, 2])
    incidence = AalenJohansenFitter().fit(outcome.time, status, 1)
    observed, variance = incidence.predict(1), incidence.variance_.loc[:1].iloc[-1]
    assert actual.observed_to_expected.value == pytest.approx(observed / probabilities.mean())
    standard_error = get_standard_error(actual.observed, logit) * observed * (1 - observed)
    assert standard_error == pytest.approx(np.sqrt(variance), rel=1e-6)

    is_known = (status > 0) | (outcome.time >= 1)
    censoring = KaplanMeierFitter().fit(outcome.time, status == 0)
    weights = 1 / censoring.predict(np.minimum(outcome.time, 1)[is_known]).to_numpy()
    has_event, probabilities = horizon.has_event[is_known], probabilities[is_known]
    fits = fit_reference_lines(has_event, probabilities, link, weights)
    for estimate, fit in zip((actual.in_the_large, actual.slope), fits):
        assert estimate.value == pytest.approx(fit.params[-1], rel=1e-5)
    assert actual.brier.value == pytest.approx(weights @ (has_event - probabilities) ** 2 / 300)


@pytest.mark.parametrize("probabilities", [[0.3] * 20, [0.0] * 10 + [1.0] * 10])
def test_constant_or_separating_predictions_have_no_slope(probabilities):
    horizon = HorizonOutcome.from_outcome(Outcome(np.arange(20) >= 10), None)
    assert estimate_calibration(horizon, np.array(probabilities), "logit").slope is None


@pytest.mark.parametrize("kind", KINDS)
def test_intervals_have_nominal_coverage(kind):
    coverage = measure_coverage(kind, 150, cohort_count=100, population_size=20_000)
    assert min(coverage.values()) >= 0.89
    assert np.mean([*coverage.values()]) <= 0.985
