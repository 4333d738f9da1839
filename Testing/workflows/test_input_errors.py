"""Errors in a study's input that would give plausible but wrong results."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.workflows.demo import write_cohort
from studies import SURVIVAL, read_metrics, read_report_page, write_discs
from support import read_rows, simulate_survival_columns, write_table

VOLUME, MEAN, CONTRAST = (
    f"original_{name}" for name in ("shape_VoxelVolume", "firstorder_Mean", "glcm_Contrast")
)
COX, LOGISTIC = "learner: cox\nrepeats: 1", "learner: logistic\nrepeats: 1"


def simulate_patients(patient_count=80, seed=0):
    columns, rng = (
        simulate_survival_columns(patient_count, 2, seed=seed),
        np.random.default_rng(seed),
    )
    size = columns.pop("signal")
    features = {
        VOLUME: np.exp(9 + size),
        MEAN: columns.pop("noise0"),
        CONTRAST: columns.pop("noise1"),
    }
    age = (62 + 4 * size + rng.normal(0, 8, patient_count)).round()
    return columns | features | {"age": age, "lived": 1 - columns["died"]}


@pytest.fixture
def validate(run, tmp_path):
    def run_validation(columns, *options, outcome=SURVIVAL, model="m.romodel", succeeds=True):
        files = "--features", write_table(tmp_path / "new.csv", columns), "--model", model
        return run("validate", *files, *outcome, "--report", "report", *options, succeeds=succeeds)

    return run_validation


def test_volume_baseline_is_oriented(train, validate):
    label, external = ("--label", "lived"), simulate_patients(seed=1)
    train(simulate_patients(), "--event-value", 1, outcome=label, recipe=LOGISTIC)
    assert "The model is better" not in validate(external, outcome=label)
    actual = read_metrics()["comparisons"]["volume alone"]["auc"]["value"]
    assert actual == pytest.approx(roc_auc_score(external["lived"], -external[VOLUME]))


def test_clinical_baseline_is_frozen(train, validate):
    from lifelines.utils import concordance_index

    train(simulate_patients(), "--input", "age", recipe=COX)
    external = simulate_patients(40, seed=1)
    ages = np.clip(
        external["age"], simulate_patients()["age"].min(), simulate_patients()["age"].max()
    )
    assert "can understate" not in validate(external)
    actual = read_metrics()["comparisons"]["clinical inputs alone"]["c_index"]["value"]
    assert actual == pytest.approx(concordance_index(external["days"], -ages, external["died"]))
    assert "can understate" in validate(external, "--compare", "age")


@pytest.mark.parametrize(("column", "factor"), [("age", 12), (VOLUME, 1e-3)])
def test_input_in_other_unit_is_refused(train, validate, run, column, factor):
    train(simulate_patients(), "--input", "age", recipe=COX)
    external = simulate_patients(seed=1)
    external[column] = external[column] * factor
    assert f"{column} is far outside the training range" in validate(external, succeeds=False)
    run(
        "train",
        "--features",
        "table.csv",
        *SURVIVAL,
        "--recipe",
        "recipe.yaml",
        "--out",
        "n.romodel",
    )
    run("ensemble", "--model", "m.romodel", "--model", "n.romodel", "--out", "both.romodel")
    assert "outside the training range" in validate(external, model="both.romodel", succeeds=False)


def test_clamped_and_imputed_inputs_are_counted(train, validate):
    training, external = simulate_patients(), simulate_patients(40, seed=1)
    training["age"][0] = np.nan
    train(training, "--input", "age", recipe=COX)
    external["age"][:10], external[MEAN][:20] = np.nan, 9 + np.arange(20) / 7
    output = validate(external)
    assert "training median, in 10 patients: age (25%)." in output
    assert ": intensity mean (5" in output
    assert "in 10 patients" in read_report_page()
    assert "100% of these patients lack age" in validate(
        external | {"age": [""] * 40}, succeeds=False
    )


def test_missing_protocol_is_reported(train, validate):
    train(simulate_patients(), "--protocol", "pyradiomics", recipe=COX)
    assert "The table records no protocol" in validate(simulate_patients(seed=1))


def test_duplicate_patient_is_refused(train, validate):
    def append_duplicate(columns):
        return {
            name: [*cells, "copy" if name == "id" else cells[3]] for name, cells in columns.items()
        }

    assert "s0-003" in train(append_duplicate(simulate_patients()), recipe=COX, succeeds=False)
    train(simulate_patients(), recipe=COX)
    assert "one patient twice" in validate(
        append_duplicate(simulate_patients(seed=1)), succeeds=False
    )


def test_validation_inherits_event_value(train, validate, run):
    label, external = ("--label", "lived"), simulate_patients(seed=1)
    train(simulate_patients(), "--event-value", 0, outcome=label, recipe=LOGISTIC)
    assert "Trained on lived = 0." in run("list", "m.romodel")
    assert "'lived' = 0 is the event" in validate(external, outcome=label)
    assert "worse than chance" in validate(external, "--event-value", 1, outcome=label)


def test_implausible_time_unit_is_refused(train, validate):
    columns, outcome = simulate_patients(), ("--time", "OS_months", "--event", "died")
    columns["OS_months"] = columns["days"] * 12 / 365
    assert "its name says months" in train(columns, outcome=outcome, recipe=COX, succeeds=False)
    assert "no probability" in train(columns, "--time-unit", "days", outcome=outcome, recipe=COX)
    assert "within 0.5 days" in train(columns, "--horizon", 0.5, recipe=COX, succeeds=False)
    train(columns, "--time-unit", "months", outcome=outcome, recipe=COX)
    external = simulate_patients(seed=1)
    assert "its name says days" in validate(external, succeeds=False)
    unitless_outcome = "--time", "OS_5_years", "--event", "died"
    external["OS_5_years"] = external["days"]
    assert "state the column's unit" in validate(external, outcome=unitless_outcome, succeeds=False)
    output = validate(external, "--time-unit", "months", outcome=unitless_outcome, succeeds=False)
    assert "over 100 years" in output


def test_many_unscored_patients_are_refused(train, validate):
    train(simulate_patients() | {"HPV": ["yes", "no", "", "no"] * 20}, "--input", "HPV", recipe=COX)
    output = validate(simulate_patients(seed=1) | {"HPV": ["1", "0", "", ""] * 20}, succeeds=False)
    assert "40 of 80 patients cannot be scored" in output
    assert "does not know HPV" in output


def test_outcome_leakage_is_refused(train):
    columns = simulate_patients(120)
    months = columns | {"Monate": (columns["days"] / 30).round(1)}
    assert "'Monate' alone" in train(months, "--input", "Monate", recipe=COX, succeeds=False)
    marker = columns["died"] + np.linspace(0, 1.3, 120)
    assert 0.95 < roc_auc_score(columns["died"], marker) < 0.99
    clinical = {"id": columns["id"], "a": columns[MEAN], "marker": marker, "y": columns["died"]}
    options = {"outcome": ("--label", "y"), "recipe": LOGISTIC}
    assert "'marker' alone" in train(clinical, **options, succeeds=False)
    train(clinical, "--input", "marker", **options)


def test_event_spelling_variant_is_refused(train):
    def train_with_statuses(censored_status, second_event_status, *options, succeeds=True):
        columns = simulate_patients()
        columns["died"] = np.where(
            columns["died"], ["Relapse", second_event_status] * 40, censored_status
        )
        return train(columns, "--event-value", "relapse", *options, recipe=COX, succeeds=succeeds)

    assert "holds relapse - local" in train_with_statuses("well", "Relapse – local", succeeds=False)
    assert "censored: relapse free" in train_with_statuses("Relapse free", "Relapse")
    assert "relapse or progress is" in train_with_statuses(
        "well", "Progress", "--event-value", "progress"
    )
    output = train_with_statuses("well", "Relapse", "--event", "lived", succeeds=False)
    assert "--event takes one value" in output


def test_chance_age_match_excludes_no_patient(train, validate):
    def simulate_ages(seed):
        columns = simulate_survival_columns(80, 0, seed=seed)
        return columns | {"signal": (22_000 + 2000 * columns["signal"]).round() / 365.25}

    training, external = simulate_ages(0), simulate_ages(1)
    external["signal"][0] = training["signal"][0]
    train(training, "--input", "signal", recipe=COX)
    validate(external)
    assert read_metrics()["patients"] == 80


def test_protocol_from_pyradiomics_diagnostics(train, validate, tmp_path):
    def add_diagnostics(columns, *widths):
        settings = [
            f"{{'binWidth': {w}, 'label': {n}, 'normalize': False}}"
            for n, w in enumerate(widths * 80)
        ]
        return columns | {
            "diagnostics_Configuration_Settings": settings[:80],
            "diagnostics_Configuration_EnabledImageTypes": ["{'Original': {}}"] * 80,
        }

    assert "other settings" in train(
        add_diagnostics(simulate_patients(), 25, 5), recipe=COX, succeeds=False
    )
    assert "IBSI conventions" in train(
        simulate_patients(), "--protocol", "ct", recipe=COX, succeeds=False
    )
    train(add_diagnostics(simulate_patients(), 10), recipe=COX)
    assert load_model(str(tmp_path / "m.romodel")).protocol.parts[0].setting.bin_width == 10
    assert "binWidth 5" in validate(add_diagnostics(simulate_patients(seed=1), 5), succeeds=False)
    assert "protocol" not in validate(add_diagnostics(simulate_patients(seed=1), 10))
    (tmp_path / "own.yaml").write_text("image: CT\nsetting: {binWidth: 10}")
    train(add_diagnostics(simulate_patients(), 10), "--protocol", "own.yaml", recipe=COX)
    assert load_model(str(tmp_path / "m.romodel")).protocol.parts[0].image == "CT"
    output = train(
        add_diagnostics(simulate_patients(), 5),
        "--protocol",
        "own.yaml",
        recipe=COX,
        succeeds=False,
    )
    assert "another protocol" in output


def test_cohort_joins_clinical_table(run, tmp_path):
    rows = read_rows(write_discs(tmp_path, 24))
    files, clinical_names = ("id", "image:CT", "region:GTVp"), ("id", "ill")
    write_table(tmp_path / "cohort.csv", {name: [row[name] for row in rows] for name in files})
    clinical = {name: [row[name] for row in rows[::-1]] for name in clinical_names}
    write_table(
        tmp_path / "sheet.csv", clinical | {"age": 50 + 20 * np.array(clinical["ill"], int)}
    )
    (tmp_path / "typed.yaml").write_text(
        "learner: logistic\nintercept: 0\nprotocol: liu-2021\n"
        "weights: {age: 1, CT.GTVp.original_shape2D_PixelSurface: 0}"
    )
    options = "--cohort", "cohort.csv", "--clinical", "sheet.csv", "--model", "typed.yaml"
    run("predict", *options, "--out", "risk.csv")
    assert [float(row["score"]) for row in read_rows("risk.csv")] == [50, 70] * 12
    run("validate", *options, "--label", "ill", "--report", "report")
    assert read_metrics()["auc"]["value"] == 1


def test_stability_from_contours_option(run, tmp_path):
    write_cohort(tmp_path / "cohort.csv", range(24))
    ids = [row["id"] for row in read_rows("cohort.csv")]
    write_table(tmp_path / "sheet.csv", {"id": ids, "ill": [0, 1] * 12})
    run("extract", "--cohort", "cohort.csv", "--protocol", "pet", "--out", "f.csv")
    (tmp_path / "stable.yaml").write_text(
        f"{LOGISTIC}\nselection: [{{method: stability, keep: 5}}]"
    )
    options = (
        "--features",
        "f.csv",
        "--clinical",
        "sheet.csv",
        "--label",
        "ill",
        "--out",
        "m.romodel",
    )
    assert "was not ranked" in run("train", *options, "--recipe", "stable.yaml")
    run(
        "train",
        *options,
        "--recipe",
        "stable.yaml",
        "--contours",
        "cohort.csv",
        "--report",
        "report",
    )
    assert "contour perturbations of 24 patients" in read_report_page()


@pytest.mark.parametrize(
    ("column", "cells", "outcome", "expected_message"),
    [
        ("seen", ["2020-01-31"] * 80, ("--time", "seen", "--event", "died"), "holds dates"),
        ("failed", ["Yes", ""] * 40, ("--label", "failed", "--event-value", "yes"), "empty cells"),
    ],
)
def test_error_suggests_derived_columns(train, column, cells, outcome, expected_message):
    recipe = COX if "--time" in outcome else LOGISTIC
    output = train(
        simulate_patients() | {column: cells}, outcome=outcome, recipe=recipe, succeeds=False
    )
    assert expected_message in output
    assert "--columns" in output
