"""Nodes that Slicer loaded incorrectly from their files."""

import nibabel
import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.images.volumes import read_image
from volume_files import save_compressed, save_nifti, set_vox_offset

slicer = pytest.importorskip("slicer", reason="slicer-core has no wheel for this system")

from RadiomicsOutcomeLib.scene.segments import extract_segment_mask  # noqa: E402
from RadiomicsOutcomeLib.scene.volumes import get_volume_array  # noqa: E402

VOXELS = np.arange(8 * 9 * 10, dtype=np.int16).reshape(8, 9, 10)
SFORM = nibabel.affines.from_matvec(np.diag([-1.0, 2, 3]), [10, -20, 30])
SHIFTED = nibabel.affines.from_matvec(SFORM[:3, :3], [14, -20, 30])


def load_node(scene, path):
    return scene.volumes.AddArchetypeVolume(str(path), "CT", 0)


def assert_node_matches_file(scene, path):
    voxels, affine = get_volume_array(load_node(scene, path))
    expected = read_image(path)
    np.testing.assert_array_equal(voxels, expected.voxels)
    np.testing.assert_allclose(affine, expected.grid.affine, atol=2e-3)


@pytest.mark.parametrize(("qform", "sform_code"), [(SFORM, 2), (None, 2), (SHIFTED, 1)])
def test_node_positioned_by_sform_is_accepted(scene, tmp_path, qform, sform_code):
    path = save_nifti(tmp_path / "a.nii.gz", VOXELS, SFORM, qform, sform_code)
    assert_node_matches_file(scene, path)


def test_nearly_orthogonal_sform_is_accepted(scene, tmp_path):
    sform = SFORM.copy()
    sform[0, 1] = 4e-4
    assert_node_matches_file(scene, save_nifti(tmp_path / "a.nii.gz", VOXELS, sform, SFORM))


def test_node_positioned_by_qform_is_refused(scene, tmp_path):
    node = load_node(scene, save_nifti(tmp_path / "a.nii.gz", VOXELS, SFORM, SHIFTED))
    with pytest.raises(InputError, match=r"sform \(code 2\) that disagrees"):
        get_volume_array(node)


def test_segmentation_positioned_by_qform_is_refused(scene, tmp_path):
    path = save_nifti(tmp_path / "a.nii.gz", (VOXELS > 400).astype(np.uint8), SFORM, SHIFTED)
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.AddDefaultStorageNode(str(path))
    assert node.GetStorageNode().ReadData(node)
    with pytest.raises(InputError, match="that disagrees"):
        extract_segment_mask(node, node.GetSegmentation().GetNthSegmentID(0))


def test_sheared_sform_is_refused(scene, tmp_path):
    sform = SFORM.copy()
    sform[1, 2] = 1
    node = load_node(scene, save_nifti(tmp_path / "a.nii.gz", VOXELS, sform, SFORM))
    with pytest.raises(InputError, match="sheared axes"):
        get_volume_array(node)


def test_zero_vox_offset_is_refused(scene, tmp_path):
    set_vox_offset(path := save_nifti(tmp_path / "a.nii", VOXELS, SFORM), 0)
    with pytest.raises(InputError, match="vox_offset=0"):
        get_volume_array(load_node(scene, path))


def test_truncated_nifti_is_refused(scene, tmp_path):
    path = save_nifti(tmp_path / "a.nii", VOXELS, SFORM)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        get_volume_array(load_node(scene, path))


@pytest.mark.parametrize("suffix", ["nii.gz", "nrrd", "nhdr", "mha", "mhd"])
def test_checksum_mismatch_is_refused(scene, tmp_path, suffix):
    save_compressed(path := tmp_path / f"a.{suffix}")
    node = load_node(scene, path)
    assert_node_matches_file(scene, path)
    # Whether ITK loads a corrupt stream depends on its buffering, so the file is corrupted later.
    save_compressed(path, corrupt=True)
    with pytest.raises(InputError, match="is damaged"):
        get_volume_array(node)
