"""`segment_lesion` and the command `segment`, on simulated patients."""

import csv
import json

import numpy as np
import pytest
import SimpleITK as sitk

import radiomics_outcome as ro
from radiomics_outcome.imaging.chest_phantom import simulate_chest_patient
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.imaging.phantom import SAMPLE_SEED, simulate_patient
from radiomics_outcome.segmentation.geometry import create_bounding_box
from radiomics_outcome.workflows.segmentation_files import rasterise_region


class Lesion:
    def __init__(self, case, role):
        image, region = case.images[role], case.regions["GTVp"]
        self.image = to_itk(image.voxels, image.grid)
        self.expected = rasterise_region(region, image.grid)
        box = create_bounding_box(region)
        self.centre, self.size = box.centre, box.sides.sum(axis=1) + 5
        self.corners = (self.centre - self.size / 2, self.centre + self.size / 2)
        self.point_text = ",".join(map(str, self.centre))

    def compute_dice(self, mask):
        actual = sitk.GetArrayFromImage(mask)
        return 2 * (actual & self.expected).sum() / (actual.sum() + self.expected.sum())

    def write_box(self, path, size):
        markup = {"type": "ROI", "coordinateSystem": "LPS", "center": list(self.centre)}
        markup |= {"size": list(size), "orientation": list(np.eye(3).ravel())}
        path.write_text(json.dumps({"markups": [markup]}))


@pytest.fixture(scope="module")
def lung():
    return Lesion(simulate_chest_patient(shape=(40, 80, 128), spacing=(2, 2, 2)), "CT")


@pytest.fixture(scope="module")
def neck():
    return Lesion(simulate_patient(SAMPLE_SEED).case, "PET")


def read_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_box_on_ct(lung):
    mask = ro.segment_lesion(lung.image, box=lung.corners)
    assert mask.GetMetaData("Description") == "lung CT network"
    assert mask.IsSameImageGeometryAs(lung.image)
    assert lung.compute_dice(mask) > 0.7


def test_box_without_depth_is_planar(lung):
    corners = [(*corner[:2], lung.centre[2]) for corner in lung.corners]
    assert lung.compute_dice(ro.segment_lesion(lung.image, box=corners, method="untrained")) > 0.8


def test_pet_file_defaults_to_pet_method(neck, tmp_path):
    sitk.WriteImage(neck.image, tmp_path / "scan.nii.gz")
    mask = ro.segment_lesion(tmp_path / "scan.nii.gz", point=tuple(neck.centre))
    assert "40% of SUVmax" in mask.GetMetaData("Description")
    assert neck.compute_dice(mask) > 0.8


def test_unknown_modality_warns(lung):
    with pytest.warns(UserWarning, match="'untrained' is used"):
        mask = ro.segment_lesion(lung.image + 2000, box=lung.corners)
    assert "untrained" in mask.GetMetaData("Description")
    with pytest.raises(ro.InputError, match="not in HU"):
        ro.segment_lesion(lung.image + 1024, box=lung.corners, method="lung-ct")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Neither `box` nor `point`"),
        ({"point": (1, 2)}, "`point` must be three"),
        ({"point": (1, 2, np.nan)}, "`point` must be three finite"),
        ({"box": ((0, 0), (5, 5))}, "`box` must be two corners"),
        ({"box": ((0, 0, 0), (5, 0, 0))}, "5 x 0 x 0 mm"),
    ],
)
def test_invalid_arguments(lung, arguments, message):
    with pytest.raises(ro.InputError, match=message):
        ro.segment_lesion(lung.image, **arguments)


@pytest.mark.parametrize(
    ("name", "key"), [("m.nii.gz", "descrip"), ("m.nrrd", "Description"), ("m.mha", "Description")]
)
def test_command_equals_api_and_records_method(run, neck, tmp_path, name, key):
    sitk.WriteImage(neck.image, tmp_path / "pet.nrrd")
    run("segment", "--image", "PET=pet.nrrd", "--point", neck.point_text, "--out", name)
    actual, expected = sitk.ReadImage(name), ro.segment_lesion(neck.image, point=neck.centre)
    assert np.array_equal(sitk.GetArrayFromImage(actual), sitk.GetArrayFromImage(expected))
    assert actual.GetMetaData(key) == expected.GetMetaData("Description")


def test_command_reads_planar_box_and_keeps_inputs(run, lung, tmp_path):
    sitk.WriteImage(lung.image, tmp_path / "ct.nrrd")
    lung.write_box(tmp_path / "box.mrk.json", lung.size * (1, 1, 0))
    command = ("segment", "--image", "CT=ct.nrrd", "--method", "untrained", "--box")
    run(*command, "box.mrk.json", "--out", "mask.nrrd")
    assert lung.compute_dice(sitk.ReadImage("mask.nrrd")) > 0.8
    for input_name in ("ct.nrrd", "mask.nrrd"):
        assert "also an input" in run(*command, "mask.nrrd", "--out", input_name, succeeds=False)


def test_cohort_is_read_by_extract(run, neck, tmp_path):
    sitk.WriteImage(neck.image, tmp_path / "pet.nrrd")
    neck.write_box(tmp_path / "box.mrk.json", neck.size)
    (tmp_path / "cohort.csv").write_text(
        "id,image:PET,box:GTVp,point:GTVp,point:GTVn,age\n"
        f'a/1,pet.nrrd,,"{neck.point_text}",none,61\n'
        "b,pet.nrrd,,0 0 900,none,62\n"
        "A_1,pet.nrrd,box.mrk.json,,none,63\n"
    )
    assert "also an input" in run("segment", "--cohort", "cohort.csv", "--out", ".", succeeds=False)
    assert "outside the PET" in run("segment", "--cohort", "cohort.csv", "--out", "output")
    rows = read_rows(tmp_path / "output/cohort.csv")
    assert [(row["id"], row["age"], row["region:GTVn"]) for row in rows] == [
        ("a/1", "61", "none"),
        ("A_1", "63", "none"),
    ]
    assert len({row["region:GTVp"].lower() for row in rows}) == 2
    log = read_rows(tmp_path / "output/segmentation.csv")
    assert [row["id"] for row in log if row["error"]] == ["b"]
    run("extract", "--cohort", "output/cohort.csv", "--protocol", "pet", "--out", "features.csv")
    assert len(read_rows(tmp_path / "features.csv")) == 2


def test_cohort_of_box_regions(run, neck, tmp_path):
    sitk.WriteImage(neck.image, tmp_path / "pet.nrrd")
    neck.write_box(tmp_path / "box.mrk.json", neck.size)
    (tmp_path / "boxes.csv").write_text("id,image:PET,region:GTVp\na,pet.nrrd,box.mrk.json\n")
    run("segment", "--cohort", "boxes.csv", "--out", ".")
    (row,) = read_rows(tmp_path / "cohort.csv")
    assert neck.compute_dice(sitk.ReadImage(row["region:GTVp"])) > 0.8
