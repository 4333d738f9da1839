"""A user's own scikit-learn classifier, from `train_model` to a model file."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from radiomics_outcome.api.study import train_model, write_report
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.estimators.sklearn_adapter import (
    SklearnClassifierAdapter,
    create_classifier_recipe,
)
from radiomics_outcome.io.artifacts.model_files import load_model, serialise_model
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.model import is_high
from radiomics_outcome.model.unexported import UnexportedPredictor
from studies import read_report_page
from support import read_rows, run_without_modules, simulate_survival_columns, write_table

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(120, 4))
X_TEST = RANDOM.normal(size=(300, 4))
OUTCOME = Outcome(RANDOM.logistic(size=120) < 2 * X[:, 0])
WEIGHTED_OUTCOME = Outcome(OUTCOME.event, weights=RANDOM.uniform(1, 5, 120))
TERM_NAMES = list("abcd")


class CustomClassifier(LogisticRegression):
    """skl2onnx has no converter for a subclass."""


@pytest.fixture
def train_classifier(tmp_path, monkeypatch):
    def train_classifier(classifier, **options):
        columns = simulate_survival_columns(100, effect=2)
        del columns["days"]
        write_table(tmp_path / "table.csv", columns)
        (tmp_path / "recipe.yaml").write_text("learner: logistic\nrepeats: 1")
        options = {"recipe": "recipe.yaml", "name": "test", "progress": False} | options
        return train_model("table.csv", label="died", estimator=classifier, **options)

    monkeypatch.chdir(tmp_path)
    return train_classifier


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        GaussianNB(),
        KNeighborsClassifier(),
        RandomForestClassifier(20),
        GradientBoostingClassifier(n_estimators=20),
        CalibratedClassifierCV(SVC()),
        make_pipeline(PCA(2), LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [0.1, 1]}),
    ],
    ids=lambda classifier: type(classifier).__name__,
)
def test_export_matches_predict_proba(classifier):
    adapter = SklearnClassifierAdapter(classifier).fit_validated(X, OUTCOME)
    predictor = adapter.to_predictor(TERM_NAMES)
    assert not isinstance(predictor, UnexportedPredictor), predictor.export_error
    expected = adapter.classifier_.predict_proba(X_TEST)[:, 1]
    np.testing.assert_allclose(expit(predictor(X_TEST)), expected, atol=1e-5)


def test_export_check_detects_mismatch():
    adapter = SklearnClassifierAdapter(LogisticRegression()).fit_validated(X, OUTCOME)
    adapter.classifier_.predict_proba = lambda rows: np.full((len(rows), 2), 0.5)
    assert "export check failed" in adapter.to_predictor(TERM_NAMES).export_error


def test_tied_scores_keep_their_risk_group_after_export():
    adapter = SklearnClassifierAdapter(RandomForestClassifier(10)).fit_validated(X, OUTCOME)
    scores, exported_scores = (
        adapter.predict_scores(X_TEST),
        adapter.to_predictor(TERM_NAMES)(X_TEST),
    )
    for cut_off in np.unique(scores):
        actual = is_high(exported_scores, adapter.adjust_cut_off(cut_off))
        np.testing.assert_array_equal(actual, is_high(scores, cut_off))


@pytest.mark.parametrize(
    "classifier",
    [
        LogisticRegression(),
        make_pipeline("passthrough", LogisticRegression()),
        GridSearchCV(LogisticRegression(), {"C": [1]}),
    ],
)
def test_censoring_weights_reach_classifier(classifier):
    adapter = SklearnClassifierAdapter(classifier).fit_validated(X, WEIGHTED_OUTCOME)
    expected = LogisticRegression().fit(X, OUTCOME.event, WEIGHTED_OUTCOME.weights)
    np.testing.assert_allclose(adapter.predict_scores(X), expected.decision_function(X), atol=0.01)


@pytest.mark.parametrize(
    ("classifier", "error_message"),
    [
        (KNeighborsClassifier(), "takes no sample_weight"),
        (make_pipeline(PCA(9), GaussianNB()), "failed to fit to 120 patients and 4 terms"),
    ],
)
def test_unfittable_classifier_refused(classifier, error_message):
    with pytest.raises(InputError, match=error_message):
        SklearnClassifierAdapter(classifier).fit_validated(X, WEIGHTED_OUTCOME)


@pytest.mark.parametrize(
    ("classifier", "recipe", "error_message"),
    [
        ("forest", "logistic", "must be a scikit-learn classifier, got str"),
        (LinearRegression(), "logistic", "must be a scikit-learn classifier"),
        (GaussianNB, "logistic", "give an instance"),
        (SVC(), "logistic", "has no predict_proba"),
        (GaussianNB(), "cox", "is for survival times"),
        (GaussianNB(), "huynh-m7", "is for images"),
    ],
)
def test_invalid_classifier_refused(classifier, recipe, error_message):
    with pytest.raises(InputError, match=error_message):
        create_classifier_recipe(classifier, load_recipe(recipe))


def test_saved_classifier_scores_without_sklearn(train_classifier):
    classifier = RandomForestClassifier(10)
    result = train_classifier(classifier, model_path="m.romodel", report_directory="report")
    assert result.metrics["auc"]["value"] > 0.75
    assert "RandomForestClassifier(n_estimators=10)" in read_report_page()
    assert not hasattr(classifier, "classes_")
    assert serialise_model(train_classifier(classifier).model) == serialise_model(result.model)

    arguments = ["predict", "--features", "table.csv", "--model", "m.romodel", "--out", "risk.csv"]
    run_without_modules(["sklearn", "skl2onnx", "onnx"], *arguments, check=True)
    input_names = [source.name for source in load_model("m.romodel").inputs]
    expected = result.model.score_inputs(pd.read_csv("table.csv")[input_names].to_numpy())
    assert [float(row["score"]) for row in read_rows("risk.csv")] == pytest.approx(expected)


def test_cut_off_uses_out_of_fold_scores(train_classifier):
    model = train_classifier(DecisionTreeClassifier(min_samples_leaf=3)).model
    assert model.refitted_percentiles not in (None, model.percentiles)


def test_unexportable_classifier_is_validated_but_not_saved(train_classifier, tmp_path):
    result = train_classifier(CustomClassifier())
    assert result.metrics["auc"] == train_classifier(LogisticRegression()).metrics["auc"]
    write_report(result, "report")
    with pytest.raises(InputError, match=r"cannot be saved.*CustomClassifier.*Unable to find"):
        serialise_model(result.model)
    with pytest.raises(InputError, match="cannot be saved"):
        train_classifier(CustomClassifier(), model_path="m.romodel")
    assert not (tmp_path / "m.romodel").exists()
