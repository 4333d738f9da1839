"""Tables with several rows for each patient."""

import numpy as np
import pandas as pd
import pytest

import radiomics_outcome as ro
from radiomics_outcome.estimators import folds
from radiomics_outcome.model.recipe import Recipe

RECIPE = Recipe(name="ridge", learner="logistic", repeats=1)


def simulate_lesions(id_format="row{row:03}", patient_count=50):
    """Return noise in which a patient's three rows share their label and nearly their features."""
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(patient_count), 3)
    values = rng.normal(size=(patient_count, 40))[patients] + rng.normal(
        0, 0.1, (len(patients), 40)
    )
    table = pd.DataFrame(values, columns=[f"x{index}" for index in range(40)])
    table.index = [id_format.format(row=r, patient=p, lesion=r % 3) for r, p in enumerate(patients)]
    return table.assign(ill=patients % 2), patients


def train_table(table, recipe=RECIPE, **options):
    return ro.train_model(table, label="ill", recipe=recipe, progress=False, **options)


@pytest.mark.parametrize("heading", ["patient", "PatientID", "subject_id", "MRN"])
def test_patient_column_is_detected(heading):
    table, patients = simulate_lesions()
    result = train_table(table.assign(**{heading: patients}))
    assert f"150 rows belong to 50 patients, by the column '{heading}'" in result.metrics["outcome"]
    assert result.predictions.fold.groupby(patients).nunique().max() == 1
    assert result.metrics["auc"]["low"] < 0.5
    assert heading not in [source.name for source in result.model.inputs]


@pytest.mark.parametrize(
    "suffix", ["_{lesion}", "-lesion{lesion}", "_R_{lesion}", "L{lesion}", "_slice{row:03}"]
)
def test_lesion_suffix_is_detected(suffix):
    table, _ = simulate_lesions("P{patient:03}" + suffix)
    assert "belong to 50 patients" in train_table(table).metrics["outcome"]


def test_id_column_makes_rows_independent():
    table, _ = simulate_lesions("P{patient:03}_{lesion}")
    metrics = train_table(table, patient_column="id").metrics
    assert "belong to" not in metrics["outcome"]
    assert metrics["auc"]["low"] > 0.7


def test_inner_and_permuted_folds_keep_patients_whole(monkeypatch):
    table, patients = simulate_lesions()
    # Only the clustered splitter is left, so any fold of single rows fails.
    monkeypatch.delattr(folds, "RepeatedStratifiedKFold")
    recipe = RECIPE.model_dump() | {"permutations": 3, "selection": [{"method": "lasso"}]}
    result = train_table(
        table.assign(owner=patients), Recipe.parse(recipe, ""), patient_column="owner"
    )
    assert result.metrics["p_method"] == "permutation"


def test_survival_model_with_repeated_rows_loads(tmp_path):
    table, patients = simulate_lesions("P{patient:03}_{lesion}")
    table = table.iloc[:, -4:].assign(days=100 + 20 * patients)
    path = tmp_path / "m.romodel"
    ro.train_model(table, time="days", event="ill", recipe="cox", model_path=path, progress=False)
    assert all(curve.clustered for curve in ro.load_model(path).validations[0].curves)


def test_invalid_patient_assignments():
    table, patients = simulate_lesions()
    with pytest.raises(ro.InputError, match="is empty for row000"):
        train_table(table.assign(patient=["", *patients[1:]]))
    with pytest.raises(ro.InputError, match="has a row in another centre"):
        train_table(table.assign(patient=patients, site=["a", "b"] * 75), centre="site")
    with pytest.raises(ro.InputError, match="belong to only 5 patients"):
        train_table(table.assign(patient=patients // 10))
    with pytest.raises(ro.InputError, match="There are 18 patients"):
        train_table(simulate_lesions("P{patient:03}_{lesion}", 18)[0])
