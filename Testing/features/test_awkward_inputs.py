"""Constant, thin, tiny, non-finite and oversized input gives an undefined value or an error."""

from unittest.mock import Mock

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from support import WAVELETS, make_ball, make_protocol, make_texture, measure_features

SHAPE = (24, 24, 24)
VOXELS, BALL = make_texture(SHAPE), make_ball(SHAPE, 6)
FILTERS = {"imageType": WAVELETS["imageType"] | {"LoG": {"sigma": [1.0]}}}


@pytest.mark.parametrize(
    "protocol", [make_protocol(), make_protocol("ct")], ids=["pyradiomics", "ibsi"]
)
def test_single_slice_has_no_3d_shape(protocol):
    disc = BALL & (np.arange(24) == 12)[:, None, None]
    actual = measure_features(VOXELS, disc, protocol, Grid.from_spacing(SHAPE, (3, 1, 1)))
    assert "one slice" in actual.warnings
    assert {name for name in actual if "shape" in name} - actual.reasons.keys() == {
        "original_shape_VoxelVolume"
    }
    assert "one slice" in actual.reasons["original_shape_Sphericity"]
    assert actual["original_firstorder_Mean"] == pytest.approx(VOXELS[disc].mean())


def test_single_pet_slice_stays_2d_on_ct():
    pet_grid = Grid.from_spacing((6, 6, 6), (4, 4, 4))
    disc = np.zeros(pet_grid.shape, bool)
    disc[3, 1:5, 1:5] = True
    assert "original_shape_Sphericity" in measure_features(VOXELS, disc, mask_grid=pet_grid).reasons


def test_2d_image_has_only_2d_shape():
    square = np.pad(np.ones((1, 4, 6), bool), [(0, 0), (2, 2), (2, 2)])
    actual = measure_features(
        make_texture(square.shape),
        square,
        make_protocol({"featureClass": {"shape": None, "shape2D": None}}),
    )
    assert "original_shape_VoxelVolume" in actual.reasons
    assert actual["original_shape2D_MeshSurface"] == 23.5
    assert actual["original_shape2D_Perimeter"] == pytest.approx(16 + 2 * np.sqrt(2))


@pytest.mark.parametrize(
    "protocol", [make_protocol(FILTERS), make_protocol("ct")], ids=["pyradiomics", "ibsi"]
)
@pytest.mark.parametrize("count", [1, 2, 8, 26])
def test_tiny_region_has_values_or_reasons(count, protocol):
    mask = np.zeros(SHAPE, bool)
    side = 2 if count <= 8 else 3
    mask[10 : 10 + side, 10 : 10 + side, 10 : 10 + side] = (np.arange(side**3) < count).reshape(
        (side,) * 3
    )
    actual = measure_features(VOXELS, mask, protocol)
    assert actual.keys() == measure_features(VOXELS, BALL, protocol).keys()
    assert {name for name, value in actual.items() if np.isnan(value)} == actual.reasons.keys()
    assert actual["original_firstorder_Mean"] == pytest.approx(VOXELS[mask].mean())
    assert actual["original_shape_VoxelVolume"] == count
    assert ("original_glcm_Contrast" in actual.reasons) == (count == 1)
    assert f"only {count} voxel" in actual.warnings


@pytest.mark.parametrize("conventions", ["pyradiomics", "ibsi"])
def test_region_empty_after_resampling(conventions):
    node = np.zeros(SHAPE, bool)
    node[7:9, 7:9, 7:9] = True
    protocol = make_protocol({"conventions": conventions}, resampledPixelSpacing=[4, 4, 4])
    actual = measure_features(VOXELS, node, protocol, Grid.from_spacing(SHAPE, (0.5, 0.5, 0.5)))
    assert set(actual.reasons.values()) == {"the region is empty after resampling"}
    assert len(actual.reasons) == len(actual) == 107


def test_empty_absent_and_missing_regions_differ():
    grid = Grid.from_spacing(SHAPE)
    images, protocol = {"CT": Image(VOXELS, grid)}, make_protocol({"regions": ["GTVn"]})
    with pytest.raises(InputError, match="mask of GTVn is empty"):
        extract_case_features(
            Case(images, {"GTVn": Region.from_mask(np.zeros(SHAPE), grid)}), protocol
        )
    with pytest.raises(InputError, match="GTVn has not been drawn"):
        extract_case_features(Case(images, {"GTVp": Region.from_mask(BALL, grid)}), protocol)
    absent = extract_case_features(Case(images, {"GTVn": None}), protocol)
    assert absent.values["CT.GTVn.original_shape_VoxelVolume"] == 0
    assert set(absent.reasons.values()) == {"the patient has no such region"}


