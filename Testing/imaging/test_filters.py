"""Filters against pyradiomics, and on cropped against whole images."""

from functools import partial
from math import pi, sqrt

import numpy as np
import pytest
import scipy.special
import SimpleITK as sitk
from scipy import ndimage

from pyradiomics_reference import compute_legacy_sph_harm
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.filters import pointwise
from radiomics_outcome.imaging.filters.gabor import apply_gabor, compute_gabor_radius
from radiomics_outcome.imaging.filters.gradient import (
    compute_gradient_magnitude,
    compute_gradient_radius,
)
from radiomics_outcome.imaging.filters.laplacian import (
    apply_sampled_laplacian,
    compute_laplacian_radius,
)
from radiomics_outcome.imaging.filters.laws import apply_laws, compute_laws_radius
from radiomics_outcome.imaging.filters.lbp_2d import apply_lbp_2d, compute_lbp_2d_radius
from radiomics_outcome.imaging.filters.lbp_3d import apply_lbp_3d
from radiomics_outcome.imaging.filters.mean import apply_mean, compute_mean_radius
from radiomics_outcome.imaging.filters.spectral import (
    apply_riesz_laplacian,
    apply_simoncelli,
    compute_riesz_laplacian_radius,
    compute_simoncelli_radius,
)
from radiomics_outcome.imaging.filters.wavelets import compute_dilated_bands, compute_dilated_radius
from radiomics_outcome.imaging.grid import crop_to_bounding_box
from radiomics_outcome.imaging.intensities import Intensities
from radiomics_outcome.imaging.resampling import Patch

SPACING = np.array([2.0, 1.0, 0.8])
BOUNDARIES = {"zero": "constant", "nearest": "nearest", "periodic": "wrap", "mirror": "reflect"}


def make_patch(voxels, mask=None, spacing=SPACING):
    start, cropped_mask = crop_to_bounding_box(
        np.ones(voxels.shape, bool) if mask is None else mask
    )
    return Patch(Intensities(voxels, spacing), start, cropped_mask, cropped_mask)


def make_noise(shape):
    return np.random.default_rng(0).normal(20, 100, shape)


def make_random_mask(shape, box):
    mask = np.zeros(shape, bool)
    mask[box] = np.random.default_rng(1).random(mask[box].shape) < 0.8
    return mask


def compute_band(patch, wavelet, level, name, boundary="mirror", slice_axis=None, pooling=None):
    return compute_dilated_bands(patch, wavelet, level, [name], boundary, slice_axis, pooling)[name]


FINITE_KERNELS = {
    "mean": (partial(apply_mean, support=5), compute_mean_radius(5)),
    "LoG": (
        partial(apply_sampled_laplacian, sigma=1.5, slice_axis=1),
        compute_laplacian_radius(1.5, SPACING, 1),
    ),
    "Laws": (
        partial(apply_laws, kernel="E3L5W5", energy_distance=2, pooling="max"),
        compute_laws_radius("E3L5W5", 2),
    ),
    "Gabor": (
        partial(
            apply_gabor, sigma=1, wavelength=3, angle_step=pi / 3, slice_axis=None, pooling="max"
        ),
        compute_gabor_radius(1, 1, SPACING, None),
    ),
    "wavelet": (
        partial(compute_band, wavelet="db2", level=2, name="LH", slice_axis=2, pooling="max"),
        compute_dilated_radius("db2", 2, 2),
    ),
    "gradient": (compute_gradient_magnitude, compute_gradient_radius()),
    "LBP": (partial(apply_lbp_2d, radius=1.5, method="var"), compute_lbp_2d_radius(1.5)),
}


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("name", [name for name in FINITE_KERNELS if name != "LBP"])
def test_edge_region_matches_whole_image(name, boundary):
    options = {} if name == "gradient" else {"boundary": boundary}
    apply_filter = partial(FINITE_KERNELS[name][0], **options)
    voxels, mask = make_noise((3, 24, 25)), make_random_mask((3, 24, 25), np.s_[1:, :4, -5:])
    expected = apply_filter(make_patch(voxels))[mask.ravel()]
    np.testing.assert_allclose(apply_filter(make_patch(voxels, mask)), expected, atol=1e-9)


