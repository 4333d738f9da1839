"""The estimators and their tuning, against scikit-learn, statsmodels and onnxruntime."""

import warnings

import numpy as np
import onnx
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from statsmodels.api import Logit, add_constant
from statsmodels.duration.hazard_regression import PHReg

from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.estimators.forest import RandomForest
from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.estimators.onnx_graph import export_estimator
from radiomics_outcome.estimators.perceptron import MultilayerPerceptron
from radiomics_outcome.estimators.tree_kernels import TreeGrower, predict_tree_values
from radiomics_outcome.metrics.classification import compute_weighted_score
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.predictors import GraphPredictor
from radiomics_outcome.model.recipe import Recipe
from radiomics_outcome.preprocessing.preprocessor import standardise_columns
from radiomics_outcome.training.tuning import tune_hyperparameters

RANDOM = np.random.default_rng(0)
X = standardise_columns(RANDOM.normal(size=(150, 8)) + RANDOM.normal(size=(150, 1)))
X_TEST = RANDOM.normal(size=(200, 8))
EVENT_TIMES = RANDOM.exponential(np.exp(X[:, 1] - X[:, 0]))
BINARY_OUTCOME, SURVIVAL_OUTCOME = (
    Outcome(EVENT_TIMES < 0.7),
    Outcome(EVENT_TIMES < 2, np.minimum(EVENT_TIMES, 2)),
)
WEIGHTED_OUTCOME = Outcome(BINARY_OUTCOME.event, weights=RANDOM.uniform(1, 3, 150))


@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("outcome", [BINARY_OUTCOME, WEIGHTED_OUTCOME], ids=["plain", "weighted"])
def test_elastic_net_matches_sklearn(outcome, l1_ratio):
    saga = LogisticRegression(C=0.2, l1_ratio=l1_ratio, solver="saga", tol=1e-11, max_iter=10**5)
    saga.fit(X, outcome.event, outcome.weights)
    estimator = LinearModel(5, l1_ratio).fit(X, outcome)
    np.testing.assert_allclose(
        estimator.predict_scores(X_TEST), saga.decision_function(X_TEST), atol=1e-4
    )
    assert ((estimator.coef_ == 0) == (saga.coef_[0] == 0)).all()


def test_elastic_net_converges_on_wide_correlated_data():
    X_wide = standardise_columns(np.repeat(X[:50], 20, axis=1) + RANDOM.normal(0, 0.2, (50, 160)))
    saga = LogisticRegression(C=1, l1_ratio=0.2, solver="saga", tol=1e-9, max_iter=10**5)
    saga.fit(X_wide, BINARY_OUTCOME.event[:50])
    np.testing.assert_allclose(
        LinearModel(1, 0.2).fit(X_wide, BINARY_OUTCOME[:50]).coef_, saga.coef_[0], atol=1e-4
    )


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_cox_elastic_net_meets_kkt_conditions(l1_ratio):
    tied_outcome = Outcome(SURVIVAL_OUTCOME.event, np.ceil(SURVIVAL_OUTCOME.time * 10))
    weights = LinearModel(8, l1_ratio).fit(X, tied_outcome).coef_
    gradient = PHReg(tied_outcome.time, X, tied_outcome.event, ties="efron").score(weights)
    gradient -= 8 * (1 - l1_ratio) * weights
    assert 0 < np.count_nonzero(weights) < 8
    np.testing.assert_allclose(
        gradient[weights != 0], 8 * l1_ratio * np.sign(weights[weights != 0]), atol=1e-4
    )
    assert (np.abs(gradient[weights == 0]) <= 8 * l1_ratio).all()


def test_unpenalised_fit_matches_statsmodels():
    logistic = LinearModel(0).fit(X, BINARY_OUTCOME)
    expected = Logit(BINARY_OUTCOME.event, add_constant(X)).fit(disp=0).params
    np.testing.assert_allclose([logistic.intercept_, *logistic.coef_], expected, atol=1e-6)
    expected = PHReg(SURVIVAL_OUTCOME.time, X, SURVIVAL_OUTCOME.event, ties="efron").fit().params
    np.testing.assert_allclose(LinearModel(0).fit(X, SURVIVAL_OUTCOME).coef_, expected, atol=1e-6)
    assert logistic.penalty_ == 0


