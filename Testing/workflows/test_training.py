"""Training and validation on the command line."""

import json
import zipfile

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.model_files import load_model
from studies import (
    SURVIVAL,
    load_reduced_recipe,
    read_metrics,
    run_cross_validation,
    simulate_training_data,
)
from support import read_rows, simulate_survival_columns, write_table


@pytest.mark.parametrize("name", ["cox", "logistic"])
def test_permutation_p_value_is_calibrated(name):
    recipe = load_reduced_recipe(name, permutations=19, penalty=5.0)

    def compute_p_value(seed, effect):
        data = simulate_training_data(seed, recipe.is_survival, 60, 3, effect)
        return run_cross_validation(recipe, *data).validation.p_value

    assert np.mean([compute_p_value(seed, 0) for seed in range(20)]) == pytest.approx(
        0.525, abs=0.15
    )
    assert compute_p_value(0, 3) == 0.05


def test_simulated_signal_is_recovered(train, run):
    columns = simulate_survival_columns(400)
    output = train(columns)
    assert f"'died' = 1 is the event ({columns['died'].sum()} patients)" in output
    metrics = read_metrics()
    assert metrics["c_index"]["low"] < metrics["c_index"]["value"] < metrics["c_index"]["high"]
    assert metrics["c_index"]["low"] > 0.65
    assert metrics["p_value"] is None
    run("predict", "--features", "table.csv", "--model", "m.romodel", "--out", "risk.csv")
    rows = read_rows("risk.csv")
    assert list(rows[0])[:4] == ["id", "score", "group", "percentile"]
    assert np.corrcoef([float(row["score"]) for row in rows], columns["signal"])[0, 1] > 0.95
    assert sum(row["group"] == "high" for row in rows) == 200
    predicted = np.mean([float(row["event_probability_365_days"]) for row in rows])
    assert predicted == pytest.approx(
        np.mean((columns["days"] <= 365) & (columns["died"] == 1)), abs=0.03
    )


def test_model_is_invariant_to_row_order(train, tmp_path):
    columns = simulate_survival_columns(60)
    train(columns)
    expected = (tmp_path / "m.romodel").read_bytes()
    train({name: values[::-1] for name, values in columns.items()})
    assert (tmp_path / "m.romodel").read_bytes() == expected


def test_degenerate_columns_are_dropped(train):
    columns = simulate_survival_columns(40, 60)
    train(columns | {"flat": [1] * 40, "duplicate": columns["signal"], "empty": [""] * 40})
    assert read_metrics()["dropped_columns"] == {
        "flat": "the same in every patient",
        "duplicate": "a copy of signal",
        "empty": "missing in most patients",
    }


def test_non_radiomic_columns_are_ignored(train):
    columns = simulate_survival_columns(60)
    train(
        columns
        | {"original_firstorder_Mean": columns["noise0"], "relapse_days": columns["days"] - 1}
    )
    assert [source.name for source in load_model("m.romodel").inputs] == [
        "original_firstorder_Mean"
    ]


def test_clinical_inputs_keep_levels_and_units(train, run):
    columns = simulate_survival_columns(90, 0)
    hpv = np.where(columns["signal"] > 0, " Negative", "positive").tolist()
    columns["original_firstorder_Mean"] = columns["signal"]
    train(
        columns | {"HPV": ["", *hpv[1:]], "age": 60 + columns["signal"] ** 2},
        "--input",
        "HPV",
        "--input",
        "age",
        "--unit",
        "age=years",
    )
    inputs = {source.name: source for source in load_model("m.romodel").inputs}
    assert (inputs["HPV"].levels, inputs["age"].unit) == (
        ["negative", "positive", "unknown"],
        "years",
    )
    assert "clinical inputs alone" in read_metrics()["comparisons"]


def test_binary_outcome_gives_auc_and_probability(train, run):
    columns = simulate_survival_columns(240)
    columns["relapse"] = np.where(columns.pop("days") < 500, "Yes", "No")
    del columns["died"]
    train(columns, outcome=("--label", "relapse", "--event-value", "yes"), recipe="logistic")
    assert read_metrics()["auc"]["low"] > 0.6
    run("predict", "--features", "table.csv", "--model", "m.romodel", "--out", "risk.csv")
    predicted = np.mean([float(row["event_probability"]) for row in read_rows("risk.csv")])
    assert predicted == pytest.approx(np.mean(columns["relapse"] == "Yes"), abs=1e-6)


