"""Every built-in recipe on noise and on a simulated signal. `make bench` repeats the noise on more seeds."""

import zipfile

import numpy as np
import onnx
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.estimators.onnx_graph import export_estimator
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.metrics.concordance import compute_concordance
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.inputs import Dataset, Input
from radiomics_outcome.model.prediction import compute_contributions, predict
from radiomics_outcome.model.predictors import GraphPredictor
from radiomics_outcome.training import cross_validation, development
from radiomics_outcome.training.pipeline import TrainingData, fit_pipeline
from studies import (
    SURVIVAL,
    TABLE_RECIPES,
    load_reduced_recipe,
    needs_torch,
    read_metrics,
    run_cross_validation,
    simulate_training_data,
)
from support import read_rows, run_without_modules, simulate_survival_columns, write_table

RECIPES = [
    pytest.param(name, marks=needs_torch if "epochs" in load_recipe(name).grid else ())
    for name in TABLE_RECIPES
]
LABEL = ("--label", "died")


@pytest.mark.parametrize("name", RECIPES)
def test_noise_gives_concordance_of_half(name):
    recipe = load_reduced_recipe(name)
    datasets = (simulate_training_data(seed, recipe.is_survival) for seed in range(8))
    values = [run_cross_validation(recipe, *data).validation.concordance.value for data in datasets]
    assert np.mean(values) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("name", RECIPES)
def test_recipe_finds_signal(name):
    recipe = load_reduced_recipe(name)
    data, names = simulate_training_data(0, recipe.is_survival, 200, 40, effect=3)
    baseline_spec = cross_validation.BaselineSpec({"volume alone": ["volume"]}, ["volume alone"])
    result = run_cross_validation(recipe, data, names, baseline_spec)
    assert result.validation.concordance.low > 0.7
    assert result.validation.additions[0].p_value < 0.01
    assert min(result.selection_frequencies[feature] for feature in names[:3]) >= 0.8


@pytest.mark.parametrize("name", RECIPES)
def test_held_out_patient_does_not_leak(name):
    recipe = load_reduced_recipe(name)
    data, names = simulate_training_data(0, True, 80, 12, effect=1)
    data.repeats[0].rows[:] = np.arange(20)
    centre = Dataset([Input(name="site", levels=["a", "b"])], np.arange(80.0)[:, None] % 2)
    outcome = Outcome(
        data.outcome.event, data.outcome.time, horizon=None if recipe.is_survival else 0.6
    )
    data = TrainingData(data.dataset.select_columns(names), outcome, (), centre, data.repeats)
    split = create_stratified_folds(outcome, 5, 1, 0)[0]
    before, test_row = cross_validation.fit_and_predict_fold(data, recipe, split)[1], split[1][0]
    data.dataset.raw[test_row] = data.repeats[0].values[test_row, 0] = 1e6
    outcome.time[test_row], outcome.event[test_row] = 0.01, not outcome.event[test_row]
    after = cross_validation.fit_and_predict_fold(data, recipe, split)[1]
    assert after.cut_off == before.cut_off
    np.testing.assert_array_equal(after.scores[1:], before.scores[1:])


@pytest.mark.parametrize(
    "recipe",
    [
        "learner: cox\nl1_ratio: 1",
        "learner: logistic\nensemble: true",
        "learner: forest",
        "learner: svm\ngamma: 1",
        "learner: mlp\ndecay: 0.03",
        "learner: survival-icare\nmodels: 5\nranks: true",
    ],
)
def test_saved_model_scores_in_new_process(train, recipe, monkeypatch):
    def record_scores(pipeline, data, *arguments, original=development.build_model_fields):
        expected.extend(pipeline.predict_scores(data))
        return original(pipeline, data, *arguments)

    expected, columns = [], simulate_survival_columns(60) | {"sex": ["f", "m", "m"] * 20}
    monkeypatch.setattr(development, "build_model_fields", record_scores)
    outcome = SURVIVAL if "cox" in recipe or "survival" in recipe else (*SURVIVAL, "--horizon", 600)
    train(
        columns,
        "--input",
        "sex",
        outcome=outcome,
        recipe=f"{recipe}\nrepeats: 1\nfeatures: [sig*, no*]",
    )
    predict_arguments = [
        "predict",
        "--features",
        "table.csv",
        "--model",
        "m.romodel",
        "--out",
        "risk.csv",
    ]
    run_without_modules(["sklearn", "onnx", "torch"], *predict_arguments, check=True)
    assert [float(row["score"]) for row in read_rows("risk.csv")] == pytest.approx(
        expected, abs=1e-9
    )


