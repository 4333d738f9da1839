"""Masks that lost their geometry, and label maps that were saved with a scale factor."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_protocol, make_texture, read_rows, reorder_axes, write_table

SHAPE = (20, 30, 32)
GRID = Grid.from_spacing(SHAPE, (3, 1, 1))
VOXELS, MASK = make_texture(SHAPE), make_ball(SHAPE, 4, (12, 14, 16)).view(np.uint8)
CONFLICT = "has the image's array size but another extent"


@pytest.fixture
def extract_mean(run, tmp_path):
    """Return a function that gives the mean in a region, or the error where it must fail."""
    write_volume(tmp_path / "ct.nii.gz", VOXELS, GRID)
    write_volume(tmp_path / "default.nii.gz", MASK, Grid.from_spacing(SHAPE))

    def extract_mean(region, settings="image: CT", succeeds=True):
        Path("p.yaml").write_text(f"featureClass: {{firstorder: [Mean]}}\n{settings}")
        case = "--image", "CT=ct.nii.gz", "--region", f"GTVp={region}"
        output = run("extract", *case, "--protocol", "p.yaml", "--out", "f.csv", succeeds=succeeds)
        return float([*read_rows("f.csv")[0].values()][1]) if succeeds else output

    return extract_mean


@pytest.mark.parametrize(
    ("mask", "grid"),
    [
        (MASK, Grid.from_spacing(SHAPE)),
        (MASK, GRID.translate(np.array([2.0, 0, 0]))),
        (MASK, Grid(SHAPE, np.diag([-1, -1, 1, 1]) @ GRID.affine)),
        (MASK.T, Grid.from_spacing(SHAPE[::-1])),
    ],
    ids=["default", "origin", "RAS as LPS", "transposed"],
)
def test_conflicting_geometry_is_refused(extract_mean, mask, grid):
    write_volume(Path("mask.nrrd"), mask, grid)
    assert CONFLICT in extract_mean("mask.nrrd", succeeds=False)


@pytest.mark.parametrize(
    ("mask", "grid"),
    [
        reorder_axes(MASK, GRID, (2, 0, 1), (True, False, True)),
        (MASK, GRID.translate(np.array([0.3, 0, 1]))),
        (MASK[4:], GRID.get_subgrid(np.array([4, 0, 0]), (16, 30, 32))),
    ],
    ids=["reoriented", "rounded origin", "cropped"],
)
def test_consistent_geometry_is_accepted(extract_mean, mask, grid):
    write_volume(Path("mask.nrrd"), mask, grid)
    assert extract_mean("mask.nrrd") == pytest.approx(VOXELS[MASK > 0].mean())


@pytest.mark.parametrize("label", ["", "#1"])
def test_index_alignment(extract_mean, label):
    actual = extract_mean(f"default.nii.gz{label}#align=index")
    assert actual == pytest.approx(VOXELS[MASK > 0].mean())
    (patient,) = json.loads(Path("f.notes.json").read_text())["patients"].values()
    assert patient["regions"]["CT.GTVp"]["method"] == "Aligned by voxel index"


def test_physical_alignment(extract_mean):
    write_volume(Path("mask.nrrd"), MASK, GRID.translate(np.array([2.0, 0, 0])))
    expected = pytest.approx(VOXELS[np.roll(MASK, 2, axis=2) > 0].mean())
    assert extract_mean("mask.nrrd#align=physical") == expected
    correct_mask = "setting: {correctMask: true}"
    assert extract_mean("mask.nrrd", settings=correct_mask) == expected
    assert CONFLICT in extract_mean("default.nii.gz", settings=correct_mask, succeeds=False)


def test_invalid_alignment(extract_mean):
    assert "did you mean 'index'" in extract_mean("default.nii.gz#align=indx", succeeds=False)
    write_volume(Path("mask.nrrd"), MASK[1:], Grid.from_spacing((19, 30, 32)))
    assert "no image has its array size" in extract_mean("mask.nrrd#align=index", succeeds=False)


@pytest.mark.usefixtures("extract_mean")
def test_unmeasured_image_defines_geometry():
    pet_grid = Grid.from_spacing((60, 30, 32)).translate(np.array([0, 0, -1.0]))
    write_volume(Path("pet.nrrd"), VOXELS.repeat(3, axis=0), pet_grid)
    pet_only = make_protocol({"image": "PET", "featureClass": {"firstorder": ["Mean"]}})

    def load_case(region):
        images = {"CT": "ct.nii.gz", "PET": "pet.nrrd"}
        return CaseFiles("a", images, {"GTVp": region}).load_case(pet_only)

    with pytest.raises(InputError, match=CONFLICT):
        load_case("default.nii.gz")
    (actual,) = extract_case_features(
        load_case("default.nii.gz#align=index"), pet_only
    ).values.values()
    assert actual == pytest.approx(VOXELS[MASK > 0].mean())


def test_default_geometry_of_other_size_is_refused(extract_mean):
    write_volume(
        Path("ct.nii.gz"), VOXELS[1:], GRID.get_subgrid(np.array([-2, -5, -5]), (19, 30, 32))
    )
    assert "has a default geometry" in extract_mean("default.nii.gz", succeeds=False)


@pytest.mark.usefixtures("extract_mean")
def test_cohort_prediction(run):
    write_volume(Path("mask.nrrd"), MASK, GRID)
    regions = ["mask.nrrd", "default.nii.gz#align=index", "default.nii.gz"]
    columns = {"id": ["a", "b", "c"], "image:CT": ["ct.nii.gz"] * 3, "region:GTVp": regions}
    write_table(Path("cohort.csv"), columns)
    options = "--model", "lung-ct-survival", "--out", "risk.csv", "--jobs", 1
    assert CONFLICT in run("predict", "--cohort", "cohort.csv", *options)
    scores = {row["id"]: float(row["score"]) for row in read_rows("risk.csv") if row["score"]}
    assert scores == pytest.approx({"a": scores["a"], "b": scores["a"]})


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize("highest_label", [4, 117])
def test_scaled_label_map(extract_mean, dtype, highest_label):
    labels = MASK.astype(np.float64)
    labels[2], labels[4] = 2, highest_label
    image = nibabel.Nifti1Image(labels.T, nibabel.load("ct.nii.gz").affine)
    image.set_data_dtype(dtype)
    nibabel.save(image, "labels.nii.gz")
    assert (nibabel.load("labels.nii.gz").get_fdata() % 1).any()
    for label in (1, 2):
        expected = VOXELS[labels == label].mean()
        assert extract_mean(f"labels.nii.gz#{label}") == pytest.approx(expected)


def test_interpolated_label_map_is_refused(extract_mean):
    labels = MASK * 2.0
    labels[2], labels[4] = 1.3, 1
    write_volume(Path("labels.nrrd"), labels, GRID)
    assert "neither integer labels" in extract_mean("labels.nrrd#1", succeeds=False)
