"""Recalibrating an ensemble, and a model with a competing event."""

import numpy as np
import pandas as pd
import pytest

import radiomics_outcome as ro
from radiomics_outcome.model.model import ModelCard
from radiomics_outcome.training.ensembles import build_ensemble
from studies import load_reduced_recipe

OUTCOME = {"time": "days", "event": "relapsed"}
PROBABILITY = "event_probability_730_days"


def simulate_table(seed, patient_count, effect, baseline_incidence):
    """Draw from Fine and Gray's simulation model, and return it with the true risks at 730 days."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, patient_count))
    hazard_ratio = np.exp(effect * (a + b))
    incidence = 1 - (1 - baseline_incidence) ** hazard_ratio
    is_relapse, quantile = rng.random(patient_count) < incidence, rng.random(patient_count)
    baseline_quantile = 1 - (1 - quantile * incidence) ** (1 / hazard_ratio)
    days = -700 * np.log1p(-np.where(is_relapse, baseline_quantile / baseline_incidence, quantile))
    is_observed = days < (follow_up := rng.uniform(300, 3000, patient_count))
    columns = {"a": a, "b": b, "days": np.minimum(days, follow_up)}
    columns |= {"relapsed": is_relapse & is_observed, "died": ~is_relapse & is_observed}
    ids = pd.Index([f"s{seed}x{index:04}" for index in range(patient_count)], name="id")
    true_risks = 1 - (1 + baseline_incidence * np.expm1(-730 / 700)) ** hazard_ratio
    return pd.DataFrame(columns, ids), true_risks


def train_model(features, **options):
    recipe = load_reduced_recipe("cox", penalty=1, features=features)
    table = simulate_table(0, 200, effect=1, baseline_incidence=0.3)[0]
    return ro.train_model(table, recipe=recipe, **OUTCOME, **options).model


def test_competing_event_recalibration_recovers_incidence():
    from lifelines import AalenJohansenFitter

    model = train_model(["a", "b"], competing="died")
    table, true_risks = simulate_table(1, 600, effect=0.5, baseline_incidence=0.6)
    result = ro.validate_model(model, table, **OUTCOME, competing="died", recalibrate_slope=True)
    before, after = (ro.predict_risk(m, table)[PROBABILITY] for m in (model, result.model))
    fit = AalenJohansenFitter(calculate_variance=False).fit(
        table["days"], table["relapsed"] + 2 * table["died"], event_of_interest=1
    )
    assert after.mean() == pytest.approx(fit.cumulative_density_.loc[:730].iloc[-1, 0], abs=0.01)
    assert abs(after - true_risks).mean() < 0.05 < 0.1 < abs(before - true_risks).mean()


def test_ensemble_recalibration_matches_lifelines(tmp_path):
    from lifelines import CoxPHFitter

    members = [train_model(["a"], name="one"), train_model(["a", "b"], name="two")]
    model, path = build_ensemble("mean", members, ModelCard()), tmp_path / "m.romodel"
    table = simulate_table(1, 200, effect=0.5, baseline_incidence=0.6)[0]
    ro.validate_model(model, table, **OUTCOME, recalibrate_slope=True, model_path=path)
    before, after = (ro.predict_risk(source, table) for source in (model, path))
    frame = table[["days", "relapsed"]].assign(score=before["score"])
    fit = CoxPHFitter().fit(frame, "days", "relapsed")
    # At a given time lifelines interpolates linearly, but the estimate is a step function.
    expected = 1 - fit.predict_survival_function(frame).loc[:730].iloc[-1]
    np.testing.assert_allclose(after[PROBABILITY], expected, atol=1e-4)
    assert after["group"].equals(before["group"])