@pytest.mark.parametrize("value", [100, 3.7, 0])
@pytest.mark.parametrize("conventions", ["pyradiomics", "ibsi"])
def test_constant_image_has_undefined_texture(value, conventions):
    protocol = make_protocol(
        FILTERS | {"conventions": conventions}, resampledPixelSpacing=[0.7, 0.7, 0.7]
    )
    actual = measure_features(np.full(SHAPE, value), BALL, protocol)
    for image in ("original", "wavelet-HHH", "wavelet-LLL", "log-sigma-1-0-mm-3D"):
        for feature in ("glcm_Correlation", "glcm_MCC", "firstorder_Kurtosis", "ngtdm_Coarseness"):
            assert np.isnan(actual[f"{image}_{feature}"])
            assert actual.reasons[f"{image}_{feature}"]
        assert actual[f"{image}_firstorder_Entropy"] == actual[f"{image}_glcm_Contrast"] == 0
    assert actual["original_firstorder_Mean"] == pytest.approx(value)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize(
    "index", [(12, 12, 12), tuple(np.argwhere(BALL)[0])], ids=["inside", "first"]
)
def test_non_finite_voxel_is_excluded(value, index):
    corrupted, reduced_mask = VOXELS.copy(), BALL.copy()
    corrupted[index], reduced_mask[index] = value, False
    actual, expected = measure_features(corrupted, BALL), measure_features(VOXELS, reduced_mask)
    assert actual.diagnostics.non_finite_voxels == 1
    assert "NaN or infinite" in actual.warnings
    assert {name: value for name, value in actual.items() if "shape" not in name} == {
        name: value for name, value in expected.items() if "shape" not in name
    }
    assert actual["original_shape_VoxelVolume"] == BALL.sum()


@pytest.mark.parametrize("conventions", ["pyradiomics", "ibsi"])
@pytest.mark.parametrize("index", [(0, 0, 0), (12, 12, 12)], ids=["distant", "inside"])
def test_preprocessing_does_not_propagate_nan(conventions, index):
    corrupted = VOXELS.copy()
    corrupted[index] = np.nan
    protocol = make_protocol(
        FILTERS | {"conventions": conventions},
        resampledPixelSpacing=[0.8] * 3,
        normalize=True,
        normalizeScale=100,
    )
    actual, expected = (
        measure_features(corrupted, BALL, protocol),
        measure_features(VOXELS, BALL, protocol),
    )
    assert not actual.reasons
    for image in ("original", "wavelet-LLL", "log-sigma-1-0-mm-3D"):
        assert actual[f"{image}_firstorder_Variance"] == pytest.approx(
            expected[f"{image}_firstorder_Variance"], rel=0.02
        )


@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [0.7, 0.7, 0.7]}])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.float32])
def test_dtype_changes_no_value(dtype, setting):
    voxels = np.random.default_rng(0).choice([0.0, 100, 255], SHAPE)
    protocol = make_protocol(FILTERS, **setting)
    assert measure_features(voxels.astype(dtype), BALL, protocol) == measure_features(
        voxels, BALL, protocol
    )


def test_uint8_entropy():
    voxels = np.resize(np.array([0, 100, 255], np.uint8), (3, 3, 3))
    assert measure_features(voxels, np.ones((3, 3, 3)))[
        "original_firstorder_Entropy"
    ] == pytest.approx(np.log2(3))


def test_suv_bin_width():
    suv = np.random.default_rng(0).uniform(0, 8, SHAPE)
    grid = Grid.from_spacing(SHAPE, (3, 3, 3))
    preset = measure_features(suv, BALL, make_protocol("pet"), grid, role="PET")
    default = measure_features(suv, BALL, None, grid, role="PET")
    assert preset.diagnostics.grey_levels == 32
    assert preset["original_firstorder_Entropy"] == pytest.approx(5, abs=0.05)
    assert not preset.warnings
    assert "only 1 grey level" in default.warnings


