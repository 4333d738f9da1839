"""Named images, delta features, registration and bias correction."""

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from scipy import ndimage

import radiomics_outcome as ro
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.image_names import get_modality, get_time_point
from radiomics_outcome.features.bias_correction import correct_bias
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.itk import to_itk
from simulated_dicom import (
    create_instance,
    create_item,
    create_pet_series,
    create_rectangles,
    create_series,
    create_structure_set,
    create_study_tags,
    save_datasets,
)
from support import make_ball, make_protocol, make_texture, read_rows, write_table

SHAPE = (20, 20, 20)
GRID = Grid.from_spacing(SHAPE)
BALL, SMALL_BALL = make_ball(SHAPE, 6), make_ball(SHAPE, 4)
CT = make_texture(SHAPE)
FEATURES = {"featureClass": {"shape": ["VoxelVolume"], "firstorder": ["Mean", "Minimum"]}}
DELTA = FEATURES | {"image": "CT", "delta": {"baseline": "CT", "followUp": "CT_week2"}}
MEAN, VOLUME = "GTVp.original_firstorder_Mean", "GTVp.original_shape_VoxelVolume"
# From the reference image's coordinates to the moving image's.
MOTION = sitk.Euler3DTransform((10, 10, 10), 0.1, -0.06, 0.15, (7, -5, 4))


def create_volume(voxels, transform=None):
    """With `transform`, the volume is at its transformed position, without resampling."""
    image = to_itk(voxels.astype(np.float32), GRID)
    if transform:
        image.SetOrigin(transform.TransformPoint(image.GetOrigin()))
        image.SetDirection(transform.GetMatrix())
    return image


def extract(images, regions, document=DELTA, **options):
    protocol = make_protocol(document)
    case = ro.load_case(images, regions, **options).load_case(protocol)
    return extract_case_features(case, protocol)


@pytest.mark.parametrize(
    ("name", "modality", "time_point"),
    [
        ("CT", "CT", ""),
        ("baseline PET", "PET", "baseline"),
        ("T1c_week2", "MR", "week2"),
        ("CT_T1", "CT", "T1"),
        ("ct2", "CT", "2"),
        ("CBCT", None, "CBCT"),
    ],
)
def test_name_gives_modality_and_time_point(name, modality, time_point):
    assert (get_modality(name), get_time_point(name)) == (modality, time_point)


def test_modality_part_measures_each_image_with_its_own_contour():
    images = {"T1": create_volume(CT), "T2": create_volume(2 * CT), "ADC": create_volume(3 * CT)}
    regions = {"GTVp": create_volume(BALL), "GTVp@ADC": create_volume(SMALL_BALL)}
    result = extract(images, regions, FEATURES | {"image": "MR"})
    actual = [result.values[f"{role}.{MEAN}"] for role in images]
    expected = [CT[BALL].mean(), 2 * CT[BALL].mean(), 3 * CT[SMALL_BALL].mean()]
    assert actual == pytest.approx(expected)
    assert not result.warnings
    with pytest.raises(InputError, match="'ADV', which is no image or time point"):
        extract(images, {"GTVp": regions["GTVp"], "GTVp@ADV": regions["GTVp"]}, FEATURES)


def test_units_follow_the_modality(tmp_path):
    mask = {"GTVp": create_volume(BALL)}
    with pytest.raises(InputError, match="CT_week2 image is probably not in HU"):
        extract({"CT_week2": create_volume(CT + 1024)}, mask, "ct")
    study_tags = create_study_tags()
    save_datasets(create_series(CT, study_tags), tmp_path, "CT")
    save_datasets(create_pet_series(np.full(SHAPE, 5000), study_tags), tmp_path, "PT")
    pet = ro.load_case({"PET_week2": tmp_path}, {}).load_image("PET_week2")
    assert pet.voxels.max() == pytest.approx(2, rel=1e-3)
    case = ro.load_case({"PET": tmp_path, "PET_week2": tmp_path}, {}, {"suv:dose_mbq": 300})
    with pytest.raises(InputError, match="suv:dose_mbq would apply to each of PET"):
        case.load_image("PET")


def test_deltas_match_numpy():
    baseline, follow_up = np.where(BALL, np.maximum(CT, 0), CT), CT - 70
    images = {"CT": create_volume(baseline), "CT_week2": create_volume(follow_up)}
    regions = {"GTVp": create_volume(BALL), "GTVp@week2": create_volume(SMALL_BALL)}
    result = extract(images, regions | {"rim": "rim 2 mm inside GTVp"})
    change = follow_up[SMALL_BALL].mean() - baseline[BALL].mean()
    assert result.values[f"CT_week2-minus-CT.{MEAN}"] == pytest.approx(change)
    expected = SMALL_BALL.sum() / BALL.sum() - 1
    assert result.values[f"CT_week2-relative-to-CT.{VOLUME}"] == pytest.approx(expected)
    minimum = "CT_week2-relative-to-CT.GTVp.original_firstorder_Minimum"
    assert np.isnan(result.values[minimum])
    assert "baseline value is zero" in result.reasons[minimum]
    assert (
        result.regions["CT_week2.rim"].voxels < SMALL_BALL.sum() < result.regions["CT.rim"].voxels
    )


