"""Inputs on which pyradiomics itself gives wrong values, measured under its own conventions."""

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import ENGINES, extract_case_features
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_protocol, make_texture, measure_features, reorder_axes

GRID = Grid.from_spacing((12, 12, 24))
VOXELS, BALL = make_texture(GRID.shape), make_ball(GRID.shape, 4, (6, 6, 6))
FIRST_ORDER = {"featureClass": {"firstorder": None}}
MEAN, ENTROPY = "original_firstorder_Mean", "original_firstorder_Entropy"

parametrize_engine = pytest.mark.parametrize("engine", ENGINES)


@parametrize_engine
@pytest.mark.parametrize(
    ("values", "width"),
    [(np.array([0, 60, 130, 206], np.uint8), 25), (np.array([0, 900, 9000, 32767], np.int16), 500)],
    ids=["uint8", "int16"],
)
def test_binning_does_not_overflow_dtype(engine, values, width):
    voxels, protocol = np.tile(values, (2, 2, 1)), make_protocol(FIRST_ORDER, binWidth=width)
    assert measure_features(voxels, np.ones(voxels.shape), protocol, engine=engine)[
        ENTROPY
    ] == pytest.approx(2)


@parametrize_engine
def test_constant_int16_is_constant_after_resampling(engine):
    protocol = make_protocol(FIRST_ORDER, resampledPixelSpacing=[0.7] * 3)
    actual = measure_features(np.full(GRID.shape, 100, np.int16), BALL, protocol, engine=engine)
    assert (actual[MEAN], actual[ENTROPY]) == pytest.approx((100, 0), abs=1e-9)


@parametrize_engine
def test_geometry_tolerance_does_not_move_mask(engine):
    ramp, shifted_grid = np.indices(GRID.shape)[2] * 1.0, GRID.translate(np.array([10, 0, 0]))
    for setting in ({"geometryTolerance": 10_000}, {"geometryTolerance": 1e-9}, {}):
        protocol = make_protocol(FIRST_ORDER, **setting)
        assert (
            measure_features(ramp, BALL, protocol, mask_grid=shifted_grid, engine=engine)[MEAN]
            == 16
        )


def test_pyradiomics_engine_rejects_nan():
    with pytest.raises(InputError, match="NaN or infinite"):
        measure_features(np.where(BALL, VOXELS, np.nan), BALL, engine="pyradiomics")


def test_filter_reads_beyond_pad_distance():
    from radiomics.imageoperations import getLoGImage
    from SimpleITK import GetArrayFromImage, GetImageFromArray

    shape = (40, 40, 40)
    voxels, mask = 100.0 * make_ball(shape, 12), make_ball(shape, 3)
    ((full_response, *_),) = getLoGImage(GetImageFromArray(voxels), None, sigma=[5.0])
    document = FIRST_ORDER | {"imageType": {"LoG": {"sigma": [5.0]}}}
    actual = measure_features(voxels, mask, make_protocol(document))[
        "log-sigma-5-0-mm-3D_firstorder_Mean"
    ]
    assert actual == pytest.approx(GetArrayFromImage(full_response)[mask].mean(dtype=float))
    assert actual < -10


def test_resampling_ignores_mask_geometry(tmp_path):
    protocol = make_protocol(resampledPixelSpacing=[1.7] * 3)
    write_volume(tmp_path / "image.nrrd", VOXELS, GRID)

    def extract_values(mask, grid):
        write_volume(tmp_path / "mask.nrrd", mask.view(np.uint8), grid)
        files = CaseFiles("", {"CT": "image.nrrd"}, {"GTVp": "mask.nrrd"}, base_directory=tmp_path)
        return extract_case_features(files.load_case(protocol), protocol).values

    cropped_mask = BALL[2:11, 2:11, 2:11].copy(), GRID.get_subgrid(np.full(3, 2), (9, 9, 9))
    assert (
        extract_values(BALL, GRID)
        == extract_values(*cropped_mask)
        == extract_values(*reorder_axes(*cropped_mask, (2, 0, 1), (1, 1, 0)))
    )


@parametrize_engine
def test_minimum_roi_size_is_inclusive(engine):
    count = int(BALL.sum())
    actual = measure_features(
        VOXELS, BALL, make_protocol(FIRST_ORDER, minimumROISize=count), engine=engine
    )
    assert actual[MEAN] == pytest.approx(VOXELS[BALL].mean())
    with pytest.raises(InputError, match=f"has {count} voxels, below .* of {count + 1}"):
        measure_features(
            VOXELS, BALL, make_protocol(FIRST_ORDER, minimumROISize=count + 1), engine=engine
        )