def test_coarsely_binned_filter_warns():
    def measure_log_image(**bins):
        document = {
            "conventions": "ibsi",
            "imageType": {"Original": {}, "LoG": {"sigma": [5]} | bins},
        }
        return measure_features(make_texture(SHAPE), BALL, make_protocol(document), role="MR")

    assert "two grey levels after log-sigma-5-mm-3D" in measure_log_image().warnings
    assert not measure_log_image(binCount=32).warnings


def test_pet_bins_start_at_zero():
    actual = measure_features(np.full(SHAPE, 2.6), BALL, make_protocol("pet"), role="PET")
    assert actual["original_glcm_JointAverage"] == 11


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (make_protocol("pet"), "probably Bq/ml"),
        (make_protocol(binWidth=0.25), r"grey levels, past the limit of 4,096.*Bq/ml"),
        (
            make_protocol(resampledPixelSpacing=[0.1, 0.1, 0.1]),
            r"0.1 x 0.1 x 0.1 mm.*past the limit",
        ),
        (make_protocol({"conventions": "ibsi"}, resampledPixelSpacing=[0.1] * 3), "past the limit"),
    ],
)
def test_oversized_request_fails_before_allocation(protocol, message):
    import tracemalloc

    becquerels = np.random.default_rng(0).uniform(0, 30_000, SHAPE)
    measure_features(VOXELS, BALL)
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        measure_features(
            becquerels, BALL, protocol, Grid.from_spacing(SHAPE, (4, 4, 4)), role="PET"
        )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


def test_air_and_metal_warnings():
    voxels = VOXELS.copy()
    voxels[11:13, 9:15, 9:15], voxels[14, 12, 12] = -1000, 3071
    warnings = measure_features(voxels, BALL).warnings
    assert "8% of GTVp is air" in warnings
    assert "3071 HU, which suggests metal" in warnings


def test_resegmentation_keeps_shape():
    ramp = np.indices(SHAPE)[0] * 10.0
    actual = measure_features(ramp, BALL, make_protocol(resegmentRange=[100, 130]))
    assert actual["original_shape_VoxelVolume"] == BALL.sum()
    assert (actual["original_firstorder_Minimum"], actual["original_firstorder_Maximum"]) == (
        100,
        130,
    )


def test_single_feature_matches_full_extraction():
    all_features = measure_features(VOXELS, BALL, make_protocol(WAVELETS))
    for family, name in [
        ("glcm", "MCC"),
        ("glcm", "JointEntropy"),
        ("firstorder", "Mean"),
        ("firstorder", "Entropy"),
        ("shape", "Flatness"),
    ]:
        single_feature = measure_features(
            VOXELS, BALL, make_protocol(WAVELETS | {"featureClass": {family: [name]}})
        )
        assert single_feature.items() <= all_features.items()


def test_result_cache_recomputes_only_edited_region(monkeypatch):
    from radiomics_outcome.features import engine

    grid = Grid.from_spacing(SHAPE)
    spy = Mock(wraps=engine.preprocess_region)
    monkeypatch.setattr(engine, "preprocess_region", spy)
    image, protocol = Image(VOXELS, grid, result_cache={}), make_protocol()

    def extract_values(image, radius):
        regions = {
            "GTVp": Region.from_mask(make_ball(SHAPE, radius), grid),
            "GTVn": Region.from_mask(BALL, grid),
        }
        return extract_case_features(Case({"CT": image}, regions), protocol).values

    extract_values(image, 4)
    edited_values = extract_values(image, 5)
    assert spy.call_count == 3
    assert edited_values == extract_values(Image(VOXELS, grid), 5)


def test_zero_mean_has_no_coefficient_of_variation():
    voxels = make_texture(SHAPE) / 7
    protocol = make_protocol({"featureClass": {"firstorder": ["CoefficientOfVariation"]}})
    actual = measure_features(voxels - voxels[BALL].mean(), BALL, protocol)
    assert list(actual.reasons) == ["original_firstorder_CoefficientOfVariation"]


def test_wrong_modality_is_rejected():
    magnitudes, wide_grid = np.abs(make_texture(SHAPE)), Grid.from_spacing(SHAPE, (20, 20, 20))
    with pytest.raises(InputError, match="probably not in HU"):
        measure_features(magnitudes, BALL, make_protocol("ct"), wide_grid)
    with pytest.raises(InputError, match="as a CT does"):
        measure_features(np.where(BALL, 40, -1000), BALL, make_protocol("pet"), role="PET")
