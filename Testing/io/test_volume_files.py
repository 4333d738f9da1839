"""NIfTI, NRRD and MetaImage headers, shear and checksums."""

import gzip
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import read_header, read_image, write_volume
from support import make_protocol
from volume_files import save_compressed, save_nifti, set_vox_offset

COMPRESSED_SUFFIXES = ["nii.gz", "nrrd", "nhdr", "mha", "mhd"]
VOXELS = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
SFORM = nibabel.affines.from_matvec(np.diag([1.0, 2, 3]), [10, -20, 30])


def to_ras(grid):
    return np.diag([-1, -1, 1, 1]) @ grid.affine[:, [2, 1, 0, 3]]


def load_region_values(directory, image_name, mask_name):
    files = CaseFiles("a", {"CT": image_name}, {"GTVp": mask_name}, base_directory=directory)
    case = files.load_case(make_protocol("ct"))
    image = case.images["CT"]
    region = case.regions["GTVp"].resample_to_grid(image.grid)
    return image, image.voxels[tuple((np.argwhere(region.mask) + region.start).T)]


@pytest.mark.parametrize("sform_code", range(6))
def test_affine_matches_nibabel(tmp_path, sform_code):
    path = save_nifti(tmp_path / "a.nii", VOXELS, SFORM, np.diag([-2.0, 1, 1, 1]), sform_code)
    for grid in (read_image(path).grid, read_header(path)[0]):
        np.testing.assert_allclose(to_ras(grid), nibabel.load(path).affine)


def test_mask_saved_with_image_affine_is_aligned(tmp_path):
    mask = np.zeros((20, 8, 8), np.uint8)
    mask[4:12, 2:6, 2:6] = 1
    qform = SFORM.copy()
    qform[0, 3] += 4
    path = save_nifti(tmp_path / "ct.nii.gz", mask * np.int16(100), SFORM, qform)
    nibabel.Nifti1Image(mask, nibabel.load(path).affine).to_filename(tmp_path / "mask.nii.gz")
    _, values = load_region_values(tmp_path, "ct.nii.gz", "mask.nii.gz")
    np.testing.assert_array_equal(values, np.full(128, 100))


@pytest.mark.parametrize("units", ["mm", "meter", "micron", "unknown"])
@pytest.mark.parametrize("transforms", [("sform", "qform"), ("sform",), ("qform",), ()], ids=str)
def test_consistent_header_matches_itk(tmp_path, transforms, units):
    rotation = Rotation.from_euler("xyz", [10, 20, 30], degrees=True).as_matrix()
    affine = nibabel.affines.from_matvec(rotation * [0.7, 0.9, -3], [10, -20, 30])
    image = nibabel.Nifti1Image(VOXELS, None)
    image.header.set_zooms((0.7, 0.9, 3))
    image.header.set_xyzt_units(units)
    for name in transforms:
        getattr(image.header, f"set_{name}")(affine, 1)
    image.to_filename(tmp_path / "a.nii")
    grid, expected = read_image(tmp_path / "a.nii").grid, sitk.ReadImage(tmp_path / "a.nii")
    np.testing.assert_allclose(grid.spacing[::-1], expected.GetSpacing(), rtol=1e-6)
    np.testing.assert_allclose(grid.affine[:3, 3], expected.GetOrigin(), rtol=1e-6)
    np.testing.assert_allclose(grid.directions[:, ::-1].ravel(), expected.GetDirection(), atol=1e-6)


def test_zero_sform_falls_back_to_qform(tmp_path):
    path = save_nifti(tmp_path / "a.nii", VOXELS, np.zeros((4, 4)), SFORM)
    np.testing.assert_allclose(to_ras(read_image(path).grid), SFORM)


def test_missing_voxel_size_is_refused(tmp_path):
    with pytest.raises(InputError, match="states no voxel size"):
        read_image(save_nifti(tmp_path / "a.nii", VOXELS, np.zeros((4, 4))))


@pytest.mark.parametrize("offset", [0, 100, 348])
def test_small_vox_offset_means_352(tmp_path, offset):
    set_vox_offset(path := save_nifti(tmp_path / "a.nii", VOXELS, SFORM), offset)
    np.testing.assert_array_equal(read_image(path).voxels, VOXELS.T)


@pytest.mark.parametrize("image_class", [nibabel.Nifti1Image, nibabel.Nifti2Image])
def test_header_extension_is_skipped(tmp_path, image_class):
    image = image_class(VOXELS, SFORM)
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", b"x" * 100))
    image.to_filename(tmp_path / "a.nii.gz")
    np.testing.assert_array_equal(read_image(tmp_path / "a.nii.gz").voxels, VOXELS.T)


