"""Risk groups are named relative to the cohort, after the probability, and can be borderline."""

import numpy as np
import pytest
from scipy.stats import binom

from radiomics_outcome.imaging.case import Case
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.model.prediction import Prediction
from radiomics_outcome.model.risk_groups import (
    assign_group,
    compute_percentile,
    format_group,
    is_borderline,
)
from radiomics_outcome.reporting.formatting import build_card_sections
from radiomics_outcome.reporting.patient import render_patient_report
from radiomics_outcome.reporting.plots import COLOURS, build_reference_plot
from radiomics_outcome.reporting.risk_card import ContourStability, build_risk_card
from support import read_rows


@pytest.fixture(scope="module")
def model():
    return load_model("lung-ct-survival")


def make_prediction(model, percentile):
    score = model.percentiles[percentile]
    return Prediction(
        score,
        assign_group(model, score),
        compute_percentile(model, score),
        {365: 0.35, 730: 0.61, 1095: 0.7},
        model.example.inputs,
    )


@pytest.mark.parametrize(
    ("percentile", "label", "colour", "marked"),
    [
        (20, "Lower-risk half", "low", ["Lower-risk half (this patient)"]),
        (50, "Borderline between the risk groups", "ungrouped", []),
        (54, "Borderline between the risk groups", "ungrouped", []),
        (80, "Higher-risk half", "high", ["Higher-risk half (this patient)"]),
    ],
)
def test_card_and_legend(model, percentile, label, colour, marked):
    prediction = make_prediction(model, percentile)
    card = build_risk_card(model, prediction)
    assert card.headline == "Death within 2 years: 61%"
    assert (card.group.label, card.group.colour) == (label, COLOURS[colour])
    plot = build_reference_plot(model, None, prediction)
    assert [series.label for series in plot.series if series.emphasised] == marked
    assert list(plot.group_labels.values()) == ["Lower-risk half", "Higher-risk half"]


def test_borderline_interval_is_confidence_interval_of_median(model):
    patient_count = model.validations[0].patients
    expected = 100 * np.array(binom.interval(0.95, patient_count, 0.5)) / patient_count
    ranks = [rank for rank, score in enumerate(model.percentiles) if is_borderline(model, score)]
    assert [ranks[0], ranks[-1]] == pytest.approx(expected, abs=1.5)


def test_uneven_groups_are_not_called_halves(model):
    tied = model.model_copy(update={"percentiles": [0.0] * 80 + [1.0] * 21, "cut_off": 0.0})
    assert format_group(tied, "low") == "lower-risk group"


def test_unstable_group_is_borderline_in_report(model):
    prediction = make_prediction(model, 20)
    for is_unstable in (False, True):
        page = render_patient_report(
            "P", Case({}, {}), model, prediction, {}, ContourStability("", is_unstable)
        )
        assert ("Borderline between" in page) == is_unstable
        assert ("Lower-risk half, 20th" in page) != is_unstable
        assert (f"background: {COLOURS['ungrouped']}; padding" in page) == is_unstable


def test_model_card_explains_groups(model):
    assert "relative to its training cohort" in dict(build_card_sections(model))["Risk groups"][0]


@pytest.mark.parametrize(
    ("age", "label", "group"),
    [(61, "Borderline between the risk groups", "high"), (40, "Lower-risk group", "low")],
)
def test_command_line_leads_with_probability(run, tmp_path, age, label, group):
    (tmp_path / "typed.yaml").write_text(
        "learner: logistic\nweights: {age: 0.1}\nintercept: -6\ncut_off: 0"
    )
    (tmp_path / "one.csv").write_text(f"id,age\na,{age}")
    run("predict", "--features", "one.csv", "--model", "typed.yaml", "--out", "risk.csv")
    assert read_rows("risk.csv")[0]["group"] == group
    output = run("predict", "--value", f"age={age}", "--model", "typed.yaml", "--out", "risk.csv")
    assert output.startswith(f"Event: {1 / (1 + np.exp(6 - age / 10)):.0%}\n{label}: score")
