"""PET features, rules for regions with several lesions, and spatial autocorrelation."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.features.maps import compute_feature_maps
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.cases import CaseFiles
from support import get_sarcoma_paths, make_ball, make_protocol, make_texture, measure_features

SHAPE, SPACING = (20, 24, 40), (3, 2, 2)
GRID = Grid.from_spacing(SHAPE, SPACING)
UPTAKE = np.abs(make_texture(SHAPE)) / 20
LARGE, SMALL = make_ball(SHAPE, 11, (10, 12, 9), SPACING), make_ball(SHAPE, 6, (6, 12, 29), SPACING)
MEAN = "original_firstorder_Mean"


def test_real_suvmax_matches_dicom(data):
    protocol, (image, mask) = make_protocol("pet"), get_sarcoma_paths(1, "PET")
    actual = extract_case_features(
        CaseFiles("case", {"PET": image}, {"GTVp": mask}).load_case(protocol), protocol
    ).values
    assert actual["PET.GTVp.original_pet_SUVmax"] == pytest.approx(7.9107, abs=5e-5)


@pytest.mark.parametrize("threshold", [0, 0.4])
def test_pet_features_match_definitions(threshold):
    protocol = make_protocol({"featureClass": {"pet": None}}, mtvThreshold=threshold)
    radius, values = (750 / np.pi) ** (1 / 3), UPTAKE[LARGE]
    peak = max(
        UPTAKE[make_ball(SHAPE, radius, centre, SPACING)].mean() for centre in np.argwhere(LARGE)
    )
    active = values[values >= threshold * values.max()]
    expected = {
        "SUVmax": values.max(),
        "SUVmean": active.mean(),
        "SUVpeak": peak,
        "MTV": len(active) * 0.012,
        "TLG": active.sum() * 0.012,
    }
    assert measure_features(UPTAKE, LARGE, protocol, GRID, role="PET") == pytest.approx(
        {f"original_pet_{name}": value for name, value in expected.items()}
    )


def measure_with_rule(rule, **options):
    families = {"firstorder": ["Mean", "Maximum"], "lesions": None}
    protocol = make_protocol({"lesions": rule, "featureClass": families, **options})
    return measure_features(UPTAKE, LARGE | SMALL, protocol, GRID, role="PET")


def test_lesion_count_and_distance():
    actual = measure_with_rule("union")
    assert actual["original_lesions_Count"] == 2
    assert actual["original_lesions_LargestDistance"] == pytest.approx(np.hypot(4 * 3, 20 * 2))


def test_union_largest_and_weighted_rules():
    assert measure_with_rule("union")[MEAN] == pytest.approx(UPTAKE[LARGE | SMALL].mean())
    assert measure_with_rule("largest")[MEAN] == pytest.approx(UPTAKE[LARGE].mean())
    maxima, volumes = zip(
        *[(UPTAKE[component].max(), component.sum()) for component in (LARGE, SMALL)]
    )
    assert measure_with_rule("weighted")["original_firstorder_Maximum"] == pytest.approx(
        np.average(maxima, weights=volumes)
    )


def test_each_rule_orders_by_volume():
    actual = measure_with_rule("each", lesionColumns=3)
    assert actual[f"{MEAN}_lesion1"] == pytest.approx(UPTAKE[LARGE].mean())
    assert actual[f"{MEAN}_lesion2"] == pytest.approx(UPTAKE[SMALL].mean())
    assert actual.reasons[f"{MEAN}_lesion3"] == "the region has only 2 connected components"


def test_absent_lesion_has_zero_volume():
    protocol = make_protocol({"lesions": "each", "featureClass": {"shape": ["VoxelVolume"]}})
    assert (
        measure_features(UPTAKE, LARGE, protocol, GRID)["original_shape_VoxelVolume_lesion2"] == 0
    )


@pytest.mark.parametrize(
    ("rule", "components"),
    [
        ("union", {"": LARGE | SMALL}),
        ("largest", {"": LARGE}),
        ("each", {"_lesion1": LARGE, "_lesion2": SMALL}),
    ],
)
def test_maps_follow_lesion_rule(rule, components):
    case = Case({"PET": Image(UPTAKE, GRID)}, {"N": Region.from_mask(LARGE | SMALL, GRID)})
    maps = compute_feature_maps(
        case, make_protocol({"lesions": rule, "featureClass": {"firstorder": ["Mean"]}})
    )
    assert {feature_map.column: np.isfinite(feature_map.box).sum() for feature_map in maps} == {
        f"PET.N.{MEAN}{suffix}": component.sum() for suffix, component in components.items()
    }


@pytest.mark.parametrize(
    "mask", [LARGE & (UPTAKE > 3), make_ball(SHAPE, 21, None, SPACING)], ids=["sparse", "filled"]
)
def test_morans_i_and_gearys_c_match_pairwise_sums(mask):
    values = UPTAKE[mask] - UPTAKE[mask].mean()
    weights = squareform(1 / pdist(np.argwhere(mask) * SPACING))
    scale = weights.sum() * (values @ values)
    actual = measure_features(
        UPTAKE, mask, make_protocol({"featureClass": {"spatial": ["MoransI", "GearysC"]}}), GRID
    )
    assert list(actual.values()) == pytest.approx(
        [
            len(values) * (values @ weights @ values) / scale,
            (len(values) - 1)
            * (weights * np.subtract.outer(values, values) ** 2).sum()
            / 2
            / scale,
        ]
    )
