from pathlib import Path

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_texture, read_rows, write_table

SHAPE = (16, 16, 16)
CASE = ("--image", "CT=ct.nii.gz", "--region", "GTVp=mask.nii.gz")
EXTRACT_CT = ("--protocol", "ct", "--out", "f.csv")
PREDICT = ("--model", "lung-ct-survival", "--out", "f.csv")
SUV_MAX = "PET.GTVp.original_firstorder_Maximum"


@pytest.fixture(autouse=True)
def volume_files(tmp_path):
    write_volume(tmp_path / "ct.nii.gz", make_texture(SHAPE), Grid.from_spacing(SHAPE))
    write_volume(
        tmp_path / "mask.nii.gz", make_ball(SHAPE, 6).astype(np.uint8), Grid.from_spacing(SHAPE)
    )


def write_cohort(role):
    columns = {"image:CT": ["ct.nii.gz"], f"image:{role}": ["ct.nii.gz"]}
    write_table(Path("cohort.csv"), {"id": ["a"], "region:GTVp": ["mask.nii.gz"]} | columns)


@pytest.mark.parametrize("role", ["TC", "PET"])
@pytest.mark.parametrize("command", ["extract", "map"])
def test_unused_image_is_refused(run, command, role):
    output = run(command, *CASE, "--image", f"{role}=ct.nii.gz", *EXTRACT_CT, succeeds=False)
    assert f"No protocol part uses the image {role}" in output
    assert not Path("f.csv").exists()


def test_protocol_without_image_name_uses_every_image(run):
    run("extract", *CASE, "--image", "CT2=ct.nii.gz", "--protocol", "pyradiomics", "--out", "f.csv")
    assert "CT2.GTVp.original_firstorder_Mean" in read_rows("f.csv")[0]


def test_dicom_ct_may_be_given_for_contours_only(run, tmp_path):
    directory = dicom.write_head_and_neck_patient(tmp_path / "export")
    arguments = ("--image", f"PET={directory}", "--region", f"GTVp={directory}")
    arguments += ("--protocol", "pet", "--out", "f.csv")
    run("extract", "--image", f"CT={directory}", *arguments)
    assert SUV_MAX in read_rows("f.csv")[0]
    output = run("extract", "--image", f"CT2={directory}", *arguments, succeeds=False)
    assert "uses the image CT2" in output


@pytest.mark.parametrize(("command", "options"), [("extract", EXTRACT_CT), ("predict", PREDICT)])
def test_cohort_may_have_unused_modality_only(run, command, options):
    write_cohort("TC")
    assert "uses the image TC" in run(command, "--cohort", "cohort.csv", *options, succeeds=False)
    write_cohort("PET")
    assert "uses the image" not in run("extract", "--cohort", "cohort.csv", *EXTRACT_CT)


@pytest.fixture
def incomplete_pet(tmp_path):
    slices = dicom.create_pet_series(np.full(SHAPE, 2500), PatientWeight=None, spacing=(1, 1, 1))
    dicom.save_datasets(slices, tmp_path / "pet")


@pytest.mark.usefixtures("incomplete_pet")
def test_value_option_supplies_weight(run):
    arguments = ("extract", "--image", "PET=pet", "--region", "GTVp=mask.nii.gz")
    arguments += ("--protocol", "pyradiomics", "--out", "f.csv")
    assert "suv:weight_kg" in run(*arguments, succeeds=False)
    assert "suv:weight is no SUV input" in run(
        *arguments, "--value", "suv:weight=1", succeeds=False
    )
    run(*arguments, "--value", "suv:weight_kg=140")
    assert float(read_rows("f.csv")[0][SUV_MAX]) == pytest.approx(2)


@pytest.mark.usefixtures("incomplete_pet")
def test_cohort_weight_is_recorded_and_invalidates_cache(run):
    for weight in (70, 105):
        columns = {"id": ["a"], "image:PET": ["pet"], "region:GTVp": ["mask.nii.gz"]}
        write_table(Path("cohort.csv"), columns | {"suv:weight_kg": [weight]})
        run("extract", "--cohort", "cohort.csv", "--protocol", "pyradiomics", "--out", "f.csv")
        assert float(read_rows("f.csv")[0][SUV_MAX]) == pytest.approx(weight / 70)
        assert f"{weight} kg (supplied" in Path("f.notes.json").read_text("utf-8")
