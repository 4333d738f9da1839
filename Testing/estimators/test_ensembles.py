"""Extra trees, survival forests, boosting and ICARE against independent implementations."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lifelines import NelsonAalenFitter
from lifelines.utils import concordance_index
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor
from statsmodels.api import Logit, add_constant

from radiomics_outcome import estimators
from radiomics_outcome.estimators.boosting import BoostingRun
from radiomics_outcome.estimators.icare import fit_sign_model
from radiomics_outcome.estimators.onnx_graph import export_estimator
from radiomics_outcome.estimators.split_kernels import EventTimes, compute_log_rank_scores
from radiomics_outcome.estimators.tree_kernels import TreeGrower, predict_tree_values
from radiomics_outcome.metrics.likelihoods import create_loss
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.predictors import GraphPredictor

ROW_COUNT = 150
ROWS = np.arange(ROW_COUNT)


def simulate_cohort(row_count, seed):
    """Return X, and outcomes with a log hazard ratio and log odds of X[:, 0] - X[:, 1]."""
    random = np.random.default_rng(seed)
    # scikit-learn's trees compare in float32.
    X = random.normal(size=(row_count, 6)).astype(np.float32).astype(np.float64)
    scores = X[:, 0] - X[:, 1]
    event_time, follow_up = random.exponential(np.exp(-scores)), random.uniform(0, 4, row_count)
    survival = Outcome(event_time < follow_up, np.minimum(event_time, follow_up))
    return X, Outcome(random.random(row_count) < expit(scores)), survival


X, BINARY, SURVIVAL = simulate_cohort(ROW_COUNT, 0)
WEIGHTED = replace(BINARY, weights=np.linspace(0.5, 2, ROW_COUNT))
TIED = replace(SURVIVAL, time=SURVIVAL.time.round(1) + 0.1)
COMPETING = replace(SURVIVAL, competing=~SURVIVAL.event & (ROWS % 2 == 0))
CLASSIFIERS = [
    estimators.ExtraTrees(100),
    estimators.GradientBoosting(60),
    estimators.Icare(20, min_concordance=0.6),
]
SURVIVAL_MODELS = [
    estimators.SurvivalForest(100),
    estimators.SurvivalExtraTrees(100),
    estimators.SurvivalBoosting(60),
    estimators.SurvivalIcare(20, min_concordance=0.6),
]


def get_class_name(estimator):
    return type(estimator).__name__


def compute_node_scores(outcome, rows):
    scores = np.zeros(ROW_COUNT)
    times = EventTimes.from_outcome(outcome)
    mortality = compute_log_rank_scores(
        rows, np.ones(ROW_COUNT), outcome.event * 1.0, times, scores
    )
    return scores, mortality


def test_regression_tree_matches_sklearn():
    grower = TreeGrower(X, 6, 4, min_leaf_size=7)
    nodes, roots, _ = grower.grow_trees(
        SURVIVAL.time, WEIGHTED.weights[None], np.random.default_rng(0)
    )
    reference = DecisionTreeRegressor(max_depth=4, min_samples_leaf=7)
    expected = reference.fit(X, SURVIVAL.time, WEIGHTED.weights).predict(X)
    np.testing.assert_allclose(predict_tree_values(X, roots, *nodes)[0], expected, atol=1e-12)


def test_extra_trees_approximate_sklearn():
    X_test = simulate_cohort(200, 1)[0]
    reference = ExtraTreesClassifier(500, min_samples_leaf=3, bootstrap=True, random_state=0)
    expected = reference.fit(X, BINARY.event).predict_proba(X_test)[:, 1]
    estimator = estimators.ExtraTrees(3000).fit(X, BINARY)
    actual = expit((estimator.predict_scores(X_test) - estimator.intercept_) / estimator.slope_)
    # The Monte Carlo error of 500 trees is about 0.01.
    assert np.abs(actual - expected).mean() < 0.015
    np.testing.assert_allclose(
        estimator.feature_importances_, reference.feature_importances_, atol=0.02
    )


def test_node_mortality_matches_lifelines():
    rows = ROWS[X[:, 0] > 0]
    reference = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(
        TIED.time[rows], TIED.event[rows]
    )
    scores, mortality = compute_node_scores(TIED, rows)
    assert mortality == pytest.approx(reference.predict(np.unique(TIED.time[TIED.event])).mean())
    expected = TIED.event[rows] - reference.predict(TIED.time[rows]).to_numpy()
    np.testing.assert_allclose(scores[rows], expected, atol=1e-12)


def test_competing_risk_scores_are_fine_gray_gradient():
    expected = -create_loss(COMPETING)(np.zeros(ROW_COUNT))[1]
    np.testing.assert_allclose(compute_node_scores(COMPETING, ROWS)[0], expected, atol=1e-12)


def test_survival_split_maximises_log_rank_score_statistic():
    levels = X[:, :3].round().clip(-1, 1)
    nodes, *_ = TreeGrower(levels, 3, 1).grow_trees(
        TIED.event, np.ones((1, ROW_COUNT)), np.random.default_rng(0), EventTimes.from_outcome(TIED)
    )

    hazard = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(TIED.time, TIED.event)
    log_rank_scores = TIED.event - hazard.predict(TIED.time).to_numpy()

    def compute_statistic(split):
        # The permutation statistic is this correlation times the root of n - 1.
        return abs(np.corrcoef(levels[:, split[0]] <= split[1], log_rank_scores)[0, 1])

    splits = [(column, threshold) for column in range(3) for threshold in (-0.5, 0.5)]
    assert (nodes.feature[0], nodes.threshold[0]) == max(splits, key=compute_statistic)


def run_boosting(outcome, tree_count, penalty):
    settings = estimators.GradientBoosting(max_features=6, subsample=1, penalty=penalty)
    run = BoostingRun(settings, X, outcome, ROWS, np.random.default_rng(0))
    for _ in range(tree_count):
        run.add_tree()
    return run.scores


def test_boosting_matches_sklearn():
    reference = GradientBoostingClassifier(
        n_estimators=30, learning_rate=0.05, max_depth=2, min_samples_leaf=5
    ).fit(X, WEIGHTED.event, WEIGHTED.weights)
    np.testing.assert_allclose(
        run_boosting(WEIGHTED, 30, 0), reference.decision_function(X), atol=1e-9
    )


def test_survival_boosting_matches_explicit_risk_sets():
    is_at_risk = SURVIVAL.time >= SURVIVAL.time[SURVIVAL.event, None]
    expected = np.zeros(ROW_COUNT)
    for _ in range(10):
        hazards = is_at_risk * np.exp(expected)
        expected_events = (hazards / hazards.sum(axis=1, keepdims=True)).sum(axis=0)
        residuals = SURVIVAL.event - expected_events
        leaves = DecisionTreeRegressor(max_depth=2, min_samples_leaf=5).fit(X, residuals).apply(X)
        steps = np.bincount(leaves, residuals) / (np.bincount(leaves, expected_events) + 1)
        expected += 0.05 * steps[leaves]
    np.testing.assert_allclose(run_boosting(SURVIVAL, 10, 1), expected, atol=1e-9)


def test_boosting_stops_early_on_noise():
    assert estimators.SurvivalBoosting().fit(X[:, 2:], SURVIVAL).tree_count_ < 30
    assert estimators.SurvivalBoosting().fit(X, SURVIVAL).tree_count_ > 30


def test_sign_model_matches_definition():
    # Column 6 is dropped for its correlation with column 0, and column 7 is constant.
    frame = pd.DataFrame(np.column_stack([X * 3 + 5, X[:, 0] + 0.3 * X[:, 2], np.ones(ROW_COUNT)]))
    concordances = frame.apply(
        lambda values: concordance_index(SURVIVAL.time, -values, SURVIVAL.event)
    )
    assert np.flatnonzero(abs(concordances - 0.5) >= 0.1).tolist() == [0, 1, 6]
    z_scores = (frame - frame.mean()) / frame.std()
    expected = z_scores[0] - z_scores[1]
    coefficients, intercept = fit_sign_model(frame.to_numpy(), SURVIVAL, 0.7, 0.6)
    np.testing.assert_allclose(frame @ coefficients + intercept, expected / expected.std(ddof=0))


def test_icare_draws_mandatory_columns():
    estimator = estimators.SurvivalIcare(1, max_features=1, mandatory_indices=[0, 1])
    assert np.sign(estimator.fit(X, SURVIVAL).coef_[:2]).tolist() == [1, -1]


def test_icare_without_predictive_column_is_constant():
    estimator = estimators.Icare(5, min_concordance=1).fit(X, BINARY)
    assert not estimator.active_mask.any()
    np.testing.assert_allclose(expit(estimator.predict_scores(X)), BINARY.event.mean(), atol=1e-6)


@pytest.mark.parametrize("estimator", CLASSIFIERS + SURVIVAL_MODELS, ids=get_class_name)
def test_scores_are_calibrated_on_new_patients(estimator):
    is_survival = estimator in SURVIVAL_MODELS
    X_test, binary, survival = simulate_cohort(1500, 1)
    # One cohort of 300 patients determines the slope only to about 0.17.
    cohorts = (simulate_cohort(300, seed) for seed in range(2, 7))
    fits = (clone(estimator).fit(X_train, outcomes[is_survival]) for X_train, *outcomes in cohorts)
    coefficients = []
    for fitted in fits:
        scores = fitted.predict_scores(X_test)
        assert np.corrcoef(scores, X_test[:, 0] - X_test[:, 1])[0, 1] > 0.85
        if is_survival:
            coefficients.append([0, *estimators.CoxModel(0).fit(scores[:, None], survival).coef_])
        else:
            coefficients.append(Logit(binary.event, add_constant(scores)).fit(disp=0).params)
    assert np.mean(coefficients, axis=0) == pytest.approx([0, 1], abs=0.2)


@pytest.mark.parametrize(
    "estimator", [estimators.RandomForest(100), *CLASSIFIERS], ids=get_class_name
)
def test_repeated_rows_do_not_leak_into_training_scores(estimator):
    patients = np.repeat(ROWS[:100], 4)
    noise = np.random.default_rng(0).normal(size=(100, 50))
    outcome = Outcome(BINARY.event[patients], clusters=patients)
    scores = clone(estimator).fit(noise[patients], outcome).training_scores_
    assert roc_auc_score(outcome.event, scores) < 0.65


@pytest.mark.parametrize("row_count", [8, ROW_COUNT])
@pytest.mark.parametrize("estimator", CLASSIFIERS + SURVIVAL_MODELS, ids=get_class_name)
def test_onnx_scores_equal_estimator_scores(estimator, row_count):
    outcome = COMPETING if estimator in SURVIVAL_MODELS else WEIGHTED
    fitted = clone(estimator).fit(X[:row_count], outcome[ROWS[:row_count]])
    actual = GraphPredictor(onnx=export_estimator(fitted, 6))(X)
    np.testing.assert_allclose(actual, fitted.predict_scores(X), atol=1e-10)
