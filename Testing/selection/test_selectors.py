"""The selectors, against scipy, scikit-learn, Boruta, skrebate and published examples."""

import warnings

import numpy as np
import pytest
from lifelines.utils import concordance_index
from scipy import stats
from sklearn.cluster import AgglomerativeClustering
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.metrics.concordance import compute_column_concordances
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model import selection_steps
from radiomics_outcome.preprocessing.preprocessor import standardise_columns
from radiomics_outcome.selection import rent
from radiomics_outcome.selection.redundancy import cluster_features, select_uncorrelated
from radiomics_outcome.selection.relieff import compute_relieff_scores
from radiomics_outcome.selection.selector import (
    MannWhitneySelector,
    ReliefFSelector,
    create_selector,
)
from radiomics_outcome.selection.stability import (
    RepeatedMeasurements,
    compute_friedman_statistic,
    compute_icc,
)

RANDOM = np.random.default_rng(1)
X = standardise_columns(RANDOM.normal(size=(160, 12)))
EVENT_TIMES = RANDOM.exponential(np.exp(-2 * (X[:, 0] + X[:, 1] - X[:, 2])))
BINARY_OUTCOME, SURVIVAL_OUTCOME = (
    Outcome(EVENT_TIMES < 0.5),
    Outcome(EVENT_TIMES < 5, np.minimum(EVENT_TIMES, 5).round(1)),
)


def select_indices(step, features=X, outcome=BINARY_OUTCOME, **context):
    return (
        create_selector(step, **context)
        .fit_validated(features, outcome)
        .get_support(indices=True)
        .tolist()
    )


def test_icc_matches_shrout_and_fleiss():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert compute_icc(np.array(ratings, float)[..., None]) == pytest.approx([0.29], abs=0.005)


def test_friedman_statistic_matches_scipy():
    values = RANDOM.integers(4, size=(21, 5, 3)) + np.arange(5)[:, None] // 3
    expected = [stats.friedmanchisquare(*values[..., n].T).statistic for n in range(3)]
    assert compute_friedman_statistic(values) == pytest.approx(expected)


def test_stability_averages_ranks_and_puts_nan_last():
    names, true_values, rows = list("abcd"), RANDOM.normal(size=(30, 1, 4)), np.full(30, -1)
    retest = true_values + RANDOM.normal(size=(30, 2, 4)) * [0.01, 0.1, 1, 0.001]
    delineations = (
        true_values + RANDOM.normal(size=(30, 5, 4)) + np.arange(5)[:, None] * [9, 0, 0.5, 0]
    )
    retest[0, 0, 3] = delineations[0, 0, 3] = np.nan
    repeats = [
        RepeatedMeasurements("test-retest scans", names, retest, rows),
        RepeatedMeasurements("delineations", names, delineations, rows),
    ]
    assert [list(r.rank_features().values()) for r in repeats] == [[1, 2, 3, 4], [3, 1, 2, 4]]
    assert select_indices(
        selection_steps.StabilityStep(keep=1), X[:, :4], names=names, repeats=repeats
    ) == [1]


def test_repeats_exclude_test_patients():
    repeats = RepeatedMeasurements(
        "delineations", ["a"], np.zeros((4, 2, 1)), np.array([0, 1, -1, 3])
    )
    assert repeats.select_training_rows(np.array([0, 3])).rows.tolist() == [0, -1, 3]


def test_column_concordances_match_lifelines():
    values = X.round(1)
    values[:9, 0] = np.nan
    expected = [
        concordance_index(
            SURVIVAL_OUTCOME.time[is_present],
            -column[is_present],
            SURVIVAL_OUTCOME.event[is_present],
        )
        for column in values.T
        for is_present in [~np.isnan(column)]
    ]
    assert compute_column_concordances(SURVIVAL_OUTCOME, values) == pytest.approx(expected)


def test_best_of_group_ignores_direction():
    names = ["a_shape_", "wavelet_firstorder_", "a_glcm_", "a_firstorder_", *["b_shape_"] * 8]
    assert select_indices(
        selection_steps.BestOfGroupStep(), outcome=SURVIVAL_OUTCOME, names=names
    ) == [0, 1, 2, 3]


def test_mann_whitney_matches_scipy():
    p_values = [
        stats.mannwhitneyu(x[BINARY_OUTCOME.event], x[~BINARY_OUTCOME.event]).pvalue for x in X.T
    ]
    assert (
        select_indices(selection_steps.MannWhitneyStep(alpha=0.3))
        == np.flatnonzero(np.less(p_values, 0.3)).tolist()
    )


