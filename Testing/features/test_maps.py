"""Voxel-wise maps have pyradiomics' values and the image's geometry."""

import numpy as np
import pytest
import SimpleITK as sitk

import pyradiomics_reference
from radiomics_outcome.features.maps import compute_feature_maps
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid, make_slices
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_protocol, make_texture, reorder_axes

GRID = Grid.from_spacing((9, 14, 15), (2, 1, 1))
VOXELS, BALL = make_texture(GRID.shape), make_ball(GRID.shape, 4.5, (4, 6, 8), GRID.spacing)


def expand_map(feature_map):
    voxels = np.full(feature_map.grid.shape, feature_map.fill_value)
    voxels[make_slices(feature_map.start, feature_map.start + feature_map.box.shape)] = (
        feature_map.box
    )
    return voxels


def assert_maps_agree(image, mask, document, zero_reference_maps=()):
    protocol = make_protocol(document)
    volumes = (sitk.ReadImage(image, sitk.sitkFloat64), sitk.ReadImage(mask))
    case = CaseFiles("case", {"I": str(image)}, {"R": str(mask)}).load_case(protocol)
    actual_maps = {
        feature_map.column[4:]: expand_map(feature_map)
        for feature_map in compute_feature_maps(case, protocol)
    }
    reference_maps = pyradiomics_reference.extract_reference_maps(volumes, document)
    is_inside = sitk.GetArrayFromImage(volumes[1]) > 0
    assert actual_maps.keys() == reference_maps.keys()
    assert len(actual_maps) == 93
    mismatches = {}
    for name, reference in reference_maps.items():
        expected = sitk.GetArrayFromImage(
            sitk.Resample(reference, volumes[0], interpolator=sitk.sitkNearestNeighbor)
        )[is_inside]
        actual = actual_maps[name][is_inside]
        is_defined = ~np.isnan(actual)
        if name in zero_reference_maps:
            assert not expected.any()
            continue
        expected = np.where(np.isnan(expected), actual, expected)
        if (
            not np.allclose(actual[is_defined], expected[is_defined], 1e-6, 1e-9)
            or is_defined.mean() < 0.9
        ):
            mismatches[name] = np.mean(~np.isclose(actual, expected, 1e-6, 1e-9)), is_defined.mean()
    assert not mismatches


@pytest.mark.parametrize(
    "document",
    [
        {},
        {"voxelSetting": {"maskedKernel": False}, "setting": {"binWidth": 40}},
        {"voxelSetting": {"kernelRadius": 2}, "setting": {"force2D": True}},
    ],
    ids=["default", "unmasked", "5 x 5"],
)
def test_all_maps_match_pyradiomics(tmp_path, document):
    write_volume(image := tmp_path / "image.nii.gz", VOXELS, GRID)
    write_volume(mask := tmp_path / "mask.nii.gz", BALL.astype(np.uint8), GRID)
    assert_maps_agree(image, mask, document)


def test_real_tumour_maps_match_pyradiomics(data):
    paths = (data / "pyradiomics" / f"breast1_{kind}.nrrd" for kind in ("image", "label"))
    # Where a window lacks a direction, pyradiomics' JointAverage is NaN, and its MCC map is all 0.
    assert_maps_agree(*paths, {}, zero_reference_maps=["original_glcm_MCC"])


@pytest.mark.parametrize("setting", [{}, {"resampledPixelSpacing": [1, 1, 1]}])
def test_map_is_independent_of_axis_order(setting):
    protocol = make_protocol(
        {"conventions": "ibsi", "featureClass": {"firstorder": ["Mean"]}}, **setting
    )

    def compute_map(voxels, grid):
        (feature_map,) = compute_feature_maps(
            Case({"CT": Image(voxels, grid)}, {"R": Region.from_mask(BALL, GRID)}), protocol
        )
        return expand_map(feature_map)

    ramp, reordering = np.indices(GRID.shape)[2] * 10.0, ((2, 0, 1), (1, 0, 1))
    canonical_map = compute_map(ramp, GRID)
    np.testing.assert_array_equal(np.isfinite(canonical_map), BALL)
    assert canonical_map[4, 6, 8] == pytest.approx(80, abs=0.1)
    np.testing.assert_allclose(
        compute_map(*reorder_axes(ramp, GRID, *reordering)),
        reorder_axes(canonical_map, GRID, *reordering)[0],
    )


def test_map_command_writes_on_image_grid(run, tmp_path):
    write_volume(tmp_path / "ct.nii.gz", VOXELS, GRID)
    write_volume(tmp_path / "mask.nii.gz", BALL.astype(np.uint8), GRID)
    case = ("--image", "CT=ct.nii.gz", "--region", "GTVp=mask.nii.gz", "--protocol", "pyradiomics")
    run("map", *case, "--feature", "original_firstorder_Maximum", "--out", "maps")
    (path,) = (tmp_path / "maps").iterdir()
    written, source = sitk.ReadImage(path), sitk.ReadImage(tmp_path / "ct.nii.gz")
    assert written.IsSameImageGeometryAs(source)
    assert written[8, 6, 4] == VOXELS[3:6, 5:8, 7:10].max()
    assert "has no map" in run(
        "map", *case, "--feature", "original_shape_Sphericity", "--out", "maps", succeeds=False
    )
