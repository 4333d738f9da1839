"""The default recipe, from tables to the model file and the report."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore
from statsmodels.duration.hazard_regression import PHReg

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.model.prediction import compute_contributions, predict
from radiomics_outcome.reporting.auto_sections import build_auto_section
from radiomics_outcome.training import cross_validation, development
from studies import load_reduced_recipe

VOLUME = "original_shape_VoxelVolume"
FEATURES = [f"original_glcm_F{index}" for index in range(12)]
SURVIVAL = {"time": "days", "event": "died"}
RECIPE = load_reduced_recipe("auto", folds=3, trees=100)


def simulate_table(compute_scores, patient_count=150):
    """Return a table whose log hazard is `compute_scores` of log volume, age and the features."""
    rng = np.random.default_rng(0)
    z_scores = rng.normal(size=(patient_count, 2 + len(FEATURES)))
    table = pd.DataFrame(z_scores[:, 2:], columns=FEATURES).rename(index="p{:03}".format)
    table[VOLUME], table["age"] = np.exp(9 + z_scores[:, 0]), 60 + 8 * z_scores[:, 1]
    days = 1000 * rng.exponential(np.exp(-compute_scores(z_scores)))
    return table.assign(days=np.minimum(days, 2000), died=(days < 2000).astype(int))


def train(table, **options):
    return ro.train_model(table, **{"recipe": RECIPE, "progress": False} | options)


def test_default_recipe_follows_the_outcome():
    table = simulate_table(lambda z: z[:, 0], 40)[[VOLUME, "days", "died"]]
    for outcome, learner in ((SURVIVAL, "survival-auto"), ({"label": "died"}, "binary-auto")):
        recipe = ro.train_model(table, **outcome, progress=False).model.recipe
        assert (recipe.name, recipe.learner) == ("auto", learner)


def test_baseline_alone_is_stored_as_readable_model():
    table = simulate_table(lambda z: z[:, 0] + z[:, 1])
    result = train(table, **SURVIVAL, inputs="age")
    model, choice = result.model, result.metrics["auto"]
    assert [(term.name, term.log, term.ranks) for term in model.terms] == [
        (VOLUME, True, None),
        ("age", False, None),
    ]
    terms = zscore(np.column_stack([np.log(table[VOLUME]), table["age"]]))
    shrinkage = model.coefficients / PHReg(table["days"], terms, table["died"]).fit().params
    assert ((shrinkage > 0.75) & (shrinkage <= 1)).all()
    assert model.intervals
    assert (choice["baseline_terms"], choice["final"]["added"]) == ("volume and clinical", [])
    assert len(choice["folds"]) == 3
    assert any("uses volume and the clinical inputs alone" in line for line in result.findings)
    addition = result.metrics["additions"]["volume and clinical inputs"]
    assert addition["gain"]["value"] == pytest.approx(0, abs=0.01)
    assert addition["p_value"] > 0.05


@pytest.mark.parametrize(
    ("compute_scores", "increment", "predictor_kind"),
    [
        (lambda z: 2 * z[:, 2], "sparse", "linear"),
        (lambda z: 3 * np.abs(z[:, 2]) - 2, "trees", "onnx"),
    ],
)
def test_saved_model_scores_and_explains(
    compute_scores, increment, predictor_kind, tmp_path, monkeypatch
):
    def record_scores(pipeline, data, *arguments, original=development.build_model_fields):
        expected.extend(pipeline.predict_scores(data))
        return original(pipeline, data, *arguments)

    expected, table = [], simulate_table(compute_scores)
    monkeypatch.setattr(development, "build_model_fields", record_scores)
    result = train(table, **SURVIVAL, model_path=tmp_path / "m.romodel")
    model = ro.load_model(tmp_path / "m.romodel")
    assert increment in result.metrics["auto"]["final"]["added"]
    assert (model.predictor.kind, model.intervals) == (predictor_kind, None)
    scores = ro.predict_risk(model, table, progress=False)["score"]
    assert scores.tolist() == pytest.approx(expected, abs=1e-9)
    patient = table.iloc[scores.to_numpy().argmax()]
    prediction = predict(model, patient[[source.name for source in model.inputs]].to_numpy())
    contributions = compute_contributions(model, prediction)
    assert max(contributions, key=contributions.get) == FEATURES[0]
    weight_by_label = {row[0]: row[1] for row in build_auto_section(result).blocks[1].rows}
    assert max(weight_by_label, key=weight_by_label.get).endswith(f"({increment})")


def test_model_is_reused_as_augmented_baseline(monkeypatch):
    def record_input_count(data, recipe, split, original=cross_validation.fit_and_predict_fold):
        input_counts.append(len(data.dataset.inputs))
        return original(data, recipe, split)

    input_counts = []
    monkeypatch.setattr(cross_validation, "fit_and_predict_fold", record_input_count)
    result = train(simulate_table(lambda z: z[:, 2], 60), label="died")
    assert input_counts.count(1 + len(FEATURES)) == 3
    assert result.metrics["additions"]["volume alone"]["auc"] == result.metrics["auc"]


def test_table_without_volume_or_clinical_inputs():
    result = train(simulate_table(lambda z: 2 * z[:, 2])[[*FEATURES, "died"]], label="died")
    assert result.metrics["auto"]["baseline_terms"] == "none"
    assert result.metrics["auc"]["value"] > 0.8


def test_competing_event_and_binary_form_at_horizon():
    table = simulate_table(lambda z: 2 * z[:, 2], 100)
    table["other"] = ((table["died"] == 0) & (table["age"] > 60)).astype(int)
    result = train(table, **SURVIVAL, competing="other")
    assert result.model.competing
    assert result.metrics["c_index"]["value"] > 0.75
    recipe = RECIPE.model_copy(update={"learner": "binary-auto"})
    assert train(table, **SURVIVAL, horizon=700, recipe=recipe).metrics["auc"]["value"] > 0.8


def test_options_that_do_not_apply_are_refused():
    with pytest.raises(InputError, match="cut_off: youden is for a binary outcome"):
        load_reduced_recipe("auto", cut_off="youden").adapt_to_outcome(has_times=True)
    with pytest.raises(InputError, match="has no setting 'ensemble'"):
        load_reduced_recipe("auto", ensemble=True)
    assert load_recipe("forest").adapt_to_outcome(has_times=True).learner == "forest"
