"""The volume and clinical baseline that training freezes, and the verdict that rests on it."""

from functools import cache

import pytest

import radiomics_outcome as ro
from studies import load_reduced_recipe
from validation_simulation import OUTCOME, TEXTURE, VOLUME, fix_baseline_penalty, simulate_tables

COMBINED = "volume and clinical inputs"


@pytest.fixture(autouse=True)
def untuned_baselines():
    with fix_baseline_penalty():
        yield


@cache
def train_model(texture_effect=0.0, feature_names=(VOLUME, TEXTURE), use="both"):
    features, clinical = simulate_tables(0, texture_effect=texture_effect)
    return ro.train_model(
        features[[*feature_names]],
        clinical=clinical,
        inputs=["age", "hpv"],
        recipe=load_reduced_recipe("cox", penalty=1, use=use),
        **OUTCOME,
    ).model


def validate_model(model, texture_effect=0.0, dropped_columns=()):
    features, clinical = simulate_tables(1, texture_effect=texture_effect)
    clinical = clinical.drop(columns=[*dropped_columns])
    return ro.validate_model(model, features, clinical=clinical, **OUTCOME)


def test_gain_from_clinical_inputs_is_not_credited_to_radiomics(tmp_path):
    from lifelines.utils import concordance_index

    ro.save_model(train_model(), tmp_path / "m.romodel")
    result = validate_model(tmp_path / "m.romodel")
    comparisons, findings = result.metrics["comparisons"], " ".join(result.findings)
    assert comparisons["volume alone"]["gain"]["low"] > 0
    assert "The model is significantly better" not in findings
    assert f"no significant incremental value over {COMBINED}" in result.findings[1]
    assert result.metrics["reference_baseline"]["fit"] == "frozen"

    features, clinical = simulate_tables(1)
    without_texture = train_model(feature_names=(VOLUME,))
    scores = ro.predict_risk(without_texture, features, clinical=clinical)["score"]
    expected = concordance_index(clinical["days"], -scores, clinical["died"])
    assert comparisons[COMBINED]["c_index"]["value"] == pytest.approx(expected, abs=0.003)
    assert "no radiomic input other than size" in validate_model(without_texture).findings[1]


def test_added_diameter_is_not_radiomics(tmp_path):
    diameter = "CT.GTVp.original_shape_Maximum3DDiameter"
    path = tmp_path / "typed.yaml"
    path.write_text(f"learner: cox\ntime_unit: days\nweights: {{{diameter}: 0.02, age: 0.07}}")
    features, clinical = simulate_tables(1, 80)
    features[diameter] = features[VOLUME] ** (1 / 3)
    result = ro.validate_model(
        path,
        features,
        clinical=clinical.assign(zero=0),
        compare="zero",
        time_unit="days",
        **OUTCOME,
    )
    assert "no radiomic input other than size" in result.findings[2]
    assert COMBINED in result.metrics["additions"]


def test_real_incremental_value_is_found():
    verdict = validate_model(train_model(1.0), 1.0).findings[1]
    assert verdict.startswith(f"Radiomics has significant incremental value over {COMBINED}. ")


def test_model_without_frozen_baseline_says_so():
    result = validate_model(train_model().model_copy(update={"combined_baseline": None}))
    assert COMBINED not in result.metrics["comparisons"]
    assert "no significant incremental value" in result.findings[1]
    assert "no frozen baseline applies" in result.findings[1]


def test_missing_clinical_column_leaves_no_verdict():
    result = validate_model(train_model(1.0, use="radiomics"), 1.0, dropped_columns=["hpv"])
    assert "cannot be tested, because the baseline models lack hpv" in result.findings[1]
    assert "significant incremental value" not in " ".join(result.findings)