def test_complete_response_has_volume_change_only():
    images = {"CT": create_volume(CT), "CT_week2": create_volume(CT)}
    result = extract(images, {"GTVp": create_volume(BALL), "GTVp@week2": None})
    assert result.values[f"CT_week2-relative-to-CT.{VOLUME}"] == -1
    assert result.reasons[f"CT_week2-minus-CT.{MEAN}"].startswith("on CT_week2")


def test_delta_of_different_settings_is_refused():
    parts = [{"image": "CT"}, {"image": "CT_week2", "setting": {"binWidth": 10}}]
    with pytest.raises(InputError, match="differ in binWidth"):
        make_protocol(DELTA | {"parts": parts})


def test_model_scores_delta_features(run, tmp_path):
    ids = [f"p{index}" for index in range(24)]
    sitk.WriteImage(create_volume(BALL), tmp_path / "mask.nrrd")
    sitk.WriteImage(create_volume(CT), tmp_path / "ct.nrrd")
    for index, name in enumerate(ids):
        follow_up = make_texture(SHAPE, index + 1) + index % 2 * 3
        sitk.WriteImage(create_volume(follow_up), tmp_path / f"{name}.nrrd")
    cells = {"image:CT": "ct.nrrd", "region:GTVp": "mask.nrrd", "registration:week2": "aligned"}
    cohort = write_table(
        tmp_path / "cohort.csv",
        {"id": ids, **{heading: [cell] * len(ids) for heading, cell in cells.items()}}
        | {"image:CT_week2": [f"{name}.nrrd" for name in ids], "relapse": [0, 1] * 12},
    )
    protocol = DELTA | {"featureClass": {"firstorder": ["Mean"]}}
    features = ro.extract_features(cohort, protocol=protocol, jobs=1)
    features = features[[f"CT_week2-minus-CT.{MEAN}"]]
    model = ro.train_model(features, clinical=cohort, label="relapse", recipe="logistic").model
    ro.save_model(model, "m.romodel")
    arguments = ["predict", "--model", "m.romodel", "--region", "GTVp=mask.nrrd", "--out", "r.csv"]
    arguments += ["--image", "CT=ct.nrrd", "--image", "CT_week2=p3.nrrd"]
    assert "nothing shows that CT_week2 is aligned" in run(*arguments, succeeds=False)
    run(*arguments, "--registration", "week2=aligned")
    expected = ro.predict_risk(model, features).loc["p3", "score"]
    assert float(read_rows("r.csv")[0]["score"]) == pytest.approx(expected)


@pytest.mark.parametrize("region_key", ["GTVp", "GTVp@week2"])
@pytest.mark.parametrize("is_drawn_on_moving", [False, True])
def test_transform_moves_image_with_its_contours(region_key, is_drawn_on_moving):
    images = {"CT": create_volume(CT), "CT_week2": create_volume(CT, MOTION)}
    regions = {"GTVp": create_volume(BALL)}
    regions[region_key] = create_volume(BALL, MOTION if is_drawn_on_moving else None)
    result = extract(images, regions, registrations={"week2": MOTION})
    assert result.values[f"CT_week2.{MEAN}"] == pytest.approx(CT[BALL].mean())
    assert result.values[f"CT_week2-minus-CT.{MEAN}"] == pytest.approx(0)
    assert any("share the contour" in text for text in result.warnings) == (region_key == "GTVp")


def test_time_points_share_the_ring_of_a_shared_contour():
    images = {"CT": create_volume(CT), "CT_week2": create_volume(CT, MOTION)}
    regions = {"GTVp": create_volume(SMALL_BALL), "ring": "ring 2 mm around GTVp"}
    case = ro.load_case(images, regions, registrations={"week2": "aligned"})
    assert list(case.load_case(make_protocol(DELTA)).regions) == ["GTVp", "ring"]


def test_unknown_alignment_warns_and_scaling_is_refused():
    images = {"CT": create_volume(CT), "T2": create_volume(CT)}
    images["T2"].SetOrigin((0.4, 0.4, 0.4))
    regions = {"GTVp": create_volume(BALL)}
    assert "nothing shows that T2 is aligned" in extract(images, regions, FEATURES).warnings[0]
    with pytest.raises(InputError, match="not rigid"):
        ro.load_case(images, regions, registrations={"T2": sitk.ScaleTransform(3, (1, 1, 1.1))})


@pytest.mark.parametrize("length", [0, 75, 120, 200])
def test_truncated_transform_is_refused(tmp_path, length):
    sitk.WriteTransform(sitk.AffineTransform(MOTION.GetMatrix(), (1, 2, 3)), tmp_path / "t.tfm")
    (tmp_path / "t.tfm").write_bytes((tmp_path / "t.tfm").read_bytes()[:length])
    images = {"CT": create_volume(CT), "CT_week2": create_volume(CT)}
    with pytest.raises(InputError, match="is truncated"):
        extract(images, {"GTVp": create_volume(BALL)}, registrations={"week2": tmp_path / "t.tfm"})


