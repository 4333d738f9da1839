"""Regions are resampled to images in physical coordinates, whatever the storage layout."""

from itertools import permutations

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.derived_regions import (
    apply_margin,
    build_ring,
    build_union,
)
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from support import WAVELETS, make_ball, make_protocol, make_texture, measure_features, reorder_axes

GRID = Grid.from_spacing((20, 30, 40))
LEFTWARD_RAMP = np.indices(GRID.shape)[2].astype(float)
BALL = make_ball(GRID.shape, 5, (10, 15, 12))
MEAN = "original_firstorder_Mean"


def translate_left(offset_mm):
    return GRID.translate(np.array([offset_mm, 0, 0]))


def test_micron_origin_offset_changes_nothing():
    assert measure_features(LEFTWARD_RAMP, BALL, mask_grid=translate_left(0.001))[MEAN] == 12


def test_shifted_mask_uses_physical_coordinates():
    assert measure_features(LEFTWARD_RAMP, BALL, mask_grid=translate_left(10))[MEAN] == 22


def test_flipped_mask_uses_physical_coordinates():
    mask, grid = reorder_axes(BALL, GRID, (0, 1, 2), (0, 0, 1))
    assert measure_features(LEFTWARD_RAMP, mask, mask_grid=grid)[MEAN] == 12


def test_ct_contour_resampled_to_pet_grid():
    pet_grid = Grid.from_spacing((7, 8, 10), (3, 4, 4)).translate(np.array([0.3, 0.3, 0.3]))
    mask = np.zeros(GRID.shape, bool)
    mask[5:14, 6:18, 10:22] = True
    pet = make_texture(pet_grid.shape)
    actual = measure_features(pet, mask, grid=pet_grid, mask_grid=GRID, role="PET")
    assert actual.diagnostics.voxels == 27
    assert actual[MEAN] == pytest.approx(pet[2:5, 2:5, 3:6].mean())


def test_fraction_outside_is_reported():
    mask = make_ball(GRID.shape, 5, (9.5, 15, 12))
    actual = measure_features(
        LEFTWARD_RAMP[:10], mask, make_protocol(maximumFractionOutside=1), mask_grid=GRID
    )
    assert actual.diagnostics.fraction_outside == 0.5
    assert "50% of GTVp lies outside the CT image" in actual.warnings


def test_edge_warning():
    assert "touches the edge" in measure_features(make_texture((11, 30, 40)), BALL[:11]).warnings
    assert not measure_features(make_texture(GRID.shape), BALL).warnings


def test_region_outside_image_is_rejected():
    with pytest.raises(InputError, match="GTVp lies wholly outside the CT image"):
        measure_features(LEFTWARD_RAMP, BALL, mask_grid=translate_left(500))


def test_sheared_image_is_rejected():
    affine = GRID.affine.copy()
    affine[1, 0] = 0.3
    with pytest.raises(InputError, match="not at right angles"):
        Image(LEFTWARD_RAMP, Grid(GRID.shape, affine))


def test_axial_diameter_ignores_axis_order():
    bar = np.zeros((36, 10, 14), bool)
    bar[3:33, 3:7, 3:11] = True
    for order in permutations(range(3)):
        mask, grid = reorder_axes(bar, Grid.from_spacing(bar.shape), order, (0, 0, 0))
        actual = measure_features(make_texture(mask.shape), mask, make_protocol("ct"), grid)
        assert actual["original_shape_Maximum2DDiameterSlice"] == pytest.approx(np.hypot(8, 3))


