"""Images whose values are not in the unit that the protocol needs, and regions without data."""

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.units import find_evidence_against_hounsfield_units
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.images.volumes import read_image
from radiomics_outcome.model.contour_sensitivity import perturb_regions
from support import make_ball, make_protocol, measure_features, score_loaded_case

SHAPE = (24, 48, 48)
GRID, LESION = Grid.from_spacing(SHAPE), make_ball(SHAPE, 5)
RADIUS = np.hypot(*(np.indices(SHAPE)[1:] - 23.5))
MEAN = "original_firstorder_Mean"
MEAN_ONLY = {"featureClass": {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}}
IN_HU = MEAN_ONLY | {"unit": "HU"}


def add_noise(values):
    return np.random.default_rng(0).normal(values, 20).round()


SCANS = {
    "body": add_noise(np.select([RADIUS < 14, RADIUS < 17], [40, -100], -1000)),
    "soft tissue": add_noise(np.where(LESION, 60, 40)),
    "lung": add_noise(np.where(LESION, 20, -800)),
    "emphysema": add_noise(np.where(LESION, 20, -950)),
    "ground glass": add_noise(np.where(LESION, -550, -880)),
}


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("offset", [1024, 1000, -1024, 32768])
@pytest.mark.parametrize("padding", [None, -2000, -976, -476, "one voxel"])
def test_offset_ct_is_refused(scan, offset, padding):
    voxels = SCANS[scan] + offset
    if padding == "one voxel":
        voxels[0, 0, 0] = -1
    elif padding:
        voxels[RADIUS > 24] = min(padding, padding + offset * 2)
    with pytest.raises(InputError, match="probably not in HU"):
        measure_features(voxels, LESION, make_protocol(IN_HU))


@pytest.mark.parametrize("scan", SCANS)
@pytest.mark.parametrize("padding", [None, -1024, -3024])
def test_ct_in_hu_is_measured(scan, padding):
    voxels = np.where(RADIUS > 24, padding, SCANS[scan]) if padding else SCANS[scan]
    actual = measure_features(voxels, LESION, make_protocol(IN_HU))
    assert actual[MEAN] == pytest.approx(voxels[LESION].mean())
    assert "in HU" not in actual.warnings


@pytest.mark.parametrize(
    "voxels",
    [np.abs(SCANS["soft tissue"]) + 60, np.where(LESION, 1050, SCANS["body"])],
    ids=["liver crop", "calcification"],
)
def test_dense_tissue_in_hu_is_measured(voxels):
    assert measure_features(voxels, LESION, make_protocol(IN_HU))[MEAN] == pytest.approx(
        voxels[LESION].mean()
    )


@pytest.mark.parametrize(
    ("voxels", "evidence"),
    [
        (np.clip(SCANS["body"] * 3 + 100, 0, 255).astype(np.uint8), "display window"),
        ((SCANS["body"] + 500) / 400, "normalised"),
        (SCANS["body"].astype(np.int16).view(np.uint16), "unsigned"),
    ],
    ids=["window", "z-score", "wrap-around"],
)
def test_rescaled_ct_is_refused(voxels, evidence):
    with pytest.raises(InputError, match=evidence):
        measure_features(voxels, LESION, make_protocol(IN_HU))


def test_offset_overrides_stated_unit():
    case = Case(
        {"CT": Image(SCANS["body"] + 1024, GRID, "HU")}, {"GTVp": Region.from_mask(LESION, GRID)}
    )
    with pytest.raises(InputError, match="probably not in HU"):
        score_loaded_case(load_model("lung-ct-survival"), case)


@pytest.mark.parametrize("setting", [{"resegmentRange": [-500, 2000]}, {"voxelArrayShift": 1000}])
def test_settings_in_hu_need_hu(setting):
    with pytest.raises(InputError, match="probably not in HU"):
        measure_features(SCANS["body"] + 1024, LESION, make_protocol(MEAN_ONLY, **setting))


def test_protocol_without_unit_measures_stored_values():
    actual = measure_features(SCANS["body"] + 1024, LESION, make_protocol(MEAN_ONLY))
    assert actual[MEAN] == pytest.approx(SCANS["body"][LESION].mean() + 1024)
    assert "probably not in HU" in actual.warnings


def test_real_crops_are_in_hu(data):
    patterns = "lung/images/*_CT.nii.gz", "sarcoma/*/CT_image.nii.gz"
    paths = [path for pattern in patterns for path in sorted(data.glob(pattern))[::5]]
    assert len(paths) > 40
    assert not any(find_evidence_against_hounsfield_units(read_image(p), None) for p in paths)


def test_cold_region_in_becquerels_is_refused():
    with pytest.raises(InputError, match="probably Bq/ml"):
        measure_features(np.where(LESION, 300.0, 4000), LESION, make_protocol("pet"), role="PET")


def test_padding_inside_region_is_refused():
    voxels = SCANS["body"].copy()
    voxels[:9] = -3024
    with pytest.raises(InputError, match="padding outside the field of view"):
        measure_features(voxels, LESION, make_protocol(IN_HU))


def test_many_nan_voxels_make_intensities_undefined():
    voxels = SCANS["body"].copy()
    voxels[:12] = np.nan
    actual = measure_features(voxels, LESION, make_protocol(MEAN_ONLY))
    assert actual.reasons == {MEAN: "50% of the region is NaN or infinite"}
    assert actual["original_shape_VoxelVolume"] == LESION.sum()


def test_truncated_region_is_refused_unless_allowed():
    voxels = SCANS["body"][:12]
    with pytest.raises(InputError, match="50% of GTVp lies outside the CT image"):
        measure_features(voxels, LESION, make_protocol(MEAN_ONLY), mask_grid=GRID)
    actual = measure_features(
        voxels, LESION, make_protocol(MEAN_ONLY, maximumFractionOutside=1), mask_grid=GRID
    )
    assert actual[MEAN] == pytest.approx(voxels[LESION[:12]].mean())


def test_perturbed_region_may_leave_image():
    image = Image(SCANS["body"][:17], Grid.from_spacing((17, 48, 48)))
    case = perturb_regions(
        Case({"CT": image}, {"GTVp": Region.from_mask(LESION, GRID)}), "shifted 2 mm up"
    )
    fraction_outside = (
        extract_case_features(case, make_protocol(MEAN_ONLY)).regions["CT.GTVp"].fraction_outside
    )
    assert fraction_outside == LESION[15:].sum() / LESION.sum() > 0.05
