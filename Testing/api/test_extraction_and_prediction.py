"""The Python API gives the command line's numbers, from paths, SimpleITK images and DataFrames."""

import subprocess
import sys
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk

import radiomics_outcome as ro
from radiomics_outcome.api.progress import show_progress
from support import make_ball, make_texture

SHAPE = (20, 30, 30)
MEAN = "CT.GTVp.original_firstorder_Mean"
CASE_OPTIONS = ("--image", "CT=ct.nii.gz", "--region", "GTVp=mask.nii.gz")
CLINICAL_VALUES = {"age": 61, "HPV": "positive"}


def make_image(voxels):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((0.75, 1.0, 2.0))
    image.SetOrigin((-10.0, 4.0, 30.0))
    return image


def read_table(path):
    return pd.read_csv(path, index_col="id", dtype={"id": str})


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ct, mask = make_image(make_texture(SHAPE)), make_image(make_ball(SHAPE, 8).astype(np.uint8))
    sitk.WriteImage(ct, "ct.nii.gz")
    sitk.WriteImage(mask, "mask.nii.gz")
    return ct, mask


@pytest.fixture
def cohort_frame(images):
    columns = {"image:CT": ["ct.nii.gz", "missing.nii.gz", "ct.nii.gz"], "age": [61, 50, 70]}
    frame = pd.DataFrame(columns, index=pd.Index(["007", "b", "c"], name="id"))
    return frame.assign(**{"region:GTVp": "mask.nii.gz", "HPV": "positive"})


def test_import_loads_no_dependency():
    script = "import sys, radiomics_outcome; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in modules if name.startswith(("numpy", "radiomics_outcome."))] == []


def test_public_names_are_documented():
    for name in ro.__all__:
        assert getattr(ro, name).__doc__, name
    assert files(ro).joinpath("py.typed").is_file()
    with pytest.raises(AttributeError, match="extract_feature"):
        _ = ro.extract_feature


def test_images_and_paths_match_command_line(run, images, tmp_path):
    run("extract", *CASE_OPTIONS, "--protocol", "ct", "--out", "f.csv")
    expected = read_table("f.csv")
    for ct, mask in (images, (tmp_path / "ct.nii.gz", "mask.nii.gz")):
        case = ro.load_case({"CT": ct}, {"GTVp": mask}, CLINICAL_VALUES, case_id="ct")
        actual = ro.extract_features(case)
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, check_dtype=False)
    # This protocol does not resample.
    mean = ro.extract_features(case, "pyradiomics").loc["ct", MEAN]
    assert mean == pytest.approx(make_texture(SHAPE)[make_ball(SHAPE, 8)].mean())


def test_risk_matches_command_line(run, images):
    values = ("--value", "age=61", "--value", "HPV=positive")
    run("predict", *CASE_OPTIONS, *values, "--model", "oropharynx-survival", "--out", "r.csv")
    expected = pd.read_csv("r.csv", index_col="id", keep_default_na=False)
    case = ro.load_case({"CT": images[0]}, {"GTVp": images[1]}, CLINICAL_VALUES, case_id="ct")
    actual = ro.predict_risk(ro.load_model("oropharynx-survival"), case)
    assert actual.to_dict() == expected.to_dict()


def test_cohort_reports_failed_patient(cohort_frame):
    steps = []
    cohort = ro.load_cohort(cohort_frame)
    with pytest.warns(UserWarning, match="Left out b: .* does not exist"):
        features = ro.extract_features(cohort, progress=lambda *step: steps.append(step))
    assert (list(features.index), list(features.attrs["failed"])) == (["007", "c"], ["b"])
    assert steps == [(1, 3), (2, 3), (3, 3)]


def test_cohort_and_table_get_same_risk(cohort_frame):
    cohort_frame = cohort_frame.drop("b")
    cohort_frame.to_csv("cohort.csv")
    model = ro.load_model("oropharynx-survival")
    expected = ro.predict_risk(model, ro.load_cohort("cohort.csv"), output_path="risk.csv")
    features = ro.extract_features("cohort.csv", "pyradiomics")
    actual = ro.predict_risk(model, features, clinical=cohort_frame)
    assert actual["score"].to_dict() == expected["score"].to_dict()
    assert expected["score"].to_dict() == read_table("risk.csv")["score"].to_dict()
    assert expected.loc["007", "score"] < expected.loc["c", "score"]


def test_table_of_another_protocol_is_refused(images):
    features = ro.extract_features(
        ro.load_case({"CT": images[0]}, {"GTVp": images[1]}), "pyradiomics"
    )
    with pytest.raises(ro.InputError, match="another protocol"):
        ro.predict_risk("lung-ct-survival", features)


def test_saved_model_loads_unchanged(tmp_path):
    model = ro.load_model("lung-ct-survival")
    ro.save_model(model, tmp_path / "m.romodel")
    assert ro.load_model(tmp_path / "m.romodel").model_dump() == model.model_dump()
    with pytest.raises(ro.InputError, match=r"\.romodel"):
        ro.save_model(model, tmp_path / "m.csv")


def test_array_without_geometry_is_refused():
    with pytest.raises(ro.InputError, match=r"images\['CT'\] must be .* got ndarray"):
        ro.load_case({"CT": np.zeros(SHAPE)}, {})


def test_error_names_python_parameter(run, images):
    with pytest.raises(ro.InputError, match="`features`") as error:
        ro.predict_risk("lung-ct-survival", None)
    assert "--" not in str(error.value)
    assert "--features" in run(
        "predict", "--model", "lung-ct-survival", "--out", "r.csv", succeeds=False
    )


def test_notebook_progress_prints_each_percentage_once(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    with show_progress("Extracting") as progress:
        for completed_count in (500, 501, 1000):
            progress(completed_count, 1000)
    assert capsys.readouterr().err == "\rExtracting:  50%\rExtracting: 100%\n"
