"""Features of spheres, rings and cubes against their analytic values."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import label

from radiomics_outcome.features.families.connected_components import (
    count_components,
    label_components,
)
from radiomics_outcome.features.maps import compute_feature_maps
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.derived_regions import build_ring
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from support import make_ball, make_protocol, make_texture, measure_features


def test_pet_features_of_two_spheres():
    grid = Grid.from_spacing((12, 12, 32), (3, 3, 3))
    high_uptake, low_uptake = (make_ball(grid.shape, 3, (6, 6, column)) for column in (6, 26))
    uptake = np.select([high_uptake, low_uptake], [10.0, 6.0], 1)
    actual = measure_features(
        uptake, high_uptake | low_uptake, make_protocol("pet"), grid, role="PET"
    )
    # Each sphere has 123 voxels of 0.027 mL and contains the 1 mL peak sphere.
    expected = {
        "pet_SUVmax": 10,
        "pet_SUVpeak": 10,
        "pet_SUVmean": 8,
        "pet_MTV": 246 * 0.027,
        "pet_TLG": 8 * 246 * 0.027,
        "lesions_Count": 2,
        "lesions_LargestDistance": 60,
    }
    assert {name: actual[f"original_{name}"] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("rule", "diameter"), [("union", 54), ("largest", 9), ("weighted", 9)])
def test_diameter_follows_lesion_rule(rule, diameter):
    shape = (11, 11, 56)
    mask = make_ball(shape, 4, (5, 5, 5)) | make_ball(shape, 4, (5, 5, 50))
    classes = {"shape": ["Maximum3DDiameter"], "lesions": ["Count"]}
    extraction_protocol = make_protocol({"lesions": rule, "featureClass": classes})
    actual = measure_features(make_texture(shape), mask, extraction_protocol)
    assert list(actual.values()) == [diameter, 2]
    assert ("2 connected components" in actual.warnings) == (rule == "union")
    assert make_protocol(extraction_protocol.document).parts[0].lesions == rule


def test_components_are_labelled_by_size():
    expected = np.array([[3, 0, 2, 0, 0, 1, 1, 0, 4], [0, 0, 0, 2, 0, 0, 1, 0, 0]])
    np.testing.assert_array_equal(label_components(expected > 0), expected)


@pytest.mark.parametrize("fraction", [0.03, 0.12, 0.2, 0.6, 1])
@pytest.mark.parametrize("shape", [(12, 14, 16), (1, 30, 41), (30, 1, 9), (20, 20, 1)])
def test_components_match_scipy_label(shape, fraction):
    mask = np.random.default_rng(0).random(shape) < fraction
    expected, count = label(mask, np.ones((3, 3, 3)))
    assert (
        count_components(mask) == count == len({*zip(expected[mask], label_components(mask)[mask])})
    )
    assert label_components(mask).max() == count


def test_ring_width_with_anisotropic_spacing():
    grid = Grid.from_spacing((15, 31, 31), (2.5, 1, 1))
    inside = make_ball(grid.shape, 5, None, grid.spacing)
    actual = build_ring(Region.from_mask(inside, grid), grid, 5).resample_to_grid(grid)
    assert actual.mask.shape == (5 + 2 * 2, 11 + 2 * 5, 11 + 2 * 5)
    assert actual.mask[:, 10, 10].tolist() == [True] * 2 + [False] * 5 + [True] * 2
    assert actual.mask[4, 10].tolist() == [True] * 5 + [False] * 11 + [True] * 5


def test_sphere_volume_and_diameter():
    inside = make_ball((93, 93, 93), 45, (46, 46, 46))
    actual = measure_features(
        inside * 1.0, inside, make_protocol({"featureClass": {"shape": None}})
    )
    assert actual["original_shape_MeshVolume"] == pytest.approx(np.pi / 6 * 90**3, rel=0.002)
    # The mesh lies half a voxel beyond the outermost centres.
    assert actual["original_shape_Maximum3DDiameter"] == pytest.approx(91, abs=0.01)


def test_contrast_map_across_chunks():
    grid, cube = Grid.from_spacing((22, 22, 22)), np.pad(np.ones((20, 20, 20), bool), 1)
    levels = np.random.default_rng(0).integers(0, 5, grid.shape)
    case = Case({"CT": Image(25.0 * levels, grid)}, {"R": Region.from_mask(cube, grid)})
    (actual,) = compute_feature_maps(case, make_protocol({"featureClass": {"glcm": ["Contrast"]}}))
    windows = sliding_window_view(np.where(cube, levels, np.nan), (3, 3, 3))
    shifted_slices = {-1: np.s_[:-1], 0: np.s_[:], 1: np.s_[1:]}
    squared_differences = [
        (
            windows[..., *(shifted_slices[s] for s in step)]
            - windows[..., *(shifted_slices[-s] for s in step)]
        )
        ** 2
        for step in np.array(list(np.ndindex(3, 3, 3)))[:13] - 1
    ]
    expected = np.mean(
        [np.nanmean(squares, axis=(3, 4, 5)) for squares in squared_differences], axis=0
    )
    assert actual.start.tolist() == [1, 1, 1]
    np.testing.assert_allclose(actual.box, expected, rtol=1e-12)
