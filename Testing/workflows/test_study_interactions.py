"""Combinations of study options: repeated rows, filters, stacking, recalibration and ensembles."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.model import ModelCard
from radiomics_outcome.model.recipe import Recipe
from radiomics_outcome.training.cohort_statistics import RARE_LEVELS, pool_rare_levels
from radiomics_outcome.training.ensembles import build_ensemble
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from radiomics_outcome.workflows.study.patient_clusters import list_row_patients
from radiomics_outcome.workflows.study.recording import record_call
from radiomics_outcome.workflows.study.scoring_checks import check_input_ranges

OUTCOME = {"time": "days", "event": "died", "progress": False}
VOLUME, TEXTURE = "CT.GTVp.original_shape_VoxelVolume", "CT.GTVp.original_glcm_Idmn"


def create_recipe(**changes):
    document = {"name": "cox", "learner": "cox", "penalty": 1, "folds": 2, "repeats": 1}
    return Recipe.parse(document | changes, "The recipe")


def simulate_table(seed, row_count=60):
    rng = np.random.default_rng(seed)
    signal, noise, age = rng.normal(size=(3, row_count))
    event_time = rng.exponential(700 * np.exp(-signal))
    columns = {VOLUME: 9000 * np.exp(signal), TEXTURE: 5 + noise, "age": 60 + 8 * age}
    columns |= {"days": np.minimum(event_time, 1200), "died": 1 * (event_time <= 1200)}
    ids = pd.Index([f"s{seed}x{index:03}" for index in range(row_count)], name="id")
    return pd.DataFrame(columns, ids)


@pytest.fixture(scope="module")
def model():
    return ro.train_model(simulate_table(0), recipe=create_recipe(), **OUTCOME).model


def create_source(tmp_path, table, **options):
    table.to_csv(tmp_path / "table.csv")
    return PatientSource(features=tmp_path / "table.csv", **options)


def test_predictions_of_a_recalibration_are_the_frozen_models(tmp_path):
    signature_path, path = tmp_path / "typed.yaml", tmp_path / "predictions.csv"
    signature_path.write_text("learner: cox\nweights: {x: 1}")
    table = simulate_table(1, 40)
    table = table[["days", "died"]].assign(x=np.log(table[VOLUME] / 9000))
    options = {"time_unit": "days", "recalibrate": True, "predictions_path": path}
    assert ro.validate_model(signature_path, table, **OUTCOME, **options).model.horizons
    # The signature has no baseline hazard, and so no probability.
    assert list(pd.read_csv(path)) == ["id", "recipe", "repeat", "fold", "score"]


def test_ensemble_refuses_the_recalibration_patients_of_a_member(model, tmp_path):
    table, paths = simulate_table(1, 40), [tmp_path / "local.romodel", tmp_path / "other.romodel"]
    ro.validate_model(model, table, recalibrate=True, model_path=paths[0], **OUTCOME)
    ro.save_model(model.model_copy(update={"name": "other"}), paths[1])
    ensemble = build_ensemble("mean", list(map(ro.load_model, paths)), ModelCard())
    with pytest.raises(InputError, match="was recalibrated on these patients"):
        ro.validate_model(ensemble, table, **OUTCOME)


def test_validation_excludes_other_rows_of_a_training_patient(model):
    table = pd.concat([simulate_table(0)[:1], simulate_table(1, 39)])
    table["patient"] = np.arange(40) // 2
    result = ro.validate_model(model, table, **OUTCOME)
    assert result.exclusions == {
        "s0x000": "has the inputs of a training patient",
        "s1x000": "is another row of a training patient",
    }
    assert result.validation.distinct_patients == 19


def test_validation_keeps_patient_with_a_training_patients_volume():
    training, external = (simulate_table(seed).drop(columns=TEXTURE).round() for seed in (0, 1))
    volume_model = ro.train_model(training, recipe=create_recipe(), **OUTCOME).model
    external.iloc[0, 0] = training.iloc[0, 0]
    assert ro.validate_model(volume_model, external, **OUTCOME).exclusions == {}
    with pytest.raises(InputError, match="was trained on"):
        ro.validate_model(volume_model, training[:50], **OUTCOME)


def test_ratios_pool_rare_levels(model):
    table = simulate_table(1, 19).assign(ward=["secret"] * 2 + ["a", "b"] * 8 + ["a"])
    metrics = ro.validate_model(model, table, compare=["ward"], **OUTCOME).metrics
    comparisons = [row["comparison"] for row in metrics["ratios"]["rows"] if row["name"] == "ward"]
    assert comparisons == ["b vs a", f"{RARE_LEVELS} vs a"]
    assert "secret" not in str(metrics)


def test_fallback_multivariable_model_keeps_the_volume():
    from lifelines import CoxPHFitter

    table = simulate_table(0, 36)
    result = ro.train_model(table, recipe=create_recipe(), inputs=["age"], **OUTCOME)
    # The events suffice for two parameters, but not for the model's three.
    assert 20 <= table["died"].sum() < 30
    tests = {row["name"]: row["multivariable"] for row in result.metrics["ratios"]["rows"]}
    frame = table[["days", "died", "age"]].assign(volume=np.log2(table[VOLUME]))
    expected = CoxPHFitter().fit(frame, "days", "died").hazard_ratios_["volume"]
    assert tests[VOLUME]["ratio"]["value"] == pytest.approx(expected, rel=1e-3)
    assert tests[TEXTURE] is None


def test_comparison_ignores_a_recipes_risk_groups():
    recipes = {"plain": create_recipe(), "grouped": create_recipe(risk_groups="probabilities=0.2")}
    result = ro.compare_models(simulate_table(0), recipes=recipes, **OUTCOME)
    assert result.concordances["grouped"] == result.concordances["plain"]


def test_validation_reports_omitted_inputs():
    model = ro.load_model("head-neck-survival")
    raw = np.array([[source.parse_value("") for source in model.inputs]] * 10)
    for index, source in enumerate(model.inputs):
        if not source.may_be_omitted or source.name not in ("age", "HPV"):
            raw[:, index] = model.example.inputs[index]
    (note,) = check_input_ranges(model, raw)
    assert note.startswith("Unknown, and averaged over its values, in 10 patients")
    assert "age (100%)" in note
    assert "HPV (100%)" in note


def test_numbered_patients_of_a_numbered_centre_are_distinct(tmp_path):
    ids = [*(f"Site1-{number}" for number in range(1, 151)), "P7_1", "P7_2"]
    source = create_source(tmp_path, pd.DataFrame({"x": 1}, pd.Index(ids, name="id")))
    assert list_row_patients(source.load_tables()) == [*ids[:-2], "P7", "P7"]


@pytest.mark.parametrize(
    "south",
    [
        pd.DataFrame({"x": 1, "patient": range(4)}, pd.Index([*"abcd"], name="id")),
        pd.DataFrame({"x": 1}, pd.Index(range(4), name="patient")),
    ],
)
def test_stacking_keeps_each_centres_patients(tmp_path, south):
    north = pd.DataFrame({"x": 1, "patient": [0, 0, 1, 2]}, pd.Index([*"abcd"], name="id"))
    ro.stack_tables({"South": south, "North": north}, tmp_path / "all.csv", prefix_ids=True)
    patients = list_row_patients(PatientSource(features=tmp_path / "all.csv").load_tables())
    assert patients == [*(f"south-{n}" for n in range(4)), *(f"north-{n}" for n in (0, 0, 1, 2))]


@pytest.mark.parametrize("heading", ["participant", "barcode", "owner", "renamed"])
def test_filter_on_an_identifier_names_no_patient(tmp_path, heading):
    column = "MRN" if heading == "renamed" else heading
    table = pd.DataFrame({column: ["ZQ1", "ZQ2"], "x": 1}, pd.Index([*"ab"], name="id"))
    source = create_source(
        tmp_path,
        table,
        filters=[f"{heading} != ZQ1"],
        rename={heading: column} if heading != column else {},
        patient_column="owner" if heading == "owner" else None,
    )
    tables = source.load_tables()
    assert tables.ids == ["b"]
    assert "ZQ1" not in str([tables.exclusions, record_call("train", {}, [source]).options])


def test_filter_compares_ids_as_text(tmp_path):
    table = pd.DataFrame({"x": 1}, pd.Index(["1.1", "1.10", "01.1"], name="id"))
    assert create_source(tmp_path, table, filters=["id != 1.1"]).load_tables().ids == [
        "1.10",
        "01.1",
    ]


def test_rows_of_one_patient_count_once():
    outcome = Outcome(np.zeros(12, bool), clusters=np.array([0] * 6 + [1, 2, 3, 4, 5, 6]))
    is_first = outcome.clusters == 0
    assert [*pool_rare_levels({"a": is_first, "b": ~is_first}, outcome)] == ["b", RARE_LEVELS]
    ((_, observed),) = HorizonOutcome.from_outcome(outcome, None).compute_calibration(
        np.zeros(12), 1
    )
    assert observed.high == pytest.approx(binomtest(0, 7).proportion_ci().high)
