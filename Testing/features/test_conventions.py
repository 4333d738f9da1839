"""Each step at which pyradiomics and IBSI differ, against analytic values for both."""

import numpy as np
import pytest
import pywt

from radiomics_outcome.imaging.grid import Grid
from support import make_ball, make_protocol, make_texture, measure_features, reorder_axes

SHAPE = (12, 12, 12)
VOXELS, BALL = make_texture(SHAPE), make_ball(SHAPE, 4)
FIRST_ORDER = {"firstorder": None}


def measure_by_name(
    conventions, voxels, mask=None, *, classes=FIRST_ORDER, image_types=None, **setting
):
    """Return values by the last field of their names, for one filter and one family."""
    document = {"conventions": conventions, "featureClass": classes, "imageType": image_types}
    mask = np.ones(voxels.shape) if mask is None else mask
    actual = measure_features(voxels, mask, make_protocol(document, **setting))
    return {name.rpartition("_")[2]: value for name, value in actual.items()}


def tile_row(values):
    return np.tile(np.array(values, float), (2, 2, 1))


@pytest.mark.parametrize(
    ("conventions", "values", "setting", "levels"),
    [
        ("pyradiomics", [10, 24, 26, 34], {"binWidth": 25}, [1, 1, 2, 2]),
        ("ibsi", [10, 24, 26, 34], {"binWidth": 25}, [1, 1, 1, 1]),
        ("pyradiomics", [2.5, 3, 4], {"binWidth": 0.5, "resegmentRange": [0, 20]}, [1, 2, 4]),
        ("ibsi", [2.5, 3, 4], {"binWidth": 0.5, "resegmentRange": [0, 20]}, [6, 7, 9]),
    ],
)
def test_first_bin_edge(conventions, values, setting, levels):
    actual = measure_by_name(conventions, tile_row(values), classes={"histogram": "all"}, **setting)
    expected = min(levels), np.mean(levels), max(levels)
    assert (actual["Minimum"], actual["Mean"], actual["Maximum"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("conventions", "expected_range"), [("pyradiomics", (2.5, 6.5)), ("ibsi", (2, 6))]
)
def test_resampled_lattice_alignment(conventions, expected_range):
    # Nine voxels from -0.5 to 8.5, of which 2 to 7 are drawn. New centres lie 2 mm apart, from 0.5
    # or about 4.
    ramp = tile_row(range(9))
    setting = {"resampledPixelSpacing": [2, 1, 1], "interpolator": "sitkLinear"}
    actual = measure_by_name(conventions, ramp, (ramp >= 2) & (ramp <= 7), **setting)
    assert (actual["Minimum"], actual["Maximum"]) == expected_range


@pytest.mark.parametrize(
    ("conventions", "setting", "expected_range"),
    [
        ("pyradiomics", {}, (1.75, 2.25)),
        ("ibsi", {}, (1.75, 2.25)),
        ("ibsi", {"roundIntensities": True}, (2, 2)),
    ],
)
def test_interpolated_integers_round_only_on_request(conventions, setting, expected_range):
    # Halving the voxels puts the new centres a quarter of the way from each old one to the next.
    steps = tile_row([1, 1, 2, 2, 3, 3]).astype(np.int16)
    setting = setting | {"resampledPixelSpacing": [0.5, 1, 1], "interpolator": "sitkLinear"}
    actual = measure_by_name(conventions, steps, steps == 2, **setting)
    assert (actual["Minimum"], actual["Maximum"]) == expected_range


@pytest.mark.parametrize(
    ("conventions", "setting", "voxels"),
    [
        ("pyradiomics", {}, 8**3),
        ("ibsi", {"maskInterpolator": "sitkNearestNeighbor"}, 8**3),
        ("ibsi", {}, 8**3 - 8),
    ],
)
def test_mask_interpolator_at_cube_corners(conventions, setting, voxels):
    # Of the halved voxels, one on an edge gets 0.75 squared and one at a corner 0.75 cubed, or 0.42.
    cube, classes = np.pad(np.ones((4, 4, 4)), 4), {"shape": ["VoxelVolume"]}
    setting = setting | {"resampledPixelSpacing": [0.5] * 3}
    assert measure_by_name(conventions, VOXELS, cube, classes=classes, **setting) == {
        "VoxelVolume": voxels / 8
    }


def test_sigma_resegmentation_follows_range():
    # Without 5000 the mean is 19 and the deviation 27, so 100 has a z-score of 3.
    row = tile_row([9, 11] * 4 + [10, 100, 5000])
    by_range, by_sigma = {"resegmentRange": [0, 400]}, {"resegmentSigma": 2}
    maxima = [measure_by_name("ibsi", row, **s)["Maximum"] for s in (by_range, by_sigma)]
    assert maxima == [100, 100]
    assert measure_by_name("ibsi", row, **by_range, **by_sigma)["Maximum"] == 11


@pytest.mark.parametrize(("conventions", "kurtosis"), [("pyradiomics", 3), ("ibsi", 0)])
def test_excess_kurtosis_only_for_ibsi(conventions, kurtosis):
    # The second and fourth moments are both a third, which gives the normal distribution's ratio.
    actual = measure_by_name(conventions, tile_row([-1, 0, 0, 0, 0, 1]))
    assert actual["Kurtosis"] == pytest.approx(kurtosis, abs=1e-12)


@pytest.mark.parametrize("conventions", ["pyradiomics", "ibsi"])
def test_single_voxel_axis_is_not_resampled(conventions):
    grid, disc = Grid.from_spacing(SHAPE, (3, 1, 1)), BALL & (np.arange(12) == 6)[:, None, None]
    protocol = make_protocol({"conventions": conventions}, resampledPixelSpacing=[1, 1, 1])
    actual = measure_features(VOXELS, disc, protocol, grid)
    assert actual["original_firstorder_Energy"] == pytest.approx((VOXELS[disc] ** 2).sum())


def test_defaults_match_pyradiomics():
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    (part,), expected = make_protocol().parts, RadiomicsFeatureExtractor().settings
    actual = part.setting.model_dump()
    shared_keys = (actual.keys() & expected.keys()) - {
        "label",
        "minimumROIDimensions",
        "additionalInfo",
    }
    assert shared_keys > {"interpolator", "resampledPixelSpacing"}
    assert {key: actual[key] for key in shared_keys} == {key: expected[key] for key in shared_keys}
    assert (part.conventions, actual["binWidth"], len(part.features)) == ("pyradiomics", 25, 107)


def test_wavelet_sign_under_axis_flip():
    grid, ramp = Grid.from_spacing(SHAPE), np.indices(SHAPE)[1] * 1.0

    def compute_band_mean(conventions, flips):
        protocol = make_protocol(
            {"conventions": conventions, "imageType": {"Wavelet": {"wavelet": "haar"}}}
        )
        voxels, stored_grid = reorder_axes(ramp, grid, (0, 1, 2), flips)
        return measure_features(voxels, BALL, protocol, stored_grid, grid)[
            "wavelet-LHL_firstorder_Mean"
        ]

    # Haar's high pass takes a slope of 1 to -1 / root 2, and each low pass multiplies by root 2.
    actual = [
        compute_band_mean(c, (0, flip, 0)) for c in ("pyradiomics", "ibsi") for flip in (0, 1)
    ]
    assert actual == pytest.approx(np.sqrt(2) * np.array([-1, 1, -1, -1]))


@pytest.mark.parametrize("conventions", ["pyradiomics", "ibsi"])
def test_wavelet_level_2_dilated_only_for_ibsi(conventions):
    if conventions == "ibsi":
        bands, setting = pywt.swtn(VOXELS, "coif1", 2)[0], {"boundary": "periodic"}
    else:
        bands, setting = pywt.swtn(pywt.swtn(VOXELS, "coif1", 1)[0]["aaa"], "coif1", 1)[0], {}
    document = {"conventions": conventions, "imageType": {"Wavelet": {"level": 2}}}
    protocol = make_protocol(document | {"featureClass": {"firstorder": ["Variance"]}}, **setting)
    actual = measure_features(VOXELS, np.ones(SHAPE), protocol)
    assert actual["wavelet2-HHH_firstorder_Variance"] == pytest.approx(bands["ddd"].var())


@pytest.mark.parametrize(("conventions", "scale"), [("pyradiomics", 3**2), ("ibsi", 1)])
def test_log_scale_normalisation(conventions, scale):
    # A parabola's Laplacian is 2 however it is smoothed. Both filters only approximate a Gaussian.
    parabola = tile_row((np.arange(81) - 40) ** 2).repeat(3, 0).repeat(3, 1)
    actual = measure_by_name(
        conventions, parabola, parabola <= 1, image_types={"LoG": {"sigma": [3.0]}}
    )
    assert actual["Mean"] == pytest.approx(2 * scale, rel=0.01)


def test_log_undefined_on_small_image():
    protocol = make_protocol({"imageType": {"LoG": {"sigma": [3.0]}}, "featureClass": FIRST_ORDER})
    actual = measure_features(VOXELS[:3], np.ones((3, 12, 12)), protocol)
    assert list(actual.reasons.values()) == ["the image is too small for this filter"] * 18


@pytest.mark.parametrize(("conventions", "divisor"), [("pyradiomics", 12), ("ibsi", 11)])
def test_axis_length_divisor(conventions, divisor):
    # Eight of the 2 x 2 x 3 voxels lie one step from the middle of the long side.
    actual = measure_by_name(
        conventions, tile_row([1, 2, 3]), classes={"shape": ["MajorAxisLength"]}
    )
    assert actual["MajorAxisLength"] == pytest.approx(4 * np.sqrt(8 / divisor))


@pytest.mark.parametrize(
    ("conventions", "means"), [("pyradiomics", [60, 60**2 / 3000]), ("ibsi", [60, 60])]
)
def test_square_filter_scale(conventions, means):
    constant, spiked = np.full(SHAPE, 60.0), np.full(SHAPE, 60.0)
    spiked[0, 0, 0] = 3000
    actual = [
        measure_by_name(conventions, v, BALL, image_types={"Square": {}})["Mean"]
        for v in (constant, spiked)
    ]
    assert actual == pytest.approx(means)


def test_compactness_scale_invariance():
    names = ["Compactness1", "Compactness2", "Compactness1AsPrinted", "MeshVolume", "SurfaceArea"]
    small, large = (
        measure_by_name("pyradiomics", 1.0 * sphere, sphere, classes={"shape": names})
        for sphere in (make_ball((24,) * 3, 10), make_ball((44,) * 3, 20))
    )
    for actual in (small, large):
        volume, area = actual["MeshVolume"], actual["SurfaceArea"]
        assert actual["Compactness1"] == pytest.approx(volume / np.sqrt(np.pi * area**3))
        assert actual["Compactness2"] == pytest.approx(36 * np.pi * volume**2 / area**3)
    # The tolerance covers voxelisation. With the area to the power 2/3, the unit is length^(5/3).
    assert large["Compactness1"] == pytest.approx(small["Compactness1"], rel=0.02)
    ratio = large["Compactness1AsPrinted"] / small["Compactness1AsPrinted"]
    assert ratio == pytest.approx(2 ** (5 / 3), rel=0.02)
    assert "original_shape_Compactness1" in make_protocol("aerts-2014").parts[0].features
