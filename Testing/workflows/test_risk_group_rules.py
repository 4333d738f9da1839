"""Two to four risk groups, by quantiles or by stated probabilities."""

import numpy as np
import pandas as pd
import pytest

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.model.group_rule import GroupRule
from radiomics_outcome.model.model import ModelCard
from radiomics_outcome.model.risk_groups import is_borderline, set_risk_groups
from radiomics_outcome.training.cross_validation import fit_and_predict_fold
from radiomics_outcome.training.ensembles import build_ensemble
from studies import load_reduced_recipe, simulate_training_data
from support import simulate_survival_columns
from validation_simulation import OUTCOME, measure_log_rank_rate

THREE_GROUPS = ["low", "intermediate", "high"]


def simulate_table(patient_count, seed=0):
    return pd.DataFrame(simulate_survival_columns(patient_count, seed=seed)).set_index("id")


def train_with_groups(risk_groups, learner="cox", **options):
    recipe = load_reduced_recipe(learner, penalty=1, risk_groups=risk_groups)
    return ro.train_model(simulate_table(120), recipe=recipe, **OUTCOME, **options)


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (4, {"quantiles": [0.25, 0.5, 0.75]}),
        ("2", {"quantiles": [0.5]}),
        ("quantiles=0.16, 0.84", {"quantiles": [0.16, 0.84]}),
        ("probabilities=0.1,0.3@730", {"probabilities": [0.1, 0.3], "horizon": 730}),
    ],
)
def test_rule_shorthand(document, expected):
    assert GroupRule.parse(document, "rule") == GroupRule(**expected)


@pytest.mark.parametrize(
    "document",
    [1, 5, True, 2.5, "thirds", "quantiles=0.7,0.3", "probabilities=10,30", "quantiles=0.5@2", {}],
)
def test_invalid_rule_is_refused(document):
    with pytest.raises(InputError, match="rule"):
        GroupRule.parse(document, "rule")


def test_quantile_groups_are_frozen_and_match_lifelines():
    from lifelines import CoxPHFitter
    from lifelines.statistics import multivariate_logrank_test

    result = train_with_groups(3)
    model = result.model
    assert [curve.group for curve in result.validation.curves] == THREE_GROUPS
    assert ro.predict_risk(model, simulate_table(120))["group"].value_counts().tolist() == [40] * 3
    assert all(is_borderline(model, cut_off + 1e-3) for cut_off in model.cut_offs)
    assert not is_borderline(model, np.mean(model.cut_offs))

    table = simulate_table(90, seed=1)
    risk = ro.predict_risk(model, table).loc[table.index]
    expected_groups = np.take(THREE_GROUPS, np.digitize(risk["score"], model.cut_offs))
    assert risk["group"].tolist() == expected_groups.tolist()
    external = ro.validate_model(model, table, **OUTCOME)
    expected = multivariate_logrank_test(table["days"], risk["group"], table["died"])
    assert external.metrics["p_value"] == pytest.approx(expected.p_value, rel=1e-8)
    extremes = table[["days", "died"]].assign(high=risk["group"] == "high")
    fit = CoxPHFitter().fit(extremes[risk["group"] != "intermediate"], "days", "died")
    actual = external.metrics["hazard_ratio"]["value"]
    assert actual == pytest.approx(fit.hazard_ratios_["high"], rel=1e-4)


@pytest.mark.parametrize("learner", ["cox", "logistic"])
def test_probability_groups_follow_predicted_probabilities(learner):
    result = train_with_groups("probabilities=0.1,0.25,0.5", learner, horizon=365)
    members = [result.model.model_copy(update={"name": name}) for name in "ab"]
    for model in (result.model, build_ensemble("mean", members, ModelCard())):
        risk = ro.predict_risk(model, simulate_table(200, seed=1))
        indices = np.digitize(risk["event_probability_365_days"], [0.1, 0.25, 0.5])
        assert len(set(indices)) == 4
        assert risk["group"].tolist() == np.take(model.group_names, indices).tolist()
    for fold in result.fold_predictions:
        expected = np.digitize(fold.compute_probabilities(365), [0.1, 0.25, 0.5])
        np.testing.assert_array_equal(fold.assign_groups(), expected)


def test_fold_cut_offs_come_from_its_training_rows():
    data, _ = simulate_training_data(0, True, 90, 3, effect=1)
    split = np.arange(60), np.arange(60, 90)
    pipeline, fold = fit_and_predict_fold(data, load_reduced_recipe("cox", risk_groups=3), split)
    expected = np.quantile(pipeline.predict_scores(data[split[0]]), [1 / 3, 2 / 3])
    assert [*fold.lower_cut_offs, fold.cut_off] == pytest.approx(expected)


def test_finished_model_is_regrouped_from_stored_percentiles():
    model = set_risk_groups(train_with_groups(None).model, GroupRule.parse(4, "rule"))
    assert model.cut_offs == pytest.approx(train_with_groups(4).model.cut_offs)
    with pytest.raises(InputError, match="no probability at 99999 days"):
        set_risk_groups(model, GroupRule(probabilities=[0.5], horizon=99999))


def test_survival_probabilities_need_supported_horizon():
    with pytest.raises(InputError, match="need a horizon"):
        train_with_groups("probabilities=0.2")
    with pytest.raises(InputError, match="has no support"):
        train_with_groups("probabilities=0.2@99999")


@pytest.mark.parametrize("rows_per_patient", [1, 3])
def test_log_rank_keeps_nominal_rate(rows_per_patient):
    assert 0.02 < measure_log_rank_rate(rows_per_patient, 400) < 0.08