INFINITE_KERNELS = {
    "Simoncelli": (
        partial(apply_simoncelli, level=1, boundary="mirror"),
        compute_simoncelli_radius(1),
    ),
    "Riesz": (
        partial(apply_riesz_laplacian, sigma=1.5, orders=(1, 1), slice_axis=0),
        compute_riesz_laplacian_radius(1.5, SPACING, 0),
    ),
}


@pytest.mark.parametrize("name", FINITE_KERNELS | INFINITE_KERNELS)
def test_kernel_radius_is_sufficient(name):
    apply_filter, kernel_radius = (FINITE_KERNELS | INFINITE_KERNELS)[name]
    voxels, mask = make_noise((60, 60, 60)), np.zeros((60, 60, 60), bool)
    mask[28:32, 28:32, 28:32] = True
    crop = tuple(slice(28 - radius, 32 + radius) for radius in kernel_radius)
    actual = apply_filter(make_patch(voxels[crop], mask[crop]))
    np.testing.assert_allclose(actual, apply_filter(make_patch(voxels, mask)), atol=1e-9)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_boundary_applies_at_each_wavelet_level(boundary):
    voxels = expected = make_noise((5, 9, 12))
    for kernels in ([[1, 1]] * 3, [[1, 0, 1, 0], [1, 0, 1, 0], [-1, 0, 1, 0]]):
        for axis, kernel in enumerate(kernels):
            expected = ndimage.convolve1d(expected, kernel, axis, mode=BOUNDARIES[boundary])
    actual = compute_band(make_patch(voxels), "haar", 2, "HLL", boundary)
    np.testing.assert_allclose(actual, expected.ravel() / sqrt(2) ** 6, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 20, 20), (2, 20, 21), (4, 4, 4)])
@pytest.mark.parametrize("boundary", ["periodic", "mirror"])
def test_simoncelli_of_constant_thin_image_is_zero(shape, boundary):
    assert np.abs(apply_simoncelli(make_patch(np.full(shape, 100.0)), 1, boundary)).max() < 1e-9


@pytest.mark.parametrize(
    ("apply_filter", "arguments", "message"),
    [
        (apply_mean, [1001], "smaller support"),
        (apply_mean, [4], "odd"),
        (apply_sampled_laplacian, [1e30], "smaller sigma"),
        (apply_laws, ["L5E5"], "joins 3"),
        (apply_laws, ["L5E5S5", 1000], "smaller energy distance"),
        (apply_gabor, [1e4, 2], "smaller sigma"),
        (apply_gabor, [5, 2, 1, 0, 1e-5], "larger angle step"),
        (compute_band, ["haar", 70, "LLL"], "smaller level"),
        (apply_simoncelli, [9], "smaller level"),
        (apply_riesz_laplacian, [1, (1, 0)], "3 orders"),
        (apply_lbp_2d, [1e5], "smaller radius"),
        (apply_lbp_2d, [1, 64], "samples"),
        (apply_lbp_3d, [2, 1, 9], "subdivisions"),
    ],
)
def test_invalid_parameters_raise(apply_filter, arguments, message):
    with pytest.raises(InputError, match=message):
        apply_filter(make_patch(make_noise((4, 4, 4))), *arguments)


@pytest.fixture(
    params=[np.s_[:, :, :], np.s_[:3, -4:, :5], np.s_[4:7, 5:9, 40:46]],
    ids=["whole", "corner", "inside"],
)
def case(request):
    """Integer intensities, so that neighbours tie, and a random mask."""
    voxels = np.round(make_noise((10, 13, 90)) / 10)
    return voxels, make_random_mask(voxels.shape, request.param)


def apply_pyradiomics_filter(kind, voxels, mask, **settings):
    operations = pytest.importorskip("radiomics.imageoperations")
    image, region = (sitk.GetImageFromArray(array) for array in (voxels, mask.astype(np.uint8)))
    image.SetSpacing(SPACING[::-1].tolist())
    images = getattr(operations, f"get{kind}Image")(image, region, **settings)
    return {name: sitk.GetArrayFromImage(derived)[mask] for derived, name, _ in images}