def test_pruning_compares_only_selected_features():
    x, z = X[:, 0], 0.5 * X[:, 0] + 0.866 * X[:, 5]
    chain = np.column_stack([x, -(x + z), z])
    assert select_uncorrelated(chain, np.array([3, 2, 1]), 0.8).tolist() == [True, False, True]
    assert select_uncorrelated(chain, np.array([1, 3, 2]), 0.8).tolist() == [False, True, False]
    assert select_indices(selection_steps.CorrelationStep(), chain) == [0, 2]


def test_clusters_match_sklearn():
    features = np.repeat(X[:, :5], 6, axis=1) * RANDOM.choice([-1, 1], 30)
    features += RANDOM.normal(size=features.shape) * RANDOM.uniform(0.1, 0.7, 30)
    expected = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=0.15
    ).fit_predict(1 - np.abs(np.corrcoef(features.T)))
    labels = cluster_features(features, 0.85)
    assert 5 < len(set(labels)) < 30
    assert ((labels == labels[:, None]) == (expected == expected[:, None])).all()
    for by in ("relieff", "concordance"):
        assert sorted(
            labels[select_indices(selection_steps.ClusterStep(by=by), features)]
        ) == sorted(set(labels))


def test_relieff_matches_skrebate():
    from skrebate import ReliefF

    expected = ReliefF(n_neighbors=10).fit(X, BINARY_OUTCOME.event.astype(int)).feature_importances_
    np.testing.assert_allclose(
        compute_relieff_scores(X, BINARY_OUTCOME.event, 10), expected, atol=1e-9
    )
    assert select_indices(selection_steps.ReliefFStep()) == [0, 1, 2]


def test_boruta_matches_borutapy():
    from boruta import BorutaPy

    with warnings.catch_warnings(action="ignore"):
        reference = BorutaPy(RandomForestClassifier(max_depth=5), 60, max_iter=20, random_state=0)
        reference.fit(X, BINARY_OUTCOME.event)
    assert (
        select_indices(selection_steps.BorutaStep())
        == np.flatnonzero(reference.support_).tolist()
        == [0, 1, 2]
    )


def test_best_feature_kept_if_none_passes():
    selector = MannWhitneySelector(alpha=0).fit_validated(X[:, 2:], BINARY_OUTCOME)
    assert (selector.none_passed_, selector.get_support(indices=True).tolist()) == (True, [0])


def test_lasso_matches_sklearn():
    penalty = LinearModel(l1_ratio=1, fold_count=10).fit(X, BINARY_OUTCOME).penalty_
    reference = LogisticRegression(
        C=1 / penalty, l1_ratio=1, solver="saga", tol=1e-9, max_iter=10**5
    )
    assert (
        select_indices(selection_steps.LassoStep())
        == np.flatnonzero(reference.fit(X, BINARY_OUTCOME.event).coef_).tolist()
    )
    assert {0, 1, 2} <= {*select_indices(selection_steps.LassoStep(), outcome=SURVIVAL_OUTCOME)}


def test_rent_weights_match_saga():
    subsamples = [rent.draw_subsample(BINARY_OUTCOME.event, RANDOM) for _ in range(5)]
    saga = LogisticRegression(C=0.2, l1_ratio=0.6, solver="saga", tol=1e-9, max_iter=10**5)
    expected = [
        saga.fit(standardise_columns(X[s]), BINARY_OUTCOME.event[s]).coef_[0].copy()
        for s in subsamples
    ]
    np.testing.assert_allclose(
        rent.fit_elastic_nets(X, BINARY_OUTCOME, subsamples, 0.2, 0.6), expected, atol=0.01
    )
    assert {len(set(rows)) for rows in subsamples} == {120}


def test_rent_criteria():
    weights = np.ones((10, 5))
    weights[:1, 1] = weights[:2, 2] = weights[:, 4] = 0
    weights[0, 3] = -1
    assert rent.apply_rent_criteria(weights, (0.9, 0.9, 0.975)).tolist() == [
        True,
        True,
        False,
        False,
        False,
    ]
    # Nine weights of 1 and one of 20 have a mean of 2.9 and a deviation of 5.7, so t is 1.609.
    weights[0, 0] = 20
    assert [
        rent.apply_rent_criteria(weights, (0, 0, cut_off))[0] for cut_off in (0.928, 0.930)
    ] == [True, False]


def test_rent_frequency_threshold():
    frequent_indices, occasional_indices = (
        select_indices(selection_steps.RentStep(runs=10, models=20, frequency=f)) for f in (1, 0.01)
    )
    assert frequent_indices == [0, 1, 2]
    assert {*frequent_indices} <= {*occasional_indices} < {*range(12)}


def test_relieff_in_pipeline():
    pipeline = make_pipeline(ReliefFSelector(), LogisticRegression())
    assert cross_val_score(pipeline, X, BINARY_OUTCOME.event, scoring="roc_auc").mean() > 0.9
