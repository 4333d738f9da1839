"""Speck removal, collapsed filtered images, and the stored protocols that predate both."""

import json

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.maps import compute_feature_maps
from radiomics_outcome.features.protocol import Protocol
from radiomics_outcome.features.specks import remove_specks
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.io.tables.feature_tables import read_features
from radiomics_outcome.model.case_scoring import require_same_features
from support import ROOT, make_ball, make_protocol, make_texture, measure_features, read_rows

SHAPE = (24, 24, 64)
VOXELS, LESION = make_texture(SHAPE), make_ball(SHAPE, 8, (12, 12, 12))
DIAMETER = "original_shape_Maximum3DDiameter"
SMOOTHED = {"imageType": {"Original": {}, "LoG": {"sigma": [5], "binWidth": 500}}}
CONTRAST = "log-sigma-5-mm-3D_glcm_Contrast"


def add_block(shape=(1, 1, 1), column=55):
    mask = LESION.copy()
    mask[12:, 12:, column:][tuple(map(slice, shape))] = True
    return mask


@pytest.mark.parametrize(
    "name", sorted(list_presets("protocol").keys() - {"pyradiomics", "pyradiomics-wavelet"})
)
def test_built_in_protocol_removes_specks(name):
    assert all(part.setting.remove_specks for part in load_protocol(name).parts)


@pytest.mark.parametrize("name", ["ct", "liu-2021"])
def test_speck_changes_no_feature(name):
    actual, expected = (
        measure_features(VOXELS, mask, make_protocol(name)) for mask in (add_block(), LESION)
    )
    np.testing.assert_equal(dict(actual), dict(expected))
    assert (actual.diagnostics.speck_voxels, expected.diagnostics.speck_voxels) == (1, 0)


@pytest.mark.parametrize(
    ("block_shape", "column", "spacing", "expected_count"),
    [
        pytest.param((1, 3, 3), 55, (3, 1, 1), 9, id="brush click"),
        pytest.param((1, 1, 1), 55, (4, 4, 4), 1, id="one PET voxel"),
        pytest.param((1, 2, 2), 55, (4, 4, 4), 0, id="node on PET"),
        pytest.param((2, 3, 3), 55, (3, 1, 1), 0, id="node of 5 mm"),
        pytest.param((5, 5, 5), 55, (0.5, 0.5, 0.5), 0, id="nodule of 3 mm"),
        pytest.param((1, 1, 1), 23, (1, 1, 1), 0, id="fragment at the surface"),
    ],
)
def test_only_specks_are_removed(block_shape, column, spacing, expected_count):
    mask = add_block(block_shape, column)
    region, count = remove_specks(Region.from_mask(mask, Grid.from_spacing(SHAPE, spacing)))
    assert (count, region.mask.sum()) == (expected_count, mask.sum() - expected_count)


def test_speckled_mask_is_kept():
    mask = LESION.copy()
    mask[::2, ::2, 30::2] = True
    assert remove_specks(Region.from_mask(mask, Grid.from_spacing(SHAPE)))[1] == 0


def test_notes_record_speck(run, tmp_path):
    write_volume(tmp_path / "ct.nrrd", VOXELS, Grid.from_spacing(SHAPE))
    write_volume(tmp_path / "mask.nrrd", add_block().view(np.uint8), Grid.from_spacing(SHAPE))
    case = "--image", "CT=ct.nrrd", "--region", "GTVp=mask.nrrd"
    assert "1 stray voxel removed" in run("extract", *case, "--protocol", "ct", "--out", "f.csv")
    assert float(read_rows("f.csv")[0][f"CT.GTVp.{DIAMETER}"]) == pytest.approx(17, abs=0.5)
    notes = json.loads((tmp_path / "f.notes.json").read_text())
    assert notes["patients"]["ct"]["regions"]["CT.GTVp"]["speck_voxels"] == 1
    assert read_features(tmp_path / "f.csv").protocol.parts[0].setting.remove_specks


def test_built_in_model_removes_speck():
    actual = measure_features(VOXELS, add_block(), load_model("lung-ct-survival").protocol)
    assert actual[DIAMETER] == pytest.approx(17, abs=0.5)


def test_other_protocols_keep_speck():
    actual = measure_features(VOXELS, add_block(), make_protocol("pyradiomics"))
    # From the lesion's first column, 4, to the speck's, 55.
    assert actual[DIAMETER] == pytest.approx(52)
    assert "includes 1 stray voxel" in actual.warnings
    assert "lesions: largest" in actual.warnings


@pytest.mark.parametrize("version", ["1", "2"])
def test_stored_files_keep_old_behaviour(version):
    directory = ROOT / "Testing" / "formats" / version
    for stored in (
        read_features(directory / "features.csv").protocol,
        load_model(str(directory / "simulated.romodel")).protocol,
    ):
        for copy in (stored, load_protocol([stored.document])):
            behaviours = {(p.setting.remove_specks, p.collapsed_texture) for p in copy.parts}
            assert behaviours == {(False, "compute")}


def test_stored_ct_is_compatible_with_current_ct():
    model = load_model("lung-ct-survival")
    require_same_features(model, make_protocol("ct"))
    assert model.protocol.is_compatible_with(make_protocol("ct"))
    other = load_protocol([{"extends": "ct", "setting": {"binWidth": 5}}])
    assert not model.protocol.is_compatible_with(other)


def test_collapsed_filter_has_undefined_texture():
    actual = measure_features(VOXELS, LESION, load_protocol([SMOOTHED | {"extends": "ct"}]))
    assert "binWidth=500 collapses log-sigma-5-mm-3D" in actual.reasons[CONTRAST]
    expected = {
        name
        for name in actual
        if name.startswith("log")
        and ("_firstorder_" not in name or name.endswith(("Entropy", "Uniformity")))
    }
    assert actual.reasons.keys() == expected


def test_collapsed_filter_has_no_texture_map():
    grid = Grid.from_spacing(SHAPE)
    case = Case({"CT": Image(VOXELS, grid)}, {"GTVp": Region.from_mask(LESION, grid)})
    document = SMOOTHED | {"conventions": "ibsi", "featureClass": {"glcm": ["Contrast"]}}
    with pytest.raises(InputError, match="to one grey level"):
        list(compute_feature_maps(case, make_protocol(document)))


def test_stored_protocol_computes_collapsed_texture():
    stored = Protocol.parse({"name": "old", "parts": [SMOOTHED | {"conventions": "ibsi"}]}, "test")
    assert measure_features(VOXELS, LESION, stored)[CONTRAST] == 0


def test_parameter_file_computes_collapsed_texture():
    actual = measure_features(
        VOXELS, LESION, make_protocol({"imageType": {"Exponential": {"binWidth": 500}}})
    )
    assert actual["exponential_glcm_Contrast"] == 0