@pytest.mark.parametrize(
    ("change", "options", "expected_message"),
    [
        (
            lambda c: {"died": np.where(c["died"], "Dead", "Alive")},
            (),
            "say which value is the event",
        ),
        (lambda c: {"died": c["died"] + 1}, (), "say which value is the event"),
        (lambda c: {"died": c["died"] * 0}, (), "'died' is never 1"),
        (lambda c: {"days": -c["days"]}, (), "is negative for"),
        (
            lambda c: {"died": np.arange(60) < 3, "x": c["signal"]},
            ("--event-value", "True"),
            "3 events",
        ),
        (lambda c: {"duplicate": c["died"]}, (), "'duplicate' is a copy of the outcome"),
        (lambda c: {"days_to_relapse": c["days"] // 2}, (), "may be another outcome"),
        (lambda c: {"signal": ["6O", *c["signal"][1:]]}, (), "'6O', which is not plainly a number"),
        (lambda c: {"site": ["A"] * 60}, ("--centre", "site"), "takes at least two"),
        (lambda c: {"site": ["A", "B", ""] * 20}, ("--centre", "site"), "one for every patient"),
        (lambda c: {"site": ["A"] * 55 + ["B"] * 5}, ("--centre", "site"), "a cannot be left out"),
        (lambda c: {}, ("--input", "days"), "cannot also be an input"),
        (lambda c: {}, ("--horizon", "9000"), "has no support"),
        (lambda c: {}, ("--time-unit", "fortnights"), "'days', 'weeks', 'months' or 'years'"),
    ],
)
def test_invalid_input_writes_nothing(train, tmp_path, change, options, expected_message):
    columns = simulate_survival_columns(60)
    assert expected_message in train(columns | change(columns), *options, succeeds=False)
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]


def test_validation_uses_frozen_cut_off_and_refuses_training_cohort(train, run, tmp_path):
    from lifelines.statistics import logrank_test

    train(simulate_survival_columns(150))
    validate = ("validate", "--model", "m.romodel", *SURVIVAL, "--report", "external", "--features")
    assert "was trained on" in run(*validate, "table.csv", succeeds=False)
    external = simulate_survival_columns(80, seed=1)
    write_table(tmp_path / "new.csv", external)
    run(*validate, "new.csv")
    run("predict", "--features", "new.csv", "--model", "m.romodel", "--out", "risk.csv")
    is_high_risk = np.array([row["group"] == "high" for row in read_rows("risk.csv")])
    expected = logrank_test(
        external["days"][is_high_risk],
        external["days"][~is_high_risk],
        external["died"][is_high_risk],
        external["died"][~is_high_risk],
    )
    assert read_metrics("external")["p_value"] == pytest.approx(expected.p_value, rel=1e-8)


def test_report_escapes_user_text(train, tmp_path):
    (tmp_path / "card.yaml").write_text("title: <script>x</script>\ntime_origin: $a^{$")
    columns = simulate_survival_columns(60)
    train(columns | {"<img src=x>": columns["signal"] ** 2}, "--card", "card.yaml")
    page = (tmp_path / "report" / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;img src=x&gt;" in page


def test_model_file_has_no_ids_and_is_verified(train, tmp_path):
    train(simulate_survival_columns(60))
    with zipfile.ZipFile(tmp_path / "m.romodel") as archive:
        assert archive.namelist() == ["model.json"]
        text = archive.read("model.json").decode()
    assert "s0-0" not in text

    def write_altered_model(change):
        change(document := json.loads(text))
        with zipfile.ZipFile(tmp_path / "altered.romodel", "w") as archive:
            archive.writestr("model.json", json.dumps(document))
        return str(tmp_path / "altered.romodel")

    with pytest.raises(InputError, match="does not reproduce its own worked example"):
        load_model(
            write_altered_model(lambda model: model["predictor"]["coefficients"].update(signal=-1))
        )
    with pytest.raises(InputError, match="newer release"):
        load_model(write_altered_model(lambda model: model.update(format_version=4)))
    with pytest.raises(InputError, match="not a model file"):
        load_model(str(tmp_path / "table.csv"))


def test_unnamed_clinical_columns_are_ignored(train):
    columns = simulate_survival_columns(60)
    train(columns | {"later": columns["days"] * 1.1}, "--input", "signal")
    assert [source.name for source in load_model("m.romodel").inputs] == ["signal"]


def test_row_number_join_is_refused(train, tmp_path):
    columns = simulate_survival_columns(60)
    names, numbers = columns.pop("id"), {"id": list(range(1, 61))}
    outcome = {name: columns.pop(name) for name in ("days", "died")}
    write_table(tmp_path / "clinical.csv", numbers | {"patient": names[::-1]} | outcome)
    output = train(
        numbers | {"patient": names} | columns, "--clinical", "clinical.csv", succeeds=False
    )
    assert "'patient', which looks like the real id; name it with --id" in output


def test_validation_refuses_training_subset(train, run, tmp_path):
    columns = simulate_survival_columns(80)
    train(columns)
    write_table(tmp_path / "part.csv", {name: cells[:50] for name, cells in columns.items()})
    options = ("--features", "part.csv", "--model", "m.romodel", *SURVIVAL, "--report", "again")
    assert "was trained on" in run("validate", *options, succeeds=False)


def test_report_counts_exclusions_without_ids(train, tmp_path):
    columns = simulate_survival_columns(60)
    output = train(columns | {"days": ["", *columns["days"][1:]]})
    assert columns["id"][0] in output
    for path in (tmp_path / "report").iterdir():
        assert columns["id"][0].encode() not in path.read_bytes()
    assert "no outcome" in (tmp_path / "report" / "report.html").read_text("utf-8")


def test_mismatched_notes_are_refused(run, tmp_path):
    run("demo", "--patients", "30", "--out", ".")
    rows = read_rows("features.csv")
    doubled = {n: [float(row[n] or "nan") * 2 for row in rows] for n in list(rows[0])[1:]}
    write_table(tmp_path / "features.csv", {"id": [row["id"] for row in rows]} | doubled)
    (model,) = tmp_path.glob("*.romodel")
    options = ("--features", "features.csv", "--model", model, "--out", "again.csv")
    assert "describes other values" in run("predict", *options, succeeds=False)


def test_metrics_at_supported_horizons(train):
    train(simulate_survival_columns(400))
    metrics = read_metrics()
    assert [horizon["time"] for horizon in metrics["horizons"]] == [365, 730, 1095, 1825]
    for horizon in metrics["horizons"]:
        assert horizon["auc"]["low"] > 0.65
        assert horizon["brier"]["value"] < 0.9 * horizon["brier_without_model"]
    assert metrics["hazard_ratio"] is None
    assert metrics["proportional_hazards_p"] > 0.05


def test_brier_on_noise_matches_null_model(train):
    train(simulate_survival_columns(120, 200, effect=0))
    horizons = read_metrics()["horizons"]
    assert [horizon["time"] for horizon in horizons] == [365, 730, 1095]
    for horizon in horizons:
        assert horizon["brier"]["value"] > 0.97 * horizon["brier_without_model"]


def test_external_brier_matches_sklearn(train, run, tmp_path):
    from sklearn.metrics import brier_score_loss

    train(simulate_survival_columns(200))
    external = simulate_survival_columns(150, seed=1)
    write_table(tmp_path / "new.csv", external)
    arguments = ("--features", "new.csv", "--model", "m.romodel")
    run("validate", *arguments, *SURVIVAL, "--report", "external")
    run("predict", *arguments, "--out", "risk.csv")
    assert read_metrics("external")["hazard_ratio"]["low"] > 1.5
    # Without censoring, the Brier score needs no IPCW.
    write_table(tmp_path / "new.csv", external | {"died": np.ones(150, int)})
    run("validate", *arguments, *SURVIVAL, "--report", "external")
    probabilities = [float(row["event_probability_365_days"]) for row in read_rows("risk.csv")]
    expected = brier_score_loss(external["days"] <= 365, probabilities)
    assert read_metrics("external")["horizons"][0]["brier"]["value"] == pytest.approx(expected)


def test_volume_correlation_matches_scipy(train, tmp_path):
    from scipy.stats import spearmanr

    columns = simulate_survival_columns(60)
    volume, energy = np.exp(columns["signal"]), columns["signal"] + columns["noise0"]
    energy[3] = np.nan
    train(columns | {"original_shape_VoxelVolume": volume, "original_firstorder_Energy": energy})
    expected = spearmanr(volume, energy, nan_policy="omit").statistic
    assert f">{expected:+.2f}<" in (tmp_path / "report" / "report.html").read_text("utf-8")


def test_leave_one_centre_out_removes_centre_effect(train):
    columns = simulate_survival_columns(240, 0, effect=0)
    site = np.arange(240) % 3
    columns |= {"days": np.ceil(columns["days"] / 4**site), "signal": site + columns["signal"] / 10}
    train(columns)
    assert read_metrics()["c_index"]["low"] > 0.6
    train(columns | {"site": site + 1_000_001}, "--centre", "site")
    metrics = read_metrics()
    assert metrics["method"] == "leaving out each of 3 centres"
    assert metrics["c_index"]["low"] < 0.5 < metrics["c_index"]["high"]
    assert [group["patients"] for group in metrics["subgroups"]] == [80] * 3
    assert [source.name for source in load_model("m.romodel").inputs] == ["signal"]


def test_subgroup_c_index_matches_lifelines(train, run, tmp_path):
    from lifelines.utils import concordance_index

    train(simulate_survival_columns(100))
    external, hpv = simulate_survival_columns(90, seed=1), np.array(["<b>yes"] * 87 + ["no"] * 3)
    write_table(tmp_path / "new.csv", external | {"HPV": hpv})
    arguments = ("--features", "new.csv", "--model", "m.romodel")
    run("validate", *arguments, *SURVIVAL, "--subgroup", "HPV", "--report", "external")
    run("predict", *arguments, "--out", "risk.csv")
    scores = np.array([float(row["score"]) for row in read_rows("risk.csv")])
    common, rare = read_metrics("external")["subgroups"]
    expected = concordance_index(external["days"][:87], -scores[:87], external["died"][:87])
    assert (common["concordance"]["value"], rare["concordance"]) == (pytest.approx(expected), None)
    assert (rare["level"], rare["patients"]) == (
        "(levels with under 5 patients, not named for privacy)",
        3,
    )
    assert "&lt;b&gt;yes" in (tmp_path / "external" / "report.html").read_text("utf-8")


def test_combined_baseline_is_compared(train):
    columns = simulate_survival_columns(80)
    features = {
        "original_shape_VoxelVolume": np.exp(columns["noise0"]),
        "original_glcm_Id": columns["signal"],
    }
    train(columns | features, "--input", "noise1")
    assert read_metrics()["comparisons"]["volume and clinical inputs"]["gain"]["low"] > 0


def test_horizons_limited_by_fold_follow_up(train):
    columns, has_short_follow_up = simulate_survival_columns(200), np.arange(200) % 2 == 1
    columns["died"] = np.where(has_short_follow_up & (columns["days"] > 400), 0, columns["died"])
    columns["days"] = np.where(
        has_short_follow_up, np.minimum(columns["days"], 400), columns["days"]
    )
    train(columns | {"site": has_short_follow_up}, "--centre", "site")
    assert [horizon["time"] for horizon in read_metrics()["horizons"]] == [365]


def test_classifier_refuses_follow_up_time_input(train):
    output = train(
        simulate_survival_columns(60),
        outcome=("--label", "died"),
        recipe="logistic",
        succeeds=False,
    )
    assert "days in table.csv may be another outcome" in output


def test_subgroup_keeps_model_and_stale_figures_are_deleted(train, tmp_path):
    columns = simulate_survival_columns(80)
    columns["stage"] = (columns.pop("signal") > 0).astype(int)
    train(columns)
    original_model = load_model("m.romodel")
    train(columns, "--subgroup", "stage")
    assert load_model("m.romodel").predictor == original_model.predictor
    del columns["days"]
    train(columns, outcome=("--label", "died"), recipe="logistic")
    assert not (tmp_path / "report" / "kaplan-meier.png").exists()


def test_730_days_support_24_month_horizon(train, run, tmp_path):
    columns, external = simulate_survival_columns(150), simulate_survival_columns(150, seed=1)
    train(columns | {"days": columns["days"] / 30.4}, "--time-unit", "months")
    external |= {
        "died": external["died"] * (external["days"] < 730),
        "days": np.minimum(external["days"], 730),
    }
    write_table(tmp_path / "new.csv", external)
    arguments = ("--features", "new.csv", "--model", "m.romodel", "--time-unit", "days")
    run("validate", *arguments, *SURVIVAL, "--report", "external")
    assert [horizon["time"] for horizon in read_metrics("external")["horizons"]] == [12, 24]
