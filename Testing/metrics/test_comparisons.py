"""Paired tests, bootstraps and cut-offs, against their definitions and published counts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score, roc_curve

from radiomics_outcome.metrics.classification import (
    compute_balanced_bootstrap,
    estimate_classification_metrics,
    find_youden_cut_off,
)
from radiomics_outcome.metrics.concordance import (
    compute_column_concordances,
    compute_concordance,
    draw_bootstrap_counts,
)
from radiomics_outcome.metrics.outcome import Outcome

RNG = np.random.default_rng(2)
EVENT, ROWS = np.arange(120) < 30, np.arange(120)
SCORES = (EVENT + RNG.normal(size=120)).round(1)
NOISIER_SCORES = (SCORES + RNG.normal(size=120)).round(1)


def test_paired_auc_test_matches_delong():
    pair_credits = np.array(
        [np.heaviside(s[EVENT, None] - s[~EVENT], 0.5) for s in (SCORES, NOISIER_SCORES)]
    )
    covariance = np.cov(pair_credits.mean(axis=2)) / 30 + np.cov(pair_credits.mean(axis=1)) / 90
    z = (pair_credits[0].mean() - pair_credits[1].mean()) / np.sqrt([1, -1] @ covariance @ [1, -1])
    draws = draw_bootstrap_counts(120, 0)
    concordance, noisier_concordance = (
        compute_concordance(Outcome(EVENT), [(ROWS, s)], draws) for s in (SCORES, NOISIER_SCORES)
    )
    gain = concordance.compute_gain(noisier_concordance)
    assert gain.p_value == pytest.approx(2 * norm.sf(abs(z)), rel=1e-9)
    assert concordance.estimate.high - concordance.value == pytest.approx(
        1.96 * covariance[0, 0] ** 0.5, rel=1e-4
    )
    assert gain.bootstrap_p == pytest.approx(gain.p_value, abs=0.03)
    assert replace(concordance, cross_validated=True).compute_gain(
        noisier_concordance
    ).p_value == pytest.approx(2 * norm.sf(abs(z) / 2**0.5))
    assert (
        concordance.compute_gain(concordance).p_value
        == concordance.compute_gain(concordance).bootstrap_p
        == 1
    )


def test_bootstrap_auc_matches_sklearn():
    draws = draw_bootstrap_counts(120, 0)[:5]
    expected = [roc_auc_score(np.repeat(EVENT, n), np.repeat(SCORES, n)) for n in draws]
    assert compute_concordance(Outcome(EVENT), [(ROWS, SCORES)], draws).resampled == pytest.approx(
        expected
    )


def test_balanced_bootstrap_at_half_prevalence():
    is_predicted = SCORES > 0.5
    sensitivity, false_positive_rate = is_predicted[EVENT].mean(), is_predicted[~EVENT].mean()
    medians = compute_balanced_bootstrap(Outcome(EVENT), [(ROWS, SCORES)], is_predicted, 0)
    assert medians["accuracy"] == pytest.approx(
        (sensitivity + 1 - false_positive_rate) / 2, abs=0.01
    )
    assert medians["f1_event"] == pytest.approx(
        2 * sensitivity / (1 + sensitivity + false_positive_rate), abs=0.01
    )
    assert medians["auc"] == pytest.approx(roc_auc_score(EVENT, SCORES), abs=0.01)


def test_youden_cut_off_matches_roc_optimum():
    false_positive_rates, sensitivities, thresholds = roc_curve(EVENT, SCORES)
    best_threshold = thresholds[np.argmax(sensitivities - false_positive_rates)]
    assert (
        (find_youden_cut_off(Outcome(EVENT), SCORES) < SCORES) == (best_threshold <= SCORES)
    ).all()


@pytest.mark.parametrize(
    ("tp", "tn", "fn", "fp", "sensitivity", "specificity"),
    [
        (18, 106, 3, 22, 0.857, 0.828),
        (11, 92, 10, 36, 0.524, 0.719),
        (12, 33, 2, 8, 0.857, 0.805),
        (5, 14, 1, 4, 0.833, 0.778),
        (5, 6, 1, 12, 0.833, 0.333),
    ],
)
def test_metrics_match_liu_tables_s2_s3(tp, tn, fn, fp, sensitivity, specificity):
    event, is_predicted = (
        np.repeat(cells, [tp, tn, fn, fp]) == 1 for cells in ([1, 0, 1, 0], [1, 0, 0, 1])
    )
    estimates = estimate_classification_metrics(Outcome(event), is_predicted, 0)
    assert [round(estimates[name].value, 3) for name in ("sensitivity", "specificity")] == [
        sensitivity,
        specificity,
    ]


def test_perfect_auc_has_exact_binomial_interval():
    from scipy.stats import binomtest

    estimate = compute_concordance(Outcome(EVENT), [(ROWS, EVENT * 1.0)]).estimate
    assert (estimate.low, estimate.high) == pytest.approx(binomtest(30, 30).proportion_ci())


@pytest.mark.parametrize("kind", ["times", "competing", "weighted"])
def test_pair_counts_match_brute_force(kind):
    rng = np.random.default_rng(5)
    time, weights = rng.integers(1, 15, 120) * 1.0, rng.uniform(0, 2, 120)
    competing = ~EVENT & (rng.random(120) < 0.3) & (kind == "competing")
    outcome = Outcome(EVENT, time, competing if kind == "competing" else None)
    end_times = np.where(competing, np.inf, time)
    pairs = EVENT[:, None] * (
        (end_times[:, None] < end_times) | ((end_times[:, None] == end_times) & ~EVENT)
    )
    if kind == "weighted":
        outcome = Outcome(EVENT, weights=weights)
        pairs = np.outer(EVENT * weights, ~EVENT * weights)
    credit = pairs * np.heaviside(SCORES[:, None] - SCORES, 0.5)
    value, draws = credit.sum() / pairs.sum(), draw_bootstrap_counts(120, 0)
    actual = compute_concordance(outcome, [(ROWS, SCORES)], draws)
    assert actual.value == pytest.approx(value, rel=1e-12)
    draw_totals = [((draws @ matrix) * draws).sum(axis=1) for matrix in (credit, pairs)]
    assert actual.resampled == pytest.approx(draw_totals[0] / draw_totals[1], rel=1e-12)
    if kind != "weighted":
        excess = credit - value * pairs
        assert actual.influence == pytest.approx((excess + excess.T).sum(axis=0) / pairs.sum())
    non_missing_pairs = np.ix_(ROWS % 3 > 0, ROWS % 3 > 0)
    columns = np.column_stack([SCORES, np.where(ROWS % 3, SCORES, np.nan), SCORES * np.nan])
    expected = [value, credit[non_missing_pairs].sum() / pairs[non_missing_pairs].sum(), 0.5]
    assert compute_column_concordances(outcome, columns) == pytest.approx(expected, rel=1e-12)
