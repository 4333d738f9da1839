"""Rings, rims and unions from protocols and cohort files, against solids and scipy."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.region_definitions import is_region_definition, parse_region_definition
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.ipc.requests import CacheVolumeRequest
from radiomics_outcome.model.contour_sensitivity import perturb_regions
from radiomics_outcome.worker.cases import CaseBuilder
from support import make_ball, make_protocol, make_texture, read_rows, write_table

SHAPE = (41, 41, 41)
GRID = Grid.from_spacing(SHAPE)
BALL = make_ball(SHAPE, 10)
FEATURES = {"featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean"]}}


def create_volume(voxels):
    return to_itk(voxels.astype(np.int16), GRID)


def derive_mask(definition, ct=None, **masks):
    ct = make_texture(SHAPE, spread=30) if ct is None else ct
    regions = {name: create_volume(mask) for name, mask in ({"GTVp": BALL} | masks).items()}
    case = ro.load_case({"CT": create_volume(ct)}, regions | {"derived": definition})
    return sample_region(case.load_case(make_protocol(FEATURES)).regions["derived"])


def sample_region(region):
    return region.sample_box(GRID, np.zeros(3, int), np.array(SHAPE))


def compute_equivalent_radius(mask):
    return np.cbrt(3 * mask.sum() / (4 * np.pi))


def test_ring_and_rim_of_a_sphere_have_their_width_within_a_quarter_voxel():
    ring, rim = derive_mask("ring 5 mm around GTVp"), derive_mask("rim 3 mm inside GTVp")
    assert compute_equivalent_radius(BALL | ring) == pytest.approx(15, abs=0.25)
    assert compute_equivalent_radius(BALL & ~rim) == pytest.approx(7, abs=0.25)
    assert not (ring & BALL).any()
    assert not (rim & ~BALL).any()


def test_rim_of_a_cube_equals_scipy_erosion():
    cube = np.pad(np.ones((15, 15, 15), bool), 13)
    expected = cube & ~ndimage.binary_erosion(cube, iterations=3)
    assert np.array_equal(derive_mask("rim 3 mm inside GTVp", GTVp=cube), expected)


def test_union_is_logical_or():
    node = make_ball(SHAPE, 4, (30, 30, 20))
    assert np.array_equal(derive_mask("union of GTVp + GTVn", GTVn=node), BALL | node)


@pytest.mark.parametrize(
    ("stop", "plate_hu"), [("bone", 700), ("air", -1000), ("below -400 HU", -500), ("Wall", 40)]
)
def test_ring_neither_enters_nor_crosses_a_stop(stop, plate_hu):
    ct, wall = make_texture(SHAPE, spread=30), np.zeros(SHAPE, bool)
    wall[32] = True
    ct[:2], ct[wall] = -100, plate_hu
    expected = derive_mask("ring 6 mm around GTVp", ct)
    assert expected[33:].any()
    expected[32:] = False
    actual = derive_mask(f"ring 6 mm around GTVp stopping at {stop}", ct, Wall=wall)
    assert np.array_equal(actual, expected)


def test_worker_and_files_give_the_same_voxels_if_only_pet_is_measured():
    ct = make_texture(SHAPE, spread=90)
    pet_grid = Grid.from_spacing((14, 14, 14), (3, 3, 3))
    pet = np.ones(pet_grid.shape, np.float32)
    case = ro.load_case(
        {"PET": to_itk(pet, pet_grid), "CT": create_volume(ct)},
        {"GTVp": create_volume(BALL), "ring": "ring 4 mm around GTVp stopping at bone"},
    ).load_case(make_protocol("pet"))
    builder, images = CaseBuilder(), {}
    for role, voxels, grid in (("CT", ct, GRID), ("PET", pet, pet_grid)):
        builder.cache_voxels(CacheVolumeRequest(role, voxels))
        images[role] = {"cache_key": role, "affine": grid.affine, "unit": "unknown", "record": {}}
    masks = {"masks": [(BALL, GRID.affine)], "source_grid": None, "alignment": None, "method": ""}
    spec = {"of": ["GTVp"], "ring_mm": 4, "stop_at": ["bone"]}
    worker_case = builder.build_case({"images": images, "regions": {"GTVp": masks, "ring": spec}})
    actual = sample_region(case.get_region("ring", "PET"))
    assert np.array_equal(actual, sample_region(worker_case.get_region("ring", "PET")))
    assert actual.any()
    assert (ct[actual] <= 200).all()


def test_perturbation_derives_the_ring_again():
    regions = {"GTVp": create_volume(BALL), "ring": "ring 3 mm around GTVp"}
    case = ro.load_case({"CT": create_volume(BALL)}, regions).load_case(make_protocol(FEATURES))
    grown = perturb_regions(case, "grown 2 mm").regions
    assert not (sample_region(grown["ring"]) & sample_region(grown["GTVp"])).any()


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("ring 5 around GTVp", "does not define a region"),
        ("rim 2 mm inside GTVp stopping at air", "does not define a region"),
        ("ring 0 mm around GTVp", "cannot be 0.0 mm wide"),
        ("ring 5 mm around GTV", "made of GTV, which is not a drawn region"),
        ("ring 5 mm around GTVp stopping at bones", "made of bones"),
        ("union of GTVp + derived", "derived from itself"),
        ("ring 2 mm around GTVp stopping at above -2000 HU", "No voxel of derived is left"),
    ],
)
def test_invalid_definition_is_refused(definition, message):
    with pytest.raises(InputError, match=message):
        derive_mask(definition)


def test_definition_round_trips_and_differs_from_paths():
    text = "ring 2.5 mm around GTVp + GTVn stopping at air + above 300 HU + Heart"
    assert str(parse_region_definition(text)) == text
    assert not any(map(is_region_definition, ["ring 5 mm.nii.gz", "ring 5 mm/mask", "ring"]))


@pytest.mark.parametrize("is_in_protocol", [True, False])
def test_model_derives_its_region(run, tmp_path, is_in_protocol):
    ids, definition = [f"p{index}" for index in range(24)], "ring 3 mm around GTVp"
    grid, ball = Grid.from_spacing((16, 16, 16)), make_ball((16, 16, 16), 3)
    sitk.WriteImage(to_itk(ball.astype(np.uint8), grid), tmp_path / "mask.nrrd")
    for index, name in enumerate(ids):
        ct = make_texture(ball.shape, index) + index % 2 * 4 * ~ball
        sitk.WriteImage(to_itk(ct, grid), tmp_path / f"{name}.nrrd")
    columns = {
        "id": ids,
        "image:CT": [f"{name}.nrrd" for name in ids],
        "region:GTVp": ["mask.nrrd"] * len(ids),
        "relapse": [index % 2 for index in range(len(ids))],
    }
    protocol = {"regions": ["shell"], "featureClass": {"firstorder": ["Mean"]}}
    if is_in_protocol:
        protocol["derivedRegions"] = {"shell": definition}
    else:
        columns["region:shell"] = [definition] * len(ids)
    cohort = write_table(tmp_path / "cohort.csv", columns)
    features = ro.extract_features(cohort, protocol=protocol, jobs=1)
    model = ro.train_model(features, clinical=cohort, label="relapse", recipe="logistic").model
    ro.save_model(model, "m.romodel")
    case = ["--model", "m.romodel", "--image", "CT=p3.nrrd", "--region", "GTVp=mask.nrrd"]
    run("predict", *case, "--out", "risk.csv")
    expected = ro.predict_risk(model, features).loc["p3", "score"]
    assert float(read_rows("risk.csv")[0]["score"]) == pytest.approx(expected)
    for source, message in (("mask.nrrd", "as a mask"), ("ring 4 mm around GTVp", "defined both")):
        arguments = [*case, "--region", f"shell={source}", "--out", "risk.csv"]
        assert message in run("predict", *arguments, succeeds=False)