def assert_response_close(actual, expected):
    assert actual.dtype == np.float64
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9, equal_nan=False)


POINTWISE = {
    "Square": pointwise.apply_square,
    "SquareRoot": pointwise.apply_square_root,
    "Logarithm": pointwise.apply_logarithm,
    "Exponential": pointwise.apply_exponential,
}


@pytest.mark.parametrize("kind", POINTWISE)
def test_pointwise_filters_match_pyradiomics(case, kind):
    actual = POINTWISE[kind](make_patch(*case), np.abs(case[0]).max())
    assert_response_close(actual, apply_pyradiomics_filter(kind, *case)[kind.lower()])


@pytest.mark.parametrize("kind", POINTWISE)
def test_pointwise_filters_of_zero_image_are_finite(kind):
    assert np.isfinite(POINTWISE[kind](make_patch(np.zeros((2, 2, 2))), 0.0)).all()


@pytest.mark.parametrize("use_spacing", [True, False])
def test_gradient_matches_pyradiomics(case, use_spacing):
    expected = apply_pyradiomics_filter("Gradient", *case, gradientUseSpacing=use_spacing)[
        "gradient"
    ]
    assert_response_close(compute_gradient_magnitude(make_patch(*case), use_spacing), expected)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern` to floating-point")
@pytest.mark.parametrize("method", ["default", "ror", "uniform", "var"])
@pytest.mark.parametrize(("radius", "samples", "slice_axis"), [(1, 8, 0), (1.7, 9, 1), (2, 12, 2)])
def test_lbp_2d_matches_pyradiomics(case, method, radius, samples, slice_axis):
    pytest.importorskip("skimage")
    case[0][3:8, 3:8, 38:44] = 7
    settings = {"lbp2DRadius": radius, "lbp2DSamples": samples, "lbp2DMethod": method}
    expected = apply_pyradiomics_filter("LBP2D", *case, force2Ddimension=slice_axis, **settings)[
        "lbp-2D"
    ]
    assert_response_close(
        apply_lbp_2d(make_patch(*case), radius, samples, method, slice_axis),
        np.nan_to_num(expected),
    )


@pytest.mark.filterwarnings("ignore:Please import `map_coordinates`")
@pytest.mark.parametrize(
    ("levels", "radius", "subdivision"), [(2, 1, 1), (4, 1.5, 0), (3, 2, 2), (2, 1, 2)]
)
def test_lbp_3d_matches_pyradiomics(monkeypatch, case, levels, radius, subdivision):
    pytest.importorskip("trimesh")
    monkeypatch.setattr(scipy.special, "sph_harm", compute_legacy_sph_harm, raising=False)
    settings = {"lbp3DIcosphereRadius": radius, "lbp3DIcosphereSubdivision": subdivision}
    expected = apply_pyradiomics_filter("LBP3D", *case, lbp3DLevels=levels, **settings)
    actual = apply_lbp_3d(make_patch(*case), levels, radius, subdivision)
    assert [f"lbp-3D-{name}" for name in actual] == list(expected)
    for name, values in actual.items():
        assert_response_close(values, expected[f"lbp-3D-{name}"])


def test_lbp_3d_kurtosis_of_constant_is_zero():
    inside = np.pad(np.ones((2, 2, 2), bool), 3)
    assert not apply_lbp_3d(make_patch(np.full(inside.shape, 7.0), inside))["k"].any()


@pytest.mark.parametrize("axis", range(3))
def test_laplacian_with_anisotropic_spacing(axis):
    shape = (30, 50, 60)
    parabola = (np.indices(shape)[axis] * SPACING[axis]) ** 2
    centre = make_random_mask(shape, np.s_[14:16, 24:26, 29:31])
    actual = apply_sampled_laplacian(make_patch(parabola, centre), 4)
    assert actual == pytest.approx(2 * SPACING.min() ** 2, rel=0.01)
