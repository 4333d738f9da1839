"""Invalid input that would give plausible values, and so needs a warning or an error."""

from itertools import permutations

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from support import make_ball, make_protocol, make_texture, measure_features

SHAPE = (12, 12, 12)
VOXELS, BALL = make_texture(SHAPE), make_ball(SHAPE, 4)
MEAN = {"featureClass": {"firstorder": ["Mean"]}}


@pytest.mark.parametrize("unit", ["SUV", "suv", "SUVbw"])
def test_becquerels_rejected_for_any_suv_spelling(unit):
    with pytest.raises(InputError, match="probably Bq/ml"):
        measure_features(
            np.full(SHAPE, 9000.0), BALL, make_protocol(MEAN | {"unit": unit}), role="PET"
        )


def test_unsigned_ct_with_offset_is_rejected():
    unsigned_voxels = (VOXELS + 1024).astype(np.uint16)
    with pytest.raises(InputError, match="probably not in HU"):
        measure_features(unsigned_voxels, BALL, make_protocol("ct"))
    assert not measure_features(VOXELS.astype(np.int16), BALL, make_protocol("ct")).warnings


def test_rounded_z_scores_are_rejected():
    def collect_warnings(**overrides):
        setting = {"normalize": True, "roundIntensities": True, "resampledPixelSpacing": [0.7] * 3}
        protocol = make_protocol(MEAN | {"conventions": "ibsi"}, **setting | overrides)
        return measure_features(VOXELS, BALL, protocol).warnings

    with pytest.raises(InputError, match="rounded to whole numbers"):
        collect_warnings()
    assert collect_warnings(normalizeScale=100) == collect_warnings(roundIntensities=False) == ""


@pytest.mark.parametrize("order", list(permutations(["GTV", "CTV"])), ids=" then ".join)
def test_overlap_warning_ignores_region_order(order):
    grid, radii = Grid.from_spacing((40, 40, 40)), {"GTV": 3, "CTV": 18}
    regions = {name: Region.from_mask(make_ball(grid.shape, radii[name]), grid) for name in order}
    actual = extract_case_features(
        Case({"CT": Image(make_texture(grid.shape), grid)}, regions), make_protocol(MEAN)
    )
    assert actual.warnings == ["100% of GTV is also in CTV, and is measured in both."]
