"""Reading of volume files as images and masks."""

import gzip

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.regions import read_region
from radiomics_outcome.io.images.volumes import read_image, write_volume
from support import make_ball, make_protocol, make_texture, reorder_axes

FORMATS = ["nii", "nii.gz", "nrrd", "mha"]
GRID = Grid.from_spacing((12, 14, 16), (2, 1, 0.5)).translate(np.array([5, -7, 9]))
BALL = make_ball(GRID.shape, 5)


def write_and_read_region(directory, voxels, choice="", **setting):
    write_volume(directory / "mask.nii.gz", voxels, GRID)
    return read_region(f"mask.nii.gz{choice}", directory, make_protocol(**setting).parts[0].setting)


@pytest.mark.parametrize("suffix", FORMATS)
def test_round_trip_with_unicode_path(tmp_path, suffix):
    voxels, grid = reorder_axes(make_texture(GRID.shape), GRID, (2, 0, 1), (1, 0, 0))
    voxels[1, 2, 3] = np.nan
    (path := tmp_path / "肺 #1" / f"Sättiger.{suffix}").parent.mkdir()
    write_volume(path, voxels, grid)
    image = read_image(path)
    np.testing.assert_array_equal(image.voxels, voxels)
    np.testing.assert_allclose(image.grid.affine, grid.affine, atol=1e-6)


def test_scaled_big_endian_nifti(tmp_path):
    stored = nibabel.Nifti1Image(
        np.full((3, 4, 5), 1100, ">i2"), np.eye(4), nibabel.Nifti1Header(endianness=">")
    )
    stored.header.set_slope_inter(2, -1024)
    stored.to_filename(tmp_path / "ct.nii")
    np.testing.assert_array_equal(read_image(tmp_path / "ct.nii").voxels, np.full((5, 4, 3), 1176))


@pytest.mark.parametrize("suffix", FORMATS)
def test_truncated_file_is_refused(tmp_path, suffix):
    write_volume(path := tmp_path / f"ct.{suffix}", make_texture(GRID.shape), GRID)
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)


def test_voxel_limit_is_checked_from_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    with pytest.raises(InputError, match="past the limit"):
        read_image(tmp_path / "huge.nii.gz")


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize("is_vector", [True, False], ids=["RGB", "4D"])
def test_colour_and_4d_images_are_refused(tmp_path, suffix, is_vector):
    sitk.WriteImage(
        sitk.GetImageFromArray(np.ones((3, 5, 6, 3), np.uint8), is_vector), tmp_path / f"a.{suffix}"
    )
    with pytest.raises(InputError, match="3D grey image"):
        read_image(tmp_path / f"a.{suffix}")


@pytest.mark.parametrize(("size", "shape"), [((5, 6), (1, 6, 5)), ((5, 6, 7, 1), (7, 6, 5))])
def test_2d_and_single_frame_are_read_as_3d(tmp_path, size, shape):
    sitk.WriteImage(sitk.Image(size, sitk.sitkInt16), tmp_path / "a.nrrd")
    assert read_image(tmp_path / "a.nrrd").voxels.shape == shape


@pytest.mark.parametrize(
    "label_value",
    [np.uint8(1), np.uint8(255), np.float32(0.9999), np.float32(2.0001), np.int16(-1)],
)
def test_single_label_is_selected(tmp_path, label_value):
    assert write_and_read_region(tmp_path, BALL * label_value).mask.sum() == BALL.sum()


def test_fractional_mask_is_thresholded(tmp_path):
    fractions = np.random.default_rng(0).uniform(size=GRID.shape)
    region = write_and_read_region(tmp_path, fractions)
    assert region.mask.sum() == (fractions >= 0.5).sum()
    assert "cut at 0.5" in region.notes[0]


def test_several_labels_require_choice(tmp_path):
    labels = (BALL * 1 + make_ball(GRID.shape, 2)).astype(np.uint8)
    with pytest.raises(InputError, match="several labels; choose from 1, 2"):
        write_and_read_region(tmp_path, labels)
    with pytest.raises(InputError, match="no label 3"):
        write_and_read_region(tmp_path, labels, "#3")
    assert write_and_read_region(tmp_path, labels, "#2").mask.sum() == (labels == 2).sum()
    assert write_and_read_region(tmp_path, labels, label=1).mask.sum() == (labels == 1).sum()


def test_image_as_mask_is_refused(tmp_path):
    with pytest.raises(InputError, match="swapped"):
        write_and_read_region(tmp_path, make_texture(GRID.shape) / 7)


def test_overlapping_segments_by_name(data):
    directory, setting = data / "slicer-formats" / "slicerio", make_protocol().parts[0].setting
    layered = sitk.GetArrayFromImage(sitk.ReadImage(directory / "SegmentationOverlapping.seg.nrrd"))
    sphere = read_region("SegmentationOverlapping.seg.nrrd#overlapping sphere", directory, setting)
    assert sphere.mask.sum() == np.count_nonzero(layered[..., 1])
    ribs = read_region("SegmentationOverlapping.seg.nrrd#ribs", directory, setting)
    assert ribs.mask.sum() == (layered[..., 0] == 1).sum()
    with pytest.raises(InputError, match="did you mean 'ribs'"):
        read_region("SegmentationOverlapping.seg.nrrd#rib", directory, setting)


def test_markups_box_geometry(data):
    box = read_region("Crop_Volume_ROI_R_Centered.mrk.json", data / "slicer-formats" / "roi", None)
    assert box.kind == "box"
    np.testing.assert_allclose(box.grid.spacing, [30.229833, 22.596884, 30.054017], rtol=1e-6)
    np.testing.assert_allclose(box.grid.affine[:3, 3], [-0.004923, 0.902098, -2.874373], atol=1e-6)


def test_tilt_in_sform_only_is_resampled(tmp_path):
    tilted = np.eye(4)
    tilted[1, 2] = 0.3
    image = nibabel.Nifti1Image(np.ones((4, 4, 4), np.int16), tilted)
    image.set_qform(np.eye(4), code=1)
    image.to_filename(tmp_path / "tilted.nii.gz")
    assert "shear of 16.7 degrees" in read_image(tmp_path / "tilted.nii.gz").metadata.notes[0]
