"""SimpleITK images as a case's sources give the results and the errors of the same files."""

import pickle

import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.core import limits
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.digests import compute_case_digest, get_file_stats
from radiomics_outcome.io.cases import CaseFiles, derive_case_id
from radiomics_outcome.io.image_usage import require_case_images_used
from support import make_ball, make_protocol, make_texture

SHAPE = (12, 14, 16)
VOXELS = make_texture(SHAPE)
BALL = make_ball(SHAPE, 5).astype(np.uint8)
LABELS = BALL + make_ball(SHAPE, 2)
ROTATION = (0, -1, 0, 1, 0, 0, 0, 0, 1)
SHEAR = (1, 0, 0, 0, 1, 0.6, 0, 0, 0.8)


def make_image(voxels, direction=ROTATION, origin=(5, -7, 9)):
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing((0.5, 1, 2))
    image.SetOrigin(origin)
    image.SetDirection(direction)
    return image


def save_image(image, path):
    sitk.WriteImage(image, path)
    return str(path)


def load_case(image, mask, **setting):
    return CaseFiles("a", {"CT": image}, {"GTVp": mask}).load_case(make_protocol(**setting))


@pytest.mark.parametrize(
    ("mask_voxels", "direction", "setting"),
    [
        (BALL, ROTATION, {}),
        (BALL, SHEAR, {}),
        (BALL * 0.7, ROTATION, {}),
        (LABELS, ROTATION, {"label": 2}),
        (np.stack([LABELS, BALL], axis=-1), ROTATION, {"label_channel": 1}),
    ],
)
def test_case_matches_files(tmp_path, mask_voxels, direction, setting):
    image, mask = make_image(VOXELS, direction), make_image(mask_voxels, direction)
    paths = save_image(image, tmp_path / "ct.mha"), save_image(mask, tmp_path / "mask.mha")
    actual, expected = load_case(image, mask, **setting), load_case(*paths, **setting)
    np.testing.assert_array_equal(actual.images["CT"].voxels, expected.images["CT"].voxels)
    np.testing.assert_array_equal(actual.regions["GTVp"].mask, expected.regions["GTVp"].mask)
    np.testing.assert_allclose(actual.images["CT"].grid.affine, expected.images["CT"].grid.affine)
    np.testing.assert_allclose(
        actual.regions["GTVp"].grid.affine, expected.regions["GTVp"].grid.affine
    )
    assert actual.images["CT"].metadata.notes == expected.images["CT"].metadata.notes
    assert actual.regions["GTVp"].notes == expected.regions["GTVp"].notes


def test_label_map_is_a_mask():
    label_map = sitk.LabelImageToLabelMap(make_image(BALL))
    assert load_case(make_image(VOXELS), label_map).regions["GTVp"].mask.sum() == BALL.sum()


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        (make_image(VOXELS), make_image(LABELS), "mask GTVp has several labels.* mask == 1"),
        (make_image(BALL), make_image(VOXELS / 7), "swapped"),
        (make_image(VOXELS), sitk.GetImageFromArray(BALL), "another extent.*CopyInformation"),
        (make_image(np.stack([BALL] * 3, axis=-1)), make_image(BALL), "image CT has 3 values"),
        (make_image(VOXELS * 1j), make_image(BALL), "complex numbers"),
        (sitk.Image(), make_image(BALL), "no voxels"),
    ],
    ids=["labels", "swapped", "geometry", "colour", "complex", "empty"],
)
def test_invalid_source_is_refused(image, mask, message):
    with pytest.raises(InputError, match=message):
        load_case(image, mask)


def test_voxel_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IMAGE_VOXELS", VOXELS.size - 1)
    with pytest.raises(InputError, match="past the limit"):
        load_case(make_image(VOXELS), make_image(BALL))


@pytest.mark.parametrize("file_role", [None, "CT", "PET"])
def test_mask_may_align_with_unmeasured_image(tmp_path, file_role):
    images = {"CT": make_image(VOXELS), "PET": make_image(VOXELS, origin=(8, -7, 9))}
    if file_role:
        images[file_role] = save_image(images[file_role], tmp_path / "image.mha")
    regions, protocol = {"GTVp": make_image(BALL)}, make_protocol({"image": "PET"})
    assert list(CaseFiles("a", images, regions).load_case(protocol).images) == ["PET"]
    with pytest.raises(InputError, match="another extent"):
        CaseFiles("a", {"PET": images["PET"]}, regions).load_case(protocol)


def test_case_has_no_paths():
    case = CaseFiles("a", {"CT": make_image(VOXELS)}, {"GTVp": make_image(BALL)})
    require_case_images_used(case, make_protocol())
    assert (case.paths, get_file_stats(case), derive_case_id(case.images["CT"])) == ([], [], "case")


def test_digest_depends_on_voxels_and_geometry():
    masks = make_image(BALL), make_image(LABELS), make_image(BALL, origin=(0, 0, 1))
    cases = [CaseFiles("a", {"CT": make_image(VOXELS)}, {"GTVp": mask}) for mask in masks]
    assert len(set(map(compute_case_digest, cases))) == 3
    assert compute_case_digest(pickle.loads(pickle.dumps(cases[0]))) == compute_case_digest(
        cases[0]
    )
