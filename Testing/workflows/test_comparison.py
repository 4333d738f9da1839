"""Comparing recipes and frozen models, and the table of predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from statsmodels.stats.multitest import multipletests

import radiomics_outcome as ro
from comparison_simulation import measure_error_rates
from comparison_tables import OUTCOME, WEAK, simulate_table
from radiomics_outcome.metrics.multiplicity import adjust_holm
from radiomics_outcome.model.recipe import Recipe
from studies import SURVIVAL, read_metrics


def test_holm_matches_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.04, 0.013, 0.9]
    assert adjust_holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_compare_command(run):
    simulate_table(0).to_csv("t.csv")
    Path("weak.yaml").write_text("extends: cox\nfeatures: ['*F2']\nfolds: 4")
    arguments = ("--features", "t.csv", *SURVIVAL, "--recipe", "cox")
    output = run(
        "compare",
        *arguments,
        "--recipe",
        "weak.yaml",
        "--report",
        "report",
        "--predictions",
        "p.csv",
    )
    assert "The C-index of cox is higher than that of weak" in output
    assert "The folds are those of cox" in output
    assert "Holm p" in output
    assert {"comparison.csv", "comparison.png", "comparison.svg"} < {
        p.name for p in Path("report").iterdir()
    }
    assert not any(b"ZQ0" in path.read_bytes() for path in Path("report").glob("*.[chjs]*[vln]"))

    predictions = pd.read_csv("p.csv")
    assert list(predictions)[:6] == [
        "id",
        "recipe",
        "repeat",
        "fold",
        "score",
        "event_probability_365_days",
    ]
    assert len(predictions) == 120 * 2 * 3
    assert predictions.groupby(["id", "repeat"]).fold.nunique().max() == 1
    for _, fold in predictions.groupby(["recipe", "repeat", "fold"]):
        assert fold.sort_values("score").event_probability_365_days.is_monotonic_increasing

    run("train", *arguments, "--out", "m.romodel", "--predictions", "alone.csv")
    assert pd.read_csv("alone.csv").equals(predictions[predictions.recipe == "cox"])
    expected = ro.load_model("m.romodel").validations[0].concordance.model_dump()
    assert read_metrics()["results"]["cox"]["c_index"] == expected
    assert "numbers are identical" in run("rerun", "report")


def test_frozen_difference_matches_delong():
    table, external = (simulate_table(seed).drop(columns="days") for seed in (0, 1))
    recipes = [
        Recipe(name=name, learner="logistic", features=[name], repeats=1) for name in ("*F0", "*F1")
    ]
    models = [
        ro.train_model(table, label="died", recipe=r, name=r.name, progress=False).model
        for r in recipes
    ]
    result = ro.compare_models(external, models=models, label="died", progress=False)

    event = external.died.to_numpy(bool)
    scores = [
        result.predictions.score[result.predictions.recipe == r.name].to_numpy() for r in recipes
    ]
    first, second = ((values[event][:, None] > values[~event]) * 1.0 for values in scores)
    components = [(second - first).mean(axis=axis) for axis in (0, 1)]
    standard_error = np.sqrt(sum(values.var(ddof=1) / len(values) for values in components))
    expected = roc_auc_score(event, scores[1]) - roc_auc_score(event, scores[0])
    (pair,) = result.differences
    assert pair.difference.value == pytest.approx(expected)
    assert pair.p_value == pytest.approx(2 * norm.sf(abs(expected) / standard_error))


def test_frozen_models_share_patients(tmp_path):
    table, external = simulate_table(0), simulate_table(1)
    models = {
        "all": ro.train_model(pd.concat([table, external[:10]]), recipe="cox", **OUTCOME).model,
        "weak": ro.train_model(table, recipe=WEAK, **OUTCOME).model,
    }
    result = ro.compare_models(external, models=models, reference="weak", **OUTCOME)
    assert sorted(result.exclusions) == list(external.index[:10])
    path = tmp_path / "p.csv"
    alone = ro.validate_model(models["weak"], external[10:], predictions_path=path, **OUTCOME)
    assert result.concordances["weak"] == alone.validation.concordance
    expected = ro.predict_risk(models["weak"], external[10:]).event_probability_730_days
    assert pd.read_csv(path).event_probability_730_days.tolist() == pytest.approx(expected.tolist())
    at_horizon = ro.compare_models(external, models=models, horizon=500, **OUTCOME)
    assert at_horizon.metric == "AUC at 500 days"


def test_survival_recipe_is_compared_with_classifiers_at_horizon():
    recipes = ["cox", "logistic", GaussianNB()]
    result = ro.compare_models(
        simulate_table(0), recipes=recipes, horizon=730, reference="cox", **OUTCOME
    )
    assert result.metric == "AUC at 730 days"
    assert [pair.name for pair in result.differences] == ["logistic", "GaussianNB"]
    assert result.predictions.event_probability_730_days.between(0, 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either recipes or frozen models"),
        ({"recipes": ["cox"]}, "takes 2 to 20"),
        ({"recipes": ["cox", "cox"]}, "'cox' is given twice"),
        ({"recipes": ["cox", WEAK], "reference": "cux"}, "not among those compared"),
        ({"recipes": ["cox", "logistic"]}, "`horizon`"),
        ({"recipes": ["cox", WEAK], "predictions_path": "p.pdf"}, "cannot be written as"),
        ({"models": ["brock", "mayo"], "centre": "site"}, "is for fitting recipes"),
    ],
)
def test_invalid_comparison(options, message):
    with pytest.raises(ro.InputError, match=message):
        ro.compare_models(simulate_table(0), **options, **OUTCOME)


@pytest.mark.parametrize(
    ("design", "trial_count", "has_times"),
    [
        ("frozen", 150, False),
        ("statistics", 60, False),
        ("statistics", 60, True),
        ("cross-validated", 30, False),
    ],
)
def test_error_rates_on_clustered_noise(design, trial_count, has_times):
    limit = 0.05 + 3 * np.sqrt(0.05 * 0.95 / trial_count)
    assert max(measure_error_rates(design, trial_count, has_times, 5).values()) < limit
