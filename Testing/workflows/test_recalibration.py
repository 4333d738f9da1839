"""Recalibrating a frozen model for a hospital whose risk is lower."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from studies import SURVIVAL, load_reduced_recipe, read_metrics, read_report_page

OUTCOME = {"time": "days", "event": "died"}


def simulate_table(seed, effect=0.5, median_days=2500, patient_count=200):
    rng = np.random.default_rng(seed)
    signal, noise = rng.normal(size=(2, patient_count))
    event_time = rng.exponential(median_days / np.log(2) * np.exp(-effect * signal))
    follow_up = rng.uniform(400, 3000, patient_count)
    columns = {"signal": signal, "noise": noise, "days": np.minimum(event_time, follow_up)}
    ids = pd.Index([f"s{seed}x{index:03}" for index in range(patient_count)], name="id")
    return pd.DataFrame(columns | {"died": 1 * (event_time <= follow_up)}, ids)


def simulate_labels(seed, **options):
    return simulate_table(seed, **options).drop(columns="days")


@cache
def train_cox_model(risk_groups=3):
    recipe = load_reduced_recipe("cox", penalty=1)
    table = simulate_table(0, effect=1.2, median_days=500)
    return ro.train_model(table, recipe=recipe, risk_groups=risk_groups, **OUTCOME).model


@pytest.mark.filterwarnings("ignore:Newton-Raphson failed to converge")
@pytest.mark.parametrize("refit_slope", [False, True])
def test_cox_recalibration_matches_lifelines(refit_slope, tmp_path):
    from lifelines import CoxPHFitter

    model, table, path = train_cox_model(), simulate_table(1), tmp_path / "m.romodel"
    options = {"recalibrate": True, "recalibrate_slope": refit_slope, "model_path": path}
    result = ro.validate_model(model, table, **OUTCOME, **options)
    before, after = (ro.predict_risk(source, table) for source in (model, path))
    frame = table[["days", "died"]].assign(score=before["score"])
    # Without any step, the coefficient stays at its initial value: 1 on the raw scale.
    fixed = {
        "initial_point": frame[["score"]].std().to_numpy(copy=True),
        "fit_options": {"step_size": 1e-12},
    }
    fit = CoxPHFitter().fit(frame, "days", "died", **({} if refit_slope else fixed))
    expected = 1 - fit.predict_survival_function(frame, [730]).iloc[0]
    np.testing.assert_allclose(after["event_probability_730_days"], expected, atol=0.005)
    np.testing.assert_allclose(after["score"], fit.params_["score"] * before["score"], rtol=1e-4)
    np.testing.assert_allclose(after["percentile"], before["percentile"], atol=1e-6)
    assert after["group"].equals(before["group"])
    assert ro.predict_risk(result.model, table).equals(after)
    assert result.model.intervals is None

    frozen = result.metrics["calibration"][1]
    recalibrated = result.metrics["recalibration"]["calibration"][1]
    assert frozen["observed_to_expected"]["high"] < 1
    assert frozen["brier_difference"]["low"] > 0
    assert "significantly worse than the null model" in " ".join(result.findings)
    assert recalibrated["brier"]["value"] < frozen["brier"]["value"]
    # The reported figures are out-of-fold, and not those of the saved model.
    assert recalibrated["expected"] != pytest.approx(after["event_probability_730_days"].mean())


@pytest.mark.parametrize("learner", ["logistic", "svm"])
def test_binary_recalibration_matches_statsmodels(learner, tmp_path):
    import statsmodels.api as sm

    recipe = load_reduced_recipe(learner, penalty=1)
    training_table = simulate_labels(0, effect=1.2, median_days=900)
    model = ro.train_model(training_table, label="died", recipe=recipe).model
    table, path = simulate_labels(1), tmp_path / "m.romodel"
    ro.validate_model(model, table, label="died", recalibrate_slope=True, model_path=path)
    design = sm.add_constant(ro.predict_risk(model, table)["score"])
    expected = sm.Logit(table["died"], design).fit(disp=0).predict()
    np.testing.assert_allclose(ro.predict_risk(path, table)["event_probability"], expected, 1e-6)
    with pytest.raises(InputError, match="was recalibrated on these patients"):
        ro.validate_model(path, table[:150], label="died")
    assert ro.validate_model(path, simulate_labels(2), label="died").validation.external


def test_typed_signature_keeps_stated_probabilities(tmp_path):
    path, table = tmp_path / "typed.yaml", simulate_labels(1)
    path.write_text("learner: logistic\nintercept: 2\nweights: {signal: 1}")
    options = {"recalibrate": True, "risk_groups": "probabilities=0.3,0.5"}
    result = ro.validate_model(path, table, label="died", **options)
    risk = ro.predict_risk(result.model, table)
    assert risk["event_probability"].mean() == pytest.approx(table["died"].mean())
    indices = np.digitize(risk["event_probability"], [0.3, 0.5])
    assert risk["group"].tolist() == np.take(["low", "intermediate", "high"], indices).tolist()
    assert not result.model.can_check_overlap


def test_unsupported_horizons_are_dropped():
    table = simulate_table(1, median_days=1000)
    table = table.assign(
        days=table["days"].clip(upper=800), died=table["died"] * (table["days"] < 800)
    )
    model = ro.validate_model(train_cox_model(), table, recalibrate=True, **OUTCOME).model
    assert model.horizons == [365, 730]
    assert "no probability at 1095" in model.card.limits[-1]


def test_negative_slope_is_refused():
    table = simulate_table(1, effect=-0.5)
    with pytest.raises(InputError, match="no finite positive slope"):
        ro.validate_model(
            train_cox_model(), table, event_value=1, recalibrate_slope=True, **OUTCOME
        )


def test_command_line_writes_model_and_report(run):
    ro.save_model(train_cox_model(), "m.romodel")
    simulate_table(1).to_csv("hospital.csv")
    inputs = ("--model", "m.romodel", "--features", "hospital.csv", *SURVIVAL)
    options = ("--recalibrate", "--risk-groups", "probabilities=0.1,0.2,0.3@730")
    run("validate", *inputs, *options, "--out", "new.romodel", "--report", "report")
    model = ro.load_model("new.romodel")
    assert "Recalibrated on hospital (200 patients" in model.card.limits[0]
    assert [curve.group for curve in model.validations[-1].curves] == [*model.group_names]
    probabilities = [1 - model.survival.predict_survival(s, [730])[0] for s in model.cut_offs]
    assert probabilities == pytest.approx([0.1, 0.2, 0.3])
    assert sum(group["patients"] for group in read_metrics()["risk_groups"]) == 200
    assert "Calibration after recalibration" in read_report_page()
    assert Path("report", "recalibrated-calibration.svg").exists()
