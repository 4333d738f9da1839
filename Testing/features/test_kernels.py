"""Compiled kernels against plain loops and other libraries, and threaded against serial runs."""

from collections import Counter
from itertools import product
from threading import Barrier

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from radiomics_outcome.core import parallel
from radiomics_outcome.core.parallel import map_in_parallel
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.families.diameters import compute_max_distance, find_hull_candidates
from radiomics_outcome.features.families.glcm import build_glcm_matrices
from radiomics_outcome.features.families.gldm_ngtdm import build_dependence_matrix
from radiomics_outcome.features.families.glrlm import build_region_run_matrices
from radiomics_outcome.features.families.hull import compute_hull_area_and_volume
from radiomics_outcome.features.families.lattice import GreyLevels, Lattice, pad_mask
from radiomics_outcome.features.families.mesh import find_surface_cubes
from radiomics_outcome.features.families.singular_values import compute_second_singular_value
from radiomics_outcome.features.families.zones import find_zones, get_neighbour_groups
from radiomics_outcome.features.settings import ProtocolSettings
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid, crop_to_bounding_box
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.imaging.separable import Taps
from support import WAVELETS, make_ball, make_protocol, make_texture, measure_features

SHAPES = [(7, 19, 23), (2, 2, 40), (1, 30, 9), (12, 1, 5), (9, 8, 1), (1, 1, 30)]


def make_random_levels(shape, level_count, max_distance=1):
    """Return an array of random grey levels with 20% background, and its `GreyLevels`."""
    rng = np.random.default_rng(level_count)
    level_array = rng.integers(1, level_count + 1, shape) * (rng.random(shape) < 0.8)
    level_array.flat[[0, -1]] = 1
    lattice = Lattice.from_mask(level_array > 0, np.ones(3), max_distance)
    return level_array, GreyLevels.from_values(
        level_array[level_array > 0] * 1.0, np.arange(1.0, level_count + 2), lattice
    )


def get_level(level_array, point):
    return level_array[tuple(point)] if ((point >= 0) & (point < level_array.shape)).all() else 0


parametrize_regions = pytest.mark.parametrize(
    ("shape", "level_count", "slice_axis"), list(product(SHAPES, (1, 2, 7), (None, 0, 2)))
)


@parametrize_regions
def test_zones_match_scipy_label(shape, level_count, slice_axis):
    level_array, levels = make_random_levels(shape, level_count)
    structure = np.ones((3, 3, 3))
    if slice_axis is not None:
        np.moveaxis(structure, slice_axis, 0)[[0, 2]] = 0
    expected = [
        (level, size)
        for level in range(1, level_count + 1)
        for size in np.bincount(ndimage.label(level_array == level, structure)[0].ravel())[1:]
    ]
    steps, positions = (
        levels.lattice.get_neighbour_steps((1,), slice_axis),
        levels.lattice.positions,
    )
    zone_levels, sizes, labels, zone_of_label = find_zones(
        levels.volume, positions, steps.offsets, get_neighbour_groups(steps.directions)
    )
    assert sorted(zip(zone_levels, sizes)) == sorted(expected)
    np.testing.assert_array_equal(np.bincount(zone_of_label[labels[positions]]), sizes)


@parametrize_regions
def test_run_matrices_match_naive_count(shape, level_count, slice_axis):
    level_array, levels = make_random_levels(tuple(min(size, 9) for size in shape), level_count)
    directions = levels.lattice.get_directions((1,), slice_axis)
    matrices = build_region_run_matrices(
        levels, directions, ProtocolSettings.model_validate({}), True
    )
    for step, matrix in zip(directions, matrices, strict=True):
        runs = Counter()
        for point in np.argwhere(level_array):
            level, length = level_array[tuple(point)], 1
            if get_level(level_array, point - step) != level:
                while get_level(level_array, point + length * step) == level:
                    length += 1
                runs[levels.level_rows[level], length - 1] += 1
        assert runs == {tuple(cell): matrix[tuple(cell)] for cell in np.argwhere(matrix)}


