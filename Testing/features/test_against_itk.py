"""The ITK-style families against ITK's reference values, stored by itk_reference/make.py."""

import csv
import json
from collections import Counter
from importlib.resources import files
from math import isfinite, pi, sqrt
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from radiomics_outcome.features.families.itk_common import select_largest_component
from radiomics_outcome.features.families.itk_glcm import compute_itk_glcm_features
from radiomics_outcome.features.families.itk_glrlm import compute_itk_glrlm_features
from radiomics_outcome.features.families.itk_shape import (
    compute_itk_shape_features,
    compute_itk_slice_features,
)

FAMILIES = {
    "itkshape": compute_itk_shape_features,
    "itkslice": compute_itk_slice_features,
    "itkglcm": compute_itk_glcm_features,
    "itkglrlm": compute_itk_glrlm_features,
}
CATALOGUE = files("radiomics_outcome.features") / "catalogue.csv"
CATALOGUE_ROWS = [
    row
    for row in csv.DictReader(CATALOGUE.read_text("utf-8").splitlines())
    if "itk" in row["family"]
]
NAMES = {
    family: [row["name"] for row in CATALOGUE_ROWS if row["family"] == family]
    for family in FAMILIES
}
REFERENCE_DIRECTORY = Path(__file__).parent / "itk_reference"
REFERENCE = json.loads((REFERENCE_DIRECTORY / "values.json").read_text())["nodules"]
# The wheel does not wrap ITK's label geometry filter.
FEATURES_WITHOUT_REFERENCE = {
    *("BoundingBoxVolume", "OrientedBoundingBoxVolume", "Eccentricity", "Orientation"),
    *(f"OrientedBoundingBoxSize{n}" for n in (1, 2, 3)),
}


def load_nodule(name):
    with np.load(REFERENCE_DIRECTORY / "nodules.npz") as stored:
        return (
            stored[f"{name}_box"].astype(float),
            stored[f"{name}_mask"],
            stored[f"{name}_spacing"],
        )


def compute_family(family, box, mask, spacing=(1, 1, 1)):
    return FAMILIES[family](box, mask, np.array(spacing, float), NAMES[family])


def make_noise(shape):
    return np.random.default_rng(0).normal(100, 20, shape)


def normalise_axis_signs(values):
    values, size = dict(values), 3 if "PrincipalAxes9" in values else 2
    for kind in ("PrincipalAxes", "WeightedPrincipalAxes"):
        for start in range(1, size * size, size):
            names = [f"{kind}{start + n}" for n in range(size)]
            sign = np.sign(max((values[name] for name in names), key=abs))
            values |= {name: sign * values[name] for name in names}
    return values


def test_feature_counts():
    counts = Counter(family for family in FAMILIES for name in set(NAMES[family]) if name.isalnum())
    assert counts == {"itkshape": 58, "itkslice": 35, "itkglcm": 16, "itkglrlm": 20}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", REFERENCE)
def test_values_match_itk(name, family):
    expected = REFERENCE[name][family]
    if "PrincipalAxes1" in expected:
        expected = normalise_axis_signs(expected)
    actual = compute_family(family, *load_nodule(name))
    assert actual.keys() == set(NAMES[family])
    checked = {key: value for key, value in actual.items() if key not in FEATURES_WITHOUT_REFERENCE}
    assert checked == pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_cuboid_geometry():
    actual = compute_family(
        "itkshape", make_noise((3, 9, 5)), np.ones((3, 9, 5), bool), (2, 1, 0.5)
    )
    expected = {
        **{f"OrientedBoundingBoxSize{n}": size for n, size in enumerate((9, 5, 3), 1)},
        "BoundingBoxVolume": 0.135,
        "OrientedBoundingBoxVolume": 0.135,
        "Eccentricity": sqrt(1 - (3 / 9) ** 2),
        "Orientation": pi / 2,
    }
    assert {name: actual[name] for name in FEATURES_WITHOUT_REFERENCE} == pytest.approx(expected)


def test_oblique_plane_geometry():
    mask = np.stack([np.eye(8, dtype=bool)[::-1]] * 3)
    actual = compute_family("itkshape", make_noise(mask.shape), mask)
    assert actual["Orientation"] == pytest.approx(3 * pi / 4)
    sizes = [actual[f"OrientedBoundingBoxSize{n}"] for n in (1, 2, 3)]
    assert sizes == pytest.approx([7 * sqrt(2) + 1, 3, 1])
    assert isinstance(actual["Flatness"], str)


def test_feret_diameter_of_random_masks():
    rng, spacing = np.random.default_rng(0), np.array([2.5, 0.7, 1])
    for _ in range(100):
        mask = rng.random(rng.integers(1, 9, 3)) < rng.uniform(0.1, 0.9)
        mask[0, 0, 0] = True
        expected = pdist(np.argwhere(select_largest_component(mask)) * spacing).max(initial=0)
        actual = compute_itk_shape_features(
            make_noise(mask.shape), mask, spacing, ["FeretDiameter"]
        )
        assert actual["FeretDiameter"] == pytest.approx(expected)


@pytest.mark.parametrize("family", FAMILIES)
def test_smaller_components_are_ignored(family):
    box, mask, spacing = load_nodule("solid")
    padded_box, padded_mask = np.pad(box, (4, 0), constant_values=3000), np.pad(mask, (4, 0))
    padded_mask[:2, :2, :2] = True
    assert compute_family(family, padded_box, padded_mask, spacing) == compute_family(
        family, box, mask, spacing
    )


def test_slice_uses_largest_component():
    mask = np.zeros((2, 3, 6), bool)
    mask[0, 0, 0] = mask[0, :, 3:] = mask[1, 0] = True
    assert compute_family("itkslice", make_noise(mask.shape), mask)["NumberOfPixels"] == 9


DEGENERATE_CASES = {
    "one voxel": (make_noise((1, 1, 1)), "Variance", "Elongation", "MeanOfShortRunEmphasis"),
    "a line": (make_noise((7, 1, 1)), "Elongation", "Orientation", "MeanOfEnergy"),
    "one slice": (
        make_noise((1, 5, 6)),
        "Flatness",
        "EquivalentEllipsoidDiameter3",
        "MeanOfEnergy",
    ),
    "a cube": (make_noise((4, 4, 4)), "PrincipalAxes1", "OrientedBoundingBoxVolume", "Orientation"),
    "flat": (np.full((3, 4, 5), 0.1), "Skewness", "MeanOfCorrelation", "MeanOfLongRunEmphasis"),
    "zero": (np.zeros((3, 4, 5)), "WeightedPrincipalMoments1", "WeightedPrincipalAxes1"),
    "mixed signs": (np.pad(np.full((3, 4, 5), 4.0), 1, constant_values=-1), "WeightedFlatness"),
    "barely varying": (1e9 + 1e-6 * make_noise((3, 4, 5)), "MeanOfCorrelation"),
}


@pytest.mark.parametrize("case", DEGENERATE_CASES)
def test_undefined_values_have_reason(case, capfd):
    box, *undefined_names = DEGENERATE_CASES[case]
    actual = {family: compute_family(family, box, np.ones(box.shape, bool)) for family in FAMILIES}
    for family, values in actual.items():
        assert values.keys() == set(NAMES[family])
        assert all(
            isinstance(x, str) or (type(x) is float and isfinite(x)) for x in values.values()
        )
    values = actual["itkshape"] | actual["itkglcm"] | actual["itkglrlm"]
    assert [name for name in undefined_names if not isinstance(values[name], str)] == []
    assert capfd.readouterr() == ("", "")
