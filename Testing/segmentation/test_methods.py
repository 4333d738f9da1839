"""The registry, the untrained method, point edits and node measurements, on simulated images."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.segmentation.geometry import compute_squared_radii, create_box_from_corners
from radiomics_outcome.segmentation.methods import segment_image, select_method
from radiomics_outcome.segmentation.nodes import measure_node, split_nodes
from radiomics_outcome.segmentation.point_edits import remove_part
from radiomics_outcome.segmentation.prompts import LesionPrompt
from radiomics_outcome.workflows.segmentation_files import rasterise_region

SHAPE = (41, 71, 71)
GRID = Grid.from_spacing(SHAPE, (2, 1, 1)).get_subgrid(np.array([-20, -35, -35]), SHAPE)
CORNER = np.array([15.0, 12, 21])
PROMPTS = {
    "box": LesionPrompt(create_box_from_corners(-CORNER, CORNER)),
    "planar": LesionPrompt(create_box_from_corners(-CORNER * (1, 1, 0), CORNER * (1, 1, 0))),
    "point": LesionPrompt(point=np.array([3.0, -2, 4])),
}


def create_ellipsoid(radii, x=0):
    return compute_squared_radii(GRID, np.array([x, 0, 0]), np.eye(3) * radii) <= 1


LESION = create_ellipsoid((12, 9, 18))


def simulate_mr(mask, contrast=100):
    return Image(300 + contrast * mask + np.random.default_rng(0).normal(0, 15, SHAPE), GRID)


def segment(image, prompt):
    return rasterise_region(segment_image({"MR": image}, prompt).region, GRID) > 0


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        (["PET", "CT"], ("lung-ct", "CT")),
        (["PET"], ("pet-40", "PET")),
        (["dose", "MR"], ("untrained", "MR")),
    ],
)
def test_default_method(roles, expected):
    method, role = select_method(roles)
    assert (method.name, role) == expected


def test_invalid_method():
    with pytest.raises(InputError, match="did you mean 'lung-ct'"):
        select_method(["CT"], "lung_ct")
    with pytest.raises(InputError, match="needs an image named PET, got CT"):
        select_method(["CT"], "pet-40")


@pytest.mark.parametrize("contrast", [100, -100])
@pytest.mark.parametrize("prompt", PROMPTS)
def test_untrained_finds_lesion(prompt, contrast):
    mask = segment(simulate_mr(LESION, contrast), PROMPTS[prompt])
    assert 2 * (mask & LESION).sum() / (mask.sum() + LESION.sum()) > 0.88


def test_untrained_ignores_storage_order():
    image = simulate_mr(LESION)
    grid = Grid((71, 71, 41), GRID.affine[:, [2, 1, 0, 3]])
    actual = segment(Image(image.voxels.T, grid), PROMPTS["planar"])
    assert (actual != segment(image, PROMPTS["planar"])).sum() < 0.01 * LESION.sum()


@pytest.mark.parametrize("prompt", PROMPTS)
def test_uniform_image_is_refused(prompt):
    with pytest.raises(InputError, match="found no lesion"):
        segment(Image(np.zeros(SHAPE), GRID), PROMPTS[prompt])


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        (LesionPrompt(), "No box or point"),
        (LesionPrompt(point=np.array([0.0, 0, 90])), r"point at \(0.0, 0.0, 90.0\).* outside"),
        (LesionPrompt(create_box_from_corners(CORNER + 90, CORNER + 99)), "box at .* outside"),
        (LesionPrompt(point=np.zeros(3), threshold=0.4), "has no threshold"),
    ],
)
def test_invalid_prompt(prompt, message):
    with pytest.raises(InputError, match=message):
        segment(simulate_mr(LESION), prompt)


def test_include_point_adds_part():
    satellite = create_ellipsoid(5, x=24)
    image, box = simulate_mr(LESION | satellite), PROMPTS["box"].box
    added = segment(image, LesionPrompt(box, include_points=(np.array([24.0, 0, 0]),)))
    added &= ~segment(image, LesionPrompt(box))
    assert 2 * (added & satellite).sum() / (added.sum() + satellite.sum()) > 0.85


@pytest.mark.parametrize(
    "part",
    [create_ellipsoid(7, x=17), create_ellipsoid((30, 2.5, 2.5), x=4)],
    ids=["lobe", "vessel"],
)
def test_exclude_point_removes_part(part):
    part = part & create_ellipsoid(40, x=40)
    region = remove_part(Region.from_mask(LESION | part, GRID), np.array([19.0, 0, 0]), None)
    mask = rasterise_region(region, GRID) > 0
    assert mask[LESION].mean() > 0.97
    assert mask[part & ~LESION].mean() < 0.15


def test_exclude_point_outside_contour_changes_nothing():
    region = Region.from_mask(LESION, GRID)
    assert remove_part(region, np.array([30.0, 0, 0]), None) is region


def test_node_measurements():
    axes = Rotation.from_euler("z", 30, degrees=True).as_matrix() * (15, 6, 10)
    node = compute_squared_radii(GRID, np.zeros(3), axes) <= 1
    nodes = split_nodes(Region.from_mask(node | create_ellipsoid(4, x=28), GRID))
    uptake = np.ones(SHAPE)
    uptake[20, 35, 35], uptake[20, 35, 63] = 7, 9
    large, small = (measure_node(region, Image(uptake, GRID)) for region in nodes)
    assert large.volume_ml == pytest.approx(4 / 3 * np.pi * 15 * 6 * 10 / 1000, rel=0.03)
    assert large.short_axis_mm == pytest.approx(12, abs=1)
    assert (large.suv_max, small.suv_max, measure_node(nodes[0]).suv_max) == (7, 9, None)
