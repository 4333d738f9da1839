"""Inputs far outside a model's training range get no score."""

import numpy as np
import pytest

from radiomics_outcome.core.cells import parse_number
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.catalogue import parse_column
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.model.input_ranges import remove_ranges
from radiomics_outcome.model.inputs import Input
from radiomics_outcome.model.prediction import predict
from radiomics_outcome.model.scoring_limits import compute_scoring_limits
from radiomics_outcome.preprocessing.preprocessor import Preprocessor
from support import make_ball, make_texture, read_rows, simulate_survival_columns, write_table

VOLUME, TEXTURE = "original_shape_VoxelVolume", "original_glcm_ClusterProminence"
FAR_OUTSIDE = "is far outside the training range"
PREDICT_TABLE = ("predict", "--features", "new.csv", "--out", "risk.csv", "--model")


def make_columns(seed, patient_count=80):
    rng = np.random.default_rng([seed, 1])
    columns = simulate_survival_columns(patient_count, 0, seed=seed)
    signal = columns.pop("signal")
    return columns | {
        VOLUME: np.exp(9.5 + 0.7 * signal),
        TEXTURE: np.exp(rng.normal(5, 1.5, patient_count)),
        "original_shape_Sphericity": rng.uniform(0.5, 0.9, patient_count),
        "age": rng.normal(62, 9, patient_count).round(1),
    }


@pytest.fixture
def model_path(train):
    train(make_columns(0), "--input", "age", recipe="learner: cox\nl1_ratio: 0\nrepeats: 1")
    return "m.romodel"


def parse_values(rows, name):
    return np.array([parse_number(row[name]) for row in rows], dtype=float)


def write_case(directory, offset=0, radius=12):
    shape = (40, 40, 40)
    write_volume(directory / "ct.nrrd", make_texture(shape) + offset, Grid.from_spacing(shape))
    write_volume(
        directory / "mask.nrrd", make_ball(shape, radius).view(np.uint8), Grid.from_spacing(shape)
    )
    return "--image", "CT=ct.nrrd", "--region", "GTVp=mask.nrrd", "--out", "risk.csv"


@pytest.mark.parametrize("age", [732, 22280, 161, 0, -1, -61])
def test_impossible_age_is_refused(run, tmp_path, age):
    options = "--model", "oropharynx-survival", "--value", "HPV=positive", "--value", f"age={age}"
    output = run("predict", *write_case(tmp_path), *options, succeeds=False)
    assert f"age {FAR_OUTSIDE} (38.37 to 89.2) at {age}" in output
    assert not (tmp_path / "risk.csv").exists()


@pytest.mark.parametrize("age", [18, 101])
def test_possible_age_outside_range_is_scored(run, tmp_path, age):
    options = "--model", "oropharynx-survival", "--value", "HPV=positive", "--value", f"age={age}"
    assert "Outside the training range" in run("predict", *write_case(tmp_path), *options)


def test_pet_given_as_ct_is_refused(run, tmp_path):
    run("predict", *write_case(tmp_path, 14_000), "--model", "lung-ct-survival", succeeds=False)
    assert not (tmp_path / "risk.csv").exists()
    model = load_model("simulated-head-neck")
    values = {term.input: term.fill for term in model.terms}
    values["CT.GTVp.original_firstorder_Mean"] = 14_330
    with pytest.raises(InputError, match=f"Mean {FAR_OUTSIDE}"):
        predict(model, np.array([values[source.name] for source in model.inputs]))


@pytest.mark.parametrize(
    ("name", "factor"),
    [
        (VOLUME, 1e-3),
        (VOLUME, 1e3),
        ("age", 12),
        ("original_shape_Sphericity", 100),
        (TEXTURE, 1e9),
    ],
)
def test_only_the_affected_row_is_refused(run, tmp_path, model_path, name, factor):
    columns = make_columns(1)
    columns[name][0] = np.median(columns[name]) * factor
    write_table(tmp_path / "new.csv", columns)
    assert f"Left out s1-000: {name} {FAR_OUTSIDE}" in run(*PREDICT_TABLE, model_path)
    assert [row["id"] for row in read_rows("risk.csv")] == columns["id"][1:]


def test_heavy_tail_is_scored(run, tmp_path, model_path):
    columns = make_columns(1)
    columns[TEXTURE][0] = 100 * columns[TEXTURE].max()
    write_table(tmp_path / "new.csv", columns)
    run(*PREDICT_TABLE, model_path)
    assert len(read_rows("risk.csv")) == 80


@pytest.mark.parametrize("use_ensemble", [False, True])
@pytest.mark.parametrize(
    ("name", "factor"), [(VOLUME, 1e-3), (VOLUME, 1e-2), ("age", 0.4), (TEXTURE, 1e-5)]
)
def test_table_in_another_unit_is_refused(run, tmp_path, model_path, name, factor, use_ensemble):
    if use_ensemble:
        (tmp_path / "typed.yaml").write_text("learner: cox\nweights: {age: 0.01}")
        run("ensemble", "--model", "typed.yaml", "--model", model_path, "--out", "both.romodel")
        model_path = "both.romodel"
    columns = make_columns(1)
    write_table(tmp_path / "new.csv", columns | {name: columns[name] * factor})
    assert name in run(*PREDICT_TABLE, model_path, succeeds=False)
    assert not (tmp_path / "risk.csv").exists()


def test_cohort_outside_range_is_refused(run, tmp_path):
    write_case(tmp_path)
    files = {"image:CT": ["ct.nrrd"] * 6, "region:GTVp": ["mask.nrrd"] * 6}
    values = {"HPV": ["positive"] * 6, "age": range(10, 16)}
    write_table(tmp_path / "cohort.csv", {"id": list("abcdef")} | files | values)
    options = "--cohort", "cohort.csv", "--model", "oropharynx-survival", "--out", "risk.csv"
    output = run("predict", *options, "--jobs", 1, succeeds=False)
    assert "6 of 6 patients are outside the training range of age" in output
    assert not (tmp_path / "risk.csv").exists()


def test_remove_ranges_discards_cached_limits():
    model, values = load_model("oropharynx-survival"), np.array([20_000, 0, 732.0])
    with pytest.raises(InputError, match=FAR_OUTSIDE):
        predict(model, values)
    assert predict(remove_ranges(model, ["age"]), values).raw == values.tolist()


@pytest.mark.parametrize(
    ("training", "external"),
    [
        ("lung1/features.csv", "hn1/features.csv"),
        ("oropharynx/features.csv", "hn1/features.csv"),
        ("lung-three-centres/MUMC.csv", "lung-three-centres/Maastro.csv"),
    ],
)
def test_other_hospitals_patients_are_scored(data, training, external):
    tables = [read_rows(data / "tables" / name) for name in (training, external)]
    names = [name for name in tables[0][0] if parse_column(name) and name in tables[1][0]]
    values = np.column_stack([parse_values(tables[0], name) for name in names])
    preprocessor = Preprocessor([Input(name=name) for name in names]).fit(values)
    refused = []
    for term in preprocessor.build_terms(np.arange(len(preprocessor.encoder_.low))):
        lower, upper = compute_scoring_limits(Input(name=term.input), term)
        column = parse_values(tables[1], term.input)
        refused.append((column < lower) | (column > upper))
    assert np.mean(refused) < 1e-3
    assert np.any(refused, axis=0).mean() < 0.04
