"""A published signature, typed into a file."""

from math import exp, log

import numpy as np
import pytest
from lifelines.utils import concordance_index

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.model_files import load_model
from studies import SURVIVAL, read_metrics, read_report_page
from support import ROOT, get_lung_paths, read_rows, simulate_survival_columns, write_table

SIGNATURE = """
learner: cox
weights:
  signal: 2e-1
  age: {weight: 0.3, centre: 4, scale: 0.5, log: true, unit: years}
  HPV: {levels: {Negative: 0, Positive: -0.9}}
"""


@pytest.fixture
def predict_signature(run, tmp_path):
    def predict(text, succeeds=True, **changes):
        (tmp_path / "typed.yaml").write_text(text)
        columns = {
            "id": ["a", "b"],
            "signal": [1e3, -2],
            "age": [60, 70],
            "HPV": ["positive", "negative"],
        }
        write_table(tmp_path / "two.csv", columns | changes)
        files = ("--features", "two.csv", "--model", "typed.yaml", "--out", "risk.csv")
        output = run("predict", *files, succeeds=succeeds)
        return read_rows("risk.csv") if succeeds else output

    return predict


def test_score_is_weighted_sum_without_group(predict_signature):
    first_row, second_row = predict_signature(SIGNATURE)
    assert float(first_row["score"]) == pytest.approx(200 + 0.3 * (log(60) - 4) / 0.5 - 0.9)
    assert second_row == {
        "id": "b",
        "score": second_row["score"],
        "group": "",
        "percentile": "",
        "warnings": "",
    }


def test_cut_off_and_baseline_give_group_and_probability(predict_signature):
    _, row = predict_signature(
        SIGNATURE + "cut_off: 0\ntime_unit: years\nbaseline_survival: {2: 0.8, 5: 0.5}"
    )
    assert row["group"] == "low"
    assert float(row["event_probability_5_years"]) == pytest.approx(
        1 - 0.5 ** exp(float(row["score"]))
    )


def test_logistic_signature_probability(predict_signature):
    _, row = predict_signature("learner: logistic\nintercept: 1\nweights: {signal: 1.5}")
    assert float(row["event_probability"]) == pytest.approx(1 / (1 + exp(2)))


def test_log_of_zero_is_refused(predict_signature):
    assert "takes the logarithm of age, which is 0" in predict_signature(
        SIGNATURE, False, age=[0, 0]
    )


@pytest.mark.parametrize(
    ("text", "error_message"),
    [
        ("learner: logistic\nweights: {a: 1}", "has an intercept"),
        ("learner: cox\nweights: {a: }", "give a weight"),
        ("learner: cox\nweights: {a: '1,5'}", "valid number"),
        ("learner: cox\nweights: {a: {levels: {yes: 1, no: 0}}}", "in quotes"),
        ("learner: cox\nweights: {a: 1}\nbaseline_survival: {2: 0.8}", "needs a time_unit"),
        ("learner: cox\nweights: {a: 1}\ntime_unit: days\nbaseline_survival: {2: 80}", "must fall"),
        ("learner: cox\nprotocol: ct\nweights: {original_shape_Volum: 1}", "original_shape_Volum"),
    ],
)
def test_invalid_signature_error(tmp_path, text, error_message):
    (tmp_path / "typed.yaml").write_text(text)
    with pytest.raises(InputError, match=error_message):
        load_model(str(tmp_path / "typed.yaml"))


def test_validation_saves_model_with_curves(run, tmp_path):
    (tmp_path / "typed.yaml").write_text("learner: cox\nweights: {signal: 1}")
    write_table(tmp_path / "new.csv", columns := simulate_survival_columns(80))
    arguments = ("--features", "new.csv", "--model", "typed.yaml", *SURVIVAL, "--report", "report")
    assert "with --time-unit" in run("validate", *arguments, succeeds=False)
    run("validate", *arguments, "--time-unit", "days", "--out", "saved.romodel")
    expected = concordance_index(columns["days"], -columns["signal"], columns["died"])
    assert (read_metrics()["c_index"]["value"], read_metrics()["horizons"]) == (
        pytest.approx(expected),
        [],
    )
    assert "split at their own median" in read_report_page()
    saved_model = load_model("saved.romodel")
    assert "median score of the 80 patients" in saved_model.card.limits[0]
    assert (saved_model.cut_off, len(saved_model.validations[0].curves)) == (
        np.median(columns["signal"]),
        2,
    )


def test_documented_signature_scores_real_patient(data, run, tmp_path):
    manual = (ROOT / "docs" / "signatures.md").read_text("utf-8")
    (tmp_path / "aerts.yaml").write_text(manual.split("```yaml\n")[-1].partition("```")[0])
    image, mask = get_lung_paths(14)
    case = ("--image", f"CT={image}", "--region", f"GTVp={mask}")
    assert "Score " in run("predict", *case, "--model", "aerts.yaml", "--out", "risk.csv")


def test_volume_score_has_no_incremental_value(run, tmp_path):
    (tmp_path / "typed.yaml").write_text("learner: cox\nweights: {original_shape_VoxelVolume: 2}")
    columns = simulate_survival_columns(60)
    write_table(tmp_path / "new.csv", columns | {"original_shape_VoxelVolume": columns["signal"]})
    arguments = ("--features", "new.csv", "--model", "typed.yaml", *SURVIVAL, "--time-unit", "days")
    run("validate", *arguments, "--report", "report")
    assert read_metrics()["additions"]["volume alone"]["gain"]["value"] == pytest.approx(
        0, abs=0.002
    )
