"""The estimator of the recipe auto, on simulated data with a known model."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from statsmodels.duration.hazard_regression import PHReg

from radiomics_outcome.estimators.auto import AutoClassifier, AutoModel, AutoSurvivalModel
from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.estimators.increments import InnerFolds, fit_baseline, fit_tree_increment
from radiomics_outcome.metrics.concordance import compute_column_concordances
from radiomics_outcome.metrics.outcome import Outcome

OUTCOME_KINDS = ["binary", "survival", "competing"]


def simulate_outcome(kind, true_scores, rng):
    row_count = len(true_scores)
    if kind == "binary":
        return Outcome(rng.random(row_count) < expit(true_scores))
    event_times = rng.exponential(np.exp(-true_scores))
    end_times = rng.uniform(0.3, 3, row_count)
    event = event_times <= end_times
    competing = ~event & (rng.random(row_count) < 0.4) if kind == "competing" else None
    return Outcome(event, np.minimum(event_times, end_times), competing)


@pytest.mark.parametrize("kind", OUTCOME_KINDS)
def test_single_strong_feature_is_not_diluted(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1160, 301))
    outcome, train, test = (
        simulate_outcome(kind, 2 * X[:, 7], rng),
        np.arange(160),
        np.arange(160, 1160),
    )
    model = AutoModel(volume_indices=[0]).fit_validated(X[train], outcome[train])
    scores = np.column_stack([model.predict_scores(X[test]), X[test, 7]])
    concordance, true_concordance = compute_column_concordances(outcome[test], scores)
    assert concordance > max(0.8, true_concordance - 0.02)
    assert model.choice_.increments == ["sparse"]
    assert np.abs(model.coef_).argmax() == 7


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_noise_features_are_rarely_added(kind):
    models = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(150, 60))
        outcome = simulate_outcome(kind, X[:, 0] + X[:, 1], rng)
        models.append(AutoModel(100, [0], [1]).fit_validated(X, outcome))
    assert sum(model.is_whole_baseline for model in models) >= 5


def test_baseline_matches_reference_regressions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    outcome = simulate_outcome("binary", X @ [1, -0.5], rng)
    model = AutoClassifier(0, clinical_indices=[0, 1]).fit_validated(X, outcome)
    reference = LogisticRegression(C=1 / model.penalty_, tol=1e-10).fit(X, outcome.event)
    assert model.predict_scores(X) == pytest.approx(reference.decision_function(X), abs=1e-4)

    outcome = simulate_outcome("survival", X @ [1, -0.5], rng)
    model = AutoSurvivalModel(0, clinical_indices=[0, 1]).fit_validated(X, outcome)
    likelihood = PHReg(outcome.time, X, outcome.event, ties="efron")
    assert likelihood.score(model.coef_) == pytest.approx(model.penalty_ * model.coef_, abs=1e-4)


@pytest.mark.parametrize("kind", ["binary", "survival"])
def test_linear_average_recovers_coefficients(kind):
    rng = np.random.default_rng(0)
    X, coefficients = rng.normal(size=(1500, 8)), np.array([0.8, 0.5, -0.7, 0.4, 0, 0, 0, 0])
    X[:, 2] = 0.6 * X[:, 0] + 0.8 * X[:, 2]
    outcome = simulate_outcome(kind, X @ coefficients - 1, rng)
    model = AutoModel(0, [0], [1]).fit_validated(X, outcome)
    assert model.coef_ == pytest.approx(coefficients, abs=0.2)
    assert model.intercept_ == pytest.approx(-1 if kind == "binary" else 0, abs=0.15)
    assert sum(model.choice_.weights.values()) == pytest.approx(1)


def test_trees_are_chosen_for_nonlinear_effect():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 10))
    labels = simulate_outcome("binary", 3 * (np.abs(X[:, 3]) - 0.8), rng).event
    model = AutoClassifier().fit(X[:300], labels[:300])
    assert model.choice_.trees_weight > 0.5
    assert roc_auc_score(labels[300:], model.decision_function(X[300:])) > 0.75


def test_out_of_bag_scores_exclude_whole_patients():
    rng, patients = np.random.default_rng(0), np.arange(60).repeat(3)
    X = rng.normal(size=(60, 30))[patients] + 0.01 * rng.normal(size=(180, 30))
    event = (rng.random(60) < 0.5)[patients]

    def compute_out_of_bag_auc(outcome):
        folds = InnerFolds(X, outcome, create_stratified_folds(outcome, 5, 1, 0))
        trees = fit_tree_increment(folds, fit_baseline(folds, [], [], 0), 200, 0)
        return roc_auc_score(event, trees.out_of_fold_scores)

    assert compute_out_of_bag_auc(Outcome(event)) > 0.9
    assert compute_out_of_bag_auc(Outcome(event, clusters=patients)) < 0.7
