"""Adding an estimator takes one file and one registry line, and inference imports none of them."""

import subprocess
import sys
from pathlib import Path

import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import list_presets, load_recipe
from radiomics_outcome.model.estimator_registry import ESTIMATORS, EstimatorEntry
from radiomics_outcome.model.recipe import Recipe
from studies import read_metrics, read_report_page
from support import ROOT, read_rows, run_without_modules, simulate_survival_columns

CENTROID_SOURCE = """
from radiomics_outcome.estimators.base import BinaryClassifier, EstimatorSettings


class CentroidSettings(EstimatorSettings):
    shrinkage: float | list[float] = [0.0, 0.2]


class ShrunkenCentroid(BinaryClassifier):
    settings_schema = CentroidSettings
    description = "a shrunken centroid classifier"

    def __init__(self, shrinkage=0.0, random_state=0):
        self.shrinkage = shrinkage
        self.random_state = random_state

    def fit_validated(self, X, outcome):
        difference = X[outcome.event].mean(axis=0) - X[~outcome.event].mean(axis=0)
        self.coef_ = difference - difference.clip(-self.shrinkage, self.shrinkage)
        self.training_scores_ = self.predict_scores(X)
        return self

    def predict_scores(self, X):
        return X @ self.coef_

    def add_to_onnx_graph(self, graph, input_name):
        return graph.add_affine(input_name, self.coef_[:, None], 0)
"""


@pytest.fixture
def centroid_learner(tmp_path, monkeypatch):
    (tmp_path / "centroid.py").write_text(CENTROID_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(ESTIMATORS, "centroid", EstimatorEntry("centroid", "ShrunkenCentroid"))
    yield "centroid"
    sys.modules.pop("centroid", None)


@pytest.mark.parametrize("ensemble", [False, True])
def test_registered_estimator_trains_and_scores(centroid_learner, train, run, ensemble):
    columns = simulate_survival_columns(100, effect=2)
    del columns["days"]
    recipe = f"learner: {centroid_learner}\nshrinkage: [0.1, 99]\nrepeats: 1\nensemble: {ensemble}"
    train(columns, outcome=("--label", "died"), recipe=recipe)
    assert read_metrics()["auc"]["value"] > 0.8
    assert "The model was a shrunken centroid classifier" in read_report_page()

    del sys.modules["centroid"]
    model = load_model("m.romodel")
    assert model.recipe.settings == {"shrinkage": [0.1, 99]}
    assert model.settings == {"shrinkage": 0.1}
    run("predict", "--features", "table.csv", "--model", "m.romodel", "--out", "risk.csv")
    assert sum(row["group"] == "high" for row in read_rows("risk.csv")) == 50
    assert "centroid" not in sys.modules


def test_registered_estimator_owns_its_settings(centroid_learner):
    def parse_recipe(**settings):
        return Recipe.parse({"name": "test", "learner": centroid_learner} | settings, "test.yaml")

    assert parse_recipe().grid == {"shrinkage": [0, 0.2]}
    with pytest.raises(InputError, match="at shrinkage: Input should be a valid number"):
        parse_recipe(shrinkage="strong")
    with pytest.raises(InputError, match="did you mean 'shrinkage'"):
        parse_recipe(shrinkge=1)
    with pytest.raises(InputError, match="has no setting 'trees'"):
        parse_recipe(trees=5)


@pytest.mark.parametrize("name", list_presets("recipe"))
def test_recipe_round_trip(name):
    recipe = load_recipe(name)
    document = recipe.model_dump()
    assert "settings" not in document
    assert Recipe.model_validate(document) == recipe == recipe.override_use(None)


def test_stored_models_open_without_training_imports():
    model_paths = [str(path) for path in Path(ROOT, "Testing/formats").glob("*/*.romodel")]
    program = f"""
import sys
from radiomics_outcome.io.artifacts.model_files import load_model
for path in {model_paths!r}:
    load_model(path)
assert not {{"sklearn", "torch"}} & sys.modules.keys()"""
    assert model_paths
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT / "RadiomicsOutcome")


def test_recipes_are_listed_without_sklearn():
    assert "huynh-m7" in run_without_modules(["sklearn", "torch"], "list", check=True).stdout
