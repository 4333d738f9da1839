"""The four papers' feature sets: their counts on real patients, and their worked examples."""

import numpy as np
import pytest

from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.families.glcm import build_glcm_matrices
from radiomics_outcome.features.families.glrlm import build_region_run_matrices
from radiomics_outcome.features.families.lattice import GreyLevels, Lattice
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.cases import CaseFiles
from support import (
    get_lung_paths,
    get_sarcoma_paths,
    make_ball,
    make_protocol,
    make_texture,
    measure_features,
)

X_DIRECTION = np.array([[0, 0, 1]])
SHAPE = (20, 30, 30)


def parse_digits(rows):
    return np.array([list(map(int, row)) for row in rows.split()])


def parse_grey_levels(rows):
    image = parse_digits(rows)[None]
    lattice = Lattice.from_mask(np.ones(image.shape, bool), np.ones(3), 1)
    return GreyLevels.from_values(image.ravel().astype(float), np.arange(1.0, 7), lattice)


def extract_from_files(name, images, mask):
    protocol, images = make_protocol(name), {role: str(path) for role, path in images.items()}
    return extract_case_features(
        CaseFiles("case", images, {"GTVp": str(mask)}).load_case(protocol), protocol
    )


@pytest.mark.parametrize("patient", [2, 21])
@pytest.mark.parametrize(
    ("name", "count"),
    [("aerts-2014", 440), ("garau-2020", 129), ("liu-2021", 119), ("liu-2021-peri", 119)],
)
def test_lung_feature_count(data, name, count, patient):
    image, mask = get_lung_paths(patient)
    actual = extract_from_files(name, {"CT": image}, mask)
    assert len(actual.values) == count
    # An intensity-weighted moment can be undefined if the HU values have mixed signs.
    assert all("Weighted" in feature for feature in actual.reasons)


def test_huynh_feature_count(data):
    (ct, mask), (pet, _) = get_sarcoma_paths(1), get_sarcoma_paths(1, "PET")
    actual = extract_from_files("huynh-2023", {"CT": ct, "PET": pet}, mask)
    pet_names = {name.rpartition("_")[2] for name in actual.values if "_pet_" in name}
    assert (pet_names, len(actual.values)) == ({"SUVpeak", "MTV", "TLG"}, 374 + 3)
    assert not actual.reasons


def test_aerts_co_occurrence_example():
    levels = parse_grey_levels("12523 32131 13552 11112 12435")
    lattice, is_symmetrical = (
        levels.lattice,
        make_protocol("aerts-2014").parts[0].setting.symmetrical_glcm,
    )
    region = levels.volume, lattice.positions, levels.level_rows, 5
    (matrix,) = build_glcm_matrices(
        *region, lattice.compute_offsets(X_DIRECTION), np.empty(0), is_symmetrical
    )
    np.testing.assert_allclose(
        matrix / matrix.sum(), parse_digits("33200 10111 11002 00100 02001") / 20
    )


def test_aerts_run_length_example():
    settings = make_protocol("aerts-2014").parts[0].setting
    (matrix,) = build_region_run_matrices(
        parse_grey_levels("52544 33313 21113 42223 35332"), X_DIRECTION, settings, False
    )
    np.testing.assert_array_equal(matrix, parse_digits("101 301 411 110 300"))


def test_aerts_uses_sample_variance():
    voxels, mask = make_texture(SHAPE), make_ball(SHAPE, 3)
    actual = measure_features(voxels, mask, make_protocol("aerts-2014"))
    assert actual["original_firstorder_Variance"] == pytest.approx(voxels[mask].var(ddof=1))


@pytest.mark.parametrize(("axes", "pattern"), [([], "003"), ([1], "012"), ([0, 1, 2], "030")])
def test_lbp_of_constant_and_ramps(axes, pattern):
    voxels = np.indices(SHAPE)[axes].sum(axis=0).astype(float)
    actual = measure_features(
        voxels, make_ball(SHAPE, 5), make_protocol({"featureClass": {"lbp": None}})
    )
    assert actual[f"original_lbp_{pattern}"] == sum(actual.values()) == 1


def test_lbp_matches_face_neighbour_counts():
    voxels, mask = make_texture(SHAPE, spread=2), make_ball(SHAPE, 5)
    counts_by_axis = [
        sum(np.roll(voxels, step, axis) >= voxels for step in (1, -1))[mask] for axis in range(3)
    ]
    patterns = [
        "".join(str(list(voxel).count(n)) for n in range(3))
        for voxel in np.transpose(counts_by_axis)
    ]
    actual = measure_features(voxels, mask, make_protocol({"featureClass": {"lbp": None}}))
    assert actual == pytest.approx(
        {name: patterns.count(name[-3:]) / len(patterns) for name in actual}
    )


def test_liu_outlines():
    voxels, tumour, grid = (
        make_texture(SHAPE),
        make_ball(SHAPE, 6, (9, 14, 15)),
        Grid.from_spacing(SHAPE),
    )
    box, is_tumour = voxels[9, 8:21, 9:22], tumour[9, 8:21, 9:22]
    box_features, peritumoral_features = (
        measure_features(voxels, tumour, make_protocol(name))
        for name in ("liu-2021", "liu-2021-peri")
    )
    assert box_features["original_firstorder_Mean"] == pytest.approx(box.mean())
    assert box_features["original_histogram_Maximum"] == (box.max() + 1000) // 32 + 1
    assert peritumoral_features["original_firstorder_Mean_peri"] == pytest.approx(
        box[~is_tumour].mean()
    )
    mask = np.zeros(SHAPE, bool)
    mask[9, 8:21, 9:22] = True
    assert (
        measure_features(voxels, Region.from_mask(mask, grid, "box"), make_protocol("liu-2021"))
        == box_features
    )