@pytest.fixture
def forest_archive(train, tmp_path):
    columns = simulate_survival_columns(80, effect=3)
    del columns["days"]
    train(columns, outcome=LABEL, recipe="learner: forest\ntrees: 50\nrepeats: 1")
    with zipfile.ZipFile(tmp_path / "m.romodel") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(members):
    with zipfile.ZipFile("other.romodel", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return "other.romodel"


def test_invalid_graph_refused(forest_archive, monkeypatch):

    other_model = LinearModel(1).fit(np.eye(4), Outcome(np.arange(4) < 2))
    for graph, error_message in (
        (forest_archive["graph-1.onnx"][:-99], "graph is damaged"),
        (export_estimator(other_model, 4), "does not reproduce its own worked example"),
    ):
        with pytest.raises(InputError, match=error_message):
            load_model(write_archive(forest_archive | {"graph-1.onnx": graph}))
    with pytest.raises(InputError, match="is damaged"):
        load_model(write_archive({"model.json": forest_archive["model.json"]}))
    monkeypatch.setattr("radiomics_outcome.core.limits.MAX_NETWORK_BYTES", 10**6)
    with pytest.raises(InputError, match="unpacks past the limit"):
        load_model(write_archive(forest_archive | {"graph-1.onnx": bytes(10**6)}))


def test_external_graph_data_refused(tmp_path, monkeypatch):

    monkeypatch.chdir(tmp_path)
    graph = onnx.load_from_string(
        export_estimator(LinearModel(1).fit(np.eye(4), Outcome(np.arange(4) < 2)), 4)
    )
    onnx.save(graph, "split.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    with pytest.raises(InputError, match="damaged"):
        GraphPredictor(onnx=(tmp_path / "split.onnx").read_bytes())(np.eye(4))


def test_forest_contributions_and_overlap_check(forest_archive, run):
    model = load_model("m.romodel")
    prediction = predict(model, np.array([1.5, 0.3, -1, 0.2]))
    contributions = compute_contributions(model, prediction)
    mean_score = model.score_terms(np.zeros((1, 4)))[0]
    assert sum(contributions.values()) == pytest.approx(prediction.score - mean_score)
    assert max(contributions, key=contributions.get) == "signal"
    validation_options = (
        "--features",
        "table.csv",
        "--model",
        "m.romodel",
        *LABEL,
        "--report",
        "again",
    )
    assert "was trained on" in run("validate", *validation_options, succeeds=False)


def test_forest_cut_off_halves_test_patients():
    data, _ = simulate_training_data(0, False, 700, 10, effect=1)
    rare_event_data = TrainingData(
        data.dataset, Outcome(data.outcome.event & (np.arange(700) % 2 == 0))
    )
    pipeline = fit_pipeline(rare_event_data[np.arange(300)], load_reduced_recipe("forest"))
    assert np.mean(
        pipeline.predict_scores(rare_event_data[np.arange(300, 700)]) > pipeline.cut_off
    ) == pytest.approx(0.5, abs=0.1)


def test_horizon_uses_ipcw(train, run):
    random = np.random.default_rng(0)
    signal = random.normal(size=3000)
    event_times, follow_up = (
        random.exponential(900 * np.exp(-signal)),
        random.uniform(0, 1200, 3000),
    )
    columns = {
        "id": range(3000),
        "x": signal,
        "days": np.minimum(event_times, follow_up),
        "died": 1 * (event_times < follow_up),
    }
    train(columns, "--horizon", 730, recipe="logistic")
    run("predict", "--features", "table.csv", "--model", "m.romodel", "--out", "risk.csv")
    predicted = np.mean([float(row["event_probability_730_days"]) for row in read_rows("risk.csv")])
    has_status = (event_times < follow_up) | (follow_up >= 730)
    assert predicted == pytest.approx(np.mean(event_times <= 730), abs=0.02)
    assert np.mean(event_times[has_status] <= 730) > predicted + 0.08
    uncensored = compute_concordance(Outcome(event_times <= 730), [(np.arange(3000), signal)]).value
    assert read_metrics()["auc"]["value"] == pytest.approx(uncensored, abs=0.015)
    assert "or a --horizon" in train(columns, recipe="logistic", succeeds=False)


def test_noise_features_preserve_clinical_effect():
    data, names = simulate_training_data(0, True, 150, 300)
    data.dataset.raw[:, -1] = -np.log(data.outcome.time) + np.random.default_rng(0).normal(size=150)
    data_with_age = TrainingData(data.dataset, data.outcome, ["age"])
    result = run_cross_validation(
        load_reduced_recipe("cox"),
        data_with_age,
        names,
        cross_validation.BaselineSpec({"age": ["age"]}),
    ).validation
    assert result.comparisons[0].gain.value > -0.02


@pytest.mark.parametrize(
    ("text", "error_message"),
    [
        ("learner: cox\ntrees: 5", "the learner cox has no setting 'trees'"),
        ("learner: cox\nselection: [{method: boruta}]", "boruta is for a binary outcome"),
        ("learner: cox\nselection: [{method: lasso, fold: 3}]", "did you mean 'folds'"),
        ("learner: mlp\nhidden: [1, 2]\nrefine: 5", "exactly one list"),
        ("learner: forest\ntrees: []", "from 1 to 1000 combinations"),
        ("learner: forest\ntres: 5", "'tres' is not a known key; did you mean 'trees'"),
        ("learner: forest\nsettings: {trees: 5}", "'settings' is not a known key"),
        ("learner: forest\ntrees: 0", "at trees: Input should be greater than or equal to 1"),
        ("learner: forrest", "did you mean 'forest'"),
        ("learner: svm\npenalty: 0", "at penalty: Input should be greater than 0"),
        ("learner: svm\ntuning: weighted", "needs tuning: concordance"),
        ("learner: logistic\nmembers: 2", "has no setting 'members'"),
        ("learner: efficientnet", "needs a 'crop'"),
        ("learner: scikit-learn", "give the classifier to train_model"),
        ("extends: liu", "names no built-in recipe"),
    ],
)
def test_invalid_recipe_message(tmp_path, text, error_message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=error_message):
        load_recipe(str(tmp_path / "mine.yaml"))


def test_nonlinear_clinical_effect_not_incremental():
    data, names = simulate_training_data(0, False, 250, 5)
    age = data.dataset.raw[:, -1]
    nonlinear_data = TrainingData(
        data.dataset, Outcome(age**2 + np.random.default_rng(0).normal(0, 0.5, 250) > 0.7)
    )
    result = run_cross_validation(
        load_reduced_recipe("forest"),
        nonlinear_data,
        names,
        cross_validation.BaselineSpec({"age": ["age"]}, ["age"]),
    )
    (addition,) = result.validation.additions
    assert addition.concordance.value > result.validation.comparisons[0].concordance.high
    assert addition.gain.low < 0


def test_empty_lasso_reported(train, run, tmp_path):
    output = train(simulate_survival_columns(60), recipe="learner: cox\nl1_ratio: 1\npenalty: 999")
    assert "gives every patient the same score" in output
    assert read_metrics()["selection_frequencies"] == {}
    write_table(tmp_path / "new.csv", simulate_survival_columns(60, seed=1))
    run(
        "validate", "--features", "new.csv", "--model", "m.romodel", *SURVIVAL, "--report", "report"
    )
    assert read_metrics()["c_index"]["value"] == 0.5


def test_interval_coverage_on_noise():
    recipe = load_reduced_recipe("logistic", penalty=10)
    datasets = (simulate_training_data(seed, False, feature_count=20) for seed in range(150))
    result = [run_cross_validation(recipe, *data).validation.concordance for data in datasets]
    assert np.mean([interval.low < 0.5 < interval.high for interval in result]) >= 0.93
