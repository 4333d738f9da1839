"""`train_model`, `validate_model` and `write_report` on DataFrames."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import radiomics_outcome as ro
from radiomics_outcome.api import study
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts import model_files
from studies import SURVIVAL, load_reduced_recipe, read_metrics, read_report_page, write_discs
from support import simulate_survival_columns

VOLUME, MEAN, CONTRAST = (
    f"original_{name}" for name in ("shape_VoxelVolume", "firstorder_Mean", "glcm_Contrast")
)
OUTCOME = {"time": "days", "event": "died"}
COX = OUTCOME | {"recipe": "cox"}


class MeanDifferenceClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for which no ONNX converter exists."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.weights_ = X[y == self.classes_[1]].mean(axis=0) - X[y == self.classes_[0]].mean(
            axis=0
        )
        return self

    def predict_proba(self, X):
        probabilities = 1 / (1 + np.exp(-X @ self.weights_))
        return np.column_stack([1 - probabilities, probabilities])


@pytest.fixture(autouse=True)
def working_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def simulate_frames(seed=0, patient_count=90):
    """Return the features and the clinical table, indexed by id. `MEAN` predicts both outcomes."""
    frame = pd.DataFrame(simulate_survival_columns(patient_count, seed=seed)).set_index("id")
    features = pd.DataFrame(
        {VOLUME: np.exp(9 + frame["noise0"]), MEAN: frame["signal"], CONTRAST: frame["noise1"]}
    )
    clinical = frame[["days", "died"]].assign(
        age=(60 + 8 * frame["noise2"]).round(),
        relapse=(frame["signal"] + frame["noise2"] > 0).astype(int),
    )
    return features, clinical


def write_frames(features, clinical):
    features.to_csv("features.csv")
    clinical.to_csv("clinical.csv")
    return "--features", "features.csv", "--clinical", "clinical.csv"


def test_training_matches_command_line(run, tmp_path):
    features, clinical = simulate_frames()
    options = "--input", "age", "--recipe", "cox", "--out", "m.romodel", "--report", "report"
    run("train", *write_frames(features, clinical), *SURVIVAL, *options)
    result = ro.train_model(features, clinical=clinical, **COX, inputs="age", name="m")
    assert json.loads(json.dumps(result.metrics)) == read_metrics()
    ro.save_model(result.model, "api.romodel")
    assert (tmp_path / "api.romodel").read_bytes() == (tmp_path / "m.romodel").read_bytes()
    ro.write_report(result, "api-report")
    assert read_report_page("api-report") == read_report_page()


def test_validation_matches_command_line(run):
    features, clinical = simulate_frames()
    model = ro.train_model(features, clinical=clinical, **COX, model_path="m.romodel").model
    features, clinical = simulate_frames(1)
    options = "--model", "m.romodel", "--compare", "age", "--report", "report"
    run("validate", *write_frames(features, clinical), *SURVIVAL, *options)
    for source in (model, "m.romodel"):
        result = ro.validate_model(source, features, clinical=clinical, **OUTCOME, compare=["age"])
        assert json.loads(json.dumps(result.metrics)) == read_metrics()
    expected = ro.predict_risk(model, features)
    assert result.predictions["score"].to_dict() == expected["score"].to_dict()
    assert result.predictions["group"].to_dict() == expected["group"].to_dict()


def test_nothing_is_written_without_output_paths(tmp_path):
    features, clinical = simulate_frames()
    model = ro.train_model(features, clinical=clinical, **COX).model
    features, clinical = simulate_frames(1)
    ro.validate_model(model, features, clinical=clinical, **OUTCOME)
    assert list(tmp_path.iterdir()) == []


def test_cohort_validation_writes_no_cache_without_output_paths(tmp_path):
    cohort = write_discs(tmp_path, 24)
    (tmp_path / "typed.yaml").write_text(
        "learner: logistic\nintercept: 0\nprotocol: liu-2021\n"
        "weights: {CT.GTVp.original_firstorder_Mean: 1, CT.GTVp.original_shape2D_PixelSurface: 0}"
    )
    paths = set(tmp_path.rglob("*"))
    result = ro.validate_model("typed.yaml", cohort=cohort, label="ill", jobs=1)
    assert result.metrics["patients"] == 24
    assert set(tmp_path.rglob("*")) == paths


def test_predictions_reproduce_cross_validated_auc():
    features, clinical = simulate_frames()
    result = ro.train_model(features[::-1], clinical=clinical, label="relapse", recipe="logistic")
    predictions = result.predictions.join(clinical["relapse"])
    for _, repeat in predictions.groupby("repeat"):
        assert sorted(repeat.index) == sorted(features.index)
        assert set(repeat["fold"]) == set(range(5))
    folds = [fold for _, fold in predictions.groupby(["repeat", "fold"])]
    assert len(folds) == 15
    aucs = [roc_auc_score(fold["relapse"], fold["score"]) for fold in folds]
    pair_counts = [fold["relapse"].value_counts().prod() for fold in folds]
    assert np.average(aucs, weights=pair_counts) == pytest.approx(result.metrics["auc"]["value"])


def test_retest_dataframe_matches_file():
    features, clinical = simulate_frames()
    retest = features * np.random.default_rng(0).normal(1, [0.01, 0.02, 0.9], features.shape)
    retest.to_csv("retest.csv")
    recipe = load_reduced_recipe("cox", selection=[{"method": "stability", "keep": 2}])
    from_frame, from_file = (
        ro.train_model(features, clinical=clinical, **OUTCOME, recipe=recipe, retest=source)
        for source in (retest, ["retest.csv"])
    )
    assert from_frame.metrics == from_file.metrics
    assert [source.name for source in from_frame.model.inputs] == [VOLUME, MEAN]


def test_sklearn_classifier_is_validated_and_saved():
    features, clinical = simulate_frames()
    classifier = LogisticRegression()
    result = ro.train_model(
        features, clinical=clinical, label="relapse", estimator=classifier, model_path="m.romodel"
    )
    expected = ro.train_model(
        features, clinical=clinical, label="relapse", recipe="logistic"
    ).metrics["auc"]
    assert result.metrics["auc"] == pytest.approx(expected, abs=0.05)
    assert not hasattr(classifier, "coef_")
    scores = ro.predict_risk(ro.load_model("m.romodel"), features)["score"]
    assert scores.corr(features[MEAN]) > 0.9


def test_unexportable_classifier_is_validated_but_not_saved(tmp_path):
    features, clinical = simulate_frames()
    arguments = {"clinical": clinical, "label": "relapse", "estimator": MeanDifferenceClassifier()}
    result = ro.train_model(features, **arguments)
    assert result.metrics["auc"]["low"] > 0.5
    assert any("ONNX" in warning for warning in result.warnings)
    with pytest.raises(InputError, match="ONNX"):
        ro.save_model(result.model, "m.romodel")
    with pytest.raises(InputError, match="ONNX"):
        ro.train_model(features, **arguments, model_path="m.romodel", report_directory="report")
    assert read_metrics()["auc"] == result.metrics["auc"]
    assert {path.name for path in tmp_path.iterdir()} == {"report", "report.rerun-inputs"}
    features, clinical = simulate_frames(1)
    external = ro.validate_model(result.model, features, clinical=clinical, label="relapse")
    assert external.metrics["auc"]["low"] > 0.5


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"label": "relapse", "recipe": "cox"}, "needs `time` and `event`"),
        (OUTCOME | {"estimator": LogisticRegression()}, "or a `horizon`"),
        (OUTCOME | {"use": "clinical"}, "column with `inputs`"),
    ],
)
def test_errors_name_python_parameters(arguments, expected_message):
    features, clinical = simulate_frames()
    with pytest.raises(InputError, match=expected_message):
        ro.train_model(features, clinical=clinical, **arguments)


def test_validation_loads_model_once(monkeypatch):
    features, clinical = simulate_frames()
    ro.train_model(features, clinical=clinical, **COX, model_path="m.romodel")
    load_model, loaded_names = model_files.load_model, []

    def record_load(name):
        loaded_names.append(name)
        return load_model(name)

    monkeypatch.setattr(model_files, "load_model", record_load)
    features, clinical = simulate_frames(1)
    ro.validate_model("m.romodel", features, clinical=clinical, **OUTCOME, model_path="v.romodel")
    assert loaded_names == ["m.romodel"]
    assert [validation.external for validation in load_model("v.romodel").validations] == [
        False,
        True,
    ]


def test_progress_callback_reaches_total():
    features, clinical = simulate_frames()
    steps = []
    ro.train_model(features, clinical=clinical, **COX, progress=lambda *step: steps.append(step))
    assert steps == [(completed_count, 16) for completed_count in range(17)]


def test_import_loads_no_numerical_library():
    script = f"import sys, {study.__name__}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "pandas", "sklearn"}.isdisjoint(modules)
