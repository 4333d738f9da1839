"""The parts of a report that describe patients and features, and the stability step."""

import json
from pathlib import Path

import numpy as np
import pytest
from lifelines.statistics import logrank_test
from scipy.stats import mannwhitneyu
from statsmodels.stats.multitest import multipletests

from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.model.prediction import predict
from radiomics_outcome.reporting.nomogram import build_nomogram
from studies import SURVIVAL, read_metrics, read_report_page
from support import simulate_survival_columns, write_table

VOLUME, TEXTURE, MEAN = "original_shape_VoxelVolume", "original_glcm_Id", "original_firstorder_Mean"
ONE_REPEAT_RECIPE = "learner: cox\nrepeats: 1\n"


def simulate_features(patient_count, seed=0, signal_column=TEXTURE):
    columns = simulate_survival_columns(patient_count, seed=seed)
    noise_columns = iter([columns.pop(f"noise{n}") for n in range(3)])
    signal = columns.pop("signal")
    columns |= {
        name: signal if name == signal_column else next(noise_columns)
        for name in (VOLUME, TEXTURE, MEAN)
    }
    stage = np.array(["I", "II", "III"])[np.arange(patient_count) % 3]
    return columns | {
        VOLUME: 1000 * np.exp(columns[VOLUME]),
        "stage": stage,
        "age": 60 + 8 * next(noise_columns),
    }


def test_incremental_value_over_volume(train):
    assert "Radiomics has significant incremental value over volume: " in train(
        simulate_features(200), "--input", "stage", recipe=ONE_REPEAT_RECIPE
    )
    assert (
        "Radiomics has significant incremental value over clinical inputs: " in read_report_page()
    )
    assert read_metrics()["additions"]["volume alone"]["bootstrap_p"] < 0.01
    assert "Radiomics has no significant incremental value over volume: " in train(
        simulate_features(200, signal_column=VOLUME), recipe=ONE_REPEAT_RECIPE
    )


def test_clinical_baseline_without_clinical_inputs(train, run, tmp_path):
    train(
        simulate_features(120), "--input", "stage", "--use", "radiomics", recipe=ONE_REPEAT_RECIPE
    )
    assert "stage" not in [model_input.name for model_input in load_model("m.romodel").inputs]
    assert read_metrics()["comparisons"]["clinical inputs alone"]["p_value"] < 0.05
    write_table(tmp_path / "new.csv", simulate_features(150, seed=1))
    arguments = ("--features", "new.csv", "--model", "m.romodel", *SURVIVAL, "--report", "external")
    assert "has significant incremental value over volume and clinical inputs, by cross-" in run(
        "validate", *arguments, "--compare", "stage"
    )


def test_feature_split_uses_training_median(train, run, tmp_path):
    def compute_log_rank_p(columns, median):
        high = columns[TEXTURE] > median
        return logrank_test(
            columns["days"][high],
            columns["days"][~high],
            columns["died"][high],
            columns["died"][~high],
        ).p_value

    training, external = simulate_features(81), simulate_features(70, seed=1)
    train(training, "--split", TEXTURE, recipe=ONE_REPEAT_RECIPE)
    median = np.median(training[TEXTURE])
    assert read_metrics()["splits"][TEXTURE]["p_value"] == pytest.approx(
        compute_log_rank_p(training, median)
    )
    write_table(tmp_path / "new.csv", external)
    arguments = ("--features", "new.csv", "--model", "m.romodel", *SURVIVAL, "--report", "report")
    run("validate", *arguments, "--split", TEXTURE, "--split", "age")
    splits = read_metrics()["splits"]
    assert splits[TEXTURE]["p_value"] == pytest.approx(compute_log_rank_p(external, median))
    assert splits["age"]["median"] == np.median(external["age"])
    run("validate", *arguments)
    assert not list(Path("report").glob("split*"))


def test_feature_tests_match_scipy_and_statsmodels(train):
    columns = simulate_features(90)
    train(columns, outcome=("--label", "died"), recipe="learner: logistic\nfeature_tests: true")
    tests, died = read_metrics()["feature_tests"], columns["died"] == 1
    p_values = [
        mannwhitneyu(columns[t["name"]][died], columns[t["name"]][~died]).pvalue for t in tests
    ]
    assert [test["p_value"] for test in tests] == pytest.approx(p_values)
    assert [test["q_value"] for test in tests] == pytest.approx(
        multipletests(p_values, method="fdr_bh")[1]
    )