@pytest.mark.parametrize(
    "name", ["ct", "pet", "mr", "filters", "ibsi-full", "liu-2021", "liu-2021-peri", "garau-2020"]
)
@pytest.mark.parametrize("seed", range(4))
def test_ibsi_features_ignore_storage_layout(name, seed):
    rng, grid = np.random.default_rng(seed), Grid.from_spacing((11, 24, 27), (3, 1.2, 0.8))
    voxels = np.abs(make_texture(grid.shape, seed, 15)) // (4 if name == "pet" else 1)
    mask = make_ball(grid.shape, 9, None, grid.spacing) & (make_texture(grid.shape, seed + 9) > -50)
    filters = {
        "conventions": "ibsi",
        "imageType": WAVELETS["imageType"]
        | {
            "LoG": {"sigma": [1.5]},
            "Laws": {"kernels": ["E5L5S5"], "energyDistance": 1},
            "Gabor": {"sigma": [3], "wavelength": 4},
            **{name: {} for name in ("Mean", "Simoncelli", "Square", "Gradient", "LBP2D", "LBP3D")},
        },
    }
    protocol = (
        make_protocol(filters, resampledPixelSpacing=[2, 2, 2], binWidth=5)
        if name == "filters"
        else make_protocol(name)
    )
    role = name.upper() if name in ("pet", "mr") else "CT"
    expected = measure_features(voxels, mask, protocol, grid, role=role)
    stored, stored_grid = reorder_axes(
        voxels.astype(np.int16), grid, rng.permutation(3), rng.integers(0, 2, 3)
    )
    padded = reorder_axes(
        np.pad(mask, 2),
        grid.get_subgrid(np.full(3, -2), tuple(np.add(mask.shape, 4))),
        rng.permutation(3),
        rng.integers(0, 2, 3),
    )
    assert measure_features(
        stored, padded[0], protocol, stored_grid, padded[1], role
    ) == pytest.approx(expected, rel=1e-9, nan_ok=True)


def test_ibsi_mesh_ignores_rotation_and_mirroring():
    irregular_mask = make_texture((9, 10, 11)) > 30
    protocol = make_protocol(
        {"conventions": "ibsi", "featureClass": {"shape": ["MeshVolume", "SurfaceArea"]}}
    )
    expected = measure_features(irregular_mask * 1.0, irregular_mask, protocol)
    for reoriented in (
        irregular_mask.transpose(2, 0, 1),
        irregular_mask[::-1],
        irregular_mask.transpose(1, 0, 2)[:, :, ::-1],
    ):
        assert measure_features(reoriented * 1.0, reoriented, protocol) == pytest.approx(
            expected, rel=1e-12
        )


def test_oblique_grid_preserves_volume():
    affine, (cos, sin) = (
        Grid.from_spacing((24, 24, 24)).affine,
        (np.cos(np.pi / 6), np.sin(np.pi / 6)),
    )
    affine[:2] = [[cos, -sin], [sin, cos]] @ affine[:2]
    actual = measure_features(
        make_texture((24, 24, 24)),
        make_ball((24, 24, 24), 10),
        make_protocol("ct"),
        Grid((24, 24, 24), affine),
    )
    assert actual["original_shape_VoxelVolume"] == pytest.approx(make_ball((24, 24, 24), 10).sum())


def test_rotated_box_selects_voxel_centres():
    cos, sin = np.cos(0.5), np.sin(0.5)
    axes = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    sizes = np.array([16, 8, 5])
    centre = np.array([20, 15, 10])
    is_inside = (
        np.abs((np.moveaxis(np.indices(GRID.shape), 0, -1)[..., ::-1] - centre) @ axes) < sizes / 2
    )
    voxels = make_texture(GRID.shape)
    actual = measure_features(voxels, Region.from_box(centre, axes * sizes))
    assert actual.diagnostics.kind == "box"
    assert actual.diagnostics.voxels == is_inside.all(axis=-1).sum()
    assert actual[MEAN] == pytest.approx(voxels[is_inside.all(axis=-1)].mean())


@pytest.mark.parametrize("spacing", [(1, 1, 1), (2, 0.7, 0.7)])
@pytest.mark.parametrize("margin_mm", [-2, -1, 1, 2, 5])
def test_margin_changes_ball_radius(spacing, margin_mm):
    grid = Grid.from_spacing((50, 60, 60), spacing)
    mask = apply_margin(
        Region.from_mask(make_ball(grid.shape, 15, None, spacing), grid), grid, margin_mm
    ).mask
    assert np.cbrt(mask.sum() * np.prod(spacing) * 3 / 4 / np.pi) == pytest.approx(
        15 + margin_mm, abs=0.35
    )


def test_ring_equals_dilation_minus_region():
    region = Region.from_mask(BALL, GRID)
    ring = build_ring(region, GRID, 3)
    assert ring.kind == "ring"
    assert (
        build_union([ring, region], GRID).mask.sum()
        == ring.mask.sum() + BALL.sum()
        == apply_margin(region, GRID, 3).mask.sum()
    )