@pytest.mark.parametrize(("shape", "distance", "alpha"), list(product(SHAPES, (1, 2), (0, 2))))
def test_glcm_and_gldm_match_shifted_arrays(shape, distance, alpha):
    level_array, levels = make_random_levels(shape, 5, distance)
    steps, size = levels.lattice.get_neighbour_steps((distance,), None), len(levels.present_levels)
    region = levels.volume, levels.lattice.positions, levels.level_rows, size
    matrices = build_glcm_matrices(*region, steps.offsets, np.empty(0), False)
    dependence_counts = np.zeros(shape, int)
    for step, matrix in zip(steps.directions, matrices, strict=True):
        ahead, behind = (ndimage.shift(level_array, sign * step, order=0) for sign in (-1, 1))
        valid_pairs, expected = (level_array > 0) & (ahead > 0), np.zeros((size, size))
        np.add.at(
            expected,
            (levels.level_rows[level_array[valid_pairs]], levels.level_rows[ahead[valid_pairs]]),
            1,
        )
        np.testing.assert_array_equal(matrix, expected)
        dependence_counts += sum(
            (other > 0) & (np.abs(other - level_array) <= alpha) for other in (ahead, behind)
        )
    (matrix,) = build_dependence_matrix(*region, steps.offsets, alpha)
    expected = np.zeros_like(matrix)
    np.add.at(
        expected,
        (levels.level_rows[level_array[level_array > 0]], dependence_counts[level_array > 0]),
        1,
    )
    np.testing.assert_array_equal(matrix, expected)


@pytest.mark.parametrize("seed", range(40))
def test_hull_and_diameter_match_qhull(seed):
    rng = np.random.default_rng(seed)
    shape, spacing = rng.integers(1, 30, 3), rng.uniform(0.5, 4, 3)
    mask = [
        np.ones(shape, bool),
        make_ball(shape, 14),
        rng.random(shape) < 0.01,
        np.eye(shape[0], dtype=bool)[:, :, None] & np.eye(shape[0], dtype=bool),
    ][seed % 4]
    mask.flat[0] |= not mask.any()
    mask = crop_to_bounding_box(mask)[1]
    faces = np.concatenate([np.eye(3), -np.eye(3)]) / 2
    expected = ConvexHull((np.argwhere(mask)[:, None] + faces).reshape(-1, 3) * spacing)
    vertices, _ = find_hull_candidates(find_surface_cubes(pad_mask(mask)), spacing)
    actual = compute_hull_area_and_volume(vertices, spacing / 2)
    assert actual == pytest.approx((expected.area, expected.volume), rel=1e-11)
    expected_diameter = pdist(expected.points[expected.vertices]).max()
    assert compute_max_distance(vertices * spacing / 2) == pytest.approx(
        expected_diameter, rel=1e-12
    )


@pytest.mark.parametrize(("axis", "taps", "sliding"), list(product(range(3), (1, 2, 5), (0, 1))))
def test_taps_preserve_summation_order(axis, taps, sliding):
    rng = np.random.default_rng(taps)
    volume = rng.normal(size=(30, 40, 50))
    sources, weights = rng.integers(0, 30, (25, taps)), rng.normal(size=(25, taps))
    if sliding:
        sources[3:], weights[3:] = np.arange(22)[:, None] + np.arange(taps), weights[3]
    lines = np.moveaxis(volume, axis, -1)
    expected = sum(weights[:, tap] * lines[..., sources[:, tap]] for tap in range(taps))
    expected = np.moveaxis(expected, -1, axis)
    np.testing.assert_array_equal(Taps(sources, weights).apply_along_axis(axis, volume), expected)
    output_mask = rng.random(expected.shape) < 0.3
    actual = Taps(sources, weights).apply_along_axis(axis, volume, np.flatnonzero(output_mask))
    np.testing.assert_array_equal(actual, expected[output_mask])


@pytest.fixture
def five_cores(monkeypatch):
    monkeypatch.setattr(parallel, "CORE_COUNT", 5)
    parallel._get_auxiliary_pool.cache_clear()
    yield
    parallel._get_auxiliary_pool().shutdown()
    parallel._get_auxiliary_pool.cache_clear()


