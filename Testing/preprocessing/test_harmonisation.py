"""ComBat: against neuroCombat, and in Garau's three scenarios."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu

from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.preprocessing.combat import ComBat
from studies import SURVIVAL, read_metrics, read_report_page
from support import read_rows, simulate_survival_columns, write_table

RANDOM = np.random.default_rng(3)
CENTRES = np.repeat([0, 1, 2], [25, 40, 30])
VALUES = RANDOM.normal(size=(95, 30)) * RANDOM.uniform(0.5, 2, (3, 30))[CENTRES]
VALUES += RANDOM.normal(size=(3, 30))[CENTRES]


def harmonise(values):
    combat = ComBat(list(map(str, range(values.shape[1]))), ["a", "b", "c"], logarithms=False)
    return combat.fit_transform(np.column_stack([values, CENTRES]))


def test_combat_matches_neurocombat():
    from neuroCombat import neuroCombat

    with warnings.catch_warnings(action="ignore"):
        expected = neuroCombat(VALUES.T, pd.DataFrame({"centre": CENTRES}), "centre")["data"].T
    np.testing.assert_allclose(harmonise(VALUES), expected, atol=1e-4)


def test_within_centre_ranks_unchanged():
    before, after = (mannwhitneyu(v[:10], v[10:25]).pvalue for v in (VALUES, harmonise(VALUES)))
    assert (before == after).all()


def test_missing_and_constant_values_unchanged():
    values = VALUES.copy()
    values[:, 0], values[:25, 1], values[3, 2], values[:25, 3] = 7, np.nan, np.nan, 1
    actual = harmonise(values)
    assert (actual[:, 0] == 7).all()
    assert (np.isnan(actual) == np.isnan(values)).all()
    assert np.isfinite(actual[:, 3]).all()


def simulate_centre(name, patient_count, seed, shift=0.0, spread=1.0):
    columns = simulate_survival_columns(patient_count, 2, effect=1.5, seed=seed)
    return columns | {"signal": shift + spread * columns["signal"], "site": [name] * patient_count}


def concatenate_centres(*centres):
    return {name: np.concatenate([centre[name] for centre in centres]) for name in centres[0]}


@pytest.fixture
def harmonised_model(train):
    train(
        concatenate_centres(simulate_centre("A", 120, 0, -2), simulate_centre("B", 120, 1, 2, 2)),
        "--harmonise",
        "site",
    )


def compute_high_risk_fraction(run, model, table="new.csv"):
    run("predict", "--features", table, "--model", model, "--out", "risk.csv")
    return np.mean([row["group"] == "high" for row in read_rows("risk.csv")])


def test_garau_scenarios(harmonised_model, train, run, tmp_path):
    harmonised_c_index = read_metrics()["c_index"]["value"]
    write_table(tmp_path / "new.csv", simulate_centre("C", 150, 2, 9, 3))
    validate_arguments = (
        "validate",
        "--features",
        "new.csv",
        "--model",
        "m.romodel",
        *SURVIVAL,
        "--report",
        "ext",
    )
    assert "The new site c was harmonised" in run(*validate_arguments, "--out", "fitted.romodel")
    assert compute_high_risk_fraction(run, "fitted.romodel") == pytest.approx(0.5, abs=0.1)
    horizon_metrics = read_metrics("ext")["horizons"][1]
    assert horizon_metrics["brier"]["value"] < 0.75 * horizon_metrics["brier_without_model"]
    assert "outside the training range" in run(
        *validate_arguments, "--no-harmonise", succeeds=False
    )
    write_table(tmp_path / "new.csv", simulate_centre("C", 150, 2, 3))
    assert "The new site c was left raw" in run(
        *validate_arguments, "--no-harmonise", "--out", "raw.romodel"
    )
    assert (
        read_metrics("ext")["horizons"][1]["brier"]["value"]
        > horizon_metrics["brier_without_model"]
    )
    assert list(load_model("raw.romodel").harmonisation.centres) == ["a", "b"]
    assert "with ComBat" in read_report_page()
    training = concatenate_centres(
        simulate_centre("A", 120, 0, -2), simulate_centre("B", 120, 1, 2, 2)
    )
    train({name: values for name, values in training.items() if name != "site"})
    assert read_metrics()["c_index"]["value"] < harmonised_c_index - 0.08


def test_add_centre_needs_20_patients(harmonised_model, run, tmp_path):
    def add_centre(patient_count, succeeds):
        columns = simulate_centre("C", patient_count, 2, 9, 3)
        write_table(
            tmp_path / "new.csv", {n: v for n, v in columns.items() if n not in ("days", "died")}
        )
        files = ("--features", "new.csv", "--model", "m.romodel", "--out", "more.romodel")
        return run("add-centre", *files, succeeds=succeeds)

    assert "'c' has 19 patients; harmonising it takes at least 20" in add_centre(19, False)
    assert not (tmp_path / "more.romodel").exists()
    predict_arguments = (
        "predict",
        "--features",
        "new.csv",
        "--model",
        "m.romodel",
        "--out",
        "risk.csv",
    )
    assert "add a new one from 20 of its patients" in run(*predict_arguments, succeeds=False)
    add_centre(20, True)
    assert 0.25 <= compute_high_risk_fraction(run, "more.romodel") <= 0.75
    before, after = load_model("m.romodel"), load_model("more.romodel")
    assert (after.predictor, after.terms) == (before.predictor, before.terms)
    assert after.harmonisation.references == before.harmonisation.references
    assert (
        compute_high_risk_fraction(run, "more.romodel", "table.csv")
        == compute_high_risk_fraction(run, "m.romodel", "table.csv")
        == 0.5
    )


def test_held_out_centre_fitted_as_new(train):
    centres = [simulate_centre(name, 120, n, 30 * n) for n, name in enumerate("ABC")]
    train(concatenate_centres(*centres), "--harmonise", "site", "--centre", "site")
    assert read_metrics()["c_index"]["low"] > 0.7
    with_small_centre = concatenate_centres(*centres, simulate_centre("D", 12, 9))
    assert "at least 20" in train(
        with_small_centre, "--harmonise", "site", "--centre", "site", succeeds=False
    )


@pytest.mark.parametrize(
    ("sites", "options", "error_message"),
    [
        (["A"] * 57 + ["B"] * 3, (), "'b' has 3 patients; harmonising in training takes 10"),
        (["A"] * 59 + [""], (), "'site' is missing for s0-059"),
        (["A", "B"] * 30, ("--input", "site"), "cannot also be an input"),
    ],
)
def test_invalid_centres_refused(train, sites, options, error_message):
    columns = simulate_survival_columns(60) | {"site": sites}
    assert error_message in train(columns, "--harmonise", "site", *options, succeeds=False)