def test_cohort_table_values(train):
    from lifelines import KaplanMeierFitter

    columns = simulate_features(90)
    columns["age"][:9], columns["stage"][0] = np.nan, "IV"
    train(columns, "--input", "stage", "--input", "age", recipe=ONE_REPEAT_RECIPE)
    age = [float(f"{v:.3g}") for v in np.nanpercentile(columns["age"], [50, 25, 75])]
    follow_up = KaplanMeierFitter().fit(columns["days"], 1 - columns["died"]).median_survival_time_
    for label, expected in {
        "stage: ii": "30 (33%)",
        "stage: iv": "1 (1%)",
        "age": "{:g} ({:g} to {:g})".format(*age),
        "age: missing": "9 (10%)",
        "Median follow-up (days)": f"{follow_up:.5g}",
    }.items():
        assert f'<td>{label}</td><td class="number">{expected}</td>' in read_report_page()


@pytest.mark.parametrize("recipe", ["cox", "logistic"])
def test_nomogram_reproduces_probability(train, recipe):
    train(
        simulate_features(300),
        "--input",
        "stage",
        "--horizon",
        730,
        recipe=f"learner: {recipe}\npenalty: 1",
    )
    model = load_model("m.romodel")
    _, *inputs, _, probability_scale = build_nomogram(model)
    selected_ticks = [list(scale.ticks.items())[len(scale.ticks) // 2] for scale in inputs]
    raw = [
        model_input.parse_value(label)
        for model_input, (label, _) in zip(model.inputs, selected_ticks)
    ]
    scale = [(points, float(label[:-1]) / 100) for label, points in probability_scale.ticks.items()]
    probability = np.interp(sum(points for _, points in selected_ticks), *zip(*scale))
    assert 0.05 < probability < 0.99
    assert probability == pytest.approx(predict(model, np.array(raw)).probabilities[730], abs=0.01)
    assert Path("report/nomogram.png").exists()


STABILITY_RECIPE = ONE_REPEAT_RECIPE + "selection: [{method: stability, keep: 1}]"


def test_stability_step_drops_predictive_unstable_feature(train, tmp_path):
    columns, rng = simulate_features(60), np.random.default_rng(0)
    noise = {VOLUME: 900, TEXTURE: 3, MEAN: 0.01}
    retest = {
        name: (columns[name] + rng.normal(0, deviation, 60))[:20]
        for name, deviation in noise.items()
    }
    write_table(tmp_path / "again.csv", {"id": columns["id"][:20]} | retest)
    train(columns, "--retest", "again.csv", recipe=STABILITY_RECIPE)
    assert read_metrics()["selection_frequencies"] == {MEAN: 1}
    assert "by test-retest scans of 20 patients (1 of 3)" in read_report_page()
    assert Path("report/stability.png").exists()
    iccs = read_metrics()["stability"]["test-retest scans"]
    assert iccs[TEXTURE]["high"] < 0.8 < 0.99 < iccs[MEAN]["low"]
    assert Path("report/stability.csv").read_text().splitlines()[1].startswith(f"{MEAN},1.0,0.99")
    assert "Stability was not ranked" in train(columns, recipe=STABILITY_RECIPE)
    assert "would ignore again.csv" in train(columns, "--retest", "again.csv", succeeds=False)
    assert "hold the same values" in train(
        columns, "--retest", "table.csv", recipe=STABILITY_RECIPE, succeeds=False
    )


def test_stability_from_perturbed_contours(run, tmp_path):
    from radiomics_outcome.workflows.demo import write_cohort

    write_cohort(tmp_path / "cohort.csv", range(1, 31))
    Path("two.yaml").write_text(
        "image: CT\nregions: [GTVp]\nfeatureClass: {shape: [MajorAxisLength], firstorder: [Minimum]}"
    )
    Path("stable.yaml").write_text(STABILITY_RECIPE)
    run("extract", "--cohort", "cohort.csv", "--protocol", "two.yaml", "--out", "f.csv")
    run(
        *("train", "--features", "f.csv", "--clinical", "cohort.csv", "--recipe", "stable.yaml"),
        *(
            "--time",
            "simulated_days",
            "--event",
            "simulated_death",
            "--out",
            "m.romodel",
            "--report",
            "report",
        ),
    )
    assert read_metrics()["selection_frequencies"] == {"CT.GTVp.original_shape_MajorAxisLength": 1}
    assert "by contour perturbations of 30 patients" in read_report_page()
    notes = json.loads(Path("f.notes.json").read_text("utf-8"))["patients"].values()
    has_warnings = any(patient["regions"]["CT.GTVp"]["warnings"] for patient in notes)
    assert bool(read_metrics()["extraction_warnings"]) == has_warnings
    assert "extraction warnings are unknown" not in read_report_page()
    assert 'CT voxels (mm): 1 x 1 x 2</td><td class="number">30 (100%)' in read_report_page()


def test_garau_report_has_heat_map_and_methods(train):
    recipe = (
        "extends: garau-ann\nrepeats: 1\nfolds: 3\nnetwork_sizes: 4\nrefine: 2\ndecay: [0.1, 0.01]"
    )
    train(simulate_features(90), "--input", "age", outcome=("--label", "died"), recipe=recipe)
    assert Path("report/network-sizes.png").exists()
    for phrase in (
        "the best 3 by ReliefF",
        "in a second stage among 2",
        "highest Youden index",
        "TRIPOD+AI",
    ):
        assert phrase in read_report_page()


def test_derived_days_ignore_model_time_unit(train, run, tmp_path):
    training, external = simulate_features(90), simulate_features(90, seed=1)
    train(
        training | {"days": training["days"] / 30.4},
        "--time-unit",
        "months",
        recipe=ONE_REPEAT_RECIPE,
    )
    start = np.datetime64("2010-01-01")
    dates = {"from": [start] * 90, "to": start + external.pop("days").astype(int)}
    write_table(tmp_path / "new.csv", external | dates)
    Path("columns.yaml").write_text("days: {days: {from: from, to: to}}")
    arguments = (
        "validate",
        "--features",
        "new.csv",
        "--model",
        "m.romodel",
        *SURVIVAL,
        "--report",
        "new",
    )
    assert "is read in days" in run(*arguments, "--columns", "columns.yaml")
    assert "so it is in days" in run(
        *arguments, "--columns", "columns.yaml", "--time-unit", "months", succeeds=False
    )


def test_event_value_ignores_trailing_full_stop(train):
    columns = simulate_features(60)
    statuses = np.where(columns["died"], ["Dead", "dead.", "Ｄｅａｄ"] * 20, "Alive")
    train(columns | {"died": statuses}, "--event-value", "Dead", recipe=ONE_REPEAT_RECIPE)
    assert read_metrics()["events"] == columns["died"].sum()


def run_validation(run, tmp_path, columns, outcome=SURVIVAL, succeeds=True):
    write_table(tmp_path / "new.csv", columns)
    arguments = ("--features", "new.csv", "--model", "m.romodel", *outcome, "--report", "report")
    return run("validate", *arguments, succeeds=succeeds)


def test_overlap_detected_after_rounding_and_renaming(train, run, tmp_path):
    label, training, external = (
        ("--label", "died"),
        simulate_features(60),
        simulate_features(60, seed=1),
    )
    train(training, outcome=label, recipe="learner: forest\ntrees: 30\nrepeats: 1")
    subset = {name: cells[1:] for name, cells in training.items()}
    assert "was trained on" in run_validation(run, tmp_path, subset, label, succeeds=False)
    renamed = (
        training
        | {"id": range(60)}
        | {name: training[name].round(8) for name in (VOLUME, TEXTURE, MEAN)}
    )
    run_validation(
        run, tmp_path, {name: [*external[name], *renamed[name][:9]] for name in external}, label
    )
    assert (read_metrics()["patients"], read_metrics()["left_out"]) == (
        60,
        {"has the inputs of a training patient": 9},
    )


def test_validation_refuses_few_events_or_short_follow_up(train, run, tmp_path):
    train(simulate_features(100), "--horizon", 730, recipe="learner: logistic\nrepeats: 1")
    assert "Events by the horizon" in read_report_page()
    external = simulate_features(80, seed=1)
    assert "Only 1 patients had the event" in run_validation(
        run,
        tmp_path,
        external | {"died": 1 * (external["days"] == external["days"].min())},
        succeeds=False,
    )
    truncated = external | {
        "died": external["died"] * (external["days"] < 700),
        "days": [900, *np.minimum(external["days"], 700)[1:]],
    }
    assert "are without the event" in run_validation(run, tmp_path, truncated, succeeds=False)


def test_validation_keeps_baselines_with_missing_volume(train, run, tmp_path):
    train(
        simulate_features(100),
        "--input",
        "stage",
        "--use",
        "radiomics",
        recipe=ONE_REPEAT_RECIPE + f"features: [{TEXTURE}]",
    )
    external = simulate_features(80, seed=1)
    external[VOLUME][0] = np.nan
    assert "median volume is imputed for 1 patient" in run_validation(run, tmp_path, external)
    assert list(read_metrics()["comparisons"]) == [
        "volume alone",
        "clinical inputs alone",
        "volume and clinical inputs",
    ]
    del external["stage"]
    assert "with stage, which these tables lack" in run_validation(run, tmp_path, external)


def test_nomogram_tick_positions_on_narrow_range(train):
    columns = simulate_survival_columns(65, 0)
    train(
        columns | {"year": 2004 + np.arange(65) % 13}, "--input", "year", recipe=ONE_REPEAT_RECIPE
    )
    ticks = build_nomogram(load_model("m.romodel"))[1].ticks
    years = np.array(list(ticks), float)
    assert list(ticks.values()) == pytest.approx(
        np.interp(years, [2004, 2016], [ticks["2004"], ticks["2016"]])
    )
    assert len(years) > 5
