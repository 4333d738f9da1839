"""The outcome options, and the choice of input columns, on the command line."""

import numpy as np
import pytest

from studies import SURVIVAL, read_metrics
from support import simulate_survival_columns, write_table

COX, LOGISTIC = "learner: cox\nrepeats: 1", "learner: logistic\nrepeats: 1"


def run_validation(run, tmp_path, columns, *options, succeeds=True):
    write_table(tmp_path / "new.csv", columns)
    files = "--features", "new.csv", "--model", "m.romodel", "--report", "report"
    return run("validate", *files, *options, succeeds=succeeds)


def test_joined_times_and_assigned_values_match_clean_table(train):
    columns = simulate_survival_columns(80, 0)
    train(columns, recipe=COX)
    expected = read_metrics()["c_index"]
    died, days = columns.pop("died"), columns.pop("days").astype(str)
    columns["state"] = np.where(died, ["DOD", "DOC"] * 40, ["AWD", "NED"] * 40)
    columns |= {"death": np.where(died, days, "--"), "visit": np.where(died, "--", days)}
    outcome = "--time", "death", "--event", "state", "--event-value", "DOD", "--event-value", "DOC"
    assert "holds awd" in train(columns, outcome=outcome, recipe=COX, succeeds=False)
    outcome += "--no-event-value", "AWD"
    assert "--censoring-time" in train(columns, outcome=outcome, recipe=COX, succeeds=False)
    train(columns, "--censoring-time", "visit", outcome=outcome, recipe=COX)
    assert read_metrics()["c_index"] == expected


def test_validate_inherits_only_seen_codes(train, run, tmp_path):
    columns, external = simulate_survival_columns(80, 0), simulate_survival_columns(80, 0, seed=1)
    train(columns | {"died": columns["died"] + 1}, "--event-value", 2, recipe=COX)
    run_validation(run, tmp_path, external | {"died": external["died"] + 1}, *SURVIVAL)
    assert read_metrics()["events"] == external["died"].sum()
    recoded = external | {"died": external["died"] + 2}
    assert "say which value" in run_validation(run, tmp_path, recoded, *SURVIVAL, succeeds=False)


@pytest.mark.parametrize("heading", ["Follow up duration (month)", "time"])
def test_validate_does_not_read_months_as_days(train, run, tmp_path, heading):
    train(simulate_survival_columns(80, 0), recipe=COX)
    external = simulate_survival_columns(80, 0, seed=1)
    run_validation(run, tmp_path, external, *SURVIVAL)
    expected = read_metrics()["c_index"]["value"]
    external[heading] = external.pop("days") * 12 / 365
    outcome = "--time", heading, "--event", "died"
    assert "--time-unit" in run_validation(run, tmp_path, external, *outcome, succeeds=False)
    run_validation(run, tmp_path, external, *outcome, "--time-unit", "months")
    assert read_metrics()["c_index"]["value"] == pytest.approx(expected)
    assert read_metrics()["horizons"]


@pytest.mark.parametrize("name", ["DiseaseFreeSurvival", "VitalStatus", "PFSMonths", "ostime"])
def test_joined_outcome_heading_is_refused(train, name):
    columns = simulate_survival_columns(60, 0) | {name: np.arange(60) % 7}
    assert "may be another outcome" in train(columns, recipe=COX, succeeds=False)


@pytest.mark.parametrize(
    "recode", [lambda c: c["died"] + 1, lambda c: 1 - c["died"], lambda c: c["days"] / 30.4]
)
def test_recoded_outcome_is_refused(train, recode):
    columns = simulate_survival_columns(60, 0)
    output = train(columns | {"v2": recode(columns)}, recipe=COX, succeeds=False)
    assert "'v2' alone gives the outcome" in output


def test_prefixed_features_match_plain_names(train):
    label = np.arange(60) % 2
    values = np.random.default_rng(0).normal(size=(2, 60)) + np.outer([3, 0], label)
    names = "original_glrlm_RunEntropy", "original_firstorder_Mean"
    others = {"id": [f"p{n}" for n in range(60)], "y": label}
    others |= {f"note{n}": np.arange(60) % 5 for n in range(12)}
    train(others | dict(zip(names, values)), outcome=("--label", "y"), recipe=LOGISTIC)
    expected = read_metrics()["auc"]
    prefixed = {f"DWI_{name}": column for name, column in zip(names, values)}
    output = train(others | prefixed, outcome=("--label", "y"), recipe=LOGISTIC)
    assert read_metrics()["auc"] == expected
    unused = output.partition("Not used: ")[2].partition(".")[0].split(", ")
    assert set(unused) == {f"note{n}" for n in range(12)}