def create_registration_object(study_tags, matrix_by_frame):
    items = [
        create_item(
            FrameOfReferenceUID=frame,
            MatrixRegistrationSequence=[
                create_item(
                    MatrixSequence=[
                        create_item(
                            FrameOfReferenceTransformationMatrixType="RIGID",
                            FrameOfReferenceTransformationMatrix=matrix.round(8).ravel().tolist(),
                        )
                    ]
                )
            ],
        )
        for frame, matrix in matrix_by_frame.items()
    ]
    dataset = create_instance("CT", study_tags, RegistrationSequence=items)
    dataset.Modality, dataset.SOPClassUID = "REG", uid.SpatialRegistrationStorage
    return dataset


@pytest.mark.parametrize("is_reversed", [False, True])
def test_dicom_registration_aligns_frames(tmp_path, is_reversed):
    tags, follow_up_tags = create_study_tags(), create_study_tags()
    motion = np.eye(4)
    motion[:3, :3] = np.reshape(MOTION.GetMatrix(), (3, 3))
    motion[:3, 3] = MOTION.TransformPoint((0, 0, 0))
    series = create_series(CT, tags)
    follow_up_series = create_series(
        CT + 5, follow_up_tags, origin=motion[:3, 3], orientation=motion[:3, :2].T.ravel()
    )
    images = {
        "CT": save_datasets(series, tmp_path / "baseline"),
        "CT_week2": save_datasets(follow_up_series, tmp_path / "week2"),
    }
    contours = {"GTVp": create_rectangles(series[5:12], (4, 12), (6, 15))}
    regions = {"GTVp": save_datasets([create_structure_set(series, contours)], tmp_path) / "IM0"}
    with pytest.raises(InputError, match="another frame of reference"):
        extract(images, regions)
    with pytest.raises(InputError, match="frame of reference is not that of CT_week2"):
        extract(images, {"GTVp": create_volume(BALL)[2:, 2:, 2:]}, FEATURES)
    if is_reversed:
        dataset = create_registration_object(follow_up_tags, {tags["FrameOfReferenceUID"]: motion})
    else:
        matrices = {follow_up_tags["FrameOfReferenceUID"]: np.linalg.inv(motion)}
        dataset = create_registration_object(tags, matrices)
    path = save_datasets([dataset], tmp_path, "REG") / "REG0"
    result = extract(images, regions, registrations={"CT_week2": path})
    assert result.values[f"CT_week2.{MEAN}"] == pytest.approx(CT[5:12, 4:12, 6:15].mean() + 5)
    other_series = save_datasets(create_series(CT), tmp_path / "other")
    with pytest.raises(InputError, match="does not register"):
        extract(images | {"CT_week2": other_series}, regions, registrations={"week2": path})


def test_register_recovers_known_motion_across_contrasts(run, tmp_path):
    anatomy = ndimage.gaussian_filter(make_texture((32, 32, 32)), 2) * 10
    fixed = to_itk(anatomy, Grid.from_spacing(anatomy.shape))
    moving = sitk.Resample(fixed, fixed) * -1 + 900
    moving.SetOrigin(MOTION.TransformPoint((0, 0, 0)))
    moving.SetDirection(MOTION.GetMatrix())
    sitk.WriteImage(fixed, tmp_path / "t1.nrrd")
    sitk.WriteImage(moving[1:, 3:, :-2], tmp_path / "t2.nrrd")
    output = run("register", "--image", "T1=t1.nrrd", "--image", "T2=t2.nrrd", "--out", "t2.tfm")
    assert "--registration T2=t2.tfm" in output
    assert (tmp_path / "t2.png").read_bytes().startswith(b"\x89PNG")
    transform = sitk.ReadTransform("t2.tfm")
    for point in ((4, 4, 4), (28, 5, 27), (16, 28, 9)):
        assert transform.TransformPoint(point) == pytest.approx(
            MOTION.TransformPoint(point), abs=0.4
        )


def test_n4_removes_a_known_field():
    shape = (24, 24, 24)
    head, core = make_ball(shape, 11), make_ball(shape, 5)
    truth = np.where(core, 700.0, 500.0) * head + np.random.default_rng(0).uniform(0, 4, shape)
    field = np.exp(0.02 * (np.indices(shape)[1] - 11.5))
    image = Image(truth * field, Grid.from_spacing(shape, (4, 4, 4)))
    corrected = correct_bias("T1", image).voxels
    assert (corrected / truth)[head].std() < 0.1 * field[head].std()
    assert corrected[core].mean() == pytest.approx(truth[core].mean(), rel=0.01)
    regions = {"GTVp": to_itk(core.astype(np.uint8), image.grid)}
    document = FEATURES | {"biasCorrection": "n4"}
    result = extract({"T1": to_itk(image.voxels, image.grid)}, regions, document)
    assert result.values["T1.GTVp.original_firstorder_Minimum"] == corrected[core].min()
    with pytest.raises(InputError, match="calibrated values of the CT image"):
        extract({"CT": to_itk(image.voxels, image.grid)}, regions, document)