@pytest.mark.parametrize("skew", [2e-4, 9e-4])
def test_nearly_orthogonal_sform_is_not_resampled(tmp_path, skew):
    sform = np.eye(4)
    sform[0, 1] = skew
    save_nifti(tmp_path / "ct.nii.gz", VOXELS, sform)
    save_nifti(tmp_path / "mask.nii.gz", (VOXELS % 3 == 0).astype(np.uint8), sform)
    image, values = load_region_values(tmp_path, "ct.nii.gz", "mask.nii.gz")
    np.testing.assert_array_equal(np.sort(values), VOXELS[VOXELS % 3 == 0])
    assert not image.metadata.notes
    write_volume(tmp_path / "copy.nii.gz", image.voxels, image.grid)
    np.testing.assert_allclose(nibabel.load(tmp_path / "copy.nii.gz").affine, sform, atol=1e-6)


@pytest.mark.parametrize("slice_axis", [0, 2])
@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "mha"])
def test_sheared_volume_is_resampled(tmp_path, suffix, slice_axis):
    affine = Grid.from_spacing((30, 40, 40), (2, 1, 1)).affine
    affine[1, 0] = 0.7
    points = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices((30, 40, 40)), 0, -1))
    voxels = points @ [1.0, 2, 3]
    mask = np.linalg.norm(points - [20, 30, 30], axis=-1) < 10
    axes = [0, 1, 2] if slice_axis == 0 else [2, 1, 0]
    grid = Grid(voxels.transpose(axes).shape, affine[:, [*axes, 3]])
    for name, array in (("ct", voxels), ("mask", mask.astype(np.uint8))):
        write_volume(tmp_path / f"{name}.{suffix}", array.transpose(axes), grid)
    image, values = load_region_values(tmp_path, f"ct.{suffix}", f"mask.{suffix}")
    assert not image.grid.is_sheared
    assert "resampled" in image.metadata.notes[0]
    assert np.prod(image.grid.spacing) == pytest.approx(2)
    np.testing.assert_allclose(np.sort(values), np.sort(voxels[mask]))
    index = np.array(image.grid.shape) // 2
    expected = nibabel.affines.apply_affine(image.grid.affine, index) @ [1, 2, 3]
    # The nearest voxel is at most 0.5 mm away along y, where the gradient is 2 per mm.
    assert image.voxels[tuple(index)] == pytest.approx(expected, abs=1.001)


@pytest.mark.parametrize(
    ("stored_name", "new_name"), [("a.nii", "b.nii.gz"), ("a.nii.gz", "b.nii")]
)
def test_compression_is_detected_from_content(tmp_path, stored_name, new_name):
    path = save_nifti(tmp_path / stored_name, VOXELS, SFORM).rename(tmp_path / new_name)
    np.testing.assert_array_equal(read_image(path).voxels, VOXELS.T)


@pytest.mark.parametrize("suffix", COMPRESSED_SUFFIXES)
def test_checksum_mismatch_is_refused(tmp_path, suffix):
    expected = save_compressed(path := tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(read_image(path).voxels, expected)
    save_compressed(path, corrupt=True)
    with pytest.raises(InputError, match="is damaged"):
        read_image(path)


def test_big_endian_multi_member_nrrd_is_verified(tmp_path):
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 6 5 4\nendian: big\nencoding: gzip\n\n"
    data = VOXELS.astype(">i2").tobytes()
    content = bytearray(header + gzip.compress(data[:100], 0) + gzip.compress(data[100:], 0))
    (path := tmp_path / "a.nrrd").write_bytes(content)
    np.testing.assert_array_equal(read_image(path).voxels, VOXELS)
    content[-20] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        read_image(path)


def test_stream_shorter_than_header_is_refused(tmp_path):
    stream = zlib.compress(VOXELS[:3].tobytes())
    header = (
        "ObjectType = Image\nNDims = 3\nDimSize = 6 5 4\nElementType = MET_SHORT\nBinaryData = True\n"
        f"CompressedData = True\nCompressedDataSize = {len(stream)}\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "a.mha").write_bytes(header.encode() + stream)
    with pytest.raises(InputError, match="truncated"):
        read_image(tmp_path / "a.mha")


@pytest.mark.parametrize("suffix", ["mhd", "nhdr"])
def test_truncated_or_missing_data_file_is_refused(tmp_path, suffix):
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), path := tmp_path / f"a.{suffix}")
    (tmp_path / "a.raw").write_bytes(VOXELS.tobytes()[:-10])
    with pytest.raises(InputError, match="truncated"):
        read_image(path)
    (tmp_path / "a.raw").unlink()
    with pytest.raises(InputError, match=r"data file \(\*.raw\) is missing"):
        read_image(path)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "mha"])
def test_failed_write_keeps_existing_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    voxels = np.random.default_rng(0).random((10, 10, 10), np.float32)
    write_volume(path := tmp_path / f"map.{suffix}", voxels, Grid.from_spacing(voxels.shape))
    expected, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        with pytest.raises((OSError, InputError), match=r"too large|free disk space"):
            write_volume(path, voxels + 1, Grid.from_spacing(voxels.shape))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == expected
    assert list(tmp_path.iterdir()) == [path]