@pytest.mark.parametrize(
    "document",
    [
        WAVELETS,
        WAVELETS | {"conventions": "ibsi", "setting": {"resampledPixelSpacing": [0.8, 0.8, 0.8]}},
        "ibsi-full",
    ],
)
def test_threaded_extraction_is_bit_identical(document, five_cores):
    shape = (36, 40, 44)
    grid, extraction_protocol = Grid.from_spacing(shape), make_protocol(document)
    case = Case(
        {"CT": Image(make_texture(shape), grid)},
        {"GTVp": Region.from_mask(make_ball(shape, 16), grid)},
    )
    serial, concurrent = (
        extract_case_features(case, extraction_protocol, threaded=threaded)
        for threaded in (False, True)
    )
    assert list(serial.values) == list(concurrent.values)
    np.testing.assert_array_equal(list(serial.values.values()), list(concurrent.values.values()))
    assert serial.reasons == concurrent.reasons


def test_nested_parallel_map_preserves_order(five_cores):
    actual = map_in_parallel(
        lambda row: map_in_parallel(lambda column: (row, column), range(9), True), range(9), True
    )
    assert actual == [[(row, column) for column in range(9)] for row in range(9)]


def test_parallel_map_raises_first_item_error(five_cores):
    barrier = Barrier(3)

    def raise_error(item):
        barrier.wait(60)
        raise ValueError(f"item {item}")

    with pytest.raises(ValueError, match="item 0"):
        map_in_parallel(raise_error, range(3), True)


@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((24, 30, 30), (2, 1, 0.9)), ((3, 40, 7), (1, 1, 1)), ((1, 9, 30), (4, 3, 2))],
)
@pytest.mark.parametrize("with_nan", [False, True])
def test_global_peak_matches_max_sphere_mean(shape, spacing, with_nan):
    voxels, mask = make_texture(shape), make_ball(shape, 4)
    gaps = np.zeros(shape, bool)
    gaps[:, 2::5, 1::4] = True
    # Over 5% of NaN inside the mask would make the feature undefined.
    gaps.flat[np.flatnonzero(gaps & mask)[1:]] = False
    voxels[gaps] = np.nan if with_nan else 0
    means = [
        np.nanmean(voxels[make_ball(shape, (3000 / (4 * np.pi)) ** (1 / 3), centre, spacing)])
        for centre in np.argwhere(mask & np.isfinite(voxels))
    ]
    extraction_protocol = make_protocol({"featureClass": {"spatial": ["GlobalIntensityPeak"]}})
    actual = measure_features(voxels, mask, extraction_protocol, Grid.from_spacing(shape, spacing))
    assert actual["original_spatial_GlobalIntensityPeak"] == pytest.approx(max(means), rel=1e-12)


@pytest.mark.parametrize("side", [1, 20, 27.2])
def test_tiny_equal_glcm_weights_match_unweighted(side):
    voxels, mask, glcm = (
        make_texture((9, 9, 9)),
        make_ball((9, 9, 9), 4),
        {"featureClass": {"glcm": None}},
    )
    weighted, unweighted = (
        measure_features(
            voxels,
            mask,
            make_protocol(glcm, weightingNorm=norm),
            Grid.from_spacing(mask.shape, (side,) * 3),
        )
        for norm in ("infinity", "no_weighting")
    )
    assert weighted == pytest.approx(unweighted, rel=1e-9)


def test_huge_constant_has_one_grey_level():
    extraction_protocol = make_protocol({"conventions": "ibsi"}, binCount=32)
    actual = measure_features(
        np.full((5, 5, 5), 1e17), make_ball((5, 5, 5), 2), extraction_protocol
    )
    assert actual.diagnostics.grey_levels == 1


@pytest.mark.parametrize("size", [2, 3, 8, 33, 150])
@pytest.mark.parametrize("kind", ["dense", "sparse", "alternating", "independent", "diagonal"])
def test_second_singular_value_matches_lapack(size, kind):
    rng, levels = np.random.default_rng(size), np.arange(size)
    counts = {
        "dense": rng.random((size, size)),
        "sparse": (rng.random((size, size)) < 2 / size) + np.eye(size, k=1),
        "alternating": (levels[:, None] + levels) % 2 + 0.01 * np.eye(size),
        "independent": np.outer(levels + 1.0, levels + 1),
        "diagonal": np.eye(size),
    }[kind]
    counts = counts + counts.T
    scaled = counts / np.sqrt(np.outer(counts.sum(0), counts.sum(0)))
    expected = np.linalg.svdvals(scaled)[1]
    assert compute_second_singular_value(scaled) == pytest.approx(expected, rel=0, abs=1e-14)