def test_separation_falls_back_to_low_penalty():
    estimator = LinearModel(0).fit(X, Outcome(X[:, 0] > 0))
    assert estimator.penalty_ == 1
    assert np.abs(estimator.coef_).max() < 10


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_fit_keeps_low_penalty_coefficient(l1_ratio):
    estimator = LinearModel(1e9, l1_ratio, low_penalty_indices=[1]).fit(X, SURVIVAL_OUTCOME)
    univariate_coefficient = LinearModel(1).fit(X[:, [1]], SURVIVAL_OUTCOME).coef_[0]
    np.testing.assert_allclose(estimator.coef_, univariate_coefficient * np.eye(8)[1], atol=1e-5)


def test_tree_matches_sklearn():
    weights, X_rounded = WEIGHTED_OUTCOME.weights, X.round(1)
    nodes, roots, importance = TreeGrower(X_rounded, 8, 3).grow_trees(
        BINARY_OUTCOME.event, weights[None], RANDOM
    )
    reference = DecisionTreeClassifier(max_depth=3, min_samples_split=2).fit(
        X_rounded, BINARY_OUTCOME.event, weights
    )
    actual = predict_tree_values(X_rounded, roots, *nodes)[0]
    np.testing.assert_allclose(actual, reference.predict_proba(X_rounded)[:, 1], atol=1e-12)
    assert importance[:2] == pytest.approx(reference.feature_importances_[:2], abs=0.05)


def test_forest_approximates_sklearn():
    reference = RandomForestClassifier(2000, oob_score=True, random_state=0).fit(
        X, BINARY_OUTCOME.event
    )
    estimator = RandomForest(8000).fit(X, BINARY_OUTCOME)
    assert (
        np.abs(
            expit(estimator.predict_scores(X_TEST)) - reference.predict_proba(X_TEST)[:, 1]
        ).mean()
        < 0.025
    )
    assert (
        np.abs(expit(estimator.training_scores_) - reference.oob_decision_function_[:, 1]).mean()
        < 0.035
    )
    np.testing.assert_allclose(
        estimator.feature_importances_, reference.feature_importances_, atol=0.012
    )


def test_perceptron_loss_matches_sklearn():
    with warnings.catch_warnings(action="ignore"):
        reference = [
            MLPClassifier([2], solver="lbfgs", alpha=0.02 * 150, random_state=n).fit(
                X, BINARY_OUTCOME.event
            )
            for n in range(5)
        ]
    estimator = MultilayerPerceptron(0.02, 2).fit(X, BINARY_OUTCOME)
    squares = (
        np.square(estimator.hidden_weights_).sum() + np.square(estimator.output_weights_).sum()
    )
    loss = (
        metrics.log_loss(BINARY_OUTCOME.event, expit(estimator.training_scores_)) + 0.01 * squares
    )
    assert loss == pytest.approx(min(network.loss_ for network in reference), rel=0.02)


def tune_estimator(outcome=BINARY_OUTCOME, **recipe):
    return tune_hyperparameters(Recipe(name="test", **recipe), X, outcome, [])


def test_svm_matches_sklearn_and_is_calibrated():
    estimator, _ = tune_estimator(learner="svm", penalty=0.5, gamma=0.4)
    reference = SVC(C=2, gamma=0.05, class_weight="balanced").fit(X, BINARY_OUTCOME.event)
    assert (
        np.corrcoef(estimator.predict_scores(X_TEST), reference.decision_function(X_TEST))[0, 1]
        > 0.99999
    )
    assert expit(estimator.training_scores_).mean() == pytest.approx(
        BINARY_OUTCOME.event.mean(), abs=0.03
    )


