"""Typed signatures with transforms, valid ranges, nested models and rule-based groups."""

from math import log

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import radiomics_outcome as ro
from radiomics_outcome.model.prediction import compute_contributions, predict
from support import ROOT

COX = "learner: cox\n"
RULES = """
learner: logistic
inputs: {size: {unit: cm}, grade: {levels: [a, b]}}
groups:
  low: {probability: 0.1, when: {size: {below: 2}, grade: a}}
  high: {probability: 0.6, when: [{size: {at_least: 2}}, {grade: b}]}
"""


@pytest.fixture
def load_signature(tmp_path):
    def load(text, name="typed"):
        (tmp_path / f"{name}.yaml").write_text(text)
        model = ro.load_model(tmp_path / f"{name}.yaml")
        ro.save_model(model, tmp_path / f"{name}.romodel")
        return ro.load_model(tmp_path / f"{name}.romodel")

    return load


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("{weight: 2, divisor: 10, power: -1, centre: 1, scale: 4}", 2 * (10 / 8 - 1) / 4),
        ("{weight: 2, offset: 1, log: true, power: 2}", 2 * log(9) ** 2),
        ("{terms: [{weight: 1}, {weight: 3, log: true}, {weight: 2, power: 2}]}", 136 + 3 * log(8)),
        ("{weight: 2, log: true, centre: 1, reference: 3}", 2 * (log(8) - 1)),
    ],
)
def test_transformed_score(load_signature, entry, expected):
    model = load_signature(f"{COX}weights: {{x: {entry}}}")
    assert predict(model, np.array([8.0])).score == pytest.approx(expected)


def test_contribution_is_relative_to_reference(load_signature):
    model = load_signature(COX + "weights: {x: {weight: 2, reference: 5}}")
    assert compute_contributions(model, predict(model, np.array([8.0]))) == {"x": 6}


@pytest.mark.parametrize("value", [0, -1])
def test_value_outside_domain_is_refused(load_signature, value):
    model = load_signature(COX + "weights: {x: {weight: 1, divisor: 10, power: -0.5}}")
    with pytest.raises(ro.InputError, match=r"takes \(x / 10\)\^-0.5, which is undefined"):
        predict(model, np.array([float(value)]))


def test_range_without_limits_warns_and_refuses(load_signature):
    model = load_signature(COX + "weights: {age: {weight: 1, range: [40, 80], unit: years}}")
    prediction = predict(model, np.array([90.0]))
    assert prediction.score == 90
    assert "age is 90 years (40 to 80 years)" in prediction.warnings[0]
    for value in (620.0, 0.0):
        with pytest.raises(ro.InputError, match="age is far outside the valid range"):
            predict(model, np.array([value]))
    table = pd.DataFrame({"age": [85, 90, 95, 100, 620]}, index=list("abcde"))
    with pytest.raises(ro.InputError, match="5 of 5 patients are outside the valid range of age"):
        ro.predict_risk(model, table, progress=False)


def test_nested_file_shares_input(load_signature):
    load_signature("learner: logistic\nintercept: -1\nweights: {x: 0.5, y: 1}", "inner")
    model = load_signature(COX + "nested_models: {inner.yaml: 3}\nweights: {x: 0.1}")
    assert predict(model, np.array([4.0, 2.0])).score == pytest.approx(0.4 + 3 * expit(3))


@pytest.mark.parametrize(("raw", "group"), [([1.9, 0], "low"), ([2, 0], "high"), ([1, 1], "high")])
def test_rules_give_group_probability(load_signature, raw, group):
    prediction = predict(load_signature(RULES), np.array(raw, dtype=float))
    assert prediction.group == group
    assert prediction.probabilities[None] == pytest.approx({"low": 0.1, "high": 0.6}[group])


@pytest.mark.parametrize(
    ("text", "error_message"),
    [
        (COX, "give the weights of at least one input"),
        (COX + "weights: {x: {weight: 1, range: [5, 1]}}", r"\[lowest, highest\]"),
        (COX + "weights: {x: {weight: 1, range: [1, 5], limits: [2, 9]}}", "must contain range"),
        (COX + "weights: {x: {terms: [{weight: 1}, {weight: 2}]}}", "same transform"),
        (COX + "weights: {x: {weight: 1, terms: [{weight: 1}]}}", "move 'weight'"),
        (COX + "weights: {x: {weight: 1, log: true, reference: 0}}", "undefined at the reference"),
        (COX + "weights: {x: {levels: {a: 0, b: 1}, power: 2}}", "does not go with 'power'"),
        (COX + "weights: {x: {levels: {a: 0, A: 1}}}", "levels repeat"),
        (COX + "weights: {x: {levels: {a: 0, b: 1}, aliases: {c: d}}}", "must stand for a level"),
        (COX + "nested_models: {typed.yaml: 1}", "only one level"),
        (COX + "nested_models: {herder: 1}", "cannot be nested"),
        (COX + "nested_models: {mayo: 1}\nweights: {spiculation: 1}", "has other levels"),
        (RULES.replace("at_least", "above"), "size 2, grade a is in no group"),
        (RULES.replace("below", "at_most"), "size 2, grade a is in the groups low.* high"),
        (RULES.replace("grade: b}", "grade: c}"), "no level 'c'"),
        (RULES.replace("{grade: b}", "{grad: b}"), "did you mean 'grade'"),
        (RULES.replace("{below: 2}", "2"), "size is a number"),
        (RULES.replace("0.6", "0.05"), "no higher risk"),
        (RULES.replace("high:", "worst:"), "name the groups"),
        (RULES.replace("logistic", "cox"), "has a survival"),
        (RULES + "intercept: 1", "does not go with groups"),
    ],
)
def test_invalid_signature_error(load_signature, text, error_message):
    with pytest.raises(ro.InputError, match=error_message):
        load_signature(text)


def test_documented_signatures_load(load_signature):
    blocks = (ROOT / "docs" / "signatures.md").read_text("utf-8").split("```yaml\n")[1:]
    models = [load_signature(block.partition("```")[0]) for block in blocks]
    assert {model.predictor.kind for model in models} == {"linear", "nested", "rules"}
