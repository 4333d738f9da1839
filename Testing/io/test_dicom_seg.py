"""DICOM SEG: transfer syntaxes, fractional values, irregular series and coded types."""

import numpy as np
import pytest
from pydicom import uid

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.images.regions import read_region
from radiomics_outcome.io.images.volumes import read_image
from simulated_seg import BINARY_ENCODERS, compress_binary_seg, create_seg, save_seg
from support import make_protocol, make_texture

# The pixel count of a frame is not a multiple of 8.
SHAPE = (10, 35, 33)
SETTINGS = make_protocol().parts[0].setting
PRIMARY, SECONDARY = ("86049000", "Neoplasm, Primary"), ("14799000", "Neoplasm, Secondary")
MASS, NECK_NODE = ("4147007", "Mass"), ("312501005", "lymph node of head and neck")


def create_mask(first_row):
    mask = np.zeros(SHAPE, bool)
    mask[3:7, first_row : first_row + 10, 23:] = True
    return mask


def read_mask(directory, slices, seg, region_name="GTVp"):
    dicom.save_datasets(slices, directory)
    save_seg(seg, directory / "SEG")
    region, grid = read_region("SEG", directory, SETTINGS, region_name), read_image(directory).grid
    return region.sample_box(grid, np.zeros(3, int), np.array(grid.shape))


@pytest.fixture
def slices():
    return dicom.create_series(make_texture(SHAPE), spacing=(2, 1, 1))


@pytest.mark.parametrize("encoding", [*BINARY_ENCODERS, "deflated file"])
def test_compressed_binary_seg(tmp_path, slices, encoding):
    expected = create_mask(25) & (make_texture(SHAPE).astype(int) % 5 > 0)
    seg = create_seg(slices, {"GTVn": create_mask(2), "GTVp": expected})
    if encoding in BINARY_ENCODERS:
        compress_binary_seg(seg, encoding)
    else:
        seg.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    np.testing.assert_array_equal(read_mask(tmp_path, slices, seg), expected)
    assert read_region(".", tmp_path, SETTINGS, "GTVn").mask.sum() == 400


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEGLSLossless])
@pytest.mark.parametrize("value", [1, 255])
def test_fractional_seg_with_binary_values(tmp_path, slices, value, syntax):
    seg = create_seg(slices, {"GTVp": create_mask(2) * value}, "FRACTIONAL")
    if syntax:
        seg.compress(syntax)
    np.testing.assert_array_equal(read_mask(tmp_path, slices, seg), create_mask(2))


@pytest.mark.parametrize(("value", "other_value"), [(100, 100), (1, 255)])
def test_fractional_seg_below_threshold_is_refused(tmp_path, slices, value, other_value):
    segments = {"GTVp": create_mask(2) * value, "GTVn": create_mask(20) * other_value}
    with pytest.raises(InputError, match=f"highest value is {value} with a MaximumFractional"):
        read_mask(tmp_path, slices, create_seg(slices, segments, "FRACTIONAL"))


@pytest.mark.parametrize("is_referenced", [True, False])
@pytest.mark.parametrize(
    ("heights", "tilt"),
    [(range(0, 20, 2), 0.3), ([*range(0, 18, 2), 24], 0), ([0, 2, 4, 6, *range(10, 34, 4)], 0)],
)
def test_seg_on_irregular_series_selects_acquired_voxels(tmp_path, heights, tilt, is_referenced):
    slices = dicom.create_series(create_mask(8) * 100, spacing=(2, 1, 1))
    for plane, height in zip(slices, heights, strict=True):
        plane.ImagePositionPatient = [0, round(tilt * height, 4), height]
    seg = create_seg(slices, {"GTVp": create_mask(8)})
    if not is_referenced:
        del seg.ReferencedSeriesSequence
    actual = read_mask(tmp_path, slices, seg)
    np.testing.assert_array_equal(actual, read_image(tmp_path).voxels == 100)


def test_tilted_seg_without_series_keeps_volume(tmp_path):
    slices = dicom.create_series(make_texture(SHAPE), spacing=(2, 1, 1), step=(0, 0.6, 2))
    save_seg(create_seg(slices, {"GTVp": create_mask(8)}), tmp_path / "SEG")
    region = read_region("SEG", tmp_path, SETTINGS)
    assert region.mask.sum() * region.grid.spacing.prod() == pytest.approx(800)


@pytest.mark.parametrize(
    "codes",
    [
        {"Segment 1": [SECONDARY, NECK_NODE], "Segment 2": [PRIMARY]},
        {"Tumor": [("130051", "GTV Nodal")], "GTV2": [("130052", "GTV Primary")]},
        {"A": [("59441001", "Ganglion")], "B": [MASS]},
        {"GTVn": [PRIMARY], "GTVp": [PRIMARY]},
    ],
)
def test_coded_types_name_regions(tmp_path, slices, codes):
    seg = create_seg(slices, dict(zip(codes, (create_mask(2), create_mask(20)))), codes=codes)
    np.testing.assert_array_equal(read_mask(tmp_path, slices, seg, "GTVn"), create_mask(2))
    np.testing.assert_array_equal(read_mask(tmp_path, slices, seg, "GTVp"), create_mask(20))


def test_coded_node_is_not_taken_for_primary(tmp_path, slices):
    seg = create_seg(slices, {"Segment 1": create_mask(2)}, codes={"Segment 1": [MASS, NECK_NODE]})
    with pytest.raises(InputError, match="no segment whose name matches GTVp"):
        read_mask(tmp_path, slices, seg)


def test_metastasis_without_site_is_not_joined_to_nodes(tmp_path, slices):
    codes = {"A": [SECONDARY, NECK_NODE], "B": [SECONDARY]}
    seg = create_seg(slices, {"A": create_mask(2), "B": create_mask(20)}, codes=codes)
    with pytest.raises(InputError, match="several segments that match"):
        read_mask(tmp_path, slices, seg, "GTVn")