@pytest.mark.parametrize("ensemble", [False, True])
@pytest.mark.parametrize("name", ["logistic", "forest", "svm", "mlp"])
def test_onnx_export_matches_scores(name, ensemble):
    estimator, _ = tune_estimator(WEIGHTED_OUTCOME, learner=name, ensemble=ensemble)
    graph = GraphPredictor(onnx=export_estimator(estimator, 8))
    np.testing.assert_allclose(graph(X_TEST), estimator.predict_scores(X_TEST), atol=1e-9)


def test_onnx_export_of_single_leaf_tree():
    forest = RandomForest(30).fit(X[:3], Outcome(np.array([True, False, False])))
    assert (forest.nodes_.feature[forest.roots_] < 0).any()
    np.testing.assert_allclose(
        GraphPredictor(onnx=export_estimator(forest, 8))(X_TEST), forest.predict_scores(X_TEST)
    )


def test_weighted_score_matches_definition():
    train_scores, scores, train_events, test_events = (
        X[:100, 0],
        X[100:, 0],
        BINARY_OUTCOME.event[:100],
        BINARY_OUTCOME.event[100:],
    )
    expected = (
        metrics.roc_auc_score(test_events, scores)
        + metrics.matthews_corrcoef(test_events, scores > 0)
        + metrics.f1_score(test_events, scores > 0)
        + 0.75 * metrics.f1_score(~test_events, scores <= 0)
        + 0.5 * metrics.f1_score(train_events, train_scores > 0) ** 0.5
    )
    assert compute_weighted_score(
        BINARY_OUTCOME[:100], train_scores, BINARY_OUTCOME[100:], scores
    ) == pytest.approx(expected)


def test_tuning_matches_grid_search():
    splits, penalties = create_stratified_folds(BINARY_OUTCOME, 4, 1, 0), [3000, 100, 0.1]
    search = GridSearchCV(
        LogisticRegression(tol=1e-10), {"C": np.divide(1, penalties)}, scoring="roc_auc", cv=splits
    ).fit(X, BINARY_OUTCOME.event)
    estimator, settings = tune_estimator(
        learner="logistic", penalty=penalties, ensemble=True, inner_folds=4
    )
    assert settings["penalty"] == penalties[search.best_index_]
    members = (
        search.best_estimator_.fit(X[rows], BINARY_OUTCOME.event[rows]) for rows, _ in splits
    )
    expected = np.mean([member.predict_proba(X_TEST)[:, 1] for member in members], axis=0)
    np.testing.assert_allclose(expit(estimator.predict_scores(X_TEST)), expected, atol=1e-4)


def test_refinement_searches_between_grid_neighbours():
    def search_penalties(penalties):
        return penalties[
            GridSearchCV(
                LogisticRegression(tol=1e-10),
                {"C": np.divide(1, penalties)},
                scoring="roc_auc",
                cv=create_stratified_folds(BINARY_OUTCOME, 4, 1, 0),
            )
            .fit(X, BINARY_OUTCOME.event)
            .best_index_
        ]

    grid = [1e5, 30, 1, 1e-4]
    index = grid.index(search_penalties(grid))
    expected = search_penalties(np.linspace(grid[max(index - 1, 0)], grid[min(index + 1, 3)], 7))
    assert expected not in grid
    _, settings = tune_estimator(learner="logistic", penalty=grid, refine=7, inner_folds=4)
    assert settings["penalty"] == pytest.approx(expected)


def test_onnx_root_branches_have_distinct_ids():
    """onnxruntime 1.23 treats a root whose branches have equal ids as a leaf."""
    forest = RandomForest(200).fit(X_TEST[:12], Outcome(np.arange(12) < 2))
    ensemble = onnx.load_from_string(export_estimator(forest, 8)).graph.node[0]
    attributes = {attribute.name: np.array(attribute.ints) for attribute in ensemble.attribute}
    has_equal_ids = attributes["nodes_truenodeids"] == attributes["nodes_falsenodeids"]
    assert not has_equal_ids[attributes["tree_roots"]].any()
