"""PET methods on simulated uptake whose contours are known."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.segmentation.geometry import (
    compute_squared_radii,
    create_box_from_corners,
    to_position,
)
from radiomics_outcome.segmentation.methods import METHODS
from radiomics_outcome.segmentation.prompts import LesionPrompt
from radiomics_outcome.workflows.segmentation import run_segmentation
from radiomics_outcome.workflows.segmentation_files import rasterise_region

GRID = Grid.from_spacing((49, 49, 71), (4, 3, 3)).get_subgrid(
    np.array([-24, -24, -24]), (49, 49, 71)
)
PET_METHODS = [name for name, method in METHODS.items() if method.modality == "PET"]


def create_ball(x, radius, y=0):
    return compute_squared_radii(GRID, np.array([x, y, 0]), radius * np.eye(3)) <= 1


def simulate_pet(*structures, background=1.0):
    """Each structure is `(mask, suv)`. The blur has a full width at half maximum of 6 mm."""
    uptake = np.full(GRID.shape, background)
    for mask, suv in structures:
        uptake[mask] = suv
    noise = np.random.default_rng(0).normal(1, 0.04, GRID.shape)
    return Image(ndimage.gaussian_filter(uptake, 2.5 / GRID.spacing) * noise, GRID, "SUV")


def segment(pet, method=None, x=0.0, **fields):
    prompt = LesionPrompt(**{"point": np.array([x, 0, 0])} | fields)
    return rasterise_region(run_segmentation({"PET": pet}, prompt, method).region, pet.grid) > 0


@pytest.mark.parametrize("method", PET_METHODS)
def test_isolated_lesion_equals_threshold(method):
    pet = simulate_pet((create_ball(0, 15), 12))
    maximum = pet.voxels.max()
    thresholds = {
        "pet-40": 0.4 * maximum,
        "pet-41": 0.41 * maximum,
        "pet-suv-2.5": 2.5,
        "pet-suv-4": 4,
        "pet-nestle": 0.15 * pet.voxels[pet.voxels >= 0.7 * maximum].mean() + 1,
    }
    votes = {name: pet.voxels >= suv for name, suv in thresholds.items()}
    votes["pet-majority"] = sum(votes.values()) >= 3
    # Nestle's background is estimated, so a few voxels may differ.
    tolerance = 3 if method == "pet-nestle" else 0
    assert np.count_nonzero(segment(pet, method, x=12) != votes[method]) <= tolerance


@pytest.mark.parametrize("method", PET_METHODS)
@pytest.mark.parametrize(
    ("radius", "suv", "gap"),
    [(55, 9, 4), (30, 40, 7), (11, 8, 4)],
    ids=["brain", "bladder", "node"],
)
def test_no_leak_into_neighbour(method, radius, suv, gap):
    lesion, neighbour = create_ball(0, 14), create_ball(14 + gap + radius, radius)
    pet = simulate_pet((lesion, 8), (neighbour, suv))
    assert ndimage.label(pet.voxels >= 2.5)[1] == 1
    mask = segment(pet, method)
    assert not (mask & neighbour).any()
    assert mask[lesion].mean() > 0.9


@pytest.mark.parametrize("x", [-16, 0, 16])
def test_heterogeneous_tumour_is_whole(x):
    tumour = create_ball(0, 32)
    pet = simulate_pet((tumour, 6), (create_ball(-16, 9), 12), (create_ball(16, 9), 10))
    assert segment(pet, "pet-suv-2.5", x)[tumour].mean() > 0.99
    expected = pet.voxels >= 0.4 * pet.voxels.max()
    assert segment(pet, "pet-40", x)[expected].mean() > 0.99


def compute_necrotic_rim_recall(seed):
    rim = create_ball(0, 50) & ~create_ball(0, 33)
    texture = np.random.default_rng(seed).normal(size=GRID.shape)
    texture = ndimage.gaussian_filter(texture, 7 / GRID.spacing)
    pet = simulate_pet((rim, 4.5 * np.exp(0.5 * texture[rim] / texture[rim].std())))
    peak = to_position(GRID, np.array(np.unravel_index(pet.voxels.argmax(), GRID.shape)))
    return segment(pet, "pet-suv-2.5", point=peak)[pet.voxels >= 2.5].mean()


def test_textured_necrotic_tumours_are_mostly_whole():
    assert np.mean([compute_necrotic_rim_recall(seed) for seed in range(5)]) > 0.85


def test_hot_spot_does_not_make_tumour_background():
    tumour = create_ball(0, 40)
    pet = simulate_pet((tumour, 3.5), (create_ball(0, 10), 15))
    assert segment(pet, "pet-suv-2.5")[tumour].mean() > 0.9


def test_necrotic_tumour_from_its_centre():
    tumour, necrosis = create_ball(0, 35), create_ball(0, 20)
    mask = segment(simulate_pet((tumour, 9), (necrosis, 1.5)))
    assert mask[tumour & ~necrosis].mean() > 0.95


def test_lesion_larger_than_first_search_region():
    tumour = create_ball(30, 60)
    assert segment(simulate_pet((tumour, 9)), x=-25)[tumour].mean() > 0.99


def test_slider_gives_nested_contours():
    pet = simulate_pet((create_ball(0, 14), 10), (create_ball(48, 30), 9))
    wide, middle, narrow = (segment(pet, threshold=value) for value in (0.15, 0.4, 0.8))
    assert wide.sum() > middle.sum() > narrow.sum()
    assert wide[middle].all()
    assert middle[narrow].all()


@pytest.mark.parametrize(("background", "suv"), [(1.0, 2.0), (2.4, 5.0)], ids=["muscle", "liver"])
def test_threshold_under_background_is_refused(background, suv):
    lesion = create_ball(0, 14)
    pet = simulate_pet((lesion, suv), background=background)
    with pytest.raises(InputError, match="from its background of SUV"):
        segment(pet, "pet-40")
    assert 0.7 < segment(pet, "pet-nestle").sum() / lesion.sum() < 1.7


def test_point_on_normal_tissue_is_refused():
    with pytest.raises(InputError, match=r"click on the lesion"):
        segment(simulate_pet((create_ball(0, 14), 10)), x=50)


def test_threshold_above_maximum_is_refused():
    with pytest.raises(InputError, match=r"SUV 4\.00, is above the SUVmax"):
        segment(simulate_pet((create_ball(0, 14), 3)), "pet-suv-4")


def test_threshold_out_of_range_is_refused():
    with pytest.raises(InputError, match=r"is 40; choose a value from 0\.1 to 0\.9"):
        segment(simulate_pet((create_ball(0, 14), 9)), threshold=40)


def test_box_bounds_contour_and_planar_box_does_not_bound_depth():
    lesion = create_ball(0, 20)
    pet = simulate_pet((lesion, 10))
    corner = np.array([25.0, 25, 9])
    bounded = segment(pet, point=None, box=create_box_from_corners(-corner, corner))
    assert bounded.any(axis=(1, 2)).sum() == 5
    corner[2] = 0
    planar = segment(pet, point=None, box=create_box_from_corners(-corner, corner))
    assert np.array_equal(planar, segment(pet))


def test_box_that_cuts_hotter_structure_selects_central_lesion():
    lesion, bladder = create_ball(0, 12), create_ball(50, 30)
    corner = np.array([24.0, 20, 20])
    pet = simulate_pet((lesion, 6), (bladder, 40))
    mask = segment(pet, point=None, box=create_box_from_corners(-corner, corner))
    assert mask[lesion].mean() > 0.9
    assert not mask[bladder].any()


def test_include_point_adds_neighbouring_peak():
    lesion, node = create_ball(0, 14), create_ball(45, 12)
    mask = segment(simulate_pet((lesion, 8), (node, 7)), include_points=(np.array([45.0, 0, 0]),))
    assert mask[lesion | node].mean() > 0.95


@pytest.mark.parametrize("unit", [None, "Bq/ml"])
def test_pet_without_suv_is_refused(unit):
    pet = simulate_pet((create_ball(0, 14), 8))
    with pytest.raises(InputError, match="Bq/ml"):
        segment(replace(pet, voxels=pet.voxels * 4000, unit=unit))
