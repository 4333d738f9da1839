"""The lung CT network, on simulated lesions and on one real scan."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.images.volumes import read_image
from radiomics_outcome.segmentation.lung_ct import segment_lung_ct
from radiomics_outcome.segmentation.lung_ct_network import NETWORK_PATH
from radiomics_outcome.segmentation.prompts import LesionPrompt, PromptBox

CENTRE = np.array([70.0, 70.0, 70.0])
RADII = np.array([13.0, 11.0, 15.0])
BOX = PromptBox(CENTRE, np.diag(2 * RADII + 5))
PLANAR_BOX = PromptBox(CENTRE, np.diag([31.0, 27.0, 0.0]), depth_axis=2)
PROMPTS = {
    "box": LesionPrompt(BOX),
    "planar_box": LesionPrompt(PLANAR_BOX),
    "point": LesionPrompt(point=CENTRE + 3),
}


def simulate_ct(radii=RADII, lesion_hu=30, slice_mm=2.0, wall_x_mm=125.0):
    """Return a CT of an ellipsoid in lung, with a chest wall from `wall_x_mm`, and its region."""
    grid = Grid.from_spacing((round(140 / slice_mm), 140, 140), (slice_mm, 1, 1))
    z, y, x = np.indices(grid.shape, sparse=True)
    offsets = x - CENTRE[0], y - CENTRE[1], z * slice_mm - CENTRE[2]
    mask = sum((offset / radius) ** 2 for offset, radius in zip(offsets, radii)) <= 1
    hu = np.where(mask, lesion_hu, np.where(x >= wall_x_mm, 40.0, -850.0))
    hu = ndimage.gaussian_filter(hu, 0.6) + np.random.default_rng(0).normal(0, 20, grid.shape)
    return Image(hu.astype(np.int16), grid), Region.from_mask(mask, grid)


def compute_dice(actual, expected, grid):
    start, stop = np.zeros(3, np.int64), np.array(grid.shape)
    first, second = (region.sample_box(grid, start, stop) for region in (actual, expected))
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.fixture(scope="module")
def simulated_ct():
    return simulate_ct()


def test_network_file_fits_size_and_opset_limits():
    model = onnx.load(NETWORK_PATH)
    assert NETWORK_PATH.stat().st_size <= 5_000_000
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 18)]
    assert model.ir_version <= 10


@pytest.mark.parametrize("prompt_name", PROMPTS)
def test_each_prompt_outlines_lesion(simulated_ct, prompt_name):
    image, expected = simulated_ct
    contour = segment_lung_ct(image, PROMPTS[prompt_name])
    assert compute_dice(contour.region, expected, image.grid) > 0.8
    assert contour.region.grid.shares_lattice_with(image.grid)
    assert contour.region.method == "lung CT network"


@pytest.mark.parametrize("prompt_name", ["planar_box", "point"])
def test_estimated_box_reproduces_contour(simulated_ct, prompt_name):
    image, _ = simulated_ct
    contour = segment_lung_ct(image, PROMPTS[prompt_name])
    assert contour.box.depth_axis is None
    repeated = segment_lung_ct(image, LesionPrompt(contour.box))
    assert repeated.region.fingerprint == contour.region.fingerprint


@pytest.mark.parametrize("depth_radius", [7.0, 21.0])
def test_planar_box_finds_depth(depth_radius):
    image, _ = simulate_ct(radii=(13, 11, depth_radius))
    region = segment_lung_ct(image, PROMPTS["planar_box"]).region
    assert region.mask.shape[0] * 2.0 == pytest.approx(2 * depth_radius, abs=6)


def test_planar_box_on_sagittal_slice(simulated_ct):
    image, expected = simulated_ct
    box = PromptBox(CENTRE, np.diag([1.0, 27.0, 35.0]), depth_axis=0)
    contour = segment_lung_ct(image, LesionPrompt(box))
    assert compute_dice(contour.region, expected, image.grid) > 0.8


@pytest.mark.parametrize("radius", [4.0, 35.0])
def test_point_adapts_to_lesion_size(radius):
    image, expected = simulate_ct(radii=(radius,) * 3)
    contour = segment_lung_ct(image, LesionPrompt(point=CENTRE))
    assert compute_dice(contour.region, expected, image.grid) > 0.75


@pytest.mark.parametrize(
    "options",
    [{"lesion_hu": -550}, {"slice_mm": 5.0}, {"wall_x_mm": 80.0}],
    ids=["ground_glass", "thick_slices", "pleural"],
)
def test_box_outlines_difficult_lesion(options):
    image, expected = simulate_ct(**options)
    contour = segment_lung_ct(image, PROMPTS["box"])
    assert compute_dice(contour.region, expected, image.grid) > 0.8


def test_rotated_box(simulated_ct):
    image, expected = simulated_ct
    sides = Rotation.from_euler("xz", [20, 35], degrees=True).as_matrix() * 33
    contour = segment_lung_ct(image, LesionPrompt(PromptBox(CENTRE, sides)))
    assert compute_dice(contour.region, expected, image.grid) > 0.8


@pytest.mark.parametrize("prompt_name", PROMPTS)
def test_contour_is_independent_of_storage_order(simulated_ct, prompt_name):
    image, _ = simulated_ct
    affine = image.grid.affine[:, [2, 0, 1, 3]]
    affine[:3, 3] += affine[:3, 0] * 139
    affine[:3, 0] *= -1
    voxels = image.voxels.transpose(2, 0, 1)[::-1]
    reordered = Image(voxels, Grid(voxels.shape, affine))
    actual, expected = (segment_lung_ct(ct, PROMPTS[prompt_name]) for ct in (reordered, image))
    assert compute_dice(actual.region, expected.region, image.grid) > 0.999


def test_contour_stays_inside_box(simulated_ct):
    image, _ = simulated_ct
    box = PromptBox(CENTRE, np.diag([31.0, 27.0, 13.0]))
    assert segment_lung_ct(image, LesionPrompt(box)).region.mask.shape[0] == 7


def test_lesion_at_image_edge(simulated_ct):
    image, expected = simulated_ct
    truncated = Image(image.voxels[:38], Grid((38, 140, 140), image.grid.affine))
    region = segment_lung_ct(truncated, PROMPTS["box"]).region
    assert region.resample_to_grid(truncated.grid).fraction_outside == 0
    assert compute_dice(region, expected, truncated.grid) > 0.8


def test_nan_voxels_are_read_as_air(simulated_ct):
    image, expected = simulated_ct
    voxels = image.voxels.astype(np.float32)
    voxels[:, :, :56] = np.nan
    contour = segment_lung_ct(replace(image, voxels=voxels), PROMPTS["box"])
    assert compute_dice(contour.region, expected, image.grid) > 0.8


@pytest.mark.parametrize("prompt_name", PROMPTS)
def test_prompt_in_clear_lung_raises(prompt_name):
    image, _ = simulate_ct(lesion_hu=-850)
    with pytest.raises(InputError, match="found no lesion at"):
        segment_lung_ct(image, PROMPTS[prompt_name])


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (LesionPrompt(), "No box or point"),
        (LesionPrompt(point=CENTRE + 200), r"point at \(270.0, 270.0, 270.0\) mm LPS is outside"),
        (LesionPrompt(replace(BOX, centre=-CENTRE)), "box at .* is outside"),
        (LesionPrompt(replace(PLANAR_BOX, depth_axis=None)), "no size"),
        (LesionPrompt(replace(PLANAR_BOX, depth_axis=0)), "no size"),
    ],
)
def test_invalid_prompt_raises(simulated_ct, prompt, message):
    with pytest.raises(InputError, match=message):
        segment_lung_ct(simulated_ct[0], prompt)


@pytest.mark.parametrize("prompt_name", PROMPTS)
def test_uncropped_scan(data, prompt_name):
    directory = data / "ibsi1/ct_radiomics_phantom/nifti"
    image, mask = (
        read_image(directory / name) for name in ("image/phantom.nii.gz", "mask/mask.nii.gz")
    )
    expected = Region.from_mask(mask.voxels, mask.grid)
    shape, affine = np.array(expected.mask.shape), expected.grid.affine
    box = PromptBox(
        affine[:3] @ [*(shape - 1) / 2, 1], affine[:3, :3] * (shape + 5 / mask.grid.spacing)
    )
    prompt = {
        "box": LesionPrompt(box),
        "planar_box": LesionPrompt(replace(box, depth_axis=0)),
        "point": LesionPrompt(point=box.centre),
    }[prompt_name]
    assert compute_dice(segment_lung_ct(image, prompt).region, expected, image.grid) > 0.75
